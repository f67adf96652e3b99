"""Weights pass between Sampan and Paddle in both directions."""

import numpy as np
import pytest

import sampan as paddle
from peers import run_in_peer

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
