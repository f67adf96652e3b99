import re
from pathlib import Path

import pytest

from zoo import downloaded

ROOT = Path(__file__).resolve().parents[1]


PAGES = (
    "training",
    "autograd",
    "resuming",
    "notebooks",
    "debugging",
    "indexing",
    "metrics",
    "optimizers",
    "mixed-precision",
    "files",
    "callbacks",
    "loading",
    "datasets",
    "images",
    "transforms",
    "models",
    "gpu",
    "paddle",
    "pytorch",
)


@pytest.mark.parametrize("page", ["README.md", *(f"docs/{name}.md" for name in PAGES)])
def test_the_examples_run(page, tmp_path, monkeypatch):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert examples
    if any("pretrained=True" in example for example in examples):
        downloaded("timm/resnet18.a1_in1k")
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(examples), page, "exec"), {})
