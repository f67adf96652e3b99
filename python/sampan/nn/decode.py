"""Generating sequences step by step."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from sampan.autograd import is_grad_enabled, set_grad_enabled
from sampan.device.places import beside
from sampan.framework.checks import checked_count
from sampan.framework.dtype import DType
from sampan.nn import functional as F
from sampan.nn.nested import leaves_of, map_nested, where_rows
from sampan.tensor.arguments import op_error, widened
from sampan.tensor.creation import count_to, full, zeros_like
from sampan.tensor.manipulation import stack
from sampan.tensor.tensor import Tensor

_IMPOSSIBLE = -1e9


class Decoder:
    """What `dynamic_decode` drives."""

    def initialize(self, inits: Any) -> tuple[Any, Any, Tensor]:
        """Return the first inputs, the first states, and which sequences have finished."""
        raise NotImplementedError(f"{type(self).__name__} must define initialize")

    def step(self, time: Tensor, inputs: Any, states: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Return the outputs, the next states, the next inputs, and which have finished."""
        raise NotImplementedError(f"{type(self).__name__} must define step")

    def finalize(self, outputs: Any, final_states: Any, sequence_lengths: Any) -> tuple[Any, Any]:
        """Return the results, from the outputs of all steps and the last states."""
        return outputs, final_states

    @property
    def tracks_own_finished(self) -> bool:
        """Whether `step` remembers which sequences have finished, as one that reorders must."""
        return False


class BeamSearchDecoder(Decoder):
    """Keeps the `beam_size` likeliest sequences of a cell for each sample.

    `embedding_fn` turns ids into the cell's inputs, and `output_fn` its outputs into logits.
    """

    class OutputWrapper(NamedTuple):
        """One step's choices, each [batch, beam]."""

        scores: Tensor
        predicted_ids: Tensor
        parent_ids: Tensor

    class StateWrapper(NamedTuple):
        """The search so far. Each tensor starts with [batch, beam]."""

        cell_states: Any
        log_probs: Tensor
        finished: Tensor
        lengths: Tensor

    def __init__(
        self,
        cell: Callable[..., Any],
        start_token: int,
        end_token: int,
        beam_size: int,
        embedding_fn: Callable[[Tensor], Any] | None = None,
        output_fn: Callable[[Any], Tensor] | None = None,
    ) -> None:
        self.cell = cell
        self.start_token = start_token
        self.end_token = end_token
        self.beam_size = checked_count("beam_size", beam_size)
        self.embedding_fn = embedding_fn
        self.output_fn = output_fn

    @property
    def tracks_own_finished(self) -> bool:
        return True

    @staticmethod
    def tile_beam_merge_with_batch(x: Tensor, beam_size: int) -> Tensor:
        """Repeat each sample for its beams: [batch, ...] becomes [batch * beam_size, ...]."""
        return x.unsqueeze(1).expand([-1, beam_size, *x.shape[1:]]).flatten(0, 1)

    def _split(self, x: Tensor) -> Tensor:
        return x.unflatten(0, [len(x) // self.beam_size, self.beam_size])

    def _embedded(self, ids: Tensor) -> Any:
        return ids if self.embedding_fn is None else self.embedding_fn(ids)

    def initialize(self, initial_cell_states: Any) -> tuple[Any, Any, Tensor]:
        first = leaves_of(initial_cell_states)[0]
        shape = [len(first), self.beam_size]
        states = map_nested(
            lambda x: x.unsqueeze(1).expand(shape + x.shape[1:]), initial_cell_states
        )
        with beside(first):
            ids = full(shape, self.start_token, DType.int64)
        # The beams are all alike, so only the first may go on.
        log_probs = (count_to(self.beam_size, ids) > 0).astype(DType.float32) * _IMPOSSIBLE
        finished = zeros_like(ids, DType.bool)
        search = self.StateWrapper(states, log_probs.expand(shape), finished, zeros_like(ids))
        return self._embedded(ids), search, finished

    def step(self, time: Tensor, inputs: Any, states: Any, **kwargs: Any) -> tuple[Any, ...]:
        merged = map_nested(lambda x: x.flatten(0, 1), (inputs, states.cell_states))
        outputs, cell_states = self.cell(*merged, **kwargs)
        outputs = map_nested(self._split, outputs)
        logits = outputs if self.output_fn is None else self.output_fn(outputs)
        if logits.ndim != 3 or not 0 <= self.end_token < logits.shape[2]:
            problem = f"expected [batch, beam, words] with the end token {self.end_token} in them"
            raise op_error("BeamSearchDecoder", problem, logits=logits)
        words = logits.shape[2]
        # A finished beam goes on with the end token, at no cost.
        ending = (count_to(words, logits) != self.end_token).astype(DType.float32) * _IMPOSSIBLE
        starts = count_to(len(logits), logits).unsqueeze(1) * self.beam_size
        costs = states.finished.unsqueeze(2).where(ending, F.log_softmax(widened(logits)))
        scores, places = (costs + states.log_probs.unsqueeze(2)).flatten(1).topk(self.beam_size)
        parents, ids = places // words, places % words
        rows = (starts + parents).flatten()
        cell_states = map_nested(lambda x: self._split(x.gather(rows)), cell_states)
        was_finished = states.finished.take_along_axis(parents, 1)
        lengths = states.lengths.take_along_axis(parents, 1) + (~was_finished).astype(DType.int64)
        finished = was_finished | (ids == self.end_token)
        search = self.StateWrapper(cell_states, scores, finished, lengths)
        return self.OutputWrapper(scores, ids, parents), search, self._embedded(ids), finished

    def finalize(self, outputs: Any, final_states: Any, sequence_lengths: Any) -> tuple[Any, Any]:
        return F.gather_tree(outputs.predicted_ids, outputs.parent_ids), final_states


def dynamic_decode(
    decoder: Decoder,
    inits: Any = None,
    max_step_num: int | None = None,
    output_time_major: bool = False,
    impute_finished: bool = False,
    is_test: bool = False,
    return_length: bool = False,
    **kwargs: Any,
) -> tuple[Any, ...]:
    """Step a decoder until all sequences finish, or up to and including step `max_step_num`.

    It returns the outputs as [batch, time, ...], the last states and, if asked, the lengths. With
    `impute_finished`, a finished sequence keeps its states. With `is_test`, no history is recorded.
    Other keywords go to the decoder's `step`.
    """
    if impute_finished and decoder.tracks_own_finished:
        raise ValueError("dynamic_decode: impute_finished cannot follow beams that are reordered")
    with set_grad_enabled(is_grad_enabled() and not is_test):
        inputs, states, finished = decoder.initialize(inits)
        lengths = zeros_like(finished, DType.int64)
        steps: list[Any] = []
        while not steps or not (
            (max_step_num is not None and len(steps) > max_step_num) or bool(finished.all())
        ):
            with beside(finished):
                time = full([1], len(steps), DType.int64)
            outputs, later, inputs, ended = decoder.step(time, inputs, states, **kwargs)
            lengths = lengths + (~finished).astype(DType.int64)
            if decoder.tracks_own_finished:
                states, finished, lengths = later, ended, getattr(later, "lengths", lengths)
            else:
                states = where_rows(finished, states, later) if impute_finished else later
                finished = finished | ended
            steps.append(outputs)
        outputs = map_nested(lambda *each: stack(each), *steps)
        outputs, states = decoder.finalize(outputs, states, lengths)
        if not output_time_major:
            outputs = map_nested(lambda x: x.transpose([1, 0, *range(2, x.ndim)]), outputs)
    return (outputs, states, lengths) if return_length else (outputs, states)
