"""Run a program in PyTorch or Paddle, each of which has an interpreter of its own."""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest

FRAME = """
import numpy as np
arrays = dict(np.load("arrays.npz"))
results = {{}}
{source}
np.savez("results.npz", **results)
"""


def run_in_peer(name, source, arrays=None):
    """Run `source`, which sees `np` and the dict `arrays`, and fills the dict `results`."""
    variable = f"SAMPAN_PEER_PYTHON_{name.upper()}"
    if variable not in os.environ:
        pytest.skip(f"{variable} is not set; `make test-slow` installs {name} and sets it")
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "arrays.npz"), **(arrays or {}))
        Path(folder, "program.py").write_text(FRAME.format(source=source))
        command = [os.environ[variable], "program.py"]
        process = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert process.returncode == 0, process.stderr[-4000:]
        with np.load(Path(folder, "results.npz")) as results:
            return dict(results)
