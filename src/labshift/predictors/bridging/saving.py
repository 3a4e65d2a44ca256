"""A saved model that carries a lab's map."""

from collections.abc import Mapping

from scipy.special import expit, ndtri

from labshift.core.cohort import Cohort
from labshift.metrics.target import Target
from labshift.predictors.bridging.controls import control_lines, score_update
from labshift.predictors.bridging.parts import Adaptation, KnownControls, Line
from labshift.predictors.bridging.scales import Scales
from labshift.predictors.saved_model import SavedModel, Update


def with_lines(model: SavedModel, lines: Mapping[int, Line], how: Adaptation) -> SavedModel:
    markers = [
        marker.model_copy(update={"line": lines[column]}) if column in lines else marker
        for column, marker in enumerate(model.markers)
    ]
    return model.model_copy(update={"markers": markers, "adaptation": how})


def from_controls(
    model: SavedModel, known: KnownControls, local: Cohort, robustly: bool = False
) -> SavedModel:
    """Map the markers, and then the score. The threshold is left as it is."""
    lines = control_lines(Scales.of_saved(model), known.markers, local, robustly)
    mapped = with_lines(model, lines, Adaptation(method="controls", samples=len(local)))
    intercept, slope = score_update(known, mapped.first_log_odds(local))
    update = Update(intercept=intercept, slope=slope, samples=len(local), events=0)
    return mapped.model_copy(update={"recalibrations": [update]})


def threshold_of_controls(known: KnownControls, specificity: Target) -> float:
    """Training's own threshold allows for differences between labs, which the map removes."""
    return float(expit(known.log_odds.mean + ndtri(specificity.value) * known.log_odds.sd))
