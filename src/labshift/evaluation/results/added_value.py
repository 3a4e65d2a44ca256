"""Whether the markers add information to the clinical covariates.

Few markers are tested as a block in one regression. Many are first made into one score. Ordinary
cross-validation will not do for that: each fold trains the model of every other, so two rows that
happen to look alike flatter each other, and a test of the scores is too often significant. Here the
folds are put in order, and each is scored by a lasso of the earlier ones alone. No outcome then
shapes its own fold's score or an earlier one, and the usual test holds. The early folds have little
to learn from, so one good marker among hundreds is sought by a second test, of the strongest.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from labshift.core.arrays import Bools, Floats, Ints
from labshift.core.cohort import Cohort
from labshift.engine.seeds import stream
from labshift.engine.workers import Stage, Workers
from labshift.evaluation.risks import FitRecord, fit_split
from labshift.evaluation.splits import Split
from labshift.preprocessing.preparation import Preparation
from labshift.stats.estimate import centred
from labshift.stats.newton import within
from labshift.training.inference import Inference, by_patient
from labshift.training.learning import Learning
from labshift.training.recipe import Recipe
from labshift.training.registry import make_model
from labshift.training.trained import imputed, train

LIKELIHOOD_RATIO, ROBUST_SCORE, POOLED_WALD = "likelihood ratio", "robust score", "pooled Wald"
ROBUST_WALD, F_TEST = "robust Wald", "F"
ALL_MARKERS, HELD_OUT_SCORE, STRONGEST = "markers", "held-out score", "strongest marker"
FOLDS = 10

_FEWEST_TOGETHER = 20  # A site's share of a fold is a stratum, which costs one patient's worth.
_EVENTS_NEEDED = 4
_HELD = 1e6
_SPENT = 1e-7  # A column with no more of its length left repeats others.


class AddedValue(NamedTuple):
    """A chi-square on `df`, by this `test`, or else an F on `df` and `denominator_df`.

    It is `of` all the markers, or else of the more significant of their held-out score and their
    strongest. `p` then allows for that choice.
    """

    statistic: float
    df: int
    p: float
    test: str
    of: str
    denominator_df: float = np.nan


def added_value(
    recipes: Sequence[Recipe], cohort: Cohort, seed: int, workers: Workers | None = None
) -> pd.DataFrame:
    """A row for each model with clinical covariates. Those that transform alike share a test."""
    tested = [recipe for recipe in recipes if recipe.clinical]
    found = {
        transform: markers_tested(recipe, cohort, seed, workers)
        for transform, recipe in {recipe.transform: recipe for recipe in tested}.items()
    }
    rows = [(recipe.name, *found[recipe.transform]) for recipe in tested]
    return pd.DataFrame(rows, columns=["model", *AddedValue._fields])


def markers_tested(
    recipe: Recipe, cohort: Cohort, seed: int, workers: Workers | None = None
) -> AddedValue:
    """The markers are prepared as the recipe says. Its estimator plays no part."""
    plain = replace(
        recipe,
        estimator=make_model(Learning.of(recipe).PLAIN),
        site_intercepts=False if recipe.site_intercepts is False else None,
        tune_by_site=False,
        max_markers=None,
    )
    if (block := _block_test(plain, cohort, seed)) and not np.isnan(block[0].p):
        return block[0]
    both = _of_held_out_score(plain, cohort, seed, workers), _of_strongest(plain, cohort, seed)
    better = min(both, key=lambda found: (np.isnan(found.p), found.p))
    return better._replace(p=float(np.minimum(2 * better.p, 1)))


def _of_held_out_score(
    plain: Recipe, cohort: Cohort, seed: int, workers: Workers | None
) -> AddedValue:
    """One-sided, since a score that points the wrong way is no evidence."""
    fold, strata = _ordered_folds(cohort, plain.stratified, seed)
    score = _held_out_score(plain, cohort, fold, seed, workers)
    in_folds = replace(plain, site_intercepts=None), replace(cohort, unmerged=strata)
    found, sign = _column_test(*in_folds, score, seed)
    p = found.p / 2 if sign > 0 else 1 - found.p / 2 if sign else 1.0
    return found._replace(p=p, of=HELD_OUT_SCORE)


def _of_strongest(plain: Recipe, cohort: Cohort, seed: int) -> AddedValue:
    """With Bonferroni's correction. Ranks keep a skewed marker's test true far into its tail."""
    preparation, adjusted = Preparation.learn_and_adjust(plain, cohort)
    design, strata = preparation.encoded(adjusted, True), cohort.own_site * plain.stratified
    clinical, offered = _columns(plain, preparation)
    ranks = scipy.stats.rankdata(design[:, offered], axis=0)
    excess = Learning.of(cohort).null_residuals(cohort)
    if cohort.weight is not None:
        excess = cohort.weight * centred(excess, cohort.weight, None)
    left = _beyond(ranks, design[:, clinical], strata)
    strength = np.linalg.norm(np.atleast_2d(excess.T @ left), axis=0)
    strength /= np.maximum(np.linalg.norm(left, axis=0), _SPENT)
    strongest = ranks[:, strength.argmax()]
    found, _ = _column_test(plain, cohort, strongest, seed)
    if found.test not in (LIKELIHOOD_RATIO, F_TEST) and cohort.patient is not None:
        # Of many sandwich variances, some are far too small by chance.
        unclustered, _ = _column_test(plain, replace(cohort, patient=None), strongest, seed)
        found = found._replace(p=np.maximum(found.p, unclustered.p))
    return found._replace(p=found.p * offered.sum(), of=STRONGEST)


def _column_test(
    plain: Recipe, cohort: Cohort, column: Floats, seed: int
) -> tuple[AddedValue, float]:
    """As `_block_test`, with one column in place of the markers."""
    clinical, name = cohort.select(plain.clinical), " ".join(["besides", *plain.clinical])
    markers, names = np.column_stack([clinical.markers, column]), (*clinical.names, name)
    found = _block_test(
        plain.clinical_only(), replace(clinical, markers=markers, names=names), seed
    )
    assert found is not None
    return found


def _columns(recipe: Recipe, preparation: Preparation) -> tuple[Bools, Bools]:
    """Those of the design that are the clinical covariates', and those that markers add."""
    clinical = preparation.made_of(np.isin(preparation.names, recipe.clinical))
    return clinical, ~clinical & preparation.made_of(preparation.imputer.varies)


def _block_test(recipe: Recipe, cohort: Cohort, seed: int) -> tuple[AddedValue, float] | None:
    """With the sign of the first added coefficient. None if the markers are too many."""
    preparation, adjusted = Preparation.learn_and_adjust(recipe, cohort)
    strata = cohort.own_site * recipe.stratified
    events = Learning.of(cohort).effective_size(cohort, cohort.patients, strata)
    clinical, offered = _columns(recipe, preparation)
    if offered.sum() > max(events, 1):
        return None
    design = preparation.encoded(adjusted, same_sites=True)
    added = np.flatnonzero(offered)[
        _independent(_beyond(design[:, offered], design[:, clinical], strata))
    ]
    # The chi-square's error grows as the coefficients times the root of the df, over the events.
    error = (clinical.sum() + len(added)) * len(added) ** 0.5
    if len(added) > 1 and error > events / _EVENTS_NEEDED:
        return None
    if not len(added):
        return AddedValue(0.0, 0, 1.0, LIKELIHOOD_RATIO, ALL_MARKERS), 0.0
    designs, columns = [design], np.append(np.flatnonzero(clinical), added)
    if drawn := imputed(recipe, preparation, adjusted, stream(seed, "added value", "imputation")):
        designs = [preparation.encoded(each, same_sites=True) for each in drawn.completed(adjusted)]
    full = Inference.of(recipe, (each[:, columns] for each in designs), cohort)
    contrasts = np.eye(1 + len(columns))[-len(added) :]
    sign = float(np.sign(full.contrasts(contrasts).estimate[0]))
    if len(designs) > 1 or cohort.weight is not None:
        (statistic, df, _, p), test = full.test(contrasts), POOLED_WALD if drawn else ROBUST_WALD
        return AddedValue(float(statistic), df, float(p), test, ALL_MARKERS), sign
    if full.clusters:
        return _robust_score(recipe, cohort, design[:, columns], len(added)), sign
    if full.estimates_scale:
        statistic, df, freedom, p = full.test(contrasts)
        return AddedValue(statistic / max(df, 1), df, float(p), F_TEST, ALL_MARKERS, freedom), sign
    (larger,), (smaller,) = full.fits, Inference.of(recipe, [design[:, clinical]], cohort).fits
    df = len(larger.coef) - len(smaller.coef)
    statistic = max(2 * (larger.log_likelihood - smaller.log_likelihood), 0.0)
    p = float(scipy.stats.chi2.sf(statistic, df)) if df else 1.0
    return AddedValue(statistic, df, p, LIKELIHOOD_RATIO, ALL_MARKERS), sign


def _robust_score(recipe: Recipe, cohort: Cohort, design: Floats, added: int) -> AddedValue:
    """Of the last columns. With few events, a robust Wald test is significant too often."""
    strata = cohort.own_site * recipe.stratified
    # Held at 0, a column has an influence that is its efficient score, but for the scale.
    ridge = _HELD * len(design) * design.var(axis=0)
    ridge[:-added] = 0
    fit = Learning.of(cohort).ridge_fit(design, cohort, strata, ridge)
    scores = fit.influences[:, -added:] * design[:, -added:].std(axis=0)
    summed = by_patient(scores, cohort.patients, strata)
    weights, _, df, _ = np.linalg.lstsq(summed.T, scores.sum(axis=0), rcond=_SPENT)
    statistic = float(weights @ weights)
    p = float(scipy.stats.chi2.sf(statistic, df)) if df else 1.0
    return AddedValue(statistic, int(df), p, ROBUST_SCORE, ALL_MARKERS)


def _beyond(offered: Floats, known: Floats, strata: Ints) -> Floats:
    """What the known columns and the strata leave of each offered one, which had a length of 1."""
    offered, known = (within(columns, strata) for columns in (offered, known))
    offered, known = (c / np.maximum(np.linalg.norm(c, axis=0), 1e-300) for c in (offered, known))
    return offered - known @ (np.linalg.pinv(known, 1e-9) @ offered)


def _independent(columns: Floats) -> Ints:
    triangle, order = scipy.linalg.qr(columns, mode="r", pivoting=True)
    return np.sort(order[: (np.abs(np.diag(triangle)) > _SPENT).sum()])


def _ordered_folds(cohort: Cohort, stratified: bool, seed: int) -> tuple[Ints, Ints]:
    """Each row's fold, and its stratum: the part of its site in that fold. No outcome is read.

    Patients, sets and confounded batches stay whole, and go with their first site. A small site is
    not divided.
    """
    rng, site = stream(seed, "added value", "folds"), cohort.own_site * stratified
    together = cohort.patients if cohort.blocks is None else cohort.blocks
    _, first, unit = np.unique(together, return_index=True, return_inverse=True)
    sizes = np.bincount(
        site[np.unique(cohort.patients, return_index=True)[1]], None, site.max() + 1
    )
    fold, dealt = np.zeros(len(first), np.int64), 0
    several = len(np.unique(site)) >= FOLDS
    for code in rng.permutation(np.unique(site[first])):
        members = rng.permutation(np.flatnonzero(site[first] == code))
        parts = int(np.clip(sizes[code] // _FEWEST_TOGETHER, 1 if several else 2, FOLDS))
        fold[members] = (dealt + np.arange(len(members)) % parts) % FOLDS
        dealt += parts
    fold = np.unique(fold, return_inverse=True)[1][unit]
    return fold, np.unique(site * FOLDS + fold, return_inverse=True)[1]


def _held_out_score(
    plain: Recipe, cohort: Cohort, fold: Ints, seed: int, workers: Workers | None
) -> Floats:
    """The markers' part of each row's score. It is 0 where there was nothing to learn from."""
    lasso = replace(
        plain,
        estimator=Learning.of(plain).suited("lasso", make_model("lasso")),
        # Centred at each site, the markers cannot stand in for a site's prevalence.
        harmonise=plain.harmonise or ("centre" if plain.stratified else None),
        imputations=0,
    )
    splits = []
    for k in range(1, fold.max() + 1):  # A patient may be in the sets or batches of two folds.
        earlier = (fold < k) & ~np.isin(cohort.patients, cohort.patients[fold == k])
        splits.append(Split(f"added value {k}", np.flatnonzero(earlier), np.flatnonzero(fold == k)))

    def scored(split: Split, training: Cohort, seed: int) -> tuple[FitRecord, Floats]:
        trained = train(lasso, training, seed)
        _, offered = _columns(plain, trained.preparation)
        design = trained.preparation.design(cohort.take(split.test), same_sites=True)
        return FitRecord(split), design @ (np.ravel(trained.estimator.coef_) * offered)

    score = np.zeros(len(cohort))
    stage = Stage(partial(fit_split, scored, cohort, seed), splits, list)
    for fit, part in stage.alone(workers, "Testing the markers' added value"):
        score[fit.split.test] = 0 if part is None else part
    return score
