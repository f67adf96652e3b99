"""Sorts with many passes and scans with many chunks, beyond the op table's sizes."""

import numpy as np
import pytest

import sampan

pytestmark = pytest.mark.usefixtures("gpu")


@pytest.mark.parametrize("length", [64, 65, 257, 1100])
def test_every_pass_of_a_sort_keeps_the_first_entries(length):
    x = np.random.default_rng(0).integers(-99, 99, (2, length, 2)).astype("float32")
    for k in 1, 63, length // 3, length:
        expected = np.argsort(-x, 1, kind="stable")[:, :k]
        np.testing.assert_array_equal(sampan.to_tensor(x).topk(k, 1).indices, expected)


@pytest.mark.parametrize("length", [32, 33, 2500])
def test_chunks_of_a_scan_join_up_in_both_directions(length):
    values = np.random.default_rng(0).uniform(0.9, 1.1, (2, length, 3)).astype("float32")
    results = []
    for place in "cpu", "gpu":
        x = sampan.to_tensor(values, place=place, stop_gradient=False)
        products = x.cumprod(1)
        products.sum().backward()
        results.append([products.numpy(), x.grad.numpy()])
    np.testing.assert_allclose(*results, 1e-6)


def test_both_devices_draw_the_same_and_refuse_the_same():
    results = []
    for place in "cpu", "gpu":
        sampan.seed(0)
        rates = sampan.to_tensor(np.linspace(0, 90, 300, dtype="float32"), place=place)
        results.append([sampan.poisson(rates).numpy(), sampan.standard_gamma(rates).numpy()])
        with pytest.raises(ValueError, match="poisson: a rate"):
            sampan.poisson(-rates).numpy()
    np.testing.assert_allclose(*results, 1e-6)
