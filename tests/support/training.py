"""Small models and data for the tests of Model."""

import numpy as np

import sampan as paddle
from sampan import nn


def classification_arrays(count=103, seed=0):
    generator = np.random.default_rng(seed)
    features = generator.standard_normal((count, 6), np.float32)
    return features, features[:, :4].argmax(1)[:, None]


def dataset_of(*arrays):
    return paddle.io.TensorDataset([paddle.to_tensor(array) for array in arrays])


def plain_network():
    return nn.Sequential(nn.Linear(6, 8), nn.Tanh(), nn.Linear(8, 4))


def stateful_network():
    layers = nn.Linear(6, 8), nn.BatchNorm1D(8), nn.ReLU(), nn.Dropout(0.3), nn.Linear(8, 4)
    return nn.Sequential(*layers)


def prepared(build=plain_network, loss=None, metrics=None, optimizer=paddle.optimizer.Adam):
    paddle.seed(0)
    model = paddle.Model(build())
    loss = loss or nn.CrossEntropyLoss()
    model.prepare(optimizer(0.02, parameters=model.parameters()), loss, metrics)
    return model


def state_of(model):
    """The weights and the optimizer's tensors, as arrays."""
    values = [*model.network.state_dict().values(), *model._optimizer.state_dict().values()]
    return [value.numpy() for value in values if paddle.is_tensor(value)]


def assert_identical(actual, expected):
    for left, right in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(left, right, strict=True)


def plain_logits(network, features):
    """What `plain_network` computes, in float64."""
    first, first_bias, second, second_bias = (p.numpy().astype(float) for p in network.parameters())
    return np.tanh(features @ first + first_bias) @ second + second_bias
