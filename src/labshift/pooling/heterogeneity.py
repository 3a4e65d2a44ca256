"""Whether sites differ by more than chance, at the 5% level."""

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from labshift.stats.estimate import Z


def estimates_differ(sites: pd.DataFrame) -> bool:
    """By Cochran's Q, from each site's `estimate` with its 95% `lower` and `upper`."""
    known = sites[(sites["upper"] > sites["lower"])]
    if len(known) < 2:
        return False
    weights = (2 * Z / (known["upper"] - known["lower"])) ** 2
    spread = known["estimate"] - np.average(known["estimate"], weights=weights)
    return bool(chdtrc(len(known) - 1, weights @ spread**2) < 0.05)


def shares_differ(events: pd.Series, sizes: pd.Series) -> bool:
    """By Pearson's test, with Yates's correction for two sites."""
    share, yates = events.sum() / sizes.sum(), 0.5 * (len(sizes) == 2)
    gaps = ((events - share * sizes).abs() - yates).clip(lower=0)
    return bool(chdtrc(len(sizes) - 1, (gaps**2 / sizes).sum() / (share - share**2)) < 0.05)
