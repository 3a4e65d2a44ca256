"""All that leaves a site that cannot share its rows, and what each family adds to it."""

import math
from abc import abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from labshift.core.capability import Capability, HasFamily
from labshift.core.cohort import Cohort
from labshift.core.finding import Finding
from labshift.evaluation.sharing.results import (
    MOST_ROWS,
    Amount,
    Condition,
    Count,
    Difference,
    Enough,
    Followed,
    Name,
    Number,
    Part,
    Results,
    RiskBand,
    TwoByTwo,
    require,
)
from labshift.metrics.catalogue import PROPORTIONS, proportions
from labshift.metrics.scoring import Scoring
from labshift.metrics.sharing.rounding import rounded
from labshift.metrics.summary import SiteSummary
from labshift.predictors.about import GIVEN_RISK_THRESHOLD, KINDS

FORMAT_VERSION = 2
MOST_MODELS = 20
SCHEME = "external"

_Inside = Annotated[float, Field(gt=0, lt=1)]
_Refit = Literal["intercept", "slope", "coefficients"]


class SharedModel(Part):
    """One predictor at the site.

    Attributes:
        digest: Of a formula's or a saved model's content.
        threshold: A score may have none, and then has no calls.
        threshold_chosen: It is no mere default.
        less_first: Each metric's paired difference from that of the first model.
        refitting: The change in each metric from a refit that is cross-validated at the site.
        trend: The score, information and variance for a change in the slope over time.
    """

    name: Name
    kind: Literal["formula", "saved", "risk", "score"]
    digest: Annotated[str, Field(pattern=r"^([0-9a-f]{64})?$")] = ""
    threshold: float | None = None
    threshold_chosen: bool = False
    two_by_two: TwoByTwo | None = None
    results: Results
    bands: Annotated[list[RiskBand], Field(min_length=1, max_length=50)]
    less_first: dict[str, Difference] = Field({})
    refitting: dict[_Refit, dict[Literal["log_loss", "brier", "auc"], Difference]] = Field({})
    net_benefit: dict[Literal["net_benefit", "over_treat_all"], Difference] = Field({})
    trend: tuple[Number, Amount, Amount] | None = Field(None, strict=False)
    subgroups: Annotated[dict[Name, Results], Field(max_length=100)] = Field({})

    @property
    def gives_risks(self) -> bool:
        return KINDS[self.kind].gives_risks

    def summary(self, judged_at: float | None) -> SiteSummary:
        """The shares of right calls are sent rounded, but a two-by-two table gives them exactly."""
        site = self.results.summary(judged_at)
        if self.two_by_two is None:
            return site
        exact = proportions(*np.array([*self.two_by_two.rates, judged_at or site.prevalence]))
        shares = {
            name: site.estimates[name]._replace(estimate=float(exact[name])) for name in exact
        }
        return replace(site, estimates={**site.estimates, **shares})

    @model_validator(mode="after")
    def _hangs_together(self) -> Self:
        score, results = not self.gives_risks, self.results
        require(bool(self.digest) == KINDS[self.kind].has_markers, "its digest is wrong")
        require(score or 0 < (self.threshold or 0) < 1, "its threshold is no risk")
        require(results.has_calls == (self.threshold is not None), "its calls lack a threshold")
        require(
            all((band.above is None) == score for band in self.bands), "its bands do not suit it"
        )
        ordered = all((a.up_to or 0) <= (b.above or 0) for a, b in pairwise(self.bands))
        cases, controls = map(sum, zip(*((b.cases, b.controls) for b in self.bands), strict=True))
        gaps = cases / results.rows - results.prevalence, (cases + controls) / results.rows - 1
        slack = 0.01 + math.sqrt(len(self.bands) / results.size) / 4  # For the rounding.
        matched = cases and controls and max(map(abs, gaps)) <= slack
        require(ordered and matched, "its bands do not add up to its rows")
        require(sum(g.rows for g in self.subgroups.values()) <= results.rows, "subgroups too large")
        require(not (score and (self.refitting or self.net_benefit or self.trend)), "it is a score")
        return self


class SiteFile(Part):
    """A site's counts, and each model's results there.

    Attributes:
        version: That of the format, on which the meaning of some metrics depends.
        inferred: `patients` counts groups of rows that were only found to be alike.
        where: The parts of `--where`, but for any that only cuts the site from a larger table.
        effective_rows: With sampling weights, Kish's size. Counts of rows are then the sample's,
            and all else is weighted.
        stands_for: The rounded sum of those weights.
        left_out: Rows that could not be used. None stands for 1 to 4.
        same_time_unit: The site vouched for the unit of its times.
        cox_weighted: Censoring was found to depend on risk, so a Cox model gave the weights.
        judged_at: The `--prevalence`, if any.
        warnings: The codes of the urgent findings at the site.
    """

    version: int = Field(default=FORMAT_VERSION, exclude=True)
    site: Name
    outcome: Name
    negative: Name
    positive: Name
    horizon: Annotated[float, Field(ge=1e-9, le=1e9)] | None = None
    same_time_unit: bool = False
    cox_weighted: bool = False
    judged_at: _Inside | None = None
    subgroups_by: Name | None = None
    where: Annotated[list[Condition], Field(max_length=100)] = Field([])
    rows: Enough
    patients: Enough
    inferred: bool = False
    effective_rows: Annotated[float, Field(ge=1, le=MOST_ROWS)] | None = None
    stands_for: Annotated[float, Field(gt=0, le=1e15)] | None = None
    cases: Enough
    controls: Enough
    left_out: Count | None = None
    warnings: Annotated[
        list[Annotated[str, Field(pattern=r"^[a-z0-9_]{1,40}$")]], Field(max_length=50)
    ] = Field([])
    follow_up: Followed | None = None
    models: Annotated[list[SharedModel], Field(min_length=1, max_length=MOST_MODELS)]

    @property
    def family(self) -> str:
        """The format has no key for it."""
        return "binary" if self.horizon is None else "survival"

    @property
    def unknown(self) -> int:
        """The rows that are neither cases nor controls."""
        return self.rows - self.cases - self.controls

    def metrics(self, model: SharedModel) -> list[str]:
        """Those that suit a model, with or without its calls."""
        suited = Scoring.of(self).metrics.values()
        return [metric.name for metric in suited if model.gives_risks or not metric.needs_risks]

    def chose_threshold(self, model: SharedModel) -> bool:
        """Version 1 did not say, and nothing tells a saved model's default apart."""
        if self.version > 1:
            return model.threshold_chosen
        return model.kind != "saved" and model.threshold not in (None, GIVEN_RISK_THRESHOLD)

    @model_validator(mode="after")
    def _hangs_together(self) -> Self:
        require(self.patients <= self.rows, "there are more patients than rows")
        require(len({m.name for m in self.models}) == len(self.models), "a model is there twice")
        scores = [not model.gives_risks for model in self.models]
        require(scores == sorted(scores), "scores come last")
        for model in self.models:
            self._check(model, self.models[0])
        Sharing.of(self).check(self)
        return self

    def _check(self, model: SharedModel, first: SharedModel) -> None:
        results, suited = model.results, {*self.metrics(model)}
        if self.version == 1:
            suited.discard("hazard_slope")
        require((results.rows, results.cases) == (self.rows, self.cases), "the counts differ")
        for part in (results, *model.subgroups.values()):
            expected = suited if part.has_calls else suited - {*PROPORTIONS}
            require(part.metrics.keys() == expected, f"{model.name} has the wrong metrics")
            require(self.effective_rows or part.size <= 1.01 * part.rows, "a size exceeds the rows")
        groups = model.subgroups.keys()
        require(groups == first.subgroups.keys(), "the models' subgroups differ")
        require(self.subgroups_by or not groups, "the subgroups have no column")
        paired = compared(results.metrics, first.results.metrics, self)
        expected = set() if model is first else {*paired}
        require(model.less_first.keys() == expected, f"{model.name} has the wrong differences")


Seen = Mapping[str, Sequence[SharedModel]]
"""Each model by its name, as every site saw it."""


class Sharing(Capability):
    """What a family adds to a summary: made at the site, checked in the file, and pooled.

    Attributes:
        counts_note: For the site's page: a clause on what follows from the counts.
        table_note: Sentences on the two-by-two table.
        bands_note: A sentence on the counts in the bands.
        few_advice: Sentences for a site that has too few of a class.
    """

    FILE, NAME = "sharing", "A site summary"

    counts_note: ClassVar[str] = ""
    table_note: ClassVar[tuple[str, ...]] = ()
    bands_note: ClassVar[str] = ""
    few_advice: ClassVar[tuple[str, ...]] = ()

    def site_parts(self, cohort: Cohort, site: Any) -> dict[str, Any]:
        """The family's own fields of a `SiteFile`, from the first model's sample."""
        return {}

    @abstractmethod
    def model_parts(
        self, site: Any, threshold: float, gives_risks: bool, prevalence: float | None
    ) -> dict[str, Any]:
        """Its own fields of a `SharedModel` that has a threshold, from that model's sample."""

    def rounded(self, site: SiteSummary) -> SiteSummary:
        return rounded(site)

    def leaving(self, site: SiteFile) -> Iterable[str]:
        """An account of those fields, for the site's page."""
        return ()

    @abstractmethod
    def check(self, site: SiteFile) -> None:
        """Raise `ValueError` unless it has just this family's fields, and they hang together."""

    def comparable(self, sites: Sequence[SiteFile], same_unit: bool) -> Sequence[SiteFile]:
        """Summaries of any version, under the names that their numbers have today.

        Raises `InputError` if their units seem to differ, unless the user vouches for them.
        """
        return sites

    def classes(self, site: SiteFile) -> dict[str, int]:
        """The rows of each kind of outcome, for the flow of patients."""
        return {"Cases": site.cases, "Controls": site.controls}

    def counts(self, site: SiteFile, model: SharedModel) -> dict[str, Any]:
        """What stands beside a site's estimates, as `Scoring.counts` gives it from rows."""
        return {"n": site.rows, "events": site.cases}

    @abstractmethod
    def tables(self, sites: Sequence[SiteFile], models: Seen) -> dict[str, pd.DataFrame]:
        """Those that are pooled from the family's own fields."""

    def methods(self, sites: Sequence[SiteFile]) -> Iterable[str]:
        return ()

    def findings(self, sites: Sequence[SiteFile]) -> Iterable[Finding]:
        return ()


def compared(one: Collection[str], other: Collection[str], owner: HasFamily) -> list[str]:
    """The metrics in which two models with these metrics are compared."""
    return [name for name in Scoring.of(owner).paired if name in one and name in other]
