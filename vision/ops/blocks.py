"""Building blocks of image networks."""

from collections.abc import Callable

from sampan import nn
from sampan.nn.functional.window import Padding, Size, per_axis


class ConvNormActivation(nn.Sequential):
    """A convolution, then `norm_layer(out_channels)` and `activation_layer()` unless None.

    By default the padding keeps the image's size at stride 1, and only a convolution without a
    normalisation has a bias.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Size = 3,
        stride: Size = 1,
        padding: Padding | None = None,
        groups: int = 1,
        norm_layer: Callable[[int], nn.Layer] | None = nn.BatchNorm2D,
        activation_layer: Callable[[], nn.Layer] | None = nn.ReLU,
        dilation: int = 1,
        bias: bool | None = None,
    ) -> None:
        if padding is None:
            sides = per_axis("ConvNormActivation", "kernel_size", kernel_size, 2)
            padding = [(side - 1) // 2 * dilation for side in sides]
        geometry = kernel_size, stride, padding, dilation, groups
        has_bias = norm_layer is None if bias is None else bias
        super().__init__(nn.Conv2D(in_channels, out_channels, *geometry, bias_attr=has_bias))
        if norm_layer is not None:
            self.append(norm_layer(out_channels))
        if activation_layer is not None:
            self.append(activation_layer())
