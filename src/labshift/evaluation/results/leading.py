"""The few markers that carry a model, so that a reader can spot one that came after the outcome."""

import numpy as np
from scipy.stats import rankdata

from labshift.core.arrays import Floats
from labshift.evaluation.risks import Risks
from labshift.evaluation.schemes import Comparison

MOST_LEADING = 3


def leading(tested: Comparison) -> dict[str, tuple[str, ...]]:
    """By the name of each model that has markers."""
    return {
        model.name: leading_markers(model.risks.get("internal") or model.risks["external"])
        for model in tested.models
        if tested.about[model.name].has_markers
    }


def leading_markers(risks: Risks) -> tuple[str, ...]:
    """Those of the largest mean effect per SD or, without effects, that the risks follow most."""
    effects = [fit.effects for fit in risks.fits if fit.effects is not None]
    strength = np.abs(np.mean(effects, axis=0)) if effects else _explained(risks)
    strongest = np.argsort(-strength, kind="stable")[:MOST_LEADING]
    return tuple(risks.cohort.names[column] for column in strongest if strength[column] > 0)


def _explained(risks: Risks) -> Floats:
    """The variance of the risks' ranks that each marker explains by itself."""
    cohort, rows = risks.cohort, risks.scored
    if not len(rows):
        return np.zeros(len(cohort.names))
    rank, markers = rankdata(risks.risk[rows]) - (len(rows) + 1) / 2, cohort.markers[rows]
    known = ~np.isnan(markers)
    values = np.where(known, markers, 0.0)
    values = known * (values - values.sum(axis=0) / np.maximum(known.sum(axis=0), 1))
    explained = (rank @ values) ** 2 / np.maximum((values**2).sum(axis=0), 1e-300)
    for column in np.flatnonzero(~cohort.numeric):
        codes = np.nan_to_num(markers[:, column], nan=-1).astype(np.int64) + 1
        sums, counts = np.bincount(codes, rank), np.bincount(codes)
        explained[column] = (sums**2 / np.maximum(counts, 1)).sum()
    return explained
