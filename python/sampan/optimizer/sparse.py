"""Updates of only those rows of an embedding's table that have a gradient."""

from sampan import _engine
from sampan.nn.clip import ClipGradByValue, GradientClip
from sampan.tensor.creation import count_to
from sampan.tensor.tensor import Tensor


def ignores_zeros(rule: str, decay: float, clip: GradientClip | None) -> bool:
    """Return whether an element with a gradient of zero keeps its value and its state."""
    keeps_zeros = not isinstance(clip, ClipGradByValue) or clip.min <= 0 <= clip.max
    return rule in ("sgd", "adagrad") and not decay and keeps_zeros


def update_rows(
    is_lazy: bool,
    rule: str,
    numbers: _engine.Hyperparameters,
    entries: list[tuple[Tensor, list[Tensor]]],
    norms: list[Tensor],
    limits: _engine.GradientLimits,
    unscale: Tensor | None,
) -> None:
    """Stand in for the engine's update: gather the rows, update those, and write them back.

    A row that is named twice is computed twice, with the same result.
    """
    for number, (table, state) in enumerate(entries):
        found, is_used = _engine.row_gradients(table), None
        own_norms = norms[number : number + 1]
        if found is None:
            if (dense := table.grad) is None or not is_lazy:
                _engine.update_parameters(
                    rule, numbers, [(table, state)], own_norms, limits, unscale
                )
                continue
            # The gradient has been read, or has a dense part. Its zeros tell the unused rows.
            found, is_used = (count_to(len(table), table), dense), (dense != 0).any(1, True)
        rows, gradient = found
        for tensor in state:
            if _engine.is_on_gpu(tensor) != _engine.is_on_gpu(table):
                # The state follows a table that has moved.
                _engine.rebind(tensor, tensor.to(table.place))
        wholes = [table.detach(), *state]
        parts = [_engine.take(whole, rows, 0) if whole.ndim else whole for whole in wholes]
        parts[0].grad = gradient
        _engine.update_parameters(
            rule, numbers, [(parts[0], parts[1:])], own_norms, limits, unscale
        )
        for whole, part in zip(wholes, parts, strict=True):
            if whole is not part:
                new = part if is_used is None else _engine.where(is_used, part, whole)
                _engine.scatter_update(whole, rows[:, None], new)
