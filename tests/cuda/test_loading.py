"""Batches on the GPU are those of the CPU, and get there without waiting."""

import gc
import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import sampan as paddle
from sampan.datasets.image_datasets import ArrayImages
from sampan.device import cuda
from sampan.io import DataLoader, Dataset, IterableDataset, Subset, TensorDataset
from sampan.vision import transforms as T
from sampan.vision.datasets import DatasetFolder, FashionMNISTSample

NORMALIZE = [T.ToTensor(), T.Normalize([0.4, 0.5, 0.6], [0.2, 0.3, 0.7])]
FLIPS = [T.RandomHorizontalFlip(), T.RandomVerticalFlip()]
ON_THE_GPU = {
    "normalised": NORMALIZE,
    "bytes": [T.RandomHorizontalFlip(), T.Transpose()],
    "channels last": [T.ToTensor("HWC")],
    "padded crop": [T.RandomCrop((6, 8), padding=3, fill=7), *FLIPS, *NORMALIZE],
    "crop, then pad": [*FLIPS, T.CenterCrop(5), T.Pad((1, 2, 3, 0), 200), *NORMALIZE],
    "reflected": [T.RandomCrop(9, padding=4, padding_mode="reflect"), *NORMALIZE],
    "edges": [T.Pad(9, padding_mode="symmetric"), T.Pad(2, padding_mode="edge"), *NORMALIZE],
}
ON_THE_HOST = {
    "resized": [T.RandomResizedCrop(8), *NORMALIZE],
    "two fills": [T.Pad(1, 5), T.Pad(1, 6), *NORMALIZE],
    "floats first": [T.ToTensor(), T.RandomErasing(1.0), NORMALIZE[1]],
}


def images(steps, count=10, shape=(7, 9, 3)):
    pixels = np.random.default_rng(0).integers(0, 256, (count, *shape), np.uint8)
    return ArrayImages(pixels, np.arange(count), T.Compose(steps))


def memory_order(x):
    return [stride for stride, size in zip(x.strides, x.shape, strict=True) if size > 1]


@pytest.fixture
def whole_batches(gpu, monkeypatch):
    """Reading sample by sample, which gives the same values, must not step in."""
    for dataset in (ArrayImages, TensorDataset):
        monkeypatch.setattr(dataset, "__getitem__", None)


def assert_same_batches(dataset, batch_size=4, **options):
    passes = []
    for place in (paddle.CPUPlace(), paddle.CUDAPlace(0)):
        paddle.seed(0)
        loader = DataLoader(dataset, places=place, batch_size=batch_size, shuffle=True, **options)
        passes.append([field for batch in loader for field in batch])
        assert {field.place for field in passes[-1]} == {place}
    for expected, actual in zip(*passes, strict=True):
        assert actual.dtype == expected.dtype and memory_order(actual) == memory_order(expected)
        assert_array_equal(actual, expected)
    return loader


@pytest.mark.parametrize("shape", [(7, 9, 3), (7, 9)])
@pytest.mark.parametrize("name", ON_THE_GPU | ON_THE_HOST)
def test_images_have_the_values_of_the_cpu(whole_batches, name, shape):
    loader = assert_same_batches(images((ON_THE_GPU | ON_THE_HOST)[name], shape=shape))
    assert loader._shelf.is_used == (name in ON_THE_GPU)


def test_a_fill_for_each_channel_and_a_batch_of_several_launches(whole_batches):
    steps = [T.RandomCrop(3, padding=2, fill=(1, 2, 3)), *NORMALIZE]
    assert assert_same_batches(images(steps, 520, (3, 3, 3)), 520)._shelf.is_used


@pytest.mark.parametrize("backend", ["pil", "cv2"])
def test_a_part_of_mnist(whole_batches, backend):
    transform = T.Compose([T.RandomCrop(28, 2), T.Normalize([127.5], [127.5])])
    whole = FashionMNISTSample("test", transform, backend)
    whole._pixels, whole._labels = whole._pixels[:20], whole._labels[:20]
    assert assert_same_batches(Subset(whole, [3, -1, 7, 8, 9, 3]))._shelf.is_used
    assert not assert_same_batches(Subset(whole, [3, -1]))._shelf.is_used


def test_columns_of_any_type_size_and_device(whole_batches):
    values = np.random.default_rng(0).integers(0, 100, (6, 4100))
    columns = [
        values.astype(np.float32),
        values[:, :3].astype(np.uint8),
        values[:, 0] > 50,
        values[:, :0],
        paddle.to_tensor(values[:, :3], "bfloat16", "cpu"),
        paddle.to_tensor(values[:, :5].T).T,
    ]
    assert assert_same_batches(TensorDataset(columns))._shelf.is_used


def test_a_wrong_index_is_named(gpu):
    loader = DataLoader(TensorDataset([np.arange(4)]), batch_sampler=[[0, 4], [-4, 3]])
    batches = iter(loader)
    with pytest.raises(RuntimeError, match="sample 4 of TensorDataset"):
        next(batches)
    assert next(batches)[0].tolist() == [0, 3]


def test_a_kept_dataset_is_sent_again_only_when_it_changes(stand_in):
    dataset = images(NORMALIZE)
    loader = DataLoader(dataset, batch_size=1)
    list(loader)
    before = {name: stand_in.count(name) for name in ("uploads", "waits", "downloads")}
    list(loader)
    # The one upload is the table of normalised levels.
    assert [stand_in.count(name) - count for name, count in before.items()] == [1, 0, 0]
    dataset._pixels[9, 6, 8, 2] += 1
    dataset._labels[9] = 77
    *_, (image, label) = loader
    assert label.item() == 77
    assert_array_equal(image[0], dataset[9][0])


def test_a_large_dataset_is_not_kept_and_closing_frees_a_small_one(gpu):
    gc.collect()
    before = cuda.memory_allocated()
    loader = DataLoader(TensorDataset([np.ones((64, 4096), np.float32)]), batch_size=32)
    list(loader)
    assert cuda.memory_allocated() == before + 2**20
    loader.close()
    assert cuda.memory_allocated() == before
    cuda.empty_cache()
    paddle.runtime.set_memory_limit(before + 2**22)
    try:
        assert all(batch.numpy().all() for (batch,) in loader)
        assert not loader._shelf.is_used
    finally:
        paddle.runtime.set_memory_limit(None)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "only").mkdir()
    for number, pixels in enumerate(images([], 12, (20, 24, 3))._pixels):
        Image.fromarray(pixels).save(tmp_path / "only" / f"{number:02}.jpg")
    return DatasetFolder(tmp_path, transform=T.Compose([T.RandomResizedCrop(8), *NORMALIZE]))


def test_files_are_read_ahead_and_a_bad_one_is_skipped(gpu, folder):
    assert_same_batches(folder)
    assert_same_batches(folder, use_buffer_reader=False)
    with open(folder.paths[5], "wb") as file:
        file.write(b"no image")
    with pytest.warns(UserWarning, match="skipped 1 of 12"):
        assert_same_batches(folder, skip_bad_samples=True)


def test_reading_ahead_resumes_exactly_and_its_thread_ends(gpu, folder):
    loader = DataLoader(folder, batch_size=2, shuffle=True)
    batches = iter(loader)
    next(batches)
    threads = [thread for thread in threading.enumerate() if "sampan-loader" in thread.name]
    state, rest = loader.state_dict(), [next(batches)[0], next(batches)[0]]
    del batches
    for thread in threads:
        thread.join(30)
    assert threads and not any(thread.is_alive() for thread in threads)
    loader.set_state_dict(state)
    for expected, (actual, _) in zip(rest, loader, strict=False):
        assert_array_equal(actual, expected)


class Placed(Dataset):
    """Says where its tensors are made, and whether the process has started the GPU."""

    def __init__(self):
        self.offset = paddle.to_tensor([10])

    def __len__(self):
        return 4

    def __getitem__(self, index):
        made = paddle.to_tensor([index])
        return made + self.offset, made.place.is_gpu_place(), paddle._engine.has_gpu_context()


@pytest.mark.parametrize("workers", [0, 1])
def test_samples_are_made_on_the_host_and_workers_start_no_gpu(gpu, workers):
    (batch,) = DataLoader(Placed(), batch_size=4, num_workers=workers)
    assert all(field.place.is_gpu_place() for field in batch)
    assert batch[0].tolist() == [[10], [11], [12], [13]]
    assert (batch[1].tolist(), batch[2].tolist()) == ([False] * 4, [workers == 0] * 4)


def test_streams_collation_and_transforms_work_on_the_host(gpu):
    class Stream(IterableDataset):
        def __iter__(self):
            yield paddle.ones([1])

    def collate(samples):
        return {"x": samples[0], "places": [str(samples[0].place), str(paddle.ones([1]).place)]}

    (batch,) = DataLoader(Stream(), collate_fn=collate)
    assert batch["x"].place.is_gpu_place() and batch["places"] == ["Place(cpu)"] * 2
    assert images(NORMALIZE)[0][0].place.is_cpu_place()


@pytest.mark.parametrize(
    ("first", "count", "side", "batch_size"),
    [(T.RandomCrop(32, 4), 20000, 32, 1100), (T.RandomResizedCrop(224), 600, 256, 256)],
)
def test_real_sizes(real_gpu, whole_batches, first, count, side, batch_size):
    assert_same_batches(images([first, *FLIPS, *NORMALIZE], count, (side, side, 3)), batch_size)
