"""The programs for Paddle and for Sampan: one source, given either module as `paddle`."""

import contextlib
import functools
import os
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import common
import photos
from common import Measurement, StepClock
from resnet9 import resnet9
from rows import FASHION_MNIST, Epoch, EpochData, Inference, Photos, PythonSamples, SmallAdd, Step
from setups import Setup


def mlp(paddle: Any) -> Any:
    nn = paddle.nn
    return nn.Sequential(
        nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 128), nn.ReLU(), nn.Linear(128, 10)
    )


def small_resnet(paddle: Any) -> Any:
    nn = paddle.nn
    conv = functools.partial(nn.Conv2D, kernel_size=3, padding=1, bias_attr=False)
    return resnet9(nn, nn.Layer, conv, nn.BatchNorm2D, nn.MaxPool2D, nn.AdaptiveMaxPool2D)


NETWORKS: dict[str, Callable[[Any], Any]] = {
    "lenet": lambda paddle: paddle.vision.models.LeNet(),
    "mlp": mlp,
    "resnet9": small_resnet,
    "resnet18": lambda paddle: paddle.vision.models.resnet18(),
    "resnet50": lambda paddle: paddle.vision.models.resnet50(),
    "vgg16": lambda paddle: paddle.vision.models.vgg16(),
    "mobilenet-v1": lambda paddle: paddle.vision.models.mobilenet_v1(),
    "mobilenet-v2": lambda paddle: paddle.vision.models.mobilenet_v2(),
    "unet": lambda paddle: paddle.vision.models.UNet(),
}


def freeze_backbone(paddle: Any, network: Any) -> None:
    *_, head = (layer for layer in network.sublayers() if isinstance(layer, paddle.nn.Linear))
    if paddle.__name__ == "sampan":
        network.freeze()
        head.unfreeze()
        return
    network.eval()
    for parameter in network.parameters():
        parameter.trainable = parameter is head.weight or parameter is head.bias


class Programs:
    def __init__(self, paddle: Any, setup: Setup) -> None:
        self.paddle = paddle
        self.setup = setup
        if setup.tuned:
            paddle.base.core.set_num_threads(len(os.sched_getaffinity(0)))

    def network(self, name: str, bias: float = 0) -> Any:
        network = NETWORKS[name](self.paddle)
        for key, tensor in network.state_dict().items():
            if key.endswith(("weight", "bias")):
                tensor.set_value(common.initial_value(name, key, tuple(tensor.shape), bias))
        # Each toolkit would draw its own masks, and the losses could not be compared.
        for layer in network.sublayers():
            if isinstance(layer, self.paddle.nn.Dropout):
                layer.p = 0.0
        return network

    def optimizer(self, name: str, network: Any) -> Any:
        options = {"momentum": common.MOMENTUM} if name == "Momentum" else {}
        create = getattr(self.paddle.optimizer, name)
        return create(common.LEARNING_RATE, parameters=network.parameters(), **options)

    def batches(self, work: Step) -> list[Any]:
        pool = [
            [self.paddle.to_tensor(inputs), self.paddle.to_tensor(labels[:, None])]
            for inputs, labels in common.random_batches(work)
        ]
        return [pool[index] for index in common.batch_order(work, len(pool))]

    def inference(self, work: Inference) -> Measurement:
        model = self.paddle.Model(self.network(work.data.network))
        model.prepare(None, self.paddle.nn.CrossEntropyLoss(), self.paddle.metric.Accuracy())
        batches = self.batches(work.data)[common.WARM_UP_STEPS :]
        run = getattr(model, work.method)
        # Paddle's `evaluate` gives the last batch's loss.
        last = run(batches[-1:], verbose=0)
        result = last["loss"][0] if work.method == "evaluate" else np.std(last[0][0])
        return common.time_passes(lambda: run(batches, verbose=0), float(result))

    def step(self, work: Step) -> Measurement:
        network = self.network(work.network, work.bias)
        if work.frozen_backbone:
            freeze_backbone(self.paddle, network)
        optimizer, batches = self.optimizer(work.optimizer, network), self.batches(work)
        criterion = self.paddle.nn.CrossEntropyLoss(axis=1 if work.segments else -1)
        train = self.train_by_fit if self.setup.driver == "fit" else self.train_by_loop
        return train(network, optimizer, criterion, batches).measurement()

    def train_by_loop(
        self, network: Any, optimizer: Any, criterion: Any, batches: list[Any]
    ) -> StepClock:
        scope = self.paddle.step if self.setup.driver == "step" else contextlib.nullcontext
        clock = StepClock()
        for inputs, labels in batches:
            with scope():
                loss = criterion(network(inputs), labels)
                if self.setup.driver == "step":
                    print(float(loss))
                loss.backward()
                optimizer.step()
                optimizer.clear_grad()
            if clock.wants_loss:
                clock.losses.append(float(loss))
            clock.tick()
        return clock

    def train_by_fit(
        self, network: Any, optimizer: Any, criterion: Any, batches: list[Any]
    ) -> StepClock:
        callback: Any = self.paddle.callbacks.Callback

        class Ticker(callback):  # type: ignore[misc]
            def on_train_batch_end(self, step: int, logs: Any = None) -> None:
                if clock.wants_loss:
                    # Sampan logs the mean over the steps so far.
                    total = logs["loss"][0] * (step + 1)
                    clock.losses.append(float(total - sum(clock.losses)))
                clock.tick()

        model = self.paddle.Model(network)
        model.prepare(optimizer, criterion)
        clock = StepClock()
        model.fit(batches, verbose=0, callbacks=[Ticker()])
        return clock

    def fashion_mnist(self, mode: str, file_prefix: str) -> Any:
        transforms = self.paddle.vision.transforms
        return self.paddle.vision.datasets.FashionMNIST(
            image_path=str(FASHION_MNIST / f"{file_prefix}-images-idx3-ubyte.gz"),
            label_path=str(FASHION_MNIST / f"{file_prefix}-labels-idx1-ubyte.gz"),
            mode=mode,
            transform=transforms.Compose(
                [transforms.ToTensor(), transforms.Normalize([0.5], [0.5])]
            ),
        )

    def lenet_model(self) -> Any:
        model = self.paddle.Model(self.network("lenet"))
        optimizer = self.optimizer("Adam", model.network)
        model.prepare(optimizer, self.paddle.nn.CrossEntropyLoss(), self.paddle.metric.Accuracy())
        return model

    def epoch(self, work: Epoch) -> Measurement:
        self.paddle.seed(0)
        train, test = self.fashion_mnist("train", "train"), self.fashion_mnist("test", "t10k")
        model = self.lenet_model()
        start = time.perf_counter()
        model.fit(train, batch_size=work.batch_size, shuffle=True, verbose=0)
        seconds = time.perf_counter() - start
        accuracy = model.evaluate(test, batch_size=500, verbose=0)["acc"]
        return Measurement([seconds], [float(accuracy)])

    def loader(self, dataset: Any, batch_size: int) -> Any:
        workers = self.setup.workers
        # Paddle needs to be told to keep its workers.
        keep = {"persistent_workers": True} if workers and self.setup.is_peer else {}
        return self.paddle.io.DataLoader(
            dataset, batch_size=batch_size, shuffle=True, num_workers=workers, **keep
        )

    def epoch_data(self, work: EpochData) -> Measurement:
        return common.time_loader(
            self.loader(self.fashion_mnist("train", "train"), work.batch_size)
        )

    def photos(self, work: Photos) -> Measurement:
        paddle, transforms = self.paddle, self.paddle.vision.transforms
        steps = [transforms.RandomResizedCrop(224), transforms.RandomHorizontalFlip()]
        if self.setup.is_peer:
            # Paddle's ToTensor is several times slower than staying in NumPy.
            paddle.vision.set_image_backend(self.setup.images)
            mean, std = (np.multiply(values, 255).tolist() for values in (photos.MEAN, photos.STD))
            steps += [transforms.Transpose(), transforms.Normalize(mean, std)]
        else:
            steps += [transforms.ToTensor(), transforms.Normalize(photos.MEAN, photos.STD)]
        dataset = paddle.vision.datasets.DatasetFolder(
            photos.folder(work.folder), transform=transforms.Compose(steps)
        )
        if self.setup.images == "cache":
            dataset.cache(path=photos.ROOT / f"{work.folder}.cache")
        loader = self.loader(dataset, work.batch_size)
        if not work.train:
            return common.time_loader(loader)
        model = paddle.Model(self.network("resnet18"))
        model.prepare(self.optimizer("Momentum", model.network), paddle.nn.CrossEntropyLoss())
        first_loss = model.fit(loader, verbose=0)["loss"][0]
        return common.time_epochs(lambda: model.fit(loader, verbose=0), first_loss, epochs=2)

    def python_samples(self, work: PythonSamples) -> Measurement:
        return common.time_loader(self.loader(common.PythonDataset(work), work.batch_size))

    def small_add(self, work: SmallAdd) -> Measurement:
        values = np.arange(work.elements, dtype=np.float32)
        return common.time_add(self.paddle.to_tensor(values), self.paddle.to_tensor(values + 1))
