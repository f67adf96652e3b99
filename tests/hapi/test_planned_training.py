"""Plans repeat, while the Python in a step stays live."""

import contextlib
import gc
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest

import sampan as paddle
from sampan import nn, runtime
from training import (
    assert_identical,
    classification_arrays,
    dataset_of,
    prepared,
    state_of,
    stateful_network,
)

BATCH = [paddle.to_tensor(array) for array in classification_arrays(16)]
SHIFT = 0.0


class AtEachStep(paddle.callbacks.Callback):
    def __init__(self, action):
        self.action = action

    def on_train_batch_begin(self, step, logs=None):
        self.action(step)


def live_network():
    factor = 1.0
    coin = random.Random(0)

    class Live(nn.Layer):
        def __init__(self):
            super().__init__()
            self.body = stateful_network()
            self.gain = 1.0
            self.flips = False

        def forward(self, x):
            if self.flips and coin.random() < 0.5:
                x = x.tanh()
            return self.body((x + SHIFT).square()) * self.gain * factor

        def set_factor(self, value):
            nonlocal factor
            factor = value

    return Live()


CHANGES = {
    "attribute": lambda network, patch: setattr(network, "gain", 0.5),
    "global": lambda network, patch: patch.setitem(globals(), "SHIFT", 0.25),
    "closure": lambda network, patch: network.set_factor(3.0),
    "dropout": lambda network, patch: setattr(network.body[3], "p", 0.7),
    "stop_gradient": lambda network, patch: setattr(network.body[0].weight, "stop_gradient", True),
    "branch": lambda network, patch: setattr(network, "flips", True),
}


@pytest.mark.parametrize("change", CHANGES)
def test_python_state_is_read_afresh_at_each_step(change):
    def trained(scope, at_step):
        model = prepared(live_network)
        with pytest.MonkeyPatch.context() as patch, scope:
            hook = AtEachStep(
                lambda step: step == at_step and CHANGES[change](model.network, patch)
            )
            model.fit([BATCH] * 12, verbose=0, callbacks=hook)
        return state_of(model)

    planned = trained(contextlib.nullcontext(), 4)
    assert_identical(planned, trained(runtime.force_eager(), 4))
    with pytest.raises(AssertionError):
        assert_identical(planned, trained(contextlib.nullcontext(), None))


def test_a_changing_rate_and_dropout_need_one_plan():
    model = prepared(stateful_network, metrics=paddle.metric.Accuracy())

    def anneal(step):
        model._optimizer.set_lr(0.01 / (step + 1))
        model.network[3].p = 0.1 + step / 100

    data = dataset_of(*classification_arrays(320))
    runtime.clear_caches()
    runtime.reset_counters()
    model.fit(data, batch_size=16, epochs=2, verbose=0, callbacks=AtEachStep(anneal))
    counters = runtime.counters()
    assert (counters["plan_misses"], counters["plan_hits"]) == (1, 39)
    assert sum(counters["flushes"].values()) == counters["flushes"]["step_boundary"] == 40


def test_memory_is_flat_over_ten_thousand_steps():
    model = prepared(stateful_network, metrics=paddle.metric.Accuracy())
    marks = []

    def mark(step):
        model._optimizer.set_lr(0.01 / (step + 1))
        if step in (500, 10_500):
            gc.collect()
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            engine = runtime.memory()
            marks.append(
                (pages * os.sysconf("SC_PAGE_SIZE"), engine["allocated"] + engine["cached"])
            )

    model.fit([BATCH] * 10_501, verbose=0, callbacks=AtEachStep(mark))
    (resident, engine), (later_resident, later_engine) = marks
    assert later_engine <= engine
    assert later_resident - resident < 256 << 10


TRAIN_AND_HASH = """
import hashlib, sys
import sampan as paddle
from sampan import nn
from sampan.vision import datasets, transforms

paddle.seed(int(sys.argv[1]))
augment = transforms.Compose([transforms.RandomHorizontalFlip(), transforms.ToTensor()])
data = datasets.FashionMNISTSample(mode="test", transform=augment)
model = paddle.Model(nn.Sequential(
    nn.Conv2D(1, 16, 3), nn.BatchNorm2D(16), nn.ReLU(), nn.MaxPool2D(2), nn.Conv2D(16, 16, 3),
    nn.Flatten(), nn.Dropout(0.2), nn.Linear(16 * 11 * 11, 10),
))
model.prepare(paddle.optimizer.Adam(parameters=model.parameters()), nn.CrossEntropyLoss())
model.fit(data, batch_size=64, epochs=2, verbose=0)
print(hashlib.sha256(b"".join(p.numpy().tobytes() for p in model.parameters())).hexdigest())
"""


def test_one_seed_gives_the_same_bits_in_every_process():
    command = [sys.executable, "-P", "-c", TRAIN_AND_HASH]
    first, second, other = (subprocess.check_output([*command, seed]) for seed in "778")
    assert first == second != other
