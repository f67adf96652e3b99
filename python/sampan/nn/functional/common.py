"""Linear maps and dropout."""

from sampan import _engine
from sampan.tensor.arguments import Integers, integers, op_error, resolve_axis
from sampan.tensor.tensor import Tensor


def linear(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, name: str | None = None
) -> Tensor:
    """Return x @ weight + bias, where the weight is [in, out]."""
    return _engine.linear(x, weight, bias)


def dropout(
    x: Tensor,
    p: float = 0.5,
    axis: Integers | None = None,
    training: bool = True,
    mode: str = "upscale_in_train",
    name: str | None = None,
) -> Tensor:
    """In training, zero each element with probability p, or each position along `axis`.

    The mode "upscale_in_train" divides the rest by 1 - p; "downscale_in_infer" multiplies by
    1 - p outside training instead.
    """
    if not 0 <= p <= 1:
        raise op_error("dropout", f"p must be from 0 to 1, not {p}", x=x)
    if mode not in ("upscale_in_train", "downscale_in_infer"):
        raise op_error(
            "dropout", f"mode must be 'upscale_in_train' or 'downscale_in_infer', not {mode!r}"
        )
    upscales = mode == "upscale_in_train"
    if not training or p == 0:
        return x if upscales else x * (1 - p)
    shape = _engine.shape(x)
    if axis is not None:
        axes = [resolve_axis("dropout", x, each) for each in integers(axis)]
        shape = [size if i in axes else 1 for i, size in enumerate(shape)]
    return _engine.dropout(x, shape, p, 1 / (1 - p) if upscales and p < 1 else 1.0)
