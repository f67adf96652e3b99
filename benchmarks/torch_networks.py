"""The networks in PyTorch. The layers have Paddle's names, which give their first values."""

import functools
import itertools
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from resnet9 import resnet9


def lenet() -> Any:
    """Paddle's LeNet, which has no activations between its linear layers."""
    features = nn.Sequential(
        *(nn.Conv2d(1, 6, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(6, 16, 5), nn.ReLU(), nn.MaxPool2d(2)),
    )
    fc = nn.Sequential(nn.Linear(400, 120), nn.Linear(120, 84), nn.Linear(84, 10))
    return nn.Sequential(OrderedDict(features=features, flatten=nn.Flatten(), fc=fc))


def mlp() -> Any:
    return nn.Sequential(
        nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 128), nn.ReLU(), nn.Linear(128, 10)
    )


def small_resnet() -> Any:
    conv = functools.partial(nn.Conv2d, kernel_size=3, padding=1, bias=False)
    return resnet9(nn, nn.Module, conv, nn.BatchNorm2d, nn.MaxPool2d, nn.AdaptiveMaxPool2d)


def convolution(inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1) -> Any:
    return nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False)


def unit(
    inputs: int, outputs: int, size: int = 3, stride: int = 1, groups: int = 1, top: Any = nn.ReLU
) -> Any:
    layers = convolution(inputs, outputs, size, stride, groups), nn.BatchNorm2d(outputs)
    return nn.Sequential(*layers, top(inplace=True))


class Residual(nn.Module):  # type: ignore[misc]
    """`stages` has the outputs, size and stride of each convolution."""

    def __init__(self, inputs: int, stages: list[tuple[int, int, int]]) -> None:
        super().__init__()
        width, stride = inputs, max(stride for *_, stride in stages)
        self.depth = len(stages)
        for index, stage in enumerate(stages, 1):
            self.add_module(f"conv{index}", convolution(width, *stage))
            width = stage[0]
            self.add_module(f"bn{index}", nn.BatchNorm2d(width))
        shortcut = convolution(inputs, width, 1, stride), nn.BatchNorm2d(width)
        self.downsample = nn.Sequential(*shortcut) if width != inputs else nn.Identity()

    def forward(self, x: Any) -> Any:
        y = self.bn1(self.conv1(x))
        y = self.bn2(self.conv2(y.relu_()))
        if self.depth == 3:
            y = self.bn3(self.conv3(y.relu_()))
        return y.add_(self.downsample(x)).relu_()


def resnet(counts: list[int], has_bottlenecks: bool) -> Any:
    layers = OrderedDict(zip(["conv1", "bn1", "relu"], unit(3, 64, 7, 2), strict=True))
    layers["maxpool"] = nn.MaxPool2d(3, 2, 1)
    inputs = 64
    for level, count in enumerate(counts):
        width, blocks = 64 << level, []
        for index in range(count):
            main = (width, 3, 2 if level and not index else 1)
            stages = (
                [(width, 1, 1), main, (4 * width, 1, 1)]
                if has_bottlenecks
                else [main, (width, 3, 1)]
            )
            blocks.append(Residual(inputs, stages))
            inputs = stages[-1][0]
        layers[f"layer{level + 1}"] = nn.Sequential(*blocks)
    layers.update(pool=nn.AdaptiveAvgPool2d(1), flatten=nn.Flatten(), fc=nn.Linear(inputs, 1000))
    return nn.Sequential(layers)


def vgg16() -> Any:
    import torchvision

    return torchvision.models.vgg16()


def mobilenet_v1() -> Any:
    names = [f"conv{stage}_{block}" for stage in (2, 3, 4) for block in (1, 2)]
    names += [*(f"conv5_{block}" for block in range(1, 7)), "conv6"]
    widths = [32, 64, 128, 128, 256, 256, *[512] * 6, 1024, 1024]
    layers = OrderedDict(conv1=unit(3, widths[0], stride=2))
    for name, (inputs, outputs) in zip(names, itertools.pairwise(widths), strict=True):
        stride = 2 if 64 <= inputs < outputs else 1
        layers[name] = nn.Sequential(
            OrderedDict(
                _depthwise_conv=unit(inputs, inputs, stride=stride, groups=inputs),
                _pointwise_conv=unit(inputs, outputs, 1),
            )
        )
    layers.update(pool=nn.AdaptiveAvgPool2d(1), flatten=nn.Flatten(), fc=nn.Linear(1024, 1000))
    return nn.Sequential(layers)


class InvertedResidual(nn.Module):  # type: ignore[misc]
    def __init__(self, inputs: int, outputs: int, stride: int, expansion: int) -> None:
        super().__init__()
        wide = inputs * expansion
        self.has_shortcut = inputs == outputs
        self.conv = nn.Sequential(
            *([unit(inputs, wide, 1, top=nn.ReLU6)] if expansion > 1 else []),
            unit(wide, wide, 3, stride, wide, nn.ReLU6),
            *(convolution(wide, outputs, 1), nn.BatchNorm2d(outputs)),
        )

    def forward(self, x: Any) -> Any:
        return x + self.conv(x) if self.has_shortcut else self.conv(x)


def mobilenet_v2() -> Any:
    widths = [32, 16, *[24] * 2, *[32] * 3, *[64] * 4, *[96] * 3, *[160] * 3, 320]
    blocks = [
        InvertedResidual(*pair, 2 if index in (1, 3, 6, 13) else 1, 6 if index else 1)
        for index, pair in enumerate(itertools.pairwise(widths))
    ]
    first, last = unit(3, 32, stride=2, top=nn.ReLU6), unit(320, 1280, 1, top=nn.ReLU6)
    layers = OrderedDict(features=nn.Sequential(first, *blocks, last), pool=nn.AdaptiveAvgPool2d(1))
    layers["classifier"] = nn.Sequential(nn.Flatten(), nn.Linear(1280, 1000))
    return nn.Sequential(layers)


class Ascent(nn.Module):  # type: ignore[misc]
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.up = nn.ConvTranspose2d(inputs, outputs, 2, 2)
        self.merge = nn.Sequential(unit(2 * outputs, outputs), unit(outputs, outputs))

    def forward(self, coarse: Any, fine: Any) -> Any:
        return self.merge(torch.cat([fine, self.up(coarse)], 1))


class UNet(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        widths = [64, 128, 256, 512, 1024]
        self.encoder = nn.ModuleList(
            nn.Sequential(unit(inputs, outputs), unit(outputs, outputs))
            for inputs, outputs in itertools.pairwise([3, *widths])
        )
        self.decoder = nn.ModuleList(Ascent(*pair) for pair in itertools.pairwise(widths[::-1]))
        self.head = nn.Conv2d(widths[0], 2, 1)

    def forward(self, x: Any) -> Any:
        scales: list[Any] = []
        for stage in self.encoder:
            scales.append(stage(nn.functional.max_pool2d(scales[-1], 2) if scales else x))
        x = scales.pop()
        for stage in self.decoder:
            x = stage(x, scales.pop())
        return self.head(x)


NETWORKS: dict[str, Callable[[], Any]] = {
    "lenet": lenet,
    "mlp": mlp,
    "resnet9": small_resnet,
    "resnet18": lambda: resnet([2, 2, 2, 2], False),
    "resnet50": lambda: resnet([3, 4, 6, 3], True),
    "vgg16": vgg16,
    "mobilenet-v1": mobilenet_v1,
    "mobilenet-v2": mobilenet_v2,
    "unet": UNet,
}
