"""Mixed precision through Model."""

import copy
import math
import pickle

import numpy as np
import pytest

import sampan as paddle
from mixed import POISONED, batches, by_hand, loss_of, prepared
from sampan import callbacks
from training import (
    assert_identical,
    plain_network,
    state_of,
    stateful_network,
)


class Watch(callbacks.Callback):
    def __init__(self):
        self.rates, self.skips = [], []

    def on_train_batch_end(self, step, logs=None):
        self.rates.append(self.model._optimizer.get_lr())
        self.skips.append(logs["skipped_steps"])


class OwnStep(paddle.Model):
    def train_step(self, batch):
        features, *labels = map(paddle.to_tensor, batch)
        logits = self.network(features)
        assert logits.dtype == paddle.float16
        loss = loss_of(logits.astype("float32"), *labels)
        self.minimize(loss)
        return loss


@pytest.mark.parametrize("kind", [paddle.Model, OwnStep])
@pytest.mark.parametrize("watches", [False, True])
def test_fit_equals_the_synchronous_definition(kind, watches):
    model, watch = prepared(kind=kind), Watch()
    history = model.fit(batches(), epochs=2, verbose=0, callbacks=[watch] * watches)
    expected, scale, rates = by_hand(batches() * 2)
    assert_identical(state_of(model), state_of(expected))
    assert model._optimizer.scheduler.last_epoch == 16
    assert (model.loss_scaler.loss_scale, history["skipped_steps"]) == (scale, [4, 8])
    if watches:
        assert watch.rates == rates
        assert watch.skips == np.cumsum([step % 12 in POISONED for step in range(24)]).tolist()


def test_a_step_is_one_plan():
    model = prepared()
    paddle.runtime.reset_counters()
    model.fit(batches(), verbose=0)
    flushes = paddle.runtime.counters()["flushes"]
    assert (flushes["step_boundary"], flushes["value_read"]) == (12, 0)


def test_a_skipped_step_changes_nothing_but_the_count(capsys):
    model = prepared()
    model.fit(batches((), 2), verbose=0)
    before = state_of(model)
    model.fit(batches([0], 1))
    assert_identical(state_of(model), before)
    assert model._optimizer.scheduler.last_epoch == 2
    assert "skipped_steps: 1 - " in capsys.readouterr().out


def test_a_long_run_of_skips_is_an_error():
    model = prepared()
    before = [parameter.numpy() for parameter in model.parameters()]
    with pytest.raises(FloatingPointError, match="last 40 updates were all skipped"):
        model.fit(batches(range(12)), epochs=9, verbose=0)
    assert_identical([parameter.numpy() for parameter in model.parameters()], before)
    assert (model.progress.updates, model._optimizer.scheduler.last_epoch) == (40, 0)
    assert model.fit(batches(()), verbose=0)["skipped_steps"] == [40]


@pytest.mark.parametrize("bad", [3, 5])
def test_a_step_that_fails_leaves_the_scale_and_schedule_of_the_one_before(bad):
    model, data = prepared(), batches()
    data[bad][1] = data[bad][1] + 9
    with pytest.raises(ValueError, match="out of range"):
        model.fit(data, verbose=0)
    expected, scale, rates = by_hand(data[:bad])
    assert_identical(state_of(model), state_of(expected))
    assert (model.loss_scaler.loss_scale, model._optimizer.get_lr()) == (scale, rates[-1])
    model.fit(data[bad + 1 :], verbose=0)
    assert_identical(state_of(model), state_of(by_hand(data[:bad] + data[bad + 1 :])[0]))


def test_bfloat16_is_not_scaled_and_raises_on_a_bad_gradient():
    model = prepared({"dtype": "bfloat16"})
    assert model.loss_scaler is None
    assert "skipped_steps" not in model.fit(batches(()), verbose=0)
    steep = paddle.Model(model.network)
    steep.prepare(
        model._optimizer, lambda x, *_: (x - x.detach()).sqrt().sum(), None, {"dtype": "bfloat16"}
    )
    with pytest.raises(FloatingPointError, match="a gradient is"):
        steep.fit(batches(()), verbose=0)


@pytest.mark.parametrize("sized", [True, False])
def test_accumulation_skips_a_whole_group_and_does_not_depend_on_the_scale(sized):
    def trained(data, scale):
        model = prepared({"dtype": "bfloat16", "init_loss_scaling": scale})
        model.fit(data if sized else iter(data), accumulate_grad_batches=3, verbose=0)
        return model

    data = batches([4], 11)
    model, expected = trained(data, 2.0**40), trained(data[:3] + data[6:], 1)
    assert_identical(state_of(model), state_of(expected))
    assert (model.loss_scaler.skipped_steps, model._optimizer.scheduler.last_epoch) == (1, 3)


def test_optimizers_of_one_loss_are_skipped_together():
    network = plain_network()
    parts = {name: paddle.optimizer.SGD(0.1, network[name].parameters()) for name in "02"}
    model, before = paddle.Model(network), copy.deepcopy(network)
    bias = network[0].bias
    model.prepare(parts, lambda x, *_: x.mean() + (bias - bias.detach()).sqrt().sum(), None, "O1")
    model.fit(batches((), 1), verbose=0)
    assert_identical(*([p.numpy() for p in each.parameters()] for each in (network, before)))
    assert model.loss_scaler.skipped_steps == 1


def test_a_step_that_bypasses_the_scale_is_refused():
    class Bypass(paddle.Model):
        def train_step(self, batch):
            loss = self.compute_loss(batch)
            loss.backward()
            self._optimizer.step()
            return loss

    with pytest.raises(RuntimeError, match="bypasses the loss scale"):
        prepared(kind=Bypass).fit(batches(()), verbose=0)


def scaler_state(model):
    return model.loss_scaler.state_dict()


@pytest.mark.parametrize("stop", [1, 3, 5, 12, 17])
def test_a_run_resumes_bit_for_bit(tmp_path, stop):
    whole, first, second = (prepared(build=stateful_network) for _ in range(3))
    paddle.seed(1)
    history = whole.fit(batches(), epochs=2, verbose=0)
    paddle.seed(1)
    first.fit(batches(), num_iters=stop, save_dir=tmp_path, verbose=0)
    resumed = second.fit(batches(), epochs=2, save_dir=tmp_path, resume=True, verbose=0)
    assert_identical(state_of(second), state_of(whole))
    assert scaler_state(second) == scaler_state(whole)
    assert resumed["skipped_steps"] == history["skipped_steps"]
    assert resumed["lr"] == history["lr"]


def test_resuming_in_another_precision_is_reported(tmp_path):
    prepared().fit(batches(()), save_dir=tmp_path, verbose=0)
    with pytest.warns(UserWarning, match="mixed precision's dtype was 'float16' and is 'bfloat16'"):
        prepared({"dtype": "bfloat16"}).fit(
            batches(()), epochs=2, save_dir=tmp_path, resume=True, verbose=0
        )


def test_the_scale_is_saved_pickled_and_left_alone_by_trials(tmp_path):
    model, loaded = prepared(), prepared()
    model.fit(batches()[:9], verbose=0)
    state = scaler_state(model)
    model.fit(batches(), dry_run=True, verbose=0)
    model.save(tmp_path / "net")
    loaded.load(tmp_path / "net")
    assert scaler_state(loaded) == scaler_state(pickle.loads(pickle.dumps(model))) == state
    assert state != scaler_state(prepared())
    assert (tmp_path / "net.pdscaler").exists()
    prepared(None).save(tmp_path / "net")
    assert not (tmp_path / "net.pdscaler").exists()


def test_only_the_forward_pass_of_training_is_cast():
    model, seen = prepared("O2"), []
    model.network.register_forward_post_hook(lambda _, inputs, y: seen.append(y.dtype.name))

    def loss(logits, *labels):
        seen.append((logits @ logits.T).dtype.name)
        return logits.mean()

    model.prepare(model._optimizer, loss, amp_configs="O2")
    model.fit(batches((), 1), batches((), 1), verbose=0)
    assert seen == ["float16", "float32", "float32", "float32"]


@pytest.mark.parametrize(
    ("configs", "error"),
    [
        ("O3", ValueError),
        ({"use_pure_fp16": True}, ValueError),
        ({"dtype": "int8"}, ValueError),
        ({"incr_ratio": math.nan}, ValueError),
        ({"custom_black_list": ["nothing"]}, ValueError),
        (True, TypeError),
    ],
)
def test_bad_configs_change_nothing(configs, error):
    model = prepared()
    with pytest.raises(error):
        model.prepare(amp_configs=configs)
    assert model.loss is loss_of
