"""What the reader of a pooled validation should know about its summaries."""

from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from labshift.commands.validate.consortium import selection
from labshift.core.errors import listed
from labshift.core.finding import Finding
from labshift.core.names import category_key, fold, quoted
from labshift.evaluation.notes import reversed_finding
from labshift.evaluation.results.notes import external_site_findings
from labshift.evaluation.sharing.summary import Sharing, SiteFile
from labshift.intake.checks.cautions import few_events
from labshift.metrics.sharing.ledger import FEWEST
from labshift.reporting.metrics import matching
from labshift.reporting.paper.description import Description


def findings(sites: Sequence[SiteFile], tables: Mapping[str, pd.DataFrame]) -> Iterator[Finding]:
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
