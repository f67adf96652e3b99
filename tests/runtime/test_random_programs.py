"""Random programs give the same results eagerly, on a plan miss, on a hit and in NumPy."""

import contextlib

import numpy as np
import pytest

import sampan
from random_networks import Network
from random_programs import Program
from sampan import runtime


def batches(quick, slow, size=25):
    marks = [()] * quick + [pytest.mark.slow] * slow
    return [
        pytest.param(range(i * size, (i + 1) * size), id=f"from_{i * size}", marks=mark)
        for i, mark in enumerate(marks)
    ]


def assert_close(actual, expected, tolerance):
    scale = np.abs(expected).max(initial=1)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * scale)


def run_against_numpy(seed, values_seed, scope):
    """Return the results that NumPy cannot check to the last bit."""
    program = Program(seed, values_seed)
    with scope():
        program.run()
        if not (loss := program.loss()).stop_gradient:
            loss.backward()
        del loss
    for actual, expected in program.reads + [(x.tensor.numpy(), x.model) for x in program.live]:
        np.testing.assert_array_equal(actual, expected, strict=True)
    for x in program.normalized:
        assert_close(x.tensor.numpy(), x.model, 1e-4)
    gradients = [leaf.grad for leaf, _ in program.leaves if leaf.grad is not None]
    return [x.numpy() for x in gradients + [x.tensor for x in program.normalized]]


@contextlib.contextmanager
def naming(seed):
    try:
        yield
    except Exception as error:
        error.add_note(f"in the program with seed {seed}")
        raise


@pytest.mark.parametrize("seeds", batches(quick=16, slow=200))
def test_eager_and_planned_runs_agree_with_each_other_and_numpy(seeds):
    for seed in seeds:
        with naming(seed):
            for values_seed in (0, 1):
                eager = run_against_numpy(seed, values_seed, contextlib.nullcontext)
                runtime.reset_counters()
                planned = run_against_numpy(seed, values_seed, sampan.step)
                for actual, expected in zip(planned, eager, strict=True):
                    assert_close(actual, expected, 1e-6)
            assert runtime.counters()["plan_misses"] == 0
            assert runtime.counters()["plan_hits"] > 0


@pytest.mark.parametrize("seeds", batches(quick=8, slow=100))
def test_gradients_through_views_and_writes_match_finite_differences(seeds):
    def run(seed, nudge):
        program = Program(seed, 0, nudge)
        with sampan.step():
            program.run()
            loss = program.loss()
            if nudge == 0 and not loss.stop_gradient:
                loss.backward()
        return loss.item(), [pair for pair in program.leaves if pair[0].grad is not None]

    for seed in seeds:
        with naming(seed):
            slope = sum((x.grad.numpy() * direction).sum() for x, direction in run(seed, 0)[1])
            expected = (run(seed, 1e-7)[0] - run(seed, -1e-7)[0]) / 2e-7
            assert slope == pytest.approx(expected, rel=1e-5, abs=1e-5)


@pytest.mark.parametrize("fuses_statistics", [False, True])
@pytest.mark.parametrize("seeds", batches(quick=8, slow=100))
def test_planned_networks_differ_from_eager_ones_only_by_their_statistics(seeds, fuses_statistics):
    def run(seed, scope):
        network = Network(seed, fuses_statistics)
        with scope():
            results = network.run()
        return network.reads + [result.numpy() for result in results]

    for seed in seeds:
        with naming(seed):
            eager = run(seed, contextlib.nullcontext)
            for scope in sampan.step, runtime.atomic_step:
                for actual, expected in zip(run(seed, scope), eager, strict=True):
                    assert_close(actual, expected, 2e-4 if fuses_statistics else 0)
