"""Sending the dataset and its code to workers by value, in memory that they share."""

import functools
import importlib
import io
import mmap
import operator
import os
import pickle
import random
import sys
import threading
import warnings
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle  # type: ignore[import-untyped]
import numpy as np
from numpy.typing import NDArray

from sampan import _engine
from sampan.io.own_code import is_own
from sampan.io.randomness import NUMPY_GENERATOR, PYTHON_GENERATOR
from sampan.io.reader import Job

ONE_THREAD = dict.fromkeys(
    ["SAMPAN_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1"
)
# What a program may have set in a library, and a sample depends on.
_SETTINGS = [
    ("sampan.framework.dtype", "_default"),
    ("sampan.vision.image", "_backend"),
    ("PIL.Image", "MAX_IMAGE_PIXELS"),
    ("PIL.ImageFile", "LOAD_TRUNCATED_IMAGES"),
]
_LOCKS = {type(threading.Lock()): threading.Lock, type(threading.RLock()): threading.RLock}
_ALIGNMENT = 64
_SMALLEST_SHARED_BYTES = 4096
_COMPARED_BYTES = 1 << 20


def _reopen(path: str, mode: Any, start: int, size: int, view: dict[str, Any]) -> NDArray[Any]:
    return np.ndarray(buffer=np.memmap(path, np.uint8, mode, start, (size,)), **view)


def _reduce_mapped(array: NDArray[Any]) -> Any:
    """Pickle would read the whole of a memory-mapped file."""
    root = array
    while isinstance(root.base, np.ndarray):
        root = root.base
    if not isinstance(root, np.memmap) or root.mode == "c" or array.size == 0:
        return NotImplemented
    if root.filename is None or not os.path.exists(root.filename):
        return NotImplemented
    offset = array.ctypes.data - root.ctypes.data
    view = {"shape": array.shape, "dtype": array.dtype, "offset": offset, "strides": array.strides}
    mode = "r" if root.mode == "r" else "r+"
    return _reopen, (os.fspath(root.filename), mode, root.offset, root.nbytes, view)


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _new_module(name: str) -> ModuleType:
    return ModuleType(name)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """With `own_modules`, those too go by value: importing them would lose what was set since."""

    def __init__(self, own_modules: bool) -> None:
        self.file = io.BytesIO()
        self.buffers: list[memoryview] = []
        self.classes: list[type] = []
        self.registered: list[ModuleType] = []
        self._own_modules = own_modules
        # A bound method here would tie the pickler, and all that it has seen, in a cycle.
        super().__init__(self.file, 5, functools.partial(self._place, self.buffers))

    @staticmethod
    def _place(buffers: list[memoryview], buffer: pickle.PickleBuffer) -> bool:
        if buffer.raw().nbytes < _SMALLEST_SHARED_BYTES:
            return True
        buffers.append(buffer.raw())
        return False

    def _goes_by_value(self, module: ModuleType | None) -> bool:
        if module is None or module.__name__ == "__main__":
            return True
        if not (self._own_modules and is_own(module)):
            return False
        if module.__name__ not in cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(module)
            self.registered.append(module)
        return True

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return _reduce_mapped(value)
        # `from random import random` would otherwise bring a copy that the loader never seeds.
        if value is PYTHON_GENERATOR:
            return operator.attrgetter("random.__self__"), (random,)
        if value is NUMPY_GENERATOR:
            return operator.attrgetter("rand.__self__"), (np.random,)
        if type(value) in _LOCKS:
            return _LOCKS[type(value)], ()
        if isinstance(value, ModuleType) and sys.modules.get(value.__name__) is value:
            if not self._goes_by_value(value):
                return importlib.import_module, (value.__name__,)
            names = [
                name
                for name in vars(value)
                if name not in ("__builtins__", "__loader__", "__spec__")
            ]
            return _new_module, (value.__name__,), {name: vars(value)[name] for name in names}
        if isinstance(value, functools._lru_cache_wrapper):
            if self._goes_by_value(sys.modules.get(value.__module__)):
                return _cached, (value.__wrapped__, value.cache_parameters())
        elif isinstance(value, type | FunctionType):
            module = sys.modules.get(value.__module__)
            if not self._goes_by_value(module) and vars(module).get("__file__", "").endswith(".so"):
                return NotImplemented
        reduced = super().reducer_override(value)
        if isinstance(value, type) and reduced is not NotImplemented:
            self.classes.append(value)
        return reduced


def _pickled(job: Job, own_modules: bool) -> _Pickler:
    settings = [
        (module, name, getattr(sys.modules[module], name))
        for module, name in _SETTINGS
        if module in sys.modules
    ]
    pickler = _Pickler(own_modules)
    try:
        pickler.dump((os.getcwd(), sys.path, sys.argv, {**os.environ, **ONE_THREAD}, settings))
        pickler.dump(job)
        pickler.dump(list(pickler.classes))
    finally:
        for module in pickler.registered:
            cloudpickle.unregister_pickle_by_value(module)
    return pickler


def pack(job: Job) -> tuple[list[memoryview], list[type]]:
    """The blocks that `unpack` needs, and the classes that go in them by value."""
    try:
        pickler = _pickled(job, own_modules=True)
    except Exception as first:
        try:
            pickler = _pickled(job, own_modules=False)
        except Exception as error:
            error.add_note(
                "DataLoader: workers get a pickled copy of the dataset, collate_fn and "
                "worker_init_fn, with the globals that they use. Open files and connections in "
                "__getitem__ or worker_init_fn, or pass num_workers=0"
            )
            raise error from None
        warnings.warn(
            f"DataLoader: your modules cannot be copied to the workers ({first}), so the workers "
            "import them, and do not see globals or class attributes that were set since",
            stacklevel=2,
        )
    return [pickler.file.getbuffer(), *pickler.buffers], pickler.classes


class Parcel:
    """Blocks in a file that has no name, and so cannot outlive the processes that use it."""

    def __init__(self, blocks: list[memoryview]) -> None:
        self.file = open(_engine.memory_file("sampan-dataset"), "w+b")  # noqa: SIM115
        self.spans: list[tuple[int, int]] = []
        for block in blocks:
            start = self.file.seek(-self.file.tell() % _ALIGNMENT, os.SEEK_CUR)
            self.spans.append((start, start + self.file.write(block)))
        self.file.flush()

    def holds(self, blocks: list[memoryview]) -> bool:
        """Whether these are the very bytes that it was made from."""
        if [end - start for start, end in self.spans] != [block.nbytes for block in blocks]:
            return False
        for (start, _), block in zip(self.spans, blocks, strict=True):
            for offset in range(0, block.nbytes, _COMPARED_BYTES):
                piece = block[offset : offset + _COMPARED_BYTES].tobytes()
                if os.pread(self.file.fileno(), len(piece), start + offset) != piece:
                    return False
        return True


def unpack(descriptor: int, spans: list[tuple[int, int]]) -> tuple[Job, list[type]]:
    """In a worker: a copy of the job, whose arrays are shared until they are written to."""
    memory = memoryview(mmap.mmap(descriptor, 0, access=mmap.ACCESS_COPY))
    blocks = [memory[start:end] for start, end in spans]
    unpickler = pickle.Unpickler(io.BytesIO(blocks[0]), buffers=blocks[1:])
    folder, sys.path[:], sys.argv[:], environment, settings = unpickler.load()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for module, name, value in settings:
        setattr(importlib.import_module(module), name, value)
    return unpickler.load(), unpickler.load()
