"""Refit every marker to the same bootstrap samples of patients."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from labshift.commands.benefit.options import BenefitOptions
from labshift.core.arrays import Floats
from labshift.engine.seeds import stream
from labshift.engine.workers import Workers
from labshift.evaluation.treatment.marker import Marker
from labshift.evaluation.treatment.measures import Measures, Policy, Resampled, measures
from labshift.evaluation.treatment.rule import for_rule
from labshift.evaluation.treatment.trial import Trial

_CELLS_A_BATCH = 200_000  # Rows times samples: enough to vectorise, and little enough for a cache.
_FEWEST_A_BATCH = 8  # The solver fits so many side by side.

_Batch = tuple[Measures, Measures, Floats | None]


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """One marker's measures, and the lines of a continuous marker's rule, in every sample."""

    measures: dict[tuple[str, str], Resampled]
    lines: Floats | None


def bootstrap(
    trial: Trial, markers: Sequence[Marker], options: BenefitOptions, workers: Workers
) -> list[Bootstrap]:
    size = max(_CELLS_A_BATCH // len(trial), _FEWEST_A_BATCH)
    policy = Policy(options.treat_all, options.least_benefit)
    rules = [for_rule(marker) for marker in markers]

    def refit(marker: Marker, rule: Marker, counts: Floats, balanced: Floats) -> _Batch:
        if marker.trial is not trial:
            balanced = marker.trial.balanced(counts[marker.rows])
        fit, lines = marker.fit(balanced), None if rule.categorical else rule.fit(balanced).lines
        return measures(fit, fit, policy), measures(fit, marker.apparent, policy), lines

    def batch(start: int) -> list[_Batch]:
        rng = stream(options.seed, "bootstrap", start)
        counts = trial.resampled(min(size, options.bootstrap - start), rng)
        balanced = trial.balanced(counts)
        return [refit(*pair, counts, balanced) for pair in zip(markers, rules, strict=True)]

    if not markers:
        return []
    batches = workers.map(batch, range(0, options.bootstrap, size), "Bootstrapping the markers")
    return [
        _joined(measures(marker.apparent, marker.apparent, policy), refits)
        for marker, refits in zip(markers, zip(*batches, strict=True), strict=True)
    ]


def _joined(apparent: Measures, batches: Sequence[_Batch]) -> Bootstrap:
    in_sample, original, lines = zip(*batches, strict=True)
    resampled = {
        key: Resampled(
            float(values[0]),
            np.concatenate([batch[key] for batch in in_sample]),
            np.concatenate([batch[key] for batch in original]),
        )
        for key, values in apparent.items()
    }
    # The share that is negative flatters no rule, so it has no optimism to take off.
    for key, one in resampled.items():
        if key[1] == "p_neg":
            resampled[key] = Resampled(one.apparent, one.own, one.own)
    return Bootstrap(resampled, None if lines[0] is None else np.concatenate(lines, axis=2))
