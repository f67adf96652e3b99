"""MobileNet V3 (Howard et al., 2019)."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import sampan
from sampan import nn
from sampan.tensor.tensor import Tensor
from sampan.vision.models.classifier import ImageClassifier, Naming
from sampan.vision.models.parts import SqueezeExcitation, checked_scale, paired, round_channels
from sampan.vision.models.pretrained import Pretrained, build_scaled
from sampan.vision.ops import ConvNormActivation


class _Stage(NamedTuple):
    """Blocks that widen to each of `widths` in turn. Only the first has the stride."""

    kernel: int
    stride: int
    widths: tuple[int, ...]
    outputs: int
    is_gated: bool
    activation: type[nn.Layer]


_SMALL = (
    _Stage(3, 2, (16,), 16, True, nn.ReLU),
    _Stage(3, 2, (72, 88), 24, False, nn.ReLU),
    _Stage(5, 2, (96, 240, 240), 40, True, nn.Hardswish),
    _Stage(5, 1, (120, 144), 48, True, nn.Hardswish),
    _Stage(5, 2, (288, 576, 576), 96, True, nn.Hardswish),
)
_LARGE = (
    _Stage(3, 1, (16,), 16, False, nn.ReLU),
    _Stage(3, 2, (64, 72), 24, False, nn.ReLU),
    _Stage(5, 2, (72, 120, 120), 40, True, nn.ReLU),
    _Stage(3, 2, (240, 200, 184, 184), 80, False, nn.Hardswish),
    _Stage(3, 1, (480, 672), 112, True, nn.Hardswish),
    _Stage(5, 2, (672, 960, 960), 160, True, nn.Hardswish),
)
_EPSILON = 1e-3
_unit = partial(
    ConvNormActivation, norm_layer=partial(nn.BatchNorm2D, momentum=0.99, epsilon=_EPSILON)
)


class InvertedResidual(nn.Layer):
    """Widens, filters and gates each channel, and narrows, with a shortcut if the shape stays."""

    def __init__(self, inputs: int, width: int, outputs: int, stride: int, stage: _Stage) -> None:
        super().__init__()
        self.has_shortcut = stride == 1 and inputs == outputs
        if width != inputs:
            self.expand_conv = _unit(inputs, width, 1, activation_layer=stage.activation)
        self.bottleneck_conv = _unit(
            width, width, stage.kernel, stride, groups=width, activation_layer=stage.activation
        )
        if stage.is_gated:
            self.mid_se = SqueezeExcitation(width, round_channels(width // 4), nn.Hardsigmoid())
        self.linear_conv = _unit(width, outputs, 1, activation_layer=None)

    def forward(self, x: Tensor) -> Tensor:
        out = x
        for part in self.children():
            out = part(out)
        return out + x if self.has_shortcut else out

    def _parts_in_timm(self) -> dict[str, str]:
        units = {"bottleneck_conv": "conv_dw", "linear_conv": "conv_pw"}
        if hasattr(self, "expand_conv"):
            units = {"expand_conv": "conv_pw", **units, "linear_conv": "conv_pwl"}
        parts = {"mid_se.fc1": "se.conv_reduce", "mid_se.fc2": "se.conv_expand"}
        for number, (ours, theirs) in enumerate(units.items(), 1):
            parts |= {f"{ours}.0": theirs, f"{ours}.1": f"bn{number}"}
        return parts

    def _parts_in_torchvision(self) -> dict[str, str]:
        return {
            f"{name}.{part}": f"{position}.{part}"
            for position, (name, _) in enumerate(self.named_children())
            for part in ("0", "1", "fc1", "fc2")
        }


class _MobileNetV3(ImageClassifier):
    _top = ("classifier.0", "classifier.3")

    def __init__(
        self, stages: Sequence[_Stage], hidden: int, scale: float, num_classes: int, with_pool: bool
    ) -> None:
        super().__init__(num_classes)
        self.scale = checked_scale(self, scale)
        self.with_pool = with_pool
        self.last_channel = round_channels(hidden * scale)
        self._stages = stages
        inputs = round_channels(16 * scale)
        self.conv = _unit(3, inputs, stride=2, activation_layer=nn.Hardswish)
        self.blocks = nn.Sequential()
        for stage in stages:
            outputs = round_channels(stage.outputs * scale)
            for position, width in enumerate(stage.widths):
                stride = 1 if position else stage.stride
                self.blocks.append(
                    InvertedResidual(inputs, round_channels(width * scale), outputs, stride, stage)
                )
                inputs = outputs
        self.lastconv = _unit(inputs, 6 * inputs, 1, activation_layer=nn.Hardswish)
        if with_pool:
            self.avgpool = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.classifier = nn.Sequential(
                nn.Linear(6 * inputs, self.last_channel),
                nn.Hardswish(),
                nn.Dropout(0.2),
                nn.Linear(self.last_channel, num_classes),
            )

    def forward(self, x: Tensor) -> Tensor:
        out: Tensor = self.lastconv(self.blocks(self.conv(x)))
        if self.with_pool:
            out = self.avgpool(out)
        if self.num_classes > 0:
            out = self.classifier(sampan.flatten(out, 1))
        return out

    def _namings(self) -> dict[str, Naming]:
        timm = {"conv.0": "conv_stem", "conv.1": "bn1"}
        timm |= paired("lastconv", f"blocks.{len(self._stages)}.0", {"0": "conv", "1": "bn1"})
        timm |= {"classifier.0": "conv_head", "classifier.3": "classifier"}
        torchvision = paired("conv", "features.0", {"0": "0", "1": "1"})
        torchvision |= paired("lastconv", f"features.{len(self.blocks) + 1}", {"0": "0", "1": "1"})
        places = [
            f"blocks.{number}.{position}"
            for number, stage in enumerate(self._stages)
            for position in range(len(stage.widths))
        ]
        for index, (block, place) in enumerate(zip(self.blocks, places, strict=True)):
            ours = f"blocks.{index}"
            timm |= paired(ours, place, block._parts_in_timm())
            torchvision |= paired(
                ours, f"features.{index + 1}.block", block._parts_in_torchvision()
            )
        return {"timm": Naming(timm), "torchvision": Naming(torchvision, _EPSILON)}


class MobileNetV3Small(_MobileNetV3):
    """Maps images [N, 3, H, W] to scores [N, num_classes]. `scale` multiplies the widths.

    With `num_classes` 0 or less the two linear layers are left out, and without `with_pool` the
    final average.
    """

    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(_SMALL, 1024, scale, num_classes, with_pool)


def mobilenet_v3_small(
    pretrained: Pretrained = False, scale: float = 1.0, **kwargs: Any
) -> MobileNetV3Small:
    """The small MobileNet V3. `kwargs` go to `MobileNetV3Small`."""
    return build_scaled("mobilenet_v3_small", MobileNetV3Small, scale, pretrained, kwargs)


class MobileNetV3Large(_MobileNetV3):
    """Maps images [N, 3, H, W] to scores [N, num_classes]. `scale` multiplies the widths.

    With `num_classes` 0 or less the two linear layers are left out, and without `with_pool` the
    final average.
    """

    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(_LARGE, 1280, scale, num_classes, with_pool)


def mobilenet_v3_large(
    pretrained: Pretrained = False, scale: float = 1.0, **kwargs: Any
) -> MobileNetV3Large:
    """The large MobileNet V3. `kwargs` go to `MobileNetV3Large`."""
    return build_scaled("mobilenet_v3_large", MobileNetV3Large, scale, pretrained, kwargs)
