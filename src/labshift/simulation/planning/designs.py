"""The designs that a plan compares, what it can aim at, and which design is the cheapest."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from labshift.core.errors import counted
from labshift.core.target import Target
from labshift.metrics.catalogue import METRICS, RISK_METRICS
from labshift.metrics.metric import Measure
from labshift.simulation.planning.statements import JUDGED

USUAL_METRICS = ("auc", "accuracy", "sensitivity", "specificity")
WIDTHS = {f"{metric}_width": metric for metric in USUAL_METRICS}
FIXED_WIDTHS = tuple(f"{metric}_width" for metric in JUDGED)
_WIDTH = "the width of the 95% confidence interval that leaving out each lab gives"
PLAN_METRICS: dict[str, Measure] = {
    **{name: METRICS[name] for name in USUAL_METRICS},
    **{name: Measure(name=name, meaning=_WIDTH, best="low") for name in WIDTHS},
    **{
        name: Measure(name=name, meaning=_WIDTH, best="low", range=(0, math.inf))
        for name in FIXED_WIDTHS
        if name not in WIDTHS
    },
    **RISK_METRICS,
}
MEETS, CLOSE, MISSES = "meets", "too close to call", "misses"

_FEWEST_VALIDATIONS = 20


class Size(NamedTuple):
    """So many labs, of so many patients each."""

    labs: int
    patients: int

    @property
    def total(self) -> int:
        return self.labs * self.patients

    def __str__(self) -> str:
        return f"{counted(self.labs, 'lab')} of {self.patients:,} patients"


@dataclass(frozen=True)
class DesignGrid:
    """Each number of labs with each number of patients in a lab, and how to compare them."""

    labs: tuple[int, ...]
    patients: tuple[int, ...]
    target: tuple[Target, ...]
    cost_per_lab: float
    cost_per_patient: float
    replications: int
    seed: int

    @property
    def designs(self) -> list[Size]:
        return [Size(labs, patients) for labs in self.labs for patients in self.patients]

    @property
    def validations(self) -> int:
        """How many replications also leave out each lab, which costs a fit a lab."""
        if any(target.metric.endswith("_width") for target in self.target):
            return self.replications
        return min(self.replications, max(_FEWEST_VALIDATIONS, self.replications // 5))

    @property
    def performance_metrics(self) -> tuple[str, ...]:
        """The metrics to estimate at a new lab."""
        wanted = (target.metric for target in self.target if target.metric not in WIDTHS)
        return tuple(dict.fromkeys([*USUAL_METRICS, *wanted]))

    def cost(self, size: Size) -> float:
        return size.labs * (self.cost_per_lab + self.cost_per_patient * size.patients)

    def judged(
        self, estimates: pd.DataFrame, standing: Callable[[pd.Series, Target], str]
    ) -> pd.DataFrame:
        """The designs from the cheapest up, each with how it stands to all the targets."""
        cells, rows = estimates.set_index(["labs", "patients", "metric"]).sort_index(), []
        for design in self.designs:
            standings = [standing(cells.loc[(*design, t.metric)], t) for t in self.target]
            status = max(standings, key=[MEETS, CLOSE, MISSES].index, default="")
            rows.append((*design, design.total, self.cost(design), status))
        table = pd.DataFrame(rows, columns=["labs", "patients", "total", "cost", "status"])
        return table.sort_values(["cost", "total", "labs"], ignore_index=True)


@dataclass(frozen=True, eq=False)
class JudgedDesigns:
    """The designs that were compared.

    Attributes:
        estimates: Each design's mean of each metric, with any Monte Carlo error.
        designs: Each design's cost, cheapest first, and its `status` if there are targets.
    """

    grid: DesignGrid
    estimates: pd.DataFrame
    designs: pd.DataFrame

    @cached_property
    def chosen(self) -> Size | None:
        """The cheapest design that clearly meets the targets, if any does."""
        return next(iter(self.by_cost(MEETS)), None)

    def by_cost(self, status: str | None = None) -> list[Size]:
        rows = self.designs if status is None else self.designs[self.designs["status"] == status]
        return [Size(*pair) for pair in zip(rows["labs"], rows["patients"], strict=True)]
