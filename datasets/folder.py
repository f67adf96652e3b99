"""A dataset of files that are labelled by the folder they are in."""

import os
import unicodedata
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from sampan.datasets.images import load_image
from sampan.io import Dataset

_EXTENSIONS = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")
_OTHER_PICTURES = (".avif", ".gif", ".heic", ".heif", ".jfif", ".jp2", ".jpe", ".jxl")
# What systems and archivers leave behind without a leading dot.
_HIDDEN = frozenset(
    {
        "$recycle.bin",
        "@eadir",
        "__macosx",
        "__pycache__",
        "desktop.ini",
        "lost+found",
        "system volume information",
        "thumbs.db",
    }
)


class DatasetFolder(Dataset):
    """Pairs of an image and a class index, from `root/<class>/**/<file>`.

    Classes and files are sorted by Unicode code point, on any system, and hidden ones are left out.
    `loader` reads a path; the default gives an upright RGB image. A file is a sample if it has one
    of `extensions`, in any case, and `is_valid_file` accepts its path. With neither given, the
    extensions are those of common images. `ignored` counts the other files by extension.
    """

    def __init__(
        self,
        root: str | os.PathLike[str],
        loader: Callable[[str], Any] | None = None,
        extensions: str | Sequence[str] | None = None,
        transform: Callable[[Any], Any] | None = None,
        is_valid_file: Callable[[str], bool] | None = None,
    ) -> None:
        functions = {"loader": loader, "transform": transform, "is_valid_file": is_valid_file}
        for name, function in functions.items():
            if function is not None and not callable(function):
                raise TypeError(
                    f"DatasetFolder: expected a callable {name}, but got {type(function).__name__}"
                )
        unfiltered = extensions is None and is_valid_file is None
        if unfiltered:
            extensions = _EXTENSIONS
        elif isinstance(extensions, str):
            extensions = [extensions]
        self.root = os.path.expanduser(os.fsdecode(root))
        self.loader = loader or load_image
        self.extensions = None if extensions is None else tuple(map(str.lower, extensions))
        self.transform = transform
        self.classes: list[str] = []
        self.samples: list[tuple[str, int]] = []
        self.ignored: Counter[str] = Counter()
        self._scan(is_valid_file)
        self.class_to_idx = {name: index for index, name in enumerate(self.classes)}
        self.targets = [target for _, target in self.samples]

        if not self.samples:
            raise RuntimeError(
                f"DatasetFolder: expected {self.root!r} to hold a folder for each class, with "
                f"files ending in {self.extensions or 'anything'}, but found no samples "
                f"(class folders: {len(self.classes)}, ignored files: {dict(self.ignored)})"
            )
        pictures = {
            extension: count
            for extension, count in self.ignored.items()
            if extension in _EXTENSIONS + _OTHER_PICTURES
        }
        if unfiltered and pictures:
            warnings.warn(
                f"DatasetFolder: left out pictures in {self.root!r} that are outside the class "
                f"folders or have other extensions: {pictures}",
                stacklevel=2,
            )

    def _scan(self, is_valid_file: Callable[[str], bool] | None) -> None:
        loose_files, folders = _list(self.root)
        self.ignored.update(map(_extension, loose_files))
        for target, folder in enumerate(folders):
            self.classes.append(os.path.basename(folder))
            for path in _walk(folder, (os.path.realpath(self.root),)):
                named = self.extensions is None or path.lower().endswith(self.extensions)
                if named and (is_valid_file is None or is_valid_file(path)):
                    self.samples.append((path, target))
                else:
                    self.ignored[_extension(path)] += 1

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> tuple[Any, int]:
        path, target = self.samples[index]
        try:
            sample = self.loader(path)
            return sample if self.transform is None else self.transform(sample), target
        except (IndexError, StopIteration) as error:
            # `for sample in dataset` would take either of these for the end of the data.
            raise RuntimeError(f"DatasetFolder: sample {index}, {path!r}: {error!r}") from error
        except Exception as error:
            error.add_note(f"DatasetFolder: sample {index} is the file {path!r}")
            raise


def _extension(path: str) -> str:
    return os.path.splitext(path)[1].lower()


def _order(entry: os.DirEntry[str]) -> tuple[str, str]:
    # The locale decides how a name is decoded, and macOS decomposes its accents.
    name = os.fsencode(entry.name).decode("utf-8", "surrogateescape")
    return unicodedata.normalize("NFC", name), name


def _list(folder: str) -> tuple[list[str], list[str]]:
    """The paths of the visible files and of the visible folders in `folder`, each in order."""
    files: list[str] = []
    folders: list[str] = []
    for entry in sorted(os.scandir(folder), key=_order):
        if not entry.name.startswith(".") and entry.name.lower() not in _HIDDEN:
            (folders if entry.is_dir() else files).append(entry.path)
    return files, folders


def _walk(folder: str, ancestors: tuple[str, ...]) -> Iterator[str]:
    """The visible files below `folder`, following links except those that lead back up."""
    real = os.path.realpath(folder)
    if real not in ancestors:
        files, folders = _list(folder)
        yield from files
        for child in folders:
            yield from _walk(child, (*ancestors, real))
