import base64
import json
import re
from xml.etree import ElementTree

import pytest

from kernel import kinds_of, run_cells

SETUP = """
import numpy as np, time, sampan
from training import classification_arrays, dataset_of, prepared
data = dataset_of(*classification_arrays(50))
images = np.zeros((4, 3, 8, 8), "float32")

class Act(sampan.callbacks.Callback):
    def __init__(self, action): self.action = action
    def on_train_batch_end(self, step, logs=None): self.action(self.model.progress.batches)

def stop(error):
    def action(batches):
        if batches == 8: raise error
    return Act(action)
"""
CELLS = {
    "setup": SETUP,
    "fit": """
model = prepared(metrics=[sampan.metric.Accuracy(name="<b>$a$"), sampan.metric.ConfusionMatrix()])
model.fit(data, data, 10, epochs=3, callbacks=Act(lambda n: (print("mine"), time.sleep(0.06))))
""",
    "values": """
print(*(f'{n:.4f}' for n in model.history['eval_loss']), 'matplotlib' in sys.modules)""",
    "evaluate": "print(f\"{model.evaluate(data, 10)['loss'][0]:.4f}\"); model.predict(data, 10);",
    "failed": "prepared().fit(data, batch_size=10, epochs=3, callbacks=stop(OSError()))",
    "interrupted": """
try: prepared().fit(data, batch_size=10, epochs=3, callbacks=stop(KeyboardInterrupt()))
except KeyboardInterrupt: pass
""",
    "signalled in evaluation": """
import signal
class Press(sampan.callbacks.Callback):
    def on_eval_batch_end(self, step, logs=None):
        if self.model.progress.updates == 8 and step == 1: signal.raise_signal(signal.SIGINT)
try: prepared().fit(data, data, 10, epochs=3, eval_every=4, callbacks=Press())
except KeyboardInterrupt: pass
""",
    "redirected": """
import contextlib, io
with contextlib.redirect_stdout(io.StringIO()) as file: prepared().fit(data, batch_size=10)
print(file.getvalue())
""",
    "summary": "model.network[0].freeze(); model.summary((1, 6));",
    "last line": "sampan.show_batch(images)",
    "not last": "print('before'); picture = model.history.plot(); print('after')",
    "again": "picture",
    "changed": "sampan.show_batch(images).suptitle('mine');",
}


@pytest.fixture(scope="module")
def cells():
    return run_cells(CELLS)


def test_fit_leaves_one_display_with_a_row_for_each_epoch_and_a_plot(cells):
    fit = cells["fit"]
    assert [kind for kind in kinds_of(fit) if kind != "stream"] == [
        "display_data",
        "execute_result",
    ]
    assert "".join(output.get("text", "") for output in fit.outputs) == "mine\n" * 15
    assert list(fit.outputs[-1].data) == ["text/plain"]
    page, text = (fit.outputs[0].data[kind] for kind in ("text/html", "text/plain"))
    *losses, has_matplotlib = cells["values"].outputs[0].text.split()
    assert has_matplotlib == "False"
    assert page.count("<tr>") == 4
    assert all(f"<td>{loss}</td>" in page and loss in text for loss in losses)
    assert text.startswith("Epoch 3/3 - step 5/5 - Done")
    assert "&lt;b&gt;<span>$</span>a" in page
    assert "confusion" not in page
    svg = ElementTree.fromstring(base64.b64decode(re.search(r'base64,(.*?)"', page)[1]))
    lines = [line.get("points").split() for line in svg.iterfind("{*}polyline")]
    assert list(map(len, lines)) == [15, 3]


def test_the_display_changes_during_training(cells):
    assert len({data["text/plain"] for _, data in cells["fit"].sent}) >= 3


def test_evaluate_and_predict_end_with_a_full_bar(cells):
    evaluated, printed, predicted = cells["evaluate"].outputs
    assert f"loss: {printed.text.strip()}" in evaluated.data["text/html"]
    assert predicted.data["text/plain"].startswith("Predict - step 5/5 - Done")
    assert "width:100.0%" in predicted.data["text/html"]


@pytest.mark.parametrize(
    ("name", "ending"),
    [
        ("failed", "Failed with OSError"),
        ("interrupted", "Interrupted"),
        ("signalled in evaluation", "Interrupted"),
    ],
)
def test_the_final_state_is_shown_after_an_error(cells, name, ending):
    status, _, _, *rows = cells[name].outputs[0].data["text/plain"].splitlines()
    assert status.startswith(f"Epoch 2/3 - step 3/5 - {ending}")
    assert rows[0].split()[0] == "1"


def test_redirected_output_is_plain(cells):
    assert kinds_of(cells["redirected"]) == ["stream"]
    assert cells["redirected"].outputs[0].text.startswith("Epoch 1/1 - step 5/5 - loss: ")


def test_a_summary_is_one_table(cells):
    (output,) = cells["summary"].outputs
    assert output.data["text/html"].count("<table") == 1
    assert output.data["text/html"].count(">frozen<") == 1
    assert "Total params: 92" in output.data["text/plain"]


def test_a_picture_shows_once_where_it_was_made(cells):
    assert kinds_of(cells["last line"]) == kinds_of(cells["again"]) == ["display_data"]
    assert kinds_of(cells["not last"]) == ["stream", "display_data", "stream"]
    assert len(cells["last line"].sent) == 1
    assert cells["again"].outputs[0].data == cells["not last"].outputs[1].data


def test_a_picture_shows_what_its_cell_changed(cells):
    (output,) = cells["changed"].outputs
    assert output.data["image/png"] != cells["last line"].outputs[0].data["image/png"]


@pytest.mark.slow
@pytest.mark.parametrize("epochs", [2, 10_000])
def test_a_long_run_sends_few_updates_and_saves_little(epochs):
    source = f"""
many = dataset_of(*classification_arrays({100_000 // epochs}))
prepared(metrics=sampan.metric.Accuracy()).fit(many, data, (1, 50), epochs={epochs})
"""
    cell = run_cells({"setup": SETUP, "fit": source})["fit"]
    assert "100000 updates" in cell.outputs[-1].data["text/plain"]
    assert len(json.dumps(cell.outputs, indent=1)) < 50_000
    times = [time for time, _ in cell.sent]
    assert min(later - time for time, later in zip(times, times[5:], strict=False)) > 1
