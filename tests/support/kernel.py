"""Run cells in a real Jupyter kernel."""

from pathlib import Path

import nbformat
from nbclient import NotebookClient


class _Client(NotebookClient):
    def process_message(self, message, cell, index):
        if message["msg_type"] in ("display_data", "update_display_data"):
            sent = message["header"]["date"].timestamp(), message["content"]["data"]
            self.displays.setdefault(index, []).append(sent)
        return super().process_message(message, cell, index)


def run_cells(cells):
    """For each named source, its saved `outputs`, and the time and data of each display `sent`."""
    setup = f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r})"
    sources = [nbformat.v4.new_code_cell(source) for source in (setup, *cells.values())]
    client = _Client(nbformat.v4.new_notebook(cells=sources), timeout=600, allow_errors=True)
    client.displays = {}
    client.execute(cwd=str(Path(__file__).parent))
    return {
        name: nbformat.NotebookNode(outputs=cell.outputs, sent=client.displays.get(index, []))
        for index, (name, cell) in enumerate(zip(cells, client.nb.cells[1:], strict=True), 1)
    }


def kinds_of(cell):
    return [output.output_type for output in cell.outputs]
