"""The files of Model.save: their kinds, several optimizers, failures, and Paddle's state."""

import errno
import os

import numpy as np
import pytest
import safetensors.numpy

import sampan as paddle
from sampan import nn
from sampan.hapi.saving import load_training_state, save_training_state
from sampan.optimizer import Adam, Momentum
from training import assert_identical, classification_arrays, prepared, state_of, stateful_network

BATCH = classification_arrays(16)


def trained(steps=2, **options):
    model = prepared(stateful_network, **options)
    for _ in range(steps):
        model.train_batch(*BATCH)
    return model


def test_a_safetensors_name_gives_weights_for_other_tools_and_state_beside_them(tmp_path):
    model, twin = trained(), trained(0)
    model.save(tmp_path / "run.safetensors")
    arrays = safetensors.numpy.load_file(tmp_path / "run.safetensors")
    assert arrays.keys() == model.network.state_dict().keys()
    twin.load(tmp_path / "run.safetensors")
    assert_identical(state_of(twin), state_of(model))

    safetensors.numpy.save_file(arrays, tmp_path / "foreign.safetensors")
    twin = trained(0)
    twin.load(tmp_path / "foreign.safetensors")
    assert_identical(state_of(twin), state_of(model)[: len(arrays)])


def test_a_save_that_fails_at_its_second_file_keeps_both_old_ones(tmp_path, monkeypatch):
    def fill_the_disk(descriptor, room=[1]):  # noqa: B006
        if not room:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        room.pop()

    trained().save(tmp_path / "run")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.setattr(os, "fsync", fill_the_disk)
    with pytest.raises(OSError, match="No space left.*run.pdopt"):
        trained(3).save(tmp_path / "run")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def rivals(steps, second=Momentum):
    network = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 1))
    kinds = {"first": Adam, "second": second}
    optimizers = {
        name: kind(parameters=layer.parameters())
        for (name, kind), layer in zip(kinds.items(), network, strict=True)
    }
    for _ in range(steps):
        network(paddle.ones([1, 2])).sum().backward()
        for optimizer in optimizers.values():
            optimizer.step()
    return network, optimizers


def arrays_of(*holders):
    values = [value for holder in holders for value in holder.state_dict().values()]
    return [value.numpy() for value in values if paddle.is_tensor(value)]


@pytest.mark.parametrize("name", ["run", "run.safetensors"])
def test_several_optimizers_load_all_or_not_at_all(tmp_path, name):
    network, optimizers = rivals(2)
    save_training_state(tmp_path / name, network, optimizers, ["cat"])
    twin, restored = rivals(0)
    assert load_training_state(tmp_path / name, twin, restored, False, False) == ["cat"]
    assert_identical(arrays_of(twin, *restored.values()), arrays_of(network, *optimizers.values()))

    twin, others = rivals(1, second=Adam)
    before = arrays_of(twin, *others.values())
    for given, message in (others, "velocity"), (others["first"], "holds the optimizers"):
        with pytest.raises(ValueError, match=message):
            load_training_state(tmp_path / name, twin, given, False, False)
    assert_identical(arrays_of(twin, *others.values()), before)


def as_paddle_writes_it(optimizer):
    """The slow tests check this layout against Paddle itself."""
    state = optimizer.state_dict()
    return {key: state[key] for key in reversed(state) if key.endswith("_0") and "step" not in key}


def test_paddles_state_fits_a_network_built_again():
    model, twin = trained(5), trained(0)
    twin._optimizer.set_state_dict(as_paddle_writes_it(model._optimizer))
    assert_identical(arrays_of(twin._optimizer), arrays_of(model._optimizer))


def test_paddles_state_for_a_part_needs_the_names_beside_it(tmp_path):
    model, twin = trained(0), trained(0)
    model.network[0].weight.trainable = False
    model.train_batch(*BATCH)
    state = as_paddle_writes_it(model._optimizer)
    with pytest.raises(ValueError, match="cannot be matched.*Model.load can"):
        twin._optimizer.set_state_dict(state)
    paddle.save(model.network.state_dict(), tmp_path / "run.pdparams")
    paddle.save(state, tmp_path / "run.pdopt")
    twin.load(tmp_path / "run")
    assert_identical(state_of(twin), state_of(model))


def test_powers_that_have_vanished_mean_a_long_run():
    weight = paddle.create_parameter([1], "float32", default_initializer=nn.initializer.Constant())
    slots = {"moment1": 1, "moment2": 1, "beta1_pow_acc": 0, "beta2_pow_acc": 1e-44}
    optimizer = Adam(1.0, parameters=[weight])
    optimizer.set_state_dict({f"{weight.name}_{k}_0": np.float32([v]) for k, v in slots.items()})
    weight.grad = paddle.ones([1])
    optimizer.step()
    assert weight.item() == pytest.approx(-1)


@pytest.mark.parametrize(
    ("kind", "settings", "more", "message"),
    [
        (Adam, {"beta2": 0.99}, {}, "other betas"),
        (Adam, {}, {"linear_0.w_0_moment2_max_0": 1}, "moment2_max"),
        (Adam, {}, {"master_weights": {}}, "master_weights"),
        (Momentum, {}, {}, "needs.*velocity"),
    ],
)
def test_paddles_state_of_another_optimizer_is_refused(kind, settings, more, message):
    state = as_paddle_writes_it(trained()._optimizer) | more
    with pytest.raises(ValueError, match=message):
        kind(parameters=stateful_network().parameters(), **settings).set_state_dict(state)
