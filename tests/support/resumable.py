# ruff: noqa: NPY002
"""A run with every kind of state, which the tests of resuming break off and continue.

As a script: resumable.py FOLDER WORKERS [KILL_AT_FILE_EVENT]
"""

import os
import random
import signal
import sys
from pathlib import Path

import numpy as np

import sampan as paddle
from sampan import callbacks, nn

EPOCHS, BATCHES = 3, 6


class Noisy(paddle.io.Dataset):
    def __init__(self, count=44, seed=0):
        self.features = np.random.default_rng(seed).standard_normal((count, 6), np.float32)
        self.reads = []

    def __len__(self):
        return len(self.features)

    def __getitem__(self, index):
        self.reads.append(index)
        noise = np.random.normal(0, 0.1, 6) * random.random()
        return (self.features[index] + noise).astype(np.float32), self.features[index, :4].argmax()


class Network(nn.Layer):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(6, 8), nn.BatchNorm1D(8), nn.ReLU(), nn.Dropout(0.3))
        self.branch = nn.Linear(8, 8)
        self.head = nn.Linear(8, 4)
        self.calls = 0

    def forward(self, x):
        x = self.body(x)
        if self.training:
            self.calls += 1
            # It is used at first, so that later it moves by momentum alone.
            if self.calls < 3 or random.random() + np.random.rand() < 0.3:
                x = self.branch(x)
        return self.head(x)


class AnnealedLoss:
    weight = 1.0

    def __call__(self, logits, labels):
        fit = nn.functional.cross_entropy(logits, labels)
        return {"fit": fit, "size": self.weight * logits.square().mean()}


class Anneal(callbacks.Callback):
    """It has no state_dict, and acts on what it finds."""

    def __init__(self):
        self.seen = []

    def on_epoch_begin(self, epoch, logs=None):
        self.model.loss.weight *= 0.5
        self.model._optimizer.scale_lr(0.9)
        if epoch == 1:
            self.model.network.body.unfreeze()

    def on_train_batch_end(self, step, logs=None):
        self.seen.append(logs["loss"][0])


def build(rate=0.05):
    paddle.seed(0)
    random.seed(0)
    np.random.seed(0)
    network = Network()
    network.body.freeze()
    schedule = paddle.optimizer.lr.CosineAnnealingDecay(rate, EPOCHS * BATCHES)
    optimizer = paddle.optimizer.AdamW(
        schedule,
        parameters=[p for p in network.parameters() if p.trainable],
        grad_clip=nn.ClipGradByGlobalNorm(1.0),
    )
    model = paddle.Model(network)
    metrics = [paddle.metric.Accuracy(), paddle.metric.F1(average="macro")]
    model.prepare(optimizer, AnnealedLoss(), metrics)
    return model


def fit(model, folder, *extra, data=None, **options):
    """Return all that the run leaves, as one list of arrays."""
    anneal = Anneal()
    steering = [
        anneal,
        callbacks.WeightAveraging(0.9),
        callbacks.ReduceLROnPlateau("acc", 0.5, patience=1, verbose=0),
        callbacks.EarlyStopping("loss", patience=50, verbose=0, save_best_model=False),
    ]
    if folder is not None:
        options = {"save_dir": folder, "checkpoint_every": 1, "resume": True, **options}
    options = {"batch_size": 8, "epochs": EPOCHS, "verbose": 0, **options}
    history = model.fit(
        Noisy() if data is None else data, Noisy(20, 1), callbacks=[*steering, *extra], **options
    )
    state = [*model.network.state_dict().values(), *model._optimizer.state_dict().values()]
    columns = [np.array(history[name], float) for name in history if name != "seconds"]
    tensors = [value.numpy() for value in state if paddle.is_tensor(value)]
    return [*tensors, *columns, np.array(history.curve), np.array(anneal.seen)]


def kill_at_file_event(count, folder):
    def watch(event, arguments):
        nonlocal count
        if event in ("open", "os.rename", "os.remove") and str(folder) in str(arguments[0]):
            count -= 1
            if count == 0:
                os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)


class Announce(callbacks.Callback):
    def on_train_batch_begin(self, step, logs=None):
        print(self.model.progress.batches, flush=True)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    if len(sys.argv) > 3:
        kill_at_file_event(int(sys.argv[3]), folder)
    logger = callbacks.CSVLogger(folder / "log.csv")
    options = {"num_workers": int(sys.argv[2]), "epochs": int(os.environ.get("EPOCHS", EPOCHS))}
    options |= {"accumulate_grad_batches": 2, "eval_every": 2}
    np.savez(f"{folder}.npz", *fit(build(), folder, Announce(), logger, **options))
