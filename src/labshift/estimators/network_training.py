"""Train networks of a given shape, on inputs screened and prepared for the optimiser."""

from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, ndtri

from labshift.core.arrays import Floats, Ints
from labshift.estimators.folds import WEIGHT_STREAM, uniform_draws
from labshift.estimators.kernels.backprop import TILE, Net
from labshift.estimators.kernels.optimisers import MEMORY, lbfgs, rprop
from labshift.estimators.kernels.simd import aligned_zeros, lanes_of

# The loss's rough curvature, per row, in the summed input of a hidden unit and of the output.
_HIDDEN_CURVATURE, _OUTPUT_CURVATURE = 0.02, 0.05
_STEP, _STEPS_A_COLUMN = 0.1, 50


class Method(NamedTuple):
    """How to train, whatever the size and the decay."""

    logistic_output: bool
    cross_entropy: bool
    standardise: bool
    rprop: bool
    tol: float
    max_steps: int


class Shape(NamedTuple):
    """What tuning chooses."""

    hidden: tuple[int, ...]
    decay: float


@dataclass(frozen=True)
class Inputs:
    """A batch's markers as the optimiser sees them: (X − centre) / scale, on any `axes`.

    Those are a product of matrices, which for a wide table is never worked out.
    """

    values: Floats  # (sets, rows, inputs)
    centre: Floats
    scale: Floats
    axes: tuple[Floats, ...] = ()

    def original(self, layer: Floats) -> Floats:
        """First-layer weights, shaped (sets, units, 1 + inputs), for the markers as given."""
        coefs = reduce(np.matmul, self.axes, layer[..., 1:]) / self.scale[:, None]
        biases = layer[..., 0] - (coefs * self.centre[:, None]).sum(axis=-1)
        return np.concatenate([biases[..., None], coefs], axis=-1)


def prepare(X: Floats, method: Method) -> Inputs:
    """Standardise a batch if asked. For L-BFGS, whose batch is one set, also rotate it."""
    X = np.ascontiguousarray(X)
    centre, scale = np.zeros(X.shape[::2]), np.ones(X.shape[::2])
    if method.standardise or not method.rprop:
        centre = X.mean(axis=1)
        X = X - centre[:, None]
        if method.standardise:
            scale = np.sqrt(np.einsum("rij,rij->rj", X, X) / X.shape[1])
            scale[scale <= 1e-12 * np.abs(centre)] = np.inf
        X /= scale[:, None]
    if method.rprop:
        return Inputs(X, centre, scale)
    scores, axes = _principal_axes(X[0])
    return Inputs(scores[None], centre, scale, axes)


def _principal_axes(Z: Floats) -> tuple[Floats, tuple[Floats, ...]]:
    """The rows on orthonormal axes that span them and leave the inputs uncorrelated; and the axes.

    Weight decay ignores rotation, so the best network is the same on these. There are never more
    of them than rows, and each weight's curvature becomes easy to guess.
    """
    wide = Z.shape[1] > Z.shape[0]
    squares, vectors = np.linalg.eigh(Z @ Z.T if wide else Z.T @ Z)
    kept = np.flatnonzero(squares > 1e-13 * squares[-1])[::-1]
    vectors, sizes = vectors[:, kept], np.sqrt(squares[kept])
    scores = vectors * sizes if wide else Z @ vectors
    # An eigenvector's sign is arbitrary. Settle it by the rows, which column order cannot change.
    signs = np.where(uniform_draws(0, len(Z), WEIGHT_STREAM)[0] @ scores < 0, -1, 1)
    return scores * signs, ((vectors * signs / sizes).T, Z) if wide else ((vectors * signs).T,)


def kernel_rows(values: Floats, y: Floats, method: Method, counts: ArrayLike = 1.0) -> NDArray:
    """Lay out a batch for the kernels. Only rprop, which must match R, needs double precision."""
    sets, n, p = values.shape
    data = aligned_zeros((sets, p + 3, n), np.float64 if method.rprop else np.float32)
    data[:, 0, :n], data[:, 1, :n], data[:, 2, :n] = y, counts, 1
    data[:, 3:, :n] = values.transpose(0, 2, 1)
    return data


def weight_count(inputs: int, hidden: tuple[int, ...]) -> int:
    return sum((below + 1) * size for below, size in pairwise((inputs, *hidden, 1)))


def layers_of(weights: NDArray, inputs: int, hidden: tuple[int, ...]) -> list[NDArray]:
    """Views of the last axis, layer by layer, each shaped (..., units, 1 + units below)."""
    layers, start = [], 0
    for below, size in pairwise((inputs, *hidden, 1)):
        stop = start + (below + 1) * size
        layers.append(weights[..., start:stop].reshape(*weights.shape[:-1], size, below + 1))
        start = stop
    return layers


def random_start(
    values: Floats, hidden: tuple[int, ...], seeds: ArrayLike, method: Method
) -> Floats:
    """Standard normal weights. For L-BFGS the first layer's are shrunk, so none saturates."""
    p = values.shape[2]
    weights = ndtri(uniform_draws(seeds, weight_count(p, hidden), WEIGHT_STREAM))
    if not method.rprop:
        spread = np.sqrt(np.einsum("rij,rij->", values, values) / values.shape[1])
        layers_of(weights, p, hidden)[0][..., 1:] /= spread or 1.0
    return weights


def train(data: NDArray, start: Floats, shape: Shape, method: Method) -> tuple[Floats, Ints]:
    """Each set's weights and count of steps, which is above `max_steps` if training gave up."""
    sets, count = start.shape
    p, dtype = data.shape[1] - 3, data.dtype
    weights, decay = aligned_zeros((sets, count), dtype), aligned_zeros((count,), dtype)
    weights[:, :count] = start
    for layer in layers_of(decay, p, shape.hidden):
        layer[:, 1:] = shape.decay
    signals, blame = aligned_zeros(
        (2, sum(shape.hidden) + len(shape.hidden) + 2, TILE * lanes_of(dtype)), dtype
    )
    signals[:] = 1
    sizes = np.array([p, *shape.hidden, 1], np.int64)
    weighted = bool((data[:, 1] != data[:, 2]).any())
    net = Net(sizes, method.logistic_output, method.cross_entropy, weighted, decay, signals, blame)
    steps = np.empty(sets, np.int64)
    if method.rprop:
        work = aligned_zeros((3, count), dtype)
        rprop(net, data, weights, method.tol, method.max_steps, work, steps)
    else:
        work = aligned_zeros((7 + 2 * MEMORY, count), dtype)
        squares = np.einsum("ji,ji->j", data[0, 2:] * data[0, 1], data[0, 2:])
        rows = float(squares[0])
        work[0, :count] = _OUTPUT_CURVATURE * rows
        layers_of(work[0], p, shape.hidden)[0][:] = _HIDDEN_CURVATURE * squares
        work[0] = 1 / np.maximum(work[0] + decay, 1e-20)
        lbfgs(net, data, weights, method.tol * rows, method.max_steps, work, steps)
    return weights[:, :count].astype(np.float64), steps


def forward(signal: Floats, coefs: list[Floats], intercepts: list[Floats]) -> Floats:
    """The summed input of the output unit."""
    for coef, intercept in zip(coefs[:-1], intercepts, strict=False):
        signal = expit(signal @ coef + intercept)
    return signal @ coefs[-1][:, 0] + intercepts[-1][0]


def entry_orders(X: Floats, y: Floats, weights: Floats, count: int) -> list[Ints]:
    """For each row of weights, the first columns that forward stagewise regression takes up.

    Unlike a ranking by correlation, it skips a near copy, and finds a column that cancels noise.
    """
    centred = X - X.mean(axis=0)
    ranges = np.ptp(centred, axis=0)
    centred /= np.where(ranges > 1e-12 * np.abs(X[0]), ranges, np.inf)
    shares = weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
    means, squares = shares @ centred, shares @ centred**2
    variances = squares - means**2
    scales = np.where(variances > 1e-12 * squares, variances, np.inf) ** -0.5
    single = centred.astype(np.float32)  # Each column that enters costs a pass over the table.
    return [_stagewise(single, y, *fit, count) for fit in zip(shares, scales, strict=True)]


def _stagewise(X: NDArray, y: Floats, shares: Floats, scales: Floats, count: int) -> Ints:
    def covariances(target: Floats) -> NDArray:
        """With each column, in its SDs."""
        return ((target - shares @ target) * shares).astype(X.dtype) @ X * scales.astype(X.dtype)

    links = covariances(y)
    overlaps: dict[int, NDArray] = {}
    for _ in range(count * _STEPS_A_COLUMN):
        best = int(np.abs(links).argmax())
        if best not in overlaps:
            overlaps[best] = covariances(X[:, best] * scales[best])
            if len(overlaps) == count:
                break
        links -= _STEP * links[best] * overlaps[best]
    return np.array(list(overlaps))
