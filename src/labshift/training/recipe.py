"""A model together with everything else that is learned in training."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

from labshift.core.arrays import Ints
from labshift.core.capability import HasFamily
from labshift.core.cohort import Cohort
from labshift.core.errors import counted, listed
from labshift.estimators.penalised import MOST_GIVEN_UP, Blended, Robust
from labshift.estimators.robust import LabRobust
from labshift.preprocessing.facts import FEWEST_SHARE, FEWEST_VALUES, Facts
from labshift.preprocessing.harmonise import HARMONISERS
from labshift.preprocessing.imputation.auxiliary import MOST_MARKERS
from labshift.preprocessing.imputation.regression import MOST_AUXILIARIES
from labshift.preprocessing.stand_ins import METHOD as STAND_INS
from labshift.preprocessing.step import Preprocessing
from labshift.preprocessing.terms.term import Term
from labshift.preprocessing.transform import AUTO, TRANSFORMS, Transform
from labshift.training.learning import Learner, Learning
from labshift.training.panels.selection import Panel, describe_selection
from labshift.training.registry import is_tuned


@dataclass(frozen=True)
class NamedModel:
    name: str
    estimator: Any


@dataclass(frozen=True)
class Recipe(Preprocessing, NamedModel):
    """How to get from training rows to risks. The options are those of `Training`.

    Attributes:
        site_intercepts: If true, each training site keeps an intercept or a baseline of its own.
            If None, none does, but a plain regression is still estimated within sites. Its risks
            then owe nothing to knowing the site, and compare fairly with any other model's.
        family: That of the outcome, for which `suited_to` has chosen the estimator.
        transforms_outcome: Whether a skewed outcome may be fitted on another scale. The clinical
            comparator keeps this, so that no gain from a scale is credited to the markers.
        facts: Those of the data, for the methods alone.
        panels: Any that were chosen before, by the bytes of their training rows' numbers.
    """

    site_intercepts: bool | None = False
    tune_by_site: bool = False
    family: str = "binary"
    imputations: int = 0
    max_markers: int | None = None
    transforms_outcome: bool = False
    facts: Facts = field(default=Facts(), compare=False, repr=False)
    panels: Mapping[bytes, Panel] | None = field(default=None, compare=False, repr=False)

    def suited_to(self, owner: HasFamily) -> "Recipe":
        """With the estimator that stands for this model in that family of outcome."""
        estimator = Learning.of(owner).suited(self.name, self.estimator)
        return replace(self, estimator=estimator, family=owner.family)

    @property
    def learner(self) -> Learner:
        return Learning.of(self).learner(self.estimator)

    @property
    def indicates_sites(self) -> bool:
        return bool(self.site_intercepts) and not self.stratified

    @property
    def is_plain_regression(self) -> bool:
        """Whether nothing is penalised. Without a panel, intervals and tests are then valid."""
        return type(self.estimator) is self.learner.PLAIN

    @property
    def uses_site_markers(self) -> bool:
        """Whether a patient's risk depends on the markers of others at the same new site."""
        return self.harmonise is not None

    @property
    def penalised(self) -> bool:
        return hasattr(self.estimator, "penalty_factor")

    @property
    def shrinks(self) -> bool:
        """Whether it allows for the luck of choosing a panel."""
        return self.penalised and hasattr(self.estimator, "shrinkage")

    @property
    def stratified(self) -> bool:
        """Whether the sites are strata, whose intercepts or baselines drop out of the fit."""
        if self.is_plain_regression:
            return self.site_intercepts is not False
        return bool(self.site_intercepts) and self.learner.STRATIFIES

    def strata(self, cohort: Cohort) -> Ints:
        """The groups within which rows are compared: any matched sets, or else any such sites."""
        return cohort.own_site * self.stratified if cohort.matched is None else cohort.matched

    @property
    def adjusts(self) -> bool:
        """Whether there are sites, and regressions may adjust for them."""
        return self.site_intercepts is not False

    @property
    def aligns_sites(self) -> bool:
        """Whether a panel is fitted without the sites' offsets, for want of their intercepts."""
        return bool(self.max_markers) and self.penalised and self.site_intercepts is None

    @property
    def compares_sites(self) -> bool:
        """Whether training draws on the differences between sites."""
        robust = isinstance(self.estimator, Robust | LabRobust)
        return robust or self.tune_by_site or bool(self.max_markers)

    def clinical_only(self) -> "Recipe":
        """The comparator for the markers' added value. Train it on the clinical covariates."""
        plain = self.learner.unpenalised(self.estimator) if self.penalised else self.estimator
        return replace(
            self,
            name=f"{self.name}_clinical_only",
            estimator=plain,
            transform=None,
            harmonise=None,
            max_markers=None,
            terms=tuple(term for term in self.terms if set(term.markers) <= set(self.clinical)),
        )

    @property
    def kind(self) -> str:
        """A phrase for the estimator."""
        return self.learner.describe(self.estimator, self.facts, self.tune_by_site)

    def describe_model(self, tested: bool = True) -> str:
        """`tested` says that the run gives risks to rows that it held out."""
        opening, target = f"The model '{self.name}' was {self.kind}.", self.learner.describe_target
        scales = self.learner.OTHER_SCALES if self.transforms_outcome else ()
        parts = *self._describe_guard(), *target(self.facts), *scales, *self.describe_sites(tested)
        return " ".join([opening, *parts])

    def _describe_guard(self) -> Iterator[str]:
        blended = isinstance(self.estimator, Blended)
        if blended or (self.facts.sited and isinstance(self.estimator, Robust)):
            yield (
                f"If its concordance in those folds was over {MOST_GIVEN_UP:g} below that of "
                f"{'its lasso' if blended else 'the ordinary fit'}, it was moved toward that model."
            )

    def describe_sites(self, tested: bool = True) -> Iterator[str]:
        """How the model adjusts for the site, if it does."""
        if self.stratified:
            yield from self.learner.describe_strata(bool(self.site_intercepts) and tested)
            yield from self.learner.WEIGHTED_STRATA if self.facts.weighted else ()
        elif self.site_intercepts:
            form = "an intercept" if self.penalised else "an input"
            yield (
                f"It had {form} for each training site with at least three patients "
                f"{self.facts.varied}, and any other site was given their mean."
            )

    def describe(self) -> str:
        """Sentences on one fit to all the rows."""
        return " ".join([self.describe_model(False), *describe_preparation([self], False)])


def transform_account(chosen: Sequence[Recipe], cohort: Cohort) -> tuple[str, ...]:
    """What `auto` makes of the whole table, if it logs anything."""
    if not (logging := [recipe for recipe in chosen if recipe.transform == AUTO]):
        return ()
    step = Transform.learn(logging[0], cohort)
    if step is None or not (names := list(compress(cohort.names, step.chosen))):
        return ()
    return (
        f"Logged for {listed(recipe.name for recipe in logging)}: "
        f"{counted(len(names), 'skewed marker')} ({listed(names, most=6)}). "
        "Each training set decides this anew, and --transform none turns it off.",
    )


def describe_preparation(recipes: Sequence[Recipe], tested: bool = True) -> list[str]:
    """For the models of one run, which differ at most in whether they transform.

    `tested` says that the run gives risks to rows that it held out.
    """
    changing = [recipe for recipe in recipes if recipe.transform]
    first = (changing or recipes)[0]
    sentences = [f"{STAND_INS}."] if first.facts.stand_ins else []
    sentences += [f"{TRANSFORMS[first.transform]}."] if first.transform else []
    if changing and (plain := [f"'{recipe.name}'" for recipe in recipes if not recipe.transform]):
        sentences.append(f"For {listed(plain, most=20)}, the markers were taken as given.")
    if first.harmonise:
        new = "; a new site was corrected from its own markers, without its outcomes"
        sentences.append(f"{HARMONISERS[first.harmonise]}{new if tested else ''}.")
    if first.facts.categories:
        sentences.append("Categories were coded as indicators.")
    sentences += [*_gaps(recipes, tested), *_terms(first.terms), *_clinical(first, recipes)]
    if size := first.max_markers:
        shrunk = [recipe.name for recipe in recipes if recipe.shrinks]
        aligned, sited = [one.name for one in recipes if one.aligns_sites], first.adjusts
        sentences += describe_selection(size, sited, first.clinical, shrunk, aligned, tested)
    if first.tune_by_site and not all(is_tuned(recipe.estimator) for recipe in recipes):
        sentences.append("Any tuning left out whole training sites.")
    if tested and first.facts.lone_in_tests and any(one.compares_sites for one in recipes):
        sentences.append(
            "With a site left out only one remained, so those fits were tuned in ordinary folds "
            "and learned nothing of shifts between sites."
        )
    return sentences


def _gaps(recipes: Sequence[Recipe], tested: bool) -> Iterator[str]:
    facts, count = recipes[0].facts, recipes[0].imputations * recipes[0].facts.gaps
    if facts.sparse_in_tests if tested else facts.sparse:
        yield (
            f"Any marker with values in under {FEWEST_SHARE:.0%} of the training rows, and under "
            f"{FEWEST_VALUES} of them, was left out."
        )
    if count:
        sources = {"the other markers": facts.markers > 1, "the site": facts.sited}
        sources["the log of the sampling weight"] = facts.weighted
        sources["the other rows of the matched set"] = facts.matched
        given = listed([*filter(sources.get, sources), "the outcome"])
        yield (
            f"The training rows were imputed {count} times by chained equations, from {given}, "
            "with donors matched by their predicted means and a Bayesian bootstrap."
        )
        yield _pooling(recipes)
    filled = facts.gaps_in_tests if tested else facts.gaps and not count
    if filled:
        unseen = " or unseen category" if facts.categories and tested else ""
        where = "In held-out rows, a" if count or not facts.gaps else "A"
        groups = "the training sites and outcome classes" if facts.sited else "the outcome classes"
        how = f"its regression on up to {MOST_AUXILIARIES} of that patient's other markers"
        if facts.cases:
            how += f", fitted within {groups} and taken midway between the classes"
        elif facts.sited:
            how += ", fitted within the training sites"
        usual = "shares" if facts.categories else "mean"
        midway = f"the average of the training cases' and controls' {usual.removesuffix('s')}s"
        alone = midway if facts.cases else f"the training rows' {usual}"
        how = how if facts.markers > 1 else alone
        how = "the mean of its matched set" if facts.matched else how
        yield f"{where} missing value{unseen} was filled in by {how}."
    if (filled or count) and facts.markers > MOST_MARKERS:
        yield (
            f"(In a wide table, only the {MOST_MARKERS} markers most associated with the outcome "
            "take part, and the others get their training median.)"
        )


def _pooling(recipes: Sequence[Recipe]) -> str:
    others = [f"'{r.name}'" for r in recipes if not r.learner.is_linear(r.estimator)]
    pooled, averaged = "the coefficients were pooled by Rubin's rules", "the risks were averaged"
    averaged = averaged if recipes[0].facts.cases else "the predictions were averaged"
    how = f"{pooled}, or for {listed(others)} {averaged}" if others else pooled
    how = averaged if len(others) == len(recipes) else how
    return f"A model was fitted to each imputation, and {how}."


def _terms(terms: Sequence[Term]) -> Iterator[str]:
    if shaped := [term.text for term in terms if term.kind != "marker"]:
        yield (
            f"The model had the terms {listed(shaped, most=50)}, of the markers without any "
            "transform."
        )
    if splines := [node for term in terms for node in term if node.kind == "spline"]:
        placed = ", with any knots that were not given at Harrell's quantiles of the training rows"
        given = all(node.knots for node in splines)
        yield f"Splines were restricted cubic{'' if given else placed}."


def _clinical(first: Recipe, recipes: Sequence[Recipe]) -> Iterator[str]:
    if not first.clinical:
        return
    steps = {
        "penalised": any(recipe.penalised for recipe in recipes),
        "transformed": first.transform,
        "harmonised": first.harmonise,
    }
    names, spared = listed(first.clinical, most=20), " or ".join(filter(steps.get, steps))
    yield (
        f"The clinical covariates ({names}) were not {spared}."
        if spared
        else f"The clinical covariates were {names}."
    )
