"""How well a row of risks, one for each class, tells the classes apart."""

from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from typing import ClassVar

import numpy as np

from labshift.core.arrays import Floats, Ints
from labshift.metrics.discrimination import Ranking, auc_ranking
from labshift.metrics.sample import Predicted, RowScores, Sample
from labshift.stats.estimate import kish_size


@dataclass(frozen=True, eq=False)
class ClassSample(Predicted):
    """`outcome` is each row's position among the columns of `risk`."""

    family: ClassVar[str] = "classes"

    @cached_property
    def called(self) -> Ints:
        """Each row's likeliest class."""
        return self.risk.argmax(axis=1)

    @cached_property
    def present(self) -> Ints:
        return np.unique(self.outcome)

    @cached_property
    def size(self) -> float:
        return right_calls(self).size

    @cached_property
    def class_size(self) -> float:
        """The size of each of two classes whose AUC would be as precise as the mean over pairs."""
        sizes = np.array([kish_size(self.weights[self.outcome == k]) for k in self.present])
        return float(len(sizes) ** 2 / (2 * (1 / sizes).sum()))

    def against_rest(self, code: int) -> Sample:
        """That class as the cases. A row is called positive where it is the likeliest."""
        case, cut = (self.outcome == code).astype(np.int64), np.where(self.called == code, -1, 2.0)
        return Sample(
            case, self.risk[:, code], cut, self.patient, self.weight, sampled=self.sampled
        )


def hand_till(sample: ClassSample) -> Ranking | None:
    """The mean AUC over the ordered pairs of the classes that the sample has."""
    pairs, areas = list(permutations(sample.present, 2)), []
    influence = np.zeros(len(sample))
    for first, second in pairs:
        rows = np.flatnonzero((sample.outcome == first) | (sample.outcome == second))
        case = (sample.outcome[rows] == first).astype(np.int64)
        pair = auc_ranking(Sample(case, sample.risk[rows, first], weight=sample.weights[rows]))
        assert pair
        areas.append(pair.value)
        influence[rows] += pair.influence / len(pairs)
    if not pairs:
        return None
    # A class of one row shows no spread, so it is given that of a row that falls anywhere.
    lone = np.bincount(sample.outcome)[sample.outcome] == 1
    influence[lone] = 2 / len(sample.present) / np.sqrt(12)
    return Ranking(float(np.mean(areas)), influence, sample.class_size, sample.class_size)


def log_losses(sample: ClassSample) -> Floats:
    """A risk of 0 is moved to half the least other risk, or to half a row's share if lower."""
    least = min(sample.risk[sample.risk > 0].min(), 1 / (len(sample) + 1))
    own = sample.risk[np.arange(len(sample)), sample.outcome]
    return -np.log(np.where(own > 0, own, max(least / 2, 5e-324)))


def squared_errors(sample: ClassSample) -> Floats:
    own = sample.outcome[:, None] == np.arange(sample.risk.shape[1])
    return ((sample.risk - own) ** 2).sum(axis=1)


def right_calls(sample: ClassSample) -> RowScores:
    right = (sample.called == sample.outcome) * 1.0
    return RowScores(right, sample.weights, sample.patient, sampled=sample.sampled, is_share=True)


def balanced_calls(sample: ClassSample) -> RowScores:
    """Each class that the sample has counts alike. One class alone gives nothing."""
    shares = sample.weights / np.bincount(sample.outcome, sample.weights)[sample.outcome]
    weights = shares * (len(sample.present) > 1)
    return right_calls(sample)._replace(weights=weights, strata=sample.outcome)
