"""Which rows train a model and which test it. A patient is never on both sides."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from labshift.core.arrays import Bools, Ints
from labshift.core.cohort import Cohort
from labshift.core.errors import InputError, counted, listed
from labshift.engine.seeds import stream
from labshift.estimators.folds import assign_folds
from labshift.metrics.sample import Predicted
from labshift.metrics.scoring import Scoring

_MOST_TRAINING_LOST = 0.2

FEWEST_IN_CLASS = 3
MOST_SITES = 1_000


@dataclass(frozen=True, eq=False)
class Split:
    """Positions of rows. `key` names the split in seeds, and `label` to the user.

    `site` is the site left out, if there is just one.
    """

    key: str
    train: Ints
    test: Ints
    site: int | None = None
    label: str = ""

    def __str__(self) -> str:
        return self.label or self.key


@dataclass(frozen=True, eq=False)
class Folds:
    """Splits that between them test each row once, with the `number` of each row's split."""

    splits: Sequence[Split]
    number: Ints

    @classmethod
    def of(cls, splits: Sequence[Split]) -> "Folds":
        number = np.empty(sum(len(split.test) for split in splits), np.int64)
        for place, split in enumerate(splits):
            number[split.test] = place
        return cls(splits, number)

    @cached_property
    def training(self) -> Bools:
        """Rows by splits: whether the row trains that split's model."""
        masks = np.zeros((len(self.number), len(self.splits)), bool)
        for place, split in enumerate(self.splits):
            masks[split.train, place] = True
        return masks

    def among(self, rows: Ints) -> tuple[Ints, Bools]:
        """`number` and `training` for these rows, and only the splits that test any of them."""
        kept, number = np.unique(self.number[rows], return_inverse=True)
        return number, self.training[np.ix_(rows, kept)]


def splits_of(fold: Ints) -> list[Split]:
    """Leave out each fold in turn."""
    return [
        Split(f"fold {k + 1}", np.flatnonzero(fold != k), np.flatnonzero(fold == k))
        for k in range(fold.max() + 1)
    ]


def fold_splits(cohort: Cohort, folds: int, seed: int) -> list[Split]:
    """Cross-validation, stratified by outcome and site. Sets and confounded batches stay whole.

    Training sets are trimmed so that all have the same size and prevalence. Otherwise a fold
    with one case more gets a lower intercept, and the pooled AUC of noise falls below 0.5.
    Matched sets have no intercept, and are not trimmed.
    """
    rng = stream(seed, "folds")
    # Dealing all controls before any case keeps the classes even over folds, however many sites.
    classes = cohort.outcome.strata()
    order = np.lexsort((cohort.site, classes))
    strata = classes * (cohort.site.max() + 1) + cohort.site
    blocks = cohort.blocks
    together = cohort.patient if blocks is None else blocks
    fold = np.empty(len(cohort), np.int64)
    fold[order] = assign_folds(
        strata[order], folds, rng, None if together is None else together[order]
    )
    numbers = range(fold.max() + 1)
    trains: list[list[Ints]] = [[] for _ in numbers]
    # A patient may have samples in the batches or sets of two folds.
    others = [
        fold != k if blocks is None else ~np.isin(cohort.patients, cohort.patients[fold == k])
        for k in numbers
    ]
    for label in np.unique(classes):
        pools = [np.flatnonzero((classes == label) & rows) for rows in others]
        size = min((len(rows) for rows in pools if len(rows)), default=0)
        for kept, rows in zip(trains, pools, strict=True):
            kept.append(rng.permutation(rows)[:size] if cohort.matched is None else rows)
    return [
        Split(f"fold {k + 1}", np.sort(np.concatenate(trains[k])), np.flatnonzero(fold == k))
        for k in numbers
    ]


def local_folds(site: Predicted, count: int, rng: np.random.Generator, batch: Ints | None) -> Ints:
    """Within one site, by any `batch` or else by patient. Stratified folds would tell each fold
    its own prevalence."""
    together = site.patient if batch is None else batch
    return assign_folds(site.outcome, count, rng, together, stratify=False)


def site_splits(cohort: Cohort, seed: int, most: int | None = None) -> list[Split]:
    """Leave out each site in turn, or past `most` sites several at a time. No outcome is read."""
    group, several = cohort.site, most is not None and len(cohort.sites) > most
    if most and several:
        strata = np.zeros(len(cohort)) if cohort.arm is None else cohort.arm
        group = assign_folds(strata, most, stream(seed, "site folds"), cohort.site)
    splits = []
    for code in np.unique(group).tolist():
        site = None if several else code
        label = (
            f"without {listed(cohort.site_names[k] for k in np.unique(cohort.site[group == code]))}"
        )
        parts = _without(cohort, group == code, stream(seed, "shared patients", code))
        splits += [
            Split(f"site {code}" + "+" * number, train, test, site, label)
            for number, (train, test) in enumerate(parts)
        ]
    return splits


def _without(cohort: Cohort, held: Bools, rng: np.random.Generator) -> Iterator[tuple[Ints, Ints]]:
    """Patients of the site leave the training rows too, wherever else they were measured.

    When labs measured the same patients, that would leave little to train on. The site's
    patients are then left out a few at a time.
    """
    test, others, patient = np.flatnonzero(held), np.flatnonzero(~held), cohort.patient
    if patient is None or not len(others):
        yield others, test
        return
    lost = np.isin(patient[others], patient[test]).mean()
    count = max(1, math.ceil(lost / _MOST_TRAINING_LOST))
    together = patient if cohort.matched is None else cohort.matched
    part = assign_folds(np.zeros(len(test)), count, rng, together[test], stratify=False)
    for number in np.unique(part):
        rows = test[part == number]
        yield others[~np.isin(patient[others], patient[rows])], rows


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
