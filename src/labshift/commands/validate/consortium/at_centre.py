"""From the sites' summaries to a validation, with what its reader should know about them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from labshift.commands.validate.analysis import Validation, with_rows
from labshift.commands.validate.consortium import selection
from labshift.commands.validate.options import ValidateOptions
from labshift.core.errors import counted, listed
from labshift.core.finding import Finding
from labshift.core.names import category_key, fold, quoted
from labshift.core.options.reading import Reading
from labshift.evaluation.notes import external_site_findings, reversed_finding
from labshift.evaluation.results.subgroups import subgroup_tables
from labshift.evaluation.sharing.at_centre import grouped_results, pooled_tables
from labshift.evaluation.sharing.summary import SharedModel, Sharing, SiteFile
from labshift.intake.cells.labels import in_natural_order
from labshift.intake.checks.quality import few_events
from labshift.metrics.sharing.ledger import FEWEST
from labshift.predictors.about import KINDS, About
from labshift.reporting.metrics import matching
from labshift.reporting.paper.data import Data, Flow
from labshift.reporting.paper.description import Description
from labshift.reporting.paper.design import PLAIN_COHORT, WEIGHTED, WEIGHTED_CENSORING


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
    definitions += _designs(sites)
    return Data([flow], [site.site for site in sites], account, definitions, description.GUIDELINES)


def _designs(sites: Sequence[SiteFile]) -> Iterator[str]:
    if not (weighted := [site.site for site in sites if site.effective_rows]):
        yield PLAIN_COHORT
        return
    rest = ", and the other sites were plain cohorts" if len(weighted) < len(sites) else ""
    yield f"The samples had sampling weights at {listed(weighted, most=60)}{rest}."
    yield WEIGHTED
    yield from [WEIGHTED_CENSORING] if sites[0].horizon else []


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
        about={name: _about(sites, seen) for name, seen in models.items()},
        labels=(first.negative, first.positive),
        tables=with_rows(tables),
        findings=tuple(_findings(sites, tables)),
        by=first.subgroups_by or "",
        cox_weighted=tuple(site.cox_weighted for site in sites if site.version > 1),
        from_summaries=True,
        summary_methods=(_sent(sites), *sharing.methods(sites)),
    )


def _about(sites: Sequence[SiteFile], seen: Sequence[SharedModel]) -> About:
    model, kind = seen[0], KINDS[seen[0].kind]
    chosen = any(map(SiteFile.chose_threshold, sites, seen))
    words = f"'{model.name}' is a {kind.noun}."
    return kind(model.name, model.threshold, words, model.digest, chosen)


def _sent(sites: Sequence[SiteFile]) -> str:
    current = all(site.version > 1 for site in sites)
    rounded = "rounded to a twentieth of those or more coarsely" if current else "rounded"
    exact = any(model.two_by_two for site in sites for model in site.models)
    return (
        "No patient's data left a site. Each sent estimates with their standard errors, "
        f"{rounded}, and counts in wide bands of risk, which stood in for the smooth curves."
        + (" Each also sent its exact two-by-two table at the threshold." if exact else "")
    )


def _findings(sites: Sequence[SiteFile], tables: Mapping[str, pd.DataFrame]) -> Iterator[Finding]:
    first = sites[0]
    yield from selection.findings(sites)
    for model in first.models:
        if matching(tables["summary"], model=model.name, metric="auc")["upper"].item() < 0.5:
            yield reversed_finding(model.name, not model.gives_risks)
    if warned := [f"{site.site} ({', '.join(site.warnings)})" for site in sites if site.warnings]:
        yield Finding(
            "site_warnings",
            f"labshift summarise cast doubt on the data at {listed(warned)}.",
            "Ask each what the top of its report says.",
            urgent=True,
        )
    outcomes = {(fold(s.outcome), category_key(s.positive)): s for s in reversed(sites)}.values()
    if len(outcomes) > 1:
        named = (f"{s.outcome} is '{s.positive}' at {s.site}" for s in outcomes)
        yield Finding(
            "outcomes_differ",
            f"The sites name their cases differently: {listed(named)}.",
            "Check that these mean the same.",
            urgent=True,
        )
    yield from Sharing.of(first).findings(sites)
    yield from external_site_findings(len(sites))
    of_sites = Description.of(first).site_findings(tables["cohorts"])
    yield from (one for one in of_sites if one.code == "small_site")
    yield from few_events(min(sum(s.cases for s in sites), sum(s.controls for s in sites)))
    if columns := [model.name for model in first.models if not model.digest]:
        yield Finding(
            "columns_unchecked",
            f"Each site made its own {quoted(columns)}, so only the names could be compared.",
            "With a formula file or a model.json, pool checks that the model is the same.",
        )
    if first.models[0].gives_risks and tables["decision_curves"].empty:
        yield Finding(
            "no_decision_curves",
            "The sites could share too few bands of risk for decision curves.",
        )
    if first.subgroups_by:
        yield from _subgroup_findings(sites)


def _subgroup_findings(sites: Sequence[SiteFile]) -> Iterator[Finding]:
    groups = {site.site: site.models[0].subgroups.values() for site in sites}
    short = {site.site: site.rows - sum(g.rows for g in groups[site.site]) for site in sites}
    if any(short.values()):
        yield Finding(
            "subgroups_withheld",
            f"The subgroups leave out {sum(short.values()):,} rows, at "
            f"{listed(name for name in short if short[name])}. A site withholds a subgroup that is "
            f"not known, or that would give away a count under {FEWEST}.",
            "They describe the sites where each subgroup is well filled.",
        )
    silent = [name for name, given in groups.items() if not all(g.has_calls for g in given)]
    if silent and sites[0].models[0].results.has_calls:
        yield Finding(
            "subgroup_calls_withheld",
            f"The subgroups have no sensitivity or specificity, since at {listed(silent)} those "
            f"would give away a count under {FEWEST}. The other sites alone would be biased.",
        )
