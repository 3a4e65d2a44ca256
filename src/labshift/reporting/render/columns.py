"""Fit a table to the width of a printed page. Lengths are in ems."""

import re
from collections.abc import Iterator

import numpy as np

from labshift.core.arrays import Floats
from labshift.reporting.document import ShownTable
from labshift.reporting.figures.lettering import text_width

PADDING = 1.0

_NARROWER = 0.88  # A text's font, against the figures' one.
_WIDER_CAPITAL = 0.15  # In a font with serifs.
_LONGEST_WORD = 20.0


def ems(text: str) -> float:
    wide = sum(letter.isupper() or letter in "−%" for letter in text)
    return _NARROWER * text_width(text, 1) + _WIDER_CAPITAL * wide


def fitted_columns(table: ShownTable, room: float) -> Iterator[dict[int, float]]:
    """The widths of the columns by their places, in as many parts as it takes.

    The widest cells wrap first. Each part repeats the first column.
    """
    least, most = _needs(table)
    headed = np.maximum(most, [min(1.1 * ems(title), 12) for title in table.header])
    most = headed if (headed + PADDING).sum() <= room else most
    least[0] = max(least[0], min(most[0], 8))
    parts = [[0]]
    for place in range(1, len(least)):
        if parts[-1][1:] and (least[[*parts[-1], place]] + PADDING).sum() > room:
            parts.append([0])
        parts[-1].append(place)
    for part in parts:
        caps = np.linspace(0, room, 200)[:, None]
        widths = np.clip(caps, least[part], most[part])
        fitting = ((widths + PADDING).sum(axis=1) <= room).sum()
        yield dict(zip(part, widths[max(fitting - 1, 0)].tolist(), strict=True))


def _needs(table: ShownTable) -> tuple[Floats, Floats]:
    """Each column's width if it wraps wherever it may, and if only its heading does."""
    least, most, rows = [], [], table.rows
    for place, (title, numeric) in enumerate(zip(table.header, table.numeric, strict=True)):
        cells = {row[place] for row in rows}
        # An interval stays on one line.
        words = [word for cell in cells for word in re.split(r" (?=\()" if numeric else " ", cell)]
        heading = [1.1 * ems(word) for word in title.split()]
        least.append(min(max([1.0, *heading, *map(ems, words)]), _LONGEST_WORD))
        most.append(max([least[-1], *map(ems, cells)]))
    return np.array(least), np.array(most)
