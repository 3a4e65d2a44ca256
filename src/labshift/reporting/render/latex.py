"""A table as LaTeX that needs only the booktabs package, and fits an article's page."""

import math
import re
import unicodedata
from collections.abc import Iterator

from labshift.reporting.document import ShownTable
from labshift.reporting.render.columns import ems, fitted_columns
from labshift.reporting.render.streams import in_ascii
from labshift.reporting.words import printable

_ROOM, _MOST_LINES = 43.0, 42
_GREEK = {letter: in_ascii(letter) for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"}
_SIGNS = {"±": "pm", "×": "times", "÷": "div", "≥": "geq", "≤": "leq", "≠": "neq", "≈": "approx"}
_SIGNS |= {"∞": "infty", "→": "rightarrow", "←": "leftarrow", "✓": "surd", "√": "surd"}
_SIGNS |= {"↓": "downarrow", "↑": "uparrow"}
_SPELT = (
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: f"$\\{name}$" for character, name in (_GREEK | _SIGNS).items()}
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "`": r"\textasciigrave{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "−": "$-$",
        "–": "--",
        "²": "$^2$",
        "³": "$^3$",
    }
)
_IN_EVERY_FONT = "ßæÆœŒøØłŁı‘’“”…—°µ·§©£€"
_OGONEK = "\N{COMBINING OGONEK}"


def latex(table: ShownTable) -> str:
    """A table that is too long or too wide for a page goes on in others of the same number."""
    parts = [
        (widths, rows)
        for widths in fitted_columns(table, _ROOM)
        for rows in _pages(table.rows, widths)
    ]
    lines = []
    for place, (widths, rows) in enumerate(parts):
        lines += [r"\begin{table}[htbp]", r"\centering"]
        if place:
            lines += [r"\addtocounter{table}{-1}", r"\caption[]{Continued}"]
        else:
            label = re.sub(r"[^A-Za-z0-9_-]", "-", table.name)
            lines += [rf"\caption{{{_escaped(table.caption)}}}", rf"\label{{tab:{label}}}"]
        lines += [r"\smallskip\footnotesize\setlength{\tabcolsep}{0.45em}"]
        lines += _tabular(table, widths, rows)
        if table.note and place == len(parts) - 1:
            note = rf"\parbox{{\linewidth}}{{\textit{{Note.}} {_escaped(table.note)}}}"
            lines += [r"\par\smallskip", note]
        lines.append(r"\end{table}")
    return "\n".join(lines) + "\n"


def _pages(rows: list[list[str]], widths: dict[int, float]) -> Iterator[list[list[str]]]:
    page: list[list[str]] = []
    used = 0
    for row in rows:
        lines = max(1, *(math.ceil(ems(row[at]) / width - 1e-6) for at, width in widths.items()))
        if page and used + lines > _MOST_LINES:
            yield page
            page, used = [], 0
        page.append(row)
        used += lines
    yield page


def _tabular(table: ShownTable, widths: dict[int, float], rows: list[list[str]]) -> list[str]:
    numeric = table.numeric

    def cell(text: str, place: int, anchor: str) -> str:
        fits = ems(text) <= widths[place] + 1e-6
        indent = r"\hspace*{1em}" if text.startswith("\N{EM SPACE}") else ""
        text = indent + _escaped(text)
        if fits:
            return text
        ragged, size = "left" if numeric[place] else "right", widths[place] / _ROOM
        text = text.replace(" to ", "~to~") if numeric[place] else text
        return rf"\parbox[{anchor}]{{{size:.3f}\linewidth}}{{\ragged{ragged} {text}\strut}}"

    def line(cells: list[str], anchor: str = "t") -> str:
        return " & ".join(cell(cells[place], place, anchor) for place in widths) + r" \\"

    alignment = "".join("r" if numeric[place] else "l" for place in widths)
    return [
        rf"\begin{{tabular}}{{@{{}}{alignment}@{{}}}}",
        *(r"\toprule", line(table.header, "b"), r"\midrule"),
        *map(line, rows),
        *(r"\bottomrule", r"\end{tabular}"),
    ]


def _escaped(text: str) -> str:
    text = unicodedata.normalize("NFC", " ".join(printable(text).split()))
    spelt = "".join(map(_spelt, text.replace("--", "-\0-")))
    return re.sub(r"(?<![^ (])'(?=\S)", "`", spelt).replace("\0", "{}")


def _spelt(character: str) -> str:
    if character in _SPELT:
        return _SPELT[character]
    parts = unicodedata.normalize("NFD", character)
    accented = parts[0].isascii() and ord(character) < 0x180 and _OGONEK not in parts
    if accented or character in _IN_EVERY_FONT:
        return character
    # pdfLaTeX would stop at it, so there it is named. XeLaTeX and LuaLaTeX print it.
    return rf"\ifdefined\Umathcode {character}\else{{[U+{ord(character):04X}]}}\fi{{}}"
