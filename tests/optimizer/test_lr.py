import copy
import math
import pickle

import numpy as np
import pytest

import sampan
from sampan.framework.files import is_plain
from sampan.optimizer import SGD, lr


def rates(scheduler, count):
    found = [scheduler()]
    for _ in range(count - 1):
        scheduler.step()
        found.append(scheduler())
    return found


class Counting(lr.LRScheduler):
    """Its next rate depends on the last one, and on a counter that `state_keys` does not list."""

    def __init__(self, shrink):
        self.shrink, self._calls, self.inner = shrink, 0, lr.ExponentialDecay(1, 0.5)
        super().__init__(1.0)

    def get_lr(self):
        self._calls += 1
        self.inner.step()
        return self.last_lr * self.shrink / self._calls + self.inner()


SCHEDULES = [
    (lambda: lr.NoamDecay(16, 2, 4), [0, 2**-1.5, 2**-0.5, 3**-0.5, 0.5]),
    (lambda: lr.PiecewiseDecay([1, 3], [5, 6, 7]), [5, 6, 6, 7, 7]),
    (lambda: lr.NaturalExpDecay(2, math.log(2)), [2, 1, 0.5, 0.25, 0.125]),
    (lambda: lr.InverseTimeDecay(12, 1), [12, 6, 4, 3, 2.4]),
    (lambda: lr.PolynomialDecay(10, 3, 1, power=2), [10, 5, 2, 1, 1]),
    (lambda: lr.PolynomialDecay(5, 2, 1, cycle=True), [5, 3, 1, 2, 1]),
    (lambda: lr.LinearWarmup(7, 2, 1, 5), [1, 3, 7, 7, 7]),
    (lambda: lr.LinearWarmup(lr.ExponentialDecay(8, 0.5), 2, 0, 8), [0, 4, 8, 4, 2]),
    (lambda: lr.LinearWarmup(Counting(2), 1, 0, 1), [0, 2.5, 2.75, 47 / 24, 25 / 24]),
    (lambda: lr.ExponentialDecay(8, 0.5, last_epoch=0), [4, 2, 1, 0.5, 0.25]),
    (lambda: lr.MultiStepDecay(100, [1, 4]), [100, 10, 10, 10, 1]),
    (lambda: lr.StepDecay(100, 2), [100, 100, 10, 10, 1]),
    (lambda: lr.LambdaDecay(2, lambda t: t * t), [0, 2, 8, 18, 32]),
    (lambda: lr.MultiplicativeDecay(2, lambda t: t), [2, 2, 4, 12, 48]),
    (lambda: lr.CosineAnnealingDecay(5, 3, 1), [5, 4, 2, 1, 2]),
    (lambda: lr.CosineAnnealingWarmRestarts(4, 3), [4, 3, 1, 4, 3]),
    (lambda: lr.CosineAnnealingWarmRestarts(4, 1, 3), [4, 4, 3, 1, 4]),
    (lambda: lr.OneCycleLR(8, 6, 4, 0, 0.5), [2, 5, 8, 6, 2, 0]),
    (lambda: lr.OneCycleLR(8, 5, 4, 0, 0.4, "linear", True), [2, 8, 2, 1, 0, 0]),
    (lambda: lr.OneCycleLR(8, 5, 4, 0, 0.2, "linear"), [8, 6, 4, 2, 0]),
    (lambda: lr.CyclicLR(1, 5, 1, 2, "triangular2"), [1, 5, 3, 1, 3, 2]),
    (lambda: lr.CyclicLR(1, 9, 1, mode="exp_range", exp_gamma=0.5), [1, 5, 1, 2, 1]),
    (lambda: lr.CyclicLR(0, 1, 1, scale_fn=lambda cycle: cycle), [0, 1, 0, 2, 0]),
    (lambda: lr.LinearLR(6, 2), [2, 4, 6, 6, 6]),
    (lambda: Counting(2), [2.5, 2.75, 47 / 24, 25 / 24, 43 / 96]),
]


@pytest.mark.parametrize(("make", "expected"), SCHEDULES)
def test_each_schedule_gives_the_rates_of_its_definition(make, expected):
    assert rates(make(), len(expected)) == pytest.approx(expected)


@pytest.mark.parametrize("make", [make for make, _ in SCHEDULES])
def test_a_schedule_continues_exactly(make):
    scheduler, fresh = make(), make()
    rates(scheduler, 3)
    assert is_plain([scheduler.state_dict(), scheduler.settings()])
    assert scheduler.settings() == fresh.settings()
    fresh.set_state_dict(scheduler.state_dict())
    fresh.set_settings(scheduler.settings())
    twins = [fresh, copy.deepcopy(scheduler)]
    if "Counting" not in scheduler.settings().values():
        twins.append(pickle.loads(pickle.dumps(scheduler)))
    expected = rates(scheduler, 3)
    assert [rates(twin, 3) for twin in twins] == [expected] * len(twins)


def test_a_step_can_jump():
    scheduler = lr.MultiplicativeDecay(1, lambda t: t)
    assert [scheduler.step(epoch) or scheduler() for epoch in (4, 2, None)] == [24, 2, 6]
    restarts = lr.CosineAnnealingWarmRestarts(4, 1)
    restarts.step(2.5)
    assert restarts() == pytest.approx(2)


def test_a_plateau_cuts_the_rate_and_its_count_is_kept():
    def make():
        return lr.ReduceOnPlateau(8, factor=0.5, patience=1, threshold=0.1, cooldown=1, min_lr=3)

    scheduler, found = make(), []
    for value in [math.nan, 10, [9.5], np.float32(9.2), 20, sampan.to_tensor(20.0), 20, 20, 20, 20]:
        state, scheduler = scheduler.state_dict(), make()
        scheduler.set_state_dict(state)
        scheduler.step(value)
        found.append(scheduler())
    assert found == [8, 8, 8, 4, 4, 4, 3, 3, 3, 3]


def test_a_plateau_of_negative_values_is_one():
    scheduler = lr.ReduceOnPlateau(1, "max", patience=0, threshold=0.1)
    for value in -10, -10:
        scheduler.step(value)
    assert scheduler() == 0.1
    scheduler.set_settings({"base_lr": 2})
    assert scheduler() == 0.2


def test_the_optimizer_follows_the_schedule_without_new_plans():
    weight = sampan.to_tensor(0.0, stop_gradient=False)
    scheduler = lr.ExponentialDecay(16, 0.5)
    optimizer = SGD(scheduler, [weight], grad_clip=sampan.nn.ClipGradByGlobalNorm(5))
    for step in range(4):
        if step == 2:
            optimizer.scale_lr(0.25)
            before = sampan.runtime.counters()
        with sampan.step():
            (-weight).backward()
            optimizer.step()
            optimizer.clear_grad()
        scheduler.step()
    after = sampan.runtime.counters()
    assert after["plan_misses"] == before["plan_misses"]
    assert after["flushes"]["value_read"] == before["flushes"]["value_read"]
    assert (weight.item(), optimizer.get_lr(), optimizer.scheduler) == (25.5, 0.25, scheduler)
    with pytest.raises(RuntimeError, match="scale_lr"):
        optimizer.set_lr(1)


def test_a_step_that_fails_leaves_the_position():
    scheduler = lr.OneCycleLR(1, 2)
    rates(scheduler, 3)
    with pytest.raises(ValueError, match="past its total_steps"):
        scheduler.step()
    assert scheduler.last_epoch == 2


def test_the_state_of_another_schedule_is_refused():
    scheduler = lr.LinearWarmup(lr.StepDecay(1, 1), 1, 0, 1)
    with pytest.raises(ValueError, match="lacks LinearWarmup_LR"):
        scheduler.set_state_dict(lr.StepDecay(1, 1, last_epoch=4).state_dict())
    assert scheduler.last_epoch == 0


def test_verbose_prints_each_rate(capsys):
    lr.StepDecay(1, 1, 0.5, verbose=True).step()
    assert capsys.readouterr().out.endswith("StepDecay: the rate at step 1 is 0.5\n")


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: lr.StepDecay(SGD, 1), TypeError, "learning_rate"),
        (lambda: lr.StepDecay(1, 0), ValueError, "step_size"),
        (lambda: lr.StepDecay(1, 1, 2), ValueError, "gamma"),
        (lambda: lr.CosineAnnealingDecay(1, 2.5), ValueError, "T_max"),
        (lambda: lr.MultiStepDecay(1, [3, 2]), ValueError, "must rise"),
        (lambda: lr.MultiStepDecay(1, 3), TypeError, "milestones"),
        (lambda: lr.PiecewiseDecay([1], [1]), ValueError, "need 2 values"),
        (lambda: lr.LambdaDecay(1, 0.5), TypeError, "lr_lambda"),
        (lambda: lr.LambdaDecay(1, lambda t: -1), ValueError, "the rate from LambdaDecay"),
        (lambda: lr.LinearWarmup(1, 5, 1, 0), ValueError, "start_lr"),
        (lambda: lr.LinearWarmup(lr.ReduceOnPlateau(1), 5, 0, 1), TypeError, "metric"),
        (lambda: lr.CyclicLR(0, 1, 1, mode="saw"), ValueError, "triangular"),
        (lambda: lr.OneCycleLR(1, 10, phase_pct=30), ValueError, "phase_pct"),
        (lambda: lr.ReduceOnPlateau(1).step([1, 2]), TypeError, "one number"),
        (lambda: lr.LRScheduler(), NotImplementedError, "get_lr"),
    ],
)
def test_mistakes_are_refused_by_name(make, error, message):
    with pytest.raises(error, match=message):
        make()
