"""`fit` and `evaluate` record a step while the GPU has yet to run the one before."""

import numpy as np
import pytest

import sampan as paddle
from sampan import nn, runtime
from sampan.io import DataLoader, Dataset, TensorDataset
from training import classification_arrays, prepared, stateful_network

FEATURES, LABELS = classification_arrays(64)


class OwnData(Dataset):
    def __len__(self):
        return len(LABELS)

    def __getitem__(self, index):
        return FEATURES[index], LABELS[index]


class Watcher(paddle.callbacks.Callback):
    def on_update(self, updates):
        pass


def runs_ahead(stand_in, method="fit", data=None, amp_configs=None, **options):
    """For each of the last steps, whether a graph was still to run when its loss was recorded."""
    backlogs = []

    def loss(logits, labels):
        backlogs.append(stand_in.count("graph_launches") - stand_in.count("graph_runs"))
        return nn.functional.cross_entropy(logits, labels)

    model = paddle.Model(stateful_network())
    schedule = paddle.optimizer.lr.ExponentialDecay(0.02, 0.9)
    optimizer = paddle.optimizer.Adam(schedule, parameters=model.parameters())
    model.prepare(optimizer, loss, paddle.metric.Accuracy(), amp_configs)
    loader = DataLoader(data or TensorDataset([FEATURES, LABELS]), batch_size=4, shuffle=True)
    getattr(model, method)(loader, **options)
    return [backlog > 0 for backlog in backlogs[-8:]]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "evaluate"},
        {"method": "fine_tune", "epochs": 1},
        {"data": OwnData()},
        {"amp_configs": "O1"},
        {"accumulate_grad_batches": 2},
        {"callbacks": [paddle.callbacks.EMA()]},
    ],
    ids=lambda options: "-".join(options),
)
def test_no_step_waits_for_its_own_results(stand_in, options):
    # Without log_freq, the clock would decide when a line of progress is read.
    assert runs_ahead(stand_in, log_freq=100, **options) == [True] * 8


def test_a_hook_for_each_update_does_wait(stand_in):
    assert runs_ahead(stand_in, callbacks=[Watcher()]) == [False] * 8


def test_a_step_that_reads_a_value_leaves_no_activations_for_the_next(gpu):
    allocated = []

    class Reader(nn.Layer):
        def forward(self, x):
            allocated.append(runtime.memory()["allocated"])
            x = x.tanh()
            x[0, 0].item()
            return x

    model = prepared(lambda: nn.Sequential(nn.Linear(6, 256), Reader(), nn.Linear(256, 4)))
    model.fit([classification_arrays(1024)] * 3, verbose=0)
    activation_bytes = 1024 * 256 * 4
    assert np.ptp(allocated) < activation_bytes / 2
