import numpy as np
import pytest

import sampan as paddle
from sampan.metric import Accuracy, Metric
from training import dataset_of

GENERATOR = np.random.default_rng(0)
# Few distinct scores, so that there are ties.
SCORES = GENERATOR.integers(0, 4, (60, 7)).astype(np.float32)
LABELS = GENERATOR.integers(0, 7, 60)


def top(k):
    return (np.argsort(-SCORES, kind="stable")[:, :k] == LABELS[:, None]).any(1).mean()


@pytest.mark.parametrize(
    "labels", [LABELS, LABELS[:, None], np.eye(7)[LABELS]], ids=["flat", "column", "one-hot"]
)
@pytest.mark.parametrize(("topk", "expected"), [((1,), top(1)), ((1, 3), [top(1), top(3)])])
def test_accumulates_over_uneven_batches(labels, topk, expected):
    metric = Accuracy(topk)
    for part in slice(0, 7), slice(7, 60):
        metric.update(
            metric.compute(paddle.to_tensor(SCORES[part]), paddle.to_tensor(labels[part]))
        )
    assert metric.accumulate() == expected
    metric.reset()
    assert not np.any(metric.accumulate())


def test_the_function_agrees_on_sequences():
    scores, labels = (
        paddle.to_tensor(SCORES.reshape(6, 10, 7)),
        paddle.to_tensor(LABELS.reshape(6, 10)),
    )
    assert float(paddle.metric.accuracy(scores, labels, 2)) == pytest.approx(top(2))


@pytest.mark.parametrize("k", [1, 2])
def test_nan_scores_are_never_right(k):
    scores = paddle.full([3, 4], float("nan"))
    assert float(paddle.metric.accuracy(scores, paddle.zeros([3], "int64"), k)) == 0


@pytest.mark.parametrize(
    ("scores", "labels"), [([5, 3], [4]), ([5, 1], [5]), ([5], [5, 1]), ([5, 3], [5, 2])]
)
def test_shapes_that_do_not_pair_are_refused(scores, labels):
    with pytest.raises(ValueError) as caught:
        Accuracy().compute(paddle.zeros(scores), paddle.zeros(labels, "int64"))
    assert f"scores {scores}, label {labels}" in str(caught.value)


def test_a_users_metric_gets_arrays():
    class LabelSum(Metric):
        def name(self):
            return "label_sum"

        def reset(self):
            self.total = 0

        def update(self, scores, labels):
            assert isinstance(scores, np.ndarray)
            self.total += labels.sum()

        def accumulate(self):
            return self.total

    model = paddle.Model(paddle.nn.Identity())
    model.prepare(metrics=[LabelSum(), Accuracy((1, 3), "hit")])
    expected = {"label_sum": LABELS.sum(), "hit_top1": top(1), "hit_top3": top(3)}
    assert model.evaluate(dataset_of(SCORES, LABELS), 16, verbose=0) == expected
