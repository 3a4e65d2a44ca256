"""Which of a file's first rows is the header, and which under it still describe the columns."""

import re
from collections import Counter
from collections.abc import Sequence, Set
from string import ascii_letters, digits

import numpy as np

from labshift.core.names import fold
from labshift.intake.cells.missing import BLANKS

HEAD_ROWS = 200  # the header is sought among this many rows
_MOST_EXTRA_ROWS, _LONGEST_NAME = 8, 2000
_NUMBER = re.compile(r"[<>≤≥=+−-]* ?[\d.,' ]*\d[.,]?([eE][+-]?\d+)? ?%?")
_NO_RESULT = re.compile(
    r"[<>].*|-+|n\.?[dtrq]\.?|b[dq]l|[bul]*lo[dq]|oor.*|[+-]?inf|neg\w*|pos\w*|true|false"
    r"|(missing|unknown|none|not|no|below|above|und\w*|fail\w*|pending|invalid|qns)\b.*"
)
_DASHES = re.compile(r"[:\[(]?[-–—=]+[:\])]?")  # for no unit, or as a rule
_UNIT = re.compile(r"[/%]|^[(\[]")
Row = Sequence[str]


def is_number(cell: str) -> bool:
    return len(cell) < 40 and bool(_NUMBER.fullmatch(cell))


def is_word(cell: str) -> bool:
    """Whether a cell is neither a number nor what a lab writes in place of one."""
    return not (fold(cell) in BLANKS or is_number(cell) or _NO_RESULT.fullmatch(fold(cell)))


def find_header(head: Sequence[Row], wanted: Set[str]) -> tuple[int, int]:
    """The row that holds most of the wanted names, and how many; else the first full row."""
    if not head:
        return 0, -1
    filled = [sum(map(bool, row)) for row in head]
    usual = np.median(filled[len(filled) // 2 :])
    full = [row for row, count in enumerate(filled) if count > usual / 2]
    found = {row: _among(head[row], wanted) for row in full[:20]}
    seen = Counter(name for names in found.values() for name in names)
    # A name that recurs down the rows is a value there, such as 'disease' beside 'healthy'.
    scores = [sum(row == full[0] or seen[name] < 3 for name in found[row]) for row in found]
    if not max(scores) and len(full) > 2 and _is_a_banner(head[full[0]], head[full[1]]):
        return full[1], 0
    return full[int(np.argmax(scores))], max(scores)


def _among(row: Row, wanted: Set[str]) -> Set[str]:
    initials = {name[:1] for name in wanted}
    unlike = {letter for letter in ascii_letters + digits if letter.lower() not in initials}
    likely = [cell for cell in row if cell[:1] not in unlike]  # spares folding every cell
    return wanted & {fold(cell) for cell in likely if len(cell) < _LONGEST_NAME}


def _is_a_banner(row: Row, below: Row) -> bool:
    """Whether a row names groups of columns, as Olink's names each assay's panel."""
    repeats = len(set(row)) <= len(row) / 2 < len(set(below))
    return repeats and not any(map(is_number, below))


def extra_header_rows(rows: Sequence[Row]) -> int:
    """How many of the first rows under a header hold units, types or codes, and no sample."""
    for count, row in enumerate(rows[:_MOST_EXTRA_ROWS]):
        if count + 1 == len(rows):
            return count
        if not row[0].startswith("#q2:") and not _describes(row, rows[count + 1 :]):
            return count
    return 0


def with_lower_names(header: Row, below: Row) -> list[str]:
    """The header, but where one of its names spans several columns, the names under that."""
    names = list(header)
    for column in range(1, len(header) if len(header) == len(below) else 0):
        lower = below[column - 1 : column + 1]
        if names[column - 1] and not header[column] and all(lower) and not _UNIT.search(lower[0]):
            names[column - 1 : column + 1] = lower
    return names


def _describes(row: Row, below: Sequence[Row]) -> bool:
    words = 0
    for column, cell in enumerate(row):
        under = [other[column] for other in below if column < len(other) and other[column]]
        numeric = len(under) > 2 and sum(map(is_number, under)) > len(under) / 2
        if fold(cell) in BLANKS:
            continue
        if _DASHES.fullmatch(cell):
            words += numeric and cell not in under
        elif numeric:
            if not is_word(cell):
                return False
            words += 1
        elif shape(cell) in map(shape, under[-len(under) // 2 :]):
            return False  # a site, a category or an ID like the others
    return words >= 2


def shape(cell: str) -> str:
    """IDs such as 'Patient 12' are alike but for their digits."""
    return re.sub(r"\d+", "0", fold(cell))
