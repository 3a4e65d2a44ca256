"""Labs whose markers are normal, with the means, correlations and shifts of a pilot study."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.blas import strmm
from scipy.special import expit, logit, ndtri

from labshift.core.arrays import Floats
from labshift.core.cohort import Cohort
from labshift.metrics.score_model import ScoreModel
from labshift.outcomes.binary.outcome import binary_cohort


@dataclass(frozen=True, eq=False)
class PilotLabs:
    """A patient's markers are offset ± signal·effect/2 + noise, in SDs within a lab and class.

    Attributes:
        names: The encoded markers.
        best: The weights of the best score, scaled so that its SD within a lab and class is 1.
        separation: How far that score's mean among cases exceeds its mean among controls.
        factors: With `unshared`, the noise's covariance: factors′·factors + unshared·I.
        tau2: The variance between labs of each marker's own offset.
        signal_sd: The SD between labs of the log of the effect's multiplier.
        prevalence_sd: The SD between labs of the logit of prevalence.
        shared_sd: The SD of a further offset, which moves all the markers as disease does.
        case_mix: The correlation of a lab's logit prevalence with its offset in the best score.
        lean: By how many of a score's SDs the threshold acts as if it were lower, as it does where
            scores are not normal.
        centred: Whether a study's offsets have a mean of 0, with its error passed to the new labs.
            Means over studies are then the same, and are found from far fewer.
    """

    names: tuple[str, ...]
    parameters: int
    best: Floats
    factors: Floats
    unshared: float
    tau2: Floats
    prevalence: float
    separation: float = 0.0
    signal_sd: float = 0.0
    prevalence_sd: float = 0.0
    shared_sd: float = 0.0
    case_mix: float = 0.0
    lean: float = 0.0
    centred: bool = False
    labs: int = 1
    patients: int = 1

    @property
    def markers(self) -> int:
        return len(self.names)

    @property
    def size(self) -> int:
        return self.labs * self.patients * self.markers

    def training_key(self) -> str:
        return f"{self.labs} labs of {self.patients}"

    def covariance_with(self, weights: Floats) -> Floats:
        """Each marker's covariance with a weighted sum of them, within a lab and class."""
        return self.factors @ weights @ self.factors + self.unshared * weights

    def draw(self, rng: np.random.Generator) -> Cohort:
        offsets, effects, prevalence = self._labs(self.labs, rng)
        if self.centred:
            offsets = offsets - offsets.mean(axis=0)
        return self._patients(offsets, effects, prevalence, self.patients, rng)

    def draw_new(self, labs: int, patients: int, rng: np.random.Generator) -> Cohort:
        """Patients of new labs, as one site each."""
        offsets, effects, prevalence = self._labs(labs, rng)
        offsets += self._offsets(labs, rng) * math.sqrt(self.centred / self.labs)
        return self._patients(offsets, effects, prevalence, patients, rng)

    def scores(self, rule: tuple[Floats, float], labs: int, rng: np.random.Generator) -> ScoreModel:
        """A linear rule's log odds at so many new labs, which are spread evenly."""
        weights, intercept = rule
        quantiles = ndtri((np.arange(labs) + 0.5) / labs)
        quantiles /= quantiles.std()
        shift, strength, other = rng.permuted(np.tile(quantiles, (3, 1)), axis=1)
        covariance = self.covariance_with(weights)
        reach = covariance @ self.best
        variance = weights**2 @ self.tau2 + (self.shared_sd * reach) ** 2
        with_best = (weights * self.best) @ self.tau2 + self.shared_sd**2 * reach
        variance *= 1 + self.centred / self.labs
        link = self.case_mix * float(with_best) / (math.sqrt(variance) * self._best_shift_sd or 1)
        middle = intercept + math.sqrt(variance) * shift
        half = np.exp(self.signal_sd * strength) * self.separation * reach / 2
        spread = np.sqrt(weights @ covariance)
        prevalence = self._prevalence(link, shift, other)
        return ScoreModel(middle - half, spread, middle + half, spread, prevalence)

    @property
    def _best_shift_sd(self) -> float:
        return math.sqrt(self.best**2 @ self.tau2 + self.shared_sd**2)

    @cached_property
    def _loadings(self) -> Floats:
        return self.covariance_with(self.best)

    def _offsets(self, count: int, rng: np.random.Generator) -> Floats:
        separate = rng.standard_normal((count, self.markers)) * np.sqrt(self.tau2)
        return separate + np.outer(self.shared_sd * rng.standard_normal(count), self._loadings)

    def _labs(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
        """Each lab's offsets, effects and prevalence."""
        offsets = self._offsets(count, rng)
        strength, other = rng.standard_normal((2, count))
        shift = offsets @ self.best / (self._best_shift_sd or 1)
        link = self.case_mix * bool(self._best_shift_sd)
        signal = self.separation * np.exp(self.signal_sd * strength)
        return offsets, np.outer(signal, self._loadings), self._prevalence(link, shift, other)

    def _prevalence(self, link: float, shift: Floats, other: Floats) -> Floats:
        mixed = link * shift + math.sqrt(max(1 - link**2, 0)) * other
        return expit(logit(self.prevalence) + self.prevalence_sd * mixed)

    def _patients(
        self,
        offsets: Floats,
        effects: Floats,
        prevalence: Floats,
        patients: int,
        rng: np.random.Generator,
    ) -> Cohort:
        site = np.arange(len(offsets)).repeat(patients)
        outcome = (rng.random(len(site)) < prevalence[site]).astype(np.int64)
        markers = np.stack([offsets - effects / 2, offsets + effects / 2])[outcome, site]
        markers += self._noise(len(site), rng)
        return replace(binary_cohort(markers, outcome, site), names=self.names)

    def _noise(self, rows: int, rng: np.random.Generator) -> NDArray:
        """It needs no more than single precision, which halves its cost."""
        noise = rng.standard_normal((rows, self.markers), np.float32)
        if self.markers <= 2 * len(self.factors):  # A triangular root then takes fewer draws.
            return strmm(1.0, self._root, noise.T, lower=True, overwrite_b=True).T
        noise *= math.sqrt(self.unshared)
        shared = rng.standard_normal((rows, len(self.factors)), np.float32)
        return noise + shared @ self.factors.astype(np.float32)

    @cached_property
    def _root(self) -> NDArray:
        covariance = self.factors.T @ self.factors + self.unshared * np.eye(self.markers)
        return np.asfortranarray(np.linalg.cholesky(covariance), np.float32)
