"""The tables of a validation's curves, from the sites' bands of risk."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from labshift.core.arrays import Floats
from labshift.evaluation.results import curves
from labshift.evaluation.results.net_benefit import benefits_at
from labshift.metrics.recalibration import fit_recalibration
from labshift.metrics.sample import Sample
from labshift.metrics.sharing.bands import Band, roc_corners, spread_out
from labshift.metrics.sharing.ledger import FEWEST
from labshift.stats.estimate import wilson
from labshift.storage.site_summary import SharedModel, SiteFile

FEWEST_BANDS = 4
"""For the typical row. With fewer, a decision curve would be mostly guesswork."""

_CALIBRATION_POINTS = 6


def curve_tables(
    sites: Sequence[SiteFile], models: Mapping[str, Sequence[SharedModel]]
) -> dict[str, pd.DataFrame]:
    """`roc` holds exact points. `decision_curves` is exact only where all sites have an edge."""
    prevalence = sites[0].judged_at
    found = curves.SiteCurves()
    decisions: list[tuple] = []
    for name, seen in models.items():
        spread, repaired = [], []
        for site, one in zip(sites, seen, strict=True):
            key, bands = (name, "external", site.site), [Band(**vars(b)) for b in one.bands]
            found.add("roc", key, roc_corners(bands) if len(bands) > 1 else [])
            if one.kind == "score":
                continue
            share = one.results.prevalence
            shift = logit(prevalence) - logit(share) if prevalence else 0.0
            risks, *shares = _points(bands, _known_patients(site) / site.rows).T
            seen_there = curves.moved(np.array(shares), share, prevalence)
            found.add("calibration", key, np.c_[risks, seen_there.T])
            bars = [(band.above, band.up_to, round(band.cases + band.controls)) for band in bands]
            found.add("risk_spread", key, [bar for bar in bars if bar[2] >= FEWEST])
            spread.append(rows := spread_out(bands))
            repaired.append(expit(rows.logits + fit_recalibration(rows).intercept + shift))
        detail = np.average([len(one.bands) for one in seen], 0, [site.rows for site in sites])
        if spread and detail >= FEWEST_BANDS:
            outcome, risk, weight = (
                np.concatenate([getattr(rows, part) for rows in spread])
                for part in ("outcome", "risk", "weight")
            )
            everyone = Sample(outcome, risk, weight=weight)
            better = replace(everyone, risk=np.concatenate(repaired))
            inflation = len(everyone) / sum(map(_known_patients, sites))
            both = everyone, better
            decisions += curves.decision_rows((name, "external"), *both, prevalence, inflation)
    return found.tables() | {
        "decision_curves": pd.DataFrame(decisions, columns=list(curves.DECISION_COLUMNS)),
    }


def binary_net_benefits(
    sites: Sequence[SiteFile], models: Mapping[str, Sequence[SharedModel]]
) -> pd.DataFrame:
    """From each site's two-by-two table, at the model's own threshold."""
    rows: list[dict] = []
    for name, seen in models.items():
        if seen[0].kind == "score" or not 0 < (threshold := seen[0].threshold or 0) < 1:
            continue
        samples = {}
        for site, one in zip(sites, seen, strict=True):
            if one.two_by_two:
                cells = list(one.two_by_two.model_dump().values())
                sample = Sample(np.repeat([1, 1, 0, 0], cells), np.repeat([1.0, 0, 1, 0], cells))
                samples[site.site] = sample, site.rows / site.patients
        table = benefits_at(samples, threshold, sites[0].judged_at)
        rows += ({"model": name, "scheme": "external"} | row for row in table.to_dict("records"))
    return pd.DataFrame(rows)


def _known_patients(site: SiteFile) -> float:
    """Without the rows, a patient's rows must count as copies, and a censored row as nothing."""
    return (site.cases + site.controls) * site.patients / site.rows


def _points(bands: Sequence[Band], worth: float) -> Floats:
    """Mean risks, and shares of cases with their limits, where each row is `worth` so much.

    Neighbours are joined, as one band alone is noisy.
    """
    cases, controls, *_, risks = np.array(bands, float).T
    sizes = cases + controls
    middles = (sizes.cumsum() - sizes / 2) / sizes.sum()
    _, point = np.unique((middles * _CALIBRATION_POINTS).astype(int), return_inverse=True)
    risks, cases, sizes = (np.bincount(point, part) for part in (risks * sizes, cases, sizes))
    shares = np.array(list(map(wilson, worth * cases, worth * sizes)))
    return np.c_[risks / sizes, shares[:, [0, 2, 3]]]
