"""From one site's rows to the summary that may leave it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import ValidationError

from labshift.commands.validate.consortium.options import SummariseOptions
from labshift.commands.validate.consortium.selection import conditions
from labshift.core.arrays import Floats
from labshift.core.errors import InputError, counted
from labshift.evaluation.results.net_benefit import MEASURES, site_benefits
from labshift.evaluation.results.refitting import local_gains
from labshift.evaluation.results.sharing import rounded_gap, shared_gaps
from labshift.evaluation.results.summary import site_results
from labshift.evaluation.risks import Risks
from labshift.intake.read import Intake
from labshift.metrics.catalogue import PROPORTIONS
from labshift.metrics.sample import Sample
from labshift.metrics.sharing.bands import bands_of
from labshift.metrics.sharing.groups import shared_groups
from labshift.metrics.sharing.ledger import FEWEST, Ledger, classes_of, patients_in
from labshift.metrics.sharing.rounding import coarse, coarse_spread, rounded
from labshift.metrics.summary import summarise
from labshift.outcomes.survival.metrics.proportional import site_trend
from labshift.outcomes.survival.metrics.sample import TimedSample, censoring_by
from labshift.outcomes.survival.metrics.shared_follow_up import shared_follow_up
from labshift.outcomes.survival.metrics.site_follow_up import SiteFollowUp
from labshift.pooling.paired import Pair, PairedDifference
from labshift.predictors.predictor import Scored
from labshift.stats.estimate import Z
from labshift.storage.site_results import (
    Difference,
    Followed,
    Point,
    Results,
    RiskBand,
    TwoByTwo,
    known,
)
from labshift.storage.site_summary import SharedModel, SiteFile, compared, first_fault


@dataclass(frozen=True, eq=False)
class _Tested:
    """A predictor with its rows. A score with no cut-off has no metric that needs calls."""

    scored: Scored
    threshold: float | None
    risks: Risks
    sample: Sample

    @classmethod
    def of(cls, scored: Scored, censoring: Floats | None) -> "_Tested":
        about = scored.predictor.about
        threshold = about.threshold if isinstance(about.threshold, float) else None
        cuts = np.full(len(scored.values), np.inf if threshold is None else threshold)
        risks = Risks(
            scored.cohort, scored.values, cuts, is_score=about.is_score, censoring=censoring
        )
        return cls(scored, threshold, risks, risks.sample())

    def metrics(self, calls: bool = True) -> list[str]:
        calls &= self.threshold is not None
        return [name for name in self.risks.metrics if calls or name not in PROPORTIONS]


def site_file(
    models: Sequence[Scored], intake: Intake, options: SummariseOptions, name: str
) -> SiteFile:
    censoring = censoring_by(intake.cohort, [model.values for model in models])
    tested = [_Tested.of(model, censoring) for model in models]
    _refuse_small(tested[0].sample, intake.cohort.labels[1], options.horizon)
    try:
        return _site_file(tested, intake, options, name)
    except ValidationError as error:
        raise InputError(
            f"These results cannot be put in a summary ({first_fault(error)}). Look at them with "
            "labshift validate, and check the names and the risks."
        ) from None


def _refuse_small(site: Sample, positive: str, horizon: float | None) -> None:
    cases, controls = (patients_in(rows, site.patient) for rows in classes_of(site))
    if min(cases, controls) >= FEWEST:
        return
    fault = f"This site has {counted(cases, 'case')} ('{positive}') and "
    fault += counted(controls, "control") + (f" by time {horizon:g}" if horizon else "")
    if not site.weights.any():
        fault = f"Nobody at this site is followed to time {horizon:g}"
    raise InputError(
        f"{fault}. A summary needs {FEWEST} patients of each class, since with fewer it would come "
        "close to showing them. Join the site with another, or leave it out."
        + (" First check that its times are in the unit of --horizon." if horizon else "")
    )


def _site_file(
    tested: Sequence[_Tested], intake: Intake, options: SummariseOptions, name: str
) -> SiteFile:
    site, subgroups = tested[0].sample, intake.subgroups
    classes, calls = classes_of(site), [one.sample.called for one in tested]
    ledger, members, with_calls = Ledger(classes, site.patient, calls), {}, False
    if subgroups:  # Before the bands, which can be made coarser where a subgroup cannot.
        codes, with_calls = shared_groups(site, subgroups.codes, calls, ledger)
        members = {subgroups.names[code]: subgroups.codes == code for code in codes}

    def in_groups(one: _Tested) -> dict[str, Results]:
        metrics = one.metrics(with_calls)
        return {
            group: Results.of(
                rounded(summarise(one.sample.take(rows), metrics, options.prevalence), site.timed),
                metrics,
                {},
            )
            for group, rows in members.items()
        }

    return SiteFile(
        site=name,
        outcome=str(options.outcome),
        negative=intake.cohort.labels[0],
        positive=intake.cohort.labels[1],
        horizon=options.horizon,
        same_time_unit=options.same_time_unit,
        cox_weighted=tested[0].risks.cox_weighted,
        judged_at=options.prevalence,
        subgroups_by=subgroups.by if subgroups else None,
        where=conditions(intake.published.where, options.site, name),
        rows=len(site),
        patients=site.patient_count,
        inferred=intake.cohort.inferred,
        cases=int(classes[0].sum()),
        controls=int(classes[1].sum()),
        left_out=None if 0 < intake.dropped < FEWEST else int(intake.dropped),
        warnings=sorted({finding.code for finding in intake.findings if finding.urgent}),
        follow_up=_followed(SiteFollowUp.of(intake.cohort), site),
        models=[_model(one, tested[0], ledger, in_groups(one), options) for one in tested],
    )


def _model(
    one: _Tested,
    first: _Tested,
    ledger: Ledger,
    subgroups: dict[str, Results],
    options: SummariseOptions,
) -> SharedModel:
    site, predictor, prevalence = one.sample, one.scored.predictor, options.prevalence
    about = predictor.about
    parts: dict = {}

    def difference(gap: PairedDifference) -> Difference:
        return Difference.of(rounded_gap(gap))

    if one is not first:
        parts["less_first"] = {
            name: Difference.of(*shared_gaps(name, Pair(site, first.sample), prevalence))
            for name in compared(one.metrics(), first.metrics(), site.timed)
        }
    refitting: dict = {}
    if not about.is_score:
        gains = local_gains(site, predictor.design(one.scored.cohort), options.seed, prevalence)
        for (refit, metric), (gap,) in gains.items():
            refitting.setdefault(refit, {})[metric] = difference(gap)
    if isinstance(site, TimedSample) and one.threshold and not about.is_score:
        benefits = map(difference, site_benefits(site, one.threshold))
        parts["net_benefit"] = dict(zip(MEASURES, benefits, strict=True))
        score, *spreads = site_trend(site)
        parts["trend"] = (coarse(score, math.sqrt(spreads[1])), *map(coarse_spread, spreads))
    (found,) = site_results(one.risks, prevalence)
    assert found.summary
    bands = bands_of(site, one.threshold, ledger, about.is_score)
    return SharedModel(
        name=about.name,
        kind=about.kind,
        digest=about.digest,
        threshold=one.threshold,
        threshold_chosen=about.threshold_chosen or options.threshold is not None,
        two_by_two=None if site.timed or one.threshold is None else _two_by_two(site),
        results=Results.of(rounded(found.summary, site.timed), one.metrics(), found.notes),
        bands=[RiskBand(**band._asdict()) for band in bands],
        refitting=refitting,
        subgroups=subgroups,
        **parts,
    )


def _two_by_two(site: Sample) -> TwoByTwo:
    cells = np.bincount(2 * ~site.case + ~site.called, minlength=4).tolist()
    return TwoByTwo(**dict(zip(TwoByTwo.model_fields, cells, strict=True)))


def _followed(followed: SiteFollowUp | None, site: Sample) -> Followed | None:
    if followed is None or not isinstance(site, TimedSample):
        return None
    shared = shared_follow_up(followed, site)
    row = shared.sites.iloc[0]
    parts: dict = {kind: int(row[kind]) for kind in ("competing", "beyond") if row[kind] >= 0}
    error = (row["upper"] - row["lower"]) / (2 * Z)
    parts |= {name: coarse(row[name], error) for name in ("risk", "lower", "upper")}
    return Followed(
        **parts,
        median_follow_up=known(row["median_follow_up"]),
        followed=float(f"{np.quantile(site.time, 0.9):.1g}"),
        curve=[
            Point(time=float(f"{time:.12g}"), risk=coarse(risk, error), at_risk=at_risk)
            for _, time, risk, at_risk in shared.curves.itertuples(index=False)
        ],
    )
