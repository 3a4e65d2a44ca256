"""The report of a plan for times to an event."""

import math
from collections.abc import Iterator

import pandas as pd

from labshift.commands.next_step import led_by_verdict
from labshift.commands.plan.page import riley_rows
from labshift.commands.plan.pilot import FEWEST_SITES
from labshift.commands.plan.timed import TimedPlan
from labshift.core.claim import Claim
from labshift.core.errors import counted
from labshift.intake.read import Intake
from labshift.reporting.document import Bullets, Document, Section, ShownTable


def timed_document(plan: TimedPlan, intake: Intake) -> Document:
    sizes, events = plan.sizes(), plan.events
    inputs = {"r2": plan.r2, "parameters": plan.parameters, **events._asdict()}
    caption = "Patients in all, by each of Riley's criteria. Development needs the largest."
    report = Document(
        title="How many patients do I need?",
        subtitle=f"{intake.source}: {counted(plan.parameters, 'candidate parameter')}",
        verdict=list(_verdict(plan, intake)),
        headline=ShownTable("riley", caption, riley_rows(sizes)),
        sections=[Section("Data", [Bullets(intake.account)])],
        appendix=[Section("Methods", list(_methods(plan, len(intake.cohort.sites))))],
        tables={"riley": pd.DataFrame({"criterion": sizes._fields, "patients": sizes, **inputs})},
    )
    return led_by_verdict(report)


def _verdict(plan: TimedPlan, intake: Intake) -> Iterator[Claim]:
    sizes, events = plan.sizes(), plan.events
    needed = max(sizes)
    text = "Riley's minimum for an unpenalised Cox model of {parameters:counted parameter} is "
    text += "{needed:,} patients, with about {events:counted event}."
    expected = math.ceil(needed * events.share)
    yield Claim("riley", text, parameters=plan.parameters, needed=needed, events=expected)
    if needed > (for_model := max(sizes.shrinkage, sizes.optimism)):
        text = "That is to know the overall risk to within 0.05; the coefficients need {needed:,}."
        yield Claim("for_overall_risk", text, needed=for_model)
    if plan.r2_limits is None:
        yield Claim("r2_given", "It takes a Cox-Snell R² of {r2:g}, as given.", r2=plan.r2)
    else:
        lower, upper = plan.r2_limits
        most, least = (max(plan.sizes(r2)) for r2 in plan.r2_limits)
        text = "It takes the pilot's validated Cox-Snell R² of {r2:number 3} as true; over its 95% "
        text += "interval, {lower:number 3} to {upper:number 3}, the size is {least:,} to {most:,}."
        facts = {"lower": lower, "upper": upper, "least": least, "most": most}
        yield Claim("r2_validated", text, r2=plan.r2, **facts)
    text = (
        "The event is '{positive:shortened}', at the pilot's rate of {rate:.3g} for each unit of "
    )
    text += "time and its mean follow-up of {mean_follow_up:.4g}, with risks by {horizon:g}; "
    text += (
        "{left_out:counted row} could not be used." if intake.dropped else "no row was left out."
    )
    facts = {"left_out": intake.dropped, **events._asdict()}
    yield Claim("basis", text, positive=intake.cohort.labels[1], **facts)
    text = "The size makes no allowance for differences between labs, and with --time no designs "
    yield Claim("no_designs", text + "are simulated, so it does not say how many labs are needed.")


def _methods(plan: TimedPlan, sites: int) -> Iterator[str]:
    counting = "Each marker counted as one parameter."
    if plan.categories:
        counting = "A marker counted as one parameter, or as its categories less one."
    yield (
        "The sizes are those of Riley and others (2019) for a time-to-event outcome. They take the "
        f"event rate as constant, at the pilot's events over its total follow-up. {counting}"
    )
    if plan.r2_limits is not None:
        scheme = "leaving out each site" if sites >= FEWEST_SITES else "cross-validation"
        strata = ", stratified by site" if sites > 1 else ""
        yield (
            f"{plan.recipe.describe()} Its risks came from {scheme}. R² was 1 − exp(−LR/n), where "
            f"LR is the likelihood-ratio statistic of a Cox model of those risks{strata}."
        )
