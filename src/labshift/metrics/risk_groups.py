"""OLD."""

from labshift.metrics.curves import *  # noqa: F403
