import gzip
import pickle
import struct
from pathlib import Path

import numpy as np
import pytest

import sampan
from sampan.vision.datasets import MNIST, FashionMNIST, FashionMNISTSample

PIXELS = np.random.default_rng(0).integers(256, size=(3, 28, 28), dtype=np.uint8)
IMAGE_BYTES = struct.pack(">4I", 2051, 3, 28, 28) + PIXELS.tobytes()
LABEL_BYTES = struct.pack(">2I", 2049, 3) + bytes([7, 0, 9])


@pytest.fixture
def files(tmp_path):
    def write(images=IMAGE_BYTES, labels=LABEL_BYTES, pack=gzip.compress):
        (tmp_path / "images.gz").write_bytes(pack(images))
        (tmp_path / "labels.gz").write_bytes(pack(labels))
        return tmp_path / "images.gz", str(tmp_path / "labels.gz")

    return write


@pytest.mark.parametrize("pack", [gzip.compress, bytes])
@pytest.mark.parametrize("kind", [MNIST, FashionMNIST])
def test_items_are_a_grey_pil_image_and_a_label_of_shape_one(files, kind, pack):
    dataset = kind(*files(pack=pack))
    assert len(dataset) == 3
    for (image, label), pixels, expected in zip(dataset, PIXELS, [7, 0, 9], strict=True):
        assert image.mode == "L"
        np.testing.assert_array_equal(image, pixels)
        np.testing.assert_array_equal(label, np.array([expected], np.int64), strict=True)


def test_the_cv2_backend_gives_arrays_of_the_default_dtype(files):
    dataset = MNIST(*files(), transform=lambda image: image.astype(np.float64) + 1, backend="cv2")
    np.testing.assert_array_equal(dataset[1][0], PIXELS[1] + np.float32(1), strict=True)


def test_a_transform_that_works_in_place_does_not_change_the_dataset(files):
    dataset = MNIST(*files(), transform=lambda image: image.__imul__(2), backend="cv2")
    assert dataset.images.dtype == np.float32
    np.testing.assert_array_equal(dataset[0][0].copy(), dataset[0][0])


def test_a_subclass_can_cut_and_read_images_and_labels(files):
    dataset = MNIST(*files())
    dataset.images, dataset.labels = dataset.images[1:], dataset.labels[1:]
    assert len(dataset) == 2
    expected = PIXELS[1].ravel().astype(np.float32)
    np.testing.assert_array_equal(dataset.images[0], expected, strict=True)
    np.testing.assert_array_equal(dataset[1][0], PIXELS[2])
    assert dataset.labels.tolist() == [[0], [9]]


def test_a_dataset_pickles_with_its_transform(files):
    dataset = MNIST(*files(), transform=sampan.vision.transforms.Transpose())
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(dataset))[2][0], PIXELS[2:])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"images": LABEL_BYTES, "labels": IMAGE_BYTES}, "images.gz.*swapped"),
        ({"images": IMAGE_BYTES[:-1]}, "images.gz: expected 2352 bytes.*found 2351"),
        ({"labels": LABEL_BYTES + b"\n"}, "labels.gz: expected 3 bytes"),
        ({"images": IMAGE_BYTES[:10]}, "images.gz: expected an IDX file"),
        ({"images": b""}, "images.gz: expected an IDX file"),
        ({"labels": b"<html>Sign in</html>"}, "labels.gz.*starts with b'<html>"),
        ({"labels": struct.pack(">2I", 2049, 1) + b"\1"}, "3 images and .*labels.gz has 1 labels"),
        ({"pack": lambda data: gzip.compress(data)[:-20]}, "images.gz.*cut short"),
    ],
)
def test_a_bad_file_is_named_with_what_is_wrong(files, content, message):
    with pytest.raises(ValueError, match=message):
        MNIST(*files(**content))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"mode": "valid"}, ValueError, "'train' or 'test', but got 'valid'"),
        ({"backend": "numpy"}, ValueError, "'pil' or 'cv2', but got 'numpy'"),
        ({"transform": [abs]}, TypeError, "Compose"),
    ],
)
def test_bad_arguments_are_refused(files, options, error, message):
    with pytest.raises(error, match=message):
        MNIST(*files(), **options)


@pytest.mark.parametrize(("mode", "count"), [("train", 500), ("test", 100)])
def test_the_sample_has_as_many_images_of_each_class(mode, count):
    dataset = FashionMNISTSample(mode)
    assert np.bincount(dataset.labels.ravel()).tolist() == [count] * 10
    assert dataset.images.shape == (10 * count, 784)


def test_the_sample_is_small_and_comes_with_its_licence():
    folder = Path(FashionMNISTSample("test").image_path).parent
    assert sum(file.stat().st_size for file in folder.iterdir()) < 3_000_000
    assert "Zalando SE" in (folder / "LICENSE").read_text()


@pytest.mark.parametrize(("mode", "prefix"), [("train", "train"), ("test", "t10k")])
def test_the_sample_holds_the_first_images_of_each_class_of_the_full_set(mode, prefix):
    folder = Path("/usr/share/datasets/fashion-mnist")
    if not folder.is_dir():
        pytest.skip("Debian's dataset-fashion-mnist is not installed")
    with gzip.open(folder / f"{prefix}-images-idx3-ubyte.gz") as file:
        images = np.frombuffer(file.read(16 + 6000 * 784), np.uint8, offset=16).reshape(-1, 784)
    with gzip.open(folder / f"{prefix}-labels-idx1-ubyte.gz") as file:
        labels = np.frombuffer(file.read(8 + 6000), np.uint8, offset=8)
    sample = FashionMNISTSample(mode)
    for label in range(10):
        ours = sample.images[sample.labels.ravel() == label]
        np.testing.assert_array_equal(ours, images[labels == label][: len(ours)])
