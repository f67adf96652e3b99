import copy
import pickle

import numpy as np
import pytest

import sampan
from sampan import nn, optimizer
from sampan.nn import functional as F

ROWS = 50
BATCHES = [[[0, 7, 7, 3]], [[3, 9], [9, 1]], [[0, 49]]]


def table(sparse, rows=ROWS, **settings):
    values = np.cos(np.arange(rows * 4, dtype="float32")).reshape(rows, 4)
    return nn.Embedding(rows, 4, sparse=sparse, _weight=sampan.to_tensor(values), **settings)


def train(layer, updater, look=False):
    for batches in BATCHES:
        with sampan.step():
            for batch in batches:
                layer(sampan.to_tensor(batch)).sin().sum().backward()
            if look:
                assert layer.weight.grad.shape == [ROWS, 4]
            updater.step()
            updater.clear_grad()
    return layer.weight.numpy()


def lazy(parameters):
    return optimizer.Adam(0.1, parameters=parameters, lazy_mode=True)


def test_the_padding_id_gives_zeros_whatever_its_row_holds_and_gets_no_gradient():
    weight = sampan.full([3, 2], np.inf, requires_grad=True)
    rows = F.embedding(sampan.to_tensor([2, 0]), weight, padding_idx=-1)
    rows.backward()
    assert rows.tolist() == [[0, 0], [np.inf, np.inf]]
    assert weight.grad[:, 0].tolist() == [1, 0, 0]


def test_max_norm_shrinks_only_the_rows_that_are_looked_up():
    layer = nn.Embedding(3, 2, max_norm=1, _weight=sampan.to_tensor([[3.0, 4], [0, 0], [6, 8]]))
    layer(sampan.to_tensor([0, 1, 0])).backward()
    np.testing.assert_allclose(layer.weight.numpy(), [[0.6, 0.8], [0, 0], [6, 8]], 1e-6)


@pytest.mark.parametrize("look", [False, True])
@pytest.mark.parametrize(
    "make",
    [
        lambda p: optimizer.SGD(0.1, p),
        lambda p: optimizer.SGD(0.1, p, 0.2),
        lambda p: optimizer.SGD(0.1, p, grad_clip=nn.ClipGradByGlobalNorm(0.5)),
        lambda p: optimizer.SGD(0.1, p, grad_clip=nn.ClipGradByValue(0.5)),
        lambda p: optimizer.SGD(0.1, p, grad_clip=nn.ClipGradByValue(0.5, 0.1)),
        lambda p: optimizer.Momentum(0.1, 0.9, p),
        lambda p: optimizer.Adagrad(0.1, parameters=p, grad_clip=nn.ClipGradByNorm(0.5)),
        lambda p: optimizer.AdamW(0.1, parameters=p),
    ],
)
def test_a_sparse_gradient_trains_as_the_dense_one_does(make, look):
    sparse, dense = (
        train(each, make(each.parameters()), look) for each in (table(True), table(False))
    )
    np.testing.assert_allclose(sparse, dense, 1e-6, 1e-7)


@pytest.mark.parametrize("look", [False, True])
def test_lazy_adam_moves_only_the_rows_of_the_step(look):
    layer = table(True)
    expected = layer.weight.numpy().astype("float64")
    first, second = np.zeros((2, ROWS, 4))
    for step, batches in enumerate(BATCHES, 1):
        rows, counts = np.unique(batches, return_counts=True)
        gradient = np.cos(expected[rows]) * counts[:, None]
        first[rows] += 0.1 * (gradient - first[rows])
        second[rows] += 0.001 * (gradient**2 - second[rows])
        spread = np.sqrt(second[rows] / (1 - 0.999**step))
        expected[rows] -= 0.1 * first[rows] / (1 - 0.9**step) / (spread + 1e-8)
    np.testing.assert_allclose(train(layer, lazy(layer.parameters()), look), expected, 1e-5, 1e-6)


class Tagger(nn.Sequential):
    def __init__(self, rows=ROWS):
        sampan.seed(0)
        super().__init__(table(True, rows), nn.Linear(4, 3))


def model_of(network, make):
    model = sampan.Model(network)
    model.prepare(make(network.parameters()), nn.MSELoss())
    return model


@pytest.mark.parametrize(
    "make",
    [
        lazy,
        lambda p: optimizer.SGD(0.1, p, grad_clip=nn.ClipGradByGlobalNorm(1)),
        lambda p: optimizer.Adagrad(0.1, parameters=p),
    ],
)
def test_a_training_step_computes_nothing_of_the_size_of_the_table(make):
    model = model_of(Tagger(5003), make)
    for _ in range(2):
        model.train_batch([np.array([4, 5002, 4])], [np.ones((3, 3), "float32")])
    whole = [
        line
        for line in sampan.runtime.last_plan().splitlines()
        if "[5003, 4]" in line.split("=")[0]
    ]
    assert whole
    assert all("scatter_update" in line for line in whole)


def test_a_failed_step_leaves_the_table_and_its_state_alone():
    ids, targets = np.array([4, 9, 4]), np.ones((3, 3), "float32")
    models = [model_of(Tagger(), lazy) for _ in range(2)]
    for model in models:
        model.train_batch([ids], [targets])
    with pytest.raises(FloatingPointError):
        models[0].train_batch([ids], [targets * np.nan])
    with pytest.raises(IndexError):
        models[0].train_batch([ids - 5], [targets])
    for model in models:
        model.train_batch([ids], [targets])
    assert sampan.equal(*(model.network[0].weight for model in models)).all()


def test_fit_with_accumulation_equals_the_large_batch():
    data = np.arange(16) * 7 % 11, np.arange(48, dtype="float32").reshape(16, 3)
    weights = []
    for size, count in (8, 1), (4, 2):
        model = model_of(Tagger(), lazy)
        model.fit(data, batch_size=size, accumulate_grad_batches=count, shuffle=False, verbose=0)
        weights.append(model.network[0].weight.numpy())
    np.testing.assert_allclose(*weights, 1e-4, 1e-5)


def test_dense_uses_hooks_and_grad_see_the_whole_gradient():
    layer, ids = table(True), sampan.to_tensor([1, 1, 4])
    expected = np.bincount([1, 1, 4], minlength=ROWS)[:, None].repeat(4, 1)
    assert sampan.grad(layer(ids), layer.weight)[0].tolist() == expected.tolist()
    (layer.weight.sum() + layer(ids).sum() + layer.weight.sum()).backward()
    assert layer.weight.grad.tolist() == (expected + 2).tolist()
    layer.clear_gradients()
    layer.weight.register_hook(lambda gradient: gradient + 1)
    (layer(ids) + F.embedding(ids, layer.weight * 2, sparse=True)).backward()
    assert layer.weight.grad.tolist() == (expected * 3 + 1).tolist()


def test_a_write_to_grad_reaches_the_update():
    layer = table(True)
    before = layer.weight.numpy()
    layer(sampan.to_tensor([1])).backward()
    layer.weight.grad.scale_(2)
    optimizer.SGD(1.0, layer.parameters()).step()
    np.testing.assert_allclose((before - layer.weight.numpy())[:3, 0], [0, 2, 0], 1e-6)


def test_the_layer_survives_pickling_and_copying():
    layer, ids = table(True, padding_idx=3), sampan.to_tensor([3, 4])
    expected = layer(ids).tolist()
    for twin in copy.deepcopy(layer), pickle.loads(pickle.dumps(layer)):
        assert twin(ids).tolist() == expected


def test_a_positional_sparse_is_not_taken_for_max_norm():
    with pytest.raises(TypeError, match="`sparse` as a keyword"):
        nn.Embedding(5, 3, None, True)(sampan.arange(2))
