import copy
import io
import pickle

import pytest

import sampan
from sampan import nn
from sampan.optimizer import SGD, AdamW, Momentum, lr
from sampan.regularizer import L1Decay, L2Decay


def network():
    sampan.seed(0)
    return nn.Sequential(nn.Linear(3, 3), nn.Tanh(), nn.Linear(3, 1))


def train(layers, optimizer, steps=3):
    for _ in range(steps):
        layers(sampan.arange(6.0).reshape([2, 3])).square().sum().backward()
        optimizer.step()
        optimizer.clear_grad()
        if optimizer.scheduler is not None:
            optimizer.scheduler.step()
    return [parameter.tolist() for parameter in layers.parameters()]


def elaborate():
    layers = network()
    schedule = lr.LinearWarmup(lr.CosineAnnealingDecay(0.1, 10), 2, 0.01, 0.1)
    groups = [
        {"params": layers[0].parameters(), "name": "body"},
        {"params": layers[2].parameters(), "learning_rate": 0.5, "momentum": 0.5},
    ]
    return layers, Momentum(schedule, 0.9, groups, False, L1Decay(0.01), nn.ClipGradByNorm(1))


def test_groups_act_as_separate_optimizers():
    grouped, separate = network(), network()
    own = {"weight_decay": 0.5, "momentum": 0.5, "use_nesterov": True}
    optimizer = Momentum(0.02, parameters=grouped[0].parameters(), weight_decay=0.1)
    optimizer.add_param_group({"params": grouped[2].parameters(), "learning_rate": 0.5, **own})
    first = Momentum(0.02, parameters=separate[0].parameters(), weight_decay=0.1)
    second = Momentum(0.01, parameters=separate[2].parameters(), **own)
    for _ in range(3):
        expected = train(separate, first, 1)[:2]
        second.step()
        second.clear_grad()
    assert train(grouped, optimizer) == [*expected, *(p.tolist() for p in separate[2].parameters())]


def test_every_setting_is_listed_under_a_readable_key():
    layers, optimizer = elaborate()
    layers[0].bias.need_clip = False
    train(layers, optimizer)
    assert optimizer.hyperparameters() == {
        "class": "Momentum",
        "lr_scale": 1.0,
        "scheduler.class": "LinearWarmup",
        "scheduler.warmup_steps": 2,
        "scheduler.start_lr": 0.01,
        "scheduler.end_lr": 0.1,
        "scheduler.learning_rate.class": "CosineAnnealingDecay",
        "scheduler.learning_rate.base_lr": 0.1,
        "scheduler.learning_rate.T_max": 10,
        "scheduler.learning_rate.eta_min": 0,
        "momentum": 0.9,
        "use_nesterov": False,
        "rescale_grad": 1.0,
        "weight_decay": 0.01,
        "weight_decay.class": "L1Decay",
        "grad_clip.class": "ClipGradByNorm",
        "grad_clip.clip_norm": 1.0,
        "groups.0.learning_rate": 1.0,
        "groups.1.learning_rate": 0.5,
        "groups.1.momentum": 0.5,
        "parameters": {1: {"need_clip": False}},
    }


@pytest.mark.parametrize(
    "change",
    [
        {"lr_scale": 0.5},
        {"scheduler.learning_rate.T_max": 4},
        {"scheduler.warmup_steps": 5},
        {"momentum": 0.1},
        {"use_nesterov": True},
        {"weight_decay": 0.5},
        {"grad_clip.clip_norm": 0.01},
        {"groups.0.learning_rate": 0.1},
        {"groups.0.weight_decay": 0.5},
        {"groups.1.grad_clip.clip_norm": 0.01},
        {"parameters": {0: {"learning_rate": 0.5, "regularizer": ["L2Decay", 0.5]}}},
    ],
    ids=str,
)
def test_a_changed_setting_acts_and_survives_a_file(change):
    (layers, optimizer), (twin, restored), unchanged = elaborate(), elaborate(), elaborate()
    train(layers, optimizer)
    optimizer.set_hyperparameters(change)
    assert change.items() <= optimizer.hyperparameters().items()
    file = io.BytesIO()
    sampan.save([layers.state_dict(), optimizer.state_dict(), optimizer.hyperparameters()], file)
    weights, state, settings = sampan.load(io.BytesIO(file.getvalue()))
    twin.set_state_dict(weights)
    restored.set_hyperparameters(settings)
    restored.set_state_dict(state)
    assert train(twin, restored) == train(layers, optimizer) != train(*unchanged, steps=6)


def test_a_schedulers_new_setting_acts_at_once():
    optimizer = SGD(lr.StepDecay(1, 1, 0.5, last_epoch=1), network().parameters())
    optimizer.set_hyperparameters({"scheduler.base_lr": 8, "scheduler.class": "Other"})
    assert optimizer.get_lr() == 2


@pytest.mark.parametrize(
    "wrong",
    [
        {"beta1": 0.5},
        {"learning_rate": 0.5},
        {"groups.2.learning_rate": 1},
        {"momentum": -1},
        {"grad_clip.clip_norm": 0},
        {"scheduler.learning_rate.T_max": 0},
        {"parameters": {9: {}}},
    ],
    ids=str,
)
def test_a_wrong_setting_changes_nothing(wrong):
    optimizer = elaborate()[1]
    before = optimizer.hyperparameters(), optimizer.get_lr()
    with pytest.raises(ValueError):
        optimizer.set_hyperparameters({"lr_scale": 2, "scheduler.start_lr": 0.05, **wrong})
    assert (optimizer.hyperparameters(), optimizer.get_lr()) == before


def test_scaling_a_plain_rate_changes_the_number():
    optimizer = SGD(1.0, network().parameters(), L2Decay(0.5))
    optimizer.scale_lr(0.5)
    assert optimizer.get_lr() == optimizer.hyperparameters()["learning_rate"] == 0.5
    assert optimizer.scheduler is None


def test_a_state_without_the_schedule_is_refused():
    layers = network()
    optimizer = SGD(lr.StepDecay(1, 1), layers.parameters())
    with pytest.raises(ValueError, match="has a scheduler"):
        optimizer.set_state_dict(SGD(1, layers.parameters()).state_dict())


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_with_lambdas_trains_alike(duplicate):
    layers = network()
    decaying = {layers[0].weight.name}
    optimizer = AdamW(
        lr.LambdaDecay(0.1, lambda step: 1 / (1 + step)),
        parameters=layers.parameters(),
        weight_decay=0.5,
        lr_ratio=lambda parameter: parameter.ndim,
        apply_decay_param_fun=lambda name: name in decaying,
    )
    twins = duplicate((layers, optimizer))
    assert train(*twins) == train(layers, optimizer)
