"""The report of a plan for a model that is yet to be made."""

import math
from collections.abc import Iterable, Iterator
from functools import partial

import pandas as pd

from labshift.commands.next_step import led_by_verdict
from labshift.commands.plan.basis import Basis
from labshift.commands.plan.figures import heat_maps
from labshift.core.claim import Claim
from labshift.core.cohort import Cohort
from labshift.core.errors import counted
from labshift.core.nouns import Nouns
from labshift.evaluation.planning import RileySize
from labshift.intake.read import Intake
from labshift.metrics.catalogue import PROPORTIONS
from labshift.reporting.claims import say, sentence
from labshift.reporting.document import Block, Bullets, Document, Figure, Section, ShownTable
from labshift.reporting.metrics import matching, metric_name, metric_value
from labshift.reporting.thresholds import threshold_method
from labshift.reporting.words import UNDEFINED, number, share
from labshift.simulation.planning.designs import CLOSE, WIDTHS, DesignGrid, Size
from labshift.simulation.planning.development import RISK_OF_ERROR, Minimum, Plan
from labshift.simulation.planning.pilot import FEWEST_SITES
from labshift.training.recipe import Recipe

_HEADLINE_ROWS, _HEADLINE_METRICS = 12, 3
_CRITERIA = {
    "shrinkage": "Coefficients need shrinking by 10% at most",
    "optimism": "Apparent Nagelkerke R² is within 0.05 of the true one",
    "overall_risk": "The overall risk is known to within 0.05",
}
_RANGE = ("expectation", "no_target")


def document(plan: Plan, basis: Basis) -> Document:
    parts: dict[str, Iterable[Block]] = {
        "Performance at a new lab": [_performance(plan)],
        "Precision of the validation": _precision(plan),
        "Every design": [_every_design(plan)],
        "Riley's minimum size": _riley(plan),
        "What was assumed": [Bullets(basis.assumptions)],
        "Data": [Bullets(basis.account)] if basis.account else [],
    }
    grid, riley = plan.grid, {"riley": plan.riley.table()} if plan.riley else {}
    report = Document(
        title="How many labs and patients do I need?",
        subtitle=f"{basis.name}: {counted(len(grid.designs), 'design')}, "
        f"{grid.replications:,} simulated studies of each",
        verdict=_verdict(plan, basis),
        headline=_headline(plan),
        sections=Section.each(parts),
        findings=plan.findings,
        appendix=[Section("Methods", _methods(plan, basis))],
        tables={"plan": plan.estimates, "designs": plan.designs, **riley},
    )
    if not grid.target:
        *expected, advice = (sentence(claim) for claim in report.verdict if claim.code in _RANGE)
        return led_by_verdict(report, advice, sentences=len(expected))
    advice = "" if plan.chosen else "Try more --labs or --patients, or a looser --target."
    if advice and _on_default(plan):
        advice = "Choose a --threshold that suits the target, before trying a larger study."
    return led_by_verdict(report, advice)


def _headline(plan: Plan) -> ShownTable:
    designs = plan.by_cost()
    last = max(_HEADLINE_ROWS, designs.index(plan.chosen) + 3 if plan.chosen else len(designs))
    shown = designs[:last][-_HEADLINE_ROWS:]
    frame = _frame(plan, shown, _leading_metrics(plan)[:_HEADLINE_METRICS], errors=False)
    caption = "What to expect of each design, cheapest first. Patients are counted for each lab."
    note = f"plan.csv has all {len(designs)} designs." if len(shown) < len(designs) else ""
    return ShownTable("designs", caption, frame, note)


def _every_design(plan: Plan) -> ShownTable:
    caption = "Expected values, each with its Monte Carlo error. plan.csv has the other metrics."
    frame = _frame(plan, plan.by_cost(), _leading_metrics(plan), errors=True)
    return ShownTable("monte_carlo_errors", caption, frame, folded=True)


def _leading_metrics(plan: Plan) -> list[str]:
    """Those with a target, and then the usual ones."""
    wanted = (target.metric for target in plan.grid.target)
    return list(dict.fromkeys([*wanted, "auc", "accuracy", "auc_width"]))


def _frame(plan: Plan, designs: list[Size], metrics: list[str], errors: bool) -> pd.DataFrame:
    def worded(row: pd.Series) -> str:
        if math.isnan(row["estimate"]):
            return UNDEFINED
        value = metric_value(row["metric"], row["estimate"], 3)
        return f"{value} ± {metric_value(row['metric'], row['mcse'], 4)}" if errors else value

    status = plan.designs.set_index(["labs", "patients"])["status"]
    rows = [
        {"Labs": design.labs, "Patients": f"{design.patients:,}"}
        | {"Cost": _money(plan.grid.cost(design))}
        | {
            metric_name(metric, capital=True): worded(_cell(plan, design, metric))
            for metric in metrics
        }
        | {"Target": "cheapest to meet" if design == plan.chosen else status[design]}
        for design in designs
    ]
    frame = pd.DataFrame(rows)
    return frame if plan.grid.target else frame.drop(columns="Target")


def _marks(plan: Plan) -> str:
    if plan.chosen is None:
        return ""
    return " The frame marks the cheapest design to meet the whole target; any ticks, all that do."


def _performance(plan: Plan) -> Figure:
    caption = (
        f"The true performance of {plan.recipe.name} at a new lab, averaged over simulated studies "
        f"and new labs. Darker is better.{_marks(plan)}"
    )
    return Figure("performance", caption, partial(heat_maps, plan, plan.grid.performance_metrics))


def _precision(plan: Plan) -> Iterator[Block]:
    if max(plan.grid.labs) > 1:
        caption = (
            "The expected full width of the 95% confidence interval that leaving out each lab "
            f"would give, as labshift validate does. Darker is narrower.{_marks(plan)}"
        )
        yield Figure("precision", caption, partial(heat_maps, plan, list(WIDTHS)))


def _riley(plan: Plan) -> Iterator[Block]:
    if plan.riley is None:
        return
    origin = f"which an AUC of {number(auc)} implies" if (auc := plan.riley.auc) else "as given"
    caption = (
        f"Patients in all, for {counted(plan.world.parameters, 'candidate parameter')}, a "
        f"prevalence of {share(plan.world.population.prevalence)} and a Cox-Snell R² of "
        f"{number(plan.riley.r2, 3)}, {origin}. Development needs the largest."
    )
    note = "The criteria are for an unpenalised regression in a single population."
    yield ShownTable("riley", caption, _riley_rows(plan.riley.sizes()), note)


def _riley_rows(sizes: RileySize) -> pd.DataFrame:
    rows = [(_CRITERIA[name], f"{patients:,}") for name, patients in sizes._asdict().items()]
    return pd.DataFrame(rows, columns=["Criterion", "Patients"])


def _methods(plan: Plan, basis: Basis) -> list[str]:
    grid, calls = plan.grid, threshold_method(plan.world.threshold, Nouns.of(plan.world.kind))
    paragraphs = [f"{basis.model} {calls}", " ".join(_simulation(plan))]
    if grid.target:
        paragraphs.append(
            "A design meets a target if its mean does so by a one-sided t bound on its Monte Carlo "
            f"error, at the level {RISK_OF_ERROR:g}/{len(grid.designs)}. The chance that such "
            f"error lets any design pass wrongly is then at most {RISK_OF_ERROR:.0%}. A target "
            "concerns the mean over studies and labs: a single study or lab can fall short of it."
        )
    if plan.riley:
        source = (
            "the Cox-Snell R² that the AUC implies" if plan.riley.auc else "a given Cox-Snell R²"
        )
        paragraphs.append(
            f"The minimum size follows Riley's criteria for development, at {source}."
        )
    return paragraphs


def _simulation(plan: Plan) -> Iterator[str]:
    grid = plan.grid
    how = "exactly" if plan.exact else "on sampled patients"
    yield (
        f"Each of {counted(len(grid.designs), 'design')} was simulated "
        f"{grid.replications:,} times. In each replication the model was trained on all the "
        f"labs and scored at new ones, {how}."
    )
    if max(grid.labs) > 1:
        which = ", where there were several," if min(grid.labs) == 1 else ""
        yield (
            f"In {grid.validations:,} of them each lab{which} was also left out in turn, and "
            "the results were pooled by Bayesian random-effects meta-analysis, to give the width "
            "of the 95% confidence interval. That interval was widened as far as the models "
            "disagreed, by Nadeau and Bengio's correction for correlated errors."
        )


def _verdict(plan: Plan, basis: Basis) -> list[Claim]:
    answer = _answer(plan) if plan.grid.target else _range(plan)
    return [*answer, _riley_claim(plan), *basis.claims]


def _cell(plan: Plan, design: Size, metric: str) -> pd.Series:
    return matching(plan.estimates, metric=metric, **design._asdict()).iloc[0]


def _on_default(plan: Plan) -> bool:
    """Whether a target is for calls at a threshold that nobody chose."""
    calls = any(target.metric in PROPORTIONS for target in plan.grid.target)
    return calls and plan.world.threshold is None


def _money(cost: float) -> str:
    return number(cost, 0 if cost == round(cost) else 2)


def costed(key: str, design: Size, grid: DesignGrid, **facts: object) -> Claim:
    facts |= {"design": design, "total": design.total, "cost": grid.cost(design)}
    priced = (grid.cost_per_lab, grid.cost_per_patient) != (0, 1)
    return Claim(key, price=_money(grid.cost(design)) if priced else "", **facts)


def _answer(plan: Plan) -> Iterator[Claim]:
    grid, chosen, close = plan.grid, plan.chosen, plan.by_cost(CLOSE)
    facts = {"model": plan.recipe.name, "targets": grid.target}
    if chosen is not None:
        yield costed("plan.design_chosen", chosen, grid, **facts)
        yield _expectation(plan, chosen, "chosen")
        close = [design for design in close if grid.cost(design) < grid.cost(chosen)]
    else:
        yield Claim("plan.no_design", on_default=_on_default(plan), **facts)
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
        value, of = _cell(plan, design, metric)["estimate"], metric.removesuffix("_width")
        claim = partial(Claim, metric=of, value=value)
        if of == metric:
            performance.append(claim("plan.performance", amount=metric_value(metric, value, 3)))
        elif not math.isnan(value):
            widths.append(claim("plan.width"))
    facts = {"model": plan.recipe.name, "design": design, "role": role}
    return Claim("plan.expectation", performance=performance, widths=widths, **facts)


def _riley_claim(plan: Plan) -> Claim:
    if plan.riley is None:
        return Claim("plan.no_riley")
    needed = max(plan.riley.sizes())
    enough = plan.chosen and plan.chosen.total >= needed
    return Claim("plan.riley", parameters=plan.world.parameters, needed=needed, enough=enough)


def minimum_document(minimum: Minimum, intake: Intake, recipe: Recipe) -> Document:
    """For a plan that gives Riley's minimum size, and simulates no designs."""
    caption = "Patients in all, by each of Riley's criteria. Development needs the largest."
    report = Document(
        title="How many patients do I need?",
        subtitle=f"{intake.source}: {counted(minimum.parameters, 'candidate parameter')}",
        verdict=list(_minimum_verdict(minimum, intake)),
        headline=ShownTable("riley", caption, _riley_rows(minimum.sizes())),
        sections=[Section("Data", [Bullets(intake.account)])],
        appendix=[Section("Methods", list(_minimum_methods(minimum, intake.cohort, recipe)))],
        tables={"riley": minimum.table()},
    )
    return led_by_verdict(report)


def _minimum_verdict(minimum: Minimum, intake: Intake) -> Iterator[Claim]:
    sizes, own = minimum.sizes(), f"{intake.cohort.family}/plan"
    needed = max(sizes)
    events = math.ceil(needed * minimum.frequency.share)
    yield Claim(f"{own}.riley", parameters=minimum.parameters, needed=needed, events=events)
    if needed > (for_model := max(sizes.shrinkage, sizes.optimism)):
        yield Claim("plan.for_overall_risk", needed=for_model)
    if minimum.r2_limits is None:
        yield Claim("plan.r2_given", r2=minimum.r2)
    else:
        lower, upper = minimum.r2_limits
        most, least = (max(minimum.sizes(r2)) for r2 in minimum.r2_limits)
        facts = {"lower": lower, "upper": upper, "least": least, "most": most}
        yield Claim("plan.r2_validated", r2=minimum.r2, **facts)
    facts = {"left_out": intake.dropped, **minimum.frequency._asdict()}
    yield Claim(f"{own}.basis", positive=intake.cohort.labels[1], **facts)
    yield Claim(f"{own}.no_designs")


def _minimum_methods(minimum: Minimum, cohort: Cohort, recipe: Recipe) -> Iterator[str]:
    counting = "Each marker counted as one parameter."
    if minimum.categories:
        counting = "A marker counted as one parameter, or as its categories less one."
    yield f"{say(f'{cohort.family}/plan.criteria')} {counting}"
    if minimum.r2_limits is not None:
        sites = len(cohort.sites)
        scheme = "leaving out each site" if sites >= FEWEST_SITES else "cross-validation"
        r2 = say(f"{cohort.family}/plan.r2", sites=sites)
        yield f"{recipe.describe()} Its risks came from {scheme}. {r2}"
