"""OLD."""

from labshift.evaluation.results.markers import *  # noqa: F403
