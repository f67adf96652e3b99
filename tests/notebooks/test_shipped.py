"""The notebooks that come with the project."""

from pathlib import Path

import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient

FOLDER = Path(__file__).resolve().parents[2] / "notebooks"


def executed(name, folder, expression, seed=0):
    """Return the outputs of the code cells, and the value of an expression after them."""
    notebook = nbformat.read(FOLDER / f"{name}.ipynb", 4)
    for cell in notebook.cells:
        cell.source = cell.source.replace("seed(0)", f"seed({seed})")
    notebook.cells.append(nbformat.v4.new_code_cell(expression))
    NotebookClient(notebook, timeout=900).execute(cwd=folder)
    *outputs, last = (x for cell in notebook.cells for x in cell.get("outputs", []))
    assert not [output.text for output in outputs if output.get("name") == "stderr"]
    return outputs, last.data["text/plain"]


def pictures(outputs):
    return sum("image/png" in output.get("data", {}) for output in outputs)


def test_the_quick_start_learns_and_shows_each_picture_once(tmp_path):
    outputs, accuracy = executed("quick_start", tmp_path, "history['eval_acc'][-1]")
    assert float(accuracy) > 0.75 and pictures(outputs) == 5


def test_the_custom_loss_is_annealed(tmp_path):
    expression = "model.loss.strength == 0.02 / 2 ** len(anneal.errors) and anneal.errors[-1] < 0.3"
    assert "True" in executed("custom_loss_and_callback", tmp_path, expression)[1]


def test_the_resumed_run_equals_the_unbroken_one_also_when_all_is_run_again(tmp_path):
    for _ in range(2):
        outputs, epochs = executed("resuming", tmp_path, "model.history['epoch']")
        assert epochs == str(list(range(10)))
        assert "True" in [output.get("data", {}).get("text/plain") for output in outputs]


def test_fine_tuning_takes_fifteen_lines():
    cells = nbformat.read(FOLDER / "fine_tuning.ipynb", 4).cells
    code = [cell.source for cell in cells if cell.cell_type == "code"]
    assert len("\n".join(code).splitlines()) <= 15


def test_fine_tuning_runs_on_a_few_photos(flowers, tmp_path):
    for photo in (x for kind in flowers.glob("*/[ds]*") for x in sorted(kind.iterdir())[:2]):
        link = tmp_path / "photos" / photo.relative_to(flowers)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(photo)
    outputs, classes = executed("fine_tuning", tmp_path, "model.classes")
    assert classes == "['daisy', 'dandelion', 'sunflowers']" and pictures(outputs) == 2


@pytest.mark.slow
def test_fine_tuning_learns_the_flowers(flowers, tmp_path):
    (tmp_path / "photos").symlink_to(flowers)
    results = [executed("fine_tuning", tmp_path, "history['eval_acc'][-1]", i) for i in range(3)]
    assert np.mean([float(accuracy) for _, accuracy in results]) >= 0.8
