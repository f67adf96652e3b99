import random

import numpy as np
import pytest
from PIL import Image

import sampan as paddle
from sampan.io import BatchSampler, ConcatDataset, DataLoader, DistributedBatchSampler, Subset
from sampan.vision import transforms as T

COLOURS = {"dark": (1, 0, 1), "grass": (20, 180, 60), "rose": (250, 30, 90)}
IMAGES = np.random.default_rng(0).random((5, 3, 8, 6), np.float32)
UNIT = T.Compose([T.ToTensor(), T.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])])
BYTES = T.Compose([T.Transpose(), T.Normalize([127.5] * 3, [127.5] * 3)])


@pytest.fixture
def folder(tmp_path):
    for name, colour in COLOURS.items():
        (tmp_path / name).mkdir()
        for number in range(2):
            Image.new("RGB", (10, 8), colour).save(tmp_path / name / f"{number}.png")
    return lambda transform: paddle.datasets.DatasetFolder(tmp_path, transform=transform)


def tiles_of(figure):
    return [(axes.get_title(), np.asarray(axes.images[0].get_array())) for axes in figure.axes]


@pytest.mark.parametrize(
    "make",
    [
        lambda folder: folder(None),
        lambda folder: DataLoader(folder(UNIT), batch_size=4, shuffle=True, num_workers=2),
        lambda folder: Subset(ConcatDataset([folder(UNIT), folder(BYTES)]), [0, 2, 4, 7, 9, 11]),
    ],
)
def test_each_image_has_its_own_colours_and_class_name(folder, make):
    tiles = tiles_of(paddle.show_batch(make(folder)))
    assert sorted(name for name, _ in tiles) == sorted([*COLOURS] * 2)
    for name, pixels in tiles:
        np.testing.assert_array_equal(pixels, np.broadcast_to(COLOURS[name], (8, 10, 3)))


@pytest.mark.parametrize(
    "batch",
    [
        (paddle.to_tensor(IMAGES), paddle.arange(5)[:, None]),
        {"id": list("vwxyz"), "weight": np.ones(5), "label": np.arange(5), "image": IMAGES},
        [[IMAGES.transpose(0, 2, 3, 1), np.eye(5)]],
    ],
)
def test_a_batch_is_shown_in_its_order(batch):
    names, pixels = zip(*tiles_of(paddle.show_batch(batch, 3, classes="abcde")), strict=True)
    assert names == ("a", "b", "c")
    np.testing.assert_allclose(pixels, 255 * IMAGES[:3].transpose(0, 2, 3, 1), atol=0.51)


def test_a_single_sample_is_not_taken_for_three_grey_images():
    assert [name for name, _ in tiles_of(paddle.show_batch((IMAGES[0], 7)))] == ["7"]
    assert len(paddle.show_batch((IMAGES[0], np.arange(3))).axes) == 3


def test_mixed_labels_show_their_shares():
    figure = paddle.show_batch((IMAGES[:1], np.array([[0.3, 0, 0.7]])), classes="abc")
    assert figure.axes[0].get_title() == "c 70%\na 30%"


def test_a_mask_is_laid_over_its_image_and_named():
    masks = np.zeros((5, 1, 8, 6), np.int64)
    masks[:, :, 2:4, 1:] = 2
    figure = paddle.show_batch({"mask": masks, "image": IMAGES}, classes=["none", "cat", "dog"])
    np.testing.assert_array_equal(figure.axes[0].images[1].get_array()[..., 3] > 0, masks[0, 0] > 0)
    assert [text.get_text() for text in figure.legends[0].texts] == ["dog"]


def test_boxes_are_drawn_with_their_names():
    sample = IMAGES[0], np.array([[1.0, 2, 4, 7]]), np.array([1])
    (axes,) = paddle.show_batch([sample], classes="ab").axes
    assert axes.patches[0].get_bbox().bounds == (0.5, 1.5, 3, 5)
    assert axes.texts[0].get_text() == "b"


@pytest.mark.parametrize("kind", [BatchSampler, DistributedBatchSampler])
def test_training_sees_the_same_data_after_a_look(folder, kind):
    dataset = folder(T.Compose([T.ColorJitter(0.5), lambda image: UNIT(image) + random.random()]))

    def train(look):
        paddle.seed(1)
        random.seed(1)
        loader = DataLoader(dataset, batch_sampler=kind(dataset, batch_size=2, shuffle=True))
        seen = []
        for _ in range(2):
            for images, _ in loader:
                look(loader)
                seen += [images.numpy().tolist(), loader.state_dict(), random.random()]
        return seen, paddle.get_rng_state()

    def look(loader):
        paddle.show_batch(loader, 1)
        paddle.show_batch(dataset, 1)

    assert train(look) == train(lambda loader: None)


def test_only_a_seed_repeats_the_draw(folder):
    dataset = folder(T.ColorJitter(0.9))
    draws = [str(tiles_of(paddle.show_batch(dataset, seed=seed))) for seed in (3, 3, None, None)]
    assert draws[0] == draws[1]
    assert draws[2] != draws[3]


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        ((np.zeros((4, 6)), np.zeros(4)), ValueError, r"an image.*but got \[\[6\], \[\]\]"),
        ([], ValueError, "no samples"),
        ("photos/", TypeError, "expected a Dataset"),
        (iter([IMAGES]), TypeError, "expected a Dataset"),
    ],
)
def test_what_is_not_images_is_named(data, error, message):
    with pytest.raises(error, match=message):
        paddle.show_batch(data)
