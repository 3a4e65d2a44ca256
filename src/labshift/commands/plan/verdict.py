"""The plan in a few sentences."""

import math
from collections.abc import Iterator
from functools import partial

import pandas as pd

from labshift.commands.plan.basis import Basis
from labshift.core.claim import Claim
from labshift.metrics.catalogue import PROPORTIONS
from labshift.populations.population import Size
from labshift.reporting.metrics import matching, metric_value
from labshift.reporting.words import number
from labshift.simulation.planning.designs import CLOSE, DesignGrid
from labshift.simulation.planning.development import Plan


def verdict(plan: Plan, basis: Basis) -> list[Claim]:
    answer = _answer(plan) if plan.grid.target else _range(plan)
    return [*answer, _riley(plan), *basis.claims]


def cell(plan: Plan, design: Size, metric: str) -> pd.Series:
    return matching(plan.estimates, metric=metric, **design._asdict()).iloc[0]


def on_default(plan: Plan) -> bool:
    """Whether a target is for calls at a threshold that nobody chose."""
    calls = any(target.metric in PROPORTIONS for target in plan.grid.target)
    return calls and plan.world.threshold is None


def money(cost: float) -> str:
    return number(cost, 0 if cost == round(cost) else 2)


def costed(key: str, design: Size, grid: DesignGrid, **facts: object) -> Claim:
    facts |= {"design": design, "total": design.total, "cost": grid.cost(design)}
    priced = (grid.cost_per_lab, grid.cost_per_patient) != (0, 1)
    return Claim(key, price=money(grid.cost(design)) if priced else "", **facts)


def _answer(plan: Plan) -> Iterator[Claim]:
    grid, chosen, close = plan.grid, plan.chosen, plan.by_cost(CLOSE)
    facts = {"model": plan.recipe.name, "targets": grid.target}
    if chosen is not None:
        yield costed("plan.design_chosen", chosen, grid, **facts)
        yield _expectation(plan, chosen, "chosen")
        close = [design for design in close if grid.cost(design) < grid.cost(chosen)]
    else:
        yield Claim("plan.no_design", on_default=on_default(plan), **facts)
        yield _expectation(plan, max(grid.designs), "largest")
    if close:
        yield Claim("plan.too_close", design=close[0], cheaper=chosen is not None, **facts)


def _range(plan: Plan) -> Iterator[Claim]:
    designs = plan.grid.designs
    for design in dict.fromkeys([min(designs), max(designs)]):
        yield _expectation(plan, design, "example")
    yield Claim("plan.no_target")


def _expectation(plan: Plan, design: Size, role: str) -> Claim:
    performance, widths = [], []
    wanted = [target.metric for target in plan.grid.target]
    usual = ["auc", "accuracy"] + ["auc_width"] * all(not m.endswith("_width") for m in wanted)
    for metric in dict.fromkeys(wanted + usual):
        value, of = cell(plan, design, metric)["estimate"], metric.removesuffix("_width")
        claim = partial(Claim, metric=of, value=value)
        if of == metric:
            performance.append(claim("plan.performance", amount=metric_value(metric, value, 3)))
        elif not math.isnan(value):
            widths.append(claim("plan.width"))
    facts = {"model": plan.recipe.name, "design": design, "role": role}
    return Claim("plan.expectation", performance=performance, widths=widths, **facts)


def _riley(plan: Plan) -> Claim:
    if plan.riley is None:
        return Claim("plan.no_riley")
    needed = max(plan.riley.sizes())
    enough = plan.chosen and plan.chosen.total >= needed
    return Claim("plan.riley", parameters=plan.world.parameters, needed=needed, enough=enough)
