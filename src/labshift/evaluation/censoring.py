"""OLD."""

from labshift.evaluation.schemes import sharing_censoring  # noqa: F401
