"""The Tensor class."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from math import prod
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from sampan import _engine
from sampan.device.places import Place, beside, place_of
from sampan.framework.dtype import BY_INDEX, DType, DTypeLike, as_dtype
from sampan.framework.limits import bits_of
from sampan.tensor import bitwise, creation, indexing, math, printing, rounding
from sampan.tensor.arguments import Operand, op_error, resolve_axis
from sampan.tensor.methods import Methods
from sampan.utils import dlpack

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Tensor(_engine.TensorBase, Methods):
    """An array of numbers that can record how it was computed. Make one with `to_tensor`."""

    # Makes `array + tensor` a tensor.
    __array_priority__ = 100

    def __new__(cls, data: Any = (), /, *args: Any, **kwargs: Any) -> Self:
        """Share a tensor's elements, or copy an array's. Lists give the default float type."""
        if cls is Tensor and (args or kwargs or isinstance(data, int)):
            raise TypeError("Tensor takes only its data; use to_tensor or zeros")
        if not isinstance(data, _engine.TensorBase):
            data = creation.to_tensor(data, None if hasattr(data, "dtype") else as_dtype(None))
        return super().__new__(cls, data)

    @property
    def strides(self) -> list[int]:
        """The distance in elements between neighbours along each axis."""
        return _engine.strides(self)

    @property
    def place(self) -> Place:
        """The device that holds the elements."""
        return place_of(_engine.is_on_gpu(self))

    @property
    def T(self) -> Tensor:
        """A view with the axes reversed."""
        return _engine.transpose(self, range(self.ndim)[::-1])

    @property
    def mT(self) -> Tensor:
        """A view with the last two axes swapped."""
        if self.ndim < 2:
            raise op_error("mT", "the tensor needs at least two axes", x=self)
        return _engine.transpose(self, [*range(self.ndim - 2), -1, -2])

    @property
    def itemsize(self) -> int:
        """The bytes of one element."""
        return bits_of(self.dtype) // 8

    @property
    def offset(self) -> int:
        """The bytes from the start of the memory that it shares to its first element."""
        return _engine.offset(self) * self.itemsize

    @property
    def is_cuda(self) -> bool:
        """Whether the elements are on the GPU."""
        return _engine.is_on_gpu(self)

    @property
    def inplace_version(self) -> int:
        """The number of in-place writes to the memory that it shares."""
        return _engine.storage_version(self)

    @property
    def data(self) -> Tensor:
        """The elements without the history. Assigning makes a leaf share another's elements."""
        return _engine.detach(self)

    @data.setter
    def data(self, values: Tensor) -> None:
        _engine.share_elements(self, values)

    def dim(self) -> int:
        """Return the number of axes."""
        return self.ndim

    def element_size(self) -> int:
        """Return the bytes of one element."""
        return self.itemsize

    def stride(self, dim: int | None = None) -> Any:
        """Return `strides`, or the one for an axis."""
        return self.strides if dim is None else self.strides[resolve_axis("stride", self, dim)]

    def is_same_shape(self, y: Tensor) -> bool:
        """Return whether the shapes are equal."""
        return self.shape == y.shape

    def is_contiguous(self) -> bool:
        """Return whether the elements lie in memory in row-major order, without gaps."""
        return _engine.is_contiguous(self)

    def contiguous(self) -> Tensor:
        """Return this tensor if it is contiguous, and otherwise a copy that is."""
        return self if self.is_contiguous() else _engine.contiguous(self)

    def astype(self, dtype: DTypeLike) -> Tensor:
        """Return this tensor if it has the type, and otherwise a copy that does."""
        if dtype is self.dtype or (wanted := as_dtype(dtype)) is self.dtype:
            return self
        return _engine.cast(self, wanted)

    @property
    def stop_gradient(self) -> bool:
        """True for data. Set it to False to get this tensor's gradient from `backward`."""
        return not _engine.requires_gradient(self)

    @stop_gradient.setter
    def stop_gradient(self, stop: bool) -> None:
        _engine.set_requires_gradient(self, not stop)

    @property
    def requires_grad(self) -> bool:
        """The opposite of `stop_gradient`."""
        return not self.stop_gradient

    @requires_grad.setter
    def requires_grad(self, required: bool) -> None:
        self.stop_gradient = not required

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Set `requires_grad`, and return this tensor."""
        self.stop_gradient = not requires_grad
        return self

    @property
    def is_leaf(self) -> bool:
        """Whether the tensor has no history. Only leaves keep their gradients."""
        return _engine.is_leaf(self)

    @property
    def grad(self) -> Tensor | None:
        """The sum of the gradients from each `backward`, or None before the first."""
        return _engine.gradient_of(self)

    @grad.setter
    def grad(self, gradient: Tensor | None) -> None:
        _engine.set_gradient(self, gradient)

    def gradient(self) -> NDArray[Any] | None:
        """Return `grad` as an array."""
        return None if self.grad is None else self.grad.numpy()

    def backward(self, grad_tensor: Tensor | None = None, retain_graph: bool = False) -> None:
        """Add this tensor's gradient to each leaf behind it, from `grad_tensor` or else ones."""
        _engine.backward(self, grad_tensor, retain_graph)

    def clear_gradient(self, set_to_zero: bool = True) -> None:
        """Make the gradient zeros, or else None."""
        _engine.clear_gradients([self], set_to_zero)

    def detach(self) -> Tensor:
        """Return a tensor that shares these elements but has no history."""
        return _engine.detach(self)

    def detach_(self) -> Self:
        """Drop this tensor's history, and return it."""
        return self.requires_grad_(False)

    def copy_(self, other: Tensor, blocking: bool = True) -> Self:
        """Take the values of a tensor of this shape, but not its history."""
        if _engine.shape(other) != self.shape:
            raise op_error("copy_", "the shapes differ", tensor=self, other=other)
        _engine.assign(self.detach() if self.is_leaf else self, other.detach())
        if blocking and self.is_cuda:
            _engine.synchronize()
        return self

    def apply(self, func: Callable[[Tensor], Tensor]) -> Tensor:
        """Return `func(self)`."""
        return func(self)

    def apply_(self, func: Callable[[Tensor], Tensor]) -> Self:
        """Overwrite this tensor with what `func` gives for it."""
        _engine.assign(self, func(_engine.clone(self)))
        return self

    def numpy(self) -> NDArray[Any]:
        """Return a copy as an array. NumPy has no bfloat16, so that gives float32."""
        source = self.detach().astype(DType.float32) if self.dtype is DType.bfloat16 else self
        return _engine.to_numpy(source, False)

    def item(self, *args: int) -> Any:
        """Return the only element, or the one at an index, as a Python number."""
        if args:
            return (self.flatten() if len(args) == 1 else self)[args].item()
        if self.size != 1:
            raise op_error("item", "only a tensor with one element is a number", x=self)
        return self.numpy().item()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a Tensor cannot become an array without a copy")
        return np.asarray(self.numpy(), dtype)

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __index__(self) -> int:
        if self.is_floating_point() or self.size != 1:
            raise op_error("index", "only a tensor with one integer is an index", TypeError, x=self)
        return int(self.item())

    def __len__(self) -> int:
        if self.ndim == 0:
            raise TypeError("a 0-D tensor has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        return iter(_engine.unbind(self, 0) if len(self) else ())

    def __contains__(self, value: Operand) -> bool:
        return bool((self == value).any())

    def __repr__(self) -> str:
        return printing.describe(self)

    def __format__(self, specification: str) -> str:
        return format(self.item(), specification) if specification or not self.ndim else str(self)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        with beside(self):
            twin = memo[id(self)] = _rebuild(type(self), self, self.dtype, self.stop_gradient)
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin  # type: ignore[return-value]

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (type(self), self.numpy(), self.dtype, self.stop_gradient), vars(self)

    __hash__ = object.__hash__
    __dlpack__ = dlpack.lend
    __dlpack_device__ = dlpack.device_of
    __getitem__ = indexing.get_item
    __setitem__ = indexing.set_item

    def __eq__(self, other: object) -> Tensor:  # type: ignore[override]
        return _engine.equal(self, other) if isinstance(other, _COMPARABLE) else NotImplemented

    def __ne__(self, other: object) -> Tensor:  # type: ignore[override]
        return _engine.not_equal(self, other) if isinstance(other, _COMPARABLE) else NotImplemented

    def __lt__(self, other: Tensor | float) -> Tensor:
        return _engine.less_than(self, other)

    def __le__(self, other: Tensor | float) -> Tensor:
        return _engine.less_equal(self, other)

    def __gt__(self, other: Tensor | float) -> Tensor:
        return _engine.greater_than(self, other)

    def __ge__(self, other: Tensor | float) -> Tensor:
        return _engine.greater_equal(self, other)

    def __add__(self, other: Operand) -> Tensor:
        return _engine.add(self, other)

    def __radd__(self, other: Operand) -> Tensor:
        return _engine.add(other, self)

    def __sub__(self, other: Operand) -> Tensor:
        return _engine.subtract(self, other)

    def __rsub__(self, other: Operand) -> Tensor:
        return _engine.subtract(other, self)

    def __mul__(self, other: Operand) -> Tensor:
        return _engine.multiply(self, other)

    def __rmul__(self, other: Operand) -> Tensor:
        return _engine.multiply(other, self)

    def __truediv__(self, other: Operand) -> Tensor:
        return _engine.divide(self, other)

    def __rtruediv__(self, other: Operand) -> Tensor:
        return _engine.divide(other, self)

    def __pow__(self, other: Operand) -> Tensor:
        return _engine.pow(self, other)

    def __rpow__(self, other: Operand) -> Tensor:
        return _engine.pow(other, self)

    def __matmul__(self, other: Tensor) -> Tensor:
        return _engine.matmul(self, other)

    def __rmatmul__(self, other: NDArray[Any]) -> Tensor:
        return _engine.matmul(creation.as_tensor(other), self)

    def __neg__(self) -> Tensor:
        return _engine.neg(self)

    def __abs__(self) -> Tensor:
        return _engine.abs(self)

    def __pos__(self) -> Tensor:
        return math.positive(self)

    def __floordiv__(self, other: Operand) -> Tensor:
        return rounding.floor_divide(self, other)

    def __rfloordiv__(self, other: Operand) -> Tensor:
        return rounding.floor_divide(other, self)

    def __mod__(self, other: Operand) -> Tensor:
        return rounding.remainder(self, other)

    def __rmod__(self, other: Operand) -> Tensor:
        return rounding.remainder(other, self)

    def __and__(self, other: Operand) -> Tensor:
        return _engine.bitwise_and(self, other)

    def __rand__(self, other: Operand) -> Tensor:
        return _engine.bitwise_and(other, self)

    def __or__(self, other: Operand) -> Tensor:
        return _engine.bitwise_or(self, other)

    def __ror__(self, other: Operand) -> Tensor:
        return _engine.bitwise_or(other, self)

    def __xor__(self, other: Operand) -> Tensor:
        return _engine.bitwise_xor(self, other)

    def __rxor__(self, other: Operand) -> Tensor:
        return _engine.bitwise_xor(other, self)

    def __lshift__(self, other: Operand) -> Tensor:
        return _engine.bitwise_left_shift(self, other)

    def __rlshift__(self, other: Operand) -> Tensor:
        return _engine.bitwise_left_shift(other, self)

    def __rshift__(self, other: Operand) -> Tensor:
        return _engine.bitwise_right_shift(self, other)

    def __rrshift__(self, other: Operand) -> Tensor:
        return _engine.bitwise_right_shift(other, self)

    def __invert__(self) -> Tensor:
        return bitwise.bitwise_not(self)


_COMPARABLE = (Tensor, int, float, np.ndarray, np.generic, list, tuple)


def _rebuild(kind: type[Tensor], values: Any, dtype: DType, stop_gradient: bool) -> Tensor:
    tensor = kind.__new__(kind, creation.to_tensor(values, dtype))
    tensor.stop_gradient = stop_gradient
    return tensor


def _as_operand(value: object) -> Tensor | float:
    """Convert what the engine does not take directly."""
    if isinstance(value, np.bool_ | np.integer):
        return value.item()
    if isinstance(value, np.floating):
        return float(value)
    if isinstance(value, np.ndarray | list | tuple):
        return creation.as_tensor(value)
    raise TypeError(f"expected a Tensor, an array or a number but got {type(value).__name__}")


def is_tensor(x: object) -> bool:
    """Return whether x is a Tensor."""
    return isinstance(x, Tensor)


class Size(list[int]):
    """A shape, which equals a list or a tuple of the same sizes."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | tuple) and list(self) == list(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def numel(self) -> int:
        """Return the product of the sizes."""
        return prod(self)


_engine.register_tensor_class(Tensor, _as_operand, BY_INDEX)
