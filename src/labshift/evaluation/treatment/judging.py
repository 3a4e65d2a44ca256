"""Judge each marker alone: its tests, its held-out gain and its apparent measures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from labshift.core.arrays import Bools, Floats, Ints
from labshift.engine.workers import Workers
from labshift.evaluation.splits import Folds
from labshift.evaluation.treatment import diagnostics
from labshift.evaluation.treatment.design import MOST_CATEGORIES
from labshift.evaluation.treatment.gain import Advice
from labshift.evaluation.treatment.marker import Marker, for_rule
from labshift.evaluation.treatment.measures import Policy, measures
from labshift.evaluation.treatment.ranking import Row, gain_row
from labshift.evaluation.treatment.ranks import blocks_of
from labshift.evaluation.treatment.single_markers import reported_measures
from labshift.evaluation.treatment.trial import Trial

_MOST_ROWS_TOGETHER = 2_000  # With more, all the draws at once would outgrow the cache.


class Draws(NamedTuple):
    """Draws of folds side by side: each fold's balanced training rows, and each row's folds."""

    counts: Floats
    folds: Ints


def draws_among(trial: Trial, rows: Ints, draws: Sequence[Folds]) -> list[Draws]:
    """Draws of folds of the whole trial, for the part of it that is in these rows."""
    batches = [draws] if len(rows) <= _MOST_ROWS_TOGETHER else [[folds] for folds in draws]
    return [_side_by_side(trial, rows, batch) for batch in batches]


def _side_by_side(trial: Trial, rows: Ints, draws: Sequence[Folds]) -> Draws:
    numbers, training = zip(*(folds.among(rows) for folds in draws), strict=True)
    starts = np.cumsum([0, *(masks.shape[1] for masks in training[:-1])])
    counts = trial.balanced(np.hstack(training).astype(np.float64))
    return Draws(counts, np.stack(numbers) + starts[:, None])


def marker_advice(marker: Marker, batches: Sequence[Draws], least_benefit: float) -> Advice:
    """The advice of one marker's rule, averaged over draws of folds of its own rows."""
    return Advice.mean(
        [
            Advice.of(marker.fit(counts).risks, marker.position, folds, least_benefit)
            for counts, folds in batches
        ]
    )


class Judged(NamedTuple):
    """Each table has a row for each marker, in order. `apparent` has a column for each measure."""

    about: pd.DataFrame
    gains: pd.DataFrame
    apparent: pd.DataFrame


@dataclass(frozen=True, eq=False)
class Judge:
    trial: Trial
    values: Floats
    categorical: Bools
    folds: Sequence[Folds]
    policy: Policy

    def all(self, workers: Workers) -> Judged:
        blocks = list(blocks_of(np.arange(self.values.shape[1]), len(self.trial)))
        done = workers.map(self._block, blocks, "Judging the markers")
        owners, answers = zip(*(part for parts in done for part in parts), strict=True)
        return Judged(*(_stacked(owners, rows) for rows in zip(*answers, strict=True)))

    def _block(self, columns: Ints) -> list[tuple[Ints, list[Row]]]:
        return [(own, self._judged(marker)) for own, marker in self._markers(columns)]

    def _markers(self, columns: Ints) -> Iterator[tuple[Ints, Marker]]:
        """One panel of all that can be in it, and the rest one by one."""
        numeric = columns[~self.categorical[columns]]
        panel, kept = Marker.panel(self.trial, self.values.T[numeric])
        if kept.any():
            yield numeric[kept], panel
        for column in np.setdiff1d(columns, numeric[kept]):
            categorical = bool(self.categorical[column])
            yield column[None], Marker.of(self.trial, self.values[:, column], categorical)

    def _judged(self, marker: Marker) -> list[Row]:
        about: Row = {
            "type": "categorical" if marker.categorical else "continuous",
            "n": len(marker.rows),
            "left_out": len(self.trial) - len(marker.rows),
            "separated": False,
        }
        if not self._can_judge(marker):
            return [about, {}, {}]
        about["interaction_p"] = diagnostics.interaction_p(marker)
        about["separated"] = diagnostics.separated(marker)
        found = measures(marker.apparent, marker.apparent, self.policy)
        apparent = {" ".join(key): found[key][..., 0] for key in reported_measures(self.policy)}
        least = self.policy.least_benefit
        advice = marker_advice(for_rule(marker), self._draws(marker), least)
        return [about, gain_row(marker.trial, advice, least), apparent]

    def _can_judge(self, marker: Marker) -> bool:
        too_many = marker.categorical and len(marker.values) > MOST_CATEGORIES
        if too_many or not marker.usable.all():
            return False
        whole = marker.trial is self.trial
        return whole or all(np.ptp(folds.number[marker.rows]) for folds in self.folds)

    def _draws(self, marker: Marker) -> list[Draws]:
        if marker.trial is self.trial:
            return self._whole_draws
        return draws_among(marker.trial, marker.rows, self.folds)

    @cached_property
    def _whole_draws(self) -> list[Draws]:
        return draws_among(self.trial, np.arange(len(self.trial)), self.folds)


def _stacked(owners: Sequence[Ints], rows: Sequence[Row]) -> pd.DataFrame:
    """Each of `rows` has one value for all its owners, or one for each."""

    def column(name: str) -> np.ndarray:
        pairs = zip(owners, rows, strict=True)
        return np.concatenate([np.full(len(own), row.get(name, np.nan)) for own, row in pairs])

    names = dict.fromkeys(name for row in rows for name in row)
    return pd.DataFrame({name: column(name) for name in names}, np.concatenate(owners)).sort_index()
