"""Does the printed interval hold the sensitivity or specificity that a chosen threshold has?

The truth is that of the model trained on all the rows, at its own threshold, in the population.
`fit` takes its interval from the risks that placed the threshold, `recalibrate` from the local
samples, and `validate` and `forecast` from their own cross-validation.
"""

import argparse
import sys
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from labshift.core.cohort import Cohort
from labshift.core.target import Target
from labshift.engine.seeds import stream
from labshift.evaluation.risks import Procedure, cross_validated, fitted
from labshift.evaluation.schemes import Evaluated
from labshift.evaluation.splits import Split
from labshift.metrics.sample import Sample
from labshift.metrics.scoring import value_of
from labshift.metrics.thresholds import rate_reached, threshold_for
from labshift.outcomes.binary.outcome import binary_cohort
from labshift.training.recipe import Recipe
from labshift.training.registry import make_model

LEAST, POPULATION = 0.92, 10_000


class Setting(NamedTuple):
    """Five markers carry the signal. If `awkward`, they are skewed and patients come thrice."""

    model: str
    target: Target
    patients: int
    markers: int
    awkward: bool = False

    def drawn(self, patients: int, visits: int, rng: np.random.Generator) -> Cohort:
        outcome = (rng.random(patients) < 0.4).astype(np.int64)
        level = rng.normal(size=(patients, self.markers))
        level[:, :5] += 0.6 * outcome[:, None]
        if not self.awkward:
            return binary_cohort(level, outcome)
        patient = np.arange(patients).repeat(visits)
        seen = np.exp(0.7 * (level[patient] + 0.3 * rng.normal(size=(len(patient), self.markers))))
        return replace(binary_cohort(seen, outcome[patient]), patient=patient)


SETTINGS = (
    Setting("lasso", Target("sensitivity", ">=", 0.9), 300, 10),
    Setting("logistic", Target("specificity", ">=", 0.95), 150, 15, awkward=True),
)


def replicate(setting: Setting, seed: int) -> dict[str, float]:
    rng, target = stream(seed, "chosen threshold", setting.model), setting.target
    cohort, local, everyone = (
        setting.drawn(*size, rng)
        for size in ((setting.patients, 3), (setting.patients, 3), (POPULATION, 1))
    )
    recipe = Recipe(setting.model, make_model(setting.model))
    rows = np.arange(len(cohort))
    procedure = Procedure(seed, threshold=target, keep_models=True)
    made, _ = fitted(recipe, cohort, procedure, Split("all", rows, rows), cohort)
    model, chosen = made.trained, made.threshold
    assert model is not None
    population = Sample(everyone.events.event, model.risk(everyone))

    def truth(threshold: float) -> float:
        return value_of(target.metric, replace(population, threshold=threshold))

    here = Sample(local.events.event, model.risk(local), patient=local.patient)
    afresh = threshold_for(target, here)
    tested = Evaluated("", {"internal": cross_validated(recipe, cohort, Procedure(seed))})
    found = {
        "fit": (made.reached, truth(chosen)),
        "recalibrate": (rate_reached(target, here, afresh), truth(afresh)),
        "validate": (tested.reached(target), truth(chosen)),
    }
    return {name: told.lower <= true <= told.upper for name, (told, true) in found.items()} | {
        "5 points short": truth(chosen) < target.value - 0.05
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replications", type=int, default=400)
    parser.add_argument("--tiny", action="store_true", help="only show that the check runs")
    given = parser.parse_args()
    count, missed = 1 if given.tiny else given.replications, False
    for setting in SETTINGS:
        shares = pd.DataFrame(replicate(setting, seed) for seed in range(count)).mean()
        errors = np.sqrt(shares * (1 - shares) / count)
        print(f"{setting.model}, {setting.target}, {setting.patients} patients")
        print(pd.DataFrame({"share": shares, "error": errors}).round(3).to_string(), flush=True)
        missed |= shares.drop("5 points short").min() < LEAST
    return int(missed and not given.tiny)


if __name__ == "__main__":
    sys.exit(main())
