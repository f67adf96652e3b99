"""The GPU that tests use: the machine's own, or else the stand-in in tests/cuda/stand_in."""

import ctypes
import itertools
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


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
        os.environ["SAMPAN_CUDA_PATH"] = str(ROOT / "build/dev/stand_in")


def compile_kernel(nvrtc, source, options=()):
    """Return the machine code, which is None after an error, and the log."""

    def strings(texts):
        return (ctypes.c_char_p * len(texts))(*(text.encode() for text in texts))

    def fetch(part):
        size = ctypes.c_size_t()
        assert getattr(nvrtc, f"nvrtcGet{part}Size")(program, ctypes.byref(size)) == 0
        buffer = ctypes.create_string_buffer(size.value)
        assert getattr(nvrtc, f"nvrtcGet{part}")(program, buffer) == 0
        return buffer

    shared = "scalar_functions.h", "update_rule.h", "update_rule.inc", "lattice.h"
    files = [*(ROOT / "engine/cuda/kernels").iterdir(), *(ROOT / "engine/ops" / n for n in shared)]
    contents = strings([file.read_text() for file in files])
    names = strings([str(file.relative_to(ROOT)) for file in files])
    program = ctypes.c_void_p()
    arguments = source.encode(), b"kernel.cu", len(files), contents, names
    assert nvrtc.nvrtcCreateProgram(ctypes.byref(program), *arguments) == 0
    status = nvrtc.nvrtcCompileProgram(program, len(options), strings(options))
    results = fetch("CUBIN") if status == 0 else None, fetch("ProgramLog").value.decode()
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    return results


class StandIn:
    """What the stand-in lets a test see and set."""

    def __init__(self):
        self.library = ctypes.CDLL(stand_in_folder() / "libcuda.so.1")
        self.library.stand_in_count.restype = ctypes.c_long
        self.library.stand_in_set_memory.restype = ctypes.c_size_t

    def programs(self):
        """The options and the source of each kernel that this process has launched."""
        self.library.stand_in_program.restype = ctypes.c_char_p
        texts = itertools.takewhile(bool, map(self.library.stand_in_program, itertools.count()))
        return [text.decode().split("\n", 1) for text in texts]

    def rehearse(self):
        """From now on, kernels are neither compiled nor run."""
        self.library.stand_in_rehearse()

    def count(self, name):
        """The names are listed at stand_in_count."""
        return self.library.stand_in_count(name.encode())

    def set_memory(self, size):
        """Return the size before."""
        return self.library.stand_in_set_memory(ctypes.c_size_t(size))
