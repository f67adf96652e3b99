import random

import numpy as np
import pytest

import sampan as paddle
from sampan import nn
from sampan.static import InputSpec
from training import assert_identical, prepared, state_of, stateful_network


def lines_of(capsys):
    return [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]


def test_lists_each_layer_with_its_shapes(capsys):
    model = paddle.Model(paddle.vision.models.LeNet(), InputSpec([None, 1, 28, 28], name="image"))
    assert model.summary() == {"total_params": 61_610, "trainable_params": 61_610}
    lines = lines_of(capsys)
    assert "features.3 (Conv2D) [1, 6, 14, 14] [1, 16, 10, 10] 2,416" in lines
    assert "Total params: 61,610" in lines


def test_leaves_the_network_as_it_was():
    model = prepared(stateful_network)
    model.network[3].eval()
    before = state_of(model)
    assert model.summary((2, 6)) == {"total_params": 124, "trainable_params": 108}
    assert [layer.training for layer in model.network] == [True, True, True, False, True]
    assert_identical(state_of(model), before)


@pytest.mark.parametrize(
    ("size", "message"), [(None, "input_size"), ((None, None), "left open"), ((1, 7), "7 features")]
)
def test_a_bad_size_is_named(size, message):
    with pytest.raises(ValueError, match=message):
        prepared().summary(size)


def test_an_example_in_the_place_of_a_size_is_refused():
    with pytest.raises(TypeError, match="expected a shape"):
        prepared().summary(np.zeros((1, 6)))


class Pairs(nn.Layer):
    def __init__(self):
        super().__init__()
        self.left, self.right = nn.Linear(3, 2), nn.Linear(4, 2)
        self.register_buffer("calls", paddle.zeros([]))

    def forward(self, a, b):
        self.calls.add_(paddle.rand([]) + random.random())
        return {"sum": self.left(a) + self.right(b), "a": a}


@pytest.mark.parametrize(
    "given",
    [
        {"input_size": [(None, 3), InputSpec([1, 4])]},
        {"input_size": {"b": (1, 4), "a": (1, 3)}},
        {"input": {"b": np.ones((1, 4), "f"), "a": paddle.ones([1, 3]), "label": 1}},
        {"input": [paddle.ones([1, 3]), paddle.ones([1, 4])]},
    ],
)
def test_several_inputs_and_a_forward_with_side_effects(capsys, given):
    net = Pairs()
    net.left.freeze()
    before = paddle.get_rng_state(), random.getstate()
    assert paddle.summary(net, **given) == {"total_params": 18, "trainable_params": 10}
    assert lines_of(capsys)[2:4] == [
        "left (Linear) [1, 3] [1, 2] 8 frozen",
        "right (Linear) [1, 4] [1, 2] 10",
    ]
    assert (paddle.get_rng_state(), random.getstate()) == before
    assert float(net.calls) == 0


def test_dicts_show_their_keys(capsys):
    class Outer(nn.Sequential):
        def forward(self, parts):
            return self[0](parts["a"], parts["b"])

    paddle.summary(Outer(Pairs()), {"a": (5, 3), "b": (5, 4)})
    assert "0 (Pairs) [5, 3], [5, 4] sum: [5, 2], a: [5, 3] 0" in lines_of(capsys)
