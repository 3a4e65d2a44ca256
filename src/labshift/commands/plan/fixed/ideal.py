"""A large and evenly spread sample of the population that the user's figures describe."""

import math
from dataclasses import replace

import numpy as np
import scipy
from scipy.special import betaincinv, expit, logit, ndtr, ndtri

from labshift.commands.plan.fixed.statements import Distribution
from labshift.commands.plan.options import PlanOptions
from labshift.core.arrays import Floats
from labshift.core.errors import InputError
from labshift.metrics.sample import Sample
from labshift.metrics.summary import RATES, SiteSummary, summarise
from labshift.outcomes.survival.metrics.sample import TimedSample

NEEDED = ("auc", "calibration_slope", "oe_ratio")
RAREST = 0.001

_ROWS_OF_A_CLASS = 500
_FEWEST_ROWS = 2**15


def stated_site(options: PlanOptions, threshold: float) -> tuple[SiteSummary, SiteSummary | None]:
    """The site as stated, and the one that any distribution of risks implies by itself."""
    assert options.auc
    assert options.prevalence
    rarer = min(options.prevalence, 1 - options.prevalence)
    if rarer < RAREST:
        raise InputError(f"With --auc, --prevalence must be from {RAREST:g} to {1 - RAREST:g}.")
    power = math.ceil(math.log2(max(_ROWS_OF_A_CLASS / rarer, _FEWEST_ROWS)))
    place, *luck = scipy.stats.qmc.Sobol(3, scramble=False).random_base2(power).T + 0.5 / 2**power

    def site_of(risk: Floats) -> SiteSummary:
        sample = _followed(risk.clip(1e-12, 1 - 1e-12), luck, options.censored, threshold)
        if not sample.has_both_classes:
            raise InputError("--risk-distribution gives everyone the same outcome. Check it.")
        return summarise(sample, NEEDED)

    site, implied = site_of(_binormal(place, options.auc, options.prevalence)), None
    estimates = dict(site.estimates)
    if options.risk_distribution:
        implied = site_of(_quantiles(place, options.risk_distribution))
        estimates |= {name: implied.estimates[name] for name in (*RATES, "calibration_slope")}
    stated = {"auc": options.auc, "calibration_slope": 1.0, "oe_ratio": 1.0}
    stated |= {name: getattr(options, name) or estimates[name].estimate for name in RATES}
    estimates = {name: found._replace(estimate=stated[name]) for name, found in estimates.items()}
    return replace(site, estimates=estimates, prevalence=options.prevalence), implied


def _binormal(place: Floats, auc: float, prevalence: float) -> Floats:
    """Calibrated risks whose log odds are normal, with one variance, in each class."""
    distance = math.sqrt(2) * ndtri(auc)
    scores = np.linspace(-7, 7, 4001) + np.linspace(-distance, distance, 4001) / 2
    below = prevalence * ndtr(scores - distance / 2)
    below += (1 - prevalence) * ndtr(scores + distance / 2)
    return expit(logit(prevalence) + distance * np.interp(place, below, scores))


def _quantiles(place: Floats, risks: Distribution) -> Floats:
    if risks.family == "normal":
        return expit(risks.first + risks.second * ndtri(place))
    return betaincinv(risks.first, risks.second, place)


def _followed(risk: Floats, luck: list[Floats], censored: float | None, threshold: float) -> Sample:
    """Outcomes as the risks foretell. Hazards are constant, and censoring is even up to time 1."""
    if censored is None:
        return Sample((luck[0] < risk).astype(np.int64), risk, threshold)
    time = np.log1p(-luck[0]) / np.log1p(-risk)
    end = np.minimum(luck[1] / max(censored, 1e-12), 2)
    event = (time <= end).astype(np.int64)
    return TimedSample(
        event * (time <= 1),
        risk,
        threshold,
        time=np.minimum(time, end),
        event=event,
        site=np.zeros(len(risk), np.int64),
        horizon=1.0,
    )
