"""Rows for convolution, pooling, normalisation, dropout, losses and the optimizer's update."""

import itertools

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import philox
import sampan
from op_table_reduce import log_softmax, mean
from op_table_rows import SEED, WIDE, Data, Finite, Fixed, Index, Positive, Refusal, Row
from sampan import _engine
from sampan.nn import functional as F


def convolve(x, weight, bias=0, stride=1, padding=0, dilation=1, groups=1, data_format="NCHW"):
    if data_format == "NHWC":
        return np.moveaxis(convolve(np.moveaxis(x, 3, 1), weight, bias, stride, padding), 1, 3)
    reach = (np.array(weight.shape[2:]) - 1) * dilation + 1
    if padding == "SAME":
        total = np.maximum((np.array(x.shape[2:]) - 1) // stride * stride + reach - x.shape[2:], 0)
        padding = np.stack([total // 2, total - total // 2], 1)
    x = np.pad(x, [(0, 0), (0, 0), *np.resize(padding, (2, 2))])
    windows = sliding_window_view(x, reach, (2, 3))[
        :, :, ::stride, ::stride, ::dilation, ::dilation
    ]
    pairs = zip(np.split(windows, groups, 1), np.split(weight, groups), strict=True)
    parts = [np.tensordot(part, filters, [(1, 4, 5), (1, 2, 3)]) for part, filters in pairs]
    return np.moveaxis(np.concatenate(parts, 3) + bias, 3, 1)


def depthwise(x, weight):
    function = F.conv2d if sampan.is_tensor(x) else convolve
    return function(x, weight, padding=1, groups=x.shape[1])


def spans(size, kernel_size=0, stride=0, padding=0, ceil_mode=False, output_size=None):
    """Each window's bounds along an axis. They may lie in the padding, but not beyond it."""
    if output_size:
        return [
            (i * size // output_size, -(-(i + 1) * size // output_size)) for i in range(output_size)
        ]
    stride = stride or kernel_size
    last = size + padding - kernel_size + (stride - 1) * ceil_mode
    starts = range(-padding, min(last + 1, size), stride)
    return [(start, min(start + kernel_size, size + padding)) for start in starts]


def pool(x, combine, **geometry):
    """Call `combine(values, their positions in the plane, the padded area)` for each window."""
    rows, columns = (spans(size, **geometry) for size in x.shape[2:])
    places = np.arange(x.shape[2] * x.shape[3]).reshape(x.shape[2:])
    planes = x.reshape(*x.shape[:2], places.size)
    results = []
    for (top, bottom), (left, right) in itertools.product(rows, columns):
        inside = places[max(top, 0) : bottom, max(left, 0) : right].ravel()
        results.append(combine(planes[..., inside], inside, (bottom - top) * (right - left)))
    return np.stack(results, -1).reshape(*x.shape[:2], len(rows), len(columns))


def max_pool(x, return_mask=False, **geometry):
    values = pool(x, lambda window, *_: window.max(-1), **geometry)
    places = pool(x, lambda window, inside, _: inside[window.argmax(-1)], **geometry)
    return (values, places.astype("int32")) if return_mask else values


def average_pool(x, exclusive=True, divisor_override=None, data_format="NCHW", **geometry):
    def average(window, inside, area):
        return window.sum(-1) / (divisor_override or (inside.size if exclusive else area))

    if data_format == "NHWC":
        return np.moveaxis(pool(np.moveaxis(x, 3, 1), average, **geometry), 1, 3)
    return pool(x, average, **geometry)


def batch_norm(x, *state, **settings):
    running = [each.clone() for each in state[:2]]
    return F.batch_norm(x, *running, *state[2:], **settings), *running


def normalise(x, centre, spread, weight=1, bias=0, training=False, momentum=0.9, data_format="NC"):
    axis = data_format.index("C")
    x, running = np.moveaxis(x, axis, -1), (centre, spread)
    if training and x.size > 0:
        others = tuple(range(x.ndim - 1))
        centre, spread = x.mean(others), x.var(others)
        running = np.multiply(running, momentum) + np.multiply((centre, spread), 1 - momentum)
    return np.moveaxis((x - centre) / np.sqrt(spread + 1e-5) * weight + bias, -1, axis), *running


def training_batch_norm(x, *state, **settings):
    return batch_norm(x, *state, training=True, **settings)[0]


def training_normalise(x, *state, **settings):
    return normalise(x, *state, training=True, **settings)[0]


def dropout(x, **settings):
    # The mask follows the order of memory.
    return F.dropout(x.contiguous(), **settings)


def drop(x, p, axis=None, mode="upscale_in_train"):
    shape = [size if axis is None or i in axis else 1 for i, size in enumerate(x.shape)]
    kept = philox.uniform(shape, SEED) >= p
    return np.where(kept, x / (1 - p) if mode == "upscale_in_train" else x, 0)


def reduced(losses, reduction="mean"):
    return {"mean": mean, "sum": np.sum, "none": np.asarray}[reduction](losses)


def cross_entropy(x, label, weight=None, ignore_index=-100, reduction="mean", axis=-1, **modes):
    logs = log_softmax(x, axis) if modes.get("use_softmax", True) else np.log(x)
    logs, classes = np.moveaxis(logs, axis, -1), x.shape[axis]
    if modes.get("soft_label"):
        targets, counted = np.moveaxis(label, axis, -1), True
    else:
        column = np.moveaxis(label, axis, -1) if label.ndim == x.ndim else label[..., None]
        targets, counted = column == np.arange(classes), column != ignore_index
    smoothing = modes.get("label_smoothing", 0)
    targets = (targets * (1 - smoothing) + smoothing / classes) * counted
    losses = -np.where(targets == 0, 0, targets * logs).sum(-1, keepdims=True)
    weights = np.broadcast_to(counted, losses.shape)
    if weight is not None:
        weights = (targets * weight).sum(-1, keepdims=True)
    losses = losses * weights
    if reduction == "none":
        return np.moveaxis(losses, -1, axis) if label.ndim == x.ndim else losses[..., 0]
    return losses.sum() / (weights.sum() or 1 if reduction == "mean" else 1)


def entropy_row(*operands, **settings):
    return Row(F.cross_entropy, cross_entropy, *operands, **settings)


def require_finite(x):
    _engine.require_finite(x)
    return x


def descend(weight, gradient):
    weight = weight.clone()
    weight.stop_gradient, weight.grad = False, gradient
    sampan.optimizer.SGD(0.25, [weight]).step()
    return weight.detach()


def gradient_norm(*gradients):
    weights = [gradient.clone() for gradient in gradients]
    for weight, gradient in zip(weights, gradients, strict=True):
        weight.stop_gradient, weight.grad = False, gradient
    return sampan.nn.utils.clip_grad_norm_(weights, 1.0)


def joint_norm(*arrays):
    return np.sqrt(sum(np.square(array).sum() for array in arrays))


STATISTICS = Fixed("c"), Fixed("c")
LABELS = Index("na", "b")

ROWS = [
    Row(F.conv2d, convolve, "nchw", Finite("gckk"), "g", padding=1),
    Row(F.conv2d, convolve, "nchw", Finite("ac11")),
    Row(F.conv2d, convolve, "n1hw", Finite("c1k2"), stride=2, padding=[0, 1, 2, 3]),
    Row(F.conv2d, convolve, "nchw", Finite("cgkk"), "c", dilation=2, groups=2),
    Row(F.conv2d, convolve, "nchw", Finite("gc2k"), stride=2, padding="SAME", dilation=2),
    Row(F.conv2d, convolve, "nchw", Finite("gc11"), stride=3, padding=2),
    Row(F.conv2d, convolve, "nhwc", Finite("gckk"), "g", data_format="NHWC"),
    Row(depthwise, depthwise, "nchw", Finite("c1kk")),
    Row(F.max_pool2d, max_pool, "nchw", kernel_size=2),
    Row(F.max_pool2d, max_pool, Data("nchw", -4, -1), kernel_size=3, stride=2, padding=1),
    Row(F.max_pool2d, max_pool, "nchw", kernel_size=2, padding=1, ceil_mode=True),
    Row(F.max_pool2d, max_pool, Finite("nchw"), kernel_size=3, stride=1, return_mask=True),
    Row(F.adaptive_max_pool2d, max_pool, Finite("nchw"), output_size=4, return_mask=True),
    Row(F.avg_pool2d, average_pool, "nchw", kernel_size=3, stride=2, padding=1, ceil_mode=True),
    Row(F.avg_pool2d, average_pool, "nchw", kernel_size=3, padding=1, exclusive=False),
    Row(F.avg_pool2d, average_pool, "nchw", kernel_size=2, divisor_override=3),
    Row(F.avg_pool2d, average_pool, "nhwc", kernel_size=2, ceil_mode=True, data_format="NHWC"),
    Row(F.adaptive_avg_pool2d, average_pool, "nchw", output_size=1),
    Row(F.adaptive_avg_pool2d, average_pool, "nchw", output_size=8),
    Row(batch_norm, normalise, "nchw", *STATISTICS, "c", "c"),
    Row(batch_norm, normalise, Fixed("nchw"), *STATISTICS, training=True, momentum=0.75),
    Row(training_batch_norm, training_normalise, "nchw", *STATISTICS, Finite("c"), "c"),
    Row(training_batch_norm, training_normalise, "hc", *STATISTICS),
    Row(training_batch_norm, training_normalise, "nwc", *STATISTICS, data_format="NLC"),
    Row(dropout, drop, "nab", p=0.25),
    Row(dropout, drop, "nab", p=0.5, axis=[0, 2], mode="downscale_in_infer"),
    Row(F.mse_loss, lambda x, y: reduced((x - y) ** 2), "nab", "nab"),
    Row(F.mse_loss, lambda x, y, reduction: (x - y[:, None]) ** 2, "n1", "n", reduction="none"),
    Row(F.l1_loss, lambda x, y, reduction: np.abs(x - y).sum(), "na", "1a", reduction="sum"),
    entropy_row("nab", LABELS),
    entropy_row(Data("nab", -300, 300), LABELS, reduction="none"),
    entropy_row("nb", Index("n1", "b", "int32"), Fixed("b"), ignore_index=1),
    entropy_row("nba", LABELS, axis=1, reduction="sum", ignore_index=0),
    entropy_row("nba", Index("n1a", "b"), Fixed("b"), axis=1, reduction="none"),
    entropy_row("nab", LABELS, label_smoothing=0.25),
    entropy_row(Finite("nab"), LABELS, Fixed("b"), label_smoothing=0.25, ignore_index=1),
    entropy_row(Finite("nab", 0.1, 1), LABELS, use_softmax=False, ignore_index=1),
    entropy_row("nab", Finite("nab", 0.1, 0.3), soft_label=True),
    entropy_row("nab", Fixed("nab", 0.1, 0.3), Fixed("a"), soft_label=True, axis=1),
    entropy_row(Positive("nb"), Fixed("nb"), soft_label=True, use_softmax=False, reduction="none"),
    Row(require_finite, np.asarray, Finite("nab")),
    Row(descend, lambda weight, gradient: weight - gradient / 4, *[Fixed("nab")] * 2, dtypes=WIDE),
    Row(gradient_norm, joint_norm, Fixed("nab"), Fixed("b")),
]

IMAGE = [1, 2, 5, 5]
REFUSALS = [
    Refusal(F.conv2d, IMAGE, [4, 3, 3, 3], says="conv2d: 2 channels but the weight expects 3"),
    Refusal(F.conv2d, [2, 5, 5], [4, 2, 3, 3], says="conv2d: 4 axes"),
    Refusal(F.conv2d, IMAGE, [4, 2, 6, 3], says="conv2d: spans 6"),
    Refusal(F.conv2d, IMAGE, [3, 1, 3, 3], says="conv2d: 2 groups", groups=2),
    Refusal(F.conv2d, IMAGE, [4, 2, 3, 3], [3], says="conv2d: bias [3]"),
    Refusal(F.conv2d, IMAGE, [4, 2, 3, 3], says="conv2d: stride", stride=0),
    Refusal(F.conv2d, IMAGE, [4, 2, 3, 3], says="conv2d: padding", padding=-1),
    Refusal(F.conv2d, (IMAGE, "uint8"), [4, 2, 3, 3], says="conv2d: uint8", error=TypeError),
    Refusal(F.max_pool2d, IMAGE, says="max_pool2d: spans 6", kernel_size=6),
    Refusal(F.max_pool2d, IMAGE, says="max_pool2d: less than", kernel_size=2, padding=2),
    Refusal(F.avg_pool2d, [5, 5], says="avg_pool2d: 4 axes", kernel_size=2),
    Refusal(F.avg_pool2d, IMAGE, says="avg_pool2d: override", kernel_size=2, divisor_override=0),
    Refusal(F.adaptive_avg_pool2d, IMAGE, says="adaptive_avg_pool2d: positive", output_size=0),
    Refusal(F.batch_norm, IMAGE, [3], [3], says="batch_norm: 2 channels"),
    Refusal(F.batch_norm, [2], [2], [2], says="batch_norm: channel axis"),
    Refusal(F.batch_norm, (IMAGE, "float64"), [2], [2], says="batch_norm: float", error=TypeError),
    Refusal(F.dropout, [2], says="dropout: 1.5", p=1.5),
    Refusal(F.dropout, [2], says="dropout: axis 1", axis=1),
    Refusal(F.dropout, ([2], "int64"), says="dropout: int64", error=TypeError),
    Refusal(F.mse_loss, [4, 1], [3], says="mse_loss: label [3]"),
    Refusal(F.l1_loss, [4, 1], [4, 2], says="l1_loss: label [4, 2]"),
    Refusal(F.cross_entropy, [2, 1], ([2], "int64"), says="cross_entropy: label 1 is out of"),
    Refusal(F.cross_entropy, [2, 1], ([2], "int8"), says="cross_entropy: 1", label_smoothing=0.1),
    Refusal(F.cross_entropy, [2, 3], ([3], "int64"), says="cross_entropy: labels [3]"),
    Refusal(F.cross_entropy, [2, 3], ([2], "int64"), [2], says="cross_entropy: class weight"),
    Refusal(F.cross_entropy, [2, 3], [2, 3], says="cross_entropy: soft_label", error=TypeError),
    Refusal(F.cross_entropy, [2, 3], [2], says="cross_entropy: label [2]", soft_label=True),
    Refusal(
        lambda x: require_finite(x / 0), [2], says="require_finite: inf", error=ArithmeticError
    ),
    Refusal(descend, ([2], "float16"), [2], says="update_parameters: float32", error=TypeError),
]
