"""The further update rules against NumPy, and with all that the optimizers share."""

import pickle

import numpy as np
import pytest

import sampan
from optimizers import RULES, build
from sampan import _engine, nn, optimizer

every_rule = pytest.mark.parametrize("rule", RULES)
RATE, EPSILON = 0.1, 0.01
# One is past a block of the layerwise sums, and has its channels last.
SHAPES = [[5, 3, 13, 11], [3], []]


def adam_like(rule, weight, gradients):
    beta2 = RULES[rule][1].get("beta2", 0.999)
    mean = square = largest = 0
    product = 1
    for t, gradient in enumerate(gradients, 1):
        mean = 0.9 * mean + 0.1 * gradient
        square = beta2 * square + (1 - beta2) * gradient**2
        unbiased, spread = mean / (1 - 0.9**t), np.sqrt(square / (1 - beta2**t))
        if rule == "amsgrad":
            largest = np.maximum(largest, square)
            change = unbiased / (np.sqrt(largest / (1 - beta2**t)) + 1e-8)
        elif rule == "adamax":
            largest = np.maximum(np.abs(gradient), beta2 * largest + EPSILON)
            change = unbiased / largest
        elif rule == "nadam":
            now, then = (0.9 * (1 - 0.96 ** (2 * step) / 2) for step in (t, t + 1))
            product *= now
            ahead = then * mean / (1 - product * then) + (1 - now) * gradient / (1 - product)
            change = ahead / (spread + EPSILON)
        elif rule == "radam":
            length, change = 19 - 2 * t * beta2**t / (1 - beta2**t), unbiased
            if length > 5:
                factor = np.sqrt((length - 4) * (length - 2) * 19 / (15 * 17 * length))
                change = change * factor * np.sqrt(1 - beta2**t) / (np.sqrt(square) + EPSILON)
        else:
            change = unbiased / (spread + EPSILON) + 0.1 * weight
            change = change * np.linalg.norm(weight) / np.linalg.norm(change)
        weight = weight - RATE * change
    return weight


def expected(rule, weight, gradients):
    if rule in ("amsgrad", "adamax", "nadam", "radam", "lamb"):
        return adam_like(rule, weight, gradients)
    change = square = mean = previous = 0
    length = RATE
    for t, gradient in enumerate(gradients, 1):
        if rule == "lars":
            size = np.linalg.norm(weight)
            trust = 0.5 * size / (np.linalg.norm(gradient) + 0.1 * size)
            change = change / 2 + RATE * trust * (gradient + 0.1 * weight)
        elif rule == "adagrad":
            change = RATE * gradient / (np.sqrt(0.5 + (gradients[:t] ** 2).sum(0)) + EPSILON)
        elif rule == "adadelta":
            square = (square + gradient**2) / 2
            change = RATE * np.sqrt((mean + EPSILON) / (square + EPSILON)) * gradient
            mean = (mean + (change / RATE) ** 2) / 2
        elif rule == "asgd":
            change = RATE * gradients[:t][-3:].mean(0)
        elif rule == "rprop":
            agreement = gradient * previous
            factor = np.select([agreement > 0, agreement < 0], [1.2, 0.5], 1)
            length, previous = np.clip(length * factor, 0.04, 0.13), gradient * (agreement >= 0)
            change = np.sign(previous) * length
        else:
            square = 0.95 * square + 0.05 * gradient**2
            mean = 0.95 * mean + 0.05 * gradient if rule == "centred_rmsprop" else 0
            momentum = 0.5 * change if rule == "rmsprop" else 0
            change = momentum + RATE * gradient / np.sqrt(square - mean**2 + EPSILON)
        weight = weight - change
    return weight


def draws(steps):
    """For each parameter, its first value and then its gradients."""
    return [np.random.default_rng(1).normal(size=[9, *shape])[: steps + 1] for shape in SHAPES]


def started(dtype="float64"):
    weights = [sampan.create_parameter(shape, dtype) for shape in SHAPES]
    for weight, values in zip(weights, draws(0), strict=True):
        weight.set_value(values[0].astype(dtype))
    return weights


def give(weights, step, factor=1):
    for weight, values in zip(weights, draws(8), strict=True):
        weight.grad = sampan.to_tensor(np.asarray(values[step + 1] * factor), weight.dtype)


def train(chosen, steps):
    for step in steps:
        give(chosen._parameter_list, step)
        with sampan.step():
            chosen.step()
    return np.concatenate([weight.numpy().ravel() for weight in chosen._parameter_list])


@every_rule
@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-12), ("float32", 1e-5)])
def test_steps_follow_the_formula(rule, dtype, tolerance):
    exact = [np.ravel(expected(rule, values[0], values[1:])) for values in draws(8)]
    found = train(build(rule, started(dtype)), range(8))
    np.testing.assert_allclose(found, np.concatenate(exact), tolerance, tolerance)


@every_rule
def test_clipping_and_the_loss_scale_come_before_the_rule(rule):
    weights = started()
    chosen = build(rule, weights, grad_clip=nn.ClipGradByValue(0.5))
    for step in range(4):
        give(weights, step, 8)
        # An overflow in between changes neither the weights nor the state.
        for unscale in 0.0, 0.125:
            chosen._step(sampan.to_tensor(unscale, "float64"))
    for weight, values in zip(weights, draws(4), strict=True):
        exact = expected(rule, values[0], values[1:].clip(-0.5, 0.5))
        np.testing.assert_allclose(weight.numpy(), exact, 1e-12, 1e-12)


@every_rule
def test_a_failed_step_a_file_and_a_pickle_leave_the_run_as_it_was(rule, tmp_path):
    whole = train(build(rule, started()), range(6))
    chosen = build(rule, started())
    train(chosen, range(4))

    def fail():
        with sampan.runtime.atomic_step(updates_last=False):
            chosen.step()
            _engine.require_finite(sampan.to_tensor(np.nan))

    with pytest.raises(FloatingPointError):
        fail()
    sampan.save([chosen.state_dict(), chosen.hyperparameters()], tmp_path / "state")
    copy = pickle.loads(pickle.dumps(chosen))
    np.testing.assert_array_equal(train(copy, range(4, 6)), whole)
    again = build(rule, chosen._parameter_list)
    state, settings = sampan.load(tmp_path / "state")
    assert settings == again.hyperparameters()
    again.set_state_dict(state)
    np.testing.assert_array_equal(train(again, range(4, 6)), whole)


@every_rule
def test_a_nan_gradient_shows_in_the_weights(rule):
    weights = started()
    give(weights, 0, np.nan)
    build(rule, weights).step()
    assert all(np.isnan(weight.numpy()).all() for weight in weights)


def test_a_group_sets_the_first_state():
    first, second, _ = started()
    groups = [{"params": [first]}, {"params": [second], "initial_accumulator_value": 2}]
    chosen = optimizer.Adagrad(0.1, parameters=groups)
    chosen.step()
    assert [state[0].max().item() for state in chosen._states.values()] == [0, 2]


def test_the_defaults_are_paddles():
    weights = started()
    rmsprop = optimizer.RMSProp(0.1, parameters=weights).hyperparameters()
    adadelta = optimizer.Adadelta(parameters=weights).hyperparameters()
    assert (rmsprop["rho"], rmsprop["epsilon"]) == (0.95, 1e-6)
    assert (adadelta["learning_rate"], adadelta["rho"]) == (0.001, 0.95)
    for kind in optimizer.RMSProp, optimizer.Adagrad:
        with pytest.raises(TypeError, match="learning_rate"):
            kind(parameters=weights)


@pytest.mark.parametrize(
    ("attempt", "phrase"),
    [
        (lambda p: optimizer.RMSProp(0.1, rho=1, parameters=p), "rho"),
        (lambda p: optimizer.ASGD(batch_num=0, parameters=p), "batch_num"),
        (lambda p: optimizer.Rprop(parameters=p, etas=(1.1, 1.2)), "etas"),
        (lambda p: optimizer.Rprop(100.0, parameters=p), "outside"),
        (lambda p: optimizer.Rprop(parameters=p).set_lr(0.1), "first step"),
        (lambda p: optimizer.AdamW(parameters=p, use_lowprecision_moment=True), "float32"),
        (lambda p: optimizer.LBFGS(parameters=p, weight_decay=0.1), "penalty"),
        (lambda p: optimizer.LBFGS(parameters=p, line_search_fn="wolfe"), "strong_wolfe"),
        (lambda p: optimizer.LBFGS(parameters=[{"params": p, "max_iter": 3}]), "no settings"),
        (lambda p: optimizer.LBFGS(parameters=p).step(), "closure"),
    ],
)
def test_bad_settings_raise(attempt, phrase):
    with pytest.raises((ValueError, TypeError), match=phrase):
        attempt(started())


def rosenbrock(start, **settings):
    x = sampan.create_parameter([2], "float64")
    x.set_value(np.array(start))
    chosen = optimizer.LBFGS(parameters=[x], line_search_fn="strong_wolfe", **settings)

    def closure():
        chosen.clear_grad()
        loss = (1 - x[0]) ** 2 + 100 * (x[1] - x[0] ** 2) ** 2
        loss.backward()
        return loss

    return x, chosen, closure


def test_lbfgs_finds_the_end_of_rosenbrocks_valley():
    x, chosen, closure = rosenbrock([-1.2, 1], max_iter=60, history_size=5, tolerance_change=1e-14)
    assert float(chosen.step(closure)) == pytest.approx(24.2)
    np.testing.assert_allclose(x.numpy(), 1, atol=1e-5)


def test_lbfgs_continues_from_its_state(tmp_path):
    x, chosen, closure = rosenbrock([-1.2, 1], max_iter=6)
    chosen.step(closure)
    sampan.save(chosen.state_dict(), tmp_path / "state")
    y, again, other = rosenbrock(x.numpy(), max_iter=6)
    again.set_state_dict(sampan.load(tmp_path / "state"))
    chosen.step(closure)
    again.step(other)
    assert x.tolist() == y.tolist()
    with pytest.raises(ValueError, match="for 2 weights"):
        optimizer.LBFGS(parameters=started()).set_state_dict(chosen.state_dict())
