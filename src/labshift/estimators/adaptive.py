"""Moved."""

from labshift.estimators.lasso import AdaptiveLasso

__all__ = ["AdaptiveLasso"]
