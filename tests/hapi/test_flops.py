import pytest

import sampan as paddle
from peers import run_in_peer
from sampan import nn

NETWORKS = """
nn, models = paddle.nn, paddle.vision.models

def count_tanh(layer, inputs, output):
    layer.total_ops += 3 * int(output.size)

mixed = nn.Sequential(
    nn.Conv2D(4, 8, (3, 2), stride=2, groups=2), nn.BatchNorm2D(8), nn.LeakyReLU(), nn.Tanh(),
    nn.Conv2D(8, 8, 1, bias_attr=False), nn.AvgPool2D(2, 1), nn.AdaptiveAvgPool2D((3, 2)),
    nn.Linear(2, 5), nn.Flatten(), nn.BatchNorm1D(120), nn.Dropout(),
)
counts = [
    paddle.flops(mixed, [2, 4, 19, 17], {nn.Tanh: count_tanh}),
    paddle.flops(models.resnet18(), [1, 3, 64, 64]),
    paddle.flops(models.mobilenet_v2(), [1, 3, 64, 64]),
]
"""


def test_lenet_is_listed_by_layer(capsys):
    assert paddle.flops(paddle.vision.models.LeNet(), [1, 1, 28, 28], print_detail=True) == 347_560
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert f"features.0 (Conv2D) [1, 1, 28, 28] [1, 6, 28, 28] 60 {6 * 28 * 28 * 10:,}" in lines


def test_a_layer_with_weights_and_no_rule_is_named_until_it_gets_one(capsys):
    class Mine(nn.Linear):
        pass

    def count(layer, inputs, output):
        layer.total_ops += inputs[0].size * 100

    mine = Mine(3, 3)
    net = nn.Sequential(mine, mine, nn.Linear(3, 2))
    assert paddle.flops(net, [None, 3]) == 6
    assert "custom_ops: Mine" in capsys.readouterr().out
    assert paddle.flops(net, [None, 3], {Mine: count}) == 606
    assert "Mine" not in capsys.readouterr().out
    assert not hasattr(mine, "total_ops")


@pytest.mark.slow
def test_the_counts_are_paddles():
    # Paddle's own `int` of a [1] tensor fails with the current NumPy.
    setup = "import paddle; paddle.Tensor.__int__ = lambda tensor: int(tensor.item())"
    expected = run_in_peer("paddle", f"{setup}{NETWORKS}results['counts'] = np.array(counts)")
    exec(NETWORKS, names := {"paddle": paddle})
    assert names["counts"] == expected["counts"].tolist()
