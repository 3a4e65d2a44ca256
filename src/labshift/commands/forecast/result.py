"""A forecast, with the look-ups and the wording that its verdict, tables and figures share."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from labshift.commands.forecast.options import ForecastOptions
from labshift.core.arrays import Floats
from labshift.core.cohort import Cohort
from labshift.core.finding import Finding
from labshift.core.nouns import Nouns
from labshift.evaluation.stress.next_lab import Forecasting
from labshift.evaluation.stress.one_site import TWO_LABS
from labshift.evaluation.stress.remedies import CONTROLS, LOCAL_SAMPLES
from labshift.evaluation.stress.shifted import Subject
from labshift.predictors.compared import Compared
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
    """They tell how the first model met the sites."""

    opening: str = "Over the sites"
    sites: str = "sites"
    predicted_by: str = "the model as it stands"
    predictions: str = "the model's predictions"
    rows: str = "rows"


_HELD_OUT = _Phrases(
    opening="With each site held out in turn",
    sites="sites held out in turn",
    predicted_by="a model trained on the others",
    predictions="{folds}-fold cross-validated predictions",
    rows="cross-validated rows",
)


@dataclass(eq=False)
class Forecast:
    """`lead` is the first model, and `metrics` are those that any model has.

    Attributes:
        options: With the prevalence filled in, and for one site the assumed τ².
        prevalence_given: Whether the user gave the prevalence.
        subjects: Each model by its name, in the order given.
        draws: For each model and metric, the true values at equally likely new labs.
        tables: The tidy tables by name.
    """

    options: ForecastOptions
    prevalence_given: bool
    compared: Compared
    subjects: Mapping[str, Subject]
    draws: Mapping[str, Mapping[str, Floats]]
    tables: Mapping[str, pd.DataFrame]
    findings: tuple[Finding, ...]

    def __post_init__(self) -> None:
        self.models, about = list(self.subjects), self.compared.lead
        self.lead = self.subjects[about.name]
        self.held_out = [subject.held_out for subject in self.subjects.values()]
        self.testing = _HELD_OUT if about.trained_here else _Phrases()
        self.threshold_chosen = about.has_chosen_threshold(self.options.threshold)
        cohort = self.lead.markers.cohort
        self.sites, self.outcome = len(cohort.sites), cohort.outcome
        self.nouns, self.forecasting = Nouns.of(cohort.outcome), Forecasting.of(cohort)
        self.assumed_shift = assumed_shift(self.options, cohort)
        self.restated = self.prevalence_given or self.sites == 1
        self.prevalence = share(self.options.prevalence or math.nan)
        self.lab = self.forecasting.lab(self.nouns, self.prevalence if self.restated else None)
        forecast = set(self.rows("forecast")["metric"])
        self.metrics = [metric for metric in self.draws[about.name] if metric in forecast]
        stressed, targets = set(self.rows("stress")["metric"]), self.options.target
        self.targets_stressed = bool(targets) and all(one.metric in stressed for one in targets)

    def rows(self, table: str, **wanted: object) -> pd.DataFrame:
        return matching(self.tables[table], **wanted)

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
        return len(self.tables.get(table, ())) > 0


def assumed_shift(options: ForecastOptions, cohort: Cohort) -> float:
    """Where the assumed τ² lies on the stress curve, whose shifts are from the user's own rows."""
    if options.tau2 is None:
        return math.nan
    return options.tau2 * (TWO_LABS if len(cohort.sites) == 1 else 1)


def chance(probability: float) -> str:
    """A forecast is never certain, so it is not rounded to 0% or 100%."""
    if math.isnan(probability):
        return "unknown"
    if probability < 0.01 or probability > 0.99:
        return "under 1%" if probability < 0.01 else "over 99%"
    return percent(probability)
