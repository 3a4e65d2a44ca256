"""What is to be validated, and on which rows."""

from dataclasses import replace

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
        count = len(np.unique(patients(cohort)[cohort.events.event == label]))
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


def patients(cohort: Cohort) -> Ints:
    """Each row's patient. Without IDs, every row is a patient of its own."""
    return np.arange(len(cohort)) if cohort.patient is None else cohort.patient


def joined(development: Cohort, external: Cohort) -> Cohort:
    """Both cohorts' rows. The second one's sites and patients are new, whatever they are named."""
    both = (development, external)
    known, new = patients(development), patients(external)
    identified = any(part.patient is not None for part in both)
    taken = set(development.site_names)
    names = (f"{name} (external)" if name in taken else name for name in external.site_names)
    own = np.concatenate([development.own_site, external.own_site + development.own_site.max() + 1])
    return replace(
        external,  # Its categories start with the development cohort's.
        markers=np.vstack([part.markers for part in both]),
        outcome=development.outcome.joined(external.outcome),
        site=np.concatenate([development.site, external.site + len(development.site_names)]),
        site_names=(*development.site_names, *names),
        rows=np.concatenate([part.rows for part in both]),
        patient=np.concatenate([known, new + known.max() + 1]) if identified else None,
        inferred=development.inferred or external.inferred,
        unmerged=own if any(part.unmerged is not None for part in both) else None,
    )
