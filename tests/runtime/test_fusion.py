"""Each promised fusion happens, and gives way when its intermediate is needed."""

import re

import numpy as np
import pytest

import sampan
from sampan import nn, runtime
from sampan.nn.functional import conv2d, cross_entropy, relu


def planned_ops(function):
    """Run the function as a step, check it against eager execution, and list the plan's nodes."""
    with sampan.step():
        results = function()
    ops = re.findall(r"^(?:%.* = )?(\w+)\(", runtime.last_plan(), re.MULTILINE)
    for planned, eager in zip(results, function(), strict=True):
        np.testing.assert_allclose(planned.numpy(), eager.numpy(), rtol=1e-5, atol=1e-5)
    return ops


def test_an_elementwise_run_is_one_node():
    x, row = sampan.randn([4, 5]), sampan.randn([5])
    ops = planned_ops(lambda: [((x * 2 + row).tanh() > 0).astype("float64") - 1, x.exp()])
    assert ops == ["fused_elementwise"]


def test_an_update_in_place_fuses_with_its_write():
    x = sampan.ones([4, 5])
    with sampan.step():
        x[::2].scale_(3.0, 1.0)
    assert runtime.last_plan().count("fused_elementwise") == 1
    assert x[:, 0].tolist() == [4, 1, 4, 1]


def test_results_that_nobody_holds_are_not_computed():
    x = sampan.randn([4, 4])
    assert planned_ops(lambda: [(x @ x).sum(), x.exp()][1:]) == ["exp"]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_bias_and_relu_go_into_matmul(dtype):
    x, weight, bias = (sampan.randn(shape, dtype) for shape in ([2, 3, 4], [4, 5], [5]))
    assert planned_ops(lambda: [relu(x @ weight + bias)]) == ["matmul"]
    assert planned_ops(lambda: [relu(nn.functional.linear(x, weight, bias))]) == ["matmul"]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_bias_and_relu_go_into_convolution(dtype):
    x, weight, bias = (sampan.randn(shape, dtype) for shape in ([2, 3, 6, 6], [4, 3, 3, 3], [4]))
    assert planned_ops(lambda: [relu(conv2d(x, weight) + bias.reshape([4, 1, 1]))]) == ["conv2d"]
    assert planned_ops(lambda: [relu(conv2d(x, weight, bias))]) == ["conv2d"]


def test_a_fused_relu_passes_nan_on():
    x, weight = sampan.to_tensor([[float("nan")], [-1.0]]), sampan.ones([1, 1])
    assert planned_ops(lambda: [relu(x @ weight)]) == ["matmul"]


def test_a_product_that_is_still_held_stays_apart():
    x = sampan.randn([4, 4])
    assert planned_ops(lambda: [(product := x @ x), relu(product)]) == ["matmul", "relu"]


def test_batch_norm_takes_in_the_residual_and_the_relu_in_both_directions():
    convolution, norm = nn.Conv2D(3, 3, 1, bias_attr=False), nn.BatchNorm2D(3)
    images, scale = sampan.randn([2, 3, 4, 4]), sampan.randn([2, 3, 4, 4])

    def block():
        convolution.weight.clear_gradient()
        features = convolution(images)
        (relu(norm(features) + features) * scale).sum().backward()
        return [convolution.weight.grad]

    ops = planned_ops(block)
    assert ops.count("batch_norm") == ops.count("batch_norm_grad") == 1
    assert "relu" not in runtime.last_plan()
    assert re.search(r"= batch_norm\((%\d+, ){4}%\d+\)", runtime.last_plan())


def test_softmax_cross_entropy_is_one_node_in_each_direction():
    logits, labels = sampan.randn([4, 5]), sampan.to_tensor([0, 1, 2, 3])
    logits.stop_gradient = False

    def loss():
        logits.clear_gradient()
        cross_entropy(logits, labels).backward()
        return [logits.grad]

    ops = planned_ops(loss)
    assert ops.count("cross_entropy") == ops.count("cross_entropy_grad") == 1
    assert not re.search(r"\b(exp|log|max)\(", runtime.last_plan())


def test_the_optimizer_is_one_pass_and_gradients_stay_in_the_arena():
    network = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 64))
    optimizer = sampan.optimizer.SGD(parameters=network.parameters())
    x = sampan.randn([2, 64])
    with runtime.atomic_step():
        network(x).sum().backward()
        optimizer.step()
        optimizer.clear_grad()
        runtime.clear_caches()
    assert runtime.last_plan().count("update_parameters") == 1
    assert runtime.memory()["cached"] < 64 * 64 * 4 < runtime.memory()["arena"]
