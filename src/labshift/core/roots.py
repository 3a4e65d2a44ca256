"""Where a function is zero. Importing SciPy's solvers takes longer than a small study's fits."""

from collections.abc import Callable

_PRECISION = 1e-12


def zero_between(function: Callable[[float], float], low: float, high: float) -> float:
    """By bisection. The function's signs at the two ends must differ."""
    rising, enough = function(low) < 0, _PRECISION * max(abs(low), abs(high))
    while high - low > enough:
        middle = (low + high) / 2
        low, high = (middle, high) if (function(middle) < 0) == rising else (low, middle)
    return float(low + high) / 2
