"""What is to be validated, and on which rows."""

import numpy as np

from labshift.core.arrays import Ints
from labshift.core.cohort import Cohort
from labshift.core.errors import InputError, counted
from labshift.metrics.scoring import Scoring

FEWEST_IN_CLASS = 3
MOST_SITES = 1_000


def check_trainable(cohort: Cohort) -> None:
    """Refuse a cohort that cannot be cross-validated."""
    for label in Scoring.of(cohort).taught_by:
        name = cohort.labels[label]
        count = len(np.unique(cohort.patients[cohort.events.event == label]))
        if count < FEWEST_IN_CLASS:
            raise InputError(
                f"The outcome is '{name}' for only {counted(count, cohort.unit)}. Cross-validation "
                f"needs at least {FEWEST_IN_CLASS} of each outcome, and far more to say much."
            )


def check_sites(cohort: Cohort) -> None:
    if len(cohort.sites) > MOST_SITES:
        raise InputError(
            f"There are {len(cohort.sites):,} sites, and the limit is {MOST_SITES:,}. Check that "
            "--site names the right column, or group the sites by region."
        )


joined = Cohort.joined  # OLD


def patients(cohort: Cohort) -> Ints:  # OLD
    return cohort.patients
