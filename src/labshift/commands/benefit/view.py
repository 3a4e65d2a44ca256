"""A result together with the user's own words for its outcome, arms and rules."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from labshift.commands.benefit.options import BenefitOptions
from labshift.core.arrays import Floats, Ints
from labshift.core.errors import listed
from labshift.core.finding import Finding
from labshift.evaluation.treatment.trial import Trial
from labshift.intake.read import Intake
from labshift.reporting.metrics import matching
from labshift.reporting.words import UNDEFINED, number, shortened, with_interval
from labshift.stats.estimate import Estimate
from labshift.training.recipe import Recipe

POLICIES = {"all": "treating everyone", "none": "treating no one"}


@dataclass(frozen=True, eq=False)
class TrialView:
    """What a trial says of its markers.

    Attributes:
        trial: The rows that were analysed.
        sites: The codes of their sites.
        left_out: The rows at sites that lack an arm, or its follow-up.
        effect: The fall in the bad outcome's risk from treating everyone.
        tables: `gains`, with the best rule first, and the tables that it is explained by.
    """

    intake: Intake
    options: BenefitOptions
    recipes: Sequence[Recipe]
    trial: Trial
    sites: Ints
    left_out: int
    effect: Estimate
    tables: dict[str, pd.DataFrame]
    findings: Sequence[Finding]

    def table(self, name: str, **equal: object) -> pd.DataFrame:
        """The rows of one of the result's tables that have these values."""
        return matching(self.tables[name], **equal)

    @cached_property
    def judged(self) -> pd.DataFrame:
        """The rules that have a gain, with the best first."""
        return self.table("gains").dropna(subset="gain")

    @cached_property
    def described(self) -> list[str]:
        """The markers that have curves and intervals, with the best first."""
        return list(self.table("curves")["marker"].unique())

    @cached_property
    def _quartiles(self) -> dict[str, Floats]:
        curves = self.table("curves").groupby("marker")["value"]
        return {
            name: np.quantile(values.to_numpy(float), [0, 0.25, 0.75, 1]) for name, values in curves
        }

    @property
    def default(self) -> str:
        return "all" if self.options.treat_all else "none"

    @property
    def better(self) -> str:
        """The policy that did better in the trial."""
        return "all" if self.effect.estimate >= self.options.least_benefit else "none"

    @property
    def gain_name(self) -> str:
        return "net gain" if self.options.least_benefit else "gain"

    @property
    def unit(self) -> str:
        """What a gain is counted in."""
        events = "events prevented" if self.options.event_is_bad else "good events added"
        return f"{'net ' if self.options.least_benefit else ''}{events} per 1,000 patients"

    def per_thousand(self, value: float, lower: float = math.nan, upper: float = math.nan) -> str:
        """With a decimal only in a trial that is large enough to mean it."""
        digits = int(self.effect.se < 0.01) + int(self.effect.se < 0.001)
        return with_interval(1000 * value, 1000 * lower, 1000 * upper, digits)

    def label(self, rule: Any) -> str:
        """A row of `gains`, for a table or an axis."""
        return shortened(rule.rule, 24) + (" (all markers)" if rule.kind == "model" else "")

    def share_treated(self, marker: str) -> float:
        """By the marker's rule, fitted to all patients."""
        return float(self.table("markers", marker=marker)["treats"].iloc[0])

    def who_is_treated(self, marker: str) -> str:
        """'above 4.7', 'in category B', 'everyone': the rule that was fitted to all patients."""
        cutoffs, levels = self.table("cutoffs", marker=marker), self.table("curves", marker=marker)
        if len(cutoffs):
            return _ranges(list(cutoffs["cutoff"]), cutoffs["treat"].iloc[0] == "below")
        if (share := self.share_treated(marker)) in (0, 1):
            return "everyone" if share else "no one"
        if levels.empty:
            return UNDEFINED
        chosen = listed(
            (f"'{shortened(level, 16)}'" for level in levels["level"][levels["treat"]]), 4
        )
        return chosen.replace("' and ", "' or ")

    def value(self, marker: str, value: float) -> str:
        """A marker's value, to a hundredth of its interquartile range whatever its units."""
        least, lower, upper, most = self._quartiles[marker]
        spread = upper - lower or most - least
        if math.isinf(value):
            return number(value)
        size = min(spread, abs(value)) if least > 0 else spread
        digits = 2 - math.floor(math.log10(size or spread or 1))
        if digits > 6 or digits < -4:
            figures = digits + 1 + math.floor(math.log10(abs(value) or 1))
            return f"{value:.{min(max(figures, 1), 15)}g}".replace("-", "−")
        return number(round(value, digits), max(digits, 0))


def gain_over(rule: Any, policy: str) -> tuple[float, ...]:
    """The estimate and its limits, from a row of `gains`."""
    return tuple(getattr(rule, f"over_{policy}{end}") for end in ("", "_lower", "_upper"))


def _ranges(cutoffs: list[float], treats_lowest: bool) -> str:
    """Every other range that the cut-offs make. They are printed in full."""
    edges = ["", *(f"{cutoff:,.15g}".replace("-", "−") for cutoff in cutoffs), ""]
    ranges = [
        f"between {low} and {high}" if low and high else f"above {low}" if low else f"below {high}"
        for low, high in pairwise(edges)
    ]
    return " or ".join(ranges[0 if treats_lowest else 1 :: 2])
