"""Recurrent networks: cells run over the steps of a sequence."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from sampan.framework.checks import check_choice, checked_count
from sampan.framework.dtype import DType
from sampan.nn import functional as F
from sampan.nn.layer.cells import GatedCell, GRUCell, LSTMCell, RNNCellBase, SimpleRNNCell
from sampan.nn.layer.container import LayerList
from sampan.nn.layer.layers import Layer
from sampan.nn.nested import leaves_of, map_nested, where_rows
from sampan.nn.parameter import AttrLike
from sampan.tensor.arguments import op_error
from sampan.tensor.creation import as_tensor
from sampan.tensor.manipulation import concat, stack
from sampan.tensor.tensor import Tensor

__all__ = [
    "GRU",
    "LSTM",
    "RNN",
    "BiRNN",
    "GRUCell",
    "LSTMCell",
    "RNNCellBase",
    "SimpleRNN",
    "SimpleRNNCell",
]


def _within(lengths: Any, sequence: Tensor, time_major: bool) -> Tensor:
    """Whether each step is part of its sequence, over the two first axes."""
    steps, batch = sequence.shape[:2] if time_major else sequence.shape[1::-1]
    lengths = as_tensor(lengths)
    if lengths.shape != [batch]:
        problem = "sequence_length needs one number for each sample"
        raise op_error("rnn", problem, inputs=sequence, sequence_length=lengths)
    mask = F.sequence_mask(lengths, steps, DType.bool)
    return mask.T if time_major else mask


def _unroll(
    cell: Any,
    inputs: Any,
    states: Any,
    lengths: Any,
    is_reverse: bool,
    time_major: bool,
    kwargs: dict[str, Any],
) -> tuple[Any, Any]:
    """Run a cell over all steps. Every recurrent layer comes here."""
    first, axis = leaves_of(inputs)[0], 0 if time_major else 1
    if first.ndim < 2 or first.shape[axis] == 0:
        raise op_error("rnn", "the inputs need a batch axis and at least one step", inputs=first)
    masks = None if lengths is None else _within(lengths, first, time_major).unbind(axis)
    is_built_in = type(cell).forward is GatedCell.forward
    if is_built_in and not (kwargs or cell._pre_hooks or cell._post_hooks):
        sequence = inputs if time_major or inputs.ndim != 3 else inputs.transpose([1, 0, 2])
        states = cell.checked_states(sequence, states, 1)
        step, steps = cell.advance, cell.project(sequence).unbind(0)
    else:
        if states is None:
            states = cell.get_initial_states(batch_ref=inputs, batch_dim_idx=1 - axis)
        parts = {id(leaf): leaf.unbind(axis) for leaf in leaves_of(inputs)}
        step = functools.partial(cell, **kwargs)
        steps = [
            map_nested(lambda leaf, time=time: parts[id(leaf)][time], inputs)
            for time in range(first.shape[axis])
        ]
    outputs: list[Any] = [None] * len(steps)
    for time in range(len(steps))[:: -1 if is_reverse else 1]:
        outputs[time], later = step(steps[time], states)
        states = later if masks is None else where_rows(masks[time], later, states)
    return map_nested(lambda *each: stack(each, axis), *outputs), states


class RNN(Layer):
    """Runs a cell over [batch, time, ...], and returns all its outputs and its last states.

    A sample's states stop changing after its `sequence_length`. Keywords go to the cell.
    """

    def __init__(self, cell: Layer, is_reverse: bool = False, time_major: bool = False) -> None:
        super().__init__()
        self.cell = cell
        self.is_reverse = is_reverse
        self.time_major = time_major

    def forward(
        self, inputs: Any, initial_states: Any = None, sequence_length: Any = None, **kwargs: Any
    ) -> tuple[Any, Any]:
        settings = self.is_reverse, self.time_major, kwargs
        return _unroll(self.cell, inputs, initial_states, sequence_length, *settings)


class BiRNN(Layer):
    """Runs one cell forwards and one backwards, and joins their outputs. States come in pairs."""

    def __init__(self, cell_fw: Layer, cell_bw: Layer, time_major: bool = False) -> None:
        super().__init__()
        self.cell_fw = cell_fw
        self.cell_bw = cell_bw
        self.time_major = time_major

    def forward(
        self, inputs: Any, initial_states: Any = None, sequence_length: Any = None, **kwargs: Any
    ) -> tuple[Any, Any]:
        if initial_states is None:
            initial_states = None, None
        if not isinstance(initial_states, list | tuple) or len(initial_states) != 2:
            raise op_error("BiRNN", "initial_states must be a pair, with one entry for each cell")
        runs = zip((self.cell_fw, self.cell_bw), initial_states, (False, True), strict=True)
        (ahead, last), (back, first) = (
            _unroll(cell, inputs, states, sequence_length, is_reverse, self.time_major, kwargs)
            for cell, states, is_reverse in runs
        )
        return map_nested(lambda *both: concat(both, -1), ahead, back), (last, first)


class RNNBase(LayerList):
    """A stack of recurrent layers. Each weight is its cell's, and also has a flat name here."""

    def __init__(
        self,
        make_cell: Callable[[int], GatedCell],
        input_size: int,
        num_layers: int,
        direction: str,
        time_major: bool,
        dropout: float,
        attrs: tuple[AttrLike, ...],
    ) -> None:
        super().__init__()
        check_choice("direction", direction, "forward", "bidirect", "bidirectional")
        if not 0 <= dropout <= 1:
            raise ValueError(f"dropout must be from 0 to 1, not {dropout}")
        self.input_size = input_size
        self.num_layers = checked_count("num_layers", num_layers)
        self.num_directions = 1 if direction == "forward" else 2
        self.time_major = time_major
        self.dropout = dropout
        self._aliases: list[tuple[str, GatedCell, str]] = []
        names = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
        for depth in range(num_layers):
            cells = [make_cell(input_size) for _ in range(self.num_directions)]
            if direction == "forward":
                self.append(RNN(cells[0], False, time_major))
            else:
                self.append(BiRNN(cells[0], cells[1], time_major))
            for cell, suffix in zip(cells, ("", "_reverse"), strict=False):
                given = (name for name, attr in zip(names, attrs, strict=True) if attr is not False)
                self._aliases += [(f"{name}_l{depth}{suffix}", cell, name) for name in given]
            self.hidden_size = cells[0].hidden_size
            input_size = self.num_directions * cells[0].weight_hh.shape[1]
        for alias, cell, name in self._aliases:
            self.add_parameter(alias, getattr(cell, name))

    def flatten_parameters(self) -> None:
        """Check that each flat name, such as `weight_ih_l0`, still stands for its cell's weight."""
        for alias, cell, name in self._aliases:
            weight = cell._parameters.get(name)
            if weight is not None and weight is not self._parameters.get(alias):
                problem = f"{alias} is no longer its cell's {name}; replace both, or use set_value"
                raise op_error(type(self).__name__, problem)

    def forward(
        self, inputs: Tensor, initial_states: Any = None, sequence_length: Any = None
    ) -> tuple[Tensor, Any]:
        """Return the last layer's outputs, and states of [layers * directions, batch, size].

        Outputs after a sample's `sequence_length` are zeros.
        """
        self.flatten_parameters()
        count = self.num_layers * self.num_directions
        states: list[Any] = [None] * count
        if initial_states is not None:
            for state in leaves_of(initial_states):
                if state.shape[:1] != [count]:
                    problem = f"a state must be [{count}, batch, size]"
                    raise op_error(type(self).__name__, problem, inputs=inputs, state=state)
            states = [map_nested(lambda x, i=i: x[i], initial_states) for i in range(count)]
        finals = []
        for depth, layer in enumerate(self):
            if depth > 0:
                inputs = F.dropout(inputs, self.dropout, training=self.training)
            if self.num_directions == 1:
                inputs, final = layer(inputs, states[depth], sequence_length)
                finals.append(final)
            else:
                inputs, both = layer(inputs, states[2 * depth : 2 * depth + 2], sequence_length)
                finals += both
        if sequence_length is not None:
            inputs = where_rows(_within(sequence_length, inputs, self.time_major), inputs, 0)
        return inputs, map_nested(lambda *each: stack(each), *finals)

    def extra_repr(self) -> str:
        return f"{self.input_size}, {self.hidden_size}, num_layers={self.num_layers}"


class SimpleRNN(RNNBase):
    """Layers of `SimpleRNNCell` over [batch, time, features], with `dropout` between them.

    `direction` is "forward" or "bidirect". A call returns the outputs and the last states.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        activation: str = "tanh",
        weight_ih_attr: AttrLike = None,
        weight_hh_attr: AttrLike = None,
        bias_ih_attr: AttrLike = None,
        bias_hh_attr: AttrLike = None,
        name: str | None = None,
    ) -> None:
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr

        def make_cell(size: int) -> GatedCell:
            return SimpleRNNCell(size, hidden_size, activation, *attrs)

        super().__init__(make_cell, input_size, num_layers, direction, time_major, dropout, attrs)


class LSTM(RNNBase):
    """Layers of `LSTMCell` over [batch, time, features], with `dropout` between them.

    `direction` is "forward" or "bidirect". A call returns the outputs and the last (h, c).

    >>> outputs, (h, c) = nn.LSTM(8, 16, 2, "bidirect")(sampan.randn([4, 10, 8]))
    >>> print(list(outputs.shape), list(h.shape))
    [4, 10, 32] [4, 4, 16]
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        weight_ih_attr: AttrLike = None,
        weight_hh_attr: AttrLike = None,
        bias_ih_attr: AttrLike = None,
        bias_hh_attr: AttrLike = None,
        proj_size: int = 0,
        name: str | None = None,
    ) -> None:
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr

        def make_cell(size: int) -> GatedCell:
            return LSTMCell(size, hidden_size, *attrs, proj_size)

        super().__init__(make_cell, input_size, num_layers, direction, time_major, dropout, attrs)


class GRU(RNNBase):
    """Layers of `GRUCell` over [batch, time, features], with `dropout` between them.

    `direction` is "forward" or "bidirect". A call returns the outputs and the last states.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        weight_ih_attr: AttrLike = None,
        weight_hh_attr: AttrLike = None,
        bias_ih_attr: AttrLike = None,
        bias_hh_attr: AttrLike = None,
        name: str | None = None,
    ) -> None:
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr

        def make_cell(size: int) -> GatedCell:
            return GRUCell(size, hidden_size, *attrs)

        super().__init__(make_cell, input_size, num_layers, direction, time_major, dropout, attrs)
