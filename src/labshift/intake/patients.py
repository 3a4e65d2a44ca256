"""Which rows share a patient, and which columns would tell who the patients are."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from labshift.core.arrays import Floats, Ints
from labshift.core.cohort import Cohort
from labshift.core.errors import InputError
from labshift.core.finding import Finding
from labshift.core.names import name_key
from labshift.intake.kinds import ID_NAME, PATIENT_NAME, is_a_count_of_rows
from labshift.intake.labels import Labels
from labshift.intake.likeness import Profile, are_strangers
from labshift.intake.markers import Markers
from labshift.intake.missing import BLANKS
from labshift.intake.repeats import Repeats, at_sites, find_repeats, ordered_codes
from labshift.intake.rows import Rows

IDENTIFIES = "it identifies patients"


@dataclass(frozen=True, eq=False)
class Patients:
    """A cohort with its patients settled.

    Attributes:
        column: The column of patient IDs, whether named or found.
        keys: Each row's ID in the form in which IDs are compared, or empty text.
    """

    cohort: Cohort
    column: str | None = None
    keys: tuple[str, ...] = ()
    account: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()


def settle_patients(
    rows: Rows, markers: Markers, cohort: Cohort, inferred: bool = False
) -> Patients:
    """Group the rows by `--patient`, or else by the column that evidently does its job."""
    column, found, account = rows.role.get("patient"), None, []
    if column is None and (cohort.outcome.event < 0).all():
        return Patients(cohort)  # risks are predicted row by row
    profile = Profile.of(cohort.markers, cohort.outcome.event, cohort.site)
    if column is None:
        found = find_repeats(markers, cohort, profile, list(rows.role.values()))
        if found is None:
            cohort = _without_identifiers(rows, markers, cohort, None)
            return Patients(cohort, findings=tuple(_repeated_ids(markers, cohort)))
        column = found.by.column
    name = markers.table.names[column] or f"column {column + 1}"
    parts = found.by.parts if found else None
    labels = parts or Labels.read(markers.table.text(column), BLANKS | rows.missing.own(name))
    ids = found.by.codes if found else ordered_codes(labels)
    same = f"part of '{name}'" if parts else f"'{name}'"
    if found:
        account.append(
            f"Rows with the same {same} are far more alike than chance allows, so they are taken "
            "for one patient's and share a fold. If another column names the patients, give "
            "--patient."
        )
    if are_strangers(profile, ids, cohort.site):
        ids = at_sites(ids, cohort.site)
        account.append(
            f"The same {same} at different sites is taken for different people, since those "
            "rows are no more alike than any others."
        )
    cohort = replace(cohort, patient=_numbered(ids), inferred=inferred or found is not None)
    cohort = _without_identifiers(rows, markers, cohort, found)
    if name in cohort.names:  # a baseline measurement, which strangers may share too
        return Patients(cohort, account=tuple(account))
    keys = np.array([*map(name_key, labels.names), ""], object)[labels.codes]
    return Patients(cohort, None if parts else name, tuple(keys), tuple(account))


def _numbered(ids: Ints) -> Ints:
    """Patients numbered as they first appear. A row without an ID is a patient of its own."""
    patient = pd.factorize(np.where(ids >= 0, ids, np.nan))[0]
    patient[ids < 0] = patient.max() + 1 + np.arange((ids < 0).sum())
    return patient


def _without_identifiers(
    rows: Rows, markers: Markers, cohort: Cohort, found: Repeats | None
) -> Cohort:
    """A model stores its categories by name, and their effects give away each one's outcome."""
    if rows.second or markers.borrowed:
        return cohort
    patient = np.arange(len(cohort)) if cohort.patient is None else cohort.patient
    first = np.unique(patient, return_index=True)[1]
    gone = set()
    for j, name in enumerate(cohort.names):
        values, chosen = cohort.markers[:, j], found is not None and found.by.marker == j
        if name in cohort.levels:
            count = len(cohort.levels[name])
            identifies = chosen or _names_patients(count, values, patient, len(first))
        elif name in markers.named or cohort.patient is None:
            continue
        elif found and chosen:
            identifies = _is_a_code(values, found)
        else:
            constant = np.array_equal(values, values[first][patient])
            identifies = constant and is_a_count_of_rows(values[first], cohort.site[first])
        if identifies and name in markers.named:
            raise InputError(
                f"The column '{name}' identifies patients, so it cannot be a marker: a saved model "
                "or a report would give them away. Take it out of --markers, --clinical and "
                "--categorical, or merge its values into fewer categories."
            )
        if identifies:
            gone.add(name)
            markers.withdraw(name, IDENTIFIES)
    if not markers.names:
        raise markers.none_left(rows.source)
    return cohort.select(tuple(markers.names)) if gone else cohort


def _names_patients(count: int, values: Floats, patient: Ints, patients: int) -> bool:
    """Whether most categories belong to one patient each."""
    if count <= 10 and not count == patients > 3:
        return False
    known = ~np.isnan(values)
    pairs = np.unique(values[known].astype(np.int64) * patients + patient[known])
    holders = np.bincount(pairs // patients)
    return bool((holders == 1).sum() > len(np.unique(patient[known])) / 3)


def _is_a_code(values: Floats, found: Repeats) -> bool:
    """Whether the numbers that mark patients are their IDs, and not an age or a weight."""
    distinct = np.unique(values[~np.isnan(values)])
    if (distinct % 1 > 0).any() or found.markers.within > 0.99:  # in copied rows all values repeat
        return False
    counted = np.ptp(distinct) < 1.25 * len(distinct) and not 1 < distinct[0] < 100
    return bool(counted or distinct[0] >= 1000 or found.outcome.within > 0.999)


def _repeated_ids(markers: Markers, cohort: Cohort) -> Iterator[Finding]:
    """Identifiers that repeat within a site, though their rows are not evidently alike."""
    for column in markers.identifiers:
        name = markers.table.names[column]
        if not ID_NAME.fullmatch(name):
            continue
        ids = at_sites(Labels.read(markers.table.text(column), BLANKS).codes, cohort.site)
        known, distinct = int((ids >= 0).sum()), len(np.unique(ids[ids >= 0]))
        if known > distinct:
            yield Finding(
                "repeated_ids",
                f"'{name}' looks like an identifier, and has {distinct:,} values in {known:,} "
                "rows. Rows of one patient in different folds flatter a model.",
                f"If it identifies patients, give --patient {name}.",
                urgent=bool(PATIENT_NAME.search(name)),
            )
