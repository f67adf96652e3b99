"""Nested data as a safetensors file.

Each tensor, array and byte string is an entry named by its path, and the metadata holds the rest.
Entries pass one at a time through any file object, which the safetensors package cannot do; nor
can it give bfloat16 to NumPy.
"""

import io
import json
import math
import zlib
from collections.abc import Iterable
from typing import IO, Any

import numpy as np

from sampan.framework.plain import PLAIN_KINDS, NewerFormat, restored_tensor, stored_array
from sampan.tensor.tensor import Tensor

_VERSION = 1
_METADATA = "__metadata__"
_OUR_KEYS = _VERSION_KEY, _STRUCTURE_KEY, _CHECKSUM_KEY = (
    "sampan.version",
    "sampan.structure",
    "sampan.crc32",
)
_CODES = {"bool": "BOOL", "bfloat16": "BF16"} | {
    f"{kind}{bits}": f"{kind[0].upper()}{bits}"
    for kind in ("uint", "int", "float")
    for bits in (8, 16, 32, 64)
    if (kind, bits) != ("float", 8)
}
_STORED_AS = {code: np.dtype("uint16" if code == "BF16" else name) for name, code in _CODES.items()}


def is_safetensors(start: bytes) -> bool:
    """Tell from nine bytes: a header's length, of which the upper half is zero, and its brace."""
    return start[4:9] == b"\0\0\0\0{"


def _describe(value: Any, path: tuple[str, ...], entries: dict[str, Any]) -> Any:
    """Return `value` for JSON, with a list that starts with a tag for all but the simplest."""

    def entry(data: Any) -> str:
        name = ".".join(path).encode(errors="backslashreplace").decode() if path else "value"
        while name in entries or name == _METADATA:
            name = f"{name}#{len(entries)}"
        entries[name] = data
        return name

    if isinstance(value, Tensor):
        return ["tensor", entry(value)]
    if isinstance(value, np.generic):
        array = np.asarray(value)
        return ["scalar", array.dtype.str, array.tobytes().hex()]
    if isinstance(value, np.ndarray):
        if value.dtype.isnative and value.dtype.name in _CODES:
            return ["array", entry(value)]
        return ["raw array", entry(_bytes_of(value)), value.dtype.str, value.shape]
    if isinstance(value, bytes):
        return ["bytes", entry(np.frombuffer(value, np.uint8))]
    if isinstance(value, dict):
        return ["dict"] + [
            [_describe(key, path, entries), _describe(item, (*path, str(key)), entries)]
            for key, item in value.items()
        ]
    if isinstance(value, list | tuple):
        items = [_describe(item, (*path, str(i)), entries) for i, item in enumerate(value)]
        return ["list" if isinstance(value, list) else "tuple", *items]
    if isinstance(value, int) and value.bit_length() > 64:
        return ["int", hex(value)]
    if isinstance(value, str) and value.encode(errors="ignore").decode() != value:
        # JSON would join two lone surrogates into one character.
        return ["str", value.encode(errors="surrogatepass").hex()]
    return value


def _plain_array(data: Any, dtype: str) -> Any:
    if np.dtype(dtype).kind not in PLAIN_KINDS:
        raise ValueError(f"it holds an array of {dtype}, which is not plain data")
    return np.frombuffer(data, dtype)


def _bytes_of(data: Any) -> Any:
    array = stored_array(data) if isinstance(data, Tensor) else np.asarray(data, order="C")
    return array.reshape(-1).view(np.uint8)


def _checksum(structure: str, entries: Iterable[tuple[str, str, list[int], int]]) -> str:
    """Cover the structure and each entry's name, type, shape and own checksum, in any layout."""
    return f"{zlib.crc32(json.dumps([structure, sorted(entries)]).encode()):08x}"


def write_safetensors(value: Any, file: IO[bytes]) -> None:
    """Write plain data, holding a copy of only one tensor at a time."""
    entries: dict[str, Any] = {}
    structure = json.dumps(_describe(value, (), entries), separators=(",", ":"))
    codes = {name: _CODES[data.dtype.name] for name, data in entries.items()}
    # With the widest types first, every entry is aligned.
    order = sorted(entries, key=lambda name: -_STORED_AS[codes[name]].itemsize)
    header: dict[str, Any] = {}
    checked, end = [], 0
    for name in order:
        data, shape = _bytes_of(entries[name]), list(entries[name].shape)
        start, end = end, end + data.size
        header[name] = {"dtype": codes[name], "shape": shape, "data_offsets": [start, end]}
        checked.append((name, codes[name], shape, zlib.crc32(data)))
    header[_METADATA] = {
        _VERSION_KEY: str(_VERSION),
        _STRUCTURE_KEY: structure,
        _CHECKSUM_KEY: _checksum(structure, checked),
    }
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    file.write(len(text).to_bytes(8, "little") + text)
    for name in order:
        file.write(_bytes_of(entries[name]).data)


def read_safetensors(file: IO[bytes], return_numpy: bool) -> Any:
    """Read what `write_safetensors` wrote, or another tool's file as a dict of tensors."""
    origin = file.tell()
    file_end = file.seek(0, io.SEEK_END)
    file.seek(origin)

    def read(size: int) -> Any:
        if not 0 <= size <= file_end - file.tell():
            raise ValueError("it ends early")
        data = np.empty(size, np.uint8)
        if file.readinto(data) != size:  # type: ignore[attr-defined]
            raise ValueError("it ends early")
        return data

    header = json.loads(read(int.from_bytes(read(8), "little")).tobytes())
    metadata = header.pop(_METADATA, None) or {}
    is_ours = any(key in metadata for key in _OUR_KEYS)
    if is_ours and (version := int(metadata[_VERSION_KEY])) != _VERSION:
        raise NewerFormat(version) if version > _VERSION else ValueError("its version is wrong")

    arrays: dict[str, Any] = {}
    checked, end = [], 0
    for name, entry in sorted(header.items(), key=lambda item: item[1]["data_offsets"]):
        code, shape = entry["dtype"], entry["shape"]
        if code not in _STORED_AS:
            raise ValueError(f"{name} has the type {code}, which Sampan does not have")
        start, end = end, end + math.prod(shape) * _STORED_AS[code].itemsize
        if entry["data_offsets"] != [start, end]:
            raise ValueError(f"{name} does not fill its place")
        data = read(end - start)
        arrays[name] = data.view(_STORED_AS[code]).reshape(shape)
        if is_ours:
            checked.append((name, code, shape, zlib.crc32(data)))

    def tensor(name: str) -> Any:
        # Letting go of each array keeps the data in memory only once.
        return restored_tensor(arrays.pop(name), header[name]["dtype"] == "BF16", return_numpy)

    def build(node: Any) -> Any:
        match node:
            case ["tensor", name]:
                return tensor(name)
            case ["array", name]:
                return arrays.pop(name)
            case ["raw array", name, dtype, shape]:
                return _plain_array(arrays.pop(name), dtype).reshape(shape)
            case ["scalar", dtype, digits]:
                return _plain_array(bytes.fromhex(digits), dtype)[0]
            case ["bytes", name]:
                return arrays.pop(name).tobytes()
            case ["dict", *pairs]:
                return {build(key): build(item) for key, item in pairs}
            case ["list", *items]:
                return [build(item) for item in items]
            case ["tuple", *items]:
                return tuple(build(item) for item in items)
            case ["int", digits]:
                return int(digits, 16)
            case ["str", digits]:
                return bytes.fromhex(digits).decode(errors="surrogatepass")
            case list() | dict():
                raise ValueError("its structure has an unknown part")
        return node

    if not is_ours:
        return {name: tensor(name) for name in header}
    if metadata[_CHECKSUM_KEY] != _checksum(metadata[_STRUCTURE_KEY], checked):
        raise ValueError("its checksum is wrong")
    return build(json.loads(metadata[_STRUCTURE_KEY]))
