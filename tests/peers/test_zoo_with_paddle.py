"""The zoo against Paddle's, from the files that Paddle writes."""

import hashlib
import tempfile

import numpy as np
import pytest

import sampan
from peers import run_in_peer
from sampan.vision import models
from sampan.vision.models import catalogue
from zoo import factory, hub  # noqa: F401

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*ImageNet's usual")]

BUILD = """
import paddle
paddle.seed(0)
name = str(arrays["name"])
name, _, scale = name.partition("_x") if "mobile" in name else (name, "", "")
options = {"scale": float(scale)} if scale else {"batch_norm": True} if "_bn" in name else {}
network = getattr(paddle.vision.models, name.removesuffix("_bn"))(num_classes=7, **options)
state = network.state_dict()
results["layout"] = np.array([f"{key} {list(value.shape)}" for key, value in state.items()])
results["spreads"] = np.array([(v.numpy().mean(), v.numpy().std()) for v in state.values()])
norms = [layer for layer in network.sublayers() if "BatchNorm" in type(layer).__name__]
results["momenta"] = np.array([layer._momentum for layer in norms])
drops = [layer for layer in network.sublayers() if isinstance(layer, paddle.nn.Dropout)]
results["dropouts"] = np.array([layer.p for layer in drops])
for key, value in state.items():
    if key.endswith("bias"):
        value.set_value(paddle.uniform(value.shape, min=-0.3, max=0.3))
for layer in norms:
    layer.weight.set_value(paddle.uniform(layer.weight.shape, min=0.2, max=0.6))
images = paddle.to_tensor(arrays["images"])
"""

# A pass in training mode gives each batch norm the statistics of its own inputs. Weak residual
# branches keep a deep random network from amplifying float32's rounding.
SCORES = """
for key, value in state.items():
    if key.endswith("bn3.weight"):
        value.set_value(value / 4)
for layer in norms:
    layer._momentum = 0.0
with paddle.no_grad():
    network(images)
    network.eval()
    scores = network(images)
    results["scores"] = (paddle.concat(scores, 1) if isinstance(scores, tuple) else scores).numpy()
paddle.save(network.state_dict(), str(arrays["path"]))
"""

GRADIENTS = """
paddle.save(network.state_dict(), str(arrays["path"]))
network.to(dtype="float64")
for layer in drops:
    layer.eval()
network(images).square().sum().backward()
for key, parameter in network.named_parameters():
    if parameter.trainable and not key.startswith(("classifier.0.w", "classifier.3.w")):
        results[f"gradient {key}"] = parameter.grad.numpy()
"""

NAMES = [
    *(name for name in catalogue.PADDLE_MD5 if name.startswith(("res", "wide", "mobile"))),
    *(name for name in catalogue.TIMM if name.startswith("vgg")),
    "mobilenet_v1_x0.35",
    "mobilenet_v2_x0.35",
    "mobilenet_v2_x1.4",
    "mobilenet_v3_small_x0.5",
    "mobilenet_v3_large_x1.25",
]


def run(program, name, images, path):
    return run_in_peer("paddle", BUILD + program, {"name": name, "images": images, "path": path})


def draw(dtype, size=64):
    return np.random.default_rng(0).normal(size=(4, 3, size, size)).astype(dtype)


def assert_same_scores(network, images, expected):
    with sampan.no_grad():
        scores = network.eval()(sampan.to_tensor(images))
    scores = (sampan.concat(scores, 1) if isinstance(scores, tuple) else scores).numpy()
    # Against the part that depends on the image, which biases cannot hide.
    error = np.linalg.norm(scores - expected) / np.linalg.norm(expected - expected.mean(0))
    print(f"relative error {error:.1e}")
    assert error < 1e-3


@pytest.mark.parametrize("name", NAMES)
def test_a_network_starts_as_paddles_and_gives_its_scores(name):
    images = draw("float32")
    with tempfile.TemporaryDirectory() as folder:
        expected = run(SCORES, name, images, f"{folder}/weights.pdparams")
        assert_same_scores(factory(name)(folder), images, expected["scores"])
    assert_starts_alike(name, expected)


def assert_starts_alike(name, expected):
    sampan.seed(0)
    fresh = factory(name)(num_classes=7)
    state = fresh.state_dict()
    assert [f"{key} {value.shape}" for key, value in state.items()] == expected["layout"].tolist()
    for (key, value), (mean, spread) in zip(state.items(), expected["spreads"], strict=True):
        tolerance = 6 * spread / value.size**0.5
        assert abs(value.numpy().mean() - mean) <= 1.5 * tolerance, key
        assert abs(value.numpy().std() - spread) <= tolerance, key
    layers = fresh.sublayers()
    momenta = [layer._momentum for layer in layers if isinstance(layer, sampan.nn.BatchNorm2D)]
    dropouts = [layer.p for layer in layers if isinstance(layer, sampan.nn.Dropout)]
    assert (momenta, dropouts) == (expected["momenta"].tolist(), expected["dropouts"].tolist())


# These share one process of Paddle. The numbers are the sides of their images.
SIDES = {
    "alexnet": 224,
    "densenet121": 64,
    "googlenet": 224,
    "inception_v3": 107,
    "shufflenet_v2_x0_33": 64,
    "shufflenet_v2_swish": 64,
    "squeezenet1_0": 64,
    "squeezenet1_1": 64,
}
EACH = f"""
for name, side in {SIDES}.items():
    path = f"{{arrays['folder']}}/{{name}}.pdparams"
    own = {{"name": name, "images": arrays["images"][..., :side, :side], "path": path}}
    found = {{}}
    exec({BUILD + SCORES!r}, {{"arrays": own, "results": found, "np": np}})
    results.update({{f"{{name}} {{key}}": value for key, value in found.items()}})
"""


def unlike():
    """Without batch norms, images that differ only by noise would get nearly the same scores."""
    return draw("float32", 224) * np.float32([1, 2, 3, 4])[:, None, None, None]


@pytest.fixture(scope="module")
def written():
    with tempfile.TemporaryDirectory() as folder:
        yield (
            folder,
            run_in_peer("paddle", EACH, {"images": unlike(), "folder": folder}),
        )


@pytest.mark.parametrize(("name", "side"), SIDES.items())
def test_a_network_of_a_smaller_family_does_so_too(name, side, written):
    folder, results = written
    expected = {key.split()[1]: results[key] for key in results if key.split()[0] == name}
    network = factory(name)(f"{folder}/{name}.pdparams")
    assert_same_scores(network, unlike()[..., :side, :side], expected["scores"])
    assert_starts_alike(name, expected)


def test_another_number_of_classes_replaces_all_three_heads_of_googlenet(written):
    network = models.googlenet(f"{written[0]}/googlenet.pdparams", num_classes=3)
    assert [each.shape for each in network(sampan.ones([1, 3, 224, 224]))] == [[1, 3]] * 3


@pytest.mark.parametrize(
    "name",
    [
        "vgg11_bn",
        "resnext50_32x4d",
        "mobilenet_v1_x0.5",
        "mobilenet_v2_x0.5",
        "mobilenet_v3_small_x0.5",
    ],
)
def test_gradients_match_in_float64(name):
    images = draw("float64")
    with tempfile.TemporaryDirectory() as folder:
        expected = run(GRADIENTS, name, images, f"{folder}/weights.pdparams")
        network = factory(name)(folder).astype("float64")
    for layer in network.sublayers():
        if isinstance(layer, sampan.nn.Dropout):
            layer.eval()
    network(sampan.to_tensor(images)).square().sum().backward()
    theirs = {key.split()[1]: value for key, value in expected.items() if " " in key}
    largest = max(map(np.linalg.norm, theirs.values()))
    state = network.state_dict()
    # Paddle rounds epsilon and the hard activations' constants to float32.
    errors = {
        key: np.linalg.norm(state[key].grad.numpy() - value)
        / max(np.linalg.norm(value), 1e-6 * largest)
        for key, value in theirs.items()
    }
    print(f"relative error {max(errors.values()):.1e}")
    assert max(errors.values()) < 1e-5, max(errors, key=errors.get)


def test_paddles_own_file_loads_through_the_download(hub, monkeypatch):  # noqa: F811
    images, path = draw("float32"), hub.root / "mobilenetv1_1.0.pdparams"
    expected = run(SCORES, "mobilenet_v1_x1.0", images, str(path))
    md5 = hashlib.md5(path.read_bytes()).hexdigest()
    monkeypatch.setitem(catalogue.PADDLE_MD5, "mobilenet_v1_x1.0", md5)
    assert_same_scores(models.mobilenet_v1(pretrained=True), images, expected["scores"])


def test_the_addresses_and_checksums_are_those_in_paddle():
    program = """
import sys, paddle
for name, module in list(sys.modules.items()):
    if name.startswith("paddle.vision.models."):
        results.update({md5: url for url, md5 in vars(module).get("model_urls", {}).values()})
"""
    assert {md5: str(url) for md5, url in run_in_peer("paddle", program).items()} == {
        md5: catalogue.paddle_url(name) for name, md5 in catalogue.PADDLE_MD5.items()
    }
