"""Whether the markers' estimated τ² is right on average, with 10 labs of 60 patients.

Usage: python checks/labs/lab_variance.py [--replications 200]
"""

import argparse
import sys
from dataclasses import replace

import numpy as np

from labshift.engine.seeds import stream
from labshift.pooling.lab_variance import lab_variance
from labshift.populations.labs import draw_training
from labshift.populations.scenario import Scenario, lab_variances

BASE = Scenario(labs=10, patients=60, prevalence_sd=1)
CASES = [
    *(replace(BASE, markers=p, tau2=tau2) for p in (1, 10, 200) for tau2 in (0, 0.1, 0.5, 2)),
    replace(BASE, markers=50, tau2=2, shifted_share=0.5, tau2_rest=0.1),
]
TOLERANCE, NEAR_ZERO = 0.15, 0.01


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replications", type=int, default=200)
    parser.add_argument("--tiny", action="store_true", help="only see that it runs")
    options = parser.parse_args()
    count = 1 if options.tiny else options.replications
    print("markers  true tau2  mean estimate  coverage")
    failed = False
    for scenario in CASES:
        cohorts = (draw_training(scenario, stream(1, scenario, number)) for number in range(count))
        fits = [lab_variance(one.markers, one.events.event, one.site) for one in cohorts]
        results = np.array([(fit.tau2, fit.lower, fit.upper) for fit in fits])
        truths = lab_variances(scenario)
        for truth in np.unique(truths):
            estimate, lower, upper = results[:, :, truths == truth].swapaxes(0, 1)
            wrong = abs(estimate.mean() - truth) > max(TOLERANCE * truth, NEAR_ZERO)
            failed |= wrong
            coverage = np.mean((lower <= truth) & (truth <= upper))
            row = f"{scenario.markers:7}{truth:11}{estimate.mean():15.3f}{coverage:10.1%}"
            print(row + "  too far" * bool(wrong), flush=True)
    return int(failed and not options.tiny)


if __name__ == "__main__":
    sys.exit(main())
