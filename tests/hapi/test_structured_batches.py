"""Dict batches, several outputs and named losses."""

import numpy as np
import pytest

import sampan as paddle
from sampan import nn
from sampan.metric import MAE, Accuracy
from sampan.nn import functional as F
from training import (
    assert_identical,
    classification_arrays,
    dataset_of,
    plain_network,
    prepared,
    state_of,
)

FEATURES, LABELS = classification_arrays(30)
SIZES = FEATURES[:, :1] * 2
IDS = np.arange(30)
DATA = dataset_of(FEATURES, LABELS)


class Dicts(paddle.io.Dataset):
    def __init__(self, **columns):
        self.columns = columns

    def __len__(self):
        return 30

    def __getitem__(self, index):
        return {key: column[index] for key, column in self.columns.items()}


def trained(data, build=plain_network, loss=None, metrics=None, **specs):
    paddle.seed(0)
    model = paddle.Model(build(), **specs)
    optimizer = paddle.optimizer.SGD(0.1, model.parameters())
    model.prepare(optimizer, loss or nn.CrossEntropyLoss(), metrics)
    model.fit(data, data, batch_size=8, verbose=0)
    return model


@pytest.mark.parametrize(
    ("columns", "specs"),
    [
        ({"image": FEATURES, "label": LABELS}, {}),
        ({"y": LABELS, "x": FEATURES}, {}),
        ({"scan": FEATURES, "target": LABELS, "path": [f"{i}.png" for i in IDS]}, {}),
        ({"id": IDS, "input": FEATURES, "label": LABELS}, {}),
        ({"kind": LABELS, "image": FEATURES}, {}),
        ({"b": LABELS, "c": IDS, "a": FEATURES}, {"inputs": ["a"], "labels": "b"}),
    ],
)
def test_a_dict_trains_and_predicts_as_a_tuple_does(columns, specs):
    model, twin = trained(Dicts(**columns), **specs), trained(DATA)
    assert_identical(state_of(model), state_of(twin))
    pairs = (model, Dicts(**columns)), (twin, DATA)
    assert_identical(*(each.predict(data, 7, 0, True, 0) for each, data in pairs))


@pytest.mark.parametrize(
    ("columns", "specs", "message"),
    [
        ({"clean": FEATURES, "noisy": FEATURES}, {}, "name the keys of the inputs"),
        ({"x": FEATURES, "id": IDS, "kind": LABELS}, {}, r"\['id', 'kind'\] could be a label"),
        ({"x": FEATURES, "y": LABELS}, {"inputs": ["scan"]}, r"are named \['scan'\]"),
    ],
)
def test_keys_are_never_guessed_by_order(columns, specs, message):
    with pytest.raises(ValueError, match=message):
        trained(Dicts(**columns), **specs)


class Masked(nn.Linear):
    def __init__(self):
        super().__init__(6, 4)

    def forward(self, tokens, mask=None, labels=None):
        assert labels is None
        return super().forward(tokens if mask is None else tokens * mask)


class Pairs(Dicts):
    def __getitem__(self, index):
        return super().__getitem__(index), LABELS[index]


def test_entries_go_to_the_arguments_of_their_names():
    mask = (FEATURES > -1).astype(np.float32)
    expected = state_of(trained(dataset_of(FEATURES * mask, LABELS), Masked))
    for data in Dicts(mask=mask, labels=LABELS, tokens=FEATURES), Pairs(mask=mask, tokens=FEATURES):
        assert_identical(state_of(trained(data, Masked)), expected)
    with pytest.raises(ValueError, match="could be a label"):
        trained(Dicts(tokens=FEATURES, mask=mask), Masked)


def test_labels_go_to_the_arguments_of_the_loss():
    def loss(out, size, kind):
        return F.cross_entropy(out, kind) + F.mse_loss(out[:, :1], size)

    model = trained(Dicts(kind=LABELS, id=IDS, x=FEATURES, size=SIZES), loss=loss)
    twin = trained(dataset_of(FEATURES, SIZES, LABELS), loss=loss)
    assert_identical(state_of(model), state_of(twin))


class TwoHeads(nn.Layer):
    keyed = True

    def __init__(self):
        super().__init__()
        self.kind, self.size = nn.Linear(6, 4), nn.Linear(6, 1)

    def forward(self, x):
        outputs = {"kind": self.kind(x), "size": self.size(x)}
        return outputs if self.keyed else tuple(outputs.values())


class TwoOutputs(TwoHeads):
    keyed = False


def summed(kind, size, kinds, sizes):
    return F.cross_entropy(kind, kinds) + F.mse_loss(size, sizes)


@pytest.mark.parametrize(
    "data", [Dicts(size=SIZES, x=FEATURES, kind=LABELS), dataset_of(FEATURES, LABELS, SIZES)]
)
def test_each_output_gets_its_loss_metrics_and_label(data):
    losses = {"size": nn.MSELoss(), "kind": nn.CrossEntropyLoss()}
    model = trained(data, TwoHeads, losses, {"kind": Accuracy(), "size": [MAE()]})
    twin = trained(dataset_of(FEATURES, LABELS, SIZES), TwoOutputs, summed)
    assert_identical(state_of(model), state_of(twin))
    outputs = model.predict(data, 7, stack_outputs=True, verbose=0)
    result = model.evaluate(data, 7, verbose=0)
    assert result.pop("loss") == [pytest.approx(result["size"] + result["kind"])]
    logs = outputs["kind"] - np.log(np.exp(outputs["kind"]).sum(1, keepdims=True))
    expected = {
        "size": np.square(outputs["size"] - SIZES).mean(),
        "kind": -np.take_along_axis(logs, LABELS, 1).mean(),
        "kind_acc": (outputs["kind"].argmax(1) == LABELS[:, 0]).mean(),
        "size_mae": np.abs(outputs["size"] - SIZES).mean(),
    }
    assert result == pytest.approx(expected, rel=1e-5)
    assert model.history["eval_kind"] == [pytest.approx(result["kind"])]


def test_outputs_without_keys_go_by_position():
    data = dataset_of(FEATURES, LABELS, SIZES)
    model = trained(data, TwoOutputs, {0: nn.CrossEntropyLoss(), 1: nn.MSELoss()}, {0: Accuracy()})
    assert_identical(state_of(model), state_of(trained(data, TwoOutputs, summed)))
    assert {"loss", "loss_0", "loss_1", "acc_0"} <= set(model.history)


@pytest.mark.parametrize("total", ["loss", "total"])
def test_parts_beside_a_total_are_only_reported(total):
    def loss(out, label):
        fit, size = F.cross_entropy(out, label), out.square().mean()
        return {"fit": fit, total: fit + 0.1 * size, "size": size}

    model = trained(DATA, loss=loss)
    assert_identical(state_of(model), state_of(trained(DATA, loss=lambda *x: loss(*x)[total])))
    (row,) = model.history.rows
    assert row["eval_loss"] == pytest.approx(row["eval_fit"] + 0.1 * row["eval_size"])


@pytest.mark.parametrize(
    ("loss", "metrics", "kind", "message"),
    [
        (nn.CrossEntropyLoss(), None, TypeError, "the network gave a dict"),
        ({"kind": nn.CrossEntropyLoss()}, {"knid": Accuracy()}, ValueError, "no output 'knid'"),
        (lambda out, y: {"lr": out["size"].mean()}, None, ValueError, "'lr' is taken"),
    ],
)
def test_mistakes_with_outputs_are_named(loss, metrics, kind, message):
    with pytest.raises(kind, match=message):
        trained(DATA, TwoHeads, loss, metrics)


def test_predictions_can_be_streamed():
    model = prepared()
    streamed = [logits for (logits,) in model.predict_batches(DATA, 7)]
    assert_identical(streamed, model.predict(DATA, 7, verbose=0)[0])


KINDS = np.where(IDS[:, None] % 3 == 0, -100, LABELS)
OTHER_KINDS = np.where(IDS[:, None] < 13, -100, 3 - LABELS)
WEIGHTS = np.array([0.2, 1, 3, 0.5], np.float32)


def weighted(out, label):
    return F.cross_entropy(out, label, paddle.to_tensor(WEIGHTS))


@pytest.mark.parametrize(
    "loss",
    [
        lambda out, a, b: 0.3 * weighted(out, a),
        lambda out, a, b: weighted(out, a) + 2 * F.cross_entropy(out, b) + out.square().mean(),
        lambda out, a, b: {"a": weighted(out, a), "b": weighted(-out, b), "c": out.abs().mean()},
        lambda out, a, b: [weighted(out, b), 1e-2 * out.square()],
    ],
    ids=["scaled", "summed", "named", "a mean and a sum"],
)
def test_accumulation_is_exact_for_each_term_of_a_loss(loss):
    def change(batch_size, group):
        model = prepared(loss=loss, optimizer=paddle.optimizer.SGD)
        model._optimizer.set_lr(1)
        start = np.concatenate([p.ravel() for p in state_of(model)])
        data = dataset_of(FEATURES, KINDS, OTHER_KINDS)
        model.fit(data, None, batch_size, shuffle=False, accumulate_grad_batches=group, verbose=0)
        return np.concatenate([p.ravel() for p in state_of(model)]) - start

    expected = change(21, 1)
    assert np.linalg.norm(change(7, 3) - expected) < 1e-5 * np.linalg.norm(expected)


def test_schedules_and_evaluation_count_updates():
    model = prepared()
    schedule = paddle.optimizer.lr.ExponentialDecay(0.1, 0.5)
    model.prepare(paddle.optimizer.SGD(schedule, model.parameters()), nn.CrossEntropyLoss())
    history = model.fit(DATA, DATA, 4, 2, accumulate_grad_batches=3, eval_every=4, verbose=0)
    assert history["updates"] == [3, 4, 6] and history["epoch"] == [0, 1, 1]
    assert history["lr"] == [0.1 * 0.5**2, 0.1 * 0.5**3, 0.1 * 0.5**5]
    assert [loss is None for loss in history["eval_loss"]] == [True, False, False]
    assert history.to_pandas()["eval_loss"][2] == model.evaluate(DATA, 4, verbose=0)["loss"][0]


def test_evaluating_within_an_epoch_leaves_its_metrics_alone():
    def last_row(**options):
        model = prepared(metrics=[Accuracy(), paddle.metric.F1(average="macro")])
        row = model.fit(DATA, DATA, 4, verbose=0, **options).rows[-1]
        return {**row, "seconds": 0}

    assert last_row(eval_every=3) == last_row()


def test_the_curve_has_the_loss_of_each_update_and_stays_short():
    batches = [classification_arrays(5, seed) for seed in range(6)]
    twin = prepared()
    losses = [float(twin.train_batch(*batch)[0]) for batch in batches * 2]
    curve = prepared().fit(batches, epochs=2, verbose=0).curve
    assert curve == [(i + 1, pytest.approx(loss)) for i, loss in enumerate(losses)]
    curve = prepared().fit(iter(batches * 200), verbose=0).curve
    assert [updates for updates, _ in curve] == list(range(4, 1201, 4))
