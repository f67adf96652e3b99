import math

import numpy as np
import pytest

import sampan as paddle
from sampan.callbacks import (
    EMA,
    Callback,
    EarlyStopping,
    LRScheduler,
    ModelCheckpoint,
    ReduceLROnPlateau,
)
from sampan.optimizer import lr
from steering import fit, held_out, scripted
from training import prepared, stateful_network


class StopAtNine(Callback):
    def on_update(self, updates):
        self.model.stop_training |= updates == 9


def scheduled(scheduler, metrics=None):
    def optimizer(_, parameters):
        return paddle.optimizer.SGD(scheduler, parameters=parameters)

    return prepared(optimizer=optimizer, metrics=metrics)


@pytest.mark.parametrize("eval_every", [None, 3])
@pytest.mark.parametrize(
    "callbacks",
    [
        [EarlyStopping(patience=2)],
        [EarlyStopping("val_loss", patience=99, min_delta=9)],
        [EarlyStopping("eval_loss", patience=99), StopAtNine()],
        [EarlyStopping(patience=99), EMA(0.5)],
    ],
    ids=["patience", "epochs", "another callback", "averaged"],
)
def test_the_best_weights_come_back_however_fit_ends(callbacks, eval_every, tmp_path):
    model = prepared(stateful_network)
    history = fit(model, *callbacks, epochs=12, eval_every=eval_every, save_dir=tmp_path)
    losses = [loss for loss in history["eval_loss"] if loss is not None]
    assert len(callbacks) > 1 or min(losses) < losses[-1]
    assert model.evaluate(held_out(), 8, verbose=0)["loss"] == [min(losses)]
    for name in "best_model", "final":
        other = prepared(stateful_network)
        other.load(tmp_path / name)
        assert other.evaluate(held_out(), 8, verbose=0)["loss"] == [min(losses)]


@pytest.mark.parametrize(
    ("values", "settings", "epochs", "best"),
    [
        ([1, 2, 3, 3, 9], {}, 4, 3),
        ([1, 0, 2, 0, 0, 9], {"patience": 2}, 5, 2),
        ([1, 1.1, 1.2, 9], {"patience": 2, "min_delta": 0.5}, 3, 1.2),
        ([1, 2, 9], {"patience": 2, "baseline": 5}, 2, 2),
        ([math.nan, 1, math.nan, math.nan, 9], {"patience": 2}, 4, 1),
        ([3, 2, 4, 0], {"mode": "min"}, 3, 2),
    ],
)
def test_patience_counts_evaluations_without_improvement(values, settings, epochs, best):
    stopping = EarlyStopping("score", **settings)
    for _ in range(2):
        assert len(fit(scripted(values), stopping, epochs=len(values)).rows) == epochs
        assert stopping.best_value == best


@pytest.mark.parametrize("kind", [EarlyStopping, ReduceLROnPlateau, ModelCheckpoint])
def test_a_monitor_that_cannot_work_fails_early(kind, tmp_path):
    model = scripted([0], None)
    with pytest.raises(ValueError, match="'scor', which is not among the values: loss, score"):
        fit(model, kind(monitor="scor"), save_dir=tmp_path / "a")
    assert model.progress.updates <= 1
    with pytest.raises(ValueError, match="pass mode="):
        fit(model, kind(monitor="score"), save_dir=tmp_path / "b")
    with pytest.raises(ValueError, match="pass eval_data"):
        fit(model, kind(monitor="loss"), eval_data=None, save_dir=tmp_path / "c")
    with pytest.raises(ValueError, match="not one number"):
        fit(scripted([np.eye(2)]), kind(monitor="score"), save_dir=tmp_path / "d")


def test_a_named_loss_is_minimised():
    def loss(output, label):
        return {
            "main": paddle.nn.functional.cross_entropy(output, label),
            "size": output.abs().mean(),
        }

    stopping = EarlyStopping("main", patience=9)
    history = fit(prepared(loss=loss), stopping)
    assert stopping.best_value == min(history["eval_main"])


def test_a_plateau_lowers_the_rate_down_to_the_floor():
    plateau = ReduceLROnPlateau("score", factor=0.5, patience=2, cooldown=2, min_lr=0.004)
    history = fit(scripted([1] * 14), plateau, epochs=14)
    assert history["lr"] == pytest.approx([0.02] * 3 + [0.01] * 3 + [0.005] * 3 + [0.004] * 5)


def test_a_plateau_scales_a_schedule():
    model = scheduled(lr.ExponentialDecay(0.1, 0.9))
    fit(model, ReduceLROnPlateau(patience=1, min_delta=99))
    assert model._optimizer.get_lr() == pytest.approx(0.1 * 0.9**12 * 0.1**2)


@pytest.mark.parametrize(
    ("callbacks", "accumulate", "steps"),
    [([], 1, 12), ([], 3, 6), ([LRScheduler(False, True)], 1, 3), ([LRScheduler(False)], 1, 0)],
)
def test_a_schedule_advances_by_update_or_by_epoch(callbacks, accumulate, steps):
    model = scheduled(lr.ExponentialDecay(0.1, 0.9))
    fit(model, *callbacks, accumulate_grad_batches=accumulate)
    assert model._optimizer.get_lr() == pytest.approx(0.1 * 0.9**steps)


def test_a_plateau_scheduler_gets_each_evaluations_value():
    settings = {"mode": "max", "patience": 0, "factor": 0.5}
    model = scheduled(lr.ReduceOnPlateau(0.1, **settings), paddle.metric.Accuracy())
    with pytest.raises(ValueError, match=r"LRScheduler\(monitor="):
        fit(model)
    by_hand = lr.ReduceOnPlateau(0.1, **settings)
    for value in fit(model, LRScheduler(monitor="acc"), epochs=8)["eval_acc"]:
        by_hand.step(value)
    assert model._optimizer.get_lr() == by_hand() < 0.1


def test_a_loss_that_learns_gets_its_best_weights_back():
    class Classifier(paddle.nn.Linear):
        def forward(self, features, labels):
            return paddle.nn.functional.cross_entropy(super().forward(features), labels)

    model, stopper = prepared(), EarlyStopping(patience=2)
    loss = Classifier(4, 4)
    model.prepare(
        paddle.optimizer.Adam(0.1, parameters=model.parameters() + loss.parameters()), loss
    )
    history = fit(model, stopper, epochs=30)
    assert history["eval_loss"][-1] > stopper.best_value
    assert model.evaluate(held_out(), 8, verbose=0)["loss"] == [stopper.best_value]


def test_a_run_that_stopped_early_goes_on_only_with_more_patience(tmp_path):
    values = [3, 2, 1, 4, 0, 0, 0, 0, 0]
    for patience, epochs in (1, 2), (1, 2), (3, 7):
        stopper = EarlyStopping("score", patience=patience)
        history = fit(scripted(values), stopper, epochs=9, save_dir=tmp_path, resume=True)
        assert history["eval_score"] == values[:epochs]


def test_another_monitor_does_not_inherit_the_best_value(tmp_path):
    values, settings = [0.1, 0.1, 0.2, 0.3], {"save_dir": tmp_path, "resume": True}
    fit(scripted(values), EarlyStopping("loss", patience=9), epochs=2, **settings)
    stopper = EarlyStopping("score", patience=9)
    with pytest.warns(UserWarning, match="score's EarlyStopping starts afresh"):
        fit(scripted(values), stopper, epochs=4, **settings)
    assert stopper.best_value == 0.3
