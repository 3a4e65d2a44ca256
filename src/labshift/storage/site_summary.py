"""`site-summary.json`: all that leaves a site that cannot share its rows."""

import json
import math
from collections.abc import Collection
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, ValidationError, model_validator

from labshift.core.errors import InputError
from labshift.metrics.catalogue import BINARY_METRICS, METRICS, PROPORTIONS, proportions
from labshift.metrics.summary import RATES, SiteSummary
from labshift.pooling.paired import paired_metrics
from labshift.storage.envelope import checksum, unwrapped, wrapped
from labshift.storage.site_results import (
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
from labshift.storage.small_file import read_small

FORMAT = "labshift-site-summary"
FORMAT_VERSION = 2
FILE_NAME = "site-summary.json"
MOST_BYTES = 10 * 2**20
MOST_MODELS = 20

_REMEDY = "Ask the site to run labshift summarise again, and to send the file unchanged."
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

    def metrics(self, timed: bool) -> list[str]:
        """Those that suit it, with or without its calls."""
        suited = (METRICS if timed else BINARY_METRICS).values()
        return [m.name for m in suited if not (m.needs_risks and self.kind == "score")]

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
        score, results = self.kind == "score", self.results
        require(bool(self.digest) == (self.kind in ("formula", "saved")), "its digest is wrong")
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
    cases: Enough
    controls: Enough
    left_out: Count | None = None
    warnings: Annotated[
        list[Annotated[str, Field(pattern=r"^[a-z0-9_]{1,40}$")]], Field(max_length=50)
    ] = Field([])
    follow_up: Followed | None = None
    models: Annotated[list[SharedModel], Field(min_length=1, max_length=MOST_MODELS)]

    @property
    def timed(self) -> bool:
        return self.horizon is not None

    @model_validator(mode="after")
    def _hangs_together(self) -> Self:
        censored, first = self.rows - self.cases - self.controls, self.models[0]
        require(censored >= 0 if self.timed else not censored, "the counts do not add up")
        require(self.patients <= self.rows, "there are more patients than rows")
        require((self.follow_up is not None) == self.timed, "follow-up goes with a horizon")
        require(not (self.timed and self.judged_at), "a prevalence cannot go with a horizon")
        times = [point.time for point in self.follow_up.curve] if self.follow_up else []
        in_order = all(a < b for a, b in pairwise([*times, 3.001 * (self.horizon or 0)]))
        require(in_order, "the curve's times are out of order")
        require(len({m.name for m in self.models}) == len(self.models), "a model is there twice")
        scores = [model.kind == "score" for model in self.models]
        require(scores == sorted(scores), "scores come last")
        for model in self.models:
            self._check(model, first)
        return self

    def _check(self, model: SharedModel, first: SharedModel) -> None:
        results, suited = model.results, {*model.metrics(self.timed)}
        if self.version == 1:
            suited.discard("hazard_slope")
        require((results.rows, results.cases) == (self.rows, self.cases), "the counts differ")
        for part in (results, *model.subgroups.values()):
            expected = suited if part.has_calls else suited - {*PROPORTIONS}
            require(part.metrics.keys() == expected, f"{model.name} has the wrong metrics")
        groups = model.subgroups.keys()
        require(groups == first.subgroups.keys(), "the models' subgroups differ")
        require(self.subgroups_by or not groups, "the subgroups have no column")
        paired = compared(results.metrics, first.results.metrics, self.timed)
        expected = set() if model is first else {*paired}
        require(model.less_first.keys() == expected, f"{model.name} has the wrong differences")
        over_time = self.timed and model.kind != "score"
        parts = len(model.net_benefit), model.trend is not None
        require(parts == (2 * over_time, over_time), f"{model.name} does not suit the outcome")
        counted = results.has_calls and not self.timed
        require((model.two_by_two is not None) == counted, "the two-by-two table is out of place")
        if table := model.two_by_two:
            hits, misses, alarms, passes = table.model_dump().values()
            sent = (results.metrics[name].found for name in RATES)
            require(
                (hits + misses, alarms + passes) == (self.cases, self.controls)
                and all(
                    abs(one.estimate - rate) <= one.se / 10 + 1e-9
                    for one, rate in zip(sent, table.rates, strict=True)
                ),
                "the two-by-two table is wrong",
            )


def compared(one: Collection[str], other: Collection[str], timed: bool) -> list[str]:
    """The metrics in which two models with these metrics are compared."""
    return [name for name in paired_metrics(timed) if name in one and name in other]


def summary_text(summary: SiteFile) -> str:
    return _laid_out(wrapped(summary, FORMAT, summary.version)) + "\n"


def _laid_out(value: Any, indent: str = "\n") -> str:
    """Each metric, band and difference on a line of its own, for a person to read."""
    flat, inner = json.dumps(value, ensure_ascii=False), indent + "  "
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return "[" + ",".join(inner + _laid_out(item, inner) for item in value) + indent + "]"
    if isinstance(value, dict) and flat.count("{") > 1 + ("likelihood" in value):
        lines = (f"{inner}{_laid_out(k)}: {_laid_out(v, inner)}" for k, v in value.items())
        return "{" + ",".join(lines) + indent + "}"
    return flat


def first_fault(error: ValidationError) -> str:
    first = error.errors()[0]
    where = "".join(f"{str(part)[:40]}: " for part in first["loc"])
    return where + first["msg"].removeprefix("Value error, ")


def read_summary(path: Path) -> SiteFile:
    content = _content(path)
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise InputError(
            f"{path} is not a site summary. Give the {FILE_NAME} that summarise wrote."
        )
    version = content.get("format_version")
    if type(version) is not int or version < 1:
        raise InputError(f"{path} is damaged: it has no valid format_version. {_REMEDY}")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has a later format than version {FORMAT_VERSION}, which this labshift reads. "
            "Upgrade to a newer labshift to use it."
        )
    try:
        summary = SiteFile.model_validate(unwrapped(content) | {"version": version})
    except ValidationError as error:
        raise InputError(f"{path} is damaged ({first_fault(error)}). {_REMEDY}") from None
    if content.get("sha256") != checksum(summary):
        raise InputError(f"{path} is damaged or was edited: it fails its checksum. {_REMEDY}")
    return summary


def _content(path: Path) -> object:
    too_long = f"{path} is past the limit of {MOST_BYTES >> 20} MB for a site summary."
    data = read_small(path, MOST_BYTES, f"The summary {path}", too_long)
    try:
        return json.loads(data, object_pairs_hook=_once_each)
    except (ValueError, RecursionError):
        raise InputError(
            f"{path} is not a site summary, or is damaged: it is not plain JSON. Give the "
            f"{FILE_NAME} that labshift summarise wrote at each site."
        ) from None


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A key that came twice could show a reader one value, and give the pooling another."""
    require(len(found := dict(pairs)) == len(pairs), "a key comes twice")
    return found
