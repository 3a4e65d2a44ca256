"""Folds, and draws for many seeds at once, so that a batch of fits and a single fit agree."""

from numbers import Integral

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_random_state

from labshift.core.arrays import Floats, Ints
from labshift.core.errors import InputError

FOLD_STREAM, WEIGHT_STREAM = 1, 2
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def seed_of(random_state: int | np.random.RandomState | np.random.Generator | None) -> int:
    """One integer for any of the forms that `random_state` takes."""
    if isinstance(random_state, Integral):
        return int(random_state) % 2**64
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**63))
    return int(check_random_state(random_state).randint(2**31 - 1))


def uniform_draws(seeds: ArrayLike, count: int, stream: int) -> Floats:
    """A row of draws strictly between 0 and 1 for each seed, by SplitMix64."""
    starts = _mix(_mix(np.array(seeds, np.uint64, ndmin=1)) + np.uint64(stream))
    bits = _mix(starts[:, None] + _GOLDEN * np.arange(1, count + 1, dtype=np.uint64))
    return ((bits >> np.uint64(14)) + 0.5) * 2.0**-50


def _mix(bits: np.ndarray) -> np.ndarray:
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def assign_folds(
    y: ArrayLike,
    folds: int,
    rng: np.random.Generator,
    groups: ArrayLike | None = None,
    stratify: bool = True,
) -> Ints:
    """Give each row a fold, numbered from 0, with sizes and class shares as even as can be.

    A group stays in one fold. No fold is empty, so there are fewer folds than asked for when
    there are fewer rows or groups. The result depends on the groups' order of first appearance
    and not on their names.
    """
    y = np.asarray(y)
    return folds_from_draws(y, folds, rng.random(len(y)), groups, stratify)


def folds_from_draws(
    y: NDArray,
    folds: int,
    draws: Floats,
    groups: ArrayLike | None,
    stratify: bool,
    sites: Ints | None = None,
) -> Ints:
    """`assign_folds`, with its randomness given as one uniform draw a row.

    Any `sites` are shared out too, within each class.
    """
    strata = by_first_appearance(y) if stratify else np.zeros(len(y), np.int64)
    if sites is not None:
        strata = np.unique(strata * (sites.max() + 1) + sites, return_inverse=True)[1]
    if groups is not None:
        members = by_first_appearance(np.asarray(groups))
        if members.max() + 1 < len(y):
            return _place_groups(strata, folds, draws, members)
    return deal(draws + strata, folds)


def deal(keys: Floats, folds: int) -> Ints:
    """Deal the rows out like cards, in the order of their keys along the last axis."""
    fold = np.empty(keys.shape, np.int64)
    np.put_along_axis(fold, keys.argsort(axis=-1), np.arange(keys.shape[-1]) % folds, axis=-1)
    return fold


def by_first_appearance(labels: NDArray) -> Ints:
    """Number the distinct labels from 0, in the order in which they first appear."""
    return pd.factorize(labels, use_na_sentinel=False)[0]


def codes_of(name: str, labels: ArrayLike, rows: int) -> Ints:
    labels = np.asarray(labels)
    if labels.shape != (rows,):
        raise InputError(f"{name} needs one label for each of the {rows} rows.")
    return by_first_appearance(labels)


def _place_groups(strata: Ints, folds: int, draws: Floats, members: Ints) -> Ints:
    """Place the largest groups first, each where its classes are scarcest."""
    n_groups, n_strata = members.max() + 1, strata.max() + 1
    if n_groups <= folds:
        return members
    counts = np.bincount(members * n_strata + strata, minlength=n_groups * n_strata)
    counts = counts.reshape(n_groups, n_strata)
    order = np.lexsort((draws[:n_groups], *counts.T, -counts.sum(axis=1)))
    changes = np.flatnonzero(np.diff(counts[order], axis=0).any(axis=1)) + 1
    shares = counts / counts.sum(axis=0)
    load = np.zeros((folds, n_strata))
    fold = np.empty(n_groups, np.int64)
    # Groups of one make-up are placed together, so thousands of patients cost a few steps.
    for alike in np.split(order, changes):
        share = shares[alike[0]]
        # A little weight on the total breaks ties in favour of small and empty folds.
        crowding = load @ (share + 1e-6 * share.sum())
        step = share @ (share + 1e-6 * share.sum())
        costs = crowding + step * np.arange(len(alike))[:, None]
        chosen = costs.argsort(axis=None, kind="stable")[: len(alike)] % folds
        fold[alike] = chosen
        load += np.bincount(chosen, minlength=folds)[:, None] * share
    return np.unique(fold, return_inverse=True)[1][members]
