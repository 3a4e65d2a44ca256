"""Factors, levels and metrics as a reader sees them."""

import math
from collections.abc import Mapping
from typing import Any

from labshift.commands.simulate.outline import Described, Outline, Results
from labshift.reporting.metrics import metric_name
from labshift.reporting.words import UNDEFINED, capitalised, number, shortened

SHARE = Described("", per_cent=True, better=1)

_SYMBOLS = {"mu": "μ", "tau2": "τ²", "rho": "ρ"}
_METRICS = {"accuracy_sd": "SD of accuracy between labs", "selected": "number of markers selected"}


def factor_name(factor: str) -> str:
    return _SYMBOLS.get(factor) or shortened(factor)


def level(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:,.10g}" if isinstance(value, int | float) else shortened(str(value), 24)


def cell(levels: Mapping[Any, Any]) -> str:
    """'μ = 1, τ² = 0.5'."""
    return ", ".join(f"{factor_name(name)} = {level(value)}" for name, value in levels.items())


def scenario_name(results: Results, scenario: Any) -> str:
    return cell({name: results.grid.at[scenario, name] for name in results.outline.factors})


def title_of(metric: str, capital: bool = False) -> str:
    name = _METRICS.get(metric) or metric_name(metric)
    return capitalised(name) if capital else name


def heading(outline: Outline, metric: str) -> str:
    return title_of(metric, capital=True) + unit(outline.metrics[metric])


def unit(metric: Described, of_per_cent: str = "%") -> str:
    return f" ({of_per_cent})" if metric.per_cent else ""


def scale(metric: Described) -> int:
    return 100 if metric.per_cent else 1


def amount(metric: Described, value: float) -> str:
    """'78.1%' or '0.842'."""
    return f"{number(100 * value, 1)}%" if metric.per_cent else number(value, 3)


def gap(metric: Described, value: float) -> str:
    """'4.9 points' or '0.012', with more digits where it would otherwise read as nothing."""
    scaled, digits = abs(value) * scale(metric), 1 if metric.per_cent else 3
    if 0 < scaled < 10 ** (1 - digits) / 2:
        digits = min(digits + 3, max(digits + 1, -math.floor(math.log10(scaled))))
    return number(scaled, digits) + (" points" if metric.per_cent else "")


def with_error(metric: Described, value: float, mcse: float, signed: bool = False) -> str:
    """'78.13 ± 0.09', on the scale of the metric's heading."""
    if math.isnan(value):
        return UNDEFINED
    factor, digits = scale(metric), 2 if metric.per_cent else 3
    error = "" if math.isnan(mcse) else f" ± {number(factor * mcse, digits)}"
    return number(factor * value, digits, signed) + error
