import numpy as np
import pytest
from scipy import stats

import philox
import sampan


def test_the_reference_gives_the_published_philox_vectors():
    assert philox.philox([0] * 4, [0] * 2).tolist() == [
        *(0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8)
    ]
    digits_of_pi = [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344], [0xA4093822, 0x299F31D0]
    assert philox.philox(*digits_of_pi).tolist() == [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("seed", "draw"), [(0, 0), (2**64 - 1, 2**32 - 1)])
def test_draws_are_philox_of_the_seed_and_the_counter(seed, draw, dtype):
    sampan.set_rng_state((seed, draw))
    for number in draw, draw + 1:
        expected = philox.uniform([70_001], seed, number, dtype)
        np.testing.assert_array_equal(sampan.rand([70_001], dtype), expected)


def draws():
    made = sampan.rand([9]), sampan.randn([9]), sampan.randint(99, shape=[9]), sampan.randperm(9)
    return [tensor.tolist() for tensor in made]


def test_a_seed_or_a_state_repeats_every_kind_of_draw():
    sampan.seed(1)
    first, state, second = draws(), sampan.get_rng_state(), draws()
    assert all(a != b for a, b in zip(first, second, strict=True))
    sampan.set_rng_state(state)
    assert draws() == second
    sampan.seed(1)
    assert draws() == first
    sampan.seed(-1)
    assert all(a != b for a, b in zip(first, draws(), strict=True))


@pytest.mark.parametrize(
    ("draw", "distribution"),
    [
        (sampan.rand, stats.uniform()),
        (sampan.uniform, stats.uniform()),
        (lambda shape: sampan.uniform(shape, "float64", -3, 5), stats.uniform(-3, 8)),
        (sampan.randn, stats.norm()),
        (lambda shape: sampan.normal(2, 3, shape), stats.norm(2, 3)),
    ],
)
def test_draws_follow_their_distribution(draw, distribution):
    sampan.seed(0)
    assert stats.kstest(draw([50_000]).numpy(), distribution.cdf).pvalue > 0.01


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_precision_draws_stay_below_one(dtype):
    sampan.seed(0)
    values = sampan.rand([50_000], dtype)
    assert values.dtype.name == dtype
    assert 0 <= values.min().item() < 0.99 < values.max().item() < 1


def test_integers_fill_their_range_and_no_more():
    sampan.seed(0)
    assert set(sampan.randint(-2, 2, [200], "int32").tolist()) == {-2, -1, 0, 1}
    assert set(sampan.randint(2, shape=[200]).tolist()) == {0, 1}
    assert sorted(sampan.randperm(50).tolist()) == list(range(50))


def test_normal_takes_its_type_from_a_tensor_mean_and_numpy_scalars_as_numbers():
    assert sampan.normal(sampan.zeros([2], "float16")).dtype is sampan.float16
    assert sampan.normal(np.float32(0), 1, [2]).shape == [2]
