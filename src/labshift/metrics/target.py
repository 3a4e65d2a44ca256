"""Kept until its callers import `core.target`."""

from labshift.core.target import Target, parse_targets, threshold_target

__all__ = ["Target", "parse_targets", "threshold_target"]
