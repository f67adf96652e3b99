"""Built-in datasets are read a batch at a time, with the results of reading sample by sample."""

import copy
import sys

import numpy as np
import pytest

import sampan
from sampan.datasets import FashionMNISTSample
from sampan.io import DataLoader, Subset, TensorDataset, default_collate_fn
from sampan.vision.transforms import Compose, Normalize, RandomHorizontalFlip, ToTensor, Transpose

INDICES = [5, 0, 99, 5, -1, 42]
RNG = np.random.default_rng(0)
ARRAYS = [RNG.standard_normal((100, 2, 3), np.float32), RNG.integers(9, size=100), RNG.random(100)]
FASHION = FashionMNISTSample("test")
BATCHED_TRANSFORMS = [
    ToTensor(),
    ToTensor("HWC"),
    Transpose(),
    Normalize([127.5], [127.5]),
    Normalize(33.3, 77.7),
    Normalize([33.3], [1.1, 2.2, 3.3]),
    Normalize([33.3], [77.7], "HWC"),
    Compose([ToTensor(), Normalize([0.286], [0.353])]),
    Compose([ToTensor("HWC"), Normalize(0.3, 0.7, "HWC"), Transpose()]),
    Compose([Compose([Transpose()]), Normalize([127.5], [127.5])]),
]


def fashion(transform, backend="pil", kind=FashionMNISTSample):
    dataset = copy.copy(FASHION)
    dataset.__class__, dataset.transform, dataset.backend = kind, transform, backend
    return dataset


def load(dataset, indices=INDICES, **options):
    (batch,) = DataLoader(dataset, batch_sampler=[indices], **options)
    return batch


def python_calls(dataset, batch_size):
    events = []
    previous = sys.getprofile()
    sys.setprofile(lambda frame, event, argument: events.append(event))
    try:
        load(dataset, list(range(batch_size)))
    finally:
        sys.setprofile(previous)
    return events.count("call")


def assert_matches_samples(dataset):
    columns = zip(*(dataset[index] for index in INDICES), strict=True)
    for field, column in zip(load(dataset), columns, strict=True):
        expected = np.stack([np.asarray(value) for value in column])
        np.testing.assert_array_equal(field.numpy(), expected, strict=True)


def assert_batched(dataset):
    assert_matches_samples(dataset)
    assert python_calls(dataset, 64) < python_calls(dataset, 2) + 30


@pytest.mark.parametrize("backend", ["pil", "cv2"])
@pytest.mark.parametrize("transform", BATCHED_TRANSFORMS)
def test_built_in_transforms_run_no_python_per_sample(transform, backend):
    assert_batched(fashion(transform, backend))


@pytest.mark.parametrize(
    "dataset",
    [
        TensorDataset(ARRAYS),
        TensorDataset([sampan.to_tensor(array) for array in ARRAYS]),
        Subset(TensorDataset(ARRAYS), RNG.permutation(100)),
        Subset(Subset(fashion(ToTensor()), range(999, 0, -2)), list(range(100, 300))),
    ],
)
def test_tensor_datasets_and_subsets_run_no_python_per_sample(dataset):
    assert_batched(dataset)


class Inverted(ToTensor):
    def _apply_image(self, image):
        return 1 - super()._apply_image(image)


class Doubled(Compose):
    def __call__(self, data):
        return super().__call__(data) * 2


class Relabelled(FashionMNISTSample):
    def __getitem__(self, index):
        image, label = super().__getitem__(index)
        return image, label + 1


class FirstColumn(TensorDataset):
    def __getitem__(self, index):
        return super().__getitem__(index)[:1]


def patched():
    transform = ToTensor()
    transform._apply_image = np.asarray
    return transform


@pytest.mark.parametrize(
    "dataset",
    [
        fashion(Inverted()),
        fashion(Compose([Inverted(), Normalize([0.5], [0.5])])),
        fashion(Doubled([ToTensor()])),
        fashion(Compose([ToTensor(), lambda image: image - image.max()])),
        fashion(patched()),
        fashion(ToTensor(), kind=Relabelled),
        Subset(fashion(ToTensor(), kind=Relabelled), range(200)),
        FirstColumn(ARRAYS),
        fashion(Transpose((1, 0, 2))),
        fashion(None, "cv2"),
        fashion(Compose([ToTensor(), ToTensor()])),
        fashion(Compose([Transpose(), ToTensor()])),
        fashion(Normalize([1], [2], to_rgb=True)),
        fashion(Compose([RandomHorizontalFlip(1), ToTensor()])),
    ],
)
def test_user_code_and_other_transforms_still_run(dataset):
    assert_matches_samples(dataset)


def test_a_collate_function_receives_the_samples():
    def reverse(samples):
        return default_collate_fn(samples[::-1])

    labels = load(TensorDataset(ARRAYS), collate_fn=reverse)[1]
    assert labels.tolist() == ARRAYS[1][INDICES[::-1]].tolist()


def test_a_column_of_strings_stays_a_list():
    assert load(TensorDataset([np.array(["a", "b"])]), [1, 0]) == [["b", "a"]]


@pytest.mark.parametrize("transform", [None, Compose([])])
def test_untransformed_pil_images_are_refused(transform):
    with pytest.raises(TypeError, match="ToTensor"):
        load(fashion(transform))


def test_edits_to_images_and_labels_are_seen():
    dataset = FashionMNISTSample("test", ToTensor())
    dataset.images[5] = 255
    dataset.images, dataset.labels = dataset.images[:100], [7] * 100
    assert_batched(dataset)
    images, labels = load(dataset)
    assert (len(dataset), images[0].min().item(), labels[0].item()) == (100, 1, 7)


def test_loading_does_not_change_the_dataset():
    dataset = FashionMNISTSample("test", Normalize([3], [2]), "cv2")
    before = dataset.images.copy()
    load(dataset)
    np.testing.assert_array_equal(dataset.images, before)


@pytest.mark.parametrize(
    "dataset",
    [
        fashion(ToTensor()),
        TensorDataset(ARRAYS),
        TensorDataset([sampan.ones([4])]),
        Subset(TensorDataset(ARRAYS), [0, 1]),
    ],
)
def test_an_index_out_of_range_is_named(dataset):
    with pytest.raises(RuntimeError, match="sample 5000 of"):
        load(dataset, [1, 5000])
