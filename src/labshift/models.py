"""The public scikit-learn estimators."""

from labshift.estimators.adaptive import AdaptiveLasso
from labshift.estimators.blend import Blend, CoxBlend
from labshift.estimators.cox import Cox
from labshift.estimators.cox_lasso import AdaptiveCoxLasso, CoxLasso, RobustCoxLasso
from labshift.estimators.lasso import ElasticNet, Lasso, Ridge
from labshift.estimators.logistic import Logistic, Stepwise
from labshift.estimators.network import Network
from labshift.estimators.robust import LabRobust, RobustLasso

__all__ = [
    "AdaptiveCoxLasso",
    "AdaptiveLasso",
    "Blend",
    "Cox",
    "CoxBlend",
    "CoxLasso",
    "ElasticNet",
    "LabRobust",
    "Lasso",
    "Logistic",
    "Network",
    "Ridge",
    "RobustCoxLasso",
    "RobustLasso",
    "Stepwise",
]
