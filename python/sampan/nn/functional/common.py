"""Linear maps and dropout."""

from sampan import _engine
from sampan.device.places import beside
from sampan.framework.dtype import DType
from sampan.tensor.arguments import Integers, integers, op_error, resolve_axis
from sampan.tensor.random import rand
from sampan.tensor.tensor import Tensor

# The value that SELU tends to for large negative inputs.
_SELU_FLOOR = -1.7580993408473766


def linear(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, name: str | None = None
) -> Tensor:
    """Return x @ weight + bias, where the weight is [in, out]."""
    return _engine.linear(x, weight, bias)


def bilinear(
    x1: Tensor, x2: Tensor, weight: Tensor, bias: Tensor | None = None, name: str | None = None
) -> Tensor:
    """Return x1[n] @ weight[k] @ x2[n] + bias[k] for each sample n and each output k."""
    if (
        (x1.ndim, x2.ndim) != (2, 2)
        or len(x1) != len(x2)
        or weight.shape[1:] != [x1.shape[1], x2.shape[1]]
    ):
        problem = "expected inputs [N, a] and [N, b], and a weight [out, a, b]"
        raise op_error("bilinear", problem, x1=x1, x2=x2, weight=weight)
    if bias is not None and bias.shape not in ([len(weight)], [1, len(weight)]):
        raise op_error("bilinear", "the bias must be [1, out]", x1=x1, weight=weight, bias=bias)
    products = ((x1 @ weight) * x2).sum(-1).T
    return products if bias is None else products + bias


def _check_chance(op: str, x: Tensor, p: float) -> None:
    if not 0 <= p <= 1:
        raise op_error(op, f"p must be from 0 to 1, not {p}", x=x)


def dropout(
    x: Tensor,
    p: float = 0.5,
    axis: Integers | None = None,
    training: bool = True,
    mode: str = "upscale_in_train",
    name: str | None = None,
    *,
    inplace: bool = False,
) -> Tensor:
    """In training, zero each element with probability p, or each position along `axis`.

    The mode "upscale_in_train" divides the rest by 1 - p; "downscale_in_infer" multiplies by
    1 - p outside training instead.
    """
    _check_chance("dropout", x, p)
    if isinstance(axis, bool):
        raise op_error("dropout", "axis cannot be a bool; inplace is a keyword", TypeError, x=x)
    if mode not in ("upscale_in_train", "downscale_in_infer"):
        raise op_error(
            "dropout", f"mode must be 'upscale_in_train' or 'downscale_in_infer', not {mode!r}"
        )
    upscales = mode == "upscale_in_train"
    if training and p != 0:
        shape = _engine.shape(x)
        if axis is not None:
            axes = [resolve_axis("dropout", x, each) for each in integers(axis)]
            shape = [size if i in axes else 1 for i, size in enumerate(shape)]
        result = _engine.dropout(x, shape, p, 1 / (1 - p) if upscales and p < 1 else 1.0)
    elif upscales:
        return x
    else:
        result = x * (1 - p)
    if inplace:
        _engine.assign(x, result)
    return x if inplace else result


def _drop_channels(
    op: str, x: Tensor, p: float, training: bool, data_format: str, formats: tuple[str, str]
) -> Tensor:
    if data_format not in formats:
        raise op_error(op, f"data_format must be one of {formats}, not {data_format!r}", x=x)
    if x.ndim != len(data_format):
        raise op_error(op, f"the input must have {len(data_format)} axes, not {x.ndim}", x=x)
    _check_chance(op, x, p)
    return dropout(x, p, [0, data_format.index("C")], training)


def dropout1d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """In training, zero whole channels of [N, C, L] or [C, L], and divide the rest by 1 - p."""
    if input.ndim not in (2, 3):
        raise op_error("dropout1d", "the input must have 2 or 3 axes", input=input)
    return dropout(input, p, range(input.ndim - 1), training, inplace=inplace)


def dropout2d(
    x: Tensor,
    p: float = 0.5,
    training: bool = True,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """In training, zero whole channels of images, and divide the rest by 1 - p."""
    return _drop_channels("dropout2d", x, p, training, data_format, ("NCHW", "NHWC"))


def dropout3d(
    x: Tensor,
    p: float = 0.5,
    training: bool = True,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Tensor:
    """In training, zero whole channels of volumes, and divide the rest by 1 - p."""
    return _drop_channels("dropout3d", x, p, training, data_format, ("NCDHW", "NDHWC"))


def _saturate(op: str, x: Tensor, p: float, training: bool, mask_shape: list[int]) -> Tensor:
    _check_chance(op, x, p)
    if not x.is_floating_point():
        raise op_error(op, f"expected floats but got {x.dtype.name}", TypeError, x=x)
    if not training or p == 0:
        return x
    scale = ((1 - p) * (1 + p * _SELU_FLOOR**2)) ** -0.5 if p < 1 else 0.0
    with beside(x):
        kept = rand(mask_shape, DType.float32) >= p
    return _engine.multiply_add(kept.where(x, _SELU_FLOOR), scale, -scale * p * _SELU_FLOOR)


def alpha_dropout(
    x: Tensor, p: float = 0.5, training: bool = True, name: str | None = None
) -> Tensor:
    """Dropout for SELU networks: a mean of 0 and a variance of 1 stay so."""
    return _saturate("alpha_dropout", x, p, training, x.shape)


def feature_alpha_dropout(
    x: Tensor, p: float = 0.5, training: bool = True, name: str | None = None
) -> Tensor:
    """`alpha_dropout` of whole channels of [N, C, ...]."""
    if x.ndim < 2:
        raise op_error("feature_alpha_dropout", "the input must have at least 2 axes", x=x)
    return _saturate("feature_alpha_dropout", x, p, training, x.shape[:2] + [1] * (x.ndim - 2))
