"""A model together with everything else that is learned in training."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from labshift.core.arrays import Bools, Floats
from labshift.core.cohort import Cohort
from labshift.core.errors import listed
from labshift.models.cox import Cox, HazardModel
from labshift.models.guess import MOST_HELPERS
from labshift.models.guessing import MOST_MARKERS
from labshift.models.harmonise import HARMONISERS
from labshift.models.logistic import Logistic
from labshift.models.registry import describe_model
from labshift.models.terms.term import Term
from labshift.models.transform import TRANSFORMS

_HEAPED = 0.1

CODING = "Categories were coded as indicators."
FILLING = (
    "A missing value or unseen category was filled in by its regression on up to "
    f"{MOST_HELPERS} of that patient's other markers, fitted within the training sites and outcome "
    "classes and taken midway between the classes."
)
FILLING_WHEN_WIDE = (
    f"(In a wide table, only the {MOST_MARKERS} markers most associated with the outcome take "
    "part, and the others get their training median.)"
)
DROPPING_EMPTY = (
    "Any marker with values in under 5% of the training rows, and under 50 of them, was left out."
)


@dataclass(frozen=True)
class Recipe:
    """How to get from training rows to risks. The options are those of `Training`.

    `timed` says that the outcome is a time to an event.
    """

    name: str
    estimator: Any
    transform: str | None = None
    clinical: tuple[str, ...] = ()
    harmonise: str | None = None
    site_intercepts: bool = False
    tune_by_site: bool = False
    timed: bool = False
    terms: tuple[Term, ...] = ()
    imputations: int = 0

    @property
    def as_given(self) -> tuple[str, ...]:
        """The markers that no transform touches."""
        return (*self.clinical, *(name for term in self.terms for name in term.markers))

    def coded(self, cohort: Cohort) -> tuple[str, ...]:
        """The grades and counts that terms compare. Moved at all, they would cross their cuts."""
        cuts = (cut for term in self.terms for cut in term.cuts(cohort.levels))
        compared = dict.fromkeys(cut.markers[0] for cut in cuts)
        return tuple(n for n in compared if _is_code(cohort.markers[:, cohort.names.index(n)]))

    def measured(self, cohort: Cohort) -> Bools:
        """The numeric markers that are neither clinical covariates nor codes."""
        return cohort.measured((*self.clinical, *self.coded(cohort)))

    def shifting(self, cohort: Cohort) -> Bools:
        """The markers that a lab may read on a scale of its own."""
        return self.measured(cohort) & cohort.continuous()

    @property
    def is_plain_regression(self) -> bool:
        """Whether nothing is penalised or selected, so that intervals and tests are valid."""
        return type(self.estimator) in (Logistic, Cox)

    @property
    def uses_site_markers(self) -> bool:
        """Whether a patient's risk depends on the markers of others at the same new site."""
        return self.harmonise is not None

    @property
    def penalised(self) -> bool:
        return hasattr(self.estimator, "penalty_factor")

    @property
    def stratified(self) -> bool:
        """Whether the sites are a Cox model's strata, which is its form of site intercepts."""
        return self.site_intercepts and isinstance(self.estimator, HazardModel)

    def clinical_only(self) -> "Recipe":
        """The comparator for the markers' added value. Train it on the clinical covariates."""
        plain = Cox(self.estimator.ties) if isinstance(self.estimator, HazardModel) else Logistic()
        estimator = plain if self.penalised else self.estimator
        return replace(
            self,
            name=f"{self.name}_clinical_only",
            estimator=estimator,
            transform=None,
            harmonise=None,
            terms=tuple(term for term in self.terms if set(term.markers) <= set(self.clinical)),
        )

    def describe_model(self) -> str:
        text = f"The model '{self.name}' was {describe_model(self.estimator)}."
        if self.timed and not isinstance(self.estimator, HazardModel):
            text += (
                " It learned the risk at the horizon from the rows whose outcome was known by "
                "then, weighted by the inverse of their chance of not being censored at their site."
            )
            if self.site_intercepts:
                text += " It took the training site as one more category."
        elif self.stratified:
            text += (
                " It was stratified by training site. A new site, or one with under three events "
                "or no follow-up to the horizon, was given the baseline of all the training rows."
            )
        return text

    def describe_preparation(self) -> list[str]:
        sentences = [f"{TRANSFORMS[self.transform]}."] if self.transform else []
        if self.harmonise:
            sentences.append(
                f"{HARMONISERS[self.harmonise]}; a new site was corrected from its own markers, "
                "without its outcomes."
            )
        sentences += [CODING, FILLING, FILLING_WHEN_WIDE, DROPPING_EMPTY]
        if self.imputations:
            sentences.append(
                f"The training rows were instead imputed {self.imputations} times by chained "
                "equations, from the other markers, the site and the outcome, with donors matched "
                "by their predicted means and a Bayesian bootstrap. A model was fitted to each "
                "imputation. A regression's coefficients were pooled by Rubin's rules, and any "
                "other model's risks were averaged."
            )
        if shaped := [term.text for term in self.terms if term.kind != "marker"]:
            splines = any(node.kind == "spline" for term in self.terms for node in term)
            sentences.append(
                f"The model had the terms {listed(shaped, most=50)}, of the markers without any "
                "transform."
                + " Splines were restricted cubic; knots that were not given lay at Harrell's "
                "quantiles of the training rows." * splines
            )
        if self.clinical:
            sentences.append(
                f"The clinical covariates ({listed(self.clinical, most=20)}) were left "
                "unpenalised in regression models, and were neither transformed nor harmonised."
            )
        if self.site_intercepts and not self.timed:
            sentences.append(
                "Each training site with at least three patients in each class had its own "
                "intercept, and any other site was given their mean."
            )
        if self.tune_by_site:
            sentences.append("Tuning left out whole training sites.")
        return sentences

    def describe(self) -> str:
        """Sentences for a methods paragraph."""
        return " ".join([self.describe_model(), *self.describe_preparation()])


def _is_code(values: Floats) -> bool:
    """Whole numbers, one of which many rows share."""
    distinct, rows = np.unique(values[~np.isnan(values)], return_counts=True)
    return bool(not (distinct % 1).any() and rows.max(initial=0) >= _HEAPED * rows.sum())


def describe_preparation(recipes: Sequence[Recipe]) -> list[str]:
    """For the models of one run, which differ at most in whether they transform."""
    changing = [recipe for recipe in recipes if recipe.transform]
    sentences = (changing or recipes)[0].describe_preparation()
    if changing and (plain := [f"'{recipe.name}'" for recipe in recipes if not recipe.transform]):
        sentences.insert(1, f"For {listed(plain, most=20)}, the markers were taken as given.")
    return sentences
