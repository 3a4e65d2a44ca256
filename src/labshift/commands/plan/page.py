"""Put the plan's report together."""

import math
from collections.abc import Iterator
from functools import partial

import pandas as pd

from labshift.commands.next_step import led_by_verdict
from labshift.commands.plan.analysis import Plan
from labshift.commands.plan.assumptions import assumptions, methods
from labshift.commands.plan.figures import heat_maps
from labshift.commands.plan.measures import WIDTHS, performance_metrics
from labshift.commands.plan.sample_size import RileySize
from labshift.commands.plan.verdict import verdict
from labshift.commands.plan.view import (
    Basis,
    FromPilot,
    cell,
    designs_by_cost,
    leading_metrics,
    money,
    on_default,
)
from labshift.core.errors import counted
from labshift.populations.population import Size
from labshift.reporting.claims import sentence
from labshift.reporting.document import Block, Bullets, Document, Figure, Section, ShownTable
from labshift.reporting.metrics import metric_name, metric_value
from labshift.reporting.words import UNDEFINED, number, share

_HEADLINE_ROWS, _HEADLINE_METRICS = 12, 3
_CRITERIA = {
    "shrinkage": "Coefficients need shrinking by 10% at most",
    "optimism": "Apparent Nagelkerke R² is within 0.05 of the true one",
    "overall_risk": "The overall risk is known to within 0.05",
}
_RANGE = ("expectation", "no_target")


def document(plan: Plan, basis: Basis) -> Document:
    parts: dict[str, list[Block]] = {
        "Performance at a new lab": [_performance(plan)],
        "Precision of the validation": list(_precision(plan)),
        "Every design": [_every_design(plan)],
        "Riley's minimum size": list(_riley(plan)),
        "What was assumed": [Bullets(assumptions(basis))],
        "Data": [Bullets(basis.intake.account)] if isinstance(basis, FromPilot) else [],
    }
    name = basis.intake.source if isinstance(basis, FromPilot) else basis.name
    options = plan.options
    report = Document(
        title="How many labs and patients do I need?",
        subtitle=f"{name}: {counted(len(options.designs), 'design')}, "
        f"{options.replications:,} simulated studies of each",
        verdict=verdict(plan, basis),
        headline=_headline(plan),
        sections=[Section(title, blocks) for title, blocks in parts.items() if blocks],
        findings=plan.findings,
        appendix=[Section("Methods", methods(plan, basis))],
        tables={"plan": plan.estimates, "designs": plan.designs, **_riley_table(plan)},
    )
    if not options.target:
        *expected, advice = (sentence(claim) for claim in report.verdict if claim.code in _RANGE)
        return led_by_verdict(report, advice, sentences=len(expected))
    advice = "" if plan.chosen else "Try more --labs or --patients, or a looser --target."
    if advice and on_default(plan):
        advice = "Choose a --threshold that suits the target, before trying a larger study."
    return led_by_verdict(report, advice)


def _headline(plan: Plan) -> ShownTable:
    designs = designs_by_cost(plan)
    last = max(_HEADLINE_ROWS, designs.index(plan.chosen) + 3 if plan.chosen else len(designs))
    shown = designs[:last][-_HEADLINE_ROWS:]
    frame = _frame(plan, shown, leading_metrics(plan)[:_HEADLINE_METRICS], errors=False)
    caption = "What to expect of each design, cheapest first. Patients are counted for each lab."
    note = f"plan.csv has all {len(designs)} designs." * (len(shown) < len(designs))
    return ShownTable("designs", caption, frame, note)


def _every_design(plan: Plan) -> ShownTable:
    caption = "Expected values, each with its Monte Carlo error. plan.csv has the other metrics."
    frame = _frame(plan, designs_by_cost(plan), leading_metrics(plan), errors=True)
    return ShownTable("monte_carlo_errors", caption, frame, folded=True)


def _frame(plan: Plan, designs: list[Size], metrics: list[str], errors: bool) -> pd.DataFrame:
    def worded(row: pd.Series) -> str:
        if math.isnan(row["estimate"]):
            return UNDEFINED
        error = metric_value(row["metric"], row["mcse"], 4)
        return metric_value(row["metric"], row["estimate"], 3) + f" ± {error}" * errors

    status = plan.designs.set_index(["labs", "patients"])["status"]
    rows = [
        {"Labs": design.labs, "Patients": f"{design.patients:,}"}
        | {"Cost": money(plan.options.cost(design))}
        | {
            metric_name(metric, capital=True): worded(cell(plan, design, metric))
            for metric in metrics
        }
        | {"Target": "cheapest to meet" if design == plan.chosen else status[design]}
        for design in designs
    ]
    frame = pd.DataFrame(rows)
    return frame if plan.options.target else frame.drop(columns="Target")


def _marks(plan: Plan) -> str:
    if plan.chosen is None:
        return ""
    return " The frame marks the cheapest design to meet the whole target; any ticks, all that do."


def _performance(plan: Plan) -> Figure:
    caption = (
        f"The true performance of {plan.recipe.name} at a new lab, averaged over simulated studies "
        f"and new labs. Darker is better.{_marks(plan)}"
    )
    return Figure(
        "performance", caption, partial(heat_maps, plan, performance_metrics(plan.options.target))
    )


def _precision(plan: Plan) -> Iterator[Block]:
    if max(plan.options.labs) > 1:
        caption = (
            "The expected full width of the 95% confidence interval that leaving out each lab "
            f"would give, as labshift validate does. Darker is narrower.{_marks(plan)}"
        )
        yield Figure("precision", caption, partial(heat_maps, plan, list(WIDTHS)))


def _riley(plan: Plan) -> Iterator[Block]:
    if plan.riley is None:
        return
    origin = "as given"
    if not math.isnan(plan.riley.auc):
        origin = f"which an AUC of {number(plan.riley.auc)} implies"
    caption = (
        f"Patients in all, for {counted(plan.world.parameters, 'candidate parameter')}, a "
        f"prevalence of {share(plan.world.population.prevalence)} and a Cox-Snell R² of "
        f"{number(plan.riley.r2, 3)}, {origin}. Development needs the largest."
    )
    note = "The criteria are for an unpenalised regression in a single population."
    yield ShownTable("riley", caption, riley_rows(plan.riley.sizes), note)


def riley_rows(sizes: RileySize) -> pd.DataFrame:
    rows = [(_CRITERIA[name], f"{patients:,}") for name, patients in sizes._asdict().items()]
    return pd.DataFrame(rows, columns=["Criterion", "Patients"])


def _riley_table(plan: Plan) -> dict[str, pd.DataFrame]:
    if plan.riley is None:
        return {}
    sizes, world = plan.riley.sizes, plan.world
    inputs = {
        "r2": plan.riley.r2,
        "parameters": world.parameters,
        "prevalence": world.population.prevalence,
    }
    return {"riley": pd.DataFrame({"criterion": sizes._fields, "patients": sizes, **inputs})}
