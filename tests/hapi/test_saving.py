import os

import numpy as np
import pytest

import sampan as paddle
from sampan import nn
from training import assert_identical, classification_arrays, prepared, state_of, stateful_network

BATCH = classification_arrays(16)


def other_head():
    network = stateful_network()
    network[4] = nn.Linear(8, 5)
    return network


@pytest.fixture
def saved(tmp_path):
    model = prepared(stateful_network)
    model.fit([BATCH] * 3, verbose=0)
    model.save(tmp_path / "new" / "run.v1")
    return model, tmp_path / "new" / "run.v1"


@pytest.mark.parametrize("name", ["SGD", "Momentum", "Adam", "AdamW"])
def test_a_checkpoint_continues_in_a_network_built_again(tmp_path, name):
    first, _, third = (
        prepared(stateful_network, optimizer=getattr(paddle.optimizer, name)) for _ in range(3)
    )
    first.fit([BATCH] * 3, verbose=0)
    first.save(tmp_path / "run")
    third.load(tmp_path / "run")
    for model in first, third:
        paddle.seed(1)
        model.train_batch(*BATCH)
    assert_identical(state_of(third), state_of(first))


def test_a_path_may_name_the_weights_file(saved):
    model = prepared(stateful_network)
    model.load(f"{saved[1]}.pdparams")
    assert_identical(state_of(model), state_of(saved[0]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"build": other_head}, r"4.weight is \[8, 4\] but the network's is \[8, 5\]"),
        ({"build": stateful_network, "optimizer": paddle.optimizer.Momentum}, "needs.*velocity"),
    ],
)
def test_a_checkpoint_that_does_not_fit_changes_nothing(saved, options, message):
    model = prepared(**options)
    model.train_batch(*BATCH)
    before = state_of(model)
    with pytest.raises(ValueError, match=message):
        model.load(saved[1])
    assert_identical(state_of(model), before)


def test_skip_mismatch_loads_the_rest_and_says_what_it_left(saved):
    model = prepared(other_head)
    head = model.network[4].weight.numpy()
    with pytest.warns(UserWarning, match="4.weight, 4.bias"):
        model.load(saved[1], skip_mismatch=True)
    assert_identical(state_of(model), [*state_of(saved[0])[:6], head, np.zeros(5, np.float32)])


def test_reset_optimizer_forgets_its_state(saved):
    model, path = saved
    model.load(path, reset_optimizer=True)
    assert len(state_of(model)) == len(model.parameters())


def test_optimizer_state_is_never_paired_with_other_weights(saved):
    model, path = saved
    paddle.Model(stateful_network()).save(path)
    with pytest.raises(ValueError, match="other weights"):
        model.load(path)


def test_loading_drops_gradients_that_wait(saved):
    model, twin = prepared(stateful_network), prepared(stateful_network)
    model.train_batch(*classification_arrays(8, seed=5), update=False)
    for each in model, twin:
        each.load(saved[1])
        paddle.seed(1)
        each.train_batch(*BATCH)
    assert_identical(state_of(model), state_of(twin))


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    checkpoint = paddle.callbacks.ModelCheckpoint(save_freq=2)
    prepared().fit([BATCH], epochs=2, save_dir="~/run", verbose=0, callbacks=checkpoint)
    prepared().load("~/run/final")
    assert os.listdir() == ["home"]
    assert {path.stem for path in (tmp_path / "home" / "run").iterdir()} == {
        "0",
        "checkpoints",
        "final",
    }


def test_fit_saves_each_chosen_epoch_and_the_end(tmp_path):
    model = prepared()
    model.fit([BATCH], epochs=4, save_dir=tmp_path, save_freq=2, verbose=0)
    assert sorted(path.stem for path in tmp_path.iterdir()) == [
        "0",
        "0",
        "2",
        "2",
        "checkpoints",
        "final",
        "final",
    ]
    twin = prepared()
    twin.load(tmp_path / "final")
    assert_identical(state_of(twin), state_of(model))


def test_a_bad_save_folder_fails_before_training(tmp_path):
    (tmp_path / "file").touch()
    model = prepared()
    before = state_of(model)
    with pytest.raises(OSError, match="file"):
        model.fit([BATCH], save_dir=tmp_path / "file" / "run", verbose=0)
    assert_identical(state_of(model), before)
