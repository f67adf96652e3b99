"""Film reviews from IMDb, labelled by sentiment."""

import string
from collections import Counter

import numpy as np
from numpy.typing import NDArray

from sampan.datasets.archives import read_members
from sampan.datasets.arguments import AnyPath, choice
from sampan.datasets.download import locate
from sampan.datasets.vocabulary import rank_words
from sampan.io import Dataset

_PUNCTUATION = string.punctuation.encode()


def _words(review: bytes) -> list[bytes]:
    return review.translate(None, _PUNCTUATION).lower().split()


class Imdb(Dataset):
    """25,000 'train' and 25,000 'test' pairs of word ids [L] and a label [1], 0 being positive.

    `word_idx` numbers the words that occur more than `cutoff` times in the two splits together.
    Its keys are bytes, except for the last, '<unk>'.
    """

    def __init__(
        self,
        data_file: AnyPath | None = None,
        mode: str = "train",
        cutoff: int = 150,
        download: bool = True,
    ) -> None:
        self.mode = choice(self, "mode", mode, ("train", "test"))
        self.data_file = locate(data_file, "imdb/data", download)
        counts: Counter[bytes | str] = Counter()
        reviews: dict[str, list[bytes]] = {"pos": [], "neg": []}
        for name, review in read_members(self.data_file, r"(train|test)/(pos|neg)/[^/]+\.txt"):
            counts.update(_words(review))
            split, sentiment = name.split("/")[-3:-1]
            if split == self.mode:
                reviews[sentiment].append(review)
        if not any(reviews.values()):
            raise ValueError(
                f"{self.data_file}: expected reviews in aclImdb/{self.mode}/pos and neg, "
                "but found none"
            )
        self.word_idx = rank_words(counts, cutoff)
        unknown = self.word_idx["<unk>"]
        self.docs = [
            [self.word_idx.get(word, unknown) for word in _words(review)]
            for review in reviews["pos"] + reviews["neg"]
        ]
        self.labels = [0] * len(reviews["pos"]) + [1] * len(reviews["neg"])

    def __len__(self) -> int:
        return len(self.docs)

    def __getitem__(self, index: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        return np.array(self.docs[index], np.int64), np.array([self.labels[index]], np.int64)
