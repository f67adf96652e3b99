"""Seeded random programs that run on Sampan and on NumPy side by side.

Values are small whole numbers, so every order of arithmetic is exact and results must be equal.
"""

import random
from dataclasses import dataclass

import numpy as np

import sampan
from sampan.nn import functional

DTYPES = ["bool", "int8", "int32", "int64", "float16", "float32", "float32", "float64"]
LARGEST_OPERAND = 100
# Each has Sampan's form, NumPy's, and whether its gradient reads operands.
BINARY = [
    (lambda x, y: x + y, np.add, False),
    (lambda x, y: x - y, np.subtract, False),
    (lambda x, y: x * y, np.multiply, True),
    (sampan.maximum, np.maximum, True),
    (lambda x, y: x > y, np.greater, False),
    (lambda x, y: sampan.where(x > 0, x, y), lambda x, y: np.where(x > 0, x, y), False),
]


@dataclass
class Memory:
    """What a value shares with its views."""

    bound: int
    is_writable: bool = True


@dataclass
class Value:
    tensor: sampan.Tensor
    model: np.ndarray
    memory: Memory

    @property
    def shape(self):
        return self.model.shape

    @property
    def dtype(self):
        return self.model.dtype.name


def paired(tensor, values, bound):
    """The model takes the tensor's memory order, so that the same reshapes are views in both."""
    flat = np.zeros(max(tensor.size, 1), tensor.dtype.name)
    strides = [stride * flat.itemsize for stride in tensor.strides]
    model = np.lib.stride_tricks.as_strided(flat, tensor.shape, strides)
    with np.errstate(over="ignore"):
        model[...] = values if model.dtype.kind == "f" else np.asarray(values).astype("int64")
    return Value(tensor, model, Memory(bound))


def convolve(images, weight):
    padded = np.pad(images, [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(2, 3))
    return np.einsum("nchwij,ocij->nohw", windows, weight)


class Program:
    """`seed` decides the statements, and `values_seed` the inputs, scalars and random numbers.

    With a `nudge`, everything is float64 and fractional, and each leaf moves that far in a
    direction of its own, for finite differences.
    """

    def __init__(self, seed, values_seed, nudge=None):
        self.choices = random.Random(seed)
        self.numbers = np.random.default_rng([seed, values_seed])
        self.nudge = nudge
        self.dtypes = DTYPES if nudge is None else ["float64"]
        self.floats = ["float32", "float64"] if nudge is None else ["float64"]
        self.has_gradients = nudge is not None or self.chance(0.5)
        self.live = []
        self.leaves = []
        # Pairs of what was read and what NumPy expects.
        self.reads = []
        self.normalized = []
        sampan.seed(values_seed)
        # The large shape spans several tiles and threads.
        shape = (
            (70, 300) if nudge is None and self.chance(0.1) else self.choice([(4, 4), (2, 3, 4)])
        )
        self.live += [self.fresh(shape, self.choice(self.dtypes)) for _ in range(3)]

    def run(self, length=40):
        statements = [self.view, self.arithmetic, self.write, self.drop] * 4
        statements += [self.cast, self.reduce, self.draw, self.matmul, self.conv, self.batch_norm]
        if self.nudge is None:
            statements += [self.read, self.backward]
        for _ in range(length):
            self.choice(statements)()

    def loss(self):
        terms = [value.tensor for value in self.live + self.normalized]
        return sum((x.astype("float64") * self.weights(x.shape)).sum() for x in terms)

    def chance(self, probability):
        return self.choices.random() < probability

    def choice(self, options):
        return self.choices.choice(options)

    def weights(self, shape):
        return sampan.to_tensor(self.numbers.integers(-2, 3, shape).astype("float64"))

    def scalar(self):
        return int(self.numbers.integers(-3, 4))

    def fresh(self, shape, dtype):
        values = self.numbers.integers(-3, 4, shape).astype(dtype)
        is_leaf = self.has_gradients and dtype in self.floats and self.chance(0.6)
        direction = self.numbers.standard_normal(shape)
        if self.nudge is not None:
            values = self.numbers.uniform(-1, 1, shape) + is_leaf * self.nudge * direction
        value = paired(sampan.to_tensor(np.asarray(values), stop_gradient=not is_leaf), values, 3)
        if is_leaf:
            value.memory.is_writable = False
            self.leaves.append((value.tensor, direction))
        return value

    def compute(self, op, model, operands, bound, saves=False):
        tensor = op(*(operand.tensor for operand in operands))
        result = paired(tensor, model(*(x.model.astype("float64") for x in operands)), bound)
        if saves and not tensor.stop_gradient:
            for value in [*operands, result]:
                value.memory.is_writable = False
        return result

    def small(self, x):
        if x.memory.bound <= LARGEST_OPERAND:
            return x
        return self.compute(lambda x: x.clip(-9, 9), lambda x: x.clip(-9, 9), [x], 9, saves=True)

    def pick(self):
        return self.choice(self.live[-3:] if self.chance(0.5) else self.live)

    def operand(self, shape, dtype=None):
        """Prefer a live value, seen through a view where its shape is another."""
        size = int(np.prod(shape))
        fitting = [x for x in self.live if x.model.size == size and dtype in (None, x.dtype)]
        if size == 0 or not fitting or self.chance(0.15):
            return self.fresh(shape, dtype or self.choice(self.dtypes))
        return self.small(self.reshaped(self.choice(fitting), shape))

    def broadcast_operand(self, shape):
        return self.operand(tuple(1 if self.chance(0.2) else size for size in shape))

    def reshaped(self, x, shape):
        return Value(x.tensor.reshape(list(shape)), x.model.reshape(shape), x.memory)

    def indexed(self, x, index):
        return Value(x.tensor[index], x.model[(*index, ...)], x.memory)

    def window(self, size, length):
        step = self.choice([1, 1, 2] if 2 * length - 1 <= size else [1])
        span = max(length - 1, 0) * step
        start = self.choices.randrange(max(size - span, 1))
        if length > 0 and self.chance(0.3):
            return slice(start + span, start - 1 if start > 0 else None, -step)
        return slice(start, start + span + (length > 0), step)

    def lengths(self, x):
        least = 0 if self.chance(0.05) else 1
        return [n if self.chance(0.5) else self.choices.randint(min(least, n), n) for n in x.shape]

    def sliced(self, x, lengths):
        return self.indexed(x, tuple(map(self.window, x.shape, lengths)))

    def view(self):
        x = self.pick()
        kind = self.choice(["slice", "slice", "select", "transpose", "reshape", "broadcast"])
        if kind == "transpose":
            order = self.choices.sample(range(x.model.ndim), x.model.ndim)
            x = Value(x.tensor.transpose(order), x.model.transpose(order), x.memory)
        elif kind == "reshape" and x.model.size > 0:
            x = self.reshaped(x, self.choice([(-1,), x.shape[::-1], (-1, *x.shape[-1:])]))
        elif kind == "broadcast" and x.model.size < 100 and x.model.ndim < 5:
            shape = [2, *x.shape]
            x = Value(x.tensor.broadcast_to(shape), np.broadcast_to(x.model, shape), x.memory)
        elif kind == "select" and x.shape and x.shape[0] > 0:
            x = self.indexed(x, (self.choices.randrange(x.shape[0]),))
        else:
            x = self.sliced(x, self.lengths(x))
        self.live.append(x)

    def arithmetic(self):
        x = self.small(self.pick())
        op, model, saves = self.choice(BINARY)
        if self.chance(0.3):
            number = self.scalar()
            forms = lambda x: op(x, number), lambda x: model(x, number)
            self.live.append(self.compute(*forms, [x], 3 * x.memory.bound + 3, saves))
        else:
            y = self.broadcast_operand(x.shape)
            self.live.append(
                self.compute(op, model, [x, y], x.memory.bound * y.memory.bound, saves)
            )

    def write(self, target=None):
        whole = target or self.pick()
        if not whole.memory.is_writable or not whole.model.flags.writeable:
            return
        lengths = self.lengths(whole)
        target = self.sliced(whole, lengths)
        if self.chance(0.15):
            number = self.scalar()
            target.tensor.fill_(number)
            target.model[...] = number
            return
        overlaps = self.chance(0.4)
        source = self.sliced(whole, lengths) if overlaps else self.broadcast_operand(target.shape)
        if not whole.memory.is_writable:
            return
        if self.chance(0.5):
            target.tensor[...] = source.tensor
            target.model[...] = source.model.copy()
        elif target.dtype in self.floats and whole.memory.bound <= LARGEST_OPERAND:
            target.tensor.add_(source.tensor)
            target.model[...] = target.model + source.model
        whole.memory.bound += source.memory.bound

    def drop(self):
        if len(self.live) > 3:
            del self.live[self.choices.randrange(len(self.live))]

    def read(self):
        x = self.pick()
        self.reads.append((x.tensor.numpy(), x.model.copy()))

    def cast(self):
        x = self.small(self.pick())
        dtype = self.choice(self.dtypes)
        op = sampan.clone if dtype == x.dtype else lambda x: x.astype(dtype)
        self.live.append(self.compute(op, lambda x: x, [x], x.memory.bound))

    def reduce(self):
        x = self.small(self.pick())
        if not x.shape:
            return
        axis = self.choices.randrange(x.model.ndim)
        # Ties give a maximum no derivative.
        name = "max" if self.nudge is None and x.shape[axis] and self.chance(0.4) else "sum"
        forms = [lambda x: getattr(x, name)(axis)] * 2
        bound = x.memory.bound * max(x.shape[axis], 1)
        self.live.append(self.compute(*forms, [x], bound, saves=name == "max"))

    def draw(self):
        shape, dtype = list(self.pick().shape), self.choice(self.floats)
        state = sampan.get_rng_state()
        with sampan.runtime.force_eager():
            expected = np.floor(sampan.rand(shape, dtype).numpy() * 4)
        sampan.set_rng_state(state)
        self.live.append(paired((sampan.rand(shape, dtype) * 4).floor(), expected, 3))

    def backward(self):
        if not (loss := self.loss()).stop_gradient:
            loss.backward(retain_graph=True)

    def matmul(self):
        shape, dtype = (4, 4, *self.pick().shape)[-2:], self.choice(self.floats)
        if np.prod(shape) > 30000 or max(shape) > 300:
            return
        columns = self.choice([1, 4, 6])
        operands = [self.operand(shape, dtype), self.operand((shape[1], columns), dtype)]
        product = self.compute(sampan.matmul, np.matmul, operands, 10**7, saves=True)
        self.finish(product, (columns,), self.live)

    def conv(self):
        dtype = self.choice(self.floats)
        operands = [self.operand((2, 3, 2, 2), dtype), self.operand((3, 3, 3, 3), dtype)]
        op = lambda x, weight: functional.conv2d(x, weight, padding=1)  # noqa: E731
        self.finish(self.compute(op, convolve, operands, 10**7, saves=True), (3, 1, 1), self.live)

    def batch_norm(self):
        def op(x, weight, bias):
            running = [sampan.ones([3], dtype) for _ in range(2)]
            return functional.batch_norm(x, *running, weight, bias, training=True, epsilon=0.5)

        def model(x, weight, bias):
            x = np.moveaxis(x, 1, -1)
            others = tuple(range(x.ndim - 1))
            x = (x - x.mean(others)) / np.sqrt(x.var(others) + 0.5) * weight + bias
            return np.moveaxis(x, -1, 1)

        shape, dtype = self.choice([(2, 3, 2, 2), (8, 3)]), self.choice(self.floats)
        operands = [self.operand(wanted, dtype) for wanted in (shape, (3,), (3,))]
        # These results are not whole numbers, so other statements must not use them.
        self.finish(self.compute(op, model, operands, 10**3, saves=True), shape, self.normalized)

    def finish(self, x, addend_shape, results):
        """Add and apply ReLU, now and then with something in the way of their fusion."""
        # Their gradients read neither the product nor the normalised values.
        x.memory.is_writable = True
        for name in self.choice([["add", "relu"]] * 3 + [["add"], ["relu"], ["relu", "add"]]):
            addend = self.operand(addend_shape if self.chance(0.8) else x.shape, x.dtype)
            if self.chance(0.15):
                results.append(x)
            if self.chance(0.3):
                self.write(self.choice([x, addend]))
            if self.chance(0.1):
                results.append(self.compute(sampan.neg, np.negative, [x], 10**7))
            if name == "relu":
                x = self.compute(functional.relu, lambda x: x.clip(0), [x], 10**7, saves=True)
            else:
                operands = self.choice([[x, addend], [x, addend], [addend, x], [x, x]])
                x = self.compute(sampan.add, np.add, operands, 10**7)
            if self.chance(0.2):
                self.write(addend)
        results.append(x)
