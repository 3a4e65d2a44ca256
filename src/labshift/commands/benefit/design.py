"""The part of a cohort in which the arms can be compared, and its folds."""

from dataclasses import replace

import numpy as np

from labshift.commands.benefit.selection.censoring import (
    Censoring,
    curve_groups,
    followed,
    smaller_arm,
)
from labshift.commands.benefit.selection.diagnostics import balance_p
from labshift.commands.benefit.selection.ranks import blocks_of
from labshift.commands.benefit.selection.trial import LARGE_ARM, Trial, with_both_arms
from labshift.core.arrays import Bools, Ints
from labshift.core.cohort import Cohort
from labshift.core.errors import InputError, counted, listed
from labshift.core.finding import Finding
from labshift.core.outcome import Outcome, TimeToEvent
from labshift.engine.seeds import stream
from labshift.evaluation.splits import Split, splits_of
from labshift.models.folds import assign_folds

DETAILED_MARKERS = 50
"""Only this many markers, the best, are bootstrapped and judged site by site."""
REPEATS = 10
"""A single marker is cheap to refit, so its folds are drawn this many times."""
MOST_CATEGORIES = 100
MOST_SITE_FOLDS = 40

_BEYOND_CHANCE = 1e-6


def randomised_part(cohort: Cohort, event_is_bad: bool) -> tuple[Cohort, Trial, list[Finding]]:
    """The sites that have both arms, with a binary outcome turned so that 1 is the bad one."""
    assert cohort.arm is not None
    kept = with_both_arms(cohort.site, cohort.arm)
    if not kept.any():
        raise InputError(
            "No site has both arms, so the effect of treatment cannot be told from that of the "
            "site. If whole sites were randomised, name their column with --patient, not --site."
        )
    findings = [] if kept.all() else [_one_arm_sites(cohort.take(~kept))]
    arm, cohort = cohort.arm[kept], cohort.take(kept)
    if isinstance(cohort.outcome, TimeToEvent):
        kept = _followed_in_both_arms(cohort.outcome, arm, cohort.site)
        findings += [] if kept.all() else [_short_sites(cohort.take(~kept))]
        arm, cohort = arm[kept], cohort.take(kept)
    case, censoring = cohort.outcome.at()[0], None
    bad = case if event_is_bad else 1 - case
    patient = np.arange(len(cohort)) if cohort.patient is None else cohort.patient
    site = np.unique(cohort.site, return_inverse=True)[1]
    if isinstance(cohort.outcome, TimeToEvent):
        censoring = Censoring.of(cohort.outcome, bad, arm, site)
    else:
        cohort = replace(cohort, outcome=Outcome(bad))
    trial = Trial(bad, arm, site, np.unique(patient, return_inverse=True)[1], censoring)
    _check_size(trial)
    return cohort, trial, findings


def _followed_in_both_arms(outcome: TimeToEvent, arm: Ints, site: Ints) -> Bools:
    """A very small site may lack follow-up by chance, so it is judged with the other small ones."""
    kept = followed(outcome, site) | (smaller_arm(arm, site) < LARGE_ARM)
    group = np.where(kept, curve_groups(arm, site), -1)
    kept &= ~np.isin(group, group[~followed(outcome, 2 * group + arm)])
    if not kept.any():
        longest = min(outcome.time[arm == each].max() for each in (0, 1))
        raise InputError(
            f"The arms cannot be compared at {outcome.horizon:g}: no site follows both of them "
            f"past it. Give an earlier --horizon; one arm's follow-up ends at {longest:g}."
        )
    return kept


def _short_sites(cohort: Cohort) -> Finding:
    names = [f"'{cohort.site_names[code]}'" for code in cohort.sites]
    return Finding(
        "site_lacks_follow_up",
        f"In at least one arm, nobody is followed past the horizon at {counted(len(names), 'site')}"
        f" ({listed(names)}): {counted(len(cohort), 'row')} left out.",
        "An earlier --horizon would keep them.",
    )


def _one_arm_sites(cohort: Cohort) -> Finding:
    names = [f"'{cohort.site_names[code]}'" for code in cohort.sites]
    return Finding(
        "site_lacks_arm",
        f"Only one arm is present at {counted(len(names), 'site')} ({listed(names)}), where the "
        f"arms therefore cannot be compared: {counted(len(cohort), 'row')} left out.",
    )


def _check_size(trial: Trial) -> None:
    for arm, name in enumerate(("untreated", "treated")):
        patients = len(np.unique(trial.patient[(trial.arm == arm) & trial.known]))
        if patients < LARGE_ARM:
            raise InputError(
                f"The {name} arm has {counted(patients, 'patient')} who can be compared with the "
                f"other arm. At least {LARGE_ARM} are needed. Check --treatment and --treated."
                + " Those censored before --horizon do not count."
                * bool(trial.censoring)
            )
    if not np.ptp(trial.bad[trial.known]):
        raise InputError(
            "Every patient at the sites that have both arms has the same outcome, so there is "
            "nothing to compare. Check --outcome and --site."
        )


def check_baseline(cohort: Cohort, trial: Trial, markers_named: bool) -> list[Finding]:
    """Refuse a marker that betrays the arm, unless it was asked for by name."""
    p_values, markers = np.ones(len(cohort.names)), cohort.markers.T
    plain = cohort.numeric & ~np.isnan(markers).any(axis=1)
    for block in blocks_of(np.flatnonzero(plain), len(trial)):
        p_values[block] = balance_p(trial, markers[block], False)
    for column in np.flatnonzero(~plain):
        if len(known := np.flatnonzero(~np.isnan(markers[column]))):
            categorical = cohort.names[column] in cohort.levels
            p_values[column] = balance_p(trial.take(known), markers[column, known], categorical)
    beyond = p_values * len(p_values) < _BEYOND_CHANCE
    unbalanced = [f"'{cohort.names[column]}'" for column in np.flatnonzero(beyond)]
    if not unbalanced:
        return []
    explanation = (
        f"The arms differ in {listed(unbalanced, most=5)} far more than randomisation allows, so "
        "a gain could be false."
    )
    remedy = (
        "Leave out anything measured after randomisation with --exclude. If the share treated "
        "differs between centres or strata, name their column with --site."
    )
    if not markers_named:
        raise InputError(f"{explanation} {remedy} To go on regardless, list the --markers.")
    return [Finding("arms_differ", explanation, remedy, urgent=True)]


def patient_splits(trial: Trial, folds: int, seed: int) -> list[list[Split]]:
    """Several draws of folds. They are balanced by site and arm, and blind to the outcome."""
    strata = trial.stratum if trial.repeats is None else trial.arm
    return [
        splits_of(assign_folds(strata, folds, stream(seed, "folds", repeat), trial.repeats))
        for repeat in range(REPEATS)
    ]
