"""SPSS, Stata and SAS files. The values that they declare missing come as missing."""

import io
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from labshift.core.arrays import Floats
from labshift.core.errors import InputError, listed
from labshift.intake.formats.frames import frame_table, with_labels
from labshift.intake.formats.request import Request, Tables
from labshift.intake.formats.signatures import damaged
from labshift.intake.limits import MOST, refuse_shape
from labshift.intake.table import Table

_FUNCTIONS = {"SPSS": "sav", "Stata": "dta", "SAS": "sas7bdat", "SAS transport": "xport"}
_SECONDS_A_DAY = 86_400
_SAS = (
    ("1960", "s", 1, r"DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|NLDATM\w*"),
    ("1960", "s", 1, r"(B|E|IS)8601(D[NTXZ]|LX)|[A-Z]{3}DFDT"),
    ("1960", "D", 1, r"(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|(B|E|IS)8601DA|NLDATE\w*"),
    ("1960", "D", 1, r"DATE|DAY|DOWNAME|JULDAY|JULIAN|MONNAME|MONTH|MONYY|QTRR?|YEAR|YYMON"),
    ("1960", "D", 1, r"WEEKDAY|(YY)?WEEK[UVW]|(WEEK|WORD)DAT[EX]|MINGUO|NENGO"),
    ("1960", "D", 1, r"[A-Z]{3}DF(D[DEN]|DWN|M[NY]|W[DK]X)"),  # EUR, or a language such as DEU
    (None, "s", 1, r"TIME|TIMEAMPM|TOD|HHMM|(B|E|IS)8601(T[MXZ]|LZ)|NLTIM\w*"),
)
_FORMATS = {
    "Stata": (
        ("1960", "s", 1e-3, r"%-?t[cC].*"),
        ("1960", "D", 1, r"%-?(t?d|tb).*"),
        ("1960", "D", 365.25 / 52, r"%-?tw.*"),
        ("1960", "M", 1, r"%-?tm.*"),
        ("1960", "M", 3, r"%-?tq.*"),
        ("1960", "M", 6, r"%-?th.*"),
        ("0000", "M", 12, r"%-?ty.*"),
    ),
    "SAS": _SAS,
    "SAS transport": _SAS,
    "SPSS": (
        ("1582-10-14", "D", 1 / _SECONDS_A_DAY, r"[AEJS]?DATE|QYR|MOYR|WKYR"),
        ("1582-10-14", "s", 1, r"DATETIME|YMDHMS"),
        (None, "s", 1, r"D?TIME"),
    ),
}
"""The epoch (none for a time of day), a unit, the units in a step of 1, and the formats' names."""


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


def as_dates(values: pd.Series, kind: str, declared: str | None) -> pd.Series | None:
    """The column as text such as 2024-01-31, if its format is one of dates or times."""
    if not declared or values.dtype.kind not in "fiu":
        return None
    name = declared if kind == "Stata" else declared.upper().rstrip("0123456789.")
    for epoch, unit, step, names in _FORMATS[kind]:
        if re.fullmatch(names, name):
            return pd.Series(_written(values.to_numpy(float) * step, epoch, unit), values.index)
    return None


def _written(counts: Floats, epoch: str | None, unit: str) -> list[str | None]:
    known = np.abs(counts) < 1e15
    steps = np.floor(np.where(known, counts, 0) + 1e-6).astype(f"timedelta64[{unit}]")
    moments = np.datetime64(epoch or "1970") + steps
    texts = np.datetime_as_string(moments, "s" if unit == "s" else "D").tolist()
    return [
        (text.replace("T", " ") if epoch else text[-8:]) if there else None
        for text, there in zip(texts, known, strict=True)
    ]
