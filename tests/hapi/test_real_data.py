"""Whole training runs on real images."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import sampan as paddle
from sampan.vision import datasets, models, transforms

ROOT = Path(__file__).resolve().parents[2]
FASHION_MNIST = Path(os.environ.get("SAMPAN_FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))
FLOWERS = ROOT.parent / "shared" / "data" / "flowers" / "train"


def classifier(network, learning_rate):
    model = paddle.Model(network)
    optimizer = paddle.optimizer.Adam(learning_rate, parameters=model.parameters())
    model.prepare(optimizer, paddle.nn.CrossEntropyLoss(), paddle.metric.Accuracy())
    return model


def test_the_demo_prints_a_fair_accuracy():
    output = subprocess.check_output([sys.executable, ROOT / "notebooks" / "demo.py"], text=True)
    assert float(re.search(r"Test accuracy: ([\d.]+)%", output)[1]) > 78


@pytest.mark.slow
@pytest.mark.skipif(not FASHION_MNIST.exists(), reason="needs Debian's dataset-fashion-mnist")
def test_lenet_reaches_87_percent_on_fashion_mnist():
    transform = transforms.Compose([transforms.ToTensor(), transforms.Normalize([0.5], [0.5])])
    train, test = (
        datasets.FashionMNIST(
            FASHION_MNIST / f"{prefix}-images-idx3-ubyte.gz",
            FASHION_MNIST / f"{prefix}-labels-idx1-ubyte.gz",
            mode,
            transform,
        )
        for mode, prefix in [("train", "train"), ("test", "t10k")]
    )
    assert (len(train), len(test)) == (60_000, 10_000)
    paddle.seed(0)
    history = classifier(models.LeNet(), 1e-3).fit(train, test, 64, epochs=5, verbose=1)
    assert history["eval_acc"][-1] >= 0.87


@pytest.mark.slow
@pytest.mark.skipif(not FLOWERS.exists(), reason="needs the flower photos beside the checkout")
def test_resnet18_learns_the_flowers():
    steps = transforms.Resize(128), transforms.CenterCrop(128), transforms.ToTensor()
    photos = datasets.DatasetFolder(
        FLOWERS, transform=transforms.Compose([*steps, transforms.Normalize(0.5, 0.25)])
    )
    paddle.seed(0)
    model = classifier(models.resnet18(num_classes=len(photos.classes)), 1e-4)
    history = model.fit(photos, batch_size=20, epochs=12, verbose=1)
    assert history["acc"][-1] > 0.95
    assert model.evaluate(photos, 20, verbose=1)["acc"] > 0.95
