"""A matplotlib figure that shows itself once in a notebook, and is unknown to pyplot."""

import base64
import functools
import io
import warnings
from typing import Any, Self

from matplotlib import font_manager, rcParams
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

from sampan.display.output import GREY, in_notebook, printable, publish

_SCREEN_DPI, _OVERSAMPLING = 96, 1.5


@functools.cache
def _other_fonts() -> list[str]:
    """The system is asked, since matplotlib's own list lacks fonts that were installed after it."""
    return sorted(font_manager.findSystemFonts(), key=lambda path: ("Regular" not in path, path))


def _lacking(path: str, characters: set[str]) -> set[str]:
    font = FT2Font(path)
    return {character for character in characters if not font.get_char_index(ord(character))}


def _families_for(characters: set[str]) -> tuple[list[str], set[str]]:
    """The font families that draw `characters` between them, and those that none has."""
    families = list(rcParams["font.family"])
    missing = _lacking(font_manager.findfont(font_manager.FontProperties()), characters)
    for path in _other_fonts() if missing else ():
        try:
            if (left := _lacking(path, missing)) == missing:
                continue
            family = font_manager.ttfFontProperty(FT2Font(path)).name
        except (OSError, RuntimeError):
            # Such as a font of bitmaps, which matplotlib cannot scale.
            continue
        if all(font.fname != path for font in font_manager.fontManager.ttflist):
            font_manager.fontManager.addfont(path)
        families.append(family)
        if not (missing := left):
            break
    return families, missing


class Picture(Figure):
    """A `Figure`. In a notebook it appears where it was made, with any changes from that cell."""

    # The output that shows it, until the end of the cell that made it.
    _output: Any = None

    def __init__(self, width: float, height: float) -> None:
        super().__init__((width, height), layout="constrained")

    def finish(self) -> Self:
        """Make the text literal and legible on any background, and show it in a notebook."""
        for axes in self.axes:
            axes.tick_params(which="both", colors=GREY, labelsize=9)
            axes.spines[:].set_color(GREY)
        texts = self.findobj(Text)
        for text in texts:
            text.set_text("\n".join(map(printable, text.get_text().split("\n"))))
        characters = {character for text in texts for character in text.get_text()}
        families, missing = _families_for(characters - {"\n"})
        if missing:
            warnings.warn(
                f"no installed font has the characters {''.join(sorted(missing)[:10])!r}, so they "
                "are drawn as boxes; install one that does, such as Noto Sans CJK",
                stacklevel=3,
            )
        for text in texts:
            text.set(parse_math=False, usetex=False, fontfamily=families)
            if text.get_color() == rcParams["text.color"]:
                text.set_color(GREY)
        if in_notebook():
            self._publish()
            self._cell_events().register("post_execute", self._end_cell)
        return self

    def _cell_events(self) -> Any:
        from IPython.core.interactiveshell import InteractiveShell

        return InteractiveShell.instance().events

    def _publish(self) -> None:
        forms, metadata = self._repr_mimebundle_()
        self._output = publish(forms, self._output, metadata)
        self.stale = False

    def _end_cell(self) -> None:
        self._cell_events().unregister("post_execute", self._end_cell)
        if self.stale:
            self._publish()
        self._output = None

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, str], dict[str, Any]]:
        file = io.BytesIO()
        self.savefig(file, format="png", dpi=_SCREEN_DPI * _OVERSAMPLING, transparent=True)
        forms = {"image/png": base64.b64encode(file.getvalue()).decode(), "text/plain": repr(self)}
        return forms, {"image/png": {"width": round(_SCREEN_DPI * self.get_figwidth())}}

    def _ipython_display_(self) -> None:
        if not in_notebook():
            print(repr(self))
        elif self._output is None:
            self._publish()
            self._output = None
