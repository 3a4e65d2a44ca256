"""What a threshold that was chosen for a target really reaches, in words."""

from collections.abc import Mapping
from typing import Any

from labshift.core.claim import Claim

REACHED_METHOD = (
    "The rate that the chosen threshold truly has was given Clopper and Pearson's interval, which "
    "holds for a threshold at an order statistic."
)


def reached_claim(reached: Mapping[str, Any]) -> Claim:
    """From a `metric` with the `lower` and `upper` limits of its true value."""
    text = "Where the threshold was set, its true {metric} may be from "
    text += "{lower:percent} to {upper:percent} (95% CI)."
    facts = {name: reached[name] for name in ("metric", "lower", "upper")}
    return Claim("threshold_reaches", text, **facts)
