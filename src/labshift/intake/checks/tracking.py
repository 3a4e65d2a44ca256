"""Signs in a column's values that it records the follow-up, and so was not known at the start.

Each test screens every column on a few rows, and judges in full only those that pass.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import ndtri, xlogy

from labshift.core.arrays import Bools, Floats, Ints
from labshift.stats.follow_up import CENSORED, COMPETING, EVENT, FollowUp

TRACKS = 0.65
"""A correlation beyond the strongest markers of the public survival sets."""

_FALLS = 0.8  # a marker of risk falls with the time too, so a fall must be closer
_USUAL = 0.3  # the correlation of a good marker, which a suspect must beat beyond chance
_SAME, _NESTED = 0.9, 0.6  # correlations of two yes/no columns
_PAIRS, _ENDS = 200, 16  # the rows that screen
_ROUNDING = 0.02  # how far two records of one time may differ, as a share of it


def _beyond_chance(level: float, columns: int) -> float:
    """The z that none of so many unrelated columns passes, but with this probability."""
    return float(-ndtri(level / 2 / columns))


def tracking_time(values: Floats, follow_up: FollowUp, site: Ints) -> dict[int, float]:
    """The columns that rise or fall with the time, each with its rank correlation within sites.

    Among censored rows only a rise counts, since the year of enrolment falls with the time there.
    """
    found: dict[int, float] = {}
    for censored in True, False:
        rows = np.flatnonzero((follow_up.event == CENSORED) == censored)
        rows = rows[np.argsort(follow_up.time[rows], kind="stable")]
        for column, rho in _correlated(values, rows, follow_up.time[rows], site[rows]):
            if rho > 0 or (rho <= -_FALLS and not censored):
                found[column] = rho
    return dict(sorted(found.items()))


def _correlated(
    values: Floats, rows: Ints, time: Floats, site: Ints
) -> Iterator[tuple[int, float]]:
    z, half = _beyond_chance(0.01, values.shape[1]), len(rows) // 2
    if len(rows) < z**2:
        return
    first = np.arange(0, half, -(-half // _PAIRS))
    early, late = values[rows[first]], values[rows[first + half]]
    rises, falls = (late > early).sum(axis=0), (late < early).sum(axis=0)
    columns = np.flatnonzero(np.abs(rises - falls) >= TRACKS / 2 * (rises + falls))
    if not len(columns):
        return
    ranks = pd.DataFrame(values[np.ix_(rows, columns)]).rank().to_numpy()
    known = ~np.isnan(ranks)
    x = _centred(ranks, site)
    y = _centred(np.where(known, pd.Series(time).rank().to_numpy()[:, None], np.nan), site)
    rho = (x * y).sum(axis=0) / np.sqrt((x * x).sum(axis=0) * (y * y).sum(axis=0) + 1e-9)
    # Rows that share the commonest time, as at the end of a study, add little evidence.
    times, counts = np.unique(time, return_counts=True)
    size = known[time != times[counts.argmax()]].sum(axis=0) + 2 - len(np.unique(site))
    fisher = np.tanh(np.arctanh(_USUAL) + z / np.sqrt(np.maximum(size - 3, 1)))
    bar = np.maximum(np.maximum(fisher, z / np.sqrt(np.maximum(size - 1, 1))), TRACKS)
    for place in np.flatnonzero(np.abs(rho) >= bar):
        yield int(columns[place]), float(rho[place])


def _centred(values: Floats, site: Ints) -> Floats:
    """Less each site's mean, with zero for a gap."""
    means = pd.DataFrame(values).groupby(site).transform("mean").to_numpy()
    return np.nan_to_num(values - means)


def ending_with_time(values: Floats, time: Floats) -> list[int]:
    """The columns that are one multiple of the time in an eighth of the rows.

    Another endpoint's time is, in the rows without its event, however weakly the two correlate.
    """
    rows = _spread(np.unique(time, return_index=True)[1])
    rows = rows[time[rows] > 0]
    run = max(_ENDS, len(rows) // 8)
    if len(rows) <= run:
        return []
    logs = np.log(time[rows])
    ratios = np.log(np.where(values[rows] > 0, values[rows], np.nan)) - logs[:, None]
    order = np.argsort(ratios, axis=0)
    ratios = np.take_along_axis(ratios, order, axis=0)
    widths = np.nan_to_num(ratios[run:] - ratios[:-run], nan=np.inf)
    tightest = np.take_along_axis(order, widths.argmin(axis=0) + np.arange(run)[:, None], axis=0)
    # Where the times are nearly equal, so is their ratio to any constant.
    varied = np.subtract(*np.quantile(logs[tightest], (0.75, 0.25), axis=0)) > 5 * _ROUNDING
    return np.flatnonzero((widths.min(axis=0) <= _ROUNDING) & varied).tolist()


def spanning_time(values: Floats, time: Floats) -> Iterator[tuple[int, int]]:
    """The pairs of columns of which the first less the second is the time, as with two ages."""
    rows = _spread(np.flatnonzero(~np.isnan(time)))
    cells, z = values[rows], _beyond_chance(1e-4, max(values.shape[1], 1) ** 2)
    for start in range(values.shape[1]):
        spans = cells - cells[:, [start]]
        known = ~np.isnan(spans)
        size = known.sum(axis=0)
        ends = np.flatnonzero(((spans >= 0).sum(axis=0) >= _SAME * size) & (size >= _ENDS))
        r, alone = (
            _pearson(one, time[rows, None], known[:, ends])
            for one in (spans[:, ends], -cells[:, [start]])
        )
        bar = np.maximum(_SAME, np.tanh(np.arctanh(_USUAL) + z / np.sqrt(size[ends] - 3)))
        # The date of enrolment falls with the time by itself, whatever it is taken from.
        yield from ((int(end), start) for end in ends[r >= np.maximum(bar, (1 + alone) / 2)])


def _pearson(x: Floats, y: Floats, known: Bools) -> Floats:
    x, y = (np.where(known, one, 0) for one in (x, y))
    x, y = (known * (one - one.sum(axis=0) / known.sum(axis=0)) for one in (x, y))
    return (x * y).sum(axis=0) / np.sqrt((x * x).sum(axis=0) * (y * y).sum(axis=0) + 1e-9)


def _spread(rows: Ints) -> Ints:
    return rows[:: len(rows) // (2 * _PAIRS) + 1]


def giving_status(values: Floats, follow_up: FollowUp) -> list[int]:
    """The columns in which one value, or a gap, says who had an event, at all or by some time."""
    found: set[int] = set()
    for cause in EVENT, COMPETING:
        rows = np.flatnonzero(np.isin(follow_up.event, (CENSORED, cause)))
        rows = rows[np.argsort(follow_up.time[rows], kind="stable")]
        event = follow_up.event[rows] == cause
        if not event.any():
            continue
        # Whatever the coding, it sets the first events apart from the rows followed longest.
        ends = rows[event][:_ENDS], rows[::-1][:_ENDS], rows[~event][::-1][:_ENDS]
        samples = [values[end] for end in ends if len(end)]
        for code in (sample[0] for sample in samples):
            first, *others = (_holds(sample, code).mean(axis=0) for sample in samples)
            columns = np.flatnonzero(np.abs(first - np.array(others)).max(axis=0) >= 0.3)
            cells = values[np.ix_(rows, columns)]
            holds = _holds(cells, code[columns])
            lacks = ~holds & ~np.isnan(cells)
            gives = _is_status(holds, lacks, follow_up.time[rows], event, values.shape[1])
            found.update(columns[gives].tolist())
    return sorted(found)


def _holds(values: Floats, code: Floats) -> Bools:
    return (values == code) | (np.isnan(values) & np.isnan(code))


def _is_status(holds: Bools, lacks: Bools, time: Floats, event: Bools, columns: int) -> Bools:
    """From a two-by-two table at each time, and a last one of the status itself."""
    cuts = time.searchsorted(np.unique(time[event]), "right") - 1
    cases, controls = [], []
    for flags in holds, lacks:
        events, ended = (f.cumsum(axis=0, dtype=np.int32) for f in (flags & event[:, None], flags))
        cases.append(np.vstack([events[cuts], events[-1:]]))
        controls.append(ended[-1] - np.vstack([ended[cuts], events[-1:]]))
    table = np.array([cases, controls], np.float32)
    (a, b), (c, d) = table
    phi = np.abs(a * d - b * c) / np.sqrt(np.maximum((a + b) * (c + d) * (a + c) * (b + d), 1))
    close = phi >= _SAME
    # Another endpoint's events all lie within this one's, or the other way round.
    close[-1] |= (phi[-1] >= _NESTED) & (table[:, :, -1] == 0).any(axis=(0, 1))
    seen = table[:, :, close].astype(np.float64)
    expected = seen.sum(axis=0) * seen.sum(axis=1, keepdims=True) / seen.sum(axis=(0, 1))
    deviance = 2 * xlogy(seen, seen / expected).sum(axis=(0, 1))
    close[close.copy()] = deviance > _beyond_chance(1e-6, columns) ** 2
    return close.any(axis=0)


def statuses_of(values: Floats, other: Floats, time: Floats, event: Ints | None) -> list[int]:
    """The columns of codes that go with another endpoint's times.

    That endpoint's events are what part its times from the outcome's, so together they predict
    its status far better than they do any marker.
    """
    rows = ~np.isnan(other + time)
    if rows.sum() < _ENDS:
        return []
    other, time, cells = other[rows], time[rows], values[rows]
    ratio = other / np.where(time > 0, time, np.inf)
    terms = [other, time, ratio] if event is None else [other, time, ratio, event[rows]]
    design = pd.DataFrame(np.column_stack(terms)).rank().to_numpy()
    design = design - design.mean(axis=0)
    lowest = cells == np.fmin.reduce(cells)
    columns = np.flatnonzero(lowest.sum(axis=0) > 1)
    flags = np.where(np.isnan(cells[:, columns]), np.nan, lowest[:, columns])
    flags = np.nan_to_num(flags - np.nanmean(flags, axis=0))
    fitted = design @ (np.linalg.pinv(design, rcond=1e-8) @ flags)
    explained = (fitted**2).sum(axis=0) / np.maximum((flags**2).sum(axis=0), 1e-9)
    chance = (_beyond_chance(1e-4, values.shape[1]) + np.sqrt(len(terms))) ** 2 / len(time)
    return columns[explained >= max(_NESTED**2, chance)].tolist()


def is_shorter_in_cases(time: Floats, case: Bools) -> bool:
    """An event ends the follow-up. This is Wilcoxon's test, one-sided at 1%."""
    known = ~np.isnan(time)
    ranks, case = pd.Series(time[known]).rank().to_numpy(), case[known]
    if case.all() or not case.any():
        return False
    return bool(np.corrcoef(ranks, case)[0, 1] * np.sqrt(len(case) - 1) < ndtri(0.01))
