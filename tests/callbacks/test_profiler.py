import copy
import json
import pickle
import time

import numpy as np
import pytest

import sampan
from sampan import nn
from sampan.callbacks import Callback, Profiler


class Samples(sampan.io.Dataset):
    def __init__(self, delay=0.0):
        self.delay = delay
        self.features = np.random.default_rng(0).normal(size=(16, 4)).astype("float32")

    def __len__(self):
        return 16

    def __getitem__(self, index):
        time.sleep(self.delay)
        return self.features[index], np.int64(index % 2)


def prepared():
    sampan.seed(0)
    model = sampan.Model(nn.Sequential(("stem", nn.Linear(4, 5)), ("head", nn.Linear(5, 2))))
    model.prepare(sampan.optimizer.SGD(0.1, model.parameters()), nn.CrossEntropyLoss())
    return model


def test_a_fit_is_reported_with_evaluation_apart_and_trains_the_same(tmp_path, capsys):
    profiler, weights = Profiler(tmp_path / "logs" / "trace.json", 1, 2), []
    for callbacks in [], [profiler]:
        model = prepared()
        model.fit(Samples(), Samples(), batch_size=4, epochs=2, callbacks=callbacks)
        weights.append([parameter.tolist() for parameter in model.parameters()])
    assert weights[0] == weights[1]
    report = profiler.report
    assert str(report) in capsys.readouterr().out
    assert report.batches >= 16
    assert report.calls["update_parameters"] == 8
    assert report.layers["stem"].keys() == {"forward", "backward", "evaluation"}
    events = json.loads((tmp_path / "logs" / "trace.json").read_text())["traceEvents"]
    assert [event["name"] for event in events if event["cat"] == "batch"] == ["batch 1", "batch 2"]
    for twin in pickle.loads(pickle.dumps(profiler)), copy.deepcopy(profiler):
        assert twin.report.ops == report.ops


@pytest.mark.parametrize("method", ["fit", "evaluate", "predict"])
def test_slow_data_gets_the_verdict_at_each_call(method, capsys):
    model, profiler = prepared(), Profiler()
    for _ in range(2):
        getattr(model, method)(Samples(0.01), batch_size=4, verbose=0, callbacks=[profiler])
        assert profiler.report.batches == 4
        assert 0.16 <= profiler.report.seconds["data"] < profiler.report.total_seconds
    assert profiler.report.verdict.startswith("Data loading is the bottleneck")
    assert capsys.readouterr().out == ""


def test_a_slow_callback_is_not_taken_for_slow_data():
    class Slow(Callback):
        def on_train_batch_end(self, step, logs=None):
            time.sleep(0.04)

    profiler = Profiler()
    prepared().fit(Samples(), batch_size=4, verbose=0, callbacks=[profiler, Slow()])
    assert profiler.report.seconds["python"] >= 0.16


def test_an_interrupted_fit_leaves_its_trace_and_stops_timing(tmp_path):
    class Interrupt(Callback):
        def on_update(self, updates):
            if updates == 3:
                raise KeyboardInterrupt

    profiler = Profiler(tmp_path / "trace.json")
    with pytest.raises(KeyboardInterrupt):
        prepared().fit(Samples(), batch_size=4, verbose=0, callbacks=[profiler, Interrupt()])
    assert json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    prepared().fit(Samples(), batch_size=4, verbose=0)
    assert profiler.report.calls["update_parameters"] == 3


def test_a_dry_run_writes_no_trace(tmp_path):
    profiler = Profiler(tmp_path / "logs" / "trace.json")
    prepared().fit(Samples(), batch_size=4, verbose=0, callbacks=[profiler], dry_run=True)
    assert profiler.report.batches > 0
    assert list(tmp_path.iterdir()) == []
