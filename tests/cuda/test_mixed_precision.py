"""Mixed precision on the GPU, where a step is still running when the next is recorded."""

import numpy as np
import pytest

import sampan as paddle
from mixed import batches, by_hand, prepared
from sampan import amp, nn
from sampan.vision.models.resnet import BasicBlock
from training import assert_identical, state_of


def test_skips_are_those_of_the_synchronous_definition(gpu):
    model = prepared()
    paddle.runtime.reset_counters()
    history = model.fit(batches(), epochs=2, verbose=0)
    counters = paddle.runtime.counters()
    assert counters["replays"] > 12
    assert counters["flushes"]["value_read"] == 0
    expected, scale, rates = by_hand(batches() * 2)
    assert_identical(state_of(model), state_of(expected))
    assert (model.loss_scaler.loss_scale, model._optimizer.get_lr()) == (scale, rates[-1])
    assert history["skipped_steps"] == [4, 8]


@pytest.mark.parametrize("bad", [0, 3, 5, 11])
def test_a_step_that_fails_late_leaves_the_scale_and_the_schedule(gpu, bad):
    model, data = prepared(), batches()
    data[bad][1] = data[bad][1] + 9
    with pytest.raises(ValueError, match="out of range"):
        model.fit(data, verbose=0)
    expected, scale, _ = by_hand(data[:bad])
    assert model.loss_scaler.loss_scale == scale
    assert model._optimizer.get_lr() == expected._optimizer.get_lr()
    assert_identical(*([p.numpy() for p in each.parameters()] for each in (model, expected)))


@pytest.mark.slow
@pytest.mark.parametrize(("dtype", "tolerance"), [("float16", 0.03), ("bfloat16", 0.1)])
def test_a_residual_block_has_the_gradients_of_the_cpu(gpu, dtype, tolerance):
    generator = np.random.default_rng(0)
    images, labels = generator.standard_normal((8, 3, 8, 8), np.float32), np.arange(8)

    def gradients(device):
        paddle.set_device("cpu")
        paddle.seed(0)
        stem = nn.Conv2D(3, 8, 3, bias_attr=False), nn.BatchNorm2D(8), nn.ReLU()
        head = nn.AdaptiveAvgPool2D(1), nn.Flatten(), nn.Linear(8, 8)
        network = nn.Sequential(*stem, BasicBlock(8, 8), *head).to(device)
        paddle.set_device(device)
        inputs, targets = paddle.to_tensor(images), paddle.to_tensor(labels)
        with paddle.step(), amp.auto_cast(dtype=dtype):
            (nn.functional.cross_entropy(network(inputs), targets) * 1024).backward()
        return [p.grad.numpy() for p in network.parameters() if p.trainable]

    for actual, expected in zip(gradients("gpu"), gradients("cpu"), strict=True):
        assert np.linalg.norm(actual - expected) <= tolerance * np.linalg.norm(expected)
