"""Text datasets."""

from sampan.text import datasets
from sampan.text.datasets import (
    WMT14,
    WMT16,
    Conll05st,
    Imdb,
    Imikolov,
    Movielens,
    TextTable,
    UCIHousing,
)

__all__ = [
    "WMT14",
    "WMT16",
    "Conll05st",
    "Imdb",
    "Imikolov",
    "Movielens",
    "TextTable",
    "UCIHousing",
    "datasets",
]
