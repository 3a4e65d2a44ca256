"""The difference between two sets of risks for the same rows, within sites and pooled."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from labshift.core.arrays import Floats, Ints
from labshift.metrics.catalogue import METRICS
from labshift.metrics.discrimination import auc, auc_influence, class_sizes
from labshift.metrics.metric import RowScores
from labshift.metrics.sample import Sample
from labshift.metrics.summary import as_judged
from labshift.outcomes.survival.metrics.estimates import pair_sizes
from labshift.outcomes.survival.metrics.sample import TimedSample
from labshift.pooling.evidence import LINKS
from labshift.pooling.labs import prior_for
from labshift.pooling.model import Evidence, Posterior, fit
from labshift.pooling.pooled import Draws, Pooled
from labshift.pooling.priors import SPREADS, Spread
from labshift.stats.concordance import concordance
from labshift.stats.estimate import design_effect, wald

PAIRED_METRICS = ("auc", *(name for name, metric in METRICS.items() if metric.additive))

_UNRELATED_AUCS = 1 / 6  # The variance, at a size of 1, of the gap between two guessing models.


def paired_metrics(timed: bool) -> tuple[str, ...]:
    return (*PAIRED_METRICS, "uno_c") if timed else PAIRED_METRICS


class Pair(NamedTuple):
    """Two models' risks for the same rows of one site."""

    model: Sample
    reference: Sample


class PairedDifference(NamedTuple):
    """One site's difference. Its variance is `unit` / `size`, known with `freedom`."""

    value: float
    unit: float
    size: float
    freedom: float

    @classmethod
    def of(cls, rows: RowScores) -> "PairedDifference":
        unit = rows.variance * rows.rows / max(rows.rows - 1, 1)
        return cls(rows.mean, unit, rows.size, rows.rows - 1)


def paired_difference(name: str, sites: Sequence[Pair], prevalence: float | None = None) -> Pooled:
    """Model less reference, pooled over sites on the metric's own scale."""
    return pooled_difference(name, site_gaps(name, sites, prevalence))


def pooled_difference(name: str, gaps: Sequence[PairedDifference]) -> Pooled:
    """The same from the sites' gaps, which need no rows."""
    spread = SPREADS.get(f"{name} difference", SPREADS["difference"])
    least, most = METRICS[name].range
    pooled = pool_gaps(gaps, spread)
    return pooled.mapped(lambda gap: np.clip(gap, least - most, most - least))


def site_gaps(
    name: str, sites: Sequence[Pair], prevalence: float | None = None
) -> list[PairedDifference]:
    metric = METRICS[name]
    if metric.needs_time:
        return [gap for site in sites if (gap := _concordance_gap(*site))]
    if metric.rows is None:
        return [_auc_gap(*site) for site in sites if site.model.has_both_classes]
    judged = ([as_judged(metric, sample, prevalence) for sample in site] for site in sites)
    differences = (metric.rows(model).less(metric.rows(reference)) for model, reference in judged)
    return [PairedDifference.of(rows) for rows in differences if rows.size]


def pool_gaps(
    gaps: Sequence[PairedDifference],
    spread: Spread = SPREADS["difference"],
    shared_variance: float = 0.0,
) -> Pooled:
    """Pool differences. `shared_variance` is that of an error common to all the sites."""
    if not gaps:
        return Pooled()
    evidence = _evidence(gaps)
    (values,), (variances,) = evidence[:2]
    if len(gaps) == 1:
        return Pooled.of_one(wald(values[0], variances[0] + shared_variance))
    if variances.max() < 1e-24 and np.ptp(values) < 1e-12:
        same = Pooled(se=0.0, tau2=0.0, sites=len(gaps), method="identity")
        return same.mapped(lambda _: values[0])
    found = fit_gaps(gaps, spread)
    mean = found.mean[0] + math.sqrt(shared_variance) * found.spare
    new = mean + found.effect[0]
    draws = Draws(float(found.sites.mean()), mean, new, found.tau2, len(gaps), found.narrower)
    return draws.pooled(LINKS["identity"], "identity")


def fit_gaps(gaps: Sequence[PairedDifference], spread: Spread) -> Posterior:
    evidence = _evidence(gaps)
    evidence = evidence._replace(variances=evidence.variances + 1e-8 * evidence.values.var())
    return fit(evidence, prior_for(spread, evidence, np.array([gap.size for gap in gaps])))


def _evidence(gaps: Sequence[PairedDifference]) -> Evidence:
    """The sites share one variance a row, so that a small site's luck sets no weight."""
    values, units, sizes, freedoms = np.array(gaps).T
    unit = np.average(units, weights=freedoms if freedoms.any() else None)
    return Evidence(values[None], unit / sizes[None])


def _auc_gap(model: Sample, reference: Sample) -> PairedDifference:
    """With DeLong's paired variance, which needs two cases and two controls."""
    influence = auc_influence(model) - auc_influence(reference)
    return _rank_gap(auc(model) - auc(reference), influence, *class_sizes(model), model.patient)


def _concordance_gap(model: Sample, reference: Sample) -> PairedDifference | None:
    """In Uno's C. None where no pair of rows can be ordered."""
    assert isinstance(model, TimedSample)
    (value, pull), (other, other_pull) = (
        concordance(
            model.follow_up, sample.risk, model.horizon, weighted=True, censoring=model.censoring
        )
        for sample in (model, reference)
    )
    if math.isnan(value):
        return None
    sizes = pair_sizes(model, model.horizon)
    return _rank_gap(value - other, pull - other_pull, *sizes, model.patient)


def _rank_gap(
    value: float, influence: Floats, cases: float, controls: float, patient: Ints | None
) -> PairedDifference:
    size, freedom = 1 / (1 / cases + 1 / controls), min(cases, controls) - 1
    unit = float(influence @ influence) * size if freedom else _UNRELATED_AUCS
    return PairedDifference(value, unit, size / design_effect(influence, patient), freedom)
