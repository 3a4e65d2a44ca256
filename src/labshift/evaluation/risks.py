"""Risks for rows that the model did not train on. Real and simulated data both come here."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from operator import itemgetter
from typing import TypeVar

import numpy as np

from labshift.core.arrays import Floats, Ints, known_rows
from labshift.core.cohort import Cohort
from labshift.core.finding import Finding
from labshift.core.target import Target
from labshift.engine.failures import Failure, attempt
from labshift.engine.seeds import derive
from labshift.engine.workers import Stage, Workers
from labshift.evaluation.instability import inflation, probe_rows, site_correlation, widened
from labshift.evaluation.splits import Split, fold_splits, site_splits
from labshift.evaluation.tuning import SHARED, shared_tuning
from labshift.metrics.metric import Metric
from labshift.metrics.sample import Sample
from labshift.metrics.scoring import Scoring, censoring_by, sample_of
from labshift.metrics.summary import summarise
from labshift.metrics.thresholds import Thresholds, rate_reached, threshold_for
from labshift.pooling.labs import Labs
from labshift.pooling.overlap import Overlap
from labshift.pooling.paired import Pair
from labshift.pooling.pooled import Pooled
from labshift.stats.estimate import Estimate
from labshift.training.panels.selection import Panel
from labshift.training.recipe import Recipe
from labshift.training.trained import Trained, train

THRESHOLD_FOLDS = 5
HELD_OUT_FITS = 10

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Procedure:
    """How each fit is made.

    Attributes:
        seed: Fixes the folds and every fit. All models get the same folds.
        folds: For cross-validation.
        threshold: A risk, or a sensitivity or specificity to reach within each training set.
            None takes each training set's share of cases.
        keep_models: Keep each fitted model, at a cost in memory.
        prevalence: That at which the bootstrap judges its fits, if not the data's.
    """

    seed: int
    folds: int = 10
    threshold: float | Target | None = 0.5
    keep_models: bool = False
    prevalence: float | None = None


@dataclass(frozen=True, eq=False)
class FitRecord:
    """What one fit left behind. `failure` says why it gave no risks, if it gave none.

    `probed` holds its risks for the rows on which the fits of one scheme are compared.
    `reached` is the true rate at a threshold that was chosen for a target.
    """

    split: Split
    threshold: float = np.nan
    converged: bool = True
    effects: Floats | None = None
    findings: tuple[Finding, ...] = ()
    failure: str | None = None
    trained: Trained | None = None
    category_effects: Mapping[int, Floats] = field(default_factory=dict)
    one_outcome: tuple[str, ...] = ()
    probed: Floats | None = None
    reached: Estimate = field(default_factory=Estimate)
    panel: Panel | None = None


@dataclass(frozen=True, eq=False)
class Risks:
    """A prediction and any threshold for each row of a cohort; NaN where the fit failed.

    A prediction is a risk, a value of a continuous outcome, or a row of risks, one for each class.

    `inflation` multiplies each variance. It is above 1 for cross-validation. If `is_score`, the
    values and thresholds are a raw score's, in its own units. `censoring` holds the scores of a
    model of censoring that is shared with other risks. `correlation` is that of the sites' errors,
    where they were left out in turn.
    """

    cohort: Cohort
    risk: Floats
    threshold: Floats
    fits: tuple[FitRecord, ...] = ()
    inflation: float = 1.0
    is_score: bool = False
    censoring: Floats | None = None
    correlation: float = 0.0

    @property
    def scored(self) -> Ints:
        return np.flatnonzero(known_rows(self.risk))

    def sample(self) -> Sample:
        """All the rows that have a risk."""
        return self._sample

    @cached_property
    def _sample(self) -> Sample:
        return sample_of(self.cohort, self.risk, self.threshold, self.censoring).take(self.scored)

    @property
    def cox_weighted(self) -> bool:
        return self.sample().cox_weighted

    @property
    def metrics(self) -> dict[str, Metric]:
        """Those that suit the outcome, and the kind of value."""
        suited = Scoring.of(self.cohort).metrics.items()
        return {
            name: metric for name, metric in suited if not (self.is_score and metric.needs_risks)
        }

    @property
    def gap_widening(self) -> float:
        """How much wider a paired difference's interval is, since the folds share training rows."""
        overlap = Overlap(len(self.cohort.sites), self.correlation)
        return (self.inflation * overlap.mean_inflation) ** 0.5

    def all_rows(
        self, metrics: Collection[str] | None = None, prevalence: float | None = None
    ) -> dict[str, Estimate]:
        """Each metric over all sites' rows together: `apparent` or `internal`."""
        metrics = self.metrics if metrics is None else metrics
        if not len(self.scored):
            return dict.fromkeys(metrics, Estimate())
        found = widened(summarise(self.sample(), metrics, prevalence), self.inflation)
        return {metric: found.estimates[metric] for metric in metrics}

    def by_site(self) -> dict[int, Sample]:
        return dict(self._by_site)

    @cached_property
    def _by_site(self) -> dict[int, Sample]:
        return self.sample().by(self.cohort.site[self.scored])

    def labs(self, metrics: Collection[str] | None = None, prevalence: float | None = None) -> Labs:
        """The population that the sites come from, judged at their prevalences or a given one."""
        if prevalence in self._labs:
            return self._labs[prevalence]
        wanted = self.metrics if metrics is None else metrics
        found = (summarise(site, wanted, prevalence) for site in self.by_site().values())
        labs = Labs([widened(site, self.inflation) for site in found], self.correlation)
        return self._labs.setdefault(prevalence, labs) if metrics is None else labs

    @cached_property
    def _labs(self) -> dict[float | None, Labs]:
        """By prevalence, those with every metric, whose fits serve any later table too."""
        return {}

    def pooled(self, metrics: Collection[str]) -> dict[str, Pooled]:
        """Each metric per site, then pooled: `internal_within` or `external`."""
        labs = self.labs(metrics)
        return {metric: labs.pooled(metric) for metric in metrics}


def on_shared_rows(*several: Risks) -> list[Risks]:
    """The same risks, in only the rows that all of them scored, and with the same weights."""
    lacking, censoring = np.isnan(sum(risks.risk for risks in several)), several[0].censoring
    if censoring is None:
        censoring = censoring_by(several[0].cohort, [risks.risk for risks in several])
    return [
        replace(risks, risk=np.where(lacking, np.nan, risks.risk), censoring=censoring)
        for risks in several
    ]


def paired_sites(model: Risks, reference: Risks) -> list[Pair]:
    """Each site's rows that have a risk from both."""
    sites = (risks.by_site().values() for risks in on_shared_rows(model, reference))
    return [Pair(*samples) for samples in zip(*sites, strict=True)]


def one_fit(recipe: Recipe, cohort: Cohort, procedure: Procedure, split: Split) -> Stage:
    """The split's fit, with its risks for the whole cohort."""
    return Stage(partial(fitted, recipe, cohort, procedure, test=cohort), [split], itemgetter(0))


def cross_validated(
    recipe: Recipe, cohort: Cohort, procedure: Procedure, workers: Workers | None = None
) -> Risks:
    """Each row's risk from a model trained on the other folds."""
    return in_folds(recipe, cohort, procedure).alone(workers, f"{recipe.name}: cross-validating")


def in_folds(recipe: Recipe, cohort: Cohort, procedure: Procedure) -> Stage:
    """The fits of `cross_validated`."""
    classes = cohort.outcome.strata()

    def collect(answers: list[tuple[FitRecord, Floats]]) -> Risks:
        risks = _tied(_gathered(cohort, answers))
        return replace(risks, inflation=inflation(classes, *_probed(risks)))

    work = partial(_held_out, recipe, cohort, procedure, cohort.take(probe_rows(classes)))
    return Stage(work, fold_splits(cohort, procedure.folds, procedure.seed), collect)


def _probed(risks: Risks) -> tuple[list[Split], list[Floats]]:
    made = {fit.split: fit.probed for fit in risks.fits if fit.probed is not None}
    return list(made), list(made.values())


def _tied(risks: Risks) -> Risks:
    """Give every empty model the same risk, lest one fold rank above another."""
    cohort, risk, threshold = risks.cohort, risks.risk.copy(), risks.threshold.copy()
    for fit in risks.fits:
        if fit.probed is None:
            continue
        if not np.ptp(np.concatenate([fit.probed, risk[fit.split.test]]), axis=0).any():
            risk[fit.split.test] = Scoring.of(cohort).null_risk(cohort, fit.probed[0])
            if np.all(fit.threshold == fit.probed[0]):
                threshold[fit.split.test] = risk[fit.split.test]
    return replace(risks, risk=risk, threshold=threshold)


def leave_one_site_out(
    recipe: Recipe,
    cohort: Cohort,
    procedure: Procedure,
    workers: Workers | None = None,
    groups: int | None = None,
) -> Risks:
    """Each row's risk from a model trained on the other sites, or on the other `groups` of them."""
    stage = without_each_site(recipe, cohort, procedure, workers, groups)
    return stage.alone(workers, f"{recipe.name}: leaving out each site")


def without_each_site(
    recipe: Recipe,
    cohort: Cohort,
    procedure: Procedure,
    workers: Workers | None,
    groups: int | None = None,
) -> Stage:
    """The fits of `leave_one_site_out`, after any tuning that they share."""
    splits = site_splits(cohort, procedure.seed, groups)
    tuned = shared_tuning(recipe, cohort, procedure.seed, splits, workers)
    classes = cohort.outcome.strata()
    probe = cohort.take(probe_rows(classes))

    def work(split: Split) -> tuple[FitRecord, Floats]:
        fit, risk = _held_out(tuned.get(split.key, recipe), cohort, procedure, probe, split)
        return replace(fit, findings=fit.findings + (SHARED,) * (split.key in tuned)), risk

    def collect(answers: list[tuple[FitRecord, Floats]]) -> Risks:
        risks = _gathered(cohort, answers)
        return replace(risks, correlation=site_correlation(classes, *_probed(risks)))

    return Stage(work, splits, collect)


def held_out(recipe: Recipe, cohort: Cohort, seed: int, workers: Workers | None) -> Floats:
    """Each row's prediction from a fit without its site or, if there is one site, its fold."""
    procedure = Procedure(seed, HELD_OUT_FITS, None)
    if len(cohort.sites) == 1:
        return cross_validated(recipe, cohort, procedure, workers).risk
    return leave_one_site_out(recipe, cohort, procedure, workers, HELD_OUT_FITS).risk


def fit_split(
    work: Callable[[Split, Cohort, int], tuple[FitRecord, Answer]],
    cohort: Cohort,
    seed: int,
    split: Split,
) -> tuple[FitRecord, Answer | None]:
    """Hand `work` the split's training rows and its seed. A failure is kept as a value."""
    answer = (
        attempt(work, split, cohort.take(split.train), derive(seed, split.key))
        if cohort.outcome.take(split.train).can_teach
        else Failure("the training rows hold one class only")
    )
    return (
        (FitRecord(split, failure=answer.reason), None) if isinstance(answer, Failure) else answer
    )


def fitted(
    recipe: Recipe,
    cohort: Cohort,
    procedure: Procedure,
    split: Split,
    test: Cohort,
    probe: Cohort | None = None,
) -> tuple[FitRecord, Floats]:
    """Train on the split's rows of `cohort`, and give risks for `test` without its outcomes."""
    work = partial(_fitted, recipe, procedure, test, probe)
    fit, risk = fit_split(work, cohort, procedure.seed, split)
    return fit, Scoring.of(test).unknown(test) if risk is None else risk


def _fitted(
    recipe: Recipe,
    procedure: Procedure,
    test: Cohort,
    probe: Cohort | None,
    split: Split,
    training: Cohort,
    seed: int,
) -> tuple[FitRecord, Floats]:
    Scoring.of(training).check_fold(training.outcome)
    trained = train(recipe, training, seed)
    risk = _blind_risk(trained, test)
    threshold = trained.default_threshold if procedure.threshold is None else procedure.threshold
    threshold, reached = threshold if Thresholds.offered(training) else np.nan, Estimate()
    if isinstance(threshold, Target):
        target = threshold
        inner = cross_validated(recipe, training, Procedure(seed, THRESHOLD_FOLDS))
        if not inner.sample().has_both_classes:
            raise ValueError("too few cases or controls in training to choose a threshold")
        threshold = threshold_for(target, inner.sample())
        reached = rate_reached(target, inner.sample(), threshold, inner.inflation)
    effects, by_category = trained.effects_in(training)
    fit = FitRecord(split, threshold, trained.fit.converged, effects, trained.findings)
    fit = replace(fit, category_effects=by_category, one_outcome=trained.fit.one_outcome)
    probed = None if probe is None else _blind_risk(trained, probe)
    kept = trained.lightened() if procedure.keep_models else None
    return replace(fit, trained=kept, probed=probed, reached=reached, panel=trained.panel), risk


def _blind_risk(trained: Trained, rows: Cohort) -> Floats:
    risk = trained.risk(replace(rows, outcome=rows.outcome.hidden()), same_sites=True)
    # Empty models must tie exactly, with each other and with the default threshold. Otherwise the
    # solver's tolerance would rank one fold above another, and decide who is called positive.
    empty = trained.fit.is_empty(risk, trained.default_threshold)
    return np.full(risk.shape, trained.default_threshold) if empty else risk


def _gathered(cohort: Cohort, answers: list[tuple[FitRecord, Floats]]) -> Risks:
    risk, threshold, fits = Scoring.of(cohort).unknown(cohort), np.full(len(cohort), np.nan), []
    for fit, predicted in answers:
        risk[fit.split.test], threshold[fit.split.test] = predicted, fit.threshold
        fits.append(fit)
    return Risks(cohort, risk, threshold, tuple(fits))


def _held_out(
    recipe: Recipe, cohort: Cohort, procedure: Procedure, probe: Cohort, split: Split
) -> tuple[FitRecord, Floats]:
    # A harmoniser sees the whole of a new site, even when its patients are left out in parts.
    seen = split.test if split.site is None else np.flatnonzero(cohort.site == split.site)
    fit, risk = fitted(recipe, cohort, procedure, split, cohort.take(seen), probe)
    return fit, risk[seen.searchsorted(split.test)]
