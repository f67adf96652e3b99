"""PyTorch's training steps on a GPU."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import torch

import common
from rows import Step
from setups import Setup
from torch_programs import Programs

COMPILE_MODES = {"compile": "default", "graphs": "reduce-overhead"}


class Trainer:
    version = str(torch.__version__).partition("+")[0]

    def __init__(self, work: Step, setup: Setup, on_gpu: bool, ready: Callable[[], None]) -> None:
        self.setup, self.on_gpu = setup, on_gpu
        device = "cuda" if on_gpu else "cpu"
        torch.backends.cudnn.benchmark = True
        torch.set_float32_matmul_precision("high")
        if setup.driver == "captured":
            # The default stream cannot be captured.
            torch.cuda.set_stream(torch.cuda.Stream())
        programs = Programs(setup)
        network = programs.network(work.network, common.BIAS_FOR_HALF_TYPES).to(device)
        self.optimizer = programs.optimizer(work.optimizer, network)
        self.batches = [
            (
                programs.laid_out(torch.from_numpy(common.normalised(pixels)).to(device)),
                torch.from_numpy(labels).to(device),
            )
            for pixels, labels in common.random_images(work)
        ]
        half = getattr(torch, str(setup.half))
        self.autocast = functools.partial(torch.autocast, device, half, cache_enabled=False)
        self.loss: Any = lambda x, labels: torch.nn.functional.cross_entropy(network(x), labels)
        self.steps = 0
        if setup.driver in COMPILE_MODES:
            self.compile(ready)
        else:
            ready()

    def compile(self, ready: Callable[[], None]) -> None:
        """Have the first step compile both passes and call `ready`, before it uses the GPU."""
        self.loss = torch.compile(self.loss, fullgraph=True, mode=COMPILE_MODES[self.setup.driver])
        torch._functorch.config.force_non_lazy_backward_lowering = True
        torch._dynamo.on_compile_end(lambda _: ready())

    def step(self, inputs: Any, labels: Any) -> Any:
        with self.autocast():
            loss = self.loss(inputs, labels)
        loss.backward()
        self.optimizer.step()
        self.optimizer.zero_grad()
        return loss.detach()

    def replay(self, inputs: Any, labels: Any) -> Any:
        if self.steps == common.CHECKED_STEPS - 1:
            self.inputs, self.labels = inputs.clone(), labels.clone()
            self.graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self.graph, stream=torch.cuda.current_stream()):
                self.result = self.step(self.inputs, self.labels)
        self.inputs.copy_(inputs)
        self.labels.copy_(labels)
        self.graph.replay()
        return self.result

    def train(self, indices: Iterable[int]) -> float:
        for index in indices:
            if self.setup.driver == "graphs":
                torch.compiler.cudagraph_mark_step_begin()
            replays = self.setup.driver == "captured" and self.steps >= common.CHECKED_STEPS - 1
            loss = (self.replay if replays else self.step)(*self.batches[index % len(self.batches)])
            self.steps += 1
        return float(loss)

    def wait(self) -> None:
        if self.on_gpu:
            torch.cuda.synchronize()

    def release(self) -> int:
        held = int(torch.cuda.memory_reserved())
        torch.cuda.empty_cache()
        return held

    def counters(self) -> dict[str, Any]:
        return {}
