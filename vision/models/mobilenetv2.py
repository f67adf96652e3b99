"""MobileNet V2 (Sandler et al., 2018)."""

from functools import partial
from typing import Any

import sampan
from sampan import nn
from sampan.tensor.tensor import Tensor
from sampan.vision.models.classifier import ImageClassifier, Naming
from sampan.vision.models.parts import checked_scale, paired, round_channels
from sampan.vision.models.pretrained import Pretrained, build_scaled
from sampan.vision.ops import ConvNormActivation

# Each stage's expansion, output channels, and the strides of its blocks.
_STAGES = (
    (1, 16, (1,)),
    (6, 24, (2, 1)),
    (6, 32, (2, 1, 1)),
    (6, 64, (2, 1, 1, 1)),
    (6, 96, (1, 1, 1)),
    (6, 160, (2, 1, 1)),
    (6, 320, (1,)),
)
_unit = partial(ConvNormActivation, activation_layer=nn.ReLU6)


class InvertedResidual(nn.Layer):
    """Widens, filters each channel, and narrows, with a shortcut if the shape stays."""

    def __init__(self, inputs: int, outputs: int, stride: int, expansion: int) -> None:
        super().__init__()
        width = inputs * expansion
        self.has_shortcut = stride == 1 and inputs == outputs
        self.conv = nn.Sequential(
            *([_unit(inputs, width, 1)] if expansion > 1 else []),
            _unit(width, width, 3, stride, groups=width),
            nn.Conv2D(width, outputs, 1, bias_attr=False),
            nn.BatchNorm2D(outputs),
        )

    def forward(self, x: Tensor) -> Tensor:
        out: Tensor = self.conv(x)
        return out + x if self.has_shortcut else out


class MobileNetV2(ImageClassifier):
    """Maps images [N, 3, H, W] to scores [N, num_classes]. `scale` multiplies the widths.

    With `num_classes` 0 or less there is no head, and without `with_pool` no final average.
    """

    _top = ("classifier.1",)

    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(num_classes)
        self.scale = checked_scale(self, scale)
        self.with_pool = with_pool
        self.last_channel = round_channels(1280 * max(scale, 1))
        inputs = round_channels(32 * scale)
        self.features = nn.Sequential(_unit(3, inputs, stride=2))
        for expansion, width, strides in _STAGES:
            outputs = round_channels(width * scale)
            for stride in strides:
                self.features.append(InvertedResidual(inputs, outputs, stride, expansion))
                inputs = outputs
        self.features.append(_unit(inputs, self.last_channel, 1))
        if with_pool:
            self.pool2d_avg = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.classifier = nn.Sequential(
                nn.Dropout(0.2), nn.Linear(self.last_channel, num_classes)
            )

    def forward(self, x: Tensor) -> Tensor:
        out: Tensor = self.features(x)
        if self.with_pool:
            out = self.pool2d_avg(out)
        if self.num_classes > 0:
            out = self.classifier(sampan.flatten(out, 1))
        return out

    def _namings(self) -> dict[str, Naming]:
        timm = {
            "features.0.0": "conv_stem",
            "features.0.1": "bn1",
            "features.18.0": "conv_head",
            "features.18.1": "bn2",
            "classifier.1": "classifier",
        }
        narrow = {"0.0": "conv_dw", "0.1": "bn1", "1": "conv_pw", "2": "bn2"}
        wide = {"0.0": "conv_pw", "0.1": "bn1", "1.0": "conv_dw", "1.1": "bn2"}
        wide |= {"2": "conv_pwl", "3": "bn3"}
        position = 1
        for stage, (expansion, _, strides) in enumerate(_STAGES):
            for block in range(len(strides)):
                parts = wide if expansion > 1 else narrow
                timm |= paired(f"features.{position}.conv", f"blocks.{stage}.{block}", parts)
                position += 1
        return {"timm": Naming(timm), "torchvision": Naming()}


def mobilenet_v2(pretrained: Pretrained = False, scale: float = 1.0, **kwargs: Any) -> MobileNetV2:
    """MobileNet V2. `kwargs` go to `MobileNetV2`."""
    return build_scaled("mobilenet_v2", MobileNetV2, scale, pretrained, kwargs)
