"""The ops that training code uses most, as each toolkit spells them, and their operands.

In an expression, `T` is the toolkit and `F` its `nn.functional`.
"""

import zlib
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

SIZES = {
    "small": {"r": 16, "d": 32, "v": 100, "n": 2, "c": 8, "s": 8, "h": 2, "l": 8, "e": 16, "q": 4},
    "large": {
        "r": 2048,
        "d": 768,
        "v": 10_000,
        "n": 8,
        "c": 64,
        "s": 56,
        "h": 12,
        "l": 128,
        "e": 64,
        "q": 8,
    },
}


@dataclass(frozen=True)
class Operand:
    # A letter of `SIZES`, or a digit, for each axis.
    axes: str
    # Only "normal" and "positive" operands get gradients. A letter gives integers below that size.
    values: Literal["normal", "positive", "fixed", "mask", "r", "d", "v"] = "normal"
    is_channels_last: bool = False

    @property
    def has_gradient(self) -> bool:
        return self.values in ("normal", "positive")


OPERANDS = {
    "x": Operand("rd"),
    "y": Operand("rd"),
    "positive": Operand("rd", "positive"),
    "target": Operand("rd", "fixed"),
    "mask": Operand("rd", "mask"),
    "weight": Operand("dd"),
    "matrix": Operand("dd"),
    "bias": Operand("d"),
    "gain": Operand("d"),
    "table": Operand("vd"),
    "ids": Operand("r", "v"),
    "rows": Operand("r", "r"),
    "labels": Operand("r", "d"),
    "columns": Operand("rd", "d"),
    "left": Operand("cle"),
    "right": Operand("cel"),
    "query": Operand("nlhe"),
    "key": Operand("nlhe"),
    "value": Operand("nlhe"),
    "signal": Operand("ncd"),
    "taps": Operand("cc3"),
    "image": Operand("ncss", is_channels_last=True),
    "filters": Operand("cc33"),
    "depthwise": Operand("c133"),
    "doubling": Operand("cc22"),
    "shift": Operand("c"),
    "scale": Operand("c"),
    "centre": Operand("c", "fixed"),
    "spread": Operand("c", "fixed"),
}


def values_of(name: str, size: str) -> NDArray[Any]:
    operand, sizes = OPERANDS[name], SIZES[size]
    shape = [sizes.get(axis) or int(axis) for axis in operand.axes]
    random = np.random.default_rng(zlib.crc32(name.encode()))
    if operand.values in sizes:
        return random.integers(sizes[operand.values], size=shape)
    if operand.values == "normal":
        # All differ, so that no gradient depends on how a tie is broken.
        count = int(np.prod(shape))
        return random.permutation(np.linspace(-3, 3, count, dtype=np.float32)).reshape(shape)
    draws = random.random(shape, np.float32)
    return draws < 0.5 if operand.values == "mask" else draws + (operand.values == "positive")


@dataclass(frozen=True)
class Case:
    sampan: str
    # Where PyTorch spells it differently.
    torch: str | None = None
    has_gradient: bool = True
    # Then only the mean and the deviation of the results can agree.
    is_random: bool = False
    # Both toolkits add to the last gradients where PyTorch would otherwise do no work: it makes
    # `.grad` a view of the caller's gradient, and Sampan always gives a leaf memory of its own.
    accumulates: bool = False

    @property
    def operands(self) -> list[str]:
        return [name for name in compile(self.sampan, "case", "eval").co_names if name in OPERANDS]


CASES = {
    "add": Case("x + y"),
    "add-broadcast": Case("x + bias"),
    "subtract": Case("x - y"),
    "multiply": Case("x * y"),
    "multiply-number": Case("x * 0.5"),
    "divide": Case("x / positive"),
    "square": Case("x ** 2"),
    "pow": Case("positive ** 1.5"),
    "sqrt": Case("T.sqrt(positive)"),
    "exp": Case("T.exp(x)"),
    "log": Case("T.log(positive)"),
    "sin": Case("T.sin(x)"),
    "abs": Case("T.abs(x)"),
    "clip": Case("T.clip(x, -1, 1)"),
    "maximum": Case("T.maximum(x, y)"),
    "where": Case("T.where(mask, x, y)"),
    "compare": Case("x > y", has_gradient=False),
    "cast": Case("x.astype(T.float16)", "x.to(T.float16)"),
    "relu": Case("F.relu(x)"),
    "leaky_relu": Case("F.leaky_relu(x)"),
    "gelu": Case("F.gelu(x)"),
    "silu": Case("F.silu(x)"),
    "sigmoid": Case("T.sigmoid(x)"),
    "tanh": Case("T.tanh(x)"),
    "softmax": Case("F.softmax(x, -1)"),
    "log_softmax": Case("F.log_softmax(x, -1)"),
    "sum": Case("x.sum()"),
    "mean": Case("x.mean(1)"),
    "max": Case("x.max(1)", "x.amax(1)"),
    "std": Case("x.std(1)"),
    "norm": Case("T.linalg.vector_norm(x, 2, 1)"),
    "argmax": Case("x.argmax(1)", has_gradient=False),
    "cumsum": Case("x.cumsum(1)"),
    "sort": Case("x.sort(1)", "x.sort(1)[0]"),
    "topk": Case("x.topk(5)[0]"),
    "matmul": Case("x @ matrix"),
    "bmm": Case("T.bmm(left, right)"),
    "linear": Case("F.linear(x, weight, bias)"),
    "einsum": Case("T.einsum('bqhd,bkhd->bhqk', query, key)"),
    "attention": Case(
        "F.scaled_dot_product_attention(query, key, value)",
        "F.scaled_dot_product_attention("
        "query.transpose(1, 2), key.transpose(1, 2), value.transpose(1, 2)).transpose(1, 2)",
    ),
    "conv1d": Case("F.conv1d(signal, taps, shift, 1, 1)"),
    "conv2d": Case("F.conv2d(image, filters, shift, 1, 1)"),
    "conv2d-depthwise": Case("F.conv2d(image, depthwise, None, 1, 1, 1, c)"),
    "conv2d_transpose": Case(
        "F.conv2d_transpose(image, doubling, shift, 2)",
        "F.conv_transpose2d(image, doubling, shift, 2)",
    ),
    "max_pool2d": Case("F.max_pool2d(image, 2)"),
    "avg_pool2d": Case("F.avg_pool2d(image, 2)"),
    "adaptive_avg_pool2d": Case("F.adaptive_avg_pool2d(image, 1)"),
    "interpolate-nearest": Case("F.interpolate(image, scale_factor=2)"),
    "interpolate-bilinear": Case("F.interpolate(image, scale_factor=2, mode='bilinear')"),
    "pad": Case("F.pad(image, [1, 1, 1, 1])"),
    "batch_norm": Case("F.batch_norm(image, centre, spread, scale, shift, True)"),
    "layer_norm": Case("F.layer_norm(x, [d], gain, bias)"),
    "group_norm": Case("F.group_norm(image, q, weight=scale, bias=shift)"),
    "dropout": Case("F.dropout(positive, 0.1)", is_random=True),
    "cross_entropy": Case("F.cross_entropy(x, labels)"),
    "mse_loss": Case("F.mse_loss(x, target)"),
    "bce_with_logits": Case("F.binary_cross_entropy_with_logits(x, target)"),
    "embedding": Case("F.embedding(ids, table)"),
    "index-rows": Case("x[rows]"),
    "index-mask": Case("x[mask]"),
    "slice": Case("x[:, 1:-1]"),
    "take_along_axis": Case("T.take_along_axis(x, columns, 1)", "T.gather(x, 1, columns)"),
    "index_add": Case("T.index_add(x, rows, 0, y)", "T.index_add(x, 0, rows, y)"),
    "masked_fill": Case("x.masked_fill(mask, 0.0)"),
    "concat": Case("T.concat([x, y], 1)"),
    "stack": Case("T.stack([x, y])", accumulates=True),
    "split": Case("x.chunk(2, 1)[0]"),
    "reshape": Case("x.reshape([-1, e])", accumulates=True),
    "transpose": Case("x.transpose([1, 0]).contiguous()", "x.permute([1, 0]).contiguous()"),
    "tile": Case("x.tile([2, 1])"),
    "zeros": Case("T.zeros([r, d])", has_gradient=False),
    "rand": Case("T.rand([r, d])", has_gradient=False, is_random=True),
    "randn": Case("T.randn([r, d])", has_gradient=False, is_random=True),
}
