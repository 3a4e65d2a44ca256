"""The thesis's experiment on the user's rows: performance as labs are made to differ more."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from labshift.core.arrays import Floats
from labshift.core.target import Target
from labshift.engine.workers import Workers
from labshift.evaluation.stress.shifted import ShiftedRows
from labshift.metrics.catalogue import metric_values
from labshift.metrics.sample import Sample
from labshift.predictors.bridging.paired_outliers import FEWEST_PAIRS

TAU2_GRID = (0, 0.01, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1, 1.5, 2)
STRESS_METRICS = ("accuracy", "sensitivity", "specificity", "auc")
STRESS_LABS = 200
MOST_LABS = 0.9
"""The share of labs that 'most' stands for. The band of the curve leaves the rest on each side."""

ASSUMED_ERROR = 0.3
"""Of one measurement, in SDs within a lab. A table without replicates cannot show it."""

MOST_PAIRS = 1_000
_LINE = 3  # Samples' worth that goes on the slope, and on not knowing where the threshold lies.


@dataclass(frozen=True, eq=False)
class Stress:
    """Each metric's value, with a row for each τ² and a column for each simulated lab."""

    tau2: Floats
    values: Mapping[str, Floats]

    def table(self) -> pd.DataFrame:
        frames = []
        for metric, values in self.values.items():
            labs = pd.DataFrame(values.T)
            lower, upper = labs.quantile(1 - MOST_LABS), labs.quantile(MOST_LABS)
            summary = {"estimate": labs.mean(), "lower": lower, "upper": upper}
            frames.append(pd.DataFrame({"metric": metric, "tau2": self.tau2, **summary}))
        return pd.concat(frames, ignore_index=True)

    def limits(self, targets: Sequence[Target]) -> tuple[float, float]:
        """The largest τ² at which all targets hold on average, and at which most labs meet them.

        It is NaN if they fail without any shift, and infinite if they hold to the curve's end.
        """
        tau, on_average, by_lab = np.sqrt(self.tau2), [], []
        for target in targets:
            values = self.values[target.metric]
            means = pd.DataFrame(values).mean(axis=1).to_numpy()
            on_average.append(_first_failure(tau, means, target))
            by_lab.append([_first_failure(tau, lab, target) for lab in values.T])
        most = np.quantile(np.min(by_lab, axis=0), 1 - MOST_LABS, method="inverted_cdf")
        return float(np.min(on_average)) ** 2, float(most) ** 2


@dataclass(frozen=True, eq=False)
class Experiment:
    """The rows to shift, each simulated lab's offsets at τ² = 1, and the labs' prevalence."""

    rows: ShiftedRows
    offsets: Floats
    prevalence: float

    def curve(self, marked: Sequence[float], metrics: Sequence[str], workers: Workers) -> Stress:
        """The metrics on the grid of τ², with the `marked` values added to it."""
        grid = np.unique([*TAU2_GRID, *marked])
        weights = np.ones((len(self.offsets), len(self.rows.outcome)))
        points = workers.map(
            lambda tau2: self.at(tau2, weights, metrics), list(grid), "Shifting the markers"
        )
        return Stress(grid, {name: np.array([point[name] for point in points]) for name in metrics})

    def at(self, tau2: float, weights: Floats, metrics: Sequence[str]) -> dict[str, Floats]:
        """The metrics at each lab, which has a row of `weights` for the patients."""
        # Rounding keeps tied rows tied, whatever the order in which an offset was summed.
        risks = self.rows.risk(self.rows.scores(math.sqrt(tau2) * self.offsets).round(12))
        labs = (
            Sample(self.rows.outcome, risk, self.rows.threshold, weight=weight * self.rows.weight)
            for risk, weight in zip(risks, weights, strict=True)
        )
        values = pd.DataFrame(
            metric_values(lab.at_prevalence(self.prevalence), metrics) for lab in labs
        )
        return {name: values[name].to_numpy() for name in metrics}


def target_table(
    targets: Sequence[Target], draws: Mapping[str, Floats], stress: Stress, harmonised: bool
) -> pd.DataFrame:
    """Each target alone and, last, all of them together."""
    groups = [[target] for target in targets] + [list(targets)] * (len(targets) > 1)
    rows = []
    for group in groups:
        met = np.all([target.met(draws[target.metric]) for target in group], axis=0)
        known = all(np.isfinite(draws[target.metric]).any() for target in group)
        probability = met.mean() if known else math.nan
        stressed = all(target.metric in stress.values for target in group)
        limits = stress.limits(group) if stressed else (math.nan, math.nan)
        rows.append((",".join(map(str, group)), probability, *limits))
    table = pd.DataFrame(rows, columns=["target", "probability", "tau2_average", "tau2_most_labs"])
    # Harmonising hides offsets from the stress curve, which then says nothing of a bridge.
    pairs = np.nan if harmonised else pairs_needed(table["tau2_most_labs"].to_numpy())
    return table.assign(bridge_samples=pairs)


def pairs_needed(tau2: Floats) -> Floats:
    """A bridge leaves a mapped marker an offset of variance 2·error² / (pairs − 3)."""
    pairs = np.ceil(2 * ASSUMED_ERROR**2 / np.maximum(tau2, 1e-12) + _LINE)
    return np.where(pairs <= MOST_PAIRS, np.maximum(pairs, FEWEST_PAIRS), np.nan)


def _first_failure(tau: Floats, values: Floats, target: Target) -> float:
    met = target.met(values)
    if met.all():
        return math.inf
    first = int(met.argmin())
    if first == 0:
        return math.nan
    before, after = values[first - 1 : first + 1]
    part = np.nan_to_num((target.value - before) / (after - before))
    return float(tau[first - 1] + part * (tau[first] - tau[first - 1]))
