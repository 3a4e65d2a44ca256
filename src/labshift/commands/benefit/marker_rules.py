"""The rule from one marker, fitted without the patients that it then advises."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from labshift.core.arrays import Floats, Ints
from labshift.evaluation.splits import Folds
from labshift.evaluation.treatment.gain import Advice
from labshift.evaluation.treatment.marker import Marker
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
