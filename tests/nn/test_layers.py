"""What the built-in layers add to their functions: settings, state and modes."""

import numpy as np
import pytest

import sampan
from sampan import nn
from sampan.nn import functional as F

IMAGES = np.random.default_rng(0).normal(3, 2, (6, 4, 5, 7)).astype("float32")
WINDOW = {"kernel_size": 3, "stride": 2, "padding": 1, "ceil_mode": True, "data_format": "NHWC"}


@pytest.mark.parametrize(
    ("layer", "function", "settings"),
    [
        (nn.ReLU, F.relu, {}),
        (nn.ReLU6, F.relu6, {}),
        (nn.Sigmoid, F.sigmoid, {}),
        (nn.Tanh, F.tanh, {}),
        (nn.Silu, F.silu, {}),
        (nn.Hardsigmoid, F.hardsigmoid, {}),
        (nn.Hardswish, F.hardswish, {}),
        (nn.LeakyReLU, F.leaky_relu, {"negative_slope": 0.3}),
        (nn.GELU, F.gelu, {"approximate": True}),
        (nn.Softmax, F.softmax, {"axis": 1}),
        (nn.LogSoftmax, F.log_softmax, {"axis": 1}),
        (nn.Flatten, sampan.flatten, {"start_axis": 1, "stop_axis": 2}),
        (nn.Dropout, F.dropout, {"p": 0.3, "axis": 1, "mode": "downscale_in_infer"}),
        (nn.MaxPool2D, F.max_pool2d, WINDOW),
        (nn.AvgPool2D, F.avg_pool2d, {**WINDOW, "exclusive": False, "divisor_override": 2}),
        (nn.AdaptiveAvgPool2D, F.adaptive_avg_pool2d, {"output_size": 2, "data_format": "NHWC"}),
        (nn.AdaptiveMaxPool2D, F.adaptive_max_pool2d, {"output_size": [None, 2]}),
    ],
)
def test_a_layer_passes_its_settings_to_its_function(layer, function, settings):
    x = sampan.to_tensor(IMAGES)
    sampan.seed(0)
    expected = function(x, **settings)
    sampan.seed(0)
    np.testing.assert_array_equal(layer(**settings)(x), expected)


def test_convolution_passes_its_settings_to_its_function():
    settings = {"stride": (2, 1), "padding": [1, 0], "dilation": 2, "groups": 2}
    layer, x = nn.Conv2D(4, 6, (2, 3), **settings), sampan.to_tensor(IMAGES)
    assert layer.weight.shape == [6, 2, 2, 3]
    np.testing.assert_array_equal(layer(x), F.conv2d(x, layer.weight, layer.bias, **settings))


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"groups": 3}, "3 groups"), ({"padding": "FULL"}, "SAME"), ({"data_format": "CHW"}, "NHWC")],
)
def test_convolution_refuses_bad_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        nn.Conv2D(4, 4, 3, **settings)(sampan.to_tensor(IMAGES))


def test_running_statistics_move_towards_the_biased_ones_of_the_batch():
    layer = nn.BatchNorm2D(4, momentum=0.75)
    for _ in range(2):
        layer(sampan.to_tensor(IMAGES))
    old = 0.75**2
    np.testing.assert_allclose(layer._mean, (1 - old) * IMAGES.mean((0, 2, 3)), 1e-5)
    np.testing.assert_allclose(layer._variance, old + (1 - old) * IMAGES.var((0, 2, 3)), 1e-5)
    assert layer._mean.stop_gradient and layer._variance.stop_gradient


@pytest.mark.parametrize(
    ("training", "use_global_stats", "from_batch"),
    [(True, None, True), (False, None, False), (True, True, False), (False, False, True)],
)
def test_the_mode_picks_the_statistics_unless_overridden(training, use_global_stats, from_batch):
    layer = nn.BatchNorm2D(4, use_global_stats=use_global_stats)
    output = (layer if training else layer.eval())(sampan.to_tensor(IMAGES))
    assert output.mean().item() == pytest.approx(0 if from_batch else IMAGES.mean(), abs=1e-4)
    assert bool(layer._mean.any()) == from_batch


def test_batch_norm_keeps_a_small_spread_around_a_large_mean():
    x = IMAGES + np.float32(10_000)
    output = nn.BatchNorm2D(4)(sampan.to_tensor(x)).numpy()
    np.testing.assert_allclose(output.std((0, 2, 3)), 1, 1e-3)


def test_batch_norm_passes_one_value_per_channel_through():
    layer = nn.BatchNorm1D(2)
    assert layer(sampan.to_tensor([[3.0, 4.0]])).tolist() == [[3, 4]]
    assert layer._variance.tolist() == [1, 1]


def test_batch_norm_can_run_twice_before_backward():
    layer, x = nn.BatchNorm2D(4), sampan.to_tensor(IMAGES, stop_gradient=False)
    (layer(x) + layer(x)).backward()
    assert layer.bias.grad.tolist() == [2 * 6 * 5 * 7] * 4


def test_batch_norm_checks_the_rank():
    with pytest.raises(ValueError, match=r"4 axes.*\[2, 4\].*BatchNorm2D"):
        nn.BatchNorm2D(4)(sampan.ones([2, 4]))


def test_dropout_drops_its_share_afresh_and_gradients_follow_the_mask():
    sampan.seed(0)
    layer, x = nn.Dropout(0.75), sampan.to_tensor(np.ones(40_000), stop_gradient=False)
    output = layer(x)
    output.backward()
    assert set(output.tolist()) == {0, 4}
    assert output.mean().item() == pytest.approx(1, abs=0.03)
    assert x.grad.tolist() == output.tolist() != layer(x).tolist()


@pytest.mark.parametrize(("mode", "value"), [("upscale_in_train", 1), ("downscale_in_infer", 0.25)])
def test_dropout_draws_nothing_in_evaluation(mode, value):
    state = sampan.get_rng_state()
    assert nn.Dropout(0.75, mode=mode).eval()(sampan.ones([2])).tolist() == [value] * 2
    assert sampan.get_rng_state() == state


@pytest.mark.parametrize("p", [0, 1])
def test_dropout_at_its_limits_keeps_all_or_nothing(p):
    assert nn.Dropout(p)(sampan.ones([99])).tolist() == [1 - p] * 99
