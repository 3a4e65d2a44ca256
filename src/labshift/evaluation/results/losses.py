"""Why a model loses at a new site: the fall from internal to external, step by step."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from labshift.core.target import Target
from labshift.engine.seeds import stream
from labshift.evaluation.risks import Risks, paired_sites
from labshift.evaluation.schemes import Evaluated
from labshift.evaluation.splits import local_folds
from labshift.metrics.recalibration import Recalibration, cross_fitted_offsets
from labshift.metrics.scoring import Scoring
from labshift.pooling.paired import paired_difference

OFFSET_FOLDS = 10
LEVELS = ("internal", "internal_within", "external", "after_offset")
STEPS = ("mixing", "offset", "rest")

_COLUMNS = ("model", "metric", "part", "estimate", "lower", "upper", "site_mean")


def after_offset(
    risks: Risks, seed: int, prevalence: float | None, threshold: float | Target | None
) -> Risks:
    """Each site's risks after a local offset, which for each row comes from other patients.

    They are then moved to any given prevalence, as `recalibrate` moves them. The default
    `threshold` becomes the site's prevalence, and one for a target moves with a given prevalence.
    """
    cohort, moved, cuts = risks.cohort, risks.risk.copy(), risks.threshold.copy()
    usual = cohort.events.default_threshold(cohort.weight)
    shift = logit(prevalence) - logit(usual) if prevalence else 0.0
    if prevalence and isinstance(threshold, Target):
        cuts = expit(logit(cuts.clip(0, 1)) + shift)
    for code, site in risks.by_site().items():
        rows = risks.scored[cohort.site[risks.scored] == code]
        batch = cohort.confounded_batches(rows)
        fold = local_folds(site, OFFSET_FOLDS, stream(seed, "offset", code), batch)
        offsets = cross_fitted_offsets(site, fold)
        if prevalence and site.has_both_classes:
            offsets += logit(prevalence) - logit(site.prevalence)
        elif prevalence:  # One class cannot tell a lab's offset from its prevalence.
            offsets[:] = shift
        moved[rows] = expit(site.logits + offsets)
        if threshold is None and (prevalence or site.has_both_classes):
            cuts[rows] = prevalence or site.prevalence
    return replace(risks, risk=moved, threshold=cuts)


def recalibrated(risks: Risks, seed: int) -> Risks:
    """The same for predictions that have no threshold or prevalence to move with them."""
    moved, recalibration = risks.risk.copy(), Recalibration.of(risks.cohort)
    for code, site in risks.by_site().items():
        rows = risks.scored[risks.cohort.site[risks.scored] == code]
        batch = risks.cohort.confounded_batches(rows)
        fold = local_folds(site, OFFSET_FOLDS, stream(seed, "offset", code), batch)
        for held in (fold == number for number in np.unique(fold)):
            if not held.all():
                moved[rows[held]] = recalibration.fit(site.take(~held)).apply(site.risk[held])
    return replace(risks, risk=moved)


def loss_split(
    models: Sequence[Evaluated], repaired: dict[str, Risks], prevalence: float | None
) -> pd.DataFrame:
    """Each metric at the `LEVELS`, and the `STEPS`, which add up to the whole fall.

    A step is positive where performance is lost.
    """
    rows = [
        (model.name, metric, *row)
        for model in models
        if model.name in repaired
        for metric in Scoring.of(repaired[model.name].cohort).stepped
        for row in _parts(metric, model, repaired[model.name], prevalence)
    ]
    return pd.DataFrame(rows, columns=list(_COLUMNS))


def _parts(
    metric: str, model: Evaluated, repaired: Risks, prevalence: float | None
) -> Iterator[tuple]:
    level_of, reach_of = partial(_level, metric, prevalence), partial(_reach, metric, prevalence)
    internal, external = model.risks.get("internal"), model.risks["external"]
    if metric == Scoring.of(external.cohort).ranking:
        repaired = external  # An offset cannot change the ranking within a site.
    levels = {"external": level_of(external), "after_offset": level_of(repaired)}
    steps = {"offset": ("external", "after_offset", reach_of(external, repaired))}
    if internal is not None:
        value, _, lower, upper = internal.all_rows([metric], prevalence)[metric]
        levels["internal"] = (value, lower, upper, value)
        levels["internal_within"] = level_of(internal)
        steps["mixing"] = ("internal_within", "internal", np.nan)
        if internal.cohort is external.cohort:
            reach = reach_of(repaired, internal)
        else:  # A separate cohort has other patients, so the two errors are independent.
            apart = (levels["after_offset"], levels["internal_within"])
            reach = math.hypot(*((upper - lower) / 2 for _, lower, upper, _ in apart))
        steps["rest"] = ("after_offset", "internal_within", reach)
    yield from ((level, *levels[level]) for level in LEVELS if level in levels)
    sign = -external.metrics[metric].better
    for step in filter(steps.__contains__, STEPS):
        harder, easier, reach = steps[step]
        lost, *_, mean = sign * np.subtract(levels[harder], levels[easier]) + 0.0
        yield step, lost, lost - reach, lost + reach, mean


def _level(
    metric: str, prevalence: float | None, risks: Risks
) -> tuple[float, float, float, float]:
    labs = risks.labs([metric], prevalence)
    pooled, values = labs.pooled(metric), [site.estimates[metric].estimate for site in labs.sites]
    return pooled.estimate, pooled.lower, pooled.upper, pd.Series(values, dtype=float).mean()


def _reach(metric: str, prevalence: float | None, one: Risks, other: Risks) -> float:
    """Half the width of the paired interval."""
    if one is other:
        return np.nan
    gap = paired_difference(metric, paired_sites(one, other), prevalence)
    return gap.upper - gap.estimate
