"""Where a trained model goes wrong."""

from __future__ import annotations

import contextlib
import heapq
import math
import numbers
import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sampan.display.plots import plot_confusion_matrix
from sampan.display.sources import path_of, private_copy, transform_of
from sampan.display.tiles import Tile, as_pixels, class_name, draw_tiles, is_image
from sampan.hapi.accumulation import total_of
from sampan.hapi.batches import as_batches, class_names, count_samples, require_same_classes
from sampan.hapi.objective import apply_losses, arguments_for, as_losses
from sampan.hapi.splitting import Batch
from sampan.hapi.tracing import evaluating, map_tensors, tensors_in
from sampan.hapi.verdicts import Verdicts, dense_classes
from sampan.io import BatchSampler, DataLoader
from sampan.io.sampler import check_count
from sampan.runtime import step
from sampan.tensor.manipulation import stack

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from sampan.hapi.model import Model

_PICTURE_SIDE = 320


class Sample(NamedTuple):
    """`index` is the dataset's, or the position in a stream. What does not apply is None.

    `label` and `prediction` are class names if there are any, and `confidence` is the predicted
    class's probability.
    """

    index: Any
    loss: float
    label: Any
    prediction: Any
    confidence: float | None
    path: str | None


def _with_indices(batches: Any) -> Iterator[tuple[Any, list[Any] | None]]:
    """Yield each batch with the dataset's indices of its rows, if it has any."""
    if not isinstance(batches, DataLoader):
        yield from ((batch, None) for batch in batches)
        return
    with contextlib.closing(private_copy(batches)) as loader:
        if isinstance(loader.batch_sampler, BatchSampler):
            loader.batch_sampler.drop_last = False
        epoch = iter(loader)
        for batch in epoch:
            if (indices := epoch.indices) is not None:
                bad = {sample.row for sample in loader.skipped}
                rows = enumerate(indices, loader._progress.samples - len(indices))
                indices = [index for row, index in rows if row not in bad]
            if indices != []:
                yield batch, indices


def _losses_of(loss: Any, outputs: Any, batch: Batch, count: int) -> NDArray[np.float64]:
    """The loss of each sample as a batch of its own, which suits any loss."""

    def alone(row: int) -> Any:
        own_outputs, labels = map_tensors(
            lambda tensor: tensor[row : row + 1] if tensor.shape[:1] == [count] else tensor,
            (outputs, batch.labels),
        )
        parts = as_losses(apply_losses(loss, own_outputs, batch._replace(labels=labels)), 1)
        return total_of([part for part in parts if part.counts])

    return stack([alone(row) for row in range(count)]).numpy().astype(np.float64)


def _scores_and_labels(loss: Any, outputs: Any, batch: Batch) -> list[NDArray[Any]]:
    """The first loss's output and label, or nothing if it has no label."""
    scores, labels = outputs, batch.labels
    if isinstance(loss, Mapping):
        scores, *labels = arguments_for(None, next(iter(loss)), outputs, batch)
    scores = scores.get("logits", scores) if isinstance(scores, Mapping) else scores
    scores = [tensor for tensor in tensors_in(scores) if tensor.ndim]
    labels = tensors_in(labels)
    return [scores[0].numpy(), labels[0].numpy()] if scores and labels else []


def _severity(loss: float) -> float:
    return math.inf if math.isnan(loss) else loss


class Interpretation:
    """Each sample's loss, label, prediction and file, from one pass over `data`.

        report = Interpretation(model, validation_set)
        report.plot_confusion_matrix()
        report.plot_worst(12)

    `samples` has them in the dataset's order. A loss is the prepared loss of that sample
    alone. Of the images, only small copies of the `pictures` worst are kept.
    """

    def __init__(
        self,
        model: Model,
        data: Any,
        batch_size: int | None = None,
        num_workers: int = 0,
        pictures: int = 64,
    ) -> None:
        check_count("interpret", "pictures", pictures, least=0)
        if model.loss is None:
            raise RuntimeError("interpret: samples are ranked by loss; pass one to Model.prepare")
        is_dataset = not isinstance(data, DataLoader | list) and hasattr(data, "__getitem__")
        size = (32 if is_dataset else 1) if batch_size is None else batch_size
        batches = as_batches(data, model.network, batch_size=size, num_workers=num_workers)
        require_same_classes(model, batches)
        self.classes = class_names(model) or class_names(batches)
        dataset = batches.dataset if isinstance(batches, DataLoader) else None
        self._pictures = pictures
        # A heap of the severity, the negated position in the pass, and the tiles.
        self._kept: list[tuple[float, int, list[Tile]]] = []
        verdicts = Verdicts()
        with evaluating(model.network):
            losses, is_indexed = self._run(model, batches, dataset, verdicts)
        if not losses:
            raise ValueError("interpret: the data gave no batches")
        self._matrix = verdicts.matrix()
        columns = {name: column.tolist() for name, column in verdicts.columns().items()}
        if self.classes and "confidence" in columns:
            for name in ("label", "prediction"):
                columns[name] = [class_name(self.classes, label) for label in columns[name]]
        are_numbers = all(isinstance(index, int) for index in losses)
        paths = [path_of(dataset, n) if is_indexed and are_numbers else None for n in losses]
        absent = [None] * len(losses)
        found = (columns.get(name, absent) for name in ("label", "prediction", "confidence"))
        self._as_read = list(map(Sample, losses, losses.values(), *found, paths))
        self.samples = sorted(self._as_read) if are_numbers else self._as_read

    def _run(
        self, model: Model, batches: Any, dataset: Any, verdicts: Verdicts
    ) -> tuple[dict[Any, float], bool]:
        """Return the loss by index, and whether the indices are the dataset's."""
        split = model._splitter.for_loss(model.loss, [m.output for m in model._steps.measures])
        losses: dict[Any, float] = {}
        indices = None
        for items, indices in _with_indices(batches):
            batch = split(items)
            inputs = tensors_in([batch.args, batch.kwargs])
            count = count_samples(inputs)
            if indices is not None and len(indices) != count:
                raise ValueError(
                    f"interpret: {len(indices)} samples made a batch of {count} rows, so rows "
                    "cannot be traced to samples; use a collate_fn that keeps a row for each"
                )
            with step():
                outputs = model.network(*batch.args, **batch.kwargs)
            values = _losses_of(model.loss, outputs, batch, count).tolist()
            pair = _scores_and_labels(model.loss, outputs, batch)
            images = [tensor for tensor in inputs if tensor.ndim > 2 and is_image(tensor.shape[1:])]
            fresh = []
            for row, index in enumerate(indices or range(len(losses), len(losses) + count)):
                index = int(index) if isinstance(index, numbers.Integral) else index
                # A sampler may give a sample twice.
                if index in losses:
                    continue
                fresh.append(row)
                losses[index] = values[row]
                rank = _severity(values[row]), -len(losses)
                if images and self._has_room_for(rank):
                    transform = transform_of(dataset, index if isinstance(index, int) else 0)
                    own = [array[row : row + 1] for array in pair]
                    self._keep(rank, as_pixels(images[0][row].numpy(), transform), own)
            if fresh and pair and all(array.shape[:1] == (count,) for array in pair):
                verdicts.add(pair[0][fresh], pair[1][fresh])
        return losses, indices is not None

    def _has_room_for(self, rank: tuple[float, int]) -> bool:
        return len(self._kept) < self._pictures or any(kept[:2] < rank for kept in self._kept[:1])

    def _keep(self, rank: tuple[float, int], pixels: NDArray[Any], pair: list[Any]) -> None:
        stride = math.ceil(max(pixels.shape) / _PICTURE_SIDE)
        small = pixels[::stride, ::stride].copy()
        tiles = [Tile(small)]
        if pair and (dense := dense_classes(*pair)) and dense[0].shape[1:] == pixels.shape[:2]:
            masks = zip(("true", "predicted"), dense[:2], strict=True)
            tiles = [Tile(small, n, mask=m[0, ::stride, ::stride].copy()) for n, m in masks]
        push = heapq.heappush if len(self._kept) < self._pictures else heapq.heapreplace
        push(self._kept, (*rank, tiles))

    def __repr__(self) -> str:
        loss = np.mean([sample.loss for sample in self.samples])
        return f"Interpretation({len(self.samples)} samples, mean loss {loss:.4f})"

    def worst(self, k: int = 12) -> list[Sample]:
        """Return the `k` samples with the highest losses, the worst first."""
        check_count("worst", "k", k)
        return heapq.nlargest(k, self._as_read, key=lambda sample: _severity(sample.loss))

    def plot_worst(self, k: int = 12, columns: int = 6) -> Figure:
        """Draw those samples, with wrong predictions in red, and return the figure."""
        check_count("plot_worst", "columns", columns)
        worst = self.worst(k)
        if not self._kept and self._pictures:
            raise ValueError("plot_worst: the inputs are not images; `worst` lists the samples")
        if len(worst) > len(self._kept):
            raise ValueError(
                f"plot_worst: only {self._pictures} were kept; interpret with pictures={k}"
            )
        tiles = []
        for sample, (*_, own) in zip(worst, sorted(self._kept, reverse=True), strict=False):
            is_wrong = sample.confidence is not None and sample.label != sample.prediction
            source = os.path.basename(sample.path) if sample.path else f"sample {sample.index}"
            note = f"loss {sample.loss:.3g}\n{source}"
            for tile in own:
                caption = tile.caption or _caption(sample)
                tiles.append(Tile(tile.pixels, caption, is_wrong, tile.mask, note=note))
        return draw_tiles(tiles, self.classes, columns)

    def confusion_matrix(self) -> NDArray[np.int64]:
        """Return counts with a row for each true class, of samples or of pixels in segmentation."""
        if self._matrix is None:
            raise ValueError("confusion_matrix: the outputs and labels do not give one class each")
        return self._matrix.copy()

    def plot_confusion_matrix(self, normalize: bool = False) -> Figure:
        """Draw those counts, or with `normalize` their shares of each row; return the figure."""
        matrix = self.confusion_matrix()
        names = [class_name(self.classes, label) for label in range(len(matrix))]
        return plot_confusion_matrix(matrix, names, normalize)

    def most_confused(self, k: int = 10) -> list[tuple[Any, Any, int]]:
        """Return the `k` most frequent mistakes, as true class, predicted class and count."""
        check_count("most_confused", "k", k)
        matrix = self.confusion_matrix()
        np.fill_diagonal(matrix, 0)
        pairs = sorted(np.argwhere(matrix).tolist(), key=lambda pair: -matrix[*pair])[:k]
        names = [class_name(self.classes, n) if self.classes else n for n in range(len(matrix))]
        return [(names[true], names[given], int(matrix[true, given])) for true, given in pairs]

    def to_pandas(self) -> Any:
        """Return `samples` as a DataFrame, by index."""
        import pandas

        return pandas.DataFrame(self.samples).set_index("index")


def _caption(sample: Sample) -> str:
    if sample.confidence is not None:
        return f"{sample.prediction} {sample.confidence:.0%}\ntrue: {sample.label}"
    return "" if sample.label is None else f"{sample.prediction:.4g}\ntrue: {sample.label:.4g}"
