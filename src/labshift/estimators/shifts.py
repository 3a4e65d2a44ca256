"""The offsets between the training labs, as the robust estimators see them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from labshift.core.arrays import Floats
from labshift.core.cohort import has_three_values
from labshift.core.errors import InputError
from labshift.estimators.folds import codes_of
from labshift.pooling.lab_variance import lab_variance


class Shifts(NamedTuple):
    """The markers without their labs' offsets, and each column's variance between labs.

    `offsets` has a row for each lab.
    """

    aligned: Floats
    variance: Floats
    tau2: Floats
    offsets: Floats

    def of_score(self, coef: Floats) -> float:
        """The variance over new labs of a linear score's offset, where markers may move together.

        A few labs show correlations by chance. So theirs count by the share of their square that
        chance would not give (Schäfer and Strimmer, 2005). Two labs cannot tell, and get a half.
        """
        centred, freedom = self.offsets - self.offsets.mean(axis=0), len(self.offsets) - 1
        patterns = centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-300)
        weights = self.tau2 / (1 + self.tau2) * patterns.any(axis=0)
        pairs, trust = weights.sum() ** 2 - weights @ weights, 0.5
        if freedom > 1 and pairs > 1e-12:
            squares = (np.square(patterns * weights @ patterns.T).sum() - weights @ weights) / pairs
            excess = (squares - 1 / freedom) / (1 - 1 / freedom)
            trust = min(excess / squares, 1.0) if excess > 0 else 0.0
        moves = coef * np.sqrt(self.variance)
        return float(trust * np.square(patterns @ moves).sum() + (1 - trust) * moves @ moves)


def estimate_shifts(
    markers: Floats, outcome: Floats, site: ArrayLike | None, continuous: ArrayLike | None
) -> Shifts:
    variance, tau2 = np.zeros((2, markers.shape[1]))
    codes = None if site is None else codes_of("site", site, len(outcome))
    if codes is None or codes.max() == 0:
        return Shifts(markers, variance, tau2, np.zeros((1, len(tau2))))
    if continuous is None:
        shifting = has_three_values(markers)
    else:
        shifting = np.asarray(continuous, bool)
        if shifting.shape != variance.shape:
            raise InputError(f"continuous needs True or False for each of {len(tau2)} columns.")
    labs = lab_variance(markers[:, shifting], outcome.astype(np.int64), codes)
    variance[shifting], tau2[shifting] = labs.between, np.nan_to_num(labs.tau2)
    offsets = np.zeros((len(labs.offsets), len(tau2)))
    offsets[:, shifting] = labs.offsets
    return Shifts(markers - offsets[codes], variance, tau2, offsets)
