"""Excel and OpenDocument workbooks."""

import io
import zipfile
import zlib
from dataclasses import replace
from functools import cache
from xml.etree.ElementTree import ParseError

from labshift.core.errors import InputError
from labshift.intake.formats.request import Request, Tables
from labshift.intake.formats.signatures import damaged
from labshift.intake.formats.survey import UNSAVED, Survey, survey_sheets
from labshift.intake.layout.grid import JOINT, CellGrid
from labshift.intake.layout.headers import find_header
from labshift.intake.table import Table

_FAULTS = (zipfile.BadZipFile, zlib.error, ParseError, KeyError, ValueError, RuntimeError)


def read_workbook(file: io.BytesIO, request: Request) -> Tables:
    from python_calamine import CalamineError, CalamineWorkbook

    @cache
    def grid(title: str) -> CellGrid:
        merges = not surveys[title].open_document
        sheet = book.get_sheet_by_name(title, load_merged_cells=merges)
        rows = sheet.to_python(skip_empty_area=False)
        for top, left in surveys[title].unsaved:
            if top < len(rows):
                for row in rows if left >= len(rows[top]) else ():
                    row += [""] * (left + 1 - len(row))
                rows[top][left] = UNSAVED
        # A site merged down its block of rows belongs to each of them.
        for (top, left), (bottom, right) in (
            sheet.merged_cell_ranges if merges else surveys[title].merged
        ):
            if left == right and top < len(rows) and left < len(rows[top]):
                for row in rows[top + 1 : bottom + 1]:
                    row[left] = rows[top][left]
        above[title] = {
            _text(row[left]).strip()
            for left, top in surveys[title].percentages.items()
            for row in rows[:top]
            if left < len(row)
        }
        return CellGrid(enumerate((JOINT.join(map(_text, row)) for row in rows), 1))

    def found(title: str) -> int:
        return find_header(grid(title).head, request.wanted)[1]

    def table(title: str) -> Table:
        read = grid(title).table(request.wanted, name, turned=request.reading.markers_in_rows)
        percentages = frozenset(above[title].intersection(read.names))
        return surveys[title].marked(replace(read, typed=True, percentages=percentages), title)

    name = request.name
    above: dict[str, set[str]] = {}  # by sheet, the cells over its percentages, and so their names
    try:
        surveys = survey_sheets(file, name)
        book = CalamineWorkbook.from_filelike(io.BytesIO(file.getvalue()))
        surveys = {title: surveys.get(title, Survey()) for title in book.sheet_names}
        return request.choose("sheet", book.sheet_names, found, table)
    except InputError:
        raise
    except (CalamineError, *_FAULTS) as error:
        raise damaged(name, "a workbook", error) from error


def _text(cell: object) -> str:
    if not isinstance(cell, float):
        return str(cell)
    text = repr(cell).removesuffix(".0")
    # A true number is never in doubt, as the text 1.234 is.
    return text + "0" if text[-4:-3] == "." and "e" not in text else text
