"""The GPU's parameter updates and norms, against the CPU's and NumPy's."""

import contextlib

import numpy as np
import pytest

import sampan
from optimizers import RULES, build
from sampan import _engine, nn
from sampan.optimizer import SGD, Adam, AdamW, Momentum
from sampan.regularizer import L1Decay

# Tails, several blocks, and more tensors than one launch takes.
SIZES = [5003, 4100, 0, 1, 2048, *[7] * 70]
OPTIMIZERS = {
    "sgd": lambda weights: SGD(0.1, weights, L1Decay(0.1), nn.ClipGradByValue(0.5, -0.2)),
    "momentum": lambda weights: Momentum(0.1, 0.8, weights, weight_decay=0.1, rescale_grad=0.5),
    "nesterov": lambda weights: Momentum(0.1, 0.8, weights, True, grad_clip=nn.ClipGradByNorm(3)),
    "adam": lambda weights: Adam(0.1, 0.8, 0.9, 1e-3, weights, 0.1),
    "adamw": lambda weights: AdamW(0.1, parameters=weights, grad_clip=nn.ClipGradByGlobalNorm(3)),
}


def parameters(sizes, types):
    ones = nn.initializer.Constant(1)
    return [
        sampan.create_parameter(
            [size], types[i] if i < len(types) else types[-1], default_initializer=ones
        )
        for i, size in enumerate(sizes)
    ]


def give_gradients(weights, generator):
    for weight in weights:
        weight.grad = sampan.to_tensor(generator.standard_normal(weight.shape), weight.dtype)


def trained(device, name, sizes, types, scope=contextlib.nullcontext):
    sampan.set_device(device)
    generator = np.random.default_rng(0)
    weights = parameters(sizes, types)
    optimizer = build(name, weights) if name in RULES else OPTIMIZERS[name](weights)
    for _ in range(7 if name == "radam" else 4):
        give_gradients(weights, generator)
        with scope():
            optimizer.step()
    return [weight.numpy() for weight in weights]


def check_against_cpu(*case):
    for expected, actual in zip(trained("cpu", *case), trained("gpu", *case), strict=True):
        tolerance = 1e-12 if expected.dtype == np.float64 else 2e-6
        np.testing.assert_allclose(actual, expected, tolerance, tolerance)


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_updates_agree_with_the_cpu(gpu, name):
    check_against_cpu(name, SIZES, ["float32"])


@pytest.mark.slow
@pytest.mark.parametrize("name", RULES)
def test_the_other_rules_agree_with_the_cpu(gpu, name):
    check_against_cpu(name, SIZES if name == "lamb" else SIZES[:6], ["float32"])


def test_one_planned_update_takes_both_types(gpu):
    check_against_cpu("adamw", SIZES[:6], ["float32", "float64", "float32"], sampan.step)


@pytest.mark.parametrize("name", ["momentum", "adamw"])
def test_updates_at_real_sizes(real_gpu, name):
    check_against_cpu(name, [5_000_001, *[64, 36864] * 100], ["float32"], sampan.step)


def test_a_fault_or_an_overflow_leaves_weights_and_state_alone(gpu):
    weights = parameters(SIZES[:4], ["float32"])
    states = [_engine.initial_state("adam", weight, 1) for weight in weights]
    give_gradients(weights, np.random.default_rng(0))

    def update(loss, unscale):
        with sampan.step():
            _engine.require_finite(sampan.to_tensor(loss))
            _engine.update_parameters(
                "adam",
                _engine.Hyperparameters(0.1, 1, 0, 0, 0.9, 0.999, 1e-8, 0),
                list(zip(weights, states, strict=True)),
                [],
                _engine.GradientLimits(0, -np.inf, np.inf),
                sampan.to_tensor(unscale, "float64"),
            )
        sampan.device.cuda.synchronize()

    with pytest.raises(FloatingPointError):
        update(np.nan, 1)
    update(1.0, 0)
    assert all((weight.numpy() == 1).all() for weight in weights)
    assert not any(tensor.numpy().any() for state in states for tensor in state)
    update(1.0, 0.25)
    assert [int(state[2]) for state in states] == [1] * 4
    np.testing.assert_allclose(states[0][0].numpy(), weights[0].grad.numpy() * 0.25 * 0.1, 1e-6)


def test_the_norm_of_many_tensors(gpu):
    weights = parameters([20001, 9000, 0, *[5] * 150], ["float32", "float64", "float32"])
    give_gradients(weights, np.random.default_rng(0))
    expected = np.linalg.norm(np.concatenate([weight.grad.numpy() for weight in weights]))
    assert float(_engine.gradient_norm(weights)) == pytest.approx(expected, 1e-13)


@pytest.mark.parametrize(
    ("dtype", "value"),
    [("float32", 2.0**120), ("float64", 1e300), ("float32", np.inf), ("float64", np.nan)],
)
def test_the_norm_does_not_overflow_or_hide_a_bad_value(gpu, dtype, value):
    (weight,) = parameters([9], [dtype])
    weight.grad = sampan.to_tensor(np.full(9, value), dtype)
    np.testing.assert_allclose(float(_engine.gradient_norm([weight])), 3 * value, 1e-14)
