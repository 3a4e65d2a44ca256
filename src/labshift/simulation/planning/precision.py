"""How wide each interval of a validation will be, from a pilot's sites or from stated figures."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import scipy
from scipy.special import betaincinv, expit, gammaln, logit, ndtr, ndtri

from labshift.core.arrays import Floats
from labshift.core.errors import InputError
from labshift.evaluation.planning import ValidationPlanning
from labshift.metrics.catalogue import METRICS
from labshift.metrics.summary import RATES, SiteSummary, summarise
from labshift.pooling.evidence import LINKS
from labshift.pooling.labs import Labs
from labshift.pooling.paired import PairedDifference, fit_gaps, pool_gaps
from labshift.pooling.priors import SPREADS
from labshift.simulation.planning.statements import JUDGED, Distribution, Stated
from labshift.stats.estimate import Estimate, Z

NEEDED = ("auc", "calibration_slope", "oe_ratio")
RAREST = 0.001

_ROWS_OF_A_CLASS = 500
_FEWEST_ROWS = 2**15


@dataclass(frozen=True)
class Expected:
    """What a validation is expected to find of one metric. O/E's errors are those of its log.

    Attributes:
        unit: A lab's sampling variance, times its patients.
        between: The SD of the true values between labs.
        worth: What a patient adds to the size by which the pooling judges a lab.
    """

    metric: str
    value: float
    unit: float
    between: float
    worth: float = 1.0

    def width(self, labs: int, patients: int) -> float:
        """At one lab by Riley's formula. Several are pooled as `validate` pools them."""
        variance = self.unit / patients
        if labs == 1:
            half = Z * math.sqrt(variance)
            return 2 * (self.value * math.sinh(min(half, 50)) if self._logged else half)
        gaps = math.sqrt(self.between**2 + variance) * _typical_normals(labs)
        if self.metric in METRICS:
            pooled = Labs(self._sites(gaps, patients)).pooled(self.metric)
        else:
            pooled = pool_gaps(
                [PairedDifference(self.value + gap, self.unit, patients, 1) for gap in gaps]
            )
        return pooled.upper - pooled.lower

    def one_lab(self, width: float) -> int:
        """The patients that give this width at one lab."""
        half = math.asinh(width / 2 / self.value) if self._logged else width / 2
        return max(math.ceil(self.unit * (Z / half) ** 2), 1)

    @property
    def _logged(self) -> bool:
        return self.metric == "oe_ratio"

    def _sites(self, gaps: Floats, patients: int) -> list[SiteSummary]:
        name, link = self.metric, LINKS[METRICS[self.metric].scale]
        values = link.back(link.to(np.asarray(self.value)) + gaps / _stretch(name, self.value))
        errors = np.full(len(gaps), math.sqrt(self.unit / patients))
        if name == "auc":
            values = values.clip(1e-6, 1 - 1e-6)
            errors *= np.sqrt(values * (1 - values) / (self.value * (1 - self.value)))
        errors *= values if self._logged else 1
        sizes = {name: self.worth * patients}
        return [
            SiteSummary(patients, 1, 0.5, patients, {name: Estimate(*found)}, sizes)
            for found in zip(values, errors, strict=True)
        ]


def expectations(
    sites: Sequence[SiteSummary],
    planning: ValidationPlanning,
    threshold: float,
    between: Mapping[str, float],
) -> dict[str, Expected]:
    """From sites that have both classes. One site leaves the SDs between labs at their prior."""
    labs, rows = Labs(sites), np.array([site.rows for site in sites])
    found = {}
    for name in NEEDED:
        value = labs.pooled(name).estimate
        values, errors = np.array([site.estimates[name][:2] for site in sites]).T
        seen = np.average((errors / (values if name == "oe_ratio" else 1)) ** 2 * rows, 0, rows)
        worth = sum(site.sizes[name] for site in sites) / rows.sum()
        unit = planning.unit_variance(name, value, worth) or float(seen)
        sd = np.median(labs.fitted(METRICS[name])[0].sd) * _stretch(name, value)
        found[name] = Expected(name, value, unit, float(sd), worth)
    benefits = zip(*(_net_benefits(site, threshold) for site in sites), strict=True)
    for name, gaps in zip(("standardised_net_benefit", "net_benefit"), benefits, strict=True):
        unit = float(np.average([gap.unit for gap in gaps], 0, rows))
        sd = np.median(fit_gaps(gaps, SPREADS["difference"]).sd if unit else np.zeros(1))
        found[name] = Expected(name, pool_gaps(gaps).estimate, unit, float(sd))
    return {n: replace(found[n], between=between.get(n, found[n].between)) for n in JUDGED}


def _net_benefits(site: SiteSummary, threshold: float) -> tuple[PairedDifference, PairedDifference]:
    """Over the prevalence, with Marsh, Janes and Pepe's variance, and as it stands."""
    found, cleared = rates = [site.estimates[name].estimate for name in RATES]
    share, odds, ratio = site.prevalence, threshold / (1 - threshold), site.estimates["oe_ratio"]
    variances = [r * (1 - r) / site.sizes[name] for r, name in zip(rates, RATES, strict=True)]
    variances.append((share * ratio.se / ratio.estimate) ** 2)
    value = share * found - (1 - share) * (1 - cleared) * odds
    slopes = np.array([share, (1 - share) * odds, found + (1 - cleared) * odds])
    standardised = (slopes - [0, 0, value / share]) / share

    def gap(value: float, slopes: Floats) -> PairedDifference:
        return PairedDifference(
            value, float(slopes**2 @ variances) * site.rows, site.rows, site.rows - 1
        )

    return gap(value / share, standardised), gap(value, slopes)


def _stretch(name: str, value: float) -> float:
    """How far the AUC moves for each unit of its probit."""
    return float(scipy.stats.norm.pdf(ndtri(value))) if name == "auc" else 1.0


@cache
def _typical_normals(count: int) -> Floats:
    """Evenly spread, with the SD that so many standard normals have on average."""
    values, freedom = ndtri((np.arange(count) + 0.5) / count), count - 1
    sd = math.sqrt(2 / freedom) * math.exp(gammaln(count / 2) - gammaln(freedom / 2))
    return values * sd / values.std(ddof=1)


def stated_site(stated: Stated, threshold: float) -> tuple[SiteSummary, SiteSummary | None]:
    """The site as stated, and the one that any distribution of risks implies by itself.

    Each comes from a large and evenly spread sample.
    """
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
