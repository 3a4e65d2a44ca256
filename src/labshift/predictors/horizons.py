"""A saved Cox model, restated for another horizon."""

import numpy as np

from labshift.core.errors import InputError
from labshift.predictors.applicability.learning import spread_of
from labshift.predictors.baseline_hazard import FEWEST_FOLLOWED, BaselineHazard, Grid
from labshift.predictors.formula import Formula
from labshift.predictors.saved_model import AT_PREVALENCE, CARRIED, SavedModel
from labshift.stats.log_hazard import log_hazard, risk_from


def horizon_of(model: Formula | SavedModel) -> float | None:
    """None for a model of a binary outcome."""
    if isinstance(model, Formula):
        return model.horizon
    return model.time.horizon if model.time else None


def at_horizon(model: Formula | SavedModel, horizon: float | None) -> Formula | SavedModel:
    """The baseline's shape carries the updates and the threshold to the new horizon."""
    if isinstance(model, Formula):
        if horizon and model.horizon and horizon != model.horizon:
            raise InputError(
                f"The formula '{model.name}' has a baseline only for time {model.horizon:g}, not "
                f"{horizon:g}. If that is the same time in another unit, write its horizon in the "
                "unit of the table."
            )
        return model
    timeline = model.time
    if timeline is None or horizon in (None, timeline.horizon):
        return model
    assert horizon is not None
    grid = _reaching(model, timeline, horizon)
    shift = grid.typical(horizon) - grid.typical(timeline.horizon)
    updates = [
        update.model_copy(update={"intercept": update.intercept - (update.slope - 1) * shift})
        for update in model.recalibrations
    ]
    threshold = model.threshold
    if 0 < threshold < 1:
        # Rounding must not lift an empty model's one risk over its threshold.
        threshold = float(risk_from(log_hazard(threshold) + shift + 1e-9 * (not model.weighted)))
    if (profile := model.profile) and (known := profile.log_odds):
        moved = spread_of(*np.add([known.quantiles, known.lowest, known.highest], shift))
        profile = profile.model_copy(update={"log_odds": moved})
    changes: dict[str, object] = {
        "recalibrations": updates,
        "threshold": threshold,
        "profile": profile,
    }
    if model.threshold_target == AT_PREVALENCE:
        changes["threshold_target"] = CARRIED
    return model.model_copy(
        update=changes | {"time": timeline.model_copy(update={"horizon": horizon})}
    )


def _reaching(model: SavedModel, timeline: BaselineHazard, horizon: float) -> Grid:
    grid = timeline.baseline
    if grid is None:
        raise InputError(
            f"The model '{model.name}' learned only the risk by {timeline.horizon:g}. Fit it again "
            f"with --horizon {horizon:g}, or fit a Cox model, such as lasso, which serves any."
        )
    if horizon > grid.end and f"{horizon:g}" != f"{grid.end:g}":  # The end as it is printed.
        raise InputError(
            f"--horizon {horizon:g} is past the model's follow-up. Its baseline ends at "
            f"{grid.end:g}, the last step at which {FEWEST_FOLLOWED} training patients were still "
            f"followed. Give a horizon up to that, in the unit of '{timeline.column}' in training."
        )
    if not grid.until(horizon).hazards[0, -1]:
        raise InputError(
            f"No training patient had the event by {horizon:g}, so the model cannot tell the risk "
            f"by then. Give a later --horizon, in the unit of '{timeline.column}' in training."
        )
    if len(grid.hazards) > 1 and any(update.slope != 1 for update in model.recalibrations):
        raise InputError(
            f"With competing events, a slope that was updated at {timeline.horizon:g} holds only "
            f"there. Recalibrate the model that fit wrote, with --horizon {horizon:g}."
        )
    return grid
