"""Regressions of each predictor on others, from one set of weighted sums of squares and products.

A draw changes a few values of one predictor, and a regression leaves out a few rows. So both work
through those rows alone, and not the whole table.
"""

import numpy as np
from scipy.linalg.lapack import dposv

from labshift.core.arrays import Floats, Ints

_RIDGE = 0.01  # in rows, so it only settles what the data cannot
_SITE_RIDGE = 2.0  # A site with few values of the marker, or none, is taken to be like the rest.


class Rows:
    """Some rows of a table that is sorted by site, with the place of each site's first."""

    def __init__(self, rows: Ints, site: Ints) -> None:
        self.rows = rows
        self.sites, self.starts = np.unique(site[rows], return_index=True)


class NormalEquations:
    """`predictors` has a row for each column, and is changed only through `replace`."""

    def __init__(self, predictors: Floats, site: Ints) -> None:
        self.predictors, self.everyone = predictors, Rows(np.arange(len(site)), site)
        self._sizes = np.bincount(site)

    def weigh(self, weights: Floats) -> None:
        """Work out the sums anew."""
        self.weights, weighted = weights, self.predictors * weights
        self._products = weighted @ self.predictors.T
        self._by_site = np.add.reduceat(weighted, self.everyone.starts, axis=1).T.copy()

    def predicted(self, design: Ints, width: int, without: Rows) -> Floats:
        """For every row, the last `width` of these predictors from the rest, which end in the
        constant. The sites' intercepts are random effects, solved out so as to need no columns."""
        left_out = self.predictors.take(without.rows, axis=1)[design]
        weighted = left_out * self.weights[without.rows]
        sums = self._by_site.take(design, axis=1)
        sums[without.sites] -= np.add.reduceat(weighted, without.starts, axis=1).T
        means = sums / (sums[:, -width - 1, None] + _SITE_RIDGE)
        products = self._products.take(design, axis=0).take(design, axis=1)
        products -= weighted @ left_out.T
        products -= sums.T @ means
        products.flat[:: len(design) + 1] += _RIDGE
        solved = dposv(products[:-width, :-width], products[:-width, -width:])[1]
        coef = np.zeros((width, len(self.predictors)))
        coef[:, design[:-width]] = solved.T
        levels = means[:, -width:] - means[:, :-width] @ solved
        return coef @ self.predictors + levels.T.repeat(self._sizes, axis=1)

    def replace(self, places: slice, where: Rows, values: Floats) -> None:
        """Give these predictors new values in these rows."""
        changed = self.predictors[places]
        change = values - changed.take(where.rows, axis=1)
        changed[:, where.rows] = values
        weighted = change * self.weights[where.rows]
        crossed = weighted @ self.predictors.take(where.rows, axis=1).T
        self._products[places] += crossed
        crossed[:, places] -= weighted @ change.T  # Or it would count twice where both changed.
        self._products[:, places] += crossed.T
        self._by_site[where.sites, places] += np.add.reduceat(weighted, where.starts, axis=1).T
