"""Borders as layers. `functional.pad` describes the arguments, and one integer pads every side."""

from sampan.framework.checks import check_choice
from sampan.nn.functional.padding import MODES, pad
from sampan.nn.layer.layers import Layer
from sampan.tensor.arguments import Integers, integers
from sampan.tensor.tensor import Tensor


class _Pad(Layer):
    def __init__(
        self, axes: int, padding: Integers, mode: str, value: float, data_format: str
    ) -> None:
        super().__init__()
        check_choice("mode", mode, *MODES)
        self.padding = [padding] * 2 * axes if isinstance(padding, int) else integers(padding)
        self.mode = mode
        self.value = value
        self.data_format = data_format

    def forward(self, x: Tensor) -> Tensor:
        return pad(x, self.padding, self.mode, self.value, self.data_format)

    def extra_repr(self) -> str:
        names = ("padding", "mode", "value", "data_format")
        return ", ".join(f"{name}={getattr(self, name)}" for name in names)


class Pad1D(_Pad):
    """Pads sequences in any mode."""

    def __init__(
        self,
        padding: Integers,
        mode: str = "constant",
        value: float = 0.0,
        data_format: str = "NCL",
        name: str | None = None,
    ) -> None:
        super().__init__(1, padding, mode, value, data_format)


class Pad2D(_Pad):
    """Pads images in any mode."""

    def __init__(
        self,
        padding: Integers,
        mode: str = "constant",
        value: float = 0.0,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(2, padding, mode, value, data_format)


class Pad3D(_Pad):
    """Pads volumes in any mode."""

    def __init__(
        self,
        padding: Integers,
        mode: str = "constant",
        value: float = 0.0,
        data_format: str = "NCDHW",
        name: str | None = None,
    ) -> None:
        super().__init__(3, padding, mode, value, data_format)


class ZeroPad1D(_Pad):
    """Pads sequences with zeros."""

    def __init__(
        self, padding: Integers, data_format: str = "NCL", name: str | None = None
    ) -> None:
        super().__init__(1, padding, "constant", 0.0, data_format)


class ZeroPad2D(_Pad):
    """Pads images with zeros."""

    def __init__(
        self, padding: Integers, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__(2, padding, "constant", 0.0, data_format)


class ZeroPad3D(_Pad):
    """Pads volumes with zeros."""

    def __init__(
        self, padding: Integers, data_format: str = "NCDHW", name: str | None = None
    ) -> None:
        super().__init__(3, padding, "constant", 0.0, data_format)


class ConstantPad1D(_Pad):
    """Pads sequences with one value."""

    def __init__(
        self, padding: Integers, value: float, data_format: str = "NCL", name: str | None = None
    ) -> None:
        super().__init__(1, padding, "constant", value, data_format)


class ConstantPad2D(_Pad):
    """Pads images with one value."""

    def __init__(
        self, padding: Integers, value: float, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__(2, padding, "constant", value, data_format)


class ConstantPad3D(_Pad):
    """Pads volumes with one value."""

    def __init__(
        self, padding: Integers, value: float, data_format: str = "NCDHW", name: str | None = None
    ) -> None:
        super().__init__(3, padding, "constant", value, data_format)


class ReflectionPad1D(_Pad):
    """Pads sequences with their mirror image, without the edge."""

    def __init__(
        self, padding: Integers, data_format: str = "NCL", name: str | None = None
    ) -> None:
        super().__init__(1, padding, "reflect", 0.0, data_format)


class ReflectionPad2D(_Pad):
    """Pads images with their mirror image, without the edge."""

    def __init__(
        self, padding: Integers, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__(2, padding, "reflect", 0.0, data_format)


class ReflectionPad3D(_Pad):
    """Pads volumes with their mirror image, without the edge."""

    def __init__(
        self, padding: Integers, data_format: str = "NCDHW", name: str | None = None
    ) -> None:
        super().__init__(3, padding, "reflect", 0.0, data_format)


class ReplicationPad1D(_Pad):
    """Pads sequences with copies of the edge."""

    def __init__(
        self, padding: Integers, data_format: str = "NCL", name: str | None = None
    ) -> None:
        super().__init__(1, padding, "replicate", 0.0, data_format)


class ReplicationPad2D(_Pad):
    """Pads images with copies of the edge."""

    def __init__(
        self, padding: Integers, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__(2, padding, "replicate", 0.0, data_format)


class ReplicationPad3D(_Pad):
    """Pads volumes with copies of the edge."""

    def __init__(
        self, padding: Integers, data_format: str = "NCDHW", name: str | None = None
    ) -> None:
        super().__init__(3, padding, "replicate", 0.0, data_format)


class CircularPad1D(_Pad):
    """Pads sequences with what lies at the other end."""

    def __init__(
        self, padding: Integers, data_format: str = "NCL", name: str | None = None
    ) -> None:
        super().__init__(1, padding, "circular", 0.0, data_format)


class CircularPad2D(_Pad):
    """Pads images with what lies at the other end."""

    def __init__(
        self, padding: Integers, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__(2, padding, "circular", 0.0, data_format)


class CircularPad3D(_Pad):
    """Pads volumes with what lies at the other end."""

    def __init__(
        self, padding: Integers, data_format: str = "NCDHW", name: str | None = None
    ) -> None:
        super().__init__(3, padding, "circular", 0.0, data_format)
