"""`grad`, second derivatives, and the matrices and the check built on them."""

import contextlib

import numpy as np
import pytest

import sampan
from sampan import _engine, nn
from sampan.autograd import PyLayer, gradcheck, hessian, jacobian
from sampan.nn import functional as F


def leaf(*values):
    return sampan.to_tensor(values, "float64", stop_gradient=False)


def drawn(*shape):
    return leaf(*np.random.default_rng(shape).normal(size=shape))


def test_grad_returns_gradients_and_stores_none():
    x, w = leaf(1, 2), leaf(3)
    hidden = x * w
    found = sampan.grad([hidden * hidden, x], [x, hidden, x], [None, leaf(10, 20)])
    assert [each.tolist() for each in found] == [[28, 56], [6, 12], [28, 56]]
    assert (x.grad, w.grad, found[0].stop_gradient) == (None, None, True)


def test_each_result_of_grad_has_memory_of_its_own():
    x, y = leaf(1, 2), leaf(3, 4)
    first, second = sampan.grad((x + y).sum(), [x, y])
    first.scale_(5)
    assert (first.tolist(), second.tolist()) == ([5, 5], [1, 1])


def test_grad_computes_only_what_its_inputs_need():
    x, weight = drawn(1, 2, 4, 4), drawn(2, 2, 3, 3)
    before = _engine.op_calls()["conv2d_grad_weight"]
    sampan.grad(F.conv2d(x, weight), x)
    assert _engine.op_calls()["conv2d_grad_weight"] == before


def test_an_unused_input_raises_or_gives_none():
    x, unused, data = leaf(1), leaf(2), sampan.ones([1])
    with pytest.raises(ValueError, match="input 1 leads to no output"):
        sampan.grad(x * 2, [x, unused])
    with pytest.raises(ValueError, match="input 0 has stop_gradient=True"):
        sampan.grad(x * data, data)
    assert sampan.grad([x * 2, data], [unused, data], allow_unused=True) == [None, None]


def test_no_gradient_passes_through_no_grad_vars():
    x = leaf(3)
    hidden = x * 2
    assert sampan.grad(hidden * x, x, no_grad_vars={hidden})[0].item() == 6


def test_grad_releases_the_history_unless_it_is_retained():
    x = leaf(3)
    y = x * x
    sampan.grad(y, x, retain_graph=True)
    sampan.grad(y, x, create_graph=True)
    sampan.grad(y, x)
    with pytest.raises(RuntimeError, match="retain_graph"):
        sampan.grad(y, x)


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({"inputs": []}, ValueError),
        ({"inputs": [1.0]}, TypeError),
        ({"grad_outputs": [None, None]}, ValueError),
        ({"grad_outputs": sampan.ones([3])}, ValueError),
        ({"only_inputs": False}, ValueError),
    ],
)
def test_bad_arguments_of_grad_are_refused(arguments, error):
    x = leaf(1, 2)
    with pytest.raises(error, match=r"^grad: "):
        sampan.grad(**{"outputs": x * 2, "inputs": x, **arguments})


def test_backward_of_several_tensors_is_one_pass():
    x = leaf(2)
    shared = x * x
    sampan.autograd.backward([shared * 2, shared], [None, leaf(10)])
    assert x.grad.item() == 48


def batch_norm(x, weight, bias, training=True):
    mean, variance = sampan.zeros([2], "float64"), sampan.ones([2], "float64")
    return F.batch_norm(x, mean, variance, weight, bias, training, epsilon=0.3)


def written(x):
    y = x * x
    y[1:].multiply_(x[:-1])
    return y


LABELS = sampan.to_tensor([2, -100, 0])
CURVED = {
    "conv2d": (lambda *xs: F.conv2d(*xs, 2, [1, 0, 0, 1], 1, 2), (1, 2, 4, 4), (2, 1, 2, 3), (2,)),
    "same": (lambda x, w: F.conv2d(x, w, None, 2, "SAME", 2), (1, 1, 4, 5), (2, 1, 2, 2)),
    "linear": (F.linear, (2, 3), (3, 2), (2,)),
    "batch_norm": (batch_norm, (3, 2, 2), (2,), (2,)),
    "frozen_norm": (lambda *xs: batch_norm(*xs, False), (3, 2), (2,), (2,)),
    "max_pool": (lambda x: F.max_pool2d(x, 3, 2, 1), (1, 2, 3, 4)),
    "avg_pool": (lambda x: F.avg_pool2d(x, 2, 2, ceil_mode=True), (1, 2, 3, 4)),
    "gather": (lambda x: x.gather(sampan.to_tensor([1, 1, 0])) ** 2, (3, 2)),
    "loss": (lambda x: F.cross_entropy(x, LABELS, leaf(1, 2, 3).detach()), (3, 3)),
    "losses": (lambda x: F.cross_entropy(x, LABELS[:, None], reduction="none"), (3, 3)),
    "dropout": (lambda x: F.dropout(x * x), (6,)),
    "written": (written, (4,)),
}


@pytest.mark.parametrize("name", CURVED)
def test_second_derivatives_match_finite_differences(name):
    function, *shapes = CURVED[name]
    assert gradcheck(function, [drawn(*shape) for shape in shapes], order=2)


@pytest.mark.parametrize("name", ["conv2d", "batch_norm", "losses"])
def test_third_derivatives_match_finite_differences(name):
    function, *shapes = CURVED[name]

    def slope(*xs):
        return sampan.grad(function(*xs).sin(), xs[0], create_graph=True)[0].sum()

    assert gradcheck(slope, [drawn(*shape) for shape in shapes], order=2)


def critic():
    sampan.seed(0)
    return nn.Sequential(
        *(nn.Conv2D(3, 16, 3, 2, 1), nn.LeakyReLU(0.2), nn.Conv2D(16, 16, 3, padding=1)),
        *(nn.BatchNorm2D(16), nn.ReLU(), nn.MaxPool2D(2), nn.Flatten(), nn.Linear(64, 1)),
    )


def penalised_loss(network, real):
    mixed = real + sampan.rand(real.shape)
    mixed.stop_gradient = False
    (slopes,) = sampan.grad(network(mixed), mixed, create_graph=True)
    return (slopes.square().sum([1, 2, 3]).sqrt() - 1).square().mean() - network(real).mean()


def test_a_gradient_penalty_trains_alike_eagerly_in_a_step_and_in_a_model():
    class Critic(sampan.Model):
        def train_step(self, batch):
            self.minimize(loss := penalised_loss(self.network, batch[0]))
            return loss

    images = np.random.default_rng(0).normal(size=(12, 3, 8, 8)).astype("float32")
    states = []
    for scope in contextlib.nullcontext, sampan.step, None:
        network = critic()
        optimizer = sampan.optimizer.SGD(0.01, network.parameters())
        batches = [[sampan.to_tensor(part)] for part in np.split(images, 3)]
        if scope is None:
            (model := Critic(network)).prepare(optimizer)
            model.fit(batches, verbose=0)
        for (real,) in batches if scope else []:
            with scope():
                penalised_loss(network, real).backward()
                optimizer.step()
                optimizer.clear_grad()
        states.append(np.concatenate([p.numpy().ravel() for p in network.parameters()]))
    np.testing.assert_allclose(states[1], states[0], atol=2e-5)
    np.testing.assert_array_equal(states[2], states[1])


def test_a_gradient_penalty_works_in_mixed_precision():
    found = []
    for enable in False, True:
        network = critic()
        with sampan.amp.auto_cast(enable):
            penalised_loss(network, sampan.randn([4, 3, 8, 8])).backward()
        found.append(network[0].weight.grad.numpy())
    assert np.linalg.norm(found[1] - found[0]) < 0.1 * np.linalg.norm(found[0])


def test_jacobians_and_hessians():
    x, w, batch = leaf(1, 2), leaf(5), drawn(4, 3)
    by_x, by_w = jacobian(x * x * w, [x, w])
    assert (by_x.tolist(), by_w.tolist()) == ([[10, 0], [0, 20]], [[1], [4]])
    y = x[0] * x[1] ** 2
    with sampan.no_grad():
        assert hessian(y, x).tolist() == [[0, 4], [4, 2]]
    assert hessian((x * 3).sum(), x).tolist() == [[0, 0], [0, 0]]
    curvature = hessian((batch**3).sum(1), batch, batch_axis=0)
    np.testing.assert_allclose(curvature, 6 * batch.numpy()[:, None] * np.eye(3))
    curvature.backward()
    np.testing.assert_allclose(batch.grad, 6)
    for bad in (lambda: jacobian(batch, batch), lambda: jacobian(x, x, 1), lambda: hessian(x, x)):
        with pytest.raises(ValueError, match=r"^(jacobian|hessian): "):
            bad()


def test_gradcheck_names_the_worst_element_and_leaves_the_inputs_alone():
    class Wrong(PyLayer):
        @staticmethod
        def forward(ctx, x):
            return x * 2

        @staticmethod
        def backward(ctx, gradient):
            return gradient * sampan.to_tensor([[2, 2.5], [7, 2]])

    x = drawn(2, 2)
    message = r"2 of 16 .* output 0 at \[1, 0\] for input 1 at \[1, 0\]: autograd gives 7, .* 2$"
    with pytest.raises(AssertionError, match=message):
        gradcheck(lambda _, x: Wrong.apply(x), ["text", x])
    assert (x.tolist(), x.grad) == (drawn(2, 2).tolist(), None)
    with pytest.raises(AssertionError, match="autograd gives 0"):
        gradcheck(lambda x: x.detach() * 2, x)
    with pytest.raises(TypeError, match="float64"):
        gradcheck(sampan.sin, x.astype("float32"))
