"""Normalisation as layers."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from sampan.device.places import PlaceLike
from sampan.framework.checks import checked_count
from sampan.framework.dtype import DType, DTypeLike, as_dtype
from sampan.nn import functional as F
from sampan.nn.functional.norm import spectral_norm_step
from sampan.nn.initializer import Constant, Normal
from sampan.nn.layer.configured import Configured
from sampan.nn.layer.layers import Layer
from sampan.nn.parameter import AttrLike, ParamAttr
from sampan.tensor.arguments import Integers, integers, op_error
from sampan.tensor.tensor import Tensor


def _affine(
    layer: Layer,
    size: int,
    weight_attr: AttrLike,
    bias_attr: AttrLike,
    device: PlaceLike | None = None,
) -> tuple[Any, Any]:
    return (
        layer.create_parameter([size], weight_attr, None, False, Constant(1.0), device),
        layer.create_parameter([size], bias_attr, is_bias=True, device=device),
    )


def _check_rank(op: str, input: Tensor, ranks: Sequence[int]) -> None:
    if input.ndim not in ranks:
        problem = f"the input must have {' or '.join(map(str, ranks))} axes, not {input.ndim}"
        raise op_error(op, problem, input=input)


def activation_named(owner: str, name: str) -> Callable[[Tensor], Tensor]:
    """Return the function of `functional` that has this name."""
    if name not in F.__all__:
        raise ValueError(f"{owner}: nn.functional has no activation {name!r}")
    function: Callable[[Tensor], Tensor] = getattr(F, name)
    return function


def _wide(dtype: DTypeLike | None) -> DType:
    return DType.float64 if as_dtype(dtype) is DType.float64 else DType.float32


class _BatchNormBase(Layer):
    _ranks: Sequence[int] = range(2, 6)
    _stays_wide = True

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-5,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCHW",
        use_global_stats: bool | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=_wide(None))
        shape = [num_features]
        self.weight, self.bias = _affine(self, num_features, weight_attr, bias_attr)
        self._mean = self.create_parameter(shape, ParamAttr(None, Constant(0.0), trainable=False))
        self._variance = self.create_parameter(
            shape, ParamAttr(None, Constant(1.0), trainable=False)
        )
        self._momentum = momentum
        self._epsilon = epsilon
        self._data_format = data_format
        self._use_global_stats = use_global_stats

    def forward(self, input: Tensor) -> Tensor:
        _check_rank("batch_norm", input, self._ranks)
        state = self._mean, self._variance, self.weight, self.bias
        return F.batch_norm(
            input,
            *state,
            self.training,
            self._momentum,
            self._epsilon,
            self._data_format,
            self._use_global_stats,
        )

    def extra_repr(self) -> str:
        return f"{self._mean.size}, momentum={self._momentum}, epsilon={self._epsilon}"


class BatchNorm1D(_BatchNormBase):
    """Normalises each channel of [N, C] or [N, C, L]. See `functional.batch_norm`."""

    _ranks = (2, 3)


class BatchNorm2D(_BatchNormBase):
    """Normalises each channel of [N, C, H, W]. See `functional.batch_norm`."""

    _ranks = (4,)


class BatchNorm3D(_BatchNormBase):
    """Normalises each channel of [N, C, D, H, W]. See `functional.batch_norm`."""

    _ranks = (5,)


class BatchNorm(_BatchNormBase):
    """The older batch norm, for 2 to 5 axes, followed by the function of `functional` named `act`.

    `is_test` or `use_global_stats` always uses the running statistics, and `trainable_statistics`
    never does.
    """

    def __init__(
        self,
        num_channels: int,
        act: str | None = None,
        is_test: bool = False,
        momentum: float = 0.9,
        epsilon: float = 1e-5,
        param_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        dtype: DTypeLike = "float32",
        data_layout: str = "NCHW",
        in_place: bool = False,
        moving_mean_name: str | None = None,
        moving_variance_name: str | None = None,
        do_model_average_for_mean_and_var: bool = True,
        use_global_stats: bool = False,
        trainable_statistics: bool = False,
    ) -> None:
        if in_place:
            raise ValueError("BatchNorm: in_place is not supported; a step reuses memory by itself")
        uses_running = use_global_stats or (not trainable_statistics and (is_test or None))
        super().__init__(
            num_channels, momentum, epsilon, param_attr, bias_attr, data_layout, uses_running
        )
        self.astype(_wide(dtype))
        self._act = None if act is None else activation_named("BatchNorm", act)
        for running, name in (self._mean, moving_mean_name), (self._variance, moving_variance_name):
            running.name = name or running.name
            running.do_model_average = do_model_average_for_mean_and_var

    def forward(self, input: Tensor) -> Tensor:
        normalised = super().forward(input)
        return normalised if self._act is None else self._act(normalised)


class SyncBatchNorm(_BatchNormBase):
    """Batch norm over the batches of all processes, for 2 to 5 axes. There is one process."""

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-5,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(num_features, momentum, epsilon, weight_attr, bias_attr, data_format)

    @classmethod
    def convert_sync_batchnorm(cls, layer: Layer) -> Layer:
        """Change each `BatchNorm1D`, 2D and 3D of a network to this class, and return it."""
        for each in layer.sublayers(include_self=True):
            if type(each) in (BatchNorm1D, BatchNorm2D, BatchNorm3D):
                each.__class__ = cls
        return layer


class LayerNorm(Layer):
    """Normalises the last axes of each sample. Its weight is flat. See `functional.layer_norm`."""

    def __init__(
        self,
        normalized_shape: Integers,
        epsilon: float = 1e-5,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        name: str | None = None,
        *,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: PlaceLike | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__(dtype=dtype)
        self._normalized_shape = integers(normalized_shape)
        self._epsilon = epsilon
        self.weight, self.bias = _affine(
            self,
            math.prod(self._normalized_shape),
            weight_attr if elementwise_affine else False,
            bias_attr if elementwise_affine and bias else False,
            device,
        )

    def forward(self, input: Tensor) -> Tensor:
        return F.layer_norm(input, self._normalized_shape, self.weight, self.bias, self._epsilon)

    def extra_repr(self) -> str:
        return f"{self._normalized_shape}, epsilon={self._epsilon}"


class GroupNorm(Layer):
    """Normalises each group of channels in each sample. See `functional.group_norm`."""

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        epsilon: float = 1e-5,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCHW",
        name: str | None = None,
        *,
        affine: bool = True,
        device: PlaceLike | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__(dtype=dtype)
        if num_groups < 1 or num_channels % num_groups:
            raise ValueError(f"GroupNorm: {num_channels} channels do not make {num_groups} groups")
        self._num_groups = num_groups
        self._num_channels = num_channels
        self._epsilon = epsilon
        self._data_format = data_format
        attrs = (weight_attr, bias_attr) if affine else (False, False)
        self.weight, self.bias = _affine(self, num_channels, *attrs, device)

    def forward(self, input: Tensor) -> Tensor:
        return F.group_norm(
            input, self._num_groups, self._epsilon, self.weight, self.bias, self._data_format
        )

    def extra_repr(self) -> str:
        return f"{self._num_groups}, {self._num_channels}, epsilon={self._epsilon}"


class _InstanceNorm(Layer):
    _ranks: Sequence[int]

    def __init__(
        self,
        num_features: int,
        epsilon: float = 1e-5,
        momentum: float = 0.9,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._num_features = num_features
        self._epsilon = epsilon
        self._momentum = momentum
        self._data_format = data_format
        self.scale, self.bias = _affine(self, num_features, weight_attr, bias_attr)

    def forward(self, input: Tensor) -> Tensor:
        _check_rank("instance_norm", input, self._ranks)
        settings = self._momentum, self._epsilon, self._data_format
        return F.instance_norm(input, None, None, self.scale, self.bias, True, *settings)

    def extra_repr(self) -> str:
        return f"{self._num_features}, epsilon={self._epsilon}"


class InstanceNorm1D(_InstanceNorm):
    """Normalises each channel of each sample of [N, C, L]. It keeps no running statistics."""

    _ranks = (2, 3)


class InstanceNorm2D(_InstanceNorm):
    """Normalises each channel of each sample of [N, C, H, W]. It keeps no running statistics."""

    _ranks = (4,)


class InstanceNorm3D(_InstanceNorm):
    """Normalises each channel of each sample of [N, C, D, H, W]. It keeps no running statistics."""

    _ranks = (5,)


class LocalResponseNorm(Configured):
    """Damps each value by those of nearby channels. See `functional.local_response_norm`."""

    def __init__(
        self,
        size: int,
        alpha: float = 1e-4,
        beta: float = 0.75,
        k: float = 1.0,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(size=size, alpha=alpha, beta=beta, k=k, data_format=data_format)

    def forward(self, input: Tensor) -> Tensor:
        return F.local_response_norm(input, *self._settings())


class SpectralNorm(Layer):
    """Divides a weight by its largest singular value, as a matrix whose rows lie along `dim`.

    Each call does `power_iters` steps of power iteration, from where the last in training ended.
    """

    def __init__(
        self,
        weight_shape: Sequence[int],
        dim: int = 0,
        power_iters: int = 1,
        eps: float = 1e-12,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(dtype=dtype)
        shape = integers(weight_shape)
        if not -len(shape) <= dim < len(shape) or min(shape) < 1:
            raise ValueError(f"SpectralNorm: a weight {shape} has no rows along axis {dim}")
        self._dim = dim
        self._power_iters = checked_count("power_iters", power_iters, 0)
        self._eps = eps
        draws = ParamAttr(initializer=Normal(), trainable=False)
        self.weight_u = self.create_parameter([shape[dim]], draws)
        self.weight_v = self.create_parameter([math.prod(shape) // shape[dim]], draws)

    def forward(self, x: Tensor) -> Tensor:
        settings = self._dim, self._power_iters, self._eps
        return spectral_norm_step(x, self.weight_u, self.weight_v, *settings, self.training)
