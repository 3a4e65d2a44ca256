"""Numbers that a Stata, SAS or SPSS file declares to be dates or times, by their format."""

import re

import numpy as np
import pandas as pd

from labshift.core.arrays import Floats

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
