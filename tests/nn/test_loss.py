import math

import numpy as np
import pytest

import sampan
from sampan import nn
from sampan.nn import functional as F

MODES = [{}, {"label_smoothing": 0.1}, {"use_softmax": False}]


@pytest.mark.parametrize(("loss", "expected"), [(nn.MSELoss, [0, 4, 9]), (nn.L1Loss, [0, 2, 3])])
@pytest.mark.parametrize("shapes", [([3, 1], [3]), ([3], [3, 1]), ([3, 1], [1, 3])])
def test_a_column_pairs_with_a_vector(loss, expected, shapes):
    input = sampan.to_tensor([1.0, 2.0, 3.0]).reshape(shapes[0])
    label = sampan.to_tensor([1.0, 4.0, 0.0]).reshape(shapes[1])
    assert loss("none")(input, label).tolist() == np.reshape(expected, shapes[0]).tolist()
    assert loss()(input, label).item() == pytest.approx(np.mean(expected))
    assert loss("sum")(input, label).item() == sum(expected)


@pytest.mark.parametrize("shapes", [([3, 1], [2]), ([3, 1], [3, 3]), ([3], [2, 3]), ([2, 3], [2])])
def test_an_input_never_stretches_to_its_label(shapes):
    with pytest.raises(ValueError, match="mse_loss") as raised:
        F.mse_loss(*map(sampan.ones, shapes))
    assert all(str(shape) in str(raised.value) for shape in shapes)


def test_an_unknown_reduction_is_refused():
    with pytest.raises(ValueError, match="'mean', 'sum' or 'none'"):
        nn.L1Loss("average")(sampan.ones([1]), sampan.ones([1]))


@pytest.mark.parametrize("mode", MODES, ids=str)
def test_ignored_labels_leave_the_mean_and_the_gradient(mode):
    x = sampan.to_tensor([[0.2, 0.8], [0.5, 0.5], [0.9, 0.1]], stop_gradient=False)
    loss = nn.CrossEntropyLoss(**mode)
    with_gap = loss(x, sampan.to_tensor([1, -100, 1]))
    assert with_gap.item() == pytest.approx(loss(x[::2], sampan.to_tensor([1, 1])).item())
    with_gap.backward()
    assert (x.grad != 0).any(1).tolist() == [True, False, True]
    assert loss(x, sampan.full([3], -100, "int64")).item() == 0


@pytest.mark.parametrize("mode", MODES, ids=str)
@pytest.mark.parametrize("label", [-1, 2])
def test_a_label_out_of_range_raises(mode, label):
    with pytest.raises(ValueError, match=f"label {label} is out of range"):
        F.cross_entropy(sampan.ones([1, 2]), sampan.to_tensor([label]), **mode)


@pytest.mark.parametrize("label", [[0], [[1.0, 0.0, 0.0]]])
@pytest.mark.parametrize(
    ("scores", "use_softmax", "gradient"),
    [([0.0, 0.0, -math.inf], True, [-0.5, 0.5, 0]), ([0.5, 0.5, 0.0], False, [-2, 0, 0])],
)
def test_an_impossible_class_that_is_not_the_label_is_harmless(
    label, scores, use_softmax, gradient
):
    x, label = sampan.to_tensor([scores], stop_gradient=False), sampan.to_tensor(label)
    loss = F.cross_entropy(x, label, soft_label=label.ndim == 2, use_softmax=use_softmax)
    loss.backward()
    assert loss.item() == pytest.approx(math.log(2))
    assert x.grad.tolist() == [pytest.approx(gradient)]


@pytest.mark.parametrize("mode", MODES, ids=str)
def test_class_weights_do_not_change_the_type_of_the_loss(mode):
    weight = sampan.to_tensor(np.array([1.0, 2.0]))
    loss = nn.CrossEntropyLoss(weight, **mode)(sampan.ones([1, 2]), sampan.to_tensor([1]))
    assert loss.dtype is sampan.float32


@pytest.mark.parametrize("weight", [None, [1.0, 1.0]])
def test_a_half_precision_mean_over_many_rows_does_not_overflow(weight):
    x, label = sampan.zeros([100_000, 2], "float16"), sampan.zeros([100_000], "int64")
    loss = F.cross_entropy(x, label, weight and sampan.to_tensor(weight), label_smoothing=0.1)
    assert loss.item() == pytest.approx(math.log(2), 2e-3)
