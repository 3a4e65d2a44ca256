"""Moved."""

from labshift.estimators.cox_lasso import CoxBlend
from labshift.estimators.lasso import Blend

__all__ = ["Blend", "CoxBlend"]
