"""Summaries that grow as rows arrive, so that memory does not grow with the replications."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from labshift.simulation.factorial import Factorial
from labshift.simulation.monte_carlo import RunningMean, root_of_mean
from labshift.simulation.rows import Replications, stored_name

_MOST_REASONS = 20


class Tally:
    """One group's running means, paired differences from the first model, and failures."""

    def __init__(self, study: Factorial, group: int) -> None:
        self._positions = np.array(study.groups[group].positions)
        self._metrics = np.array(study.metrics)
        self._models = np.array([recipe.name for recipe in study.recipes])
        self._roots = np.array([stored_name(metric) != metric for metric in study.metrics])
        shape = (len(self._metrics), len(self._positions), len(self._models))
        self._values = RunningMean(shape)
        self._differences = RunningMean((*shape[:2], shape[2] - 1))
        self._failures = np.zeros(shape[1:], dtype=np.int64)
        self._not_converged = np.zeros(shape[2], dtype=np.int64)
        self._reasons: dict[tuple[int, int], Counter[str]] = {}

    def add(self, rows: Replications) -> None:
        """Take the next replications in order."""
        self._values.add(rows.values)
        with np.errstate(invalid="ignore"):
            self._differences.add(rows.values[:, :, 1:] - rows.values[:, :, :1])
        self._not_converged += (~rows.converged).sum(axis=1)
        for (place, model, _), reason in sorted(rows.failures.items()):
            self._failures[place, model] += 1
            reasons = self._reasons.setdefault((place, model), Counter())
            has_room = reason in reasons or len(reasons) < _MOST_REASONS
            reasons[reason if has_room else "Other reasons"] += 1

    def summary(self) -> pd.DataFrame:
        means = self._values.result()
        estimate, mcse, sd = means.estimate, means.mcse, means.sd
        roots = self._roots
        estimate[roots], mcse[roots] = root_of_mean(estimate[roots], mcse[roots])
        sd[roots] = np.nan
        return self._frame(
            model=self._models,
            metric=self._metrics[:, None, None],
            estimate=estimate,
            mcse=mcse,
            sd=sd,
            replications=means.count.astype(np.int64),
            failures=self._failures,
            not_converged=self._not_converged,
        )

    def contrasts(self) -> pd.DataFrame:
        means = self._differences.result()
        half = stdtrit(means.count - 1, 0.975) * means.mcse
        frame = self._frame(
            model=self._models[1:],
            reference=self._models[:1],
            metric=self._metrics[:, None, None],
            estimate=means.estimate,
            mcse=means.mcse,
            lower=means.estimate - half,
            upper=means.estimate + half,
            replications=means.count.astype(np.int64),
        )
        return frame[~frame["metric"].isin(self._metrics[self._roots])]

    def failures(self) -> pd.DataFrame:
        rows = [
            (self._positions[place] + 1, str(self._models[model]), reason, count)
            for (place, model), reasons in sorted(self._reasons.items())
            for reason, count in sorted(reasons.items())
        ]
        frame = pd.DataFrame(rows, columns=["scenario", "model", "reason", "count"])
        return frame.astype({"scenario": np.int64, "count": np.int64})

    def _frame(self, **columns: Any) -> pd.DataFrame:
        """Arrays that broadcast to (metric, scenario, model), in order of scenario and model."""
        columns = {"scenario": self._positions[:, None] + 1} | columns
        spread = np.broadcast_arrays(*columns.values())
        flat = (np.moveaxis(array, 0, -1).ravel() for array in spread)
        return pd.DataFrame(dict(zip(columns, flat, strict=True)))
