import functools
import importlib
import operator
import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import sampan
from peers import run_in_peer
from sampan import aliases

ROOT = Path(__file__).resolve().parents[2]
TOOL = ROOT / "tools/compare_api.py"
PARTS = "nn nn.functional nn.initializer optimizer io metric callbacks linalg vision.transforms"


@pytest.mark.parametrize(
    ("ours", "difference"),
    [
        (lambda x, axis=(1.0,), name=None, extra=0: 0, None),
        (lambda input, axis=(1,), name=None: 0, "has no `x`"),
        (lambda x, name=None, axis=(1,): 0, "takes `axis` in another place"),
        (lambda x, axis=(1,), *, name=None: 0, "takes `name` only by keyword"),
        (lambda x, axis=1, name=None: 0, "has `axis=1`, not `[1]`"),
        (lambda x, axis, name=None: 0, "needs `axis`"),
        (lambda *args, **kwargs: 0, "has no `x`"),
        (sampan.nn, "cannot be called"),
    ],
)
def test_a_signature_counts_only_if_calls_bind_alike(ours, difference):
    tool = runpy.run_path(str(TOOL))
    theirs = tool["parameters_of"](lambda x, axis=(1,), name=None, *, out=None: 0)
    assert tool["difference"](theirs, tool["parameters_of"](ours)) == difference


@functools.cache
def homes_in_paddle():
    """Return, for each public function and class, the module that defines it and its own name."""
    program = f"""
import importlib
for part in ["", *(f".{{name}}" for name in {PARTS!r}.split()), ".Tensor"]:
    import paddle
    owner = eval("paddle" + part)
    for name in getattr(owner, "__all__", dir(owner)):
        value = getattr(owner, name, None)
        if callable(value) and hasattr(value, "__name__") and getattr(value, "__module__", None):
            results[f"{{part}}.{{name}}"[1:]] = np.array([value.__module__, value.__name__])
"""
    return {path: tuple(pair.tolist()) for path, pair in run_in_peer("paddle", program).items()}


def ours_at(path):
    try:
        return operator.attrgetter(path)(sampan)
    except AttributeError:
        return None


@pytest.mark.slow
def test_the_shares_reach_their_thresholds_and_the_page_is_current(tmp_path):
    homes_in_paddle()
    python, page = os.environ["SAMPAN_PEER_PYTHON_PADDLE"], tmp_path / "missing.md"
    subprocess.run([sys.executable, "-P", TOOL, python, "--page", page], check=True)
    assert page.read_text() == (ROOT / "docs/missing.md").read_text(), "run `make compare-api`"


@pytest.mark.slow
def test_what_is_one_object_in_paddle_is_one_here():
    checked = 0
    for path, (_, name) in homes_in_paddle().items():
        owner, dot, alias = path.rpartition(".")
        listed = aliases.NAMES.get(f"sampan{dot}{owner}", {})
        # Paddle's `swapdims` is its `transpose`, which takes two axes as well as a permutation.
        if alias in listed and alias != "swapdims" and ours_at(owner + dot + name) is not None:
            assert ours_at(path) is ours_at(owner + dot + name), path
            checked += alias != name
    assert checked > 50


@pytest.mark.slow
def test_names_are_also_in_the_modules_that_define_them_in_paddle():
    deep = {path for paths in aliases.PATHS.values() for path in paths}
    wrong, checked = [], 0
    for path, (module, name) in homes_in_paddle().items():
        module = module.removeprefix("paddle.")
        is_own_name = path.rpartition(".")[2] == name and not path.startswith("Tensor.")
        if module in deep and is_own_name and (value := ours_at(path)) is not None:
            checked += 1
            if getattr(importlib.import_module(f"sampan.{module}"), name, None) is not value:
                wrong.append(f"{module}.{name}")
    assert wrong == []
    assert checked > 600
