"""The bases of image datasets. With built-in transforms, they read whole batches in C++ threads."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from sampan import _engine
from sampan.datasets.image_cache import ImageCache
from sampan.datasets.packed import PackedPaths
from sampan.framework.dtype import get_default_dtype
from sampan.io import Dataset
from sampan.io.batch_path import BatchReader
from sampan.io.shelf import Shelf
from sampan.vision.image import get_image_backend, load_image, read_image

Transform = Callable[[Any], Any]
# From a batch's indices to a source of its images, and their indices there.
_Locate = Callable[[NDArray[Any]], tuple[_engine.ImageSource, NDArray[Any]]]


class _Images(Dataset):
    """`transform` gets a PIL image or, with the backend 'cv2', an array."""

    _labels: NDArray[Any] | None
    # With 'cv2': whether the array is float32, and whether the result is cast to `dtype`.
    _starts_as_floats = False
    _ends_as_floats = False

    def __init__(self, transform: Transform | None, backend: str | None) -> None:
        name = type(self).__name__
        backend = backend or get_image_backend()
        if backend not in ("pil", "cv2"):
            raise ValueError(f"{name}: expected backend 'pil' or 'cv2', but got {backend!r}")
        if transform is not None and not callable(transform):
            raise TypeError(
                f"{name}: expected a callable transform, such as Compose([...]), "
                f"but got {type(transform).__name__}"
            )
        self.transform = transform
        self.backend = backend
        self.dtype = get_default_dtype()

    def _for_backend(self, pixels: NDArray[Any]) -> Any:
        if self.backend == "cv2":
            return pixels.astype(np.float32 if self._starts_as_floats else np.uint8)
        from PIL import Image

        return Image.fromarray(pixels.astype(np.uint8, copy=False))

    def _transformed(self, image: Any) -> Any:
        return self._cast(image if self.transform is None else self.transform(image))

    def _cast(self, image: Any) -> Any:
        return image.astype(self.dtype) if self.backend == "cv2" and self._ends_as_floats else image

    def _reader_over(
        self,
        locate: _Locate,
        channels: int,
        shelf: Shelf | None,
        pixels: NDArray[np.uint8] | None = None,
    ) -> BatchReader | None:
        """`pixels` are all the images as [N, H, W, C], if they are in memory."""
        from sampan.vision.transforms.chain import native_chain

        as_floats = self.backend == "cv2" and self._starts_as_floats
        chain = native_chain(self.transform, "array" if as_floats else "pil", channels)
        if chain is None:
            return None
        pipeline = _engine.Pipeline(*chain, as_floats)
        run = pipeline.run
        if shelf is not None:
            on_gpu = _engine.GpuPipeline(pipeline)
            run = on_gpu.run
            if (
                pixels is not None
                and self._labels is not None
                and on_gpu.can_gather(pixels.shape)
                and (held := shelf.hold([pixels, self._labels]))
            ):
                images, *labels = held
                return lambda indices, seed, positions: [
                    self._cast(on_gpu.gather(images, indices, seed, positions)),
                    *_engine.batch_rows(labels, indices),
                ]

        def read(indices: NDArray[Any], seed: int, positions: NDArray[Any]) -> list[Any]:
            images = self._cast(run(*locate(indices), seed, positions))
            return [images] if self._labels is None else [images, self._labels.take(indices, 0)]

        return read


class ArrayImages(_Images):
    """Pairs of an image and a label, from `pixels` [N, H, W] or [N, H, W, 3] of 0 to 255."""

    _labels: NDArray[Any]
    _ends_as_floats = True

    def __init__(
        self,
        pixels: NDArray[Any],
        labels: NDArray[Any],
        transform: Transform | None = None,
        backend: str | None = None,
    ) -> None:
        super().__init__(transform, backend)
        self._pixels = np.ascontiguousarray(pixels)
        self._labels = labels

    def __len__(self) -> int:
        return len(self._labels)

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        image = self._transformed(self._for_backend(self._pixels[index]))
        return image, np.array(self._labels[index])

    def _batch_reader(self, shelf: Shelf | None) -> BatchReader | None:
        pixels = self._pixels
        if pixels.shape[3:] not in ((), (3,)):
            return None
        channels = 1 if pixels.ndim == 3 else 3
        if pixels.dtype == np.uint8 and pixels.flags.c_contiguous:
            return self._reader_over(
                lambda indices: (_engine.array_source(pixels), indices),
                channels,
                shelf,
                pixels.reshape(*pixels.shape[:3], channels),
            )

        def gathered(indices: NDArray[Any]) -> tuple[_engine.ImageSource, NDArray[Any]]:
            return _engine.array_source(pixels[indices].astype(np.uint8)), np.arange(len(indices))

        keeps_fractions = self.backend == "cv2" and self._starts_as_floats
        return None if keeps_fractions else self._reader_over(gathered, channels, shelf)


class FileImages(_Images):
    """Pairs of an image file and a label, or without `labels` lists of one image.

    `loader` reads a path. The default gives an upright RGB image.
    """

    def __init__(
        self,
        paths: Iterable[str | os.PathLike[str]],
        labels: NDArray[Any] | None,
        transform: Transform | None = None,
        loader: Callable[[str], Any] | None = None,
        backend: str | None = None,
    ) -> None:
        super().__init__(transform, backend)
        if loader is not None and not callable(loader):
            raise TypeError(
                f"{type(self).__name__}: expected a callable loader, but got {loader!r}"
            )
        self.loader = loader or load_image
        self._set_files(paths, labels)

    def _set_files(
        self, paths: Iterable[str | os.PathLike[str]], labels: NDArray[Any] | None
    ) -> None:
        self.paths = paths if isinstance(paths, PackedPaths) else PackedPaths(paths)
        self._labels = labels
        self._cache: ImageCache | None = None

    def cache(self, short_side: int = 256, path: str | os.PathLike[str] | None = None) -> Self:
        """From now on, read decoded images from one memory-mapped file, and return this dataset.

        Larger images are shrunk to `short_side`, so transforms see fewer pixels. The file is built
        now, unless it is there and no source file has changed.
        """
        if self.loader is not load_image:
            raise ValueError("cache: it holds what the default loader reads, but `loader` is set")
        from sampan.datasets.annotated import transform_steps
        from sampan.vision.transforms import CenterCrop

        first = transform_steps(self.transform)[:1]
        if first and isinstance(first[0], CenterCrop) and np.max(first[0].size) > short_side:
            raise ValueError(
                f"cache: images shrunk to {short_side} px are too small for {first[0]}; "
                "raise short_side"
            )
        self._cache = ImageCache(self.paths, short_side, path)
        return self

    def __len__(self) -> int:
        return len(self.paths)

    def _load(self, index: int, path: str) -> Any:
        if self.loader is not load_image:
            return self.loader(path)
        pixels = None if self._cache is None else self._cache.pixels(index)
        return self._for_backend(read_image(path) if pixels is None else pixels)

    def __getitem__(self, index: int) -> Any:
        path = self.paths[index]
        where = f"{type(self).__name__}: sample {index} is the file {path!r}"
        try:
            image = self._transformed(self._load(index, path))
        except (IndexError, StopIteration) as error:
            # `for sample in dataset` would take either of these for the end of the data.
            raise RuntimeError(f"{where}: {error!r}") from error
        except Exception as error:
            error.add_note(where)
            raise
        if self._labels is None:
            return [image]
        label = self._labels[index]
        return image, label.item() if label.ndim == 0 and label.dtype.kind == "i" else label.copy()

    def _batch_reader(self, shelf: Shelf | None) -> BatchReader | None:
        if self.loader is not load_image:
            return None
        if self._cache is not None:
            source = self._cache.source()
        else:
            source = _engine.file_source(self.paths.data, self.paths.offsets, read_image)
        return self._reader_over(lambda indices: (source, indices), 3, shelf)
