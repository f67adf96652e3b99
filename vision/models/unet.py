"""U-Net (Ronneberger et al., 2015), with padded convolutions and batch norm."""

import itertools
from collections.abc import Sequence

import sampan
from sampan import nn
from sampan.framework.checks import check_choice
from sampan.nn import functional as F
from sampan.tensor.tensor import Tensor
from sampan.vision.ops import ConvNormActivation


def _two_convolutions(inputs: int, outputs: int) -> nn.Layer:
    return nn.Sequential(ConvNormActivation(inputs, outputs), ConvNormActivation(outputs, outputs))


class _Ascent(nn.Layer):
    """Brings coarse features to the size and the width of finer ones, and merges the two."""

    def __init__(self, inputs: int, outputs: int, is_transposed: bool) -> None:
        super().__init__()
        self.is_transposed = is_transposed
        self.up: nn.Layer = (
            nn.Conv2DTranspose(inputs, outputs, 2, 2)
            if is_transposed
            else nn.Conv2D(inputs, outputs, 1)
        )
        self.merge = _two_convolutions(2 * outputs, outputs)

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        size = fine.shape[2:]
        if self.is_transposed:
            enlarged = self.up(coarse, size)
        else:
            enlarged = F.interpolate(self.up(coarse), size, mode="bilinear")
        merged: Tensor = self.merge(sampan.concat([fine, enlarged], 1))
        return merged


class UNet(nn.Layer):
    """Maps images [N, in_channels, H, W] to scores for each pixel, [N, num_classes, H, W].

    `widths` has the channels at each scale, from the finest; each halves the image. `upsampling`
    is "transposed" or "bilinear". Any size works that leaves a pixel at the coarsest scale.

    >>> sampan.vision.models.UNet(5, widths=[4, 8, 16])(sampan.ones([2, 3, 21, 18])).shape
    [2, 5, 21, 18]
    """

    def __init__(
        self,
        num_classes: int = 2,
        in_channels: int = 3,
        widths: Sequence[int] = (64, 128, 256, 512, 1024),
        upsampling: str = "transposed",
    ) -> None:
        super().__init__()
        check_choice("UNet: upsampling", upsampling, "transposed", "bilinear")
        if len(widths) < 2:
            raise ValueError(f"UNet: expected two widths or more, but got {widths}")
        self.num_classes = num_classes
        self.encoder = nn.LayerList(
            [_two_convolutions(*pair) for pair in itertools.pairwise([in_channels, *widths])]
        )
        self.pool = nn.MaxPool2D(2)
        is_transposed = upsampling == "transposed"
        self.decoder = nn.LayerList(
            [_Ascent(*pair, is_transposed) for pair in itertools.pairwise(widths[::-1])]
        )
        self.head = nn.Conv2D(widths[0], num_classes, 1)

    def forward(self, x: Tensor) -> Tensor:
        scales: list[Tensor] = []
        for stage in self.encoder:
            scales.append(stage(self.pool(scales[-1]) if scales else x))
        x = scales.pop()
        for stage in self.decoder:
            x = stage(x, scales.pop())
        scores: Tensor = self.head(x)
        return scores
