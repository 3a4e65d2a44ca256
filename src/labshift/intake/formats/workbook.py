"""Excel and OpenDocument workbooks.

A survey finds what their reader does not tell: each sheet's extent, and how its cells are shown.
A sheet is loaded as a full rectangle, so one stray far cell costs as much as a full sheet.
"""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from xml.etree.ElementTree import Element, ParseError, fromstring, iterparse
from zipfile import ZipFile

from labshift.core.errors import InputError, counted, listed
from labshift.intake.formats.request import Request, Tables
from labshift.intake.formats.signatures import damaged
from labshift.intake.layout.grid import JOINT, CellGrid, find_header
from labshift.intake.limits import refuse_past
from labshift.intake.table import Table

_FAULTS = (zipfile.BadZipFile, zlib.error, ParseError, KeyError, ValueError, RuntimeError)
UNSAVED = "formulas with no saved value; open the workbook in a spreadsheet and save it again"

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"
_TRUE = ("1", "true")
Place = tuple[int, int]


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


@dataclass
class Survey:
    """One sheet. Places count from 0, and hidden rows from 1."""

    open_document: bool = False
    rows: int = 0
    columns: int = 0
    hidden_rows: list[int] = field(default_factory=list)
    hidden_columns: int = 0
    unsaved: list[Place] = field(default_factory=list)
    percentages: dict[int, int] = field(default_factory=dict)  # by column, the first such row
    merged: list[tuple[Place, Place]] = field(default_factory=list)

    def reach(self, row: int, column: int, name: str) -> None:
        self.rows, self.columns = max(self.rows, row), max(self.columns, column)
        refuse_past("cells of workbook", self.rows * self.columns, name)

    def marked(self, table: Table, title: str) -> Table:
        """The sheet's table, with a word on what is hidden, and unsaved columns set aside."""
        rows, notes = self.hidden_rows, table.notes
        hidden = [f"{counted(len(rows), 'hidden row')} ({listed(rows, 4)})"] * bool(rows)
        hidden += [counted(self.hidden_columns, "hidden column")] * bool(self.hidden_columns)
        if hidden:
            notes += (
                f"The sheet '{title}' has {listed(hidden)}, read like the others. "
                "Delete whatever should be left out.",
            )
        columns = range(len(table.names) if self.unsaved else 0)
        unsaved = {j: UNSAVED for j in columns if UNSAVED in table.text(j).to_pylist()}
        return replace(table, notes=notes, aside={**table.aside, **unsaved})


def survey_sheets(file: io.BytesIO, name: str) -> dict[str, Survey]:
    """Each sheet by its title. A workbook past the limits is refused."""
    if not file.getvalue().startswith(b"PK"):
        return {}
    archive, surveys = ZipFile(file), {}
    refuse_past("bytes of workbook", sum(part.file_size for part in archive.infolist()), name)
    if "content.xml" in archive.namelist():
        surveys = dict(_open_document(archive, name))
    elif "xl/workbook.xml" in archive.namelist():
        links = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        parts = {link.get("Id"): link.get("Target", "").split("xl/")[-1] for link in links}
        percent = _percent_styles(archive)
        for sheet in fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
            part = next(
                (parts.get(link) for key, link in sheet.items() if key.endswith("}id")), None
            )
            if part:  # a module of macros has none
                surveys[sheet.get("name", "")] = _excel(archive, f"xl/{part}", name, percent)
    refuse_past("cells of workbook", sum(s.rows * s.columns for s in surveys.values()), name)
    return surveys


def _elements(archive: ZipFile, part: str, *tags: str) -> Iterator[Element]:
    for _, element in iterparse(archive.open(part)):
        if element.tag.endswith(tags):
            yield element
            element.clear()


def _percent_styles(archive: ZipFile) -> set[str]:
    """The styles that show 0.45 as 45%. A sign that is quoted or escaped scales nothing."""
    if "xl/styles.xml" not in archive.namelist():
        return set()
    styles = fromstring(archive.read("xl/styles.xml"))
    formats = {"9", "10"} | {  # those two are built in
        one.get("numFmtId")
        for one in styles.iterfind("{*}numFmts/{*}numFmt")
        if "%" in re.sub(r'"[^"]*"|[\\_*].', "", one.get("formatCode", ""))
    }
    cells = enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
    return {str(place) for place, style in cells if style.get("numFmtId") in formats}


def _excel(archive: ZipFile, part: str, name: str, percent: set[str]) -> Survey:
    survey, line = Survey(), 0
    for element in _elements(archive, part, "}row", "}col"):
        hidden = element.get("hidden") in _TRUE
        if element.tag.endswith("}col"):
            first, last = int(element.get("min", 1)), int(element.get("max", 1))
            survey.hidden_columns += (last - first + 1) * (hidden and last < 16_384)
            continue
        line, space = int(element.get("r", line + 1)), element.tag.removesuffix("row")
        if filled := [(place, cell) for place, cell in enumerate(element) if len(cell)]:
            survey.reach(line, _column(*filled[-1]) + 1, name)
            survey.hidden_rows += [line] * hidden
        for place, cell in filled if percent else ():
            if cell.get("s") in percent and cell.get("t", "n") == "n":
                survey.percentages.setdefault(_column(place, cell), line - 1)
        survey.unsaved += [
            (line - 1, _column(place, cell))
            for place, cell in filled
            if cell[0].tag == f"{space}f" and not cell.findtext(f"{space}v")
            if cell.get("t") != "str"  # a formula that gave empty text
        ]
    return survey


def _column(place: int, cell: Element) -> int:
    letters = cell.get("r", "").rstrip("0123456789").encode()[::-1]
    return sum((code - 64) * 26**k for k, code in enumerate(letters)) - 1 if letters else place


def _open_document(archive: ZipFile, name: str) -> Iterator[tuple[str, Survey]]:
    survey, line = Survey(open_document=True), 0
    for element in _elements(archive, "content.xml", "}table", "}table-row", "}table-column"):
        hidden = element.get(f"{_TABLE}visibility", "visible") != "visible"
        if element.tag.endswith("}table"):
            yield element.get(f"{_TABLE}name", ""), survey
            survey, line = Survey(open_document=True), 0
        elif element.tag.endswith("}table-column"):
            survey.hidden_columns += hidden * _times(element, "columns-repeated")
        else:
            line, column = line + _times(element, "rows-repeated"), 0
            for cell in element:
                if (down := _times(cell, "rows-spanned")) > 1:
                    right = column + _times(cell, "columns-spanned") - 1
                    survey.merged.append(((line - 1, column), (line + down - 2, right)))
                first, column = column, column + _times(cell, "columns-repeated")
                if len(cell) or any(key.endswith("}value-type") for key in cell.attrib):
                    survey.reach(line, column, name)
                if cell.get(_VALUE_TYPE) == "percentage":
                    for place in range(first, column):
                        survey.percentages.setdefault(
                            place, line - _times(element, "rows-repeated")
                        )
            survey.hidden_rows += [line] * (hidden and survey.rows == line)


def _times(element: Element, what: str) -> int:
    return int(element.get(f"{_TABLE}number-{what}", 1))
