"""Pooling as layers. The functions of the same names describe the arguments."""

from typing import Any

from sampan.nn import functional as F
from sampan.nn.functional.pooling import OutputSize
from sampan.nn.functional.window import Padding, Size
from sampan.nn.layer.configured import Configured
from sampan.tensor.arguments import Integers
from sampan.tensor.tensor import Tensor


class MaxPool1D(Configured):
    """The maximum of each window of lines."""

    def __init__(
        self,
        kernel_size: Size,
        stride: Size | None = None,
        padding: Padding = 0,
        return_mask: bool = False,
        ceil_mode: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(
            kernel_size=kernel_size,
            stride=stride,
            padding=padding,
            return_mask=return_mask,
            ceil_mode=ceil_mode,
        )

    def forward(self, x: Tensor) -> Any:
        return F.max_pool1d(x, *self._settings())


class MaxPool2D(Configured):
    """The maximum of each window of images."""

    def __init__(
        self,
        kernel_size: Size,
        stride: Size | None = None,
        padding: Padding = 0,
        return_mask: bool = False,
        ceil_mode: bool = False,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(
            kernel_size=kernel_size,
            stride=stride,
            padding=padding,
            return_mask=return_mask,
            ceil_mode=ceil_mode,
            data_format=data_format,
        )

    def forward(self, x: Tensor) -> Any:
        return F.max_pool2d(x, *self._settings())


class MaxPool3D(Configured):
    """The maximum of each window of volumes."""

    def __init__(
        self,
        kernel_size: Size,
        stride: Size | None = None,
        padding: Padding = 0,
        return_mask: bool = False,
        ceil_mode: bool = False,
        data_format: str = "NCDHW",
        name: str | None = None,
    ) -> None:
        super().__init__(
            kernel_size=kernel_size,
            stride=stride,
            padding=padding,
            return_mask=return_mask,
            ceil_mode=ceil_mode,
            data_format=data_format,
        )

    def forward(self, x: Tensor) -> Any:
        return F.max_pool3d(x, *self._settings())


class AvgPool1D(Configured):
    """The mean of each window of lines."""

    def __init__(
        self,
        kernel_size: Size,
        stride: Size | None = None,
        padding: Padding = 0,
        exclusive: bool = True,
        ceil_mode: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(
            kernel_size=kernel_size,
            stride=stride,
            padding=padding,
            exclusive=exclusive,
            ceil_mode=ceil_mode,
        )

    def forward(self, x: Tensor) -> Tensor:
        return F.avg_pool1d(x, *self._settings())


class AvgPool2D(Configured):
    """The mean of each window of images."""

    def __init__(
        self,
        kernel_size: Size,
        stride: Size | None = None,
        padding: Padding = 0,
        ceil_mode: bool = False,
        exclusive: bool = True,
        divisor_override: float | None = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(
            kernel_size=kernel_size,
            stride=stride,
            padding=padding,
            ceil_mode=ceil_mode,
            exclusive=exclusive,
            divisor_override=divisor_override,
            data_format=data_format,
        )

    def forward(self, x: Tensor) -> Tensor:
        return F.avg_pool2d(x, *self._settings())


class AvgPool3D(Configured):
    """The mean of each window of volumes."""

    def __init__(
        self,
        kernel_size: Size,
        stride: Size | None = None,
        padding: Padding = 0,
        ceil_mode: bool = False,
        exclusive: bool = True,
        divisor_override: float | None = None,
        data_format: str = "NCDHW",
        name: str | None = None,
    ) -> None:
        super().__init__(
            kernel_size=kernel_size,
            stride=stride,
            padding=padding,
            ceil_mode=ceil_mode,
            exclusive=exclusive,
            divisor_override=divisor_override,
            data_format=data_format,
        )

    def forward(self, x: Tensor) -> Tensor:
        return F.avg_pool3d(x, *self._settings())


class AdaptiveAvgPool1D(Configured):
    """Averages lines down to a fixed size."""

    def __init__(self, output_size: OutputSize, name: str | None = None) -> None:
        super().__init__(output_size=output_size)

    def forward(self, x: Tensor) -> Tensor:
        return F.adaptive_avg_pool1d(x, *self._settings())


class AdaptiveAvgPool2D(Configured):
    """Averages images down to a fixed size."""

    def __init__(
        self, output_size: OutputSize, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__(output_size=output_size, data_format=data_format)

    def forward(self, x: Tensor) -> Tensor:
        return F.adaptive_avg_pool2d(x, *self._settings())


class AdaptiveAvgPool3D(Configured):
    """Averages volumes down to a fixed size."""

    def __init__(
        self, output_size: OutputSize, data_format: str = "NCDHW", name: str | None = None
    ) -> None:
        super().__init__(output_size=output_size, data_format=data_format)

    def forward(self, x: Tensor) -> Tensor:
        return F.adaptive_avg_pool3d(x, *self._settings())


class AdaptiveMaxPool1D(Configured):
    """Takes the maxima of lines down to a fixed size."""

    def __init__(
        self, output_size: OutputSize, return_mask: bool = False, name: str | None = None
    ) -> None:
        super().__init__(output_size=output_size, return_mask=return_mask)

    def forward(self, x: Tensor) -> Any:
        return F.adaptive_max_pool1d(x, *self._settings())


class AdaptiveMaxPool2D(Configured):
    """Takes the maxima of images down to a fixed size."""

    def __init__(
        self, output_size: OutputSize, return_mask: bool = False, name: str | None = None
    ) -> None:
        super().__init__(output_size=output_size, return_mask=return_mask)

    def forward(self, x: Tensor) -> Any:
        return F.adaptive_max_pool2d(x, *self._settings())


class AdaptiveMaxPool3D(Configured):
    """Takes the maxima of volumes down to a fixed size."""

    def __init__(
        self, output_size: OutputSize, return_mask: bool = False, name: str | None = None
    ) -> None:
        super().__init__(output_size=output_size, return_mask=return_mask)

    def forward(self, x: Tensor) -> Any:
        return F.adaptive_max_pool3d(x, *self._settings())


class LPPool1D(Configured):
    """A norm of each window of lines."""

    def __init__(
        self,
        norm_type: float,
        kernel_size: Size,
        stride: Size | None = None,
        padding: Padding = 0,
        ceil_mode: bool = False,
        data_format: str = "NCL",
        name: str | None = None,
    ) -> None:
        super().__init__(
            norm_type=norm_type,
            kernel_size=kernel_size,
            stride=stride,
            padding=padding,
            ceil_mode=ceil_mode,
            data_format=data_format,
        )

    def forward(self, x: Tensor) -> Any:
        return F.lp_pool1d(x, *self._settings())


class LPPool2D(Configured):
    """A norm of each window of images."""

    def __init__(
        self,
        norm_type: float,
        kernel_size: Size,
        stride: Size | None = None,
        padding: Padding = 0,
        ceil_mode: bool = False,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(
            norm_type=norm_type,
            kernel_size=kernel_size,
            stride=stride,
            padding=padding,
            ceil_mode=ceil_mode,
            data_format=data_format,
        )

    def forward(self, x: Tensor) -> Any:
        return F.lp_pool2d(x, *self._settings())


class FractionalMaxPool2D(Configured):
    """Takes the maxima of images down to a fixed size, at uneven steps."""

    def __init__(
        self,
        output_size: OutputSize,
        kernel_size: Size | None = None,
        random_u: float | None = None,
        return_mask: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(
            output_size=output_size,
            kernel_size=kernel_size,
            random_u=random_u,
            return_mask=return_mask,
        )

    def forward(self, x: Tensor) -> Any:
        return F.fractional_max_pool2d(x, *self._settings())


class FractionalMaxPool3D(Configured):
    """Takes the maxima of volumes down to a fixed size, at uneven steps."""

    def __init__(
        self,
        output_size: OutputSize,
        kernel_size: Size | None = None,
        random_u: float | None = None,
        return_mask: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(
            output_size=output_size,
            kernel_size=kernel_size,
            random_u=random_u,
            return_mask=return_mask,
        )

    def forward(self, x: Tensor) -> Any:
        return F.fractional_max_pool3d(x, *self._settings())


class MaxUnPool1D(Configured):
    """Puts values back at the places in the mask of `MaxPool1D`."""

    def __init__(
        self,
        kernel_size: Size,
        stride: Size | None = None,
        padding: Padding = 0,
        data_format: str = "NCL",
        output_size: Integers | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(
            kernel_size=kernel_size,
            stride=stride,
            padding=padding,
            data_format=data_format,
            output_size=output_size,
        )

    def forward(self, x: Tensor, indices: Tensor) -> Tensor:
        return F.max_unpool1d(x, indices, *self._settings())


class MaxUnPool2D(Configured):
    """Puts values back at the places in the mask of `MaxPool2D`."""

    def __init__(
        self,
        kernel_size: Size,
        stride: Size | None = None,
        padding: Padding = 0,
        data_format: str = "NCHW",
        output_size: Integers | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(
            kernel_size=kernel_size,
            stride=stride,
            padding=padding,
            data_format=data_format,
            output_size=output_size,
        )

    def forward(self, x: Tensor, indices: Tensor) -> Tensor:
        return F.max_unpool2d(x, indices, *self._settings())


class MaxUnPool3D(Configured):
    """Puts values back at the places in the mask of `MaxPool3D`."""

    def __init__(
        self,
        kernel_size: Size,
        stride: Size | None = None,
        padding: Padding = 0,
        data_format: str = "NCDHW",
        output_size: Integers | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(
            kernel_size=kernel_size,
            stride=stride,
            padding=padding,
            data_format=data_format,
            output_size=output_size,
        )

    def forward(self, x: Tensor, indices: Tensor) -> Tensor:
        return F.max_unpool3d(x, indices, *self._settings())
