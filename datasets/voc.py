"""Pascal VOC: its segmentation masks, and boxes in its layout."""

import os
from collections.abc import Callable, Sequence
from typing import Any
from xml.etree import ElementTree

import numpy as np

import sampan
from sampan.datasets.annotated import (
    Detection,
    Scene,
    naming_sample,
    require_key,
    transform_steps,
)
from sampan.datasets.archives import unpack
from sampan.datasets.arguments import AnyPath, choice, require_callable
from sampan.datasets.classes import class_list, indices_by_name, name_key
from sampan.datasets.download import locate
from sampan.datasets.folder import IMAGE_EXTENSIONS
from sampan.datasets.listing import extension, list_folder
from sampan.datasets.text_files import filled_lines, read_text
from sampan.io import Dataset

_SEGMENTATION_LISTS = {"train": "train", "valid": "val", "test": "val", "trainval": "trainval"}
_CORNERS = ("xmin", "ymin", "xmax", "ymax")


class VOC2012(Dataset):
    """Pairs of an RGB image and a mask of class indices, in which 255 marks borders.

    'train' and 'trainval' are VOC's lists of those names. 'valid' and 'test' are both its val,
    since the labels of its test set are not public.

    `transform` gets the image, or (image, mask) if it has `keys=("image", "mask")`.
    With `backend='cv2'` both are arrays of the default float dtype.
    """

    def __init__(
        self,
        data_file: AnyPath | None = None,
        mode: str = "train",
        transform: Callable[[Any], Any] | None = None,
        download: bool = True,
        backend: str | None = None,
    ) -> None:
        self.mode = choice(self, "mode", mode, _SEGMENTATION_LISTS)
        backend = backend or sampan.vision.get_image_backend()
        self.backend = choice(self, "backend", backend, ("pil", "cv2"))
        require_callable(self, transform=transform)
        self.transform = transform
        self.dtype = sampan.get_default_dtype()
        self.data_file = locate(data_file, "voc2012/data", download)
        root = _find_layout(self.data_file, "SegmentationClass")
        names = _read_list(root, "Segmentation", _SEGMENTATION_LISTS[self.mode])
        self.data = [os.path.join(root, "JPEGImages", f"{name}.jpg") for name in names]
        self.labels = [os.path.join(root, "SegmentationClass", f"{name}.png") for name in names]

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        from PIL import Image

        from sampan.vision.image import load_image

        path = self.data[index]
        with naming_sample(self, index, path):
            image: Any = load_image(path, upright=False)
            with Image.open(self.labels[index], formats=["PNG"]) as file:
                mask: Any = file.copy()
            if self.backend == "cv2":
                image, mask = np.array(image), np.array(mask)
            if self.transform is not None:
                if any("mask" in getattr(s, "keys", ()) for s in transform_steps(self.transform)):
                    require_key(self, self.transform, "mask")
                    image, mask = self.transform((image, mask))
                else:
                    image = self.transform(image)
            if self.backend == "cv2":
                return image.astype(self.dtype), mask.astype(self.dtype)
            return image, mask


class VOCDetection(Detection):
    """Items of (image, boxes, labels) from a folder or an archive in Pascal VOC's layout.

        flip = RandomHorizontalFlip(keys=("image", "boxes"))
        image, boxes, labels = VOCDetection("BCCD", "train", flip)[0]

    `mode` names a list in ImageSets/Main, and None takes every annotation. Without a `root` it is
    VOC2012. The classes are the sorted names in all annotations, unless `classes` gives them.
    """

    def __init__(
        self,
        root: AnyPath | None = None,
        mode: str | None = "train",
        transform: Callable[[Any], Any] | None = None,
        download: bool = True,
        *,
        classes: Sequence[str] | None = None,
        keep_difficult: bool = True,
    ) -> None:
        self.mode = mode
        self.root = _find_layout(locate(root, "voc2012/data", download), "Annotations")
        files = _files_by_stem(os.path.join(self.root, "Annotations"), (".xml",))
        images = _files_by_stem(os.path.join(self.root, "JPEGImages"), IMAGE_EXTENSIONS)
        stems = list(files) if mode is None else _read_list(self.root, "Main", mode)
        stems = [_listed_stem(self.root, stem, files, images) for stem in stems]
        if not stems:
            raise ValueError(f"{self.root}: there are no XML files in Annotations")
        # Classes come from every split, so that they have the same numbers in each.
        records = {stem: _read_xml(files[stem]) for stem in (files if classes is None else stems)}
        if classes is None:
            names = {name for _, objects in records.values() for name, _, _ in objects}
            classes = sorted(set(map(name_key, names)))
        classes = class_list(classes)

        scenes = []
        for stem in stems:
            size, objects = records[stem]
            kept = [(name, box) for name, box, hard in objects if keep_difficult or not hard]
            labels = indices_by_name(files[stem], [name for name, _ in kept], classes)
            scenes.append(Scene(images[stem], size, [box for _, box in kept], labels))
        super().__init__(scenes, classes, transform)


def _find_layout(path: str, marker: str) -> str:
    """The one folder that holds `marker`, at most two levels inside a folder or an archive."""
    level = [path if os.path.isdir(path) else str(unpack(path))]
    for _ in range(3):
        if found := [folder for folder in level if os.path.isdir(os.path.join(folder, marker))]:
            if len(found) > 1:
                raise ValueError(f"{path}: it holds several datasets; give one of {found}")
            return found[0]
        level = [child for folder in level for child in list_folder(folder)[1]]
    raise ValueError(f"{path}: expected Pascal VOC's layout, but found no folder {marker}")


def _read_list(root: str, task: str, split: str) -> list[str]:
    folder = os.path.join(root, "ImageSets", task)
    lists = _files_by_stem(folder, (".txt",)) if os.path.isdir(folder) else {}
    if split not in lists:
        raise ValueError(
            f"{folder}: there is no list {split}.txt; it has {sorted(lists, key=len)[:10]}"
        )
    if not (names := [line for _, line in filled_lines(read_text(lists[split]))]):
        raise ValueError(f"{lists[split]}: the list is empty")
    return names


def _files_by_stem(folder: str, extensions: Sequence[str]) -> dict[str, str]:
    files: dict[str, str] = {}
    for path in list_folder(folder)[0]:
        if extension(path) in extensions:
            stem = name_key(os.path.splitext(os.path.basename(path))[0])
            if files.setdefault(stem, path) != path:
                raise ValueError(f"{files[stem]} and {path} have the same name; remove one")
    return files


def _listed_stem(root: str, name: str, files: dict[str, str], images: dict[str, str]) -> str:
    stem = name_key(name)
    for folder, present in (("Annotations", files), ("JPEGImages", images)):
        if stem not in present:
            raise ValueError(f"{root}: {name!r} has no file in {folder}")
    return stem


def _read_xml(path: str) -> tuple[tuple[int, int], list[tuple[str, Any, bool]]]:
    """The image's size, and each object's name, box and whether it is marked as difficult."""
    try:
        tree = ElementTree.parse(path).getroot()
        if tree.tag != "annotation":
            raise ValueError(f"its root is <{tree.tag}>, not <annotation>")
        width, height = (
            int(float(tree.findtext(f"size/{side}", "").strip() or 0))
            for side in ("width", "height")
        )
        objects = [
            (
                _required(element, "name"),
                tuple(float(_required(element, f"bndbox/{corner}")) for corner in _CORNERS),
                element.findtext("difficult", "").strip().lower() in ("1", "true"),
            )
            for element in tree.findall("object")
        ]
    except (ElementTree.ParseError, ValueError, LookupError, OverflowError) as error:
        raise ValueError(f"{path}: expected a Pascal VOC annotation: {error}") from None
    return (width, height), objects


def _required(element: ElementTree.Element, field: str) -> str:
    if not (text := element.findtext(field, "").strip()):
        raise ValueError(f"an object has no {field}")
    return text
