"""The public scikit-learn estimators."""

from importlib import import_module
from typing import Any

_HOMES = {
    "AdaptiveCoxLasso": "cox_lasso",
    "AdaptiveLasso": "adaptive",
    "Blend": "blend",
    "Cox": "cox",
    "CoxBlend": "blend",
    "CoxLasso": "cox_lasso",
    "ElasticNet": "lasso",
    "LabRobust": "robust",
    "Lasso": "lasso",
    "Logistic": "logistic",
    "Network": "network",
    "Ridge": "lasso",
    "RobustCoxLasso": "cox_lasso",
    "RobustLasso": "robust",
    "Stepwise": "logistic",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"labshift.estimators.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
