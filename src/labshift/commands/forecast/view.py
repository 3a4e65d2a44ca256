"""A forecast, with the look-ups and the wording that its verdict, tables and figures share."""

import math
from typing import NamedTuple

import pandas as pd

from labshift.commands.forecast.analysis import Forecast, assumed_shift
from labshift.core.nouns import Nouns
from labshift.evaluation.stress.local_controls import CONTROLS
from labshift.evaluation.stress.next_lab import Forecasting
from labshift.evaluation.stress.remedies import LOCAL_SAMPLES
from labshift.reporting.metrics import matching
from labshift.reporting.words import percent, share

REMEDIES = {
    **{f"recalibrate_{n}": f"recalibrating on {n} local samples" for n in LOCAL_SAMPLES},
    f"controls_{CONTROLS}": f"adapting from {CONTROLS} local controls",
    "centre": "centring each site",
    "combat": "ComBat",
    "robust": "robust training",
}


class _Phrases(NamedTuple):
    """The phrases that tell how the first model met the sites."""

    opening: str
    sites: str
    predicted_by: str
    predictions: str
    rows: str


_HELD_OUT = _Phrases(
    opening="With each site held out in turn",
    sites="sites held out in turn",
    predicted_by="a model trained on the others",
    predictions="{folds}-fold cross-validated predictions",
    rows="cross-validated rows",
)
_AS_IT_STANDS = _Phrases(
    "Over the sites", "sites", "the model as it stands", "the model's predictions", "rows"
)


class ForecastView:
    """`lead` is the first model, and `metrics` are those that any model has."""

    def __init__(self, result: Forecast) -> None:
        self.result, self.options, self.compared = result, result.options, result.compared
        self.models, about = list(result.subjects), result.compared.lead
        self.lead = result.subjects[about.name]
        self.held_out = [subject.held_out for subject in result.subjects.values()]
        self.tau2 = {name: subject.tau2 for name, subject in result.subjects.items()}
        self.testing = _HELD_OUT if about.trained_here else _AS_IT_STANDS
        self.threshold_chosen = about.has_chosen_threshold(self.options.threshold)
        cohort = self.lead.markers.cohort
        self.sites, self.outcome = len(cohort.sites), cohort.outcome
        self.nouns, self.forecasting = Nouns.of(cohort.outcome), Forecasting.of(cohort)
        self.assumed_shift = assumed_shift(result.options, cohort)
        self.restated = result.prevalence_given or self.sites == 1
        self.prevalence = share(self.options.prevalence or math.nan)
        self.lab = self.forecasting.lab(self.nouns, self.prevalence if self.restated else None)
        forecast = set(self.rows("forecast")["metric"])
        self.metrics = [metric for metric in result.draws[about.name] if metric in forecast]
        stressed, targets = set(self.rows("stress")["metric"]), self.options.target
        self.targets_stressed = bool(targets) and all(one.metric in stressed for one in targets)

    def rows(self, table: str, **wanted: object) -> pd.DataFrame:
        return matching(self.result.tables[table], **wanted)

    def forecast(self, model: str, metric: str) -> pd.Series:
        """NaN for a raw score's calibration."""
        found = self.rows("forecast", model=model, metric=metric)
        unknown = dict.fromkeys(found.columns, math.nan) | {"metric": metric}
        return found.iloc[0] if len(found) else pd.Series(unknown)

    def stressed(self, model: str, metric: str, tau2: float) -> pd.Series:
        return self.rows("stress", model=model, metric=metric, tau2=tau2).iloc[0]

    def curve_end(self, model: str) -> float:
        return float(self.rows("stress", model=model)["tau2"].max())

    def has(self, table: str) -> bool:
        return len(self.result.tables.get(table, ())) > 0


def chance(probability: float) -> str:
    """A forecast is never certain, so it is not rounded to 0% or 100%."""
    if math.isnan(probability):
        return "unknown"
    if probability < 0.01 or probability > 0.99:
        return "under 1%" if probability < 0.01 else "over 99%"
    return percent(probability)
