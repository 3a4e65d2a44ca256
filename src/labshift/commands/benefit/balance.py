"""Markers that differ between the arms, as only those measured after randomisation can."""

import shlex
from collections.abc import Sequence

import numpy as np

from labshift.core.arrays import Floats
from labshift.core.cohort import Cohort
from labshift.core.errors import InputError
from labshift.core.finding import Finding
from labshift.core.names import quoted, split_typed
from labshift.core.reading import Reading
from labshift.evaluation.treatment.diagnostics import balance_p
from labshift.evaluation.treatment.ranks import blocks_of
from labshift.evaluation.treatment.trial import Trial

_BEYOND_CHANCE = 1e-6


def check_baseline(cohort: Cohort, trial: Trial, reading: Reading) -> list[Finding]:
    """Refuse a marker that betrays the arm, unless it was asked for by name."""
    p_values = _least_p(cohort, trial)
    beyond = np.flatnonzero(p_values * len(p_values) < _BEYOND_CHANCE)
    if not (names := [cohort.names[column] for column in beyond]):
        return []
    explanation = (
        f"The arms differ in {quoted(names, most=5)} far more than randomisation allows, so a gain "
        "could be false."
    )
    strata = (
        "If the share treated differs between centres or strata, name their column with --site."
    )
    if reading.markers is not None:
        remedy = f"Take anything measured after randomisation out of --markers. {strata}"
        return [Finding("arms_differ", explanation, remedy, urgent=True)]
    raise InputError(
        f"{explanation} Leave out anything measured after randomisation, with --exclude "
        f"{_to_exclude(names, reading)}. {strata} To go on regardless, list the --markers."
    )


def _to_exclude(names: Sequence[str], reading: Reading) -> str:
    return shlex.quote(",".join([*split_typed(reading.exclude, lambda _: False), *names]))


def _least_p(cohort: Cohort, trial: Trial) -> Floats:
    """A treatment may move a marker's level or its spread, or decide whether it is measured."""
    p_values, markers = np.ones((3, len(cohort.names))), cohort.markers.T
    gaps = np.isnan(markers)
    plain = cohort.numeric & ~gaps.any(axis=1)
    for block in blocks_of(np.flatnonzero(plain), len(trial)):
        p_values[:2, block] = _level_and_spread(trial, markers[block])
    for block in blocks_of(np.flatnonzero(gaps.any(axis=1)), len(trial)):
        p_values[2, block] = balance_p(trial, gaps[block].astype(float), False)
    for column in np.flatnonzero(~plain & ~gaps.all(axis=1)):
        known = np.flatnonzero(~gaps[column])
        if cohort.names[column] in cohort.levels:
            p_values[0, column] = balance_p(trial.take(known), markers[column, known], True)
        else:
            p_values[:2, column] = _level_and_spread(trial.take(known), markers[column, known])
    return p_values.min(axis=0)


def _level_and_spread(trial: Trial, values: Floats) -> tuple[Floats, Floats]:
    """The spread is the distance from the median, as in the test of Fligner and Killeen."""
    distances = np.abs(values - np.median(values, axis=-1, keepdims=True))
    return balance_p(trial, values, False), balance_p(trial, distances, False)
