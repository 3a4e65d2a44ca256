"""A term of `--terms`, as `model.json` holds it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from labshift.core.cohort import Cohort
from labshift.core.names import NameIndex
from labshift.core.stored import Part
from labshift.preprocessing.terms.asked import resolved
from labshift.preprocessing.terms.parser import parse_term
from labshift.preprocessing.terms.term import Term

Weights = float | list[float]
"""One number, or one for each competing cause or each unit of a network's first hidden layer."""


class TermColumn(Part):
    name: str
    coefficient: Weights


class SavedTerm(Part):
    """`term` is as it was typed, and `knots` has those of each of its splines, in order.

    `shares` has what each comparison of a numeric marker counts where that marker is missing.
    """

    term: str
    markers: list[str]
    knots: list[list[float]] = Field(default=[])
    shares: dict[str, Annotated[float, Field(ge=0, le=1)]] = Field(default={})
    columns: list[TermColumn]

    @classmethod
    def of(
        cls,
        term: Term,
        labels: Sequence[str],
        weights: Sequence[Weights],
        shares: Mapping[str, float],
    ) -> Self:
        columns = zip(labels, weights, strict=True)
        return cls(
            term=term.text,
            markers=list(term.markers),
            knots=[list(node.knots) for node in term if node.kind == "spline"],
            shares={cut.text: shares[cut.text] for cut in term.cuts(()) if cut.text in shares},
            columns=[TermColumn(name=name, coefficient=weight) for name, weight in columns],
        )

    @property
    def weights(self) -> list[Weights]:
        return [column.coefficient for column in self.columns]

    def restored(self, levels: Mapping[str, tuple[str, ...]]) -> Term:
        """The text is parsed, and never run."""
        term = resolved(parse_term(self.term), NameIndex(self.markers, "marker"))
        return _fixed(term, iter(self.knots), levels)

    def is_sound(self, levels: Mapping[str, tuple[str, ...]]) -> bool:
        """Whether its knots are in order, and it has the columns that it has weights for."""
        if not all(len(k) > 2 and all(a < b for a, b in pairwise(k)) for k in self.knots):
            return False
        no_outcomes: Any = ()  # A term never reads one.
        nobody = Cohort.from_arrays(np.zeros((0, len(self.markers))), no_outcomes)
        nobody = replace(nobody, names=tuple(self.markers), levels=levels)
        term = self.restored(levels)
        filled = all(cut.text in self.shares for cut in term.cuts(levels))
        return filled and len(term.columns(nobody)) == len(self.columns)


def _fixed(term: Term, knots: Iterator[list[float]], levels: Mapping[str, tuple[str, ...]]) -> Term:
    if term.kind == "marker":
        return replace(term, categories=levels.get(str(term.value), ()))
    own = tuple(next(knots, ())) if term.kind == "spline" else ()
    return replace(term, knots=own, parts=tuple(_fixed(p, knots, levels) for p in term.parts))
