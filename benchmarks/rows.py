"""What is measured. A new row is one entry in ROWS."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import setups
from setups import Setup

FASHION_MNIST = Path(os.environ.get("SAMPAN_FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))
PHOTOS = Path(__file__).resolve().parents[2] / "shared" / "data" / "imagenet-samples" / "images"


@dataclass(frozen=True)
class Step:
    """Forward, backward and update on random data. `network` is a key of the programs' NETWORKS."""

    network: str
    shape: tuple[int, ...]
    classes: int
    optimizer: Literal["Adam", "Momentum"]
    timed_steps: int


@dataclass(frozen=True)
class Inference:
    """Passes of `evaluate` or `predict` over the batches of a `Step`."""

    method: Literal["evaluate", "predict"]
    data: Step


@dataclass(frozen=True)
class Epoch:
    """One shuffled epoch of LeNet with Adam on Fashion-MNIST, with its data loading."""

    batch_size: int


@dataclass(frozen=True)
class Photos:
    """Epochs of a JPEG folder through RandomResizedCrop(224), a flip and normalisation.

    `folder` is a key of photos.FOLDERS. With `train`, each batch also trains a ResNet-18.
    """

    folder: str
    batch_size: int = 32
    train: bool = False


@dataclass(frozen=True)
class PythonSamples:
    """Epochs of common.PythonDataset."""

    count: int
    shape: tuple[int, ...]
    # Rounds of a pure-Python loop for each sample.
    effort: int
    batch_size: int = 32


@dataclass(frozen=True)
class EpochData:
    """The loading of `Epoch` alone."""

    batch_size: int


@dataclass(frozen=True)
class SmallAdd:
    elements: int


@dataclass(frozen=True)
class Import:
    pass


@dataclass(frozen=True)
class Row:
    title: str
    work: Step | Inference | Epoch | EpochData | Photos | PythonSamples | SmallAdd | Import
    setups: tuple[Setup, ...] = setups.TRAINING
    # How far results may differ between set-ups, as a fraction. Rounding grows with each update.
    tolerance: float = 1e-3
    needs: Path | None = None


INFERENCE_METHODS: tuple[Literal["evaluate", "predict"], ...] = ("evaluate", "predict")
INFERENCE_DATA = {
    "lenet": Step("lenet", (64, 1, 28, 28), 10, "Adam", 200),
    "resnet18": Step("resnet18", (32, 3, 224, 224), 1000, "Momentum", 1),
    "resnet18-single": Step("resnet18", (1, 3, 224, 224), 1000, "Momentum", 20),
}

ROWS = {
    "lenet-step": Row(
        "LeNet step, batch 64, Adam", Step("lenet", (64, 1, 28, 28), 10, "Adam", 200)
    ),
    "lenet-step-256": Row(
        "LeNet step, batch 256, Adam", Step("lenet", (256, 1, 28, 28), 10, "Adam", 60)
    ),
    "lenet-epoch": Row(
        "LeNet epoch on Fashion-MNIST with data loading, batch 64, Adam",
        Epoch(batch_size=64),
        (setups.SAMPAN_FIT, *setups.PEERS, *setups.TORCH_WORKERS),
        tolerance=0.04,  # each toolkit shuffles in its own order
        needs=FASHION_MNIST / "train-images-idx3-ubyte.gz",
    ),
    "resnet18-step": Row(
        "ResNet-18 step, 16 x 224 px, Momentum",
        Step("resnet18", (16, 3, 224, 224), 1000, "Momentum", 4),
        tolerance=5e-3,
    ),
    "resnet18-step-64px": Row(
        "ResNet-18 step, 32 x 64 px, Momentum",
        Step("resnet18", (32, 3, 64, 64), 1000, "Momentum", 8),
        tolerance=5e-3,
    ),
    "mlp-step": Row(
        "MLP 784-256-128-10 step, batch 64, Adam", Step("mlp", (64, 784), 10, "Adam", 400)
    ),
    **{
        f"{name}-{method}": Row(
            f"{method} of {data.timed_steps} batches of {list(data.shape)} by {data.network}",
            Inference(method, data),
            setups.INFERENCE,
        )
        for name, data in INFERENCE_DATA.items()
        for method in INFERENCE_METHODS
    },
    "lenet-data": Row(
        "The data loading of that LeNet epoch alone",
        EpochData(batch_size=64),
        (setups.SAMPAN_LOADER, setups.TORCH_LOADERS[0]),
        needs=FASHION_MNIST / "train-images-idx3-ubyte.gz",
    ),
    # Each toolkit draws its own crops, so only the epoch's statistics can agree.
    "photos": Row(
        "1,040 ImageNet JPEGs to RandomResizedCrop(224), flip, normalise, batch 32",
        Photos("imagenet"),
        setups.PHOTO_LOADING,
        tolerance=0.02,
        needs=PHOTOS,
    ),
    "photos-12mp": Row(
        "The same from 64 JPEGs of 12 megapixels, batch 8",
        Photos("12mp", batch_size=8),
        setups.PHOTO_LOADING,
        tolerance=0.1,
        needs=PHOTOS,
    ),
    "photos-fit": Row(
        "ResNet-18 epoch on 130 ImageNet JPEGs at 224 px, batch 26, Momentum",
        Photos("few", batch_size=26, train=True),
        (setups.SAMPAN_FIT, setups.TORCH_BEST, *setups.TORCH_WORKERS),
        tolerance=0.1,
        needs=PHOTOS,
    ),
    "python-small": Row(
        "20,000 cheap Python samples of 3 x 16 x 16, batch 32",
        PythonSamples(20_000, (3, 16, 16), 0),
        setups.PYTHON_LOADING,
    ),
    "python-heavy": Row(
        "1,024 costly Python samples of 3 x 224 x 224, batch 32",
        PythonSamples(1024, (3, 224, 224), 30_000),
        setups.PYTHON_LOADING,
    ),
    "small-add": Row("Eager add of two 16-element float32 tensors", SmallAdd(16), setups.DEFAULTS),
    "import": Row("Import", Import(), setups.DEFAULTS),
}
