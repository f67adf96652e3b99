"""Tables, plots and pictures, for a notebook, a terminal or a file."""

from sampan.display.batch import show_batch
from sampan.display.history import history_html, history_text
from sampan.display.plots import plot_confusion_matrix, plot_history, plot_lr_search

__all__ = [
    "history_html",
    "history_text",
    "plot_confusion_matrix",
    "plot_history",
    "plot_lr_search",
    "show_batch",
]
