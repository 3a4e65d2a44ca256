"""How many bridging samples leave no more shift than a target can bear."""

import numpy as np
import pandas as pd

from labshift.core.arrays import Floats
from labshift.predictors.bridging.paired_outliers import FEWEST_PAIRS

ASSUMED_ERROR = 0.3
"""Of one measurement, in SDs within a lab. A table without replicates cannot show it."""

MOST_PAIRS = 1_000
_LINE = 3  # Samples' worth that goes on the slope, and on not knowing where the threshold lies.


def pairs_needed(tau2: Floats) -> Floats:
    """Both labs' errors leave a mapped marker an offset of variance 2·error² / (pairs − 3)."""
    pairs = np.ceil(2 * ASSUMED_ERROR**2 / np.maximum(tau2, 1e-12) + _LINE)
    return np.where(pairs <= MOST_PAIRS, np.maximum(pairs, FEWEST_PAIRS), np.nan)


def with_bridge_samples(targets: pd.DataFrame, harmonised: bool) -> pd.DataFrame:
    """Harmonising hides offsets from the stress curve, which then says nothing of a bridge."""
    pairs = pairs_needed(targets["tau2_most_labs"].to_numpy())
    return targets.assign(bridge_samples=np.nan if harmonised else pairs)
