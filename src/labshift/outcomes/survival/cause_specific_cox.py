"""The Cox models of an event and of any competing one, trained together."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from labshift.core.arrays import Bools, Floats, Ints
from labshift.core.cohort import Cohort
from labshift.core.finding import Finding
from labshift.estimators.cox import Cox, HazardModel, NoEffects
from labshift.estimators.cox_lasso import CoxBlend, CoxLasso, RobustCoxLasso
from labshift.estimators.sklearn_adapter import routing
from labshift.estimators.sklearn_adapter.convergence import all_converged
from labshift.outcomes.survival.outcome import at_risk_in, times_of
from labshift.preprocessing.facts import Facts
from labshift.preprocessing.preparation import Preparation
from labshift.stats.baselines import Baselines
from labshift.stats.cox import fit_cox
from labshift.stats.follow_up import COMPETING, EVENT
from labshift.stats.log_hazard import log_hazard, risk_from
from labshift.training import registry
from labshift.training.inference import mean_estimator
from labshift.training.learning import (
    Fit,
    Learner,
    Likelihood,
    TrainingSet,
    one_outcome_categories,
    separation_finding,
)

_FEWEST_FOR_A_BASELINE = 3
_FEWEST_COMPETING = 10
FEW_COMPETING = (
    f"With under {_FEWEST_COMPETING} competing events to train on, or under two for each "
    "unpenalised coefficient, that cause had a baseline hazard alone."
)


@dataclass(frozen=True, eq=False)
class CauseSpecificCox(Fit):
    """A Cox model for each cause, with their baselines and the horizon that they were asked for.

    Attributes:
        causes: The `estimator`, and then any model of the competing event.
        strata: After a stratified fit, the training sites that have baselines of their own.
        late: Whether risks are counted from each row's own entry.
    """

    causes: tuple[HazardModel, ...]
    baselines: Baselines
    horizon: float
    strata: Mapping[int, Baselines]
    late: bool

    def predict(self, preparation: Preparation, adjusted: Cohort, same_sites: bool) -> Floats:
        design, site = preparation.encoded(adjusted, same_sites), adjusted.site
        scores = np.array([model.predict(design) for model in self.causes])
        entry = times_of(adjusted).entry if self.late else None

        def risk_by(baselines: Baselines, rows: Bools | slice) -> Floats:
            if entry is None:
                return baselines.risk(scores[:, rows], self.horizon)
            return baselines.risk_after(scores[:, rows], entry[rows], self.horizon)

        risk = risk_by(self.baselines, slice(None))
        for code, baselines in self.strata.items() if same_sites else ():
            risk[site == code] = risk_by(baselines, site == code)
        return risk

    def pooled(self, fits: Sequence[Self]) -> Self:
        causes = tuple(map(mean_estimator, zip(*(fit.causes for fit in fits), strict=True)))
        strata = {k: Baselines.mean([fit.strata[k] for fit in fits]) for k in self.strata}
        pooled = replace(super().pooled(fits), estimator=causes[0], causes=causes, strata=strata)
        return replace(pooled, baselines=Baselines.mean([fit.baselines for fit in fits]))

    def layers(self) -> list[tuple[Floats, Floats]]:
        return [(np.column_stack([cause.coef_ for cause in self.causes]), -self.baselines.centres)]

    def is_empty(self, predicted: Floats, usual: float | Floats) -> bool:
        return not (self.strata or self.late or any(model.coef_.any() for model in self.causes))


class CoxLearner(Learner):
    scale = "hazard"
    link, inverse_link = staticmethod(log_hazard), staticmethod(risk_from)
    PLAIN = Cox
    STRATIFIES = True

    def fit(self, estimator: Any, training: TrainingSet) -> CauseSpecificCox:
        """Fit the estimator to the event, and a copy of it to any competing one."""
        cohort, design = training.cohort, training.design
        outcome, metadata, causes = times_of(cohort), training.metadata(cohort), [estimator]
        if outcome.competing.any():
            causes.append(_for_competing(estimator, design.shape[1], outcome.competing.sum()))
        for cause, model in zip((EVENT, COMPETING), causes, strict=False):
            with routing.routed(model, "fit", metadata) as asked:
                model.fit(
                    design, outcome.for_estimator(cause), sample_weight=cohort.weight, **asked
                )
        scores = np.array([model.predict(design) for model in causes])
        strata, efron, follow_up = {}, estimator.ties == "efron", at_risk_in(cohort)
        late = outcome.entry is not None and outcome.gives_predictions

        def learned(rows: Bools | slice, site: Ints | None = None) -> Baselines:
            own = follow_up.take(np.arange(len(cohort))[rows])
            baselines = Baselines.learn(own, scores[:, rows], efron, site)
            return baselines.in_steps(own, scores[:, rows], outcome.horizon) if late else baselines

        for code in cohort.sites.tolist() if training.own_levels else ():
            rows = cohort.site == code
            site = outcome.take(rows)
            if site.cases().sum() >= _FEWEST_FOR_A_BASELINE and site.time.max() >= site.horizon:
                strata[code] = learned(rows)
        baselines = learned(slice(None), metadata.get("strata"))
        found = _ordering if getattr(estimator, "separated_", False) else None
        eventless: tuple[str, ...] = ()
        if found:  # Only a lack of events leaves a category's coefficient without an optimum.
            eventless = one_outcome_categories(
                estimator, training.preparation, cohort, lambda rows: not outcome.event[rows].any()
            )
        state = estimator, all(map(all_converged, causes)), eventless, found, ()
        return CauseSpecificCox(*state, tuple(causes), baselines, outcome.horizon, strata, late)

    def likelihood(self, estimator: Any, cohort: Cohort, strata: Ints) -> Likelihood:
        outcome, efron = times_of(cohort), estimator.ties == "efron"
        return Likelihood(
            lambda design: fit_cox(design, at_risk_in(cohort).of_cause(EVENT), strata, efron=efron),
            informative=np.isin(strata, strata[outcome.event == 1]),
            size=int(outcome.event.sum()),
            weighted=cohort.weight is not None,
        )

    def robust(self, estimator: Any) -> Any:
        plain = type(estimator) is CoxLasso
        return RobustCoxLasso(**estimator.get_params()) if plain else estimator

    def honours(self, estimator: Any, design: str) -> bool:
        return design in ("weights", "entry", "landmark")

    def without_markers(self, cohort: Cohort) -> Any:
        return None if times_of(cohort).entry is None else NoEffects()

    def unpenalised(self, estimator: Any) -> Cox:
        return Cox(estimator.ties)

    def describe(self, estimator: Any, facts: Facts, by_site: bool) -> str:
        text, ties = registry.phrase("cox"), f"{estimator.ties.capitalize()}'s method for ties"
        if isinstance(estimator, CoxBlend):
            text = f"a Cox model made of {registry.phrase('blend')}"
        elif isinstance(estimator, CoxLasso):
            text = f"Cox regression with {registry.penalty_phrase(estimator)}"
        return registry.with_tuning(text, estimator, facts, by_site, ties)

    def describe_strata(self, own_levels: bool) -> Iterator[str]:
        yield (
            "It was stratified by site, and its risks took the one baseline that gave the "
            "training rows the same mean survival as a level for each site did."
        )
        if own_levels:
            yield (
                "A training site with three or more events, and follow-up to the horizon, "
                "kept its own baseline instead."
            )


def _for_competing(estimator: Any, columns: int, events: int) -> HazardModel:
    """Too few events to estimate effects from give a competing cause its baseline alone."""
    factor = getattr(estimator, "penalty_factor", np.zeros(columns))
    unpenalised = 0 if factor is None else int((np.asarray(factor) == 0).sum())
    return clone(estimator) if events >= max(_FEWEST_COMPETING, 2 * unpenalised) else NoEffects()


def _ordering(model: str) -> Finding:
    return separation_finding(
        f"For {model}, some markers order the training rows' events", "was measured after the event"
    )
