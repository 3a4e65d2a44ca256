"""Does the verdict raise false alarms on true risks, and does it see the misses that are there?

Run: python checks/estimates/verdicts.py [REPLICATIONS] [--tiny]
"""

import argparse
import sys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, logit

import labshift
from labshift.core.arrays import Floats, Ints
from labshift.engine.seeds import stream

FAULTS = ("failed", "miscalibrated", "risks_off")
MOST_FALSE_ALARMS, LEAST_FOUND = 0.05, 0.85


@dataclass(frozen=True)
class Study:
    """A generator, and the words that its verdict should have. Without any, it has no fault.

    A trained model's risks are not the true ones, so there only some `alarms` are surely false.
    """

    draw: Callable[[np.random.Generator], pd.DataFrame]
    wanted: tuple[str, ...] = ()
    alarms: tuple[str, ...] = FAULTS


def sites_of(count: int, size: int) -> Ints:
    return np.arange(count).repeat(size)


def table(site: Ints, true: Floats, risk: Floats, rng: np.random.Generator) -> pd.DataFrame:
    return pd.DataFrame({"lab": site, "y": 1 * (rng.random(len(site)) < true), "risk": risk})


def rare_outcome(rng: np.random.Generator) -> pd.DataFrame:
    site = sites_of(5, 500)
    risk = expit(rng.normal(-3.2, 1.1, len(site)))
    return table(site, risk, risk, rng)


def case_mix(rng: np.random.Generator) -> pd.DataFrame:
    """The sites' patients differ in mean risk and in its spread, which is skewed."""
    site = sites_of(5, 400)
    mean, spread = np.array([-2.5, -1.5, 0, 1, 2]), np.array([1, 1.5, 0.35, 1.5, 1])
    risk = expit(mean[site] + spread[site] * (rng.gamma(4, 0.5, len(site)) - 2))
    return table(site, risk, risk, rng)


def small_sites(rng: np.random.Generator) -> pd.DataFrame:
    site = sites_of(20, 40)
    risk = expit(rng.normal(-1, 1.3, len(site)) + rng.normal(0, 0.7, 20)[site])
    return table(site, risk, risk, rng)


def ratio_of(ratio: float, mean: float) -> Callable[[np.random.Generator], pd.DataFrame]:
    def draw(rng: np.random.Generator) -> pd.DataFrame:
        site = sites_of(4, 2_500)
        risk = expit(rng.normal(mean, 0.8, len(site)))
        return table(site, ratio * risk, risk, rng)

    return draw


def slopes_of(*slopes: float) -> Callable[[np.random.Generator], pd.DataFrame]:
    def draw(rng: np.random.Generator) -> pd.DataFrame:
        site = sites_of(len(slopes), 1_000)
        risk = expit(rng.normal(0, 1.2, len(site)))
        return table(site, expit(np.array(slopes)[site] * logit(risk)), risk, rng)

    return draw


def gaps_of(
    in_cases: float, in_controls: float, elsewhere: float = 0.0
) -> Callable[[np.random.Generator], pd.DataFrame]:
    """The first of six markers is missing by outcome, and the others `elsewhere` at random."""

    def draw(rng: np.random.Generator) -> pd.DataFrame:
        site = sites_of(3, 250)
        markers = rng.normal(size=(len(site), 6))
        case = rng.random(len(site)) < expit(markers[:, 0] + 0.7 * markers[:, 1] - 0.8)
        chance = np.full(markers.shape, elsewhere)
        chance[:, 0] = np.where(case, in_cases, in_controls)
        markers[rng.random(markers.shape) < chance] = np.nan
        return pd.DataFrame(markers).add_prefix("x").assign(lab=site, y=1 * case)

    return draw


STUDIES = {
    "true risks of a 6% outcome": Study(rare_outcome),
    "true risks, case mix alone": Study(case_mix),
    "true risks, 20 sites of 40": Study(small_sites),
    "gaps at random in six markers": Study(gaps_of(0.2, 0.2, 0.2), alarms=("off_with_gaps",)),
    "O/E 0.8 at every site": Study(ratio_of(0.8, -1.5), ("slightly too high overall",)),
    "O/E 1.23 of a rarer outcome": Study(ratio_of(1.23, -2.2), ("slightly too low overall",)),
    "slopes of 0.55 and 1.6": Study(
        slopes_of(0.55, 0.55, 1.6, 1.6), ("too extreme at site", "too cautious at site")
    ),
    "one slope of 0.5 in six": Study(slopes_of(1, 1, 1, 1, 1, 0.5), ("too extreme at site '5'",)),
    "gaps in 10% of cases, 45% of controls": Study(gaps_of(0.1, 0.45), ("x0 was missing",)),
    "gaps mostly in cases, among other gaps": Study(gaps_of(0.4, 0.1, 0.3), ("x0 was missing",)),
}


def hit(study: Study, rng: np.random.Generator) -> bool:
    """Whether the verdict has the wanted words or, if there are none, any fault."""
    data = study.draw(rng)
    model = {"risk": "risk"} if "risk" in data else {"models": "logistic", "folds": 5}
    result = labshift.validate(data, outcome="y", site="lab", jobs=1, quiet=True, **model)
    if study.wanted:
        return all(words in result.verdict for words in study.wanted)
    return any(claim.code in study.alarms for claim in result.claims)


def main(replications: int, judged: bool) -> int:
    failed = False
    for name, study in STUDIES.items():
        count = max(replications // 5, 1) if study.wanted else replications
        rate = sum(hit(study, stream(seed, "verdicts", name)) for seed in range(count)) / count
        error = np.sqrt(rate * (1 - rate) / count)
        kind = "found" if study.wanted else "false alarms"
        print(f"{name:40} {kind:13}{rate:6.1%} ± {error:.1%} of {count}", flush=True)
        failed |= rate < LEAST_FOUND if study.wanted else rate > MOST_FALSE_ALARMS
    return int(judged and failed)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("replications", type=int, nargs="?", default=300)
    parser.add_argument("--tiny", action="store_true")
    given = parser.parse_args()
    sys.exit(main(1 if given.tiny else given.replications, not given.tiny))
