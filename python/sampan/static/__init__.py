"""Descriptions of a network's inputs."""

from collections.abc import Sequence

from sampan.framework.dtype import DTypeLike, as_dtype

__all__ = ["InputSpec"]


class InputSpec:
    """The shape and type of an input. None or -1 marks a size that may vary."""

    def __init__(
        self,
        shape: Sequence[int | None],
        dtype: DTypeLike | None = "float32",
        name: str | None = None,
    ) -> None:
        self.shape = tuple(-1 if size is None else size for size in shape)
        self.dtype = as_dtype(dtype)
        self.name = name

    def __repr__(self) -> str:
        return f"InputSpec(shape={self.shape}, dtype={self.dtype}, name={self.name!r})"
