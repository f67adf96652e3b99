"""ResNet (He et al., 2016), ResNeXt (Xie et al., 2017), Wide ResNet (Zagoruyko and Komodakis,
2016) and SE-ResNeXt (Hu et al., 2018), with the stride on the 3 x 3 convolution."""

from collections.abc import Callable
from functools import partial
from typing import Any

import sampan
from sampan import nn
from sampan.tensor.tensor import Tensor
from sampan.vision.models.classifier import ImageClassifier, Naming
from sampan.vision.models.parts import SqueezeExcitation, paired
from sampan.vision.models.pretrained import Pretrained, build

_BLOCKS_PER_STAGE = {
    18: (2, 2, 2, 2),
    34: (3, 4, 6, 3),
    50: (3, 4, 6, 3),
    101: (3, 4, 23, 3),
    152: (3, 8, 36, 3),
}


def _convolution(
    inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1, dilation: int = 1
) -> nn.Conv2D:
    """Keeps the image's size at stride 1, and has no bias because a normalisation follows."""
    return nn.Conv2D(
        inputs,
        outputs,
        size,
        stride=stride,
        padding=size // 2 * dilation,
        dilation=dilation,
        groups=groups,
        bias_attr=False,
    )


class BasicBlock(nn.Layer):
    """Two 3 x 3 convolutions and a shortcut, which goes through `downsample` if that is given."""

    expansion = 1

    def __init__(
        self,
        inplanes: int,
        planes: int,
        stride: int = 1,
        downsample: nn.Layer | None = None,
        groups: int = 1,
        base_width: int = 64,
        dilation: int = 1,
        norm_layer: Callable[[int], nn.Layer] | None = None,
    ) -> None:
        super().__init__()
        if (groups, base_width, dilation) != (1, 64, 1):
            raise ValueError(
                "BasicBlock: expected groups=1, base_width=64 and dilation=1, but got "
                f"groups={groups}, base_width={base_width} and dilation={dilation}; "
                "BottleneckBlock takes other values"
            )
        norm = norm_layer or nn.BatchNorm2D
        self.conv1 = _convolution(inplanes, planes, 3, stride)
        self.bn1 = norm(planes)
        self.relu = nn.ReLU()
        self.conv2 = _convolution(planes, planes, 3)
        self.bn2 = norm(planes)
        self.downsample = downsample
        self.stride = stride

    def forward(self, x: Tensor) -> Tensor:
        out = self.relu(self.bn1(self.conv1(x)))
        out = self.bn2(self.conv2(out))
        shortcut = x if self.downsample is None else self.downsample(x)
        result: Tensor = self.relu(out + shortcut)
        return result


class BottleneckBlock(nn.Layer):
    """1 x 1, 3 x 3 and 1 x 1 convolutions and a shortcut; the output has 4 * `planes` channels."""

    expansion = 4
    _is_gated = False

    def __init__(
        self,
        inplanes: int,
        planes: int,
        stride: int = 1,
        downsample: nn.Layer | None = None,
        groups: int = 1,
        base_width: int = 64,
        dilation: int = 1,
        norm_layer: Callable[[int], nn.Layer] | None = None,
    ) -> None:
        super().__init__()
        norm = norm_layer or nn.BatchNorm2D
        width = planes * base_width // 64 * groups
        self.conv1 = _convolution(inplanes, width, 1)
        self.bn1 = norm(width)
        self.conv2 = _convolution(width, width, 3, stride, groups, dilation)
        self.bn2 = norm(width)
        self.conv3 = _convolution(width, planes * self.expansion, 1)
        self.bn3 = norm(planes * self.expansion)
        if self._is_gated:
            self.se = SqueezeExcitation(planes * self.expansion, max(planes // 4, 1), nn.Sigmoid())
        self.relu = nn.ReLU()
        self.downsample = downsample
        self.stride = stride

    def forward(self, x: Tensor) -> Tensor:
        out = self.relu(self.bn1(self.conv1(x)))
        out = self.relu(self.bn2(self.conv2(out)))
        out = self.bn3(self.conv3(out))
        if self._is_gated:
            out = self.se(out)
        shortcut = x if self.downsample is None else self.downsample(x)
        result: Tensor = self.relu(out + shortcut)
        return result


class SEBottleneckBlock(BottleneckBlock):
    """A bottleneck with squeeze-and-excitation, 16 times narrower, before the shortcut joins."""

    _is_gated = True


Block = type[BasicBlock] | type[BottleneckBlock]


class ResNet(ImageClassifier):
    """Maps images [N, 3, H, W] to scores [N, num_classes].

    `depth` is 18, 34, 50, 101 or 152. A bottleneck's 3 x 3 convolution has `groups` groups, of
    `width` channels each in the first stage. With `num_classes` 0 or less there is no head, and
    without `with_pool` no final average.
    """

    _top = ("fc",)

    def __init__(
        self,
        block: Block,
        depth: int = 50,
        width: int = 64,
        num_classes: int = 1000,
        with_pool: bool = True,
        groups: int = 1,
    ) -> None:
        super().__init__(num_classes)
        if depth not in _BLOCKS_PER_STAGE:
            raise ValueError(
                f"ResNet: expected a depth in {list(_BLOCKS_PER_STAGE)}, but got {depth!r}"
            )
        self.groups = groups
        self.base_width = width
        self.with_pool = with_pool
        self.inplanes = 64

        self.conv1 = _convolution(3, self.inplanes, 7, stride=2)
        self.bn1 = nn.BatchNorm2D(self.inplanes)
        self.relu = nn.ReLU()
        self.maxpool = nn.MaxPool2D(3, stride=2, padding=1)
        counts = _BLOCKS_PER_STAGE[depth]
        self.layer1 = self._make_layer(block, 64, counts[0])
        self.layer2 = self._make_layer(block, 128, counts[1], stride=2)
        self.layer3 = self._make_layer(block, 256, counts[2], stride=2)
        self.layer4 = self._make_layer(block, 512, counts[3], stride=2)
        if with_pool:
            self.avgpool = nn.AdaptiveAvgPool2D((1, 1))
        if num_classes > 0:
            self.fc = nn.Linear(self.inplanes, num_classes)

    def _make_layer(self, block: Block, planes: int, blocks: int, stride: int = 1) -> nn.Sequential:
        inputs, outputs = self.inplanes, planes * block.expansion
        downsample = None
        if stride != 1 or inputs != outputs:
            downsample = nn.Sequential(
                _convolution(inputs, outputs, 1, stride), nn.BatchNorm2D(outputs)
            )
        layers = [block(inputs, planes, stride, downsample, self.groups, self.base_width)]
        layers += [
            block(outputs, planes, groups=self.groups, base_width=self.base_width)
            for _ in range(blocks - 1)
        ]
        self.inplanes = outputs
        return nn.Sequential(*layers)

    def forward(self, x: Tensor) -> Tensor:
        stem = self.maxpool(self.relu(self.bn1(self.conv1(x))))
        out: Tensor = self.layer4(self.layer3(self.layer2(self.layer1(stem))))
        if self.with_pool:
            out = self.avgpool(out)
        if self.num_classes > 0:
            out = self.fc(sampan.flatten(out, 1))
        return out

    def _namings(self) -> dict[str, Naming]:
        transformers = {
            "conv1": "resnet.embedder.embedder.convolution",
            "bn1": "resnet.embedder.embedder.normalization",
            "fc": "classifier.1",
        }
        parts = {"downsample.0": "shortcut.convolution", "downsample.1": "shortcut.normalization"}
        for index in range(3):
            parts[f"conv{index + 1}"] = f"layer.{index}.convolution"
            parts[f"bn{index + 1}"] = f"layer.{index}.normalization"
        for stage, blocks in enumerate([self.layer1, self.layer2, self.layer3, self.layer4]):
            for block in range(len(blocks)):
                ours = f"layer{stage + 1}.{block}"
                theirs = f"resnet.encoder.stages.{stage}.layers.{block}"
                transformers |= paired(ours, theirs, parts)
        return {"timm": Naming(), "transformers": Naming(transformers)}


def _resnet(name: str, block: Block, depth: int, pretrained: Pretrained, **kwargs: Any) -> ResNet:
    return build(name, partial(ResNet, block, depth), pretrained, kwargs)


def resnet18(pretrained: Pretrained = False, **kwargs: Any) -> ResNet:
    """ResNet-18. `kwargs` go to `ResNet`."""
    return _resnet("resnet18", BasicBlock, 18, pretrained, **kwargs)


def resnet34(pretrained: Pretrained = False, **kwargs: Any) -> ResNet:
    """ResNet-34. `kwargs` go to `ResNet`."""
    return _resnet("resnet34", BasicBlock, 34, pretrained, **kwargs)


def resnet50(pretrained: Pretrained = False, **kwargs: Any) -> ResNet:
    """ResNet-50. `kwargs` go to `ResNet`."""
    return _resnet("resnet50", BottleneckBlock, 50, pretrained, **kwargs)


def resnet101(pretrained: Pretrained = False, **kwargs: Any) -> ResNet:
    """ResNet-101. `kwargs` go to `ResNet`."""
    return _resnet("resnet101", BottleneckBlock, 101, pretrained, **kwargs)


def resnet152(pretrained: Pretrained = False, **kwargs: Any) -> ResNet:
    """ResNet-152. `kwargs` go to `ResNet`."""
    return _resnet("resnet152", BottleneckBlock, 152, pretrained, **kwargs)


def resnext50_32x4d(pretrained: Pretrained = False, **kwargs: Any) -> ResNet:
    """ResNeXt-50 with 32 groups of width 4. `kwargs` go to `ResNet`."""
    return _resnet("resnext50_32x4d", BottleneckBlock, 50, pretrained, groups=32, width=4, **kwargs)


def resnext50_64x4d(pretrained: Pretrained = False, **kwargs: Any) -> ResNet:
    """ResNeXt-50 with 64 groups of width 4. `kwargs` go to `ResNet`."""
    return _resnet("resnext50_64x4d", BottleneckBlock, 50, pretrained, groups=64, width=4, **kwargs)


def resnext101_32x4d(pretrained: Pretrained = False, **kwargs: Any) -> ResNet:
    """ResNeXt-101 with 32 groups of width 4. `kwargs` go to `ResNet`."""
    return _resnet(
        "resnext101_32x4d", BottleneckBlock, 101, pretrained, groups=32, width=4, **kwargs
    )


def resnext101_64x4d(pretrained: Pretrained = False, **kwargs: Any) -> ResNet:
    """ResNeXt-101 with 64 groups of width 4. `kwargs` go to `ResNet`."""
    return _resnet(
        "resnext101_64x4d", BottleneckBlock, 101, pretrained, groups=64, width=4, **kwargs
    )


def resnext152_32x4d(pretrained: Pretrained = False, **kwargs: Any) -> ResNet:
    """ResNeXt-152 with 32 groups of width 4. `kwargs` go to `ResNet`."""
    return _resnet(
        "resnext152_32x4d", BottleneckBlock, 152, pretrained, groups=32, width=4, **kwargs
    )


def resnext152_64x4d(pretrained: Pretrained = False, **kwargs: Any) -> ResNet:
    """ResNeXt-152 with 64 groups of width 4. `kwargs` go to `ResNet`."""
    return _resnet(
        "resnext152_64x4d", BottleneckBlock, 152, pretrained, groups=64, width=4, **kwargs
    )


def wide_resnet50_2(pretrained: Pretrained = False, **kwargs: Any) -> ResNet:
    """ResNet-50 with bottlenecks twice as wide. `kwargs` go to `ResNet`."""
    return _resnet("wide_resnet50_2", BottleneckBlock, 50, pretrained, width=128, **kwargs)


def wide_resnet101_2(pretrained: Pretrained = False, **kwargs: Any) -> ResNet:
    """ResNet-101 with bottlenecks twice as wide. `kwargs` go to `ResNet`."""
    return _resnet("wide_resnet101_2", BottleneckBlock, 101, pretrained, width=128, **kwargs)


def se_resnext50_32x4d(pretrained: Pretrained = False, **kwargs: Any) -> ResNet:
    """`resnext50_32x4d` with squeeze-and-excitation. `kwargs` go to `ResNet`."""
    return _resnet(
        "se_resnext50_32x4d", SEBottleneckBlock, 50, pretrained, groups=32, width=4, **kwargs
    )


def se_resnext101_32x4d(pretrained: Pretrained = False, **kwargs: Any) -> ResNet:
    """`resnext101_32x4d` with squeeze-and-excitation. `kwargs` go to `ResNet`."""
    return _resnet(
        "se_resnext101_32x4d", SEBottleneckBlock, 101, pretrained, groups=32, width=4, **kwargs
    )


def se_resnext101_64x4d(pretrained: Pretrained = False, **kwargs: Any) -> ResNet:
    """`resnext101_64x4d` with squeeze-and-excitation. `kwargs` go to `ResNet`."""
    return _resnet(
        "se_resnext101_64x4d", SEBottleneckBlock, 101, pretrained, groups=64, width=4, **kwargs
    )
