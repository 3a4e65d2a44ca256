"""The most that a marker could gain, with no curve assumed."""

import numpy as np
from scipy.sparse import coo_array
from scipy.special import stdtrit

from labshift.core.arrays import Floats
from labshift.evaluation.treatment.gain import Scores
from labshift.evaluation.treatment.ranks import percentile_bins


def range_ceiling(scores: Scores, values: Floats) -> float:
    """The largest upper 95% limit among all rules that treat, or spare, one range of the values.

    The truly best of them is among those tried, so its limit needs no allowance for their number.
    """
    bins = percentile_bins(np.unique(values, return_inverse=True)[1])
    # Sums over the bins below each edge. A range is the difference between two edges.
    benefit, noise = (
        np.concatenate([[0], np.bincount(bins, each).cumsum()])
        for each in (scores.benefit, scores.noise)
    )
    by_patient = coo_array((scores.benefit, (scores.patient, bins + 1))).tocsr()
    products = (by_patient.T @ by_patient).toarray().cumsum(axis=0).cumsum(axis=1)
    low, high = np.triu_indices(len(benefit), 1)
    squares = products[high, high] + products[low, low] - 2 * products[low, high]
    other_squares = products[-1, -1] + squares - 2 * (products[-1, high] - products[-1, low])
    inside, inside_noise = benefit[high] - benefit[low], noise[high] - noise[low]
    outside = benefit[-1] - inside
    reach = stdtrit(len(np.unique(scores.patient)) - 1, 0.975)
    inside_reach = reach * np.sqrt(np.maximum(squares, inside_noise))
    outside_reach = reach * np.sqrt(np.maximum(other_squares, noise[-1] - inside_noise))
    treating = np.minimum(inside_reach + inside, outside_reach - outside)
    sparing = np.minimum(inside_reach - inside, outside_reach + outside)
    return float(max(treating.max(), sparing.max(), 0) / len(values))
