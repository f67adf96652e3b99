"""Short runs for the tests of callbacks that steer or log."""

import shutil

import sampan as paddle
from training import classification_arrays, dataset_of, prepared, stateful_network


class Scripted(paddle.metric.Metric):
    """Has the value that is listed for the epoch."""

    def __init__(self, values, direction):
        self.values, self.direction, self.model = values, direction, None

    def name(self):
        return "score"

    def reset(self):
        pass

    def update(self, *args):
        pass

    def accumulate(self):
        return self.values[self.model.progress.epoch]

    def state_dict(self):
        return {}


def scripted(values, direction="max"):
    metric = Scripted(values, direction)
    metric.model = prepared(stateful_network, metrics=metric)
    return metric.model


def held_out():
    """Its labels are partly wrong, so that its loss goes up and down."""
    features, labels = classification_arrays(24, seed=1)
    labels[::2] = 0
    return dataset_of(features, labels)


def fit(model, *callbacks, **settings):
    """Train with four updates in an epoch."""
    settings = {"eval_data": held_out(), "epochs": 3, "batch_size": 8, "verbose": 0} | settings
    return model.fit(dataset_of(*classification_arrays(32)), callbacks=list(callbacks), **settings)


def weights_of(model):
    return [value.numpy() for value in model.network.state_dict().values()]


class Copier(paddle.callbacks.Callback):
    """Copies a folder at each batch and evaluation, as a kill then would leave it."""

    order = 1000

    def __init__(self, folder):
        self.folder, self.copies = folder, []

    def on_train_batch_end(self, step=None, logs=None):
        copy = self.folder.with_name(f"copy_{len(self.copies)}")
        self.copies.append(shutil.copytree(self.folder, copy))

    on_eval_end = on_train_batch_end

    def state_dict(self):
        return {}
