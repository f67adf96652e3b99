"""Convolution and its transpose as layers. The functions describe the arguments."""

import math

from sampan.device.places import PlaceLike
from sampan.framework.checks import check_choice
from sampan.framework.dtype import DTypeLike
from sampan.nn import functional as F
from sampan.nn.functional.conv import convolve, convolve_transposed
from sampan.nn.functional.planes import FORMATS, to_channels_first
from sampan.nn.functional.window import Geometry, Padding, Size, geometry_of, per_axis
from sampan.nn.initializer import Normal
from sampan.nn.layer.layers import Layer
from sampan.nn.parameter import AttrLike
from sampan.tensor.arguments import Integers
from sampan.tensor.tensor import Tensor


class _Filters(Layer):
    """The parameters and the settings that all the convolutions have."""

    _op: str
    _rank: int
    _is_transposed = False

    def __init__(
        self,
        channels: tuple[int, int, int],
        window: tuple[Size, Size, Padding, Size],
        attrs: tuple[AttrLike, AttrLike],
        data_format: str,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__()
        title = type(self).__name__
        inputs, outputs, groups = channels
        kernel = per_axis(title, "kernel_size", window[0], self._rank)
        if min(*channels, *kernel) < 1:
            raise ValueError(f"{title}: the channels, kernel size and groups must be positive")
        if inputs % groups or outputs % groups:
            raise ValueError(
                f"{title}: {inputs} and {outputs} channels do not make {groups} groups"
            )
        check_choice(f"{title}: data_format", data_format, *FORMATS[self._rank])
        self._in_channels, self._out_channels, self._groups = channels
        self._kernel_size = list(kernel)
        _, self._stride, self._padding, self._dilation = window
        self._data_format = data_format
        if self._is_transposed:
            shape, draws = [inputs, outputs // groups, *kernel], None
        else:
            shape = [outputs, inputs // groups, *kernel]
            draws = Normal(0.0, math.sqrt(2 / (inputs * math.prod(kernel))))
        self.weight = self.create_parameter(shape, attrs[0], dtype, default_initializer=draws)
        self.bias = self.create_parameter([outputs], attrs[1], dtype, is_bias=True)

    def _geometry(self) -> Geometry:
        return geometry_of(
            self._op, self._rank, self._stride, self._padding, self._dilation, self._data_format
        )

    def extra_repr(self) -> str:
        return (
            f"{self._in_channels}, {self._out_channels}, kernel_size={self._kernel_size}, "
            f"stride={self._stride}, padding={self._padding}, groups={self._groups}"
        )


class _Convolution(_Filters):
    def _set_up(self, padding_mode: str, device: PlaceLike | None) -> None:
        modes = "zeros", "reflect", "replicate", "circular"
        check_choice(f"{type(self).__name__}: padding_mode", padding_mode, *modes)
        self._padding_mode = padding_mode
        if device is not None:
            self.to(device)

    def forward(self, x: Tensor) -> Tensor:
        op, geometry, data_format = self._op, self._geometry(), self._data_format
        if self._padding_mode != "zeros":
            image = to_channels_first(op, x, self._rank, data_format)
            sides = geometry.sides_for(op, image, self._kernel_size)
            last_first = [
                side for i in range(self._rank)[::-1] for side in sides[2 * i : 2 * i + 2]
            ]
            x = F.pad(x, last_first, self._padding_mode, data_format=data_format)
            geometry = Geometry(geometry.stride, geometry.dilation, [0] * len(sides))
        return convolve(op, x, self.weight, self.bias, geometry, self._groups, data_format)


class _TransposedConvolution(_Filters):
    _is_transposed = True
    output_padding: Size

    def forward(self, x: Tensor, output_size: Integers | None = None) -> Tensor:
        """An `output_size` takes the place of the layer's `output_padding`."""
        settings = self._geometry(), self._groups, self._data_format
        extra = self.output_padding if output_size is None else 0
        return convolve_transposed(
            self._op, x, self.weight, self.bias, *settings, extra, output_size
        )


class Conv1D(_Convolution):
    """Convolves lines. `bias_attr=False` drops the bias. See `functional.conv1d`.

    `padding_mode` is "zeros", "reflect", "replicate" or "circular".
    """

    _op, _rank = "conv1d", 1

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
        data_format: str = "NCL",
        *,
        bias: bool = True,
        device: PlaceLike | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        window, attrs = (kernel_size, stride, padding, dilation), (weight_attr, bias and bias_attr)
        super().__init__((in_channels, out_channels, groups), window, attrs, data_format, dtype)
        self._set_up(padding_mode, device)


class Conv2D(_Convolution):
    """Convolves images. `bias_attr=False` drops the bias. See `functional.conv2d`.

    `padding_mode` is "zeros", "reflect", "replicate" or "circular".
    """

    _op, _rank = "conv2d", 2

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
        *,
        bias: bool = True,
        device: PlaceLike | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        window, attrs = (kernel_size, stride, padding, dilation), (weight_attr, bias and bias_attr)
        super().__init__((in_channels, out_channels, groups), window, attrs, data_format, dtype)
        self._set_up(padding_mode, device)


class Conv3D(_Convolution):
    """Convolves volumes. `bias_attr=False` drops the bias. See `functional.conv3d`.

    `padding_mode` is "zeros", "reflect", "replicate" or "circular".
    """

    _op, _rank = "conv3d", 3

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
        data_format: str = "NCDHW",
        *,
        bias: bool = True,
        device: PlaceLike | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        window, attrs = (kernel_size, stride, padding, dilation), (weight_attr, bias and bias_attr)
        super().__init__((in_channels, out_channels, groups), window, attrs, data_format, dtype)
        self._set_up(padding_mode, device)


class Conv1DTranspose(_TransposedConvolution):
    """Enlarges lines by the stride. See `functional.conv1d_transpose`."""

    _op, _rank = "conv1d_transpose", 1

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Size,
        stride: Size = 1,
        padding: Padding = 0,
        output_padding: Size = 0,
        groups: int = 1,
        dilation: Size = 1,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCL",
    ) -> None:
        window, attrs = (kernel_size, stride, padding, dilation), (weight_attr, bias_attr)
        super().__init__((in_channels, out_channels, groups), window, attrs, data_format)
        self.output_padding = output_padding


class Conv2DTranspose(_TransposedConvolution):
    """Enlarges images by the stride. See `functional.conv2d_transpose`."""

    _op, _rank = "conv2d_transpose", 2

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Size,
        stride: Size = 1,
        padding: Padding = 0,
        output_padding: Size = 0,
        dilation: Size = 1,
        groups: int = 1,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCHW",
    ) -> None:
        window, attrs = (kernel_size, stride, padding, dilation), (weight_attr, bias_attr)
        super().__init__((in_channels, out_channels, groups), window, attrs, data_format)
        self.output_padding = output_padding


class Conv3DTranspose(_TransposedConvolution):
    """Enlarges volumes by the stride. See `functional.conv3d_transpose`."""

    _op, _rank = "conv3d_transpose", 3

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Size,
        stride: Size = 1,
        padding: Padding = 0,
        output_padding: Size = 0,
        dilation: Size = 1,
        groups: int = 1,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCDHW",
    ) -> None:
        window, attrs = (kernel_size, stride, padding, dilation), (weight_attr, bias_attr)
        super().__init__((in_channels, out_channels, groups), window, attrs, data_format)
        self.output_padding = output_padding
