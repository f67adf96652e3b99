import pytest

import sampan as paddle
from sampan.static import InputSpec
from training import assert_identical, prepared, state_of, stateful_network


def test_lists_each_layer_with_its_shapes(capsys):
    model = paddle.Model(paddle.vision.models.LeNet(), InputSpec([None, 1, 28, 28], name="image"))
    assert model.summary() == {"total_params": 61_610, "trainable_params": 61_610}
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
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
