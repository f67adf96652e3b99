import collections
import math

import numpy as np
import pytest
from sklearn import metrics as sk

import sampan as paddle
from sampan.metric import (
    F1,
    MAE,
    Auc,
    ConfusionMatrix,
    FunctionMetric,
    MeanIoU,
    Metric,
    Precision,
    Recall,
    as_metric,
)

THREE = np.eye(3, dtype=np.float32)


def value_of(metric, *batch):
    metric = as_metric(metric)
    metric.update(*map(np.array, batch))
    return metric.accumulate()


@pytest.mark.parametrize(
    ("metric", "batch", "message"),
    [
        (Precision(), ([-1.0, 0.7], [0, 1]), "from_logits=True"),
        (Auc(num_thresholds=10), ([3.0, 0.7], [0, 1]), "needs probabilities"),
        (sk.f1_score, ([3.0, 0.7], [0, 1]), "must be a probability"),
        (F1(), (THREE, [0, 1, 2]), "average='macro'"),
        (F1("macro"), (THREE, [0, 1, 3]), "not classes from 0 to 2"),
        (MeanIoU(ignore_index=255), (THREE, [0, 255, -1]), "not classes from 0 to 2"),
        (Recall(), ([0.1, 0.7], [0.3, 1]), "not classes from 0 to 1"),
        (Auc(), ([0.1, 0.7], [1, 2]), "not classes from 0 to 1"),
        (F1("macro"), (THREE, np.ones((3, 3))), "one-hot"),
        (F1("macro"), (THREE, [0, 1]), r"scores \[3, 3\], label \[2\]"),
        (F1("macro", threshold=0.3), (THREE, [0, 1, 2]), "single score"),
        (MAE(), (THREE, [0, 1, 2]), r"output \[3, 3\], label \[3\]"),
        (MAE(), (THREE, THREE, THREE), "one output and one label"),
        (lambda x, y: (x.argmax(1) == y).mean(), (THREE, [[0], [1], [2]]), r"\[3\] and \[3, 1\]"),
    ],
)
def test_what_would_be_silently_wrong_is_refused(metric, batch, message):
    with pytest.raises(ValueError, match=message):
        value_of(metric, *batch)


def test_a_function_of_tensors_is_told_how_to_get_them():
    with pytest.raises(AttributeError) as caught:
        value_of(lambda x, y: (x - y).abs().mean(), [1.0, 2.0], [1.0, 2.0])
    assert "tensors=" in caught.value.__notes__[0]


def test_a_half_is_positive_for_precision_alone_as_in_paddle():
    precision, recall = Precision(), Recall()
    batch = [0.5, 0.9, 0.9, 0.1], [1, 1, 0, 1]
    assert (value_of(precision, *batch), precision.tp, precision.fp) == (pytest.approx(2 / 3), 2, 1)
    assert (value_of(recall, *batch), recall.tp, recall.fn) == (pytest.approx(1 / 3), 1, 2)


@pytest.mark.parametrize("metric", [F1(), MeanIoU(), Auc(), ConfusionMatrix()])
def test_a_nan_score_gives_nan(metric):
    assert np.isnan(value_of(metric, [[0.0, 1.0], [math.nan, 0.0]], [1, 0])).all()


def test_an_ignored_class_leaves_the_mean():
    assert value_of(MeanIoU(ignore_index=0), THREE[[1, 1, 0, 2]], [0, 1, 1, 2]) == (0.5 + 1) / 2


def test_directions_are_declared_and_never_guessed():
    metrics = F1(), MAE(), ConfusionMatrix(), sk.f1_score, sk.log_loss, lambda x, y: 0
    assert [as_metric(m).direction for m in metrics] == ["max", "min", None, "max", "min", None]


def test_looking_at_every_step_takes_linear_work():
    sizes = []
    metric = FunctionMetric(lambda output, label: sizes.append(len(output)) or len(output))
    for count in range(1, 2001):
        metric.update(np.zeros(1), np.zeros(1))
        assert count / 1.1 <= metric.estimate() <= count
    assert sum(sizes) < 12 * 2000
    assert metric.accumulate() == 2000


def test_counting_reads_nothing_from_the_device(monkeypatch):
    metrics = F1("macro"), MeanIoU(), MAE()
    with monkeypatch.context() as patch:
        patch.setattr(paddle._engine, "to_numpy", None)
        for metric in metrics:
            metric.record(paddle.to_tensor(THREE), paddle.to_tensor(THREE))
    assert [metric.accumulate() for metric in metrics] == [1, 1, 0]


def test_a_state_does_not_undo_a_changed_setting():
    first, second = F1("micro"), F1(None)
    first.update(THREE, [0, 1, 1])
    second.set_state_dict(first.state_dict())
    np.testing.assert_allclose(second.accumulate(), [1, 2 / 3, 0])


def test_a_users_metric_keeps_its_plain_attributes(tmp_path):
    class Commonest(Metric):
        def __init__(self):
            self.pick = max
            self.reset()

        def name(self):
            return "commonest"

        def reset(self):
            self.seen = collections.defaultdict(int)

        def update(self, labels):
            for label in labels:
                self.seen[label] += 1

        def accumulate(self):
            return self.pick(self.seen, key=self.seen.get)

    first, second = Commonest(), Commonest()
    first.update([3, 3, 3])
    paddle.save(first.state_dict(), tmp_path / "state")
    second.set_state_dict(paddle.load(tmp_path / "state"))
    second.update([1, 1])
    assert second.accumulate() == 3
