"""The text datasets of `sampan.datasets`, under Paddle's names."""

from sampan.datasets import (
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
]
