"""The interface of a transform."""

import types
from collections.abc import Callable, Sequence
from typing import Any

Keys = Sequence[str] | None


class BaseTransform:
    """A transform of an image, or of a tuple whose leading items are named by `keys`.

    A subclass defines `_apply_image`, and `_apply_<key>` for any other key, such as 'mask'. What
    `_get_params` returns is in `self.params` during a call, so that all items share one random
    choice. Items past the last key come back as they are.
    """

    keys: Any = ("image",)
    params: Any = None

    def __init__(self, keys: Keys = None) -> None:
        name = type(self).__name__
        if keys is None:
            keys = ("image",)
        if isinstance(keys, str) or not isinstance(keys, Sequence) or not keys:
            raise TypeError(f"{name}: expected keys such as ('image',), but got {keys!r}")
        for key in keys:
            if self._get_apply(key) is None:
                raise self._unknown_key(key)
        self.keys = tuple(keys)

    def __class_getitem__(cls, kinds: Any) -> types.GenericAlias:
        return types.GenericAlias(cls, kinds)

    def __call__(self, inputs: Any) -> Any:
        items = inputs if isinstance(inputs, tuple) else (inputs,)
        self.params = self._get_params(items)
        outputs = []
        for key, item in zip(self.keys, items, strict=False):
            apply = self._get_apply(key)
            if apply is None:
                raise self._unknown_key(key)
            outputs.append(apply(item))
        outputs += items[len(outputs) :]
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def _get_params(self, inputs: tuple[Any, ...]) -> Any:
        return None

    def _get_apply(self, key: str) -> Callable[[Any], Any] | None:
        return getattr(self, f"_apply_{key}", None)

    def _apply_image(self, image: Any) -> Any:
        raise self._unknown_key("image")

    def _apply_mask(self, mask: Any) -> Any:
        raise self._unknown_key("mask")

    def _apply_boxes(self, boxes: Any) -> Any:
        raise self._unknown_key("boxes")

    def _apply_coords(self, coords: Any) -> Any:
        raise self._unknown_key("coords")

    def _unknown_key(self, key: str) -> NotImplementedError:
        return NotImplementedError(
            f"{type(self).__name__}: cannot transform the key {key!r}; "
            f"a subclass can, with _apply_{key}"
        )
