"""How often do the intervals that involve training hold the truth? Each must reach 92%.

The truth is the AUC, on new patients, of the model that was trained on all the rows. On noise,
cross-validation's interval may lie above 0.5 in at most 3.5% of runs.
Run: python checks/estimates/validation_intervals.py [REPLICATIONS] [--tiny]
"""

import argparse
import sys
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr

from labshift.core.arrays import Floats
from labshift.core.cohort import Cohort
from labshift.engine.seeds import stream
from labshift.engine.workers import Workers
from labshift.evaluation.bootstrap import optimism
from labshift.evaluation.risks import Procedure, cross_validated, leave_one_site_out, paired_sites
from labshift.metrics.sample import Sample
from labshift.metrics.scoring import estimate_of
from labshift.outcomes.binary.outcome import binary_cohort
from labshift.pooling.paired import paired_difference
from labshift.training.recipe import Recipe
from labshift.training.registry import make_model
from labshift.training.trained import Trained, train

LEAST, MOST_FALSE = 0.92, 0.035
RESAMPLES = 40


class Setting(NamedTuple):
    """Normal markers, of which three are higher by `effect` in cases. Sites are alike."""

    model: str
    rows: int
    markers: int
    effect: float
    prevalence: float = 0.5
    sites: int = 1

    @property
    def effects(self) -> Floats:
        return np.where(np.arange(self.markers) < 3, self.effect, 0.0)

    @property
    def recipe(self) -> Recipe:
        return Recipe(self.model, make_model(self.model))

    def drawn(self, seed: int) -> Cohort:
        rng = stream(seed, "training", str(self))
        outcome = (rng.permutation(self.rows) < self.prevalence * self.rows).astype(np.int64)
        markers = rng.normal(size=(self.rows, self.markers)) + np.outer(outcome, self.effects)
        return binary_cohort(markers, outcome, np.arange(self.rows) % self.sites)

    def true_auc(self, trained: Trained) -> float:
        weights = trained.estimator.coef_[0]
        return float(ndtr(weights @ self.effects / max(np.sqrt(2 * weights @ weights), 1e-300)))


SETTINGS = (
    Setting("lasso", 150, 20, 0.0),
    Setting("lasso", 150, 20, 0.32),
    Setting("logistic", 150, 10, 0.25),
    Setting("logistic", 150, 10, 0.0, sites=3),
    Setting("logistic", 300, 10, 0.6, prevalence=0.1),
    Setting("logistic", 400, 10, 0.9),
)
RESAMPLED = Setting("logistic", 200, 10, 0.6, sites=5)


def cross_validation(setting: Setting, seed: int) -> dict[str, float]:
    """With one site, `internal_within` is `internal`."""
    cohort = setting.drawn(seed)
    truth = setting.true_auc(train(setting.recipe, cohort, seed))
    risks = cross_validated(setting.recipe, cohort, Procedure(seed))
    ours, plain = risks.pooled(["auc"])["auc"], estimate_of("auc", risks.sample())
    return {
        "true AUC": truth,
        "inflation": risks.inflation,
        "covers": ours.lower <= truth <= ours.upper,
        "above 0.5": ours.lower > 0.5,
        "plain covers": plain.lower <= truth <= plain.upper,
        "plain above 0.5": plain.lower > 0.5,
    }


def other_intervals(seed: int) -> dict[str, bool]:
    """The difference is between two models that each have one equally good marker of four."""
    cohort, recipe, procedure = RESAMPLED.drawn(seed), RESAMPLED.recipe, Procedure(seed)
    trained = train(recipe, cohort, seed)
    apparent = estimate_of("auc", Sample(cohort.events.event, trained.risk(cohort)))
    resampled = optimism(recipe, cohort, procedure, RESAMPLES, Workers()).corrected("auc", apparent)
    names = cohort.names
    halves = (cohort.select(part) for part in ((names[0], *names[3:6]), (names[1], *names[6:9])))
    both = [leave_one_site_out(recipe, half, procedure) for half in halves]
    gap = paired_difference("auc", paired_sites(*both)).stretched(both[0].gap_widening)
    return {
        "bootstrap AUC": resampled.lower <= RESAMPLED.true_auc(trained) <= resampled.upper,
        "external difference in AUC": gap.lower <= 0 <= gap.upper,
    }


def main(replications: int, judged: bool) -> int:
    seeds = range(replications)
    means = [pd.DataFrame(cross_validation(s, seed) for seed in seeds).mean() for s in SETTINGS]
    table = pd.DataFrame(SETTINGS).join(pd.DataFrame(means))
    print(table.round(3).to_string(index=False), flush=True)
    others = pd.DataFrame(map(other_intervals, seeds)).mean()
    print(others.round(3).to_string())
    false_claims = table.loc[table["effect"] == 0, "above 0.5"].max()
    missed = min(table["covers"].min(), others.min()) < LEAST or false_claims > MOST_FALSE
    return int(judged and missed)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("replications", type=int, nargs="?", default=400)
    parser.add_argument("--tiny", action="store_true")
    given = parser.parse_args()
    sys.exit(main(1 if given.tiny else given.replications, not given.tiny))
