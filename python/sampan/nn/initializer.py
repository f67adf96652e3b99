"""First values for parameters. Pass one through `ParamAttr`, or call it on a parameter."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from sampan.device.places import beside
from sampan.framework.checks import checked_count
from sampan.framework.dtype import DType
from sampan.framework.random import draw_seed
from sampan.tensor.creation import full, to_tensor
from sampan.tensor.decompositions import qr
from sampan.tensor.random import randn, uniform
from sampan.tensor.tensor import Tensor

__all__ = [
    "Assign",
    "Bilinear",
    "Constant",
    "Dirac",
    "Initializer",
    "KaimingNormal",
    "KaimingUniform",
    "Normal",
    "Orthogonal",
    "TruncatedNormal",
    "Uniform",
    "XavierNormal",
    "XavierUniform",
    "calculate_gain",
    "set_global_initializer",
]


class Initializer:
    """The base class. A subclass supplies `values`."""

    def values(self, shape: list[int], dtype: DType) -> Tensor:
        """Return a new tensor for a parameter of this shape and type."""
        raise NotImplementedError(f"{type(self).__name__} must define values(shape, dtype)")

    def __call__(self, param: Tensor) -> None:
        with beside(param):
            param.set_value(self.values(param.shape, param.dtype))


@dataclass
class Constant(Initializer):
    """One value everywhere."""

    value: float = 0.0

    def values(self, shape: list[int], dtype: DType) -> Tensor:
        return full(shape, self.value, dtype)


@dataclass
class Assign(Initializer):
    """The given array, list or tensor."""

    value: Any
    name: str | None = None

    def values(self, shape: list[int], dtype: DType) -> Tensor:
        return to_tensor(self.value, dtype)


@dataclass
class Uniform(Initializer):
    """Even draws between `low` and `high`."""

    low: float = -1.0
    high: float = 1.0
    name: str | None = None

    def values(self, shape: list[int], dtype: DType) -> Tensor:
        return uniform(shape, dtype, self.low, self.high)


@dataclass
class Normal(Initializer):
    """Normal draws."""

    mean: float = 0.0
    std: float = 1.0
    name: str | None = None

    def values(self, shape: list[int], dtype: DType) -> Tensor:
        return randn(shape, dtype).scale(self.std, self.mean)


@dataclass
class TruncatedNormal(Initializer):
    """Normal draws that lie between the values `a` and `b`."""

    mean: float = 0.0
    std: float = 1.0
    a: float = -2.0
    b: float = 2.0
    name: str | None = None

    def values(self, shape: list[int], dtype: DType) -> Tensor:
        if not self.std > 0:
            raise ValueError(f"TruncatedNormal: std must be positive, not {self.std}")
        low, high = (math.erf((end - self.mean) / self.std / 2**0.5) for end in (self.a, self.b))
        if not high - low > 2e-3:
            raise ValueError(f"{self} keeps under a thousandth of its draws; widen a and b")
        generator = np.random.default_rng(draw_seed())
        values = np.empty(math.prod(shape))
        unset = np.arange(values.size)
        while unset.size:
            values[unset] = generator.normal(self.mean, self.std, unset.size)
            unset = unset[(values[unset] < self.a) | (values[unset] > self.b)]
        return to_tensor(values.reshape(shape), dtype)


def _fans(shape: list[int]) -> tuple[int, int]:
    """A matrix is [in, out], and a convolution's weight [out, in, ...]."""
    if len(shape) < 2:
        return math.prod(shape), math.prod(shape)
    if len(shape) == 2:
        return shape[0], shape[1]
    return shape[1] * math.prod(shape[2:]), shape[0] * math.prod(shape[2:])


class _Scaled(Initializer):
    """Draws around zero, with a spread that depends on the shape."""

    _is_uniform = False

    def _std(self, fan_in: int, fan_out: int) -> float:
        raise NotImplementedError

    def values(self, shape: list[int], dtype: DType) -> Tensor:
        std = self._std(*(max(fan, 1) for fan in _fans(shape)))
        draws = Uniform(-(3**0.5) * std, 3**0.5 * std) if self._is_uniform else Normal(0.0, std)
        return draws.values(shape, dtype)


@dataclass
class XavierNormal(_Scaled):
    """Normal draws with the variance gain^2 * 2 / (fan_in + fan_out)."""

    fan_in: float | None = None
    fan_out: float | None = None
    gain: float = 1.0
    name: str | None = None

    def _std(self, fan_in: int, fan_out: int) -> float:
        return self.gain * math.sqrt(2 / ((self.fan_in or fan_in) + (self.fan_out or fan_out)))


class XavierUniform(XavierNormal):
    """Even draws with the variance of XavierNormal. It is the default for weights."""

    _is_uniform = True


@dataclass
class KaimingNormal(_Scaled):
    """Normal draws with the variance gain^2 / fan, where the gain is the nonlinearity's."""

    fan_in: float | None = None
    negative_slope: float = 0.0
    nonlinearity: str = "relu"
    mode: str = "fan_in"

    def _std(self, fan_in: int, fan_out: int) -> float:
        if self.mode not in ("fan_in", "fan_out"):
            raise ValueError(f"mode must be 'fan_in' or 'fan_out', not {self.mode!r}")
        fan = self.fan_in or (fan_in if self.mode == "fan_in" else fan_out)
        return calculate_gain(self.nonlinearity, self.negative_slope) / math.sqrt(fan)


class KaimingUniform(KaimingNormal):
    """Even draws with the variance of KaimingNormal."""

    _is_uniform = True


@dataclass
class Orthogonal(Initializer):
    """A random matrix with orthonormal rows or columns, times `gain`. Later axes count as one."""

    gain: float = 1.0
    name: str | None = None

    def values(self, shape: list[int], dtype: DType) -> Tensor:
        if len(shape) < 2:
            raise ValueError(f"Orthogonal: the parameter needs at least 2 axes, not {shape}")
        sides = shape[0], math.prod(shape[1:])
        q, r = qr(randn(sorted(sides, reverse=True), DType.float64))
        # Without the signs, the draw would not be even over all such matrices.
        tall: Tensor = q * r.diagonal().sign() * self.gain
        return (tall.T if sides[0] < sides[1] else tall).reshape(shape).astype(dtype)


@dataclass
class Dirac(Initializer):
    """A convolution's weight that passes each input channel on, in each of `groups`."""

    groups: int = 1
    name: str | None = None

    def values(self, shape: list[int], dtype: DType) -> Tensor:
        groups = checked_count("groups", self.groups)
        if len(shape) not in (3, 4, 5) or shape[0] % groups:
            raise ValueError(f"Dirac: {shape} is not a convolution's weight in {groups} groups")
        values = np.zeros(shape)
        middle: Any = (..., *(size // 2 for size in shape[2:]))
        values[middle] = np.tile(np.eye(shape[0] // groups, shape[1]), (groups, 1))
        return to_tensor(values, dtype)


@dataclass
class Bilinear(Initializer):
    """The kernel with which a transposed convolution upsamples bilinearly, for every channel."""

    def values(self, shape: list[int], dtype: DType) -> Tensor:
        if len(shape) != 4 or shape[2] != shape[3]:
            raise ValueError(f"Bilinear: the weight must be [in, out, size, size], not {shape}")
        size = shape[3]
        tent = 1 - np.abs(np.arange(size) - (size - 1) / 2) / ((size + 1) // 2)
        return to_tensor(np.tile(np.outer(tent, tent), (*shape[:2], 1, 1)), dtype)


_global: list[Initializer | None] = [None, None]


def set_global_initializer(
    weight_init: Initializer | None, bias_init: Initializer | None = None
) -> None:
    """Replace every layer's default initialisers from now on, a norm's too. None restores them.

    An initialiser in a `ParamAttr` still comes first.
    """
    for given in weight_init, bias_init:
        if not isinstance(given, Initializer | None):
            raise TypeError(f"set_global_initializer: expected an initializer, not {given!r}")
    _global[:] = weight_init, bias_init


def global_initializer(is_bias: bool) -> Initializer | None:
    """Return what `set_global_initializer` chose for a bias or a weight."""
    return _global[bool(is_bias)]


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """Return the factor that makes up for a nonlinearity. `param` is leaky ReLU's slope."""
    slope = 0.01 if param is None else param
    gains = {
        **dict.fromkeys(("linear", "conv1d", "conv2d", "conv3d", "sigmoid"), 1.0),
        **dict.fromkeys(("conv1d_transpose", "conv2d_transpose", "conv3d_transpose"), 1.0),
        "tanh": 5 / 3,
        "relu": math.sqrt(2),
        "leaky_relu": math.sqrt(2 / (1 + slope**2)),
        "selu": 3 / 4,
    }
    if nonlinearity not in gains:
        raise ValueError(f"no gain is known for {nonlinearity!r}; choose from {', '.join(gains)}")
    return gains[nonlinearity]
