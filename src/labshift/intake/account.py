"""What was understood, in plain sentences."""

from collections.abc import Iterator, Sequence

import numpy as np

from labshift.core.cohort import Cohort
from labshift.core.errors import counted, listed
from labshift.intake.roles.markers import Markers
from labshift.predictors.about import About


def _some(names: Sequence[str]) -> str:
    """As many names as fill about two lines."""
    fitting = np.searchsorted(np.cumsum([len(name) + 2 for name in names[:40]]), 180)
    return listed(names, most=max(int(fitting), 2))


def describe_rows(cohort: Cohort, source: str, sited: bool) -> str:
    sizes = zip(cohort.site_labels, np.bincount(cohort.site), strict=True)
    sites = listed((f"{name} ({size:,})" for name, size in sizes), most=6)
    patients = ""
    if cohort.patient is not None and (count := cohort.patient_count):
        patients = f" from {counted(count, 'patient')}"
    where = f" at {counted(len(cohort.site_names), 'site')}: {sites}" if sited else ""
    return f"{source}: {counted(len(cohort), 'row')}{patients}{where}."


def describe_arms(cohort: Cohort, treatment: str, arms: tuple[str, str]) -> str:
    treated = int(np.sum(cohort.arm == 1))
    return (
        f"Treatment {treatment}: '{arms[1]}' is treated ({counted(treated, 'row')}) and "
        f"'{arms[0]}' is untreated ({len(cohort) - treated:,})."
    )


def describe_markers(cohort: Cohort, markers: Markers) -> Iterator[str]:
    yield f"{counted(len(cohort.names), 'marker')}: {_some(cohort.names)}."
    if cohort.levels:
        yield f"Read as categories: {_some(list(cohort.levels))}."
    for remark, names in markers.remarks.items():
        yield f"{remark} in {listed(names)}."
    gaps = np.isnan(cohort.markers)
    if gaps.any():
        yield (
            f"Missing: {counted(int(gaps.sum()), 'value')} ({gaps.mean():.1%}), "
            f"in {counted(int(gaps.any(axis=0).sum()), 'marker')}."
        )
    for reason, names in markers.left_out.items():
        yield f"Left out of the markers: {listed(names)} ({reason})."


def describe_predictors(predictors: Sequence[About]) -> Iterator[str]:
    for value, title in ("risk", "Predicted risks"), ("score", "Scores"):
        if names := [one.name for one in predictors if one.value == value and not one.has_markers]:
            yield f"{title}: {listed(names)}."
    yield from (one.description for one in predictors if one.has_markers)
