"""The transform interface, and chains of transforms."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from numpy.typing import NDArray

from sampan.io.batch_path import transform_batch


class BaseTransform:
    """A transform of an image, or of a tuple whose leading items are named by `keys`.

    A subclass defines `_apply_image`, and `_apply_<key>` for any other key, such as 'mask'. What
    `_get_params` returns is in `self.params` during a call, so that all items share one random
    choice. Items past the last key come back as they are.
    """

    keys: tuple[str, ...] = ("image",)
    params: Any = None

    def __init__(self, keys: Sequence[str] | None = None) -> None:
        name = type(self).__name__
        if keys is None:
            keys = ("image",)
        if isinstance(keys, str) or not isinstance(keys, Sequence) or not keys:
            raise TypeError(f"{name}: expected keys such as ('image',), but got {keys!r}")
        for key in keys:
            if not hasattr(self, f"_apply_{key}"):
                raise NotImplementedError(
                    f"{name}: cannot transform the key {key!r}; a subclass can, with _apply_{key}"
                )
        self.keys = tuple(keys)

    def __call__(self, inputs: Any) -> Any:
        items = inputs if isinstance(inputs, tuple) else (inputs,)
        self.params = self._get_params(items)
        outputs = [
            getattr(self, f"_apply_{key}")(item)
            for key, item in zip(self.keys, items, strict=False)
        ]
        outputs += items[len(outputs) :]
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def _get_params(self, inputs: tuple[Any, ...]) -> Any:
        return None

    def _apply_image(self, image: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define _apply_image")


class Compose:
    """Applies `transforms`, which may be any functions, one after another."""

    def __init__(self, transforms: Iterable[Callable[[Any], Any]]) -> None:
        if not isinstance(transforms, Iterable):
            raise TypeError(
                f"Compose: expected a list of transforms, but got {type(transforms).__name__}"
            )
        self.transforms = transforms if isinstance(transforms, list) else list(transforms)
        for position, transform in enumerate(self.transforms):
            bare_class = isinstance(transform, type) and issubclass(transform, BaseTransform)
            if bare_class or not callable(transform):
                raise TypeError(
                    "Compose: expected functions or transform objects, such as ToTensor(), "
                    f"but item {position} is {transform!r}"
                )

    def __call__(self, data: Any) -> Any:
        for transform in self.transforms:
            data = transform(data)
        return data

    def _apply_batch(self, images: NDArray[Any]) -> NDArray[Any] | None:
        for transform in self.transforms:
            transformed = transform_batch(transform, images)
            if transformed is None:
                return None
            images = transformed
        return images

    def __repr__(self) -> str:
        names = [getattr(step, "__name__", type(step).__name__) for step in self.transforms]
        return f"{type(self).__name__}([{', '.join(names)}])"
