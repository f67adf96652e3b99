"""Resizing and rearranging images, as layers. Their functions describe the arguments."""

from sampan.nn import functional as F
from sampan.nn.functional.resampling import Scale
from sampan.nn.functional.window import Size
from sampan.nn.layer.configured import Configured
from sampan.tensor.arguments import Integers
from sampan.tensor.tensor import Tensor


class Upsample(Configured):
    """Resizes lines, images or volumes, as `functional.interpolate` does."""

    def __init__(
        self,
        size: Integers | None = None,
        scale_factor: Scale | None = None,
        mode: str = "nearest",
        align_corners: bool = False,
        align_mode: int = 0,
        data_format: str | None = None,
        recompute_scale_factor: bool | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(
            size=size,
            scale_factor=scale_factor,
            mode=mode,
            align_corners=align_corners,
            align_mode=align_mode,
            data_format=data_format,
            recompute_scale_factor=recompute_scale_factor,
        )

    def forward(self, x: Tensor) -> Tensor:
        return F.interpolate(x, *self._settings())


class UpsamplingNearest2D(Upsample):
    """Resizes images by repeating or dropping pixels."""

    def __init__(
        self,
        size: Integers | None = None,
        scale_factor: Scale | None = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(size, scale_factor, "nearest", False, 0, data_format)


class UpsamplingBilinear2D(Upsample):
    """Resizes images bilinearly, with `align_corners`."""

    def __init__(
        self,
        size: Integers | None = None,
        scale_factor: Scale | None = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(size, scale_factor, "bilinear", True, 0, data_format)


class PixelShuffle(Configured):
    """Trades channels for a larger image."""

    def __init__(
        self, upscale_factor: int, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__(upscale_factor=upscale_factor, data_format=data_format)

    def forward(self, x: Tensor) -> Tensor:
        return F.pixel_shuffle(x, *self._settings())


class PixelUnshuffle(Configured):
    """Undoes `PixelShuffle`."""

    def __init__(
        self, downscale_factor: int, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__(downscale_factor=downscale_factor, data_format=data_format)

    def forward(self, x: Tensor) -> Tensor:
        return F.pixel_unshuffle(x, *self._settings())


class ChannelShuffle(Configured):
    """Interleaves groups of channels."""

    def __init__(self, groups: int, data_format: str = "NCHW", name: str | None = None) -> None:
        super().__init__(groups=groups, data_format=data_format)

    def forward(self, x: Tensor) -> Tensor:
        return F.channel_shuffle(x, *self._settings())


class Unfold(Configured):
    """Turns each window of images into a column."""

    def __init__(
        self,
        kernel_sizes: Size,
        dilations: Size = 1,
        paddings: Size = 0,
        strides: Size = 1,
        name: str | None = None,
    ) -> None:
        super().__init__(
            kernel_sizes=kernel_sizes, strides=strides, paddings=paddings, dilations=dilations
        )

    def forward(self, x: Tensor) -> Tensor:
        return F.unfold(x, *self._settings())


class Fold(Configured):
    """Adds columns into their windows of images."""

    def __init__(
        self,
        output_sizes: Size,
        kernel_sizes: Size,
        dilations: Size = 1,
        paddings: Size = 0,
        strides: Size = 1,
        name: str | None = None,
    ) -> None:
        super().__init__(
            output_sizes=output_sizes,
            kernel_sizes=kernel_sizes,
            strides=strides,
            paddings=paddings,
            dilations=dilations,
        )

    def forward(self, x: Tensor) -> Tensor:
        return F.fold(x, *self._settings())
