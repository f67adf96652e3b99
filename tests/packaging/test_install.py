"""Both ways of installing give a package that needs neither the checkout nor the toolchain."""

import json
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

CHECKOUT = Path(__file__).resolve().parents[2]

TRAIN_LENET = """
import ctypes
import json
from pathlib import Path

ctypes.CDLL("libstdc++.so.6")  # A Jupyter kernel has loaded the system's copy.

import numpy as np
import sampan as paddle

paddle.seed(0)
images = paddle.to_tensor(np.random.default_rng(0).standard_normal((16, 1, 28, 28), np.float32))
labels = paddle.to_tensor(np.arange(16).reshape(16, 1) % 10)
network = paddle.vision.models.LeNet()
optimizer = paddle.optimizer.Adam(1e-3, parameters=network.parameters())
losses = []
for _ in range(20):
    with paddle.step():
        loss = paddle.nn.CrossEntropyLoss()(network(images), labels)
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
    losses.append(float(loss))

mappings = [line.split(maxsplit=5) for line in Path("/proc/self/maps").read_text().splitlines()]
files = sorted({fields[5] for fields in mappings if len(fields) == 6})
print(json.dumps({"losses": losses, "files": files, "package": paddle.__file__}))
"""


def run(*command, cwd, **variables):
    # Without the checkout's .venv on PATH, the build cannot lean on the developer's tools.
    path = [entry for entry in os.get_exec_path() if not Path(entry).is_relative_to(CHECKOUT)]
    environment = {**os.environ, "PATH": os.pathsep.join(path), **variables}
    for name in ("PYTHONPATH", "LD_LIBRARY_PATH"):
        environment.pop(name, None)
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A folder with an environment per way of installing HEAD; what built them is deleted."""
    root = tmp_path_factory.mktemp("install")
    cache, clone = root / "cache", root / "clone"
    run("git", "clone", CHECKOUT, clone, cwd=root)
    run("make", "wheel", f"PYTHON={sys.executable}", cwd=clone, SAMPAN_CACHE=str(cache))
    (wheel,) = (clone / "dist").glob("sampan-*.whl")
    for name, source in {"wheel": wheel, "git": f"git+{CHECKOUT.as_uri()}"}.items():
        venv.create(root / name, symlinks=True, with_pip=True)
        run(root / name / "bin/pip", "install", source, cwd=root, SAMPAN_CACHE=str(cache))
    shutil.rmtree(cache)
    shutil.rmtree(clone)
    yield root
    shutil.rmtree(root)


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_trains_lenet_with_its_own_libraries(installed, way):
    environment = installed / way
    report = json.loads(run(environment / "bin/python", "-c", TRAIN_LENET, cwd=installed))

    assert report["losses"][-1] < report["losses"][0] / 2
    package = Path(report["package"]).parent
    assert package.is_relative_to(environment)
    files = [Path(file) for file in report["files"]]
    assert [file for file in files if file.is_relative_to(CHECKOUT)] == []
    assert [file for file in files if "/toolchain-" in str(file)] == []
    bundled = {file.name.split("-")[0] for file in files if file.parent == package / "_libs"}
    assert bundled >= {"libdnnl", "libgomp", "libhwy", "libstdc++"}


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_ships_the_licences_of_bundled_code(installed, way):
    (licences,) = (installed / way).glob("lib/python*/site-packages/sampan/_libs/licenses")
    for name in ("eigen", "gcc", "libhwy", "onednn", "pybind11"):
        assert any((licences / name).iterdir())
