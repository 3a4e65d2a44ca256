"""Look-ups into a validation's tables, which the verdict, tables and figures share."""

from functools import cached_property

import numpy as np
import pandas as pd

from labshift.commands.validate.analysis import Validation
from labshift.core.errors import listed
from labshift.evaluation.results.summary import SCHEMES
from labshift.metrics.catalogue import METRICS
from labshift.metrics.target import Target
from labshift.reporting.figures.style import model_colours
from labshift.reporting.metrics import matching
from labshift.reporting.words import time_words

MOST_DRAWN_MODELS = 4

_KINDS = {
    "formula": "the formula",
    "saved": "the saved model",
    "risk": "the model behind",
    "score": "the score",
}


class View:
    """A validation as it is told: `lead` is the model, and `scheme` the test, that come first.

    `trained` says whether the lead was trained here. A metric that a model lacks reads as NaN.
    """

    def __init__(self, validation: Validation) -> None:
        self.validation = validation
        self.tables = validation.tables
        self.options = validation.options
        self.timed = validation.follow_up is not None
        self.horizon = time_words(validation.follow_up.horizon) if validation.follow_up else ""
        summary = self.tables["summary"]
        self._summary = summary.set_index(["model", "scheme", "metric"], drop=False).sort_index()
        self.schemes = [scheme for scheme in SCHEMES if scheme in set(summary["scheme"])]
        self.metrics = [metric for metric in METRICS if metric in set(summary["metric"])]
        self.existing = validation.existing
        scored = summary[(summary["n"] > 0) & summary["model"].isin(validation.models)]
        trained = scored[~scored["model"].isin(self.existing)]
        self._of_trained = "external" if (trained["scheme"] == "external").any() else "internal"
        tested = scored[scored["scheme"] == scored["model"].map(self.scheme_of)]
        self.models: list[str] = list(tested["model"].unique())
        self.lead = self.models[0]
        self.trained, self.scheme = self.lead not in self.existing, self.scheme_of(self.lead)
        self.drawn = self.models[:MOST_DRAWN_MODELS]
        self.named_sites: list[str] = []  # Those that the verdict names, once it is made.
        self.colours = model_colours(summary["model"])

    @cached_property
    def development_sites(self) -> int:
        return int((self.tables["cohorts"]["role"] == "development").sum())

    def scheme_of(self, model: str) -> str:
        """The hardest test that the model had."""
        return "external" if model in self.existing else self._of_trained

    def site_scheme_of(self, model: str) -> str:
        return "external" if self.scheme_of(model) == "external" else "internal_within"

    @property
    def site_scheme(self) -> str:
        return self.site_scheme_of(self.lead)

    def is_score(self, model: str) -> bool:
        return model in self.existing and self.existing[model].is_score

    def having(self, table: str) -> list[str]:
        """The models with rows in a table."""
        return [model for model in self.models if len(self.rows(table, model=model))]

    @property
    def shown_schemes(self) -> list[str]:
        """With one site, `internal_within` only repeats `internal`."""
        repeated = "internal_within" if self.development_sites < 2 else None
        return [scheme for scheme in self.schemes if scheme != repeated]

    @property
    def subject(self) -> str:
        return self.called(self.lead)

    def called(self, model: str) -> str:
        if about := self.existing.get(model):
            return f"{_KINDS[about.kind]} '{model}'"
        return f"the {model} model"

    def name_of(self, model: str) -> str:
        """For a table, where a comparator is named for what it is."""
        comparators = self.validation.comparators
        for full in (full for full, comparator in comparators.items() if comparator == model):
            return f"{full}, " * (len(comparators) > 1) + "clinical only"
        return model

    @property
    def needed(self) -> str:
        """What a row cannot do without."""
        values = ("score" if about.is_score else "risk" for about in self.existing.values())
        names = ["outcome", *["time"] * self.timed, "site", *dict.fromkeys(values)]
        return f"{', '.join(names[:-1])} or {names[-1]}"

    @property
    def threshold(self) -> str:
        return self.threshold_of(self.lead)

    @property
    def threshold_chosen(self) -> bool:
        """Whether anybody chose the first model's threshold."""
        about = self.existing.get(self.lead)
        if about and about.is_score:
            return about.threshold is not None
        return self.options.threshold is not None or bool(about and about.threshold_chosen)

    @property
    def thresholds(self) -> str:
        """Every model's, named where they differ."""
        models: dict[str, list[str]] = {}
        for model in self.models:
            models.setdefault(self.threshold_of(model), []).append(model)
        if len(models) == 1:
            return self.threshold
        return "; ".join(f"{rule} for {listed(names)}" for rule, names in models.items())

    def threshold_of(self, model: str) -> str:
        about = self.existing.get(model)
        chosen = about.threshold if about else self.options.threshold
        aim = "the best balanced accuracy"
        if isinstance(chosen, Target):
            aim = f"{100 * chosen.value:g}% {chosen.metric}"
        elif chosen is not None:
            kind = "cut-off" if self.is_score(model) else "risk threshold"
            return f"a {kind} of {chosen:.{6 if self.is_score(model) else 3}g}"
        elif self.validation.from_summaries:
            return "no cut-off"
        elif about is None:
            return f"the training {'risk' if self.timed else 'prevalence'} as the threshold"
        if not self.is_score(model):
            return f"a threshold set {'at the other sites' if about else 'in training'} for {aim}"
        cutoffs = self.rows("cutoffs", model=model).get("cutoff", ())
        found = "".join(f" ({cutoff:.4g} from all rows)" for cutoff in cutoffs)
        return f"a cut-off set in other patients for {aim}{found}"

    def overall(
        self, metric: str, model: str | None = None, scheme: str | None = None
    ) -> pd.Series:
        model = model or self.lead
        if (key := (model, scheme or self.scheme_of(model), metric)) in self._summary.index:
            return self._summary.loc[key]
        return _unknown(self._summary, metric)

    def sites(self, metric: str, model: str | None = None) -> pd.DataFrame:
        """One row a site, by its name."""
        model = model or self.lead
        found = self.rows("sites", model=model, scheme=self.site_scheme_of(model), metric=metric)
        return found.set_index("site")

    def parts(self, metric: str, model: str | None = None) -> pd.DataFrame:
        """The levels and steps of the loss split, by name."""
        return self.rows("losses", model=model or self.lead, metric=metric).set_index("part")

    def contrast(self, model: str, reference: str, metric: str) -> pd.Series:
        scheme = "external" if {model, reference} <= self.existing.keys() else self._of_trained
        found = self.rows("contrasts", model=model, reference=reference, metric=metric)
        found = found[found["scheme"] == scheme]
        return found.iloc[0] if len(found) else _unknown(found, metric)

    def rows(self, name: str, **wanted: str) -> pd.DataFrame:
        """None, if there is no such table."""
        if name not in self.tables:
            return pd.DataFrame(columns=list(wanted))
        return matching(self.tables[name], **wanted)


def _unknown(table: pd.DataFrame, metric: str) -> pd.Series:
    return pd.Series(dict.fromkeys(table.columns, np.nan) | {"metric": metric, "sites": 0})
