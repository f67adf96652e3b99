"""Image models, transforms and datasets, and reading image files."""

import importlib
from typing import TYPE_CHECKING, Any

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


def __getattr__(name: str) -> Any:
    # The transforms load Pillow, which a user of the models alone does not need, and the datasets
    # import this package.
    if name in ("datasets", "transforms"):
        return importlib.import_module(f"{__name__}.{name}")
    # As in Paddle, the classes of the three parts and the models' functions are here too.
    if name in models.__all__:
        return getattr(models, name)
    for part in ("datasets", "transforms") if name[:1].isupper() else ():
        if name in (module := __getattr__(part)).__all__:
            return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
