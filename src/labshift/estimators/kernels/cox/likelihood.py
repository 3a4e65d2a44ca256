"""The partial likelihood and its derivatives by each row's score, with a fit in each lane.

Rows run from the latest time to the earliest, stratum by stratum, so a risk set is a running sum.
They form blocks: some censored rows, and then the events of one time.

With late entry, rows also leave the sum. What remains may be tiny beside what has left, so those
sums keep their rounding errors, which doubles their precision.
"""

from typing import NamedTuple

from numpy.typing import NDArray

from labshift.core.arrays import Bools, Ints
from labshift.estimators.kernels.jit import helper, inlined
from labshift.estimators.kernels.maths import exp_ratio, log
from labshift.estimators.kernels.simd import Simd, Simds, any_lane, filled, simd, skip, where

# Hazards are kept relative to a recent high score, and may be e to this power above it.
_HEADROOM = 8.0
# What is kept of a block: how far it rescales the sums, its events' weight, and the weighted sums
# over them of 1/S, of 1/S², and of 1/S times the share of the tied events that has left S.
# With late entry, also a running sum and its rounding error.
DECAY, EVENTS, JUMP, SQUARE, MISSED, SUM, ERROR = range(7)
KEPT = 7
NEXT_TO_NONE = 1e-30  # Stands in for a weight of 0 as a divisor.


class Rows(NamedTuple):
    """The order of the rows, and arrays shaped (rows, lanes) unless stated."""

    starts: Ints  # (blocks + 1,)
    first_event: Ints  # (blocks,)
    opens: Bools  # (blocks + 1,): whether a stratum starts here
    until: Ints  # (rows,): the first block that a row has left, or empty without late entry
    leaving: Ints  # The rows in that order
    first_leaving: Ints  # (blocks + 1,): where each block's begin among those
    efron: float  # 1, or 0 for Breslow's ties
    efron_scored: float  # The same, for `losses`
    weighted: bool
    used: NDArray  # The training rows' weights, and 0 in the others
    scored: NDArray  # The same with the held-out rows
    margin: NDArray  # The log hazard ratio
    hazard: NDArray
    expected: NDArray  # The row's expected events
    curvature: NDArray
    wrong: NDArray  # Its events less those expected
    by_block: NDArray  # (KEPT × (blocks + 1), lanes)
    losses: NDArray  # (2, lanes): of the `used` rows and of the `scored` ones
    enough: NDArray  # (lanes,): a fall in the objective that is too small to go on for


@inlined
def _exp(x: Simd) -> Simd:
    above, below = exp_ratio(x)
    return above / below


@inlined
def two_sum(total: Simd, error: Simd, term: Simd) -> tuple[Simd, Simd]:
    """The new sum, and its rounding errors so far, by Knuth's method."""
    summed = total + term
    part = summed - total
    return summed, error + ((total - (summed - part)) + (term - part))


@helper
def _sum_late(rows: Rows, used: Simds) -> Simd:
    """Keep each block's sum over its risk set, less its events. Returns the highest score."""
    margin, hazard, zero = simd(rows.margin), simd(rows.hazard), filled(used, 0)
    total, error, top = zero, zero, zero - 1e30
    for i in range(len(rows.until)):
        top = max(top, where(used[i] > 0.0, margin[i], top))
    for i in range(len(rows.until)):
        hazard[i] = used[i] * _exp(margin[i] - top)
    for block in range(len(rows.first_event)):
        for i in range(rows.starts[block], rows.first_event[block]):
            total, error = two_sum(total, error, hazard[i])
        for k in range(rows.first_leaving[block], rows.first_leaving[block + 1]):
            total, error = two_sum(total, error, zero - hazard[rows.leaving[k]])
        total, error = two_sum(total, zero, error)
        simd(rows.by_block)[KEPT * block + SUM] = max(total, 0.0)
        for i in range(rows.first_event[block], rows.starts[block + 1]):
            total, error = two_sum(total, error, hazard[i])
    return top


@helper
def loss_of(rows: Rows, used: Simds, efron: float) -> Simd:
    """Minus the log partial likelihood at `margin`. It leaves what `differentiate` needs."""
    margin, hazard, zero = simd(rows.margin), simd(rows.hazard), filled(used, 0)
    loss = lost = part = at_risk = top = zero
    product, terms, late = zero + 1.0, 0, len(rows.until) > 0
    lowest = _sum_late(rows, used) if late else zero - 1e30
    for block in range(len(rows.first_event)):
        start, first, end = rows.starts[block], rows.first_event[block], rows.starts[block + 1]
        if rows.opens[block]:
            at_risk, top = zero, lowest
        highest, decay = top, zero + 1.0
        for i in range(start, start if late else end):
            highest = max(highest, where(used[i] > 0.0, margin[i], top))
        if any_lane(highest > top + _HEADROOM):
            decay, top = _exp(top - highest), highest
        at_risk *= decay
        tied = events = count = zero
        for i in range(start, end):
            if not late:
                hazard[i] = used[i] * _exp(margin[i] - top)
            if i < first:
                at_risk += hazard[i]
            else:
                tied += hazard[i]
                events += used[i]
                count += where(used[i] > 0.0, zero + 1.0, 0.0)
        kept = skip(simd(rows.by_block), KEPT * block)
        if late:
            at_risk = kept[SUM]
        stride, usual = zero, events
        if end - first > 1:  # Tied events each count by their mean weight, as in R's coxph.
            stride, usual = efron / max(count, 1.0), events / max(count, 1.0)
        jump = square = missed = gone = zero
        for i in range(first, end):
            left = where(used[i] > 0.0, at_risk + (1.0 - gone) * tied, 1.0)
            inverse = 1.0 / left
            share = where(used[i] > 0.0, usual * inverse, 0.0)
            jump, square, missed = jump + share, square + share * inverse, missed + gone * share
            gone += where(used[i] > 0.0, stride, 0.0)
            part += used[i] * (top - margin[i])
            if rows.weighted or late:
                part += usual * log(left)
            else:
                product *= left
            terms += 1
            if terms % 4 == 0:  # Four share a logarithm, and the sum is Kahan's.
                part += log(product) - lost
                summed = loss + part
                loss, lost, part, product = summed, (summed - loss) - part, zero, zero + 1.0
        at_risk += tied
        kept[DECAY], kept[EVENTS], kept[JUMP] = decay, events, jump
        kept[SQUARE], kept[MISSED] = square, missed
    return loss + (part + log(product) - lost)


@helper
def _differentiate_late(rows: Rows) -> None:
    """A row's exposure is the rise of the cumulative hazard from its entry."""
    used, hazard, zero = simd(rows.used), simd(rows.hazard), filled(simd(rows.used), 0)
    total = error = zero
    for block in range(len(rows.first_event) - 1, -1, -1):
        kept = skip(simd(rows.by_block), KEPT * block)
        total, error = two_sum(total, error, kept[JUMP])
        kept[SUM], kept[ERROR] = total, error
        for i in range(rows.starts[block], rows.starts[block + 1]):
            is_event = i >= rows.first_event[block]
            before = skip(simd(rows.by_block), KEPT * rows.until[i])
            exposure = (total - before[SUM]) + (error - before[ERROR])
            expected = hazard[i] * max(exposure - kept[MISSED] if is_event else exposure, 0.0)
            simd(rows.expected)[i] = simd(rows.curvature)[i] = expected
            simd(rows.wrong)[i] = (used[i] if is_event else zero) - expected


@helper
def differentiate(rows: Rows) -> None:
    """After `loss_of` the training rows, fill in `expected`, `wrong` and `curvature`."""
    if len(rows.until):
        _differentiate_late(rows)
        return
    used, hazard, wrong = simd(rows.used), simd(rows.hazard), simd(rows.wrong)
    exposure = square = zero = filled(used, 0)
    for block in range(len(rows.first_event) - 1, -1, -1):
        kept = skip(simd(rows.by_block), KEPT * block)
        if rows.opens[block + 1]:
            exposure = square = zero
        # Tied events leave their risk set by degrees, which makes their sum of squares smaller.
        stayed = kept[JUMP] - kept[MISSED]
        tied_square = square + stayed * stayed / max(kept[EVENTS], NEXT_TO_NONE)
        exposure, square = exposure + kept[JUMP], square + kept[SQUARE]
        for i in range(rows.starts[block], rows.starts[block + 1]):
            is_event = i >= rows.first_event[block]
            expected = hazard[i] * (exposure - kept[MISSED] if is_event else exposure)
            simd(rows.expected)[i], wrong[i] = expected, (used[i] if is_event else zero) - expected
            # The Hessian lies under the expected events, and under twice its own diagonal. The
            # second is the closer bound for a row that outweighs the rest of its risk set.
            twice = 2.0 * (expected - hazard[i] * hazard[i] * (tied_square if is_event else square))
            simd(rows.curvature)[i] = min(expected, max(twice, 1e-3 * expected))
        exposure, square = exposure * kept[DECAY], square * kept[DECAY] * kept[DECAY]


@helper
def score(rows: Rows) -> None:
    """Complete `losses`, whose first is the solver's own unless ties are scored another way."""
    if rows.efron != rows.efron_scored:
        simd(rows.losses)[0] = loss_of(rows, simd(rows.used), rows.efron_scored)
    simd(rows.losses)[1] = loss_of(rows, simd(rows.scored), rows.efron_scored)
