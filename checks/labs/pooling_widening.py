"""Does the widening for leaving out sites fade as they grow, and do the intervals still cover?

Three labs of 10,000 are left out in turn, and the same risks are pooled again as if they had been
given. Every interval and range must be within 10% of that width, for identical labs and for skewed
markers with offsets. Where the labs' effects vary, the models disagree however large the labs are,
so no width is asked for. In all three, the AUC's interval must cover.
"""

import argparse
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import rankdata

from labshift.core.cohort import Cohort
from labshift.engine.seeds import stream
from labshift.evaluation.risks import Procedure, leave_one_site_out
from labshift.outcomes.binary.outcome import binary_cohort
from labshift.training.recipe import Recipe
from labshift.training.registry import make_model
from labshift.training.trained import train

LEAST, WIDEST = 0.92, 1.1
JUDGED = ("auc", "sensitivity", "specificity", "calibration_intercept", "calibration_slope")
RECIPE = Recipe("logistic", make_model("logistic"))
EFFECT = np.repeat([0.5, 0.0], 5)
KINDS = ("identical", "skewed, with offsets", "varying effects")


def drawn(kind: str, labs: int, size: int, rng: np.random.Generator) -> Cohort:
    site = np.arange(labs).repeat(size)
    markers = rng.normal(size=(len(site), len(EFFECT)))
    own = rng.normal(size=(labs, len(EFFECT)))[site]
    effect = EFFECT + (0.2 * own if kind == "varying effects" else 0)
    outcome = rng.random(len(site)) < expit((markers * effect).sum(axis=1) - 0.5)
    if kind == "skewed, with offsets":
        markers = np.exp(0.5 * markers) + 0.1 * own
    return binary_cohort(markers, outcome.astype(np.int64), site)


def mean_auc(risk: np.ndarray, outcome: np.ndarray, labs: int) -> float:
    ranks, case = rankdata(risk.reshape(labs, -1), axis=1), outcome.reshape(labs, -1)
    cases = case.sum(axis=1)
    above = (ranks * case).sum(axis=1) / cases - (cases + 1) / 2
    return float(np.mean(above / (case.shape[1] - cases)))


def replicate(kind: str, size: int, seed: int) -> dict[str, float]:
    rng = stream(seed, "widening", kind)
    cohort, fresh = drawn(kind, 3, size, rng), drawn(kind, 200, size // 20, rng)
    truth = mean_auc(train(RECIPE, cohort, seed).risk(fresh), fresh.events.event, 200)
    held_out = leave_one_site_out(RECIPE, cohort, Procedure(seed, threshold=None)).labs(JUDGED)
    pairs = [(held_out.pooled(m), replace(held_out, correlation=0).pooled(m)) for m in JUDGED]
    ours, given = pairs[0]
    return {
        "AUC's interval": ours.upper - ours.lower,
        "as given": given.upper - given.lower,
        "widest interval ratio": max((a.upper - a.lower) / (b.upper - b.lower) for a, b in pairs),
        "widest range ratio": max(
            (a.pi_upper - a.pi_lower) / (b.pi_upper - b.pi_lower) for a, b in pairs
        ),
        "covers": ours.lower <= truth <= ours.upper,
        "as given covers": given.lower <= truth <= given.upper,
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replications", type=int, default=100)
    parser.add_argument("--tiny", action="store_true", help="only show that the check runs")
    given = parser.parse_args()
    count, size = (2, 1_000) if given.tiny else (given.replications, 10_000)
    missed = False
    for kind in KINDS:
        found = pd.DataFrame(replicate(kind, size, seed) for seed in range(count)).astype(float)
        print(f"{kind}\n{found.agg(['mean', 'sem']).T.round(4).to_string()}", flush=True)
        missed |= found["covers"].mean() < LEAST
        if kind != "varying effects":
            missed |= found.filter(like="ratio").mean().max() > WIDEST
    return int(missed and not given.tiny)


if __name__ == "__main__":
    sys.exit(main())
