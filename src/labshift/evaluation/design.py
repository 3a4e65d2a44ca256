"""OLD."""

from labshift.evaluation.splits import *  # noqa: F403
