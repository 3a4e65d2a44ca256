"""A linear model's coefficients, as `coefficients.csv` holds them."""

import numpy as np
import pandas as pd

from labshift.predictors.saved_model import CategoricalMarker, SavedModel
from labshift.preprocessing.terms.saved_term import Weights
from labshift.preprocessing.transform import written

INTERCEPT = "(intercept)"


def coefficient_table(model: SavedModel) -> pd.DataFrame:
    rows: list[tuple[str, str, Weights, str]] = [(INTERCEPT, "", model.intercept, "")]
    for marker in model.markers:
        if not np.any(marker.weights):
            continue
        if isinstance(marker, CategoricalMarker):
            rows += [(marker.name, part.label, part.coefficient, "") for part in marker.categories]
        else:
            scale = written(model.transform, marker.zero_as) if marker.transformed else ""
            rows.append((marker.name, "", marker.coefficient, scale))
    rows += [(part.name, "", part.coefficient, "") for term in model.terms for part in term.columns]
    causes = ["coefficient", "competing_coefficient"][: np.size(model.intercept)]
    cells = [(name, label, *np.ravel(weights), scale) for name, label, weights, scale in rows]
    return pd.DataFrame(cells, columns=["marker", "category", *causes, "transform"])
