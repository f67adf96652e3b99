"""Users' functions inside objects that must pickle."""

import pickle
from collections.abc import Callable
from typing import Any, Self


def _restore(data: bytes) -> "Portable":
    return Portable("function", pickle.loads(data))


class Portable:
    """Calls a function, and pickles even if that is a lambda or was defined in a notebook."""

    def __init__(self, name: str, function: Callable[[Any], Any]) -> None:
        if not callable(function):
            raise TypeError(f"{name} must be a function, not a {type(function).__name__}")
        self.function = function

    def __call__(self, argument: Any) -> Any:
        return self.function(argument)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle  # type: ignore[import-untyped]

        return _restore, (cloudpickle.dumps(self.function),)
