"""The estimators that need only weighted cases and controls, which families of risks share."""

from collections.abc import Callable
from typing import Any

import numpy as np

from labshift.core.arrays import Bools, Floats
from labshift.core.cohort import Cohort
from labshift.metrics.calibration import log_losses, varies
from labshift.metrics.catalogue import RISK_METRICS
from labshift.metrics.discrimination import Ranking, auc, auc_ranking, rank_estimate
from labshift.metrics.metric import Metric
from labshift.metrics.sample import RowScores, Sample
from labshift.metrics.scoring import Estimator, Scoring
from labshift.stats.estimate import Estimate, wald, wilson


def _right_calls(name: str, among: Callable[[Sample], Any]) -> Estimator:
    """`among` gives each row's weight in the share, or whether it counts."""

    def rows(sample: Sample) -> RowScores:
        weights = sample.weights * among(sample)
        counts, right = weights > 0, (sample.called == sample.case).astype(np.float64)
        patient = None if sample.patient is None else sample.patient[counts]
        strata = None if sample.strata is None else sample.strata[counts]
        return RowScores(right[counts], weights[counts], patient, strata, sample.sampled, True)

    return share_of_rows(RISK_METRICS[name], rows)


def share_of_rows(metric: Metric, rows: Callable[[Any], RowScores]) -> Estimator:
    def estimate(sample: Sample) -> Estimate:
        counted = rows(sample)
        share, size = min(counted.mean, 1.0), counted.size
        return wilson(share * size, size)._replace(estimate=share)

    return Estimator(metric, estimate, rows=rows)


def mean_loss(metric: Metric, of_rows: Callable[[Any], Floats]) -> Estimator:
    def rows(sample: Sample) -> RowScores:
        return sample.scored(of_rows(sample))

    def estimate(sample: Sample) -> Estimate:
        losses, (least, most) = rows(sample), metric.range
        if len(sample) == 1 or not sample.weights.any():
            return Estimate(losses.mean)
        found = wald(losses.mean, sample.variance_of_mean(losses))
        return found._replace(lower=max(found.lower, least), upper=min(found.upper, most))

    return Estimator(metric, estimate, rows=rows)


def ranked(metric: Metric, ranking: Callable[[Any], Ranking | None], **more: Any) -> Estimator:
    def estimate(sample: Sample) -> Estimate:
        return rank_estimate(*found, sample.patient) if (found := ranking(sample)) else Estimate()

    return Estimator(metric, estimate, ranking=ranking, **more)


OF_CALLS = (
    _right_calls("accuracy", lambda sample: True),
    _right_calls("sensitivity", lambda sample: sample.case),
    _right_calls("specificity", lambda sample: ~sample.case),
    _right_calls("ppv", lambda sample: sample.called),
    _right_calls("npv", lambda sample: ~sample.called),
    _right_calls("balanced_accuracy", lambda s: s.has_both_classes and s.balancing(0.5)),
)
AUC = ranked(RISK_METRICS["auc"], auc_ranking, quick=auc)
BRIER = mean_loss(RISK_METRICS["brier"], lambda sample: (sample.risk - sample.outcome) ** 2)
LOG_LOSS = mean_loss(
    RISK_METRICS["log_loss"], lambda sample: log_losses(sample.outcome, sample.logits)
)


class RiskScoring(Scoring):
    leading = ranking = "auc"
    loss = "log_loss"
    stepped = ("auc", "log_loss", "brier", "accuracy")
    paired = ("auc", *(name for name, metric in RISK_METRICS.items() if metric.additive))

    def size(self, metric: Metric, sample: Any) -> float:
        """A comparison of cases with controls is as precise as the rarer class allows."""
        return sample.size * sample.prevalence * (1 - sample.prevalence)

    def comparable(self, cohort: Cohort) -> tuple[Bools | slice, Floats]:
        known, (case, _) = cohort.events.known(), cohort.events.at()
        return known, case[known, None].astype(np.float64)

    def predicted(self, cohort: Cohort, risk: Floats, threshold: Floats) -> dict[str, Any]:
        return {"risk": risk, "threshold": threshold}

    def counts(self, site: Any) -> dict[str, Any]:
        return {"n": len(site), "events": int(site.outcome.sum())}

    def note(self, name: str, estimate: Estimate, site: Any) -> str:
        if not np.isnan(estimate.estimate):
            return ""
        if name == "calibration_slope" and site.has_both_classes and not varies(site.logits):
            return "every risk is the same"
        if name == "oe_ratio" and not site.risk.any():
            return "every risk is 0"
        if name in ("ppv", "npv") and site.has_both_classes:
            return f"nobody was called {'positive' if name == 'ppv' else 'negative'}"
        return "one class only"
