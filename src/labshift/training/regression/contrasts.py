"""What is estimated and tested, as weights for the intercept and the design's columns."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from labshift.core.arrays import Bools, Floats
from labshift.core.cohort import Cohort, has_three_values
from labshift.core.errors import listed
from labshift.preprocessing.preparation import Preparation
from labshift.preprocessing.terms.asked import factor_keys, factors
from labshift.preprocessing.terms.term import Term
from labshift.stats.estimate import figures_apart
from labshift.stats.splines import restricted_cubic

INTERCEPT = "(intercept)"
WHOLE, WITH_INTERACTIONS, NONLINEAR = "whole", "with interactions", "nonlinear"

Key = tuple[str, str]
"""A row of the coefficient table: its marker and category."""


class Comparison(NamedTuple):
    """`held` is any clause that gives the values at which the term's partners are taken."""

    term: str
    words: str
    held: str
    weights: Floats


def typical_patient(preparation: Preparation, adjusted: Cohort) -> Floats:
    """Each marker's median, first category, or the lower of two values."""
    markers, imputer = adjusted.markers, preparation.imputer
    scaled = (adjusted.numeric & has_three_values(markers)) | ~imputer.varies
    return np.where(scaled, imputer.fill[:], np.fmin.reduce(markers))


def design_of(preparation: Preparation, adjusted: Cohort, markers: Floats) -> Floats:
    """For made-up patients at a new site."""
    rows = adjusted.take(np.zeros(len(markers), np.int64))
    return preparation.encoded(replace(rows, markers=markers), same_sites=False)


def of_coefficients(preparation: Preparation, adjusted: Cohort) -> dict[Key, Floats]:
    """What each row of the coefficient table is, in the intercept and the design's columns."""
    sources, varies = preparation.sources, preparation.imputer.varies
    unit, used = np.eye(1 + len(sources)), preparation.made_of(varies)
    anyone = preparation.encoded(adjusted.take(np.arange(1)), same_sites=False)[0]
    intercept = np.append(1, np.where(used, 0, anyone))
    contrasts = {
        (preparation.columns[place], ""): unit[1 + place]
        for place in np.flatnonzero(used & ~np.isin(sources, list(preparation.categories)))
    }
    for column, coding in preparation.categories.items():
        if not varies[column]:
            continue
        name, rows = preparation.names[column], np.zeros((len(coding.codes), len(unit)))
        rows[coding.kept] = unit[1:][sources == column]
        intercept += rows[0]
        for code, row in zip(coding.codes, rows, strict=True):
            contrasts[name, preparation.levels[name][code]] = row - rows[0]
    return contrasts | {(INTERCEPT, ""): intercept}


def _whole_terms(
    preparation: Preparation, contrasts: dict[Key, Floats]
) -> Iterator[tuple[Term, list[Key]]]:
    """Each marker or term, in the table's order of markers, with its keys in `contrasts`."""
    shaped = [
        (term, [(preparation.columns[place], "") for place in places])
        for term, places in preparation.term_columns
    ]
    for name in preparation.names:
        if name not in preparation.expansion.replaced:
            keys = [key for key in contrasts if key[0] == name]
            yield from [(Term("marker", name, value=name), keys)] if keys else []
        yield from ((term, keys) for term, keys in shaped if term.markers == (name,))
    yield from ((term, keys) for term, keys in shaped if len(term.markers) > 1)


def columns_of_terms(preparation: Preparation, contrasts: dict[Key, Floats]) -> dict[Term, Bools]:
    """The columns of the design that each marker or term has to itself."""
    return {
        term: np.any([contrasts[key][1:] for key in keys], axis=0)
        for term, keys in _whole_terms(preparation, contrasts)
    }


def comparisons(
    preparation: Preparation,
    adjusted: Cohort,
    contrasts: dict[Key, Floats],
    scales: Mapping[str, str],
) -> Iterator[Comparison]:
    """Those that a reader can follow. A term that interacts is taken at a typical partner."""
    terms = list(_whole_terms(preparation, contrasts))
    typical = typical_patient(preparation, adjusted)
    plain = preparation.encoded(adjusted, same_sites=True)
    for term, keys in terms:
        alike = [(other, more) for other, more in terms if other.markers == term.markers]
        several = len(alike) > 1 and len(term.markers) == 1
        if several and any(_is_quantity(other, adjusted) for other, _ in alike):
            if term is alike[0][0]:
                yield _between_quartiles(preparation, adjusted, term.markers[0], typical)
            continue
        rows = np.array([contrasts[key] for key in keys])
        own = np.isin(adjusted.names, term.markers)
        seen = ~np.isnan(adjusted.markers[:, own]).any(axis=1)
        values = plain[seen] @ rows[0, 1:]
        higher = [(other, more) for other, more in terms if factor_keys(term) < factor_keys(other)]
        if higher:
            # With the partners held, the interactions' columns are linear in the term's own.
            design = design_of(
                preparation, adjusted, np.where(own, adjusted.markers[seen], typical)
            )
            centred = np.pad(design - design.mean(axis=0), ((0, 0), (1, 0)))
            mine = rows.any(axis=0)
            theirs = np.any([contrasts[key] for _, more in higher for key in more], axis=0)
            carried = np.linalg.lstsq(centred[:, mine], centred[:, theirs], rcond=1e-12)[0]
            rows[:, theirs] = rows[:, mine] @ carried
        partners = dict.fromkeys(name for other, _ in higher for name in other.markers)
        at = _held(adjusted, [name for name in partners if name not in term.markers], typical)
        merged = several and all(other.is_condition for other, _ in alike)
        if merged:  # As dummies do, they share the reference of the rows that meet none.
            met = plain[seen] @ sum(contrasts[more[0]][1:] for _, more in alike)
            merged = met.max() <= 1
        for name, words, row in _compared(term, keys, rows, values, scales.get(term.text)):
            words = f"against none of {term.markers[0]}'s terms" if merged else words
            yield Comparison(name, words, at if row.any() else "", row)


def _is_quantity(term: Term, cohort: Cohort) -> bool:
    return bool(term.quantities - cohort.levels.keys())


def _between_quartiles(
    preparation: Preparation, adjusted: Cohort, name: str, typical: Floats
) -> Comparison:
    """Age cannot rise while age^2 stays as it is, so such terms have one ratio between them."""
    column, markers = adjusted.names.index(name), np.tile(typical, (2, 1))
    markers[:, column] = ends = _quartiles(adjusted.markers[:, column])
    low, high = design_of(preparation, adjusted, markers)
    at = _held(adjusted, preparation.expansion.partners(name), typical)
    return Comparison(name, f"{ends[1]:g} against {ends[0]:g}", at, np.append(0, high - low))


def _quartiles(values: Floats) -> Floats:
    """Rounded as they are printed. Where they are the same, the 5th and 95th percentiles."""
    for tail in (0.25, 0.05):
        exact = np.nanquantile(values, [tail, 1 - tail])
        ends = np.array([float(f"{end:.{figures_apart(exact)}g}") for end in exact])
        if np.ptp(ends):
            break
    return ends


def _held(cohort: Cohort, names: list[str], typical: Floats) -> str:
    values, levels = {name: typical[cohort.position[name]] for name in names}, cohort.levels
    held = [f"{n} {levels[n][int(v)] if n in levels else f'{v:.4g}'}" for n, v in values.items()]
    return f", at {listed(held)}" if held else ""


def _compared(
    term: Term, keys: list[Key], rows: Floats, values: Floats, scale: str | None
) -> Iterator[tuple[str, str, Floats]]:
    """`values` are those of the term's first column. A spline's own coefficients say nothing."""
    if term.kind == "spline":
        ends = _quartiles(values)
        low, high = restricted_cubic(ends, np.array(term.knots))
        yield term.parts[0].text, f"{ends[1]:g} against {ends[0]:g}", (high - low) @ rows
    elif any(node.knots for node in term):
        return
    elif keys[0][1]:
        yield from ((term.text, key[1], row) for key, row in zip(keys, rows, strict=True))
    elif len(keys) > 1 or len(factors(term)) > 1:
        yield from ((key[0], "interaction", row) for key, row in zip(keys, rows, strict=True))
    elif len(two := np.unique(values)) == 2 and not scale:
        words = "true against false" if term.is_condition else f"{two[1]:g} against {two[0]:g}"
        yield term.text, words, np.ptp(two) * rows[0]
    else:
        step = _step(values)
        yield term.text, f"per {step:g} of {scale}" if scale else f"per {step:g}", step * rows[0]


def _step(values: Floats) -> float:
    """One unit, unless that would give a ratio of 1.00 or of millions."""
    sd = float(values.std())
    tiny = 0 < sd < 0.1 and (values % 1).any()
    return 10.0 ** math.floor(math.log10(sd)) if tiny or sd >= 30 else 1.0


def hypotheses(
    preparation: Preparation, contrasts: dict[Key, Floats]
) -> Iterator[tuple[str, str, Floats]]:
    """As in rms's `anova`, a term is tested together with the interactions that hold it."""
    terms = list(_whole_terms(preparation, contrasts))
    tested: list[tuple[str, str, list[Key]]] = []
    for term, own in terms:
        keys = [
            key for other, more in terms if factor_keys(term) <= factor_keys(other) for key in more
        ]
        tested.append((term.text, WHOLE if keys == own else WITH_INTERACTIONS, keys))
        if term.kind == "spline":
            bent = [key for key in keys if f"{term.text}[1]" not in key[0]]
            tested.append((term.text, NONLINEAR, bent))
    for name in preparation.expansion.markers:  # as for age and age^2
        keys = [key for term, own in terms if name in term.markers for key in own]
        if all(keys != earlier for *_, earlier in tested):
            tested.append((name, "all its terms", keys))
    tested.append(("(model)", WHOLE, [key for _, own in terms for key in own]))
    width = len(contrasts[INTERCEPT, ""])
    for name, part, keys in tested:
        yield name, part, np.reshape([contrasts[key] for key in keys], (-1, width))
