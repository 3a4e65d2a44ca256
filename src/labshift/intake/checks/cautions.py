"""What the reader of any result should know about the cohort behind it."""

from collections.abc import Iterator

import numpy as np

from labshift.core.cohort import Cohort
from labshift.core.errors import counted
from labshift.core.finding import Finding
from labshift.intake.outline import Check

FEW_EVENTS = 50

_ABOUT_SITES = frozenset({"one_class_site", "small_site"})
_ABOUT_MARKERS = frozenset(
    {"missing_at_site", "constant_at_site", "category_at_one_site", "far_shift", "duplicate_rows"}
)


def data_findings(cohort: Cohort, check: Check, trained: bool) -> Iterator[Finding]:
    codes, apart = _ABOUT_SITES, ""
    if trained:
        codes |= _ABOUT_MARKERS
        apart = f"No model was tested on a {cohort.unit} that it had trained on. "
    yield from (finding for finding in check.findings if finding.code in codes)
    rarer = int(np.bincount(cohort.events.at()[0][cohort.events.known()], minlength=2).min())
    yield from few_events(rarer)
    if cohort.patient is not None:
        visits = np.unique(np.column_stack([cohort.patient, cohort.site]), axis=0)
        if shared := int((np.bincount(visits[:, 0]) > 1).sum()):
            yield Finding(
                "patients_at_several_sites",
                f"More than one site has rows for {counted(shared, cohort.unit)}. {apart}"
                "Pooled intervals take the sites as independent, so they may be too narrow.",
            )


def few_events(rarer: int) -> Iterator[Finding]:
    if rarer < FEW_EVENTS:
        yield Finding(
            "few_events",
            f"The rarer outcome has only {counted(rarer, 'row')}, so every figure is rough.",
            "Go by the intervals, not the estimates.",
        )
