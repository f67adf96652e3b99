"""What `fit`'s default callbacks and display add to the LeNet epoch, wherever its output goes.

The difference is far below the noise between processes, so one process takes turns with both.
"""

import json
import os
import pty
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from rows import FASHION_MNIST

PAIRS_IN_A_ROUND = 5


def write_ratios(pairs: int, path: str) -> None:
    import sampan
    from paddle_programs import Programs
    from setups import SAMPAN_FIT

    programs = Programs(sampan, SAMPAN_FIT)
    model, data = programs.lenet_model(), programs.fashion_mnist("train", "train")

    def epoch(verbose: int) -> float:
        start = time.perf_counter()
        model.fit(data, batch_size=64, verbose=verbose)
        return time.perf_counter() - start

    epoch(2)
    seconds = [{v: epoch(v) for v in (0, 2)[:: 1 - pair % 2 * 2]} for pair in range(pairs)]
    Path(path).write_text(json.dumps([times[2] / times[0] for times in seconds]))


def run_in(output: str, code: str) -> None:
    folder = str(Path(__file__).parent)
    if output == "notebook":
        import nbclient
        import nbformat

        v4 = nbformat.v4
        notebook = v4.new_notebook(cells=[v4.new_code_cell(code)])  # type: ignore[no-untyped-call]
        nbclient.NotebookClient(notebook, resources={"metadata": {"path": folder}}).execute()
        return
    near, far = pty.openpty() if output == "terminal" else os.pipe()
    with subprocess.Popen([sys.executable, "-c", code], stdout=far, cwd=folder):
        os.close(far)
        subprocess.run(["cat"], stdin=near, capture_output=True)
    os.close(near)


def print_overheads(rounds: int) -> None:
    print("\ndisplay: the LeNet epoch with fit's defaults, over the same with verbose=0")
    if not FASHION_MNIST.exists():
        print(f"  skipped: {FASHION_MNIST} is missing")
        return
    for output in "notebook", "terminal", "pipe":
        with tempfile.NamedTemporaryFile() as file:
            call = f"write_ratios({rounds * PAIRS_IN_A_ROUND}, {file.name!r})"
            run_in(output, f"from display import write_ratios; {call}")
            ratios = json.load(file)
        print(f"  {output:22}{median(ratios):.3f}  ({min(ratios):.3f} - {max(ratios):.3f})")
