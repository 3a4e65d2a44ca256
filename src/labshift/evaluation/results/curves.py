"""The curves of a validation, as tables."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from labshift.core.arrays import Floats
from labshift.evaluation.results.net_benefit import net_benefits
from labshift.evaluation.risks import Risks
from labshift.evaluation.schemes import Evaluated
from labshift.metrics import curves
from labshift.metrics.curves import equal_groups, spread
from labshift.metrics.sample import Sample
from labshift.metrics.scoring import value_of
from labshift.metrics.thresholds import Thresholds, benefit_estimates, odds

FEWEST_FOR_CURVE = 5
"""A curve from fewer cases or controls is noise, and would come close to showing patients."""

MOST_GROUPS = 10

SITE_COLUMNS = {
    "roc": ("false_positive_rate", "sensitivity"),
    "calibration": ("risk", "observed", "lower", "upper"),
    "calibration_groups": ("n", "predicted", "observed", "lower", "upper"),
    "risk_spread": ("above", "up_to", "n"),
}
DECISION_COLUMNS = (
    *("model", "scheme", "prevalence", "threshold"),
    *("net_benefit", "recalibrated", "treat_all", "lower", "upper"),
    *("over_treat_all", "over_treat_all_lower", "over_treat_all_upper"),
)


class SiteCurves:
    """Gathers the rows of the tables that `SITE_COLUMNS` names."""

    def __init__(self) -> None:
        self._rows: dict[str, list[tuple]] = {name: [] for name in SITE_COLUMNS}

    def add(self, table: str, key: tuple[str, str, str], points: Floats | Sequence) -> None:
        """`key` is the model, the scheme and the site."""
        self._rows[table] += ((*key, *point) for point in points)

    def tables(self) -> dict[str, pd.DataFrame]:
        return {
            name: pd.DataFrame(self._rows[name], columns=["model", "scheme", "site", *columns])
            for name, columns in SITE_COLUMNS.items()
        }


def site_curves(models: Sequence[Evaluated], prevalence: float | None) -> dict[str, pd.DataFrame]:
    """Each site's ROC curve and calibration, under each model's hardest scheme."""
    found = SiteCurves()
    for model in models:
        risks = model.risks[model.hardest]
        for code, site in risks.by_site().items():
            if site.rarer_count < FEWEST_FOR_CURVE:
                continue
            key = (model.name, model.hardest, risks.cohort.site_names[code])
            found.add("roc", key, np.c_[curves.FALSE_POSITIVE_GRID, curves.roc_curve(site)])
            if risks.is_score:
                continue
            curve = curves.calibration_curve(site, prevalence, risks.inflation)
            found.add("calibration", key, np.c_[curves.RISK_GRID, curve.T][np.isfinite(curve[0])])
            found.add("calibration_groups", key, list(_groups(site, prevalence)))
            found.add("risk_spread", key, [(*edges, int(n)) for *edges, n in spread(site)])
    return found.tables()


def _groups(site: Sample, prevalence: float | None) -> Iterator[tuple]:
    groups = equal_groups(site, MOST_GROUPS)
    mass = (site.at_prevalence(prevalence) if prevalence else site).mass
    for members, seen in zip(groups, Thresholds.of(site).observed(site, groups), strict=True):
        shares = moved(
            np.array([seen.estimate, seen.lower, seen.upper]), site.prevalence, prevalence
        )
        yield (
            int(members.sum()),
            np.average(site.risk[members], weights=mass[members]),
            *shares,
        )


def moved(shares: Floats, here: float, prevalence: float | None) -> Floats:
    """By Bayes's rule, the odds at every risk change by the same factor."""
    return expit(logit(shares) + logit(prevalence) - logit(here)) if prevalence else shares


def site_net_benefits(
    models: Sequence[Evaluated], threshold: float, prevalence: float | None
) -> pd.DataFrame:
    return pd.DataFrame(
        {"model": model.name, "scheme": model.hardest} | row
        for model in models
        for row in net_benefits(model.risks[model.hardest], threshold, prevalence).to_dict(
            "records"
        )
    )


def decision_curves(
    models: Sequence[Evaluated], repaired: dict[str, Risks], prevalence: float | None
) -> pd.DataFrame:
    """Net benefit over all held-out rows, as the risks stand and once they are recalibrated.

    Recalibration is each site's local offset, and a move to the given prevalence, if any.
    """
    rows: list[tuple] = []
    for model in models:
        risks = model.risks[model.hardest]
        if (sample := risks.sample()).has_both_classes:
            better = repaired[model.name].sample() if model.name in repaired else sample
            key = (model.name, model.hardest)
            rows += decision_rows(key, sample, better, prevalence, risks.inflation)
    return pd.DataFrame(rows, columns=list(DECISION_COLUMNS))


def decision_rows(
    key: tuple[str, str], sample: Sample, better: Sample, prevalence: float | None, inflation: float
) -> list[tuple]:
    """From the same rows, as their risks stand and with each site's local offset."""
    share, grid = prevalence or sample.prevalence, curves.RISK_GRID
    benefit, gain = benefit_estimates(sample, grid, prevalence, inflation)
    if prevalence is not None:
        better = better.at_prevalence(share)
        shift = value_of("calibration_intercept", better)
        better = replace(better, risk=expit(better.logits + shift))
    recalibrated = benefit_estimates(replace(better, patient=None), grid)[0, 0]
    treat_all = share - (1 - share) * odds(grid)
    columns = (grid, benefit[0], recalibrated, treat_all, *benefit[2:], gain[0], *gain[2:])
    return [(*key, share, *row) for row in zip(*columns, strict=True)]
