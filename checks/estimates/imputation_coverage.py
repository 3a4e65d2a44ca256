"""Do the pooled intervals hold the true coefficients, with 40% of a marker missing at random?

Each world has 400 patients and markers x1, x2 and x3. Whether x1 is missing depends on x2 and the
outcome. With R at hand, mice's defaults get the same tables, where there are no terms or repeats.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit, ndtr

from labshift.core.arrays import Floats
from labshift.core.cohort import Cohort
from labshift.core.outcome import Events
from labshift.engine.seeds import stream
from labshift.estimators.cox import Cox
from labshift.models import Logistic
from labshift.outcomes.binary.outcome import Binary, binary_cohort
from labshift.outcomes.survival.outcome import TimeToEvent
from labshift.preprocessing.terms.asked import model_terms
from labshift.training.recipe import Recipe
from labshift.training.regression.tables import inference_of
from labshift.training.trained import train

ROWS, MISSING, LEAST = 400, 0.4, 0.92
WORLDS = ("normal", "skewed", "binary", "two markers", "repeated", "times", "square", "interaction")
TERMS = {"square": "x1^2", "interaction": "x1*x2"}
TRUTH = np.array([0.6, -0.4, 0.3, 0.5])


def draw(world: str, rng: np.random.Generator) -> Cohort:
    x = np.sqrt(0.5) * (rng.standard_normal((ROWS, 3)) + rng.standard_normal((ROWS, 1)))
    x[:, 0] = {"skewed": np.exp(0.7 * x[:, 0]), "binary": x[:, 0] > 0}.get(world, x[:, 0])
    # With repeated rows, a patient has one x1, and outcomes that go together.
    patient = np.arange(ROWS) // (2 if world == "repeated" else 1)
    first = patient.searchsorted(patient)
    x[:, 0] = x[first, 0]
    luck = ndtr(0.8 * rng.standard_normal(ROWS)[patient] + 0.6 * rng.standard_normal(ROWS))
    term = x[:, 0] * x[:, int(world == "interaction")] * (world in TERMS)
    score = np.column_stack([x, term]) @ TRUTH
    outcome: Events = Binary((luck < expit(score - score.mean() - 0.4)).astype(np.int64))
    if world == "times":
        time, end = rng.exponential(np.exp(-score)), rng.uniform(0, 3, ROWS)
        event = (time < end).astype(np.int64)
        outcome = TimeToEvent(event, np.minimum(time, end), np.zeros(ROWS, bool), 1.0)
    pull = x[:, 1] + outcome.event
    level = brentq(lambda shift: expit(pull + shift).mean() - MISSING, -9, 9)
    for column in (0, 2) if world == "two markers" else (0,):
        x[(rng.random(ROWS) < expit(pull + level))[first], column] = np.nan
    return replace(binary_cohort(x, outcome.event), outcome=outcome, patient=patient)


def ours(world: str, cohort: Cohort, imputations: int, seed: int) -> Floats:
    """Each coefficient's estimate, and half its interval."""
    timed, terms = world == "times", model_terms(TERMS.get(world), cohort)
    model = Cox() if timed else Logistic()
    recipe = Recipe("m", model, family=cohort.family, terms=terms, imputations=imputations)
    trained = train(recipe, cohort, seed)
    coefficients = np.ravel(trained.estimator.coef_)
    found = inference_of(trained, cohort).contrasts(np.eye(1 + len(coefficients))[1:])
    return np.array([coefficients, found.margin])


def of_mice(cohorts: list[Cohort], imputations: int) -> Floats:
    tables = [
        pd.DataFrame(cohort.markers, columns=cohort.names).assign(
            y=cohort.events.event, time=getattr(cohort.outcome, "time", 0), table=number
        )
        for number, cohort in enumerate(cohorts)
    ]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "tables.csv"
        pd.concat(tables).to_csv(path, index=False)
        script = Path(__file__).with_suffix(".R")
        subprocess.run(["Rscript", script, path, str(imputations)], check=True)
        return np.loadtxt(path).reshape(len(cohorts), 2, -1)


def covered(found: Floats) -> Floats:
    return (np.abs(found[:, 0] - TRUTH[: found.shape[2]]) <= found[:, 1]).mean(axis=0)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replications", type=int, default=300)
    parser.add_argument("--with-mice", type=int, default=30, help="how many of them")
    parser.add_argument("--imputations", type=int, default=20)
    parser.add_argument("--worlds", nargs="+", default=WORLDS, choices=WORLDS)
    parser.add_argument("--tiny", action="store_true", help="only show that the check runs")
    given = parser.parse_args()
    count, imputations = (2, 2) if given.tiny else (given.replications, given.imputations)
    compared = 0 if given.tiny or not shutil.which("Rscript") else min(given.with_mice, count)
    floor, failures = LEAST - 2 * np.sqrt(LEAST * (1 - LEAST) / count), 0
    print("| World | Covered, by coefficient | Bias, in SEs | Less mice, in SEs | Width / mice's |")
    for world in given.worlds:
        cohorts = [draw(world, stream(1, "imputation", world, k)) for k in range(count)]
        found = np.array([ours(world, rows, imputations, k) for k, rows in enumerate(cohorts)])
        se, shares, against = found[:, 1].mean(axis=0) / 2, covered(found), "| |"
        bias = (found[:, 0].mean(axis=0) - TRUTH[: len(se)]) / se
        failures += int(shares.min() < floor)
        if compared and world not in (*TERMS, "repeated"):
            theirs = of_mice(cohorts[:compared], imputations)
            gaps = (found[:compared, 0, 0] - theirs[:, 0, 0]) / se[0]
            width = found[:compared, 1, 0].mean() / theirs[:, 1, 0].mean()
            against = f"{gaps.mean():+.2f} (SD {gaps.std():.2f}) | {width:.2f} |"
            failures += int(abs(gaps.mean()) > 0.25 + 2 * gaps.std() / np.sqrt(compared))
        cells = ", ".join(f"{100 * share:.0f}" for share in shares)
        worst = bias[np.abs(bias).argmax()]
        print(f"| {world.capitalize()} | {cells} | {worst:+.2f} | {against}", flush=True)
    return int(failures > 0 and not given.tiny)


if __name__ == "__main__":
    sys.exit(main())
