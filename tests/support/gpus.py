"""The GPU that tests use: the machine's own, or else the stand-in in tests/cuda/stand_in."""

import ctypes
import os
import subprocess
import sys
from pathlib import Path

BUILD = Path(__file__).resolve().parents[2] / "build"


def has_real_gpu():
    """Another process asks, since this one can load only one driver."""
    code = "import ctypes, sys; sys.exit(ctypes.CDLL('libcuda.so.1').cuInit(0))"
    return subprocess.run([sys.executable, "-S", "-c", code], capture_output=True).returncode == 0


def stand_in_folder():
    """The stand-in that the engine will load, or None."""
    folder = Path(os.environ.get("SAMPAN_CUDA_PATH", "").split(":")[0])
    return folder if (folder / "libcuda_stand_in.so").exists() else None


def prepare_environment():
    """Call it before the engine looks for a GPU. Subprocesses inherit the result."""
    os.environ.setdefault("SAMPAN_DEVICE", "cpu")
    os.environ["NVIDIA_TF32_OVERRIDE"] = "0"
    if "SAMPAN_CUDA_PATH" not in os.environ and not has_real_gpu():
        os.environ["SAMPAN_CUDA_PATH"] = str(BUILD / "dev" / "stand_in")


class StandIn:
    """What the stand-in lets a test see and set."""

    def __init__(self):
        self.library = ctypes.CDLL(stand_in_folder() / "libcuda.so.1")
        self.library.stand_in_count.restype = ctypes.c_long
        self.library.stand_in_set_memory.restype = ctypes.c_size_t

    def count(self, name):
        """The names are listed at stand_in_count."""
        return self.library.stand_in_count(name.encode())

    def set_memory(self, size):
        """Return the size before."""
        return self.library.stand_in_set_memory(ctypes.c_size_t(size))
