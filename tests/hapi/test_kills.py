"""Resuming in new processes, after real signals."""

import csv
import itertools
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

import resumable
from training import assert_identical


def start(folder, workers, *more, epochs=resumable.EPOCHS):
    command = [sys.executable, "-W", "error", resumable.__file__, folder, workers, *more]
    environment = {**os.environ, "EPOCHS": str(epochs)}
    return subprocess.Popen(map(str, command), stdout=subprocess.PIPE, env=environment)


def finished(folder, workers=0, **options):
    with start(folder, workers, **options) as process:
        process.communicate()
    assert process.returncode == 0
    with np.load(f"{folder}.npz") as arrays, Path(folder, "log.csv").open() as file:
        log = [[v for key, v in row.items() if key != "seconds"] for row in csv.DictReader(file)]
        return [*arrays.values(), np.array(log)]


def wait_for_batch(process, batch):
    for line in process.stdout:
        if int(line) >= batch:
            return


@pytest.mark.parametrize("kills", [4, pytest.param(20, marks=pytest.mark.slow)])
def test_kills_at_random_moments_with_other_workers_each_time(kills, tmp_path):
    generator, epochs, folder = random.Random(kills), 2 * kills, tmp_path / "broken"
    for kill in range(kills):
        workers = generator.choice([0, 1, 2, 3])
        if kill % 3 == 2:
            process = start(folder, workers, generator.randrange(15, 40), epochs=epochs)
        else:
            process = start(folder, workers, epochs=epochs)
            wait_for_batch(process, 8 * kill + generator.randrange(8))
            time.sleep(generator.random() * 0.005)
            process.kill()
        process.communicate()
        assert process.returncode == -signal.SIGKILL
    assert_identical(finished(folder, 2, epochs=epochs), finished(tmp_path / "one", epochs=epochs))
    assert not list((folder / "checkpoints").glob("*.partial"))


@pytest.mark.slow
def test_a_kill_before_each_open_rename_and_unlink(tmp_path):
    expected = finished(tmp_path / "whole", epochs=2)
    for event in itertools.count(1):
        with start(tmp_path / str(event), 0, event, epochs=2) as process:
            process.communicate()
        if process.returncode == 0:
            break
        assert_identical(finished(tmp_path / str(event), epochs=2), expected)
    assert event > 30


@pytest.mark.parametrize("sent", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_to_every_process_saves_and_then_ends_the_run(sent, tmp_path):
    with start(tmp_path / "broken", 2, epochs=12) as process:
        wait_for_batch(process, 7)
        workers = psutil.Process(process.pid).children() if sent == signal.SIGTERM else []
        for each in [*workers, process]:
            each.send_signal(sent)
        last = int([7, *process.stdout][-1])
    assert process.returncode == -sent
    with start(tmp_path / "broken", 0, epochs=12) as process:
        assert int(process.communicate()[0].split()[0]) == last + 1
    assert_identical(finished(tmp_path / "broken", epochs=12), finished(tmp_path / "a", epochs=12))
