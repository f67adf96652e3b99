"""AlexNet (Krizhevsky, 2014)."""

from typing import Any

import sampan
from sampan import nn
from sampan.nn import functional as F
from sampan.tensor.tensor import Tensor
from sampan.vision.models.classifier import ImageClassifier
from sampan.vision.models.parts import dropout, uniform
from sampan.vision.models.pretrained import Pretrained, build


def _convolution(inputs: int, outputs: int, side: int, stride: int, padding: int) -> nn.Conv2D:
    start = uniform(inputs * side * side)
    return nn.Conv2D(inputs, outputs, side, stride, padding, weight_attr=start, bias_attr=start)


def _pooled(convolution: nn.Layer) -> nn.Layer:
    return nn.Sequential(("_conv", convolution), ("relu", nn.ReLU()), ("_pool", nn.MaxPool2D(3, 2)))


class AlexNet(ImageClassifier):
    """Maps images [N, 3, 224, 224] to scores. `num_classes` 0 or less gives [N, 256, 6, 6]."""

    _top = ("_fc6", "_fc7", "_fc8")

    def __init__(self, num_classes: int = 1000) -> None:
        super().__init__(num_classes)
        self._conv1 = _pooled(_convolution(3, 64, 11, 4, 2))
        self._conv2 = _pooled(_convolution(64, 192, 5, 1, 2))
        self._conv3 = _convolution(192, 384, 3, 1, 1)
        self._conv4 = _convolution(384, 256, 3, 1, 1)
        self._conv5 = _pooled(_convolution(256, 256, 3, 1, 1))
        if num_classes > 0:
            start = uniform(256 * 6 * 6)
            self._drop1 = dropout(0.5)
            self._fc6 = nn.Linear(256 * 6 * 6, 4096, start, start)
            self._drop2 = dropout(0.5)
            self._fc7 = nn.Linear(4096, 4096, start, start)
            self._fc8 = nn.Linear(4096, num_classes, start, start)

    def forward(self, x: Tensor) -> Tensor:
        x = F.relu(self._conv3(self._conv2(self._conv1(x))))
        out: Tensor = self._conv5(F.relu(self._conv4(x)))
        if self.num_classes > 0:
            hidden = F.relu(self._fc6(self._drop1(sampan.flatten(out, 1))))
            out = self._fc8(F.relu(self._fc7(self._drop2(hidden))))
        return out


def alexnet(pretrained: Pretrained = False, **kwargs: Any) -> AlexNet:
    """AlexNet. `kwargs` go to `AlexNet`."""
    return build("alexnet", AlexNet, pretrained, kwargs)
