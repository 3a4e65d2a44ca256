"""Coverage of pooled and next-lab intervals at a horizon, where the sites' follow-up differs.

The risks are given, so that each simulated lab's true values come from quadrature. Studies take
turns through every mix of site size, spread between labs, and a competing event or none. Follow-up
ends between 0.8 and 4 horizons, so about one site in seven never reaches the horizon.

    python checks/estimates/timed_coverage.py
"""

import argparse
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle, islice, product

import numpy as np
import pandas as pd
from scipy.special import softmax

from labshift.core.arrays import Floats
from labshift.evaluation.results.net_benefit import net_benefits
from labshift.evaluation.risks import Risks
from labshift.outcomes.binary.outcome import binary_cohort
from labshift.outcomes.survival.outcome import TimeToEvent

MEASURES = ("auc", "uno_c", "oe_ratio")
LEAST = 0.92
THRESHOLD = 0.3
BASELINE, SLOPE, SHAPE = 0.3, 0.8, 1.3
LABS = 2_000


@dataclass(frozen=True)
class Setting:
    """Sites of about `rows` rows. The SD of log hazards is `spread`, and of log slopes half."""

    rows: int
    spread: float
    competing: float

    def labs(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        offsets, slopes = self.spread * rng.normal(size=(2, count))
        return offsets, SLOPE * np.exp(slopes / 2)

    def risk(self, log_hazard: Floats, clock: float = 1.0) -> Floats:
        """By the time at which the baseline has run this share of its way to the horizon."""
        hazard = BASELINE * np.exp(log_hazard)
        return hazard / (hazard + self.competing) * -np.expm1(-(hazard + self.competing) * clock)

    @cached_property
    def truth(self) -> dict[str, Floats]:
        """Each measure at many labs."""
        offsets, slopes = self.labs(LABS, np.random.default_rng(0))
        x = np.linspace(-4.5, 4.5, 181)
        share, logs = softmax(-(x**2) / 2), offsets[:, None] + slopes[:, None] * x

        def pairs(first: Floats, second: Floats) -> Floats:
            first, second = first * share, second * share
            in_order = (first * (second.cumsum(axis=1) - second / 2)).sum(axis=1)
            return np.array([in_order, first.sum(axis=1) * second.sum(axis=1)])

        over_time, risk = np.zeros((2, LABS)), 0 * logs
        for clock in np.linspace(0, 1, 21)[1:] ** 2:
            earlier, risk = risk, self.risk(logs, clock)
            over_time += pairs(risk - earlier, 1 - (risk + earlier) / 2)
        given = self.risk(SLOPE * x)
        return {
            "auc": np.divide(*pairs(risk, 1 - risk)),
            "uno_c": np.divide(*over_time),
            "oe_ratio": risk @ share / (given @ share),
            "net_benefit": (risk - THRESHOLD) / (1 - THRESHOLD) @ (share * (given > THRESHOLD)),
        }

    def study(self, sites: int, rng: np.random.Generator) -> Risks:
        sizes = (self.rows * np.exp(rng.uniform(-0.7, 0.7, sites))).astype(int)
        site, (offsets, slopes) = np.repeat(np.arange(sites), sizes), self.labs(sites, rng)
        x = rng.normal(size=len(site))
        hazard = BASELINE * np.exp(offsets[site] + slopes[site] * x)
        time = (rng.exponential(size=len(x)) / (hazard + self.competing)) ** (1 / SHAPE)
        first = rng.random(len(x)) * (hazard + self.competing) < hazard
        end = (0.8 * 5 ** rng.random(sites))[site] * rng.uniform(0.1, 1, len(x))
        seen = time <= end
        outcome = TimeToEvent(1 * (seen & first), np.minimum(time, end), seen & ~first, 1.0)
        cohort = replace(binary_cohort(x[:, None], outcome.event, site), outcome=outcome)
        return Risks(cohort, self.risk(SLOPE * x), np.full(len(x), THRESHOLD))


def covered(setting: Setting, sites: int, rng: np.random.Generator) -> list[dict]:
    risks = setting.study(sites, rng)
    found = {name: vars(pooled) for name, pooled in risks.pooled(MEASURES).items()}
    benefits = net_benefits(risks, THRESHOLD).query("site == '' and measure == 'net_benefit'")
    if len(benefits):
        found["net_benefit"] = benefits.iloc[0].to_dict()
    rows = []
    for name, ends in found.items():
        labs = setting.truth[name]
        mean = np.exp(np.log(labs).mean()) if name == "oe_ratio" else labs.mean()
        inside = {
            "pooled": (ends["lower"], ends["upper"], mean),
            "next lab": (ends["pi_lower"], ends["pi_upper"], labs),
        }
        rows += [
            {"measure": name, "interval": interval, "sites": sites, "rows": setting.rows}
            | {"spread": setting.spread, "covered": np.mean((lower <= true) & (true <= upper))}
            for interval, (lower, upper, true) in inside.items()
            if np.isfinite(lower)
        ]
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true")
    parser.add_argument("--studies", type=int, default=240, help="for each number of sites")
    options = parser.parse_args()
    settings = [Setting(*each) for each in product((50, 250), (0.1, 0.3, 0.5), (0.0, 0.25))]
    rows = []
    for sites in (3,) if options.tiny else (3, 10, 30):
        rng = np.random.default_rng(sites)
        for setting in islice(cycle(settings), 2 if options.tiny else options.studies):
            rows += covered(setting, sites, rng)
        print(f"{sites} sites done", flush=True)
    table = pd.DataFrame(rows)
    for column in ("spread", "rows", "sites"):
        coverage = table.pivot_table("covered", ["measure", "interval"], column)
        print((100 * coverage).round(1), end="\n\n")
    if not options.tiny and (coverage < LEAST).any(axis=None):
        raise SystemExit(f"Some coverage is under {LEAST:.0%}.")


if __name__ == "__main__":
    main()
