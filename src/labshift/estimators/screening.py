"""A quick ranking of the columns of wide data."""

import numpy as np

from labshift.core.arrays import Floats, Ints

_STEP, _STEPS_A_COLUMN = 0.1, 50


def entry_order(X: Floats, y: Floats, weights: Floats, count: int) -> Ints:
    """The first columns that forward stagewise regression takes up, much as a lasso would.

    Unlike a ranking by correlation, it skips a near copy, and finds a column that cancels noise.
    """
    shares = weights / (weights.sum() or 1.0)
    columns = (X - shares @ X) * np.sqrt(shares)[:, None]
    sizes = np.linalg.norm(columns, axis=0)
    columns /= np.where(sizes > 1e-12 * np.abs(X).max(axis=0), sizes, np.inf)
    links = y * np.sqrt(shares) @ columns
    overlaps: dict[int, Floats] = {}
    for _ in range(count * _STEPS_A_COLUMN):
        best = int(np.abs(links).argmax())
        if best not in overlaps:
            overlaps[best] = columns[:, best] @ columns
            if len(overlaps) == count:
                break
        links -= _STEP * links[best] * overlaps[best]
    return np.array(list(overlaps))
