"""`save` and `load`. Files are safetensors, or Paddle's pickles where the name asks for that."""

import io
import os
from collections.abc import Callable
from functools import partial
from typing import IO, Any, TypeAlias

from sampan.framework.atomic import write_files
from sampan.framework.paddle_format import read_paddle, write_paddle
from sampan.framework.plain import NewerFormat, check_plain
from sampan.framework.safetensors_format import is_safetensors, read_safetensors, write_safetensors

Place: TypeAlias = str | os.PathLike[str] | IO[bytes]


def is_plain(value: Any) -> bool:
    """Return whether `save` accepts `value`."""
    try:
        check_plain(value)
    except (TypeError, RecursionError):
        return False
    return True


def writer_for(obj: Any, name: str, protocol: int | None = None) -> Callable[[IO[bytes]], None]:
    """Check `obj`, and return what writes it in the format for a file of this name."""
    if protocol not in (None, 2, 3, 4):
        raise ValueError(f"save: protocol must be 2, 3 or 4, not {protocol}")
    if protocol and name.endswith(".safetensors"):
        raise ValueError(f"save: protocol asks for a pickle, but the name is {name}")
    check_plain(obj)
    if protocol or name.endswith((".pdparams", ".pdopt")):
        return partial(write_paddle, obj, protocol=protocol or 4)
    return partial(write_safetensors, obj)


def save(obj: Any, path: Place, protocol: int | None = None) -> None:
    """Write tensors, alone or in dicts and lists with other plain data, as safetensors.

    A name that ends in .pdparams or .pdopt, or a pickle `protocol`, gives Paddle's format instead.
    An existing file is replaced only once the new one is complete and on the disk.
    """
    if isinstance(path, str | os.PathLike):
        name = os.fspath(path)
        if not os.path.basename(name):
            raise ValueError(f"save: the path must end in a file name, not {name!r}")
        write_files({name: writer_for(obj, name, protocol)})
    elif hasattr(path, "write"):
        writer_for(obj, str(getattr(path, "name", "")), protocol)(path)
    else:
        raise TypeError(f"save(obj, path): the path is a {type(path).__name__}")


def _read(file: IO[bytes], return_numpy: bool) -> Any:
    if not file.seekable():
        file = io.BytesIO(file.read())
    start = file.read(9)
    file.seek(-len(start), io.SEEK_CUR)
    if is_safetensors(start):
        return read_safetensors(file, return_numpy)
    if start.startswith(b"\x80"):
        return read_paddle(file, return_numpy)
    if start.startswith(b"PK"):
        raise ValueError("it is a zip archive, as PyTorch and NumPy write; use safetensors")
    raise ValueError("it is neither safetensors nor a pickle" if start else "it is empty")


def load(path: Place, *, return_numpy: bool = False) -> Any:
    """Read what `save` or Paddle wrote, or any safetensors file, whatever its name.

    No code from the file runs. With `return_numpy`, tensors come back as arrays.
    """
    if isinstance(path, str | os.PathLike):
        with open(os.path.expanduser(path), "rb") as file:
            return load(file, return_numpy=return_numpy)
    if not hasattr(path, "read"):
        raise TypeError(f"load: the path is a {type(path).__name__}")
    name = getattr(path, "name", "the data")
    try:
        return _read(path, return_numpy)
    except (OSError, MemoryError):
        raise
    except NewerFormat as version:
        message = f"load: {name} has format version {version}; upgrade Sampan to read it"
        raise ValueError(message) from None
    except Exception as error:
        raise ValueError(f"load: {name} is not a whole file of saved tensors: {error}") from error
