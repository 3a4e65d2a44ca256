"""Moved."""

from labshift.predictors.bridging.controls import threshold_of_controls

__all__ = ["threshold_of_controls"]
