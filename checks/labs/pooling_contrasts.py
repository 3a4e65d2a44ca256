"""How often is a gap in AUC between two models claimed, with 3 sites of 150?

Two normal scores have AUCs of 0.75 plus and minus half a site's gap, and are correlated within
each class, as two models of the same patients are.
"""

import argparse
import sys

import numpy as np
from scipy.special import expit, ndtri

from labshift.engine.seeds import stream
from labshift.metrics.sample import Sample
from labshift.pooling.paired import Pair, paired_difference

SITES, OUTCOME = 3, np.repeat([1, 0], [60, 90])
CORRELATIONS = (0.0, 0.5, 0.8)
# The mean gap and its SD between sites, with the least and most share of studies to claim a gap.
BOUNDS = {
    (0.1, 0.0): (0.8, 1.0),
    (0.0, 0.0): (0, 0.06),
    (0.0, 0.02): (0, 0.06),
    (0.0, 0.05): (0, 1),
}


def site(gap: float, correlation: float, rng: np.random.Generator) -> Pair:
    shared, *apart = rng.standard_normal((3, len(OUTCOME)))
    noise = correlation**0.5 * shared + (1 - correlation) ** 0.5 * np.array(apart)
    signal = 2**0.5 * ndtri([[0.75 + gap / 2], [0.75 - gap / 2]]) * OUTCOME
    return Pair(*(Sample(OUTCOME, expit(score)) for score in noise + signal))


def claimed(gap: float, sd: float, correlation: float, replications: int) -> float:
    rng, claims = stream(1, "contrasts", gap, sd, correlation), 0
    for _ in range(replications):
        sites = [site(true, correlation, rng) for true in rng.normal(gap, sd, SITES)]
        found = paired_difference("auc", sites)
        claims += found.lower > 0 or found.upper < 0
    return claims / replications


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replications", type=int, default=1000)
    parser.add_argument("--tiny", action="store_true", help="only show that the check runs")
    given = parser.parse_args()
    count, failed = 3 if given.tiny else given.replications, False
    print("gap   SD    " + "".join(f"r = {correlation:<6}" for correlation in CORRELATIONS))
    for (gap, sd), (least, most) in BOUNDS.items():
        shares = np.array([claimed(gap, sd, correlation, count) for correlation in CORRELATIONS])
        slack = 2 * np.sqrt(shares * (1 - shares) / count)
        failed |= bool(((shares + slack < least) | (shares - slack > most)).any())
        print(f"{gap:<6}{sd:<6}" + "".join(f"{share:<10.1%}" for share in shares), flush=True)
    return int(failed and not given.tiny)


if __name__ == "__main__":
    sys.exit(main())
