"""The report of a plan that gives Riley's minimum size, and simulates no designs."""

import math
from collections.abc import Iterator

from labshift.commands.next_step import led_by_verdict
from labshift.commands.plan.page import riley_rows
from labshift.core.claim import Claim
from labshift.core.cohort import Cohort
from labshift.core.errors import counted
from labshift.intake.read import Intake
from labshift.reporting.claims import say
from labshift.reporting.document import Bullets, Document, Section, ShownTable
from labshift.simulation.planning.development import Minimum
from labshift.simulation.planning.pilot import FEWEST_SITES
from labshift.training.recipe import Recipe


def minimum_document(minimum: Minimum, intake: Intake, recipe: Recipe) -> Document:
    caption = "Patients in all, by each of Riley's criteria. Development needs the largest."
    report = Document(
        title="How many patients do I need?",
        subtitle=f"{intake.source}: {counted(minimum.parameters, 'candidate parameter')}",
        verdict=list(_verdict(minimum, intake)),
        headline=ShownTable("riley", caption, riley_rows(minimum.sizes())),
        sections=[Section("Data", [Bullets(intake.account)])],
        appendix=[Section("Methods", list(_methods(minimum, intake.cohort, recipe)))],
        tables={"riley": minimum.table()},
    )
    return led_by_verdict(report)


def _verdict(minimum: Minimum, intake: Intake) -> Iterator[Claim]:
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


def _methods(minimum: Minimum, cohort: Cohort, recipe: Recipe) -> Iterator[str]:
    counting = "Each marker counted as one parameter."
    if minimum.categories:
        counting = "A marker counted as one parameter, or as its categories less one."
    yield f"{say(f'{cohort.family}/plan.criteria')} {counting}"
    if minimum.r2_limits is not None:
        sites = len(cohort.sites)
        scheme = "leaving out each site" if sites >= FEWEST_SITES else "cross-validation"
        r2 = say(f"{cohort.family}/plan.r2", sites=sites)
        yield f"{recipe.describe()} Its risks came from {scheme}. {r2}"
