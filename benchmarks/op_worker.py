"""Time single ops in one toolkit's own interpreter, answering pickled requests until they end.

Usage: op_worker.py TOOLKIT
"""

import functools
import importlib
import pickle
import sys
import time
import timeit
from statistics import median
from typing import Any

import numpy as np
from numpy.typing import NDArray

from op_cases import CASES, OPERANDS, SIZES, values_of

WARM_UP_SECONDS = 0.015
TIMED_SECONDS = 0.04
BATCH_SECONDS = 0.002
SPARSE_IDS, SPARSE_WIDTH = 512, 16


def seconds_of(statement: str, names: dict[str, Any]) -> float:
    timer = timeit.Timer(statement, globals=names)

    def repeat(calls: int, seconds: float) -> list[float]:
        times: list[float] = []
        end = time.perf_counter() + seconds
        while len(times) < 3 or time.perf_counter() < end:
            times.append(timer.timeit(calls) / calls)
        return times

    calls = 1 + int(BATCH_SECONDS / min(repeat(1, WARM_UP_SECONDS)))
    return median(repeat(calls, TIMED_SECONDS))


class Worker:
    def __init__(self, name: str) -> None:
        self.toolkit = importlib.import_module(name)
        self.is_torch = name == "torch"
        self.values_of = functools.cache(values_of)

    def operand(self, name: str, size: str) -> Any:
        values = self.values_of(name, size)
        if self.is_torch:
            # Its linear weights are [out, in].
            tensor = self.toolkit.tensor(values.T.copy() if name == "weight" else values)
            is_image = tensor.ndim == 4 and OPERANDS[name].axes[1] in "c1"
            return tensor.to(memory_format=self.toolkit.channels_last) if is_image else tensor
        tensor = self.toolkit.to_tensor(values)
        if OPERANDS[name].is_channels_last:
            return tensor.transpose([0, 2, 3, 1]).contiguous().transpose([0, 3, 1, 2]).detach()
        return tensor

    def gradient_for(self, result: Any) -> Any:
        """Return fixed values, laid out like the result."""
        values = np.resize(self.values_of("positive", "small").ravel()[:509], tuple(result.shape))
        gradient = result.detach().clone()
        gradient[...] = self.toolkit.as_tensor(values)
        return gradient

    def op(self, name: str, size: str, backward: bool) -> tuple[float, list[NDArray[Any]]]:
        """Return the time of a call, and its result or else its operands' gradients."""
        case = CASES[name]
        expression = (self.is_torch and case.torch) or case.sampan
        names = {operand: self.operand(operand, size) for operand in case.operands}
        leaves = [operand for operand in names if backward and OPERANDS[operand].has_gradient]
        for leaf in leaves:
            names[leaf].requires_grad = True
        names |= {"T": self.toolkit, "F": self.toolkit.nn.functional, **SIZES[size]}
        result = eval(expression, names)
        if not backward:
            return seconds_of(expression, names), [result.numpy()]
        names["gradient"] = self.gradient_for(result)
        result.backward(names["gradient"])
        gradients = {leaf: names[leaf].grad.numpy().copy() for leaf in leaves}
        if self.is_torch and "weight" in gradients:
            gradients["weight"] = gradients["weight"].T
        clearing = "".join(f"{leaf}.grad = " for leaf in leaves if not case.accumulates)
        statement = f"{clearing}None; ({expression}).backward(gradient)"
        return seconds_of(statement, names), list(gradients.values())

    def sparse_update(self, rows: int) -> float:
        """Return the time of a lookup, its gradient and a step of SGD."""
        toolkit = self.toolkit
        table = toolkit.ones([rows, SPARSE_WIDTH]).requires_grad_()
        ids = toolkit.as_tensor(np.random.default_rng(0).integers(rows, size=SPARSE_IDS))
        if self.is_torch:
            optimizer, clear = toolkit.optim.SGD([table], 0.1), "zero_grad"
        else:
            optimizer, clear = toolkit.optimizer.SGD(0.1, [table]), "clear_grad"
        names = {"F": toolkit.nn.functional, "ids": ids, "table": table, "optimizer": optimizer}
        lookup = "F.embedding(ids, table, sparse=True)"
        return seconds_of(
            f"{lookup}.sum().backward(); optimizer.step(); optimizer.{clear}()", names
        )


def main(toolkit: str) -> None:
    worker = Worker(toolkit)
    while sys.stdin.buffer.peek():  # type: ignore[union-attr]
        method, *arguments = pickle.load(sys.stdin.buffer)
        pickle.dump(getattr(worker, method)(*arguments), sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main(sys.argv[1])
