"""What fit, evaluate and predict compute."""

import numpy as np
import pytest
from scipy.special import log_softmax

import sampan as paddle
from sampan import nn
from training import (
    assert_identical,
    classification_arrays,
    dataset_of,
    plain_logits,
    prepared,
    state_of,
    stateful_network,
)

FEATURES, LABELS = classification_arrays()
BATCH_SIZES = [1, 10, 64, 103]
SOME_IGNORED = np.where(
    (np.arange(103)[:, None] % 3 == 0) | (np.arange(103)[:, None] < 10), -100, LABELS
)
CLASS_WEIGHTS = np.array([0.2, 1, 3, 0.5], np.float32)


def sample_losses(model, labels):
    logs = log_softmax(plain_logits(model.network, FEATURES), 1)
    return -np.take_along_axis(logs, labels.clip(0), 1)


@pytest.mark.parametrize("batch_size", BATCH_SIZES)
@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
def test_evaluation_gives_the_mean_over_samples(batch_size, reduction):
    model = prepared(
        loss=nn.CrossEntropyLoss(reduction=reduction), metrics=paddle.metric.Accuracy()
    )
    result = model.evaluate(dataset_of(FEATURES, LABELS), batch_size, verbose=0)
    hits = plain_logits(model.network, FEATURES).argmax(1) == LABELS[:, 0]
    assert result == {
        "loss": [pytest.approx(sample_losses(model, LABELS).mean(), rel=1e-5)],
        "acc": hits.mean(),
    }


@pytest.mark.parametrize("batch_size", BATCH_SIZES)
def test_the_mean_follows_ignored_labels_and_class_weights(batch_size):
    model = prepared(loss=nn.CrossEntropyLoss(paddle.to_tensor(CLASS_WEIGHTS)))
    weights = np.where(SOME_IGNORED < 0, 0, CLASS_WEIGHTS[SOME_IGNORED.clip(0)])
    expected = np.average(sample_losses(model, SOME_IGNORED), weights=weights)
    result = model.evaluate(dataset_of(FEATURES, SOME_IGNORED), batch_size, verbose=0)
    assert result["loss"] == [pytest.approx(expected, rel=1e-5)]


@pytest.mark.parametrize("batch_size", BATCH_SIZES)
def test_an_epoch_reports_the_mean_of_each_own_loss(batch_size):
    model = prepared(loss=lambda out, label: [out.square().mean(), out.abs().mean()])
    model._optimizer.set_lr(0)
    history = model.fit(
        dataset_of(FEATURES, LABELS), dataset_of(FEATURES, LABELS), batch_size, verbose=0
    )
    logits = plain_logits(model.network, FEATURES)
    expected = [pytest.approx(np.square(logits).mean() + np.abs(logits).mean(), rel=1e-5)]
    assert history["loss"] == expected
    assert history["eval_loss"] == expected


def test_a_column_of_predictions_is_paired_with_flat_targets():
    model = prepared(lambda: nn.Linear(6, 1), nn.MSELoss())
    targets = FEATURES.sum(1)
    errors = (FEATURES @ model.network.weight.numpy())[:, 0] - targets
    result = model.evaluate(dataset_of(FEATURES, targets), 10, verbose=0)
    assert result["loss"] == [pytest.approx(np.square(errors).mean(), rel=1e-5)]


def test_fit_learns():
    model = prepared(metrics=paddle.metric.Accuracy())
    unseen = dataset_of(*classification_arrays(200, seed=1))
    history = model.fit(dataset_of(*classification_arrays(600)), unseen, 32, epochs=8, verbose=0)
    assert history["eval_acc"][-1] > 0.9


def test_fit_equals_an_eager_loop():
    model = prepared(stateful_network)
    model.fit(dataset_of(FEATURES, LABELS), batch_size=20, epochs=2, verbose=0)
    twin = prepared(stateful_network)
    loader = paddle.io.DataLoader(dataset_of(FEATURES, LABELS), batch_size=20, shuffle=True)
    for _ in range(2):
        for features, labels in loader:
            nn.functional.cross_entropy(twin.network(features), labels).backward()
            twin._optimizer.step()
            twin._optimizer.clear_grad()
    assert_identical(state_of(model), state_of(twin))


@pytest.mark.parametrize("labels", [LABELS, SOME_IGNORED], ids=["plain", "ignored"])
@pytest.mark.parametrize("reduction", ["mean", "sum"])
@pytest.mark.parametrize("has_length", [True, False])
def test_accumulation_equals_the_large_batch(labels, reduction, has_length):
    def trained(batch_size, group):
        loss = nn.CrossEntropyLoss(paddle.to_tensor(CLASS_WEIGHTS), reduction=reduction)
        model = prepared(loss=loss, optimizer=paddle.optimizer.SGD)
        start = np.concatenate([p.ravel() for p in state_of(model)])
        batches = paddle.io.DataLoader(dataset_of(FEATURES, labels), batch_size=batch_size)
        model.fit(
            batches if has_length else iter(batches), accumulate_grad_batches=group, verbose=0
        )
        return np.concatenate([p.ravel() for p in state_of(model)]) - start

    expected = trained(40, 1)
    assert np.linalg.norm(trained(10, 4) - expected) < 1e-5 * np.linalg.norm(expected)


def test_gradients_from_earlier_work_stay_out_of_fit():
    model, twin = prepared(), prepared()
    model.network(paddle.to_tensor(FEATURES)).sum().backward()
    for each in model, twin:
        each.fit([(FEATURES, LABELS)], verbose=0)
    assert_identical(state_of(model), state_of(twin))


def test_parameters_outside_the_optimizer_keep_their_values_and_no_gradient():
    model = prepared()
    body, head = model.network[0], model.network[2]
    model.prepare(paddle.optimizer.SGD(0.1, head.parameters()), nn.CrossEntropyLoss())
    before = body.weight.numpy()
    model.fit([(FEATURES, LABELS)] * 3, verbose=0)
    assert_identical([body.weight.numpy(), body.weight.grad.numpy()], [before, 0 * np.abs(before)])


def test_predict_keeps_the_order_and_drops_labels():
    model = prepared()
    (batches,) = model.predict(dataset_of(FEATURES, LABELS), 64, verbose=0)
    (stacked,) = model.predict(dataset_of(FEATURES), 10, stack_outputs=True, verbose=0)
    assert [batch.shape for batch in batches] == [(64, 4), (39, 4)]
    for logits in np.concatenate(batches), stacked, model.predict_batch(FEATURES)[0]:
        np.testing.assert_allclose(logits, plain_logits(model.network, FEATURES), atol=1e-5)


def test_flat_outputs_are_concatenated():
    model = paddle.Model(nn.Sequential(nn.Linear(6, 1), nn.Flatten(0)))
    assert model.predict(dataset_of(FEATURES), 10, stack_outputs=True, verbose=0)[0].shape == (103,)


def test_single_batches_return_their_own_losses_and_metrics():
    model = prepared(metrics=paddle.metric.Accuracy())
    loss = sample_losses(model, LABELS).mean()
    accuracy = (plain_logits(model.network, FEATURES).argmax(1) == LABELS[:, 0]).mean()
    for run in model.eval_batch, model.train_batch:
        assert run([FEATURES], LABELS) == ([pytest.approx(loss, rel=1e-5)], [accuracy])
    assert model.eval_batch(FEATURES, LABELS)[0][0] < loss


def test_a_model_without_a_loss_evaluates_its_metrics():
    model = paddle.Model(nn.Identity())
    model.prepare(metrics=paddle.metric.Accuracy())
    assert model.evaluate(dataset_of(FEATURES[:, :4], LABELS), 10, verbose=0) == {"acc": 1.0}
    assert model.eval_batch(FEATURES[:, :4], LABELS) == [1.0]


class OptionalScale(nn.Linear):
    def forward(self, features, scale=None):
        self.saw_scale = scale is not None
        return super().forward(features)


@pytest.mark.parametrize("with_scale", [False, True])
def test_a_label_never_fills_an_optional_argument(with_scale):
    model = prepared(lambda: OptionalScale(6, 4))
    data = dataset_of(*[FEATURES] * (1 + with_scale), LABELS)
    for run in model.fit, model.evaluate:
        run(data, batch_size=50, verbose=0)
        assert model.network.saw_scale == with_scale


def test_predict_asks_for_specs_where_an_item_could_be_a_label():
    network, data = OptionalScale(6, 4), dataset_of(FEATURES, LABELS)
    with pytest.raises(ValueError, match="InputSpec"):
        paddle.Model(network).predict(data, verbose=0)
    spec = paddle.static.InputSpec([None, 6])
    for specs in {"features": spec}, [spec, spec]:
        paddle.Model(network, specs).predict(data, 50, verbose=0)
        assert network.saw_scale == (len(specs) == 2)


def test_a_loss_for_each_sample_accumulates_with_a_last_batch_of_one():
    def trained(batch_size, group):
        model = prepared(
            lambda: nn.Linear(6, 1), lambda out, y: (out - y) ** 2, optimizer=paddle.optimizer.SGD
        )
        data = dataset_of(FEATURES, FEATURES[:, :1])
        model.fit(data, batch_size=batch_size, accumulate_grad_batches=group, verbose=0)
        return model.network.weight.numpy()

    np.testing.assert_allclose(trained(51, 3), trained(103, 1), atol=1e-5)


def test_a_loss_of_one_argument_leaves_every_item_to_the_network():
    model = prepared(lambda: OptionalScale(6, 4), lambda out: out.square().mean())
    model.fit(dataset_of(FEATURES, LABELS), batch_size=50, verbose=0)
    assert model.network.saw_scale


def test_evaluation_changes_no_state():
    model = prepared(stateful_network)
    before = state_of(model)
    first, second = (model.evaluate([(FEATURES, LABELS)], verbose=0) for _ in range(2))
    assert first == second
    assert_identical(state_of(model), before)
