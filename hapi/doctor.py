"""What Sampan finds on this machine."""

import os
import platform
import re
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import sampan
from sampan import _engine
from sampan.device import cuda
from sampan.device.discovery import why_no_gpu

# In the engine's order.
_LIBRARIES = ("libcuda", "NVRTC", "cuBLASLt", "cuDNN")
_VARIABLES = ("SAMPAN_DEVICE", "SAMPAN_CUDA_PATH", "CUDA_VISIBLE_DEVICES")


def _or_error(find: Callable[..., object], *arguments: object) -> str:
    try:
        return str(find(*arguments))
    except RuntimeError as error:
        return str(error)


def _cpu() -> str:
    model = re.search(r"^model name\s*:\s*(.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return f"{model[1] if model else platform.machine()}, {_engine.thread_count()} threads"


def _driver() -> str:
    version = _engine.driver_version()
    return f"supports CUDA {version // 1000}.{version % 1000 // 10}"


def _gpu(number: int) -> str:
    gpu = cuda.get_device_properties(number)
    return (
        f"{gpu.name}, compute capability {gpu.major}.{gpu.minor}, "
        f"{gpu.multi_processor_count} multiprocessors, {gpu.total_memory / 2**30:.1f} GiB"
    )


def _findings() -> Iterator[tuple[str, str]]:
    yield "Sampan", f"{sampan.__version__} in {Path(sampan.__file__).parent}"
    yield "Python", f"{platform.python_version()}, with NumPy {np.__version__}"
    yield "System", platform.platform()
    yield "CPU", _cpu()
    yield from ((name, repr(os.environ[name])) for name in _VARIABLES if name in os.environ)
    yield "Driver", _or_error(_driver)
    for number in range(cuda.device_count()):
        yield f"GPU {number}", _or_error(_gpu, number)
    for index, name in enumerate(_LIBRARIES):
        yield name, _or_error(_engine.find_library, index)


def _device() -> str:
    """Run something on the default device. On a GPU that needs the driver and NVRTC."""
    with warnings.catch_warnings(action="ignore"):
        name = sampan.get_device()
    if (total := float(sampan.to_tensor([1.0, 2.0]).sum())) != 3:
        raise RuntimeError(f"1 + 2 gave {total} on {name}")
    if name != "cpu":
        return name
    return f"cpu. No GPU is used, since {why_no_gpu() or 'the CPU was chosen'}"


def run() -> int:
    """Print the findings. The status is 1 if the default device does not work."""
    for name, finding in _findings():
        print(f"{name:<21}{finding}", flush=True)
    try:
        print(f"{'Device':<21}{_device()}")
    except (RuntimeError, ValueError, MemoryError) as error:
        print(f"{'Device':<21}does not work: {error}")
        return 1
    return 0
