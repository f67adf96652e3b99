import contextlib
import copy
import pickle

import numpy as np
import pytest

import sampan
from sampan import nn
from sampan.optimizer import SGD, Adam, AdamW, Momentum

KINDS = [SGD, Momentum, Adam, AdamW]


def parameter(values, dtype="float64", **attribute):
    attribute = sampan.ParamAttr(initializer=nn.initializer.Assign(values), **attribute)
    return sampan.create_parameter(np.shape(values), dtype, attr=attribute)


def descend(weight, gradients, rate, weight_decay=0, momentum=0, **more):
    velocity = 0
    for gradient in gradients:
        gradient = gradient * more.get("rescale_grad", 1) + weight_decay * weight
        velocity = momentum * velocity + gradient
        ahead = gradient + momentum * velocity
        weight = weight - rate * (ahead if more.get("use_nesterov") else velocity)
    return weight


def adam(weight, gradients, rate, weight_decay=0, beta1=0.9, beta2=0.999, epsilon=1e-8, shrink=0):
    mean = square = 0
    for step, gradient in enumerate(gradients, 1):
        gradient = gradient + weight_decay * weight
        mean = beta1 * mean + (1 - beta1) * gradient
        square = beta2 * square + (1 - beta2) * gradient**2
        direction = mean / (1 - beta1**step) / (np.sqrt(square / (1 - beta2**step)) + epsilon)
        weight = weight - rate * (direction + shrink * weight)
    return weight


def adamw(weight, gradients, rate, weight_decay=0.01):
    return adam(weight, gradients, rate, shrink=weight_decay)


@pytest.mark.parametrize("scope", [contextlib.nullcontext, sampan.step], ids=["eager", "planned"])
@pytest.mark.parametrize(
    ("kind", "rule", "settings"),
    [
        (SGD, descend, {}),
        (SGD, descend, {"weight_decay": 0.2}),
        (Momentum, descend, {"momentum": 0.8, "weight_decay": 0.2, "rescale_grad": 0.5}),
        (Momentum, descend, {"momentum": 0.8, "use_nesterov": True}),
        (Adam, adam, {}),
        (Adam, adam, {"beta1": 0.5, "beta2": 0.7, "epsilon": 0.1, "weight_decay": 0.2}),
        (AdamW, adamw, {}),
        (AdamW, adamw, {"weight_decay": 0.5}),
    ],
)
def test_each_rule_matches_its_definition(kind, rule, settings, scope):
    # The sizes make threads meet inside a parameter, and end each one on part of a vector.
    forms = [((), "float32"), ((3, 7), "float64"), ((0,), "float32"), ((20_011,), "float32")]
    generator = np.random.default_rng(0)
    draws = [generator.normal(size=(6, *shape)).astype(dtype) for shape, dtype in forms]
    parameters = [parameter(draw[0], draw.dtype) for draw in draws]
    optimizer = kind(0.1, parameters=parameters, **settings)
    for step in range(1, 6):
        with scope():
            for weight, draw in zip(parameters, draws, strict=True):
                (weight * sampan.to_tensor(draw[step])).backward()
            optimizer.step()
            optimizer.clear_grad()
    for weight, draw in zip(parameters, draws, strict=True):
        tolerance = 1e-13 if draw.dtype == "float64" else 2e-6
        expected = rule(draw[0].astype("float64"), draw[1:].astype("float64"), 0.1, **settings)
        np.testing.assert_allclose(weight.numpy(), expected, tolerance, tolerance)


def take_step(optimizer, *used, set_to_zero=True):
    for weight in used:
        weight.square().backward()
    optimizer.step()
    optimizer.clear_grad(set_to_zero)


@pytest.mark.parametrize("kind", KINDS)
def test_frozen_and_unused_parameters_do_not_even_decay(kind):
    used, frozen, unused = (parameter(1.0) for _ in range(3))
    optimizer = kind(0.1, parameters=[used, frozen, unused], weight_decay=0.5)
    take_step(optimizer, used, frozen)
    before = frozen.item()
    frozen.stop_gradient = True
    take_step(optimizer, used)
    assert (used.item() < before < 1, frozen.item(), unused.item()) == (True, before, 1)


@pytest.mark.parametrize(("set_to_zero", "expected"), [(True, 0.25), (False, 0.5)])
def test_momentum_goes_on_acting_on_a_zeroed_gradient_only(set_to_zero, expected):
    weight = parameter(1.0)
    optimizer = Momentum(0.25, 0.5, [weight])
    take_step(optimizer, weight, set_to_zero=set_to_zero)
    take_step(optimizer)
    assert weight.item() == expected


def test_a_parameter_that_thaws_late_counts_its_own_steps():
    early, late = parameter(1.0), parameter(1.0, trainable=False)
    optimizer = Adam(0.1, parameters=[early, late])
    for _ in range(3):
        take_step(optimizer, early)
    late.trainable = True
    take_step(optimizer, early, late)
    assert late.item() == pytest.approx(0.9)


def test_rates_multiply_and_can_change():
    plain, slow = parameter(1.0), parameter(1.0, learning_rate=0.5)
    optimizer = SGD(1.0, [plain, slow, plain])
    optimizer.set_lr(0.25)
    take_step(optimizer, plain, slow)
    assert (optimizer.get_lr(), plain.item(), slow.item()) == (0.25, 0.5, 0.75)


def test_adamw_asks_each_parameter_for_its_rate_and_decay():
    bias, weight = parameter(1.0, name="bias"), parameter(1.0, name="weight")
    optimizer = AdamW(
        0.1,
        parameters=[bias, weight],
        weight_decay=0.5,
        lr_ratio=lambda each: 2 if each is weight else 1,
        apply_decay_param_fun=lambda name: name != "bias",
    )
    take_step(optimizer, bias, weight)
    assert (bias.item(), weight.item()) == pytest.approx((0.9, 0.7))


def test_a_plain_tensor_in_any_memory_order_can_be_trained():
    weight = sampan.to_tensor([[1.0, 2.0], [3.0, 4.0]]).T
    weight.stop_gradient = False
    take_step(Momentum(0.25, parameters=[weight]), weight)
    assert weight.tolist() == [[0.5, 1.5], [1, 2]]


def test_an_update_between_forward_and_backward_is_noticed():
    weight = parameter(1.0)
    stale = weight.square()
    take_step(SGD(0.1, [weight]), weight)
    with pytest.raises(RuntimeError, match="overwritten"):
        stale.backward()


def test_state_from_before_a_change_of_type_is_refused():
    layer = nn.Linear(1, 1)
    optimizer = Momentum(parameters=layer.parameters())
    take_step(optimizer, layer.weight)
    with pytest.raises(ValueError, match="the state, float32.*does not fit"):
        take_step(optimizer, layer.to(dtype="float64").weight)


def through_state_dict(weight, optimizer):
    twin = parameter(weight.numpy())
    fresh = type(optimizer)(0.1, parameters=[twin])
    fresh.set_state_dict(optimizer.state_dict())
    return twin, fresh


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "restore",
    [through_state_dict, lambda *x: copy.deepcopy(x), lambda *x: pickle.loads(pickle.dumps(x))],
)
def test_a_restored_optimizer_continues_exactly(kind, restore):
    weight = parameter([1.0, -2.0])
    optimizer = kind(0.1, parameters=[weight])
    take_step(optimizer, weight)
    twin, restored = restore(weight, optimizer)
    for _ in range(2):
        take_step(optimizer, weight)
        take_step(restored, twin)
    assert twin.tolist() == weight.tolist()


@pytest.mark.parametrize(
    ("kind", "values", "message"),
    [(Momentum, [[1.0]], "velocity"), (Adam, [[1.0, 2.0]], r"\[2\]"), (Adam, [[1.0]] * 2, "for 2")],
)
def test_state_that_does_not_fit_raises_and_changes_nothing(kind, values, message):
    weight, others = parameter([1.0]), [parameter(each) for each in values]
    optimizer, other = Adam(parameters=[weight]), kind(parameters=others)
    take_step(optimizer, weight)
    take_step(other, *others)
    before = repr(optimizer.state_dict())
    with pytest.raises(ValueError, match=message):
        optimizer.set_state_dict(other.state_dict())
    assert repr(optimizer.state_dict()) == before


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"learning_rate": -1}, ValueError, "learning_rate"),
        ({"learning_rate": float("nan")}, ValueError, "learning_rate"),
        ({"learning_rate": None}, TypeError, "learning_rate"),
        ({"learning_rate": [parameter(1.0)]}, TypeError, "learning_rate"),
        ({"beta2": 1}, ValueError, "beta2"),
        ({"weight_decay": -0.1}, ValueError, "weight_decay"),
        ({"weight_decay": object()}, TypeError, "weight_decay"),
        ({"grad_clip": 1.0}, TypeError, "ClipGradByGlobalNorm"),
        ({"parameters": None}, TypeError, "parameters="),
        ({"parameters": []}, ValueError, "empty"),
        ({"parameters": [{"params": []}]}, ValueError, "empty"),
        ({"parameters": [{"parameters": []}]}, TypeError, "params"),
        ({"parameters": [{"params": [], "lr": 1}]}, ValueError, "no setting lr.*learning_rate"),
        ({"parameters": [{"params": [], "beta1": 1}]}, ValueError, "beta1"),
        ({"parameters": [{"params": {parameter(1.0)}}]}, TypeError, "order"),
        ({"parameters": [{"params": parameter(1.0)}] * 2}, ValueError, "more than one"),
        ({"parameters": [parameter(1.0) * 2]}, ValueError, "an op computed"),
    ],
)
def test_bad_settings_are_refused_by_name(settings, error, message):
    with pytest.raises(error, match=message):
        Adam(**{"parameters": [parameter(1.0)], **settings})
