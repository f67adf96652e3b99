# ruff: noqa: NPY002
"""Resuming a loop that the user wrote."""

import signal
import subprocess
import sys

import numpy as np
import pytest

import sampan as paddle
from resumable import Network, Noisy, random
from training import assert_identical


class Crash(BaseException):
    pass


def loop(folder, fail_at=None, fail=None, workers=0, by_batch=True, every=1, data=None):
    paddle.seed(0), random.seed(0), np.random.seed(0)
    network, losses = Network(), []
    schedule = paddle.optimizer.lr.StepDecay(0.05, 1, 0.7)
    optimizer = paddle.optimizer.Momentum(schedule, parameters=network.parameters())
    data = Noisy() if data is None else data
    loader = paddle.io.DataLoader(data, batch_size=8, shuffle=True, num_workers=workers)
    run = paddle.train_epoch_range(3, folder, every, net=network, opt=optimizer, losses=losses)
    for _ in run:
        schedule.step()
        for features, labels in run.batches(loader) if by_batch else loader:
            if len(losses) == fail_at:
                fail()
            with paddle.step():
                loss = paddle.nn.functional.cross_entropy(network(features), labels)
                loss.backward()
                if len(losses) % 4 == 3:
                    optimizer.step()
                    optimizer.clear_grad()
            losses.append(float(loss))
    return [np.array(losses), *(value.numpy() for value in network.parameters())]


def crash():
    raise Crash


@pytest.mark.parametrize("by_batch", [True, False])
def test_a_crash_at_any_batch_changes_nothing(by_batch, tmp_path):
    expected = loop(tmp_path / "whole")
    for batch in range(18):
        with pytest.raises(Crash):
            loop(tmp_path / str(batch), batch, crash, by_batch=by_batch)
        assert_identical(loop(tmp_path / str(batch), by_batch=by_batch), expected)
    assert_identical(loop(tmp_path / "whole", 18, crash), expected)


def test_an_interrupt_saves_and_no_sample_is_read_twice(tmp_path):
    first, second, whole = Noisy(), Noisy(), Noisy()
    with pytest.raises(KeyboardInterrupt):
        loop(tmp_path, 8, lambda: signal.raise_signal(signal.SIGINT), every=None, data=first)
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    assert_identical(loop(tmp_path, data=second), loop(tmp_path / "whole", data=whole))
    assert first.reads + second.reads == whole.reads


def test_sigterm_saves_and_ends_the_process(tmp_path):
    program = f"""
import runpy, signal, sys
sys.path[:] = {sys.path!r}
loop = runpy.run_path({__file__!r})["loop"]
loop({str(tmp_path)!r}, 8, lambda: signal.raise_signal(signal.SIGTERM), every=None)
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == -signal.SIGTERM
    assert_identical(loop(tmp_path, 8, crash, workers=2), loop(tmp_path / "whole"))


def test_what_could_not_be_restored_is_refused(tmp_path):
    network, other = Network(), Network()
    with pytest.raises(TypeError, match="best is a float"):
        paddle.train_epoch_range(1, tmp_path, network=network, best=0.0)
    with pytest.raises(TypeError, match="name what is trained"):
        paddle.train_epoch_range(1, tmp_path)
    optimizer = paddle.optimizer.SGD(parameters=other.parameters())
    with pytest.raises(ValueError, match="every layer that optimizer updates"):
        list(paddle.train_epoch_range(1, tmp_path, network=network, optimizer=optimizer))
    with pytest.raises(Crash):
        loop(tmp_path, 3, crash)
    with pytest.raises(ValueError, match="number of samples was 44 and is 45"):
        loop(tmp_path, data=Noisy(45))
