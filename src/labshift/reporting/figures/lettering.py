"""How wide a figure's text is, and whether any font here can draw it."""

import unicodedata
from functools import cache

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font, LoadFlags
from matplotlib.text import Text

FAMILY, SIZE, INK = "DejaVu Sans", 9.0, "#1f2933"

_BOLDER = 1.14


def text_width(text: str, size: float = SIZE, bold: bool = False) -> float:
    """In points, of the longest line."""
    ems = max(sum(map(_advance, line)) for line in text.split("\n"))
    return ems * size * (_BOLDER if bold else 1)


def find_fonts(figure: Figure) -> list[str]:
    """Lend each text the installed fonts that it needs, and give those that still lack a letter."""
    undrawn = []
    for text in figure.findobj(Text):
        lacking = [letter for letter in text.get_text() if _is_lacking(letter)]
        families = list(dict.fromkeys(map(_family_with, lacking)))
        if any(families):
            text.set_fontfamily([FAMILY, *filter(None, families)])
        if None in families:
            undrawn.append(text.get_text().strip("\N{ZERO WIDTH SPACE}"))
    return list(dict.fromkeys(undrawn))


@cache
def _font() -> FT2Font:
    font = FT2Font(font_manager.findfont(FAMILY))
    font.set_size(100, 72)
    return font


def _is_lacking(letter: str) -> bool:
    return unicodedata.category(letter)[0] not in "CZ" and not _font().get_char_index(ord(letter))


@cache
def _advance(letter: str) -> float:
    if not _font().get_char_index(ord(letter)):
        return 1.0
    return _font().load_char(ord(letter), LoadFlags.NO_HINTING).linearHoriAdvance / 65536 / 100


@cache
def _family_with(letter: str) -> str | None:
    for entry in sorted(font_manager.fontManager.ttflist, key=lambda entry: entry.name):
        # The Last Resort font draws a box for every letter.
        if entry.style != "normal" or entry.weight != 400 or entry.name.startswith("Last Resort"):
            continue
        font = font_manager.get_font(entry.fname)
        if font.scalable and font.get_char_index(ord(letter)):
            return entry.name
    return None
