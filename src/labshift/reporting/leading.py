"""The sentence that names the markers which carry a model."""

from collections.abc import Sequence

from labshift.core.claim import Claim
from labshift.reporting.words import shortened


def leading_claim(markers: Sequence[str]) -> Claim:
    """No value betrays some follow-up, so only a reader who knows the study can spot it."""
    subject = "these were" if len(markers) > 1 else "this was"
    text = "It rests most on {markers}. Check that " + subject + " known before the outcome."
    return Claim("leading_markers", text, markers=[shortened(name) for name in markers])
