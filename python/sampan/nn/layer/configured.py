"""The base of layers that only pass their settings to a function."""

from typing import Any

from sampan.nn.layer.layers import Layer


class Configured(Layer):
    """Keeps settings as attributes, which may be changed later, in the function's order."""

    def __init__(self, **settings: Any) -> None:
        super().__init__()
        self._setting_names = tuple(settings)
        for name, value in settings.items():
            setattr(self, name, value)

    def _settings(self) -> list[Any]:
        return [getattr(self, name) for name in self._setting_names]

    def extra_repr(self) -> str:
        pairs = zip(self._setting_names, self._settings(), strict=True)
        return ", ".join(f"{name}={value!r}" for name, value in pairs if value is not None)
