"""What the reader of a forecast should know about what it rests on."""

from collections.abc import Iterator, Sequence

from labshift.commands.forecast.subject import Subject
from labshift.core.cohort import Cohort
from labshift.core.finding import Finding
from labshift.evaluation.notes import model_findings
from labshift.evaluation.schemes import Evaluated
from labshift.intake.checks.cautions import data_findings
from labshift.intake.outline import check_cohort


def findings(
    cohort: Cohort,
    lead: Subject,
    models: Sequence[Evaluated],
    prevalence_given: bool,
    trained: bool,
) -> Iterator[Finding]:
    if not lead.markers.continuous.any():
        yield Finding(
            "no_continuous_markers",
            "No marker is continuous, so there is nothing to shift and the stress curve is flat. "
            "That does not show that labs would code these markers alike.",
            urgent=len(cohort.sites) == 1,
        )
    elif lead.harmonised:
        yield Finding(
            "uses_site_markers",
            "Harmonising uses the new lab's markers, though never its "
            "outcomes. It removes an offset, so the stress curve is drawn flat. It removes real "
            "differences in prevalence too, which neither the curve nor a restated prevalence "
            "shows.",
            urgent=len(cohort.sites) == 1 or prevalence_given,
        )
    for model in models:
        yield from model_findings(model)
    yield from data_findings(cohort, check_cohort(cohort), trained)
