"""What a row of the op table is, and how one runs.

A row's operands are shapes spelt with one letter for each axis, as in "nab". Each test picks the
letters' sizes, the type and the memory layout, so a row needs to say none of them.
"""

import zlib
from dataclasses import dataclass

import numpy as np

import sampan

SEED = 0x0123456789ABCDEF
FIXED = {"1": 1, "2": 2, "k": 3}
SIZES = {
    "small": {"n": 2, "a": 3, "b": 5, "c": 4, "g": 2, "h": 6, "w": 7},
    "single": {"n": 1, "a": 1, "b": 1, "c": 2, "g": 1, "h": 5, "w": 5},
    "empty": {"n": 0, "a": 3, "b": 5, "c": 4, "g": 2, "h": 6, "w": 7},
    # Past a tile, a reduction's chunk and the work that wakes a thread; never whole vectors.
    "large": {"n": 7, "a": 67, "b": 131, "c": 38, "g": 19, "h": 15, "w": 17},
}

WIDE = ("float64", "float32")
FLOATS = (*WIDE, "float16", "bfloat16")
NUMBERS = (*FLOATS, "int64", "int32", "int16", "int8", "uint8")
ALL = (*NUMBERS, "bool")


@dataclass
class Data:
    """An operand of the type under test. It gets a gradient, and NaN and infinity in their test."""

    axes: str
    low: float = -4
    high: float = 4
    differentiable = True
    finite = False

    def draw(self, generator, shape, sizes, dtype):
        if dtype == "bool":
            return generator.random(shape) < 0.5
        values = generator.uniform(self.low, self.high, shape)
        if dtype not in FLOATS:
            return np.ceil(np.abs(values) if dtype == "uint8" else values).astype(dtype)
        if dtype == "bfloat16":
            values = (np.float32(values).view("uint32") & 0xFFFF0000).view("float32")
        return values.astype("float64" if dtype == "bfloat16" else dtype).astype("float64")


@dataclass
class Positive(Data):
    low: float = 0.25


class Finite(Data):
    """For operands whose infinities would make the result depend on the order of the sums."""

    finite = True


class Fixed(Positive):
    """Positive and finite, and without a gradient."""

    differentiable = False
    finite = True


@dataclass
class Mask:
    axes: str

    def draw(self, generator, shape, sizes, dtype):
        return generator.random(shape) < 0.5


@dataclass
class Index:
    """Positions along the axis with the letter `below`."""

    axes: str
    below: str
    dtype: str = "int64"

    def draw(self, generator, shape, sizes, dtype):
        return generator.integers(0, sizes[self.below], shape, self.dtype)


class Row:
    """`function` on tensors must agree with `reference` on arrays. Both get the `settings`.

    A float result has the type under test, or float32 for integers, unless `gives` says otherwise.
    """

    def __init__(self, function, reference, *operands, dtypes=FLOATS, gives=None, **settings):
        self.function = function
        self.reference = reference
        self.operands = [Data(each) if isinstance(each, str) else each for each in operands]
        self.dtypes = dtypes
        self.gives = gives
        self.settings = settings

    def __str__(self):
        shapes = [each.axes or "()" for each in self.operands]
        settings = [f"{name}={value}" for name, value in self.settings.items()]
        return f"{self.function.__name__}({','.join(shapes + settings)})".replace(" ", "")

    def among(self, dtypes):
        return [dtype for dtype in dtypes if dtype in self.dtypes]

    def draw(self, size, dtype):
        """Return the operands as arrays. Floats are float64, with values that `dtype` can hold."""
        generator = np.random.default_rng(zlib.crc32(str(self).encode()))
        sizes = FIXED | SIZES[size]
        return [
            np.asarray(each.draw(generator, [sizes[axis] for axis in each.axes], sizes, dtype))
            for each in self.operands
        ]

    def tensors(self, arrays, dtype, lay_out=sampan.to_tensor):
        tensors = []
        for operand, array in zip(self.operands, arrays, strict=True):
            is_data = isinstance(operand, Data)
            tensors.append(lay_out(array, dtype if is_data else None).detach())
            tensors[-1].stop_gradient = not (is_data and operand.differentiable and dtype in FLOATS)
        return tensors

    def call(self, tensors):
        sampan.seed(SEED)
        return _listed(self.function(*tensors, **self.settings))

    def expect(self, arrays):
        with np.errstate(all="ignore"):
            return [np.asarray(each) for each in _listed(self.reference(*arrays, **self.settings))]


def _listed(results):
    return list(results) if isinstance(results, list | tuple) else [results]


class Refusal:
    """`function` must raise `error` on tensors of ones, given as shapes or (shape, dtype) pairs.

    The message must start with the op, and hold `phrase` and the first operand's shape.
    """

    def __init__(self, function, *operands, says, error=ValueError, **settings):
        self.function = function
        self.operands = [
            each if isinstance(each, tuple) else (each, "float32") for each in operands
        ]
        self.op, self.phrase = says.split(": ")
        self.error = error
        self.settings = settings

    def __str__(self):
        return f"{self.op}: {self.phrase}"

    def call(self):
        return self.function(*(sampan.ones(*each) for each in self.operands), **self.settings)
