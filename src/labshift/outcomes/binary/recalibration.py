"""Update risks on the scale of the log odds."""

from typing import Self

import numpy as np
from scipy.special import expit

from labshift.core.arrays import Bools, Floats
from labshift.metrics.calibration import varies
from labshift.metrics.recalibration import Recalibration
from labshift.metrics.sample import Sample, safe_logit
from labshift.stats.logistic import fit_logistic

# Wide normal priors centred on 'no change'. They keep the update finite when the samples hold
# one class or are separated, and count for less than one sample otherwise.
OFFSET_PRIOR_SD = 2.5
SLOPE_PRIOR_SD = 1.0

_RIDGE = np.array([OFFSET_PRIOR_SD**-2, SLOPE_PRIOR_SD**-2])


def _worth(sample: Sample) -> Floats:
    """The weights, on the scale at which a prior counts for as much as it should."""
    return sample.weights * (sample.size / len(sample) if sample.sampled else 1)


class LogisticRecalibration(Recalibration):
    REFITS = (
        f"Each refit had normal priors centred on no change, of SD {OFFSET_PRIOR_SD:g} for the "
        f"intercept and {SLOPE_PRIOR_SD:g} for any slope.",
    )

    def apply(self, risk: Floats) -> Floats:
        return expit(self.intercept + self.slope * safe_logit(risk))

    @classmethod
    def fit(cls, sample: Sample, slope: bool = False) -> Self:
        """Always finite. The slope stays 1 with one class or equal risks."""
        if not len(sample):
            return cls()
        outcome, logits = sample.outcome, sample.logits
        width = 2 if slope and sample.has_both_classes and varies(logits) else 1
        design = np.column_stack([np.ones(len(logits)), logits])[:, :width]
        fit = fit_logistic(design, outcome, logits, weights := _worth(sample), _RIDGE[:width])
        variances = np.diag(fit.covariance)
        if (sample.sampled or sample.patient_count < len(sample)) and sample.has_both_classes:
            residuals = weights * (outcome - expit(logits + design @ fit.coef))
            variances = np.array([*map(sample.variance_of, fit.covariance @ design.T * residuals)])
        (intercept, change), errors = np.append(fit.coef, 0)[:2].tolist(), np.sqrt(variances)
        return cls(intercept, 1 + change, *errors.tolist())

    @classmethod
    def after_offset(cls, site: Sample, local: Bools) -> Floats:
        return site.logits + cls.fit(site.take(local)).intercept

    @classmethod
    def revised(
        cls, known: Sample, everyone: Sample, held: Bools, columns: Floats, ridge: Floats
    ) -> Floats:
        logits, ridge = everyone.logits, np.append(_RIDGE, ridge)
        columns = np.column_stack([np.ones(len(logits)), logits, columns])
        fit = fit_logistic(columns[~held], known.outcome, logits[~held], _worth(known), ridge)
        return expit(logits[held] + columns[held] @ fit.coef)
