"""Assign rows to cross-validation folds."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from labshift.core.arrays import Floats, Ints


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
