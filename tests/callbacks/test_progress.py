import re
import sys

import pytest

import sampan as paddle
from training import classification_arrays, dataset_of, prepared

DATA = dataset_of(*classification_arrays(50))


@pytest.mark.parametrize(
    ("verbose", "steps"), [(0, []), (1, ["25/25"]), (2, ["10/25", "20/25", "25/25"])]
)
def test_a_file_gets_plain_lines(capsys, verbose, steps):
    prepared().fit(DATA, batch_size=2, verbose=verbose)
    output = capsys.readouterr().out
    assert re.findall(r"^Epoch 1/1 - step (\S+) - loss: ", output, re.M) == steps
    assert output.replace("\n", "").isprintable()


def test_a_terminal_gets_one_bar_that_ends_with_the_result(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    result = prepared(metrics=paddle.metric.Accuracy()).evaluate(DATA, 2)
    output = capsys.readouterr().out
    assert output.count("\n") == 1
    last = output.split("\r")[-1]
    assert last.startswith(f"Eval |{'█' * 20}| 25/25")
    assert last.rstrip().endswith(f"loss: {result['loss'][0]:.4f} - acc: {result['acc']:.4f}")


@pytest.mark.parametrize("is_terminal", [False, True])
def test_data_of_unknown_length_is_counted(capsys, monkeypatch, is_terminal):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: is_terminal)
    prepared().predict(classification_arrays(5) for _ in range(3))
    assert re.search(r"Predict (- step )?3 ", capsys.readouterr().out)
