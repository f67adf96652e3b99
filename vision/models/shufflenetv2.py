"""ShuffleNet V2 (Ma et al., 2018)."""

from functools import partial
from typing import Any

import sampan
from sampan import nn
from sampan.tensor.tensor import Tensor
from sampan.vision.models.classifier import ImageClassifier
from sampan.vision.models.pretrained import Pretrained, build
from sampan.vision.ops import ConvNormActivation

# By scale: the three stages, and the last convolution.
_WIDTHS = {
    0.25: (24, 48, 96, 512),
    0.33: (32, 64, 128, 512),
    0.5: (48, 96, 192, 1024),
    1.0: (116, 232, 464, 1024),
    1.5: (176, 352, 704, 1024),
    2.0: (224, 488, 976, 2048),
}
_ACTIVATIONS: dict[str | None, type[nn.Layer] | None] = {
    "relu": nn.ReLU,
    "swish": nn.Silu,
    None: None,
}


def _depthwise(width: int, stride: int) -> nn.Layer:
    return ConvNormActivation(width, width, 3, stride, groups=width, activation_layer=None)


def _pointwise(inputs: int, outputs: int, act: str | None) -> nn.Layer:
    return ConvNormActivation(inputs, outputs, 1, activation_layer=_ACTIVATIONS[act])


def _interleaved(first: Tensor, second: Tensor) -> Tensor:
    """Join and shuffle the channels in one copy, which keeps them innermost."""
    halves = [each.transpose([0, 2, 3, 1]) for each in (first, second)]
    return sampan.stack(halves, -1).flatten(3).transpose([0, 3, 1, 2])


class _Unit(nn.Layer):
    def __init__(self, half: int, act: str | None) -> None:
        super().__init__()
        self._conv_pw = _pointwise(half, half, act)
        self._conv_dw = _depthwise(half, 1)
        self._conv_linear = _pointwise(half, half, act)

    def forward(self, x: Tensor) -> Tensor:
        kept, changed = x.split(2, 1)
        return _interleaved(kept, self._conv_linear(self._conv_dw(self._conv_pw(changed))))


class _HalvingUnit(nn.Layer):
    def __init__(self, inputs: int, half: int, act: str | None) -> None:
        super().__init__()
        self._conv_dw_1 = _depthwise(inputs, 2)
        self._conv_linear_1 = _pointwise(inputs, half, act)
        self._conv_pw_2 = _pointwise(inputs, half, act)
        self._conv_dw_2 = _depthwise(half, 2)
        self._conv_linear_2 = _pointwise(half, half, act)

    def forward(self, x: Tensor) -> Tensor:
        first = self._conv_linear_1(self._conv_dw_1(x))
        return _interleaved(first, self._conv_linear_2(self._conv_dw_2(self._conv_pw_2(x))))


class ShuffleNetV2(ImageClassifier):
    """Maps images [N, 3, H, W] to scores. `scale` sets the widths; `act` is 'relu' or 'swish'."""

    _top = ("_fc",)

    def __init__(
        self,
        scale: float = 1.0,
        act: str | None = "relu",
        num_classes: int = 1000,
        with_pool: bool = True,
    ) -> None:
        super().__init__(num_classes)
        if scale not in _WIDTHS or act not in _ACTIVATIONS:
            raise ValueError(
                f"ShuffleNetV2: expected a scale in {[*_WIDTHS]} and act in {[*_ACTIVATIONS]}, "
                f"but got {scale!r} and {act!r}"
            )
        self.scale, self.with_pool = scale, with_pool
        *widths, last = _WIDTHS[scale]
        self._conv1 = ConvNormActivation(3, 24, 3, 2, activation_layer=_ACTIVATIONS[act])
        self._max_pool = nn.MaxPool2D(3, 2, 1)
        self._units = []
        inputs = 24
        for stage, width, count in zip((2, 3, 4), widths, (4, 8, 4), strict=True):
            for at in range(count):
                self._units.append(f"{stage}_{at + 1}")
                unit = _Unit(width // 2, act) if at else _HalvingUnit(inputs, width // 2, act)
                self.add_sublayer(self._units[-1], unit)
            inputs = width
        self._last_conv = _pointwise(inputs, last, act)
        if with_pool:
            self._pool2d_avg = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self._fc = nn.Linear(last, num_classes)

    def forward(self, x: Tensor) -> Tensor:
        x = self._max_pool(self._conv1(x))
        for name in self._units:
            x = getattr(self, name)(x)
        out: Tensor = self._last_conv(x)
        if self.with_pool:
            out = self._pool2d_avg(out)
        if self.num_classes > 0:
            out = self._fc(sampan.flatten(out, 1))
        return out


def shufflenet_v2_x0_25(pretrained: Pretrained = False, **kwargs: Any) -> ShuffleNetV2:
    """ShuffleNet V2 at scale 0.25. `kwargs` go to `ShuffleNetV2`."""
    return build("shufflenet_v2_x0_25", partial(ShuffleNetV2, 0.25), pretrained, kwargs)


def shufflenet_v2_x0_33(pretrained: Pretrained = False, **kwargs: Any) -> ShuffleNetV2:
    """ShuffleNet V2 at scale 0.33. `kwargs` go to `ShuffleNetV2`."""
    return build("shufflenet_v2_x0_33", partial(ShuffleNetV2, 0.33), pretrained, kwargs)


def shufflenet_v2_x0_5(pretrained: Pretrained = False, **kwargs: Any) -> ShuffleNetV2:
    """ShuffleNet V2 at scale 0.5. `kwargs` go to `ShuffleNetV2`."""
    return build("shufflenet_v2_x0_5", partial(ShuffleNetV2, 0.5), pretrained, kwargs)


def shufflenet_v2_x1_0(pretrained: Pretrained = False, **kwargs: Any) -> ShuffleNetV2:
    """ShuffleNet V2 at scale 1.0. `kwargs` go to `ShuffleNetV2`."""
    return build("shufflenet_v2_x1_0", partial(ShuffleNetV2, 1.0), pretrained, kwargs)


def shufflenet_v2_x1_5(pretrained: Pretrained = False, **kwargs: Any) -> ShuffleNetV2:
    """ShuffleNet V2 at scale 1.5. `kwargs` go to `ShuffleNetV2`."""
    return build("shufflenet_v2_x1_5", partial(ShuffleNetV2, 1.5), pretrained, kwargs)


def shufflenet_v2_x2_0(pretrained: Pretrained = False, **kwargs: Any) -> ShuffleNetV2:
    """ShuffleNet V2 at scale 2.0. `kwargs` go to `ShuffleNetV2`."""
    return build("shufflenet_v2_x2_0", partial(ShuffleNetV2, 2.0), pretrained, kwargs)


def shufflenet_v2_swish(pretrained: Pretrained = False, **kwargs: Any) -> ShuffleNetV2:
    """ShuffleNet V2 at scale 1.0, with swish for ReLU. `kwargs` go to `ShuffleNetV2`."""
    return build("shufflenet_v2_swish", partial(ShuffleNetV2, 1.0, "swish"), pretrained, kwargs)
