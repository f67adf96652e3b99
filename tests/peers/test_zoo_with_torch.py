"""The zoo against timm and torchvision, from their files: published ones, and random weights."""

import csv
import tempfile

import numpy as np
import pytest

import sampan
from archives import shared
from peers import run_in_peer
from sampan.vision import models, read_image
from sampan.vision.models.catalogue import TIMM
from zoo import downloaded, factory

pytestmark = pytest.mark.slow

PUBLISHED = """
import timm, torch
from PIL import Image
network = timm.create_model(str(arrays["name"]), pretrained=True).eval()
transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
images = torch.stack([transform(Image.open(path).convert("RGB")) for path in arrays["paths"]])
with torch.no_grad():
    results["scores"] = torch.cat([network(batch) for batch in images.split(10)]).numpy()
results["images"] = images.numpy()
"""

# A pass in training mode gives each batch norm the statistics of its own inputs. Weak residual
# branches keep a deep random network from amplifying float32's rounding.
RANDOM = """
import timm, torch, torchvision
from safetensors.torch import save_file
torch.manual_seed(0)
name, folder, size = str(arrays["name"]), str(arrays["folder"]), int(arrays["size"])
if "." in name:
    assert timm.get_pretrained_cfg(name).hf_hub_id == f"timm/{name}"
    network = timm.create_model(name)
else:
    network = torchvision.models.get_model(name)
for key, layer in network.named_modules():
    if isinstance(layer, torch.nn.BatchNorm2d):
        layer.momentum = 1.0
        torch.nn.init.uniform_(layer.weight, *(0.05, 0.15) if key.endswith("bn3") else (0.2, 0.6))
    if getattr(layer, "bias", None) is not None:
        torch.nn.init.uniform_(layer.bias, -0.3, 0.3)
images = torch.randn(4, 3, size, size)
with torch.no_grad():
    network(images)
    results.update(images=images.numpy(), scores=network.eval()(images).numpy())
if "." in name:
    timm.models._hub.save_for_hf(network, folder, safe_serialization=True)
else:
    save_file(network.state_dict(), f"{folder}/weights.safetensors")
"""

GRADIENTS = """
import timm, torch
from safetensors.torch import save_file
torch.manual_seed(0)
network = timm.create_model("seresnext50_32x4d", num_classes=5, zero_init_last=False)
timm.models._hub.save_for_hf(network, str(arrays["folder"]), safe_serialization=True)
scores = network.double()(torch.from_numpy(arrays["images"]))
torch.nn.functional.cross_entropy(scores, torch.from_numpy(arrays["labels"])).backward()
results.update({name: parameter.grad.numpy() for name, parameter in network.named_parameters()})
"""


@pytest.fixture
def folder():
    """Unlike `tmp_path`, it does not keep gigabytes of weights."""
    with tempfile.TemporaryDirectory() as path:
        yield path


def scores_of(network, images):
    with sampan.no_grad():
        batches = [sampan.to_tensor(images[i : i + 10]) for i in range(0, len(images), 10)]
        return np.concatenate([network.eval()(batch).numpy() for batch in batches])


def samples():
    table = shared("imagenet-samples/labels.tsv")
    rows = list(csv.DictReader(table.read_text().splitlines(), delimiter="\t"))
    classes = np.array([int(row["class_index"]) for row in rows])
    return [str(table.parent / row["file"]) for row in rows], classes


def assert_random_weights_match(ours, theirs, folder):
    size = 224 if ours.startswith("vgg") else 96
    expected = run_in_peer("torch", RANDOM, {"name": theirs, "folder": folder, "size": size})
    scores = scores_of(factory(ours)(folder), expected["images"])
    # Against the part that depends on the image, which biases cannot hide.
    error = np.linalg.norm(scores - expected["scores"])
    error /= np.linalg.norm(expected["scores"] - expected["scores"].mean(0))
    print(f"{theirs}: relative error {error:.1e}")
    assert error < 1e-3


@pytest.mark.parametrize(
    "name",
    [
        "resnet18",
        "resnet50",
        "resnext50_32x4d",
        "wide_resnet50_2",
        "mobilenet_v2_x1.0",
        "mobilenet_v3_small_x1.0",
        "densenet121",
        "inception_v3",
    ],
)
def test_published_weights_give_timms_answers_from_jpeg_files(name):
    paths, classes = samples()
    downloaded(f"timm/{TIMM[name]}")
    expected = run_in_peer("torch", PUBLISHED, {"name": TIMM[name], "paths": paths})
    network = factory(name)(pretrained=True)
    images = np.stack([network.preprocess(read_image(path)).numpy() for path in paths])
    answers = scores_of(network, images).argmax(1)
    agreement = np.mean(answers == expected["scores"].argmax(1))
    error = np.abs(scores_of(network, expected["images"]) - expected["scores"]).max()
    same_pixels = np.mean(np.abs(images - expected["images"]).max((1, 2, 3)) < 1e-5)
    accuracy = np.mean(answers == classes)
    print(f"{name}: {agreement=:.3f} {error=:.1e} {same_pixels=:.3f} {accuracy=:.3f}")
    assert agreement >= 0.98
    assert error < 1e-3
    # The peer's Pillow 12 rounds one of the photos differently from Pillow 13, which we follow.
    assert same_pixels >= 0.99


def test_transformers_resnet_is_timms_under_other_names():
    """microsoft/resnet-50 was converted from timm's resnet50.a1_in1k."""
    downloaded("microsoft/resnet-50"), downloaded("timm/resnet50.a1_in1k")
    network, same = models.resnet50("microsoft/resnet-50"), models.resnet50(True)
    for key, value in same.state_dict().items():
        np.testing.assert_array_equal(network.state_dict()[key].numpy(), value.numpy(), key)
    resize = network.preprocess.transforms[0]
    assert (resize.size, resize.interpolation) == (256, "bicubic")
    assert network.labels[1] == "goldfish, Carassius auratus"


@pytest.mark.parametrize("name", TIMM)
def test_each_default_converts_from_timms_random_weights(name, folder):
    assert_random_weights_match(name, TIMM[name], folder)


@pytest.mark.parametrize(
    "name",
    [
        "resnet34",
        "vgg11",
        "mobilenet_v2_x1.0",
        "mobilenet_v3_small_x1.0",
        "mobilenet_v3_large_x1.0",
    ],
)
def test_torchvisions_layout_converts(name, folder):
    with pytest.warns(UserWarning, match="ImageNet's usual"):
        assert_random_weights_match(name, name.removesuffix("_x1.0"), folder)


def test_se_resnext_has_timms_gradients_in_float64(folder):
    batch = {"images": np.random.default_rng(0).normal(size=(3, 3, 64, 64)), "labels": [0, 4, 2]}
    expected = run_in_peer("torch", GRADIENTS, {"folder": folder, **batch})
    network = models.se_resnext50_32x4d(folder).astype("float64")
    images, labels = map(sampan.to_tensor, batch.values())
    sampan.nn.functional.cross_entropy(network(images), labels).backward()
    gradients = {name: p.grad.numpy() for name, p in network.named_parameters() if p.trainable}
    gradients["fc.weight"] = gradients["fc.weight"].T
    assert gradients.keys() == expected.keys()
    for name, theirs in expected.items():
        assert np.linalg.norm(gradients[name] - theirs) <= 1e-8 * np.linalg.norm(theirs), name
