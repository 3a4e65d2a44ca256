"""The true performance at equally likely new labs, with all the metrics drawn together."""

from collections.abc import Sequence

import numpy as np
from scipy.special import logit

from labshift.core.arrays import Floats
from labshift.metrics.catalogue import PROPORTIONS
from labshift.pooling.labs import Labs
from labshift.reporting.pooling import LEADING

FORECAST_METRICS = (
    *dict.fromkeys([*LEADING, *PROPORTIONS]),
    "calibration_intercept",
    "calibration_slope",
)
TIMED_METRICS = (*LEADING, "uno_c", *FORECAST_METRICS[len(LEADING) :], "oe_ratio", "brier")
OF_CLASSES = ("auc", *PROPORTIONS)
"""All that shifted rows can show of a time-to-event outcome, as they keep no times."""


def forecast_metrics(timed: bool, sites: int) -> tuple[str, ...]:
    if not timed:
        return FORECAST_METRICS
    return tuple(name for name in TIMED_METRICS if sites > 1 or name in OF_CLASSES)


def joint_draws(labs: Labs, metrics: Sequence[str] = FORECAST_METRICS) -> dict[str, Floats]:
    """The proportions are joint already. The rest are put in the order that those imply."""
    cases, controls = labs.rates.new_probits
    separation, shift = (cases + controls) / 2, (cases - controls) / 2
    # Calibrated normal scores have an SD of twice their separation, by which a shift moves them.
    too_low = logit(labs.rates.new_labs.prevalence) - 2 * abs(np.median(separation)) * shift
    guides = {"auc": separation, "calibration_slope": separation, "calibration_intercept": too_low}
    rates = labs.rates.new_labs
    unexplained = 1 - (rates.sensitivity + rates.specificity - 1) ** 2
    brier = rates.prevalence * (1 - rates.prevalence) * unexplained
    guides |= {"uno_c": separation, "oe_ratio": too_low, "brier": brier}
    draws = {name: labs.new(name) for name in metrics}
    return draws | {
        name: np.sort(draws[name])[by.argsort().argsort()]
        for name, by in guides.items()
        if name in draws
    }
