"""The joint model of prevalence, sensitivity and specificity, which gives every proportion.

A lab's sensitivity is Φ(separation + shift), and its specificity Φ(separation − shift). Both may
follow its log odds of being a case, as they do where labs differ in how ill their patients are.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, logit, ndtr

from labshift.core.arrays import Floats
from labshift.metrics.metric import Metric
from labshift.metrics.score_model import Rates
from labshift.metrics.summary import RATES, SiteSummary
from labshift.pooling.evidence import NODE_SHARES, NODES, PROBIT, logit_binomial, probit_binomial
from labshift.pooling.model import Posterior, Prior, fit
from labshift.pooling.overlap import Overlap
from labshift.pooling.pooled import Draws
from labshift.pooling.priors import Spreads

_WAYS = ((1.0, 1.0), (1.0, -1.0))  # What the separation and the shift add to the two probits.
_LOGIT_MEAN_SD = 5.0
_FARTHEST_SDS = 3.0
_DOUBT = 4  # A trend that is as likely to fall as to rise is followed a sixteenth of the way.
_TINY = 1e-12


@dataclass(frozen=True, eq=False)
class CaseMix:
    """The labs' log odds of being a case. `given` is the prevalence where the model is used."""

    posterior: Posterior
    given: float | None

    @classmethod
    def of(cls, sites: Sequence[SiteSummary], spreads: Spreads) -> "CaseMix":
        shares, sizes = np.array([[(site.prevalence, site.size) for site in sites]]).transpose(
            2, 0, 1
        )
        spread = spreads["prevalence"]
        prior = Prior((spread.scale,), spread.freedom, _LOGIT_MEAN_SD)
        return cls(fit(logit_binomial(shares * sizes, sizes), prior, stream=1), sites[0].judged_at)

    @property
    def centre(self) -> float:
        return float(self.posterior.sites.mean())

    @property
    def sites(self) -> Floats:
        """Each site's log odds about their centre: the covariate of the other fits."""
        return self.posterior.sites[0] - self.centre

    @property
    def target(self) -> float:
        """The covariate at the given prevalence.

        A prevalence far outside the sites' own is put down to how they were sampled, as with one
        control for each case, so the trend is not followed all the way there.
        """
        assert self.given is not None
        reach = _FARTHEST_SDS * np.sqrt((self.sites**2).sum() / max(len(self.sites) - 1, 1))
        return float(np.clip(logit(self.given) - self.centre, -reach, reach))


@dataclass(frozen=True, eq=False)
class JointRates:
    """The fitted model."""

    sites: Sequence[SiteSummary]
    mix: CaseMix
    posterior: Posterior
    overlap: Overlap

    @classmethod
    def of(
        cls, sites: Sequence[SiteSummary], mix: CaseMix, spreads: Spreads, overlap: Overlap
    ) -> "JointRates":
        ways = separation, shift = spreads["separation"], spreads["shift"]
        scales, trends = (separation.scale, shift.scale), tuple(way.trend for way in ways)
        prior = Prior(scales, shift.freedom, PROBIT.mean_sd, trends, _WAYS)
        posterior = fit(probit_binomial(*_counts(sites)), prior, mix.sites)
        return cls(sites, mix, posterior, overlap)

    def draws(self, metric: Metric) -> Draws | None:
        """None if the metric is undefined on all the sites' rows together."""
        assert metric.from_rates
        with np.errstate(invalid="ignore"):
            if np.isnan(metric.from_rates(self._counted)):
                return None
        # PPV, say, is that of all the labs' calls together, so that Bayes's rule holds of it.
        estimate, mean = (
            metric.from_rates(_mean_table(*labs, by_patient=metric.with_prevalence))
            for labs in (self._seen, self._populations)
        )
        new = metric.from_rates(self.new_labs)
        # The SD between labs, from the quartiles of a new lab's distance from its population.
        tau2 = (np.median(np.abs(PROBIT.to(new) - PROBIT.to(mean))) / 0.6745) ** 2
        known = sum(math.isfinite(site.estimates[metric.name].estimate) for site in self.sites)
        return Draws(float(estimate), mean, new, tau2, known, self.posterior.narrower)

    def moved(self, covariate: Floats | float) -> Floats:
        """Labs' covariates, drawn toward that of any given prevalence.

        They go all the way only where case mix is clear: labs with more cases call more positive.
        Otherwise each class's risks are taken not to depend on the prevalence.
        """
        if self.mix.given is None:
            return np.asarray(covariate)
        sensitivity, specificity = self.posterior.trend
        trust = np.mean(sensitivity > specificity) ** _DOUBT
        return trust * self.mix.target + np.sqrt(1 - trust**2) * covariate

    @cached_property
    def new_covariate(self) -> Floats:
        return self.moved(self._new_log_odds - self.mix.centre)

    @cached_property
    def new_probits(self) -> Floats:
        """The probits of sensitivity and specificity at equally likely new labs."""
        found, covariate = self.posterior, self.new_covariate
        return self.overlap.spread(found.mean + found.trend * covariate + found.effect)

    @cached_property
    def new_labs(self) -> Rates:
        given = self.mix.given
        prevalence = expit(self._new_log_odds) if given is None else np.asarray(given)
        sensitivity, specificity = ndtr(self.new_probits).clip(_TINY, 1 - _TINY)
        return Rates(sensitivity, specificity, prevalence)

    @property
    def _new_log_odds(self) -> Floats:
        return self.mix.posterior.mean[0] + self.mix.posterior.effect[0]

    @cached_property
    def _counted(self) -> Rates:
        right, totals = (counts.sum(axis=1) for counts in _counts(self.sites))
        sensitivity, specificity = right / totals
        return Rates(sensitivity, specificity, totals[0] / totals.sum())

    @cached_property
    def _seen(self) -> tuple[Floats, Floats, Floats]:
        """The sites' shrunken rates and prevalences, and their equal shares."""
        found, mix, count = self.posterior, self.mix, len(self.sites)
        probits = found.sites
        if mix.given is None:
            deviations = np.sqrt(mix.posterior.doubts) * NODES[:, None]
            prevalence = NODE_SHARES @ expit(mix.posterior.sites + deviations)
        else:
            prevalence = np.full(count, mix.given)
            probits = probits + found.trend.mean(axis=1, keepdims=True) * (
                self.moved(mix.sites) - mix.sites
            )
        counted = np.array(self._counted[:2])[:, None]
        rates = np.where(counted % 1 == 0, counted, PROBIT.mean(probits, found.doubts))
        return rates, prevalence, np.full(count, 1 / count)

    @cached_property
    def _populations(self) -> tuple[Floats, Floats, Floats]:
        """Each draw's mean rates at a few prevalences, and the share of labs at each."""
        found, mix = self.posterior, self.mix
        log_odds = mix.posterior.mean.T + mix.posterior.sd.T * NODES
        prevalence = expit(log_odds) if mix.given is None else np.full(len(NODES), mix.given)
        covariate = self.moved(log_odds - mix.centre)
        probits = found.mean[..., None] + found.trend[..., None] * covariate
        rates = PROBIT.mean(probits, found.sd[..., None] ** 2).clip(_TINY, 1 - _TINY)
        return rates, prevalence, NODE_SHARES


def _mean_table(rates: Floats, prevalence: Floats, shares: Floats, by_patient: bool) -> Rates:
    """Mean rates over labs, on the last axis: those of their mean 2×2 table, or plain means."""
    cases, controls = (prevalence, 1 - prevalence) if by_patient else (np.ones(len(shares)),) * 2
    sensitivity = (rates[0] * cases) @ shares / (cases @ shares)
    return Rates(
        sensitivity, (rates[1] * controls) @ shares / (controls @ shares), prevalence @ shares
    )


def _counts(sites: Sequence[SiteSummary]) -> tuple[Floats, Floats]:
    """Right calls and totals, among cases and among controls."""
    totals = np.array([[site.sizes[name] for site in sites] for name in RATES])
    shares = np.array([[site.estimates[name].estimate for site in sites] for name in RATES])
    return np.nan_to_num(shares) * totals, totals
