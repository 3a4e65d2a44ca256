"""The one rule by which a verdict calls an estimate clearly off, slightly off, or neither."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from scipy.special import ndtri

from labshift.stats.estimate import Z


class Grade(IntEnum):
    CANNOT_TELL = 0
    SLIGHTLY_OFF = 1
    CLEARLY_OFF = 2


@dataclass(frozen=True, order=True)
class Miss:
    """How an estimate stands to its ideal. Misses sort from the least to the worst.

    Attributes:
        score: Its distance from the ideal, in standard errors as its own interval gives them.
        above: Whether it lies above the ideal.
    """

    grade: Grade = Grade.CANNOT_TELL
    score: float = 0.0
    above: bool = False

    @property
    def certain(self) -> bool:
        return self.grade > Grade.CANNOT_TELL

    @property
    def suggested(self) -> bool:
        """Whether its 95% interval leaves out the ideal, with no allowance for other looks."""
        return self.score > Z


def graded(
    row: Mapping[str, Any],
    ideal: float,
    looks: float = 1,
    tolerance: tuple[float, float] | None = None,
    ratio: bool = False,
    inflation: float = 1.0,
) -> Miss:
    """Judge an `estimate` with its 95% `lower` and `upper`.

    It is off only if it stands out among so many `looks`, by Bonferroni's rule. Then it is
    slightly off within the `tolerance`, and otherwise clearly off. `inflation` multiplies the
    variance, for any chance that the interval leaves out.
    """
    estimate = row["estimate"]
    above = bool(estimate > ideal)
    values = [estimate, row["lower"] if above else row["upper"], ideal]
    if ratio:
        values = [math.log(max(value, 1e-9)) for value in values]
    centre, limit, aim = values
    if math.isnan(centre + limit):
        return Miss()
    score = Z * abs(centre - aim) / max(abs(centre - limit), 1e-12)
    return graded_score(score, estimate, above, looks, tolerance, inflation)


def graded_score(
    score: float,
    estimate: float,
    above: bool,
    looks: float,
    tolerance: tuple[float, float] | None,
    inflation: float = 1.0,
) -> Miss:
    """The same rule, for an estimate that comes with a test's normal score."""
    if not score > ndtri(1 - 0.025 / max(looks, 1)) * math.sqrt(inflation):
        return Miss(Grade.CANNOT_TELL, score, above)
    slight = tolerance is not None and tolerance[0] <= estimate <= tolerance[1]
    return Miss(Grade.SLIGHTLY_OFF if slight else Grade.CLEARLY_OFF, score, above)
