"""Simulate each design, and name the cheapest that meets the targets."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pandas as pd
from scipy.special import stdtrit

from labshift.commands.plan.measures import WIDTHS, performance_metrics
from labshift.commands.plan.options import PlanOptions
from labshift.commands.plan.sample_size import RileySize, check_r2, largest_r2, r2_from_auc, riley
from labshift.commands.plan.world import World
from labshift.core.cohort import Cohort
from labshift.core.errors import InputError
from labshift.core.finding import Finding
from labshift.engine.pace import cost_of_fit
from labshift.engine.workers import Workers
from labshift.evaluation.risks import Procedure, leave_one_site_out
from labshift.metrics.target import Target
from labshift.populations.population import Size
from labshift.populations.scenario import MOST_VALUES
from labshift.simulation.kind import Evaluation, Examiner
from labshift.simulation.rehearsal import suits_processes
from labshift.simulation.runner import Extent, Runner, Simulated
from labshift.training.recipe import Recipe

RISK_OF_ERROR = 0.05
"""The chance that Monte Carlo error lets any design of the grid pass that should not."""

MEETS, CLOSE, MISSES = "meets", "too close to call", "misses"

_MOST_UNDEFINED = 0.05


@dataclass(frozen=True)
class Riley:
    """Riley's sizes, and what they were worked out from. `auc` is NaN if R² was given."""

    sizes: RileySize
    r2: float
    auc: float


@dataclass(frozen=True, eq=False)
class Grid:
    """The designs that were compared.

    Attributes:
        estimates: Each design's mean of each metric, with its Monte Carlo error.
        designs: Each design's cost, cheapest first, and its `status` if there are targets.
        chosen: The cheapest design that clearly meets the targets, if any does.
    """

    options: PlanOptions
    estimates: pd.DataFrame
    designs: pd.DataFrame
    chosen: Size | None


@dataclass(frozen=True, eq=False)
class Plan(Grid):
    """The result of a plan. `riley` is None where the model has no signal to size a study for.

    `exact` says that performance at new labs came from a closed form, and not from patients.
    """

    world: World
    recipe: Recipe
    riley: Riley | None
    exact: bool
    findings: tuple[Finding, ...]


def plan(
    world: World, recipe: Recipe, options: PlanOptions, workers: Workers, auc: float | None = None
) -> Plan:
    """Compare the designs. Riley's size uses `auc`, or else the best AUC of any design."""
    check_size(options, world.population.markers)
    if options.r2 is not None:
        check_r2(options.r2, largest_r2(world.population.prevalence), "at this prevalence")
    estimates, failures = _simulated(world, recipe, options, workers)
    if not estimates["replications"].any():
        raise InputError(f"No fit of {recipe.name} worked: {failures['reason'].iloc[0]}.")
    designs = judge(estimates, options)
    best = auc or float(estimates.loc[estimates["metric"] == "auc", "estimate"].max())
    sized, findings = _riley(world, options, best), _failed(failures, options)
    chosen = cheapest(designs)
    # The most labs, since a model that allows for their differences needs several to train on.
    probe = Size(max(options.labs), min(options.patients))
    exact = world.scores_exactly(recipe, probe, options.seed)
    return Plan(options, estimates, designs, chosen, world, recipe, sized, exact, findings)


def cheapest(designs: pd.DataFrame) -> Size | None:
    passing = designs[designs["status"] == MEETS]
    return Size(*map(int, passing.iloc[0][["labs", "patients"]])) if len(passing) else None


def judge(
    estimates: pd.DataFrame,
    options: PlanOptions,
    standing: Callable[[pd.Series, Target], str] | None = None,
) -> pd.DataFrame:
    """The designs from the cheapest up, each with how it stands to all the targets."""
    cells = estimates.set_index(["labs", "patients", "metric"]).sort_index()
    rows, standing = [], standing or partial(_status, options=options)
    for design in options.designs:
        standings = [standing(cells.loc[(*design, t.metric)], t) for t in options.target]
        status = max(standings, key=[MEETS, CLOSE, MISSES].index, default="")
        rows.append((*design, design.labs * design.patients, options.cost(design), status))
    table = pd.DataFrame(rows, columns=["labs", "patients", "total", "cost", "status"])
    return table.sort_values(["cost", "total", "labs"], ignore_index=True)


def _status(cell: pd.Series, target: Target, options: PlanOptions) -> str:
    if cell["replications"] < (1 - _MOST_UNDEFINED) * options.replications:
        return MISSES  # A mean over the studies that happened to work would flatter the design.
    # Bonferroni's bound, since the cheapest of many designs to pass is the likeliest to be lucky.
    level = 1 - RISK_OF_ERROR / len(options.designs)
    margin = stdtrit(cell["replications"] - 1, level) * cell["mcse"]
    ends = target.met([cell["estimate"] - margin, cell["estimate"] + margin])
    return MEETS if ends.all() else CLOSE if ends.any() else MISSES


def check_size(options: PlanOptions, markers: int) -> None:
    if (size := max(options.labs) * max(options.patients) * markers) > MOST_VALUES:
        raise InputError(
            f"The largest design has {size:,} values (labs × patients × markers), and the "
            f"limit is {MOST_VALUES:,}. Give smaller --labs or --patients."
        )


def cost_of_designs(options: PlanOptions, markers: int) -> float:
    """For the estimate of the time."""
    return sum(
        options.replications * _cost(markers, False, design)
        + options.validations * _cost(markers, True, design)
        for design in options.designs
    )


def _cost(markers: int, validating: bool, design: Any) -> float:
    fits, labs = (design.labs, design.labs - 1) if validating else (1, design.labs)
    return fits * cost_of_fit(labs * design.patients * markers)


def _simulated(
    world: World, recipe: Recipe, options: PlanOptions, workers: Workers
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The same studies are run twice: for their models' performance, and for their validation."""

    def run(world: World, metrics: Iterable[str], count: int, label: str) -> Simulated:
        studies = world.factorial(recipe, options.labs, options.patients, metrics)
        processes = suits_processes(studies, options.seed, count, workers)
        cost = partial(_cost, world.population.markers, metrics is WIDTHS)
        runner = Runner(studies, options.seed, workers, processes=processes, label=label, cost=cost)
        return runner.run(Extent(count))

    workers.pace.expect(cost_of_designs(options, world.population.markers))
    metrics = performance_metrics(options.target)
    performance = run(world, metrics, options.replications, "Simulating the designs")
    widths = partial(_widths, world.threshold)
    validating = replace(world, kind=replace(world.kind, fit=widths, examiner=_as_found))
    precision = run(validating, WIDTHS, options.validations, "Validating the designs")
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


def _as_found(*_: object) -> Examiner:
    return dict


def _riley(world: World, options: PlanOptions, auc: float) -> Riley | None:
    if options.r2 is None and not auc > 0.51:
        return None
    r2 = options.r2 or r2_from_auc(auc, world.population.prevalence)
    return Riley(
        riley(r2, world.parameters, world.population.prevalence),
        r2,
        math.nan if options.r2 else auc,
    )


def _failed(failures: pd.DataFrame, options: PlanOptions) -> tuple[Finding, ...]:
    if failures.empty:
        return ()
    studies, reason = options.replications * len(options.designs), failures["reason"].iloc[0]
    explanation = (
        f"{failures['count'].sum():,} of {studies:,} simulated studies gave no model: {reason}. "
        "They are counted in plan.csv and left out of the means, and a design with over "
        f"{_MOST_UNDEFINED:.0%} of them meets no target."
    )
    return (Finding("failed_fits", explanation),)
