"""Does the lasso's AUC average 0.5 on markers that are pure noise?

Run: python checks/estimates/noise_auc.py [REPLICATIONS] [--tiny]
"""

import argparse
import sys

import numpy as np
import pandas as pd

from labshift.engine.seeds import stream
from labshift.evaluation.risks import Procedure, cross_validated, leave_one_site_out
from labshift.outcomes.binary.outcome import binary_cohort
from labshift.training.recipe import Recipe
from labshift.training.registry import make_model

LASSO = Recipe("lasso", make_model("lasso"))
PREVALENCES = np.array([0.2, 0.4, 0.6, 0.8])
MOST_ERRORS = 3


def one_site(seed: int) -> dict[str, float]:
    """150 cases and 150 controls, with 20 markers."""
    markers = stream(seed, "one site").normal(size=(300, 20))
    risks = cross_validated(LASSO, binary_cohort(markers, np.arange(300) % 2), Procedure(seed))
    return {"one site, internal": risks.all_rows(["auc"])["auc"].estimate}


def shifted_labs(seed: int) -> dict[str, float]:
    """Four labs of 50, whose 2,000 markers tell the lab, and so the prevalence, but no more."""
    rng = stream(seed, "labs")
    site = np.repeat(np.arange(4), 50)
    markers = rng.normal(size=(200, 2000)) + rng.normal(size=(4, 2000))[site]
    cohort = binary_cohort(markers, (rng.random(200) < PREVALENCES[site]).astype(int), site)
    external = leave_one_site_out(LASSO, cohort, Procedure(seed)).pooled(["auc"])["auc"]
    internal = cross_validated(LASSO, cohort, Procedure(seed, folds=5))
    return {
        "four labs, external": external.estimate,
        "four labs, internal_within": internal.pooled(["auc"])["auc"].estimate,
        "four labs, internal": internal.all_rows(["auc"])["auc"].estimate,
    }


def main(replications: int, judged: bool) -> int:
    areas = pd.DataFrame([one_site(seed) | shifted_labs(seed) for seed in range(replications)])
    found = pd.DataFrame({"mean AUC": areas.mean(), "Monte Carlo error": areas.sem()})
    print(found.round(4))
    # Over all rows the AUC rewards telling the labs apart, so it is not expected to be 0.5.
    fair = found.drop("four labs, internal")
    near = (fair["mean AUC"] - 0.5).abs() <= MOST_ERRORS * fair["Monte Carlo error"]
    return int(judged and not near.all())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("replications", type=int, nargs="?", default=100)
    parser.add_argument("--tiny", action="store_true")
    given = parser.parse_args()
    sys.exit(main(1 if given.tiny else given.replications, not given.tiny))
