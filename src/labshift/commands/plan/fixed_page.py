"""The report of a plan for validating a fixed model."""

import math
from collections.abc import Iterator
from functools import partial

import pandas as pd

from labshift.commands.next_step import led_by_verdict
from labshift.commands.plan.figures import heat_maps
from labshift.commands.plan.page import costed
from labshift.core.claim import Claim
from labshift.core.errors import counted
from labshift.evaluation.planning import ValidationPlanning
from labshift.intake.read import Intake
from labshift.reporting.document import Block, Bullets, Document, Figure, Section, ShownTable
from labshift.reporting.metrics import metric_name
from labshift.reporting.words import number, share
from labshift.simulation.planning.designs import Size
from labshift.simulation.planning.statements import MOST_LABS, MOST_PATIENTS
from labshift.simulation.planning.validation import FEWEST_EXPECTED, FixedPlan

_SHORT = {"calibration_slope": "Slope", "oe_ratio": "O/E", "standardised_net_benefit": "Std. NB"}


def fixed_document(plan: FixedPlan, intake: Intake | None = None) -> Document:
    caption = (
        "The expected full width of each 95% confidence interval. With several labs it is that of "
        "the mean over labs. Darker is narrower."
    )
    widths = [target.metric for target in plan.grid.target]
    parts: dict[str, list[Block]] = {
        "Precision of each design": [
            Figure("precision", caption, partial(heat_maps, plan, widths))
        ],
        "What was assumed": [_assumed(plan)],
        "Data": [Bullets(intake.account)] if intake else [],
    }
    several, tables = list(_several_labs(plan)), {"plan": plan.estimates, "designs": plan.designs}
    report = Document(
        title="How many labs and patients will validate it?",
        subtitle=f"A fixed model, from {intake.source if intake else 'the figures stated'}",
        verdict=[_one_lab(plan), *several, *_basis(plan)],
        headline=_sizes(plan),
        sections=Section.each(parts),
        findings=plan.premises.findings,
        appendix=[Section("Methods", list(_methods(plan)))],
        tables=tables | {"riley": plan.riley, "sizes": plan.sizes},
    )
    # Too few labs is no answer without the number that would do.
    return led_by_verdict(report, sentences=1 + len(several))


def _one_lab(plan: FixedPlan) -> Claim:
    alone = plan.sizes[plan.sizes["labs"] == 1]
    hardest = alone.loc[alone["patients"].idxmax()]
    needed = int(hardest["patients"])
    events = math.ceil(needed * plan.premises.prevalence)
    by = ValidationPlanning.of(plan.premises).by
    facts = {"metric": hardest["metric"], "width": hardest["width"], "metrics": len(alone)}
    return Claim("plan.riley.fixed", needed=needed, events=events, by=by, **facts)


def _several_labs(plan: FixedPlan) -> Iterator[Claim]:
    grid, sizes = plan.grid, plan.sizes[plan.sizes["labs"] > 1]
    if sizes.empty:
        yield Claim("plan.one_lab_only")
        return
    needs = sizes.groupby("labs")["patients"]
    if possible := [Size(labs, int(each.max())) for labs, each in needs if each.notna().all()]:
        yield costed("plan.labs_needed", min(possible, key=grid.cost), grid)
    else:
        most = sizes[sizes["labs"] == max(grid.labs)]
        lacking = list(map(metric_name, most.loc[most["patients"].isna(), "metric"]))
        yield Claim("plan.too_few_labs", labs=max(grid.labs), metrics=lacking, most=MOST_PATIENTS)
    if plan.chosen:
        yield Claim("plan.design_chosen.fixed", design=plan.chosen)
    else:
        each = max(grid.patients)
        yield Claim("plan.fewest_labs", each=each, labs=plan.fewest_labs, most=MOST_LABS)


def _basis(plan: FixedPlan) -> Iterator[Claim]:
    premises, auc = plan.premises, plan.expected["auc"].value
    facts = {"auc": auc, "prevalence": premises.prevalence, "threshold": premises.threshold}
    level = ValidationPlanning.of(premises).level
    yield Claim("plan.basis.fixed", piloted=not premises.stated, level=level, **facts)
    if max(plan.grid.labs) > 1 and {*plan.sizes["metric"]} - {*plan.between}:
        code = "shift_estimated" if len(premises.sites) > 1 else "shift_assumed"
        yield Claim(f"plan.{code}.fixed", sites=len(premises.sites), partly=bool(plan.between))


def _sizes(plan: FixedPlan) -> ShownTable:
    rows = []
    for labs, needs in plan.sizes.groupby("labs"):
        cells = {
            f"{_SHORT.get(need.metric) or metric_name(need.metric, True)} ≤ {need.width:g}": (
                f">{MOST_PATIENTS:,}" if pd.isna(need.patients) else f"{need.patients:,}"
            )
            for need in needs.itertuples()
        }
        rows.append({"Labs": labs, **cells})
    caption = "Patients needed in each lab, for a 95% interval no wider than this"
    note = "One lab gives its own performance, and several give the mean over labs."
    note += f" Each of several is given at least {FEWEST_EXPECTED} expected cases and controls."
    if "standardised_net_benefit" in {*plan.sizes["metric"]}:
        note += " Std. NB is net benefit over the prevalence."
    return ShownTable("sizes", caption, pd.DataFrame(rows), note)


def _assumed(plan: FixedPlan) -> ShownTable:
    rows = [
        (metric_name(name, True), number(about.value, 3), number(about.between, 3))
        for name, about in plan.expected.items()
    ]
    frame = pd.DataFrame(rows, columns=["Metric", "Expected value", "SD between labs"])
    note = "For observed/expected, the SD is that of its log."
    return ShownTable("assumed", "What the validation is expected to find", frame, note)


def _methods(plan: FixedPlan) -> Iterator[str]:
    if (stated := plan.premises.stated) is None:
        basis = (
            "Expected values, and variances for each patient, came from the model's risks at "
            f"{counted(len(plan.premises.sites), 'site')} of the pilot."
        )
    else:
        shape = "log odds that are normal in each class"
        if risks := stated.risk_distribution:
            shape = f"{'risks' if risks.name == 'beta' else 'log odds'} distributed as {risks}"
        basis = f"The model was taken to be calibrated, with {shape}."
        if stated.censored is not None:
            basis += (
                f" Hazards were constant, and follow-up ended for {share(stated.censored)} of "
                "patients at evenly spread times before the horizon."
            )
    departures = ValidationPlanning.of(plan.premises).departures
    criteria = "The sizes for one lab follow the criteria of Riley and others (2021)"
    yield f"{criteria}{departures}. {basis}"
    if max(plan.grid.labs) > 1:
        yield (
            "For several labs, each width is that of the random-effects pooling of labshift "
            "validate, for labs whose estimates spread as much as they would on average. About "
            "half of all studies will get a wider interval."
        )
