"""Image models, transforms and datasets."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from sampan.vision import datasets, models
from sampan.vision.models import LeNet

if TYPE_CHECKING:
    from sampan.vision import transforms

__all__ = ["LeNet", "datasets", "models", "transforms"]


def __getattr__(name: str) -> ModuleType:
    # The transforms load Pillow, which a user of the models alone does not need.
    if name == "transforms":
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
