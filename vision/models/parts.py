"""Pieces that several families share."""

import math
from collections.abc import Mapping

from sampan import nn
from sampan.nn.parameter import ParamAttr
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


def uniform(fan_in: float) -> ParamAttr:
    """Starts a parameter evenly within one over the root of `fan_in`."""
    return ParamAttr(initializer=nn.initializer.Uniform(-(fan_in**-0.5), fan_in**-0.5))


def dropout(probability: float) -> nn.Dropout:
    """Dropout as first published, which scales in evaluation and not in training."""
    return nn.Dropout(probability, mode="downscale_in_infer")


def wrapped(convolution: nn.Layer, *after: nn.Layer) -> nn.Sequential:
    """A convolution under the path that Paddle's older networks have for it."""
    layers = nn.Sequential(("_conv", convolution))
    layers.extend(after)
    return layers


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
