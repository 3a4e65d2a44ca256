"""Is the summary's I² that of metafor? R gets only the sites' counts, and needs metafor.

The first kind of study has five large sites that share one PPV. The second has twelve tiny ones
that differ, where proportions of 0 and 1 are common.
"""

import argparse
import io
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
from scipy.special import expit

from labshift.engine.seeds import stream
from labshift.evaluation.results.summary import summary_tables
from labshift.evaluation.risks import Risks
from labshift.evaluation.schemes import Evaluated
from labshift.outcomes.binary.outcome import binary_cohort

KINDS = {"alike": (5, 400, 0.0), "tiny and unlike": (12, 25, 1.0)}
TOLERANCE = 0.05
METAFOR = """
counts <- read.csv(file("stdin"))
control <- list(threshold = 1e-9, stepadj = 0.5, maxiter = 10000)
for (study in split(counts, counts$study)) {
  fit <- metafor::rma(measure = "PLO", xi = right, ni = called, data = study, control = control)
  writeLines(format(fit$I2, digits = 10))
}
"""


def replicate(kind: str, number: int) -> tuple[float, pd.DataFrame]:
    """Our I² of the PPV, and the counts of each site that called anyone positive."""
    (sites, size, spread), rng = KINDS[kind], stream(number, "i squared", kind)
    site = np.arange(sites).repeat(size)
    score = rng.normal(size=len(site))
    outcome = 1 * (rng.random(len(site)) < expit(score + spread * rng.normal(size=sites)[site]))
    cohort = binary_cohort(score[:, None], outcome, site)
    risks = Risks(cohort, expit(score), np.full(len(site), 0.6))
    summary = summary_tables([Evaluated("given", {"external": risks})], None)["summary"]
    called = pd.Series(outcome)[risks.risk > 0.6].groupby(site[risks.risk > 0.6])
    counts = pd.DataFrame({"right": called.sum(), "called": called.size(), "study": number})
    return summary.set_index("metric").loc["ppv", "i2"], counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replications", type=int, default=40)
    parser.add_argument("--tiny", action="store_true", help="only show that the check runs")
    given = parser.parse_args()
    if not shutil.which("Rscript"):
        print("Skipped: Rscript is not on the path.")
        return 0
    missed = False
    for kind in KINDS:
        count = 2 if given.tiny else given.replications
        ours, counts = zip(*(replicate(kind, number) for number in range(count)), strict=True)
        table = pd.concat(counts).to_csv(index=False)
        printed = subprocess.check_output(["Rscript", "-e", METAFOR], input=table, text=True)
        gap = np.abs(np.loadtxt(io.StringIO(printed)) - ours).max()
        print(
            f"{kind}: mean I² {np.mean(ours):.1f} ± {pd.Series(ours).sem():.1f}, "
            f"at most {gap:.1e} from metafor's"
        )
        missed |= not gap < TOLERANCE
    return int(missed and not given.tiny)


if __name__ == "__main__":
    sys.exit(main())
