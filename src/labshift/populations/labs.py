"""Labs and their patients.

Each is a function of standard normal draws with any leading axes, so one replication and a
batch of them run the same code and give the same numbers.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import chdtri, expit, logit, ndtr

from labshift.core.arrays import Floats, Ints
from labshift.core.cohort import Cohort
from labshift.outcomes.binary.outcome import binary_cohort
from labshift.populations.scenario import (
    Scenario,
    batch_count,
    batch_offsets,
    case_means,
    case_spreads,
    correlate,
    lab_variances,
    severity,
)

_LARGEST_EXPONENT = 100  # A model must be able to square a skewed marker.


@dataclass(frozen=True, eq=False)
class Lab:
    """What sets a lab apart. Several labs are one `Lab` whose arrays have leading axes.

    Attributes:
        offset: Added to each marker: row 0 for controls and row 1 for cases.
        scale: Multiplies each marker, before the offset.
        prevalence: The share of cases.
        signal: Multiplies μ.
        spread: Multiplies the noise along the true log odds.
        case_mix: The part of the offset that is the patients', and not the measurement's.
    """

    offset: Floats
    scale: Floats
    prevalence: Floats
    signal: Floats
    spread: Floats
    case_mix: Floats

    def __getitem__(self, which: int | slice) -> Self:
        return type(self)(*(effect[which] for effect in vars(self).values()))


def reference_lab(scenario: Scenario) -> Lab:
    """The lab without effects."""
    return _labs_from(scenario, np.zeros(_lab_draws(scenario) + _optional_draws(scenario)))


def draw_lab(scenario: Scenario, rng: np.random.Generator, count: int | None = None) -> Lab:
    """A new lab, or `count` of them along a first axis."""
    shape = () if count is None else (count,)
    usual = rng.standard_normal((*shape, _lab_draws(scenario)))
    optional = rng.standard_normal((*shape, _optional_draws(scenario)))
    return _labs_from(scenario, np.concatenate([usual, optional], axis=-1))


def draw_patients(scenario: Scenario, lab: Lab, patients: int, rng: np.random.Generator) -> Cohort:
    """That many patients from the lab, or from each of several labs as one site each."""
    shape = (*np.shape(lab.prevalence), _patient_draws(scenario, patients))
    return _cohort(*_patients_from(scenario, lab, patients, rng.standard_normal(shape)))


def draw_bridge(scenario: Scenario, lab: Lab, rng: np.random.Generator) -> tuple[Cohort, Cohort]:
    """Samples from the lab without effects, as this lab measures them and as that one did."""
    home, patients = reference_lab(scenario), scenario.remedy_samples
    first = rng.standard_normal(_patient_draws(scenario, patients))
    second, kept = first.copy(), 1 - scenario.error_sd**2
    noise = second[1 + patients :][: patients * scenario.markers]
    noise[:] = kept * noise + math.sqrt(1 - kept**2) * rng.standard_normal(len(noise))
    # The patients are the home lab's, so the offset that stands for case mix does not travel.
    offset = lab.offset - lab.case_mix[..., None, :]
    measuring = replace(home, offset=offset, scale=lab.scale)
    new = _cohort(*_patients_from(scenario, measuring, patients, second))
    return new, _cohort(*_patients_from(scenario, home, patients, first))


def draw_training(scenario: Scenario, rng: np.random.Generator) -> Cohort:
    """The training data: `scenario.patients` from each of `scenario.labs`."""
    return _cohort(*training_from(scenario, rng.standard_normal(training_draws(scenario))))


def training_draws(scenario: Scenario) -> tuple[int, int]:
    """The shape of the standard normal draws that make one training set."""
    return scenario.labs, _training_lab_draws(scenario) + _patient_draws(
        scenario, scenario.patients
    )


def training_from(scenario: Scenario, draws: Floats) -> tuple[Floats, Ints]:
    """Markers shaped (..., labs, patients, markers), and their outcomes."""
    for_labs, for_patients = np.split(draws, [_training_lab_draws(scenario)], axis=-1)
    if not scenario.training_labs_differ:
        for_labs = np.zeros((*draws.shape[:-1], _lab_draws(scenario) + _optional_draws(scenario)))
    labs = _labs_from(scenario, for_labs)
    if scenario.confounding:
        room = np.minimum(labs.prevalence, 1 - labs.prevalence)
        lean = scenario.confounding * (-1) ** np.arange(scenario.labs)
        labs = replace(labs, prevalence=labs.prevalence + lean * room)
    return _patients_from(scenario, labs, scenario.patients, for_patients)


def _lab_draws(scenario: Scenario) -> int:
    return 3 * scenario.markers + 2


def _optional_draws(scenario: Scenario) -> int:
    """Those that only some scenarios make, so that the others keep their streams."""
    return 2 + batch_count(scenario) if scenario.batch_sd or scenario.has_case_mix else 0


def _training_lab_draws(scenario: Scenario) -> int:
    # Scenarios that differ only at the new lab must draw the same training data.
    return _lab_draws(scenario) + _optional_draws(scenario) * scenario.training_labs_differ


def _patient_draws(scenario: Scenario, patients: int) -> int:
    return patients * (scenario.markers + 1 + math.isfinite(scenario.df)) + 1


def _labs_from(scenario: Scenario, draws: Floats) -> Lab:
    draws, optional = np.split(draws, [_lab_draws(scenario)], axis=-1)
    by_marker = draws[..., 2:].reshape(*draws.shape[:-1], 3, scenario.markers)
    classes = [0, 0] if scenario.shift == "shared" else [0, 1]
    lab = Lab(
        offset=by_marker[..., classes, :] * np.sqrt(lab_variances(scenario)),
        scale=np.exp(scenario.scale_sd * by_marker[..., 2, :]),
        prevalence=expit(logit(scenario.prevalence) + scenario.prevalence_sd * draws[..., 0]),
        signal=np.exp(scenario.signal_sd * draws[..., 1]),
        spread=np.ones(draws.shape[:-1]),
        case_mix=np.zeros((*draws.shape[:-1], 1)),
    )
    if scenario.batch_sd:
        shared = batch_offsets(scenario, optional[..., None, 2:])
        lab = replace(lab, offset=lab.offset + shared)
    return _with_case_mix(scenario, lab, optional) if scenario.has_case_mix else lab


def _with_case_mix(scenario: Scenario, lab: Lab, draws: Floats) -> Lab:
    """Other patients, whose risk given their markers is what it was.

    So iller patients bring more cases, and more varied ones bring classes that lie further apart.
    """
    weights, rise = severity(scenario)
    iller = scenario.case_mix_sd * draws[..., 0]
    spread = np.exp(scenario.case_spread_sd * draws[..., 1])
    gap = 2 * lab.signal * (weights @ case_means(scenario))
    case_mix = iller[..., None] * rise * lab.scale
    return replace(
        lab,
        offset=lab.offset + case_mix[..., None, :],
        case_mix=case_mix,
        prevalence=expit(logit(lab.prevalence) + gap * iller),
        signal=lab.signal * spread**2,
        spread=spread,
    )


def _patients_from(
    scenario: Scenario, lab: Lab, patients: int, draws: Floats
) -> tuple[Floats, Ints]:
    ends = np.cumsum([1, patients, patients * scenario.markers])
    rounding, order, noise, tails = np.split(draws, ends, axis=-1)
    # A lab has its expected number of cases, rounded up or down at random so as to be unbiased.
    cases = np.floor(np.asarray(lab.prevalence)[..., None] * patients + ndtr(rounding))
    outcome = (np.argsort(order, axis=-1) < cases).astype(np.int64)
    noise = _noise(scenario, noise.reshape(*outcome.shape, -1), outcome, tails)
    if scenario.case_spread_sd:
        weights, rise = severity(scenario)
        widening = (np.asarray(lab.spread)[..., None] - 1) * (noise * weights).sum(axis=-1)
        noise = noise + widening[..., None] * rise

    signal = np.asarray(lab.signal)[..., None] * case_means(scenario) * lab.scale
    centres = lab.offset + np.stack([-signal, signal], axis=-2)
    first_of_lab = 2 * np.arange(cases.size).reshape(cases.shape)
    markers = centres.reshape(-1, scenario.markers).take(first_of_lab + outcome, axis=0)
    markers += noise * lab.scale[..., None, :] if (lab.scale != 1).any() else noise
    if scenario.skew:
        markers = np.exp(np.minimum(scenario.skew * markers, _LARGEST_EXPONENT))
    return markers, outcome


def _noise(scenario: Scenario, noise: Floats, outcome: Ints, tails: Floats) -> Floats:
    if link := scenario.interaction:
        noise = noise.copy()
        shared = (2 * outcome - 1) * link * noise[..., 0]
        noise[..., 1] = shared + math.sqrt(1 - link**2) * noise[..., 1]
    noise = correlate(scenario, noise)
    if scenario.variance_ratio != 1:
        noise = noise * np.where(outcome[..., None] == 1, case_spreads(scenario), 1.0)
    if math.isfinite(scenario.df):
        # One divisor for all of a patient's markers makes them multivariate t, of variance 1.
        noise = noise * np.sqrt((scenario.df - 2) / chdtri(scenario.df, ndtr(tails)))[..., None]
    return noise


def _cohort(markers: Floats, outcome: Ints) -> Cohort:
    site = np.arange(outcome.size) // outcome.shape[-1]
    return binary_cohort(markers.reshape(outcome.size, -1), outcome.ravel(), site)
