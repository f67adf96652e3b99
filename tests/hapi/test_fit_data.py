import os

import numpy as np
import psutil
import pytest

import sampan
from loading import Computed, Stream
from sampan.io import DataLoader, TensorDataset

X = np.random.default_rng(0).normal(size=(10, 3)).astype(np.float32)
Y = np.arange(10) % 2


def prepared():
    sampan.seed(0)
    network = sampan.nn.Sequential(sampan.nn.Dropout(0.2), sampan.nn.Linear(3, 2))
    model = sampan.Model(network)
    model.prepare(sampan.optimizer.SGD(0.1, model.parameters()), sampan.nn.CrossEntropyLoss())
    return model


def trained(data, **options):
    model = prepared()
    model.fit(data, data, batch_size=4, epochs=2, verbose=0, **options)
    return model.parameters()[0].tolist(), model.evaluate(data, 4, verbose=0)


@pytest.mark.parametrize(
    "arrays", [(X, Y), (X.astype(np.float64), Y.tolist()), (sampan.to_tensor(X), Y), ((X,), Y)]
)
def test_a_tuple_of_arrays_trains_as_a_dataset_does(arrays):
    assert trained(arrays) == trained(TensorDataset([X, Y]))


def test_a_stream_trains_in_its_own_order():
    stream = Stream(lambda: zip(X, Y, strict=True))
    assert trained(stream) == trained((X, Y), shuffle=False)


def test_predict_takes_one_array_and_a_list_is_still_batches():
    model = prepared()
    weight, bias = (parameter.numpy() for parameter in model.parameters())
    for data, size, rows in [(X, 4, [4, 4, 2]), ((X,), 8, [8, 2]), ([X[:5], X[5:]], 1, [5, 5])]:
        (parts,) = model.predict(data, size, verbose=0)
        assert list(map(len, parts)) == rows
        np.testing.assert_allclose(np.concatenate(parts), X @ weight + bias, atol=1e-6)


@pytest.mark.parametrize(
    ("data", "options", "error", "message"),
    [
        (X, {"eval_data": Y}, TypeError, r"\(x, y\)"),
        ([X, Y], {}, ValueError, r"\(x, y\)"),
        ((X, Y[:9]), {}, ValueError, "same number of rows"),
        ((X, Y.astype(str)), {}, TypeError, "arrays of numbers"),
        ((list(X), Y), {}, TypeError, "samples or several inputs"),
        (list(zip(X, Y, strict=True)), {"batch_size": 4}, ValueError, "batch_size=4 cannot apply"),
        (iter([(X, Y)]), {"num_workers": 2}, ValueError, "num_workers=2 cannot apply"),
    ],
)
def test_data_that_could_be_misread_is_refused(data, options, error, message):
    with pytest.raises(error, match=message):
        prepared().fit(data, verbose=0, **options)


def test_training_ends_with_the_same_weights_whatever_the_workers():
    dataset = Computed(10, lambda index: (X[index] + sampan.rand([3]).numpy(), Y[index]))
    assert trained(dataset, num_workers=2) == trained(dataset)


@pytest.mark.parametrize("persistent", [False, True])
@pytest.mark.parametrize("fails", [False, True])
def test_workers_stop_when_fit_ends_unless_they_are_persistent(persistent, fails, tmp_path):
    def read(index):
        (tmp_path / str(os.getpid())).touch()
        return X[index], Y[index] + 5 * fails

    loader = DataLoader(Computed(10, read), num_workers=1, persistent_workers=persistent)
    if fails:
        with pytest.raises((ValueError, IndexError), match="label"):
            prepared().fit(loader, verbose=0)
    else:
        prepared().fit(loader, epochs=2, verbose=0)
    assert [psutil.pid_exists(int(file.name)) for file in tmp_path.iterdir()] == [persistent]


def test_a_callback_can_evaluate_on_the_loader_that_is_training():
    loader = DataLoader(Computed(4, lambda index: (X[index], Y[index])), num_workers=1)
    steps = []

    class Peek(sampan.callbacks.Callback):
        def on_train_batch_end(self, step, logs=None):
            steps.append(step)
            if step == 0:
                self.model.evaluate(loader, verbose=0)

    prepared().fit(loader, callbacks=Peek(), verbose=0)
    assert steps == [0, 1, 2, 3]
