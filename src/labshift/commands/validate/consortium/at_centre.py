"""From the sites' summaries to a validation, and the account of its data."""

from collections import Counter
from collections.abc import Sequence

from labshift.commands.validate.analysis import Validation, with_rows
from labshift.commands.validate.consortium import centre_notes, selection
from labshift.commands.validate.options import ValidateOptions
from labshift.core.errors import counted, listed
from labshift.core.reading import Reading
from labshift.evaluation.results.subgroups import subgroup_tables
from labshift.evaluation.sharing.at_centre import grouped_results, pooled_tables
from labshift.evaluation.sharing.summary import SharedModel, Sharing, SiteFile
from labshift.intake.cells.labels import in_natural_order
from labshift.predictors.about import KINDS, About
from labshift.reporting.paper.data import Data
from labshift.reporting.paper.description import Description
from labshift.reporting.paper.flow import Flow


def data_of(sites: Sequence[SiteFile]) -> Data:
    account = [f"The summaries came from {listed((site.site for site in sites), most=60)}."]
    if few := [site.site for site in sites if site.left_out is None]:
        account.append(f"Up to 4 rows were left out, and not counted, at each of {listed(few)}.")
    left_out = sum(site.left_out or 0 for site in sites)
    first = sites[0]
    description, ends = Description.of(first), Counter[str]()
    for site in sites:
        ends.update(Sharing.of(site).classes(site))
    flow = Flow(
        source=counted(len(sites), "summary", "summaries"),
        losses=(("a value missing", left_out),) if left_out else (),
        rows=sum(site.rows for site in sites),
        patients=None if any(site.inferred for site in sites) else sum(s.patients for s in sites),
        sites=len(sites),
        ends=tuple(ends.items()),
        exact=not few,
    )
    reading = Reading(outcome=first.outcome, horizon=first.horizon)
    labels = first.negative, first.positive
    definitions = [*description.definition(reading, labels, False), *selection.methods(sites)]
    return Data([flow], [site.site for site in sites], account, definitions, description.GUIDELINES)


def pooled_validation(sites: Sequence[SiteFile], seed: int) -> Validation:
    first, sharing = sites[0], Sharing.of(sites[0])
    models = {m.name: [site.models[i] for site in sites] for i, m in enumerate(first.models)}
    tables = pooled_tables(sites, models)
    grouped, names = grouped_results(first, models)
    tables |= subgroup_tables(grouped, in_natural_order(names)) if names else {}
    tables |= sharing.tables(sites, models)
    return Validation(
        options=ValidateOptions(prevalence=first.judged_at, seed=seed),
        outcome=first,
        about={name: _about(seen) for name, seen in models.items()},
        labels=(first.negative, first.positive),
        tables=with_rows(tables),
        findings=tuple(centre_notes.findings(sites, tables)),
        by=first.subgroups_by or "",
        cox_weighted=tuple(site.cox_weighted for site in sites if site.version > 1),
        from_summaries=True,
        summary_methods=(_sent(sites), *sharing.methods(sites)),
    )


def _about(seen: Sequence[SharedModel]) -> About:
    model, chosen = seen[0], any(one.threshold_chosen for one in seen)
    kind = KINDS[model.kind]
    return kind(
        model.name, model.threshold, f"'{model.name}' is a {kind.noun}.", model.digest, chosen
    )


def _sent(sites: Sequence[SiteFile]) -> str:
    current = all(site.version > 1 for site in sites)
    rounded = "rounded to a twentieth of those or more coarsely" if current else "rounded"
    return (
        "No patient's data left a site. Each sent estimates with their standard errors, "
        f"{rounded}, and counts in wide bands of risk, which stood in for the smooth curves."
    )
