"""Calibration in the rows that lack a marker, where a filled-in value can hide what a gap means."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtr

from labshift.core.arrays import Bools, Floats, Ints
from labshift.evaluation.instability import widened
from labshift.evaluation.results.subgroups import FEWEST_IN_GROUP
from labshift.evaluation.risks import Risks
from labshift.evaluation.schemes import Evaluated
from labshift.metrics.summary import summarise
from labshift.pooling.labs import Labs

ANY_MARKER = ""
_COLUMNS = ("model", "marker", "rows", "n", "estimate", "lower", "upper", "p")


def gap_table(models: Sequence[Evaluated], prevalence: float | None) -> pd.DataFrame:
    """Observed/expected in the `missing` rows and in the `other` ones.

    The rows are split by a gap in any marker, and again by the one marker whose gaps matter most
    if that tells more. Only sites with rows of both kinds count, lest a difference between sites
    pass for one between rows. `p` tests for a difference among rows of the same site and risk,
    allowing for every split tried.
    """
    rows = [
        (model.name, *row)
        for model in models
        if not model.is_score
        for row in _splits(model.risks[model.hardest], prevalence)
    ]
    return pd.DataFrame(rows, columns=list(_COLUMNS))


def _splits(risks: Risks, prevalence: float | None) -> Iterator[tuple]:
    gaps = np.isnan(risks.cohort.markers)[risks.scored]
    gappy = np.flatnonzero(gaps.any(axis=0))
    if not len(gappy):
        return
    names, splits = [risks.cohort.names[column] for column in gappy], gaps[:, gappy]
    if len(gappy) > 1:
        names, splits = [ANY_MARKER, *names], np.column_stack([splits.any(axis=1), splits])
    of_site, member = _summing(risks.cohort.site[risks.scored])
    mixed = ((of_site @ splits > 0) & (of_site @ ~splits > 0))[member]
    sides = {"missing": mixed & splits, "other": mixed & ~splits}
    counts = np.minimum(*(side.sum(axis=0) for side in sides.values()))
    tried = np.flatnonzero(counts >= FEWEST_IN_GROUP)
    if not len(tried):
        return
    scores = _scores(risks, risks.sample().weights, splits[:, tried], of_site, member)
    overall = [0] if names[tried[0]] == ANY_MARKER else []
    for place in dict.fromkeys([*overall, int(scores.argmax())]):
        weights = _weights_apart(risks, splits[:, split := tried[place]])
        (score,) = _scores(risks, weights, splits[:, [split]], of_site, member)
        p = min(1.0, 2 * ndtr(-score) * len(tried))
        for kind, side in sides.items():
            found = _ratio(risks, side[:, split], prevalence)
            yield names[split], kind, int(side[:, split].sum()), *found, p


def _weights_apart(risks: Risks, split: Bools) -> Floats:
    """Rows with a gap may be followed for less long, which says nothing of their outcome."""
    sample, weights = risks.sample(), np.empty(len(split))
    for side in (split, ~split):
        weights[side] = sample.part(side).weights * sample.mass[side].mean()
    return weights


def _scores(
    risks: Risks, weights: Floats, splits: Bools, of_site: sparse.csr_array, member: Ints
) -> Floats:
    """For each split, the size of the score test that it predicts the residuals.

    Each site has its own level and trend in the risk, since recalibration would mend those.
    """
    sample = risks.sample()

    def beyond(columns: Floats, known: Floats) -> Floats:
        weighted = weights[:, None] * known
        size = np.maximum(of_site @ (weighted * known), 1e-12)
        return columns - known * ((of_site @ (weighted * columns)) / size)[member]

    level = np.ones((len(sample), 1))
    trend = beyond(sample.risk[:, None], level)
    columns = np.column_stack([sample.outcome - sample.risk, splits])
    residual, lacking = np.hsplit(beyond(beyond(columns, level), trend), [1])
    lacking = weights[:, None] * lacking
    influences = lacking * residual
    if sample.patient is not None:
        influences = _summing(sample.patient)[0] @ influences
    # A few rows without an event show no spread, so the risks' own variance is a floor.
    variance = np.maximum(
        (influences**2).sum(axis=0), (sample.risk * (1 - sample.risk)) @ lacking**2
    )
    return np.abs(influences.sum(axis=0)) / np.sqrt(risks.inflation * variance + 1e-12)


def _summing(group: Ints) -> tuple[sparse.csr_array, Ints]:
    """The matrix that sums the rows of each group, and each row's place among those sums."""
    member = np.unique(group, return_inverse=True)[1]
    return sparse.csr_array((np.ones(len(group)), (member, np.arange(len(group))))), member


def _ratio(risks: Risks, members: Bools, prevalence: float | None) -> tuple[float, float, float]:
    """Observed/expected in some of the scored rows, pooled over the sites that have any."""
    site, summaries = risks.cohort.site[risks.scored], []
    for code, sample in risks.by_site().items():
        if prevalence and not sample.has_both_classes:
            continue
        if prevalence:  # That fixes the whole site's events, but not those of a part of it.
            sample = replace(sample.at_prevalence(prevalence), strata=None)
        if (own := members[site == code]).any():
            summaries.append(widened(summarise(sample.part(own), ["oe_ratio"]), risks.inflation))
    pooled = Labs(summaries, risks.correlation).pooled("oe_ratio")
    return pooled.estimate, pooled.lower, pooled.upper
