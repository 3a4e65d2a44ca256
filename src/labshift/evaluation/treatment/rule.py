"""The rule from one numeric marker: each arm's risk as a smooth function of the marker's rank.

A fit sees only weighted counts by arm and percentile, so its cost does not grow with the rows.
"""

from functools import cached_property

import numpy as np
from scipy.special import chdtri, logit, ndtri

from labshift.core.arrays import Floats
from labshift.estimators.kernels.batched_logistic import fit_batched
from labshift.evaluation.treatment.marker import Marker, MarkerFit, logistic, over_values
from labshift.evaluation.treatment.ranks import percentile_bins, sizes_of
from labshift.stats.estimate import kish_size

BEND_LEVEL = 0.05

_KNOTS = ndtri(np.array([0.05, 0.275, 0.5, 0.725, 0.95]))
# Normal priors on the constant, the slope and each bend keep a fit finite under separation.
_PRECISIONS = np.array([10, 5, 1, 1, 1]) ** -2.0
_STRAIGHT_TERMS = 2
_SMALLEST_GAIN = 1e-4  # In deviance, before a last step that all but removes it.


class RankedMarker(Marker):
    """A marker whose `values` are the numbers of its percentile bins."""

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
