"""Fitting a state dict to a network."""

from collections.abc import Mapping
from typing import Any

from sampan.tensor.creation import to_tensor
from sampan.tensor.tensor import Tensor


def _listed(items: list[str]) -> str:
    more = f" and {len(items) - 5} more" if len(items) > 5 else ""
    return ", ".join(items[:5]) + more


def match_state(
    own: Mapping[str, Tensor], given: Mapping[str, Any], strict: bool
) -> tuple[dict[str, Tensor], list[str]]:
    """Return the given values that fit, as copies, and the network's keys that they leave unset."""
    if not isinstance(given, Mapping):
        raise TypeError(f"expected a state dict but got a {type(given).__name__}")
    values = {
        key: to_tensor(given[key], own[key].dtype, own[key].place) for key in own if key in given
    }
    absent = [key for key in own if key not in values]
    misshapen = {
        key: f"{key} is {value.shape} but the network's is {own[key].shape}"
        for key, value in values.items()
        if value.shape != own[key].shape
    }
    nothing_fits = bool(own) and len(values) == len(misshapen)
    if nothing_fits or (strict and (absent or misshapen)):
        problems = [f"it lacks {_listed(absent)}"] if absent else []
        problems += [_listed(list(misshapen.values()))] if misshapen else []
        advice = (
            f"Its keys are {_listed([str(key) for key in given]) or 'none'}"
            if nothing_fits
            else "To load the rest, pass strict=False, or skip_mismatch=True to Model.load"
        )
        raise ValueError(f"the state does not fit the network: {'; '.join(problems)}. {advice}")
    fitting = {key: value for key, value in values.items() if key not in misshapen}
    return fitting, [*absent, *misshapen]
