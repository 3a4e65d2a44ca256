"""A forecast, with the look-ups and the wording that its verdict, tables and figures share."""

import math

import pandas as pd

from labshift.commands.forecast.analysis import Forecast, assumed_shift
from labshift.commands.forecast.controls import CONTROLS
from labshift.commands.forecast.remedies import LOCAL_SAMPLES
from labshift.evaluation.risks import Risks
from labshift.metrics.target import Target
from labshift.outcomes.survival.outcome import TimeToEvent
from labshift.reporting.metrics import goal, matching
from labshift.reporting.words import percent, share, time_words

REMEDIES = {
    **{f"recalibrate_{n}": f"recalibrating on {n} local samples" for n in LOCAL_SAMPLES},
    f"controls_{CONTROLS}": f"adapting from {CONTROLS} local controls",
    "centre": "centring each site",
    "combat": "ComBat",
    "robust": "robust training",
}


class View:
    def __init__(self, result: Forecast) -> None:
        self.result, self.options = result, result.options
        self.models = list(result.draws)
        self.sites = result.sites
        self.assumed_shift = assumed_shift(result.options, result.markers.cohort)
        self.prevalence = share(result.options.prevalence or math.nan)
        self.restated = result.prevalence_given or self.sites == 1
        outcome = result.markers.cohort.outcome
        self.timed = outcome if isinstance(outcome, TimeToEvent) else None
        self.horizon = time_words(self.timed.horizon) if self.timed else ""
        self.trained = self.models[0] not in result.existing
        forecast = set(self.rows("forecast")["metric"])
        self.metrics = [metric for metric in result.draws[self.models[0]] if metric in forecast]
        usual = f"a risk of {self.prevalence}" if self.timed else f"{self.prevalence} cases"
        self.lab = "a new lab " + (f"with {usual}" if self.restated else "like these")
        self.lab += f", at time {self.horizon}" if self.timed else ""
        stressed, targets = set(self.rows("stress")["metric"]), self.options.target
        self.targets_stressed = bool(targets) and all(one.metric in stressed for one in targets)

    @property
    def threshold_chosen(self) -> bool:
        """Whether anybody chose the first model's threshold."""
        about = self.result.existing.get(self.models[0])
        if about and about.is_score:
            return about.threshold is not None
        return self.options.threshold is not None or bool(about and about.threshold_chosen)

    @property
    def held_out(self) -> list[Risks]:
        """Each model's risks under its hardest test."""
        return [model.risks[model.hardest] for model in self.result.tested]

    def rows(self, table: str, **wanted: object) -> pd.DataFrame:
        return matching(self.result.tables[table], **wanted)

    def forecast(self, model: str, metric: str) -> pd.Series:
        """NaN for a raw score's calibration."""
        found = self.rows("forecast", model=model, metric=metric)
        unknown = dict.fromkeys(found.columns, math.nan) | {"metric": metric}
        return found.iloc[0] if len(found) else pd.Series(unknown)

    def threshold_of(self, model: str) -> str:
        """Of a model that was made elsewhere."""
        about = self.result.existing[model]
        if about.threshold is None or isinstance(about.threshold, Target):
            aim = goal([about.threshold]) if about.threshold else "the best balanced accuracy"
            return f"a value that was chosen in other patients for {aim}"
        return f"{'a value' if about.is_score else 'a risk'} of {about.threshold:g}"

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
