"""What a plan rests on, and the look-ups and wording that its report shares."""

from dataclasses import dataclass

import pandas as pd

from labshift.commands.plan.analysis import Grid, Plan
from labshift.commands.plan.pilot import Pilot
from labshift.commands.plan.world import World
from labshift.core.errors import counted
from labshift.intake.read import Intake
from labshift.metrics.catalogue import PROPORTIONS
from labshift.populations.population import Size
from labshift.reporting.words import number
from labshift.training.recipe import Recipe


@dataclass(frozen=True, eq=False)
class FromPilot:
    """Pilot data, the model of it, and the recipe as the user gave it."""

    intake: Intake
    pilot: Pilot
    recipe: Recipe


@dataclass(frozen=True, eq=False)
class FromStudy:
    name: str
    world: World


Basis = FromPilot | FromStudy


def cell(plan: Plan, design: Size, metric: str) -> pd.Series:
    rows = plan.estimates
    of_design = (rows["labs"] == design.labs) & (rows["patients"] == design.patients)
    return rows[of_design & (rows["metric"] == metric)].iloc[0]


def designs_by_cost(plan: Grid, status: str | None = None) -> list[Size]:
    rows = plan.designs if status is None else plan.designs[plan.designs["status"] == status]
    return [Size(*pair) for pair in zip(rows["labs"], rows["patients"], strict=True)]


def leading_metrics(plan: Plan) -> list[str]:
    """Those with a target, and then the usual ones."""
    wanted = (target.metric for target in plan.options.target)
    return list(dict.fromkeys([*wanted, "auc", "accuracy", "auc_width"]))


def on_default(plan: Plan) -> bool:
    """Whether a target is for calls at a threshold that nobody chose."""
    calls = any(target.metric in PROPORTIONS for target in plan.options.target)
    return calls and plan.world.threshold is None


def size(design: Size) -> str:
    return f"{counted(design.labs, 'lab')} of {design.patients:,} patients"


def money(cost: float) -> str:
    return number(cost, 0 if cost == round(cost) else 2)
