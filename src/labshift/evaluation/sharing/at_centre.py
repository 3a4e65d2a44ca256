"""From the sites' summaries to a validation's tables, by the same steps as from their rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from labshift.core.arrays import Floats
from labshift.core.names import category_key
from labshift.evaluation.results import curves
from labshift.evaluation.results.contrasts import contrast_row, contrast_table
from labshift.evaluation.results.refitting import refitting_table
from labshift.evaluation.results.subgroups import Grouped
from labshift.evaluation.results.summary import SiteResult, Tables
from labshift.evaluation.sharing.summary import SCHEME, Seen, Sharing, SiteFile
from labshift.metrics.catalogue import PROPORTIONS
from labshift.metrics.recalibration import fit_recalibration
from labshift.metrics.sample import Sample
from labshift.metrics.sharing.bands import Band, roc_corners, spread_out
from labshift.metrics.sharing.ledger import FEWEST
from labshift.pooling.labs import Labs
from labshift.pooling.paired import pooled_difference
from labshift.stats.estimate import wilson

FEWEST_BANDS = 4
"""For the typical row. With fewer, a decision curve would be mostly guesswork."""

_CALIBRATION_POINTS = 6


def pooled_tables(sites: Sequence[SiteFile], models: Seen) -> dict[str, pd.DataFrame]:
    gains: dict = {
        (name, "same_site"): [
            {(refit, m): [d.gap] for refit, of in one.refitting.items() for m, d in of.items()}
            for one in seen
        ]
        for name, seen in models.items()
    }
    return {
        **_summary_tables(sites, models),
        **_curve_tables(sites, models),
        "contrasts": _contrasts(models),
        "cohorts": _cohorts(sites),
        "refitting": refitting_table(gains),
    }


def _summary_tables(sites: Sequence[SiteFile], models: Seen) -> dict[str, pd.DataFrame]:
    tables, first, sharing = Tables(), sites[0], Sharing.of(sites[0])
    for name, seen in models.items():
        summaries, results = [one.summary(first.judged_at) for one in seen], []
        for site, one, summary in zip(sites, seen, summaries, strict=True):
            notes = dict.fromkeys(PROPORTIONS, "no cut-off")
            notes |= {metric: found.note or "" for metric, found in one.results.metrics.items()}
            results.append(SiteResult(site.site, sharing.counts(site, one), summary, notes))
        tables.add_pooled(name, SCHEME, first.metrics(seen[0]), results, Labs(summaries))
    return tables.frames()


def _contrasts(models: Seen) -> pd.DataFrame:
    first, *others = models
    rows = []
    for name in others:
        for metric in models[name][0].less_first:
            gap = pooled_difference(metric, [one.less_first[metric].gap for one in models[name]])
            rows.append(contrast_row((name, first, SCHEME, metric), gap, gap.sites))
    return contrast_table(rows)


def _cohorts(sites: Sequence[SiteFile]) -> pd.DataFrame:
    rows = []
    for site in sites:
        patients, first = np.nan if site.inferred else site.patients, site.models[0]
        row = {"site": site.site, "role": SCHEME, "n": site.rows, "patients": patients}
        row |= Sharing.of(site).counts(site, first) | {"prevalence": first.results.prevalence}
        rows.append(row | {"missing": np.nan, "incomplete": np.nan})
    return pd.DataFrame(rows).drop(columns="observed", errors="ignore")


def grouped_results(first: SiteFile, models: Seen) -> tuple[list[Grouped], list[str]]:
    """Each model's subgroups, and their names.

    Calls are pooled only if no site withheld them: those that did had the fewest errors.
    """
    names: dict[str, str] = {}
    grouped = []
    for name, seen in models.items():
        metrics = first.metrics(seen[0])
        if not all(group.has_calls for one in seen for group in one.subgroups.values()):
            metrics = [metric for metric in metrics if metric not in PROPORTIONS]
        groups = [
            {
                names.setdefault(category_key(group), group): results.summary(first.judged_at)
                for group, results in one.subgroups.items()
            }
            for one in seen
        ]
        grouped.append(Grouped(name, SCHEME, metrics, groups))
    return grouped, list(names.values())


def _curve_tables(sites: Sequence[SiteFile], models: Seen) -> dict[str, pd.DataFrame]:
    """`roc` holds exact points. `decision_curves` is exact only where all sites have an edge."""
    prevalence = sites[0].judged_at
    found = curves.SiteCurves()
    decisions: list[tuple] = []
    for name, seen in models.items():
        spread, repaired = [], []
        for site, one in zip(sites, seen, strict=True):
            key, bands = (name, SCHEME, site.site), [Band(**vars(b)) for b in one.bands]
            found.add("roc", key, roc_corners(bands) if len(bands) > 1 else [])
            if not one.gives_risks:
                continue
            share = one.results.prevalence
            shift = logit(prevalence) - logit(share) if prevalence else 0.0
            risks, *shares = _points(bands, _known_patients(site) / site.rows, shift).T
            seen_there = curves.moved(np.array(shares), share, prevalence)
            found.add("calibration", key, np.c_[risks, seen_there.T])
            bars = [(band.above, band.up_to, round(band.cases + band.controls)) for band in bands]
            found.add("risk_spread", key, [bar for bar in bars if bar[2] >= FEWEST])
            rows = spread_out(bands)
            each = (site.stands_for or site.rows) / len(rows)
            spread.append(replace(rows, weight=rows.mass * each))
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
            decisions += curves.decision_rows((name, SCHEME), *both, prevalence, inflation)
    return found.tables() | {
        "decision_curves": pd.DataFrame(decisions, columns=list(curves.DECISION_COLUMNS)),
    }


def _known_patients(site: SiteFile) -> float:
    """Without the rows, a patient's rows must count as copies, and a censored row as nothing.

    Weighted rows count as their effective size.
    """
    return (
        (site.cases + site.controls)
        * site.patients
        * (site.effective_rows or site.rows)
        / site.rows**2
    )


def _points(bands: Sequence[Band], worth: float, shift: float) -> Floats:
    """Mean risks, and shares of cases with their limits, where each row is `worth` so much.

    Neighbours are joined, as one band alone is noisy. The mean risks are those of a population
    whose log odds of being a case differ by the `shift`.
    """
    cases, controls, *_, risks = np.array(bands, float).T
    sizes = cases + controls
    middles = (sizes.cumsum() - sizes / 2) / sizes.sum()
    _, point = np.unique((middles * _CALIBRATION_POINTS).astype(int), return_inverse=True)
    masses = sizes.copy()
    for place, band in enumerate(bands if shift else ()):
        rows = spread_out([band])
        weights = rows.mass * sizes[place] / len(rows) * np.exp(shift * rows.outcome)
        risks[place], masses[place] = np.average(rows.risk, weights=weights, returned=True)
    risks = np.bincount(point, risks * masses) / np.bincount(point, masses)
    cases, sizes = np.bincount(point, cases), np.bincount(point, sizes)
    shares = np.array(list(map(wilson, worth * cases, worth * sizes)))
    return np.c_[risks, shares[:, [0, 2, 3]]]
