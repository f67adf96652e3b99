import doctest
import importlib
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import sampan

TOOL = Path(__file__).resolve().parents[2] / "tools/reference.py"
PACKAGE = Path(sampan.__file__).parent
WITH_EXAMPLES = sorted(
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
    # `rglob` does not follow the links to the top-level packages.
    for entry in PACKAGE.iterdir()
    for path in (entry.rglob("*.py") if entry.is_dir() else [entry])
    if path.suffix == ".py" and ">>>" in path.read_text()
)


def test_every_public_name_has_a_docstring():
    tool = runpy.run_path(str(TOOL))
    public = tool["public_modules"]()
    for name, module in list(public.items()):
        public.update(tool["entries"](name, module))
    assert {"sampan.Tensor.abs", "sampan.nn.Layer.train", "sampan.linalg.svd"} <= public.keys()
    assert [path for path, value in public.items() if not tool["docstring_of"](value)] == []


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_the_examples_in_docstrings_run(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"sampan": sampan, "nn": sampan.nn, "F": sampan.nn.functional, "np": np}
    sampan.seed(0)
    result = doctest.testmod(importlib.import_module(module), globs=names, verbose=False)
    assert result.attempted
    assert not result.failed


def test_the_reference_has_signatures_descriptions_examples_and_aliases(tmp_path):
    subprocess.run([sys.executable, "-P", TOOL, tmp_path], check=True, capture_output=True)
    assert "[sampan.nn.functional](sampan.nn.functional.md)" in (tmp_path / "README.md").read_text()
    page = (tmp_path / "sampan.md").read_text()
    assert f"sampan.concat(x, axis=0, name=None)\n```\n\n{sampan.concat.__doc__}\n" in page
    assert "sampan.Tensor.backward(grad_tensor=None, retain_graph=False)" in page
    assert "## cat\n\nAnother name for `concat`." in page
    assert "```python\n>>> " in page
