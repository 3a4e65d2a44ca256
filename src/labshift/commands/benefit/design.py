"""The part of a cohort in which the arms can be compared, and its folds."""

from dataclasses import replace

import numpy as np

from labshift.core.arrays import Bools, Ints
from labshift.core.cohort import Cohort
from labshift.core.errors import InputError, counted, listed
from labshift.core.finding import Finding
from labshift.engine.seeds import stream
from labshift.estimators.folds import assign_folds
from labshift.evaluation.splits import Split, splits_of
from labshift.evaluation.treatment.censoring import (
    Censoring,
    curve_groups,
    followed,
    smaller_arm,
)
from labshift.evaluation.treatment.trial import LARGE_ARM, Trial, with_both_arms
from labshift.outcomes.binary.outcome import Binary
from labshift.outcomes.survival.outcome import TimeToEvent

DETAILED_MARKERS = 50
"""Only this many markers, the best, are bootstrapped and judged site by site."""
REPEATS = 10
"""A single marker is cheap to refit, so its folds are drawn this many times."""
MOST_CATEGORIES = 100
MOST_SITE_FOLDS = 40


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
    case, censoring = cohort.events.at()[0], None
    bad = case if event_is_bad else 1 - case
    patient = np.arange(len(cohort)) if cohort.patient is None else cohort.patient
    site = np.unique(cohort.site, return_inverse=True)[1]
    if isinstance(cohort.outcome, TimeToEvent):
        censoring = Censoring.of(cohort, bad, arm, site)
    else:
        cohort = replace(cohort, outcome=Binary(bad))
    trial = Trial(bad, arm, site, np.unique(patient, return_inverse=True)[1], censoring)
    _check_size(trial, cohort.unit)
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
            f"to it. Give an earlier --horizon; one arm's follow-up ends at {longest:g}."
        )
    return kept


def _short_sites(cohort: Cohort) -> Finding:
    names = [f"'{cohort.site_names[code]}'" for code in cohort.sites]
    return Finding(
        "site_lacks_follow_up",
        f"In at least one arm, nobody is followed to the horizon at {counted(len(names), 'site')}"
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


def _check_size(trial: Trial, unit: str) -> None:
    for arm, name in enumerate(("untreated", "treated")):
        patients = len(np.unique(trial.patient[(trial.arm == arm) & trial.known]))
        if patients < LARGE_ARM:
            raise InputError(
                f"The {name} arm has {counted(patients, unit)} who can be compared with the "
                f"other arm. At least {LARGE_ARM} are needed. Check --treatment and --treated."
                + " Those censored before --horizon do not count."
                * bool(trial.censoring)
            )
    if not np.ptp(trial.bad[trial.known]):
        raise InputError(
            "Every patient at the sites that have both arms has the same outcome, so there is "
            "nothing to compare. Check --outcome and --site."
        )


def patient_splits(trial: Trial, folds: int, seed: int) -> list[list[Split]]:
    """Several draws of folds. They are balanced by site and arm, and blind to the outcome."""
    strata = trial.stratum if trial.repeats is None else trial.arm
    return [
        splits_of(assign_folds(strata, folds, stream(seed, "folds", repeat), trial.repeats))
        for repeat in range(REPEATS)
    ]
