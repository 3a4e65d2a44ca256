"""Score a model at new labs that first adapt it, from bridging samples or from controls."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from labshift.core.arrays import Floats
from labshift.core.cohort import Cohort
from labshift.evaluation.controls import adapted_log_odds
from labshift.metrics.sample import called_positive
from labshift.populations.labs import Lab, draw_bridge, draw_controls, draw_patients
from labshift.populations.scenario import Scenario
from labshift.predictors.bridging.bridging import bridge
from labshift.predictors.bridging.scales import Scales, rescaled
from labshift.simulation.fitted import Scorable, by_site
from labshift.simulation.kind import Evaluation


def at_adapted_labs(
    scenario: Scenario,
    labs: Lab,
    fitted: Scorable,
    metrics: Sequence[str],
    evaluation: Evaluation,
    seeds: tuple[int, int],
) -> dict[str, Floats]:
    """Each metric at each lab. Every model and every remedy meets the same patients."""
    patients, samples = np.random.default_rng(seeds[0]), np.random.default_rng(seeds)
    parts = []
    for lab in (labs[number] for number in range(evaluation.new_labs)):
        cohort = draw_patients(scenario, lab, evaluation.new_patients, patients)
        risk = _adapted_risk(scenario, lab, fitted, cohort, samples)
        parts.append(
            by_site(cohort, risk, risk, called_positive(risk, evaluation.threshold), metrics)
        )
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _adapted_risk(
    scenario: Scenario, lab: Lab, fitted: Scorable, cohort: Cohort, rng: np.random.Generator
) -> Floats:
    trained = fitted.trained
    assert trained is not None
    scales = Scales.of_trained(trained)
    if scenario.remedy == "bridge":
        pairs = draw_bridge(scenario, lab, rng)
        lines = bridge(scales, *pairs).lines if scales.mapped.any() else {}
        return rescaled(trained, scales, lines).risk(cohort)
    # As in recalibrate, a model that harmonises, or has no controls to match, is left as it is.
    if trained.recipe.uses_site_markers or (known := fitted.controls()) is None:
        return trained.risk(cohort)
    controls = draw_controls(scenario, lab, scenario.remedy_samples, rng)
    return expit(adapted_log_odds(trained, known, controls, cohort))
