"""Moved."""

from typing import Any

import numpy as np


def followed(outcome: Any) -> float:
    return float(np.quantile(outcome.time, 0.9))
