"""Text files, whatever separates their cells."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Set
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, islice

from labshift.core.errors import InputError
from labshift.core.text import describe_encoding, encoding_of
from labshift.intake.formats.request import Request, Tables
from labshift.intake.layout.grid import HEAD_ROWS, JOINT, CellGrid, find_header
from labshift.intake.limits import CHUNK, refuse_past, refuse_text

_SEPARATORS = "\t;|,"  # a tie goes to the first, since commas are also decimal marks
_SAMPLE = 1_000_000  # characters in which the separator is sought, after the first 8 lines


def read_text(file: io.BytesIO, request: Request) -> Tables:
    """The table in a text file. The separator is the one that brings out the wanted names."""
    name, reading = request.name, request.reading
    refuse_text(iter(partial(file.read, CHUNK), b""), name)
    encoding = reading.encoding or encoding_of(file.getvalue())
    file.seek(0)
    try:
        text = io.TextIOWrapper(file, encoding, newline="")
        first = [text.readline().lstrip("\ufeff"), *islice(text, 7), *text.readlines(_SAMPLE)]
        if "\0" in first[0]:
            raise UnicodeError  # a binary file
        refuse_past("columns", max(line.count(s) for line in first for s in _SEPARATORS), name)
        declared = re.match(r'"?sep=(.)"?\W*$', first[0], re.I)
        separator = declared[1] if declared else _separator(first[:HEAD_ROWS], request.wanted)
        if separator not in _SEPARATORS:
            refuse_past("cells", file.getvalue().count(separator.encode()), name)
        rows = _rows(chain(first, _rest(text)), separator, name)
        grid = CellGrid(islice(rows, bool(declared), None))
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"{name} cannot be read as text in the encoding '{encoding}'. Name its encoding with "
            "--encoding, such as cp1250 or utf-16-le, or save it as UTF-8 CSV, Excel or Parquet."
        ) from error
    table = grid.table(request.wanted, name, turned=reading.markers_in_rows)
    notes = (*describe_encoding(encoding, name), *table.notes)
    return {"": replace(table, notes=notes, decimal="." if separator == "," else None)}


def _rest(text: io.TextIOWrapper) -> Iterator[str]:
    with text:  # closing frees the bytes before the grid's parts are joined
        yield from text


def _separator(lines: list[str], wanted: Set[str]) -> str:
    def merit(separator: str) -> tuple[int, bool, int]:
        rows: list[tuple[int, str]] = []
        with suppress(InputError):  # the wrong separator, or a fault that is reported later
            rows.extend(_rows(lines, separator, ""))
        if not (head := CellGrid(rows).head):
            return 0, False, 0
        top, found = find_header(head, wanted)
        width = len(head[top])
        return found, width > 1, sum(len(row) - width in (0, width > 1) for row in head[top:])

    absent = [separator for separator in _SEPARATORS if not any(separator in s for s in lines)]
    merits = {one: merit(one) for one in _SEPARATORS if one not in absent[1:]}  # those are alike
    best = max(merits, key=merits.__getitem__)
    # Spaces are in most titles and names, so they separate only if nothing else does.
    return best if any(merits[best][:2]) or not merit(" ")[0] else " "


def _rows(text: Iterable[str], separator: str, name: str) -> Iterator[tuple[int, str]]:
    """Each row's first line number, and its cells with `JOINT` between them."""
    lines = enumerate((line.lstrip("\ufeff").replace(JOINT, " ") for line in text), 1)
    reader = partial(csv.reader, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for number, line in lines:
            # Past the last quote mark, each separator parts two cells.
            cut = -1 if separator == " " else line.find(separator, line.rfind('"') + 1)
            head, tail = (line, "") if cut < 0 else (line[:cut], line[cut:])
            try:
                cells = next(reader([head]))
            except csv.Error:  # a quoted cell goes on
                cells, tail = next(reader(chain([line], (more for _, more in lines)))), ""
            yield number, JOINT.join(cells) + tail.replace(separator, JOINT)
    except csv.Error as error:
        raise InputError(
            f"Line {number} of {name} cannot be read ({error}). Look there for a stray quote mark."
        ) from error
