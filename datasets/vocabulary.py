"""Numbering words."""

from collections import Counter


def rank_words(counts: Counter[bytes | str], cutoff: int) -> dict[bytes | str, int]:
    """Ids for the words seen more than `cutoff` times, by count and then spelling, and '<unk>'.

    As in Paddle, words are bytes and markers are strings. Markers are kept however rare they are.
    """
    words = [word for word, count in counts.items() if count > cutoff or isinstance(word, str)]
    words.sort(key=lambda word: (-counts[word], word.encode() if isinstance(word, str) else word))
    return {word: index for index, word in enumerate([*words, "<unk>"])}


def ids_by_line(text: str, limit: int | None = None) -> dict[str, int]:
    """The ids in a dictionary file, where a word's id is its line's number from 0."""
    lines = text.rstrip().split("\n")[:limit]
    return {word.strip(): index for index, word in enumerate(lines)}
