"""A cell such as 45% is read as 0.45, so a term must leave no doubt whether it means that or 45."""

import re
from collections.abc import Iterable, Mapping, Set

import numpy as np

from labshift.core.arrays import Floats
from labshift.core.errors import InputError
from labshift.core.names import quoted
from labshift.intake.cells.numbers import NumberReader
from labshift.preprocessing.terms.term import COMPARISONS, Term


def refuse_doubtful_scale(
    terms: Iterable[Term], reader: NumberReader, source: str, *, weighted: bool = False
) -> None:
    """`weighted` terms come with coefficients, which hold for one scale only."""
    index = reader.table.index
    for term in terms:
        compared = {name for name, _ in term.labels}
        names = (name for name in term.markers if name in index and name not in compared)
        read = {name: reader.read(index.find(name)) for name in names}
        values = {name: numbers.values for name, numbers in read.items()}
        shown = {index.find(name) for name in reader.table.percentages if name in index}
        written = {name for name in read if read[name].percentages or index.find(name) in shown}
        scales = _Scales(values, written, source)
        if (left := scales.in_percent(term)) and weighted:
            raise scales.doubt(term, min(left))
        if not weighted:  # a formula may be given a few patients, whose values say little
            scales.refuse_idle_cuts(term)


class _Scales:
    def __init__(self, values: Mapping[str, Floats], written: Set[str], source: str) -> None:
        self.values = {name: column[~np.isnan(column)] for name, column in values.items()}
        self.written, self.source = written, source

    def in_percent(self, node: Term) -> set[str]:
        """The columns of percentages on whose scale the node's value depends."""
        if node.kind == "marker":
            return {str(node.value)} & self.written
        inner = [self.in_percent(part) for part in node.parts]
        names = set().union(*inner)
        numbers = _numbers(node)
        if any(text.endswith("%") for text in numbers):
            self._refuse_plain_columns(node)
            if node.kind == "/" and node.parts[1].text.endswith("%"):
                return set()
        bare = any(not text.endswith("%") for text in numbers)
        if names and bare and not self._is_a_plain_fraction(node):
            raise self.doubt(node, min(names))
        if names and node.kind in (*COMPARISONS, "+", "-", "min", "max"):
            sides = zip(node.parts, inner, strict=True)
            others = (part for part, its in sides if part.markers and not its)
            if not all(self._are_fractions(name) for part in others for name in part.markers):
                raise self.doubt(node, min(names))
        return set() if node.kind in COMPARISONS else names

    def doubt(self, node: Term, name: str) -> InputError:
        typed = name if name.isidentifier() else f"`{name}`"
        return InputError(
            f"{self.source}: '{name}' holds percentages, so {quoted([node.text])} could mean "
            f"either 45 or 0.45 for 45%. Give the numbers beside it their sign, as in {typed} < "
            f"50%; or write {typed} / 1% where 45 is meant, and {typed} / 100% where 0.45 is."
        )

    def refuse_idle_cuts(self, term: Term) -> None:
        """A spreadsheet may export 45% as 0.45, and then nothing but the values tells."""
        for node in term:
            name, cut = self._cut(node) or ("", 0)
            if name and self._are_fractions(name) and cut > 1 and self._parts(name, cut / 100):
                raise InputError(
                    f"{self.source}: '{name}' lies between 0 and 1, so {quoted([node.text])} is "
                    f"the same in every row. If {cut:g}% is meant, write it so."
                )

    def _cut(self, node: Term) -> tuple[str, float] | None:
        """The marker and the number, if the node compares one with the other."""
        sides = {part.kind: part.value for part in node.parts}
        is_cut = node.kind in (*COMPARISONS, "min", "max") and sides.keys() == {"marker", "number"}
        if is_cut and sides["marker"] in self.values:
            return str(sides["marker"]), float(sides["number"])
        return None

    def _is_a_plain_fraction(self, node: Term) -> bool:
        """As in `ef < 0.5`, which parts the rows, where 0.5% would not."""
        name, cut = self._cut(node) or ("", 1)
        return cut < 1 and self._parts(name, cut) and not self._parts(name, cut / 100)

    def _parts(self, name: str, cut: float) -> bool:
        values = self.values[name]
        return bool((values <= cut).any() and (values > cut).any())

    def _are_fractions(self, name: str) -> bool:
        values = self.values.get(name, np.zeros(0))
        return bool((np.abs(values) <= 1).all() and (values % 1).any())

    def _refuse_plain_columns(self, node: Term) -> None:
        for name in node.markers:
            values = self.values.get(name, ())
            if name not in self.written and len(values) and np.median(np.abs(values)) > 1:
                raise InputError(
                    f"{self.source}: in {quoted([node.text])}, a percentage is a fraction (50% is "
                    f"0.5), but most of '{name}' is over 1, with no % sign. Leave the sign out."
                )


def _numbers(node: Term) -> list[str]:
    """As typed, those that a node's other part is set beside. Zero and a power suit any scale."""
    if node.kind == "spline":
        arguments = re.split(r"[\s,]*,\s*", node.text.rstrip(") "))
        return arguments[-len(node.knots) :] if node.knots else []
    parts = () if node.kind == "^" else node.parts
    return [part.text.rstrip(") ") for part in parts if part.kind == "number" and part.value]
