"""Which estimator stands for a model, given the kind of outcome."""

from typing import Any

from labshift.core.errors import InputError
from labshift.estimators.adaptive import AdaptiveLasso
from labshift.estimators.blend import Blend, CoxBlend
from labshift.estimators.cox import HazardModel
from labshift.estimators.cox_lasso import AdaptiveCoxLasso, CoxLasso, RobustCoxLasso, TunedCox
from labshift.estimators.lasso import ElasticNet, Lasso, Ridge
from labshift.estimators.robust import LabRobust, RobustLasso
from labshift.estimators.sklearn_adapter.weights import without_weights

_COUNTERPARTS: dict[type, tuple[type[TunedCox], dict[str, Any]]] = {
    Lasso: (CoxLasso, {}),
    ElasticNet: (CoxLasso, {}),
    Ridge: (CoxLasso, {"l1_ratio": 0}),
    AdaptiveLasso: (AdaptiveCoxLasso, {}),
    RobustLasso: (RobustCoxLasso, {}),
    Blend: (CoxBlend, {}),
}


def suited(name: str, estimator: Any, timed: bool) -> Any:
    """The estimator that learns this kind of outcome. Raises `InputError` if there is none.

    For times to an event, a penalised regression becomes its Cox counterpart, with its options.
    Any other classifier stays as it is, and must take weights.
    """
    robust = isinstance(estimator, LabRobust)
    inner = estimator.estimator if robust else estimator
    if not timed:
        if isinstance(inner, HazardModel):
            raise InputError(f"The model '{name}' needs times. Name their column with --time.")
        return estimator
    if type(inner) in _COUNTERPARTS:
        inner = _as_cox(name, inner)
    if not isinstance(inner, HazardModel):
        if (part := without_weights(estimator)) is not None:
            raise InputError(
                f"The model '{name}' cannot allow for censoring, since {type(part).__name__} takes "
                "no weights. With --time, choose a model such as lasso, cox or forest, or a "
                "classifier that takes sample_weight."
            )
        return estimator
    if not robust:
        return inner
    if type(inner) is not CoxLasso:
        raise InputError(f"The model '{name}' has no form for --time. Choose robust_lasso.")
    return RobustCoxLasso(**inner.get_params())


def _as_cox(name: str, estimator: Any) -> TunedCox:
    kind, settings = _COUNTERPARTS[type(estimator)]
    options = estimator.get_params(deep=False)
    if options.pop("ridge") is not None:
        raise InputError(f"With --time, '{name}' is a Cox model, which takes no ridge option.")
    del options["stratify"]  # A fold needs its share of the events.
    options.pop("stop_early", None)  # A Cox path always does.
    return kind(**options | settings | {"cv_ties": "efron"})
