"""Arguments that are there only because Paddle's signatures have them."""

import pytest

import sampan as paddle
from sampan import nn


@pytest.mark.parametrize(
    ("function", "arguments", "expected"),
    [
        (paddle.gather, [[3.0, 4.0], [1, 0]], [4, 3]),
        (paddle.scatter, [[3.0, 4.0], [1], [9.0]], [3, 9]),
        (lambda x, out: paddle.prod(x, 0, out=out), [[[3.0, 4.0], [2.0, 2.0]]], [6, 8]),
        (lambda x, out: nn.functional.normalize(x, axis=0, out=out), [[3.0, 4.0]], [0.6, 0.8]),
    ],
)
def test_out_receives_the_result(function, arguments, expected):
    tensors, out = [paddle.to_tensor(each) for each in arguments], paddle.zeros([2])
    assert function(*tensors, out=out) is out
    assert out.tolist() == pytest.approx(expected)
    with pytest.raises(ValueError, match="out must have the result's shape"):
        function(*tensors, out=paddle.zeros([3]))


def test_accuracy_writes_its_counts():
    scores, label = paddle.to_tensor([[1.0, 0], [1, 0], [0, 1], [0, 1]]), paddle.zeros([4], "int64")
    correct, total = paddle.zeros([], "int32"), paddle.zeros([1], "int64")
    assert paddle.metric.accuracy(scores, label, 1, correct, total).item() == 0.5
    assert (correct.item(), total.item()) == (2, 4)


def test_clipping_has_one_group():
    assert nn.ClipGradByGlobalNorm(2, "default_group", True) == nn.ClipGradByGlobalNorm(2)
    with pytest.raises(ValueError, match="group_name"):
        nn.ClipGradByGlobalNorm(2, "other")
