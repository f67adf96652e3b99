import numpy as np
import pytest
from PIL import Image
from scipy.special import expit, softmax
from sklearn.metrics import confusion_matrix

import sampan as paddle
from sampan import nn
from sampan.hapi import Interpretation
from sampan.io import DataLoader, Subset
from training import (
    assert_identical,
    classification_arrays,
    dataset_of,
    plain_logits,
    prepared,
    state_of,
    stateful_network,
)

FEATURES, LABELS = classification_arrays(41)


def column(report, name):
    return [getattr(sample, name) for sample in report.samples]


@pytest.mark.parametrize(
    "data",
    [
        (FEATURES, LABELS),
        DataLoader(dataset_of(FEATURES, LABELS), batch_size=8, shuffle=True, drop_last=True),
        DataLoader(dataset_of(FEATURES, LABELS), batch_sampler=[range(30), range(20, 41)]),
        [{"x": FEATURES[:40], "y": LABELS[:40]}, {"x": FEATURES[40:], "y": LABELS[40:]}],
    ],
)
def test_each_row_is_its_own_samples(data):
    model = prepared(loss=nn.CrossEntropyLoss(label_smoothing=0.2))
    report = Interpretation(model, data)
    chances = softmax(plain_logits(model.network, FEATURES), 1)
    losses = -((0.8 * np.eye(4)[LABELS[:, 0]] + 0.05) * np.log(chances)).sum(1)
    table = report.to_pandas()
    assert table.index.tolist() == list(range(41))
    np.testing.assert_allclose(table.loss, losses, rtol=1e-5)
    np.testing.assert_allclose(table.confidence, chances.max(1), rtol=1e-5)
    assert table.label.tolist() == LABELS[:, 0].tolist()
    assert table.prediction.tolist() == chances.argmax(1).tolist()
    assert [sample.index for sample in report.worst(5)] == np.argsort(-losses)[:5].tolist()
    expected = confusion_matrix(LABELS, chances.argmax(1))
    np.testing.assert_array_equal(report.confusion_matrix(), expected)
    mistakes = [(a, b, expected[a, b]) for a in range(4) for b in range(4) if a != b]
    assert report.most_confused(3) == sorted(mistakes, key=lambda mistake: -mistake[2])[:3]


def test_paths_and_pictures_stay_aligned_past_bad_files(tmp_path):
    for shade in range(0, 240, 20):
        folder = tmp_path / ("cat", "dog")[shade % 40 > 0]
        folder.mkdir(exist_ok=True)
        Image.new("RGB", (4, 4), (shade,) * 3).save(folder / f"{shade}.png")
    for name in ("cat/40.png", "dog/60.png"):
        (tmp_path / name).write_bytes(b"broken")
    transforms = paddle.vision.transforms
    transform = transforms.Compose([transforms.ToTensor(), transforms.Normalize(0.5, 0.25)])
    photos = Subset(paddle.datasets.DatasetFolder(tmp_path, transform=transform), range(11, 0, -1))
    loader = DataLoader(photos, batch_size=3, shuffle=True, skip_bad_samples=True)
    model = prepared(lambda: nn.Sequential(nn.Flatten(), nn.Linear(48, 2)))
    with pytest.warns(UserWarning, match="skipped 2 of 11"):
        report = Interpretation(model, loader, pictures=4)
    assert len(report.samples) == 9
    for sample in report.samples:
        alone = model.evaluate(Subset(photos, [sample.index]), verbose=0)
        assert sample.loss == pytest.approx(alone["loss"][0], rel=1e-4)
        assert sample.path == photos.dataset.paths[11 - sample.index]
        assert f"/{sample.label}/" in sample.path
    for sample, axes in zip(report.worst(4), report.plot_worst(4).axes, strict=True):
        assert sample.path.endswith(f"/{axes.images[0].get_array()[0, 0, 0]}.png")
        assert f"true: {sample.label}" in axes.get_title()
    assert report.plot_confusion_matrix().axes[0].get_xticklabels()[1].get_text() == "dog"
    with pytest.raises(ValueError, match="pictures=5"):
        report.plot_worst(5)


def test_the_model_and_the_loader_stay_as_they_were():
    model = prepared(stateful_network)
    loader = DataLoader(dataset_of(FEATURES, LABELS), batch_size=8, shuffle=True)
    next(iter(loader))
    before, position = state_of(model), (loader.state_dict(), paddle.get_rng_state())
    Interpretation(model, loader)
    assert_identical(state_of(model), before)
    assert (loader.state_dict(), paddle.get_rng_state()) == position
    assert all(layer.training for layer in model.network)


@pytest.mark.parametrize("last", [nn.Identity, nn.Sigmoid])
def test_one_score_decides_between_two_classes(last):
    model = prepared(lambda: nn.Sequential(nn.Linear(6, 1), last()), nn.MSELoss())
    report = Interpretation(model, (FEATURES, (LABELS > 1).astype(np.float32)), batch_size=1)
    chances = expit(model.network[0](paddle.to_tensor(FEATURES)).numpy()[:, 0])
    np.testing.assert_allclose(column(report, "confidence"), np.fmax(chances, 1 - chances), 1e-5)
    assert (report.confusion_matrix() == confusion_matrix(LABELS > 1, chances > 0.5)).all()


def test_regression_has_values_and_no_classes():
    model = prepared(lambda: nn.Linear(6, 1), lambda y, t: {"a": (y - t).abs().sum(), "b": t.sum()})
    report = Interpretation(model, (FEATURES, FEATURES[:, :1]))
    predictions, labels = (np.array(column(report, name)) for name in ("prediction", "label"))
    np.testing.assert_array_equal(labels, FEATURES[:, 0])
    np.testing.assert_allclose(
        column(report, "loss"), abs(predictions - labels) + labels, atol=1e-5
    )
    with pytest.raises(ValueError, match="one class each"):
        report.confusion_matrix()
    with pytest.raises(ValueError, match="not images"):
        report.plot_worst()


def test_segmentation_counts_pixels_and_draws_both_masks():
    class Net(nn.Conv2D):
        def forward(self, image):
            return {"edges": image, "mask": super().forward(image)}

    generator = np.random.default_rng(0)
    images = generator.standard_normal((5, 3, 6, 7), np.float32)
    masks = generator.choice([0, 1, 2, 255], (5, 6, 7))
    model = prepared(lambda: Net(3, 3, 1), {"mask": nn.CrossEntropyLoss(ignore_index=255, axis=1)})
    report = Interpretation(model, (images, masks), batch_size=2)
    predicted = model.network(paddle.to_tensor(images))["mask"].numpy().argmax(1)
    expected = confusion_matrix(masks[masks < 255], predicted[masks < 255])
    np.testing.assert_array_equal(report.confusion_matrix(), expected)
    overlay = report.plot_worst(1).axes[1].images[1].get_array()
    np.testing.assert_array_equal(overlay[..., 3] > 0, predicted[report.worst(1)[0].index] > 0)


def test_one_channel_segments_into_two_classes():
    images = np.random.default_rng(0).standard_normal((5, 1, 6, 7), np.float32)
    model = prepared(lambda: nn.Conv2D(1, 1, 3, padding=1), nn.MSELoss())
    report = Interpretation(model, (images, (images > 1).astype(np.float32)))
    predicted = model.network(paddle.to_tensor(images)).numpy() > 0
    expected = confusion_matrix((images > 1).ravel(), predicted.ravel())
    np.testing.assert_array_equal(report.confusion_matrix(), expected)
    with pytest.raises(ValueError, match="one class each"):
        Interpretation(model, (images, images)).confusion_matrix()


def test_mistakes_are_named():
    with pytest.raises(RuntimeError, match="Model.prepare"):
        Interpretation(paddle.Model(nn.Linear(6, 4)), (FEATURES, LABELS))
    halving = lambda samples: paddle.io.default_collate_fn(samples[::2])  # noqa: E731
    with pytest.raises(ValueError, match="4 samples made a batch of 2 rows"):
        loader = DataLoader(dataset_of(FEATURES, LABELS), batch_size=4, collate_fn=halving)
        Interpretation(prepared(), loader)
