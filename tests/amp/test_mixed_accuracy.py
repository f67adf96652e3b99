"""Half types learn Fashion-MNIST as well as float32."""

import numpy as np
import pytest

import sampan as paddle
from fashion import needs_fashion_mnist, read
from sampan import nn
from sampan.vision import models

pytestmark = [pytest.mark.slow, needs_fashion_mnist]

BATCH = 64


def normalised(inputs, outputs, stride=1):
    convolution = nn.Conv2D(inputs, outputs, 3, stride, 1, bias_attr=False)
    return nn.Sequential(convolution, nn.BatchNorm2D(outputs))


class Block(nn.Layer):
    def __init__(self, width):
        super().__init__()
        self.body = nn.Sequential(normalised(width, width), nn.ReLU(), normalised(width, width))

    def forward(self, x):
        return nn.functional.relu(self.body(x) + x)


def small_resnet():
    stages = [normalised(1, 16, 2), nn.ReLU(), Block(16), normalised(16, 32, 2), nn.ReLU()]
    head = [nn.AdaptiveAvgPool2D(1), nn.Flatten(), nn.Linear(32, 10)]
    return nn.Sequential(*stages, Block(32), *head)


def accuracy_of(build, rate, epochs, amp_configs, train, test):
    paddle.seed(0)
    model = paddle.Model(build())
    # A rate that falls to zero leaves little noise in the last weights.
    schedule = paddle.optimizer.lr.CosineAnnealingDecay(rate, epochs * len(train[0]) // BATCH)
    optimizer = paddle.optimizer.Adam(schedule, parameters=model.parameters())
    model.prepare(optimizer, nn.CrossEntropyLoss(), paddle.metric.Accuracy(), amp_configs)
    model.fit(train, batch_size=BATCH, epochs=epochs, drop_last=True, verbose=0)
    return model.evaluate(test, 500, verbose=0)["acc"]


@pytest.mark.parametrize(
    ("build", "rate", "epochs"), [(models.LeNet, 2e-3, 5), (small_resnet, 1e-2, 3)]
)
def test_half_types_end_within_a_point_of_float32(build, rate, epochs):
    data = read("train", 60_000), read("t10k", 10_000)
    single, *halves = (
        accuracy_of(build, rate, epochs, configs, *data)
        for configs in (None, {"dtype": "float16"}, {"dtype": "bfloat16"})
    )
    print(f"float32 {single:.4f}, float16 {halves[0]:.4f}, bfloat16 {halves[1]:.4f}")
    assert single > 0.86
    np.testing.assert_allclose(halves, single, rtol=0, atol=0.01)
