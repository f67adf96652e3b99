"""Which ops run in the half type, and which in float32."""

import functools
from collections.abc import Iterable

from sampan import _engine
from sampan.framework.dtype import DType

_WHITE = frozenset(("conv2d", "matmul"))
_BLACK = frozenset(("cross_entropy", "softmax", "log_softmax", "sum", "mean", "var")) | {
    "exp",
    "log",
    "pow",
    "square",
    "rsqrt",
    "expm1",
    "log2",
    "log10",
    "log1p",
    "tan",
    "sinh",
    "cosh",
    "asin",
    "acos",
    "atanh",
    "erfinv",
    "softplus",
}
# With the elementwise ops, these follow their operands unless a custom list names them.
_GREY = frozenset(
    ("batch_norm", "layer_norm", "rms_norm", "group_norm", "max_pool2d", "avg_pool2d")
)
# What Paddle's lists call them.
_ALIASES = {
    **dict.fromkeys(("matmul_v2", "mul", "linear", "linear_v2"), ("matmul",)),
    **dict.fromkeys(("softmax_with_cross_entropy", "cross_entropy2"), ("cross_entropy",)),
    # The other losses run in the type that cross-entropy has.
    **dict.fromkeys(("sigmoid_cross_entropy_with_logits", "bce_loss"), ("cross_entropy",)),
    **dict.fromkeys(("nll_loss", "kldiv_loss", "huber_loss", "warpctc"), ("cross_entropy",)),
    "pool2d": ("max_pool2d", "avg_pool2d"),
    "max_pool2d_with_index": ("max_pool2d",),
    "instance_norm": ("group_norm",),
    "reduce_sum": ("sum",),
    "reduce_mean": ("mean",),
    "elementwise_add": ("add",),
    "elementwise_sub": ("subtract",),
    "elementwise_mul": ("multiply",),
    "elementwise_div": ("divide",),
    "elementwise_pow": ("pow",),
    "elementwise_max": ("maximum",),
    "elementwise_min": ("minimum",),
}


def as_names(argument: str, names: Iterable[str] | None) -> frozenset[str]:
    """Return the names in a custom list."""
    if isinstance(names, str):
        raise TypeError(f"{argument} must be a list of ops' names, as in [{names!r}]")
    return frozenset(names or ())


def _resolved(names: frozenset[str]) -> set[str]:
    ops = {op for name in names for op in _ALIASES.get(name, (name,))}
    known = _WHITE | _BLACK | _GREY | set(_engine.elementwise_ops())
    if unknown := ops - known:
        raise ValueError(
            f"auto_cast has no op {', '.join(sorted(map(repr, unknown)))}; "
            f"choose from {', '.join(sorted(known))}"
        )
    return ops


@functools.cache
def policy_for(
    level: str, dtype: DType, white: frozenset[str], black: frozenset[str], promotes: bool
) -> _engine.CastPolicy:
    """Return the engine's form of the lists, with the custom ones laid over the usual."""
    narrow, wide = _resolved(white), _resolved(black)
    if both := narrow & wide:
        raise ValueError(f"{', '.join(sorted(both))} is in both the white and the black list")
    types = dict.fromkeys(_WHITE, dtype) | dict.fromkeys(_BLACK | wide, DType.float32)
    return _engine.CastPolicy(types | dict.fromkeys(narrow, dtype), promotes, level == "O1")
