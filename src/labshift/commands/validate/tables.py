"""The report's tables, worded and rounded."""

from collections.abc import Iterable, Iterator
from itertools import product

import pandas as pd

from labshift.commands.validate.view import ValidationView
from labshift.core.errors import listed
from labshift.evaluation.results.gaps import ANY_MARKER
from labshift.evaluation.results.losses import STEPS
from labshift.evaluation.results.summary import SCHEMES
from labshift.metrics.catalogue import METRICS, PROPORTIONS
from labshift.pooling.classical import SMALL_CLASS
from labshift.reporting.document import MOST_SITES, ShownTable
from labshift.reporting.metrics import (
    digits_of,
    metric_name,
    metric_span,
    metric_value,
    short_name,
    worded,
    worded_metric,
)
from labshift.reporting.words import (
    UNDEFINED,
    by_site_name,
    given_percent,
    number,
    p_value,
    percent,
    shortened,
    site_name,
)

MOST_MARKERS = 15

_FEW_SITES = 5
_MEANINGS = {
    "apparent": "the rows that trained the model",
    "internal": "all the held-out rows together",
    "internal_within": "the same predictions, within each site and pooled",
    "bootstrap": "the training rows, less the optimism",
}
_PARTS = {
    "internal": "All rows",
    "mixing": "site mixing",
    "internal_within": "Within a site",
    "rest": "not repairable",
    "after_offset": "After an offset",
    "offset": "repairable",
}


def headline(view: ValidationView) -> ShownTable:
    schemes = [scheme for scheme in _schemes(view) if scheme != "apparent"]
    models = list(dict.fromkeys(view.tables["summary"]["model"]))
    if len(models) > 3:
        schemes = [scheme for scheme in schemes if scheme in ("internal", "external")]
    rows = [
        _headline_row(view, model, scheme, first=not place)
        for model in models
        for place, scheme in enumerate(s for s in schemes if s in _schemes(view, model=model))
    ]
    frame = pd.DataFrame(rows)
    note = _scheme_key(view, schemes)
    if view.has_thresholds:
        note += f" Rows are called with {view.thresholds}."
    if prevalence := view.options.prevalence:
        note += f" Accuracy and log loss are for a prevalence of {given_percent(prevalence)}."
    return ShownTable(
        "performance",
        f"Performance{view.nouns.at}",
        frame.drop(columns=[name for name in frame.columns[3:] if set(frame[name]) == {UNDEFINED}]),
        note,
    )


def leading_measures(view: ValidationView) -> list[str]:
    """Discrimination, and then calibration."""
    had = set(view.rows("summary", model=view.lead)["metric"])
    return [name for name in dict.fromkeys([view.leading, *view.sections.reported]) if name in had]


def by_horizon(view: ValidationView) -> Iterator[ShownTable]:
    if "horizons" not in view.tables:
        return
    rows = []
    for model, metric in product(view.models, leading_measures(view)):
        found = view.rows("horizons", model=model, scheme=view.scheme_of(model), metric=metric)
        cells = {
            f"By {row['horizon']:g}": worded_metric(metric, row) for _, row in found.iterrows()
        }
        named = {"Model": shortened(model, 32), "Measure": metric_name(metric, capital=True)}
        rows += [named | cells] if cells else []
        if metric == view.leading and view.several and cells:
            counts = map("{:.0f}".format, found["sites"].fillna(0))
            rows.append(named | {"Measure": "Sites"} | dict(zip(cells, counts, strict=True)))
    caption = "Performance at each horizon, with 95% confidence intervals"
    yield ShownTable("horizons", caption, pd.DataFrame(rows), _scheme_key(view, [view.scheme]))


def _headline_row(view: ValidationView, model: str, scheme: str, first: bool) -> dict[str, str]:
    def value(metric: str) -> float:
        return view.overall(metric, model, scheme)["estimate"]

    return {
        "Model": shortened(view.name_of(model), 32) if first else "",
        "Test": view.test_name(scheme),
        f"{short_name(view.leading)} (95% CI)": worded(view.overall(view.leading, model, scheme)),
        **{short_name(name): metric_value(name, value(name)) for name in view.sections.beside},
    }


def _scheme_key(view: ValidationView, schemes: Iterable[str]) -> str:
    cross_validated = list(map(view.cross_validated, view.models))
    if any(map(view.left_out, view.models)):
        external = "each site left out of training in turn, then pooled"
        external += "" if all(cross_validated) else " (existing predictors as they were given)"
    else:
        separate = view.validation.separate and any(cross_validated)
        external = view.external.rows if separate else "the predictors as they were given"
        external += ", within each site and pooled" if view.several else ""
    meanings = _MEANINGS | {"external": external}
    return " ".join(f"{view.test_name(scheme)}: {meanings[scheme]}." for scheme in schemes)


def _metric_label(view: ValidationView, metric: str) -> str:
    prevalence = view.options.prevalence if METRICS[metric].with_prevalence else None
    return metric_name(metric, capital=True) + (
        f" at {given_percent(prevalence)}" if prevalence else ""
    )


def _schemes(view: ValidationView, **wanted: str) -> list[str]:
    had = set(view.rows("summary", **wanted)["scheme"])
    if view.development_sites < 2:
        had.discard("internal_within")  # With one site, it only repeats `internal`.
    return [scheme for scheme in SCHEMES if scheme in had]


def _metrics_of(view: ValidationView, model: str) -> list[str]:
    return list(view.rows("summary", model=model)["metric"].unique())


def pooled(view: ValidationView, model: str) -> ShownTable:
    """One model's every metric under the hardest scheme."""

    def row(metric: str) -> dict[str, str]:
        result = view.overall(metric, model)
        digits = 2 if metric in PROPORTIONS else METRICS[metric].digits
        return {
            **_pooled_cells(view, result),
            "Plain mean": metric_value(metric, result["site_mean"], digits),
            "τ²": number(result["tau2"], 3),
            "I²": percent(result["i2"] / 100),
            "Sites": str(result["sites"]),
        }

    note = (
        "The pooled value is the mean over sites like these. The prediction interval is where the "
        "true value at one more site may lie. The plain mean weights all sites alike. τ² is the "
        "variance between sites on the scale of the pooling. I² is Higgins's, from the classical "
        "pooling."
    )
    for name in (metric_name(name) for name, one in view.metrics.items() if one.descriptive):
        note += f" {name} depends on each site's follow-up, so it only describes these sites."
    return ShownTable(
        f"pooled_{view.models.index(model) + 1}",
        f"All metrics of {model}, pooled over the sites tested",
        pd.DataFrame(map(row, _metrics_of(view, model))),
        note,
        folded=model != view.lead,
    )


def classical(view: ValidationView) -> ShownTable:
    """Plain REML, with a word on where it cannot be relied on."""
    rows = [
        {
            "Model": view.name_of(row["model"]),
            **_pooled_cells(view, row),
            "τ²": number(row["tau2"], 3),
            "Sites": str(row["sites"]),
        }
        for _, row in view.rows("classical", scheme=view.site_scheme).iterrows()
    ]
    sites = view.sites()
    small = sites.index[view.fewest(sites) < SMALL_CLASS]
    note = (
        f"Each metric is pooled alone, from the sites' own variances: {view.say('classical')}. "
        "The value is that of the median site, not the mean."
    )
    few = "cases or controls" if "events" in sites else "rows"
    if len(small):
        note += (
            f" It is unreliable here: there are under {SMALL_CLASS} {few} at "
            f"{listed(map(site_name, small), most=5)}. A small site's variance moves with its "
            "estimate, which biases the pooled value."
        )
    if len(sites) < _FEW_SITES:
        note += f" With under {_FEW_SITES} sites, its τ² and prediction intervals are unstable."
    caption = "Classical pooling, by REML with Hartung-Knapp intervals"
    return ShownTable("classical", caption, pd.DataFrame(rows), note, folded=True)


def _pooled_cells(view: ValidationView, result: pd.Series) -> dict[str, str]:
    metric, ends = result["metric"], (result["pi_lower"], result["pi_upper"])
    return {
        "Metric": _metric_label(view, metric),
        "Pooled (95% CI)": worded_metric(metric, result),
        "95% prediction interval": metric_span(metric, *ends),
    }


def by_scheme(view: ValidationView, model: str) -> ShownTable:
    metrics, schemes = _metrics_of(view, model), _schemes(view, model=model)
    frame = pd.DataFrame({"Metric": [_metric_label(view, metric) for metric in metrics]})
    for scheme in schemes:
        cells = [worded_metric(m, view.overall(m, model, scheme)) for m in metrics]
        frame[view.test_name(scheme)] = cells
    return ShownTable(
        f"schemes_{view.models.index(model) + 1}",
        f"All metrics of {model} under each test, with 95% confidence intervals",
        frame,
        _scheme_key(view, schemes),
        folded=model != view.lead or view.several,
    )


def by_site(view: ValidationView, model: str) -> ShownTable:
    sites = view.sites(model=model)
    shown = largest(sites, MOST_SITES).index
    frame = pd.DataFrame({"Site": shown.map(site_name)})
    metrics = view.sections.site_metrics(view.about[model].gives_risks)
    for metric in filter(_metrics_of(view, model).__contains__, metrics):
        rows = view.sites(metric, model).loc[shown].iterrows()
        name = metric_name(metric.removeprefix("calibration_"), capital=True)
        frame[name] = [worded_metric(metric, row) for _, row in rows]
    note = f"{UNDEFINED} is undefined; sites.csv gives the reason, and every metric at every site."
    return ShownTable(
        f"sites_{view.models.index(model) + 1}",
        f"Each site's results for {model}, with 95% confidence intervals{which(sites, MOST_SITES)}",
        frame,
        note,
        folded=True,
    )


def largest(sites: pd.DataFrame, most: int) -> pd.DataFrame:
    """In their own order."""
    return sites[sites["n"].rank(method="first", ascending=False) <= most]


def which(sites: pd.DataFrame, most: int) -> str:
    return f" (the {most} largest of {len(sites):,} sites)" if len(sites) > most else ""


def losses(view: ValidationView, model: str) -> ShownTable:
    parts = {metric: view.parts(metric, model) for metric in view.sections.steps}
    names = _PARTS | {"external": view.external.step}
    order = [part for part in names if part in parts[view.leading].index]
    if view.development_sites < 2:
        order = [part for part in order if part not in ("mixing", "internal_within")]
    labels = (f"↓ {names[part]}" if part in STEPS else names[part] for part in order)
    frame = pd.DataFrame({"Step": [label.replace(" ", "\N{NO-BREAK SPACE}") for label in labels]})
    for metric, table in parts.items():
        digits = digits_of(metric, *table["estimate"], usual=3)
        values = table[["estimate", "lower", "upper"]]
        frame[metric_name(metric, capital=True)] = [
            worded(values.loc[part], digits)
            if part in STEPS
            else number(values.loc[part, "estimate"], digits)
            for part in order
        ]
    return ShownTable(
        f"losses_{view.models.index(model) + 1}",
        f"The results of {model}, from the easiest test to the hardest",
        frame,
        "A row with an arrow is what is lost between the rows above and below it, with a 95% "
        "interval where there is one. A negative loss is a gain.",
        folded=model != view.lead,
    )


def contrasts(
    view: ValidationView, pairs: Iterable[tuple[str, str]], name: str, caption: str
) -> ShownTable:
    compared = set(view.tables["contrasts"]["metric"])
    metrics = [m for m in view.sections.contrasted if m in compared]
    lower = [
        metric_name(name)
        for name in view.sections.contrasted
        if name in view.metrics and view.metrics[name].better < 0
    ]
    rows = [
        {"Difference": f"{model} − {view.name_of(reference)}"}
        | {metric_name(m, True): worded(view.contrast(model, reference, m), 3) for m in metrics}
        for model, reference in pairs
    ]
    note = (
        "Both models are scored on the same patients. An interval that holds 0 leaves the "
        f"direction in doubt. Higher is better{f', except for {listed(lower)}' if lower else ''}."
    )
    return ShownTable(name, caption, pd.DataFrame(rows), note)


def cohorts(view: ValidationView) -> ShownTable:
    sites = view.tables["cohorts"]
    shown = by_site_name(largest(sites, MOST_SITES)).sort_values("role", kind="stable")
    total = sites.filter(["n", "patients", "events", "sets"]).sum().astype(int)
    shares = sites.filter(["prevalence", "missing", "incomplete"]).mul(sites["n"], axis=0).sum()
    if len(sites) > 1:
        everyone = {"site": "All", "role": "", **total, **(shares / total["n"])}
        shown = pd.concat([shown, pd.DataFrame([everyone])])
    columns = {"Site": shown["site"].map(site_name)}
    if sites["role"].nunique() > 1:
        columns["Role"] = shown["role"]
    columns["Rows"] = shown["n"].map("{:,}".format)
    if sites["patients"].notna().all() and total["patients"] < total["n"]:
        columns["Patients"] = shown["patients"].map("{:,}".format)
    columns |= view.sections.outcome_columns(view, shown)
    if "fits" in view.tables:
        columns["Values missing"] = shown["missing"].map(lambda share: percent(share, 1))
        columns["Rows with any missing"] = shown["incomplete"].map(percent)
    frame = pd.DataFrame({name: list(cells) for name, cells in columns.items()})
    return ShownTable(
        "cohorts", f"The cohorts{which(sites, MOST_SITES)}", frame, folded=len(sites) > 12
    )


def missing(view: ValidationView) -> Iterator[ShownTable]:
    if "missing" not in view.tables:
        return
    sizes = view.tables["cohorts"].set_index("site")["n"]
    gaps = view.tables["missing"]
    rows = (gaps["missing"] * gaps["site"].map(sizes)).groupby(gaps["marker"], sort=False).sum()
    worst = rows.nlargest(MOST_MARKERS)

    def where(marker: str) -> str:
        by_site = gaps[gaps["marker"] == marker].sort_values(
            "missing", ascending=False, kind="stable"
        )
        pairs = zip(by_site["site"], by_site["missing"], strict=True)
        return listed((f"{site_name(site, 20)} {percent(share)}" for site, share in pairs), most=4)

    frame = pd.DataFrame(
        {
            "Marker": worst.index.map(shortened),
            "Missing": [percent(count / sizes.sum(), 1) for count in worst],
            "By site": worst.index.map(where),
        }
    )
    note = f"These are the worst {len(worst)} of {len(rows):,}; missing.csv has them all."
    some = len(rows) > len(worst)
    yield ShownTable("missing", "Markers with missing values", frame, note if some else "")


def gaps(view: ValidationView) -> Iterator[ShownTable]:
    if "gaps" not in view.tables:
        return
    rows = []
    for (model, marker), split in view.tables["gaps"].groupby(["model", "marker"], sort=False):
        (_, missing), (_, other) = split.iterrows()
        rows.append(
            {
                "Model": shortened(model),
                "Missing": "any marker" if marker == ANY_MARKER else shortened(marker),
                "Rows": f"{missing['n']:,}",
                "In those rows": worded(missing),
                "In the rest": worded(other),
                "p": p_value(missing["p"]),
            }
        )
    yield ShownTable(
        "gaps",
        "Observed/expected in rows with and without a missing value, with 95% intervals",
        pd.DataFrame(rows),
        "The ideal is 1 in both. If they differ, then whether a value was measured tells of the "
        "outcome. Only sites with rows of both kinds count. The p-value compares rows of the same "
        "site and risk, and allows for the search over markers.",
    )
