"""Inception V3 (Szegedy et al., 2016), without the auxiliary classifier."""

from typing import Any, NamedTuple

import sampan
from sampan import nn
from sampan.tensor.tensor import Tensor
from sampan.vision.models.classifier import ImageClassifier, Naming
from sampan.vision.models.parts import dropout, paired, uniform
from sampan.vision.models.pretrained import Pretrained, build
from sampan.vision.ops import ConvNormActivation

_WIDE, _TALL = (1, 7), (7, 1)


class _Step(NamedTuple):
    """A convolution. A stride of 2 goes without padding."""

    width: int
    window: int | tuple[int, int] = 1
    stride: int = 1

    def layer(self, inputs: int) -> nn.Layer:
        return ConvNormActivation(inputs, *self, padding=0 if self.stride > 1 else None)


class _Block(nn.Layer):
    """Joins branches and a pool. Those that `forks` names end in a 1 x 3 beside a 3 x 1."""

    def __init__(
        self, inputs: int, pooled: int | None, forks: tuple[str, ...] = (), **branches: list[_Step]
    ) -> None:
        super().__init__()
        self.width = pooled or inputs
        # For each branch: the names of its steps, and of its fork.
        self._routes: list[tuple[list[str], list[str]]] = []
        for name, steps in branches.items():
            is_single = len(steps) == 1 and name not in forks
            names = [name if is_single else f"{name}_{at}" for at in range(1, len(steps) + 1)]
            ends = [f"{name}_{len(steps) + 1}{side}" for side in "ab" if name in forks]
            width = inputs
            for each, step in zip(names, steps, strict=True):
                self.add_sublayer(each, step.layer(width))
                width = step.width
            for each, window in zip(ends, [(1, 3), (3, 1)], strict=False):
                self.add_sublayer(each, _Step(width, window).layer(width))
            self._routes.append((names, ends))
            self.width += width * max(len(ends), 1)
        self.branch_pool = nn.AvgPool2D(3, 1, 1, exclusive=False) if pooled else nn.MaxPool2D(3, 2)
        self.branch_pool_conv = _Step(pooled).layer(inputs) if pooled else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        parts = []
        for names, ends in self._routes:
            branch = x
            for name in names:
                branch = getattr(self, name)(branch)
            parts += [getattr(self, name)(branch) for name in ends] or [branch]
        return sampan.concat([*parts, self.branch_pool_conv(self.branch_pool(x))], 1)


def _blocks() -> list[_Block]:
    blocks: list[_Block] = []

    def add(pooled: int | None, forks: tuple[str, ...] = (), **branches: list[_Step]) -> None:
        blocks.append(_Block(blocks[-1].width if blocks else 192, pooled, forks, **branches))

    double = [_Step(64), _Step(96, 3)]
    for pooled in 32, 64, 64:
        add(
            pooled,
            branch1x1=[_Step(64)],
            branch5x5=[_Step(48), _Step(64, 5)],
            branch3x3dbl=[*double, _Step(96, 3)],
        )
    add(None, branch3x3=[_Step(384, 3, 2)], branch3x3dbl=[*double, _Step(96, 3, 2)])
    for width in 128, 160, 160, 192:
        one, wide, tall = _Step(width), _Step(width, _WIDE), _Step(width, _TALL)
        add(
            192,
            branch1x1=[_Step(192)],
            branch7x7=[one, wide, _Step(192, _TALL)],
            branch7x7dbl=[one, tall, wide, tall, _Step(192, _WIDE)],
        )
    add(None, branch3x3=[one, _Step(320, 3, 2)], branch7x7x3=[one, wide, tall, _Step(192, 3, 2)])
    for _ in range(2):
        add(
            192,
            ("branch3x3", "branch3x3dbl"),
            branch1x1=[_Step(320)],
            branch3x3=[_Step(384)],
            branch3x3dbl=[_Step(448), _Step(384, 3)],
        )
    return blocks


class InceptionV3(ImageClassifier):
    """Maps images [N, 3, H, W], usually of 299 pixels and at least 75, to scores."""

    _top = ("fc",)

    def __init__(self, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(num_classes)
        self.with_pool = with_pool
        self.inception_stem = nn.Sequential(
            ("conv_1a_3x3", ConvNormActivation(3, 32, 3, 2, 0)),
            ("conv_2a_3x3", ConvNormActivation(32, 32, 3, 1, 0)),
            ("conv_2b_3x3", ConvNormActivation(32, 64)),
            ("max_pool", nn.MaxPool2D(3, 2)),
            ("conv_3b_1x1", ConvNormActivation(64, 80, 1)),
            ("conv_4a_3x3", ConvNormActivation(80, 192, 3, 1, 0)),
            ("last_pool", nn.MaxPool2D(3, 2)),
        )
        self.inception_block_list = nn.Sequential(*_blocks())
        if with_pool:
            self.avg_pool = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.dropout = dropout(0.2)
            self.fc = nn.Linear(2048, num_classes, uniform(2048))

    def forward(self, x: Tensor) -> Tensor:
        out: Tensor = self.inception_block_list(self.inception_stem(x))
        if self.with_pool:
            out = self.avg_pool(out)
        if self.num_classes > 0:
            out = self.fc(self.dropout(sampan.flatten(out, 1)))
        return out

    def _namings(self) -> dict[str, Naming]:
        mixed = ["5b", "5c", "5d", "6a", "6b", "6c", "6d", "6e", "7a", "7b", "7c"]
        paths = {}
        for path, layer in self.named_sublayers():
            if isinstance(layer, ConvNormActivation):
                *_, parent, name = path.split(".")
                theirs = name.replace("conv_", "Conv2d_")
                if parent.isdigit():
                    theirs = f"Mixed_{mixed[int(parent)]}.{name.removesuffix('_conv')}"
                paths.update(paired(path, theirs, {"0": "conv", "1": "bn"}))
        return {"timm": Naming(paths, 1e-3, 1 / 0.8, ("AuxLogits.",))}


def inception_v3(pretrained: Pretrained = False, **kwargs: Any) -> InceptionV3:
    """Inception V3. `kwargs` go to `InceptionV3`."""
    return build("inception_v3", InceptionV3, pretrained, kwargs)
