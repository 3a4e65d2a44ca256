"""The sizes of studies with times to an event."""

import math
from typing import Any, NamedTuple, cast

import numpy as np

from labshift.core.arrays import Floats
from labshift.core.cohort import Cohort
from labshift.evaluation.planning import MARGIN, Sizing, ValidationPlanning
from labshift.metrics.sample import Sample, safe_logit
from labshift.outcomes.survival.metrics.sample import TimedSample
from labshift.outcomes.survival.outcome import TimeToEvent
from labshift.stats.cox import fit_cox
from labshift.stats.estimate import design_effect


class EventRate(NamedTuple):
    """Events for each unit of time, which is also the unit of the other two."""

    rate: float
    mean_follow_up: float
    horizon: float

    @property
    def share(self) -> float:
        return self.rate * self.mean_follow_up

    @property
    def largest_r2(self) -> float:
        share = math.ceil(self.share * 1e4) / 1e4  # Rounded up, to agree with pmsampsize.
        return -math.expm1(2 * share * (math.log(share) - 1))

    @property
    def for_overall_risk(self) -> int:
        # The risk's interval comes from the rate's, and is longer below the estimate than above.
        allowed = np.logaddexp(0, math.log(MARGIN) + self.rate * self.horizon) / self.horizon
        return math.ceil((1.96 / allowed) ** 2 * self.rate / self.mean_follow_up)


class SurvivalSizing(Sizing):
    def frequency(self, outcome: TimeToEvent) -> EventRate:
        rate = float(outcome.event.sum() / outcome.time.sum())
        return EventRate(rate, float(outcome.time.mean()), outcome.horizon)

    def likelihood_ratio(self, cohort: Cohort, risk: Floats) -> tuple[float, float]:
        score = np.log(np.logaddexp(0, safe_logit(risk)))[:, None]
        if not np.ptp(score):
            return 0.0, 1.0
        follow_up = cast(TimeToEvent, cohort.outcome).follow_up
        fit = fit_cox(score, follow_up, cohort.site, 0.0)
        null = fit_cox(0 * score, follow_up, cohort.site, 1.0)
        root = np.sign(fit.coef[0]) * math.sqrt(2 * abs(fit.log_likelihood - null.log_likelihood))
        return root, design_effect(fit.influences[:, 0], cohort.patient)


class SurvivalValidation(ValidationPlanning):
    level = "risk by the horizon"
    by = " by the horizon"
    departures = (
        ", with variances that allow for censoring and the slope of a weighted complementary "
        "log-log regression at the horizon"
    )

    def ideal(self, risk: Floats, uniforms: list[Floats], threshold: float, stated: Any) -> Sample:
        """Hazards are constant, and censoring is even up to time 1."""
        time = np.log1p(-uniforms[0]) / np.log1p(-risk)
        end = np.minimum(uniforms[1] / max(stated.censored, 1e-12), 2)
        event, site = (time <= end).astype(np.int64), np.zeros(len(risk), np.int64)
        seen: dict[str, Any] = {"time": np.minimum(time, end), "event": event, "site": site}
        return TimedSample(event * (time <= 1), risk, threshold, horizon=1.0, **seen)
