"""Do the widths that a plan gives a fixed model's validation hold, when its rows are simulated?

Run: python checks/labs/plan_validation.py [REPLICATIONS] [--tiny]
"""

import argparse
import math
import sys
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtri
from scipy.stats import norm

import labshift
from labshift.engine.seeds import stream
from labshift.metrics.sample import Sample
from labshift.outcomes.survival.metrics.sample import TimedSample
from labshift.pooling.labs import Labs

AUC, PREVALENCE, CENSORED = 0.75, 0.25, 0.3
BETWEEN = {"auc": 0.04, "calibration_slope": 0.2, "oe_ratio": 0.25}
DESIGNS = [(1, 600), (4, 300), (12, 100)]
MOST_GAP = 0.12


def lab(metric: str, patients: int, sd: float, timed: bool, rng: np.random.Generator) -> Sample:
    """A lab whose true value of this one metric is drawn about the plan's."""
    effect = sd * rng.normal()
    probit = ndtri(AUC) + (metric == "auc") * effect / norm.pdf(ndtri(AUC))
    distance, group = math.sqrt(2) * probit, rng.random(patients) < PREVALENCE
    true = expit(
        logit(PREVALENCE) + distance * (rng.normal(size=patients) + distance * (group - 0.5))
    )
    risk = true
    if metric == "oe_ratio":
        risk = (true * math.exp(-effect)).clip(max=0.999)
    elif metric == "calibration_slope":
        to, back = (logit, expit)
        if timed:
            to, back = (lambda r: np.log(-np.log1p(-r))), (lambda x: -np.expm1(-np.exp(x)))
        risk = back(to(PREVALENCE) + (to(true) - to(PREVALENCE)) / (1 + effect))
    time = rng.exponential(size=patients) / -np.log1p(-true)
    if not timed:
        return Sample((time <= 1).astype(int), risk)
    end = rng.random(patients) / CENSORED
    event, site = (time <= end).astype(int), np.zeros(patients, int)
    seen = np.minimum(time, end)
    return TimedSample(event * (time <= 1), risk, time=seen, event=event, site=site, horizon=1.0)


def width(metric: str, labs: int, patients: int, timed: bool, seed: int) -> float:
    rng, sd = stream(seed, metric), BETWEEN[metric] * (labs > 1)
    sites = [lab(metric, patients, sd, timed, rng) for _ in range(labs)]
    pooled = Labs.of(sites, [metric]).pooled(metric)
    return pooled.upper - pooled.lower


def main(replications: int, judged: bool) -> int:
    rows = []
    for timed, (labs, patients) in product((False, True), DESIGNS if judged else DESIGNS[:1]):
        planned = labshift.plan(
            auc=AUC,
            prevalence=PREVALENCE,
            censored=CENSORED if timed else None,
            between_labs=BETWEEN,
            labs=labs,
            patients=patients,
            target="auc_width<=0.9",
            quiet=True,
        ).plan.set_index("metric")["estimate"]
        for metric in BETWEEN:
            found = pd.Series(
                [width(metric, labs, patients, timed, s) for s in range(replications)]
            )
            rows.append(
                (
                    timed,
                    labs,
                    patients,
                    metric,
                    planned[f"{metric}_width"],
                    found.mean(),
                    found.sem(),
                )
            )
    columns = ["timed", "labs", "patients", "metric", "planned", "simulated", "mcse"]
    table = pd.DataFrame(rows, columns=columns)
    table["ratio"] = table["planned"] / table["simulated"]
    print(table.round(3).to_string(index=False))
    return int(judged and (table["ratio"] - 1).abs().max() > MOST_GAP)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("replications", type=int, nargs="?", default=100)
    parser.add_argument("--tiny", action="store_true")
    given = parser.parse_args()
    sys.exit(main(2 if given.tiny else given.replications, not given.tiny))
