"""The forecast's tables, worded for reading."""

import math

import pandas as pd

from labshift.commands.forecast.result import REMEDIES, Forecast, chance
from labshift.core.errors import counted
from labshift.evaluation.stress.curve import ASSUMED_ERROR
from labshift.evaluation.stress.remedies import UNMEASURED
from labshift.reporting.document import ShownTable, numbered
from labshift.reporting.metrics import goal, metric_name, worded, worded_metric
from labshift.reporting.words import (
    UNDEFINED,
    capitalised,
    given_percent,
    number,
    share,
    shortened,
    span,
    variance,
    with_interval,
)

MOST_MARKERS = 100

_SIDE_BY_SIDE = 2
_COMPARED = ("auc", "uno_c", "log_loss", "accuracy")


def headline(run: Forecast) -> ShownTable:
    caption = (
        f"The true value at {run.lab}: the expected value and the 95% "
        "forecast interval. A sample from that lab would vary more."
    )
    cells = pd.DataFrame(
        {
            shortened(model, 24): [
                worded_metric(metric, run.forecast(model, metric)) for metric in run.metrics
            ]
            for model in run.models
        },
        index=pd.Index(
            [metric_name(metric, capital=True) for metric in run.metrics], name="Metric"
        ),
    )
    if len(run.models) > _SIDE_BY_SIDE:
        leading = cells.iloc[:3].T.rename_axis("Model").reset_index()
        return ShownTable("forecast", caption, leading, "The other metrics are in forecast.csv.")
    note = "Calibration is perfect at intercept 0 and slope 1. An intercept above 0: risks too low."
    calibrated = "calibration_slope" in run.metrics
    return ShownTable("forecast", caption, cells.reset_index(), note if calibrated else "")


def targets(run: Forecast) -> ShownTable:
    def limit(row: pd.Series, column: str) -> str:
        model, tau2 = row["model"], row[column]
        if math.isnan(row["probability"]) and math.isnan(tau2):
            return UNDEFINED
        if math.isfinite(tau2):
            return variance(tau2)
        return "missed at 0" if math.isnan(tau2) else f"> {run.curve_end(model):.3g}"

    named = {str(target): goal([target]) for target in run.options.target}
    rows = [
        {
            "Model": row["model"],
            "Target": named.get(row["target"], "all together"),
            "Chance at a new lab": chance(row["probability"]),
            "Largest τ², on average": limit(row, "tau2_average"),
            "Largest τ², 9 labs in 10": limit(row, "tau2_most_labs"),
            "Bridging samples": number(row["bridge_samples"], 0),
        }
        for _, row in run.rows("targets").iterrows()
    ]
    caption = (
        "The chance that a new lab's true value meets the target, and the largest simulated shift "
        "at which the mean over labs, or 9 labs in 10, still meet it. Last are the bridging "
        "samples that would leave no more shift than that, if labs differ only in how they measure "
        f"and a repeated measurement has an error of {ASSUMED_ERROR:g} SDs."
    )
    if not run.targets_stressed:
        caption = "The chance that a new lab's true value meets the target."
        rows = [dict(list(row.items())[:3]) for row in rows]
    return ShownTable("targets", caption, _without_lone_model(run, rows))


def contrasts(run: Forecast) -> ShownTable:
    gaps = run.rows("contrasts")
    rows = [
        {
            "Difference": f"{row['model']} − {row['reference']}",
            "Metric": metric_name(row["metric"], capital=True),
            "Mean (95% CI)": worded(row, 3),
            "At a new lab": span(row["pi_lower"], row["pi_upper"], 3),
        }
        for _, row in gaps[gaps["metric"].isin(_COMPARED)].iterrows()
    ]
    caption = "Paired differences on the same patients. Higher is better, except for log loss."
    return ShownTable("contrasts", caption, pd.DataFrame(rows))


def net_benefit(run: Forecast) -> ShownTable:
    pooled = run.rows("net_benefit", site="")
    titles = {"net_benefit": "Net benefit", "over_treat_all": "Gain over treating all"}
    rows = [
        {"Model": model}
        | {
            titles[row["measure"]]: with_interval(
                row["estimate"], row["pi_lower"], row["pi_upper"], 3
            )
            for _, row in measures.iterrows()
        }
        for model, measures in pooled.groupby("model", sort=False)
    ]
    acting = given_percent(pooled["threshold"].iloc[0])
    caption = (
        f"The net benefit at a new lab of acting above a risk of {acting}, with 95% forecast "
        "intervals. The model helps where both are above 0. Set the risk with --threshold."
    )
    return ShownTable("net_benefit", caption, _without_lone_model(run, rows))


def by_prevalence(run: Forecast) -> ShownTable:
    rows = [
        {"Model": model, "Prevalence": share(prevalence)}
        | {
            metric_name(row["metric"], capital=True): worded_metric(row["metric"], row)
            for _, row in estimates.iterrows()
        }
        for model in run.models
        for prevalence, estimates in run.rows("prevalence", model=model).groupby("prevalence")
    ]
    caption = (
        "The forecast at other prevalences, with the same model and threshold. The AUC and the "
        "calibration slope are taken not to depend on prevalence. Sensitivity and specificity "
        "follow it as far as they did over the sites."
    )
    return ShownTable(
        "prevalence",
        caption,
        _without_lone_model(run, rows).fillna(UNDEFINED),
        folded=len(run.models) > 1,
    )


def remedies(run: Forecast, model: str) -> ShownTable:
    rows, notes = [], []
    for remedy, effects in run.rows("remedies", model=model).groupby("remedy", sort=False):
        first, name = effects.iloc[0], capitalised(REMEDIES[remedy])
        changes = {
            row["metric"]: row for _, row in effects.iterrows() if row["effect"] != UNMEASURED
        }
        better = f"{first['sites_better']} of {first['sites']}" if changes else UNDEFINED
        row = {"Remedy": name, "Verdict": first["verdict"], "Better at": better}
        for metric in ("log_loss", "accuracy", "auc"):
            cell = worded(changes[metric], 3) if metric in changes else UNDEFINED
            row[metric_name(metric, capital=True)] = cell
        rows.append(row)
        if first["note"]:
            notes.append(f"{name} was not measured: {first['note']}.")
        elif first["left_out"]:
            which = "Recalibrating" if remedy.startswith("recalibrate") else name
            notes.append(f"{which} leaves out {counted(first['left_out'], 'site')}.")
    caption = (
        f"The change that each remedy makes to {model} at a held-out site, with a paired 95% "
        "interval over sites. The verdict goes by log loss, where lower is better, and by the AUC, "
        "which recalibrating cannot change. The count of sites goes by log loss."
    )
    place = run.models.index(model)
    name, note = numbered("remedies", place), " ".join(dict.fromkeys(notes))
    return ShownTable(name, caption, pd.DataFrame(rows), note, folded=place > 0)


def markers(run: Forecast) -> ShownTable:
    table = run.rows("markers")
    rows = [
        {
            "Marker": row["marker"],
            "τ²": number(row["tau2"], 3),
            "95% interval": span(row["lower"], row["upper"], 3),
        }
        for _, row in table.head(MOST_MARKERS).iterrows()
    ]
    caption = "Each continuous marker's τ². A dash means that it cannot be estimated."
    rest = f"These are the largest {MOST_MARKERS}; markers.csv has all {len(table):,}."
    note = rest if len(table) > len(rows) else ""
    return ShownTable("markers", caption, pd.DataFrame(rows), note, folded=True)


def _without_lone_model(run: Forecast, rows: list[dict[str, str]]) -> pd.DataFrame:
    frame = pd.DataFrame(rows)
    return frame.drop(columns="Model") if len(run.models) == 1 else frame
