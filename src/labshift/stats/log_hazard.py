"""log(−log(1 − risk)), the scale on which a Cox model's risks are linear."""

import numpy as np

from labshift.core.arrays import Floats


def log_hazard(risk: Floats | float) -> Floats:
    return np.log(-np.log1p(-np.clip(risk, 1e-300, 1 - 1e-15)))


def log_odds_from(log_hazards: Floats) -> Floats:
    hazards = np.exp(np.clip(log_hazards, -700, 50))
    return hazards + np.log(-np.expm1(-hazards))


def risk_from(log_hazards: Floats | float) -> Floats:
    return -np.expm1(-np.exp(np.minimum(log_hazards, 50)))
