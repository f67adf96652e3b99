"""The three kinds of image: a PIL image, an [H, W] or [H, W, C] array, and a [C, H, W] tensor."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import sampan
from sampan.tensor.tensor import Tensor

AnyImage = Image.Image | NDArray[Any] | Tensor
# A function that takes one of these gives back the kind that it was given.
SameImage = TypeVar("SameImage", Image.Image, NDArray[Any], Tensor)
_Values = TypeVar("_Values", NDArray[Any], Tensor)
Size = int | Sequence[int]


def check_image(owner: str, image: object) -> None:
    """Raise, in the name of `owner`, unless this is an image of one of the kinds."""
    if isinstance(image, np.ndarray):
        if image.ndim not in (2, 3):
            raise ValueError(
                f"{owner}: expected an array [H, W] or [H, W, C], but got {list(image.shape)}"
            )
    elif isinstance(image, Tensor):
        if len(image.shape) not in (3, 4):
            raise ValueError(
                f"{owner}: expected a tensor [C, H, W] or [N, C, H, W], but got {image.shape}"
            )
        if not image.stop_gradient:
            raise ValueError(
                f"{owner}: transforms pass no gradients, but the tensor has stop_gradient=False; "
                "detach it, or use tensor operations"
            )
    elif not isinstance(image, Image.Image):
        raise TypeError(
            f"{owner}: expected a PIL image, a NumPy array or a tensor, "
            f"but got {type(image).__name__}"
        )


def checked_size(owner: str, size: Size) -> tuple[int, int]:
    """The height and width that a `size` argument asks for; one number stands for both."""
    sides = np.asarray(size)
    if sides.dtype.kind not in "iu" or sides.shape not in ((), (2,)):
        raise TypeError(f"{owner}: expected an integer size or (height, width), but got {size!r}")
    height, width = sides.tolist() if sides.ndim else (int(sides), int(sides))
    if min(height, width) < 1:
        raise ValueError(f"{owner}: expected a size of at least 1, but got {size!r}")
    return height, width


def size_of(owner: str, image: AnyImage) -> tuple[int, int]:
    """The height and width, after checking that this is an image."""
    check_image(owner, image)
    if isinstance(image, Image.Image):
        return image.height, image.width
    height, width = image.shape[-2:] if isinstance(image, Tensor) else image.shape[:2]
    return height, width


def pixels_of(owner: str, image: AnyImage) -> NDArray[Any]:
    """The values in the image's own layout, which the caller must not write to."""
    check_image(owner, image)
    if isinstance(image, Tensor):
        return image.numpy()
    if isinstance(image, Image.Image) and image.mode == "1":
        image = image.convert("L")
    return np.asarray(image)


def map_rows_first(image: _Values, function: Callable[[NDArray[Any]], NDArray[Any]]) -> _Values:
    """Apply `function`, which takes and gives [H, W, ...], to an array or a tensor."""
    if isinstance(image, Tensor):
        result = function(np.moveaxis(image.numpy(), (-2, -1), (0, 1)))
        return sampan.to_tensor(np.ascontiguousarray(np.moveaxis(result, (0, 1), (-2, -1))))
    return function(image)
