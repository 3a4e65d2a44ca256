"""Choose a panel from the training rows, for a lab that is yet to come."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from labshift.core.arrays import Bools, Floats, Ints
from labshift.core.cohort import Cohort
from labshift.core.errors import counted, listed
from labshift.engine.seeds import stream
from labshift.estimators.folds import assign_folds
from labshift.estimators.penalised import PANEL_RIDGE
from labshift.pooling.lab_variance import LabVariance, lab_variance
from labshift.preprocessing.preparation import Preparation
from labshift.preprocessing.step import Preprocessing
from labshift.training.learning import Learning
from labshift.training.panels.forward import REPEATS, Candidates

FOLDS = 5
LEAST_SHRINKAGE = 0.1
"""At 0, a panel would no longer rank the patients."""
CLOSE = 0.7
"""The least correlation of a stand-in with its member, within sites."""
MOST_STAND_INS = 3

_SPENT = 1e-9


@dataclass(frozen=True)
class Panel:
    """Markers in the order in which they were taken, so its start is the panel of a smaller size.

    Attributes:
        shrinkage: For each size from 1, the share of the markers' effects that new rows would
            show, since the choice favours those that were lucky in training.
        stand_ins: For each member, the other markers that are closest to it, with the correlation.
    """

    markers: tuple[str, ...]
    shrinkage: tuple[float, ...]
    stand_ins: Mapping[str, tuple[tuple[str, float], ...]]

    def first(self, size: int) -> Self:
        return replace(self, markers=self.markers[:size], shrinkage=self.shrinkage[:size])


def choose_panel(
    asked: Preprocessing,
    cohort: Cohort,
    size: int,
    seed: int,
    groups: Ints | None = None,
    by_site: bool = True,
) -> Panel:
    """Up to `size` markers, besides the clinical covariates. `groups` share inner folds."""
    design, marker, shifting = _design(asked, cohort)
    residuals, site = _residuals(cohort, by_site)
    every = _candidates(design, marker, residuals, cohort.weights, site)
    fold = assign_folds(cohort.outcome.strata(), FOLDS, stream(seed, "panel"), groups)
    trains = [np.ones(len(cohort), bool), *(fold != number for number in np.unique(fold))]
    strongest = [every.strongest(train) for train in trains]
    tried = every.of(np.concatenate(strongest))
    moving = np.flatnonzero(shifting & np.isin(marker, tried.marker))
    shift = np.zeros(len(cohort.names))
    if site.any() and len(moving):
        shift[marker[moving]] = np.nan_to_num(_labs(design[:, moving], residuals, site).tau2)
    tried = replace(tried, shift=shift[tried.marker])
    orders = [
        tried.of(markers).among(train).forward(size)
        for markers, train in zip(strongest, trains, strict=True)
    ]
    if not (order := orders[0]):
        raise ValueError("no marker varies in the training rows")
    names = tuple(cohort.names[column] for column in order)
    return Panel(
        names, tuple(_shrinkage(tried, orders, trains)), _stand_ins(every, order, cohort.names)
    )


def without_offsets(design: Floats, continuous: Bools, cohort: Cohort) -> Floats:
    """The design as one lab would have measured it, so that a fit is one within sites."""
    (residuals, site), aligned = _residuals(cohort), design.copy()
    if site.any() and continuous.any():
        aligned[:, continuous] -= _labs(design[:, continuous], residuals, site).offsets[site]
    return aligned


def describe_selection(
    size: int,
    sited: bool,
    clinical: Sequence[str],
    shrunk: Sequence[str],
    aligned: Sequence[str],
    tested: bool,
) -> Iterator[str]:
    """For the methods. `shrunk` and `aligned` name models."""
    yield (
        f"{'In each training set, a' if tested else 'A'} panel of at most "
        f"{counted(size, 'marker')} was chosen before the model was fitted, by forward selection "
        f"in a ridge regression (penalty {PANEL_RIDGE:g}) of the outcome's null residuals on the "
        f"standardised markers{', adjusted for the clinical covariates' if clinical else ''}. A "
        f"marker that correlated over {REPEATS:g} with a member was taken last."
    )
    if sited:
        yield (
            "That regression was within sites, and each marker's penalty was raised by its "
            "variance between sites over that within them."
        )
    if aligned:
        yield (
            f"For {listed(map(repr, aligned), most=20)}, the sites' offsets were then taken out of "
            "the panel's markers."
        )
    if shrunk:
        blurred = ", and the slope allowed for the offsets expected at new sites" if sited else ""
        yield (
            f"For {listed(map(repr, shrunk), most=20)}, the same ridge penalty was added to the "
            "model's own. The panel's score was then rescaled to fit the training rows, "
            "and shrunk by the ratio of the selecting regression's cross-validated calibration "
            f"slope to its apparent one, kept between {LEAST_SHRINKAGE:g} and 1. Each of up to "
            f"{FOLDS} inner folds chose its own panel for that{blurred}."
        )


def _design(asked: Preprocessing, cohort: Cohort) -> tuple[Floats, Ints, Bools]:
    """With each column's marker, which is -1 for a covariate, and whether a lab can shift it.

    A term of several markers has no one owner, so they are judged singly. Gaps get the median,
    since a panel will lack the markers that could have filled them.
    """
    free = set(asked.clinical)
    terms = tuple(term for term in asked.terms if len(set(term.markers) - free) < 2)
    plain = Preprocessing(**{key: getattr(asked, key) for key in vars(Preprocessing())})
    preparation, adjusted = Preparation.learn_and_adjust(replace(plain, terms=terms), cohort)
    preparation = replace(preparation, imputer=replace(preparation.imputer, models={}))
    marker = preparation.sources.copy()
    shifting = (marker >= 0) & preparation.continuous[marker.clip(0)]
    for term, places in preparation.term_columns:
        owner = next((name for name in term.markers if name not in free), term.markers[0])
        marker[places] = cohort.position[owner]
    marker[np.isin(marker, [cohort.position[name] for name in free])] = -1
    return preparation.encoded(adjusted, same_sites=True), marker, shifting


def _residuals(cohort: Cohort, by_site: bool = True) -> tuple[Floats, Ints]:
    """With the sites within which to compare them: none, if each has one outcome only."""
    residuals = Learning.of(cohort).null_residuals(cohort).reshape(len(cohort), -1)
    site = np.unique(cohort.own_site * by_site, return_inverse=True)[1]
    return residuals, site * _within(residuals, cohort.weights, site).any()


def _candidates(
    design: Floats, marker: Ints, residuals: Floats, weights: Floats, site: Ints
) -> Candidates:
    columns = _within(design, weights, site)
    free = _whitened(columns[:, marker < 0]) / np.sqrt(len(site))
    sd = np.sqrt(np.einsum("ij,ij->j", columns, columns) / len(site))
    columns /= np.where(sd > 0, sd, np.inf)
    usable = (marker >= 0) & (sd > 0)
    for several in np.flatnonzero(np.bincount(marker[usable]) > 1):
        places = np.flatnonzero(usable & (marker == several))
        block = _whitened(columns[:, places])
        columns[:, places[: block.shape[1]]], usable[places[block.shape[1] :]] = block, False
    left = _within(residuals, weights, site)
    if free.size:
        columns -= free @ (free.T @ columns)
        left -= free @ (free.T @ left)
    columns = columns.T if usable.all() else columns.T[usable]
    return Candidates(columns, _whitened(left), marker[usable], np.zeros(usable.sum()))


def _within(values: Floats, weights: Floats, site: Ints) -> Floats:
    """Less their site's weighted mean, and times the root of the row's weight."""
    shares = weights / np.maximum(np.bincount(site, weights), 1e-300)[site]
    # Measuring from one of its own rows keeps a column that is constant in a site exactly so.
    gaps = values - values[np.unique(site, return_index=True)[1]][site]
    gaps -= (sparse.csr_array((shares, (site, np.arange(len(site))))) @ gaps)[site]
    gaps *= np.sqrt(weights / weights.mean())[:, None]
    return gaps


def _whitened(values: Floats) -> Floats:
    """Uncorrelated columns of mean square 1 that span the same space."""
    lengths = np.linalg.norm(values, axis=0)
    basis, sizes, _ = np.linalg.svd(values[:, lengths > 0] / lengths[lengths > 0], False)
    return basis[:, sizes > np.sqrt(_SPENT)] * np.sqrt(len(values))


def _labs(values: Floats, residuals: Floats, site: Ints) -> LabVariance:
    """How the sites differ beyond what the outcome explains: a sicker site is no shifted lab."""
    slopes = np.linalg.pinv(_within(residuals, np.ones(len(site)), site), _SPENT) @ values
    return lab_variance(values - residuals @ slopes, np.zeros_like(site), site)


def _shrinkage(tried: Candidates, orders: list[list[int]], trains: list[Bools]) -> Iterator[float]:
    """For each size, the calibration slope over new labs, with each fold choosing its own markers,
    as a share of the apparent one. The first of the `orders` is that of all the rows."""
    (order, everyone), *folds = zip(orders, trains, strict=True)
    held_out = [tried.sums(own, rows, ~rows) for own, rows in folds if own]
    for place, apparent in enumerate(tried.sums(order, everyone, everyone)):
        honest = sum((sums[: place + 1][-1] for sums in held_out), np.zeros(3))
        if min(apparent[0], honest[0]) <= 0:
            yield LEAST_SHRINKAGE
        else:
            slope = honest[0] / (honest[1] + honest[2])
            yield float(np.clip(slope * apparent[1] / apparent[0], LEAST_SHRINKAGE, 1))


def _stand_ins(
    every: Candidates, order: list[int], names: tuple[str, ...]
) -> dict[str, tuple[tuple[str, float], ...]]:
    """Only markers of one column have a correlation."""
    single = np.bincount(every.marker)[every.marker] == 1
    members = single & np.isin(every.marker, order)
    lengths = np.sqrt(np.einsum("ij,ij->i", every.columns, every.columns)).clip(_SPENT)
    products = every.columns[members] @ every.columns.T
    correlations = products / np.outer(lengths[members], lengths) * (single & ~members)
    found = {}
    for member, row in zip(every.marker[members], correlations, strict=True):
        close = np.flatnonzero(np.abs(row) >= CLOSE)
        close = close[np.argsort(-np.abs(row[close]), kind="stable")[:MOST_STAND_INS]]
        found[names[member]] = tuple((names[every.marker[j]], float(row[j])) for j in close)
    return found
