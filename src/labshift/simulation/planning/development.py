"""Simulate each design, and name the cheapest that meets the targets."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pandas as pd
from scipy.special import stdtrit

from labshift.core.cohort import Cohort
from labshift.core.errors import InputError
from labshift.core.finding import Finding
from labshift.core.target import Target
from labshift.engine.pace import cost_of_fit
from labshift.engine.workers import Workers
from labshift.evaluation.planning import Frequency, RileySize, check_r2, riley
from labshift.evaluation.risks import Procedure, leave_one_site_out
from labshift.outcomes.binary.planning import Prevalence, r2_from_auc
from labshift.populations.scenario import MOST_VALUES
from labshift.simulation.kind import Evaluation
from labshift.simulation.planning.designs import (
    CLOSE,
    MEETS,
    MISSES,
    WIDTHS,
    DesignGrid,
    JudgedDesigns,
    Size,
)
from labshift.simulation.planning.world import World
from labshift.simulation.rehearsal import suits_processes
from labshift.simulation.runner import Extent, Runner, Simulated
from labshift.training.recipe import Recipe

RISK_OF_ERROR = 0.05
"""The chance that Monte Carlo error lets any design of the grid pass that should not."""

_MOST_UNDEFINED = 0.05


@dataclass(frozen=True)
class Minimum:
    """Riley's least size for development, and what it was worked out from.

    Attributes:
        auc: That which implied `r2`, if any did.
        r2_limits: The 95% interval of an R² that came from a pilot's held-out risks.
        categories: Whether some marker is categorical, and may count as several parameters.
    """

    r2: float
    parameters: int
    frequency: Frequency
    auc: float | None = None
    r2_limits: tuple[float, float] | None = None
    categories: bool = False

    def sizes(self, r2: float | None = None) -> RileySize:
        return riley(r2 or self.r2, self.parameters, self.frequency)

    def table(self) -> pd.DataFrame:
        sizes, inputs = self.sizes(), {"r2": self.r2, "parameters": self.parameters}
        columns = {"criterion": sizes._fields, "patients": sizes, **inputs}
        return pd.DataFrame(columns | self.frequency._asdict())


@dataclass(frozen=True, eq=False)
class Plan(JudgedDesigns):
    """The result of a plan. `riley` is None where the model has no signal to size a study for.

    `exact` says that performance at new labs came from a closed form, and not from patients.
    """

    world: World
    recipe: Recipe
    riley: Minimum | None
    exact: bool
    findings: tuple[Finding, ...]


def plan_designs(
    world: World,
    recipe: Recipe,
    grid: DesignGrid,
    workers: Workers,
    r2: float | None = None,
    auc: float | None = None,
) -> Plan:
    """Compare the designs. Riley's size uses `r2`, `auc`, or else the best AUC of any design."""
    check_size(grid, world.population.markers)
    cases, sized = Prevalence(world.population.prevalence), None
    if r2 is not None:
        check_r2(r2, cases.largest_r2, "at this prevalence")
        sized = Minimum(r2, world.parameters, cases)
    estimates, failures = _simulated(world, recipe, grid, workers)
    if not estimates["replications"].any():
        raise InputError(f"No fit of {recipe.name} worked: {failures['reason'].iloc[0]}.")
    auc = auc or float(estimates.loc[estimates["metric"] == "auc", "estimate"].max())
    if r2 is None and auc > 0.51:
        sized = Minimum(r2_from_auc(auc, cases.share), world.parameters, cases, auc)
    # The most labs, since a model that allows for their differences needs several to train on.
    exact = world.scores_exactly(recipe, Size(max(grid.labs), min(grid.patients)), grid.seed)
    designs = judge(estimates, grid)
    return Plan(grid, estimates, designs, world, recipe, sized, exact, _failed(failures, grid))


def judge(estimates: pd.DataFrame, grid: DesignGrid) -> pd.DataFrame:
    """How each design stands, beyond its Monte Carlo error."""
    return grid.judged(estimates, partial(_status, grid=grid))


def _status(cell: pd.Series, target: Target, grid: DesignGrid) -> str:
    if cell["replications"] < (1 - _MOST_UNDEFINED) * grid.replications:
        return MISSES  # A mean over the studies that happened to work would flatter the design.
    # Bonferroni's bound, since the cheapest of many designs to pass is the likeliest to be lucky.
    level = 1 - RISK_OF_ERROR / len(grid.designs)
    margin = stdtrit(cell["replications"] - 1, level) * cell["mcse"]
    ends = target.met([cell["estimate"] - margin, cell["estimate"] + margin])
    return MEETS if ends.all() else CLOSE if ends.any() else MISSES


def check_size(grid: DesignGrid, markers: int) -> None:
    if (size := max(grid.labs) * max(grid.patients) * markers) > MOST_VALUES:
        raise InputError(
            f"The largest design has {size:,} values (labs × patients × markers), and the "
            f"limit is {MOST_VALUES:,}. Give smaller --labs or --patients."
        )


def cost_of_designs(grid: DesignGrid, markers: int) -> float:
    """For the estimate of the time."""
    return sum(
        grid.replications * _cost(markers, False, design)
        + grid.validations * _cost(markers, True, design)
        for design in grid.designs
    )


def _cost(markers: int, validating: bool, design: Any) -> float:
    fits, labs = (design.labs, design.labs - 1) if validating else (1, design.labs)
    return fits * cost_of_fit(labs * design.patients * markers)


def _simulated(
    world: World, recipe: Recipe, grid: DesignGrid, workers: Workers
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The same studies are run twice: for their models' performance, and for their validation."""

    def run(world: World, metrics: Iterable[str], count: int, label: str) -> Simulated:
        studies = world.factorial(recipe, grid.labs, grid.patients, metrics)
        processes = suits_processes(studies, grid.seed, count, workers)
        cost = partial(_cost, world.population.markers, metrics is WIDTHS)
        runner = Runner(studies, grid.seed, workers, processes=processes, label=label, cost=cost)
        return runner.run(Extent(count))

    workers.pace.expect(cost_of_designs(grid, world.population.markers))
    metrics = grid.performance_metrics
    performance = run(world, metrics, grid.replications, "Simulating the designs")
    widths = partial(_widths, world.threshold)
    # Here the fit is a whole validation, whose widths are passed on as they are.
    validating = replace(world, kind=replace(world.kind, fit=widths, examiner=lambda *_: dict))
    precision = run(validating, WIDTHS, grid.validations, "Validating the designs")
    both = pd.concat([performance.summary, precision.summary])
    both = both.sort_values("scenario", kind="stable", ignore_index=True)
    return both.drop(columns=["model", "not_converged", "scenario"]), performance.failures


def _widths(
    threshold: float | None, recipe: Recipe, cohort: Cohort, _: Evaluation, seed: int
) -> dict[str, float]:
    if len(cohort.sites) < 2:
        return {}
    risks = leave_one_site_out(recipe, cohort, Procedure(seed, threshold=threshold))
    pooled = risks.pooled(WIDTHS.values())
    return {name: pooled[metric].upper - pooled[metric].lower for name, metric in WIDTHS.items()}


def _failed(failures: pd.DataFrame, grid: DesignGrid) -> tuple[Finding, ...]:
    if failures.empty:
        return ()
    studies, reason = grid.replications * len(grid.designs), failures["reason"].iloc[0]
    explanation = (
        f"{failures['count'].sum():,} of {studies:,} simulated studies gave no model: {reason}. "
        "They are counted in plan.csv and left out of the means, and a design with over "
        f"{_MOST_UNDEFINED:.0%} of them meets no target."
    )
    return (Finding("failed_fits", explanation),)
