"""The Cox models of an event and of any competing one, trained together."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from labshift.core.arrays import Floats, Ints
from labshift.estimators.cox import HazardModel, NoEffects
from labshift.estimators.sklearn_adapter import routing
from labshift.outcomes.survival.outcome import TimeToEvent
from labshift.stats.baselines import Baselines
from labshift.stats.follow_up import COMPETING, EVENT

_FEWEST_FOR_A_BASELINE = 3
_FEWEST_COMPETING = 10


@dataclass(frozen=True, eq=False)
class CauseSpecificCox:
    """A Cox model for each cause, with their baselines and the horizon that they were asked for.

    Attributes:
        strata: After a stratified fit, the training sites that have baselines of their own.
    """

    causes: tuple[HazardModel, ...]
    baselines: Baselines
    horizon: float
    strata: Mapping[int, Baselines] = field(default_factory=dict)

    @classmethod
    def learn(
        cls,
        estimator: Any,
        design: Floats,
        outcome: TimeToEvent,
        metadata: dict[str, Any],
        sites: Ints | None = None,
    ) -> Self:
        """Fit the estimator to the event, and a copy of it to any competing one.

        With each row's code in `sites`, those that can keep a baseline of their own.
        """
        causes = [estimator]
        if outcome.competing.any():
            causes.append(_for_competing(estimator, design.shape[1], outcome.competing.sum()))
        for cause, model in zip((EVENT, COMPETING), causes, strict=False):
            with routing.routed(model, "fit", metadata) as asked:
                model.fit(design, outcome.for_estimator(cause), **asked)
        scores = np.array([model.predict(design) for model in causes])
        strata, efron = {}, estimator.ties == "efron"
        for code in np.unique(sites).tolist() if sites is not None else ():
            rows = sites == code
            site = outcome.take(rows)
            if site.cases().sum() >= _FEWEST_FOR_A_BASELINE and site.time.max() >= site.horizon:
                strata[code] = Baselines.learn(site.follow_up, scores[:, rows], efron)
        if len(np.unique(metadata.get("strata", ()))) > 1:
            baselines = Baselines.over_sites(outcome.follow_up, scores, metadata["strata"], efron)
        else:
            baselines = Baselines.learn(outcome.follow_up, scores, efron)
        return cls(tuple(causes), baselines, outcome.horizon, strata)

    @property
    def is_empty(self) -> bool:
        """Whether no marker has any weight."""
        return not any(model.coef_.any() for model in self.causes)

    def risk(
        self, design: Floats, horizon: float | None = None, site: Ints | None = None
    ) -> Floats:
        """`site` has training's codes. Without it, every row is from a new site."""
        scores = np.array([model.predict(design) for model in self.causes])
        risk = self.baselines.risk(scores, horizon or self.horizon)
        for code, baselines in self.strata.items() if site is not None else ():
            risk[site == code] = baselines.risk(scores[:, site == code], horizon or self.horizon)
        return risk


def _for_competing(estimator: Any, columns: int, events: int) -> HazardModel:
    """Too few events to estimate effects from give a competing cause its baseline alone."""
    factor = getattr(estimator, "penalty_factor", np.zeros(columns))
    unpenalised = 0 if factor is None else int((np.asarray(factor) == 0).sum())
    return clone(estimator) if events >= max(_FEWEST_COMPETING, 2 * unpenalised) else NoEffects()
