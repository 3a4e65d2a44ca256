"""How often do the pooled interval and the next lab's range hold the truth, in whole pipelines?

A replication draws a study, and leaves out each lab with the default lasso. The truth is the
performance, at fresh labs, of the lasso that is trained on all the labs. The sites' summaries and
the truths are kept in --cache, so that pooling again is quick.
"""

import argparse
import sys
import tempfile
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from lab_kinds import KINDS, MARKERS, Rule, draw_study, truths
from pydantic import ConfigDict, TypeAdapter
from scipy.special import logit

from labshift.core.arrays import Floats
from labshift.engine.seeds import stream
from labshift.engine.workers import Workers
from labshift.evaluation.risks import Procedure, leave_one_site_out
from labshift.metrics.summary import SiteSummary
from labshift.models import Lasso
from labshift.outcomes.binary.outcome import binary_cohort
from labshift.pooling.labs import Labs
from labshift.training.recipe import Recipe
from labshift.training.trained import Trained, train

LASSO = Recipe("lasso", Lasso())
JUDGED = ("auc", "sensitivity", "specificity", "calibration_intercept", "calibration_slope")
LEAST, MOST, MANY_SITES = 0.92, 0.98, 10
_STEP = 0.5


class Cell(NamedTuple):
    kind: str
    sites: int
    size: int
    log_size_sd: float = 0.0


CELLS = [
    *(
        Cell(kind, sites, 400 if kind == "rare" else 120, 0.5)
        for kind in KINDS
        if not kind.startswith("weak")
        for sites in (3, 5, 10, 20)
    ),
    *(Cell(kind, 36, 20) for kind in ("offsets", "varying effects")),
    *(Cell(kind, 3, 60) for kind in KINDS if kind.startswith("weak")),
]


@dataclass(frozen=True)
class Replication:
    sites: list[SiteSummary]
    correlation: float
    truths: dict[str, list[float]]


STORED = TypeAdapter(list[Replication], config=ConfigDict(ser_json_inf_nan="constants"))


def equation(model: Trained, absent: bool) -> Rule:
    """Read from the risks for no marker and for each, with the first one `absent` or not.

    Filling is linear in the other markers, short of limits that under 1% of patients could reach.
    """
    probes = np.vstack([np.zeros(MARKERS), _STEP * np.eye(MARKERS)])
    if absent:
        probes[:, 0] = np.nan
    level, *moved = logit(model.risk(binary_cohort(probes, np.zeros(len(probes), np.int64))))
    return Rule((np.array(moved) - level) / _STEP, level, model.default_threshold)


def replicate(cell: Cell, number: int) -> Replication:
    rng = stream(1, "pooling", cell.kind, cell.sites, number)
    sizes = cell.size * np.exp(cell.log_size_sd * rng.standard_normal(cell.sites))
    markers, outcome, site = draw_study(cell.kind, sizes.round().astype(np.int64), rng)
    cohort = binary_cohort(markers, outcome, site)
    labs = leave_one_site_out(LASSO, cohort, Procedure(number, threshold=None)).labs(JUDGED)
    final = train(LASSO, cohort, number)
    rule = replace(equation(final, absent=False), filled=equation(final, absent=True))
    true = truths(cell.kind, rule, rng)
    return Replication(
        list(labs.sites), labs.correlation, {name: true[name].tolist() for name in JUDGED}
    )


def replications(cell: Cell, count: int, cache: Path, workers: Workers) -> list[Replication]:
    path = cache / f"{cell.kind} {cell.sites}.json"
    kept = STORED.validate_json(path.read_bytes()) if path.exists() else []
    if len(kept) < count:
        kept += workers.map(partial(replicate, cell), range(len(kept), count), "", processes=True)
        path.write_bytes(STORED.dump_json(kept))
    return kept[:count]


def judge(replication: Replication) -> Floats:
    """By metric: was the mean covered, what share of new labs was, their SD, and a site's SE."""
    labs, found = (
        Labs(replication.sites, replication.correlation),
        np.full((len(JUDGED), 4), np.nan),
    )
    for row, name in zip(found, JUDGED, strict=True):
        pooled, true = labs.pooled(name), np.array(replication.truths[name])
        if np.isfinite(true.mean() + pooled.pi_lower):  # An empty model has no slope.
            row[0] = pooled.lower <= true.mean() <= pooled.upper
            row[1] = np.mean((pooled.pi_lower <= true) & (true <= pooled.pi_upper))
            row[2:] = true.std(), np.nanmedian([site.estimates[name].se for site in labs.sites])
    return found


def report(cell: Cell, found: Floats) -> tuple[str, bool]:
    """A row of the table, starred where a share is over two Monte Carlo errors out of bounds."""
    means, counts = np.nanmean(found, axis=0), np.isfinite(found).sum(axis=0)
    errors = np.nanstd(found, axis=0) / np.sqrt(counts)
    errors[:, 0] = np.sqrt(np.where(means[:, 0] < LEAST, LEAST * (1 - LEAST), MOST * (1 - MOST)))
    errors[:, 0] /= np.sqrt(counts[:, 0])
    capped = (cell.sites >= MANY_SITES) & (means[:, 2:3] > means[:, 3:])
    outside = ((means + 2 * errors < LEAST) | (capped & (means - 2 * errors > MOST)))[:, :2]
    cells = [
        " / ".join(f"{100 * share:.0f}{'*' * int(out)}" for share, out in zip(*pair, strict=False))
        for pair in zip(means, outside, strict=True)
    ]
    return f"| {cell.kind.capitalize()} | {cell.sites} | {' | '.join(cells)} |", bool(outside.any())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replications", type=int, default=300)
    parser.add_argument("--cache", type=Path, help="a folder; by default nothing is kept")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--tiny", action="store_true", help="only show that the check runs")
    given = parser.parse_args()
    cells, count = (CELLS[:12:4], 2) if given.tiny else (CELLS, given.replications)
    workers, failures = Workers(given.jobs), 0
    print("| Kind | Sites | AUC | Sensitivity | Specificity | Intercept | Slope |")
    with tempfile.TemporaryDirectory() as scratch:
        cache = given.cache or Path(scratch)
        cache.mkdir(parents=True, exist_ok=True)
        for cell in cells:
            found = workers.map(
                judge, replications(cell, count, cache, workers), "", processes=True
            )
            row, failed = report(cell, np.array(found))
            failures += failed
            print(row, flush=True)
    return int(failures > 0 and not given.tiny)


if __name__ == "__main__":
    sys.exit(main())
