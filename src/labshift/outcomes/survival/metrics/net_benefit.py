"""Net benefit at the horizon, from the risk that was seen among those called positive."""

import numpy as np

from labshift.core.arrays import Bools, Floats
from labshift.metrics.sample import called_positive
from labshift.outcomes.survival.metrics.incidence import Incidence
from labshift.stats.estimate import Estimate, design_effect, wald


def net_benefit_curve(incidence: Incidence, thresholds: Floats) -> Floats:
    sample = incidence.sample
    positives = (called_positive(sample.risk, threshold) for threshold in thresholds)
    shares, risks = np.transpose(
        [(among.mean(), incidence.curve(among, np.array(sample.horizon))) for among in positives]
    )
    return shares * (risks - thresholds) / (1 - thresholds)


def benefit_of(incidence: Incidence, treated: Bools, threshold: float) -> tuple[float, Floats]:
    """The net benefit of treating these rows, and each row's pull on it."""
    share, (risk, pull) = treated.mean(), incidence.risk(treated)
    pull = share * pull + (risk - threshold) * (treated - share) / len(treated)
    return share * (risk - threshold) / (1 - threshold), pull / (1 - threshold)


def net_benefit(incidence: Incidence, threshold: float) -> tuple[Estimate, Estimate]:
    """The net benefit, and by how much it exceeds that of treating everyone."""
    sample = incidence.sample

    def estimate(value: float, pull: Floats) -> Estimate:
        return wald(value, float(pull @ pull) * design_effect(pull, sample.patient))

    model = benefit_of(incidence, called_positive(sample.risk, threshold), threshold)
    everyone = benefit_of(incidence, np.ones(len(sample), bool), threshold)
    return estimate(*model), estimate(model[0] - everyone[0], model[1] - everyone[1])
