"""GradScaler in a loop of one's own."""

import math
import pickle

import numpy as np
import pytest

import sampan as paddle
from sampan import amp, nn
from sampan.optimizer import SGD, Adam, Momentum
from training import assert_identical

SLOPES = np.array([0.5, -3.0, 2.0], np.float32)


def weights():
    return paddle.to_tensor([1.0, 2.0, 3.0], stop_gradient=False)


def descend(weight, optimizer, scaler, factor=1.0, unscales=False):
    with paddle.step():
        scaler.scale((weight * weight * paddle.to_tensor(SLOPES) * factor).sum()).backward()
        if unscales:
            scaler.unscale_(optimizer)
        scaler.step(optimizer)
        scaler.update()
        optimizer.clear_grad()


def tensors_of(weight, optimizer):
    values = [weight, *optimizer.state_dict().values()]
    return [value.numpy() for value in values if paddle.is_tensor(value)]


class Halving(Momentum):
    def step(self):
        for parameter in self._parameter_list:
            parameter.grad = parameter.grad.clip(-1, 1) / 2
        super().step()


@pytest.mark.parametrize("unscales", [False, True])
@pytest.mark.parametrize("kind", [SGD, Momentum, Adam, Halving])
@pytest.mark.parametrize(
    "clip", [None, nn.ClipGradByGlobalNorm(2), nn.ClipGradByNorm(50), nn.ClipGradByValue(1.5)]
)
def test_scaled_updates_equal_plain_ones_without_those_that_overflow(kind, clip, unscales):
    def run(scaler, factors):
        weight = weights()
        optimizer = kind(0.01, parameters=[weight], weight_decay=0.1, grad_clip=clip)
        for factor in factors:
            descend(weight, optimizer, scaler, factor, unscales)
        return tensors_of(weight, optimizer)

    scaler = amp.GradScaler(incr_every_n_steps=2)
    actual = run(scaler, [1, math.inf, 2, 3, math.nan, 1])
    assert_identical(actual, run(amp.GradScaler(False), [1, 2, 3, 1]))
    assert (scaler.skipped_steps, scaler.skipped_last, scaler.loss_scale) == (2, False, 32768)


@pytest.mark.parametrize("dynamic", [True, False])
def test_the_scale_follows_its_rule_and_survives_saving(dynamic):
    weight, scale, clean, bad = weights(), 8.0, 0, 0
    optimizer = SGD(0, [weight])
    scaler = amp.GradScaler(True, scale, 3, 0.25, 3, 2, dynamic)
    overflows = np.random.default_rng(0).random(80) < 0.4
    for step, overflow in enumerate(overflows):
        descend(weight, optimizer, scaler, math.inf if overflow else 1)
        clean, bad = (0, bad + 1) if overflow else (clean + 1, 0)
        if dynamic and (clean == 3 or bad == 2):
            scale, clean, bad = max(scale * (0.25 if overflow else 3), 1), 0, 0
        assert (scaler.loss_scale, scaler.skipped_last) == (scale, overflow)
        if step % 2:
            state, scaler = scaler.state_dict(), amp.GradScaler()
            scaler.load_state_dict(state)
        else:
            scaler = pickle.loads(pickle.dumps(scaler))
    assert scaler.skipped_steps == overflows.sum()


def test_scaling_saves_a_gradient_that_float16_would_lose():
    def moved(scaler):
        weight = paddle.to_tensor([[0.0]], stop_gradient=False)
        with amp.auto_cast():
            loss = (paddle.ones([1, 1]) @ weight).sum() * 2.0**-30
        scaler.scale(loss).backward()
        scaler.minimize(SGD(1, [weight]), loss)
        return float(weight)

    assert (moved(amp.GradScaler(False)), moved(amp.GradScaler())) == (0, -(2.0**-30))


def test_a_step_reads_nothing_of_its_own_and_keeps_its_plan():
    weight, scaler = weights(), amp.GradScaler(incr_every_n_steps=2)
    optimizer = Adam(parameters=[weight])
    for step in range(50):
        if step == 3:
            paddle.runtime.reset_counters()
        descend(weight, optimizer, scaler, math.inf if step % 3 == 0 else 1.0)
    counters = paddle.runtime.counters()
    assert (counters["plan_misses"], sum(counters["flushes"].values())) == (0, 47)


def test_a_long_run_of_skips_raises_and_training_can_go_on():
    weight, scaler = weights(), amp.GradScaler()
    optimizer = SGD(0.1, [weight])
    for factor in [math.inf] * 39 + [0] + [math.inf] * 40:
        descend(weight, optimizer, scaler, factor)
    with pytest.raises(FloatingPointError, match="last 40 updates were all skipped"):
        descend(weight, optimizer, scaler)
    assert weight.tolist() == [1, 2, 3]
    optimizer.clear_grad()
    descend(weight, optimizer, scaler)
    np.testing.assert_allclose(weight.numpy(), [1, 2, 3] * (1 - 0.2 * SLOPES), rtol=1e-6)


def test_each_optimizer_is_checked_alone_and_steps_once():
    good, bad, scaler = weights(), weights(), amp.GradScaler()
    optimizers = SGD(1, [good]), SGD(1, [bad])
    scaler.scale((good + bad * math.inf).sum()).backward()
    for optimizer in optimizers:
        scaler.step(optimizer)
    for again in (scaler.step, scaler.unscale_):
        with pytest.raises(RuntimeError, match=r"update\(\)"):
            again(optimizers[0])
    scaler.update()
    assert (good.tolist(), bad.tolist(), scaler.loss_scale) == ([0, 1, 2], [1, 2, 3], 32768)


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("init_loss_scaling", 4, 0),
        ("incr_ratio", 3, 1),
        ("decr_ratio", 0.1, 1),
        ("incr_every_n_steps", 7, 0),
        ("decr_every_n_nan_or_inf", 2, 1.5),
    ],
)
def test_settings(name, good, bad):
    scaler = amp.GradScaler()
    getattr(scaler, f"set_{name}")(good)
    for attempt in (getattr(scaler, f"set_{name}"), lambda x: amp.GradScaler(**{name: x})):
        with pytest.raises(ValueError, match=name):
            attempt(bad)
    assert getattr(scaler, f"get_{name}")() == good


def test_paddles_state_loads_and_a_bad_one_changes_nothing():
    scaler = amp.GradScaler()
    theirs = {"scale": np.array([512], np.float32), "incr_count": 5, "decr_count": 0}
    theirs |= {"incr_ratio": 4.0, "decr_ratio": 0.5, "use_dynamic_loss_scaling": True}
    theirs |= {"incr_every_n_steps": 9, "decr_every_n_nan_or_inf": 2}
    scaler.load_state_dict(theirs)
    newer = {"sampan.scaler": {"version": 2}}
    for state in ({}, theirs | {"scale": 0}, theirs | {"incr_count": -1}, theirs | newer):
        with pytest.raises(ValueError, match=r"missing|must be|upgrade"):
            scaler.load_state_dict(state)
    assert {key: scaler.state_dict()[key] for key in theirs} == theirs
