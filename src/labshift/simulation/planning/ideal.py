"""A large and evenly spread sample of the population that the user's figures describe."""

import math
from dataclasses import replace

import numpy as np
import scipy
from scipy.special import betaincinv, expit, logit, ndtr, ndtri

from labshift.core.arrays import Floats
from labshift.core.errors import InputError
from labshift.evaluation.planning import ValidationPlanning
from labshift.metrics.summary import RATES, SiteSummary, summarise
from labshift.simulation.planning.statements import Distribution, Stated

NEEDED = ("auc", "calibration_slope", "oe_ratio")
RAREST = 0.001

_ROWS_OF_A_CLASS = 500
_FEWEST_ROWS = 2**15


def stated_site(stated: Stated, threshold: float) -> tuple[SiteSummary, SiteSummary | None]:
    """The site as stated, and the one that any distribution of risks implies by itself."""
    rarer = min(stated.prevalence, 1 - stated.prevalence)
    if rarer < RAREST:
        raise InputError(f"With --auc, --prevalence must be from {RAREST:g} to {1 - RAREST:g}.")
    power = math.ceil(math.log2(max(_ROWS_OF_A_CLASS / rarer, _FEWEST_ROWS)))
    points = scipy.stats.qmc.Sobol(3, scramble=False).random_base2(power).T + 0.5 / 2**power
    (place, *uniforms), planning = points, ValidationPlanning.of(stated)

    def site_of(risk: Floats) -> SiteSummary:
        sample = planning.ideal(risk.clip(1e-12, 1 - 1e-12), uniforms, threshold, stated)
        if not sample.has_both_classes:
            raise InputError("--risk-distribution gives everyone the same outcome. Check it.")
        return summarise(sample, NEEDED)

    site, implied = site_of(_binormal(place, stated.auc, stated.prevalence)), None
    estimates = dict(site.estimates)
    if stated.risk_distribution:
        implied = site_of(_quantiles(place, stated.risk_distribution))
        estimates |= {name: implied.estimates[name] for name in (*RATES, "calibration_slope")}
    values = {"auc": stated.auc, "calibration_slope": 1.0, "oe_ratio": 1.0}
    values |= {name: getattr(stated, name) or estimates[name].estimate for name in RATES}
    estimates = {name: found._replace(estimate=values[name]) for name, found in estimates.items()}
    return replace(site, estimates=estimates, prevalence=stated.prevalence), implied


def _binormal(place: Floats, auc: float, prevalence: float) -> Floats:
    """Calibrated risks whose log odds are normal, with one variance, in each class."""
    distance = math.sqrt(2) * ndtri(auc)
    scores = np.linspace(-7, 7, 4001) + np.linspace(-distance, distance, 4001) / 2
    below = prevalence * ndtr(scores - distance / 2)
    below += (1 - prevalence) * ndtr(scores + distance / 2)
    return expit(logit(prevalence) + distance * np.interp(place, below, scores))


def _quantiles(place: Floats, risks: Distribution) -> Floats:
    if risks.name == "normal":
        return expit(risks.first + risks.second * ndtri(place))
    return betaincinv(risks.first, risks.second, place)
