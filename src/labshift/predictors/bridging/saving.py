"""Moved."""

from labshift.predictors.bridging.matching import threshold_of_controls

__all__ = ["threshold_of_controls"]
