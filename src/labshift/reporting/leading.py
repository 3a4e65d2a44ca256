"""The sentence that names the markers which carry a model."""

from collections.abc import Sequence

from labshift.core.claim import Claim


def leading_claim(markers: Sequence[str]) -> Claim:
    """No value betrays some follow-up, so only a reader who knows the study can spot it."""
    return Claim("common.leading_markers", markers=list(markers))
