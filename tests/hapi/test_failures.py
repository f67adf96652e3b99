"""A mistake is named, and costs nothing but its batch."""

import contextlib
import gc
import itertools
import sys

import numpy as np
import pytest

import sampan as paddle
from sampan import nn, runtime
from training import (
    assert_identical,
    classification_arrays,
    dataset_of,
    plain_network,
    prepared,
    state_of,
    stateful_network,
)

FEATURES, LABELS = classification_arrays(16)

BAD_BATCHES = {
    "shape": (
        FEATURES[:, :5],
        LABELS,
        ValueError,
        r"linear: the input has 5 features but the weight expects 6 "
        r"\(input \[16, 5\], weight \[6, 8\].*in layer 0",
    ),
    "dtype": (
        FEATURES.astype(float),
        LABELS,
        TypeError,
        r"linear: .*input float64 \[16, 6\], weight float32 \[6, 8\].*in layer 0",
    ),
    "label": (
        FEATURES,
        LABELS + 3,
        ValueError,
        r"cross_entropy: label \d is out of range.*"
        r"logits \[16, 4\], labels \[16, 1\].*in layer CrossEntropyLoss",
    ),
    "label count": (
        FEATURES,
        LABELS[:9],
        ValueError,
        r"cross_entropy: .*labels \[9, 1\].*in layer CrossEntropyLoss",
    ),
    "label dtype": (
        FEATURES,
        LABELS.astype(np.float32),
        TypeError,
        r"cross_entropy: the labels must be integers.*float32 \[16, 1\]",
    ),
    "nan": (FEATURES * np.nan, LABELS, FloatingPointError, "the loss is NaN"),
}


@pytest.mark.parametrize("mistake", BAD_BATCHES)
@pytest.mark.parametrize("eager", [False, True])
@pytest.mark.parametrize("update", [True, False], ids=["alone", "accumulating"])
def test_a_bad_batch_leaves_no_trace(mistake, eager, update):
    features, labels, kind, message = BAD_BATCHES[mistake]

    def trained(with_mistake):
        model = prepared(stateful_network)
        model.train_batch(FEATURES, LABELS, update)
        if with_mistake:
            with pytest.raises(kind, match=message):
                model.train_batch(features, labels)
        model.train_batch(FEATURES[:10], LABELS[:10])
        return state_of(model)

    with runtime.force_eager(eager):
        assert_identical(trained(True), trained(False))


@contextlib.contextmanager
def spare_memory(size):
    runtime.set_memory_limit(runtime.memory()["allocated"] + size)
    try:
        yield
    finally:
        runtime.set_memory_limit(None)


@pytest.mark.parametrize("too_many", [64, 4096], ids=["the step", "one tensor"])
def test_a_smaller_batch_works_after_memory_ran_out(too_many):
    def trained(sizes):
        model = prepared(paddle.vision.models.LeNet)
        errors = []
        for size in sizes:
            batch = paddle.ones([size, 1, 28, 28]), paddle.zeros([size, 1], "int64")
            with spare_memory(5 << 19):
                try:
                    model.fit([batch], verbose=0)
                except MemoryError as error:
                    errors.append(error)
        return state_of(model), errors

    state, (error,) = trained([too_many, 2])
    for part in (
        "out of memory",
        "conv2d: ",
        f"input [{too_many}, 1, 28, 28]",
        "in layer features.0",
    ):
        assert part in str(error)
    assert_identical(state, trained([2])[0])


def test_an_error_deep_in_a_network_gives_the_path_and_the_batch():
    model = prepared(lambda: paddle.vision.models.resnet18(num_classes=2))
    model.network.layer2[1].conv1 = nn.Conv2D(3, 128, 3)
    with pytest.raises(ValueError) as caught:
        model.fit([(paddle.ones([2, 3, 32, 32]), paddle.zeros([2], "int64"))], verbose=0)
    assert str(caught.value) == (
        "conv2d: the input has 128 channels but the weight expects 3 (input [2, 128, 4, 4], "
        "weight [128, 3, 3, 3], bias [128]), in layer layer2.1.conv1"
    )
    assert "train batch 0" in caught.value.__notes__[0]


def test_an_interrupt_inside_a_step_leaves_the_last_update():
    def loss(logits, labels):
        if len(labels) == 5:
            raise KeyboardInterrupt
        return nn.functional.cross_entropy(logits, labels)

    model = prepared(stateful_network, loss)
    with pytest.raises(KeyboardInterrupt):
        model.fit([(FEATURES, LABELS), (FEATURES[:5], LABELS[:5])], verbose=0)
    twin = prepared(stateful_network)
    twin.fit([(FEATURES, LABELS)], verbose=0)
    assert_identical(state_of(model), state_of(twin))


def test_a_finite_loss_with_a_nan_gradient_leaves_the_weights():
    model = prepared(
        lambda: nn.Linear(6, 4, bias_attr=False), lambda out: out.square().sum().sqrt()
    )
    before = model.network.weight.numpy()
    with pytest.raises(FloatingPointError, match="a gradient is NaN"):
        model.fit([(0 * FEATURES,)], verbose=0)
    assert_identical([model.network.weight.numpy()], [before])


def test_an_interrupt_at_any_moment_leaves_no_step_open_and_no_switch_flipped():
    model = prepared(stateful_network)
    errors = []
    # Finalisers of what earlier tests have left would swallow an interrupt.
    gc.collect()

    def interrupt_at(count):
        def trace(frame, event, argument):
            nonlocal count
            count -= event == "call"
            if count == 0:
                raise KeyboardInterrupt

        return trace

    for run in model.train_batch, model.eval_batch:
        for call in itertools.count(1):
            sys.settrace(interrupt_at(call))
            try:
                run(FEATURES, LABELS)
                break
            except KeyboardInterrupt as error:
                errors.append(error)
            finally:
                sys.settrace(None)
            runtime.reset_counters()
            assert paddle.is_grad_enabled() and float(paddle.ones([1])) == 1
            assert not any(runtime.counters()["flushes"].values())
    assert len(errors) > 50


def test_evaluation_data_with_shifted_classes_is_refused_before_training():
    train, test = dataset_of(FEATURES, LABELS), dataset_of(FEATURES, LABELS)
    train.classes, test.classes = ["ant", "bee", "cat", "dog"], ["ant", "cat", "dog"]
    model = prepared()
    before = state_of(model)
    with pytest.raises(ValueError, match="bee"):
        model.fit(paddle.io.Subset(train, range(8)), test, verbose=0)
    assert_identical(state_of(model), before)


def other_optimizer():
    return paddle.optimizer.SGD(parameters=plain_network().parameters())


MISUSES = [
    (lambda model: paddle.Model(model.network, (None, 6)), TypeError, "InputSpec"),
    (lambda model: setattr(model, "network", plain_network()), AttributeError, "network"),
    (lambda model: model.fit([(FEATURES, LABELS)], num_iters=2.5), ValueError, "whole number"),
    (lambda model: paddle.Model(model.network).evaluate([(FEATURES,)]), RuntimeError, "prepare"),
    (lambda model: paddle.Model(plain_network), TypeError, "must be an nn.Layer"),
    (lambda model: model.prepare(other_optimizer()), ValueError, "none of this network's"),
    (lambda model: model.prepare(loss=nn.MSELoss), TypeError, "instance of a layer"),
    (lambda model: model.prepare(metrics="acc"), TypeError, "Metric or a function"),
    (
        lambda model: model.prepare(metrics=[paddle.metric.Accuracy()] * 2),
        ValueError,
        "name of its own",
    ),
    (
        lambda model: paddle.Model(model.network).fit([(FEATURES, LABELS)]),
        RuntimeError,
        "Model.prepare",
    ),
    (lambda model: model.fit(FEATURES, LABELS), TypeError, "TensorDataset"),
    (lambda model: model.fit([]), ValueError, "no batches"),
    (lambda model: model.fit(iter([(FEATURES, LABELS)]), epochs=2), ValueError, "used up"),
    (
        lambda model: model.fit(dataset_of(FEATURES, LABELS), batch_size=17, drop_last=True),
        ValueError,
        "drop_last",
    ),
    (lambda model: model.fit([(FEATURES, LABELS)], eval_freq=0), ValueError, "eval_freq"),
    (lambda model: model.fit([(FEATURES, LABELS)], callbacks=[print]), TypeError, "Callback"),
]


@pytest.mark.parametrize(("misuse", "kind", "message"), MISUSES)
def test_misuse_is_named(misuse, kind, message):
    with pytest.raises(kind, match=message):
        misuse(prepared())
