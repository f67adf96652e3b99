"""What is measured. A new row is one entry in ROWS or GPU_ROWS."""

import os
from dataclasses import dataclass, replace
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
    # Only the last linear layer is trained, and batch norms use their stored statistics.
    frozen_backbone: bool = False
    # The first value of every bias.
    bias: float = 0
    # Each pixel has a label.
    segments: bool = False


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
    # Later losses may also differ by this fraction of their change since the first.
    drift: float = 0
    needs: Path | None = None
    # The aims for the first set-up: its speed and its peak memory, over the fastest peer's.
    speed: float | None = None
    memory: float | None = None


@dataclass(frozen=True)
class Network:
    """A convolutional network, with the aims for its training step."""

    title: str
    speed: float
    memory: float | None
    # Batch and image sizes. The aims are for the first, and a share of `speed` holds at the others.
    sizes: tuple[tuple[int, int], ...]
    classes: int = 1000
    # For training. From biases of zero, ResNet-50 magnifies rounding until PyTorch's third loss
    # depends on its layout by a quarter of the fall. From biases of one, it agrees to six digits.
    bias: float = 0


MOBILE_SIZES = ((16, 224), (64, 96), (32, 128), (4, 320))
NETWORKS = {
    "resnet9": Network("ResNet-9", 2.0, None, ((64, 32), (128, 16), (16, 48), (4, 96)), 10),
    "resnet18": Network("ResNet-18", 2.0, 0.5, ((16, 224), (32, 64), (12, 160), (4, 288))),
    "resnet50": Network("ResNet-50", 1.6, 0.5, ((16, 224), (32, 64), (12, 128), (2, 288)), bias=1),
    "vgg16": Network("VGG-16", 2.0, None, ((8, 224), (16, 64), (4, 128), (2, 192))),
    "mobilenet-v1": Network("MobileNetV1", 2.0, 0.5, MOBILE_SIZES),
    "mobilenet-v2": Network("MobileNetV2", 2.0, 0.5, MOBILE_SIZES),
}
# Rounding flips ReLUs and maxima, which deep networks with biases of zero amplify.
DRIFT = 0.08
SHARE_AT_OTHER_SIZES = 0.8
INFERENCE_SPEED = 1.5
FINE_TUNING_SPEED = 1.5
EAGER_SPEED = 1.2
STEP_SHARE_OF_FIT = 0.9


def inference_row(
    title: str, method: Literal["evaluate", "predict"], data: Step, speed: float | None = None
) -> Row:
    title = f"{title} {method}, {data.timed_steps} x {list(data.shape)}"
    return Row(title, Inference(method, data), setups.INFERENCE, speed=speed)


def network_rows(name: str, network: Network) -> dict[str, Row]:
    def step(batch: int, size: int, timed_steps: int = 2) -> Step:
        return Step(name, (batch, 3, size, size), network.classes, "Momentum", timed_steps)

    def training(kind: str, work: Step, speed: float) -> Row:
        title = f"{network.title} {kind}, {work.shape[0]} x {work.shape[-1]} px, Momentum"
        if network.bias and not work.frozen_backbone:
            return Row(title, replace(work, bias=network.bias), setups.FITTING, speed=speed)
        return Row(title, work, setups.FITTING, drift=DRIFT, speed=speed)

    (batch, size), *other_sizes = network.sizes
    main = training("step", step(batch, size), network.speed)
    rows = {f"{name}-step": replace(main, setups=setups.TRAINING, memory=network.memory)}
    for other in other_sizes:
        speed = SHARE_AT_OTHER_SIZES * network.speed
        rows[f"{name}-step-{other[0]}x{other[1]}"] = training("step", step(*other, 3), speed)
    for count, batches in (1, 10), (32, 1):
        data = step(count, size, batches)
        rows[f"{name}-predict-{count}"] = inference_row(
            network.title, "predict", data, INFERENCE_SPEED
        )
    frozen = replace(step(batch, size), frozen_backbone=True)
    rows[f"{name}-frozen"] = training("step with a frozen backbone", frozen, FINE_TUNING_SPEED)
    return rows


LENET = Step("lenet", (64, 1, 28, 28), 10, "Adam", 600)
MLP = Step("mlp", (64, 784), 10, "Adam", 1000)
RESNET18_BATCH = Step("resnet18", (32, 3, 224, 224), 1000, "Momentum", 1)

ROWS = {
    "lenet-step": Row("LeNet step, batch 64, Adam", LENET, speed=3),
    "lenet-step-256": Row(
        "LeNet step, batch 256, Adam", Step("lenet", (256, 1, 28, 28), 10, "Adam", 60)
    ),
    "lenet-epoch": Row(
        "LeNet epoch on Fashion-MNIST with data loading, batch 64, Adam",
        Epoch(batch_size=64),
        (*setups.FITTING, *setups.TORCH_WORKERS),
        tolerance=0.04,  # each toolkit shuffles in its own order
        needs=FASHION_MNIST / "train-images-idx3-ubyte.gz",
        speed=8,
    ),
    "lenet-predict": inference_row("LeNet", "predict", LENET, INFERENCE_SPEED),
    "lenet-evaluate": inference_row("LeNet", "evaluate", LENET),
    "mlp-step": Row("MLP 784-256-128-10 step, batch 64, Adam", MLP, speed=3),
    **{
        row_name: row
        for name, network in NETWORKS.items()
        for row_name, row in network_rows(name, network).items()
    },
    "unet-step": Row(
        "U-Net step, 4 x 128 px, Momentum",
        Step("unet", (4, 3, 128, 128), 2, "Momentum", 2, segments=True),
        tuple(setup for setup in setups.FITTING if setup.toolkit != "paddle"),  # it has no U-Net
        drift=DRIFT,
        speed=1.8,
    ),
    "resnet18-evaluate": inference_row("ResNet-18", "evaluate", RESNET18_BATCH),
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

FIRST_GPU_STEP_SECONDS = 10
MIXED_PRECISION_SPEED = 2.6


def gpu_row(title: str, work: Step, speed: float, *others: Setup) -> Row:
    title = f"{title} step, {work.shape[0]} x {work.shape[-1]} px, {work.optimizer}"
    # The half types keep two or three digits.
    return Row(title, work, (*setups.GPU_CONTEST, *others), 0.005, drift=0.15, speed=speed)


def colour_step(network: str, batch: int, size: int) -> Step:
    return Step(network, (batch, 3, size, size), 1000, "Momentum", 3)


# Here `timed_steps` is the least number in a turn.
GPU_ROWS = {
    "lenet": gpu_row(
        "LeNet", replace(LENET, timed_steps=3), 2, *setups.GPU_LOOPS, setups.GPU_CAPTURED
    ),
    "resnet18": gpu_row(
        "ResNet-18",
        colour_step("resnet18", 128, 32),
        2,
        *(*setups.GPU_LOOPS, setups.GPU_FROM_HOST, setups.GPU_CAPTURED),
    ),
    "mobilenet-v2": gpu_row("MobileNetV2", colour_step("mobilenet-v2", 256, 224), 1.5),
    "resnet50": gpu_row(
        "ResNet-50",
        colour_step("resnet50", 256, 224),
        1.2,
        *(*setups.GPU_FLOAT32, setups.GPU_FLOAT16, *setups.GPU_LOOPS, setups.GPU_FROM_HOST),
    ),
}
