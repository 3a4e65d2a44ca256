"""Rows that are exact or near copies of each other, as the replicates of one sample are.

Among strangers, the distances from a row to its nearest neighbours rise in small steps. In m
dimensions, the kth distance over the next, to the power km, is uniform, which makes it a p-value
(Levina and Bickel 2004). A row's near copies are its neighbours before a step that is too large.
"""

import numpy as np
import pandas as pd
import scipy
from scipy.special import bdtrc

from labshift.core.arrays import Bools, Floats, Ints
from labshift.core.cohort import Cohort

_FEW = 10  # values of a continuous marker, rows of a site, and neighbours that give a dimension
_LEAST_DETAIL = 8  # continuous markers, or as much in coarser ones
_MOST_COPIES = 50
_LEVEL, _GROWTH = 1e-3, 0.4  # of the false discovery rate: its least, and its rise with the finds
# These bound the cost.
_MOST_MARKERS, _LEAST_MARKERS, _MOST_CELLS = 500, 30, 1_000_000
_MOST_PAIRS, _LEAST_BLOCK, _MOST_ROUNDS = 4_000_000, 200, 20
_MOST_MATCHED = 200
_MOST_DECIMALS = 6
_MOST_DIGITS = 7
_BLOCKS = 3
_MARGIN = 7  # of surprise, beyond what so many pairs of rows explain
_RARE = 3.0  # the surprise of a value that one stranger in 20 has


def groups_of_copies(cohort: Cohort) -> Ints:
    """A number for each row, which its patient's rows and all their copies share."""
    values = cohort.markers[:, compared_columns(cohort.markers)]
    near = near_copies(sums(cohort.patients, profiles_of(values, cohort.site)))
    group = united(near[cohort.patients], repeated_rows(values))
    # Repeated rows are often told apart by a code, such as the replicate's number.
    rich = (np.diff(np.sort(values, axis=0), axis=0) > 0).sum(axis=0) >= _FEW
    if rich.any() and not rich.all():
        group = united(group, repeated_rows(values[:, rich]))
    return group


def rescaled_rows(first: Cohort, second: Cohort) -> Bools:
    """The rows of `second` with a near copy in `first`, if they far outnumber those by chance.

    Near copies within the tables show how common chance ones are, so that narrow tables can be
    searched too. Markers may have been rescaled in the whole table or site by site.
    """
    both = first.joined(second)
    values = both.markers[:, compared_columns(second.markers)]
    table = np.repeat([0, 1], [len(first), len(second)])
    sample = np.arange(len(both))
    if both.patient is not None:  # replicates are no chance, so they count as one sample
        ours, theirs = map(near_copies, np.split(profiles_of(values, both.site), [len(first)]))
        sample = united(np.r_[ours, theirs + ours.max() + 1])
    later = sums(sample, table) > 0
    for places in (table, both.site)[: len(both.site_names) - 1]:
        group = near_copies(sums(sample, profiles_of(values, places, least=2)))
        between = np.isin(group, np.intersect1d(group[later], group[~later]))
        within = ~between & (np.bincount(group)[group] > 1)
        if between[later].sum() > 5 * (within.sum() + 2) * later.mean() + 2:
            return between[sample[len(first) :]]
    return np.zeros(len(second), bool)


def compared_columns(markers: Floats) -> Ints:
    """The markers that vary or, of very many, an even sample."""
    most = int(np.clip(_MOST_CELLS // len(markers), _LEAST_MARKERS, _MOST_MARKERS))
    varied = np.flatnonzero(np.fmax.reduce(markers) > np.fmin.reduce(markers))
    return varied[np.linspace(0, len(varied) - 1, min(most, len(varied))).astype(int)]


def profiles_of(values: Floats, site: Ints, least: float = _LEAST_DETAIL) -> Floats:
    """Centred ranks within sites, which no scale, logarithm or shift of a site's markers changes.

    A gap is 0, and so is all of a row with under the `least` detail: strangers could share it.
    """
    sizes = np.bincount(site)
    found = _ranks(values) if (sizes[site] < _FEW).any() else np.empty((2, *values.shape), "f4")
    for code in np.flatnonzero(sizes >= _FEW):
        found[:, site == code] = _ranks(values[site == code])
    ranks, ties = found
    detail = (np.minimum(-np.log(ties) / np.log(_FEW), 1) ** 2).sum(axis=1)
    return ranks * (detail >= least)[:, None]


def _ranks(values: Floats) -> Floats:
    """Mid-ranks from -1/2 to 1/2, and the share of its column that ties with each value."""
    columns, size = np.ascontiguousarray(values.T), len(values)
    order = (columns.argsort(axis=1) + size * np.arange(len(columns))[:, None]).ravel()
    ordered = columns.ravel()[order]
    starts = np.r_[True, ordered[1:] != ordered[:-1]][: len(order)]
    starts[::size] = True
    first = np.flatnonzero(starts)
    length = np.diff(first, append=len(order))
    known = np.isfinite(columns).sum(axis=1).clip(1)[first // size]
    found: np.ndarray = np.empty((2, len(order)), np.float32)  # halves the cost of the search
    found[0, order] = ((first % size + length / 2) / known - 0.5).repeat(length)
    found[1, order] = (length / known).repeat(length)
    found[:, np.isnan(columns).ravel()] = [[0], [1]]
    return found.reshape(2, *columns.shape).mT


def near_copies(profiles: Floats) -> Ints:
    """A number for each row, which its near copies share."""
    group, usable = np.arange(len(profiles)), np.flatnonzero(profiles.any(axis=1))
    if len(usable) < 2 * _FEW:
        return group
    rng, found = np.random.default_rng(0), np.arange(len(usable))
    views = _without_leading_axes(profiles[usable]), profiles[usable]
    # Each round merges its groups into one row, so that the next sees a patient's other samples.
    for _ in range(_MOST_ROUNDS):
        before, links = found.max() + 1, []
        for view in views:
            rows = sums(found, view)
            rows /= np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-9)
            links += [block[_links(rows[block])] for block in _blocks(rows, rng)]
        found = _components(np.concatenate(links), before)[found]
        if before - found.max() - 1 <= before // 1000:
            break
    group[usable] = len(group) + found
    return group


def sums(group: Ints, values: Floats) -> Floats:
    """The sum of the rows of each group."""
    if values.ndim == 1:
        return np.asarray(np.bincount(group, values), np.float64)
    ones = np.ones(len(group), values.dtype)
    return scipy.sparse.csc_array((ones, group, np.arange(len(group) + 1))) @ values


def united(*groupings: Ints) -> Ints:
    """Groups that hold those of every grouping, numbered as they first appear. -1 is no group."""
    rows, links = np.arange(len(groupings[0])), []
    for codes in groupings:
        _, first, member = np.unique(codes, return_index=True, return_inverse=True)
        links.append(np.column_stack([rows, first[member]])[codes >= 0])
    return pd.factorize(_components(np.concatenate(links), len(rows)))[0]


def _components(links: Ints, size: int) -> Ints:
    """The groups into which pairs of positions join so many rows."""
    graph = scipy.sparse.coo_array((np.ones(len(links)), tuple(links.T)), (size, size))
    return scipy.sparse.csgraph.connected_components(graph, directed=False)[1].astype(np.int64)


def _without_leading_axes(rows: Floats) -> Floats:
    """The leading tenth of the principal components hold a plate's shift or a sample's dilution."""
    if rows.shape[1] > len(rows):
        return _without_leading_axes(rows.T).T
    axes = np.linalg.eigh(rows.T @ rows)[1][:, -(rows.shape[1] // 10 + 1) :]
    return rows - rows @ axes @ axes.T


def _blocks(rows: Floats, rng: np.random.Generator) -> list[Ints]:
    """All rows or, of many, the leaves of a random projection tree, which seldom parts copies."""
    parts = [np.arange(len(rows))]
    while len(parts[0]) > max(_MOST_PAIRS // len(rows), _LEAST_BLOCK):
        along = rows @ rng.standard_normal(rows.shape[1], np.float32)
        parts = [half for part in parts for half in np.array_split(part[along[part].argsort()], 2)]
    return parts


def _links(rows: Floats) -> Ints:
    """The pairs of rows, all of length 1, that lie before each other's large step."""
    size, none = len(rows), np.zeros((0, 2), np.int64)
    if size < 2 * _FEW:
        return none
    squares = 1.0001 - rows @ rows.T  # half the squared distance, kept above rounding error
    np.fill_diagonal(squares, np.inf)
    k = np.arange(1, min(_MOST_COPIES, size // 6) + 1)
    beyond = 2 * k + _FEW
    nearest = np.sort(squares, axis=1)[:, : beyond[-1]]
    logs = np.log(nearest)
    rise = np.median(logs[:, beyond - 1] - logs[:, k], axis=0).clip(1e-3)
    dimension = np.log(beyond / (k + 1)) / rise
    # Past a triplicate, a group needs an ever larger step, or a batch would pass for copies.
    evidence = (logs[:, k] - logs[:, k - 1]) * dimension * np.minimum(k, 6 / k)
    chance, row = np.exp(-evidence.max(axis=1)), np.arange(size)
    # Benjamini and Hochberg's rule, at a rate that grows with the share of rows found. A lone pair
    # must be beyond doubt, but where most rows have copies, it is worse to miss one.
    ordered, rate = np.sort(chance), _LEVEL + _GROWTH * (row - 3).clip(0) / size
    passed = ordered[ordered <= rate * (row + 1) / size]
    if not len(passed):
        return none
    reach = np.where(chance <= passed[-1], nearest[row, evidence.argmax(axis=1)], -1)
    return np.argwhere(squares <= np.minimum(reach, reach[:, None]))


def copied_rows(first: Floats, second: Floats) -> Bools:
    """The rows of `second` that are in `first`, or none if chance could explain them all."""
    richness = (np.diff(np.sort(first, axis=0), axis=0) > 0).sum(axis=0)
    measured = np.flatnonzero(np.isfinite(second).any(axis=0) & (richness > 0))
    columns = measured[np.argsort(-richness[measured], kind="stable")[:_MOST_MATCHED]]
    if not len(columns):
        return np.zeros(len(second), bool)
    codes = np.column_stack([_value_codes(first[:, j], second[:, j]) for j in columns])
    patterns, pattern = np.unique(codes, axis=0, return_inverse=True)
    here, there = (
        np.bincount(part, minlength=len(patterns)) for part in np.split(pattern, [len(first)])
    )
    both = (here > 0) & (there > 0)
    enough = np.log(len(first) * len(second)) + _MARGIN
    telling = (_detail(patterns)[both] > enough).any()
    # Rows without such detail are judged by how often rows agree within each table.
    twins = max((counts[counts > 1].sum() + 1) / (counts.sum() + 1) for counts in (here, there))
    too_many = bdtrc(both.sum() - 1, (there > 0).sum(), min(2 * twins, 1)) < 1e-6
    exact = both[pattern[len(first) :]] & (telling or too_many)
    rich = richness[columns] >= _FEW
    if rich.sum() < 2 * _BLOCKS:
        return exact
    known = np.isfinite(np.vstack([first[:, columns[rich]], second[:, columns[rich]]]))
    return exact | _edited_copies(codes[:, rich], known, len(first), enough)


def _edited_copies(codes: Ints, known: Bools, size: int, enough: float) -> Bools:
    """The rows after the first `size` that repeat one of those, but for a few changed cells.

    Such a row still agrees with its original in a whole block of the columns.
    """
    surprise = np.column_stack([_surprise(column) for column in codes.T])[size:]
    copied = np.zeros(len(codes) - size, bool)
    for block in range(_BLOCKS):
        _, earliest, pattern = np.unique(
            codes[:, block::_BLOCKS], axis=0, return_index=True, return_inverse=True
        )
        original = earliest[pattern[size:]]
        rare = (surprise > _RARE) & known[size:] & known[original]
        agree = rare & (codes[size:] == codes[original])
        mostly = agree.sum(axis=1) >= 0.7 * rare.sum(axis=1)
        copied |= (original < size) & mostly & ((surprise * agree).sum(axis=1) > enough)
    return copied


def repeated_rows(values: Floats) -> Ints:
    """A number that equal rows share, or -1. Unlike near copies, they show in a narrow table."""
    pattern = pd.factorize(np.array([hash(row.tobytes()) for row in values]))[0]
    _, first, counts = np.unique(pattern, return_index=True, return_counts=True)
    repeated = counts > 1
    if repeated.any() and values.size:
        codes = [np.unique(column, return_inverse=True)[1] for column in values[first].T]
        repeated &= _detail(np.column_stack(codes)) > 2 * np.log(len(values)) + _MARGIN
    return np.where(repeated[pattern] & (repeated.sum() >= 3), pattern, -1)


def _detail(patterns: Ints) -> Floats:
    """The surprise of each of these distinct rows of codes."""
    surprise = np.array([_surprise(column) for column in patterns.T])
    rich = patterns.max(axis=0) >= _FEW
    # Markers of few values go together, so their agreement counts for little.
    return surprise[rich].sum(axis=0) + np.minimum(surprise[~rich].sum(axis=0), 5)


def _value_codes(first: Floats, second: Floats) -> Ints:
    """Equal codes for values that agree to the figures of the table that was saved with fewer."""
    decimals = min(_decimals(first), _decimals(second))
    digits = min(_digits(first), _digits(second))
    values = np.concatenate([first, second])
    most = decimals if decimals <= _MOST_DECIMALS else np.inf
    return np.unique(_rounded(values, digits, most).astype(np.float32), return_inverse=True)[1]


def _rounded(values: Floats, digits: float, decimals: float = np.inf) -> Floats:
    """To so many significant digits or so many decimals, whichever keeps less."""
    size = np.floor(np.log10(np.abs(values).clip(1e-30)))
    scale = 10.0 ** np.minimum(min(digits, 15) - 1 - size, decimals)
    return (values * scale).round() / scale


def _digits(values: Floats) -> float:
    known = np.unique(values[~np.isnan(values)])
    counts = range(2, _MOST_DIGITS + 1)
    exact = (n for n in counts if np.allclose(_rounded(known, n), known, rtol=1e-12, atol=0))
    return next(exact, np.inf)


def _decimals(values: Floats) -> int:
    known = values[~np.isnan(values)]
    exact = (places for places in range(_MOST_DECIMALS + 1) if (known.round(places) == known).all())
    return next(exact, _MOST_DECIMALS + 1)


def _surprise(codes: Ints) -> Floats:
    """Minus the logarithm of the chance that a stranger has each row's value."""
    others = np.bincount(codes)[codes] - 1
    return -np.log((others + ((others > 0).sum() + 1) / len(codes)) / (len(codes) + 1))
