"""Reading an image file as it is meant to be seen."""

import os
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from PIL import Image

# Not all that Pillow knows: it hands PostScript to an interpreter, whatever the file is called.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP")


def load_image(path: str | os.PathLike[str], upright: bool = True) -> "Image.Image":
    """The file as an 8-bit RGB image, turned as its EXIF tag says unless `upright` is False.

    The format comes from the content, not the name. Alpha is dropped, and 16-bit levels are scaled.
    """
    from PIL import Image, ImageOps, UnidentifiedImageError

    with open(path, "rb") as file:
        try:
            image = Image.open(file, formats=_FORMATS)
            image.load()
            if upright:
                ImageOps.exif_transpose(image, in_place=True)
            return _to_rgb(image)
        except UnidentifiedImageError as error:
            file.seek(0)
            raise OSError(
                f"{os.fspath(path)!r}: expected an image in one of {', '.join(_FORMATS)}, "
                f"but the file starts with {file.read(16)!r}"
            ) from error
        except Exception as error:
            # Pillow's decoders raise many types for a damaged file, IndexError among them.
            raise OSError(f"{os.fspath(path)!r}: cannot decode the image: {error}") from error


def _to_rgb(image: "Image.Image") -> "Image.Image":
    from PIL import Image

    # Pillow's own conversion clips these at 255. It holds a 16-bit PGM in 32-bit integers.
    if image.mode.startswith("I;16") or (image.mode == "I" and image.format == "PPM"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    elif image.mode in ("I", "F"):
        raise ValueError(
            "expected 8 or 16 unsigned bits a channel, but the pixels are signed, 32-bit or "
            "floating-point, and so have no known white; read them with a loader of your own"
        )
    # Pillow warns when a conversion drops a palette's transparency.
    image.info.pop("transparency", None)
    return image if image.mode == "RGB" else image.convert("RGB")
