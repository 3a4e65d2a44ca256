"""The tables that only a time-to-event outcome has."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtr

from labshift.core.arrays import Bools
from labshift.evaluation.risks import Risks
from labshift.evaluation.schemes import Evaluated
from labshift.metrics.risk_groups import equal_groups
from labshift.outcomes.survival.metrics.incidence import Incidence
from labshift.outcomes.survival.metrics.proportional import slope_drift
from labshift.outcomes.survival.metrics.sample import TimedSample
from labshift.outcomes.survival.metrics.site_follow_up import FEWEST_AT_RISK, STEPS_TO_HORIZON
from labshift.stats.estimate import Estimate

MOST_GROUPS = 4


def tables(models: Sequence[Evaluated]) -> dict[str, pd.DataFrame]:
    """`risk_groups`, `group_curves` and `proportional_hazards`."""
    groups: list[dict] = []
    curves: list[dict] = []
    drifts: list[dict] = []
    for model in models:
        risks, named = model.risks[model.hardest], {"model": model.name, "scheme": model.hardest}
        sample = risks.sample()
        if not isinstance(sample, TimedSample) or not sample.reaching:
            continue
        incidence = Incidence(sample)
        for number, members in enumerate(equal_groups(incidence.sample, MOST_GROUPS), 1):
            groups.append(named | {"group": number} | _group(incidence, members, risks))
            curves += (named | {"group": number} | point for point in _curve(incidence, members))
        if risks.is_score:
            continue
        drifts += drift_rows(named, slope_drift(sample.by(sample.site).values()))
    made = {"risk_groups": groups, "group_curves": curves, "proportional_hazards": drifts}
    return {name: pd.DataFrame(rows) for name, rows in made.items()}


def drift_rows(named: dict, drift: Estimate) -> list[dict]:
    """A model's row of `proportional_hazards`, if its drift is known."""
    if not drift.se > 0:
        return []
    return [named | drift._asdict() | {"p_value": 2 * ndtr(-abs(drift.estimate) / drift.se)}]


def _group(incidence: Incidence, members: Bools, risks: Risks) -> dict:
    sample, observed = incidence.sample, incidence.estimate(members)
    return {
        "n": int(members.sum()),
        "events": int(sample.case[members].sum()),
        "predicted": np.nan if risks.is_score else sample.risk[members].mean(),
        "observed": observed.estimate,
        "lower": observed.lower,
        "upper": observed.upper,
    }


def _curve(incidence: Incidence, members: Bools) -> Iterator[dict]:
    sample = incidence.sample
    grid = sample.horizon * (np.arange(STEPS_TO_HORIZON + 1) / STEPS_TO_HORIZON)
    at_risk = members.sum() - np.sort(sample.time[members]).searchsorted(grid)
    for time, risk, left in zip(grid, incidence.curve(members, grid), at_risk, strict=True):
        if left >= FEWEST_AT_RISK:
            yield {"time": time, "risk": risk, "at_risk": int(left)}
