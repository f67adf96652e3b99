import math

import numpy as np
import pytest

import sampan
from archives import shared
from sampan import nn
from sampan.vision import models, ops, read_image
from zoo import arrays_of, downloaded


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
    [
        ("resnet18", 11_689_512),
        ("resnet50", 25_557_032),
        ("resnext50_32x4d", 25_028_904),
        ("se_resnext50_32x4d", 27_559_896),
        ("mobilenet_v1", 4_231_976),
        ("mobilenet_v2", 3_504_872),
        ("mobilenet_v3_small", 2_542_856),
        ("mobilenet_v3_large", 5_483_032),
        ("densenet121", 7_978_856),
        ("inception_v3", 23_834_568),
        ("shufflenet_v2_x1_0", 2_278_604),
        ("squeezenet1_1", 1_235_496),
    ],
)
def test_networks_have_the_published_number_of_parameters(name, published):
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
        (lambda: models.vgg11(num_classes=["cat"]), TypeError, "whole number for num_classes"),
        (
            lambda: models.mobilenet_v2(scale=0),
            ValueError,
            "MobileNetV2: expected a positive scale",
        ),
    ],
)
def test_what_cannot_be_built_is_refused(build, error, message):
    with pytest.raises(error, match=message):
        build()


@pytest.mark.parametrize(
    ("name", "channels"),
    [("vgg11", 512), ("mobilenet_v1", 1024), ("mobilenet_v2", 1280), ("mobilenet_v3_small", 576)],
)
def test_the_other_families_give_features_too(name, channels):
    network = getattr(models, name)(num_classes=0, with_pool=False)
    assert network(sampan.ones([2, 3, 64, 32])).shape == [2, channels, 2, 1]
    assert (network.head, network.labels, network.preprocess) == (None, None, None)


@pytest.mark.parametrize(
    "name",
    [
        "mobilenet_v1",
        "mobilenet_v2",
        "mobilenet_v3_small",
        pytest.param("mobilenet_v3_large", marks=pytest.mark.slow),
        pytest.param("se_resnext50_32x4d", marks=pytest.mark.slow),
        pytest.param("wide_resnet50_2", marks=pytest.mark.slow),
        pytest.param("vgg11", marks=pytest.mark.slow),
    ],
)
def test_a_step_moves_every_weight(name):
    sampan.seed(0)
    network = getattr(models, name)(num_classes=3)
    before = arrays_of(network)
    model = sampan.Model(network)
    model.prepare(sampan.optimizer.SGD(0.1, network.parameters()), nn.CrossEntropyLoss())
    model.train_batch(sampan.randn([4, 3, 64, 64]), np.array([0, 1, 2, 0]))
    for key, value in arrays_of(network).items():
        assert np.isfinite(value).all(), key
        assert value.ndim == 1 or not np.array_equal(value, before[key]), key


@pytest.mark.parametrize(
    ("name", "path"),
    [("LeNet", "fc.2"), ("resnet18", "fc"), ("mobilenet_v3_small", "classifier.3")],
)
def test_the_head_is_the_last_layer_and_can_be_replaced(name, path):
    network = getattr(models, name)(num_classes=2)
    keys = list(network.state_dict())
    assert network.head is dict(network.named_sublayers())[path]
    network.labels = ["cat", "dog"]
    assert network.labels == ["cat", "dog"]
    network.head = nn.Linear(network.head.weight.shape[0], 5)
    assert (list(network.state_dict()), network.labels) == (keys, None)
    assert network.eval()(sampan.ones([1, 1 if name == "LeNet" else 3, 28, 28])).shape == [1, 5]


def test_a_network_without_a_head_can_own_a_layer_of_that_name():
    network, layer = models.LeNet(0), nn.Linear(400, 2)
    network.head = layer
    assert network.head is layer
    assert "head.weight" in network.state_dict()


def test_conv_norm_activation_keeps_the_size_and_has_a_bias_only_without_a_norm():
    block = ops.ConvNormActivation(2, 4, (3, 5), dilation=2)
    assert [type(layer) for layer in block] == [nn.Conv2D, nn.BatchNorm2D, nn.ReLU]
    assert (block[0].bias, block(sampan.ones([1, 2, 9, 9])).shape) == (None, [1, 4, 9, 9])
    (bare,) = ops.ConvNormActivation(2, 4, norm_layer=None, activation_layer=None)
    assert bare.bias.shape == [4]


def test_the_published_resnet18_knows_a_goldfish():
    photo = read_image(shared("imagenet-samples/images/n01443537_goldfish.JPEG"))
    downloaded("timm/resnet18.a1_in1k")
    network = models.resnet18(pretrained=True).eval()
    scores = network(network.preprocess(photo).unsqueeze(0))
    assert network.labels[scores.argmax().item()] == "goldfish"
