"""MobileNet V1 (Howard et al., 2017)."""

from typing import Any

import sampan
from sampan import nn
from sampan.tensor.tensor import Tensor
from sampan.vision.models.classifier import ImageClassifier
from sampan.vision.models.parts import checked_scale
from sampan.vision.models.pretrained import Pretrained, build_scaled
from sampan.vision.ops import ConvNormActivation

# Each block's output channels and stride.
_BLOCKS = {
    "conv2_1": (64, 1),
    "conv2_2": (128, 2),
    "conv3_1": (128, 1),
    "conv3_2": (256, 2),
    "conv4_1": (256, 1),
    "conv4_2": (512, 2),
    **{f"conv5_{number}": (512, 1) for number in range(1, 6)},
    "conv5_6": (1024, 2),
    "conv6": (1024, 1),
}


class MobileNetV1(ImageClassifier):
    """Maps images [N, 3, H, W] to scores [N, num_classes]. `scale` multiplies the widths.

    With `num_classes` 0 or less there is no head, and without `with_pool` no final average.
    """

    _top = ("fc",)

    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(num_classes)
        self.scale = checked_scale(self, scale)
        self.with_pool = with_pool
        inputs = int(32 * scale)
        self.conv1 = ConvNormActivation(3, inputs, stride=2)
        for name, (width, stride) in _BLOCKS.items():
            outputs = int(width * scale)
            block = nn.Sequential(
                ("_depthwise_conv", ConvNormActivation(inputs, inputs, 3, stride, groups=inputs)),
                ("_pointwise_conv", ConvNormActivation(inputs, outputs, 1)),
            )
            self.add_sublayer(name, block)
            inputs = outputs
        if with_pool:
            self.pool2d_avg = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.fc = nn.Linear(inputs, num_classes)

    def forward(self, x: Tensor) -> Tensor:
        out: Tensor = self.conv1(x)
        for name in _BLOCKS:
            out = getattr(self, name)(out)
        if self.with_pool:
            out = self.pool2d_avg(out)
        if self.num_classes > 0:
            out = self.fc(sampan.flatten(out, 1))
        return out


def mobilenet_v1(pretrained: Pretrained = False, scale: float = 1.0, **kwargs: Any) -> MobileNetV1:
    """MobileNet V1. `kwargs` go to `MobileNetV1`."""
    return build_scaled("mobilenet_v1", MobileNetV1, scale, pretrained, kwargs)
