"""How the odds or the hazard change along each marker that a term shapes."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

import numpy as np
import pandas as pd
from scipy.special import logit

from labshift.core.arrays import Floats
from labshift.core.cohort import Cohort, has_three_values
from labshift.preprocessing.preparation import Preparation
from labshift.training.inference import Contrasts, Inference
from labshift.training.regression.contrasts import design_of, typical_patient
from labshift.training.regression.tables import exponentiated
from labshift.training.trained import Trained

_POINTS, _MOST_PANELS, _MOST_LINES = 81, 12, 6
_ROWS_BEYOND = 10
_SUREST = 1e-12


def effect_curves(
    trained: Trained, cohort: Cohort, inference: Inference | None
) -> pd.DataFrame | None:
    """Ratios against the typical patient."""
    preparation = trained.preparation
    if not preparation.expansion.terms:
        return None
    adjusted = preparation.adjusted(cohort, same_sites=True)
    typical = typical_patient(preparation, adjusted)
    design = partial(design_of, preparation, adjusted)

    def score(columns: Floats) -> Floats:
        if trained.column_effects() is None:
            return logit(trained.estimator.predict_proba(columns)[:, 1].clip(_SUREST, 1 - _SUREST))
        return columns @ np.ravel(trained.estimator.coef_)

    curves, base = [], design(typical[None])
    for column, partner in islice(_panels(preparation, adjusted), _MOST_PANELS):
        seen = adjusted.markers[:, column]
        tail = min(max(0.01, _ROWS_BEYOND / (~np.isnan(seen)).sum()), 0.25)
        low, high = np.nanquantile(seen, [tail, 1 - tail])
        values = np.linspace(low, high, _POINTS)
        for given, level in _lines(adjusted, partner):
            markers = np.tile(typical, (_POINTS, 1))
            markers[:, column] = values
            if partner is not None:
                markers[:, partner] = level
            columns, unknown = design(markers), np.full(_POINTS, np.nan)
            found = Contrasts(score(columns) - score(base), unknown, unknown)
            if inference:
                found = inference.contrasts(np.pad(columns - base, ((0, 0), (1, 0))))
            by = "" if partner is None else cohort.names[partner]
            labels = {"marker": cohort.names[column], "value": values, "by": by, "given": given}
            curves.append(pd.DataFrame(labels).join(exponentiated(found)))
    return pd.concat(curves, ignore_index=True) if curves else None


def _panels(preparation: Preparation, cohort: Cohort) -> Iterator[tuple[int, int | None]]:
    """Each marker that has a scale, with each marker that shares a term with it."""
    scaled = cohort.numeric & has_three_values(cohort.markers)
    for name in preparation.expansion.markers:
        if scaled[column := cohort.names.index(name)]:
            partners = preparation.expansion.partners(name)
            others: list[int | None] = [*map(cohort.names.index, partners)]
            yield from ((column, other) for other in others or [None])


def _lines(cohort: Cohort, partner: int | None) -> list[tuple[str, float]]:
    """A partner's commonest categories, its two values, or its quartiles."""
    if partner is None:
        return [("", np.nan)]
    seen = cohort.markers[~np.isnan(cohort.markers[:, partner]), partner]
    values, counts = np.unique(seen, return_counts=True)
    if labels := cohort.levels.get(cohort.names[partner]):
        commonest = np.sort(values[np.argsort(-counts, kind="stable")[:_MOST_LINES]])
        return [(labels[int(code)], code) for code in commonest]
    if len(values) > 2:
        values = np.unique([float(f"{q:.3g}") for q in np.quantile(seen, [0.25, 0.5, 0.75])])
    return [(f"{value:g}", value) for value in values]
