"""Weights and optimizer state pass between Sampan and Paddle in both directions."""

import sys

import numpy as np
import pytest

import sampan as paddle
from peers import run_in_peer
from sampan.framework import paddle_format

pytestmark = pytest.mark.slow

PROGRAM = """
import paddle
network = paddle.vision.models.resnet18(num_classes=3)
assert network.set_state_dict(paddle.load(f"{folder}/ours.pdparams")) == ([], [])
images = paddle.to_tensor(arrays["images"])
results["in_training"] = network(images).numpy()
network.eval()
results["in_evaluation"] = network(images).numpy()
paddle.save(network.state_dict(), f"{folder}/theirs.pdparams")
paddle.save({"epoch": 2, "state": network.state_dict()}, f"{folder}/nested", protocol=2)
"""


def test_each_loads_the_others_weights(tmp_path):
    paddle.seed(0)
    network = paddle.vision.models.resnet18(num_classes=3)
    images = paddle.randn([4, 3, 64, 64])
    paddle.save(network.state_dict(), tmp_path / "ours.pdparams")
    theirs = run_in_peer(
        "paddle", f"folder = {str(tmp_path)!r}\n{PROGRAM}", {"images": images.numpy()}
    )
    np.testing.assert_allclose(network(images).numpy(), theirs["in_training"], atol=1e-3)

    for state in (
        paddle.load(tmp_path / "theirs.pdparams"),
        paddle.load(tmp_path / "nested")["state"],
    ):
        rebuilt = paddle.vision.models.resnet18(num_classes=3).eval()
        assert rebuilt.set_state_dict(state) == ([], [])
        np.testing.assert_allclose(rebuilt(images).numpy(), theirs["in_evaluation"], atol=1e-4)


TRAINING = """
nn, lr = paddle.nn, paddle.optimizer.lr
batch = [arrays["images"]], [arrays["labels"]]

def build(kind):
    layers = nn.Conv2D(1, 2, 3, bias_attr=False), nn.BatchNorm2D(2), nn.Flatten()
    network = nn.Sequential(*layers, nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 8))
    schedule = lr.LinearWarmup(lr.StepDecay(0.05, 1, 0.5), 2, 0.01, 0.05)
    rate = 0.01 if kind == "Rprop" else schedule
    settings = {"batch_num": 2} if kind == "ASGD" else {}
    optimizer = getattr(paddle.optimizer, kind)(rate, parameters=network.parameters(), **settings)
    model = paddle.Model(network)
    model.prepare(optimizer, nn.CrossEntropyLoss())
    return model, optimizer, schedule

def train(model, optimizer, schedule, steps=2):
    for _ in range(steps):
        model.train_batch(*batch)
        schedule.step()
    return np.concatenate([p.numpy().ravel() for p in model.parameters() if not p.stop_gradient])

others = "Adagrad", "Adadelta", "Adamax", "RMSProp", "Lamb", "NAdam", "RAdam", "ASGD", "Rprop"
for kind in "Adam", "AdamW", "Momentum", *others:
    for _ in range(earlier_networks):
        build(kind)
    for way in "load", "set_state_dict":
        parts, path = build(kind), f"{folder}/{kind} {way}"
        if writes:
            train(*parts, steps=3)
            parts[0].save(path)
        elif way == "load":
            parts[0].load(path)
        else:
            parts[0].network.set_state_dict(paddle.load(f"{path}.pdparams"))
            parts[1].set_state_dict(paddle.load(f"{path}.pdopt"))
        results[f"{kind} {way}"] = train(*parts)
"""


@pytest.mark.parametrize(
    ("writer", "reader", "earlier_networks"),
    [("paddle", "sampan", 0), ("paddle", "sampan", 3), ("sampan", "paddle", 0)],
)
def test_each_continues_the_others_training(
    tmp_path, monkeypatch, writer, reader, earlier_networks
):
    # Both run in new processes, since Paddle goes by names that count a process's layers.
    monkeypatch.setenv("SAMPAN_PEER_PYTHON_SAMPAN", sys.executable)
    images = np.random.default_rng(0).standard_normal((8, 1, 4, 4), np.float32)
    arrays = {"images": images, "labels": np.arange(8)[:, None]}

    def run(toolkit, **settings):
        settings |= {"folder": str(tmp_path)}
        source = f"import {toolkit} as paddle\nglobals().update({settings})\n{TRAINING}"
        return run_in_peer(toolkit, source, arrays)

    expected = run(writer, writes=True, earlier_networks=0)
    found = run(reader, writes=False, earlier_networks=earlier_networks)
    assert len(found) == 24
    for key, weights in expected.items():
        np.testing.assert_allclose(found[key], weights, atol=2e-6, err_msg=key)


ODD_FILES = """
import paddle
half = paddle.to_tensor([1.5, -2.0], "bfloat16")
paddle.save({"half": half, "epoch": 3}, f"{folder}/mixed.pdparams", protocol=2)
paddle.save(half, f"{folder}/alone")
paddle.save([np.arange(2)], f"{folder}/arrays")
ones = paddle.ones([2])
paddle.save({"dense": ones.value().get_tensor(), "x": [half]}, f"{folder}/dense")
ours = paddle.load(f"{folder}/ours.pdparams")
results["half"] = ours["half"].astype("float32").numpy()
results["pieces"] = paddle.load(f"{folder}/pieces.pdparams")["w"].numpy()
results["nested"] = paddle.load(f"{folder}/nested.pdopt")["a"][0].numpy()
"""


def test_the_rarer_layouts_pass_both_ways(tmp_path, monkeypatch):
    paddle.save({"half": paddle.to_tensor([3, 0.5], "bfloat16")}, tmp_path / "ours.pdparams")
    paddle.save({"a": [paddle.ones([2])], "b": 1}, tmp_path / "nested.pdopt")
    monkeypatch.setattr(paddle_format, "_PIECE_BYTES", 16)
    paddle.save({"w": paddle.arange(6).reshape([2, 3])}, tmp_path / "pieces.pdparams", 2)
    theirs = run_in_peer("paddle", f"folder = {str(tmp_path)!r}\n{ODD_FILES}")
    expected = {"half": [3, 0.5], "pieces": [[0, 1, 2], [3, 4, 5]], "nested": [1, 1]}
    assert {key: array.tolist() for key, array in theirs.items()} == expected
    mixed = paddle.load(tmp_path / "mixed.pdparams")
    for half in mixed["half"], paddle.load(tmp_path / "alone"):
        assert (half.dtype, half.tolist(), mixed["epoch"]) == (paddle.bfloat16, [1.5, -2], 3)
    assert paddle.is_tensor(paddle.load(tmp_path / "arrays")[0])
    assert paddle.load(tmp_path / "dense")["dense"].tolist() == [1, 1]
