import copy
import os
import pickle
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

import sampan as paddle
import training
from sampan.callbacks import Callback, ProgBarLogger
from training import classification_arrays, dataset_of, prepared

DATA = dataset_of(*classification_arrays(50))


class Act(Callback):
    def __init__(self, action):
        self.action = action

    def on_train_batch_begin(self, step, logs=None):
        self.action(step)


@pytest.fixture
def clock(monkeypatch):
    """Time passes only when a test says so."""
    now = [0.0]
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    return lambda seconds: now.append(now.pop() + seconds)


def steps_in(output):
    return re.findall(r"^Epoch \S+ - step (\S+) - loss: ", output, re.M)


@pytest.mark.parametrize(
    ("verbose", "steps"), [(0, []), (1, ["25/25"]), (2, ["10/25", "20/25", "25/25"])]
)
def test_a_file_gets_plain_lines(capsys, verbose, steps):
    prepared().fit(DATA, batch_size=2, log_freq=10, verbose=verbose)
    output = capsys.readouterr().out
    assert steps_in(output) == steps
    assert output.replace("\n", "").isprintable()


def test_by_default_a_file_gets_a_line_every_half_minute(capsys, clock):
    prepared().fit(DATA, batch_size=2, callbacks=Act(lambda step: clock(4)))
    assert steps_in(capsys.readouterr().out) == ["8/25", "16/25", "24/25", "25/25"]


def test_the_last_lines_have_the_historys_values(capsys):
    def loss(scores, labels):
        return {"fit": paddle.nn.functional.cross_entropy(scores, labels), "size": scores.var()}

    metrics = [paddle.metric.Accuracy(), paddle.metric.ConfusionMatrix()]
    row = prepared(loss=loss, metrics=metrics).fit(DATA, DATA, 7, epochs=2).rows[-1]
    lines = capsys.readouterr().out.splitlines()[-2:]
    for line, prefix in zip(lines, ("", "eval_"), strict=True):
        expected = {name: f"{row[prefix + name]:.4f}" for name in ("loss", "fit", "size", "acc")}
        assert dict(re.findall(r"(\w+): (\S+)", line)) == expected


@pytest.mark.parametrize("method", ["fit", "evaluate", "predict"])
def test_verbose_3_tells_waiting_from_working(capsys, clock, method):
    class Slow(paddle.io.Subset):
        def __getitem__(self, index):
            clock(0.01)
            return super().__getitem__(index)

    model = prepared()
    model.network.register_forward_post_hook(lambda *_: clock(0.3))
    getattr(model, method)(Slow(DATA, range(45)), batch_size=10, verbose=3)
    expected = "avg_reader_cost: 0.09000 sec - avg_batch_cost: 0.39000 sec - ips: 23.1 samples/sec"
    assert expected in capsys.readouterr().out


def test_a_run_resumed_inside_an_epoch_counts_on_past_its_evaluations(capsys, tmp_path):
    options = {"batch_size": 5, "save_dir": tmp_path, "checkpoint_every": 1, "eval_every": 4}
    with pytest.raises(ZeroDivisionError):
        prepared().fit(DATA, DATA, **options, callbacks=Act(lambda step: 1 / (step - 6)), verbose=0)
    prepared().fit(DATA, DATA, **options, log_freq=7, resume=True)
    lines = [line.partition(" - loss")[0] for line in capsys.readouterr().out.splitlines()]
    evaluation = ["Eval - step 7/10", "Eval - step 10/10"]
    expected = ["Epoch 1/1 - step 7/10", *evaluation, "Epoch 1/1 - step 10/10", *evaluation]
    assert [line for line in lines if " - step " in line] == expected


def test_an_error_leaves_its_place_and_the_logger_fit_for_use(capsys):
    model, logger = prepared(), ProgBarLogger()
    with pytest.raises(ZeroDivisionError):
        model.fit(DATA, batch_size=10, callbacks=[logger, Act(lambda step: 1 / (step - 3))])
    assert capsys.readouterr().out == "Epoch 1/1 - step 3/5 - Failed with ZeroDivisionError\n"
    model.fit(DATA, batch_size=10, callbacks=pickle.loads(pickle.dumps(copy.deepcopy(logger))))
    assert steps_in(capsys.readouterr().out) == ["5/5"]


@pytest.mark.parametrize("is_terminal", [False, True])
def test_data_of_unknown_length_is_counted(capsys, monkeypatch, is_terminal):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: is_terminal)
    prepared().predict(classification_arrays(5) for _ in range(3))
    assert re.search(r"Predict (- step )?3 ", capsys.readouterr().out)


PROGRAM = """
import time, sampan
from training import *

class Chatty(sampan.callbacks.Callback):
    def on_train_batch_begin(self, step, logs=None):
        time.sleep(0.11)
        if step == 3: print("mine")

data = dataset_of(*classification_arrays(50))
history = prepared().fit(data, data, 10, callbacks=Chatty())
print(f"{history['loss'][0]:.4f} {history['eval_loss'][0]:.4f}")
"""


def test_a_terminal_keeps_a_line_for_each_pass_and_for_each_print():
    ours, theirs = os.openpty()
    variables = {**os.environ, "COLUMNS": "50", "PYTHONUNBUFFERED": "", "PYTHONUTF8": "1"}
    folder = Path(training.__file__).parent
    subprocess.run(
        [sys.executable, "-c", PROGRAM], stdout=theirs, env=variables, cwd=folder, check=True
    )
    output = os.read(ours, 1 << 16).decode()
    os.close(ours)
    os.close(theirs)
    draws = [line.split("\x1b[1G\x1b[K") for line in output.splitlines()]
    mine, trained, evaluated, values = (line[-1] for line in draws)
    assert mine == "mine"
    assert re.fullmatch(rf"Epoch 1/1 \|█{{20}}\| 5/5 \S+ - loss: {values.split()[0]}", trained)
    assert re.fullmatch(rf"Eval \|█{{20}}\| 5/5 \S+ - loss: {values.split()[1]}", evaluated)
    erased = [draw for line in draws for draw in line[:-1] if draw]
    assert len(erased) >= 2
    assert max(map(len, erased)) < 50
