"""The tables that only a time-to-event outcome has."""

from scipy.special import ndtr

from labshift.stats.estimate import Estimate


def drift_rows(named: dict, drift: Estimate) -> list[dict]:
    """A model's row of `proportional_hazards`, if its drift is known."""
    if not drift.se > 0:
        return []
    return [named | drift._asdict() | {"p_value": 2 * ndtr(-abs(drift.estimate) / drift.se)}]
