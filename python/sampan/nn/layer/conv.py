"""Convolution as a layer."""

import math

from sampan.nn import functional as F
from sampan.nn.functional.window import Padding, Size, pair
from sampan.nn.initializer import Normal
from sampan.nn.layer.layers import Layer
from sampan.nn.parameter import AttrLike
from sampan.tensor.tensor import Tensor


class Conv2D(Layer):
    """Convolves images. `bias_attr=False` drops the bias. See `functional.conv2d`."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Size,
        stride: Size = 1,
        padding: Padding = 0,
        dilation: Size = 1,
        groups: int = 1,
        padding_mode: str = "zeros",
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCHW",
    ) -> None:
        super().__init__()
        kernel = pair("Conv2D", "kernel_size", kernel_size)
        if min(in_channels, out_channels, groups, *kernel) < 1:
            raise ValueError("Conv2D: the channels, kernel size and groups must be positive")
        if in_channels % groups or out_channels % groups:
            raise ValueError(
                f"Conv2D: {in_channels} and {out_channels} channels do not make {groups} groups"
            )
        if padding_mode != "zeros":
            raise NotImplementedError(f"Conv2D: padding_mode must be 'zeros', not {padding_mode!r}")
        self._stride = stride
        self._padding = padding
        self._dilation = dilation
        self._groups = groups
        self._data_format = data_format
        draws = Normal(0.0, math.sqrt(2 / (in_channels * math.prod(kernel))))
        shape = [out_channels, in_channels // groups, *kernel]
        self.weight = self.create_parameter(shape, weight_attr, default_initializer=draws)
        self.bias = self.create_parameter([out_channels], bias_attr, is_bias=True)

    def forward(self, x: Tensor) -> Tensor:
        geometry = self._stride, self._padding, self._dilation
        return F.conv2d(x, self.weight, self.bias, *geometry, self._groups, self._data_format)

    def extra_repr(self) -> str:
        filters, channels, *kernel = self.weight.shape
        return (
            f"{channels * self._groups}, {filters}, kernel_size={kernel}, stride={self._stride}, "
            f"padding={self._padding}, groups={self._groups}"
        )
