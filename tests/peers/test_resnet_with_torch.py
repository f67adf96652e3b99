"""ResNet-18 against PyTorch: whole in float64, and layer by layer in float32.

In float32, rounding flips ReLUs and maxima, so two correct whole networks drift apart.
"""

import numpy as np
import pytest

import sampan as paddle
from peers import run_in_peer
from sampan import nn

pytestmark = pytest.mark.slow

SET_UP = """
import torch, torchvision
images, labels = torch.from_numpy(arrays.pop("images")), torch.from_numpy(arrays.pop("labels"))
network = torchvision.models.resnet18(num_classes=5).to(images.dtype)
ours = lambda name, value: (value.T if name == "fc.weight" else value).detach().numpy().copy()
for name, parameter in network.named_parameters():
    parameter.data.copy_(torch.from_numpy(arrays[name].T if name == "fc.weight" else arrays[name]))
"""

TRAIN = """
optimizer = torch.optim.{optimizer}
for step in range(3):
    optimizer.zero_grad()
    loss = torch.nn.functional.cross_entropy(network(images), labels)
    loss.backward()
    results[f"loss {{step}}"] = loss.item()
    if step == 0:
        results |= {{f"gradient {{n}}": ours(n, p.grad) for n, p in network.named_parameters()}}
    optimizer.step()
results.update({{n: ours(n, value) for n, value in network.state_dict().items()}})
"""

EACH_LAYER = """
inputs = {}
leaves = {name: layer for name, layer in network.named_modules() if not list(layer.children())}
for name, layer in leaves.items():
    keep = lambda _, x, name=name: inputs.update({name: x[0].detach().clone()})
    layer.register_forward_pre_hook(keep)
network(images)
torch.manual_seed(0)
for name, layer in leaves.items():
    x = inputs[name].requires_grad_()
    y = layer(x.clone())
    seed = torch.randn(y.shape)
    y.backward(seed)
    values = {"input": x, "output": y, "seed": seed, "input gradient": x.grad}
    results.update({f"{name} {key}": value.detach().numpy() for key, value in values.items()})
results.update({n: ours(n, p.grad) for n, p in network.named_parameters()})
"""

OPTIMIZERS = {
    "SGD(network.parameters(), 0.01, 0.9, weight_decay=1e-3)": lambda parameters: (
        paddle.optimizer.Momentum(0.01, 0.9, parameters, weight_decay=1e-3)
    ),
    "AdamW(network.parameters(), 1e-4)": lambda parameters: paddle.optimizer.AdamW(
        1e-4, parameters=parameters
    ),
}


def start(dtype, size):
    paddle.seed(0)
    network = paddle.vision.models.resnet18(num_classes=5).astype(dtype)
    for layer in network.sublayers():
        if isinstance(layer, nn.BatchNorm2D):
            nn.initializer.Uniform(0.5, 1.5)(layer.weight)
            nn.initializer.Uniform(-0.5, 0.5)(layer.bias)
    arrays = {name: value.numpy() for name, value in network.state_dict().items()}
    return network, {
        **arrays,
        "images": paddle.randn([4, 3, size, size], dtype).numpy(),
        "labels": np.array([0, 3, 4, 1]),
    }


def assert_near(actual, expected, tolerance, name):
    assert actual.shape == expected.shape, name
    assert np.linalg.norm(actual - expected) <= tolerance * np.linalg.norm(expected), name


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_loss_gradients_and_updates_match_in_float64(optimizer):
    network, arrays = start("float64", 96)
    expected = run_in_peer("torch", SET_UP + TRAIN.format(optimizer=optimizer), arrays)
    model = paddle.Model(network)
    model.prepare(OPTIMIZERS[optimizer](network.parameters()), nn.CrossEntropyLoss())
    batch = arrays["images"], arrays["labels"]
    trainable = {name: p for name, p in network.named_parameters() if p.trainable}

    model.train_batch(*batch, update=False)
    for name, parameter in trainable.items():
        assert_near(parameter.grad.numpy(), expected[f"gradient {name}"], 1e-10, name)

    network.set_state_dict(arrays)
    for step in range(3):
        (loss,) = model.fit([batch], verbose=0)["loss"]
        assert loss == pytest.approx(expected[f"loss {step}"], rel=1e-8)
    for name, parameter in trainable.items():
        assert_near(parameter.numpy() - arrays[name], expected[name] - arrays[name], 1e-8, name)
    for name, mean in network.named_parameters():
        if name.endswith("._mean"):
            assert_near(mean.numpy(), expected[name.replace("_mean", "running_mean")], 1e-8, name)


def test_each_layer_matches_in_float32():
    network, arrays = start("float32", 224)
    expected = run_in_peer("torch", SET_UP + EACH_LAYER, arrays)
    layers = {name: layer for name, layer in network.named_sublayers() if not layer.sublayers()}
    assert len(layers) == 52
    for name, layer in layers.items():
        x = paddle.to_tensor(expected[f"{name} input"], stop_gradient=False)
        with paddle.step():
            y = layer(x)
            y.backward(paddle.to_tensor(expected[f"{name} seed"]))
        assert_near(y.numpy(), expected[f"{name} output"], 1e-5, name)
        assert_near(x.grad.numpy(), expected[f"{name} input gradient"], 1e-5, name)
        for key, parameter in layer.named_parameters(name):
            if parameter.trainable:
                assert_near(parameter.grad.numpy(), expected[key], 1e-5, key)
