"""Whole steps on the GPU: they agree with the CPU, replay as graphs, and fail without a trace."""

import os

import numpy as np
import pytest

import sampan as paddle
from sampan import nn, runtime
from sampan.callbacks import Callback
from sampan.vision.models.resnet import BasicBlock
from training import assert_identical, classification_arrays, prepared, state_of, stateful_network


def small_resnet():
    shortcut = nn.Sequential(nn.Conv2D(8, 16, 1, 2, bias_attr=False), nn.BatchNorm2D(16))
    return nn.Sequential(
        nn.Conv2D(3, 8, 3, padding=1, bias_attr=False),
        nn.BatchNorm2D(8),
        nn.ReLU(),
        nn.MaxPool2D(3, 2, 1),
        BasicBlock(8, 8),
        BasicBlock(8, 16, 2, shortcut),
        nn.AdaptiveAvgPool2D(1),
        nn.Flatten(),
        nn.Dropout(0.2),
        nn.Linear(16, 4),
    )


def batches_of(*arrays, size=4):
    return [[array[i : i + size] for array in arrays] for i in range(0, len(arrays[0]), size)]


def fit_resnet(device, dtype):
    generator = np.random.default_rng(0)
    images = generator.standard_normal((32, 3, 8, 8)).astype(dtype)
    labels = generator.integers(0, 4, (32, 1))
    paddle.set_device("cpu")
    paddle.seed(0)
    network = small_resnet().to(device=device, dtype=dtype)
    paddle.set_device(device)
    model = paddle.Model(network)
    optimizer = paddle.optimizer.Momentum(0.01, parameters=model.parameters(), weight_decay=1e-3)
    model.prepare(optimizer, nn.CrossEntropyLoss(), paddle.metric.Accuracy())
    runtime.reset_counters()
    history = model.fit(batches_of(images, labels), verbose=0)
    return model, history, runtime.counters()["replays"]


@pytest.mark.parametrize(
    ("dtype", "tolerance"),
    [("float32", 1e-3), pytest.param("float64", 1e-9, marks=pytest.mark.slow)],
)
def test_a_resnet_trains_as_on_the_cpu_and_repeats_bit_for_bit(gpu, dtype, tolerance):
    expected, expected_history, _ = fit_resnet("cpu", dtype)
    model, history, replays = fit_resnet("gpu", dtype)
    assert replays >= 4
    for actual, wanted in zip(state_of(model), state_of(expected), strict=True):
        assert np.linalg.norm(actual - wanted) <= tolerance * np.linalg.norm(wanted)
    np.testing.assert_allclose(history.curve, expected_history.curve, rtol=tolerance)
    assert_identical(state_of(fit_resnet("gpu", dtype)[0]), state_of(model))


def scheduled():
    def optimizer(rate, parameters):
        decay = paddle.optimizer.lr.ExponentialDecay(rate, 0.9)
        warmup = paddle.optimizer.lr.LinearWarmup(decay, 2, 0, rate)
        return paddle.optimizer.Adam(warmup, parameters=parameters)

    return prepared(stateful_network, optimizer=optimizer)


def test_replayed_steps_equal_eager_ones_also_when_two_models_share_the_plan(gpu):
    batches = batches_of(*classification_arrays(48))
    with runtime.force_eager():
        expected = scheduled()
        expected.fit(batches, verbose=0)
    runtime.clear_caches()
    runtime.reset_counters()
    models = [scheduled(), scheduled()]
    for model in models:
        paddle.seed(0)
        stateful_network()
        model.fit(batches, verbose=0)
        for actual, wanted in zip(state_of(model), state_of(expected), strict=True):
            np.testing.assert_allclose(actual, wanted, rtol=1e-4, atol=1e-6)
    assert runtime.counters()["replays"] >= 12
    assert_identical(*map(state_of, models))


def test_a_replay_follows_moving_slices_and_changing_numbers(gpu):
    values = np.arange(400, dtype=np.float32).reshape(20, 4, 5) % 7
    table, total, kept = paddle.to_tensor(values), paddle.zeros([4, 4]), []
    runtime.reset_counters()
    for i in range(20):
        with paddle.step():
            product = paddle.matmul(table[i] * i, table[i].T)
            total += product
            table[i, :, ::2] = product.sum()
            kept.append(product.max(0))
    assert runtime.counters()["replays"] >= 10
    products = [i * rows @ rows.T for i, rows in enumerate(values)]
    np.testing.assert_array_equal(total.numpy(), sum(products))
    np.testing.assert_array_equal([x.numpy() for x in kept], [x.max(0) for x in products])
    values[:, :, ::2] = np.reshape([x.sum() for x in products], (20, 1, 1))
    np.testing.assert_array_equal(table.numpy(), values)


class Watcher(Callback):
    def __init__(self):
        super().__init__()
        self.updates = []

    def on_update(self, updates):
        self.updates.append(updates)


@pytest.mark.parametrize("is_watched", [False, True])
@pytest.mark.parametrize("bad", [1, 7, 9])
@pytest.mark.parametrize("mistake", ["label", "nan"])
def test_a_failure_that_is_seen_a_step_late_leaves_no_trace(gpu, mistake, bad, is_watched):
    batches = batches_of(*classification_arrays(40))
    expected = scheduled()
    expected.fit(batches[:bad], verbose=0)
    next_draw = paddle.rand([3]).numpy()

    features, labels = batches[bad]
    batches[bad] = [features, labels + 9] if mistake == "label" else [features * np.nan, labels]
    model, watcher = scheduled(), Watcher()
    kind, message = (
        (ValueError, "is out of range.*in layer CrossEntropyLoss")
        if mistake == "label"
        else (FloatingPointError, "the loss is NaN.*\nAn input was bad from the start")
    )
    with pytest.raises(kind, match=message) as caught:
        model.fit(batches, verbose=0, callbacks=[watcher] if is_watched else None)
    assert caught.value.__notes__ == [f"This was train batch {bad}, counting from 0."]
    assert_identical(state_of(model), state_of(expected))
    np.testing.assert_array_equal(paddle.rand([3]).numpy(), next_draw)
    assert model._optimizer.scheduler.state_dict() == expected._optimizer.scheduler.state_dict()
    assert model.progress.updates == bad
    assert model.history.curve == expected.history.curve
    assert watcher.updates == (list(range(1, bad + 1)) if is_watched else [])

    for each in model, expected:
        paddle.seed(1)
        each.fit(batches[:bad], verbose=0)
    assert_identical(state_of(model), state_of(expected))


@pytest.mark.parametrize("order", [1, -1])
def test_an_update_on_the_cpu_waits_for_the_checks_on_the_gpu(gpu, order):
    class Root(nn.Layer):
        def forward(self, x):
            return x.abs().sqrt()

    first, last = nn.Linear(4, 3, bias_attr=False).to(device="cpu"), nn.Linear(3, 3)
    model = paddle.Model(nn.Sequential(first, Root(), last))
    groups = [{"params": layer.parameters()} for layer in (first, last)[::order]]
    model.prepare(paddle.optimizer.SGD(0.1, parameters=groups), nn.CrossEntropyLoss())
    before = [parameter.numpy() for parameter in model.parameters()]
    with pytest.raises(FloatingPointError, match="gradient"):
        model.fit([[np.zeros((2, 4), np.float32), np.ones((2, 1), np.int64)]], verbose=0)
    assert_identical([parameter.numpy() for parameter in model.parameters()], before)


def test_a_late_failure_while_gradients_accumulate_leaves_the_schedule_up_to_date(gpu):
    model, decay = paddle.Model(nn.Linear(4, 3)), paddle.optimizer.lr.ExponentialDecay(0.1, 0.9)
    optimizer = paddle.optimizer.SGD(decay, parameters=model.parameters())
    model.prepare(optimizer, nn.CrossEntropyLoss(), amp_configs={"init_loss_scaling": 4.0})
    batches = [[np.ones((2, 4), np.float32), np.full((2, 1), 9 * (i == 4))] for i in range(8)]
    with pytest.raises(ValueError, match="is out of range"):
        model.fit(batches, verbose=0, accumulate_grad_batches=2)
    assert decay.last_epoch == model.progress.updates == 2


@pytest.mark.filterwarnings("ignore:This process:DeprecationWarning")
def test_a_forked_child_can_drop_the_graphs(gpu):
    square = paddle.ones([4, 4])
    runtime.reset_counters()
    for _ in range(5):
        with paddle.step():
            result = (square @ square @ square @ square).sum(0)
    assert result.tolist() == [256] * 4
    assert runtime.counters()["replays"] > 0
    if (child := os.fork()) == 0:
        try:
            runtime.clear_caches()
        finally:
            os._exit(0)
    assert os.waitpid(child, 0)[1] == 0


def test_a_bad_label_in_evaluation_names_its_own_batch(gpu):
    batches = batches_of(*classification_arrays(20))
    batches[2][1] = batches[2][1] + 9
    model = prepared()
    with pytest.raises(ValueError, match="is out of range") as caught:
        model.evaluate(batches, verbose=0)
    assert caught.value.__notes__ == ["This was eval batch 2, counting from 0."]
    assert np.isfinite(model.evaluate(batches[:2], verbose=0)["loss"]).all()


def test_the_next_fit_survives_running_out_of_memory(gpu):
    features, labels = classification_arrays(1 << 16)
    model, expected = prepared(), prepared()
    runtime.clear_caches()
    runtime.set_memory_limit(runtime.memory()["allocated"] + (3 << 20))
    try:
        with pytest.raises(MemoryError, match="out of memory"):
            model.fit([[features, labels]], verbose=0)
        for each in model, expected:
            each.fit(batches_of(features[:24], labels[:24]), verbose=0)
    finally:
        runtime.set_memory_limit(None)
    assert_identical(state_of(model), state_of(expected))


def test_a_tensor_that_the_gpu_has_no_room_for_is_an_exception(real_gpu):
    bytes_left = runtime.memory()["limit"] - runtime.memory()["allocated"]
    with pytest.raises(MemoryError, match="out of memory"):
        paddle.zeros([bytes_left - (1 << 20)], "uint8")
    assert paddle.ones([3]).sum().item() == 3
