"""The fused C++ pipeline gives the bits of the sample-by-sample path."""

import sys

import numpy as np
import pytest
from PIL import Image, ImageOps

import sampan
from sampan import runtime
from sampan.datasets.image_datasets import ArrayImages, FileImages
from sampan.io import DataLoader, Subset
from sampan.io.batch_path import has_batch_path, read_batch
from sampan.vision import transforms as T

NORMALIZE = [T.ToTensor(), T.Normalize([0.4, 0.5, 0.6], [0.2, 0.3, 0.25])]
CHAINS = {
    "training": [T.RandomResizedCrop(24), T.RandomHorizontalFlip(), *NORMALIZE],
    "evaluation": [T.Resize(30, "bicubic"), T.CenterCrop(24), *NORMALIZE],
    "crops and resizes": [
        T.RandomCrop(36),
        T.CenterCrop(33),
        T.Resize((50, 33)),
        T.RandomCrop(30),
        T.Resize(17, "lanczos"),
        T.RandomCrop(9),
        T.ToTensor(),
    ],
    "crop only": [T.RandomCrop(19), T.Transpose()],
    "padded": [T.RandomCrop(44, padding=4), T.Transpose(), T.Normalize(127.5, 64)],
    "channels last": [T.Resize((9, 11), "nearest"), T.Normalize([1, 2, 3], 5, "HWC")],
    "steps after floats": [
        T.CenterCrop(32),
        *NORMALIZE,
        T.RandomResizedCrop(12),
        T.RandomErasing(1),
    ],
    "colour": [
        T.RandomResizedCrop(16),
        T.ColorJitter(0.3, 0.3, 0.3, 0.1),
        T.RandomRotation(20),
        *NORMALIZE,
    ],
}


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    """Files of several sizes, formats and orientations."""
    folder = tmp_path_factory.mktemp("images")
    generator = np.random.default_rng(0)
    for index in range(20):
        image = Image.fromarray(
            generator.integers(0, 256, (*generator.integers(40, 90, 2), 3), np.uint8)
        )
        exif = Image.Exif()
        exif[0x0112] = index % 8 + 1
        suffix = ["jpg", "png", "jpg", "webp", "jpg"][index % 5]
        (image.convert("L") if index % 7 == 0 else image).save(
            folder / f"{index}é.{suffix}", exif=exif
        )
    return sorted(folder.iterdir())


def epoch(dataset, batch_size=6, **options):
    sampan.seed(3)
    batches = list(DataLoader(dataset, batch_size=batch_size, shuffle=True, **options))
    return [
        np.concatenate([field.numpy() for field in fields]) for fields in zip(*batches, strict=True)
    ]


def assert_paths_agree(make, steps):
    native, general = make(T.Compose(steps)), make(T.Compose([lambda image: image, *steps]))
    assert not has_batch_path(general)
    # The loader would hide an error here by reading the samples one by one.
    assert read_batch(native, range(len(native)), 0, range(len(native))) is not None
    for ours, theirs in zip(epoch(native), epoch(general, batch_size=7), strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("chain", CHAINS)
@pytest.mark.parametrize("backend", ["pil", "cv2"])
def test_files(paths, chain, backend):
    assert_paths_agree(
        lambda steps: FileImages(paths, np.arange(20), steps, None, backend), CHAINS[chain]
    )


@pytest.mark.parametrize("chain", CHAINS)
def test_the_cache(paths, chain, tmp_path):
    assert_paths_agree(
        lambda steps: FileImages(paths, None, steps).cache(45, tmp_path / "cache"), CHAINS[chain]
    )


@pytest.mark.parametrize("chain", CHAINS)
@pytest.mark.parametrize("shape", [(20, 40, 45), (20, 40, 45, 3)], ids=["grey", "colour"])
def test_arrays(chain, shape):
    if chain == "channels last" and len(shape) == 3:
        pytest.skip("a grey image has no channel axis to normalise along")
    pixels = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    labels = np.arange(20)[:, None]
    assert_paths_agree(
        lambda steps: Subset(ArrayImages(pixels, labels, steps), range(-15, 0)), CHAINS[chain]
    )


def test_evaluation_crops_are_pillows(paths):
    jpegs = [path for path in paths if path.suffix == ".jpg"]
    steps = T.Compose([T.Resize((40, 36)), T.CenterCrop(24), T.Transpose()])
    ((images,),) = DataLoader(FileImages(jpegs, None, steps), batch_size=len(jpegs))
    for image, path in zip(images.numpy(), jpegs, strict=True):
        upright = ImageOps.exif_transpose(Image.open(path)).convert("RGB")
        expected = upright.resize((36, 40), Image.Resampling.BILINEAR).crop((6, 8, 30, 32))
        np.testing.assert_array_equal(image.transpose(1, 2, 0), expected)


def test_threads_and_workers_change_nothing(paths):
    dataset = FileImages(paths, None, T.Compose(CHAINS["training"]))
    expected, threads = epoch(dataset), runtime.get_num_threads()
    runtime.set_num_threads(3)
    try:
        np.testing.assert_array_equal(epoch(dataset, num_workers=2), expected)
    finally:
        runtime.set_num_threads(threads)


def test_no_python_runs_for_each_sample(paths):
    dataset = FileImages(
        [path for path in paths if path.suffix == ".jpg"] * 10,
        np.arange(120),
        T.Compose(CHAINS["training"]),
    )

    def calls(count):
        events = []
        sys.setprofile(lambda frame, event, argument: events.append(event))
        read_batch(dataset, range(count), 0, range(count))
        sys.setprofile(None)
        return len(events)

    calls(1)
    assert calls(100) == calls(1)


def test_a_changed_setting_is_followed(paths):
    resize = T.Resize((8, 8))
    dataset = FileImages(paths, None, T.Compose([resize, T.ToTensor()]))
    assert epoch(dataset)[0].shape == (20, 3, 8, 8)
    resize.size = (5, 6)
    assert epoch(dataset)[0].shape == (20, 3, 5, 6)


def test_a_subclass_keeps_its_own_getitem(paths):
    class Doubled(FileImages):
        def __getitem__(self, index):
            return super().__getitem__(index)[0] * 2, index

    steps = T.Compose(CHAINS["evaluation"])
    np.testing.assert_array_equal(
        epoch(Doubled(paths, None, steps))[0], 2 * epoch(FileImages(paths, None, steps))[0]
    )


def test_images_of_different_sizes_are_refused(paths):
    with pytest.raises(ValueError, match="same shape"):
        epoch(FileImages(paths, None, T.ToTensor()))


@pytest.mark.parametrize("cached", [False, True])
def test_a_cut_file_is_named(paths, tmp_path, cached):
    cut = tmp_path / "cut.jpg"
    cut.write_bytes(next(path for path in paths if path.suffix == ".jpg").read_bytes()[:-300])
    dataset = FileImages([*paths, cut], None, T.Compose(CHAINS["training"]))
    with pytest.raises(OSError, match="cut.jpg") as caught:
        epoch(dataset.cache(45, tmp_path / "cache") if cached else dataset)
    assert "sample 20" in " ".join(caught.value.__notes__)
