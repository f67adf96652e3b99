"""Profiles of hand-written loops. Sleeps give lower bounds; nothing here has an upper one."""

import itertools
import json
import pickle
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import sampan
from sampan import nn, runtime


def train(profile, batches=10, name="hidden"):
    sampan.seed(0)
    network = nn.Sequential((name, nn.Linear(4, 8)), ("relu", nn.ReLU()), ("head", nn.Linear(8, 1)))
    optimizer = sampan.optimizer.SGD(0.1, network.parameters())
    data = [sampan.randn([6, 4]) for _ in range(batches)]
    for x in data if profile is None else profile.watch(data):
        with sampan.step():
            network(x).square().mean().backward()
            optimizer.step()
            optimizer.clear_grad()
    return [parameter.tolist() for parameter in network.parameters()]


def trace_of(profile, folder):
    profile.save_trace(folder / "trace.json")
    return json.loads((folder / "trace.json").read_text())["traceEvents"]


@pytest.mark.parametrize("eager", [False, True])
def test_time_is_split_by_layer_op_and_pass_and_results_stay_the_same(eager):
    with runtime.force_eager(eager):
        with runtime.profile() as profile:
            weights = train(profile)
        assert weights == train(None)
    assert profile.batches == 10
    for layer in "hidden", "head":
        assert profile.layers[layer].keys() == {"forward", "backward"}
    assert profile.ops["update_parameters"].keys() == {"update"}
    assert profile.calls["update_parameters"] == 10
    assert profile.calls["relu" if eager else "matmul+relu"] == 10
    seconds = profile.seconds
    assert all(seconds[part] > 0 for part in ("planning", "python", "forward", "backward", "data"))
    assert sum(seconds.values()) == pytest.approx(profile.total_seconds)
    for groups in profile.layers, profile.ops:
        backward = sum(group.get("backward", 0) for group in groups.values())
        assert backward == pytest.approx(seconds["backward"])


def test_planning_agrees_with_the_counters_and_profiling_causes_none():
    x = sampan.ones([3])
    for misses in 1, 0:
        runtime.reset_counters()
        with runtime.profile() as profile, sampan.step():
            y = (x + 1).exp()
        assert runtime.counters()["plan_misses"] == misses
        assert profile.seconds["planning"] == runtime.counters()["planning_seconds"]
        assert profile.calls == {"add+exp": 1}
    with sampan.step():
        y = (x + 1).exp()
    assert runtime.counters()["plan_misses"] == 0
    np.testing.assert_allclose(y.numpy(), np.exp(2), rtol=1e-6)


@pytest.mark.parametrize(("batches", "traced"), [(10, [3, 4]), (4, [2, 3]), (1, [0])])
def test_the_trace_holds_a_window_of_batches_with_their_ops_inside(tmp_path, batches, traced):
    with runtime.profile(warmup=3, trace_batches=2) as profile:
        train(profile, batches)
    events = trace_of(profile, tmp_path)
    assert all(event["ph"] == "X" and min(event["ts"], event["dur"]) >= 0 for event in events)
    spans = [event for event in events if event["cat"] == "batch"]
    assert [span["name"] for span in spans] == [f"batch {number}" for number in traced]
    for span in spans:
        inside = [e for e in events if span["ts"] < e["ts"] < span["ts"] + span["dur"]]
        assert [event["name"] for event in inside].count("update_parameters") == 1
        assert {"layer": "head"} in [event["args"] for event in inside]
    leaves = [event for event in events if event["cat"] != "batch"]
    for earlier, later in itertools.pairwise(leaves):
        assert earlier["ts"] + earlier["dur"] <= later["ts"] + 1e-3


def test_a_long_block_has_every_call_in_its_totals_and_a_bounded_trace(tmp_path):
    x = sampan.ones([1])
    with runtime.profile() as profile:
        for _ in range(60_000):
            x.neg()
    assert profile.calls == {"neg": 60_000}
    assert len(trace_of(profile, tmp_path)) == 50_000


def test_a_slow_loader_gets_the_verdict_and_keeps_its_own_ops():
    def batches():
        for _ in range(3):
            time.sleep(0.1)
            yield sampan.ones([2]).exp()

    with runtime.profile() as profile:
        for x in profile.watch(batches()):
            x.neg()
    assert profile.seconds["data"] >= 0.3
    assert profile.calls == {"neg": 3}
    assert str(profile).startswith("Data loading is the bottleneck")


def test_only_this_threads_ops_inside_the_block_count():
    x = sampan.ones([2])
    with runtime.profile() as outer, ThreadPoolExecutor(1) as pool:
        pool.submit(x.exp).result()
        with pytest.raises(KeyError), runtime.profile() as inner:
            for _ in (batches := inner.watch(range(5))):
                x.neg()
                raise KeyError
        batches.close()
        x.abs()
    x.log()
    assert (inner.calls, outer.calls) == ({"neg": 1}, {"neg": 1, "abs": 1})


def test_the_tables_keep_names_as_text_and_sum_up_the_rest():
    with runtime.profile() as profile:
        train(profile, name="<b>")
    assert "&lt;b&gt;" in profile._repr_html_()
    assert "\n<b> " in str(profile)
    assert f"({len(profile.ops) - 2} more)" in profile.text(rows=2)
    assert str(pickle.loads(pickle.dumps(profile))) == str(profile)


def test_misuse_is_refused():
    with pytest.raises(ValueError, match="trace_batches"):
        runtime.profile(trace_batches=0)
    profile = runtime.profile()
    with pytest.raises(RuntimeError, match="not running"):
        next(profile.watch([1]))
    with profile, pytest.raises(RuntimeError, match="already running"):
        profile.__enter__()
