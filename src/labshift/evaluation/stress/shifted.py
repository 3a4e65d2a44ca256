"""How much markers differ between labs, and a model's rows as such labs would measure them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtri

from labshift.core.arrays import Bools, Floats, Ints
from labshift.core.cohort import Cohort
from labshift.core.errors import InputError
from labshift.evaluation.risks import Risks
from labshift.evaluation.schemes import Evaluated
from labshift.metrics.sample import safe_logit
from labshift.pooling.lab_variance import LabVariance, lab_variance
from labshift.predictors.bridging.columns import sds
from labshift.predictors.predictor import Scored
from labshift.preprocessing.stand_ins import StandIns
from labshift.preprocessing.transform import Transform, transformed
from labshift.training.recipe import Recipe
from labshift.training.trained import Trained

ROWS_A_CLASS = 400
_VALUES_AT_ONCE = 4_000_000


@dataclass(frozen=True, eq=False)
class MarkerShifts:
    """A cohort on the models' scale, which of its markers can shift, and by how much they do."""

    cohort: Cohort
    continuous: Bools
    labs: LabVariance

    @classmethod
    def of(cls, cohort: Cohort, recipe: Recipe) -> "MarkerShifts":
        scaled = transformed(cohort, recipe.transform, recipe.as_given)
        return cls.among(scaled, recipe.shifting(scaled))

    @classmethod
    def among(cls, cohort: Cohort, continuous: Bools) -> "MarkerShifts":
        known, (case, _) = cohort.events.known(), cohort.events.at()
        labs = lab_variance(cohort.markers[known][:, continuous], case[known], cohort.site[known])
        return cls(cohort, continuous, labs)

    def table(self) -> pd.DataFrame:
        """One row a continuous marker, with the largest τ² first."""
        labs, names = self.labs, np.array(self.cohort.names, object)[self.continuous]
        columns = {"tau2": labs.tau2, "lower": labs.lower, "upper": labs.upper}
        table = pd.DataFrame({"marker": names, **columns, "within_sd": np.sqrt(labs.within)})
        return table.sort_values("tau2", ascending=False, kind="stable", ignore_index=True)

    def correlations(self, risks: Risks) -> Floats:
        """Each continuous marker's correlation with the log odds, within a site and class."""
        sample = risks.sample()
        rows = risks.scored[sample.weights > 0]
        cell = 2 * self.cohort.site[rows] + sample.outcome[sample.weights > 0]
        markers = _unit_residuals(self.cohort.markers[np.ix_(rows, self.continuous)], cell)
        return _unit_residuals(safe_logit(risks.risk[rows])[:, None], cell)[:, 0] @ markers

    def tau2(self, risks: Risks) -> float:
        """Average τ², weighting a marker by how much an offset in it moves the model's score.

        For independent markers in a linear model, that is the τ² of the score itself.
        """
        known = np.isfinite(self.labs.tau2)
        count = int(known.sum())
        if not count:
            return np.nan
        chance = 2 * np.log(count) / len(risks.scored)  # The most that noise is likely to reach.
        weights = np.maximum(self.correlations(risks)[known] ** 2 - chance, 0)
        if effects := [fit.effects for fit in risks.fits if fit.effects is not None]:
            # Coefficients come per SD over all rows, and offsets per SD within a site and class.
            columns = np.flatnonzero(self.continuous)[known]
            units = self.labs.within[known] / np.nanvar(self.cohort.markers[:, columns], axis=0)
            weights = np.mean(np.square(effects), axis=0)[columns] * units
        return float(np.average(self.labs.tau2[known], weights=weights + 1e-12))


def _unit_residuals(values: Floats, cell: Ints) -> Floats:
    """Departures from the cell's mean, scaled to length 1. A missing value has none."""
    residuals = np.zeros(values.shape)
    for code in np.unique(cell):
        within = values[cell == code]
        mean = np.nansum(within, axis=0) / np.maximum((~np.isnan(within)).sum(axis=0), 1)
        residuals[cell == code] = np.nan_to_num(within - mean)
    return residuals / np.maximum(np.linalg.norm(residuals, axis=0), 1e-9)


@dataclass(frozen=True, eq=False)
class _Fold:
    """A model, the positions of the rows that it did not train on, and those rows.

    Labs shift the markers on the scale that the model sees, so both start after its transform.

    Attributes:
        reads: Which of the continuous markers the model reads, and `columns` where it has them.
        units: For each of those, this fold's units in one of `MarkerShifts`. They differ
            where a fold logs a marker that the whole table would not, or the reverse.
    """

    trained: Trained
    places: Ints
    cohort: Cohort
    reads: Bools
    columns: Ints
    units: Floats

    @classmethod
    def of(
        cls, trained: Trained, places: Ints, cohort: Cohort, rows: Ints, markers: MarkerShifts
    ) -> "_Fold":
        steps = list(trained.preparation.steps)
        cohort = cohort.select(trained.names) if trained.panel else cohort
        for step in [step for step in steps if isinstance(step, StandIns | Transform)]:
            cohort = step.apply(cohort)
            steps.remove(step)
        own = np.array([markers.cohort.position[name] for name in trained.names])
        reads = np.isin(np.flatnonzero(markers.continuous), own)
        columns = np.flatnonzero(markers.continuous[own])
        here, whole = sds(cohort.markers[:, columns]), sds(markers.cohort.markers[:, own[columns]])
        trained = replace(trained, preparation=replace(trained.preparation, steps=tuple(steps)))
        return cls(trained, places, cohort.take(rows), reads, columns, here / whole)


class ShiftedRows:
    """Held-out rows with their sites' own offsets taken out of the log odds.

    For a Cox model, read log hazards for log odds throughout: `link` and `risk` go to and fro.

    Attributes:
        kept: The rows that are used: all, or evenly spaced quantiles of a large class.
        outcome: Theirs.
        weight: What each counts for within its class, to make up for censored rows.
        score: Their log odds at a lab without a shift.
        threshold: The risk above which each is called positive.
    """

    def __init__(self, internal: Risks, markers: MarkerShifts) -> None:
        cohort, sample = internal.cohort, internal.sample()
        known = sample.weights > 0
        scored = internal.scored[known]
        outcome, weight = sample.outcome[known], sample.weights[known]
        learner = next((fit.trained.recipe.learner for fit in internal.fits if fit.trained), None)
        self.link: Callable[[Floats], Floats] = learner.link if learner else logit
        self.risk: Callable[[Floats], Floats] = learner.inverse_link if learner else expit
        site = cohort.site[scored]
        score = (safe_logit if self.link is logit else self.link)(internal.risk[scored])
        self._extreme = np.abs(score).max()
        score = score - lab_variance(score[:, None], outcome, site).offsets[site, 0]
        threshold = internal.threshold[scored]
        margin = score - self.link(threshold)
        kept = np.concatenate([_evenly(margin, outcome == label, weight) for label in (0, 1)])
        thinned = np.bincount(outcome) > ROWS_A_CLASS
        self.weight = np.where(thinned[outcome], 1.0, weight)[kept]
        self.outcome, self.score, self.threshold = outcome[kept], score[kept], threshold[kept]
        self.kept = scored[kept]
        self._folds = [
            _Fold.of(fit.trained, places, cohort, scored[kept[places]], markers)
            for fit in internal.fits
            if fit.trained is not None
            and len(places := np.flatnonzero(np.isin(scored[kept], fit.split.test)))
        ]
        self._columns = np.flatnonzero(markers.continuous)
        self._spread = np.sqrt(np.nan_to_num(markers.labs.within))
        self._correlations = markers.correlations(internal)

    def draw_labs(self, count: int, correlation: float, rng: np.random.Generator) -> Floats:
        """Each lab's offsets at τ² = 1, in the markers' units.

        Along the direction that moves the score most, the labs are evenly spaced normal
        quantiles. That leaves their distribution as it is, and removes most of the noise.
        """
        separate, common = math.sqrt(1 - correlation), math.sqrt(correlation)
        slopes = self._slopes
        influence = self._correlations if slopes is None else slopes.mean(axis=0) * self._spread
        guide = np.append(separate * influence, common * influence.sum())
        guide /= np.linalg.norm(guide) or 1
        draws = rng.standard_normal((count, len(guide)))
        draws += np.outer(ndtri((np.arange(count) + 0.5) / count) - draws @ guide, guide)
        return (separate * draws[:, :-1] + common * draws[:, -1:]) * self._spread

    def scores(self, offsets: Floats) -> Floats:
        """The log odds of every row at each lab."""
        moves = np.zeros((len(offsets), len(self.score)))
        if not offsets.any() or self._folds[0].trained.recipe.uses_site_markers:
            return self.score + moves  # Harmonising takes a lab's offsets out again.
        typical = np.empty((len(offsets), len(self._folds)))
        for number, fold in enumerate(self._folds):
            read = offsets[:, fold.reads]
            if self._slopes is None:
                moved = self._predicted_moves(fold, read)
            else:
                moved = self._linear_moves(fold, self._slopes[number, fold.reads], read)
            typical[:, number] = moved.mean(axis=1)
            moves[:, fold.places] = moved - typical[:, [number]]
        # A real lab meets one model, not ten, so each takes the mean move of a single fold.
        lab = np.arange(len(offsets))
        return self.score + moves + typical[lab, lab % len(self._folds), None]

    @cached_property
    def _slopes(self) -> Floats | None:
        """For each fold, the log odds that a unit of each marker adds; None unless linear."""
        slopes = np.zeros((len(self._folds), len(self._columns)))
        probe = self._spread[None, :] * np.cos(np.arange(len(self._columns))) / 10
        for of_fold, fold in zip(slopes, self._folds, strict=True):
            trained = fold.trained
            if trained.effects() is None or trained.preparation.expansion.terms:
                return None
            position = trained.preparation.numeric.searchsorted(fold.columns)
            own, read = np.ravel(trained.estimator.coef_)[position], probe[:, fold.reads]
            own *= trained.preparation.imputer.varies[fold.columns] * fold.units
            of_fold[fold.reads] = own
            gap = self._linear_moves(fold, own, read) - self._predicted_moves(fold, read)
            if np.median(np.abs(gap)) > 1e-6:
                return None
        return slopes

    def _linear_moves(self, fold: _Fold, slopes: Floats, offsets: Floats) -> Floats:
        used, spread = np.flatnonzero(slopes), self._spread[fold.reads]
        present = ~np.isnan(fold.cohort.markers[:, fold.columns[used]])
        moves = offsets[:, used] @ (present * slopes[used]).T
        if not np.isnan(fold.cohort.markers).any():
            return moves
        # A marker also moves the score through the values that it imputes for others.
        imputer, effects = fold.trained.preparation.imputer, fold.trained.effects()
        lacking = (np.isnan(fold.cohort.markers).sum(axis=0) > 0) & (effects != 0)
        auxiliary = np.flatnonzero(imputer.auxiliaries_of(lacking)[fold.columns] & (spread > 0))
        if not len(auxiliary):
            return moves
        steps = np.zeros((len(auxiliary), len(slopes)))
        steps[np.arange(len(auxiliary)), auxiliary] = size = spread[auxiliary] / 100
        seen = ~np.isnan(fold.cohort.markers[:, fold.columns[auxiliary]])
        through = self._predicted_moves(fold, steps) / size[:, None] - (seen * slopes[auxiliary]).T
        return moves + offsets[:, auxiliary] @ through

    def _predicted_moves(self, fold: _Fold, offsets: Floats) -> Floats:
        size = len(fold.cohort)
        offsets = np.vstack([np.zeros(offsets.shape[1]), offsets])
        pieces = math.ceil(len(offsets) * fold.cohort.markers.size / _VALUES_AT_ONCE)
        risks = []
        for labs in np.array_split(offsets, min(pieces, len(offsets))):
            copies = fold.cohort.take(np.tile(np.arange(size), len(labs)))
            added = np.zeros((len(labs), 1, len(copies.names)))
            added[:, 0, fold.columns] = labs * fold.units
            markers = (fold.cohort.markers + added).reshape(copies.markers.shape)
            risks.append(fold.trained.risk(replace(copies, markers=markers), same_sites=True))
        logits = self.link(np.concatenate(risks)).reshape(-1, size)
        logits = np.nan_to_num(logits, posinf=self._extreme, neginf=-self._extreme)
        return logits[1:] - logits[0]


class ShiftedScore(ShiftedRows):
    """A predictor that was made elsewhere has no folds, and each marker is a part of its score."""

    def __init__(self, scored: Scored, risks: Risks, parts: MarkerShifts) -> None:
        score, threshold = (
            expit(scored.linear_predictor(v)) for v in (risks.risk, risks.threshold)
        )
        super().__init__(replace(risks, risk=score, threshold=threshold), parts)
        self._present = ~np.isnan(parts.cohort.markers[np.ix_(self.kept, parts.continuous)])
        self._present &= not scored.predictor.harmonises

    def scores(self, offsets: Floats) -> Floats:
        return self.score + offsets @ self._present.T

    @cached_property
    def _slopes(self) -> Floats:
        return np.ones((1, self._present.shape[1]))


@dataclass(frozen=True, eq=False)
class Subject:
    """A model's held-out risks, and its rows as other labs would have measured them.

    Attributes:
        markers: Its markers' variance between labs.
        tau2: That of the markers that it leans on; NaN with one site.
        harmonised: Whether it removes a lab's offsets.
        recipe: To train it again with a remedy.
    """

    tested: Evaluated
    markers: MarkerShifts
    rows: ShiftedRows
    tau2: float
    harmonised: bool
    recipe: Recipe | None = None

    @classmethod
    def of_recipe(cls, recipe: Recipe, cohort: Cohort, tested: Evaluated) -> Self:
        for risks in tested.risks.values():
            _refuse_unusable(risks, recipe)
        markers = MarkerShifts.of(cohort, recipe)
        tau2 = markers.tau2(tested.risks["external"]) if len(cohort.sites) > 1 else math.nan
        rows = ShiftedRows(tested.risks["internal"], markers)
        return cls(tested, markers, rows, tau2, recipe.uses_site_markers, recipe)

    @classmethod
    def of_scored(cls, scored: Scored, tested: Evaluated) -> Self:
        """Its markers are what each adds to the score, and their τ² is weighted by variance."""
        added = scored.contributions()
        values = np.reshape(list(added.values()), (-1, len(scored.cohort))).T
        cohort = replace(scored.cohort, markers=values, names=tuple(added), levels={}, beyond={})
        parts = MarkerShifts.among(cohort, cohort.continuous())
        known = np.isfinite(parts.labs.tau2)
        weights = parts.labs.within[known] + 1e-12
        tau2 = np.average(parts.labs.tau2[known], weights=weights) if known.any() else math.nan
        rows = ShiftedScore(scored, tested.risks["external"], parts)
        return cls(tested, parts, rows, float(tau2), scored.predictor.harmonises)

    @property
    def held_out(self) -> Risks:
        """Under its hardest test."""
        return self.tested.risks[self.tested.hardest]

    @property
    def can_shift(self) -> bool:
        return bool(self.markers.continuous.any())


def _refuse_unusable(risks: Risks, recipe: Recipe) -> None:
    if risks.sample().has_both_classes:
        return
    reason = next((fit.failure for fit in risks.fits if fit.failure), "no row is a known control")
    remedy = "Leave out --site to forecast from an assumed --tau2, or choose another model."
    raise InputError(
        f"Too few fits of {recipe.name} worked to forecast from: {reason}. "
        + (remedy if risks.fits[0].split.site is not None else "Choose another model.")
    )


def _evenly(values: Floats, among: Bools, weight: Floats) -> Ints:
    rows = np.flatnonzero(among)
    rows = rows[values[rows].argsort(kind="stable")]
    if len(rows) <= ROWS_A_CLASS:
        return rows
    totals = weight[rows].cumsum()
    places = (np.arange(ROWS_A_CLASS) + 0.5) * totals[-1] / ROWS_A_CLASS
    return rows[totals.searchsorted(places, "right")]
