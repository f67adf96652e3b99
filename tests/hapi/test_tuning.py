"""Freezing, fine-tuning, the search for a rate and the dry run."""

import random
import signal

import numpy as np
import pytest

import resumable
import sampan as paddle
from sampan import nn
from sampan.callbacks import Callback
from training import assert_identical, classification_arrays, dataset_of, prepared, state_of

DATA = dataset_of(*classification_arrays(64))


class Counting(nn.Layer):
    def __init__(self):
        super().__init__()
        self.register_buffer("seen", paddle.zeros([]))

    def forward(self, x):
        if self.training:
            self.seen.add_(1)
        return x


def network():
    body = nn.Sequential(nn.Linear(6, 8), nn.BatchNorm1D(8), Counting(), nn.Dropout(0.2))
    return nn.Sequential(body, nn.Sequential(nn.Dropout(0.1), nn.Linear(8, 4)))


def with_decay(rate, parameters):
    return paddle.optimizer.AdamW(rate, parameters=parameters, weight_decay=0.1)


def values(layer):
    return [value.numpy() for value in layer.state_dict().values()]


def all_differ(first, second):
    return not any(np.array_equal(a, b) for a, b in zip(first, second, strict=True))


def modes(layer):
    return [each.training for each in layer.sublayers(include_self=True)]


def test_a_frozen_body_stays_as_it_is_until_it_is_unfrozen():
    model = prepared(network, optimizer=with_decay)
    body, head = model.network
    model.fit(DATA, batch_size=8, verbose=0)
    body.freeze()
    frozen, learning = values(body), values(head)
    model.network.train()
    model.fit(DATA, DATA, 8, 2, verbose=0)
    assert_identical(values(body), frozen)
    assert all_differ(values(head), learning) and body[3].training
    body.unfreeze()
    assert not body[1]._mean.trainable
    model.fit(DATA, DATA, 8, verbose=0)
    assert all_differ(values(body), frozen)


class Modes(Callback):
    def on_train_batch_end(self, step, logs=None):
        self.in_training = modes(self.model.network)

    def on_eval_batch_end(self, step, logs=None):
        self.in_evaluation = modes(self.model.network)


@pytest.mark.parametrize("evaluates_first", [False, True])
def test_each_layer_keeps_the_mode_that_the_user_gave_it(evaluates_first):
    model, seen = prepared(network), Modes()
    if evaluates_first:
        model.evaluate(DATA, 64, verbose=0)
        assert not any(modes(model.network))
    model.network[0].eval()
    model.fit(DATA, DATA, 8, 2, verbose=0, callbacks=seen)
    assert modes(model.network) == seen.in_training == [True, *[False] * 5, *[True] * 3]
    assert not any(seen.in_evaluation)


def test_a_network_that_is_wholly_set_to_evaluate_trains_and_returns_to_that():
    model, seen = prepared(network), Modes()
    model.network.eval()
    model.network[1][0] = nn.Dropout()
    model.fit(DATA, batch_size=8, verbose=0, callbacks=seen)
    assert all(seen.in_training) and not any(modes(model.network))


def test_unfrozen_parameters_reach_an_optimizer_that_was_made_without_them():
    model = prepared(network)
    body, head = model.network
    model.prepare(paddle.optimizer.SGD(0.1, head.parameters()), nn.CrossEntropyLoss())
    before = values(body.freeze())
    body.unfreeze()
    model.fit(DATA, batch_size=8, verbose=0)
    assert all_differ(values(body), before)


def test_a_wholly_frozen_network_says_so():
    model = prepared(network)
    model.network.freeze()
    with pytest.raises(RuntimeError, match="frozen"):
        model.fit(DATA, verbose=0)


def test_fine_tuning_follows_its_schedule():
    def build():
        return nn.Sequential(nn.Linear(6, 8), nn.BatchNorm1D(8), nn.Linear(8, 4))

    batches = [classification_arrays(8, seed) for seed in range(4)]
    model, twin = prepared(build, optimizer=paddle.optimizer.SGD), prepared(build)
    history = model.fine_tune(batches, None, 1, epochs=2, body_rate=0.25, verbose=0)
    falling = lambda count: (1 + np.cos(np.pi * np.arange(count) / count)) / 2  # noqa: E731
    for step, factor in enumerate([0.1, *falling(3), 0.1, 0.55, *falling(6)]):
        twin.network[1].training = step >= 4
        features, labels = map(paddle.to_tensor, batches[step % 4])
        nn.functional.cross_entropy(twin.network(features), labels).backward()
        for name, parameter in twin.network.named_parameters():
            share = 1 if name.startswith("2") else 0.25 * (step >= 4)
            if parameter.trainable:
                parameter.set_value(parameter - 0.02 * factor * share * parameter.grad)
        twin.network.clear_gradients()
    for actual, expected in zip(values(model.network), values(twin.network), strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-6)
    assert history["lr"][0] == pytest.approx(0.02 / 4)
    assert (
        model._optimizer.hyperparameters()
        == prepared(build, optimizer=paddle.optimizer.SGD)._optimizer.hyperparameters()
    )


def test_fine_tuning_leaves_frozen_what_the_user_froze():
    model = prepared(network)
    body = model.network[0]
    frozen, others = values(body[1].freeze()), values(body[0])
    model.fine_tune(DATA, DATA, 8, 1, verbose=0)
    assert_identical(values(body[1]), frozen)
    assert all_differ(values(body[0]), others) and not body[1].weight.trainable


@pytest.mark.parametrize("stop", [3, 8, 13])
@pytest.mark.parametrize("is_new", [False, True])
def test_fine_tuning_resumes(stop, is_new, tmp_path):
    class Interrupt(Callback):
        def on_update(self, updates):
            if updates == stop:
                signal.raise_signal(signal.SIGINT)

    whole = prepared(network)
    whole.fine_tune(DATA, DATA, 8, 2, verbose=0)
    model, options = prepared(network), {"save_dir": tmp_path, "resume": True, "verbose": 0}
    with pytest.raises(KeyboardInterrupt):
        model.fine_tune(DATA, DATA, 8, 2, callbacks=Interrupt(), **options)
    model = prepared(network) if is_new else model
    model.fine_tune(DATA, DATA, 8, 2, **options)
    assert_identical(state_of(model), state_of(whole))


@pytest.mark.parametrize("scale", [1, 30])
def test_the_suggested_rate_is_safe_and_near_the_best(scale):
    features = np.random.default_rng(0).standard_normal((512, 6), np.float32) * scale
    data = features, features.sum(1, keepdims=True)
    model = prepared(lambda: nn.Linear(6, 1), nn.MSELoss(), optimizer=paddle.optimizer.SGD)
    search = model.lr_find(data, 64, verbose=0)
    # Gradient descent on this loss diverges above it.
    limit = 1 / scale**2
    assert limit / 100 < search.suggestion < limit / 2
    assert limit < search.rates[-1] < 10 * limit and search.losses[-1] > search.losses[0]
    assert search.plot() is not None


@pytest.mark.parametrize("trial", ["lr_find", "dry_run"])
def test_a_trial_leaves_no_trace(trial, tmp_path):
    def result(tries):
        model = resumable.build()
        if tries and trial == "lr_find":
            model.lr_find(resumable.Noisy(), 8, verbose=0)
        elif tries:
            logger = paddle.callbacks.CSVLogger(tmp_path / "log.csv")
            history_columns = resumable.fit(model, tmp_path, logger, dry_run=True, verbose=1)
            assert len(history_columns) and not list(tmp_path.iterdir())
        return [*resumable.fit(model, None), np.array(random.random())]

    assert_identical(result(True), result(False))


def test_a_dry_run_meets_a_mistake_in_evaluation():
    model = prepared(network)
    before = state_of(model)
    with pytest.raises(ValueError, match="5 features"):
        model.fit(DATA, [(np.ones((2, 5), np.float32), np.ones(2, int))], dry_run=True, verbose=0)
    assert_identical(state_of(model), before)


@pytest.mark.parametrize("is_written_out", [False, True])
def test_a_trial_reaches_a_step_that_holds_its_optimizer(is_written_out):
    class Holding(paddle.Model):
        def train_step(self, batch):
            loss = self.compute_loss(batch)
            if is_written_out:
                loss.backward()
                optimizer.step()
                optimizer.clear_grad()
            else:
                self.minimize(loss, optimizer)
            return loss

    expected = prepared().lr_find(DATA, num_iters=20, verbose=0)
    plain = prepared()
    model, optimizer, before = Holding(plain.network), plain._optimizer, state_of(plain)
    model.prepare(optimizer, plain.loss)
    np.testing.assert_allclose(
        model.lr_find(DATA, num_iters=20, verbose=0).losses, expected.losses, rtol=1e-4
    )
    model.fit(DATA, dry_run=True, verbose=0)
    assert optimizer.get_lr() == 0.02
    assert_identical(state_of(model), before)


def test_fine_tuning_trains_a_head_that_is_newer_than_the_optimizer():
    model = prepared()
    head = model.network[2] = nn.Linear(8, 4)
    before = values(head)
    model.fine_tune(DATA, epochs=1, verbose=0)
    assert all_differ(values(head), before)


def test_the_gradients_of_a_group_added_after_prepare_do_not_pile_up():
    def trained(prepares_again):
        model = prepared()
        head = model.network[2] = nn.Linear(8, 4)
        model._optimizer.add_param_group({"params": head.parameters()})
        if prepares_again:
            model.prepare(model._optimizer, model.loss)
        for _ in range(3):
            model.train_batch(*classification_arrays(8))
        return state_of(model)

    assert_identical(trained(False), trained(True))
