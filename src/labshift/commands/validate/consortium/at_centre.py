"""From the sites' summaries to a validation, by the same steps as from their rows."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from labshift.commands.validate.analysis import Validation, with_rows
from labshift.commands.validate.consortium import centre_methods, centre_notes, selection
from labshift.commands.validate.consortium.band_curves import binary_net_benefits, curve_tables
from labshift.commands.validate.options import ValidateOptions
from labshift.commands.validate.over_time import drift_rows
from labshift.core.errors import counted, listed
from labshift.core.names import category_key
from labshift.core.reading import Reading
from labshift.evaluation.results.contrasts import contrast_row, contrast_table
from labshift.evaluation.results.net_benefit import timed_benefits
from labshift.evaluation.results.refitting import refitting_table
from labshift.evaluation.results.subgroups import Grouped, subgroup_tables
from labshift.evaluation.results.summary import SiteResult, Tables
from labshift.intake.cells.labels import in_natural_order
from labshift.metrics.catalogue import METRICS, PROPORTIONS
from labshift.outcomes.survival.metrics.proportional import drift_of
from labshift.outcomes.survival.metrics.site_follow_up import SiteFollowUp
from labshift.pooling.labs import Labs
from labshift.pooling.paired import pooled_difference
from labshift.predictors.predictor import Existing
from labshift.reporting.paper.data import Data, outcome_words
from labshift.reporting.paper.flow import Flow, outcome_names
from labshift.storage.site_summary import SharedModel, SiteFile
from labshift.storage.site_versions import by_hazards

_SCHEME = "external"
_KINDS = {
    "formula": "a formula",
    "saved": "a saved model",
    "risk": "a column of risks",
    "score": "a raw score",
}


def data_of(sites: Sequence[SiteFile]) -> Data:
    account = [f"The summaries came from {listed((site.site for site in sites), most=60)}."]
    if few := [site.site for site in sites if site.left_out is None]:
        account.append(f"Up to 4 rows were left out, and not counted, at each of {listed(few)}.")
    left_out = sum(site.left_out or 0 for site in sites)
    first = sites[0]
    rows, patients, cases, controls = (
        sum(getattr(site, count) for site in sites)
        for count in ("rows", "patients", "cases", "controls")
    )
    names = outcome_names(first.horizon)
    ends = [(names[0], cases), ("Controls", controls)]
    ends += [(names[2], rows - cases - controls)] if first.timed else []
    flow = Flow(
        source=counted(len(sites), "summary", "summaries"),
        losses=(("a value missing", left_out),) if left_out else (),
        rows=rows,
        patients=None if any(site.inferred for site in sites) else patients,
        sites=len(sites),
        ends=tuple(ends),
        exact=not few,
    )
    reading = Reading(outcome=first.outcome, horizon=first.horizon)
    labels = first.negative, first.positive
    definitions = [*outcome_words(reading, labels), *selection.methods(sites)]
    return Data([flow], [site.site for site in sites], account, definitions, first.timed)


def pooled_validation(sites: Sequence[SiteFile], seed: int) -> Validation:
    first, follow_up = sites[0], _follow_up(sites)
    # Each model, as every site saw it.
    models = {m.name: [site.models[i] for site in sites] for i, m in enumerate(first.models)}
    gains: dict = {
        (name, "same_site"): [
            {(refit, m): [d.gap] for refit, of in one.refitting.items() for m, d in of.items()}
            for one in seen
        ]
        for name, seen in models.items()
    }
    tables = {
        **_summary_tables(sites, models),
        **curve_tables(sites, models),
        "contrasts": _contrasts(models),
        "cohorts": _cohorts(sites),
        "refitting": refitting_table(gains),
        **_subgroup_tables(first, models),
    }
    if follow_up:
        tables |= follow_up.tables | _over_time(sites, models)
    else:
        tables["net_benefit"] = binary_net_benefits(sites, models)
    return Validation(
        options=ValidateOptions(prevalence=first.judged_at, seed=seed),
        recipes=(),
        models=tuple(models),
        comparators={},
        labels=(first.negative, first.positive),
        separate=True,
        tables=with_rows(tables),
        findings=tuple(centre_notes.findings(sites, tables)),
        follow_up=follow_up,
        existing={name: _existing(seen) for name, seen in models.items()},
        by=first.subgroups_by or "",
        cox_weighted=tuple(site.cox_weighted for site in sites if not by_hazards(site)),
        from_summaries=True,
        summary_methods=tuple(centre_methods.methods(sites)),
    )


def _existing(seen: Sequence[SharedModel]) -> Existing:
    model, chosen = seen[0], any(one.threshold_chosen for one in seen)
    words = f"'{model.name}' is {_KINDS[model.kind]}."
    return Existing(
        model.name, model.kind, model.threshold, words, model.digest, threshold_chosen=chosen
    )


def _summary_tables(
    sites: Sequence[SiteFile], models: dict[str, list[SharedModel]]
) -> dict[str, pd.DataFrame]:
    tables, first = Tables(), sites[0]
    for name, seen in models.items():
        summaries, results = [one.summary(first.judged_at) for one in seen], []
        for site, one, summary in zip(sites, seen, summaries, strict=True):
            counts: dict = {"n": site.rows, "events": site.cases}
            if site.timed:
                counts |= {"controls": site.controls, "observed": summary.prevalence}
            notes = dict.fromkeys(PROPORTIONS, "no cut-off")
            notes |= {metric: found.note or "" for metric, found in one.results.metrics.items()}
            results.append(SiteResult(site.site, counts, summary, notes))
        tables.add_pooled(name, _SCHEME, seen[0].metrics(first.timed), results, Labs(summaries))
    return tables.frames()


def _contrasts(models: dict[str, list[SharedModel]]) -> pd.DataFrame:
    first, *others = models
    rows = []
    for name in others:
        for metric in models[name][0].less_first:
            gap = pooled_difference(metric, [one.less_first[metric].gap for one in models[name]])
            rows.append(contrast_row((name, first, _SCHEME, metric), gap, gap.sites))
    return contrast_table(rows)


def _cohorts(sites: Sequence[SiteFile]) -> pd.DataFrame:
    table = pd.DataFrame(
        [
            (
                s.site,
                _SCHEME,
                s.rows,
                np.nan if s.inferred else s.patients,
                s.cases,
                s.controls,
                s.models[0].results.prevalence,
            )
            for s in sites
        ],
        columns=["site", "role", "n", "patients", "events", "controls", "prevalence"],
    ).assign(missing=np.nan, incomplete=np.nan)
    return table if sites[0].timed else table.drop(columns="controls")


def _subgroup_tables(
    first: SiteFile, models: dict[str, list[SharedModel]]
) -> dict[str, pd.DataFrame]:
    """Calls are pooled only if no site withheld them: those that did had the fewest errors."""
    names: dict[str, str] = {}
    grouped = []
    for name, seen in models.items():
        metrics = seen[0].metrics(first.timed)
        if not all(group.has_calls for one in seen for group in one.subgroups.values()):
            restated = (m for m in metrics if first.judged_at and METRICS[m].with_prevalence)
            lacking = {*PROPORTIONS, *restated}
            metrics = [metric for metric in metrics if metric not in lacking]
        groups = [
            {
                names.setdefault(category_key(group), group): results.summary(first.judged_at)
                for group, results in one.subgroups.items()
            }
            for one in seen
        ]
        grouped.append(Grouped(name, _SCHEME, metrics, groups))
    return subgroup_tables(grouped, in_natural_order(names.values())) if names else {}


def _over_time(
    sites: Sequence[SiteFile], models: dict[str, list[SharedModel]]
) -> dict[str, pd.DataFrame]:
    benefits: list[dict] = []
    drifts: list[dict] = []
    for name, seen in models.items():
        if seen[0].kind == "score":
            continue
        named = {"model": name, "scheme": _SCHEME}
        gaps = {
            site.site: [one.net_benefit["net_benefit"].gap, one.net_benefit["over_treat_all"].gap]
            for site, one in zip(sites, seen, strict=True)
        }
        found = timed_benefits(gaps, seen[0].threshold or 0)
        benefits += (named | row for row in found.to_dict("records"))
        drifts += drift_rows(named, drift_of(np.array(one.trend) for one in seen))
    return {"net_benefit": pd.DataFrame(benefits), "proportional_hazards": pd.DataFrame(drifts)}


def _follow_up(sites: Sequence[SiteFile]) -> SiteFollowUp | None:
    rows: list[dict] = []
    points: list[dict] = []
    for site in sites:
        if (followed := site.follow_up) is None:
            return None
        counts = {"n": site.rows, "all_events": None, "events": site.cases}
        counts["competing"] = followed.competing
        counts["censored"] = site.rows - site.cases - site.controls
        rows.append(
            {"site": site.site, **counts, **followed.model_dump(exclude={"curve", "followed"})}
        )
        points += ({"site": site.site, **point.model_dump()} for point in followed.curve)
    unsure = ("all_events", "competing", "beyond", "median_follow_up")
    table = pd.DataFrame(rows).astype(dict.fromkeys(unsure, float))
    curves = pd.DataFrame(points, columns=["site", "time", "risk", "at_risk"])
    return SiteFollowUp(sites[0].horizon or 0, table, curves)
