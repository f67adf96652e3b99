"""What the op table's random operands do not reach: ties, zeros and long lines."""

import numpy as np
import pytest

import sampan
from sampan import to_tensor


def leaf(values):
    return to_tensor(values, "float64", stop_gradient=False)


def gradient(function, values):
    x = leaf(values)
    function(x).sum().backward()
    return x.grad.tolist()


def test_sort_gives_values_only_and_median_averages_the_middle_two():
    x = to_tensor([[4, 1], [2, 9]])
    assert x.sort().tolist() == [[1, 4], [2, 9]]
    assert x.median().item() == 3
    assert x.median(mode="min").item() == 2


def test_cumsum_without_an_axis_flattens():
    assert sampan.ones([2, 2]).cumsum().tolist() == [1, 2, 3, 4]


def test_the_third_argument_of_sum_is_the_type():
    assert sampan.sum(sampan.ones([2, 2]), 0, "float64").dtype is sampan.float64


def test_the_flags_of_unique_have_numpys_order():
    found = sampan.unique(to_tensor([7, 3, 7]), True, True, True)
    assert [each.tolist() for each in found] == [[3, 7], [1, 0], [1, 0, 1], [1, 2]]


def test_ties_share_the_gradient_of_a_maximum():
    assert gradient(sampan.max, [3, 1, 3]) == [0.5, 0, 0.5]
    assert gradient(sampan.amax, [3, 1, 3]) == [0.5, 0, 0.5]
    assert gradient(sampan.amin, [-np.inf, 1, -np.inf]) == [0.5, 0, 0.5]


@pytest.mark.parametrize("dtype", ["float32", "float64", "int64"])
@pytest.mark.parametrize("k", [0, 1, 20, 300, 5000])
def test_topk_is_the_start_of_a_stable_sort(k, dtype):
    noise = np.random.default_rng(0).integers(-99, 99, 5000)
    rows = np.stack([noise, np.sort(noise), np.sort(noise)[::-1]]).astype(dtype)
    for largest in True, False:
        expected = np.argsort(-rows if largest else rows, kind="stable")[:, :k]
        np.testing.assert_array_equal(to_tensor(rows).topk(k, largest=largest).indices, expected)


def test_integers_sort_beyond_the_digits_of_a_float():
    values = [2**63 - 1, -(2**63), 2**63 - 2, 0]
    assert to_tensor(values).sort().tolist() == sorted(values)


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_distinct_slices_are_numpys(axis):
    x = np.random.default_rng(0).integers(0, 2, (3, 200, 2)).swapaxes(1, axis)
    expected = np.unique(x, True, True, True, axis)
    for ours, theirs in zip(to_tensor(x).unique(True, True, True, axis), expected, strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_products_have_the_right_gradient_at_zeros():
    assert gradient(sampan.prod, [2, 0, 3]) == [0, 6, 0]
    assert gradient(sampan.prod, [2, 0, 0]) == [0, 0, 0]
    assert gradient(sampan.cumprod, [2, 0, 3, 0]) == [1, 8, 0, 0]


@pytest.mark.parametrize("scan", [sampan.cumsum, sampan.cumprod, sampan.logcumsumexp, sampan.sort])
def test_second_derivatives_match_differences_of_the_first(scan):
    values = np.array([[0.5, 0, -2, 1.5], [1, 3, 0.25, -1]])
    direction = np.cos(np.arange(8.0)).reshape(2, 4)

    def loss(x):
        return scan(x, 1).sin()

    x = leaf(values)
    (first,) = sampan.grad(loss(x).sum(), x, create_graph=True)
    (first * direction).sum().backward()
    above, below = (np.array(gradient(loss, values + h * direction)) for h in (1e-6, -1e-6))
    np.testing.assert_allclose(x.grad, (above - below) / 2e-6, 1e-6, 1e-8)


def test_masked_elements_get_no_gradient_from_log_sums():
    assert gradient(sampan.logsumexp, [-np.inf, 1]) == [0, 1]
    assert gradient(lambda x: x.logcumsumexp()[2:], [-np.inf, -np.inf, 1]) == [0, 0, 1]


def test_a_long_running_sum_keeps_its_digits():
    assert sampan.full([200_000], 0.1).cumsum()[-1].item() == pytest.approx(20_000, 1e-7)


def test_quantiles_between_infinite_values_are_infinite():
    assert to_tensor([1, np.inf, np.inf]).quantile([0, 0.25, 0.75]).tolist() == [1, np.inf, np.inf]


@pytest.mark.parametrize("q", [-0.5, 1.5, np.nan])
def test_a_bad_share_in_a_tensor_raises(q):
    with pytest.raises(IndexError):
        sampan.ones([5]).quantile(to_tensor(q)).item()


def test_a_histograms_own_range_leaves_out_what_is_not_finite():
    assert to_tensor([0, 1, 4, np.inf, np.nan]).histogram(2).tolist() == [2, 1]


def test_a_negative_number_cannot_be_counted():
    with pytest.raises(ValueError, match="bincount: .*negative number -1"):
        to_tensor([2, -1]).bincount()


def test_given_edges_must_rise():
    points = to_tensor([[0.5], [2.0], [3.0]])
    assert points.histogramdd([to_tensor([0.0, 1, 3])])[0].tolist() == [1, 2]
    assert points.histogramdd([to_tensor([0.0, 3, 1])])[0].isnan().all()
