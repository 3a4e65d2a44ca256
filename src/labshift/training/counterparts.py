"""Kept until its callers use `Learning.suited`."""

from typing import Any

from labshift.core.capability import implementation
from labshift.training.learning import Learning


def suited(name: str, estimator: Any, timed: bool) -> Any:
    return implementation(Learning, "survival" if timed else "binary")().suited(name, estimator)
