"""OLD."""

from labshift.evaluation.notes import *  # noqa: F403
