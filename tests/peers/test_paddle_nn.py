"""Layers, losses and initialisers give Paddle's values, shapes, types and gradients.

Left out, because Paddle is wrong there and the op table has the definition: "SAME" padding with
dilation (it drops the dilation), uneven padding in an inclusive average (it counts the wrong
side), `ignore_index` with label smoothing (it ignores nothing), and the gradients of soft labels
that do not sum to one and of `use_global_stats=False` in evaluation.
"""

import numpy as np
import pytest
from scipy.special import softmax

from paddle_oracle import Oracle

pytestmark = pytest.mark.slow

draw = np.random.default_rng(0).normal
ARRAYS = {
    "x": 3 * draw(size=(5, 4)),
    "y": draw(size=(5, 4)),
    "kinks": np.array([-3.0, 0, 3, 6]),
    "image": draw(size=(2, 4, 7, 8)),
    "kernel": draw(size=(6, 4, 3, 2)),
    "cube": draw(size=(2, 4, 3)),
    "labels": np.array([0, 3, 1, 1, 2]),
    "gaps": np.array([0, -100, 1, -100, 2]),
    "grid": np.array([[0, 3, 1], [2, 2, 0]]),
    "soft_": softmax(draw(size=(5, 4)), -1),
    "chances": softmax(draw(size=(5, 4)), -1),
    "planes_": softmax(draw(size=(2, 4, 3)), 1),
    "weight_": np.array([0.5, 2, 1, 3]),
}

PRELUDE = """
paddle.set_default_dtype("float64")
I = nn.initializer

def run(layer, x, training=True):
    '''Return the output of a second call, the state after it, and the first call's gradients.'''
    for i, value in enumerate(layer.state_dict().values()):
        value.set_value(1.5 + np.sin(i + np.arange(value.numpy().size)).reshape(value.shape))
    layer.train() if training else layer.eval()
    layer(x.detach()).sin().sum().backward()
    gradients = [p.grad.detach().clone() for p in layer.parameters() if not p.stop_gradient]
    return [layer(x), *(value.detach() for value in layer.state_dict().values()), *gradients]

def keys(layer):
    return paddle.to_tensor(list(" ".join(layer.state_dict()).encode()))

def spread(values):
    '''The deviation and the extent, on a scale too coarse to show the noise.'''
    values = values.numpy()
    bounded = np.abs(values - values.mean()).max() < 2.5 * values.std()
    return paddle.to_tensor([float(np.round(4 * np.log2(values.std()) + 0.2)), float(bounded)])

def drawn(initializer, shape=(200, 800)):
    return spread(paddle.create_parameter(list(shape), "float64", default_initializer=initializer))
"""

ORACLE = Oracle(
    """
    nn.ReLU()(x), nn.ReLU6()(x), nn.Sigmoid()(x), nn.Tanh()(x), nn.Silu()(x), nn.Hardswish()(x)
    nn.LeakyReLU()(x), nn.LeakyReLU(0.25)(x), nn.GELU()(x), nn.GELU(True)(x)
    F.relu(kinks), F.relu6(kinks)
    F.leaky_relu(kinks)
    F.hardswish(kinks)
    nn.Hardsigmoid()(x * 4), F.hardsigmoid(x * 4, 0.2, 0.4)
    nn.Softmax()(cube), nn.Softmax(1)(cube), nn.LogSoftmax()(cube), nn.LogSoftmax(0)(cube)
    F.softmax(x.cast("float32"), dtype="float64").cast("float32"), F.softmax(x[0, 0])
    nn.Flatten()(image), nn.Flatten(0, 2)(image), nn.Identity()(x)
    F.dropout(x, 0.25, training=False), F.dropout(x, 0.0), F.dropout(x, 1.0)
    F.dropout(x, 0.25, training=False, mode="downscale_in_infer")
    run(nn.Linear(4, 3), x) + run(nn.Linear(3, 2, bias_attr=False), cube)
    run(nn.Conv2D(4, 6, 3), image) + run(nn.Conv2D(4, 6, (3, 2), 2, 1, groups=2), image)
    run(nn.Conv2D(8, 3, 2, data_format="NHWC", bias_attr=False), image)
    F.conv2d(image, kernel, None, [2, 1], [1, 2], [2, 1])
    F.conv2d(image, kernel, padding=[0, 1, 2, 3])
    F.conv2d(image, kernel, padding=[[0, 0], [0, 0], [1, 2], [0, 3]])
    F.conv2d(image, kernel, padding="SAME"), F.conv2d(image, kernel, None, 3, "same")
    F.conv2d(image, kernel, None, 2, "VALID")
    nn.MaxPool2D(2)(image), nn.MaxPool2D(3, 2, 1)(image), nn.MaxPool2D((2, 3), 1)(image)
    F.max_pool2d(image, 3, 2, 1, return_mask=True)
    F.max_pool2d(image, 2, ceil_mode=True), F.max_pool2d(image, 3, 2, "SAME")
    F.max_pool2d(image, 2, data_format="NHWC"), F.max_pool2d(image, 3, 2, [0, 1, 2, 0])
    F.max_pool2d(image * 0 + image.detach().floor() + (image - image.detach()), 2)
    F.max_pool2d(image, 2, 2, "VALID")
    nn.AvgPool2D(2)(image), nn.AvgPool2D(3, 2, 1)(image), F.avg_pool2d(image, 3, 2, "SAME")
    F.avg_pool2d(image, 3, 2, 1, exclusive=False)
    F.avg_pool2d(image, 3, 2, 1, ceil_mode=True)
    F.avg_pool2d(image, 3, 2, 1, ceil_mode=True, exclusive=False)
    F.avg_pool2d(image, 2, ceil_mode=True, exclusive=False)
    F.avg_pool2d(image, 3, 2, [0, 1, 2, 0], exclusive=False)
    F.avg_pool2d(image, 2, divisor_override=3)
    F.avg_pool2d(image, 3, 2, 1, divisor_override=2)
    F.avg_pool2d(image, 3, 2, 1, exclusive=False, divisor_override=2)
    nn.AdaptiveAvgPool2D(1)(image), nn.AdaptiveAvgPool2D((3, None))(image)
    F.adaptive_avg_pool2d(image, [9, 5]), F.adaptive_avg_pool2d(image, 3, "NHWC")
    nn.AdaptiveMaxPool2D(3)(image)
    F.adaptive_max_pool2d(image, [2, 5], True)
    run(nn.BatchNorm2D(4), image) + run(nn.BatchNorm2D(4, 0.75, 0.125), image)
    run(nn.BatchNorm2D(4), image, training=False)
    run(nn.BatchNorm2D(8, data_format="NHWC"), image)
    run(nn.BatchNorm2D(4, use_global_stats=True), image)
    run(nn.BatchNorm2D(4, use_global_stats=False), image)
    run(nn.BatchNorm2D(4, use_global_stats=False), image.detach(), training=False)[:5]
    nn.BatchNorm2D(4, weight_attr=False, bias_attr=False)(image)
    run(nn.BatchNorm1D(4), x) + run(nn.BatchNorm1D(4), cube)
    run(nn.BatchNorm1D(3, data_format="NLC"), cube)
    nn.BatchNorm1D(4)(x[:1]).detach()
    keys(nn.Sequential(nn.Conv2D(1, 2, 3), nn.BatchNorm2D(2), nn.LayerList([nn.Linear(2, 2)])))
    keys(nn.Sequential(("a", nn.Linear(1, 1)), ("b", nn.BatchNorm1D(1, weight_attr=False))))
    nn.MSELoss()(x, y), nn.MSELoss("sum")(x, y), nn.MSELoss("none")(x, y), F.mse_loss(x, y[:1])
    nn.L1Loss()(x, y), nn.L1Loss("sum")(x, y), nn.L1Loss("none")(x, y)
    nn.CrossEntropyLoss()(x, labels), F.cross_entropy(x, labels[:, None], reduction="sum")
    F.cross_entropy(x, labels, reduction="none")
    F.cross_entropy(x, labels[:, None], reduction="none")
    F.cross_entropy(x, labels, weight_), F.cross_entropy(x, labels, weight_, reduction="none")
    F.cross_entropy(x, labels, ignore_index=1), F.cross_entropy(x, labels, weight_, 1)
    F.cross_entropy(x, gaps, weight_), F.cross_entropy(x, gaps, reduction="sum")
    F.cross_entropy(x, labels * 0, ignore_index=0)
    F.cross_entropy(cube, grid, axis=1), F.cross_entropy(cube, grid, axis=1, reduction="none")
    F.cross_entropy(cube, grid[:, None], axis=1, reduction="none")
    F.cross_entropy(cube, grid, weight_, axis=1)
    F.cross_entropy(x, soft_, soft_label=True)
    F.cross_entropy(x, soft_, soft_label=True, reduction="none")
    F.cross_entropy(x, soft_, weight_, soft_label=True)
    F.cross_entropy(x, soft_, weight_, soft_label=True, reduction="none")
    F.cross_entropy(cube, planes_, soft_label=True, axis=1, reduction="none")
    F.cross_entropy(chances, labels, use_softmax=False)
    F.cross_entropy(chances, labels, weight_, 1, use_softmax=False)
    F.cross_entropy(chances, soft_, soft_label=True, use_softmax=False)
    F.cross_entropy(x, labels, label_smoothing=0.25)
    F.cross_entropy(x, labels, label_smoothing=0.25, reduction="none").flatten()
    F.cross_entropy(x, labels, weight_, label_smoothing=0.25)
    F.cross_entropy(x, labels, weight_, label_smoothing=0.25, reduction="sum")
    F.cross_entropy(x, soft_, soft_label=True, label_smoothing=0.25)
    F.cross_entropy(x.detach(), soft_ * 2, soft_label=True, label_smoothing=0.25)
    F.cross_entropy(x, soft_, label_smoothing=0.25)
    spread(nn.Linear(200, 800).weight), nn.Linear(2, 3).bias.detach()
    spread(nn.Conv2D(64, 256, 3, groups=2).weight), nn.Conv2D(2, 3, 1).bias.detach()
    drawn(I.Uniform()), drawn(I.Normal()), drawn(I.Normal(1.0, 0.25)), drawn(I.TruncatedNormal())
    drawn(I.TruncatedNormal(std=0.02))
    drawn(I.TruncatedNormal(1.0, 2.0, 0.0, 1.5))
    drawn(I.XavierNormal()), drawn(I.XavierUniform()), drawn(I.XavierNormal(10, 30, 2.0))
    drawn(I.KaimingNormal()), drawn(I.KaimingUniform()), drawn(I.KaimingNormal(50))
    drawn(I.KaimingNormal(mode="fan_out")), drawn(I.KaimingUniform(None, 1.0, "leaky_relu"))
    drawn(I.KaimingNormal(), (256, 64, 3, 3)), drawn(I.XavierUniform(), (256, 64, 3, 3))
    paddle.to_tensor([I.calculate_gain(name) for name in ("tanh", "selu", "leaky_relu", "conv2d")])
    """,
    ARRAYS,
    PRELUDE,
)


@pytest.mark.parametrize("expression", ORACLE.expressions)
def test_matches_paddle(expression):
    ORACLE.check(expression)
