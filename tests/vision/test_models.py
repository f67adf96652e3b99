import math

import pytest

import sampan
from sampan.vision import models


def count(network):
    """Leaves out batch-norm statistics, as the published numbers do."""
    state = network.state_dict()
    return sum(math.prod(state[key].shape) for key in state if key.endswith(("weight", "bias")))


def test_lenet_has_paddles_layout():
    shapes = {key: value.shape for key, value in models.LeNet(7).state_dict().items()}
    assert {key: shape for key, shape in shapes.items() if key.endswith("weight")} == {
        "features.0.weight": [6, 1, 3, 3],
        "features.3.weight": [16, 6, 5, 5],
        "fc.0.weight": [400, 120],
        "fc.1.weight": [120, 84],
        "fc.2.weight": [84, 7],
    }


@pytest.mark.parametrize(("classes", "shape"), [(10, [2, 10]), (0, [2, 16, 5, 5])])
def test_lenet_gives_scores_or_features(classes, shape):
    assert models.LeNet(classes)(sampan.ones([2, 1, 28, 28])).shape == shape


@pytest.mark.parametrize(
    ("name", "published"),
    [("resnet18", 11_689_512), ("resnet50", 25_557_032), ("resnext50_32x4d", 25_028_904)],
)
def test_resnets_have_the_published_number_of_parameters(name, published):
    assert count(getattr(models, name)()) == published


@pytest.mark.parametrize(
    ("options", "shape"),
    [
        ({"num_classes": 5}, [2, 5]),
        ({"num_classes": 0}, [2, 512, 1, 1]),
        ({"num_classes": -1, "with_pool": False}, [2, 512, 2, 1]),
    ],
)
def test_a_resnet_can_drop_its_head_and_pool(options, shape):
    assert models.resnet18(**options)(sampan.ones([2, 3, 64, 32])).shape == shape


def test_a_dilated_bottleneck_keeps_the_size():
    block = models.BottleneckBlock(16, 4, dilation=2)
    assert block(sampan.ones([2, 16, 6, 6])).shape == [2, 16, 6, 6]


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: models.ResNet(models.BasicBlock, 20), ValueError, "depth in .*but got 20"),
        (lambda: models.resnet18(groups=2), ValueError, "groups=2"),
    ],
)
def test_what_cannot_be_built_is_refused(build, error, message):
    with pytest.raises(error, match=message):
        build()
