"""DenseNet (Huang et al., 2017)."""

from functools import partial
from typing import Any

import sampan
from sampan import nn
from sampan.nn import functional as F
from sampan.tensor.tensor import Tensor
from sampan.vision.models.classifier import ImageClassifier, Naming
from sampan.vision.models.parts import paired, uniform
from sampan.vision.models.pretrained import Pretrained, build

_LAYERS_PER_BLOCK = {
    121: (6, 12, 24, 16),
    161: (6, 12, 36, 24),
    169: (6, 12, 32, 32),
    201: (6, 12, 48, 32),
    264: (6, 12, 64, 48),
}


def _activated_convolution(inputs: int, outputs: int, side: int) -> nn.Layer:
    return nn.Sequential(
        ("_batch_norm", nn.BatchNorm2D(inputs)),
        ("relu", nn.ReLU()),
        ("_conv", nn.Conv2D(inputs, outputs, side, padding=side // 2, bias_attr=False)),
    )


class _DenseLayer(nn.Layer):
    def __init__(self, inputs: int, growth: int, bn_size: int, dropout: float) -> None:
        super().__init__()
        self.bn_ac_func1 = _activated_convolution(inputs, bn_size * growth, 1)
        self.bn_ac_func2 = _activated_convolution(bn_size * growth, growth, 3)
        self.dropout_func = (
            nn.Dropout(dropout, mode="downscale_in_infer") if dropout else nn.Identity()
        )

    def forward(self, x: Tensor) -> Tensor:
        return sampan.concat([x, self.dropout_func(self.bn_ac_func2(self.bn_ac_func1(x)))], 1)


class DenseNet(ImageClassifier):
    """Maps images [N, 3, H, W] to scores. `bn_size` widens each layer's 1 x 1 convolution."""

    _top = ("out",)

    def __init__(
        self,
        layers: int = 121,
        bn_size: int = 4,
        dropout: float = 0.0,
        num_classes: int = 1000,
        with_pool: bool = True,
    ) -> None:
        super().__init__(num_classes)
        if layers not in _LAYERS_PER_BLOCK:
            raise ValueError(
                f"DenseNet: expected layers in {[*_LAYERS_PER_BLOCK]}, but got {layers}"
            )
        self.with_pool = with_pool
        self._counts = _LAYERS_PER_BLOCK[layers]
        growth = 48 if layers == 161 else 32
        width = 2 * growth
        self.conv1_func = nn.Sequential(
            ("_conv", nn.Conv2D(3, width, 7, 2, 3, bias_attr=False)),
            ("_batch_norm", nn.BatchNorm2D(width)),
            ("relu", nn.ReLU()),
        )
        self.pool2d_max = nn.MaxPool2D(3, 2, 1)
        for stage, count in enumerate(self._counts, 2):
            block = nn.Sequential()
            for number in range(1, count + 1):
                block.add_sublayer(
                    f"conv{stage}_{number}", _DenseLayer(width, growth, bn_size, dropout)
                )
                width += growth
            self.add_sublayer(f"db_conv_{stage}", block)
            if stage < 5:
                transition = nn.Sequential(
                    ("conv_ac_func", _activated_convolution(width, width // 2, 1)),
                    ("pool2d_avg", nn.AvgPool2D(2, 2)),
                )
                self.add_sublayer(f"tr_conv{stage}_blk", transition)
                width //= 2
        self.batch_norm = nn.BatchNorm2D(width)
        if with_pool:
            self.pool2d_avg = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.out = nn.Linear(width, num_classes, uniform(width))

    def forward(self, x: Tensor) -> Tensor:
        x = self.pool2d_max(self.conv1_func(x))
        for stage in range(2, 5):
            x = getattr(self, f"tr_conv{stage}_blk")(getattr(self, f"db_conv_{stage}")(x))
        x = F.relu(self.batch_norm(self.db_conv_5(x)))
        if self.with_pool:
            x = self.pool2d_avg(x)
        if self.num_classes > 0:
            x = self.out(sampan.flatten(x, 1))
        return x

    def _namings(self) -> dict[str, Naming]:
        paths = {"batch_norm": "features.norm5", "out": "classifier"}

        def pair(ours: str, theirs: str, suffix: object) -> None:
            paths.update(
                paired(ours, theirs, {"_batch_norm": f"norm{suffix}", "_conv": f"conv{suffix}"})
            )

        pair("conv1_func", "features", 0)
        for stage, count in enumerate(self._counts, 2):
            pair(f"tr_conv{stage}_blk.conv_ac_func", f"features.transition{stage - 1}", "")
            for number in range(1, count + 1):
                for half in 1, 2:
                    ours = f"db_conv_{stage}.conv{stage}_{number}.bn_ac_func{half}"
                    pair(ours, f"features.denseblock{stage - 1}.denselayer{number}", half)
        return {"timm": Naming(paths)}


def densenet121(pretrained: Pretrained = False, **kwargs: Any) -> DenseNet:
    """DenseNet-121. `kwargs` go to `DenseNet`."""
    return build("densenet121", partial(DenseNet, 121), pretrained, kwargs)


def densenet161(pretrained: Pretrained = False, **kwargs: Any) -> DenseNet:
    """DenseNet-161. `kwargs` go to `DenseNet`."""
    return build("densenet161", partial(DenseNet, 161), pretrained, kwargs)


def densenet169(pretrained: Pretrained = False, **kwargs: Any) -> DenseNet:
    """DenseNet-169. `kwargs` go to `DenseNet`."""
    return build("densenet169", partial(DenseNet, 169), pretrained, kwargs)


def densenet201(pretrained: Pretrained = False, **kwargs: Any) -> DenseNet:
    """DenseNet-201. `kwargs` go to `DenseNet`."""
    return build("densenet201", partial(DenseNet, 201), pretrained, kwargs)


def densenet264(pretrained: Pretrained = False, **kwargs: Any) -> DenseNet:
    """DenseNet-264. `kwargs` go to `DenseNet`."""
    return build("densenet264", partial(DenseNet, 264), pretrained, kwargs)
