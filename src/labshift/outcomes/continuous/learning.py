"""A continuous outcome is learned by least squares, or by any regressor."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import sklearn

from labshift.core.arrays import Ints
from labshift.core.cohort import Cohort
from labshift.estimators.glm.penalised import (
    AdaptiveLinearLasso,
    LinearBlend,
    LinearLasso,
    RobustLinearLasso,
)
from labshift.estimators.glm.plain import Linear
from labshift.estimators.glm.scale import FOLDS, SKEWED, choose_scale, is_skewed
from labshift.outcomes.continuous.outcome import values_of
from labshift.stats.outcome_scale import OutcomeScale
from labshift.training.learning import Likelihood, TrainingSet
from labshift.training.registry import REGRESSORS
from labshift.training.responses import Forms, NumberFit, ResponseLearner, ResponseLearning


class LeastSquares(ResponseLearner):
    scale = "mean"
    link = inverse_link = staticmethod(np.asarray)
    PLAIN = Linear
    PENALISED = Forms(LinearLasso, AdaptiveLinearLasso, RobustLinearLasso, LinearBlend)
    REGRESSION, METHOD = "linear regression", "least squares"
    OTHER_SCALES = (
        f"If a training set's outcome was never negative and had a skewness over {SKEWED}, it was "
        "fitted on its own scale, as a square root or as a logarithm: the mildest of those whose "
        f"lasso had an absolute error within one standard error of the least, in {FOLDS}-fold "
        "cross-validation. Predictions were transformed back, along a straight line from 3 SDs "
        "above the mean score. They were then shifted (square root) or multiplied (logarithm) to "
        "have the outcome's mean in training, and judged on the outcome's own scale.",
    )

    def fit(self, estimator: Any, training: TrainingSet) -> NumberFit:
        value, scale = values_of(training.cohort), _scale_for(estimator, training)
        fit = self.fitted(estimator, training, scale.powered(value))
        if scale.power != 1:
            score = fit.predict(training.preparation, training.adjusted, same_sites=True)
            scale = scale.fitted(value, score, training.cohort.weights)
        return NumberFit(**vars(fit), scale=scale)

    def likelihood(self, estimator: Any, cohort: Cohort, strata: Ints) -> Likelihood:
        return super().likelihood(estimator, cohort, strata)._replace(estimates_scale=True)

    def describe_strata(self, own_levels: bool) -> Iterator[str]:
        yield (
            "Its coefficients were estimated within sites, with an intercept for each, and one "
            "intercept then made the training rows' mean prediction equal to their mean outcome."
        )
        if own_levels:
            yield "Rows from a training site took that site's own intercept instead."


def _scale_for(estimator: Any, training: TrainingSet) -> OutcomeScale:
    """It owes nothing to an imputation, so that the fits to all of them can be pooled."""
    cohort, value = training.cohort, values_of(training.cohort)
    if training.scale_seed is None or not is_skewed(value):
        return OutcomeScale()
    design = training.preparation.design(cohort, same_sites=True)
    shared: dict[str, Any] = {
        name: getattr(estimator, name, None) for name in ("penalty_factor", "ridge")
    }
    lasso = LinearLasso(FOLDS, random_state=training.scale_seed, stop_early=True, **shared)
    groups = training.metadata(cohort).get("groups")
    return choose_scale(lasso, design, value, cohort.weights, groups)


class ContinuousLearning(ResponseLearning):
    FAMILY, LEARNER, PLAIN = "continuous", LeastSquares, "linear"
    REGRESSION = STRATIFIED = LeastSquares.REGRESSION

    def counterpart(self, estimator: Any) -> Any:
        """The trees of a named forest or of boosting become regression trees."""
        if (kind := REGRESSORS.get(type(estimator).__name__)) is None:
            return estimator
        usual, regressor = type(estimator)().get_params(), getattr(sklearn.ensemble, kind)()
        changed = {k: v for k, v in estimator.get_params().items() if v != usual[k]}
        # Breiman's third of the columns at each split, where scikit-learn would try them all.
        shares = {"max_features": 0.33} if "Forest" in kind else {}
        suits = changed.keys() <= regressor.get_params().keys() - {"criterion", "loss"}
        return regressor.set_params(**shares | changed) if suits else estimator

    def usual(self, cohort: Cohort) -> float:
        return float(np.average(values_of(cohort), weights=cohort.weight))

    def effective_size(self, cohort: Cohort, patient: Ints, strata: Ints) -> int:
        return len(np.unique(patient)) - len(np.unique(strata))
