"""Which rows share a patient, and which columns would tell who the patients are."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from labshift.core.arrays import Floats, Ints
from labshift.core.cohort import Cohort
from labshift.core.errors import InputError, counted, listed
from labshift.core.finding import Finding
from labshift.core.names import name_key
from labshift.intake.cells.kinds import ID_NAME, PATIENT_NAME, is_a_count_of_rows
from labshift.intake.cells.labels import Labels
from labshift.intake.cells.missing import BLANKS
from labshift.intake.roles.exact_copies import FEW_VALUES, repeated_rows
from labshift.intake.roles.icc import are_strangers
from labshift.intake.roles.markers import Markers
from labshift.intake.roles.near_copies import (
    compared_columns,
    near_copies,
    profiles_of,
    sums,
    united,
)
from labshift.intake.roles.repeats import Candidate, at_sites, find_repeats, ordered_codes
from labshift.intake.roles.rows import Rows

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
    """Group the rows by `--patient`, or else by what evidently belongs together.

    `inferred` says that the patient column was found in another table, and not named by the user.
    """
    column = rows.role.get("patient")
    if column is not None:
        name = markers.table.names[column]
        labels = Labels.read(markers.table.text(column), BLANKS | rows.missing.own(name))
        by: Candidate | None = Candidate(name, labels, known=True)
    elif (cohort.events.event < 0).all():
        return Patients(cohort)  # risks are predicted row by row
    else:
        by, inferred = find_repeats(markers, cohort, list(rows.role.values())), True
    if by is None:
        cohort = _without_identifiers(rows, markers, cohort, None)
        return _with_copies(Patients(cohort, findings=tuple(_repeated_ids(markers, cohort))))
    ids, same, account = ordered_codes(by.labels), f"'{by.name}'", []
    same = f"part of {same}" if by.part else same
    if column is None:
        account.append(
            f"Rows with the same {same} are far more alike than chance allows, so they share a "
            "fold. To have them counted as patients, name the column of IDs with --patient."
        )
    if len(cohort.site_names) > 1 and are_strangers(cohort, ids, cohort.site):
        ids = at_sites(ids, cohort.site)
        account.append(
            f"The same {same} at different sites is taken for different people, since those "
            "rows are no more alike than any others."
        )
    cohort = replace(cohort, patient=_numbered(ids), inferred=inferred)
    cohort = _without_identifiers(rows, markers, cohort, by.name)
    keys = np.array([*map(name_key, by.labels.names), ""], object)[by.labels.codes]
    patients = Patients(cohort, None if by.part else by.name, tuple(keys), tuple(account))
    return _with_copies(patients) if inferred else patients


def _numbered(ids: Ints) -> Ints:
    """Patients numbered as they first appear. A row without an ID is a patient of its own."""
    patient = pd.factorize(np.where(ids >= 0, ids, np.nan))[0]
    patient[ids < 0] = patient.max() + 1 + np.arange((ids < 0).sum())
    return patient


def _with_copies(patients: Patients) -> Patients:
    cohort = patients.cohort
    values = cohort.markers[:, compared_columns(cohort.markers)]
    before = cohort.patients
    near = near_copies(sums(before, profiles_of(values, cohort.site)))
    group = united(near[before], repeated_rows(values))
    # Repeated rows are often told apart by a code, such as the replicate's number.
    rich = (np.diff(np.sort(values, axis=0), axis=0) > 0).sum(axis=0) >= FEW_VALUES
    if rich.any() and not rich.all():
        group = united(group, repeated_rows(values[:, rich]))
    if group.max() == before.max():
        return patients
    linked = np.bincount(group)[group] > np.bincount(before)[before]
    sentence = (
        f"{linked.sum():,} rows have near copies, as replicates do (rows "
        f"{listed(cohort.rows[linked], most=6)}). They form "
        f"{counted(len(np.unique(group[linked])), 'group')}, and a group's rows share a fold. "
        "If a column says whose they are, give it as --patient."
    )
    cohort = replace(cohort, patient=group, inferred=True)
    return replace(patients, cohort=cohort, account=(*patients.account, sentence))


def _without_identifiers(rows: Rows, markers: Markers, cohort: Cohort, by: str | None) -> Cohort:
    """A model stores its categories by name, and their effects give away each one's outcome."""
    if rows.second or markers.borrowed:
        return cohort
    patient = cohort.patients
    first = np.unique(patient, return_index=True)[1]
    for j, name in enumerate(cohort.names):
        values = cohort.markers[:, j]
        if name in cohort.levels:
            count = len(cohort.levels[name])
            identifies = name == by or _names_patients(count, values, patient, len(first))
        elif name in markers.named or by is None:
            continue
        else:
            constant = np.array_equal(values, values[first][patient])
            counts = constant and is_a_count_of_rows(values[first], cohort.site[first])
            identifies = name == by or counts
        if identifies and name in markers.named:
            raise InputError(
                f"The column '{name}' identifies patients, so it cannot be a marker: a saved model "
                "or a report would give them away. Take it out of --markers, --clinical and "
                "--categorical, or merge its values into fewer categories."
            )
        if identifies:
            markers.withdraw(name, IDENTIFIES)
    if not markers.names:
        raise markers.none_left(rows.source)
    return cohort.select(tuple(markers.names)) if len(markers.names) < len(cohort.names) else cohort


def _names_patients(count: int, values: Floats, patient: Ints, patients: int) -> bool:
    """Whether most categories belong to one patient each."""
    if count <= 10 and not count == patients > 3:
        return False
    known = ~np.isnan(values)
    pairs = np.unique(values[known].astype(np.int64) * patients + patient[known])
    holders = np.bincount(pairs // patients)
    return bool((holders == 1).sum() > len(np.unique(patient[known])) / 3)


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
