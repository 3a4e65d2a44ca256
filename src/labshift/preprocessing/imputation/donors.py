"""Predictive mean matching: each gap borrows from one of the rows with the nearest predictions."""

import numpy as np
import scipy
from numpy.random import Generator

from labshift.core.arrays import Floats, Ints
from labshift.estimators.kernels.jit import kernel


def donors(
    points: Floats, givers: Ints, takers: Ints, weights: Floats, count: int, rng: Generator
) -> Ints:
    """For each taker, one of the `count` nearest givers, by their weights."""
    if len(points) > 1:
        tree = scipy.spatial.KDTree(points.T[givers])
        near = givers[tree.query(points.T[takers], np.arange(1, count + 1))[1]]
        chosen = (rng.exponential(size=near.shape) / weights[near]).argmin(axis=1)
        return near[np.arange(len(near)), chosen]
    # Each prediction carries its row's number in its last bits, since `argsort` is much slower.
    line, mask = points[0].take(givers), (1 << len(weights).bit_length()) - 1
    bits = line.view(np.int64)
    bits &= ~mask
    bits |= givers
    line.sort()
    chosen = np.zeros_like(takers)
    luck, mass = rng.random(len(takers)), np.empty(count)
    _on_line(line, bits & mask, points[0].take(takers), weights, luck, mass, chosen)
    return chosen


@kernel
def _on_line(
    line: Floats,
    givers: Ints,
    wanted: Floats,
    weights: Floats,
    luck: Floats,
    mass: Floats,
    out: Ints,
) -> None:
    """The nearest are a run of neighbours, which moves on where its two ends are equally near.

    `mass` is scratch space, as long as a run.
    """
    count = len(mass)
    span = len(line) - count + 1
    while span > 1:  # All the searches halve in step, so that none waits for its last answer.
        half = span // 2
        starts, ends = line[half - 1 :], line[half - 1 + count :]
        for k in range(len(wanted)):
            out[k] += half * (starts[out[k]] + ends[out[k]] < 2 * wanted[k])
        span -= half
    for k in range(len(wanted)):
        run, whole, chosen = givers[out[k] : out[k] + count], 0.0, 0
        for place in range(count):
            whole += weights[run[place]]
            mass[place] = whole
        for place in range(count - 1):
            chosen += mass[place] < whole * luck[k]
        out[k] = run[chosen]
