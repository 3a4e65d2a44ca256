"""The true performance at equally likely new labs, from the sites that a model was tested at."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import pandas as pd
from scipy.special import logit

from labshift.core.arrays import Floats
from labshift.core.capability import Capability
from labshift.core.nouns import Nouns
from labshift.core.target import Target
from labshift.evaluation.risks import Risks, paired_sites
from labshift.evaluation.schemes import Evaluated
from labshift.metrics.catalogue import METRICS, PROPORTIONS
from labshift.metrics.scoring import Scoring
from labshift.metrics.summary import RATES
from labshift.pooling.classical import classical
from labshift.pooling.labs import Labs
from labshift.pooling.paired import paired_difference

OF_CLASSES = tuple(dict.fromkeys(["auc", *RATES, *PROPORTIONS]))
OF_RISKS = (*OF_CLASSES, "calibration_intercept", "calibration_slope")
FORECAST_METRICS = (*OF_RISKS[:3], "uno_c", *OF_RISKS[3:], "oe_ratio", "brier")
"""All that any family forecasts, in the order of the tables."""

COLUMNS = ["metric", "estimate", "lower", "upper", "prevalence"]
_OF_A_CONTRAST = ("estimate", "lower", "upper", "pi_lower", "pi_upper", "sites")


class Forecasting(Capability):
    """What a family forecasts, and the words that differ.

    Attributes:
        pooled: The metrics that several sites can forecast.
        simulated: Those of them that shifted rows show, which are all that one site has.
        stress_methods: Sentences on the shifted rows.
        recalibration_methods: Sentences on recalibrating from a local sample.
    """

    FILE, NAME = "forecasting", "A forecast"

    pooled: ClassVar[tuple[str, ...]]
    simulated: ClassVar[tuple[str, ...]]
    stress_methods: ClassVar[tuple[str, ...]] = ()
    recalibration_methods: ClassVar[tuple[str, ...]] = ()

    def metrics(self, sites: int) -> tuple[str, ...]:
        return self.pooled if sites > 1 else self.simulated

    @abstractmethod
    def tables(self, risks: Risks, threshold: float | Target | None) -> dict[str, pd.DataFrame]:
        """What else several sites tell of the next."""

    @abstractmethod
    def lab(self, nouns: Nouns, level: str | None) -> str:
        """The lab that is forecast: like the sites, unless the outcome's `level` is stated."""

    @abstractmethod
    def basis(self, nouns: Nouns, label: str, level: str, given: bool) -> str:
        """What the outcome was taken to be and how common, without a full stop."""


def joint_draws(labs: Labs, metrics: Sequence[str]) -> dict[str, Floats]:
    """The proportions are joint already. The rest are put in the order that those imply."""
    cases, controls = labs.rates.new_probits
    separation, shift = (cases + controls) / 2, (cases - controls) / 2
    # Calibrated normal scores have an SD of twice their separation, by which a shift moves them.
    too_low = logit(labs.rates.new_labs.prevalence) - 2 * abs(np.median(separation)) * shift
    guides = {"auc": separation, "calibration_slope": separation, "calibration_intercept": too_low}
    rates = labs.rates.new_labs
    unexplained = 1 - (rates.sensitivity + rates.specificity - 1) ** 2
    brier = rates.prevalence * (1 - rates.prevalence) * unexplained
    guides |= {"uno_c": separation, "oe_ratio": too_low, "brier": brier}
    draws = {name: labs.new(name) for name in metrics}
    return draws | {
        name: np.sort(draws[name])[by.argsort().argsort()]
        for name, by in guides.items()
        if name in draws
    }


def ranges(labs: Labs, metrics: Sequence[str], prevalence: float) -> pd.DataFrame:
    """The mean over labs and the next lab's range, just as `validate` gives them."""
    pooled = {name: labs.pooled(name) for name in metrics}
    rows = [(name, p.estimate, p.pi_lower, p.pi_upper, prevalence) for name, p in pooled.items()]
    return pd.DataFrame(rows, columns=COLUMNS)


def forecast_table(labs: Labs, metrics: Sequence[str], prevalence: float) -> pd.DataFrame:
    return ranges(labs, metrics, prevalence).assign(
        method=[labs.pooled(name).method for name in metrics],
        prior_share=[labs.prior_share(name) for name in metrics],
        i2=[classical(METRICS[name], labs.sites).i2 for name in metrics],
        inflation=labs.overlap.mean_inflation,
    )


def site_table(external: Risks, labs: Labs) -> pd.DataFrame:
    names = external.cohort.site_names
    rows = [
        (names[code], site.rows, site.events, metric, found.estimate, found.lower, found.upper)
        for code, site in zip(external.by_site(), labs.sites, strict=True)
        for metric, found in site.estimates.items()
    ]
    return pd.DataFrame(
        rows, columns=["site", "n", "events", "metric", "estimate", "lower", "upper"]
    )


def contrast_table(tested: Sequence[Evaluated], prevalence: float | None) -> pd.DataFrame:
    """Each model less the first, on the same patients."""
    rows = []
    for model in tested[1:]:
        both = [each.risks[each.hardest] for each in (model, tested[0])]
        sites, widening = paired_sites(*both), max(risks.gap_widening for risks in both)
        for metric in Scoring.of(both[0].cohort).paired:
            if all(metric in risks.metrics for risks in both):
                gap = paired_difference(metric, sites, prevalence).stretched(widening)
                named = {"model": model.name, "reference": tested[0].name, "metric": metric}
                rows.append(named | {key: getattr(gap, key) for key in _OF_A_CONTRAST})
    return pd.DataFrame(rows)
