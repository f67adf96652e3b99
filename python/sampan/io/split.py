"""Dividing a dataset into parts for training, validation and testing."""

import copy
import math
import numbers
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sampan.framework.random import draw_seed
from sampan.io.dataset import Indexable, Subset, check_indexable, classes_of


def random_split(
    dataset: Indexable,
    lengths: Sequence[float],
    generator: int | np.random.Generator | None = None,
    *,
    stratify: ArrayLike | bool | None = None,
    groups: ArrayLike | None = None,
    shuffle: bool = True,
    transforms: Sequence[Callable[..., Any] | None] | None = None,
) -> list[Subset]:
    """Disjoint subsets that cover `dataset`. `lengths` are counts, or fractions that add up to 1.

        train, valid = random_split(folder, [0.8, 0.2], stratify=True)

    `stratify` has each sample's class, or is True for the dataset's own labels, and each part gets
    its share of every class. `groups` has a value for each sample, such as its patient, and a group
    is never divided, so sizes are approximate. `shuffle=False` cuts in order, as for a time series.
    `generator`, a seed or a NumPy generator, fixes the parts; without one, `sampan.seed` does.
    `transforms` has one for each part, in place of the dataset's own `transform`.
    """
    check_indexable("random_split", dataset)
    sizes = _sizes(lengths, len(dataset))
    sources = [dataset] * len(sizes)
    if transforms is not None:
        if not isinstance(transforms, list | tuple) or len(transforms) != len(sizes):
            raise ValueError(
                f"random_split: expected a list of {len(sizes)} transforms, one a part"
            )
        sources = [_with_transform(dataset, transform) for transform in transforms]
    if not shuffle and generator is not None:
        raise ValueError("random_split: shuffle=False draws nothing, but got a generator")
    is_stratified = stratify is not None and stratify is not False
    labels = _own_labels(dataset) if stratify is True or not is_stratified else stratify
    if is_stratified and labels is None:
        raise ValueError(
            f"random_split: {type(dataset).__name__} has no list of classes in `targets` or "
            "`labels`; pass one for each sample as stratify"
        )
    order = np.arange(len(dataset))
    if shuffle:
        np.random.default_rng(draw_seed() if generator is None else generator).shuffle(order)
    strata = np.zeros(len(order), np.int64)
    if labels is not None:
        names, classes = _codes("stratify", labels, len(order))
        strata = classes[order] if is_stratified else strata

    if groups is not None:
        part_of = _deal_groups(
            _codes("groups", groups, len(order))[1][order], strata, sizes, shuffle
        )
    else:
        part_of = _deal_samples(strata, sizes)
    parts = [order[part_of == number] for number in range(len(sizes))]

    for number, part in enumerate(parts):
        if len(part) == 0:
            if lengths[number]:
                why = "groups" if groups is not None else "samples"
                raise ValueError(f"random_split: there are too few {why} to fill part {number}")
        elif labels is not None and (absent := np.delete(names, classes[part]).tolist()):
            if (known := classes_of(dataset)) and set(absent) <= set(range(len(known))):
                absent = [known[int(label)] for label in absent]
            warnings.warn(
                f"random_split: part {number} has no sample of {len(absent)} of the "
                f"{len(names)} classes, such as {absent[:10]}",
                stacklevel=2,
            )
    return [Subset(source, part.tolist()) for source, part in zip(sources, parts, strict=True)]


def _with_transform(dataset: Any, transform: Callable[..., Any] | None) -> Any:
    twin = copy.copy(dataset)
    if isinstance(dataset, Subset) and not hasattr(dataset, "transform"):
        twin.dataset = _with_transform(dataset.dataset, transform)
    elif hasattr(dataset, "transform"):
        twin.transform = transform
    else:
        raise TypeError(f"random_split: {type(dataset).__name__} has no `transform` to replace")
    return twin


def _sizes(lengths: Sequence[float], total: int) -> NDArray[np.int64]:
    if not hasattr(lengths, "__len__"):
        raise TypeError(f"random_split: expected lengths such as [0.8, 0.2], but got {lengths!r}")
    if all(length >= 0 for length in lengths):
        if all(isinstance(n, numbers.Integral) for n in lengths) and sum(lengths) == total:
            return np.array(lengths, np.int64)
        if math.isclose(sum(lengths), 1, rel_tol=1e-6):
            # The margin keeps 0.29 of 100 from rounding down to 28.
            sizes: NDArray[np.int64] = np.floor(
                np.array(lengths) / sum(lengths) * total + 1e-9
            ).astype(np.int64)
            sizes[np.flatnonzero(lengths)[: total - sizes.sum()]] += 1
            return sizes
    raise ValueError(
        f"random_split: expected counts that add up to {total}, the size of the dataset, or "
        f"fractions that add up to 1, but got {list(lengths)}"
    )


def _own_labels(dataset: Any) -> NDArray[Any] | None:
    """Each sample's class, if the dataset lists them, so that no sample need be read."""
    if isinstance(dataset, Subset):
        labels = _own_labels(dataset.dataset)
        return None if labels is None else labels[np.asarray(dataset.indices, np.int64)]
    for name in ("targets", "labels", "_labels"):
        labels = getattr(dataset, name, None)
        if isinstance(labels, list) and set(map(type, labels)) in ({int}, {str}):
            labels = np.array(labels)
        shapes = (len(dataset),), (len(dataset), 1)
        if (
            isinstance(labels, np.ndarray)
            and labels.shape in shapes
            and labels.dtype.kind in "biuU"
        ):
            return labels
    return None


def _codes(name: str, values: ArrayLike, total: int) -> tuple[NDArray[Any], NDArray[Any]]:
    array = np.asarray(values)
    if array.shape not in ((total,), (total, 1)):
        raise ValueError(
            f"random_split: expected {name} to have one value for each of the {total} samples, "
            f"but got the shape {list(array.shape)}"
        )
    return np.unique(array.ravel(), return_inverse=True)


def _deal_samples(strata: NDArray[Any], sizes: NDArray[Any]) -> NDArray[Any]:
    """The part of each sample. Each part in turn takes its share of what is left of each class."""
    left = np.bincount(strata)
    shares = np.zeros((len(left), len(sizes)), np.int64)
    for part in np.flatnonzero(sizes):
        taken, remainders = np.divmod(left * sizes[part], left.sum())
        taken[np.argsort(-remainders, kind="stable")[: sizes[part] - taken.sum()]] += 1
        shares[:, part] = taken
        left = left - taken
    part_of = np.empty(len(strata), np.int64)
    parts = np.tile(np.arange(len(sizes)), len(left))
    part_of[np.argsort(strata, kind="stable")] = np.repeat(parts, shares.ravel())
    return part_of


def _deal_groups(
    groups: NDArray[Any], strata: NDArray[Any], sizes: NDArray[Any], shuffle: bool
) -> NDArray[Any]:
    """The part of each sample, with every group whole."""
    counts = np.bincount(groups)
    members = np.split(strata[np.argsort(groups, kind="stable")], np.cumsum(counts)[:-1])
    turns = np.argsort(np.unique(groups, return_index=True)[1])
    totals = np.bincount(strata)
    wanted = np.outer(sizes / len(groups), totals)
    if shuffle:
        # Groups too large to correct for later go first. The rest keep their random order.
        is_large = counts[turns] * 4 > sizes[sizes > 0].min()
        turns = turns[np.argsort(-counts[turns] * is_large, kind="stable")]
    part_of = np.empty(len(counts), np.int64)
    empty = np.flatnonzero(sizes).tolist()
    open_parts = np.flatnonzero(sizes)
    for turn, group in enumerate(turns):
        held = np.bincount(members[group], minlength=len(totals))
        choices = np.array(empty) if len(empty) >= len(turns) - turn else open_parts
        room = wanted[choices] @ held
        if shuffle:
            # Room relative to a part's size gives small parts their turn among the large groups.
            fits = room >= held @ held / 2
            part = choices[np.argmax(room / sizes[choices] * fits if fits.any() else room)]
        else:
            part = choices[np.argmax(np.append(room[:-1] >= held @ held / 2, True))]
            if len(totals) == 1:
                open_parts = open_parts[open_parts >= part]
        wanted[part] -= held
        part_of[group] = part
        empty = [number for number in empty if number != part]
    return part_of.take(groups)
