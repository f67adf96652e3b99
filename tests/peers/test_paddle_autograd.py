"""Second derivatives, hooks, custom ops and printing are Paddle's."""

import numpy as np
import pytest

from paddle_oracle import Oracle

pytestmark = pytest.mark.slow

draw = np.random.default_rng(0).normal
ARRAYS = {
    "x": draw(size=4),
    "y": draw(size=4),
    "rows": draw(size=(3, 4)),
    "images": draw(size=(4, 3, 6, 6)),
    "filters": draw(size=(4, 3, 3, 3)),
    "head": draw(size=(36, 1)) / 6,
}

PRELUDE = """
import importlib
recompute = importlib.import_module(paddle.__name__ + ".distributed.fleet.utils").recompute
A, T = paddle.autograd, paddle.to_tensor

def penalty(images, filters, head, scale, shift):
    hidden = F.conv2d(images, filters, shift, 2, 1)
    state = paddle.zeros([4], "float64"), paddle.ones([4], "float64")
    hidden = F.leaky_relu(F.batch_norm(hidden, *state, scale, shift, True, epsilon=0.25), 0.25)
    scores = F.linear(hidden.reshape([4, -1]).tanh(), head)
    (slopes,) = paddle.grad(scores, images, create_graph=True)
    return (slopes.square().sum([1, 2, 3]).sqrt() - 1).square().mean() - scores.mean()

def hooked(x):
    x.register_hook(lambda g: g * g)
    hidden = x.sin()
    hidden.register_hook(lambda g: g + 1)
    return hidden * hidden + x

def blocked(x):
    hidden = x * 2
    return paddle.grad(hidden * x, x, no_grad_vars=[hidden])

class Pair(A.PyLayer):
    @staticmethod
    def forward(ctx, x, factor, y):
        ctx.save_for_backward(x, y)
        return x * y, x * factor

    @staticmethod
    def backward(ctx, first, second):
        x, y = ctx.saved_tensor()
        return first * y - second, first * x

def packed(x):
    with A.saved_tensors_hooks(lambda t: t.numpy() * 2, T):
        return x.exp()

def printed(*tensors, **options):
    paddle.set_printoptions(**options)
    texts = [str(each.cpu()) for each in tensors]
    paddle.set_printoptions(8, 1000, 3, False, 80)
    return [T(list(text.encode())) for text in texts]

def limits(info, *names):
    return T([float(getattr(info, name)) for name in names], "float64").abs().log()

floats = ["float16", "bfloat16", "float32", "float64"]
count = lambda *shape: T(np.arange(np.prod(shape)).reshape(shape))
"""

ORACLE = Oracle(
    """
    penalty(images, filters, head, x, y)
    paddle.grad([x * y.sin(), x.exp()], [x, y], [y, None], create_graph=True)
    paddle.grad((rows @ x).tanh(), rows, create_graph=True)
    blocked(x)
    hooked(x)
    Pair.apply(x, 3, y)
    packed(x)
    recompute(lambda a, b: (a * b).sin(), x, y)
    A.jacobian(x.tanh() * y.sum(), x)[:]
    [each[:] for each in A.jacobian(x * y, [x, y])]
    A.jacobian(rows[:, :2].tanh(), rows, 0)[:]
    A.hessian((x * x).sum().tanh(), x)[:].detach()
    A.hessian((rows**3).sum(1), rows, 0)[:].detach()
    printed(x, rows, images[:2, :2, :2, :3], x > 0, x.sum(), x.astype("bfloat16"), rows[:0])
    printed(count(2, 30), count(1001), count(10, 2, 100) - 7, T([np.nan, -np.inf, 1e9, 0.5]))
    printed(rows, count(2), precision=3, sci_mode=True)
    printed(images, count(5, 5), threshold=5, edgeitems=2, linewidth=30, precision=2)
    [limits(paddle.finfo(t), "min", "max", "eps", "tiny", "resolution", "bits") for t in floats]
    [limits(paddle.iinfo(t), "min", "max", "bits") for t in ("int8", "int16", "int64")]
    [x.float(), x.long(), x.bool(), rows.mT, x.type_as(count(1)), np.ones(4) - x]
    [paddle.Tensor([1, 2]), paddle.LongTensor([1, 2]), paddle.asarray([1.5]), paddle.as_tensor(2)]
    """,
    ARRAYS,
    PRELUDE,
)


@pytest.mark.parametrize("expression", ORACLE.expressions)
def test_matches_paddle(expression):
    ORACLE.check(expression)
