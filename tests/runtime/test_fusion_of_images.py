"""What the planner leaves of the layers around a convolution."""

import collections
import re

import numpy as np
import pytest

import sampan
from sampan import nn, runtime
from sampan.nn import functional


class Residual(nn.Layer):
    def __init__(self, *layers):
        super().__init__()
        self.branch = nn.Sequential(*layers)

    def forward(self, x):
        return functional.relu(self.branch(x) + x)


def normalized(channels=8, size=3):
    convolution = nn.Conv2D(channels, channels, size, padding=size // 2, bias_attr=False)
    return convolution, nn.BatchNorm2D(channels)


def images(*shape):
    return sampan.randn(shape or [2, 10, 10, 8]).transpose([0, 3, 1, 2])


def gradients(network, x, before_backward=lambda loss: None):
    network.clear_gradients()
    loss = network(x).sin().mean()
    before_backward(loss)
    loss.backward()
    return [parameter.grad for parameter in network.parameters() if parameter.trainable]


def planned_ops():
    return collections.Counter(
        re.findall(r"^(?:%.* = )?(\w+)\(", runtime.last_plan(), re.MULTILINE)
    )


def plan_of(function):
    """Run the function as a step, check it against eager execution, and count the plan's nodes."""
    with sampan.step():
        results = function()
    ops = planned_ops()
    for planned, eager in zip(results, function(), strict=True):
        difference = np.linalg.norm(planned.numpy() - eager.numpy())
        assert difference <= 1e-3 * np.linalg.norm(eager.numpy()) + 1e-7
    return ops


@pytest.mark.parametrize("activation", [nn.ReLU, nn.ReLU6, nn.Identity])
@pytest.mark.parametrize("reader", [lambda: nn.Conv2D(8, 8, 3), lambda: nn.MaxPool2D(3, 2, 1)])
def test_a_normalised_image_is_never_stored(activation, reader):
    network, x = nn.Sequential(*normalized(), activation(), reader()), images()
    ops = plan_of(lambda: gradients(network, x))
    assert ops["batch_norm_grad"] == 1
    assert not re.search(r"batch_statistics|batch_norm\(|relu", runtime.last_plan())


def test_the_gradients_of_a_fork_are_added_by_the_convolution():
    network = nn.Sequential(*normalized(), Residual(*normalized(), nn.ReLU(), *normalized()))
    x = images()
    with runtime.profile() as profile:
        ops = plan_of(lambda: gradients(network, x))
    assert ops["batch_norm"] == 2
    assert profile.calls["conv2d_grad_input+add"] == profile.calls["batch_norm+add+relu"] == 1


@pytest.mark.parametrize(
    ("channels", "size", "stride", "groups"),
    [(2, 3, 2, 1), (8, 3, 2, 8), (8, 1, 2, 8), (32, 3, 1, 1), (64, 2, 2, 1), (64, 1, 2, 1)],
)
def test_a_transposed_convolution_adds_its_bias(channels, size, stride, groups):
    bias = nn.initializer.Normal()
    layer = nn.Conv2DTranspose(
        2 * channels if groups == 1 else channels,
        channels,
        size,
        stride,
        groups=groups,
        bias_attr=bias,
    )
    x = images(16, 12, 12, layer.weight.shape[0])
    with sampan.no_grad():
        assert plan_of(lambda: [layer(x)]) == {"conv2d_grad_input": 1}


def test_a_fixed_batch_norm_goes_into_the_convolution_with_its_residual_and_activation():
    network = nn.Sequential(*normalized(), nn.ReLU6(), Residual(*normalized()), nn.MaxPool2D(2))
    network.eval()
    x = images()
    with sampan.no_grad():
        ops = plan_of(lambda: [network(x)])
    assert ops["conv2d"] == 2
    assert not re.search(r"batch_norm|relu|int32", runtime.last_plan())
    assert runtime.last_plan().count("[2, 8, 10, 10]") == 2


def test_without_batch_norm_a_relu_masks_the_pooled_gradient_or_joins_the_bias_gradient():
    layers = [nn.Conv2D(8, 8, 3), nn.ReLU(), nn.Conv2D(8, 8, 3), nn.ReLU(), nn.MaxPool2D(2)]
    network, x = nn.Sequential(*layers), images()
    with runtime.profile() as profile:
        plan_of(lambda: gradients(network, x))
    assert profile.calls["relu_grad+sum"] == 1
    assert re.findall(r"(\[[\d, ]+\]) = relu_grad", runtime.last_plan()) == ["[2, 8, 3, 3]"]


def test_reading_the_loss_before_backward_stores_no_normalised_image():
    network = nn.Sequential(*normalized(), nn.ReLU6(), *normalized(), nn.ReLU(), nn.MaxPool2D(2))
    x, plans = images(), []

    def read(loss):
        for factor in 1, 2:
            assert np.isfinite((loss * factor).item())
            plans.append(runtime.last_plan())

    assert plan_of(lambda: gradients(network, x, read))["batch_norm_grad"] == 2
    assert not re.search(r"batch_norm\(|relu", "".join(plans) + runtime.last_plan())


def test_an_image_that_was_put_off_outlives_a_failure_and_a_change_of_its_bias():
    convolution, norm = normalized()
    x = images()
    expected = functional.relu(norm(convolution(x))).numpy()
    with sampan.step():
        y = functional.relu(norm(convolution(x)))
        loss = functional.cross_entropy(sampan.ones([1, 2]), sampan.to_tensor([5]))
        with pytest.raises((IndexError, ValueError), match="label"):
            loss.item()
        assert planned_ops()["batch_norm"] == 0
        with sampan.no_grad():
            norm.bias.fill_(9)
    np.testing.assert_allclose(y.numpy(), expected, atol=1e-5)


@pytest.mark.parametrize(("changed", "recomputed"), [(None, 3), (1, 2), (2, 2)])
def test_a_large_network_computes_early_residual_sums_again_while_it_can(changed, recomputed):
    blocks = [Residual(*normalized(16, 1)) for _ in range(3)]
    tail = [layer for _ in range(16) for layer in normalized(16, 1)]
    network = nn.Sequential(*blocks, nn.AvgPool2D(2), *tail)
    x = images(8, 128, 128, 16)

    def add_to_bias(amount):
        if changed is not None:
            with sampan.no_grad():
                blocks[changed].branch[1].bias.add_(sampan.full([16], amount))

    def train():
        results = gradients(network, x, lambda loss: add_to_bias(1.0))
        add_to_bias(-1.0)
        return results

    assert plan_of(train)["batch_norm"] == 4 + recomputed
