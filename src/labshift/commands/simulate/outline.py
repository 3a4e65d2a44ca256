"""A study as plain text and numbers: all that its report needs, and nothing that can be run.

So reading a finished study from its folder imports and runs nothing.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from labshift.core.errors import InputError
from labshift.simulation.factorial import Level, plain_level, plain_levels, with_factors
from labshift.simulation.fitted import gives_probabilities
from labshift.simulation.replicate import is_study_vectorised
from labshift.simulation.schemes import SCHEMES
from labshift.simulation.study import Study
from labshift.storage.run_record import RECORD, read_record
from labshift.training.recipe import Recipe, describe_preparation

_BY_SCENARIO = {
    "summary": ("model", "metric", "estimate", "mcse", "replications", "failures", "not_converged"),
    "contrasts": ("model", "metric", "estimate", "mcse", "lower", "upper"),
    "scenarios": ("bayes_limit",),
    "failures": ("model", "reason", "count"),
}
_OF_THESIS = ("printed", "network_weights", "protocol")
# Read as text first, since the parser of older pandas may miss a float's last digit.
_EXACT = ("estimate", "mcse", "sd", "lower", "upper", "bayes_limit", "value", "weight")
_TEXT = dict.fromkeys(("model", "reference", "metric", "reason"), str)


@dataclass(frozen=True)
class Described:
    """`better` is 1 if more is better, −1 if less is, and 0 if neither."""

    definition: str
    per_cent: bool
    better: int


@dataclass(frozen=True)
class Outline:
    """`settings` are those held fixed. Models `without_risks` give no probabilities."""

    title: str
    aim: str
    story: str
    factors: dict[str, list[Level]]
    settings: dict[str, Level]
    meanings: dict[str, str]
    models: dict[str, str]
    without_risks: list[str]
    metrics: dict[str, Described]
    schemes: list[str]
    scoring: str
    threshold: float
    training_sets: int

    @property
    def lead(self) -> str:
        """The metric that the verdict is about."""
        return next(iter(self.metrics))

    @property
    def leading(self) -> Described:
        return self.metrics[self.lead]

    @property
    def reference(self) -> str:
        return next(iter(self.models))

    @property
    def scenarios(self) -> int:
        return math.prod(len(levels) for levels in self.factors.values())


@dataclass(frozen=True, eq=False)
class Results:
    """A finished run. Its tables are summary, contrasts, scenarios, failures and any others."""

    outline: Outline
    replications: int
    target_mcse: float | None
    tables: Mapping[str, pd.DataFrame]

    def wide(self, metric: str, column: str = "estimate", table: str = "summary") -> pd.DataFrame:
        """One column of a table for one metric, with a row a scenario and a column a model."""
        models = pd.Index(list(self.outline.models)[table == "contrasts" :])
        values = np.full((len(self.grid), len(models)), np.nan)
        if (rows := self._by_metric[table].get(metric)) is not None:
            places = rows["scenario"].to_numpy() - 1, models.get_indexer(pd.Index(rows["model"]))
            values[places] = rows[column]
        return pd.DataFrame(values, self.grid.index, models)

    @cached_property
    def _by_metric(self) -> dict[str, dict[Any, pd.DataFrame]]:
        names = ("summary", "contrasts")
        return {name: dict(iter(self.tables[name].groupby("metric"))) for name in names}

    @cached_property
    def grid(self) -> pd.DataFrame:
        """Each scenario's factors and Bayes limit, indexed as `wide` is."""
        return self.tables["scenarios"].set_index("scenario")


def outline(study: Study) -> Outline:
    described = [item for item in fields(study.kind.scenario) if "meaning" in item.metadata]
    defaults = {item.name: item.default for item in described}
    settings = {name: value for name, value in defaults.items() if name in study.kind.stated} | {
        name: value
        for name, value in study.fixed.items()
        if name not in defaults or value != defaults[name]
    }
    measures = [study.kind.metrics[name] for name in study.evaluation.metrics]
    return Outline(
        title=study.title,
        aim=" ".join(study.aim.split()),
        story=study.kind.story(study.scenarios),
        factors={name: plain_levels(levels) for name, levels in study.factors.items()},
        settings={
            name: plain_level(v) for name, v in settings.items() if name not in study.factors
        },
        meanings={item.name: item.metadata["meaning"] for item in described},
        models={recipe.name: _describe(recipe) for recipe in study.recipes},
        without_risks=[r.name for r in study.recipes if not gives_probabilities(r.estimator)],
        metrics={m.name: Described(m.meaning, m.per_cent, m.better) for m in measures},
        schemes=list(study.evaluation.schemes),
        scoring=_scoring(study),
        threshold=study.evaluation.threshold,
        training_sets=len(study.groups),
    )


def _scoring(study: Study) -> str:
    if is_study_vectorised(study):
        return (
            "Every model is a linear rule, and was scored exactly by its closed-form mean over "
            "all new labs, so no patients or labs were sampled for validation."
        )
    return study.kind.evaluation_story(study.evaluation)


def _describe(recipe: Recipe) -> str:
    """The model's sentence, and those of any preparation beyond the usual."""
    usual = describe_preparation([Recipe(recipe.name, recipe.estimator)])
    extra = [sentence for sentence in describe_preparation([recipe]) if sentence not in usual]
    return " ".join([recipe.describe_model(), *extra])


def read_saved_study(folder: Path) -> tuple[dict[str, Any], Results]:
    record = read_record(folder)
    if record is None:
        raise InputError(f"{folder} holds no labshift run: it has no {RECORD} that labshift wrote.")
    if record.get("command") != "simulate":
        raise InputError(
            f"{folder} holds a run of `{record.get('command')}`. Only a study of `simulate` can be "
            "redrawn from its folder; run that command again instead."
        )
    remedy = f"Run the study again with --out {folder}, which keeps its stored replications."
    if not record.get("complete"):
        raise InputError(f"The study in {folder} is not finished. {remedy}")
    try:
        return record, _results(folder, record)
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(
            f"A table or {RECORD} in {folder} is missing or altered. {remedy}"
        ) from error


def _results(folder: Path, record: dict[str, Any]) -> Results:
    outline = TypeAdapter(Outline).validate_python(record["study"])
    # Metrics name exported files, so a folder from elsewhere must not make paths of them.
    named = outline.metrics and all(name.isidentifier() for name in outline.metrics)
    signed = record["versions"]["labshift"] and record.keys() >= {"identity", "seed"}
    if not (named and signed and set(outline.schemes) <= set(SCHEMES)):
        raise ValueError("labshift did not write this record")
    tables = {name: _read(folder, name) for name in _BY_SCENARIO}
    for name, columns in _BY_SCENARIO.items():
        if not set(columns) <= set(tables[name]):
            raise ValueError(f"{name}.csv lacks a column")
    cells = tables["summary"].groupby(["scenario", "model"]).size()
    whole = len(cells) == outline.scenarios * len(outline.models) and cells.nunique() == 1
    known = all(
        set(tables[name]["model"]) <= set(outline.models) for name in ("summary", "contrasts")
    )
    if not (whole and known) or len(tables["scenarios"]) != outline.scenarios:
        raise ValueError("a table lacks rows, or has others")
    tables["scenarios"] = tables["scenarios"].sort_values("scenario", ignore_index=True)
    tables = {name: with_factors(frame, outline.factors) for name, frame in tables.items()}
    tables |= {name: _read(folder, name) for name in _OF_THESIS if f"{name}.csv" in record["files"]}
    return Results(outline, int(record["replications"]), record["extent"]["target_mcse"], tables)


def _read(folder: Path, name: str) -> pd.DataFrame:
    kinds = _TEXT | dict.fromkeys(_EXACT, object) | {"scenario": "int64"}
    frame = pd.read_csv(folder / f"{name}.csv", dtype=kinds, keep_default_na=False, na_values=[""])
    return frame.astype({column: float for column in _EXACT if column in frame})
