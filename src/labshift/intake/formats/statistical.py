"""SPSS, Stata and SAS files. The values that they declare missing come as missing."""

import io
import re
from dataclasses import replace

import pyarrow as pa

from labshift.core.errors import InputError, listed
from labshift.intake.formats.dates import as_dates
from labshift.intake.formats.frames import frame_table
from labshift.intake.formats.request import Request, Tables
from labshift.intake.formats.signatures import damaged
from labshift.intake.formats.value_labels import with_labels
from labshift.intake.limits import MOST, refuse_shape
from labshift.intake.table import Table

_FUNCTIONS = {"SPSS": "sav", "Stata": "dta", "SAS": "sas7bdat", "SAS transport": "xport"}


def read_statistical(kind: str, file: io.BytesIO, request: Request) -> Tables:
    return {"": _table(kind, file.getvalue(), request)}


def read_transport(file: io.BytesIO, request: Request) -> Tables:
    """A transport file is a library, whose members would otherwise be read as one."""
    library, *members = re.split(rb"(?=HEADER RECORD\*{7}MEMB(?:ER|V8))", file.getvalue())
    if len(members) < 2:
        return read_statistical("SAS transport", file, request)
    width = 32 if b"LIBV8" in library else 8
    titles = [member[168 : 168 + width].decode("latin-1").strip() for member in members]
    tables = (_table("SAS transport", library + member, request) for member in members)
    return request.choose_among(dict(zip(titles, tables, strict=True)))


def _table(kind: str, data: bytes, request: Request) -> Table:
    import pyreadstat

    name, encoding = request.name, request.reading.encoding
    read = getattr(pyreadstat, f"read_{_FUNCTIONS[kind]}")
    declared = {"user_missing": True} if kind == "SPSS" else {}
    try:
        _, outline = read(io.BytesIO(data), encoding=encoding, metadataonly=True, **declared)
        columns = max(outline.number_columns, 1)
        refuse_shape(outline.number_rows or 0, columns, name)
        # Not every file states its length.
        most = min(MOST["rows"], MOST["cells"] // columns) + 1
        # pyreadstat knows only some formats of dates, so all are converted below.
        frame, about = read(
            io.BytesIO(data), encoding=encoding, row_limit=most, disable_datetime_conversion=True
        )
    except UnicodeError as error:
        raise InputError(
            f"The text in {name} is not UTF-8. Name its encoding with --encoding, such as cp1252."
        ) from error
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OverflowError) as error:
        raise damaged(name, f"a file of {kind}", error) from error
    for column, shown in about.original_variable_types.items():
        if (dates := as_dates(frame[column], kind, shown)) is not None:
            frame[column] = dates
    for column, stored in about.readstat_variable_types.items():
        if stored == "float" and frame[column].dtype.kind == "f":  # Stata's 2.3 is 2.29999995
            digits = pa.array(frame[column].to_numpy("float32")).cast(pa.string())
            frame[column] = digits.cast(pa.float64()).to_numpy()
    table = frame_table(frame, name, turned=request.reading.markers_in_rows)
    if coded := list(outline.missing_ranges):
        note = f"The codes that {name} declares missing were read as missing, in {listed(coded)}."
        table = replace(table, notes=(note,))
    return with_labels(table, about.variable_value_labels)
