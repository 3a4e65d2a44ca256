"""Figures and tables as files, with users' text kept as text in each format."""

import re
from collections.abc import Collection, Mapping
from io import StringIO
from pathlib import Path
from typing import IO, Any, NamedTuple
from weakref import WeakKeyDictionary

import pandas as pd
import pyarrow as pa
from pyarrow import csv

from labshift.core.errors import listed
from labshift.core.finding import Finding
from labshift.core.names import quoted
from labshift.reporting.document import Figure, ShownTable
from labshift.reporting.figures.lettering import find_fonts
from labshift.reporting.figures.sheet import Box
from labshift.reporting.figures.style import arranged, house_style
from labshift.reporting.render.latex import latex
from labshift.reporting.words import printable

FIGURE_FORMATS = ("svg", "pdf", "png")

_UNDATED: dict[str, dict[str, Any]] = {
    "svg": dict.fromkeys(("Date", "Creator", "Format", "Type")),
    "pdf": {"CreationDate": None},
    "png": {},
}
_FORMULA = re.compile(r"\s*[=+\-@]")
_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?")
_NEEDS_QUOTES = re.compile(r'[,"\r\n]')
_NO_FONT = "Boxes stand for letters that no font on this computer has."


class Svg(NamedTuple):
    """A drawing whose text stays text, which the reader's own fonts draw."""

    text: str
    width: float
    pieces: list[list[Box]]


_DRAWN: WeakKeyDictionary[Figure, Svg] = WeakKeyDictionary()


def svgs(figures: Collection[Figure]) -> list[Svg]:
    """Each is drawn once, for the page, the notebook and the exports."""
    if new := [figure for figure in figures if figure not in _DRAWN]:
        with house_style():
            for figure in new:
                sheet, text = arranged(figure.draw), StringIO()
                sheet.savefig(text, format="svg", metadata=_UNDATED["svg"])
                _DRAWN[figure] = Svg(text.getvalue(), 72 * sheet.get_figwidth(), sheet.pieces)
    return [_DRAWN[figure] for figure in figures]


class Printed:
    """A figure for the formats that draw their own letters.

    Attributes:
        undrawn: Its texts that no installed font can draw. The figure then says so at its foot.
    """

    def __init__(self, figure: Figure) -> None:
        with house_style():
            self._sheet = arranged(figure.draw)
            self.undrawn = find_fonts(self._sheet)
            if self.undrawn:
                self._sheet.text(0.01, 0, _NO_FONT, va="top", style="italic", size=8)

    def write(self, target: Path | IO[bytes], kind: str) -> None:
        room = "tight" if self.undrawn else None
        with house_style():
            self._sheet.savefig(target, format=kind, metadata=_UNDATED[kind], bbox_inches=room)


def font_findings(figures: Mapping[str, Printed]) -> list[Finding]:
    if not (names := [name for name, figure in figures.items() if figure.undrawn]):
        return []
    texts = dict.fromkeys(text for name in names for text in figures[name].undrawn)
    return [
        Finding(
            "no_font",
            f"No font on this computer can draw {quoted(texts, 3)}, so boxes stand in the exported "
            f"{listed(names, 4)}.",
            "Use --export svg, or install a font for that script and clear matplotlib's cache.",
        )
    ]


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """A spreadsheet would run a name such as =1+1, so such text gets a leading apostrophe."""
    columns, plain = [], True
    for _, column in frame.items():
        if column.dtype.kind in "fiu":
            columns.append(pa.array(column))
            continue
        codes, found = pd.factorize(column)
        texts = [str(_inert(each)) for each in found]
        plain &= not _NEEDS_QUOTES.search("".join(texts))
        columns.append(pa.array(texts, pa.string()).take(pa.array(codes, mask=codes < 0)))
    with path.open("wb") as file:
        frame.head(0).rename(columns=_inert).to_csv(file, index=False, lineterminator="\n")
        # Arrow writes numbers five times as fast as pandas, but quotes all text or none.
        style = csv.WriteOptions(include_header=False, quoting_style="none" if plain else "needed")
        csv.write_csv(pa.table(columns, [""] * len(columns)), file, style)


def markdown(table: ShownTable) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|$&~])", r"\\\1", _one_line(text))

    lines = [
        [escaped(cell) for cell in table.header],
        ["---:" if numeric else ":---" for numeric in table.numeric],
        *([escaped(cell) for cell in row] for row in table.rows),
    ]
    body = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return f"{escaped(table.caption)}\n\n{body}\n\n{escaped(table.note)}".strip() + "\n"


TABLE_FORMATS = {"md": markdown, "tex": latex}


def _one_line(text: str) -> str:
    return " ".join(printable(text).split())


def _inert(text: object) -> object:
    if isinstance(text, str) and _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        return f"'{text}"
    return text
