"""Make a recalibrated model's profile that of the lab which gave the samples."""

import numpy as np

from labshift.core.arrays import Floats
from labshift.core.cohort import Cohort
from labshift.predictors.applicability.inputs import Column, ModelInputs, present
from labshift.predictors.applicability.learning import limits, rounded, spread_of
from labshift.predictors.applicability.profile import SHARES, MarkerProfile, Spread
from labshift.predictors.applicability.rows import odd_rows
from labshift.predictors.applicability.shifts import FEWEST_TO_JUDGE, other_width, shift_of
from labshift.predictors.applicability.sites import are_proportions, is_recoded
from labshift.predictors.applicability.swapped_codes import departure
from labshift.predictors.saved_model import CategoricalMarker, SavedModel

_MANY_ODD = 0.25
_ROOM = 4


def adapted(model: SavedModel, local: Cohort) -> SavedModel:
    """Markers that the lab reads differently are from now on expected as the lab reads them."""
    if (profile := model.profile) is None:
        return model
    inputs = ModelInputs(model, local.select(model.names))
    columns, odd = list(inputs.columns(profile)), odd_rows(inputs, profile).by_marker
    changes = {"mean_count": None} if are_proportions(columns) else {}
    moved = {
        column.name
        for column in columns
        if shift_of(column.values, column.known.spread)
        or other_width(inputs, column)
        or (column.known.spread and np.mean(odd.get(column.name, 0)) >= _MANY_ODD)
    }
    markers, fills = {}, {}
    for column in columns:
        known, seen = column.known, present(column.values)
        if isinstance(column.marker, CategoricalMarker):
            if is_recoded(column, local.levels[column.name]):
                continue
        elif known.codes:
            known = _recoded(column, known.codes)
        elif known.spread and len(seen) >= FEWEST_TO_JUDGE:
            spread = known.spread
            if column.name in moved:
                known, spread = _moved(known, spread, seen)
                fills[column.name] = spread.quantiles[2]
            if moved:  # Where one marker has shifted, few samples may hide that others have.
                known = _with_room(known, seen, len(columns))
            known = known.model_copy(update={"spread": _widened(spread, seen)})
        if (share := departure(column)) and share.swapped:
            known = known.model_copy(update={"share": None})
        markers[column.name] = known.model_copy(update=changes)
    log_odds = profile.log_odds and _widened(profile.log_odds, inputs.log_odds)
    profile = profile.model_copy(update={"markers": markers, "log_odds": log_odds})
    # The update makes up for the lab's shift, so it would overcorrect what training filled in.
    refilled = [
        marker.model_copy(update={"fill": fills[marker.name], "guess": None})
        if marker.name in fills
        else marker
        for marker in model.markers
    ]
    return model.model_copy(update={"profile": profile, "markers": refilled})


def _recoded(column: Column, codes: tuple[float, float]) -> MarkerProfile:
    """The new intercept makes up exactly for codes that are moved alike, as 0/1 is to 1/2."""
    values = np.unique(present(column.values))
    if len(values) != 2 or np.ptp(raw := np.unique(present(column.raw))) != codes[1] - codes[0]:
        return column.known
    return column.known.model_copy(update={"codes": tuple(raw.tolist())})


def _moved(known: MarkerProfile, spread: Spread, seen: Floats) -> tuple[MarkerProfile, Spread]:
    """Shift and stretch the training summaries onto the lab's values."""
    before, here = np.array(spread.quantiles), _inner_quantiles(seen, SHARES)
    # Few samples show less of the tails, so the same quantiles of training are compared.
    width = np.ptp(np.interp(_inner(len(seen), SHARES), SHARES, before))
    scale = np.ptp(here) / width if width > 0 else 0.0

    def carried(values: list[float]) -> Floats:
        return here[2] + scale * (np.array(values) - before[2])

    def limit(value: float | None) -> float | None:
        """The scale is an estimate, so a limit is set twice as far out."""
        return None if value is None or not scale else rounded(2 * carried([value])[0] - here[2])

    known = known.model_copy(update={"least": limit(known.least), "most": limit(known.most)})
    return known, spread_of(*map(carried, (spread.quantiles, spread.lowest, spread.highest)))


def _with_room(known: MarkerProfile, seen: Floats, markers: int) -> MarkerProfile:
    """Limits that lie well clear of the lab's own values."""
    low, *_, high = _inner_quantiles(seen, SHARES)
    room = _ROOM * (high - low)
    local_least, local_most = limits(seen, markers, as_read=False)
    least, most = known.least, known.most
    if least is not None:
        least = rounded(min(least, low - room, least if local_least is None else local_least))
    if most is not None:
        most = rounded(max(most, high + room, most if local_most is None else local_most))
    return known.model_copy(update={"least": least, "most": most})


def _widened(spread: Spread, values: Floats) -> Spread:
    """Take in what the lab's quantiles may be, given these few samples."""
    if len(values) < FEWEST_TO_JUDGE:
        return spread
    doubt = 2 * np.sqrt(SHARES * (1 - SHARES) / len(values))
    low, high = _inner_quantiles(values, SHARES - doubt), _inner_quantiles(values, SHARES + doubt)
    # Past the samples' inner values the quantiles are unknown, so leave room by their width.
    room = (high[-1] - low[0]) / np.sqrt(len(values))
    low = np.where(low > 0, np.maximum(low - room, low / 3), low - room)
    lowest, highest = np.minimum(spread.lowest, low), np.maximum(spread.highest, high + room)
    return spread_of(np.array(spread.quantiles), lowest, highest)


def _inner(size: int, shares: Floats) -> Floats:
    """These shares, kept clear of the first and last of `size` values."""
    return shares.clip(1 / (size - 1), 1 - 1 / (size - 1))


def _inner_quantiles(values: Floats, shares: Floats) -> Floats:
    return np.quantile(values, _inner(len(values), shares))
