"""The grid that the runner runs, and its levels as plain values."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import pandas as pd

from labshift.metrics.catalogue import METRICS
from labshift.populations.population import Population
from labshift.simulation.kind import Evaluation, Kind
from labshift.simulation.schemes import measures_of, scheme_metric
from labshift.training.recipe import Recipe

Level = bool | int | float | str


@dataclass(frozen=True)
class Group:
    """Scenarios, by position, that differ only at the new lab and so share their fits."""

    key: str
    positions: tuple[int, ...]


@dataclass(eq=False)
class Factorial:
    """Every combination of some factors, with the models to fit and how to score them."""

    kind: Kind
    factors: dict[str, list[Any]]
    scenarios: tuple[Population, ...]
    recipes: tuple[Recipe, ...]
    evaluation: Evaluation

    @property
    def metrics(self) -> tuple[str, ...]:
        """The study's metrics, followed by those that judge each validation scheme."""
        wanted = self.evaluation.metrics
        judging = [
            scheme_metric(scheme, metric, measure)
            for scheme in self.evaluation.schemes
            for metric in wanted
            if metric in METRICS
            for measure in measures_of(scheme)
        ]
        return (*wanted, *judging)

    @cached_property
    def groups(self) -> tuple[Group, ...]:
        positions: dict[str, list[int]] = {}
        for position, scenario in enumerate(self.scenarios):
            positions.setdefault(scenario.training_key(), []).append(position)
        return tuple(Group(key, tuple(places)) for key, places in positions.items())


def scenario_table(study: Factorial) -> pd.DataFrame:
    """The grid, with the best mean accuracy that each scenario allows, where that is known."""
    limits = [study.kind.bayes_limit(scenario) for scenario in study.scenarios]
    frame = pd.DataFrame({"scenario": range(1, len(limits) + 1), "bayes_limit": limits})
    return with_factors(frame, study.factors)


def with_factors(frame: pd.DataFrame, factors: Mapping[str, Sequence[Any]]) -> pd.DataFrame:
    """The frame with each factor's level, in front, for the number in its `scenario` column."""
    grid = pd.DataFrame(product(*map(plain_levels, factors.values())), columns=list(factors))
    levels = grid.iloc[frame["scenario"] - 1].set_axis(frame.index)
    rest = [name for name in frame.columns if name not in (*factors, "scenario")]
    return pd.concat([levels, frame[[*rest, "scenario"]]], axis=1)


def plain_levels(levels: Sequence[Any]) -> list[Level]:
    """Levels of one type, which JSON, CSV and Parquet all keep as they are."""
    plain = [plain_level(level) for level in levels]
    kinds = {type(level) for level in plain}
    if kinds == {int, float}:
        return [float(level) for level in plain]
    if len(kinds) > 1:
        plain = [str(level) for level in plain]
    if len(set(plain)) < len(plain):
        return [f"{level} ({place})" for place, level in enumerate(plain, start=1)]
    return plain


def plain_level(value: Any) -> Level:
    if isinstance(value, bool | int | str) or (isinstance(value, float) and math.isfinite(value)):
        return value
    text = getattr(value, "__name__", None) or " ".join(str(value).split())
    return type(value).__name__ if " at 0x" in text else text[:60]
