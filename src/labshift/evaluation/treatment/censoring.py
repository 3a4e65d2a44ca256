"""Weights that undo censoring before the horizon. Arms never share a model of censoring."""

from dataclasses import dataclass

import numpy as np

from labshift.core.arrays import Bools, Floats, Ints
from labshift.core.cohort import Cohort
from labshift.outcomes.survival.outcome import TimeToEvent
from labshift.stats import ipcw
from labshift.stats.censoring_predictors import censoring_by_markers

OWN_CURVE = 30
"""A site with this many rows in each arm has its own curves. Smaller sites share theirs."""


@dataclass(frozen=True, eq=False)
class Censoring:
    """One entry a row.

    Attributes:
        weight: How many rows it stands for, which is 0 if it was censored before the horizon.
        typical: By arm and outcome, the mean weight that a patient at the row's site would get.
        cox_weighted: For each arm, whether the markers predict its censoring.
    """

    weight: Floats
    typical: Floats
    cox_weighted: tuple[bool, ...] = (False, False)

    @classmethod
    def of(cls, cohort: Cohort, bad: Ints, arm: Ints, site: Ints) -> "Censoring | None":
        """None if every row's outcome at the horizon is known."""
        outcome = cohort.outcome
        if not isinstance(outcome, TimeToEvent) or outcome.known().all():
            return None
        follow_up, horizon, group = outcome.follow_up, outcome.horizon, curve_groups(arm, site)
        score, weight = censoring_by_markers(cohort, group, arm), np.zeros(len(arm))
        typical = np.ones((group.max() + 1, 2, 2))
        for code in np.unique(2 * group + arm):
            rows = 2 * group + arm == code
            found = ipcw.Censoring.of(follow_up.take(rows), horizon, score[rows]).weights
            sums, squares = (np.bincount(bad[rows], found**power, 2) for power in (1, 2))
            weight[rows], unseen = found, np.full(2, found.max())
            typical[divmod(code, 2)] = np.divide(squares, sums, out=unseen, where=sums > 0)
        return cls(weight, typical[group], tuple(bool(score[arm == one].any()) for one in (0, 1)))

    def take(self, rows: Ints) -> "Censoring":
        return Censoring(self.weight[rows], self.typical[rows], self.cox_weighted)

    def inflation(self, arm: int, risk: Floats | float) -> Floats:
        """How many times larger a weighted residual's variance is than the binomial one."""
        return risk * self.typical[:, arm, 0] + (1 - risk) * self.typical[:, arm, 1]


def curve_groups(arm: Ints, site: Ints) -> Ints:
    """A number for each site that has its own censoring curves, and 0 for the others."""
    return np.where(smaller_arm(arm, site) >= OWN_CURVE, site + 1, 0)


def smaller_arm(arm: Ints, site: Ints) -> Floats:
    """The size of the smaller arm at each row's site."""
    return np.minimum(np.bincount(site, arm), np.bincount(site, 1 - arm))[site]


def followed(outcome: TimeToEvent, group: Ints) -> Bools:
    """Which rows are in a group whose risk by the horizon can be told."""
    reaching = [
        code
        for code in np.unique(group)
        if outcome.take(group == code).follow_up.reaches(outcome.horizon)
    ]
    return np.isin(group, reaching)
