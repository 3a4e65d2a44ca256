"""A site's numbers, with no digit beyond a twentieth of their standard errors.

Each estimate is an equation in the patients' risks. With more digits a small site's could be solved
for them, and two summaries that differ by one patient would give that patient's risk.
"""

import math
from dataclasses import replace

from labshift.metrics.calibration import FEW_KNOTS, Curve, Shape
from labshift.metrics.summary import SiteSummary
from labshift.stats.estimate import Estimate, Z

STEPS_IN_AN_ERROR = 20

_LEAST_ERROR = 1e-6


def step_for(se: float) -> float:
    """The least of ... 0.1, 0.2, 0.5, 1, 2 ... that is a twentieth of the error or more."""
    least = max(se, _LEAST_ERROR) / STEPS_IN_AN_ERROR
    power = math.floor(math.log10(least))
    return next(step for lead in (1, 2, 5, 10) if (step := float(f"{lead}e{power}")) >= least)


def coarse(value: float, se: float) -> float:
    if not (math.isfinite(value) and math.isfinite(se)):
        return math.nan
    step = step_for(se)
    return float(f"{round(value / step) * step:.12g}")


def coarse_spread(spread: float) -> float:
    """An error or a variance, to a twentieth of itself."""
    return coarse(spread, spread)


def coarse_count(count: float) -> float:
    """A weighted count, whose error is about its root. A whole one is among the exact counts."""
    whole = math.isfinite(count) and abs(count - round(count)) <= 1e-9 * count
    return float(round(count)) if whole else coarse(count, math.sqrt(count))


def coarse_share(share: float, size: float) -> float:
    return coarse(share, math.sqrt(max(share * (1 - share), 0) / size))


def coarse_estimate(found: Estimate) -> Estimate:
    """A share of 0 or 1 has no standard error, so its interval speaks for it."""
    error = found.se or (found.upper - found.lower) / (2 * Z)
    return Estimate(*(coarse(number, error) for number in found))


def rounded(site: SiteSummary) -> SiteSummary:
    """But for the prevalence, which without censoring is the ratio of two counts that are sent."""
    return replace(
        site,
        size=coarse_count(site.size),
        estimates={name: coarse_estimate(found) for name, found in site.estimates.items()},
        sizes={name: coarse_count(size) for name, size in site.sizes.items()},
        curves={name: _shape(curve) for name, curve in site.curves.items()},
    )


def _shape(curve: Curve | Shape) -> Shape:
    """The roots of a deviance are in standard errors."""
    knots = tuple(coarse(root, 1) for root in curve.roots()[FEW_KNOTS])
    return Shape(coarse(curve.centre, curve.width), coarse_spread(curve.width), knots)
