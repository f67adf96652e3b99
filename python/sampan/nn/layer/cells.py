"""One step of a recurrent network."""

from __future__ import annotations

from numbers import Integral
from typing import Any

from sampan import _engine
from sampan.device.places import beside
from sampan.framework.checks import check_choice, checked_count
from sampan.framework.dtype import DTypeLike
from sampan.nn.initializer import Constant, Uniform
from sampan.nn.layer.layers import Layer
from sampan.nn.nested import leaves_of
from sampan.nn.parameter import AttrLike, ParamAttr
from sampan.tensor.arguments import op_error
from sampan.tensor.creation import full
from sampan.tensor.tensor import Tensor


class RNNCellBase(Layer):
    """The base of cells, whose `forward(inputs, states)` returns the output and the new states."""

    @property
    def state_shape(self) -> Any:
        """The shape of one sample's state, or nested shapes for several states."""
        raise NotImplementedError(f"{type(self).__name__} must define state_shape")

    @property
    def state_dtype(self) -> Any:
        """The type of the states, or nested types. By default it is that of the parameters."""
        return next((p.dtype for p in self.parameters() if p.is_floating_point()), self._dtype)

    def get_initial_states(
        self,
        batch_ref: Any,
        shape: Any = None,
        dtype: DTypeLike | None = None,
        init_value: float = 0.0,
        batch_dim_idx: int = 0,
    ) -> Any:
        """Return states full of `init_value`, for the batch on an axis of `batch_ref`."""
        reference = leaves_of(batch_ref)[0]
        batch = reference.shape[batch_dim_idx]

        def make(sizes: Any, kind: Any) -> Any:
            if isinstance(sizes, Integral):
                sizes = [sizes]
            if all(isinstance(size, Integral) for size in sizes):
                has_batch = len(sizes) > 0 and sizes[0] == -1
                return full([batch, *sizes[has_batch:]], init_value, kind)
            kinds = kind if isinstance(kind, list | tuple) else [kind] * len(sizes)
            return type(sizes)(make(*each) for each in zip(sizes, kinds, strict=True))

        with beside(reference):
            return make(self.state_shape if shape is None else shape, dtype or self.state_dtype)


def _apply(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    # Casting before the transposition lets all steps share one copy of the weight.
    return _engine.linear(x, _engine.swap_axes(_engine.auto_cast("matmul", weight), 0, 1), bias)


class GatedCell(RNNCellBase):
    """What the three built-in cells share: weights of [gates * hidden, inputs], and two halves.

    `project` needs no state, so it takes all time steps at once. `advance` does the rest.
    """

    def __init__(
        self, input_size: int, hidden_size: int, gates: int, output_size: int, *attrs: AttrLike
    ) -> None:
        super().__init__()
        self.input_size = input_size
        self.hidden_size = checked_count("hidden_size", hidden_size)
        rows = gates * hidden_size
        self.weight_ih = self._make([rows, input_size], attrs[0])
        self.weight_hh = self._make([rows, output_size], attrs[1])
        self.bias_ih = self._make([rows], attrs[2])
        self.bias_hh = self._make([rows], attrs[3])

    def _make(self, shape: list[int], attr: AttrLike) -> Any:
        is_bias = len(shape) == 1
        if attr is False:
            attr = ParamAttr(initializer=Constant(float(not is_bias)), trainable=False)
        bound = self.hidden_size**-0.5
        return self.create_parameter(shape, attr, None, is_bias, Uniform(-bound, bound))

    @property
    def state_shape(self) -> Any:
        return (self.hidden_size,)

    def checked_states(self, inputs: Tensor, states: Any, batch_axis: int) -> Any:
        """Return the states, or zeros for None, if they fit the inputs."""
        op = type(self).__name__
        if inputs.ndim != batch_axis + 2 or inputs.shape[-1] != self.input_size:
            problem = f"expected {batch_axis + 2} axes and {self.input_size} features"
            raise op_error(op, problem, inputs=inputs)
        if states is None:
            return self.get_initial_states(inputs, batch_dim_idx=batch_axis)
        wanted = [[inputs.shape[batch_axis], size] for size in leaves_of(self.state_shape)]
        if (given := [state.shape for state in leaves_of(states)]) != wanted:
            raise op_error(op, f"expected states {wanted} but got {given}", inputs=inputs)
        return states

    def project(self, inputs: Tensor) -> Tensor:
        """Return the inputs' share of the gates."""
        return _apply(inputs, self.weight_ih, self.bias_ih)

    def advance(self, projected: Tensor, states: Any) -> tuple[Tensor, Any]:
        """Return the output and the new states."""
        raise NotImplementedError

    def forward(self, inputs: Tensor, states: Any = None) -> tuple[Tensor, Any]:
        states = self.checked_states(inputs, states, 0)
        return self.advance(self.project(inputs), states)

    def extra_repr(self) -> str:
        return f"{self.input_size}, {self.hidden_size}"


class SimpleRNNCell(GatedCell):
    """h = activation(W_ih x + b_ih + W_hh h + b_hh). It returns h twice, as output and as state."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        activation: str = "tanh",
        weight_ih_attr: AttrLike = None,
        weight_hh_attr: AttrLike = None,
        bias_ih_attr: AttrLike = None,
        bias_hh_attr: AttrLike = None,
        name: str | None = None,
    ) -> None:
        check_choice("activation", activation, "tanh", "relu")
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__(input_size, hidden_size, 1, hidden_size, *attrs)
        self.activation = activation

    def advance(self, projected: Tensor, states: Tensor) -> tuple[Tensor, Tensor]:
        total = projected + _apply(states, self.weight_hh, self.bias_hh)
        hidden = total.tanh() if self.activation == "tanh" else _engine.relu(total)
        return hidden, hidden


class LSTMCell(GatedCell):
    """A step of an LSTM, with the gates input, forget, cell and output. It returns h and (h, c).

    With `proj_size`, h is multiplied by `weight_ho` to have that size.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        weight_ih_attr: AttrLike = None,
        weight_hh_attr: AttrLike = None,
        bias_ih_attr: AttrLike = None,
        bias_hh_attr: AttrLike = None,
        proj_size: int = 0,
        name: str | None = None,
    ) -> None:
        if proj_size != 0 and not 0 < proj_size < hidden_size:
            raise ValueError(f"proj_size must be from 0 to below {hidden_size}, not {proj_size}")
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__(input_size, hidden_size, 4, proj_size or hidden_size, *attrs)
        self.proj_size = proj_size
        if proj_size:
            self.weight_ho = self._make([hidden_size, proj_size], weight_hh_attr)

    @property
    def state_shape(self) -> Any:
        return (self.proj_size or self.hidden_size,), (self.hidden_size,)

    def advance(self, projected: Tensor, states: Any) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        hidden, memory = states
        gates = projected + _apply(hidden, self.weight_hh, self.bias_hh)
        write, keep, candidate, read = gates.split(4, -1)
        memory = _engine.multiply_add(
            _engine.sigmoid(keep), memory, _engine.sigmoid(write) * candidate.tanh()
        )
        hidden = _engine.sigmoid(read) * memory.tanh()
        if self.proj_size:
            hidden = hidden @ self.weight_ho
        return hidden, (hidden, memory)


class GRUCell(GatedCell):
    """A step of a GRU, with the gates reset, update and candidate. It returns h twice."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        weight_ih_attr: AttrLike = None,
        weight_hh_attr: AttrLike = None,
        bias_ih_attr: AttrLike = None,
        bias_hh_attr: AttrLike = None,
        name: str | None = None,
    ) -> None:
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        super().__init__(input_size, hidden_size, 3, hidden_size, *attrs)

    def advance(self, projected: Tensor, states: Tensor) -> tuple[Tensor, Tensor]:
        new = projected.split(3, -1)
        old = _apply(states, self.weight_hh, self.bias_hh).split(3, -1)
        reset, update = _engine.sigmoid(new[0] + old[0]), _engine.sigmoid(new[1] + old[1])
        hidden = _engine.multiply_add(reset, old[2], new[2]).tanh().lerp(states, update)
        return hidden, hidden
