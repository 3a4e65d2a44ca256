"""Do the intervals for differences between subgroups cover the truth?

Run: python checks/estimates/subgroups.py [REPLICATIONS] [--tiny]
"""

import argparse
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit

from labshift.engine.seeds import stream
from labshift.evaluation.results.subgroups import Grouped, group_summaries, subgroup_tables
from labshift.evaluation.risks import Risks
from labshift.metrics.summary import summarise
from labshift.outcomes.binary.outcome import binary_cohort
from labshift.outcomes.survival.outcome import TimeToEvent
from labshift.stats.log_hazard import risk_from

METRICS = ("auc", "sensitivity", "specificity", "calibration_intercept", "calibration_slope")
DESIGNS = {
    "one site of 300": (1, 300, False),
    "4 sites of 200": (4, 200, False),
    "15 sites of 60": (15, 60, False),
    "4 sites of 200, censored": (4, 200, True),
}
FLOOR = 0.9


def study(sites: int, size: int, timed: bool, rng: np.random.Generator) -> tuple[Risks, np.ndarray]:
    """The model is weaker and too low in group 1, which is commoner at the riskier sites."""
    site, level = np.repeat(np.arange(sites), size), np.linspace(-1, 1, sites + 2)[1:-1]
    group = (rng.random(len(site)) < 0.4 + 0.3 * level[site]).astype(np.int64)
    x = rng.standard_t(8, len(site))
    true = -0.7 + level[site] + np.where(group, 0.3 + 0.6 * x, x)
    cohort = binary_cohort(x[:, None], 1 * (rng.random(len(x)) < expit(true)), site)
    risk = expit(x - 0.7)
    if timed:
        event, end = rng.exponential(np.exp(-true)), rng.uniform(0, 3, len(x))
        outcome = TimeToEvent(1 * (event < end), np.minimum(event, end), event < 0, 1.0)
        cohort, risk = replace(cohort, outcome=outcome), risk_from(x - 0.7)
    return Risks(cohort, risk, np.full(len(x), 0.35)), group


def truth(sites: int, timed: bool, size: int) -> pd.Series:
    risks, group = study(sites, size // sites, timed, stream(0, "truth"))
    cells = risks.sample().by(2 * risks.cohort.site + group)
    values = pd.DataFrame(
        {name: found.estimate for name, found in summarise(cell, METRICS).estimates.items()}
        for cell in cells.values()
    )
    return values[1::2].mean() - values[::2].mean()


def covered(design: tuple[int, int, bool], true: pd.Series, seed: int) -> pd.Series:
    risks, group = study(*design, stream(seed, "subgroups"))
    sites = group_summaries(risks, group, ("0", "1"), None)
    tables = subgroup_tables([Grouped("model", "external", METRICS, sites)], ("0", "1"))
    found = tables["subgroup_differences"].set_index("metric").dropna(subset="lower")
    aimed = true[found.index] * np.where(found["reference"] == "0", 1, -1)
    return 1.0 * aimed.between(found["lower"], found["upper"])


def main(replications: int, judged: bool) -> int:
    coverage = {}
    for name, design in DESIGNS.items():
        true = truth(design[0], design[2], 400_000 if judged else 3_000)
        runs = pd.DataFrame([covered(design, true, seed) for seed in range(replications)])
        coverage[name] = runs.mean()
    table = pd.DataFrame(coverage).T
    print(table.round(3).to_string())
    return int(judged and not (table >= FLOOR).all(axis=None))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("replications", type=int, nargs="?", default=300)
    parser.add_argument("--tiny", action="store_true")
    given = parser.parse_args()
    sys.exit(main(1 if given.tiny else given.replications, not given.tiny))
