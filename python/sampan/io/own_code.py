"""Telling the user's own modules from installed ones."""

import functools
import os
import sysconfig
from types import ModuleType

_STANDARD = os.path.join(sysconfig.get_path("stdlib"), "")


@functools.cache
def _is_own_file(path: str) -> bool:
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(path.split(os.sep))
    return path.endswith(".py") and not is_installed and not path.startswith(_STANDARD)


def is_own(module: ModuleType) -> bool:
    """Whether this is the script, the notebook, or a Python file that was not installed."""
    name, path = module.__name__, vars(module).get("__file__")
    if name.partition(".")[0] == "sampan":
        return False
    return name == "__main__" or (isinstance(path, str) and _is_own_file(path))
