"""Parameters, and how they are made."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeAlias

from sampan.framework.dtype import DTypeLike, as_dtype
from sampan.nn.initializer import Constant, Initializer, XavierUniform
from sampan.regularizer import L1Decay, L2Decay
from sampan.runtime import force_eager
from sampan.tensor.arguments import integers
from sampan.tensor.creation import zeros
from sampan.tensor.tensor import Tensor

_counters: defaultdict[str, Iterator[int]] = defaultdict(itertools.count)


def unique_name(prefix: str) -> str:
    """Return `prefix_0`, then `prefix_1`, and so on through the process."""
    return f"{prefix}_{next(_counters[prefix])}"


@dataclass
class ParamAttr:
    """How to make a parameter.

    `learning_rate` multiplies the optimizer's, `regularizer` replaces its weight decay, and
    `need_clip` says whether its `grad_clip` applies.
    """

    name: str | None = None
    initializer: Initializer | None = None
    learning_rate: float = 1.0
    regularizer: L1Decay | L2Decay | None = None
    trainable: bool = True
    need_clip: bool = field(default=True, kw_only=True)

    def __post_init__(self) -> None:
        if not isinstance(self.regularizer, L1Decay | L2Decay | None):
            raise TypeError(f"regularizer must be an L1Decay or L2Decay, not {self.regularizer!r}")


AttrLike: TypeAlias = ParamAttr | Initializer | str | bool | None


class Parameter(Tensor):
    """A tensor that a layer owns and an optimizer updates. Make one with `create_parameter`."""

    def __init__(self, values: Tensor, attr: ParamAttr | None = None) -> None:
        attr = attr or ParamAttr()
        self.name = attr.name or f"{unique_name('create_parameter')}.w_0"
        self.optimize_attr = {"learning_rate": attr.learning_rate}
        self.regularizer = attr.regularizer
        self.need_clip = attr.need_clip
        self.trainable = self._is_learned = attr.trainable
        self._was_unfrozen = False

    @property
    def trainable(self) -> bool:
        """The opposite of `stop_gradient`."""
        return not self.stop_gradient

    @trainable.setter
    def trainable(self, trainable: bool) -> None:
        self.stop_gradient = not trainable

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = super().__deepcopy__(memo)
        twin.name = unique_name(f"{self.name}_copy")
        return twin

    def __repr__(self) -> str:
        return f"Parameter {self.name}:\n{super().__repr__()}"


def as_attr(attr: AttrLike) -> ParamAttr:
    """Return the ParamAttr that a name, an initialiser or None stands for."""
    if isinstance(attr, ParamAttr):
        return attr
    if isinstance(attr, str):
        return ParamAttr(name=attr)
    if isinstance(attr, Initializer):
        return ParamAttr(initializer=attr)
    if attr is None or attr is True:
        return ParamAttr()
    raise TypeError(f"expected a ParamAttr, an initializer, a name or None but got {attr!r}")


def create_parameter(
    shape: Sequence[int],
    dtype: DTypeLike | None,
    name: str | None = None,
    attr: AttrLike = None,
    is_bias: bool = False,
    default_initializer: Initializer | None = None,
) -> Parameter:
    """Make a parameter. Without an initialiser, a bias is zeros and a weight XavierUniform."""
    attr = as_attr(attr)
    initializer = (
        attr.initializer or default_initializer or (Constant() if is_bias else XavierUniform())
    )
    # A parameter that is made inside a step must keep its value if the step fails.
    with force_eager():
        values = zeros(integers(shape), as_dtype(dtype))
        parameter = Parameter(values, replace(attr, name=attr.name or name))
        initializer(parameter)
    return parameter
