"""The callbacks that write files, in fresh, repeated and resumed runs."""

import copy
import csv
import json
import math
import pickle
import struct
import sys

import pytest
from tensorboardX.proto.event_pb2 import Event

import sampan as paddle
from sampan.callbacks import (
    EMA,
    CSVLogger,
    EarlyStopping,
    ModelCheckpoint,
    ReduceLROnPlateau,
    TensorBoard,
    VisualDL,
    WandbCallback,
)
from steering import Copier, fit, held_out, scripted, weights_of
from training import assert_identical, prepared, stateful_network

pytestmark = pytest.mark.filterwarnings("ignore:.*Copier is left out")


def models_in(folder):
    return sorted(path.stem for path in folder.glob("*.pdparams"))


def rows_in(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def points_in(folder):
    (path,) = folder.glob("*tfevents*")
    data, points = path.read_bytes(), []
    while data:
        (size,) = struct.unpack_from("<Q", data)
        event, data = Event.FromString(data[12 : 12 + size]), data[16 + size :]
        points += [(value.tag, event.step, value.simple_value) for value in event.summary.value]
    return points


def everything():
    return [
        ModelCheckpoint(keep_best=2, keep_last=2),
        EarlyStopping(patience=4),
        ReduceLROnPlateau(patience=2),
        EMA(0.5),
        CSVLogger(),
        TensorBoard(log_freq=2),
    ]


@pytest.mark.parametrize(
    ("settings", "names"),
    [
        ({"save_freq": 2}, ["0", "2", "4"]),
        ({"keep_last": 2}, ["3", "4"]),
        ({"monitor": "score"}, ["best_score_8"]),
        ({"monitor": "score", "mode": "min"}, ["best_score_4"]),
        (
            {"monitor": "score", "keep_best": 2, "keep_last": 1},
            ["4", "best_score_16", "best_score_8"],
        ),
    ],
)
def test_only_the_wanted_models_are_kept(settings, names, tmp_path):
    (tmp_path / "7.pdparams").touch()
    (tmp_path / "0.png").touch()
    checkpoint = ModelCheckpoint(save_dir=tmp_path, **settings)
    fit(scripted([1, 5, math.nan, 4, 4]), checkpoint, epochs=5)
    assert models_in(tmp_path) == sorted([*names, "7", "final"])
    assert len(list(tmp_path.glob("*.pdopt"))) == len(names) + 1
    assert (tmp_path / "0.png").exists()


def test_the_best_path_gives_the_best_value(tmp_path):
    model, checkpoint = prepared(stateful_network), ModelCheckpoint(keep_best=2)
    history = fit(model, checkpoint, epochs=8, save_dir=tmp_path)
    model.load(checkpoint.best_path)
    assert model.evaluate(held_out(), 8, verbose=0)["loss"] == [min(history["eval_loss"])]


def test_a_failed_save_deletes_nothing(tmp_path):
    (tmp_path / "1.pdparams").mkdir()
    with pytest.raises(OSError):
        fit(prepared(), ModelCheckpoint(save_dir=tmp_path, keep_last=1))
    assert (tmp_path / "0.pdparams").exists()


@pytest.mark.parametrize("callback", [ModelCheckpoint(keep_best=1), CSVLogger(), TensorBoard()])
def test_a_missing_folder_is_an_error(callback):
    with pytest.raises(ValueError, match="nowhere"):
        fit(prepared(), callback)


def test_the_logs_hold_the_history(tmp_path):
    metrics = [paddle.metric.ConfusionMatrix(name="=cmd"), paddle.metric.F1(None)]
    callbacks = CSVLogger(), TensorBoard(log_freq=5)
    history = fit(prepared(metrics=metrics), *callbacks, eval_freq=2, epochs=4, save_dir=tmp_path)
    rows, points = rows_in(tmp_path / "history.csv"), points_in(tmp_path / "logs")
    assert [float(row["loss"]) for row in rows] == history["loss"]
    assert [float(r["eval_loss"]) if r["eval_loss"] else None for r in rows] == history["eval_loss"]
    assert json.loads(rows[-1]["'=cmd"]) == history["=cmd"][-1].tolist()
    assert [step for tag, step, _ in points if tag == "train/loss"] == [5, 10, 15]
    logged = [value for tag, _, value in points if tag == "epoch/f1/2"]
    assert logged == pytest.approx([values[2] for values in history["f1"]])
    logged = [value for tag, _, value in points if tag == "eval/loss"]
    assert logged == pytest.approx([loss for loss in history["eval_loss"] if loss is not None])


def test_a_fresh_run_keeps_earlier_logs(tmp_path):
    callbacks = CSVLogger(tmp_path / "log.csv"), CSVLogger(tmp_path / "all.csv", append=True)
    for epochs in 1, 2, 3:
        fit(prepared(), *callbacks, TensorBoard(tmp_path), epochs=epochs)
    names = "log.1.csv", "log.2.csv", "log.csv", "all.csv"
    assert [len(rows_in(tmp_path / name)) for name in names] == [1, 2, 3, 6]
    assert [points_in(tmp_path / name)[-1][1] for name in ("earlier_1", "earlier_2", ".")] == [
        4,
        8,
        12,
    ]


def test_a_run_resumed_from_any_moment_ends_with_the_same_files(tmp_path):
    def run(folder, *more):
        model, callbacks = prepared(stateful_network), everything()
        settings = {"checkpoint_every": 7, "resume": True, "eval_every": 3, "epochs": 12}
        fit(model, *callbacks, *more, save_dir=folder, **settings)
        rows = [row | {"seconds": ""} for row in rows_in(folder / "history.csv")]
        files = models_in(folder), callbacks[0].best_path.name, rows, points_in(folder / "logs")
        return weights_of(model), files

    copier = Copier(tmp_path / "run")
    weights, files = run(copier.folder, copier)
    assert 8 < int(files[2][-1]["updates"]) < 48
    for folder in [*copier.copies[1::5], copier.folder]:
        resumed_weights, resumed_files = run(folder)
        assert resumed_files == files
        assert_identical(resumed_weights, weights)


def test_a_resumed_run_that_goes_otherwise_still_has_its_best_model(tmp_path):
    def run(folder, values, *more):
        checkpoint, model = ModelCheckpoint(monitor="score"), scripted(values)
        fit(model, checkpoint, *more, epochs=4, save_dir=folder, checkpoint_every=9, resume=True)
        return checkpoint

    copier = Copier(tmp_path / "run")
    run(copier.folder, [1, 2, 3, 4], copier)
    folder = copier.copies[-2]
    assert run(folder, [1, 2, 0, 0]).best_path == folder / "best_score_12"
    assert models_in(folder) == ["best_score_12", "final"]


def test_resuming_removes_what_a_kill_left_of_a_save(tmp_path):
    fit(prepared(), save_dir=tmp_path)
    for name in ".0123456789abcdef.partial", ".notes.partial":
        (tmp_path / name).touch()
    fit(prepared(), save_dir=tmp_path, resume=True)
    assert [path.name for path in tmp_path.glob("*.partial")] == [".notes.partial"]


def test_a_dry_run_writes_nothing(tmp_path):
    fit(prepared(), *everything(), save_dir=tmp_path / "run", dry_run=True)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_callbacks_can_be_copied_before_and_after_fit(tmp_path):
    callbacks = pickle.loads(pickle.dumps(everything()))
    first = fit(prepared(), *callbacks, save_dir=tmp_path / "first")
    callbacks = pickle.loads(pickle.dumps(copy.deepcopy(callbacks)))
    second = fit(prepared(), *callbacks, save_dir=tmp_path / "second")
    assert second["eval_loss"] == first["eval_loss"]
    assert models_in(tmp_path / "second") == models_in(tmp_path / "first")


@pytest.mark.parametrize(
    ("callback", "package"),
    [(TensorBoard("x"), "tensorboardX"), (VisualDL("x"), "visualdl"), (WandbCallback(), "wandb")],
)
def test_a_missing_package_is_named(callback, package, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(ImportError, match=f"pip install {package}"):
        fit(prepared(), callback)


def test_a_csv_file_does_not_format_old_rows_again(tmp_path):
    class Note(paddle.callbacks.Callback):
        def on_epoch_end(self, epoch, logs=None):
            if epoch == 3:
                self.model.history.rows[-1]["note"] = self

        def __str__(self):
            formatted.append(self.model.progress.epoch)
            return "late"

    formatted, logger = [], CSVLogger(tmp_path / "log.csv")
    history = fit(prepared(), Note(), logger, epochs=9)
    rows = rows_in(tmp_path / "log.csv")
    assert [float(row["eval_loss"]) for row in rows] == history["eval_loss"]
    assert [row["note"] for row in rows] == [""] * 3 + ["late"] + [""] * 5
    assert max(formatted) == 4
