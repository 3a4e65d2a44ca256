"""How risks by a horizon are judged against censored follow-up."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from labshift.core.arrays import Bools, Floats
from labshift.core.cohort import Cohort
from labshift.metrics.catalogue import RISK_METRICS
from labshift.metrics.metric import Metric, calibration, ranking
from labshift.metrics.risk_scoring import AUC, BRIER, LOG_LOSS, OF_CALLS, RiskScoring, ranked
from labshift.metrics.sample import called_positive
from labshift.metrics.scoring import Estimator, in_order
from labshift.metrics.thresholds import Thresholds, wald_benefit_limits
from labshift.outcomes.survival.metrics import estimates, likelihoods
from labshift.outcomes.survival.metrics.incidence import Incidence
from labshift.outcomes.survival.metrics.proportional import drift_rows, slope_drift
from labshift.outcomes.survival.metrics.sample import TimedSample, censoring_by_risks, timed_sample
from labshift.outcomes.survival.metrics.site_follow_up import FEWEST_AT_RISK, STEPS_TO_HORIZON
from labshift.outcomes.survival.outcome import TimeToEvent
from labshift.stats.estimate import Estimate
from labshift.stats.follow_up import EVENT

UNO_C = ranking(
    name="uno_c",
    label="Uno's C",
    meaning="the chance that the earlier of two events by the horizon has the higher risk",
)
HARRELL_C = ranking(
    name="c_index",
    label="Harrell's C",
    meaning="the same over the pairs that the follow-up orders, so it depends on follow-up",
    descriptive=True,
)
SCALED_BRIER = Metric(
    name="scaled_brier",
    label="scaled Brier score",
    meaning="how much of the Brier score of one risk for everyone the model removes",
    range=(-math.inf, 1.0),
    scale="identity",
    needs_risks=True,
    drawn=(-0.5, 1),
)
HAZARD_SLOPE = calibration(
    name="hazard_slope",
    meaning="Cox's slope on the log hazard; for right risks 1 only if hazards are proportional",
    best=1.0,
    drawn=(-1, 3),
)
_OWN = (UNO_C, HARRELL_C, SCALED_BRIER, HAZARD_SLOPE)
_INTERCEPT, _SLOPE = RISK_METRICS["calibration_intercept"], RISK_METRICS["calibration_slope"]


class SurvivalScoring(RiskScoring):
    estimators = in_order(
        *OF_CALLS,
        AUC,
        ranked(UNO_C, estimates.uno_c),
        ranked(HARRELL_C, estimates.harrell_c),
        BRIER,
        Estimator(SCALED_BRIER, estimates.scaled_brier),
        LOG_LOSS,
        Estimator(_INTERCEPT, estimates.calibration_intercept, likelihoods.of_intercept),
        Estimator(_SLOPE, estimates.calibration_slope, likelihoods.of_slope),
        Estimator(HAZARD_SLOPE, estimates.hazard_slope, likelihoods.of_hazard_slope),
        Estimator(RISK_METRICS["oe_ratio"], estimates.oe_ratio, likelihoods.of_ratio),
    )
    paired = (*RiskScoring.paired, UNO_C.name)
    taught_by = (1,)
    sample = staticmethod(timed_sample)
    censoring = staticmethod(censoring_by_risks)

    def size(self, metric: Metric, sample: TimedSample) -> float:
        if metric not in _OWN and (size := super().size(metric, sample)):
            return size
        counted = sample.event == EVENT if metric.descriptive else sample.case
        return counted.sum() * (1 - counted.mean() / 2) * sample.patient_count / len(sample)

    def columns(self, outcome: TimeToEvent) -> dict[str, Any]:
        return {"time": outcome.time, "outcome": outcome.codes}

    def counts(self, site: TimedSample) -> dict[str, Any]:
        return super().counts(site) | {
            "controls": int(np.count_nonzero(site.weights[~site.case])),
            "observed": site.prevalence if site.weights.any() else np.nan,
        }

    def note(self, name: str, estimate: Estimate, site: TimedSample) -> str:
        if not np.isnan(estimate.estimate):
            return ""
        if self.estimators[name].metric in _OWN:
            if not site.case.any():
                return "no event by the horizon"
            return "too few rows to compare" if np.ptp(site.risk) else "every risk is the same"
        if not site.weights.any():
            return "nobody is followed to the horizon"
        return super().note(name, estimate, site)

    def tables(self, risks: Any) -> dict[str, list[dict]]:
        sample, is_score = risks.sample(), risks.is_score
        if not sample.reaching:
            return {}
        drifts = [] if is_score else drift_rows({}, slope_drift(sample.by(sample.site).values()))
        return {"proportional_hazards": drifts}

    def check_fold(self, outcome: TimeToEvent) -> None:
        if not outcome.follow_up.reaches(outcome.horizon):
            raise ValueError("no training row is followed past the horizon")

    def null_risk(self, cohort: Cohort, own: float) -> float:
        """No folds can have one Kaplan-Meier risk, and a fold with early events gets the lowest."""
        return cohort.events.default_threshold(cohort.weight)


class SurvivalThresholds(Thresholds):
    """Net benefit at the horizon, from the risk that was seen among those called positive."""

    def telling(self, sample: TimedSample, prevalence: float | None) -> TimedSample:
        return sample.judged

    def benefit(self, sample: TimedSample, threshold: float) -> tuple[float, Floats]:
        incidence = Incidence(sample)
        treated = called_positive(incidence.sample.risk, threshold)
        return _benefit_of(treated, incidence.sample.mass, *incidence.risk(treated), threshold)

    def estimates(
        self, sample: TimedSample, thresholds: Floats, prevalence: float | None, inflation: float
    ) -> Floats:
        incidence, found = Incidence(sample), []
        judged, everyone = incidence.sample, np.ones(len(incidence.sample), bool)
        overall = incidence.risk(everyone)
        for at in thresholds:
            treated = called_positive(judged.risk, at)
            value, influence = _benefit_of(treated, judged.mass, *incidence.risk(treated), at)
            of_all, on_all = _benefit_of(everyone, judged.mass, *overall, at)
            spreads = judged.variance_of(influence), judged.variance_of(influence - on_all)
            found.append([(value, value - of_all), spreads])
        values, variances = np.array(found).transpose(1, 2, 0)
        errors = np.sqrt(variances * inflation)
        limits = wald_benefit_limits(values, errors, thresholds, sample.sizes_by_class)
        return np.stack([values, errors, *limits], axis=1)

    def observed(self, site: TimedSample, groups: Iterable[Bools]) -> list[Estimate]:
        return list(map(Incidence(site).estimate, groups))

    def over_time(self, sample: TimedSample, members: Bools) -> list[dict]:
        grid = sample.horizon * (np.arange(STEPS_TO_HORIZON + 1) / STEPS_TO_HORIZON)
        at_risk = members.sum() - np.sort(sample.judged.time[members]).searchsorted(grid)
        points = zip(grid, Incidence(sample).curve(members, grid), at_risk, strict=True)
        return [
            {"time": time, "risk": risk, "at_risk": int(left)}
            for time, risk, left in points
            if left >= FEWEST_AT_RISK
        ]


def _benefit_of(
    treated: Bools, mass: Floats, risk: float, on_risk: Floats, at: float
) -> tuple[float, Floats]:
    """From the risk among the treated, and each row's influence on that."""
    share = float(mass @ treated) / len(treated)
    influence = share * on_risk + (risk - at) * mass * (treated - share) / len(treated)
    return share * (risk - at) / (1 - at), influence / (1 - at)
