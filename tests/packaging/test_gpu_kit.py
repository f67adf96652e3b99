"""The GPU kit, rehearsed on the CPU with no packages but NumPy, Pillow, pytest and PyTorch."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

CHECKOUT = Path(__file__).resolve().parents[2]
# With what they require.
PACKAGES = """
numpy PIL torch torchgen functorch typing_extensions.py sympy mpmath networkx jinja2 markupsafe
fsspec
"""

TROUBLE = """
import os, pytest, sampan, time

def test_crashes():
    os.abort()

def test_hangs():
    time.sleep(1000)

def test_loses_the_gpu():
    sampan.to_tensor = None
    raise RuntimeError("an illegal address")

@pytest.mark.parametrize("number", range(3))
def test_fails(number):
    raise ValueError(f"the size {number} is wrong")

@pytest.mark.parametrize("number", range(20))
def test_passes(number):
    assert float(sampan.to_tensor(number)) == number
"""


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    if "SAMPAN_PEER_PYTHON_TORCH" not in os.environ:
        pytest.skip("SAMPAN_PEER_PYTHON_TORCH is not set; `make test-slow` sets it")
    peer, folder = Path(os.environ["SAMPAN_PEER_PYTHON_TORCH"]), tmp_path_factory.mktemp("python")
    subprocess.run([peer, "-m", "venv", "--without-pip", folder], check=True)
    pip = [sys.executable, "-m", "pip", "--python", folder]
    subprocess.run([*pip, "install", "--quiet", "pytest"], check=True)
    site = Path("lib", "python3.12", "site-packages")
    for name in PACKAGES.split():
        (folder / site / name).symlink_to(peer.parents[1] / site / name)
    subprocess.run(["make", "gpu-kit"], cwd=CHECKOUT, check=True)
    return folder / "bin" / "python"


@pytest.fixture
def run_kit(python, tmp_path):
    subprocess.run(["tar", "xf", CHECKOUT / "dist" / "gpu-kit.tar.xz"], cwd=tmp_path, check=True)

    def run(*arguments):
        command = [python, "gpu-kit/run.py", "--device=cpu", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return run


def test_every_part_passes(run_kit):
    parts = "doctor", "ops:conv2d", "training", "resume", "speed:lenet", "profile:lenet"
    result = run_kit(*parts, "--setups=sampan-*,torch-eager")

    assert result.returncode == 0, result.stdout + result.stderr
    table = [line.split()[:2] for line in result.stdout.splitlines()[-len(parts) :]]
    assert table == [[part.partition(":")[0], "ok"] for part in parts]
    assert "torch-eager" in result.stdout
    assert (CHECKOUT / "dist" / "gpu-kit.tar.xz").stat().st_size < 50e6


def test_no_failure_hides_the_other_results(run_kit, tmp_path):
    (tmp_path / "gpu-kit" / "tests" / "ops" / "test_table.py").write_text(TROUBLE)
    result = run_kit("ops", "--jobs=1", "--seconds=60")

    assert result.returncode == 1
    counts = result.stdout.splitlines()[-1].partition(" s  ")[2].split(", ")
    assert sorted(counts) == ["2 crashed", "20 passed", "4 failed"]
    for text in "Aborted", "Timeout", "an illegal address", "the size 0 is wrong", "and 2 alike":
        assert text in result.stdout
    assert "the size 2 is wrong" in (tmp_path / "gpu-kit-logs" / "tests.log").read_text()
