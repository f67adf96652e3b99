"""Image models, transforms and datasets, and reading image files."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from sampan.vision import models, ops
from sampan.vision.image import (
    get_image_backend,
    image_load,
    load_image,
    read_image,
    set_image_backend,
)
from sampan.vision.models import LeNet

if TYPE_CHECKING:
    from sampan.vision import datasets, transforms

__all__ = [
    "LeNet",
    "datasets",
    "get_image_backend",
    "image_load",
    "load_image",
    "models",
    "ops",
    "read_image",
    "set_image_backend",
    "transforms",
]


def __getattr__(name: str) -> ModuleType:
    # The transforms load Pillow, which a user of the models alone does not need, and the datasets
    # import this package.
    if name in ("datasets", "transforms"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
