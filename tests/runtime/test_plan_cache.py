"""What makes a plan hit or miss, what flushes a recording, and how large the caches grow."""

import numpy as np
import pytest

import sampan
from sampan import nn, runtime


def hits_and_misses():
    return runtime.counters()["plan_hits"], runtime.counters()["plan_misses"]


def flushes():
    return {reason: count for reason, count in runtime.counters()["flushes"].items() if count}


def doubled(x):
    with sampan.step():
        return x * 2


def test_a_repeated_step_misses_once():
    for value in range(4):
        assert doubled(sampan.to_tensor([value])).item() == 2 * value
    assert hits_and_misses() == (3, 1)
    assert flushes() == {"step_boundary": 4}
    assert runtime.counters()["planning_seconds"] > 0
    runtime.reset_counters()
    assert (hits_and_misses(), flushes()) == ((0, 0), {})


def test_shapes_types_and_strides_each_have_a_plan():
    x = sampan.arange(9).reshape([3, 3])
    for variant in (x, x.T, x[:2], x.astype("int32")):
        np.testing.assert_array_equal(doubled(variant).numpy(), variant.numpy() * 2)
    assert hits_and_misses() == (0, 4)


def test_inputs_that_share_storage_have_a_plan_of_their_own():
    def write_then_read(x, y):
        with sampan.step():
            x.add_(1)
            return y * 1

    x = sampan.zeros([1])
    assert write_then_read(x, sampan.zeros([1])).item() == 0
    assert write_then_read(x, x).item() == 2
    assert hits_and_misses() == (0, 2)


def test_a_result_that_is_kept_this_time_is_computed():
    x, kept = sampan.ones([1]), []
    for keep in (False, True):
        with sampan.step():
            middle = x + 1
            kept += [middle * 3, middle][: 1 + keep]
            del middle
    assert [value.item() for value in kept] == [6, 6, 2]
    assert hits_and_misses() == (0, 2)


def test_scalars_and_random_numbers_never_cause_a_miss():
    network = nn.Sequential(nn.Linear(4, 4), nn.Dropout(), nn.Linear(4, 1))
    optimizer = sampan.optimizer.Adam(parameters=network.parameters())
    draws = set()
    for i in range(10):
        optimizer.set_lr(0.1 / (i + 1))
        network[1].p = 0.1 + i / 20
        with sampan.step():
            noise = sampan.randn([2, 4])
            (network(noise) * (i - 1.0)).sum().backward()
            optimizer.step()
            optimizer.clear_grad()
        draws.add(noise.numpy().tobytes())
    assert hits_and_misses() == (9, 1)
    assert len(draws) == 10


def test_moving_slices_never_cause_a_miss():
    data, results = sampan.arange(20), sampan.zeros([10], "int64")
    for i in range(10):
        with sampan.step():
            results[i] = (data[i : i + 4] * data[i + 1 : i + 5]).sum()
    assert results.tolist() == [sum(k * (k + 1) for k in range(i, i + 4)) for i in range(10)]
    assert hits_and_misses() == (9, 1)


def test_only_a_value_that_waits_flushes_when_read():
    x = sampan.ones([1])
    with sampan.step():
        y = x + 1
        assert (x.item(), y.shape, flushes()) == (1, [1], {})
        assert (y.item(), flushes()) == (2, {"value_read": 1})
    assert flushes() == {"value_read": 1}


def test_a_shape_that_depends_on_data_flushes():
    x = sampan.arange(5)
    with sampan.step():
        picked = x[x > 2]
    assert picked.tolist() == [3, 4]
    assert flushes() == {"data_dependent_shape": 1, "step_boundary": 1}


def test_a_long_recording_flushes_at_the_size_limit():
    x = sampan.zeros([1])
    with sampan.step():
        for _ in range(10000):
            x = x + 1
    assert x.item() == 10000
    assert flushes() == {"size_limit": 2, "step_boundary": 1}


def test_an_eager_write_waits_for_the_recorded_reads():
    x = sampan.ones([1])
    with sampan.step():
        y = x + 1
        with runtime.force_eager():
            x.fill_(5)
    assert (x.item(), y.item(), flushes()) == (5, 2, {"outside_use": 1})


def test_the_plan_cache_is_bounded_and_keeps_what_is_in_use():
    data = sampan.ones([1000])
    for size in range(1, 600):
        doubled(data)
        doubled(data[:size])
    assert runtime.counters()["cached_plans"] == 256
    assert hits_and_misses() == (598, 600)


def test_the_kernel_cache_is_bounded_and_can_be_cleared():
    data = sampan.ones([5000])
    for size in range(5000):
        data[:size].neg()
    assert runtime.counters()["cached_kernels"] == 4096
    runtime.clear_caches()
    assert runtime.counters()["cached_kernels"] == runtime.counters()["cached_plans"] == 0
    assert runtime.memory()["cached"] == runtime.memory()["arena"] == 0
    assert runtime.last_plan() == ""


def test_blocks_of_ever_new_sizes_do_not_pile_up(run_script):
    script = """
        for size in range(1, 2**22, 2**14):
            sampan.zeros([size])
        print(runtime.memory()["cached"])
    """
    assert int(run_script(script)) <= (64 + 16) << 20


@pytest.mark.parametrize("steps", [300, pytest.param(10000, marks=pytest.mark.slow)])
def test_memory_is_flat_while_training(steps):
    network = nn.Sequential(nn.Conv2D(1, 2, 3), nn.BatchNorm2D(2), nn.ReLU(), nn.Dropout())
    optimizer = sampan.optimizer.Adam(parameters=network.parameters())

    def held_after(count):
        for _ in range(count):
            with runtime.atomic_step():
                network(sampan.randn([2, 1, 5, 5])).mean().backward()
                optimizer.step()
                optimizer.clear_grad()
        return sum(runtime.memory()[name] for name in ("allocated", "cached", "arena"))

    assert held_after(3) == held_after(steps)
