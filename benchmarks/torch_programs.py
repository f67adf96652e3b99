"""The programs for PyTorch."""

import functools
import gzip
import importlib
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
from torch import nn

import common
import photos
from common import Measurement, StepClock
from rows import FASHION_MNIST, Epoch, EpochData, Inference, Photos, PythonSamples, SmallAdd, Step
from setups import Setup
from torch_networks import NETWORKS


def freeze_backbone(network: Any) -> None:
    *_, head = (layer for layer in network.modules() if isinstance(layer, nn.Linear))
    network.eval().requires_grad_(False)
    head.requires_grad_(True)


def fashion_mnist() -> list[Any]:
    """Return the training and test sets. torchvision reads only unpacked files."""
    import torchvision

    transforms = torchvision.transforms
    transform = transforms.Compose([transforms.ToTensor(), transforms.Normalize([0.5], [0.5])])
    with tempfile.TemporaryDirectory() as root:
        raw = Path(root, "FashionMNIST", "raw")
        raw.mkdir(parents=True)
        for packed in FASHION_MNIST.glob("*-ubyte.gz"):
            (raw / packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))
        return [
            torchvision.datasets.FashionMNIST(root, train, transform) for train in (True, False)
        ]


def photo_dataset(folder: str, as_tensors: bool) -> Any:
    import torchvision

    transforms = importlib.import_module("torchvision.transforms" + ".v2" * as_tensors)
    to_floats = (
        transforms.ToDtype(torch.float32, scale=True) if as_tensors else transforms.ToTensor()
    )
    steps = [
        transforms.RandomResizedCrop(224),
        transforms.RandomHorizontalFlip(),
        to_floats,
        transforms.Normalize(photos.MEAN, photos.STD, inplace=True),
    ]
    read = functools.partial(torchvision.io.decode_image, mode="RGB")
    options = {"loader": read} if as_tensors else {}
    return torchvision.datasets.ImageFolder(folder, transforms.Compose(steps), **options)


class Programs:
    def __init__(self, setup: Setup) -> None:
        self.setup = setup

    def network(self, name: str, bias: float = 0) -> Any:
        network = NETWORKS[name]()
        for key, parameter in network.named_parameters():
            in_paddle_layout = parameter.data.T if parameter.ndim == 2 else parameter.data
            value = common.initial_value(name, key, tuple(in_paddle_layout.shape), bias)
            in_paddle_layout.copy_(torch.from_numpy(value))
        for layer in network.modules():
            if isinstance(layer, nn.Dropout):
                layer.p = 0.0
            # This saves a pass and an array, and no network here reads what it overwrites.
            if isinstance(layer, nn.ReLU) and self.setup.tuned:
                layer.inplace = True
        if self.setup.tuned:
            network.to(memory_format=torch.channels_last)
        return network

    def driven_network(self, name: str, bias: float = 0) -> Any:
        network = self.network(name, bias)
        return torch.compile(network) if self.setup.driver == "compile" else network

    def optimizer(self, name: str, network: Any) -> Any:
        options = {"lr": common.LEARNING_RATE, "fused": self.setup.tuned or None}
        if name == "Momentum":
            return torch.optim.SGD(network.parameters(), momentum=common.MOMENTUM, **options)
        capturable = self.setup.driver == "captured"
        return getattr(torch.optim, name)(network.parameters(), capturable=capturable, **options)

    def laid_out(self, inputs: Any) -> Any:
        channels_last = self.setup.tuned and inputs.ndim == 4
        return inputs.to(memory_format=torch.channels_last) if channels_last else inputs

    def batches(self, work: Step) -> list[Any]:
        pool = [
            (self.laid_out(torch.from_numpy(inputs)), torch.from_numpy(labels))
            for inputs, labels in common.random_batches(work)
        ]
        return [pool[index] for index in common.batch_order(work, len(pool))]

    def inference(self, work: Inference) -> Measurement:
        network = self.driven_network(work.data.network).eval()
        batches = self.batches(work.data)[common.WARM_UP_STEPS :]
        if self.setup.driver in ("frozen", "packed"):
            traced = torch.jit.trace(network, batches[0][0][:1], check_trace=False)
            is_packed = self.setup.driver == "packed"
            network = (torch.jit.optimize_for_inference if is_packed else torch.jit.freeze)(traced)

        @torch.inference_mode()  # type: ignore[untyped-decorator]
        def run(batches: list[Any]) -> Any:
            if work.method == "predict":
                return [network(inputs).numpy() for inputs, _ in batches]
            loss, right = torch.zeros(()), torch.zeros(())
            for inputs, labels in batches:
                logits = network(inputs)
                loss += nn.functional.cross_entropy(logits, labels)
                right += (logits.argmax(1) == labels).sum()
            return loss.item() / len(batches), right.item()

        if isinstance(network, torch.jit.ScriptModule):
            run(batches[-1:])  # TorchScript optimises during its first two calls
        last = run(batches[-1:])[0]
        result = last if work.method == "evaluate" else last.std()
        return common.time_passes(lambda: run(batches), float(result))

    def step(self, work: Step) -> Measurement:
        network = self.driven_network(work.network, work.bias)
        if work.frozen_backbone:
            freeze_backbone(network)
        optimizer, batches = self.optimizer(work.optimizer, network), self.batches(work)
        clock = StepClock()
        for inputs, labels in batches:
            loss = nn.functional.cross_entropy(network(inputs), labels)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            if clock.wants_loss:
                clock.losses.append(loss.item())
            clock.tick()
        return clock.measurement()

    def epoch(self, work: Epoch) -> Measurement:
        torch.manual_seed(0)
        train, test = fashion_mnist()
        network = self.driven_network("lenet")
        optimizer = self.optimizer("Adam", network)
        start = time.perf_counter()
        self.train(network, optimizer, self.loader(train, work.batch_size))
        seconds = time.perf_counter() - start
        with torch.no_grad():
            correct = sum(
                int((network(inputs).argmax(1) == labels).sum())
                for inputs, labels in torch.utils.data.DataLoader(test, 500)
            )
        return Measurement([seconds], [correct / len(test)])

    def loader(self, dataset: Any, batch_size: int) -> Any:
        workers = self.setup.workers
        return torch.utils.data.DataLoader(
            dataset, batch_size, shuffle=True, num_workers=workers, persistent_workers=workers > 0
        )

    def train(self, network: Any, optimizer: Any, loader: Any) -> float:
        """Train for an epoch, and return its mean loss."""
        losses = []
        for inputs, labels in loader:
            loss = nn.functional.cross_entropy(network(self.laid_out(inputs)), labels)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            losses.append(loss.item())
        return float(sum(losses) / len(losses))

    def epoch_data(self, work: EpochData) -> Measurement:
        return common.time_loader(self.loader(fashion_mnist()[0], work.batch_size))

    def photos(self, work: Photos) -> Measurement:
        dataset = photo_dataset(photos.folder(work.folder), self.setup.images == "tensor")
        loader = self.loader(dataset, work.batch_size)
        if not work.train:
            return common.time_loader(loader)
        network = self.driven_network("resnet18")
        run_epoch = functools.partial(
            self.train, network, self.optimizer("Momentum", network), loader
        )
        return common.time_epochs(run_epoch, run_epoch(), epochs=2)

    def python_samples(self, work: PythonSamples) -> Measurement:
        return common.time_loader(self.loader(common.PythonDataset(work), work.batch_size))

    def small_add(self, work: SmallAdd) -> Measurement:
        values = torch.arange(work.elements, dtype=torch.float32)
        return common.time_add(values, values + 1)
