"""Each marker's line, from samples that both labs measured, and its test on left-out pairs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import chdtri, ndtri

from labshift.core.arrays import Bools, Floats, Ints
from labshift.core.cohort import Cohort
from labshift.core.errors import InputError
from labshift.predictors.applicability.applying import judge
from labshift.predictors.applicability.profile import SHARES
from labshift.predictors.bridging.columns import (
    above_floor,
    counts,
    logs,
    means,
    ratio,
    sds,
    shrunk,
)
from labshift.predictors.bridging.paired_outliers import FEWEST_PAIRS, Screening, paired, screened
from labshift.predictors.bridging.parts import Adaptation
from labshift.predictors.bridging.scales import Scales, with_lines
from labshift.predictors.saved_model import SavedModel
from labshift.preprocessing.rescaling import Line

MAPPED, SAME, TOO_FEW, CONSTANT, UNRELATED = (
    "mapped",
    "identical",
    "too few pairs",
    "constant",
    "unrelated",
)
LEAST_CORRELATION = 0.5
"""Below it, a mapped value lies further from the home lab's than the home lab's mean does."""

_FEWEST_APART = 3  # A line through fewer would be one or two samples' own.
_SURELY_REVERSED = 4.0  # Fisher's z, in standard errors

ENOUGH, SURELY = 0.8, 0.7
"""The agreement that a lab needs, and the least that its interval may reach."""

MOST_BAD = 0.25
"""The share of pairs that may be set aside before the bridge as a whole is in doubt."""

MATTERS = 0.05
"""The share of the score that some markers must carry, for their loss to be urgent."""

USABLE, UNSURE, UNUSABLE = "usable", "unsure", "unusable"
MOST_FOLDS = 20


@dataclass(frozen=True, eq=False)
class Deming:
    """Deming regression of each column, where both labs' errors are the same share of their spread.

    That is the only ratio of errors that no change of units can alter.
    """

    pairs: Ints
    new_mean: Floats
    home_mean: Floats
    new_sd: Floats
    home_sd: Floats
    correlation: Floats

    @classmethod
    def of(cls, new: Floats, home: Floats) -> "Deming":
        new, home = paired(new, home)
        count, centres, spreads = counts(new), (means(new), means(home)), (sds(new), sds(home))
        products = np.nansum((new - centres[0]) * (home - centres[1]), axis=0)
        correlation = ratio(products, (count - 1) * spreads[0] * spreads[1])
        return cls(count, *centres, *spreads, correlation.clip(-1, 1))

    @property
    def slope(self) -> Floats:
        return np.sign(self.correlation) * ratio(self.home_sd, self.new_sd)

    @property
    def intercept(self) -> Floats:
        return self.home_mean - self.slope * self.new_mean


@dataclass(frozen=True, eq=False)
class Bridge:
    """`lines` is by the model's column. All else has an entry for each of `columns`."""

    columns: Ints
    lines: dict[int, Line]
    status: list[str]
    deming: Deming
    screening: Screening


def bridge(scales: Scales, new: Cohort, home: Cohort, fewest: int = FEWEST_PAIRS) -> Bridge:
    """The cohorts hold the same samples, in the same order."""
    columns = np.flatnonzero(scales.mapped)
    here, there = (scales.values(lab)[:, columns] for lab in (new, home))
    screening = screened(here, there, scales.logged[columns], ~scales.shares[columns])
    # Putting a swap right cannot move a line, which rests on each lab's mean and SD alone.
    for swap in map(list, screening.swaps):
        there[swap] = there[swap[::-1]]
    here = np.where(screening.wild, np.nan, here)
    here, there = paired(here[~screening.outlying], there[~screening.outlying])
    forms = screening.logs
    fit = Deming.of(logs(here, forms[:, 0]), logs(there, forms[:, 1]))
    same = (here == there).sum(axis=0) == counts(here)
    varied = above_floor(there) >= _FEWEST_APART
    status = _status(fit, fewest, varied & (above_floor(here) >= _FEWEST_APART), same)
    intercept, slope = _shrunk(fit, (status == MAPPED) & (forms[:, 0] == forms[:, 1]))
    # Ignored, a marker is filled in. One that is constant at home may yet be sound, and is let be.
    ignored = (status == UNRELATED) | ((status == CONSTANT) & varied & (fit.new_sd == 0))
    ignored |= (status == TOO_FEW) & scales.is_auxiliary(columns)
    lines = {int(column): Line(intercept=0, slope=0) for column in columns[ignored]}
    for place in np.flatnonzero(status == MAPPED):
        column, form = int(columns[place]), (bool(forms[place, 0]), bool(forms[place, 1]))
        lines[column] = scales.line(column, intercept[place], slope[place], form)
    return Bridge(columns, lines, status.tolist(), fit, screening)


def _status(fit: Deming, fewest: int, varied: Bools, same: Bools) -> np.ndarray:
    fisher = np.arctanh(fit.correlation * (1 - 1e-12)) * np.sqrt(np.maximum(fit.pairs - 3, 0))
    # A lab may read a marker the other way, as cycle thresholds do, but that takes more proof.
    related = (np.abs(fit.correlation) >= LEAST_CORRELATION) & (
        (fisher > 0) | (fisher < -_SURELY_REVERSED)
    )
    return np.select(
        [fit.pairs < fewest, ~varied | np.isnan(fit.correlation), same, ~related],
        [TOO_FEW, CONSTANT, SAME, UNRELATED],
        MAPPED,
    )


def _shrunk(fit: Deming, alike: Bools) -> tuple[Floats, Floats]:
    """The intercepts and slopes. Only markers with a like scale at both labs share anything."""
    correlation = np.where(alike & (fit.correlation > 0), fit.correlation, np.nan)
    steepness = shrunk(logs(np.abs(fit.slope)), ratio(1 - correlation**2, fit.pairs - 3))
    offset = ratio(fit.home_mean - fit.new_mean, fit.home_sd)
    moved = shrunk(offset, ratio(2 * (1 - correlation), fit.pairs - 2)) - offset
    slope = np.sign(fit.slope) * np.exp(steepness)
    return fit.home_mean + moved * fit.home_sd - slope * fit.new_mean, slope


@dataclass(frozen=True)
class Agreement:
    """1 less the mean squared difference of two labs' scores over twice the patients' variance.

    That is their concordance correlation, had the pairs been as varied as the training patients.
    """

    estimate: float
    lower: float
    upper: float

    @classmethod
    def of(cls, differences: Floats, spread: float) -> "Agreement":
        size, lost = len(differences), float(np.mean(differences**2)) / (2 * spread**2)
        lower, upper = 1 - lost * size / chdtri(size, [0.975, 0.025])
        return cls(*(max(float(value), 0.0) for value in (1 - lost, lower, upper)))


@dataclass(frozen=True, eq=False)
class Bridging:
    """The scores are log odds before any recalibration, one for each pair.

    Attributes:
        new: The samples at the new lab, in the same order as at `home`.
        as_read: At the new lab, with no map; NaN if the model cannot take its values.
        left_out: At the new lab, through a map that was made without the pair.
    """

    original: SavedModel
    new: Cohort
    home: Cohort
    scales: Scales
    bridge: Bridge
    at_home: Floats
    as_read: Floats
    left_out: Floats

    @cached_property
    def spread(self) -> float:
        """The SD of patients' scores. Samples chosen for their range would flatter the labs."""
        profile = self.original.profile
        known = profile.log_odds.quantiles if profile and profile.log_odds else [0]
        training = (known[-1] - known[0]) / (2 * ndtri(SHARES[-1]))
        return float(training or self.at_home.std(ddof=1))

    def agreement(self, scores: Floats) -> Agreement:
        return Agreement.of((scores - self.at_home)[self.bridge.screening.good], self.spread)

    @cached_property
    def verdict(self) -> str:
        found = self.agreement(self.left_out)
        if found.upper < ENOUGH:
            return UNUSABLE
        clear = found.estimate >= ENOUGH and found.lower >= SURELY
        doubts = self.many_bad or self.unchecked or self.miscoded
        return USABLE if clear and not doubts else UNSURE

    @property
    def many_bad(self) -> bool:
        return bool((~self.bridge.screening.good).mean() > MOST_BAD)

    @cached_property
    def weights(self) -> Floats:
        """How far each bridged marker moves the score across patients, in log odds."""
        model, weighted = self.original, {marker.name for marker in self.original.weighted}
        profiles, found = model.profile.markers if model.profile else {}, []
        for marker in (model.markers[column] for column in self.bridge.columns):
            known = profiles.get(marker.name)
            influence = known.pull if known else float(np.linalg.norm(marker.weights))
            found.append(influence * np.ptp(marker.usual_range) * (marker.name in weighted))
        return np.array(found)

    @property
    def names(self) -> list[str]:
        return [self.original.names[column] for column in self.bridge.columns]

    @cached_property
    def unchecked(self) -> list[str]:
        """Markers of which the pairs can say nothing, if together they carry much of the score."""
        made = self.bridge
        status, lined = np.array(made.status), np.isin(made.columns, list(made.lines))
        # A share has no units to go wrong, and a rare species is constant in any small bridge.
        flat = (status == CONSTANT) & ~lined & ~self.scales.shares[made.columns]
        blind = ((status == TOO_FEW) | flat) & (self.weights > 0)
        matter = (self.weights[blind] ** 2).sum() > (1 - ENOUGH) * (self.weights**2).sum()
        return [name for name, is_so in zip(self.names, blind, strict=True) if is_so and matter]

    @cached_property
    def lost(self) -> list[str]:
        """Markers that the adapted model does without, if they carry some of the score."""
        lines = self.bridge.lines
        lost = np.array([j in lines and not lines[j].slope for j in self.bridge.columns])
        matter = (self.weights[lost] ** 2).sum() > MATTERS * (self.weights**2).sum()
        order = np.argsort(-self.weights, kind="stable")
        return [self.names[j] for j in order if matter and lost[j] and self.weights[j]]

    @cached_property
    def miscoded(self) -> list[str]:
        """Categories and codes, which no line maps, where the labs differ for most samples."""
        unmapped = {marker.name for marker in self.original.weighted} - set(self.names)
        names = tuple(name for name in self.original.names if name in unmapped)
        new, home = (lab.select(names).markers for lab in (self.new, self.home))
        gaps = np.abs(new - home)[self.bridge.screening.good]
        differ = (gaps > 0).sum(axis=0) > np.maximum((gaps == 0).sum(axis=0), 2)
        return [name for name, is_so in zip(names, differ, strict=True) if is_so]

    @cached_property
    def model(self) -> SavedModel:
        how = Adaptation(
            method="bridge",
            samples=int((~self.bridge.screening.outlying).sum()),
            agreement=round(self.agreement(self.left_out).estimate, 3),
            failed=self.verdict == UNUSABLE,
        )
        return with_lines(self.original, self.bridge.lines, how)


def bridged(model: SavedModel, new: Cohort, home: Cohort, ids: Sequence[str]) -> Bridging:
    scales = Scales.of_saved(model)
    _refuse_strange_home(model, new, home)
    made = bridge(scales, new, home)
    if set(made.status) == {TOO_FEW}:
        raise InputError(
            f"No marker has {FEWEST_PAIRS} sound pairs of values, once empty cells and "
            "outlying tubes are set aside. Check the IDs, or measure more samples at both labs."
        )
    at_home = model.first_log_odds(_one_site(home))
    left_out = _left_out(model, scales, new, home, ids)
    done = Bridging(model, new, home, scales, made, at_home, _as_read(model, new), left_out)
    if not done.spread:
        raise InputError(
            "The model gives all these samples one risk at the home lab, so they cannot show "
            "whether the labs agree. Choose samples that range from low risk to high."
        )
    return done


def _one_site(cohort: Cohort) -> Cohort:
    return replace(cohort, site=np.zeros_like(cohort.site))


def _refuse_strange_home(model: SavedModel, new: Cohort, home: Cohort) -> None:
    """A map onto a lab that the model cannot serve would agree well, and give wrong risks."""
    if not (objections := judge(model, _one_site(home)).objections):
        return
    remedy = "The home lab must read the markers as the model's training data did."
    if _is_served(model, new):
        remedy += " The tables may be the wrong way round: --bridge takes the home lab's."
    raise InputError(
        f"The home lab's table does not suit the model. {objections[0].explanation} {remedy}"
    )


def _is_served(model: SavedModel, cohort: Cohort) -> bool:
    return bool(np.isfinite(_as_read(model, cohort)).all()) and not judge(model, cohort).objections


def _as_read(model: SavedModel, new: Cohort) -> Floats:
    try:
        return model.first_log_odds(new)
    except InputError:  # The lab reports negative numbers where the model takes logs.
        return np.full(len(new), np.nan)


def _left_out(
    model: SavedModel, scales: Scales, new: Cohort, home: Cohort, ids: Sequence[str]
) -> Floats:
    fold: Ints = np.argsort(np.argsort(ids)) % MOST_FOLDS  # The rows' order must not matter.
    scores, how = np.empty(len(new)), Adaptation(method="bridge", samples=len(new))
    for held in (fold == number for number in np.unique(fold)):
        lines = bridge(scales, new.take(~held), home.take(~held), FEWEST_PAIRS - 1).lines
        scores[held] = with_lines(model, lines, how).first_log_odds(new)[held]
    return scores
