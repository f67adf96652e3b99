"""A network's weights, its optimizers' state, its loss scale and its classes, as a file each."""

import os
import warnings
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from sampan.amp import GradScaler
from sampan.framework.atomic import write_files
from sampan.framework.files import load, writer_for
from sampan.nn import Layer
from sampan.nn.layer.state import match_state
from sampan.optimizer import Optimizer
from sampan.tensor.creation import as_tensor
from sampan.tensor.tensor import Tensor

Optimizers: TypeAlias = Optimizer | Mapping[str, Optimizer] | None

# In the other files. It keeps them from being paired with the weights of another step.
_WEIGHTS_KEY = "sampan.weights_crc32"
# With several optimizers, this entry holds their states by name.
_SEVERAL_KEY = "sampan.optimizers"


class _Files(NamedTuple):
    weights: str
    optimizer: str
    classes: str
    scaler: str


def _files(path: str | os.PathLike[str]) -> _Files:
    name = os.path.expanduser(path)
    if name.endswith(".safetensors"):
        return _Files(name, f"{name}.optimizer", f"{name}.classes", f"{name}.scaler")
    prefix = name.removesuffix(".pdparams").removesuffix(".pdopt")
    if not os.path.basename(prefix):
        raise ValueError(f"the path must end in a file name, as in 'folder/name', not {path!r}")
    return _Files(
        f"{prefix}.pdparams", f"{prefix}.pdopt", f"{prefix}.pdnames", f"{prefix}.pdscaler"
    )


def _by_name(optimizer: Optimizers) -> Mapping[str, Optimizer]:
    return {"optimizer": optimizer} if isinstance(optimizer, Optimizer) else optimizer or {}


def _checksum(weights: Mapping[str, Any]) -> int:
    checksum = 0
    for value in weights.values():
        checksum = zlib.crc32(as_tensor(value).numpy().tobytes(), checksum)
    return checksum


def save_training_state(
    path: str | os.PathLike[str],
    network: Layer,
    optimizer: Optimizers,
    classes: list[str] | None,
    scaler: GradScaler | None = None,
) -> None:
    """See `Model.save`. No file is replaced before all are complete."""
    files, weights = _files(path), network.state_dict()
    others: dict[str, dict[str, Any]] = {}
    states = {name: each.state_dict() for name, each in _by_name(optimizer).items()}
    if states:
        others[files.optimizer] = {_SEVERAL_KEY: states} if len(states) > 1 else states.popitem()[1]
    if classes is not None:
        others[files.classes] = {"classes": classes}
    if scaler is not None:
        others[files.scaler] = scaler.state_dict()
    stamp = {_WEIGHTS_KEY: _checksum(weights)} if others else {}
    contents = {files.weights: weights} | {name: data | stamp for name, data in others.items()}
    write_files({name: writer_for(data, name) for name, data in contents.items()})
    for stale in {files.classes, files.scaler} - others.keys():
        Path(stale).unlink(missing_ok=True)


def _saved_classes(file: str, weights: Mapping[str, Any]) -> list[str] | None:
    if not os.path.exists(file):
        return None
    names = load(file)
    return names["classes"] if names[_WEIGHTS_KEY] == _checksum(weights) else None


def _load_beside(file: str, weights: Mapping[str, Any]) -> Any:
    state = load(file)
    if _WEIGHTS_KEY in state and state.pop(_WEIGHTS_KEY) != _checksum(weights):
        raise ValueError(f"{file} was saved with other weights than those beside it")
    return state


def _stage_optimizers(
    file: str,
    optimizers: Mapping[str, Optimizer],
    weights: Mapping[str, Any],
    own: Mapping[str, Tensor],
) -> list[Callable[[], None]]:
    state = _load_beside(file, weights)
    several = state.get(_SEVERAL_KEY)
    if len(optimizers) > 1 if several is None else several.keys() != optimizers.keys():
        held = "one optimizer" if several is None else f"the optimizers {list(several)}"
        raise ValueError(f"{file} holds {held}, but the model has {list(optimizers)}")
    # Paddle's state refers to parameters by the names that its weights were saved with.
    named = {weights[key].name: own[key] for key in own if hasattr(weights[key], "name")}
    return [
        each._stage_state(several[name] if several else state, named or None)
        for name, each in optimizers.items()
    ]


def load_training_state(
    path: str | os.PathLike[str],
    network: Layer,
    optimizer: Optimizers,
    skip_mismatch: bool,
    reset_optimizer: bool,
    scaler: GradScaler | None = None,
) -> list[str] | None:
    """See `Model.load`. Return the names of the classes, if they belong to what was loaded."""
    files, optimizers, own = _files(path), _by_name(optimizer), network.state_dict()
    weights = load(files.weights)
    skipped = match_state(own, weights, strict=not skip_mismatch)[1]
    classes = None if skipped else _saved_classes(files.classes, weights)
    commits: list[Callable[[], None]] = []
    if reset_optimizer:
        commits = [each._states.clear for each in optimizers.values()]
    elif optimizers and not skipped and os.path.exists(files.optimizer):
        try:
            commits = _stage_optimizers(files.optimizer, optimizers, weights, own)
            if scaler is not None and os.path.exists(files.scaler):
                state = _load_beside(files.scaler, weights)
                commits.append(scaler._stage_state(state, with_settings=False))
        except ValueError as error:
            error.add_note("To load the weights alone, pass reset_optimizer=True.")
            raise
    network.set_state_dict(weights, strict=False)
    for commit in commits:
        commit()
    if skipped:
        warnings.warn(f"{files.weights} has no fitting {', '.join(skipped)}", stacklevel=3)
    return classes
