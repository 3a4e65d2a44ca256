"""Regressions of each predictor on others, from one set of weighted sums of squares and products.

A draw changes a few values of one predictor, and a regression leaves out a few rows. So both work
through those rows alone, and not the whole table.
"""

import numpy as np
from scipy.linalg.lapack import dposv

from labshift.core.arrays import Floats, Ints
from labshift.estimators.kernels.jit import kernel

_RIDGE = 0.01  # in rows, so it only settles what the data cannot
_SITE_RIDGE = 2.0  # A site with few values of the marker, or none, is taken to be like the rest.


class NormalEquations:
    """`predictors` has a row for each column, and is changed only through `replace`.

    The rows are in the order of their sites, which are numbered from 0 without a gap.
    """

    def __init__(self, predictors: Floats, site: Ints) -> None:
        self.predictors, self._site, self._sizes = predictors, site, np.bincount(site)

    def weigh(self, weights: Floats) -> None:
        """Work out the sums anew."""
        self.weights, self._roots = weights, np.sqrt(weights)
        scaled = self.predictors * self._roots
        self._products = scaled @ scaled.T
        scaled *= self._roots
        self._by_site = np.add.reduceat(scaled, self._sizes.cumsum() - self._sizes, axis=1)

    def predicted(self, design: Ints, width: int, without: Ints) -> Floats:
        """For every row, the last `width` of these predictors from the rest, which end in the
        constant. The sites' intercepts are random effects, solved out so as to need no columns."""
        scaled, sums = np.empty((len(design), len(without))), self._by_site.take(design, axis=0)
        _leave_out(self.predictors, design, without, self._roots, self._site, scaled, sums)
        means = sums / (sums[-width - 1] + _SITE_RIDGE)
        products = self._products.take(design, axis=0).take(design, axis=1)
        products -= scaled @ scaled.T
        products -= sums @ means.T
        products.flat[:: len(design) + 1] += _RIDGE
        solved = dposv(products[:-width, :-width], products[:-width, -width:])[1].T
        coef = np.zeros((width, len(self.predictors)))
        coef[:, design[:-width]] = solved
        levels = means[-width:] - solved @ means[:-width]
        return coef @ self.predictors + levels.repeat(self._sizes, axis=1)

    def replace(self, places: slice, rows: Ints, values: Floats) -> None:
        """Give these predictors new values in these rows."""
        sums = self._products, self._by_site
        for place, new in enumerate(np.ascontiguousarray(values), places.start):
            _replace(self.predictors, place, new, rows, self.weights, self._site, *sums)


@kernel
def _leave_out(
    predictors: Floats,
    design: Ints,
    rows: Ints,
    roots: Floats,
    site: Ints,
    scaled: Floats,
    by_site: Floats,
) -> None:
    """Gather these rows times their weights' roots, and take them out of their sites' sums."""
    for k in range(len(rows)):
        row, root, its = rows[k], roots[rows[k]], site[rows[k]]
        for j in range(len(design)):
            scaled[j, k] = value = predictors[design[j], row] * root
            by_site[j, its] -= value * root


@kernel
def _replace(
    predictors: Floats,
    place: int,
    new: Floats,
    rows: Ints,
    weights: Floats,
    site: Ints,
    products: Floats,
    by_site: Floats,
) -> None:
    for k in range(len(rows)):
        row = rows[k]
        change = (new[k] - predictors[place, row]) * weights[row]
        by_site[place, site[row]] += change
        for j in range(len(predictors)):
            products[place, j] += change * predictors[j, row]
        products[place, place] += change * new[k]  # Its square changes in both factors.
        predictors[place, row] = new[k]
    for j in range(len(predictors)):
        products[j, place] = products[place, j]
