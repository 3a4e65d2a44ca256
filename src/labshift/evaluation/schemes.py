"""Run the validation schemes for any models, whether trained here or made elsewhere."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from labshift.core.arrays import Floats
from labshift.core.cohort import Cohort
from labshift.core.errors import InputError
from labshift.core.target import Target
from labshift.engine.seeds import stream
from labshift.engine.workers import Workers
from labshift.estimators.folds import assign_folds
from labshift.evaluation.bootstrap import Optimism, optimism
from labshift.evaluation.risks import (
    FitRecord,
    Procedure,
    Risks,
    cross_validated,
    in_folds,
    leave_one_site_out,
    one_fit,
    without_each_site,
)
from labshift.evaluation.splits import Split, check_sites, check_trainable
from labshift.metrics.scoring import censoring_by, sample_of
from labshift.metrics.thresholds import Thresholds, rate_reached, threshold_for
from labshift.predictors.compared import Compared, Model
from labshift.predictors.predictor import Scored
from labshift.stats.estimate import Estimate
from labshift.training.recipe import Recipe

CUTOFF_FOLDS = 10


@dataclass(frozen=True, eq=False)
class Evaluated:
    """A model's risks under `apparent`, `internal` and `external`, as far as they were run.

    `model` and `threshold` are as they were asked for.
    """

    name: str
    risks: Mapping[str, Risks]
    optimism: Optimism | None = None
    model: Model | None = None
    threshold: float | Target | None = None

    @property
    def fits(self) -> list[tuple[str, FitRecord]]:
        """Every fit, with its scheme."""
        fits = [(scheme, fit) for scheme, risks in self.risks.items() for fit in risks.fits]
        return fits + [("bootstrap", fit) for fit in (self.optimism.fits if self.optimism else ())]

    @property
    def is_score(self) -> bool:
        return self.risks[self.hardest].is_score

    @property
    def hardest(self) -> str:
        """The scheme that comes closest to a new site."""
        return "external" if "external" in self.risks else "internal"

    def reached(self, target: Target) -> Estimate:
        """The true rate at a threshold that all the rows, held out, choose for a target."""
        risks = self.risks.get("internal") or self.risks["external"]
        if not (sample := risks.sample()).has_both_classes:
            return Estimate()
        return rate_reached(target, sample, threshold_for(target, sample), risks.inflation)


@dataclass(frozen=True, eq=False)
class Comparison(Compared):
    """The models of one run, once they are tested.

    Attributes:
        cohort: Every row. Those of a separate cohort come last.
        developed_sites: How many of its sites, from the first, any model was trained on.
        models: In the order given.
        comparators: By a model's name, the same with only its clinical covariates, if it has any.
    """

    cohort: Cohort
    developed_sites: int
    models: list[Evaluated]
    comparators: dict[str, Evaluated]

    def __getitem__(self, name: str) -> Evaluated:
        return self.models[list(self.about).index(name)]

    @property
    def separate(self) -> bool:
        """Whether `external` is a separate cohort, and not each site left out in turn."""
        return self.developed_sites < len(self.cohort.site_names)

    @property
    def everything(self) -> list[Evaluated]:
        return [*self.models, *self.comparators.values()]

    @property
    def pairs(self) -> list[tuple[Evaluated, Evaluated]]:
        """Each model with the first, and then with its comparator."""
        first, *others = self.models
        plain = ((self[name], comparator) for name, comparator in self.comparators.items())
        return [*((model, first) for model in others), *plain]


def compare(
    models: Sequence[Model],
    cohort: Cohort,
    procedure: Procedure,
    workers: Workers,
    external: Cohort | None = None,
    resamples: int = 0,
) -> Comparison:
    """Test each model under every scheme that it has, after training those that are recipes."""
    given, whole, tested = Compared.of(models, procedure.threshold), cohort, cohort
    if external is not None:
        if cohort.site_names == ("all",):
            cohort = replace(cohort, site_names=("development",))
        whole = cohort.joined(external)
        tested = whole.take(np.arange(len(cohort), len(whole)))
    developed_sites = len(cohort.site_names) if given.recipes else 0
    if developed_sites:
        check_trainable(cohort)
    check_sites(whole)

    def run(recipe: Recipe, rows: Cohort) -> Evaluated:
        return run_schemes(recipe, rows, len(cohort), procedure, resamples, workers)

    fits = 1 + procedure.folds + resamples + len(whole.sites) * (external is None)
    workers.pace.expect(fits * len(given.recipes))
    made = [given_risks(scored.among(tested), procedure.seed) for scored in given.scored]
    trained = [run(recipe, whole) for recipe in given.recipes]
    _refuse_total_failure(trained)
    plain = {
        recipe.name: run(*comparator)
        for recipe in given.recipes
        if (comparator := _comparator(recipe, whole))
    }
    found = {one.name: one for one in sharing_censoring([*made, *trained, *plain.values()])}
    return Comparison(
        **vars(given),
        cohort=whole,
        developed_sites=developed_sites,
        models=[found[name] for name in given.about],
        comparators={name: found[comparator.name] for name, comparator in plain.items()},
    )


def _comparator(recipe: Recipe, cohort: Cohort) -> tuple[Recipe, Cohort] | None:
    """What is known without the markers: any clinical covariates, and any time of entry."""
    if recipe.clinical:
        return recipe.clinical_only(), cohort.select(recipe.clinical)
    if (estimator := recipe.learner.without_markers(cohort)) is None:
        return None
    alone = replace(recipe.clinical_only(), estimator=estimator, imputations=0)
    levels = recipe.site_intercepts or False
    # It reads no marker, so none need be prepared, but an estimator must be given a column.
    blank = replace(cohort.select(()), markers=np.zeros((len(cohort), 1)), names=("none",))
    return replace(alone, name=f"{recipe.name}_entry_only", site_intercepts=levels), blank


def held_out(
    models: Sequence[Model],
    cohort: Cohort,
    procedure: Procedure,
    workers: Workers,
    keep: Collection[str] = ("internal", "external"),
) -> Comparison:
    """Only the risks that were held out. The fitted models of the schemes in `keep` are kept."""
    given = Compared.of(models, procedure.threshold)
    schemes = {"internal": cross_validated}
    if len(cohort.sites) > 1:
        schemes["external"] = leave_one_site_out
    found = {scored.name: given_risks(scored, procedure.seed) for scored in given.scored}
    for recipe in given.recipes:
        risks = {
            scheme: run(recipe, cohort, replace(procedure, keep_models=scheme in keep), workers)
            for scheme, run in schemes.items()
        }
        found[recipe.name] = Evaluated(recipe.name, risks, None, recipe, procedure.threshold)
    tested = sharing_censoring([found[name] for name in given.about])
    sites = len(cohort.site_names) if given.recipes else 0
    return Comparison(given.about, given.recipes, given.scored, cohort, sites, tested, {})


def chosen_thresholds(models: Iterable[Evaluated]) -> pd.DataFrame:
    """For each model whose threshold was chosen for a target, the rate that it truly has."""
    rows = []
    for model in models:
        if isinstance(target := model.threshold, Target):
            estimate, _, lower, upper = model.reached(target)
            rows.append((model.name, target.metric, target.value, estimate, lower, upper))
    return pd.DataFrame(rows, columns=["model", "metric", "target", "estimate", "lower", "upper"])


def cutoffs(models: Iterable[Evaluated]) -> pd.DataFrame:
    """Each score's cut-off from all the rows, and the range of those that it was tested at."""
    rows = []
    for model in (model for model in models if model.is_score):
        risks, cutoff = model.risks["external"], model.threshold
        if cutoff is None or isinstance(cutoff, Target):
            cutoff = threshold_for(cutoff, risks.sample())
        rows.append((model.name, cutoff, risks.threshold.min(), risks.threshold.max()))
    return pd.DataFrame(rows, columns=["model", "cutoff", "lowest", "highest"])


def run_schemes(
    recipe: Recipe,
    cohort: Cohort,
    developed: int,
    procedure: Procedure,
    resamples: int,
    workers: Workers,
) -> Evaluated:
    """Rows after the first `developed` are a separate cohort, and are then the external test."""
    first, separate = np.arange(developed), np.arange(developed, len(cohort))
    development = cohort.take(first) if len(separate) else cohort
    # With fit's key it has fit's seed, so fit saves the model that is tested here.
    whole = Split("all", first, np.arange(len(cohort)))
    stages = [
        one_fit(recipe, cohort, procedure, whole),
        in_folds(recipe, development, procedure),
    ]
    if not len(separate) and len(cohort.sites) > 1:
        stages.append(without_each_site(recipe, cohort, procedure, workers))
    (fit, risk), *held_out = workers.together(stages, f"{recipe.name}: fitting and testing")
    threshold = np.full(len(cohort), fit.threshold)
    risks = {"apparent": Risks(development, risk[first], threshold[first], (fit,))}
    risks |= zip(("internal", "external"), held_out, strict=False)
    if len(separate):
        risks["external"] = Risks(cohort.take(separate), risk[separate], threshold[separate])
    drawn = optimism(recipe, development, procedure, resamples, workers) if resamples else None
    return Evaluated(recipe.name, risks, drawn, recipe, procedure.threshold)


def given_risks(scored: Scored, seed: int) -> Evaluated:
    """A predictor that was made elsewhere, so that every site is external to it."""
    about, cohort = scored.about, scored.cohort
    if not Thresholds.offered(cohort):
        thresholds = np.full(len(cohort), np.nan)
    elif about.threshold is None or isinstance(about.threshold, Target):
        thresholds = _from_other_rows(about.threshold, scored, seed)
    else:
        thresholds = np.full(len(cohort), about.threshold)
    risks = Risks(cohort, scored.values, thresholds, is_score=not about.gives_risks)
    return Evaluated(about.name, {"external": risks}, None, scored, about.threshold)


def _from_other_rows(target: Target | None, scored: Scored, seed: int) -> Floats:
    """Each site's threshold from the others. A lone site's score is cross-validated instead."""
    cohort, everyone = scored.cohort, sample_of(scored.cohort, scored.values)
    part, thresholds, is_score = cohort.site, np.empty(len(cohort)), not scored.about.gives_risks
    elsewhere = (everyone.take(part != site).has_both_classes for site in cohort.sites)
    if is_score and not all(elsewhere):
        part = assign_folds(everyone.outcome, CUTOFF_FOLDS, stream(seed, "cutoff"), cohort.patient)
    for held in (part == number for number in np.unique(part)):
        if not (known := everyone.take(~held)).has_both_classes:
            raise InputError(
                f"There are too few of each outcome to choose a cut-off for '{scored.name}'. Give "
                "one with --cutoff."
                if is_score
                else f"For '{scored.name}', --threshold '{target}' is chosen for each site from "
                "the other sites, which must hold both outcomes. Give a fixed threshold, such as "
                "0.3."
            )
        thresholds[held] = threshold_for(target, known)
    return thresholds


def sharing_censoring(models: Sequence[Evaluated]) -> list[Evaluated]:
    """The same models, with one set of weights for each cohort under every scheme.

    Only held-out risks predict the censoring. Apparent ones have seen who had the event, and so
    seem to know who was censored.
    """
    cohorts: dict[bytes, dict[str, Risks]] = {}
    for model in models:
        for scheme in filter(model.risks.__contains__, ("internal", "external")):
            risks = model.risks[scheme]
            cohorts.setdefault(_key(risks), {})[model.name] = risks
    scores = {}
    for key, by_model in cohorts.items():
        first, *_ = several = list(by_model.values())
        scores[key] = censoring_by(first.cohort, [risks.risk for risks in several])

    def shared(risks: Risks) -> Risks:
        return replace(risks, censoring=scores[_key(risks)])

    return [
        replace(model, risks={scheme: shared(risks) for scheme, risks in model.risks.items()})
        for model in models
    ]


def _key(risks: Risks) -> bytes:
    """A separate cohort has sites of its own."""
    return risks.cohort.site.tobytes()


def _refuse_total_failure(models: Sequence[Evaluated]) -> None:
    internal = [model.risks["internal"] for model in models]
    if internal and not any(len(risks.scored) for risks in internal):
        raise InputError(
            f"No model could be fitted. For {models[0].name}: {internal[0].fits[0].failure}."
        )
