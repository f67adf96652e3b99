"""GoogLeNet (Szegedy et al., 2015), in Paddle's form: ReLU follows only whole modules."""

from typing import Any

import sampan
from sampan import nn
from sampan.nn import functional as F
from sampan.tensor.tensor import Tensor
from sampan.vision.models.classifier import ImageClassifier
from sampan.vision.models.parts import dropout, uniform, wrapped
from sampan.vision.models.pretrained import Pretrained, build

# The widths of the 1 x 1 branch, of the 3 x 3 and 5 x 5 with their reductions, and after the pool.
_MODULES = {
    "3a": (64, 96, 128, 16, 32, 32),
    "3b": (128, 128, 192, 32, 96, 64),
    "4a": (192, 96, 208, 16, 48, 64),
    "4b": (160, 112, 224, 24, 64, 64),
    "4c": (128, 128, 256, 24, 64, 64),
    "4d": (112, 144, 288, 32, 64, 64),
    "4e": (256, 160, 320, 32, 128, 128),
    "5a": (256, 160, 320, 32, 128, 128),
    "5b": (384, 192, 384, 48, 128, 128),
}


def _convolution(inputs: int, outputs: int, side: int, stride: int = 1) -> nn.Layer:
    return wrapped(nn.Conv2D(inputs, outputs, side, stride, side // 2, bias_attr=False))


class _Inception(nn.Layer):
    def __init__(self, inputs: int, widths: tuple[int, ...]) -> None:
        super().__init__()
        one, before_three, three, before_five, five, pooled = widths
        self.width = one + three + five + pooled
        self._conv1 = _convolution(inputs, one, 1)
        self._conv3r = _convolution(inputs, before_three, 1)
        self._conv3 = _convolution(before_three, three, 3)
        self._conv5r = _convolution(inputs, before_five, 1)
        self._conv5 = _convolution(before_five, five, 5)
        self._pool = nn.MaxPool2D(3, 1, 1)
        self._convprj = _convolution(inputs, pooled, 1)

    def forward(self, x: Tensor) -> Tensor:
        windows = self._conv3(self._conv3r(x)), self._conv5(self._conv5r(x))
        return F.relu(sampan.concat([self._conv1(x), *windows, self._convprj(self._pool(x))], 1))


class GoogLeNet(ImageClassifier):
    """Maps images [N, 3, 224, 224] to three sets of scores: the main one and two auxiliary ones."""

    _top = ("_conv_o1._conv", "_fc_o1", "_out1", "_conv_o2._conv", "_fc_o2", "_out2", "_fc_out")
    _auxiliary_heads = ("_out1", "_out2")

    def __init__(self, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(num_classes)
        self.with_pool = with_pool
        self._conv = _convolution(3, 64, 7, 2)
        self._pool = nn.MaxPool2D(3, 2)
        self._conv_1 = _convolution(64, 64, 1)
        self._conv_2 = _convolution(64, 192, 3)
        width = 192
        for name, widths in _MODULES.items():
            module = _Inception(width, widths)
            self.add_sublayer(f"_ince{name}", module)
            width = module.width
        if with_pool:
            self._pool_5 = nn.AdaptiveAvgPool2D(1)
            self._pool_o1 = nn.AvgPool2D(5, 3)
            self._pool_o2 = nn.AvgPool2D(5, 3)
        if num_classes > 0:
            self._drop = dropout(0.4)
            self._fc_out = nn.Linear(1024, num_classes, uniform(1024 / 3))
            for number, inputs in (1, 512), (2, 528):
                self.add_sublayer(f"_conv_o{number}", _convolution(inputs, 128, 1))
                self.add_sublayer(f"_fc_o{number}", nn.Linear(1152, 1024, uniform(2048 / 3)))
                self.add_sublayer(f"_drop_o{number}", dropout(0.7))
                self.add_sublayer(f"_out{number}", nn.Linear(1024, num_classes, uniform(1024 / 3)))

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x = self._pool(self._conv_2(self._conv_1(self._pool(self._conv(x)))))
        first = self._ince4a(self._pool(self._ince3b(self._ince3a(x))))
        second = self._ince4d(self._ince4c(self._ince4b(first)))
        x = self._ince5b(self._ince5a(self._pool(self._ince4e(second))))
        if self.with_pool:
            x, first, second = self._pool_5(x), self._pool_o1(first), self._pool_o2(second)
        if self.num_classes > 0:
            x = self._fc_out(self._drop(x).flatten(1))
            first = self._out1(self._drop_o1(F.relu(self._fc_o1(self._conv_o1(first).flatten(1)))))
            second = self._out2(self._drop_o2(self._fc_o2(self._conv_o2(second).flatten(1))))
        return x, first, second


def googlenet(pretrained: Pretrained = False, **kwargs: Any) -> GoogLeNet:
    """GoogLeNet. `kwargs` go to `GoogLeNet`."""
    return build("googlenet", GoogLeNet, pretrained, kwargs)
