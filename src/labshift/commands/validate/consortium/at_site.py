"""From one site's rows to the summary that may leave it."""

from collections.abc import Sequence

from pydantic import ValidationError

from labshift.commands.validate.consortium.options import SummariseOptions
from labshift.commands.validate.consortium.selection import conditions
from labshift.core.cohort import Cohort
from labshift.core.errors import InputError, counted
from labshift.core.nouns import Nouns
from labshift.evaluation.sharing.at_site import Tested
from labshift.evaluation.sharing.summary import SharedModel, Sharing, SiteFile
from labshift.intake.read import Intake
from labshift.metrics.sample import Sample
from labshift.metrics.scoring import censoring_by
from labshift.metrics.sharing.ledger import FEWEST, Ledger, classes_of, patients_in, shared_groups
from labshift.predictors.predictor import Scored
from labshift.storage.site_summary import first_fault


def site_file(
    models: Sequence[Scored], intake: Intake, options: SummariseOptions, name: str
) -> SiteFile:
    censoring = censoring_by(intake.cohort, [model.values for model in models])
    tested = [Tested.of(model, censoring, options.prevalence) for model in models]
    _refuse_small(tested[0].sample, intake.cohort, options.horizon)
    try:
        return _site_file(tested, intake, options, name)
    except ValidationError as error:
        raise InputError(
            f"These results cannot be put in a summary ({first_fault(error)}). Look at them with "
            "labshift validate, and check the names and the risks."
        ) from None


def _refuse_small(site: Sample, cohort: Cohort, horizon: float | None) -> None:
    cases, controls = (patients_in(rows, site.patient) for rows in classes_of(site))
    if min(cases, controls) >= FEWEST:
        return
    fault = f"This site has {counted(cases, 'case')} ('{cohort.labels[1]}') and "
    fault += counted(controls, "control") + Nouns.of(cohort.outcome).by
    if not site.weights.any():
        fault = f"Nobody at this site is followed to time {horizon:g}"
    rule = (
        f"{fault}. A summary needs {FEWEST} patients of each class, since with fewer it would come "
        "close to showing them. Join the site with another, or leave it out."
    )
    raise InputError(" ".join([rule, *Sharing.of(site).few_advice]))


def _site_file(
    tested: Sequence[Tested], intake: Intake, options: SummariseOptions, name: str
) -> SiteFile:
    site, subgroups = tested[0].sample, intake.subgroups
    classes, calls = classes_of(site), [one.sample.called for one in tested]
    ledger, members, with_calls = Ledger(classes, site.patient, calls), {}, False
    if subgroups:  # Before the bands, which can be made coarser where a subgroup cannot.
        codes, with_calls = shared_groups(site, subgroups.codes, calls, ledger)
        members = {subgroups.names[code]: subgroups.codes == code for code in codes}

    def shared(one: Tested) -> SharedModel:
        groups = {group: one.among(rows, with_calls) for group, rows in members.items()}
        return one.shared(tested[0], ledger, groups, options.seed, options.threshold)

    return SiteFile(
        site=name,
        outcome=str(options.outcome),
        negative=intake.cohort.labels[0],
        positive=intake.cohort.labels[1],
        horizon=options.horizon,
        same_time_unit=options.same_time_unit,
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
        models=list(map(shared, tested)),
        **Sharing.of(site).site_parts(intake.cohort, site),
    )
