"""Simulated kinds of lab, and the true performance of a linear rule at fresh labs of each kind.

It shares no code with labshift's own generators or metrics, so that it can judge them.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import expit, logit, ndtri
from scipy.stats import norm, qmc

from labshift.core.arrays import Bools, Floats, Ints

MARKERS, FRESH_LABS = 10, 128
EFFECT = np.repeat([0.6, 0.0], 5)
WEAK_EFFECT = np.eye(MARKERS)[0] * 0.8

_DRAWS_A_LAB = 2 + 2 * MARKERS
_BINS, _BIN_ROWS = 128, 32


@dataclass(frozen=True)
class Labs:
    """Markers are offset + scale·noise + outcome·effect. Arrays have a row for each lab.

    Attributes:
        level: The log odds of a case.
        pull: What each marker's noise adds to those log odds.
        absent: Whether the first marker goes unmeasured.
        skewed: Whether the markers are then exponentiated.
    """

    offset: Floats
    effect: Floats = field(default_factory=lambda: EFFECT)
    scale: Floats | float = 1.0
    level: Floats | float = float(logit(0.4))
    pull: Floats | float = 0.0
    absent: Bools | bool = False
    skewed: bool = False


# Each takes two draws for a lab (z, w), and two for each lab and marker (zj, wj).
Kind = Callable[[Floats, Floats, Floats, Floats], Labs]
KINDS: dict[str, Kind] = {
    "offsets": lambda z, w, zj, wj: Labs(0.5**0.5 * zj),
    "shared factor": lambda z, w, zj, wj: Labs(0.5 * z + 0.1 * zj),
    "skewed": lambda z, w, zj, wj: Labs(0.4 * zj, skewed=True),
    "case mix": lambda z, w, zj, wj: Labs(
        0.3 * w + 0 * zj,
        0 * EFFECT,
        scale=np.exp(0.25 * z),
        level=-0.5 + 0.3 * w * EFFECT.sum(),
        pull=np.exp(0.25 * z) * EFFECT,
    ),
    "rare": lambda z, w, zj, wj: Labs(0.3 * zj, 0 * EFFECT, level=-3.6 + 0.4 * z, pull=EFFECT),
    "varying effects": lambda z, w, zj, wj: Labs(0.3 * wj, EFFECT + 0.35 * zj),
    "unmeasured": lambda z, w, zj, wj: Labs(
        0 * zj, np.repeat([1.5, 0.35, 0], [1, 4, 5]), absent=z < ndtri(0.3)
    ),
    "confounded": lambda z, w, zj, wj: Labs(0.7 * z * (EFFECT == 0), level=-0.4 + 0.8 * z),
    "weak": lambda z, w, zj, wj: Labs(2**0.5 * zj, WEAK_EFFECT, level=0.0),
    "weak, varying": lambda z, w, zj, wj: Labs(
        2**0.5 * zj, WEAK_EFFECT * np.exp(0.3 * z), level=0.0
    ),
}


def draw_study(kind: str, sizes: Ints, rng: np.random.Generator) -> tuple[Floats, Ints, Ints]:
    """The markers, outcomes and sites of labs of these sizes."""
    site = np.repeat(np.arange(len(sizes)), sizes)
    labs = _labs(kind, rng.standard_normal((len(sizes), _DRAWS_A_LAB))[site])
    noise = rng.standard_normal((len(site), MARKERS))
    log_odds = labs.level + (labs.pull * noise).sum(axis=1, keepdims=True)
    case = rng.random((len(site), 1)) < expit(log_odds)
    markers = labs.offset + labs.scale * noise + case * labs.effect
    markers[:, :1] = np.where(labs.absent, np.nan, markers[:, :1])
    return np.exp(markers) if labs.skewed else markers, case[:, 0].astype(np.int64), site


@dataclass(frozen=True)
class Rule:
    """Log odds of intercept + weights·markers. `filled` is the rule without the first marker."""

    weights: Floats
    intercept: float
    threshold: float
    filled: "Rule | None" = None


def truths(kind: str, rule: Rule, rng: np.random.Generator) -> dict[str, Floats]:
    """Each metric at fresh labs, whose draws are balanced so that their mean is nearly exact."""
    half = rng.standard_normal((FRESH_LABS // 2, _DRAWS_A_LAB))
    half = half @ np.linalg.inv(np.linalg.cholesky(half.T @ half / len(half))).T
    labs = _labs(kind, np.vstack([half, -half]))
    empty = not rule.weights.any()
    if empty:  # Any score will do for the prevalence.
        rule = replace(rule, weights=np.full(MARKERS, 1e-6), filled=None)
    score, controls, cases = (_skewed_bins if labs.skewed else _normal_bins)(labs, rule)
    prevalence = cases.sum(axis=1)
    below = [
        (mass.cumsum(axis=1) - mass / 2) / mass.sum(axis=1)[:, None] for mass in (controls, cases)
    ]
    specificity, missed = (
        np.array([np.interp(logit(rule.threshold), *lab) for lab in zip(score, share, strict=True)])
        for share in below
    )
    found = {
        "prevalence": prevalence,
        "auc": (below[0] * cases).sum(axis=1) / prevalence,
        "sensitivity": 1 - missed,
        "specificity": specificity,
        "accuracy": prevalence * (1 - missed) + (1 - prevalence) * specificity,
        "calibration_intercept": _intercept(score, controls, cases),
        "calibration_slope": _slope(score, controls, cases),
        "brier": (controls * expit(score) ** 2 + cases * expit(-score) ** 2).sum(axis=1),
        "log_loss": (controls * np.logaddexp(0, score) + cases * np.logaddexp(0, -score)).sum(1),
        "oe_ratio": prevalence / ((controls + cases) * expit(score)).sum(axis=1),
    }
    if empty:
        constant = {"auc": 0.5, "sensitivity": np.nan, "specificity": np.nan, "accuracy": np.nan}
        constant["calibration_slope"] = np.nan
        found |= {name: np.full(FRESH_LABS, value) for name, value in constant.items()}
    return found


def _labs(kind: str, draws: Floats) -> Labs:
    return KINDS[kind](*np.split(draws, [1, 2, 2 + MARKERS], axis=1))


def _normal_bins(labs: Labs, rule: Rule) -> tuple[Floats, Floats, Floats]:
    """A grid of scores at each lab, with the share of its patients in each class at each."""
    absent = np.broadcast_to(labs.absent, (FRESH_LABS, 1))
    filled = rule.filled or rule
    weights = np.where(absent, filled.weights + 1e-9, rule.weights)

    def total(terms: Floats) -> Floats:
        return (weights * terms).sum(axis=1, keepdims=True)

    sd = np.sqrt(total(weights * labs.scale**2))
    gap = total(labs.effect) / sd
    grid = gap / 2 + (5 + np.abs(gap) / 2) * np.linspace(-1, 1, _BINS)
    along = total(np.asarray(labs.scale * labs.pull)) / sd
    pull = np.broadcast_to(labs.pull, weights.shape)
    across = np.sqrt(np.maximum((pull**2).sum(axis=1, keepdims=True) - along**2, 0))
    nodes, shares = hermegauss(9)
    log_odds = (labs.level + along * grid)[..., None] + across[..., None] * nodes
    chance = expit(log_odds) @ shares / shares.sum()
    controls, cases = (1 - chance) * norm.pdf(grid), chance * norm.pdf(grid - gap)
    everyone = (controls + cases).sum(axis=1, keepdims=True)
    score = np.where(absent, filled.intercept, rule.intercept) + total(labs.offset) + sd * grid
    return score, controls / everyone, cases / everyone


def _skewed_bins(labs: Labs, rule: Rule) -> tuple[Floats, Floats, Floats]:
    """The same, from quasi-random patients who are sorted by score and put in bins."""
    case = np.arange(_BINS * _BIN_ROWS) % 2
    markers = np.exp(_even_noise().repeat(2, axis=0) + case[:, None] * labs.effect)
    score = rule.intercept + (np.exp(labs.offset) * rule.weights) @ markers.T
    order = score.argsort(axis=1)
    shape = (FRESH_LABS, _BINS, _BIN_ROWS)
    cases = 2 * case[order].reshape(shape).mean(axis=2) / _BINS
    score = np.take_along_axis(score, order, axis=1).reshape(shape).mean(axis=2)
    return score, (2 / _BINS - cases) * expit(-labs.level), cases * expit(labs.level)


@cache
def _even_noise() -> Floats:
    return ndtri(qmc.Sobol(MARKERS, seed=1).random(_BINS * _BIN_ROWS // 2))


def _intercept(score: Floats, controls: Floats, cases: Floats) -> Floats:
    mass, prevalence = controls + cases, cases.sum(axis=1)
    shift = logit(prevalence) - (mass * score).sum(axis=1)
    for _ in range(6):
        risk = expit(score + shift[:, None])
        step = (prevalence - (mass * risk).sum(axis=1)) / (mass * risk * (1 - risk)).sum(axis=1)
        shift += step.clip(-2, 2)
    return shift


def _slope(score: Floats, controls: Floats, cases: Floats) -> Floats:
    mass = controls + cases
    score = score - (mass * score).sum(axis=1, keepdims=True)
    level, slope = logit(cases.sum(axis=1)), np.zeros(len(score))
    for _ in range(9):
        risk = expit(level[:, None] + slope[:, None] * score)
        error, weight = cases - mass * risk, mass * risk * (1 - risk)
        centre = (weight * score).sum(axis=1) / weight.sum(axis=1)
        centred = score - centre[:, None]
        step = (error * centred).sum(axis=1) / (weight * centred**2).sum(axis=1)
        level += error.sum(axis=1) / weight.sum(axis=1) - step * centre
        slope += step
    return slope
