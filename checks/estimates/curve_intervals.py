"""Coverage of calibration bands and of net benefit's intervals, in simulated studies.

The risks are given and miscalibrated, and the true values come from quadrature. One site is
sampled in four ways: plainly, with three rows a patient, as equal numbers of cases and controls,
and with censoring. Then several sites, whose risks differ, are pooled.

    python checks/estimates/curve_intervals.py
"""

import argparse
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtri, softmax

from labshift.core.arrays import Floats
from labshift.evaluation.results.net_benefit import MEASURES, benefit_difference, benefits_at
from labshift.metrics.curves import RISK_GRID, calibration_curve
from labshift.metrics.sample import Sample
from labshift.metrics.thresholds import benefit_estimates
from labshift.outcomes.survival.metrics.sample import TimedSample
from labshift.pooling.paired import Pair

DESIGNS = ("plain", "repeated", "case-control", "censored")
THRESHOLDS = np.array([0.1, 0.3, 0.6])
ACTING = 0.3
LEAST = 0.9

MARKER = np.linspace(-6, 6, 12_001)
SHARE = softmax(-(MARKER**2) / 2)


def true_risk(marker: Floats, offset: float = 0) -> Floats:
    return expit(offset - 1 + 1.2 * marker)


def given_risk(marker: Floats) -> Floats:
    return expit(-0.7 + 1.5 * marker)


def rival_risk(marker: Floats) -> Floats:
    return expit(-1.7 + 1.5 * marker)


PREVALENCE = float(SHARE @ true_risk(MARKER))


def true_benefits(risk: Floats, threshold: float, offset: float = 0) -> Floats:
    """Net benefit, and its gain over treating all."""
    worth = SHARE * (true_risk(MARKER, offset) - threshold) / (1 - threshold)
    return np.array([worth[risk > threshold].sum(), -worth[risk <= threshold].sum()])


def study(design: str, patients: int, rng: np.random.Generator, offset: float = 0) -> Pair:
    marker = rng.normal(size=patients * (4 if design == "case-control" else 1))
    chance, patient = rng.random(len(marker)), None
    if design == "repeated":
        patient = np.repeat(np.arange(patients), 3)
        marker, chance = 0.96 * marker[patient], chance[patient]
        marker += 0.28 * rng.normal(size=len(marker))
    outcome = (chance < true_risk(marker, offset)).astype(np.int64)
    if design == "case-control":
        rows = np.concatenate([np.flatnonzero(outcome == y)[: patients // 2] for y in (0, 1)])
        marker, outcome = marker[rows], outcome[rows]
    risks = given_risk(marker), rival_risk(marker)
    if design != "censored":
        return Pair(*(Sample(outcome, risk, patient=patient) for risk in risks))
    time, end = np.log1p(-chance) / np.log1p(-true_risk(marker)), rng.uniform(0, 2.5, patients)
    event = (time <= end).astype(np.int64)
    seen: dict = {"time": np.minimum(time, end), "event": event, "site": 0 * event, "horizon": 1.0}
    return Pair(*(TimedSample(outcome * event, risk, **seen) for risk in risks))


def at_one_site(design: str, patients: int, rng: np.random.Generator) -> dict[str, float]:
    pair, prevalence = (
        study(design, patients, rng),
        PREVALENCE if design == "case-control" else None,
    )
    _, lower, upper = calibration_curve(pair.model, prevalence)
    true = true_risk((logit(RISK_GRID) + 0.7) / 1.5)
    covered = {"calibration": ((lower <= true) & (true <= upper))[np.isfinite(lower)].mean()}
    found = benefit_estimates(pair.model, THRESHOLDS, prevalence)
    for place, threshold in enumerate(THRESHOLDS):
        truths = true_benefits(given_risk(MARKER), threshold)
        for measure, ends, value in zip(MEASURES, found[:, 2:, place], truths, strict=True):
            covered[f"{measure} at {threshold}"] = ends[0] <= value <= ends[1]
    gap = benefit_difference([pair], ACTING, prevalence)
    ours, rival = (true_benefits(risk(MARKER), ACTING)[0] for risk in (given_risk, rival_risk))
    return covered | {"difference": gap.lower <= ours - rival <= gap.upper}


def pooled(sites: int, rng: np.random.Generator, labs: Floats) -> Iterator[tuple[str, float]]:
    sizes, offsets = rng.integers(40, 300, sites), rng.normal(0, 0.5, sites)
    samples = {
        str(site): (study("plain", size, rng, offset).model, 1.0)
        for site, (size, offset) in enumerate(zip(sizes, offsets, strict=True))
    }
    rows = benefits_at(samples, ACTING, None).query("site == ''").to_dict("records")
    for row, true in zip(rows, labs.T, strict=True):
        yield f"pooled {row['measure']}", row["lower"] <= true.mean() <= row["upper"]
        yield (
            f"next {row['measure']}",
            np.mean((row["pi_lower"] <= true) & (true <= row["pi_upper"])),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true")
    tiny, rng = parser.parse_args().tiny, np.random.default_rng(1)
    alone = {
        (design, patients): pd.DataFrame(
            at_one_site(design, patients, rng) for _ in range(2 if tiny else 1_000)
        ).mean()
        for design in DESIGNS
        for patients in (100, 500)
    }
    offsets = 0.5 * ndtri((np.arange(200) + 0.5) / 200)
    labs = np.array([true_benefits(given_risk(MARKER), ACTING, offset) for offset in offsets])
    together = {
        f"{sites} sites": pd.DataFrame(
            dict(pooled(sites, rng, labs)) for _ in range(2 if tiny else 300)
        ).mean()
        for sites in (3, 10, 30)
    }
    tables = pd.DataFrame(alone), pd.DataFrame(together)
    for table in tables:
        print((100 * table).round(1).to_string(), end="\n\n")
    if not tiny and any((table < LEAST).any(axis=None) for table in tables):
        raise SystemExit(f"Some coverage is under {LEAST:.0%}.")


if __name__ == "__main__":
    main()
