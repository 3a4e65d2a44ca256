"""Cases and controls in wide bands of risk: the one table behind all of a shared site's curves."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from labshift.core.arrays import Floats
from labshift.metrics.sample import Sample
from labshift.metrics.sharing.ledger import FEWEST, Ledger, classes_of, has_enough, patients_in
from labshift.metrics.sharing.rounding import coarse_count
from labshift.stats.logistic import fit_logistic

# Coarse and in a fixed order, since an edge that followed the data would be a patient's risk.
EDGES = (
    *(0.5, 0.2, 0.8, 0.1, 0.9, 0.3, 0.7, 0.4, 0.6, 0.05, 0.95),
    *(0.15, 0.85, 0.25, 0.75, 0.35, 0.65, 0.45, 0.55, 0.02, 0.98, 0.01, 0.99, 0.005, 0.002),
)

_MOST_PLACES = 10
_SPREAD = (np.arange(50) + 0.5) / 50


class Band(NamedTuple):
    """Rows with a risk over `above`, and at most `up_to`. A score's bands keep only their order.

    With censoring, `cases` and `controls` are weighted.
    """

    cases: float
    controls: float
    above: float | None = None
    up_to: float | None = None
    typical_risk: float | None = None


def bands_of(sample: Sample, threshold: float | None, ledger: Ledger, score: bool) -> list[Band]:
    """The threshold is an edge, whatever it leaves on each side, and the ledger must hold it."""
    values, edges = sample.risk, [-np.inf, *([] if threshold is None else [threshold]), np.inf]
    for edge in np.quantile(values, EDGES) if score else EDGES:
        place = int(np.searchsorted(edges, edge))
        lower, upper = edges[place - 1 : place + 1]
        halves = (values > lower) & (values <= edge), (values > edge) & (values <= upper)
        if all(has_enough(sample, half) for half in halves) and ledger.admit(values > edge):
            edges.insert(place, float(edge))
    bands, classes = [], classes_of(sample)
    for lower, upper in pairwise(edges):
        inside = (values > lower) & (values <= upper) & (sample.weights > 0)
        band = Band(*(coarse_count(sample.weights[inside & rows].sum()) for rows in classes))
        if not score:
            lower, upper = max(lower, 0.0), min(upper, 1.0)
            band = Band(*band[:2], lower, upper, _typical(sample, inside, lower, upper))
        if inside.any():
            bands.append(band)
    return bands


def _typical(sample: Sample, inside: np.ndarray, lower: float, upper: float) -> float:
    """The mean risk, in steps so wide that it takes `FEWEST` patients to be sure to move it."""
    places = min(patients_in(inside, sample.patient) // FEWEST, _MOST_PLACES)
    place = 0.5
    if places > 1:
        mean = np.average(sample.risk[inside], weights=sample.weights[inside])
        place = (min(int(places * (mean - lower) / (upper - lower)), places - 1) + 0.5) / places
    return float(f"{lower + place * (upper - lower):.4g}")


def roc_corners(bands: Sequence[Band]) -> Floats:
    """Points on the true ROC curve, as false-positive rates and sensitivities."""
    above = np.array([(band.controls, band.cases) for band in reversed(bands)]).cumsum(axis=0)
    return above / above[-1]


def spread_out(bands: Sequence[Band]) -> Sample:
    """Weighted rows that have these bands, with cases likelier toward the top of each."""
    risks, weights = [], []
    for cases, controls, lower, upper, typical in bands:
        assert lower is not None
        assert upper is not None
        assert typical is not None
        mean = min(max((typical - lower) / (upper - lower), 0.01), 0.99)
        power = min(mean, 1 - mean) / max(mean, 1 - mean)
        places = _SPREAD**power if mean > 0.5 else 1 - _SPREAD**power
        risk, total = (lower + (upper - lower) * places).clip(1e-9, 1 - 1e-9), cases + controls
        share = np.full(len(risk), cases / total)
        if cases and controls:
            fit = fit_logistic(np.ones((len(risk), 1)), share, logit(risk))
            share = expit(logit(risk) + fit.coef[0])
        risks.append(risk)
        weights.append(np.array([1 - share, share]) * total / len(risk))
    risk, weight = np.tile(np.concatenate(risks), 2), np.hstack(weights).ravel()
    outcome = np.repeat([0, 1], len(risk) // 2)
    return Sample(outcome, risk, weight=weight).take(weight > 0)
