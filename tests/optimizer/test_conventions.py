"""Conventions of Paddle's optimizers that someone who knows PyTorch would not expect."""

import pytest

import sampan
from sampan import optimizer


@pytest.fixture
def weight():
    return sampan.nn.Parameter(sampan.zeros([1], "float64"))


def test_the_rate_comes_first_and_parameters_are_required(weight):
    assert optimizer.Adam(0.5, parameters=[weight]).get_lr() == 0.5
    with pytest.raises(TypeError, match="parameters"):
        optimizer.Adam(0.5)
    with pytest.raises(TypeError, match="learning_rate"):
        optimizer.Adam([weight], parameters=[weight])


def test_momentum_is_a_class_of_its_own(weight):
    with pytest.raises(TypeError, match="momentum"):
        optimizer.SGD(parameters=[weight], momentum=0.9)
    settings = optimizer.Momentum(parameters=[weight]).hyperparameters()
    assert (settings["learning_rate"], settings["momentum"]) == (0.001, 0.9)


def test_minimize_only_applies_the_gradients_that_exist(weight):
    descent, loss = optimizer.SGD(1.0, [weight]), (3 * weight).sum()
    loss.backward()
    descent.minimize(loss)
    assert (weight.item(), weight.grad.item()) == (-3, 3)


def test_rmsprop_adds_epsilon_inside_the_root_and_adagrad_outside(weight):
    (1e-6 * weight).backward()
    optimizer.RMSProp(1.0, parameters=[weight]).step()
    assert weight.item() == pytest.approx(-1e-3)
    optimizer.Adagrad(1.0, parameters=[weight]).step()
    assert weight.item() == pytest.approx(-1e-3 - 0.5)


def test_a_warm_up_starts_the_clock_of_the_schedule_that_it_wraps():
    schedule = optimizer.lr.LinearWarmup(optimizer.lr.ExponentialDecay(1.0, 0.5), 2, 0.0, 1.0)
    rates = []
    for _ in range(5):
        rates.append(schedule())
        schedule.step()
    assert rates == [0, 0.5, 1, 0.5, 0.25]
