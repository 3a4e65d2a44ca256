"""From one site's rows to each model's results, in the form in which they may leave it."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from labshift.core.arrays import Bools, Floats
from labshift.evaluation.results.net_benefit import MEASURES, site_benefits
from labshift.evaluation.results.refitting import local_gains
from labshift.evaluation.results.subgroups import is_untold
from labshift.evaluation.results.summary import site_results
from labshift.evaluation.risks import Risks
from labshift.evaluation.sharing.results import Difference, Results, RiskBand
from labshift.evaluation.sharing.summary import SharedModel, Sharing, compared
from labshift.metrics.catalogue import PROPORTIONS
from labshift.metrics.sample import Sample
from labshift.metrics.sharing.bands import bands_of
from labshift.metrics.sharing.ledger import Ledger, blurred
from labshift.metrics.sharing.rounding import coarse, coarse_count, coarse_spread
from labshift.metrics.summary import summarise
from labshift.pooling.paired import Pair, PairedDifference, site_gaps
from labshift.predictors.predictor import Scored
from labshift.stats.estimate import Estimate


@dataclass(frozen=True, eq=False)
class Tested:
    """A predictor with its rows. A score with no cut-off has no metric that needs calls."""

    scored: Scored
    threshold: float | None
    risks: Risks
    prevalence: float | None

    @classmethod
    def of(cls, scored: Scored, censoring: Floats | None, prevalence: float | None) -> Self:
        about = scored.about
        threshold = about.threshold if isinstance(about.threshold, float) else None
        cuts = np.full(len(scored.values), np.inf if threshold is None else threshold)
        risks = Risks(
            scored.cohort, scored.values, cuts, is_score=not about.gives_risks, censoring=censoring
        )
        return cls(scored, threshold, risks, prevalence)

    @property
    def sample(self) -> Sample:
        return self.risks.sample()

    def metrics(self, calls: bool = True) -> list[str]:
        calls &= self.threshold is not None
        return [name for name in self.risks.metrics if calls or name not in PROPORTIONS]

    def among(self, rows: Bools, calls: bool) -> Results:
        metrics = self.metrics(calls)
        found = summarise(self.sample.part(rows), metrics, self.prevalence)
        untold = {name: Estimate() for name in metrics if is_untold(name, found)}
        found = replace(found, estimates={**found.estimates, **untold})
        return Results.of(Sharing.of(self.sample).rounded(found), metrics, {})

    def shared(
        self, first: Self, ledger: Ledger, subgroups: dict[str, Results], seed: int, option: object
    ) -> SharedModel:
        """Its bands are entered in the ledger. `option` is the value of `--threshold`."""
        site, about, sharing = self.sample, self.scored.about, Sharing.of(self.sample)
        parts: dict = {"kind": about.kind}
        if about.gives_risks:
            parts["refitting"] = self._refitting(seed)
        if self is not first:
            parts["less_first"] = {
                name: _less_reference(name, Pair(site, first.sample), self.prevalence)
                for name in compared(self.metrics(), first.metrics(), site)
            }
        if self.threshold is not None:
            parts |= sharing.model_parts(site, self.threshold, about.gives_risks, self.prevalence)
        (found,) = site_results(self.risks, self.prevalence)
        assert found.summary
        bands = bands_of(site, self.threshold, ledger, not about.gives_risks)
        return SharedModel(
            name=about.name,
            digest=about.digest,
            threshold=self.threshold,
            threshold_chosen=about.threshold_chosen or option is not None,
            results=Results.of(sharing.rounded(found.summary), self.metrics(), found.notes),
            bands=[RiskBand(**band._asdict()) for band in bands],
            subgroups=subgroups,
            **parts,
        )

    def _refitting(self, seed: int) -> dict[str, dict[str, Difference]]:
        columns = self.scored.predictor.design(self.scored.cohort)
        gains = local_gains(self.sample, columns, seed, self.prevalence)
        refitting: dict[str, dict[str, Difference]] = {}
        for (refit, metric), (gap,) in gains.items():
            refitting.setdefault(refit, {})[metric] = rounded_gap(gap)
        return refitting


def shared_benefits(
    site: Sample, threshold: float, prevalence: float | None
) -> dict[str, Difference]:
    """The net benefits, where no two-by-two table gives them."""
    gaps = map(rounded_gap, site_benefits(site, threshold, prevalence))
    return dict(zip(MEASURES, gaps, strict=True))


def rounded_gap(gap: PairedDifference) -> Difference:
    return Difference(
        value=coarse(gap.value, math.sqrt(gap.unit / gap.size)),
        unit=coarse_spread(gap.unit),
        size=coarse_count(gap.size),
        freedom=coarse_count(gap.freedom),
    )


def _less_reference(name: str, site: Pair, prevalence: float | None) -> Difference:
    (gap,) = site_gaps(name, [site], prevalence)
    if name in PROPORTIONS:
        (hidden,) = site_gaps(name, [Pair(site.model, blurred(*site))], prevalence)
        gap = hidden._replace(value=gap.value)
    return rounded_gap(gap)
