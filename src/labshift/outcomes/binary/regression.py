"""A model of cases and controls gives log odds."""

from labshift.predictors.saved_model import SavedModel
from labshift.reporting.regression import Explaining, Explanation


class BinaryExplaining(Explaining):
    def explain(self, model: SavedModel) -> Explanation:
        return Explanation()
