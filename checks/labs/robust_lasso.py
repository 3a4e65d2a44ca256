"""The robust lasso against the lasso: exact accuracy at a new lab, and AUC in small studies.

Usage: python checks/labs/robust_lasso.py [--replications 100] [--jobs 1]

Both models get the same training sets and folds.
"""

import argparse
import sys
from dataclasses import replace
from functools import partial

import numpy as np

from labshift.engine.seeds import stream
from labshift.engine.workers import Workers
from labshift.metrics.discrimination import auc
from labshift.metrics.sample import Sample
from labshift.models import Lasso, RobustLasso
from labshift.outcomes.binary.calibration import calibration_slope
from labshift.populations.exact import bayes_limit, over_labs
from labshift.populations.labs import draw_training
from labshift.populations.scenario import Scenario
from labshift.simulation.tally import MonteCarloMean

BASE = Scenario(patients=60, markers=50, informative=10, mu=0.35)
SCENARIOS = {
    "2 and 0.05": replace(BASE, tau2=2, shifted_share=0.5, tau2_rest=0.05),
    "1 on all": replace(BASE, tau2=1),
    "none": BASE,
}
# The markers' correlation, and the SDs of their separate offsets and of the one that they share.
SMALL = {
    "separate offsets": (0.0, 0.7, 0.0),
    "large separate offsets": (0.0, 3.0, 0.0),
    "correlated, large offsets": (0.6, 3.0, 0.0),
    "correlated, one offset": (0.6, 0.0, 3.0),
}
MOST_BEHIND, LEAST_LEAD, MOST_AUC_LOST = 0.3, 2.0, 0.03


def accuracies(scenario: Scenario, number: int) -> list[float]:
    cohort = draw_training(scenario, stream(1, "robust", number))
    plain = Lasso(random_state=number).fit(cohort.markers, cohort.events.event)
    robust = RobustLasso(random_state=number).fit(
        cohort.markers, cohort.events.event, site=cohort.site
    )
    rules = [(model.coef_[0], model.intercept_[0]) for model in (plain, robust)]
    first, second = (100 * float(over_labs(scenario, rule)["accuracy"]) for rule in rules)
    return [first, second, second - first]


def simulated(replications: int, workers: Workers) -> bool:
    print("labs  tau2        lasso  robust   lead  MCSE  Bayes limit")
    passed = True
    for labs in (3, 5):
        for name, base in SCENARIOS.items():
            scenario = replace(base, labs=labs)
            rows = workers.map(partial(accuracies, scenario), range(replications), "")
            moments = MonteCarloMean.of(np.array(rows).T)
            plain, robust, lead = moments.estimate
            passed &= lead >= (LEAST_LEAD if (labs, name) == (5, "2 and 0.05") else -MOST_BEHIND)
            print(
                f"{labs:4}  {name:11}{plain:6.1f}{robust:8.1f}{lead:7.2f}{moments.mcse[2]:6.2f}"
                f"{100 * bayes_limit(scenario):13.1f}",
                flush=True,
            )
    return passed


def small_study(kind: str, number: int) -> list[float]:
    """Both models' AUC and calibration slope within a new lab, from 102 rows at 6 labs."""
    rng, (correlation, separate, shared) = stream(1, "small", kind, number), SMALL[kind]
    y, site = rng.integers(2, size=2102), np.arange(102) % 6
    X = np.sqrt(1 - correlation) * rng.normal(size=(len(y), 20))
    X += np.sqrt(correlation) * rng.normal(size=(len(y), 1))
    X[:, :5] += 0.8 * y[:, None]
    X[:102] += (separate * rng.normal(size=(6, 20)) + shared * rng.normal(size=(6, 1)))[site]
    plain = Lasso(random_state=number).fit(X[:102], y[:102])
    robust = RobustLasso(random_state=number).fit(X[:102], y[:102], site=site)
    labs = [Sample(y[102:], model.predict_proba(X[102:])[:, 1]) for model in (plain, robust)]
    return [*map(auc, labs), *(calibration_slope(lab).estimate for lab in labs)]


def small(replications: int, workers: Workers) -> bool:
    print("\n102 rows at 6 labs     AUC: lasso  robust  slope: lasso  robust")
    passed = True
    for kind in SMALL:
        rows = np.array(workers.map(partial(small_study, kind), range(replications), ""))
        (plain, robust), slopes = rows[:, :2].mean(axis=0), np.nanmedian(rows[:, 2:], axis=0)
        passed &= robust >= plain - MOST_AUC_LOST
        print(f"{kind:26}{plain:7.3f}{robust:8.3f}{slopes[0]:14.2f}{slopes[1]:8.2f}", flush=True)
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replications", type=int, default=100)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--tiny", action="store_true", help="only see that it runs")
    given = parser.parse_args()
    workers, replications = Workers(given.jobs), 2 if given.tiny else given.replications
    passed = simulated(replications, workers) & small(replications, workers)
    return int(not (passed or given.tiny))


if __name__ == "__main__":
    sys.exit(main())
