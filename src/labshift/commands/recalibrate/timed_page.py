"""What differs in the report when the outcome is a time to an event."""

from collections.abc import Iterator

import numpy as np

from labshift.commands.recalibrate.analysis import Updating
from labshift.core.errors import counted
from labshift.outcomes.survival.follow_up_page import censoring_methods, estimator
from labshift.outcomes.survival.metrics.estimates import observed_risk
from labshift.outcomes.survival.metrics.recalibration import HazardRecalibration
from labshift.outcomes.survival.metrics.sample import TimedSample
from labshift.predictors.saved_model import SavedModel
from labshift.reporting.words import percent, percent_span
from labshift.stats.estimate import Z

EQUATION = "New log hazard = intercept + slope × old log hazard"


def verdict(updating: Updating, change: HazardRecalibration) -> Iterator[str]:
    model, sample = updating.model, _sample(updating)
    observed, expected, _ = observed_risk(sample)
    yield (
        f"Recalibrated {model.name} on {counted(len(sample), 'local sample')}, with "
        f"{counted(int(sample.case.sum()), 'event')} by time {sample.horizon:g}. It predicted "
        f"a mean risk of {percent(expected)} by then, and the observed risk, allowing for "
        f"censoring, was {percent(observed)}."
    )
    new, lower, upper = (float(change.moved(np.array(expected), z)) for z in (0, -Z, Z))
    yield (
        f"A risk of {percent(expected)} now becomes {percent(new)} "
        f"(95% interval {percent_span(lower, upper)}%)."
    )
    if lower < expected < upper and not change.slope_se:
        yield "That interval includes no change, so these samples do not show that one was needed."
    yield "This takes the samples to be typical of the lab's patients, and not chosen by outcome."


def method(updating: Updating) -> str:
    sample = _sample(updating)
    sentences = [
        "The log hazard is log(−log(1 − risk)), for the risk by the horizon.",
        "Rows were given inverse probability of censoring weights.",
        *censoring_methods([sample.cox_weighted], sites=bool(np.ptp(sample.site))),
    ]
    if updating.change.slope_se:
        sentences.append(
            "The slope is that of a weighted binomial regression, with a complementary log-log "
            "link, of the outcome at the horizon on the log hazard."
        )
    observed = "observed" if sample.cox_weighted else estimator(sample.competing)
    sentences.append(f"The intercept makes the mean risk equal the lab's {observed} risk.")
    if isinstance(updating.model, SavedModel) and updating.model.baseline:
        sentences.append("At other horizons, the training baseline's shape is taken to carry over.")
    return " ".join(sentences)


def _sample(updating: Updating) -> TimedSample:
    sample = updating.before
    assert isinstance(sample, TimedSample)
    return sample
