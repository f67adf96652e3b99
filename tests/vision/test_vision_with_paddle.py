"""The same programs give the same results in Paddle."""

import numpy as np
import pytest

import sampan
from peers import run_in_peer

pytestmark = pytest.mark.slow

TRANSFORMS = """
from PIL import Image
T = paddle.vision.transforms
array = np.random.default_rng(0).integers(256, size=(37, 50, 3), dtype=np.uint8)
colour, grey = Image.fromarray(array), Image.fromarray(array[..., 0])
mean, std = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
cases = {
    "tensor": T.ToTensor()(colour),
    "tensor HWC": T.ToTensor("HWC")(array),
    "tensor of floats": T.ToTensor()(array.astype("float64")),
    "transpose": T.Transpose()(grey),
    "normalize tensor": T.Compose([T.ToTensor(), T.Normalize(mean, std)])(colour),
    "normalize array": T.Compose([T.Transpose(), T.Normalize(mean, std)])(colour),
    "normalize to_rgb": T.Normalize(mean, std, "HWC", True)(colour),
    "normalize grey": T.Normalize([127.5], [127.5])(grey),
    "normalize grey HWC": T.Normalize([127.5], [127.5], "HWC")(grey),
    "normalize grey by a number": T.Normalize(127.5, 127.5)(grey),
    "flips": T.vflip(T.RandomHorizontalFlip(1.0)(colour)),
    "crop": T.crop(colour, 30, -2, 10, 20),
    "fallback crop": T.RandomResizedCrop(9, (2.0, 3.0), (0.5, 0.7))(colour),
}
for size in (10, 11, 36, 64, (20, 31)):
    cases[f"centre {size}"] = T.CenterCrop(size)(colour)
    for name in ("nearest", "bilinear", "bicubic", "lanczos", "hamming", "box"):
        cases[f"resize {size} {name}"] = T.Resize(size, name)(colour)
for mode in ("constant", "edge", "reflect", "symmetric"):
    cases[f"pad {mode}"] = T.pad(colour, (1, 2, 3, 4), (5, 6, 7), mode)
for name in ("nearest", "bilinear", "bicubic"):
    cases[f"rotate {name}"] = T.rotate(colour, 33.0, name, True, (9, 4), (1, 2, 3))
    cases[f"turn {name}"] = T.RandomRotation((-70, -70), name)(colour)
    cases[f"affine {name}"] = T.affine(colour, 21, (3, -2), 1.3, (11, -7), name)
    corners = [[0, 0], [49, 0], [49, 36], [0, 36]], [[3, 5], [44, 2], [47, 30], [7, 35]]
    cases[f"perspective {name}"] = T.perspective(colour, *corners, name)
for factor in (0.0, 0.37, 1.9):
    for name in ("brightness", "contrast", "saturation"):
        cases[f"{name} {factor}"] = getattr(T.functional, f"adjust_{name}")(colour, factor)
    cases[f"hue {factor}"] = T.adjust_hue(colour, factor / 2 - 0.5)
cases["grey"], cases["grey 3"] = T.Grayscale()(colour), T.to_grayscale(colour, 3)
cases["erase"] = T.erase(colour, 3, 4, 10, 99, np.array([1, 2, 3]))
results.update({name: np.array(value) for name, value in cases.items()})
"""

BATCHES = """
T = paddle.vision.transforms
transforms = [T.Compose([T.ToTensor(), T.Normalize([0.3], [0.7])]), T.Normalize([127.5], [127.5])]
for backend in ("pil", "cv2"):
    for number, transform in enumerate(transforms):
        paths = map(str, arrays["paths"])
        dataset = paddle.vision.datasets.MNIST(*paths, "test", transform, backend=backend)
        images, labels = list(paddle.io.DataLoader(dataset, batch_size=300))[-1]
        results[f"images {backend} {number}"] = images.numpy()
        results[f"labels {backend} {number}"] = labels.numpy()
"""

LAYOUTS = """
for name in map(str, arrays["names"]):
    state = getattr(paddle.vision.models, name)().state_dict()
    results[name] = np.array([f"{key} {list(value.shape)}" for key, value in state.items()])
"""

SCORES = """
for name, shape in [("LeNet", (2, 1, 28, 28)), ("resnet18", (2, 3, 64, 64)),
                    ("resnext50_32x4d", (2, 3, 64, 64))]:
    network, rng = getattr(paddle.vision.models, name)(), np.random.default_rng(0)
    state = dict(network.state_dict())
    for key, value in state.items():
        drawn = rng.standard_normal(list(value.shape), np.float32)
        state[key] = np.exp(drawn / 4) if drawn.ndim == 1 else drawn / drawn[0].size ** 0.5
    network.set_state_dict({key: value.astype("float32") for key, value in state.items()})
    network.eval()
    results[name] = network(paddle.to_tensor(rng.standard_normal(shape, np.float32))).numpy()
"""


def run_in_both(source, **arrays):
    theirs, ours = run_in_peer("paddle", f"import paddle\n{source}", arrays), {}
    exec(source, {"paddle": sampan, "np": np, "arrays": arrays, "results": ours})
    assert ours.keys() == theirs.keys()
    return [(name, ours[name], theirs[name]) for name in theirs]


def test_transforms_give_the_same_bits():
    for name, ours, theirs in run_in_both(TRANSFORMS):
        np.testing.assert_array_equal(ours, theirs, name, strict=True)


def test_mnist_batches_have_the_same_bits():
    sample = sampan.datasets.FashionMNISTSample("test")
    paths = [str(sample.image_path), str(sample.label_path)]
    for name, ours, theirs in run_in_both(BATCHES, paths=paths):
        np.testing.assert_array_equal(ours, theirs, name, strict=True)


def test_models_have_the_same_keys_and_shapes():
    names = ["LeNet", "resnet18", "resnet34", "resnet152", "resnext50_64x4d", "wide_resnet50_2"]
    for name, ours, theirs in run_in_both(LAYOUTS, names=names):
        assert ours.tolist() == theirs.tolist(), name


def test_the_same_weights_give_the_same_scores():
    for name, ours, theirs in run_in_both(SCORES):
        assert np.linalg.norm(ours - theirs) < 1e-4 * np.linalg.norm(theirs), name
