"""The patients, and the labs, that give a validation its stated precision."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from labshift.core.errors import InputError, listed
from labshift.core.finding import Finding
from labshift.core.target import Target
from labshift.evaluation.planning import ValidationPlanning
from labshift.evaluation.risks import Risks
from labshift.metrics.summary import SiteSummary
from labshift.simulation.planning.designs import MEETS, MISSES, DesignGrid, JudgedDesigns
from labshift.simulation.planning.precision import NEEDED, Expected, expectations, stated_site
from labshift.simulation.planning.statements import MOST_LABS, MOST_PATIENTS, RILEYS_WIDTHS, Stated

FEWEST_IN_PILOT = 10
"""A site with fewer cases or controls says too little of its own variances."""

FEWEST_EXPECTED = 10
"""Each of several labs is to expect this many of each class. The widths are for large samples."""

# From 10 patients upward, each about 2% above the last.
_PATIENTS = np.unique(np.geomspace(10, MOST_PATIENTS, 466).round().astype(int)).tolist()


@dataclass(frozen=True, eq=False)
class Premises:
    """What the plan of a validation takes as true: a pilot's sites, or else what was `stated`."""

    sites: Sequence[SiteSummary]
    family: str
    threshold: float
    findings: tuple[Finding, ...]
    stated: Stated | None = None

    @property
    def prevalence(self) -> float:
        shares, rows = zip(*((site.prevalence, site.rows) for site in self.sites), strict=True)
        return float(np.average(shares, weights=rows))


@dataclass(frozen=True, eq=False)
class FixedPlan(JudgedDesigns):
    """The plan of a validation. Its grid holds the targets, stated or not.

    Attributes:
        between: The SDs between labs that were given.
        riley: The patients that each metric needs at one lab.
        sizes: The patients in each lab that each target needs, by the number of labs.
        fewest_labs: The least that meet the targets with the most patients tried, if any do.
    """

    premises: Premises
    between: Mapping[str, float]
    expected: Mapping[str, Expected]
    riley: pd.DataFrame
    sizes: pd.DataFrame
    fewest_labs: int | None


def as_stated(stated: Stated, threshold: float) -> Premises:
    site, implied = stated_site(stated, threshold)
    findings = tuple(_disagreement(site, implied)) if implied else ()
    return Premises([site], stated.family, threshold, findings, stated)


def as_piloted(risks: Risks) -> Premises:
    """From a fixed model's risks at the pilot's sites, which share one threshold."""
    sites = [
        site
        for sample, site in zip(risks.by_site().values(), risks.labs(NEEDED).sites, strict=True)
        if np.bincount(sample.outcome[sample.weights > 0], minlength=2).min() >= FEWEST_IN_PILOT
        and all(site.estimates[name].se > 0 for name in NEEDED)
        and 0 < site.estimates["auc"].estimate < 1
    ]
    if not sites:
        raise InputError(
            f"No site of the pilot has {FEWEST_IN_PILOT} cases and {FEWEST_IN_PILOT} controls "
            "whose risks vary and overlap, so it cannot show how precise a validation would be. "
            "Leave out --site, or plan with no data from --auc and --prevalence."
        )
    findings = []
    if unused := len(risks.cohort.sites) - len(sites):
        text = f"{unused:,} of the pilot's sites had under {FEWEST_IN_PILOT} cases or controls, "
        findings.append(Finding("small_sites", text + "or no variance, and were not used."))
    return Premises(sites, risks.cohort.family, float(risks.threshold[0]), tuple(findings))


def plan_validation(
    premises: Premises, grid: DesignGrid, between: Mapping[str, float]
) -> FixedPlan:
    planning, prevalence = ValidationPlanning.of(premises), premises.prevalence
    expected = expectations(premises.sites, planning, premises.threshold, between)
    asked = {t.metric.removesuffix("_width"): t.value for t in grid.target} or RILEYS_WIDTHS
    grid = replace(grid, target=tuple(Target(f"{m}_width", "<=", asked[m]) for m in asked))
    estimates = pd.DataFrame(
        [(*d, f"{m}_width", expected[m].width(*d)) for d in grid.designs for m in expected],
        columns=["labs", "patients", "metric", "estimate"],
    )
    designs = grid.judged(estimates, lambda cell, t: MEETS if t.met(cell["estimate"]) else MISSES)
    least = FEWEST_EXPECTED / min(prevalence, 1 - prevalence)
    sizes = [
        (labs, metric, width, _patients(expected[metric], width, labs, least))
        for labs in dict.fromkeys([1, *grid.labs])
        for metric, width in asked.items()
    ]
    table = pd.DataFrame(sizes, columns=["labs", "metric", "width", "patients"])
    table = table.astype({"patients": "Int64"})
    riley = _riley(expected, RILEYS_WIDTHS | asked, prevalence)
    fewest = _labs(expected, asked, max(grid.patients))
    return FixedPlan(grid, estimates, designs, premises, between, expected, riley, table, fewest)


def _riley(
    expected: Mapping[str, Expected], widths: Mapping[str, float], prevalence: float
) -> pd.DataFrame:
    rows = []
    for metric, width in widths.items():
        patients = (about := expected[metric]).one_lab(width)
        events = math.ceil(patients * prevalence)
        rows.append((metric, patients, events, width, about.value, about.between))
    columns = ["criterion", "patients", "events", "width", "expected", "between_labs"]
    return pd.DataFrame(rows, columns=columns)


def _patients(expected: Expected, width: float, labs: int, least: float) -> int | None:
    if labs == 1:
        return expected.one_lab(width)
    if expected.width(labs, MOST_PATIENTS) > width:
        return None
    sizes = [n for n in _PATIENTS if n >= min(least, MOST_PATIENTS)]
    return sizes[bisect_left(sizes, True, key=lambda n: expected.width(labs, n) <= width)]


def _labs(expected: Mapping[str, Expected], asked: Mapping[str, float], each: int) -> int | None:
    def enough(labs: int) -> bool:
        return all(expected[metric].width(labs, each) <= asked[metric] for metric in asked)

    counts = range(2, MOST_LABS + 1)
    return counts[bisect_left(counts, True, key=enough)] if enough(MOST_LABS) else None


def _disagreement(stated: SiteSummary, implied: SiteSummary) -> Iterator[Finding]:
    area, share = implied.estimates["auc"].estimate, implied.prevalence
    strays = {
        f"an AUC of {area:.2f}": abs(area - stated.estimates["auc"].estimate) > 0.05,
        f"a prevalence of {share:.2g}": not 0.8 < share / stated.prevalence < 1.25,
    }
    if apart := [figure for figure, far in strays.items() if far]:
        yield Finding(
            "distribution_disagrees",
            f"Calibrated risks with that --risk-distribution would have {listed(apart)}, which is "
            "not what you stated. The sizes for the slope and net benefit rest on it.",
            "Check its two numbers, or leave it out.",
            urgent=True,
        )
