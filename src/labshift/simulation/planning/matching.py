"""Tune a pilot's generating model until a study of the pilot's size validates as the pilot did."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri

from labshift.core.arrays import Floats
from labshift.engine.pace import cost_of_fit
from labshift.engine.seeds import derive
from labshift.engine.workers import Workers
from labshift.metrics.catalogue import metric_values
from labshift.metrics.sample import Sample
from labshift.metrics.score_model import NORMAL_NODES, NORMAL_WEIGHTS
from labshift.populations.pilot import PilotLabs
from labshift.simulation.fitted import Scorable, mean_over_labs
from labshift.simulation.kind import Evaluation, Examiner
from labshift.simulation.planning.world import World, at_each_lab
from labshift.simulation.runner import Extent, Runner
from labshift.training.recipe import Recipe

MOST_HIDDEN = 4.0
"""The signal is taken to be at most this many times as strong as the pilot's model shows."""

MOST_AUC = 0.998

_RATES = ("sensitivity", "specificity")
_ROUNDS = 5
_FEWEST_TRIALS, _MOST_TRIALS = 10, 40
_AUC_ERROR = 0.003
_SETTLED = 0.04
_LARGEST_SHIFT, _LARGEST_LEAN = 3.0, 1.0
_MOST_STRETCH = 1.5  # A few sites leave the SD of prevalence at least this much in doubt.
_AMPLE_VARIANCE = 0.1  # Sites whose tilt is known better than this count about equally.


class Shown(NamedTuple):
    """What labs show of a model, at a threshold of the training prevalence.

    A lab's tilt is its sensitivity less its specificity. It measures the same shift as the
    calibration intercept does, but is bounded and is on the scale of the calls. Accuracy is
    balanced accuracy + (prevalence − ½) × tilt, so these moments all but fix its mean.
    """

    auc: float
    tilt: float = math.nan
    tilt_square: float = math.nan
    tilt_with_prevalence: float = math.nan

    @classmethod
    def at_sites(cls, auc: float, sites: Iterable[Sample]) -> "Shown":
        rows = [
            (*metric_values(site, _RATES).values(), site.prevalence, site.patient_count)
            for site in sites
        ]
        return cls.of(auc, *np.array(rows).T)

    @classmethod
    def of(cls, auc: float, *by_lab: Floats) -> "Shown":
        """From each lab's sensitivity, specificity, prevalence and patients, less their noise."""
        sensitivity, specificity, prevalence, patients = by_lab
        rates = np.array([sensitivity, specificity])
        sizes = patients * np.array([prevalence, 1 - prevalence])
        known = (sizes > 1.5).all(axis=0)
        if not known.any():
            return cls(auc)
        rates, sizes, prevalence = rates[:, known], sizes[:, known], prevalence[known]
        tilt, noise = rates[0] - rates[1], (rates * (1 - rates) / (sizes - 1)).sum(axis=0)
        weights = 1 / (_AMPLE_VARIANCE + (1 / sizes).sum(axis=0))
        apart = prevalence - np.average(prevalence, weights=weights)
        moments = np.average([tilt**2 - noise, tilt * apart], axis=1, weights=weights)
        # A large site pulls the model to itself, so only a mean by size is free of the sites' luck.
        return cls(auc, float(np.average(tilt, weights=patients[known])), *moments.tolist())

    def shift_variance(self, separation: float) -> float:
        """The variance of a normal shift in the score that gives such tilts, in the score's SDs."""

        def excess(sd: float) -> float:
            return _tilt_variance(separation, sd) - (self.tilt_square - self.tilt**2)

        if not excess(0) < 0:
            return 0.0
        if excess(_LARGEST_SHIFT) < 0:
            return _LARGEST_SHIFT**2
        return brentq(excess, 0, _LARGEST_SHIFT) ** 2

    def widened(self, times: float) -> "Shown":
        """As if the shifts had so many times the variance."""
        separation = _separation(self.auc)
        sd = math.sqrt(times * self.shift_variance(separation))
        return self._replace(tilt_square=self.tilt**2 + _tilt_variance(separation, sd))


def cost_of_matching(world: PilotLabs) -> float:
    """For the estimate of the time: half the most that it can be."""
    return _ROUNDS * _MOST_TRIALS / 2 * cost_of_fit(world.size)


def matched(
    world: PilotLabs, recipe: Recipe, pilot: Shown, shifts: bool, seed: int, workers: Workers
) -> PilotLabs:
    """`world` has the size of the pilot's training sets. `shifts` frees the labs' offsets too."""
    wanted = _separation(pilot.auc)
    world, trials = replace(world, separation=wanted, centred=True), _FEWEST_TRIALS
    before, prevalence_sd = None, world.prevalence_sd
    for _ in range(_ROUNDS):
        found, auc_sd = _tried(world, recipe, trials, seed, workers)
        now = math.log(world.separation), math.log(_separation(found.auc))
        separation = world.separation * math.exp(
            (math.log(wanted) - now[1]) / _steepness(before, now)
        )
        # Where the two are equal, only the best possible model has the pilot's AUC.
        separation = float(np.clip(separation, wanted, MOST_HIDDEN * wanted))
        tuned = replace(world, separation=separation)
        if np.isfinite([*pilot, *found]).all():
            tuned = _with_tilts(tuned, pilot, found, shifts)
            if shifts and prevalence_sd:
                tuned = _with_case_mix(tuned, pilot, found, prevalence_sd)
        needed = int(np.clip((auc_sd / _AUC_ERROR) ** 2, trials, _MOST_TRIALS))
        settled = needed < 2 * trials and _is_near(tuned, world)
        world, before, trials = tuned, now, needed
        if settled:
            break
    return replace(world, centred=False)


def _separation(auc: float) -> float:
    """The gap between normal scores, in SDs, that gives this AUC."""
    return math.sqrt(2) * float(ndtri(np.clip(auc, 0.505, MOST_AUC)))


def _tilt_variance(separation: float, shift_sd: float) -> float:
    shifts = shift_sd * NORMAL_NODES
    tilts = ndtr(separation / 2 + shifts) - ndtr(separation / 2 - shifts)
    return float(tilts**2 @ NORMAL_WEIGHTS)


def _steepness(before: tuple[float, float] | None, now: tuple[float, float]) -> float:
    """How the log of the model's separation rises with the signal's, which is also easier found."""
    if before is None or abs(now[0] - before[0]) < 0.05:
        return 2 - min(math.exp(2 * (now[1] - now[0])), 1)
    return float(np.clip((now[1] - before[1]) / (now[0] - before[0]), 1, 5))


def _with_tilts(world: PilotLabs, pilot: Shown, found: Shown, shifts: bool) -> PilotLabs:
    """One step toward the pilot's tilts, by what would be exact for normal scores."""
    separation = _separation(pilot.auc)
    variance = found.shift_variance(separation)
    cuts = ndtri((1 + np.clip([pilot.tilt, found.tilt], -0.9, 0.9)) / 2)
    flattening = math.sqrt(1 + variance) * math.exp(min(separation**2 / (8 + 8 * variance), 1))
    lean = np.clip(world.lean + flattening * (cuts[0] - cuts[1]), -_LARGEST_LEAN, _LARGEST_LEAN)
    world = replace(world, lean=float(lean))
    if not shifts:
        return world
    # A model feels the shared offset as weakly as the signal, and its training labs' offsets too.
    felt = (separation / world.separation) ** 2 * (1 + 1 / world.labs)
    shared = world.shared_sd**2 + (pilot.shift_variance(separation) - variance) / felt
    return replace(world, shared_sd=min(math.sqrt(max(shared, 0)), _LARGEST_SHIFT))


def _with_case_mix(world: PilotLabs, pilot: Shown, found: Shown, estimated_sd: float) -> PilotLabs:
    """One step in how far logit prevalence follows the offset. Its SD gives way if it must."""
    slope = world.prevalence * (1 - world.prevalence)
    slope *= math.sqrt(max(pilot.tilt_square, found.tilt_square, 1e-4))
    gap = pilot.tilt_with_prevalence - found.tilt_with_prevalence
    most = _MOST_STRETCH * estimated_sd
    trend = float(np.clip(world.case_mix * world.prevalence_sd + gap / slope, -most, most))
    spread = max(estimated_sd, abs(trend))
    return replace(world, prevalence_sd=spread, case_mix=trend / spread)


def _is_near(tuned: PilotLabs, world: PilotLabs) -> bool:
    """Whether the last step was small enough to take on trust."""
    trend = tuned.case_mix * tuned.prevalence_sd - world.case_mix * world.prevalence_sd
    steps = (
        math.log(tuned.separation / world.separation),
        math.log((1 + tuned.shared_sd**2) / (1 + world.shared_sd**2)) / 2,
        (tuned.lean - world.lean) / 3,
        trend / 6,
    )
    return max(map(abs, steps)) < _SETTLED


def _tried(
    labs: PilotLabs, recipe: Recipe, trials: int, seed: int, workers: Workers
) -> tuple[Shown, float]:
    """The mean of what new labs show over simulated studies, and the SD of their AUCs."""
    world = World.of_pilot(labs)
    world = replace(world, kind=replace(world.kind, examiner=_examiner))
    studies = world.factorial(recipe, [labs.labs], [labs.patients], Shown._fields)
    runner = Runner(studies, derive(seed, "match"), workers, label="Matching the pilot")
    summary = runner.run(Extent(trials)).summary.set_index("metric").fillna({"sd": 0})
    found = Shown(*summary.loc[list(Shown._fields), "estimate"])
    return Shown(0.5) if math.isnan(found.auc) else found, summary.loc["auc", "sd"]


def _examiner(labs: PilotLabs, evaluation: Evaluation, rng: np.random.Generator) -> Examiner:
    def examine(fitted: Scorable) -> dict[str, float]:
        by_lab = at_each_lab(fitted, labs, replace(evaluation, metrics=("auc", *_RATES)), None, rng)
        columns = (by_lab[name] for name in (*_RATES, "prevalence", "patients"))
        return Shown.of(mean_over_labs(by_lab)["auc"], *columns)._asdict()

    return examine
