"""Whether the design that `labshift.plan` names meets its target in an independent simulation.

Usage: python checks/labs/plan_design.py [--replications 200] [--pilots 12] [--each-kind 300]
    [--tables study pilots kinds] [--jobs 1] [--tiny]

The simulation here has its own generator and its own exact scoring, and takes the precision
from `labshift.validate`. The second table plans from pilots, whose own luck then shows. The
third compares a plan for the pilot's own size with its validation, on each kind of lab.
"""

import argparse
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from lab_kinds import KINDS, draw_study
from scipy.special import ndtr

import labshift
from labshift.commands.plan.command import design_grid
from labshift.commands.plan.options import PlanOptions
from labshift.engine.workers import Workers
from labshift.evaluation.risks import Procedure, leave_one_site_out
from labshift.models import Lasso
from labshift.outcomes.binary.outcome import binary_cohort
from labshift.simulation.planning.pilot import fit_pilot
from labshift.simulation.planning.world import World
from labshift.simulation.runner import Extent, Runner
from labshift.training.recipe import Recipe

MARKERS, INFORMATIVE, MU, TAU2 = 20, 5, 0.3, 0.5
MEANS = np.where(np.arange(MARKERS) < INFORMATIVE, MU, 0.0)
SCENARIO = {"markers": MARKERS, "informative": INFORMATIVE, "mu": MU, "tau2": TAU2}
GRID: Any = {"labs": [3, 5, 8], "patients": [30, 60, 120], "cost_per_lab": 50}
TARGETS = ("auc>=0.8", "accuracy>=0.68", "auc_width<=0.15")
PILOT, PLANNED = (4, 60), (8, 120)
PILOT_LABS, STUDIES_A_PILOT, MOST_POINTS = 5, 4, 2
TABLES = ("study", "pilots", "kinds")
COMPARED = ("accuracy", "sensitivity", "specificity", "auc")


def draw(labs: int, patients: int, rng: np.random.Generator) -> pd.DataFrame:
    lab, outcome = np.arange(labs).repeat(patients), np.tile([0, 1], labs * patients // 2)
    offsets = rng.normal(0, np.sqrt(TAU2), (labs, MARKERS))[lab]
    markers = np.outer(2 * outcome - 1, MEANS) + offsets + rng.normal(size=offsets.shape)
    return pd.DataFrame(markers).add_prefix("x").assign(lab=lab, outcome=outcome)


def achieved(metric: str, design: tuple[int, int], number: int) -> float:
    data = draw(*design, np.random.default_rng([99, number]))
    if metric == "auc_width":
        options: Any = {"outcome": "outcome", "site": "lab", "folds": 2, "jobs": 1, "quiet": True}
        summary = labshift.validate(data, models="lasso", seed=number, **options).summary
        row = summary.query("scheme == 'external' and metric == 'auc'").iloc[0]
        return row["upper"] - row["lower"]
    model = Lasso(random_state=number).fit(data.filter(like="x"), data["outcome"])
    weights, intercept = model.coef_[0], model.intercept_[0]
    signal, spread = weights @ MEANS, np.linalg.norm(weights) + 1e-12
    if metric == "auc":
        return ndtr(np.sqrt(2) * signal / spread)
    return ndtr((signal + np.array([intercept, -intercept])) / (spread * np.sqrt(1 + TAU2))).mean()


def simulated(metric: str, design: tuple[int, int], replications: int) -> tuple[float, float]:
    values = [achieved(metric, design, number) for number in range(replications)]
    return float(np.mean(values)), float(np.std(values, ddof=1) / np.sqrt(replications))


def from_a_study(replications: int, jobs: int) -> bool:
    print("target            labs  patients  planned  independent   MCSE")
    passed = True
    for target in TARGETS:
        study = labshift.Study(SCENARIO, "lasso")
        result = labshift.plan(study, target=target, jobs=jobs, quiet=True, **GRID)
        labs, patients = result.designs.query("status == 'meets'").iloc[0][["labs", "patients"]]
        metric, _, goal = target.replace("<=", ">=").partition(">=")
        planned = result.plan.set_index(["labs", "patients", "metric"])["estimate"]
        value, error = simulated(metric, (labs, patients), replications)
        passed &= value <= float(goal) if "<=" in target else value >= float(goal)
        own = planned[labs, patients, metric]
        print(f"{target:17}{labs:5}{patients:10}{own:9.3f}{value:13.3f}{error:7.4f}", flush=True)
    return passed


def one_pilot(kind: str, number: int) -> list[list[float]]:
    """What validate says of a pilot, and what plan says of a study of its size."""
    rng = np.random.default_rng([7, list(KINDS).index(kind), number])
    sizes = (400 if kind == "rare" else 120) * np.exp(0.5 * rng.standard_normal(PILOT_LABS))
    cohort = binary_cohort(*draw_study(kind, sizes.round().astype(np.int64), rng))
    recipe, workers = Recipe("lasso", Lasso()), Workers()
    risks = leave_one_site_out(recipe, cohort, Procedure(number, threshold=None))
    validated = [pooled.estimate for pooled in risks.pooled(COMPARED).values()]
    pilot = fit_pilot(recipe, cohort, design_grid(PlanOptions(seed=number)), workers)
    design = [PILOT_LABS], [round(sizes.mean())]
    studies = World.of_pilot(pilot.world).factorial(pilot.recipe, *design, COMPARED)
    summary = Runner(studies, number, workers).run(Extent(STUDIES_A_PILOT)).summary
    return [validated, summary.set_index("metric").loc[list(COMPARED), "estimate"].tolist()]


def on_each_kind(kinds: Sequence[str], pilots: int) -> bool:
    print(f"\nPlan less validate, in points, over {pilots} pilots of {PILOT_LABS} labs")
    print(f"{'kind':16}validate   plan  accuracy  MCSE    SD  sensitivity  specificity    AUC")
    passed = True
    for kind in kinds:
        found = 100 * np.array([one_pilot(kind, number) for number in range(pilots)])
        gaps = found[:, 1] - found[:, 0]
        (validated, planned), gap, sd = found[..., 0].mean(0), gaps.mean(0), gaps[:, 0].std(ddof=1)
        passed &= abs(gap[0]) <= MOST_POINTS
        print(
            f"{kind:16}{validated:8.1f}{planned:7.1f}{gap[0]:+10.1f}{sd / pilots**0.5:6.1f}"
            f"{sd:6.1f}{gap[1]:+13.1f}{gap[2]:+13.1f}{gap[3]:+7.1f}",
            flush=True,
        )
    return passed


def from_pilots(pilots: int, replications: int, jobs: int) -> bool:
    options: Any = {"outcome": "outcome", "site": "lab", "replications": 10, "quiet": True}
    grid: Any = {"labs": [PLANNED[0]], "patients": [PLANNED[1]], "jobs": jobs}
    plans = [
        labshift.plan(draw(*PILOT, np.random.default_rng(number)), **grid, **options).plan
        for number in range(pilots)
    ]
    print(f"\nPlans for {PLANNED[0]} labs of {PLANNED[1]}, from pilots of {PILOT[0]} of {PILOT[1]}")
    print("metric      truth  mean plan  SD over pilots")
    passed = True
    for metric in ("auc", "accuracy"):
        planned = pd.concat(plans).set_index("metric").loc[metric, "estimate"]
        truth, _ = simulated(metric, PLANNED, replications)
        passed &= planned.mean() - 2 * planned.sem() <= truth  # It must not be optimistic.
        print(f"{metric:10}{truth:7.3f}{planned.mean():11.3f}{planned.std():16.3f}")
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replications", type=int, default=200)
    parser.add_argument("--pilots", type=int, default=12)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--each-kind", type=int, default=300, help="pilots of each kind of lab")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    parser.add_argument("--tiny", action="store_true")
    given = parser.parse_args()
    if given.tiny:
        simulated("accuracy", PILOT, 2)
        on_each_kind(["shared factor"], 2)
        return 0
    tables = {
        "study": lambda: from_a_study(given.replications, given.jobs),
        "pilots": lambda: from_pilots(given.pilots, given.replications, given.jobs),
        "kinds": lambda: on_each_kind(list(KINDS)[:8], given.each_kind),
    }
    passed = [tables[name]() for name in given.tables]
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
