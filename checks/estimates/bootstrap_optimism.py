"""Does bootstrap optimism agree with rms::validate, within resampling error?

Both validate a plain logistic model on one simulated table. Needs Rscript with rms on the PATH.
Run: python checks/estimates/bootstrap_optimism.py [--resamples 1000]
"""

import argparse
import shutil
import subprocess
import sys
from io import StringIO

import numpy as np
import pandas as pd
from scipy.special import expit

from labshift.engine.workers import Workers
from labshift.evaluation.bootstrap import optimism
from labshift.evaluation.risks import Procedure
from labshift.outcomes.binary.outcome import binary_cohort
from labshift.training.recipe import Recipe
from labshift.training.registry import make_model

IN_R = """
suppressMessages(library(rms))
table <- read.csv(file("stdin"))
set.seed(1)
found <- validate(lrm(y ~ ., table, x = TRUE, y = TRUE), B = %d)[, "optimism"]
write.csv(data.frame(auc = found[["Dxy"]] / 2, brier = found[["B"]],
                     calibration_slope = found[["Slope"]]), row.names = FALSE)
"""
MOST_ERRORS = 3.5


def has_rms() -> bool:
    probe = ["Rscript", "-e", 'quit(status = !nzchar(system.file(package = "rms")))']
    return bool(shutil.which("Rscript")) and subprocess.run(probe).returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--resamples", type=int, default=1000)
    parser.add_argument("--tiny", action="store_true", help="only see that it runs")
    options = parser.parse_args()
    if not has_rms():
        print("Skipped: this needs Rscript on the PATH, with rms.")
        return 0
    resamples = 10 if options.tiny else options.resamples
    rng = np.random.default_rng(1)
    markers = rng.normal(size=(200, 10))
    outcome = (rng.random(200) < expit(markers[:, :3] @ [0.9, 0.5, 0.3] - 0.5)).astype(int)
    table = pd.DataFrame(markers).add_prefix("x").assign(y=outcome).to_csv(index=False)
    command = ["Rscript", "-e", IN_R % resamples]
    printed = subprocess.run(command, input=table, text=True, capture_output=True, check=True)
    theirs = pd.read_csv(StringIO(printed.stdout)).iloc[0]
    recipe, cohort = (
        Recipe("logistic", make_model("logistic")),
        binary_cohort(markers, outcome),
    )
    draws = optimism(recipe, cohort, Procedure(1), resamples, Workers()).draws[theirs.index]
    error = draws.std() * np.sqrt(2 / resamples)
    found = pd.DataFrame({"labshift": draws.mean(), "rms": theirs, "error of the gap": error})
    print(found.round(4))
    agrees = ((found["labshift"] - theirs).abs() <= MOST_ERRORS * error).all()
    return int(not (agrees or options.tiny))


if __name__ == "__main__":
    sys.exit(main())
