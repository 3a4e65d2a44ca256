"""Look-ups into a validation's tables, which the verdict, tables and figures share."""

from typing import Any

import numpy as np
import pandas as pd

from labshift.commands.validate.analysis import Validation
from labshift.core.claim import Claim
from labshift.core.errors import counted, listed
from labshift.core.nouns import Nouns
from labshift.core.target import Target
from labshift.intake.checks.quality import controls_of
from labshift.metrics.scoring import Scoring
from labshift.metrics.thresholds import Thresholds
from labshift.reporting.claims import in_words_of, say
from labshift.reporting.figures.style import model_colours
from labshift.reporting.metrics import matching, metric_name
from labshift.reporting.sections import Sections
from labshift.reporting.words import by_site_name, given_percent, scheme_name

MOST_DRAWN_MODELS = 4


class ValidationView:
    """A validation as it is told: `lead` is the model, and `scheme` the test, that come first.

    A metric that a model lacks reads as NaN.
    """

    def __init__(self, validation: Validation) -> None:
        self.validation = validation
        self.tables = validation.tables
        self.options = validation.options
        self.outcome, self.cox_weighted = validation.outcome, validation.cox_weighted
        self.nouns, self.sections = Nouns.of(self.outcome), Sections.of(self.outcome)
        scoring, self.has_thresholds = (
            Scoring.of(self.outcome),
            bool(Thresholds.offered(self.outcome)),
        )
        self.metrics, self.leading = scoring.metrics, scoring.leading
        self.ranking, self.loss = scoring.ranking, scoring.loss
        self.chance = self.metrics[self.ranking].chance or 0.0
        self.about, self.external = validation.about, validation.external
        self.existing = [about for about in self.about.values() if not about.trained_here]
        self.recipes = {recipe.name: recipe for recipe in validation.recipes}
        summary = self.tables["summary"]
        self._summary = summary.set_index(["model", "scheme", "metric"], drop=False).sort_index()
        self.development_sites = len(self.rows("cohorts", role="development"))
        self._cross_validated = set(summary.loc[summary["scheme"] == "internal", "model"])
        scored = summary[(summary["n"] > 0) & summary["model"].isin(self.about)]
        refitted = scored.loc[scored["model"].isin(self._cross_validated), "scheme"]
        self._hardest = "external" if (refitted == "external").any() else "internal"
        tested = scored[scored["scheme"] == scored["model"].map(self.scheme_of)]
        self.models: list[str] = list(tested["model"].unique())
        self.lead = self.models[0]
        self.subject, self.scheme = self.about[self.lead].called, self.scheme_of(self.lead)
        self.site_scheme = self.site_scheme_of(self.lead)
        self.threshold = self.threshold_of(self.lead)
        self.several = len(self.sites()) > 1
        self.pooled = ", taken within each site and pooled" if self.several else ""
        self.drawn = self.models[:MOST_DRAWN_MODELS]
        self.named_sites: list[str] = []  # Those that the verdict names, once it is made.
        self.colours = model_colours(summary["model"])

    def scheme_of(self, model: str) -> str:
        """The hardest test that the model had."""
        return self._hardest if self.cross_validated(model) else "external"

    def cross_validated(self, model: str) -> bool:
        return model in self._cross_validated

    def left_out(self, model: str) -> bool:
        """Whether it was tested by leaving each site out of its training."""
        fits = self.rows("fits", model=model, scheme="external")
        return self.scheme_of(model) == "external" and not fits.empty

    def site_scheme_of(self, model: str) -> str:
        return "external" if self.scheme_of(model) == "external" else "internal_within"

    def is_score(self, model: str) -> bool:
        return not self.about[model].gives_risks

    def having(self, table: str) -> list[str]:
        """The models with rows in a table."""
        return [model for model in self.models if len(self.rows(table, model=model))]

    @property
    def counted_sites(self) -> str:
        noun = self.external.site or self.about[self.lead].site
        return counted(int(self.overall(self.leading)["sites"]), noun)

    def test_name(self, scheme: str) -> str:
        return self.external.name if scheme == "external" else scheme_name(scheme)

    @property
    def averaged(self) -> str:
        """The leading metric's mean over sites: 'mean AUC', but never 'mean mean'."""
        return f"mean {metric_name(self.leading).removeprefix('mean ')}"

    def say(self, name: str, **facts: Any) -> str:
        """A caption in the words of the outcome's family."""
        key = self._own(f"validate.{name}")
        return say(key, nouns=self.nouns, given=self.options.prevalence, **facts)

    def claim(self, key: str, /, **facts: Any) -> Claim:
        """One that the outcome's family may word in its own way."""
        return Claim(self._own(key), **facts)

    def _own(self, key: str) -> str:
        return in_words_of((self.outcome.family, *self.sections.WORDS), key)

    def where(self, site: str) -> dict:
        named = Claim("validate.site.at", site=site) if self.several else None
        return {"site": site, "where": named}

    def fewest(self, sites: pd.DataFrame) -> pd.Series:
        """The count that limits each site's precision: of its rarer outcome, or of its rows."""
        return sites["events"].clip(upper=controls_of(sites)) if "events" in sites else sites["n"]

    def sized(self, name: str, row: pd.Series) -> str:
        """A label in a forest plot, which `sizes` explains."""
        events = f"{row['events']:,}/" if "events" in row else ""
        return f"{name} ({events}{row['n']:,})"

    def sizes(self, by: str = "") -> str:
        return f"Labels give events{by}/rows." if "events" in self.sites() else "Labels give rows."

    def name_of(self, model: str) -> str:
        """For a table, where a comparator is named for what it is."""
        comparators = self.validation.comparators
        known = "clinical only" if "added_value" in self.tables else "entry only"
        for full in (full for full, comparator in comparators.items() if comparator == model):
            return f"{full}, {known}" if len(comparators) > 1 else known
        return model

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
        chosen, aim = self.about[model].threshold, "the best balanced accuracy"
        if isinstance(chosen, Target):
            aim = f"{given_percent(chosen.value)} {chosen.metric}"
        elif chosen is not None:
            kind = "cut-off" if self.is_score(model) else "risk threshold"
            shown = f"{chosen:.{6 if self.is_score(model) else 4}g}"
            return f"a {kind} of {'' if float(shown) == chosen else 'about '}{shown}"
        elif self.validation.from_summaries:
            return "no cut-off"
        elif not self.is_score(model):
            return f"the training {self.nouns.level} as the threshold"
        if not self.is_score(model):
            where = "in training" if self.cross_validated(model) else "at the other sites"
            return f"a threshold set {where} for {aim}"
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

    def sites(self, metric: str = "", model: str | None = None) -> pd.DataFrame:
        """One row a site, by its name. The leading metric is the default."""
        model, metric = model or self.lead, metric or self.leading
        found = self.rows("sites", model=model, scheme=self.site_scheme_of(model), metric=metric)
        return by_site_name(found).set_index("site")

    def parts(self, metric: str, model: str | None = None) -> pd.DataFrame:
        """The levels and steps of the loss split, by name."""
        return self.rows("losses", model=model or self.lead, metric=metric).set_index("part")

    def contrast(self, model: str, reference: str, metric: str) -> pd.Series:
        shared = self.scheme_of(model) == self.scheme_of(reference) == "external"
        found = self.rows("contrasts", model=model, reference=reference, metric=metric)
        found = found[found["scheme"] == ("external" if shared else "internal")]
        return found.iloc[0] if len(found) else _unknown(found, metric)

    def rows(self, name: str, **wanted: str) -> pd.DataFrame:
        """None, if there is no such table."""
        if name not in self.tables:
            return pd.DataFrame(columns=list(wanted))
        return matching(self.tables[name], **wanted)


def _unknown(table: pd.DataFrame, metric: str) -> pd.Series:
    return pd.Series(dict.fromkeys(table.columns, np.nan) | {"metric": metric, "sites": 0})
