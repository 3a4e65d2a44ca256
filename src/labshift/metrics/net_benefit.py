"""Net benefit and its gain over treating everyone, with 95% limits, for either kind of outcome."""

import numpy as np

from labshift.core.arrays import Bools, Floats
from labshift.metrics.sample import Sample, called_positive
from labshift.outcomes.survival.metrics import net_benefit as timed
from labshift.outcomes.survival.metrics.incidence import Incidence
from labshift.outcomes.survival.metrics.sample import TimedSample
from labshift.stats.estimate import Z, centred, design_effect, kish_size, wilson


def odds(risk: Floats) -> Floats:
    return risk / (1 - risk)


def called_shares(sample: Sample, thresholds: Floats) -> Floats:
    """The shares of all rows that are true and false positives, at each ascending threshold."""
    passed = thresholds.searchsorted(sample.risk)  # How many thresholds each risk is above.
    counts = [
        np.bincount(passed, sample.weights * members, len(thresholds) + 1)[:0:-1].cumsum()[::-1]
        for members in (sample.case, ~sample.case)
    ]
    return np.array(counts) / len(sample)


def benefit_of(sample: Sample, threshold: float) -> tuple[float, Floats]:
    """The net benefit, and pulls whose squares sum to its variance."""
    if isinstance(sample, TimedSample):
        incidence = Incidence(sample)
        treated = called_positive(incidence.sample.risk, threshold)
        return timed.benefit_of(incidence, treated, threshold)
    return _benefit_of(sample, called_positive(sample.risk, threshold), threshold)


def benefit_estimates(
    sample: Sample, thresholds: Floats, prevalence: float | None = None, inflation: float = 1.0
) -> Floats:
    """By measure (net benefit, then its gain), by the fields of an `Estimate`, by threshold.

    `inflation` multiplies each variance.
    """
    if isinstance(sample, TimedSample):
        incidence = Incidence(sample)
        found = np.array([timed.net_benefit(incidence, at) for at in thresholds]).transpose(1, 2, 0)
        value, se = found[:, 0], found[:, 1] * np.sqrt(inflation)
        limits = timed_limits(value, se, thresholds, kish_size(sample.weights))
        return np.stack([value, se, *limits], axis=1)
    share, judged = sample.prevalence, sample.at_prevalence(prevalence) if prevalence else sample
    hits, alarms = called_shares(sample, thresholds)
    ones, price = np.ones(len(thresholds)), odds(thresholds)
    # Each is a weighted difference of two shares: of a case's kind, and of a control's.
    measures = [
        (np.array([hits, alarms]), np.array([ones, -price])),
        (np.array([share - hits, 1 - share - alarms]), np.array([-ones, price])),
    ]
    estimates = []
    for spared, (shares, worth) in enumerate(measures):
        rows = len(sample) / inflation / _design_effects(judged, thresholds, bool(spared))
        sizes = np.array([rows, rows])
        if prevalence:
            classes = np.array([[share], [1 - share]])
            shares, sizes = shares / classes, sizes * classes
            worth = worth * [[prevalence], [1 - prevalence]]
        estimates.append(_recovered(shares.clip(0, 1), sizes, worth, not prevalence))
    return np.array(estimates)


def timed_limits(values: Floats, errors: Floats, threshold: Floats | float, size: float) -> Floats:
    """The lower and upper limits of both measures, which are the first axis of the `values`.

    They are Wald's, widened so that they are Wilson's where no row is called, or every row.
    """
    price, unseen = threshold / (1 - threshold), Z**2 / (size + Z**2)
    worth = np.array([price, np.ones_like(price)])
    below, above = (np.hypot(Z * errors, unseen * side) for side in (worth, worth[::-1]))
    return np.array([values - below, values + above])


def _benefit_of(sample: Sample, treated: Bools, threshold: float) -> tuple[float, Floats]:
    worth = treated * (sample.outcome - threshold) / (1 - threshold)
    weights = sample.weights / len(sample)
    return float(weights @ worth), weights * centred(worth, weights, sample.strata)


def _design_effects(sample: Sample, thresholds: Floats, spared: bool) -> Floats:
    if sample.patient is None:
        return np.ones(len(thresholds))
    pulls = (
        _benefit_of(sample, called_positive(sample.risk, at) != spared, at)[1] for at in thresholds
    )
    return np.array([design_effect(pull, sample.patient) for pull in pulls])


def _recovered(shares: Floats, sizes: Floats, worth: Floats, same_rows: bool) -> Floats:
    """Limits from each share's Wilson limits (Zou and Donner), which hold where few are called."""
    pairs = zip((shares * sizes).ravel(), sizes.ravel(), strict=True)
    _, se, lower, upper = np.array([wilson(*pair) for pair in pairs]).T.reshape(4, 2, -1)
    reaches = worth * (np.array([lower, upper]) - shares)
    # Two shares of the same rows pull against each other, which their opposite signs undo.
    linked = same_rows * np.sqrt(shares.prod(axis=0) / (1 - shares).prod(axis=0).clip(1e-300))

    def joined(parts: Floats) -> Floats:
        return np.sqrt((parts**2).sum(axis=0) + 2 * linked.clip(max=1) * abs(parts.prod(axis=0)))

    value = (worth * shares).sum(axis=0)
    below, above = joined(reaches.min(axis=0)), joined(reaches.max(axis=0))
    return np.array([value, joined(worth * se), value - below, value + above])
