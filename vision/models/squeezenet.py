"""SqueezeNet (Iandola et al., 2016)."""

from functools import partial
from typing import Any

import sampan
from sampan import nn
from sampan.nn import functional as F
from sampan.tensor.tensor import Tensor
from sampan.vision.models.classifier import ImageClassifier
from sampan.vision.models.parts import dropout, wrapped
from sampan.vision.models.pretrained import Pretrained, build

# By version: the first convolution's width, window and padding, and the modules before pools.
_VERSIONS = {"1.0": (96, 7, 0, (3, 7)), "1.1": (64, 3, 1, (2, 4))}


class _Fire(nn.Layer):
    def __init__(self, inputs: int, squeezed: int) -> None:
        super().__init__()
        self._conv = wrapped(nn.Conv2D(inputs, squeezed, 1), nn.ReLU())
        self._conv_path1 = wrapped(nn.Conv2D(squeezed, 4 * squeezed, 1), nn.ReLU())
        self._conv_path2 = wrapped(nn.Conv2D(squeezed, 4 * squeezed, 3, padding=1), nn.ReLU())

    def forward(self, x: Tensor) -> Tensor:
        x = self._conv(x)
        return sampan.concat([self._conv_path1(x), self._conv_path2(x)], 1)


class SqueezeNet(ImageClassifier):
    """Maps images [N, 3, H, W] to scores. `version` is '1.0' or '1.1'. Its head convolves."""

    _top = ("_conv9",)

    def __init__(self, version: str, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(num_classes)
        if version not in _VERSIONS:
            raise ValueError(
                f"SqueezeNet: expected a version in {[*_VERSIONS]}, but got {version!r}"
            )
        self.version, self.with_pool = version, with_pool
        width, window, padding, self._pooled = _VERSIONS[version]
        self._conv = nn.Conv2D(3, width, window, 2, padding)
        self._pool = nn.MaxPool2D(3, 2)
        for number, squeezed in enumerate((16, 16, 32, 32, 48, 48, 64, 64), 1):
            self.add_sublayer(f"_conv{number}", _Fire(width, squeezed))
            width = 8 * squeezed
        if num_classes > 0:
            self._drop = dropout(0.5)
            self._conv9 = nn.Conv2D(width, num_classes, 1)
        if with_pool:
            self._avg_pool = nn.AdaptiveAvgPool2D(1)

    def forward(self, x: Tensor) -> Tensor:
        x = self._pool(F.relu(self._conv(x)))
        for number in range(1, 9):
            x = getattr(self, f"_conv{number}")(x)
            if number in self._pooled:
                x = self._pool(x)
        if self.num_classes > 0:
            x = self._conv9(self._drop(x))
        if self.with_pool:
            x = sampan.flatten(self._avg_pool(F.relu(x)), 1)
        return x


def squeezenet1_0(pretrained: Pretrained = False, **kwargs: Any) -> SqueezeNet:
    """SqueezeNet 1.0. `kwargs` go to `SqueezeNet`."""
    return build("squeezenet1_0", partial(SqueezeNet, "1.0"), pretrained, kwargs)


def squeezenet1_1(pretrained: Pretrained = False, **kwargs: Any) -> SqueezeNet:
    """SqueezeNet 1.1. `kwargs` go to `SqueezeNet`."""
    return build("squeezenet1_1", partial(SqueezeNet, "1.1"), pretrained, kwargs)
