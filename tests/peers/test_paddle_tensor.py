"""The tensor functions give Paddle's values, shapes, types and gradients."""

import numpy as np
import pytest

from paddle_oracle import Oracle

pytestmark = pytest.mark.slow

draw = np.random.default_rng(0).normal
ARRAYS = {
    "x": draw(size=(2, 3, 4)),
    "y": draw(size=(2, 3, 4)),
    "row": draw(size=4),
    "matrix": draw(size=(4, 5)),
    "scalar": np.array(0.7),
    "single": draw(size=(3, 4)).astype("float32"),
    "positive": np.abs(draw(size=(2, 3, 4))) + 0.1,
    "ties": np.array([-3.0, -1, 0, 0, 1, 1, 3, 6, 6]),
    "other": np.array([0.0, -1, 0, 1, 1, 0, 3, 6, 7]),
    "odd_": np.array([np.nan, np.inf, -np.inf, 0, 1]),
    "whole": np.array([[3, -7, 0, 2], [5, 5, -1, 4]]),
    "small": np.array([[3, -7, 1, 2], [5, 5, -1, 4]], "int32"),
    "half_": np.array([0.1, 0.2], "float16"),
    "mask": draw(size=(2, 3, 4)) > 0,
    "index": np.array([2, 0, 2]),
    "places": np.random.default_rng(1).integers(0, 4, (2, 3, 2)),
}

PRELUDE = """
def written(x, index, value):
    x = x * 1
    x[index] = value
    return x

def spread(draws):
    return paddle.to_tensor(np.round([draws.mean().item(), draws.std().item()], 1))
"""

ORACLE = Oracle(
    """
    x + row, x - row, x * row, x / positive, positive ** y
    x + 2, 2 - x, x * 0.5, 3 / positive, x ** 2, 2 ** x, -x, abs(x), positive ** -0.5
    x + scalar, scalar * 2
    ties ** 0, ties ** 1, ties ** 3
    paddle.pow(ties.abs(), other + 2)
    whole + 2, whole * whole, -whole, abs(whole), whole ** 2, small - 1, whole.sign()
    whole * 0.5, small + 1.5, whole / 2, small / small
    mask + 1, mask * 0.5
    single + row
    paddle.maximum(x, row), paddle.minimum(x, row)
    paddle.maximum(ties, other)
    paddle.minimum(ties, other)
    paddle.maximum(ties, other[4:5]), paddle.minimum(ties, other[4:5])
    paddle.maximum(odd_, odd_[::-1]), paddle.minimum(odd_, odd_[::-1])
    x.exp(), x.sin(), x.cos(), x.tanh(), x.erf(), x.square(), x.floor(), x.neg()
    positive.log(), positive.sqrt(), positive.rsqrt()
    ties.abs(), ties.sign()
    odd_.exp(), odd_.log(), odd_.tanh(), odd_.sqrt(), odd_.isfinite(), odd_.isnan()
    whole.exp(), whole.sin()
    whole.floor()
    whole.square()
    paddle.lerp(x, row, 0.25), paddle.lerp(x, y, positive.detach())
    ties.clip(-1, 3)
    ties.clip(min=0)
    ties.clip(max=1)
    x.clip(), whole.clip(0, 3)
    whole.clip(0.5, 3.5)
    x.scale(2, 1), x.scale(2, 1, False), whole.scale(2, 1)
    x @ matrix, row @ matrix, x @ row, row @ row
    paddle.matmul(x, y, True), paddle.matmul(x, y[:1], False, True)
    x == y, x != y, x < row, x <= 0, x > y, ties >= other, whole == 5
    whole > 2.5, whole == 2.5, half_ == 0.1
    mask & (x > 0), mask | (x > 0), ~mask, paddle.logical_and(ties, other), whole.logical_not()
    paddle.where(mask, x, row), paddle.where(mask, x, 0.5)
    paddle.where(mask, 1.0, 0.0)
    paddle.where(mask, 1, 0)
    x.sum(), x.sum(1), x.sum([0, -1], keepdim=True), x.sum([]), scalar.sum(), scalar.sum(0)
    whole.sum(), small.sum(0), mask.sum(), single.sum(dtype="float64"), small.sum(dtype="int32")
    x.mean(), x.mean(1), x.mean([0, 2], True), scalar.mean(), x[:0].sum(0)
    x.max(), x.max(1), x.min([0, 2], True), small.max(1)
    ties.amax(), ties.max()
    (-ties).amin(), (-ties).min()
    odd_.max(), odd_.min()
    x.var(), x.var(1), x.var([0, 2], False, True), x.std(), x.std(-1, False)
    x.argmax(), x.argmax(1), x.argmin(-1, True), x.argmax(keepdim=True), ties.argmax(dtype="int32")
    mask.all(), mask.any(), mask.all(1), mask.any([0, 2], True)
    x.reshape([0, -1]), x.reshape([4, 0, 2]), scalar.reshape([1, 1]), row[:1].reshape([])
    x.flatten(), x.flatten(1), x.flatten(0, 1), scalar.flatten()
    x.transpose([2, 0, 1]), x.transpose([0, -1, 1]), x.T, row.T
    x[:1, :, :1].squeeze(), x[:1, :, :1].squeeze(0), x[:1].squeeze([0, 1]), scalar.squeeze()
    x.unsqueeze(0), x.unsqueeze(-1), x.unsqueeze([0, 2]), x.unsqueeze([-1, -1]), x.unsqueeze([2, 0])
    row.expand([3, 4]), row.broadcast_to([2, 3, -1]), x[:, :1].expand([-1, 5, -1])
    paddle.concat([x, y[:, :2]], 1), paddle.concat([x, y], -1), paddle.stack([x, y], -1)
    paddle.stack([scalar, scalar])
    x.split(2, -1) + x.split([1, -1], 1)
    x.gather(index, 1), matrix.gather(index), matrix.gather(index[0]), row.gather(index[:, None])
    x.take_along_axis(places, 2), x.take_along_axis(places[:1], -1)
    x.cast("float32").cast("float64"), x.cast("int32"), x.astype("bool"), mask.astype("uint8")
    whole.cast("uint8"), whole.cast("float16"), x.clone(), x.numel()
    x[0], x[-1, 1], x[:, ::2], x[..., ::-1], x[None, :, 1], x[1, 2, 3], x[5:]
    x[:, index], x[[0, 1], :, [1, 3]], x[:, [[0], [2]], [1, 3]]
    x[0, :, index], x[index[1], :, index]
    x[mask], x[mask[:, :, 0]], x[:, mask[0]]
    written(x, 0, row), written(x, (slice(None), 1), 2.0), written(x, mask, 0.0)
    written(x, (slice(None), [2, 0]), y[:, :2].detach())
    (x * 1).add_(y), (x * 1).subtract_(row), (x * 1).scale_(2, 1), (x * 1).fill_(2)
    paddle.to_tensor(1.5), paddle.to_tensor([1, 2]), paddle.to_tensor([True, False])
    paddle.to_tensor([1, 2.5]), paddle.to_tensor(np.float64(2)), paddle.to_tensor([1.7], "int32")
    paddle.to_tensor([np.float64(2), np.float64(3)]), paddle.to_tensor([np.ones(2), np.ones(2)])
    paddle.to_tensor([[], []])
    paddle.zeros([2, 3]), paddle.ones([2], "int32"), paddle.full([2], 3), paddle.full([], 0.5)
    paddle.full([2], True)
    paddle.zeros_like(whole), paddle.ones_like(x), paddle.full_like(whole, 2.5, "float32")
    paddle.arange(5), paddle.arange(1, 8, 3), paddle.arange(5, 0, -2)
    paddle.arange(3, dtype="int32")
    paddle.arange(0, 1, 0.25), paddle.arange(3.0)
    paddle.arange(whole[0, 0]), paddle.arange(small[0, 0])
    spread(paddle.uniform([100000])), spread(paddle.rand([100000])), spread(paddle.randn([100000]))
    spread(paddle.normal(2.0, 0.5, [100000])), paddle.randint(5, shape=[500]).max()
    paddle.randint(0, 1), paddle.randperm(1), paddle.normal(row, 1.0).detach() * 0
    """,
    ARRAYS,
    PRELUDE,
)


@pytest.mark.parametrize("expression", ORACLE.expressions)
def test_matches_paddle(expression):
    ORACLE.check(expression)
