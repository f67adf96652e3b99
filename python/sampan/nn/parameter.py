"""Parameters, and how they are made."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

from sampan import _engine
from sampan.framework.dtype import DTypeLike, as_dtype
from sampan.nn.initializer import Constant, Initializer, XavierUniform, global_initializer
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
    `need_clip` says whether its `grad_clip` applies. `do_model_average` is a mark on the parameter,
    for code that averages weights.
    """

    name: str | None = None
    initializer: Initializer | None = None
    learning_rate: float = 1.0
    regularizer: L1Decay | L2Decay | None = None
    trainable: bool = True
    do_model_average: bool = True
    need_clip: bool = True

    def __post_init__(self) -> None:
        if not isinstance(self.regularizer, L1Decay | L2Decay | None):
            raise TypeError(f"regularizer must be an L1Decay or L2Decay, not {self.regularizer!r}")


AttrLike: TypeAlias = ParamAttr | Initializer | str | bool | None


class Parameter(Tensor):
    """A tensor that a layer owns and an optimizer updates: a copy of `data`.

    `create_parameter` makes one from a shape and an initialiser.
    """

    def __new__(cls, data: Tensor | None = None, requires_grad: bool = True) -> Self:
        with force_eager():
            values = zeros([0]) if data is None else _engine.clone(_engine.detach(data))
        return super().__new__(cls, values)

    def __init__(self, data: Tensor | None = None, requires_grad: bool = True) -> None:
        self._describe(ParamAttr(trainable=requires_grad))

    def _describe(self, attr: ParamAttr) -> None:
        self.name = attr.name or f"{unique_name('create_parameter')}.w_0"
        self.optimize_attr = {"learning_rate": attr.learning_rate}
        self.regularizer = attr.regularizer
        self.do_model_average = attr.do_model_average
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
        attr.initializer
        or global_initializer(is_bias)
        or default_initializer
        or (Constant() if is_bias else XavierUniform())
    )
    # A parameter that is made inside a step must keep its value if the step fails.
    with force_eager():
        parameter = Tensor.__new__(Parameter, zeros(integers(shape), as_dtype(dtype)))
        parameter._describe(replace(attr, name=attr.name or name))
        initializer(parameter)
    return parameter


def parameter_like(model: Parameter, values: Tensor, name: str) -> Parameter:
    """Make a parameter with these values that an optimizer treats as it does `model`."""
    parameter = Parameter(values)
    vars(parameter).update(vars(model), name=name, optimize_attr=dict(model.optimize_attr))
    parameter.trainable = model.trainable
    return parameter
