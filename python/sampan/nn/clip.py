"""Limits on gradients, for an optimizer's `grad_clip`.

They act inside the update, before weight decay, and leave `parameter.grad` as it is. A parameter
whose `need_clip` is False is left out.
"""

from dataclasses import InitVar, dataclass
from typing import TypeAlias

from sampan.framework.checks import checked


def _checked_norm(clip_norm: float) -> float:
    if checked("clip_norm", clip_norm) == 0:
        raise ValueError("clip_norm=0 would erase every gradient; for no limit pass grad_clip=None")
    return float(clip_norm)


@dataclass(init=False)
class ClipGradByValue:
    """Brings each element of a gradient into [min, max]. `min` defaults to -max."""

    max: float
    min: float

    def __init__(self, max: float, min: float | None = None) -> None:
        self.max = float(max)
        self.min = -self.max if min is None else float(min)
        if not self.min < self.max:
            raise ValueError(f"min must be below max, but they are {self.min} and {self.max}")


@dataclass
class ClipGradByNorm:
    """Scales each gradient whose Euclidean norm is above `clip_norm` down to that norm."""

    clip_norm: float

    def __post_init__(self) -> None:
        self.clip_norm = _checked_norm(self.clip_norm)


@dataclass
class ClipGradByGlobalNorm:
    """Scales a parameter group's gradients alike, to bring their joint norm within `clip_norm`.

    `auto_skip_clip` asks for what is always so: gradients within the limit stay as they are.
    """

    clip_norm: float
    group_name: InitVar[str] = "default_group"
    auto_skip_clip: InitVar[bool] = False

    def __post_init__(self, group_name: str, auto_skip_clip: bool) -> None:
        if group_name != "default_group":
            raise ValueError("group_name is not supported; give each parameter group a grad_clip")
        self.clip_norm = _checked_norm(self.clip_norm)


GradientClip: TypeAlias = ClipGradByValue | ClipGradByNorm | ClipGradByGlobalNorm
