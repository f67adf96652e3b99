"""An optimizer's settings: their checks, and their form as a flat dict of plain data."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from sampan.framework.checks import checked, checked_count
from sampan.nn.clip import GradientClip
from sampan.regularizer import L1Decay, L2Decay

# What a parameter can say for itself, if it says nothing.
_PARAMETER_DEFAULTS = {"learning_rate": 1.0, "regularizer": None, "need_clip": True}


def checked_setting(name: str, value: Any) -> Any:
    """Return a setting of an optimizer or of a parameter group in its usual type."""
    if name == "grad_clip":
        if not isinstance(value, GradientClip | None):
            raise TypeError(
                f"grad_clip must be like nn.ClipGradByGlobalNorm(1.0), or None, not {value!r}"
            )
        return value
    if name == "weight_decay":
        return value if isinstance(value, L1Decay | L2Decay) else checked(name, value or 0)
    if name in ("use_nesterov", "centered", "always_adapt"):
        return bool(value)
    if name in ("max_iter", "max_eval", "history_size"):
        return checked_count(name, value)
    if name in ("etas", "learning_rate_range"):
        return _checked_range(name, value)
    is_share = name in ("beta1", "beta2", "rho")
    return checked(name, value, below=1) if is_share else checked(name, value)


def _checked_range(name: str, value: Any) -> list[float]:
    ends = [checked(name, end) for end in value]
    if len(ends) != 2 or not 0 < ends[0] <= ends[1]:
        raise ValueError(f"{name} must be two positive numbers, the smaller first, not {value}")
    if name == "etas" and not ends[0] < 1 < ends[1]:
        raise ValueError(f"etas must be a factor below 1 and one above, not {value}")
    return ends


def flattened(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Spell out clipping and regularizers, as in `grad_clip.class` and `grad_clip.clip_norm`."""
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        if name == "grad_clip":
            flat["grad_clip.class"] = value and type(value).__name__
            flat |= {f"{name}.{key}": each for key, each in (vars(value) if value else {}).items()}
        elif name == "weight_decay":
            flat[name] = getattr(value, "coeff", value)
            flat["weight_decay.class"] = "L1Decay" if isinstance(value, L1Decay) else "L2Decay"
        else:
            flat[name] = value
    return flat


def revised(settings: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings that `changes`, a part of what `flattened` gives, makes new."""
    new = {key: checked_setting(key, value) for key, value in changes.items() if "." not in key}
    if "weight_decay" in new and isinstance(settings["weight_decay"], L1Decay):
        new["weight_decay"] = L1Decay(new["weight_decay"])
    if limits := under("grad_clip", changes):
        new["grad_clip"] = dataclasses.replace(settings["grad_clip"], **limits)
    return new


def under(prefix: str, flat: Mapping[str, Any]) -> dict[str, Any]:
    """Return the entries whose keys start with `prefix` and a dot, without those."""
    start = f"{prefix}."
    return {key.removeprefix(start): value for key, value in flat.items() if key.startswith(start)}


def own_settings(parameter: Any) -> dict[str, Any]:
    """Return what a parameter says for itself, where that is not the default."""
    regularizer = getattr(parameter, "regularizer", None)
    own = {
        "learning_rate": getattr(parameter, "optimize_attr", _PARAMETER_DEFAULTS)["learning_rate"],
        "regularizer": regularizer and [type(regularizer).__name__, regularizer.coeff],
        "need_clip": getattr(parameter, "need_clip", True),
    }
    return {key: value for key, value in own.items() if value != _PARAMETER_DEFAULTS[key]}


def own_attributes(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the attributes of a parameter whose `own_settings` are these."""
    own: dict[str, Any] = {**_PARAMETER_DEFAULTS, **settings}
    kind, coeff = own["regularizer"] or (None, 0)
    return {
        "optimize_attr": {"learning_rate": checked("learning_rate", own["learning_rate"])},
        "regularizer": kind and (L1Decay if kind == "L1Decay" else L2Decay)(coeff),
        "need_clip": bool(own["need_clip"]),
    }
