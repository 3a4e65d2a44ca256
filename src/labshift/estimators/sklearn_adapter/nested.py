"""The estimators inside an estimator, including those that a search will try."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator

_GRIDS = ("param_grid", "param_distributions", "search_spaces")


class Nested(NamedTuple):
    """An estimator, those around it from the outermost in, and the search that may try it."""

    part: Any
    around: tuple[Any, ...] = ()
    search: Any = None


def walk(estimator: Any, around: tuple[Any, ...] = (), search: Any = None) -> Iterator[Nested]:
    yield Nested(estimator, around, search)
    if isinstance(estimator, FrozenEstimator):  # Never refitted, and shared with its owner.
        return
    for name, setting in estimator.get_params(deep=False).items():
        for inner in estimators_in(setting):
            yield from walk(inner, (*around, estimator), estimator if name in _GRIDS else search)


def parts(estimator: Any, tried: bool = True) -> list[Any]:
    """An estimator and every estimator nested in it, with or without those `tried` by a search."""
    return [nested.part for nested in walk(estimator) if tried or nested.search is None]


def tried_settings(search: Any) -> Iterator[tuple[Any, str, Any]]:
    """Each listed value of a search's grid, after the estimator and the setting that it is for."""
    for grids in (getattr(search, name) for name in _GRIDS if hasattr(search, name)):
        known = {"": search.estimator, **search.estimator.get_params(deep=True)}
        for grid in [grids] if isinstance(grids, Mapping) else grids:
            for key, values in grid.items():
                place, _, setting = key.rpartition("__")
                for owner in estimators_in(grid.get(place, known.get(place))):
                    # A distribution stands for its own draws.
                    for value in [values] if hasattr(values, "rvs") else values:
                        yield owner, setting, value


def estimators_in(value: Any) -> Iterator[Any]:
    if isinstance(value, BaseEstimator):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from estimators_in(item)
