"""Forward selection by score statistics within sites, on plain arrays.

The working model is a ridge regression of the outcome's null residuals on the markers. So it is the
same for every family of outcome, and a step costs one product of matrices.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from labshift.core.arrays import Bools, Floats, Ints
from labshift.estimators.penalised import PANEL_RIDGE

REPEATS = 0.9
"""A marker with this correlation to a member only repeats it."""

_CANDIDATES = 1_000  # With the ridge, a marker that is weak alone hardly ever gains much later.
_SPENT = 1e-9


@dataclass(frozen=True, eq=False)
class Candidates:
    """Rows are centred within sites and scaled by the roots of their weights.

    Attributes:
        columns: A row for each column of the design. Those of one marker are uncorrelated.
            Each had a mean square of 1 before any covariates were taken out.
        residuals: The outcome's, with uncorrelated columns of mean square 1.
        marker: Of each column.
        shift: Each column's variance between labs, over that within them.
    """

    columns: Floats
    residuals: Floats
    marker: Ints
    shift: Floats

    def of(self, markers: Ints) -> Self:
        kept = np.isin(self.marker, markers)
        return replace(
            self, columns=self.columns[kept], marker=self.marker[kept], shift=self.shift[kept]
        )

    def among(self, rows: Bools) -> Self:
        columns = self.columns.compress(rows, axis=1)
        return replace(self, columns=columns, residuals=self.residuals[rows])

    def strongest(self, rows: Bools) -> Ints:
        """The markers that are worth trying, by their own links with the outcome in these rows."""
        scores = np.square(self.columns @ (self.residuals * rows[:, None])).sum(axis=1)
        markers, place = np.unique(self.marker, return_inverse=True)
        return markers[np.argsort(-np.bincount(place, scores), kind="stable")[:_CANDIDATES]]

    def forward(self, size: int) -> list[int]:
        """Up to so many markers, in the order in which they were taken."""
        columns, rows = self.columns, len(self.residuals)
        links = columns @ self.residuals / rows  # Of each column with what the fit has left
        markers, place = np.unique(self.marker, return_inverse=True)
        own = np.einsum("ij,ij->i", columns, columns) / rows
        charge = PANEL_RIDGE + self.shift
        # The rows of a Cholesky factor of the penalised covariance, and each column's remainder.
        factor, remainder = np.zeros((0, len(own))), own + charge
        # Akaike's charge keeps a marker of many columns from winning by their number alone.
        cost = 2 * links.shape[1] * (np.bincount(place) - 1)
        is_open, repeats = np.bincount(place, own) > _SPENT, np.zeros(len(markers), bool)
        order: list[int] = []
        while len(order) < size and is_open.any():
            scores = np.square(links).sum(axis=1) * rows
            gain = np.bincount(place, scores * (1 + PANEL_RIDGE) / remainder) - cost
            fresh = is_open & ~repeats
            best = np.where(fresh if fresh.any() else is_open, gain.round(9), -np.inf).argmax()
            order.append(int(markers[best]))
            is_open[best], explained = False, np.zeros(len(own))
            for column in np.flatnonzero(place == best).tolist():
                covariance = columns @ columns[column] / rows
                explained += covariance**2 / np.maximum(own * own[column], _SPENT)
                step = (covariance - factor[:, column] @ factor) / np.sqrt(remainder[column])
                links = links - np.outer(step, links[column] / np.sqrt(remainder[column]))
                factor, remainder = np.vstack([factor, step]), remainder - step**2
                remainder[column] = np.inf
            repeats |= np.bincount(place, explained) > REPEATS**2 * np.bincount(place)
        return order

    def sums(self, markers: list[int], train: Bools, test: Bools) -> Floats:
        """For a fit to `train` of each start of these markers, three sums over `test`: of the
        scores times the outcome, of their squares, and of those that new labs' offsets add."""
        places = [np.flatnonzero(self.marker == marker) for marker in markers]
        columns, shift = self.columns[own := np.concatenate(places)], self.shift[own]

        def products(rows: Bools) -> tuple[Floats, Floats]:
            part = columns.compress(rows, axis=1)
            return part @ part.T, part @ self.residuals[rows]

        (squares, links), (test_squares, test_links) = products(train), products(test)
        squares += np.diag(train.sum() * (PANEL_RIDGE + shift))
        found = []
        for end in np.cumsum([*map(len, places)]):
            weights = np.zeros(links.shape)
            weights[:end] = np.linalg.solve(squares[:end, :end], links[:end])
            others = test_links, test_squares @ weights, test.sum() * shift[:, None] * weights
            found.append([np.vdot(weights, other) for other in others])
        return np.array(found)
