import io
import pickle
import warnings

import numpy as np
import pytest
from matplotlib import pyplot
from PIL import Image

from sampan.display import plot_confusion_matrix, plot_history, plot_lr_search

ROWS = [
    {"epoch": 0, "updates": 5, "loss": 2.0, "acc": 0.1, "lr": 0.1, "matrix": np.eye(2)},
    {"epoch": 1, "updates": 10, "loss": 1.0, "acc": 0.6, "lr": 0.1, "eval_acc": 0.5},
]


def saved(figure):
    file = io.BytesIO()
    figure.savefig(file, format="png")
    return np.asarray(Image.open(file))


def test_a_history_has_a_panel_for_each_value():
    figure = plot_history(ROWS, [(1, 3.0), (10, 0.9)])
    lines = {
        axes.get_title(): [line.get_xydata().tolist() for line in axes.lines]
        for axes in figure.axes
    }
    assert lines == {"loss": [[[1, 3], [10, 0.9]]], "acc": [[[5, 0.1], [10, 0.6]], [[10, 0.5]]]}
    np.testing.assert_array_equal(saved(pickle.loads(pickle.dumps(figure))), saved(figure))
    assert not pyplot.get_fignums()


def test_an_unknown_name_lists_the_known():
    assert [axes.get_title() for axes in plot_history(ROWS, [], "lr").axes] == ["lr"]
    with pytest.raises(ValueError, match="'eval_acc'.*but got.*'val_acc'"):
        plot_history(ROWS, [], ["val_acc"])
    with pytest.raises(ValueError, match="empty"):
        plot_history([], [])


def test_a_divergence_does_not_flatten_the_rate_search():
    figure = plot_lr_search([1e-4, 1e-3, 1e-2, 0.1, 1], [2, 1.5, 1, 900, np.inf], 1e-3)
    saved(figure)
    (axes,) = figure.axes
    assert axes.get_ylim() == pytest.approx((0.9, 3))
    assert axes.lines[1].get_xdata()[0] == 1e-3
    assert "0.001" in [label.get_text() for label in axes.get_xticklabels()]


@pytest.mark.parametrize(("normalize", "texts"), [(False, "3 1 2"), (True, "75% 25% 100%")])
def test_rows_are_true_classes_and_names_are_text(normalize, texts):
    figure = plot_confusion_matrix([[3, 1], [0, 2]], [r"$\oops{$", "<b>\udcff"], normalize)
    saved(figure)
    (axes,) = figure.axes
    assert [label.get_text() for label in axes.get_yticklabels()] == [r"$\oops{$", r"<b>\udcff"]
    assert [text.get_text() for text in axes.texts] == texts.split()
    assert axes.texts[1].get_position() == (1, 0)


@pytest.mark.parametrize("size", [40, 1000])
def test_many_classes_keep_a_bounded_size_and_a_cell_each(size):
    figure = plot_confusion_matrix(np.eye(size), [f"class number {n}" for n in range(size)])
    assert max(saved(figure).shape) < 1500
    assert figure.axes[0].get_window_extent().width * 144 / figure.dpi >= size


def test_chinese_names_are_drawn_or_warned_of():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        cat, dog = (saved(plot_confusion_matrix([[1]], [name])) for name in "猫狗")
    if caught:
        assert "no installed font has the characters '猫'" in str(caught[0].message)
    else:
        assert not np.array_equal(cat, dog)


def test_a_matrix_must_fit_its_names():
    with pytest.raises(ValueError, match=r"for 3 classes, but got the shape \[2, 2\]"):
        plot_confusion_matrix(np.eye(2), "abc")
