"""The Penn Treebank as Tomas Mikolov prepared it for language models."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sampan.datasets.archives import read_named
from sampan.datasets.arguments import AnyPath, choice, require_at_least
from sampan.datasets.download import locate
from sampan.datasets.vocabulary import rank_words
from sampan.io import Dataset


class Imikolov(Dataset):
    """Word ids of the 'train', 'valid' or 'test' sentences, each between '<s>' and '<e>'.

    An 'NGRAM' item is `window_size` successive ids, each 0-D. A 'SEQ' item is a sentence without
    its last id and the same without its first; a positive `window_size` leaves out longer ones.
    `word_idx` numbers the words, as bytes, that occur more than `min_word_freq` times in 'train'
    and 'valid' together.
    """

    def __init__(
        self,
        data_file: AnyPath | None = None,
        data_type: str = "NGRAM",
        window_size: int = -1,
        mode: str = "train",
        min_word_freq: int = 50,
        download: bool = True,
    ) -> None:
        self.data_type = choice(self, "data_type", data_type, ("NGRAM", "SEQ"))
        self.mode = choice(self, "mode", mode, ("train", "valid", "test"))
        if self.data_type == "NGRAM":
            require_at_least(self, 1, window_size=window_size)
        self.window_size = window_size
        self.min_word_freq = min_word_freq
        self.data_file = locate(data_file, "imikolov/data", download)
        names = [f"data/ptb.{split}.txt" for split in ("train", "valid", self.mode)]
        train, valid, chosen = map(_sentences, read_named(self.data_file, *names))
        counts = Counter(word for sentence in train + valid for word in sentence)
        self.word_idx = rank_words(counts, min_word_freq)

        unknown = self.word_idx["<unk>"]
        self.data: list[Sequence[Any]] = []
        for sentence in chosen:
            ids = tuple(self.word_idx.get(word, unknown) for word in sentence)
            if self.data_type == "NGRAM":
                starts = range(len(ids) - window_size + 1)
                self.data += [ids[start : start + window_size] for start in starts]
            elif window_size <= 0 or len(ids) - 1 <= window_size:
                self.data.append((ids[:-1], ids[1:]))

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, index: int) -> tuple[NDArray[np.int64], ...]:
        return tuple(np.array(field, np.int64) for field in self.data[index])


def _sentences(content: bytes) -> list[list[bytes | str]]:
    lines = content.removeprefix("\ufeff".encode()).splitlines()
    return [["<s>", *words, "<e>"] for words in map(bytes.split, lines) if words]
