import math

import numpy as np
import pytest

import sampan as paddle
from sampan.callbacks import Callback, WeightAveraging
from steering import fit, held_out, weights_of
from training import assert_identical, prepared, stateful_network


class Trail(Callback):
    def __init__(self):
        self.weights, self.misses = [], []

    def on_update(self, updates):
        self.weights.append(weights_of(self.model))
        self.misses.append(paddle.runtime.counters()["plan_misses"])


@pytest.mark.parametrize(
    ("settings", "taken", "decay"),
    [
        ({"decay": 0.4}, slice(None), lambda n: min(0.4, (n + 1) / (n + 10))),
        ({"decay": 0.9, "warmup": False}, slice(None), lambda n: 0.9),
        ({"decay": None, "start": 3, "every": 2}, slice(4, None, 2), lambda n: n / (n + 1)),
    ],
)
def test_the_average_is_evaluated_and_kept_but_not_trained(settings, taken, decay):
    plain, trail = Trail(), Trail()
    fit(prepared(stateful_network), plain)
    model = prepared(stateful_network)
    history = fit(model, WeightAveraging(**settings), trail)
    assert_identical(trail.weights[-1], plain.weights[-1])
    assert trail.misses[-1] == trail.misses[-4]
    expected, *later = plain.weights[taken]
    for n, weights in enumerate(later, 1):
        expected = [
            decay(n) * a + (1 - decay(n)) * w for a, w in zip(expected, weights, strict=True)
        ]
    for actual, wanted in zip(weights_of(model), expected, strict=True):
        np.testing.assert_allclose(actual, wanted, atol=1e-6)
    assert model.evaluate(held_out(), 8, verbose=0)["loss"] == history["eval_loss"][-1:]


def test_what_is_frozen_or_constant_stays_bit_identical():
    model = prepared(stateful_network)
    frozen = model.network[0], model.network[1]
    frozen[0].register_buffer("mask", paddle.to_tensor([-math.inf, 0.1]))
    for layer in frozen:
        layer.freeze()

    def state():
        return [value.numpy() for layer in frozen for value in layer.state_dict().values()]

    before = state()
    fit(model, WeightAveraging())
    assert_identical(state(), before)


def test_a_failed_evaluation_leaves_the_trained_weights():
    class Failing(Callback):
        def on_eval_end(self, logs=None):
            raise KeyError

    model, trail = prepared(), Trail()
    with pytest.raises(KeyError):
        fit(model, WeightAveraging(), trail, Failing())
    assert_identical(weights_of(model), trail.weights[-1])
