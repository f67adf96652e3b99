import pytest
from scipy import stats

import sampan
from sampan import nn
from sampan.nn import initializer as init


def even(variance):
    bound = (3 * variance) ** 0.5
    return stats.uniform(-bound, 2 * bound)


def normal(variance):
    return stats.norm(0, variance**0.5)


def assert_drawn_from(parameter, distribution):
    assert stats.kstest(parameter.numpy().ravel(), distribution.cdf).pvalue > 0.001


MATRIX, FILTERS = [100, 400], [50, 100, 2, 4]


@pytest.mark.parametrize(
    ("initializer", "shape", "distribution"),
    [
        (init.Uniform(), MATRIX, stats.uniform(-1, 2)),
        (init.Normal(1, 2), MATRIX, stats.norm(1, 2)),
        (init.TruncatedNormal(1, 2, 0, 2), MATRIX, stats.truncnorm(-0.5, 0.5, 1, 2)),
        (init.XavierUniform(), MATRIX, even(2 / 500)),
        (init.XavierNormal(gain=2), FILTERS, normal(8 / 1200)),
        (init.XavierNormal(3, 5), MATRIX, normal(2 / 8)),
        (init.KaimingNormal(), MATRIX, normal(2 / 100)),
        (init.KaimingNormal(mode="fan_out"), FILTERS, normal(2 / 400)),
        (init.KaimingUniform(None, 2, "leaky_relu"), FILTERS, even(2 / 5 / 800)),
    ],
)
def test_initializers_follow_their_distribution(initializer, shape, distribution):
    sampan.seed(0)
    assert_drawn_from(sampan.create_parameter(shape, "float32", attr=initializer), distribution)


def test_layers_start_from_paddles_defaults():
    sampan.seed(0)
    linear, convolution = nn.Linear(100, 400), nn.Conv2D(80, 100, 3, groups=2)
    assert_drawn_from(linear.weight, even(2 / 500))
    assert_drawn_from(convolution.weight, normal(2 / (80 * 9)))
    assert not linear.bias.any() and not convolution.bias.any()


def test_an_attribute_gives_the_name_values_and_trainability():
    attribute = sampan.ParamAttr("table", init.Assign([[1, 2]]), trainable=False)
    layer = nn.Linear(1, 2, attribute, init.Constant(3))
    assert (layer.weight.name, layer.weight.stop_gradient) == ("table", True)
    assert layer(sampan.ones([1])).tolist() == [4, 5]


def test_an_initializer_can_be_called_on_a_parameter():
    weight = nn.Linear(1, 1).weight
    init.Constant(2)(weight)
    assert (weight.item(), weight.is_leaf, weight.trainable) == (2, True, True)


@pytest.mark.parametrize(
    ("initializer", "message"),
    [
        (init.Assign([1, 2, 3]), "shapes differ"),
        (init.TruncatedNormal(mean=50), "widen"),
        (init.TruncatedNormal(std=0), "std"),
        (init.KaimingNormal(mode="both"), "fan_out"),
        (init.KaimingNormal(nonlinearity="swish"), "swish"),
    ],
)
def test_impossible_settings_raise(initializer, message):
    with pytest.raises(ValueError, match=message):
        nn.Linear(2, 2, initializer)
