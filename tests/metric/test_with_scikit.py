"""Each metric, at several batch sizes and on class-sorted data, against scikit-learn."""

import functools
import io
import pickle

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn import metrics as sk

import sampan as paddle
from sampan.metric import (
    F1,
    MAE,
    RMSE,
    Accuracy,
    Auc,
    ConfusionMatrix,
    FunctionMetric,
    MeanIoU,
    Precision,
    Recall,
    as_metric,
)
from training import dataset_of

GENERATOR = np.random.default_rng(0)
# Class 3 is only predicted, and class 4 never occurs.
LABELS = np.sort(GENERATOR.integers(0, 3, 103))
LOGITS = (GENERATOR.normal(size=(103, 5)) + np.eye(5)[LABELS] - [0, 0, 0, 0, 50]).astype("float32")
CLASSES = LOGITS.argmax(1)
TRUTH = (LABELS > 1).astype(np.int64)
# Rounded, so that there are ties.
MARGINS = (np.round(GENERATOR.normal(size=103) + TRUTH) - 0.25).astype("float32")
CHANCES = expit(MARGINS)
OFFSETS = GENERATOR.integers(-5, 5, 103).astype("float32")
TWO_LOGITS = np.stack([OFFSETS, OFFSETS + MARGINS], 1)
TWO_CHANCES = np.stack([1 - CHANCES, CHANCES], 1)
AREA = sk.roc_auc_score(TRUTH, MARGINS)
PICTURES = GENERATOR.normal(size=(103, 4, 4, 4)).astype("float32")
MASKS = GENERATOR.choice(np.array([0, 1, 2, 3, 255], np.uint8), (103, 4, 4))
PIXELS = MASKS[MASKS != 255], PICTURES.argmax(1)[MASKS != 255]
OVERLAP = sk.jaccard_score(*PIXELS, average="macro")
MACRO_F1 = functools.partial(sk.f1_score, average="macro")


def swapped(y_true, y_pred):
    return sk.r2_score(y_true, y_pred)


def with_tensors(output, label):
    return (output - label).abs().mean()


def cases():
    for kind, oracle in (
        (Precision, sk.precision_score),
        (Recall, sk.recall_score),
        (F1, sk.f1_score),
    ):
        binary = oracle(TRUTH, MARGINS > 0)
        yield kind(), CHANCES[:, None], TRUTH, binary
        yield kind(from_logits=True), MARGINS, TRUTH[:, None].astype("float32"), binary
        yield kind(), TWO_LOGITS, TRUTH, binary
        yield kind(threshold=0.8), CHANCES, TRUTH, oracle(TRUTH, CHANCES > 0.8)
        for average in "macro", "micro", "weighted":
            expected = oracle(LABELS, CLASSES, average=average, zero_division=0)
            yield kind(average=average), LOGITS, LABELS[:, None], expected
        each = oracle(LABELS, CLASSES, average=None, labels=range(5), zero_division=0)
        yield kind(average=None), LOGITS, np.eye(5)[LABELS], each
    for scores in MARGINS, CHANCES[:, None], TWO_LOGITS, TWO_CHANCES:
        yield Auc(), scores, TRUTH[:, None], AREA
        yield as_metric(sk.roc_auc_score), scores, TRUTH[:, None], AREA
    yield Auc(num_thresholds=3), TWO_CHANCES, TRUTH, sk.roc_auc_score(TRUTH, CHANCES * 3 // 1)
    three = softmax(LOGITS[:, :3].astype(float), 1)
    yield Auc(), LOGITS[:, :3], LABELS, sk.roc_auc_score(LABELS, three, multi_class="ovr")
    yield ConfusionMatrix(), LOGITS, LABELS, sk.confusion_matrix(LABELS, CLASSES, labels=range(5))
    yield ConfusionMatrix(ignore_index=255), PICTURES, MASKS, sk.confusion_matrix(*PIXELS)
    yield MeanIoU(ignore_index=255), PICTURES, MASKS[:, None], OVERLAP
    yield MeanIoU(ignore_index=255, axis=-1), PICTURES.transpose(0, 2, 3, 1), MASKS, OVERLAP
    for masks in MASKS, MASKS[:, None]:
        yield Accuracy(axis=1, ignore_index=255), PICTURES, masks, sk.accuracy_score(*PIXELS)
    error = sk.mean_absolute_error(OFFSETS, MARGINS)
    for pair in (MARGINS[:, None], OFFSETS), (MARGINS, OFFSETS[:, None]):
        yield MAE(), *pair, error
        yield RMSE(), *pair, sk.root_mean_squared_error(OFFSETS, MARGINS)
        yield FunctionMetric(with_tensors, tensors=True), *pair, error
        yield as_metric(paddle.nn.functional.l1_loss), *pair, error
        for function in sk.r2_score, swapped:
            yield as_metric(function), *pair, sk.r2_score(OFFSETS, MARGINS)
    yield as_metric(MACRO_F1), LOGITS, LABELS[:, None], MACRO_F1(LABELS, CLASSES)
    yield as_metric(sk.recall_score), CHANCES, TRUTH, sk.recall_score(TRUTH, MARGINS > 0)
    yield as_metric(sk.cohen_kappa_score), LOGITS, LABELS, sk.cohen_kappa_score(LABELS, CLASSES)
    yield as_metric(sk.log_loss), LOGITS[:, :3], LABELS, sk.log_loss(LABELS, three)
    yield as_metric(sk.brier_score_loss), TWO_LOGITS, TRUTH, sk.brier_score_loss(TRUTH, CHANCES)


each_case = pytest.mark.parametrize(
    ("metric", "outputs", "labels", "expected"),
    [pytest.param(*case, id=f"{case[0].name()}-{i}") for i, case in enumerate(cases())],
)


@each_case
def test_the_value_does_not_depend_on_the_batch_size(metric, outputs, labels, expected):
    model = paddle.Model(paddle.nn.Identity())
    model.prepare(metrics=metric)
    for batch_size in 1, 10, 103:
        (value,) = model.evaluate(dataset_of(outputs, labels), batch_size, verbose=0).values()
        np.testing.assert_allclose(value, expected, rtol=1e-6)


@each_case
def test_a_pass_goes_on_from_a_saved_state(metric, outputs, labels, expected):
    def feed(target, part):
        values = target.compute(paddle.to_tensor(outputs[part]), paddle.to_tensor(labels[part]))
        target.record(*(values if isinstance(values, tuple) else [values]))

    metric.reset()
    other, file = pickle.loads(pickle.dumps(metric)), io.BytesIO()
    feed(metric, slice(0, 20))
    metric.estimate()
    state = metric.state_dict()
    feed(metric, slice(0, 5))
    paddle.save(state, file)
    other.set_state_dict(paddle.load(io.BytesIO(file.getvalue())))
    feed(other, slice(20, None))
    np.testing.assert_allclose(other.accumulate(), expected, rtol=1e-6)
