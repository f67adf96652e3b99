"""A network's weights, its optimizer's state and the names of its classes, as a file each."""

import os
import warnings
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sampan.framework.files import load, save
from sampan.nn import Layer
from sampan.nn.layer.state import match_state
from sampan.optimizer import Optimizer
from sampan.tensor.creation import as_tensor

# In the other files. It keeps them from being paired with the weights of another step.
_WEIGHTS_KEY = "sampan.weights_crc32"


def _prefix(path: str | os.PathLike[str]) -> str:
    prefix = os.path.expanduser(path).removesuffix(".pdparams").removesuffix(".pdopt")
    if not os.path.basename(prefix):
        raise ValueError(f"the path must end in a file name, as in 'folder/name', not {path!r}")
    return prefix


def _checksum(weights: Mapping[str, Any]) -> int:
    checksum = 0
    for value in weights.values():
        checksum = zlib.crc32(as_tensor(value).numpy().tobytes(), checksum)
    return checksum


def save_training_state(
    path: str | os.PathLike[str],
    network: Layer,
    optimizer: Optimizer | None,
    classes: list[str] | None,
) -> None:
    """See `Model.save`."""
    prefix = _prefix(path)
    weights = network.state_dict()
    save(weights, f"{prefix}.pdparams")
    if optimizer is not None:
        save({**optimizer.state_dict(), _WEIGHTS_KEY: _checksum(weights)}, f"{prefix}.pdopt")
    if classes is not None:
        save({"classes": classes, _WEIGHTS_KEY: _checksum(weights)}, f"{prefix}.pdnames")
    else:
        Path(f"{prefix}.pdnames").unlink(missing_ok=True)


def _saved_classes(prefix: str, weights: Mapping[str, Any]) -> list[str] | None:
    if not os.path.exists(f"{prefix}.pdnames"):
        return None
    names = load(f"{prefix}.pdnames")
    return names["classes"] if names[_WEIGHTS_KEY] == _checksum(weights) else None


def load_training_state(
    path: str | os.PathLike[str],
    network: Layer,
    optimizer: Optimizer | None,
    skip_mismatch: bool,
    reset_optimizer: bool,
) -> list[str] | None:
    """See `Model.load`. Return the names of the classes, if they belong to what was loaded."""
    prefix = _prefix(path)
    weights = load(f"{prefix}.pdparams")
    skipped = match_state(network.state_dict(), weights, strict=not skip_mismatch)[1]
    classes = None if skipped else _saved_classes(prefix, weights)
    if optimizer is not None and reset_optimizer:
        optimizer._states.clear()
    elif optimizer is not None and not skipped and os.path.exists(f"{prefix}.pdopt"):
        try:
            state = load(f"{prefix}.pdopt")
            if _WEIGHTS_KEY in state and state[_WEIGHTS_KEY] != _checksum(weights):
                raise ValueError(
                    f"{prefix}.pdopt was saved with other weights than those beside it"
                )
            optimizer.set_state_dict(state)
        except ValueError as error:
            error.add_note("To load the weights alone, pass reset_optimizer=True.")
            raise
    network.set_state_dict(weights, strict=False)
    if skipped:
        warnings.warn(f"{prefix}.pdparams has no fitting {', '.join(skipped)}", stacklevel=3)
    return classes
