"""A run on the GPU resumes exactly, and its checkpoints move between devices."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest

import resumable
import sampan as paddle
from training import assert_identical, state_of


class Crash(paddle.callbacks.Callback):
    """Notes the state before a batch, and ends the run there."""

    def __init__(self, batch):
        self.batch = batch

    def on_train_batch_begin(self, step, logs=None):
        if self.model.progress.batches == self.batch:
            self.state = state_of(self.model)
            raise ConnectionAbortedError


def state_at(batch, device, folder):
    paddle.set_device(device)
    model, crash = resumable.build(), Crash(batch)
    with pytest.raises(ConnectionAbortedError):
        resumable.fit(model, folder, crash)
    assert {parameter.place for parameter in model.parameters()} == {paddle.zeros([]).place}
    return crash.state


def whole_run(device, folder=None):
    paddle.set_device(device)
    return resumable.fit(resumable.build(), folder)


def test_a_resumed_run_ends_as_one_that_was_never_broken_off(gpu, tmp_path):
    for batch in 4, 15:
        state_at(batch, "gpu", tmp_path)
    assert_identical(whole_run("gpu", tmp_path), whole_run("gpu"))


@pytest.mark.parametrize(("first", "second"), [("gpu", "cpu"), ("cpu", "gpu")])
def test_a_checkpoint_moves_between_devices(gpu, first, second, tmp_path):
    saved = state_at(8, first, tmp_path)
    assert_identical(state_at(8, second, tmp_path), saved)

    # The network's first bias has a gradient of rounding errors alone, which Adam magnifies, so
    # the runs are compared by the loss of each batch.
    np.testing.assert_allclose(whole_run(second, tmp_path)[-1], whole_run(first)[-1], rtol=1e-3)


def start(folder, workers, *kill_at_file_event):
    command = [sys.executable, resumable.__file__, folder, workers, *kill_at_file_event]
    environment = {**os.environ, "SAMPAN_DEVICE": "gpu", "EPOCHS": "6"}
    return subprocess.Popen(map(str, command), stdout=subprocess.PIPE, env=environment)


def results_of(process, folder):
    process.communicate()
    assert process.returncode == 0
    with np.load(f"{folder}.npz") as arrays:
        return list(arrays.values())


@pytest.mark.slow
def test_a_run_that_is_killed_ends_bit_for_bit_the_same(gpu, tmp_path):
    broken, whole = tmp_path / "broken", tmp_path / "whole"
    with start(whole, 0) as reference:
        with start(broken, 2) as process:
            next(line for line in process.stdout if int(line) >= 9)
            process.kill()
        assert process.returncode == -signal.SIGKILL
        with start(broken, 0, 25) as process:
            process.communicate()
        assert process.returncode == -signal.SIGKILL
        assert_identical(results_of(start(broken, 1), broken), results_of(reference, whole))
