"""The losses at their edges, in mixed precision and under `Model`."""

import copy
import math

import numpy as np
import pytest

import sampan
from sampan import nn, to_tensor
from sampan.nn import functional as F

ELEMENTWISE = [
    F.smooth_l1_loss,
    F.poisson_nll_loss,
    F.binary_cross_entropy,
    F.binary_cross_entropy_with_logits,
    F.sigmoid_focal_loss,
    F.soft_margin_loss,
    F.hinge_embedding_loss,
    F.kl_div,
    F.log_loss,
    F.square_error_cost,
]


def leaf(values, dtype="float32"):
    return to_tensor(values, dtype, stop_gradient=False)


@pytest.mark.parametrize("loss", ELEMENTWISE)
def test_a_column_is_paired_with_a_vector(loss):
    x, y = to_tensor([0.2, 0.4, 0.9]), to_tensor([1.0, -1.0, 1.0])
    expected = loss(x, y).flatten().tolist()
    assert loss(x.unsqueeze(1), y).flatten().tolist() == expected
    assert loss(x, y.unsqueeze(1)).flatten().tolist() == expected


@pytest.mark.parametrize("loss", ELEMENTWISE[:-1])
@pytest.mark.parametrize("level", ["O1", "O2"])
def test_mixed_precision_keeps_a_loss_in_float32(loss, level):
    x, y = to_tensor([[0.25, 0.375]], "bfloat16"), to_tensor([[1, -1]], "bfloat16")
    with sampan.amp.auto_cast(level=level, dtype="bfloat16"):
        mixed = loss(x, y)
    assert mixed.tolist() == loss(x.astype("float32"), y).tolist()
    assert loss(x, y).dtype == sampan.bfloat16


@pytest.mark.parametrize(
    ("loss", "share"),
    [
        (F.binary_cross_entropy_with_logits, 1),
        (
            lambda x, y, **_: F.binary_cross_entropy_with_logits(
                x, y, None, "none", to_tensor(1.0)
            ),
            1,
        ),
        (lambda x, y, **_: F.soft_margin_loss(x, 2 * y - 1, "none"), 1),
        (lambda x, y, **_: F.sigmoid_focal_loss(x, y, None, 0.5, 0.5, "none"), 0.5),
    ],
)
def test_extreme_logits_give_exact_losses_and_gradients(loss, share):
    x = leaf([1e4, 1e4, -1e4, -1e4])
    losses = loss(x, to_tensor([1.0, 0, 1, 0]), reduction="none")
    losses.backward()
    np.testing.assert_allclose(losses.numpy() / share, [0, 1e4, 1e4, 0], atol=1e-6)
    np.testing.assert_allclose(x.grad.numpy() / share, [0, 1, -1, 0], atol=1e-6)


def test_certain_probabilities_stay_finite_and_logits_do_not_pass_for_them():
    x = leaf([0, 1, 0, 1])
    losses = F.binary_cross_entropy(x, to_tensor([0, 1, 1, 0]), reduction="none")
    losses.backward()
    np.testing.assert_allclose(losses.numpy(), [0, 0, 100, 100], 1e-6)
    np.testing.assert_allclose(x.grad.numpy(), [1, -1, -1e12, 1e12], 1e-6)
    assert math.isnan(F.binary_cross_entropy(to_tensor([1.5]), to_tensor([1.0])))


def test_a_class_that_is_ruled_out_adds_nothing():
    x = leaf([[0, -math.inf]])
    assert float(F.kl_div(x, to_tensor([[1.0, 0]]))) == 0
    assert float(F.kl_div(x, x, log_target=True)) == 0
    assert float(F.nll_loss(x[:, ::-1], to_tensor([-100]))) == 0


def test_smooth_l1_is_hubers_loss():
    x, y = to_tensor([1.0, 5.0]), sampan.zeros([2])
    assert F.smooth_l1_loss(x, y, "none", 2).tolist() == [0.5, 8]
    assert F.smooth_l1_loss(x, y, "none", 2, is_huber=False).tolist() == [0.25, 4]


@pytest.mark.parametrize("label", [-2, 3])
@pytest.mark.parametrize(
    "loss",
    [
        F.nll_loss,
        F.dice_loss,
        F.multi_margin_loss,
        F.margin_cross_entropy,
        lambda x, y: F.multi_label_margin_loss(x, y.broadcast_to([1, 3])),
        lambda x, y: F.hsigmoid_loss(x, y, 3, sampan.ones([9, 3])),
        lambda x, y: F.class_center_sample(y, 3, 2),
        nn.AdaptiveLogSoftmaxWithLoss(3, 3, [1]),
    ],
)
def test_a_label_out_of_range_raises(loss, label):
    with pytest.raises(ValueError, match=f"label {label} is out of range"):
        loss(sampan.zeros([1, 3]), to_tensor([label]))


def test_zero_does_not_pass_for_minus_one():
    with pytest.raises(ValueError, match="a label is 0, but this loss takes 1 and -1"):
        F.cosine_embedding_loss(sampan.ones([2, 3]), sampan.ones([2, 3]), to_tensor([1, 0]))


def test_ctc_takes_logits_and_its_mean_divides_by_the_labels_length():
    logits = sampan.randn([6, 1, 4])
    rest = to_tensor([[1, 2, 2]]), to_tensor([6]), to_tensor([3])
    total = float(F.ctc_loss(logits, *rest, reduction="sum"))
    assert float(F.ctc_loss(logits + 7, *rest)) == pytest.approx(total / 3, 1e-5)


def test_ctc_with_impossible_empty_and_padded_sequences():
    values = np.zeros([3, 4, 2], "float32")
    values[2] = np.nan
    logits = leaf(values)
    rest = (
        to_tensor([[1, 1], [7, 7], [7, 7], [1, 7]]),
        to_tensor([2, 2, 0, 0]),
        to_tensor([2, 0, 0, 1]),
    )
    losses = F.ctc_loss(logits, *rest, reduction="none")
    np.testing.assert_allclose(losses.numpy(), [np.inf, np.log(4), 0, np.inf], 1e-6)
    mean = F.ctc_loss(logits, *rest, zero_infinity=True)
    mean.backward()
    assert float(mean) == pytest.approx(np.log(4) / 4)
    expected = np.zeros_like(values)
    expected[:2, 1] = -0.125, 0.125
    np.testing.assert_allclose(logits.grad.numpy(), expected, atol=1e-7)


def test_ctc_does_not_underflow_on_long_and_wrong_sequences():
    logits = leaf(np.tile([1000, 0], [500, 1, 1]))
    loss = F.ctc_loss(logits, to_tensor([[1]]), to_tensor([500]), to_tensor([1]))
    loss.backward()
    assert float(loss) == pytest.approx(1000 - np.log(500))
    np.testing.assert_allclose(logits.grad.numpy()[:, 0], [[1 / 500, -1 / 500]] * 500, 1e-3)


def test_hierarchical_and_adaptive_probabilities_sum_to_one():
    x, labels = sampan.randn([1, 8]).broadcast_to([7, 8]), sampan.arange(7)
    assert float((-nn.HSigmoidLoss(8, 7)(x, labels)).exp().sum()) == pytest.approx(1, 1e-5)
    layer = copy.deepcopy(nn.AdaptiveLogSoftmaxWithLoss(8, 7, [2, 4], div_value=2, head_bias=True))
    logs, _ = layer(x, labels)
    assert float(logs.exp().sum()) == pytest.approx(1, 1e-5)
    np.testing.assert_allclose(layer.log_prob(x)[0].numpy(), logs.numpy(), 1e-5)
    assert layer.predict(x)[0] == logs.argmax()
    # Only the head sees this label, and the clusters still get gradients.
    layer(x[0], labels[0])[1].backward()
    assert [parameter.grad is not None for parameter in layer.parameters()] == [True] * 6


def test_sampled_classes_hold_the_labels_and_vary():
    labels = to_tensor([90, 3, 90], "int32")
    (places, first), (_, second) = (F.class_center_sample(labels, 100, 20) for _ in range(2))
    assert first[places].tolist() == labels.tolist()
    assert len(set(first.tolist())) == 20
    assert first.tolist() != second.tolist()


def focal_by_positives(x, y):
    return F.sigmoid_focal_loss(x, y, y.sum())


@pytest.mark.parametrize(
    ("loss", "has_classes"),
    [
        (nn.NLLLoss(to_tensor([1.0, 5.0, 2.0]), ignore_index=0), True),
        (nn.MultiMarginLoss(reduction="sum"), True),
        (nn.BCEWithLogitsLoss(), False),
        (nn.KLDivLoss("batchmean"), False),
        (nn.SmoothL1Loss("none"), False),
        (focal_by_positives, False),
    ],
)
def test_uneven_batches_accumulate_and_report_as_the_large_one(loss, has_classes):
    generator = np.random.default_rng(0)
    x = generator.standard_normal((7, 4), "float32")
    y = generator.integers(0, 3, 7) if has_classes else np.float32(generator.random((7, 3)) < 0.4)
    data, found = sampan.io.TensorDataset([x, y]), []
    for batch_size, count in (7, 1), (3, 3):
        sampan.seed(0)
        model = sampan.Model(nn.Linear(4, 3))
        model.prepare(sampan.optimizer.SGD(0.1, model.parameters()), loss)
        model.fit(data, None, batch_size, verbose=0, shuffle=False, accumulate_grad_batches=count)
        reported = model.evaluate(data, batch_size, verbose=0)["loss"]
        found.append([*model.network.weight.flatten().tolist(), *reported])
    np.testing.assert_allclose(*found, 1e-5, 1e-6)


def test_the_triplet_layer_uses_its_distance():
    layer = nn.TripletMarginWithDistanceLoss(lambda a, b: (a - b).abs().sum(-1))
    zeros = sampan.zeros([1, 2])
    assert float(layer(zeros, to_tensor([[3.0, 4.0]]), zeros)) == 8


@pytest.mark.parametrize("bias_shape", [[6], [6, 1]])
def test_sparse_gradients_of_a_tree_equal_the_dense_ones(bias_shape):
    x, found = sampan.randn([3, 4]), []
    for is_sparse in False, True:
        weight, bias = leaf(np.ones([6, 4])), leaf(np.ones(bias_shape))
        F.hsigmoid_loss(x, to_tensor([0, 5, 5]), 7, weight, bias, is_sparse=is_sparse).backward()
        found.append([*weight.grad.numpy().ravel(), *bias.grad.numpy().ravel()])
    np.testing.assert_allclose(*found, 1e-6, 1e-6)
