"""The report of a plan for validating a fixed model."""

import math
from collections.abc import Iterator
from functools import partial

import pandas as pd

from labshift.commands.next_step import led_by_verdict
from labshift.commands.plan.figures import heat_maps
from labshift.commands.plan.fixed.analysis import FEWEST_EXPECTED, FixedPlan
from labshift.commands.plan.options import MOST_LABS, MOST_PATIENTS
from labshift.commands.plan.view import money, size
from labshift.core.claim import Claim
from labshift.core.errors import counted
from labshift.intake.read import Intake
from labshift.populations.population import Size
from labshift.reporting.document import Block, Bullets, Document, Figure, Section, ShownTable
from labshift.reporting.metrics import metric_name
from labshift.reporting.words import number, share

_SHORT = {"calibration_slope": "Slope", "oe_ratio": "O/E", "standardised_net_benefit": "Std. NB"}


def fixed_document(plan: FixedPlan, intake: Intake | None = None) -> Document:
    caption = (
        "The expected full width of each 95% confidence interval. With several labs it is that of "
        "the mean over labs. Darker is narrower."
    )
    widths = [target.metric for target in plan.options.target]
    parts: dict[str, list[Block]] = {
        "Precision of each design": [
            Figure("precision", caption, partial(heat_maps, plan, widths))
        ],
        "What was assumed": [_assumed(plan)],
        "Data": [Bullets(intake.account)] if intake else [],
    }
    several = list(_several_labs(plan))
    report = Document(
        title="How many labs and patients will validate it?",
        subtitle=f"A fixed model, from {intake.source if intake else 'the figures stated'}",
        verdict=[_one_lab(plan), *several, *_basis(plan, intake)],
        headline=_sizes(plan),
        sections=[Section(title, blocks) for title, blocks in parts.items() if blocks],
        findings=plan.findings,
        appendix=[Section("Methods", list(_methods(plan)))],
        tables={
            "plan": plan.estimates,
            "designs": plan.designs,
            "riley": plan.riley,
            "sizes": plan.sizes,
        },
    )
    # Too few labs is no answer without the number that would do.
    return led_by_verdict(report, sentences=1 + len(several))


def _one_lab(plan: FixedPlan) -> Claim:
    alone = plan.sizes[plan.sizes["labs"] == 1]
    hardest = alone.loc[alone["patients"].idxmax()]
    needed = int(hardest["patients"])
    text = "To validate it at one lab takes {needed:,} patients, with about {events:counted event}"
    text += " by the horizon" * plan.timed
    text += ", for a 95% interval {width:g} wide on the {metric:metric}"
    text += ", which needs the most." if len(alone) > 1 else "."
    facts = {"metric": hardest["metric"], "width": hardest["width"]}
    return Claim("riley", text, needed=needed, events=math.ceil(needed * plan.prevalence), **facts)


def _several_labs(plan: FixedPlan) -> Iterator[Claim]:
    options, sizes = plan.options, plan.sizes[plan.sizes["labs"] > 1]
    if sizes.empty:
        text = "That says how it does at that lab, and nothing of how labs differ."
        yield Claim("one_lab_only", text)
        return
    needs = sizes.groupby("labs")["patients"]
    possible = [Size(labs, int(each.max())) for labs, each in needs if each.notna().all()]
    claim = partial(Claim, size=size, money=money)
    if possible:
        design = min(possible, key=options.cost)
        text = "To know its mean over labs as precisely, the cheapest of the numbers of labs tried "
        text += "is {design:size} ({total:,} in all)"
        priced = (options.cost_per_lab, options.cost_per_patient) != (0, 1)
        text += ", at a cost of {cost:money}." if priced else "."
        total = design.labs * design.patients
        yield claim("labs_needed", text, design=design, total=total, cost=options.cost(design))
    else:
        most = sizes[sizes["labs"] == max(options.labs)]
        lacking = list(map(metric_name, most.loc[most["patients"].isna(), "metric"]))
        text = "Labs differ, so {labs:,} of them cannot give the mean over labs as precisely for "
        text += "the {metrics}, even with {most:,} patients in each."
        labs = max(options.labs)
        yield claim("too_few_labs", text, labs=labs, metrics=lacking, most=MOST_PATIENTS)
    if plan.chosen:
        text = "In the grid, the cheapest design to meet the target is {design:size}."
        yield claim("design_chosen", text, design=plan.chosen)
    else:
        text = "With {each:,} patients in each, it takes "
        text += "{labs:,} labs." if plan.fewest_labs else f"over {MOST_LABS} labs."
        yield claim("fewest_labs", text, each=max(options.patients), labs=plan.fewest_labs)


def _basis(plan: FixedPlan, intake: Intake | None) -> Iterator[Claim]:
    text = "The plan takes as true " + ("the pilot's" if intake else "an") + " AUC of {auc:number}"
    text += " and " + ("risk by the horizon" if plan.timed else "prevalence")
    text += " of {prevalence:share}" + ", with calibrated risks" * (intake is None)
    text += "; net benefit is at a risk of {threshold:share}."
    facts = {"prevalence": plan.prevalence, "threshold": plan.threshold}
    yield Claim("basis", text, auc=plan.expected["auc"].value, **facts)
    stated = plan.options.between_labs or {}
    unstated = {*plan.sizes["metric"]} - {*stated}
    if max(plan.options.labs) == 1 or not unstated:
        return
    text = "Where not stated, labs" if stated else "Labs"
    if plan.pilot_sites > 1:
        text += " are taken to differ as the pilot's {sites:,} sites do."
        yield Claim("shift_estimated", text, sites=plan.pilot_sites)
    else:
        text += " are taken to differ as widely as in public multi-site studies. If you know "
        yield Claim("shift_assumed", text + "better, say so with --between-labs.")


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
    options = plan.options
    if plan.pilot_sites:
        basis = (
            "Expected values, and variances for each patient, came from the model's risks at "
            f"{counted(plan.pilot_sites, 'site')} of the pilot."
        )
    else:
        shape = "log odds that are normal in each class"
        if risks := options.risk_distribution:
            shape = f"{'risks' if risks.family == 'beta' else 'log odds'} distributed as {risks}"
        basis = f"The model was taken to be calibrated, with {shape}."
        if options.censored is not None:
            basis += (
                f" Hazards were constant, and follow-up ended for {share(options.censored)} of "
                "patients at evenly spread times before the horizon."
            )
    criteria = "The sizes for one lab follow the criteria of Riley and others (2021)"
    if plan.timed:
        criteria += (
            ", with variances that allow for censoring and the slope of a weighted complementary "
            "log-log regression at the horizon"
        )
    yield f"{criteria}. {basis}"
    if max(options.labs) > 1:
        yield (
            "For several labs, each width is that of the random-effects pooling of labshift "
            "validate, for labs whose estimates spread as much as they would on average. About "
            "half of all studies will get a wider interval."
        )
