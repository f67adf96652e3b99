import os
import subprocess
import sys
import textwrap

import pytest

import sampan
from sampan import runtime


@pytest.fixture(autouse=True)
def fresh_engine():
    sampan.seed(0)
    runtime.clear_caches()
    runtime.reset_counters()
    with runtime.force_eager(False):
        yield
    runtime.set_memory_limit(None)


@pytest.fixture
def run_script(tmp_path):
    """Return a function that runs code in a new interpreter and gives what it printed."""

    def run(code, **environment):
        script = "import sampan\nfrom sampan import runtime\n" + textwrap.dedent(code)
        result = subprocess.run(
            [sys.executable, "-X", "faulthandler", "-c", script],
            env=os.environ | environment,
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    return run
