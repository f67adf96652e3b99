"""Activations as layers."""

from sampan.nn import functional as F
from sampan.nn.initializer import Constant
from sampan.nn.layer.configured import Configured
from sampan.nn.layer.layers import Layer
from sampan.nn.parameter import AttrLike
from sampan.tensor.arguments import op_error
from sampan.tensor.tensor import Tensor


class _Fixed(Layer):
    """An activation without settings."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__()


class ReLU(_Fixed):
    """max(x, 0)."""

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(x)


class ReLU6(_Fixed):
    """x limited to [0, 6]."""

    def forward(self, x: Tensor) -> Tensor:
        return F.relu6(x)


class Sigmoid(_Fixed):
    """1 / (1 + exp(-x))."""

    def forward(self, x: Tensor) -> Tensor:
        return F.sigmoid(x)


class Tanh(_Fixed):
    """The hyperbolic tangent."""

    def forward(self, x: Tensor) -> Tensor:
        return F.tanh(x)


class Silu(Configured):
    """x * sigmoid(x)."""

    def __init__(self, inplace: bool = False, name: str | None = None) -> None:
        super().__init__(inplace=inplace)

    def forward(self, x: Tensor) -> Tensor:
        return F.silu(x, *self._settings())


class Swish(_Fixed):
    """x * sigmoid(x)."""

    def forward(self, x: Tensor) -> Tensor:
        return F.swish(x)


class Mish(_Fixed):
    """x * tanh(softplus(x))."""

    def forward(self, x: Tensor) -> Tensor:
        return F.mish(x)


class LogSigmoid(_Fixed):
    """The logarithm of Sigmoid."""

    def forward(self, x: Tensor) -> Tensor:
        return F.log_sigmoid(x)


class Softsign(_Fixed):
    """x / (1 + abs(x))."""

    def forward(self, x: Tensor) -> Tensor:
        return F.softsign(x)


class Tanhshrink(_Fixed):
    """x - tanh(x)."""

    def forward(self, x: Tensor) -> Tensor:
        return F.tanhshrink(x)


class Hardswish(_Fixed):
    """x * relu6(x + 3) / 6."""

    def forward(self, x: Tensor) -> Tensor:
        return F.hardswish(x)


class Hardsigmoid(_Fixed):
    """x / 6 + 0.5, limited to [0, 1]."""

    def forward(self, x: Tensor) -> Tensor:
        return F.hardsigmoid(x)


class LeakyReLU(Configured):
    """x where it is positive, and x * negative_slope elsewhere."""

    def __init__(self, negative_slope: float = 0.01, name: str | None = None) -> None:
        super().__init__(negative_slope=negative_slope)

    def forward(self, x: Tensor) -> Tensor:
        return F.leaky_relu(x, *self._settings())


class PReLU(Layer):
    """x where it is positive, and elsewhere x times a learnt slope, or one for each channel."""

    def __init__(
        self,
        num_parameters: int = 1,
        init: float = 0.25,
        weight_attr: AttrLike = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__()
        if weight_attr is False:
            raise ValueError("PReLU needs its slopes, so weight_attr cannot be False")
        self.data_format = data_format
        # The name is Paddle's key in a state dict.
        self._weight = self.create_parameter(
            [num_parameters], weight_attr, default_initializer=Constant(init)
        )

    def forward(self, x: Tensor) -> Tensor:
        return F.prelu(x, self._weight, self.data_format)


class RReLU(Configured):
    """LeakyReLU with random slopes in training, and with their mean in evaluation."""

    def __init__(self, lower: float = 1 / 8, upper: float = 1 / 3, name: str | None = None) -> None:
        super().__init__(lower=lower, upper=upper)

    def forward(self, x: Tensor) -> Tensor:
        lower, upper = self._settings()
        return F.rrelu(x, lower, upper, self.training)


class ThresholdedReLU(Configured):
    """x where it is above the threshold, and `value` elsewhere."""

    def __init__(self, threshold: float = 1.0, value: float = 0.0, name: str | None = None) -> None:
        super().__init__(threshold=threshold, value=value)

    def forward(self, x: Tensor) -> Tensor:
        return F.thresholded_relu(x, *self._settings())


class ELU(Configured):
    """x where it is positive, and alpha * (exp(x) - 1) elsewhere."""

    def __init__(self, alpha: float = 1.0, name: str | None = None) -> None:
        super().__init__(alpha=alpha)

    def forward(self, x: Tensor) -> Tensor:
        return F.elu(x, *self._settings())


class CELU(Configured):
    """x where it is positive, and alpha * (exp(x / alpha) - 1) elsewhere."""

    def __init__(self, alpha: float = 1.0, name: str | None = None) -> None:
        super().__init__(alpha=alpha)

    def forward(self, x: Tensor) -> Tensor:
        return F.celu(x, *self._settings())


class SELU(Configured):
    """ELU times a scale."""

    def __init__(
        self,
        scale: float = 1.0507009873554805,
        alpha: float = 1.6732632423543772,
        name: str | None = None,
    ) -> None:
        super().__init__(scale=scale, alpha=alpha)

    def forward(self, x: Tensor) -> Tensor:
        return F.selu(x, *self._settings())


class Softplus(Configured):
    """log(1 + exp(beta * x)) / beta, or x where beta * x is above the threshold."""

    def __init__(self, beta: float = 1, threshold: float = 20, name: str | None = None) -> None:
        super().__init__(beta=beta, threshold=threshold)

    def forward(self, x: Tensor) -> Tensor:
        return F.softplus(x, *self._settings())


class Hardtanh(Configured):
    """x limited to [min, max]."""

    def __init__(self, min: float = -1.0, max: float = 1.0, name: str | None = None) -> None:
        super().__init__(min=min, max=max)

    def forward(self, x: Tensor) -> Tensor:
        return F.hardtanh(x, *self._settings())


class Hardshrink(Configured):
    """Zero where the magnitude of x is below the threshold, and x elsewhere."""

    def __init__(self, threshold: float = 0.5, name: str | None = None) -> None:
        super().__init__(threshold=threshold)

    def forward(self, x: Tensor) -> Tensor:
        return F.hardshrink(x, *self._settings())


class Softshrink(Configured):
    """Moves x towards zero by the threshold, but not past it."""

    def __init__(self, threshold: float = 0.5, name: str | None = None) -> None:
        super().__init__(threshold=threshold)

    def forward(self, x: Tensor) -> Tensor:
        return F.softshrink(x, *self._settings())


class GLU(Configured):
    """The first half of x along an axis, times the sigmoid of the second."""

    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__(axis=axis)

    def forward(self, x: Tensor) -> Tensor:
        return F.glu(x, *self._settings())


class Maxout(Configured):
    """The largest of each run of `groups` channels."""

    def __init__(self, groups: int, axis: int = 1, name: str | None = None) -> None:
        super().__init__(groups=groups, axis=axis)

    def forward(self, x: Tensor) -> Tensor:
        return F.maxout(x, *self._settings())


class GELU(Configured):
    """x times the normal distribution function of x."""

    def __init__(self, approximate: bool | str = False, name: str | None = None) -> None:
        super().__init__(approximate=approximate)

    def forward(self, x: Tensor) -> Tensor:
        return F.gelu(x, *self._settings())


class Softmax(Configured):
    """Turns scores into probabilities along an axis."""

    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__(axis=axis)

    def forward(self, x: Tensor) -> Tensor:
        return F.softmax(x, *self._settings())


class Softmax2D(_Fixed):
    """Softmax over the channels of each pixel, for [C, H, W] or [N, C, H, W]."""

    def forward(self, x: Tensor) -> Tensor:
        if x.ndim not in (3, 4):
            raise op_error("Softmax2D", "expected 3 or 4 axes", x=x)
        return F.softmax(x, -3)


class LogSoftmax(Configured):
    """The logarithm of Softmax."""

    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__(axis=axis)

    def forward(self, x: Tensor) -> Tensor:
        return F.log_softmax(x, *self._settings())
