"""OLD."""

from labshift.metrics.calibration import *  # noqa: F403
