"""OLD."""

from labshift.metrics.recalibration import local_log_odds  # noqa: F401
