"""The op table holds for the kernels that older processors get."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

# Highway numbers its targets by bits, the best first. Its library is found through the engine's.
PROGRAM = """
import ctypes, sys
import pytest
from sampan import _engine

highway, target = ctypes.CDLL(_engine.__file__), int(sys.argv[1])
disable, supported = highway._ZN3hwy14DisableTargetsEl, highway._ZN3hwy16SupportedTargetsEv
supported.restype = ctypes.c_int64
disable(ctypes.c_int64(target - 1))
assert supported() & (target - 1) == 0
sys.exit(pytest.main(["-q", "-x", "-p", "no:cacheprovider", *sys.argv[2:]]))
"""


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="these are x86 instruction sets")
@pytest.mark.parametrize(("highway", "onednn"), [(1 << 9, "AVX2"), (1 << 14, "SSE41")])
def test_the_table_holds_on_a_narrower_instruction_set(highway, onednn):
    tests = [str(Path(__file__).with_name(name)) for name in ("test_table.py", "test_extremes.py")]
    process = subprocess.run(
        [sys.executable, "-c", PROGRAM, str(highway), *tests],
        env={**os.environ, "ONEDNN_MAX_CPU_ISA": onednn},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stdout[-4000:] + process.stderr[-4000:]
