"""A forecast for a time to an event, at its horizon."""

import pandas as pd

from labshift.core.nouns import Nouns
from labshift.core.target import Target
from labshift.evaluation.results.net_benefit import acting_risk, net_benefits
from labshift.evaluation.risks import Risks
from labshift.evaluation.stress.next_lab import FORECAST_METRICS, OF_CLASSES, Forecasting


class SurvivalForecasting(Forecasting):
    pooled, simulated = FORECAST_METRICS, OF_CLASSES  # Shifted rows keep no times.
    stress_methods = ("The rows were weighted for censoring.",)
    recalibration_methods = (
        "A sample with no event, or nobody known to be free of it, changed nothing.",
    )

    def tables(self, risks: Risks, threshold: float | Target | None) -> dict[str, pd.DataFrame]:
        if risks.is_score:
            return {}
        return {"net_benefit": net_benefits(risks, acting_risk(threshold, risks))}

    def lab(self, nouns: Nouns, level: str | None) -> str:
        like = f"with a risk of {level}" if level else "like these"
        return f"a new lab {like},{nouns.at}"

    def basis(self, nouns: Nouns, label: str, level: str, given: bool) -> str:
        return f"The event is '{label}', with a risk of {level}{nouns.by}"
