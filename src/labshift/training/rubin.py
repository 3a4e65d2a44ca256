"""One linear model from those that were fitted to each imputation: Rubin's point estimates."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from labshift.outcomes.survival.cause_specific_cox import CauseSpecificCox
from labshift.stats.baselines import Baselines


def mean_estimator(estimators: Sequence[Any]) -> Any:
    pooled = copy(estimators[0])
    for name in ("coef_", "intercept_"):
        if hasattr(pooled, name):
            setattr(pooled, name, np.mean([getattr(each, name) for each in estimators], axis=0))
    if hasattr(pooled, "separated_"):
        pooled.separated_ = any(each.separated_ for each in estimators)
    return pooled


def mean_timing(timings: Sequence[CauseSpecificCox]) -> CauseSpecificCox:
    first = timings[0]
    return replace(
        first,
        causes=tuple(map(mean_estimator, zip(*(each.causes for each in timings), strict=True))),
        baselines=_mean_baselines([each.baselines for each in timings]),
        strata={k: _mean_baselines([each.strata[k] for each in timings]) for k in first.strata},
    )


def _mean_baselines(several: Sequence[Baselines]) -> Baselines:
    """Each is that of its imputation's mean score, and so they can be averaged."""
    hazards = np.mean([each.hazards for each in several], axis=0)
    return Baselines(several[0].times, hazards, np.mean([each.centres for each in several], axis=0))
