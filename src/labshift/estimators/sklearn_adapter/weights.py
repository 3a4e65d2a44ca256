"""Giving the rows' weights to any classifier, and to each of its parts."""

from inspect import signature
from typing import Any

import sklearn
from sklearn import config_context
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from labshift.core.arrays import Floats, Ints
from labshift.estimators.sklearn_adapter import routing
from labshift.estimators.sklearn_adapter.nested import parts

# Ours say `weights`, since scikit-learn's `sample_weight` promises the fit of repeated rows.
_NAMES = ("sample_weight", "weights")


def without_weights(estimator: Any) -> Any:
    """The part of a classifier that stands in the way of weights, or None if it takes them."""
    for part in reversed(parts(estimator)):
        classifiers = [inner for inner in parts(part) if _classifies(inner)]
        innermost = classifiers == [part]
        if hasattr(part, "fit_resample") or (innermost and not _takes_weights(part)):
            return part
    ready = clone(estimator)
    _ask_for_weights(ready)
    reached = routing.requested(ready, "fit", dict.fromkeys(_NAMES))
    return None if reached or _takes_weights(estimator) else estimator


def fit_weighted(
    estimator: Any, X: Any, y: Ints, metadata: dict[str, Any], weights: Floats | None
) -> None:
    """Fit, giving each part the metadata that it asks for, and any weights if it takes them."""
    if weights is not None:
        _ask_for_weights(estimator)
        metadata = metadata | dict.fromkeys(_NAMES, weights)
    with routing.routed(estimator, "fit", metadata) as asked:
        if weights is not None and not asked.keys() & _NAMES:  # AdaBoost has no routing.
            asked["sample_weight"] = weights
        estimator.fit(X, y, **asked)


def _classifies(part: Any) -> bool:
    return hasattr(part, "predict") and not hasattr(part, "transform")


def _takes_weights(part: Any) -> bool:
    return any(has_fit_parameter(part, name) for name in _NAMES)


def _ask_for_weights(estimator: Any) -> None:
    with config_context(enable_metadata_routing=True):
        for part in parts(estimator):
            for method in ("fit", "score"):
                ask = getattr(part, f"set_{method}_request", None)
                if ask and "sample_weight" in signature(ask).parameters:
                    ask(sample_weight=True)
            if isinstance(scoring := getattr(part, "scoring", None), str) and scoring != "loss":
                scorer = sklearn.metrics.get_scorer(scoring)
                part.scoring = scorer.set_score_request(sample_weight=True)
