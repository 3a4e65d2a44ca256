"""Rows in groups by their risk, each large enough to say nothing of one patient."""

import numpy as np

from labshift.core.arrays import Bools, Floats
from labshift.metrics.sample import Sample
from labshift.metrics.sharing.ledger import FEWEST, patients_in

FEWEST_IN_GROUP = 20

_WIDTHS = (0.0001, 0.0002, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5)
_MOST_BARS, _SHOWN_SHARE = 25, 0.9


def equal_groups(sample: Sample, most: int) -> list[Bools]:
    """Fewer where patients are few or tied, and never just one. Equal risks stay together."""
    count = min(most, sample.patient_count // FEWEST_IN_GROUP)
    if count < 2:
        return []
    _, level, sizes = np.unique(sample.risk, return_inverse=True, return_counts=True)
    group = ((sizes.cumsum() - sizes / 2) * count // len(sample))[level]
    groups = [group == number for number in np.unique(group)]
    groups = [members for members in groups if patients_in(members, sample.patient) >= FEWEST]
    return groups if len(groups) > 1 else []


def spread(sample: Sample) -> Floats:
    """A histogram as rows of `above`, `up_to` and a count, without the bars of few patients.

    Its edges are round numbers, as close as still shows nine rows in ten.
    """
    least = np.quantile(sample.risk, 0.95) / _MOST_BARS
    for width in (width for width in _WIDTHS if width >= least):
        place = np.maximum(np.ceil((sample.risk / width).round(9)) - 1, 0).astype(np.int64)
        counts = np.bincount(place)
        bars = np.flatnonzero(counts >= FEWEST)
        bars = bars[[patients_in(place == bar, sample.patient) >= FEWEST for bar in bars] or []]
        if counts[bars].sum() >= _SHOWN_SHARE * len(sample):
            break
    return np.column_stack([(bars * width).round(6), ((bars + 1) * width).round(6), counts[bars]])
