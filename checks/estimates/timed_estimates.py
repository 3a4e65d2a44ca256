"""Estimates at a horizon, where hazards are not proportional or censoring is awkward.

Each part has two or more generators that break a simpler estimate in different ways. The truth is
that of the same patients with nobody censored, or is known because the risks are the true ones.

    python checks/estimates/timed_estimates.py [--parts slope,censoring,...]
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit

from labshift.core.arrays import Floats, Ints
from labshift.core.cohort import Cohort
from labshift.evaluation.treatment.design import randomised_part
from labshift.evaluation.treatment.gain import average_effect
from labshift.metrics.catalogue import metric_values
from labshift.metrics.recalibration import fit_recalibration
from labshift.metrics.sample import Sample
from labshift.metrics.scoring import estimate_of, value_of
from labshift.outcomes.binary.outcome import binary_cohort
from labshift.outcomes.survival.metrics.sample import timed_sample
from labshift.outcomes.survival.outcome import TimeToEvent
from labshift.pooling.labs import Labs
from labshift.stats.log_hazard import risk_from

Rng = np.random.Generator


class Figure(NamedTuple):
    """It is a miss outside `least` to `most`. A figure with no limits is there to compare with."""

    case: str
    figure: str
    value: float
    error: float
    least: float = -np.inf
    most: float = np.inf


def mean(case: str, figure: str, values: ArrayLike, *limits: float) -> Figure:
    values = np.asarray(values, float)
    return Figure(case, figure, values.mean(), values.std() / len(values) ** 0.5, *limits)


def study(
    x: Floats, time: Floats, end: Floats, site: Ints | None = None, rival: Floats | float = np.inf
) -> Cohort:
    """The horizon is 1. `rival` is the time of a competing event."""
    first = np.minimum(np.minimum(time, rival), end)
    outcome = TimeToEvent(1 * (time == first), first, (rival == first) & (time > first), 1.0)
    return replace(binary_cohort(x.reshape(len(x), -1), outcome.event, site), outcome=outcome)


def waits(log_hazard: Floats, rng: Rng, shape: float = 1.0) -> Floats:
    return (rng.exponential(size=len(log_hazard)) * np.exp(-log_hazard)) ** (1 / shape)


def two_periods(early: float, late: float, x: Floats, rng: Rng) -> tuple[Floats, Floats]:
    """Times and true risks, with one log hazard ratio up to half the horizon and then another."""
    first, second = 0.5 * np.exp(early * x), 0.5 * np.exp(late * x)
    time = waits(np.log(first), rng)
    time = np.where(time < 0.5, time, 0.5 + waits(np.log(second), rng))
    return time, -np.expm1(-(first + second) / 2)


def log_logistic(x: Floats, rng: Rng) -> tuple[Floats, Floats]:
    """Proportional odds, under which hazards converge."""
    return np.exp(rng.logistic(size=len(x)) - 1.5 * x), expit(1.5 * x)


def cured(x: Floats, rng: Rng) -> tuple[Floats, Floats]:
    """Those at high risk are the likelier to relapse, but relapse later."""
    risk = expit(1.2 * x - 0.5)
    return np.where(rng.random(len(x)) < risk, rng.random(len(x)) ** np.exp(-x / 2), 9), risk


def slope(studies: int, rng: Rng) -> Iterator[Figure]:
    """True risks, with hazards that are not proportional."""
    cases: dict[str, Callable[[Floats, Rng], tuple[Floats, Floats]]] = {
        "acts late": partial(two_periods, 0.0, 1.5),
        "fades": partial(two_periods, 1.5, 0.0),
        "proportional odds": log_logistic,
        "late relapse": cured,
    }
    for case, draw in cases.items():
        found, pooled = [], []
        for turn in range(studies):
            time, risk = draw(x := rng.normal(size=1000), rng)
            cohort = study(x, time, rng.uniform(0, 3, len(x)))
            sample = timed_sample(cohort, risk)
            new, old = (estimate_of(name, sample) for name in ("calibration_slope", "hazard_slope"))
            moved = fit_recalibration(sample, slope=True).apply(np.array(0.85))
            found.append((new.estimate, new.lower < 1 < new.upper, old.estimate, moved))
            if turn % 4 == 0:
                sites = sample.by(np.arange(len(x)) % 20).values()
                pooled.append(Labs.of(sites, ["calibration_slope"]).pooled("calibration_slope"))
        new, covers, old, moved = np.array(found, float).T
        yield mean(case, "slope", new, 0.95, 1.05)
        yield mean(case, "its coverage", covers, 0.92)
        yield mean(case, "hazard slope", old)
        yield mean(case, "85% after recalibrating", moved, 0.83, 0.87)
        yield mean(case, "slope over 20 sites of 50", [one.estimate for one in pooled], 0.95, 1.05)


def censoring(studies: int, rng: Rng) -> Iterator[Figure]:
    """Censoring that depends on the risk. The other generators are not one Cox model."""
    rows = np.arange(2000)
    two, many = rows % 2, rows % 40
    cases: dict[str, tuple[Callable[[Floats], Floats], Ints]] = {
        "independent": (lambda x: waits(0 * x - 0.7, rng), 0 * rows),
        "hazard ratio 2": (lambda x: waits(np.log(2) * x - 0.7, rng), 0 * rows),
        "hazard ratio 0.5": (lambda x: waits(np.log(0.5) * x - 0.7, rng), 0 * rows),
        "2 at one site, 0.5 at another": (lambda x: waits((1.4 * two - 0.7) * x - 0.7, rng), two),
        "2 at 40 sites of 50": (lambda x: waits(np.log(2) * x - 0.7, rng), many),
        "the upper half leaves": (lambda x: waits(np.where(x > 0, -0.2, -1.4), rng), 0 * rows),
        "both ends leave": (lambda x: waits(0.6 * np.abs(x) - 1.2, rng), 0 * rows),
        "2, and the study closes": (
            lambda x: np.minimum(waits(np.log(2) * x - 1, rng), rng.uniform(0.5, 2.5, len(x))),
            0 * rows,
        ),
    }
    names = ("auc", "uno_c", "oe_ratio", "calibration_intercept", "calibration_slope")
    x = rng.normal(size=2500 * studies)
    everyone = study(x, waits(0.9 * x - 0.8, rng), 9 + 0 * x)
    truth = metric_values(timed_sample(everyone, risk_from(0.9 * x - 0.8)), names[:2])
    truth |= dict(zip(names[2:], (1, 0, 1), strict=True))
    for case, (leave, site) in cases.items():
        gaps, covers, plain, used = [], [], [], []
        for _ in range(studies):
            x = rng.normal(size=len(rows))
            time, risk = waits(0.9 * x - 0.8, rng), risk_from(0.9 * x - 0.8)
            sample = timed_sample(study(x, time, leave(x), site), risk)
            found = [estimate_of(name, sample) for name in names]
            gaps.append(
                [one.estimate - truth[name] for name, one in zip(names, found, strict=True)]
            )
            covers.append([e.lower < truth[n] < e.upper for n, e in zip(names, found, strict=True)])
            plain.append(value_of("auc", replace(sample, censoring=None)) - truth["auc"])
            used.append(sample.cox_weighted)
        yield mean(case, "Cox weights used", used)
        yield mean(case, "auc: bias with Kaplan-Meier's", plain)
        limits = (0.01, 0.01, 0.03, 0.05, 0.05)
        for name, gap, limit in zip(names, np.transpose(gaps), limits, strict=True):
            yield mean(case, f"{name}: bias", gap, -limit, limit)
        for name, covered in zip(names, np.transpose(covers), strict=True):
            # The slope's rests on a few heavy controls and falls short, as the manual says.
            least = -np.inf if name == "calibration_slope" else 0.92
            yield mean(case, f"{name}: coverage", covered, least)


def benefit(studies: int, rng: Rng) -> Iterator[Figure]:
    """An inert drug, where who leaves depends on risk and on the arm."""
    cases = {
        "2 in the treated": (1, lambda x, arm: np.log(2) * x * arm),
        "2 in one arm, 0.5 in the other": (1, lambda x, arm: np.log(2) * x * (2 * arm - 1)),
        "the treated upper half leaves": (1, lambda x, arm: np.where(x > 0, 0.6, -0.6) * arm),
        "2 in the treated, by 20 markers": (20, lambda x, arm: np.log(2) * x * arm),
    }
    for case, (width, leave) in cases.items():
        false = []
        for _ in range(3 * studies):
            markers, arm = rng.normal(size=(1000, width)), np.arange(1000) % 2
            x = markers.sum(axis=1) / width**0.5
            cohort = study(markers, waits(0.9 * x - 0.8, rng), waits(leave(x, arm) - 0.7, rng))
            effect = average_effect(randomised_part(replace(cohort, arm=arm), True)[1])
            false.append(effect.lower * effect.upper > 0)
        yield mean(case, "false effects", false, 0, 0.07)


def signs(studies: int, rng: Rng) -> Iterator[Figure]:
    """How often the intercept and observed/expected point in opposite directions."""

    def visits(x: Floats) -> Sample:
        time = np.ceil(2 * waits(0.9 * x, rng)) / 2
        return timed_sample(study(x, time, rng.integers(1, 6, len(x)) / 2), risk_from(0.9 * x))

    def extreme(x: Floats) -> Sample:
        cohort = study(x, waits(0.9 * x - 0.6, rng), rng.uniform(0, 3, len(x)))
        return timed_sample(cohort, risk_from(2.2 * x - 0.9))

    def votes(x: Floats) -> Sample:
        risk = expit(2 * x - 2).round(1)
        return Sample(1 * (rng.random(len(x)) < risk), risk)

    for case, draw in {"two visits": visits, "too extreme": extreme, "risks of 0": votes}.items():
        found = [
            metric_values(draw(rng.normal(size=200)), ["calibration_intercept", "oe_ratio"])
            for _ in range(studies)
        ]
        opposed = [one["calibration_intercept"] * np.log(one["oe_ratio"]) < -1e-12 for one in found]
        yield mean(case, "signs disagree", opposed, 0, 0)


def ties(studies: int, rng: Rng) -> Iterator[Figure]:
    """Most rows are censored at exactly the horizon."""

    def three_after(size: int) -> Floats:
        return np.where(np.arange(size) < 5, 1.01, 1.0)

    def last_visit(size: int) -> Floats:
        return rng.choice([0.5, 1.0, 1.5], size, p=[0.1, 0.88, 0.02])

    for case, ends in {"about three just after": three_after, "a last visit": last_visit}.items():
        areas = []
        for _ in range(studies):
            x = rng.normal(size=600)
            cohort = study(x, waits(0.9 * x - 0.8, rng), ends(len(x)))
            areas.append(value_of("auc", timed_sample(cohort, risk_from(0.9 * x - 0.8))))
        spread = float(np.std(areas))
        yield Figure(case, "SD of the AUC", spread, spread / (2 * studies) ** 0.5, 0, 0.025)


def small_sites(studies: int, rng: Rng) -> Iterator[Figure]:
    """True risks at many sites of 40, with the horizon near the end of follow-up."""
    cases = {  # Sites, the Weibull shape, when each site closes, and a competing hazard.
        "20 sites": (20, 1.0, [1.1], 0),
        "100 sites": (100, 1.0, [1.1], 0),
        "300 sites": (300, 1.0, [1.1], 0),
        "100 sites, rising hazard": (100, 2.0, [1.05], 0),
        "100 sites, falling hazard": (100, 0.5, [1.05], 0),
        "100 sites, some close early, competing": (100, 1.0, [0.5, 0.85, 1.1, 2], 0.3),
    }
    names = ("oe_ratio", "calibration_intercept")
    for case, (sites, shape, closing, other) in cases.items():
        site, found = np.arange(40 * sites) // 40, []
        for _ in range(max(studies * 50 // max(sites, 50), 2)):
            x = rng.normal(size=len(site))
            hazard, end = (
                np.exp(0.9 * x - 0.8),
                np.resize(closing, sites)[site] * rng.random(len(x)),
            )
            risk = hazard / (hazard + other) * -np.expm1(-hazard - other)
            rival = waits(np.log(other) + 0 * x, rng) if other else np.inf
            sample = timed_sample(
                study(x, waits(np.log(hazard), rng, shape), end, site, rival), risk
            )
            labs = Labs.of(sample.by(site).values(), names)
            ratio, shift = map(labs.pooled, names)
            held = ratio.lower < 1 < ratio.upper, shift.lower < 0 < shift.upper
            found.append((ratio.estimate, shift.estimate, *held))
        ratios, shifts, *covers = np.transpose(found)
        yield mean(case, "pooled O/E", ratios, 0.97, 1.03)
        yield mean(case, "pooled intercept", shifts)
        yield mean(case, "O/E's coverage", covers[0], 0.92)
        yield mean(case, "the intercept's coverage", covers[1], 0.92)


PARTS = {part.__name__: part for part in (slope, censoring, benefit, signs, ties, small_sites)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true")
    parser.add_argument("--studies", type=int, default=400)
    parser.add_argument("--parts", default=",".join(PARTS))
    options, misses = parser.parse_args(), 0
    for name in options.parts.split(","):
        figures = PARTS[name](1 if options.tiny else options.studies, np.random.default_rng(0))
        table = pd.DataFrame(figures).rename(columns={"error": "Monte Carlo error"})
        missed = ~table["value"].between(table.pop("least"), table.pop("most"))
        table["verdict"] = np.where(missed & (not options.tiny), "MISS", "")
        print(PARTS[name].__doc__, table.round(3).to_string(index=False), "", sep="\n", flush=True)
        misses += missed.sum()
    if misses and not options.tiny:
        raise SystemExit(f"{misses} figures miss their limits.")


if __name__ == "__main__":
    main()
