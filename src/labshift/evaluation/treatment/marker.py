"""Each arm's risk as a function of one marker, fitted to many weightings of the rows at once."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csc_array
from scipy.special import chdtri, logit, ndtri

from labshift.core.arrays import Bools, Floats, Ints
from labshift.estimators.kernels.batched_logistic import fit_batched
from labshift.evaluation.treatment.ranks import (
    at_rows,
    distinct,
    flattened,
    percentile_bins,
    sizes_of,
)
from labshift.evaluation.treatment.trial import (
    LARGE_ARM,
    Trial,
    summing_matrix,
    with_both_arms,
)
from labshift.stats.estimate import kish_size

BEND_LEVEL = 0.05

_KNOTS = ndtri(np.array([0.05, 0.275, 0.5, 0.725, 0.95]))
# Normal priors on the constant, the slope and each bend keep a fit finite under separation.
_PRECISIONS = np.array([10, 5, 1, 1, 1]) ** -2.0
_STRAIGHT_TERMS = 2
_SMALLEST_GAIN = 1e-4  # In deviance, before a last step that all but removes it.


@dataclass(frozen=True, eq=False)
class MarkerFit:
    """Fits of one marker. Arrays run over arms, any panel's markers, values and weightings.

    Attributes:
        present: The weight of the patients in both arms together, censored or not.
        totals: The weight of the patients, with those whose outcome is known standing for all.
        events: The weight of those with the bad outcome.
        risks: The fitted risks.
        lines: Each arm's coefficients, which `Marker.curves` takes; None for categories.
    """

    present: Floats
    totals: Floats
    events: Floats
    risks: Floats
    lines: Floats | None

    @cached_property
    def effect(self) -> Floats:
        """The risk untreated less the risk treated."""
        return self.risks[0] - self.risks[1]

    @cached_property
    def average(self) -> Floats:
        """The observed rate untreated less treated."""
        untreated, treated = over_values(self.events) / over_values(self.totals)
        return (untreated - treated)[..., None, :]


@dataclass(frozen=True, eq=False)
class Marker:
    """A marker in the part of a trial that can judge it, reduced to its distinct values.

    It may also be a panel of continuous markers without gaps, each on a line of the arrays.

    Attributes:
        trial: The rows that have a value, at a site and in a category with both arms.
        rows: Their positions in the whole trial.
        values: The distinct values in ascending order. In a panel they are padded with NaN.
        position: Each row's position in `values`.
        categorical: Each value has its own risks, in place of a logistic curve.
    """

    trial: Trial
    rows: Ints
    values: Floats
    position: Ints
    categorical: bool

    @classmethod
    def of(cls, whole: Trial, column: Floats, categorical: bool = False) -> "Marker":
        rows = np.flatnonzero(~np.isnan(column))
        while True:
            values, position = distinct(column[rows])
            categorical = categorical or len(values) <= 2
            usable = with_both_arms(whole.site[rows], whole.arm[rows])
            if categorical:
                known = whole.known[rows]
                informed = with_both_arms(position[known], whole.arm[rows][known])
                usable &= np.isin(position, position[known][informed])
            if usable.all():
                trial = whole if len(rows) == len(whole) else whole.take(rows)
                return cls(trial, rows, values, position, categorical)
            rows = rows[usable]

    @classmethod
    def panel(cls, whole: Trial, markers: Floats) -> "tuple[Marker, Bools]":
        """Those of these numeric markers that can be in a panel, and which they are."""
        values, position = distinct(markers)
        every = cls(whole, np.arange(len(whole)), values, position, False)
        kept = every.usable & (position.max(axis=1) > 1) & ~np.isnan(markers).any(axis=1)
        width = position[kept].max(initial=0) + 1
        return replace(every, values=values[kept, :width], position=position[kept]), kept

    @property
    def usable(self) -> Bools:
        """Whether each arm has enough rows, and two values or more, for anything to be fitted."""
        usable = np.ones(self.position.shape[:-1], bool)
        for arm in (0, 1):
            seen = self.position[..., (self.trial.arm == arm) & self.trial.known]
            usable &= seen.shape[-1] >= LARGE_ARM and np.ptp(seen, axis=-1) > 0
        return usable

    def scores(self, values: Floats) -> Floats:
        """Values on a scale that does not depend on the marker's units."""
        centre, spread = self._scale
        return np.where(np.isnan(values), 0, (values - centre) / spread)

    @cached_property
    def _scale(self) -> tuple[Floats, Floats]:
        last = self.position.max(axis=-1, keepdims=True)
        centre = _middle(self.values, last)
        return centre, _middle(np.sort(np.abs(self.values - centre)), last)

    def curves(self, lines: Floats, values: Floats) -> Floats:
        """Each arm's risk at any values of a continuous marker, for each pair of lines."""
        return logistic(_line_terms(self.scores(values)) @ lines)

    def tally(self, counts: Floats) -> tuple[Floats, Floats, Floats]:
        """A fit's `present`, `totals` and `events`, for each column of balanced counts."""
        shape = 2, 2, *self.values.shape, -1
        tally = (self._summing @ counts).reshape(shape)
        totals = seen = tally[0] + tally[1]
        if self.trial.censoring is not None:
            tally = (self._summing @ (counts * self.trial.stands_for[:, None])).reshape(shape)
            totals = tally[0] + tally[1]
        return seen[0] + seen[1], totals, tally[1]

    def fit(self, counts: Floats) -> MarkerFit:
        """Fit arm, marker and their interaction to each column of balanced counts of the rows."""
        present, totals, events = self.tally(counts)
        if self.categorical:
            return MarkerFit(present, totals, events, _level_rates(totals, events), None)
        lines = fit_lines(self.scores(self.values), totals, events)
        return MarkerFit(present, totals, events, self.curves(lines, self.values), lines)

    @cached_property
    def apparent(self) -> MarkerFit:
        """The fit to the trial as it is."""
        return self.fit(self.trial.balance[:, None])

    @cached_property
    def _summing(self) -> csc_array:
        place, places = flattened(self.position, self.values.shape[-1]), self.values.size
        return summing_matrix((2 * self.trial.bad + self.trial.arm) * places + place, 4 * places)


def logistic(logits: Floats) -> Floats:
    """In place, by the function that NumPy does in vector code."""
    np.exp(np.minimum(np.negative(logits, out=logits), 700, out=logits), out=logits)
    return np.reciprocal(np.add(logits, 1, out=logits), out=logits)


def _middle(ordered: Floats, last: Ints) -> Floats:
    return (at_rows(ordered, last // 2) + at_rows(ordered, (last + 1) // 2)) / 2


def _level_rates(totals: Floats, events: Floats) -> Floats:
    """Observed rates. A level that lacks an arm in some weighting takes the overall rates."""
    overall = events.sum(axis=1, keepdims=True) / np.maximum(totals.sum(1, keepdims=True), 1e-300)
    return np.where((totals > 0).all(axis=0), events / np.maximum(totals, 1e-300), overall)


def fit_lines(scores: Floats, totals: Floats, events: Floats) -> Floats:
    """The logistic intercept and slope for each column of counts.

    Under separation the line ends steep and finite.
    """
    start = np.zeros((*totals.shape[:-2], 2, totals.shape[-1]))
    start[..., 0, :] = logit((over_values(events) + 1e-9) / (over_values(totals) + 2e-9))
    design = np.broadcast_to(_line_terms(scores), (*totals.shape[:-1], 2))
    return fit_batched(design, totals, events, start, smallest_gain(scores))


def _line_terms(scores: Floats) -> Floats:
    return np.stack([np.ones_like(scores), scores], axis=-1)


def over_values(counts: Floats) -> Floats:
    """Their sum, which a product gives far sooner than `sum` does when weightings are few."""
    return np.ones(counts.shape[-2]) @ counts


def smallest_gain(scores: Floats) -> Floats:
    """The fall in deviance at which a fit ends.

    A far outlier holds the steps back until its own risk is all but 0 or 1. On the way their gain
    dips to about the inverse of its score, which must not be taken for the end.
    """
    return 1e-5 / np.abs(scores).max(axis=-1, initial=100)


class RankedMarker(Marker):
    """A numeric marker as its rule sees it, whose `values` are the numbers of its percentile bins.

    A fit sees only weighted counts by arm and percentile, so its cost does not grow with the rows.
    """

    @cached_property
    def _basis(self) -> Floats:
        return spline_basis(sizes_of(self.position) / len(self.rows))

    def curves(self, lines: Floats, values: Floats) -> Floats:
        return logistic(self._basis[..., values.astype(np.int64), :] @ lines)

    def fit(self, counts: Floats) -> MarkerFit:
        present, totals, events = self.tally(counts)
        # Repeated rows, and rows that stand for others, are no more evidence of a bend than one.
        share = self.trial.patients * kish_size(self.trial.stands_for) / len(self.trial) ** 2
        lines = fit_splines(self._basis, share * totals, share * events)
        return MarkerFit(present, totals, events, logistic(self._basis @ lines), lines)


def for_rule(marker: Marker) -> Marker:
    """The marker as its rule sees it: as categories, or by rank."""
    if marker.categorical:
        return marker
    bins = percentile_bins(marker.position)
    numbers = np.tile(np.arange(bins.max() + 1.0), (*bins.shape[:-1], 1))
    return RankedMarker(marker.trial, marker.rows, numbers, bins, False)


def spline_basis(shares: Floats) -> Floats:
    """Bins by terms: a constant, the normal score, and the bends of a natural cubic spline in it.

    The terms are orthonormal over the rows. Few bins leave room for fewer bends, and the rest are
    then 0. So is every term in a bin that has no rows.
    """
    score = ndtri(np.where(shares > 0, shares.cumsum(axis=-1) - shares / 2, 0.5))
    past = np.maximum(score - _KNOTS.reshape(-1, *[1] * shares.ndim), 0)
    cubes = past * past * past
    cubes = [(cubes[k] - cubes[-1]) / (_KNOTS[-1] - _KNOTS[k]) for k in range(len(_KNOTS) - 1)]
    terms = [np.sign(shares), score, *(cube - cubes[-1] for cube in cubes[:-1])]
    for place in range(1, len(terms)):  # Gram and Schmidt's way.
        term = terms[place] * terms[0]
        for earlier in terms[:place]:
            term -= np.vecdot(shares * earlier, term)[..., None] * earlier
        length = np.sqrt(np.vecdot(shares * term, term))[..., None]
        terms[place] = term / np.where(length > 1e-7, length, np.inf)
    return np.stack(terms, axis=-1)


def fit_splines(basis: Floats, totals: Floats, events: Floats) -> Floats:
    """Log odds by arm, term and weighting, from counts by arm, bin and weighting.

    The arms share a spline and differ by a straight line, which spends little on noise. Where a
    score test rejects that line, they differ by a spline too.
    """
    *panel, bins, terms = basis.shape
    design = np.empty((*panel, 2 * bins, 2 * terms))
    for rows, side in ((slice(bins), -0.5), (slice(bins, None), 0.5)):
        design[..., rows, :terms], design[..., rows, terms:] = basis, side * basis
    precisions, straight = np.tile(_PRECISIONS, 2), slice(terms + _STRAIGHT_TERMS)
    totals, events = (np.concatenate(counts, axis=-2) for counts in (totals, events))
    fitted = np.zeros((*panel, 2 * terms, totals.shape[-1]))
    fitted[..., 0, :] = logit((over_values(events) + 0.5) / (over_values(totals) + 1))
    start = fitted[..., straight, :]
    start[:] = fit_batched(
        design[..., straight], totals, events, start, _SMALLEST_GAIN, precisions[straight]
    )
    bends = (over_values(np.abs(basis)) > 0).sum(axis=-1) - _STRAIGHT_TERMS
    bent = np.where(bends > 0, chdtri(bends, BEND_LEVEL), np.inf)
    fitted = fit_batched(design, totals, events, fitted, _SMALLEST_GAIN, precisions, bent)
    shared, gap = fitted[..., :terms, :], fitted[..., terms:, :]
    return np.stack([shared - gap / 2, shared + gap / 2])
