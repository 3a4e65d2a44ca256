"""Performance in subgroups, and their differences, each taken within sites and then pooled."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np
import pandas as pd

from labshift.core.arrays import Ints
from labshift.evaluation.instability import widened
from labshift.evaluation.risks import Risks
from labshift.metrics.catalogue import metric_of
from labshift.metrics.metric import Metric
from labshift.metrics.summary import SiteSummary, summarise
from labshift.pooling.labs import Labs
from labshift.pooling.paired import PairedDifference, pool_gaps
from labshift.pooling.priors import SPREADS
from labshift.stats.estimate import Z

FEWEST_IN_GROUP = 5
"""The figures of a smaller subgroup would come close to showing its patients."""
FEWEST_OF_A_CLASS = 5
"""In both subgroups at a site, to compare what needs cases and controls together."""

_LIMITS = ("estimate", "lower", "upper")
_COLUMNS = ("model", "group", "metric", *_LIMITS, "scheme", "n", "events", "sites")
_DIFFERENCES = ("model", "group", "reference", "metric", *_LIMITS, "sites")


@dataclass(frozen=True, eq=False)
class Grouped:
    """One model's summaries: for each site, those of the subgroups that it has, by name."""

    model: str
    scheme: str
    metrics: Collection[str]
    sites: Sequence[Mapping[str, SiteSummary]]
    correlation: float = 0.0


def group_summaries(
    risks: Risks, codes: Ints, names: Sequence[str], prevalence: float | None
) -> list[dict[str, SiteSummary]]:
    """`codes` gives each row's position in `names`, or -1."""
    site, codes = risks.cohort.site[risks.scored], codes[risks.scored]
    found: dict[int, dict[str, SiteSummary]] = {code: {} for code in np.unique(site).tolist()}
    for group in np.unique(codes[codes >= 0]):
        members = codes == group
        for code, rows in risks.sample().part(members).by(site[members]).items():
            summary = summarise(rows, risks.metrics, prevalence)
            found[code][names[group]] = widened(summary, risks.inflation)
    return list(found.values())


def subgroup_tables(models: Sequence[Grouped], names: Sequence[str]) -> dict[str, pd.DataFrame]:
    """`subgroups`, and `subgroup_differences` from the largest subgroup. No row is needed."""
    models = [replace(model, metrics=_told(model)) for model in models]
    sizes = {name: sum(s[name].rows for s in models[0].sites if name in s) for name in names}
    shown = [name for name in names if sizes[name] >= FEWEST_IN_GROUP]
    reference = max(names, key=sizes.__getitem__)
    levels = (row for model in models for name in shown for row in _levels(model, name))
    differences = (
        row
        for model in models
        for name in shown
        if name != reference
        for row in _differences(model, name, reference)
    )
    return {
        "subgroups": pd.DataFrame(levels, columns=list(_COLUMNS)),
        "subgroup_differences": pd.DataFrame(differences, columns=list(_DIFFERENCES)),
    }


def _told(model: Grouped) -> list[str]:
    summaries = [summary for site in model.sites for summary in site.values()]
    return [name for name in model.metrics if not any(is_untold(name, one) for one in summaries)]


def is_untold(metric: str, group: SiteSummary) -> bool:
    """A given prevalence is everyone's. It does not say what a subgroup's is."""
    return group.judged_at is not None and metric_of(metric, group).with_prevalence


def _levels(model: Grouped, group: str) -> Iterator[dict]:
    if not (sites := [site[group] for site in model.sites if group in site]):
        return
    labs = Labs(sites, model.correlation)
    named = {"model": model.model, "group": group, "scheme": model.scheme}
    counts = {"n": sum(site.rows for site in sites), "events": sum(site.events for site in sites)}
    for metric in model.metrics:
        yield named | counts | {"metric": metric} | asdict(labs.pooled(metric))


def _differences(model: Grouped, group: str, reference: str) -> Iterator[dict]:
    pairs = [(s[group], s[reference]) for s in model.sites if group in s and reference in s]
    named = {"model": model.model, "group": group, "reference": reference}
    anyone = next(summary for site in model.sites for summary in site.values())
    for metric in (metric_of(name, anyone) for name in model.metrics):
        if metric.scale == "ratio":  # The intercept says the same, on a scale for differences.
            continue
        gaps = [gap for pair in pairs if (gap := _gap(metric, *pair))]
        least, most = metric.range
        pooled = asdict(pool_gaps(gaps, SPREADS["difference"]))
        limits = {key: np.clip(pooled[key], least - most, most - least) for key in _LIMITS}
        yield named | {"metric": metric.name} | pooled | limits


def _gap(metric: Metric, *groups: SiteSummary) -> PairedDifference | None:
    """The two subgroups hold different patients, so their variances add."""
    sizes = [group.sizes[metric.name] for group in groups]
    rarer = min(group.rarer_count for group in groups)
    needs_both = not (metric.additive or metric.from_rates)
    if not all(size > 1 for size in sizes) or (needs_both and rarer < FEWEST_OF_A_CLASS):
        return None
    one, other = found = [group.estimates[metric.name] for group in groups]
    # An interval keeps its width at a share of 0 or 1, where the standard error is 0.
    variance = sum(max(each.se, (each.upper - each.lower) / (2 * Z)) ** 2 for each in found)
    if not math.isfinite(variance + one.estimate - other.estimate):
        return None
    size = 1 / sum(1 / size for size in sizes)
    return PairedDifference(one.estimate - other.estimate, variance * size, size, size)
