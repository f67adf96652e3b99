"""Pieces that several families share."""

import math
from collections.abc import Mapping

from sampan import nn
from sampan.tensor.tensor import Tensor


class SqueezeExcitation(nn.Layer):
    """Multiplies each channel by a gate that is computed from the averages of all channels."""

    def __init__(self, channels: int, squeezed: int, gate: nn.Layer) -> None:
        super().__init__()
        self.avgpool = nn.AdaptiveAvgPool2D(1)
        self.fc1 = nn.Conv2D(channels, squeezed, 1)
        self.relu = nn.ReLU()
        self.fc2 = nn.Conv2D(squeezed, channels, 1)
        self.gate = gate

    def forward(self, x: Tensor) -> Tensor:
        gates: Tensor = self.gate(self.fc2(self.relu(self.fc1(self.avgpool(x)))))
        return x * gates


def checked_scale(owner: object, scale: float) -> float:
    """A MobileNet's multiplier of widths."""
    if not 0 < scale < math.inf:
        raise ValueError(f"{type(owner).__name__}: expected a positive scale, but got {scale!r}")
    return float(scale)


def round_channels(channels: float) -> int:
    """The nearest multiple of 8, or the next one if that would lose more than a tenth."""
    nearest = max(int(channels + 4) // 8, 1) * 8
    return nearest if nearest >= 0.9 * channels else nearest + 8


def paired(ours: str, theirs: str, parts: Mapping[str, str]) -> dict[str, str]:
    """Our paths and another library's, for `parts` under the two prefixes."""
    return {f"{ours}.{own}": f"{theirs}.{other}" for own, other in parts.items()}
