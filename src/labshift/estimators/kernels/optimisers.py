"""Two ways to train a network. Each takes a batch: data[r] trains weights[r] in place."""

from numpy.typing import NDArray

from labshift.core.arrays import Ints
from labshift.estimators.kernels.backprop import Net, gradient_of, one_unit_gradient
from labshift.estimators.kernels.jit import helper, kernel
from labshift.estimators.kernels.maths import dot
from labshift.estimators.kernels.simd import Simds, any_lane, filled, lanes, simd, total, where

# Pairs of steps and gradient changes that L-BFGS remembers.
MEMORY = 12


@kernel
def rprop(
    net: Net, data: NDArray, weights: NDArray, tol: float, most: int, work: NDArray, steps: Ints
) -> None:
    """Resilient backpropagation with weight backtracking, step for step as in R's neuralnet.

    It stops when no partial derivative exceeds `tol`. A count above `most` means that it gave up.
    """
    gradient, size, sign = simd(work[0]), simd(work[1]), simd(work[2])
    count = work.shape[1] // lanes(size[0])
    one_unit = len(net.sizes) == 3 and net.sizes[1] == 1 and not net.logistic_output
    for r in range(len(data)):
        w, rows, taken = simd(weights[r]), data[r], 1
        for k in range(count):
            size[k], sign[k] = filled(w, 0.1), filled(w, 0)
        while True:
            if one_unit:
                one_unit_gradient(net, rows, w, gradient)
            else:
                gradient_of(net, rows, w, gradient, False)
            steep = False
            for k in range(count):
                steep |= any_lane(abs(gradient[k]) > tol)
            if not steep or taken == most:
                steps[r] = taken + steep
                break
            taken += 1
            for k in range(count):
                g, one = gradient[k], filled(w, 1)
                now = where(g > 0.0, one, where(g < 0.0, 0.0 - one, 0.0))
                kept, flipped = now * sign[k] > 0.0, now * sign[k] < 0.0
                # After a flip, a step against the new gradient is the last move undone.
                length = where(kept, min(size[k] * 1.2, 0.1), size[k])
                w[k] -= now * length
                size[k] = where(flipped, max(length * 0.5, 1e-10), length)
                sign[k] = where(flipped, 0.0, now)


@kernel
def lbfgs(
    net: Net, data: NDArray, weights: NDArray, tol: float, most: int, work: NDArray, steps: Ints
) -> None:
    """Limited-memory BFGS. work[0] holds a guess at each weight's inverse curvature.

    It stops when a step by that guess would lower the error by at most `tol`, or when rounding
    hides any further fall. A count above `most` means that it gave up.
    """
    guess, gradient, direction = simd(work[0]), simd(work[1]), simd(work[2])
    count = work.shape[1] // lanes(guess[0])
    for r in range(len(data)):
        w, rows, stored, steps[r] = simd(weights[r]), data[r], 0, most + 1
        error = gradient_of(net, rows, w, gradient, True)
        for taken in range(1, most + 1):
            for k in range(count):
                direction[k] = guess[k] * gradient[k]
            if 0.5 * dot(direction, gradient, count) <= tol:
                steps[r] = taken
                break
            _direct(work, stored, count)
            move, change = _pair(work, stored)
            for k in range(count):
                move[k], change[k] = w[k], gradient[k]
            fall, length, before = dot(direction, gradient, count), 1.0, error
            while length > 1e-9:
                for k in range(count):
                    w[k] = move[k] - length * direction[k]
                error = gradient_of(net, rows, w, gradient, True)
                if error < before - 1e-4 * length * fall:
                    break
                length *= 0.3
            for k in range(count):
                move[k], change[k] = w[k] - move[k], gradient[k] - change[k]
            if length <= 1e-9 and stored == 0:
                steps[r] = taken
                break
            if length <= 1e-9:
                stored = 0
            elif dot(move, change, count) > 1e-3 * length * fall:
                work[3, stored % (MEMORY + 1)] = 1 / dot(move, change, count)
                stored += 1


@helper
def _pair(work: NDArray, number: int) -> tuple[Simds, Simds]:
    row = 5 + 2 * (number % (MEMORY + 1))
    return simd(work[row]), simd(work[row + 1])


@helper
def _direct(work: NDArray, stored: int, count: int) -> None:
    """The two-loop recursion: the gradient times the remembered inverse Hessian."""
    guess, gradient, direction = simd(work[0]), simd(work[1]), simd(work[2])
    inverse_products, shares, oldest = work[3], work[4], max(stored - MEMORY, 0)
    for k in range(count):
        direction[k] = gradient[k]
    for number in range(stored - 1, oldest - 1, -1):
        (move, change), place = _pair(work, number), number % (MEMORY + 1)
        share = shares[place] = inverse_products[place] * dot(move, direction, count)
        for k in range(count):
            direction[k] -= share * change[k]
    scale = 0.25
    if stored:
        change, summed = _pair(work, stored - 1)[1], filled(guess, 0)
        for k in range(count):
            summed += change[k] * guess[k] * change[k]
        scale = 1 / (total(summed) * inverse_products[(stored - 1) % (MEMORY + 1)])
    for k in range(count):
        direction[k] *= scale * guess[k]
    for number in range(oldest, stored):
        (move, change), place = _pair(work, number), number % (MEMORY + 1)
        share = shares[place] - inverse_products[place] * dot(change, direction, count)
        for k in range(count):
            direction[k] += share * move[k]
