"""How a threshold was set, and what one that was chosen for a target really reaches."""

from collections.abc import Mapping
from typing import Any

from labshift.core.claim import Claim
from labshift.core.nouns import Nouns
from labshift.core.target import Target
from labshift.evaluation.risks import THRESHOLD_FOLDS
from labshift.reporting.words import given_percent

REACHED_METHOD = (
    "The rate that the chosen threshold truly has was given Clopper and Pearson's interval, which "
    "holds for a threshold at an order statistic."
)


def threshold_method(threshold: float | Target | None, nouns: Nouns) -> str:
    if isinstance(threshold, Target):
        above = (
            f"a threshold chosen to reach {given_percent(threshold.value)} {threshold.metric} in "
            f"{THRESHOLD_FOLDS}-fold cross-validation within each training set"
        )
    elif threshold is None:
        above = f"the {nouns.share} in the model's training set"
    else:
        above = f"{threshold:g}"
    return f"A sample was called positive when its risk was above {above}."


def reached_claim(reached: Mapping[str, Any]) -> Claim:
    """From a `metric` with the `lower` and `upper` limits of its true value."""
    facts = {name: reached[name] for name in ("metric", "lower", "upper")}
    return Claim("common.threshold_reaches", **facts)
