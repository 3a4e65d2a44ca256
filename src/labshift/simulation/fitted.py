"""A fitted model as the scorer sees it, and its metrics on sampled patients."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
from scipy.special import expit, logit

from labshift.core.arrays import Bools, Floats
from labshift.core.cohort import Cohort
from labshift.estimators.network import Network
from labshift.evaluation.controls import Overfit, known_controls
from labshift.metrics.catalogue import METRICS, proportions
from labshift.metrics.sample import Sample, called_positive
from labshift.metrics.scoring import value_of
from labshift.predictors.bridging.parts import KnownControls
from labshift.training.recipe import Recipe
from labshift.training.trained import Trained, train

NEED_PROBABILITIES = tuple(name for name, metric in METRICS.items() if metric.needs_risks)


@dataclass(frozen=True, eq=False)
class Scorable:
    """A model that gives risks, a linear rule for the log odds, or both.

    Attributes:
        selected: The markers with a coefficient that is not zero, if the model has coefficients.
        probabilities: Whether its outputs claim to be risks, so that calibration means something.
        reported: What each validation scheme said of each metric, from the training data alone.
        controls: Gives the summary of its training controls, which is made only if asked for.
    """

    trained: Trained | None = None
    rule: tuple[Floats, float] | None = None
    selected: Bools | None = None
    probabilities: bool = True
    converged: bool = True
    reported: dict[tuple[str, str], Any] = field(default_factory=dict)
    controls: Callable[[], KnownControls | None] = lambda: None

    def scorable(self, metrics: Sequence[str]) -> list[str]:
        """The validation metrics among these that mean something for this model."""
        barred = () if self.probabilities else NEED_PROBABILITIES
        return [name for name in metrics if name in METRICS and name not in barred]


def gives_probabilities(estimator: Any) -> bool:
    return not (isinstance(estimator, Network) and estimator.output == "linear")


def fit(recipe: Recipe, cohort: Cohort, seed: int) -> Scorable:
    trained = train(recipe, cohort, seed)
    effects = trained.effects()
    return Scorable(
        trained=trained,
        rule=None if effects is None else _linear_rule(trained, cohort),
        selected=None if effects is None else effects != 0,
        probabilities=gives_probabilities(recipe.estimator),
        converged=trained.fit.converged,
        controls=cache(lambda: known_controls(trained, cohort, Overfit.of(recipe, cohort, seed))),
    )


def recovery(selected: Bools, informative: int) -> dict[str, Floats]:
    """How well the selected markers match the first `informative` ones, along the last axis."""
    noise = selected.shape[-1] - informative
    found, false = selected[..., :informative].sum(-1), selected[..., informative:].sum(-1)
    return {
        "recovery": found / (informative or np.nan),
        "false_selection": false / (noise or np.nan),
        "exact_recovery": 1.0 * ((found == informative) & (false == 0)),
        "selected": 1.0 * (found + false),
    }


def sampled_by_site(
    fitted: Scorable, cohort: Cohort, metrics: Sequence[str], threshold: float
) -> dict[str, Floats]:
    """Each metric at each site, and `noise`: the sampling variance of that site's accuracy."""
    if fitted.rule is not None:
        ranking = cohort.markers @ fitted.rule[0] + fitted.rule[1]
        risk, called = expit(ranking), ranking > logit(threshold)
    else:
        assert fitted.trained is not None
        ranking = risk = fitted.trained.risk(cohort)
        called = called_positive(risk, threshold)
    return by_site(cohort, ranking, risk, called, metrics)


def by_site(
    cohort: Cohort, ranking: Floats, risk: Floats, called: Bools, metrics: Sequence[str]
) -> dict[str, Floats]:
    values = _from_tables(cohort, called)
    for name in [name for name in metrics if name not in values]:
        # A score ranks patients even where its risks have rounded to 0 or 1.
        scored = Sample(cohort.events.event, risk if name in NEED_PROBABILITIES else ranking)
        values[name] = np.array([value_of(name, site) for site in scored.by(cohort.site).values()])
    return {name: values[name] for name in (*metrics, "noise")}


def mean_over_labs(by_lab: dict[str, Floats]) -> dict[str, float]:
    """Each metric's mean over the labs where it is defined, and accuracy's variance over them."""
    means = {name: _mean_where_defined(values) for name, values in by_lab.items()}
    if len(by_lab.get("accuracy", ())) > 1:
        spread = float(by_lab["accuracy"].var(ddof=1))
        means["accuracy_variance"] = spread - means.get("noise", 0.0)
    return means


def _mean_where_defined(values: Floats) -> float:
    defined = values[np.isfinite(values)]
    return float(defined.sum() / len(defined)) if len(defined) else np.nan


def _from_tables(cohort: Cohort, called: Bools) -> dict[str, Floats]:
    cells = 4 * cohort.site + 2 * cohort.events.event + (called == cohort.events.event)
    tables = np.bincount(cells, minlength=4 * len(cohort.site_names)).reshape(-1, 2, 2)
    sizes, patients = tables.sum(axis=2), tables.sum(axis=(1, 2))
    right = tables[..., 1] / np.maximum(sizes, 1)
    # A metric is undefined at a lab if it depends on the rate in a class that the lab lacks.
    low, high = (
        proportions(*np.where(sizes > 0, right, rate).T[::-1], sizes[:, 1] / patients)  # type: ignore[call-arg]
        for rate in (0, 1)
    )
    noise = (tables.prod(axis=2) / np.maximum(sizes - 1, 1)).sum(axis=1) / patients**2
    return {name: np.where(low[name] == high[name], low[name], np.nan) for name in low} | {
        "noise": noise
    }


def _linear_rule(trained: Trained, cohort: Cohort) -> tuple[Floats, float] | None:
    """The model's coefficients, if they give its very risks at a new lab."""
    width = cohort.markers.shape[1]
    weights = np.ravel(trained.estimator.coef_)[:width]
    intercept = np.ravel(getattr(trained.estimator, "intercept_", ()))
    if trained.recipe.uses_site_markers or len(weights) < width or len(intercept) != 1:
        return None
    risk = expit(cohort.markers @ weights + intercept[0])
    same = np.allclose(risk, trained.risk(cohort), rtol=0, atol=1e-9)
    return (weights, float(intercept[0])) if same else None
