"""What all displays share: where the output goes, the colours, and the look of numbers."""

import numbers
import sys
from collections.abc import Mapping
from typing import Any

# Each of these can be read on white and on black.
GREY, BLUE, ORANGE, RED, GREEN = "#7f7f7f", "#2f86d6", "#e07b1a", "#e0524d", "#2e9e5b"


def in_notebook() -> bool:
    """Whether what is printed goes to a Jupyter cell."""
    return type(sys.stdout).__module__.startswith("ipykernel")


def publish(
    forms: Mapping[str, Any], replaces: Any = None, metadata: Mapping[str, Any] | None = None
) -> Any:
    """Show `forms`, by MIME type, in the cell. The result is what a later call `replaces`."""
    import IPython.display

    if replaces is None:
        display: Any = IPython.display.display
        return display(forms, raw=True, metadata=metadata, display_id=True)
    replaces.update(forms, raw=True, metadata=metadata)
    return replaces


def as_number(value: Any) -> float | None:
    """`value` if it is one number, and None if it is anything else, such as a matrix."""
    if type(value) is int:
        return value
    if isinstance(value, numbers.Real):
        return float(value)
    if getattr(value, "size", None) == 1 and isinstance(item := value.item(), numbers.Real):
        return float(item)
    return None


def format_number(value: float) -> str:
    """Four decimals, with an exponent where those would say too little or too much."""
    if isinstance(value, int):
        return str(value)
    return f"{value:.4e}" if 0 < abs(value) <= 1e-3 or abs(value) >= 1e7 else f"{value:.4f}"


def format_duration(seconds: float) -> str:
    """Such as 0.42s, 12.3s, 4:05 or 1:02:03."""
    if seconds < 59.95:
        return f"{seconds:.2f}s" if seconds < 10 else f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{rest:02}" if hours else f"{minutes}:{rest:02}"


def printable(name: object) -> str:
    """A user's name with its control characters, and bytes that are not text, spelled out."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(name))
