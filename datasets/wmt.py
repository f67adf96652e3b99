"""Sentence pairs for translation."""

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sampan.datasets.archives import read_named
from sampan.datasets.arguments import AnyPath, choice, require_at_least
from sampan.datasets.download import locate
from sampan.datasets.text_files import decode, filled_lines
from sampan.datasets.vocabulary import ids_by_line
from sampan.io import Dataset

_MARKERS = ("<s>", "<e>", "<unk>")
_START, _END, _UNKNOWN = range(3)
_LANGUAGES = ("en", "de")
_WMT14_LONGEST = 80


class _Translation(Dataset):
    def __init__(
        self, pairs: Iterable[list[list[str]]], src_dict: dict[str, int], trg_dict: dict[str, int]
    ) -> None:
        self.src_dict, self.trg_dict = src_dict, trg_dict
        self.src_ids: list[list[int]] = []
        self.trg_ids: list[list[int]] = []
        self.trg_ids_next: list[list[int]] = []
        for source, target in pairs:
            target_ids = [trg_dict.get(word, _UNKNOWN) for word in target]
            self.src_ids.append([_START, *(src_dict.get(word, _UNKNOWN) for word in source), _END])
            self.trg_ids.append([_START, *target_ids])
            self.trg_ids_next.append([*target_ids, _END])

    def __len__(self) -> int:
        return len(self.src_ids)

    def __getitem__(self, index: int) -> tuple[NDArray[np.int64], ...]:
        fields = self.src_ids, self.trg_ids, self.trg_ids_next
        return tuple(np.array(field[index], np.int64) for field in fields)


class WMT14(_Translation):
    """A part of WMT14 English-French, as 'train', 'test' and 'gen', without pairs over 80 tokens.

    An item is three int64 arrays: start + source + end, start + target, and target + end. Start is
    0, end is 1 and an unknown word is 2. Each vocabulary has `dict_size` entries at most.
    """

    def __init__(
        self,
        data_file: AnyPath | None = None,
        mode: str = "train",
        dict_size: int = -1,
        download: bool = True,
    ) -> None:
        self.mode = choice(self, "mode", mode, ("train", "test", "gen"))
        require_at_least(self, len(_MARKERS), dict_size=dict_size)
        self.dict_size = dict_size
        self.data_file = locate(data_file, "wmt14/data", download)
        names = "src.dict", "trg.dict", f"{self.mode}/{self.mode}"
        *dictionaries, text = _read_texts(self.data_file, *names)
        src_dict, trg_dict = (ids_by_line(words, dict_size) for words in dictionaries)
        if any(tuple(ids)[: len(_MARKERS)] != _MARKERS for ids in (src_dict, trg_dict)):
            raise ValueError(f"{self.data_file}: expected dictionaries that start with {_MARKERS}")
        pairs = (
            [source, target]
            for source, target in _pairs(text, f"{self.data_file}: {names[-1]}")
            if max(len(source) + 2, len(target)) <= _WMT14_LONGEST
        )
        super().__init__(pairs, src_dict, trg_dict)

    def get_dict(self, reverse: bool = False) -> tuple[dict[Any, Any], dict[Any, Any]]:
        """The source and the target vocabulary, from word to id or, if `reverse`, id to word."""
        return _directed(self.src_dict, reverse), _directed(self.trg_dict, reverse)


class WMT16(_Translation):
    """The English and German captions of Multi30k, as 'train', 'test' and 'val'.

    `lang` is the source language, and the items are those of `WMT14`. Each vocabulary holds the
    commonest training words of its language; afterwards the sizes are those that were reached.
    """

    def __init__(
        self,
        data_file: AnyPath | None = None,
        mode: str = "train",
        src_dict_size: int = -1,
        trg_dict_size: int = -1,
        lang: str = "en",
        download: bool = True,
    ) -> None:
        self.mode = choice(self, "mode", mode, ("train", "test", "val"))
        self.lang = choice(self, "lang", lang, _LANGUAGES)
        require_at_least(
            self, len(_MARKERS), src_dict_size=src_dict_size, trg_dict_size=trg_dict_size
        )
        self.data_file = locate(data_file, "wmt16/data", download)
        splits = list(dict.fromkeys(["train", self.mode]))
        step = 1 if self.lang == "en" else -1
        pairs = {
            split: [pair[::step] for pair in _pairs(text, f"{self.data_file}: {split}")]
            for split, text in zip(splits, _read_texts(self.data_file, *splits), strict=True)
        }
        sources, targets = zip(*pairs["train"], strict=True)
        super().__init__(
            pairs[self.mode], _commonest(sources, src_dict_size), _commonest(targets, trg_dict_size)
        )
        self.src_dict_size, self.trg_dict_size = len(self.src_dict), len(self.trg_dict)

    def get_dict(self, lang: str, reverse: bool = False) -> dict[Any, Any]:
        """The vocabulary of 'en' or 'de', from word to id or, if `reverse`, from id to word."""
        is_source = choice(self, "lang", lang, _LANGUAGES) == self.lang
        return _directed(self.src_dict if is_source else self.trg_dict, reverse)


def _read_texts(path: str, *names: str) -> list[str]:
    contents = zip(names, read_named(path, *names), strict=True)
    return [decode(content, f"{path}: {name}") for name, content in contents]


def _pairs(text: str, where: str) -> Iterator[list[list[str]]]:
    """The words on either side of each line's tab. The published files have a few other lines."""
    lines = filled_lines(text)
    odd = [number for number, line in lines if line.count("\t") != 1]
    if len(odd) == len(lines):
        raise ValueError(f"{where}: expected lines of two sentences with a tab between them")
    if odd:
        warnings.warn(
            f"{where}: left out {len(odd)} lines that are not two sentences with a tab between "
            f"them, such as lines {odd[:10]}",
            stacklevel=2,
        )
    for _, line in lines:
        if line.count("\t") == 1:
            yield [side.split() for side in line.split("\t")]


def _commonest(sentences: Iterable[list[str]], size: int) -> dict[str, int]:
    counts = Counter(word for words in sentences for word in words if word not in _MARKERS)
    words = [*_MARKERS, *(word for word, _ in counts.most_common())]
    return {word: index for index, word in enumerate(words[:size])}


def _directed(ids: dict[str, int], reverse: bool) -> dict[Any, Any]:
    return {index: word for word, index in ids.items()} if reverse else ids
