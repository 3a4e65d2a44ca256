"""A network's error and its gradient, with rows in the lanes.

Weights run layer by layer and unit by unit, each unit's bias first.
"""

from typing import NamedTuple

from numpy.typing import NDArray

from labshift.core.arrays import Ints
from labshift.estimators.kernels.jit import helper, inlined
from labshift.estimators.kernels.maths import log, logistic, misfit
from labshift.estimators.kernels.simd import Simds, filled, lanes, numbers, simd, skip, total

# Vectors of rows that go through the network together.
TILE = 16


class Net(NamedTuple):
    """A network's form, and its scratch space."""

    sizes: Ints  # Units in each layer, from the inputs to the one output
    logistic_output: bool
    cross_entropy: bool
    weighted: bool  # Whether any row counts other than once
    decay: NDArray  # For each weight
    signals: NDArray  # A run of TILE vectors for each unit, and one of ones before each layer's
    blame: NDArray  # Likewise: the error's derivative by the unit's input


@helper
def gradient_of(net: Net, data: NDArray, weights: Simds, gradient: Simds, scored: bool) -> float:
    """Fill in the gradient. Returns the error with its decay term if `scored`.

    `data` has a row for the outcome, one for how much each row counts, one that is 1 except in the
    padding, and one for each input.
    """
    width = lanes(weights[0])
    stride, decay, error = data.shape[1] // width, simd(net.decay), 0.0
    for k in range(len(net.decay) // width):
        gradient[k] = decay[k] * weights[k]
        if scored:
            error += 0.5 * total(gradient[k] * weights[k])
    for start in range(0, stride, TILE):
        count, outcome = min(TILE, stride - start), skip(simd(data), start)
        inputs, step = skip(outcome, 2 * stride), stride
        units, w = skip(simd(net.signals), TILE), numbers(weights)
        last = len(net.sizes) - 1
        for layer in range(1, last + 1):
            fan_in = net.sizes[layer - 1] + 1
            for unit in range(net.sizes[layer]):
                out = skip(units, unit * TILE)
                _weigh(out, inputs, step, w, fan_in, count)
                w = skip(w, fan_in)
                for i in range(count if layer < last else 0):
                    out[i] = logistic(out[i])
            inputs, step = skip(units, -TILE), TILE
            units = skip(units, (net.sizes[layer] + 1) * TILE)
        error += _backward(net, outcome, stride, count, weights, gradient, scored)
    return error


@helper
def one_unit_gradient(net: Net, data: NDArray, weights: Simds, gradient: Simds) -> None:
    """`gradient_of` for the thesis's network, of one hidden unit and a linear output, in one go."""
    width, fan_in, decay = lanes(weights[0]), len(data) - 2, simd(net.decay)
    stride, run, w, out = (
        data.shape[1] // width,
        simd(net.blame),
        numbers(weights),
        numbers(gradient),
    )
    bias, gain = filled(run, w[fan_in]), filled(run, w[fan_in + 1])
    for k in range(len(net.decay) // width):
        gradient[k] = decay[k] * weights[k]
    by_bias = by_gain = filled(run, 0)
    for start in range(0, stride, TILE):
        count, outcome = min(TILE, stride - start), skip(simd(data), start)
        counts, inputs = skip(outcome, stride), skip(outcome, 2 * stride)
        _weigh(run, inputs, stride, w, fan_in, count)
        for i in range(count):
            run[i] = logistic(run[i])
        for i in range(count):
            signal = run[i]
            gap = counts[i] * (gain * signal + (bias - outcome[i]))
            by_bias += gap
            by_gain += gap * signal
            run[i] = gap * (gain * signal * (1.0 - signal))
        _correlate(out, inputs, stride, run, fan_in, count)
    out[fan_in] += total(by_bias)
    out[fan_in + 1] += total(by_gain)


@inlined
def _backward(
    net: Net, outcome: Simds, stride: int, count: int, weights: Simds, gradient: Simds, scored: bool
) -> float:
    signals, blame, used = simd(net.signals), simd(net.blame), skip(outcome, 2 * stride)
    unit_at, weight_at = len(net.signals) - 1, 0
    for layer in range(1, len(net.sizes)):
        weight_at += (net.sizes[layer - 1] + 1) * net.sizes[layer]
    top = unit_at * TILE
    error = _blame_output(net, skip(signals, top), outcome, stride, skip(blame, top), count, scored)
    for layer in range(len(net.sizes) - 1, 0, -1):
        size, fan_in = net.sizes[layer], net.sizes[layer - 1] + 1
        weight_at -= size * fan_in
        below, here = unit_at - 1 - fan_in, skip(blame, unit_at * TILE)
        inputs, step = (skip(signals, below * TILE), TILE) if layer > 1 else (used, stride)
        for unit in range(size):
            out = skip(numbers(gradient), weight_at + unit * fan_in)
            _correlate(out, inputs, step, skip(here, unit * TILE), fan_in, count)
        for j in range(1, fan_in if layer > 1 else 0):
            out, signal = skip(blame, (below + j) * TILE), skip(inputs, j * TILE)
            for i in range(count):
                summed = filled(blame, 0)
                for unit in range(size):
                    summed += (
                        numbers(weights)[weight_at + unit * fan_in + j] * here[unit * TILE + i]
                    )
                out[i] = summed * (signal[i] * (1.0 - signal[i]))
        unit_at = below + 1
    return error


@inlined
def _blame_output(
    net: Net, score: Simds, outcome: Simds, stride: int, blame: Simds, count: int, scored: bool
) -> float:
    counts, used = skip(outcome, stride), skip(outcome, 2 * stride)
    error, product = filled(score, 0), filled(score, 1)
    for i in range(count):
        if net.cross_entropy:
            sign = 1.0 - 2.0 * outcome[i]
            margin = 0.0 - sign * score[i]
            wrong, _, likelier = misfit(margin, used[i])
            blame[i] = counts[i] * sign * wrong
            if net.weighted:
                error -= counts[i] * log(likelier)
            else:  # Then the rows can share a logarithm.
                product *= likelier
            error -= counts[i] * min(margin, 0.0)
        else:
            output = logistic(score[i]) if net.logistic_output else score[i]
            miss = output - outcome[i]
            gap = counts[i] * miss
            blame[i] = gap * (output * (1.0 - output)) if net.logistic_output else gap
            error += 0.5 * gap * miss
    return total(error - log(product)) if scored else 0.0


@inlined
def _weigh(out: Simds, inputs: Simds, step: int, w: Simds, fan_in: int, count: int) -> None:
    """out[i] = Σ_j w[j]·inputs[j, i]."""
    for i in range(0, count - 3, 4):
        s0 = s1 = s2 = s3 = filled(out, 0)
        for j in range(fan_in):
            x, v = skip(inputs, j * step + i), filled(out, w[j])
            s0, s1, s2, s3 = s0 + v * x[0], s1 + v * x[1], s2 + v * x[2], s3 + v * x[3]
        out[i], out[i + 1], out[i + 2], out[i + 3] = s0, s1, s2, s3
    for i in range(count & ~3, count):
        s0 = filled(out, 0)
        for j in range(fan_in):
            s0 += w[j] * inputs[j * step + i]
        out[i] = s0


@inlined
def _correlate(out: Simds, inputs: Simds, step: int, blame: Simds, fan_in: int, count: int) -> None:
    """Add Σ_i blame[i]·inputs[j, i] to the number out[j]."""
    for j in range(0, fan_in, 4):
        # Past the last input, repeat it: four sums side by side take no longer than one.
        more, x0 = fan_in - 1 - j, skip(inputs, j * step)
        x1, x2 = skip(x0, min(1, more) * step), skip(x0, min(2, more) * step)
        x3 = skip(x0, min(3, more) * step)
        s0 = s1 = s2 = s3 = filled(blame, 0)
        for i in range(count):
            v = blame[i]
            s0, s1, s2, s3 = s0 + v * x0[i], s1 + v * x1[i], s2 + v * x2[i], s3 + v * x3[i]
        out[j] += total(s0)
        if more > 0:
            out[j + 1] += total(s1)
        if more > 1:
            out[j + 2] += total(s2)
        if more > 2:
            out[j + 3] += total(s3)
