"""Sampan's training steps on a GPU."""

import contextlib
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

import common
import sampan
from paddle_programs import Programs
from rows import Step
from sampan.datasets.image_datasets import ArrayImages
from sampan.vision import transforms
from setups import Setup

# No early step overflows at this scale, so the losses can be compared.
LOSS_SCALE = 128.0
HOST_BATCHES, HOST_BYTES = 400, 1 << 30


class Trainer:
    version = sampan.__version__

    def __init__(self, work: Step, setup: Setup, on_gpu: bool, ready: Callable[[], None]) -> None:
        self.setup, self.on_gpu, self.batch_size = setup, on_gpu, work.shape[0]
        programs = Programs(sampan, setup)
        self.network = programs.network(work.network, common.BIAS_FOR_HALF_TYPES)
        self.optimizer = programs.optimizer(work.optimizer, self.network)
        self.criterion = sampan.nn.CrossEntropyLoss()
        images = common.random_images(work)
        self.batches = [
            [sampan.to_tensor(common.normalised(pixels)), sampan.to_tensor(labels[:, None])]
            for pixels, labels in images
        ]
        self.dataset = self.repeated(*images[0]) if setup.images == "host" else None
        amp: dict[str, Any] = {"level": "O1", "dtype": setup.half}
        if setup.half == "float16":
            amp["init_loss_scaling"] = LOSS_SCALE
        self.model = sampan.Model(self.network)
        self.model.prepare(self.optimizer, self.criterion, amp_configs=amp if setup.half else None)
        ready()

    @staticmethod
    def repeated(pixels: Any, labels: Any) -> ArrayImages:
        """A dataset of copies of the first batch, on which the losses are checked."""
        copies = min(HOST_BATCHES, HOST_BYTES // pixels.nbytes)
        normalise = transforms.Normalize([common.PIXEL_MEAN] * 3, [common.PIXEL_DEVIATION] * 3)
        chain = transforms.Compose([transforms.ToTensor(), normalise])
        return ArrayImages(np.tile(pixels, (copies, 1, 1, 1)), np.tile(labels, copies), chain)

    def train(self, indices: Iterable[int]) -> float:
        batches = (self.batches[index % len(self.batches)] for index in indices)
        if self.dataset is not None:
            steps = sum(1 for _ in indices)
            history = self.model.fit(
                self.dataset, None, self.batch_size, shuffle=False, num_iters=steps, verbose=0
            )
        elif self.setup.driver == "fit":
            history = self.model.fit(batches, verbose=0)
        else:
            return self.loop(batches)
        return float(history["loss"][-1])

    def loop(self, batches: Iterable[Any]) -> float:
        scope: Any = sampan.step if self.setup.driver == "step" else contextlib.nullcontext
        for inputs, labels in batches:
            with scope():
                with sampan.amp.auto_cast(dtype=str(self.setup.half)):
                    loss = self.criterion(self.network(inputs), labels)
                loss.backward()
                self.optimizer.step()
                self.optimizer.clear_grad()
        return float(loss)

    def wait(self) -> None:
        if self.on_gpu:
            sampan.device.cuda.synchronize()

    def release(self) -> int:
        if not self.on_gpu:
            return 0
        held = sampan.device.cuda.memory_reserved()
        sampan.device.cuda.empty_cache()
        return held

    def counters(self) -> dict[str, Any]:
        return {} if self.setup.driver == "loop" else sampan.runtime.counters()
