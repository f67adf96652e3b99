"""The test set of CoNLL-2005: semantic roles in the Wall Street Journal."""

import gzip
import io
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import IO, cast

import numpy as np
from numpy.typing import NDArray

from sampan.datasets.archives import read_named
from sampan.datasets.arguments import AnyPath
from sampan.datasets.download import locate
from sampan.datasets.text_files import decode, read_limited, read_text
from sampan.datasets.vocabulary import ids_by_line
from sampan.io import Dataset

_MEMBERS = ("test.wsj/words/test.wsj.words.gz", "test.wsj/props/test.wsj.props.gz")
_BRACKET = re.compile(r"(?:\(([^*()]+))?\*(\))?")
_UNKNOWN_WORD = 0


class Conll05st(Dataset):
    """An item for each predicate of each sentence: nine int64 arrays of the sentence's length.

    They are the words; the five words from two before the predicate to two after it, each
    repeated; the predicate, repeated; a mark on those five words; and the BIO labels.
    """

    def __init__(
        self,
        data_file: AnyPath | None = None,
        word_dict_file: AnyPath | None = None,
        verb_dict_file: AnyPath | None = None,
        target_dict_file: AnyPath | None = None,
        emb_file: AnyPath | None = None,
        download: bool = True,
    ) -> None:
        self.data_file = locate(data_file, "conll05st/data", download)
        self.word_dict_file = locate(word_dict_file, "conll05st/words", download)
        self.verb_dict_file = locate(verb_dict_file, "conll05st/verbs", download)
        self.target_dict_file = locate(target_dict_file, "conll05st/targets", download)
        self.emb_file = locate(emb_file, "conll05st/embedding", download)
        self.word_dict = ids_by_line(read_text(self.word_dict_file))
        self.predicate_dict = ids_by_line(read_text(self.verb_dict_file))
        targets = read_text(self.target_dict_file).split()
        roles = sorted({target[2:] for target in targets if target.startswith(("B-", "I-"))})
        labels = [f"{part}-{role}" for role in roles for part in "BI"]
        self.label_dict = {label: index for index, label in enumerate([*labels, "O"])}

        self.sentences: list[list[str]] = []
        self.predicates: list[str] = []
        self.labels: list[list[str]] = []
        for where, words, (lemmas, *columns) in _sentences(self.data_file):
            predicates = [lemma for lemma in lemmas if lemma != "-"]
            if len(predicates) < len(columns):
                raise ValueError(f"{where}: there are more columns of roles than predicates")
            for predicate, column in zip(predicates, columns, strict=False):
                self.sentences.append(words)
                self.predicates.append(predicate)
                self.labels.append(_bio_labels(where, column))

    def __len__(self) -> int:
        return len(self.sentences)

    def __getitem__(self, index: int) -> tuple[NDArray[np.int64], ...]:
        words, predicate, labels = self.sentences[index], self.predicates[index], self.labels[index]
        unknown = sorted(set(labels) - self.label_dict.keys())
        unknown += [] if predicate in self.predicate_dict else [predicate]
        if unknown or "B-V" not in labels:
            problem = f"the dictionaries lack {unknown}" if unknown else "no word has the role V"
            raise ValueError(f"Conll05st: in sample {index}, {problem}")
        padded = ["bos", "bos", *words, "eos", "eos"]
        ids = [self.word_dict.get(word, _UNKNOWN_WORD) for word in padded]
        verb = labels.index("B-V")
        repeated = [*ids[verb : verb + 5], self.predicate_dict[predicate]]
        fields = [
            ids[2:-2],
            *([value] * len(words) for value in repeated),
            [abs(place - verb) <= 2 for place in range(len(words))],
            [self.label_dict[label] for label in labels],
        ]
        return tuple(np.array(field, np.int64) for field in fields)

    def get_dict(self) -> tuple[dict[str, int], dict[str, int], dict[str, int]]:
        """The ids of words, of predicates and of labels."""
        return self.word_dict, self.predicate_dict, self.label_dict

    def get_embedding(self) -> str:
        """The path of the word embeddings."""
        return self.emb_file


def _sentences(path: str) -> Iterator[tuple[str, list[str], list[tuple[str, ...]]]]:
    """Each sentence's place, its words, and its columns in the file of propositions."""
    files = []
    for name, packed in zip(_MEMBERS, read_named(path, *_MEMBERS), strict=True):
        with gzip.open(io.BytesIO(packed)) as file:
            content = read_limited(cast(IO[bytes], file), f"{path}: {name}")
        files.append([line.split() for line in decode(content, f"{path}: {name}").split("\n")])
    lines = enumerate(itertools.zip_longest(*files, fillvalue=[]), 1)
    for filled, group in itertools.groupby(lines, key=lambda line: any(line[1])):
        if filled:
            numbers, pairs = zip(*group, strict=True)
            where = f"{path}: the sentence at line {numbers[0]}"
            words, rows = zip(*pairs, strict=True)
            if not all(words + rows) or len(set(map(len, rows))) > 1:
                raise ValueError(f"{where}: its words and its propositions do not line up")
            yield where, [" ".join(word) for word in words], list(zip(*rows, strict=True))


def _bio_labels(where: str, brackets: Sequence[str]) -> list[str]:
    """From '(A0*', '*', '*)' and '*' to 'B-A0', 'I-A0', 'I-A0' and 'O'."""
    labels = []
    role = None
    for bracket in brackets:
        match = _BRACKET.fullmatch(bracket)
        if match is None:
            raise ValueError(f"{where}: expected a role such as '(A0*', but found {bracket!r}")
        role = match[1] or role
        labels.append("O" if role is None else f"{'B' if match[1] else 'I'}-{role}")
        role = None if match[2] else role
    return labels
