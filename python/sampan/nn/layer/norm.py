"""Batch normalisation as layers."""

from sampan.framework.dtype import get_default_dtype
from sampan.nn import functional as F
from sampan.nn.initializer import Constant
from sampan.nn.layer.layers import Layer
from sampan.nn.parameter import AttrLike, ParamAttr
from sampan.tensor.arguments import op_error
from sampan.tensor.tensor import Tensor


class _BatchNorm(Layer):
    _ranks: tuple[int, ...]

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
        super().__init__(dtype="float64" if get_default_dtype() == "float64" else "float32")
        shape = [num_features]
        self.weight = self.create_parameter(shape, weight_attr, default_initializer=Constant(1.0))
        self.bias = self.create_parameter(shape, bias_attr, is_bias=True)
        self._mean = self.create_parameter(shape, ParamAttr(None, Constant(0.0), trainable=False))
        self._variance = self.create_parameter(
            shape, ParamAttr(None, Constant(1.0), trainable=False)
        )
        self._momentum = momentum
        self._epsilon = epsilon
        self._data_format = data_format
        self._use_global_stats = use_global_stats

    def forward(self, input: Tensor) -> Tensor:
        if input.ndim not in self._ranks:
            problem = (
                f"the input must have {' or '.join(map(str, self._ranks))} axes, not {input.ndim}"
            )
            raise op_error("batch_norm", problem, input=input)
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


class BatchNorm1D(_BatchNorm):
    """Normalises each channel of [N, C] or [N, C, L]. See `functional.batch_norm`."""

    _ranks = (2, 3)


class BatchNorm2D(_BatchNorm):
    """Normalises each channel of [N, C, H, W]. See `functional.batch_norm`."""

    _ranks = (4,)
