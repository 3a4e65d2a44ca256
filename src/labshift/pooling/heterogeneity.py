"""OLD."""

from labshift.pooling.classical import *  # noqa: F403
