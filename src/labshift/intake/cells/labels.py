"""Columns of labels: categories, sites, outcomes and arms."""

import re
from collections.abc import Callable, Iterable, Mapping, Set
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa

from labshift.core.arrays import Ints
from labshift.core.names import category_key, fold, name_key

# Steps of common scales. Words that share a step are joined by |.
_SCALES = [
    {word: place for place, step in enumerate(scale.split(",")) for word in step.split("|")}
    for scale in (
        "none|no|absent|normal|negative|healthy,minimal|trace|very low,low|mild|slight|small|weak,"
        "medium|mid|middle|moderate|intermediate,high|severe|large|strong|marked|heavy,"
        "very high|very severe|critical|extreme",
        "very low,low|underweight,normal,high|elevated|overweight,very high|obese",
        "never,former|ex|past|previous,current",
        "never,rarely,sometimes|occasionally,often,always|daily",
        "very poor,poor,fair,good,very good,excellent",
        "young,middle,old|elderly",
    )
]
_WHOLE = re.compile(r"-?\d+[.,]0+")
_ROMAN = ("0", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x")
_STAGE = re.compile(r"((?:[a-z]+ )?)(0|[ivx]+)([abc]?\d?)")
_RANGE = re.compile(r"([<≤>≥]?)(=?) ?(-?\d*\.?\d+)(?: ?(?:-|–|to) ?-?\d*\.?\d+|\+)?(?: ?[a-z%]+)?")


@dataclass(frozen=True, eq=False)
class Labels:
    """A column's distinct labels in order of appearance, each in its commonest spelling.

    Attributes:
        codes: Each row's position in `names`, or -1 where it is missing.
        stored: The code that the file stores for each name, if the names are value labels.
    """

    codes: Ints
    names: list[str]
    stored: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def read(
        cls, text: pa.Array, blanks: Set[str], key: Callable[[str], str] = name_key
    ) -> "Labels":
        encoded = text.dictionary_encode()
        spellings, indices = encoded.dictionary.to_pylist(), np.asarray(encoded.indices)
        counts = np.bincount(indices).tolist()
        codes, numbers, commonest = [], dict[str, int](), list[tuple[int, str]]()
        for spelling, count in zip(spellings, counts, strict=True):
            code = (
                -1 if fold(spelling) in blanks else numbers.setdefault(key(spelling), len(numbers))
            )
            codes.append(code)
            if code == len(commonest):
                commonest.append((-count, spelling))
            elif code >= 0:
                commonest[code] = min(commonest[code], (-count, spelling))
        names = [fold(name) if _WHOLE.fullmatch(name) else name for _, name in commonest]
        return cls(np.array(codes, np.int64)[indices], names)

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.names))

    def recoded(self, codes: list[int]) -> Ints:
        """Each row's entry in `codes`, which has one per name. Missing stays -1."""
        return np.array([*codes, -1], np.int64)[self.codes]

    def ordered_codes(self) -> Ints:
        """Each row's label as its place in natural order, so that P9 lies beside P10."""
        order = sorted(range(len(self.names)), key=lambda code: natural_order(self.names[code]))
        return self.recoded(np.argsort(order).tolist())


def natural_order(label: str) -> tuple[list[str], str]:
    """A sort key under which words are alphabetical, and 2 comes before 10."""
    parts = re.split(r"(\d+)", category_key(label).lower())
    return [part.zfill(20) if part.isdecimal() else part for part in parts], label


def in_natural_order(labels: Iterable[str]) -> list[str]:
    """By size if all are ranges, stages or steps of one scale, and otherwise by `natural_order`."""
    ordered = sorted(labels, key=natural_order)
    orders: list[Callable] = [_range_place, _stage_place, *(scale.get for scale in _SCALES)]
    for place_of in orders:
        places: dict = {label: place_of(fold(label.replace("_", " "))) for label in ordered}
        if None not in places.values():
            return sorted(ordered, key=places.__getitem__)
    return ordered


def _range_place(label: str) -> tuple[float, int] | None:
    """'<50' comes before '50-59', and '>50' after."""
    if found := _RANGE.fullmatch(label):
        return float(found[3]), {"<": -1, "≤": -1, ">": 1}.get(found[1], 0)
    return None


def _stage_place(label: str) -> tuple[str, int, str] | None:
    if (found := _STAGE.fullmatch(label)) and found[2] in _ROMAN:
        return found[1], _ROMAN.index(found[2]), found[3]
    return None
