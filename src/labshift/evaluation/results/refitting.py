"""What refitting an existing model would gain, on patients that the refit never saw."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from labshift.core.arrays import Bools, Floats, Ints
from labshift.engine.seeds import stream
from labshift.evaluation.risks import Risks
from labshift.evaluation.schemes import Comparison
from labshift.evaluation.splits import local_folds
from labshift.metrics.recalibration import Recalibration, fit_recalibration
from labshift.metrics.sample import Sample
from labshift.metrics.scoring import Scoring
from labshift.pooling.paired import Pair, PairedDifference, pooled_difference, site_gaps

LOCAL_FOLDS = 10
FEWEST_OF_A_CLASS = 10
"""In the rows that a refit learns from."""
COEFFICIENT_PRIOR_SD = 1.0
"""Of the change in each coefficient, per SD of its column. It keeps a small site's fit finite."""
MOST_REFITTED = 100
"""A model with more columns is only recalibrated."""

MOST_SITE_FOLDS = 20
_COLUMNS = ("model", "fitted_on", "refit", "metric", "estimate", "lower", "upper", "sites")

Gains = dict[tuple[str, str], list[PairedDifference]]
"""By refit and metric, each site's value after the refit less that before."""


def refitting(tested: Comparison, seed: int, prevalence: float | None) -> pd.DataFrame:
    """For each model that was made elsewhere, and gives risks."""
    gains: dict[tuple[str, str], list[Gains]] = {}
    for scored in (scored for scored in tested.scored if scored.about.gives_risks):
        risks = tested[scored.name].risks["external"]
        found = refitting_gains(risks, scored.predictor.design(risks.cohort), seed, prevalence)
        gains |= {(scored.name, source): sites for source, sites in found.items()}
    return refitting_table(gains)


def refitting_table(gains: Mapping[tuple[str, str], Iterable[Gains]]) -> pd.DataFrame:
    """Pool the sites' gains, which are given by model and by where the refit was made."""
    rows = []
    for named, sites in gains.items():
        joined: Gains = {}
        for key, gaps in (item for site in sites for item in site.items()):
            joined.setdefault(key, []).extend(gaps)
        for (refit, metric), gaps in joined.items():
            gain = pooled_difference(metric, gaps)
            rows.append((*named, refit, metric, gain.estimate, gain.lower, gain.upper, gain.sites))
    return pd.DataFrame(rows, columns=list(_COLUMNS))


def refitting_gains(
    risks: Risks, design: Floats | None, seed: int, prevalence: float | None
) -> dict[str, list[Gains]]:
    """From the `other_sites`, and from other patients of the `same_site`."""
    sample, site = risks.sample(), risks.cohort.site
    elsewhere = _cross_fitted(sample, design, site % MOST_SITE_FOLDS, prevalence)
    gains: dict[str, list[Gains]] = {"other_sites": [], "same_site": []}
    for code, local in risks.by_site().items():
        here = site == code
        moved = {refit: risk[here] for refit, risk in elsewhere.items()}
        gains["other_sites"].append(_gains(local, moved, prevalence))
        columns = None if design is None else design[here]
        together = risks.cohort.confounded_batches(here)
        gains["same_site"].append(local_gains(local, columns, seed, prevalence, together))
    return gains


def local_gains(
    site: Sample,
    design: Floats | None,
    seed: int,
    prevalence: float | None,
    batch: Ints | None = None,
) -> Gains:
    """One site's gains from refits that are cross-validated within it, by any `batch`."""
    fold = local_folds(site, LOCAL_FOLDS, stream(seed, "refitting"), batch)
    return _gains(site, _cross_fitted(site, design, fold, prevalence), prevalence)


def _gains(site: Sample, moved: Mapping[str, Floats], prevalence: float | None) -> Gains:
    """Only new coefficients can change the order of the patients."""
    losses = ("log_loss", "brier")
    metrics = {"coefficients": (*losses, Scoring.of(site).leading)}
    return {
        (refit, metric): gaps
        for refit, risk in moved.items()
        if not np.isnan(risk).any()
        for metric in metrics.get(refit, losses)
        if (gaps := site_gaps(metric, [Pair(replace(site, risk=risk), site)], prevalence))
    }


def _cross_fitted(
    sample: Sample, design: Floats | None, fold: Ints, prevalence: float | None
) -> dict[str, Floats]:
    """Each row's risk from refits to the other folds; NaN where those have too few of a class."""
    design = design if design is not None and design.shape[1] <= MOST_REFITTED else None
    refits = ("intercept", "slope") if design is None else ("intercept", "slope", "coefficients")
    moved = {refit: np.full(len(sample), np.nan) for refit in refits}
    for held in (fold == number for number in np.unique(fold)):
        known = sample.take(~held)
        if known.rarer_count < FEWEST_OF_A_CLASS:
            continue
        known = known.at_prevalence(prevalence) if prevalence else known
        moved["intercept"][held] = fit_recalibration(known).apply(sample.risk)[held]
        moved["slope"][held] = fit_recalibration(known, slope=True).apply(sample.risk)[held]
        if design is not None:
            moved["coefficients"][held] = _revised(known, sample, design, held)
    return moved


def _revised(known: Sample, everyone: Sample, design: Floats, held: Bools) -> Floats:
    spread = design[~held].std(axis=0)
    varying = spread > 1e-12 * np.abs(design).max(axis=0)
    columns = (design - design[~held].mean(axis=0))[:, varying] / spread[varying]
    ridge = np.full(columns.shape[1], COEFFICIENT_PRIOR_SD**-2)
    return Recalibration.of(known).revised(known, everyone, held, columns, ridge)
