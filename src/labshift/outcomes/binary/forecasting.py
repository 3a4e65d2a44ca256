"""A forecast for a binary outcome, which can be restated for other prevalences."""

import pandas as pd

from labshift.core.nouns import Nouns
from labshift.core.target import Target
from labshift.evaluation.risks import Risks
from labshift.evaluation.stress.next_lab import OF_RISKS, Forecasting, ranges

OTHER_PREVALENCES = (0.02, 0.1, 0.25, 0.5, 0.75, 0.9)

_MOVED_BY_PREVALENCE = ("accuracy", "ppv", "npv", "calibration_intercept")


class BinaryForecasting(Forecasting):
    pooled = simulated = OF_RISKS

    def tables(self, risks: Risks, threshold: float | Target | None) -> dict[str, pd.DataFrame]:
        moved = [name for name in _MOVED_BY_PREVALENCE if name in risks.metrics]
        restated = (ranges(risks.labs(moved, other), moved, other) for other in OTHER_PREVALENCES)
        return {"prevalence": pd.concat(restated)}

    def lab(self, nouns: Nouns, level: str | None) -> str:
        return f"a new lab with {level} cases" if level else "a new lab like these"

    def basis(self, nouns: Nouns, label: str, level: str, given: bool) -> str:
        source = "as given" if given else "in the data"
        return f"The positive outcome is '{label}', at a prevalence of {level} {source}"
