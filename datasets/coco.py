"""Boxes in COCO's JSON format."""

import json
from collections.abc import Callable, Sequence
from typing import Any

from sampan.datasets.annotated import Detection, Scene
from sampan.datasets.arguments import AnyPath, as_path
from sampan.datasets.classes import class_list, indices_by_name
from sampan.datasets.listing import find_file
from sampan.datasets.text_files import read_text


class COCODetection(Detection):
    """Items of (image, boxes, labels), from images below `root` and a file in COCO's format.

    Labels number the categories from 0 in the order of their ids, unless `classes` gives the order.
    `category_ids` has the file's id for each label (None if it lacks that class), and `image_ids`
    its id for each sample. Boxes around crowds are left out unless `keep_crowds` is set.
    """

    def __init__(
        self,
        root: AnyPath,
        annotation_file: AnyPath,
        transform: Callable[[Any], Any] | None = None,
        *,
        classes: Sequence[str] | None = None,
        keep_crowds: bool = False,
    ) -> None:
        self.root, self.annotation_file = as_path(root), as_path(annotation_file)
        classes = None if classes is None else class_list(classes)
        text = read_text(self.annotation_file)
        try:
            names, scenes = _parse(json.loads(text, object_hook=_without_outlines), keep_crowds)
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
            cause = f"the field {error} is missing" if isinstance(error, KeyError) else error
            raise ValueError(f"{self.annotation_file}: expected COCO's format: {cause}") from None

        # A category may be repeated or lie outside `classes`, as long as it is not used.
        classes = list(dict.fromkeys(names.values())) if classes is None else classes
        used = {category for scene in scenes.values() for category in scene.labels}
        known = [key for key, name in names.items() if key in used or name in classes]
        indices = indices_by_name(self.annotation_file, [names[key] for key in known], classes)
        labels = dict(zip(known, indices, strict=True))
        ids = {labels[key]: key for key in sorted(known, key=used.__contains__)}
        self.category_ids = [ids.get(label) for label in range(len(classes))]
        self.image_ids = list(scenes)
        located = [
            scene._replace(
                path=self._find(scene.path), labels=[labels[key] for key in scene.labels]
            )
            for scene in scenes.values()
        ]
        super().__init__(located, classes, transform)

    def _find(self, name: str) -> str:
        if (path := find_file(self.root, name)) is None:
            raise ValueError(f"{self.annotation_file}: the image {name!r} is not in {self.root!r}")
        return path


def _without_outlines(record: dict[str, Any]) -> dict[str, Any]:
    """Outlines are most of a file, and would take gigabytes as Python numbers."""
    record.pop("segmentation", None)
    return record


def _by_id(records: list[dict[str, Any]], kind: str) -> dict[Any, dict[str, Any]]:
    found: dict[Any, dict[str, Any]] = {}
    for record in records:
        if found.setdefault(record["id"], record) is not record:
            raise ValueError(f"two {kind} have the id {record['id']!r}")
    if not found:
        raise ValueError(f"there are no {kind}")
    return found


def _parse(content: Any, keep_crowds: bool) -> tuple[dict[Any, str], dict[Any, Scene]]:
    """The names by category id, and the scenes by image id, with category ids as their labels."""
    categories = _by_id(content["categories"], "categories")
    if unnamed := [key for key, category in categories.items() if category["name"] in (None, "")]:
        raise ValueError(f"the categories {unnamed} have no name")
    names = {key: str(categories[key]["name"]).strip() for key in sorted(categories)}
    scenes = {
        key: Scene(
            str(image["file_name"]),
            (int(image.get("width") or 0), int(image.get("height") or 0)),
            [],
            [],
        )
        for key, image in _by_id(content["images"], "images").items()
    }
    # The files of test splits have no annotations.
    for position, annotation in enumerate(content.get("annotations", [])):
        image, category, box = (annotation[key] for key in ("image_id", "category_id", "bbox"))
        if image not in scenes or category not in names or len(box) != 4:
            raise ValueError(
                f"annotation {position} needs a listed image, a listed category and four numbers, "
                f"but has image_id {image!r}, category_id {category!r} and bbox {box!r}"
            )
        if keep_crowds or not int(annotation.get("iscrowd") or 0):
            left, top, width, height = map(float, box)
            scenes[image].boxes.append((left, top, left + width, top + height))
            scenes[image].labels.append(category)
    return names, scenes
