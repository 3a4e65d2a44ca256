"""The types of what the public functions take, apart from tables."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from labshift.commands.result import Result
from labshift.predictors.formula import Formula
from labshift.predictors.saved_model import SavedModel


class Estimator(Protocol):
    """Any scikit-learn estimator or pipeline."""

    def get_params(self, deep: bool = True) -> dict[str, Any]: ...


class DaskClient(Protocol):
    def scheduler_info(self) -> Any: ...


Names = str | Sequence[str]
Labels = str | float | Sequence[str | float]
Codes = Labels | Mapping[str, Labels]
"""Codes for a missing value, for all columns or by column."""
Model = str | Path | Estimator | Result | SavedModel | Formula
"""A model's name or file, an estimator, or the result of `fit` or `recalibrate`."""
Models = Model | Sequence[Model] | Mapping[str, Model]
Client = str | DaskClient
