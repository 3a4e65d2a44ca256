"""A study as plain text and numbers: all that its report needs, and nothing that can be run."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from labshift.simulation.factorial import Level, plain_level, plain_levels
from labshift.simulation.fitted import gives_probabilities
from labshift.simulation.replicate import is_study_vectorised
from labshift.simulation.study import Study
from labshift.training.recipe import Recipe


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
    usual = Recipe(recipe.name, recipe.estimator).describe_preparation()
    extra = [sentence for sentence in recipe.describe_preparation() if sentence not in usual]
    return " ".join([recipe.describe_model(), *extra])
