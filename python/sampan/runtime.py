"""Planned steps, and the engine's counters, caches, threads and memory."""

from collections.abc import Callable, Iterable
from typing import Any

from sampan import _engine
from sampan.framework.switch import Switch
from sampan.profiling.collection import profile

__all__ = [
    "clear_caches",
    "counters",
    "force_eager",
    "get_num_threads",
    "last_plan",
    "memory",
    "profile",
    "reset_counters",
    "set_memory_limit",
    "set_num_threads",
    "step",
]


class step(_engine.StepScope):
    """Record the block's ops and run them as one cached, fused plan.

    The Python in the block runs every time, and results are those of eager execution. Reading a
    value runs what has been recorded so far.

        for images, labels in loader:
            with sampan.step():
                loss_function(network(images), labels).backward()
                optimizer.step()
                optimizer.clear_grad()
    """

    def __init__(self) -> None:
        super().__init__(False, True, False)


class atomic_step(_engine.StepScope):
    """A step that, if it fails, changes no existing tensor or gradient, nor the random state.

    With `updates_last`, the optimizer's update must be its last op. Without, updates may come
    anywhere and repeatedly, at the price of one copy of the weights and the optimizers' state.

    A FloatingPointError from a check of the loss, gradients or weights gains a line that names the
    first bad op. If an input was bad already, `names()` is asked for pairs of a name and a tensor.

    With `may_lag`, the block does not wait for a GPU. If it then `lags`, call `settle()` later, to
    get its error and to undo it. After a failure, reads and further steps raise until then.
    """

    def __init__(
        self,
        updates_last: bool = True,
        names: Callable[[], Iterable[tuple[str, object]]] = tuple,
        may_lag: bool = False,
    ) -> None:
        super().__init__(True, updates_last, may_lag)
        self._named_tensors = names


def force_eager(on: bool = True) -> Switch:
    """Run this thread's ops at once even inside steps, in a `with` block or a decorated function.

    The environment variable SAMPAN_EAGER=1 does so for a whole process.
    """
    return Switch("eager", on)


def counters() -> dict[str, Any]:
    """Return the plan hits and misses, the seconds spent planning, and the flushes by reason."""
    return _engine.counters()


def reset_counters() -> None:
    """Set the counters back to zero."""
    _engine.reset_counters()


def last_plan() -> str:
    """Return the nodes of the plan that ran last, one to a line, after fusion."""
    return _engine.last_plan()


def clear_caches() -> None:
    """Drop every plan and kernel, and return unused memory to the system."""
    _engine.clear_caches()


def memory() -> dict[str, int]:
    """Return the bytes that are `allocated` to tensors, `cached` for reuse and in the `arena`."""
    return _engine.memory()


def set_memory_limit(limit: int | None) -> None:
    """Raise MemoryError past this many bytes. None means the machine's or container's memory."""
    _engine.set_memory_limit(limit or 0)


def get_num_threads() -> int:
    """Return the number of cores that the engine uses."""
    return _engine.thread_count()


def set_num_threads(count: int) -> None:
    """Choose the number of cores. Results repeat bit for bit only at the same number."""
    _engine.set_thread_count(count)
