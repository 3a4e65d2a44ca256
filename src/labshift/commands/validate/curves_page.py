"""The report's ROC and calibration curves, and its net benefit."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from labshift.commands.validate import figures
from labshift.commands.validate.figures import BENEFITS, MOST_FOREST_SITES, only
from labshift.commands.validate.tables import largest, which
from labshift.commands.validate.view import MOST_DRAWN_MODELS, ValidationView
from labshift.core.errors import listed
from labshift.evaluation.results.curves import FEWEST_FOR_CURVE
from labshift.metrics.curves import FEWEST_IN_GROUP
from labshift.metrics.sharing.ledger import FEWEST
from labshift.reporting.document import MOST_SITES, Block, Figure, ShownTable
from labshift.reporting.figures.sheet import Sheet
from labshift.reporting.figures.style import (
    GREY,
    INK,
    MARKERS,
    SERIES,
    broken,
    label_panels,
    legend_above,
    panels,
    shade,
)
from labshift.reporting.metrics import matching, worded
from labshift.reporting.words import (
    UNDEFINED,
    given_percent,
    largest_sites,
    shortened,
    site_name,
    span,
)

_MOST_COLOURED_SITES = 7
_MOST_PANELS = 6
_MOST_GREY_SITES = 40
_DIAGONAL: dict = {"color": GREY, "linewidth": 0.8, "linestyle": "--"}
_AXIS_ENDS = (0.004, 0.008, 0.02, 0.04, 0.08, 0.12, 0.2, 0.4, 0.6, 0.8, 1)
_SPREAD_DEPTH = 0.17


def curves(view: ValidationView) -> Iterator[Block]:
    if "roc" not in view.tables:
        return
    drawn, note = view.tables["roc"]["site"].nunique(), only(view, view.drawn)
    if drawn < len(view.sites()):
        note += f" Sites with under {FEWEST_FOR_CURVE} cases or controls have no curve."
    chosen = largest_sites(view.named_sites)
    caption = "ROC curves of held-out rows. The nearer the top left corner, the better the ranking."
    caption += view.say("roc")
    if banded := view.validation.from_summaries:
        caption += " Each joins the few points that its site could share, so it cuts the corners."
    if drawn > _MOST_COLOURED_SITES:
        caption += f" {chosen} are in colour."
    yield Figure("roc", caption + note, partial(_draw_roc, view))
    if not {"calibration", "calibration_groups"} & view.tables.keys():
        return
    caption = (
        "Calibration. Each point is a wide band of a site's risks, placed roughly at their mean, "
        "with its 95% interval. The bars below show how the risks are spread."
        if banded
        else "Smooth calibration curves with pointwise 95% bands, over at most the central 95% of "
        "each site's risks. With under 20 cases or controls, a curve is straight in the log odds. "
        f"Points are groups of about {FEWEST_IN_GROUP} patients or more, with 95% "
        f"intervals. The bars below show how the risks are spread, without any bar of under "
        f"{FEWEST} patients."
    )
    caption += " Above the diagonal, the model's risks are too low." + view.say("judged_at")
    if drawn > _MOST_PANELS:
        caption += f" {chosen} have a panel each."
    yield Figure("calibration", caption + note, partial(_draw_calibration, view))


def decisions(view: ValidationView) -> Iterator[Block]:
    if "decision_curves" in view.tables:
        yield Figure("decisions", _decisions_caption(view), partial(_draw_decisions, view))
    if "net_benefit" not in view.tables:
        return
    if view.several:
        some = which(view.sites(), MOST_FOREST_SITES)
        caption = (
            f"Net benefit at each site{some} {_acting(view)}, with 95% "
            "confidence intervals. The model helps where both measures are above 0. "
            f"{view.external.range_key}{figures.named_rows(view)}"
        )
        yield Figure("net_benefit", caption, partial(figures.benefit_forest, view))
    for position, model in enumerate(view.models, start=1):
        if len(view.rows("net_benefit", model=model)):
            yield _by_site(view, model, f"net_benefit_{position}")
    if len(gaps := view.rows("contrasts", metric="net_benefit")):
        pairs = dict.fromkeys(zip(gaps["model"], gaps["reference"], strict=True))
        rows = [
            (" − ".join(map(shortened, pair)), worded(view.contrast(*pair, "net_benefit"), 3))
            for pair in pairs
        ]
        yield ShownTable(
            "net_benefit_contrasts",
            f"Paired differences in net benefit {_acting(view)}",
            pd.DataFrame(rows, columns=["Difference", "Net benefit (95% CI)"]),
            "Above 0, the first model is the more useful: 0.010 is worth one more case found in "
            "100 patients, with no more false alarms.",
        )


def _acting(view: ValidationView, model: str | None = None) -> str:
    rows = view.rows("net_benefit", model=model) if model else view.tables["net_benefit"]
    if rows["threshold"].nunique() > 1:
        return "at each model's own threshold"
    words = f"when acting above a risk of {given_percent(rows['threshold'].iloc[0])}"
    prevalence = view.options.prevalence
    return words + (f" and at a prevalence of {given_percent(prevalence)}" if prevalence else "")


def _decisions_caption(view: ValidationView) -> str:
    level = f"{100 * view.tables['decision_curves']['prevalence'].iloc[0]:.3g}%"
    together = " for these sites together" if view.several else ""
    caption = (
        f"Decision curves over all held-out rows, with pointwise 95% bands{together}. Net benefit "
        "is true positives a patient, less false positives weighted by the odds of the risk at "
        "which one would act. A model helps where its gain over the better of 'treat all' and "
        "'treat none' is above 0. "
    )
    if view.validation.from_summaries:
        caption += (
            "They are approximate, as rows are spread out within each site's bands of risk. The "
            f"{view.nouns.rate} is {level}."
        )
    else:
        caption += view.say("treat_all", level=level)
    steps = ["gives each site its local offset"] if view.scheme == "external" else []
    if view.options.prevalence:
        steps.append("moves the risks to that prevalence")
    return caption + (f" Recalibration {listed(steps)}." if steps else "") + only(view, view.drawn)


def _by_site(view: ValidationView, model: str, name: str) -> ShownTable:
    table, sites = view.rows("net_benefit", model=model), view.sites(model=model)
    shown = largest(sites, MOST_SITES).index
    summaries = ["Pooled", view.external.range] if table["site"].nunique() > 2 else []
    frame = pd.DataFrame({"Site": [*shown.map(site_name), *summaries]})
    for measure, title in BENEFITS.items():
        rows = table[table["measure"] == measure].set_index("site")
        cells = [worded(rows.loc[s], 3) if s in rows.index else UNDEFINED for s in shown]
        pooled = rows.loc[""]
        cells += [worded(pooled, 3), span(pooled["pi_lower"], pooled["pi_upper"], 3)]
        frame[title] = cells[: len(frame)]
    return ShownTable(
        name,
        f"Net benefit of {model} {_acting(view, model)}, with 95% intervals"
        + which(sites, MOST_SITES),
        frame,
        "The model helps where both are above 0. Set the risk with --threshold.",
        folded=model != view.lead or len(sites) > 1,
    )


def _curved_sites(view: ValidationView) -> list[str]:
    """Those with curves: any that the verdict names, and then the largest."""
    sizes, curved = view.sites()["n"], set(view.tables["roc"]["site"].unique())
    sites = sizes[sizes.index.isin(curved)].nlargest(_MOST_GREY_SITES)
    named = [site for site in view.named_sites if site in curved]
    return list(dict.fromkeys([*named, *sites.index]))


def _draw_roc(view: ValidationView) -> Sheet:
    sites, drawn = _curved_sites(view), view.having("roc")[:MOST_DRAWN_MODELS] or view.drawn[:1]
    figure, axes = _squares(len(drawn))
    for ax, model in zip(axes, drawn, strict=True):
        ax.plot([0, 1], [0, 1], **_DIAGONAL)
        lines = _lines(view.rows("roc", model=model), "false_positive_rate", "sensitivity")
        lines = {site: np.c_[[0, 0], line] for site, line in lines.items()}
        marker = "." if view.validation.from_summaries else ""
        for site, colour in zip(sites[:_MOST_COLOURED_SITES], SERIES, strict=False):
            if site in lines:  # A legend hides a label that starts with an underscore.
                label = f"\N{ZERO WIDTH SPACE}{site_name(site, 22)}"
                ax.plot(*lines[site], marker=marker, color=colour, label=label)
        _in_grey(ax, [lines[s] for s in sites[_MOST_COLOURED_SITES:] if s in lines], "Other sites")
        ax.set(title=shortened(model), xlim=(-0.01, 1), ylim=(0, 1.01))
    label_panels(figure, "1 − specificity", "Sensitivity")
    if view.several:
        legend_above(figure)
    return figure


def _draw_calibration(view: ValidationView) -> Sheet:
    """A panel a site. With many sites, the last panel has the first model's curve at each."""
    sites = _curved_sites(view)
    own = sites if len(sites) <= _MOST_PANELS else sites[: _MOST_PANELS - 1]
    everywhere = view.sites().index
    own = list(everywhere[everywhere.isin(own)])
    models = [model for model in view.models if not view.is_score(model)][:MOST_DRAWN_MODELS]
    curves, groups, bars = (
        view.rows(name).reindex(columns=["model", "site", *columns])
        for name, columns in (
            ("calibration", ("risk", "observed", "lower", "upper")),
            ("calibration_groups", ("predicted", "observed", "lower", "upper")),
            ("risk_spread", ("above", "up_to", "n")),
        )
    )
    seen = np.r_[curves[["risk", "observed"]].max(), groups[["predicted", "observed"]].max(), 0]
    end = next((end for end in _AXIS_ENDS if end >= np.nanmax(seen)), 1)
    figure, axes = _squares(min(len(sites), _MOST_PANELS), 1 + _SPREAD_DEPTH)
    ticks = np.linspace(0, end, 5)
    for ax in axes:
        ax.set(xlim=(-0.02 * end, 1.02 * end), ylim=(-_SPREAD_DEPTH * end, 1.02 * end))
        ax.plot([0, end], [0, end], **_DIAGONAL)
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_ticks(ticks, [f"{100 * risk:.3g}%" for risk in ticks])
    for ax, site in zip(axes, own, strict=False):
        ax.set_title(site_name(site, 26) if len(everywhere) > 1 else "")
        for model, marker in zip(models, MARKERS, strict=False):
            curve, points, spread = (
                matching(table, site=site, model=model) for table in (curves, groups, bars)
            )
            colour, label = view.colours[model], shortened(model)
            if view.validation.from_summaries:
                points = curve.rename(columns={"risk": "predicted"})
            else:
                _band(ax, curve[["risk", "lower", "upper"]], colour)
                ax.plot(*curve[["risk", "observed"]].to_numpy(float).T, color=colour)
            x, y, lower, upper = (
                points[["predicted", "observed", "lower", "upper"]].to_numpy(float).T
            )
            ax.plot(broken(x, x), broken(lower, upper), color=colour, linewidth=0.6)
            ax.plot(x, y, marker, color=colour, mfc="white", ms=3.5, label=label)
            _spread(ax, spread, end, colour)
    if len(own) < len(sites):
        lines = _lines(matching(curves, model=models[0]), "risk", "observed")
        _in_grey(axes[-1], [lines[site] for site in sites if site in lines])
        axes[-1].set_title(f"{len(sites)} sites: {shortened(models[0], 16)}")
    label_panels(figure, "Predicted risk", view.say("observed"))
    legend_above(figure)
    return figure


def _spread(axes: Axes, bars: pd.DataFrame, end: float, colour: str) -> None:
    """A histogram under the curve, whose bars' areas are their counts."""
    above, up_to, count = bars[["above", "up_to", "n"]].to_numpy(float).T
    if len(count):
        heights, floor = count / (up_to - above), np.full(len(count), -_SPREAD_DEPTH * end)
        tops = floor * (1 - 0.8 * heights / heights.max())
        corners = np.c_[above, above, up_to, up_to].ravel(), np.c_[floor, tops, tops, floor].ravel()
        shade(axes, *corners, colour, 0.4)


def _draw_decisions(view: ValidationView) -> Sheet:
    table = view.tables["decision_curves"]
    comparator = view.validation.comparators.get(view.lead)
    titles = {"net_benefit": "As the risks stand", "gain": "Gain over treating all or none"}
    if view.scheme == "external" or view.options.prevalence is not None:
        titles["recalibrated"] = "After recalibration"
    prevalence = table["prevalence"].iloc[0]
    table = table[table["threshold"] <= min(0.95, max(0.2, 6 * prevalence))]
    # Treating all is the better of the two below the prevalence, and treating none above it.
    below = table["treat_all"] > 0
    table = table.assign(
        gain=table["over_treat_all"].where(below, table["net_benefit"]),
        gain_lower=table["over_treat_all_lower"].where(below, table["lower"]),
        gain_upper=table["over_treat_all_upper"].where(below, table["upper"]),
    )
    limits = {"net_benefit": ["lower", "upper"], "gain": ["gain_lower", "gain_upper"]}
    models = [*view.having("decision_curves")[:MOST_DRAWN_MODELS], *filter(None, [comparator])]
    curves = {model: matching(table, model=model) for model in models}
    first = curves[models[0]]
    figure, axes = panels(len(titles), 3, height=2.8)
    for ax, (column, title) in zip(axes, titles.items(), strict=True):
        reach = max(table["gain_upper"].max(), 0.1 * prevalence) if column == "gain" else prevalence
        ax.set(title=title, xlim=(0, table["threshold"].max()))
        ax.set_ylim((-0.5 if column == "gain" else -0.15) * reach, 1.05 * reach)
        ax.axhline(0, color=INK, linewidth=1, linestyle=":", label="Treat none")
        if column != "gain":
            ax.plot(
                *first[["threshold", "treat_all"]].to_numpy().T, c=GREY, lw=1, label="Treat all"
            )
        for model, curve in curves.items():
            line, colour = "--" if model == comparator else "-", view.colours[model]
            if column in limits:
                _band(ax, curve[["threshold", *limits[column]]], colour)
            x, y = curve[["threshold", column]].to_numpy().T
            ax.plot(x, y, line, color=colour, label=shortened(model))
        ax.locator_params(axis="x", nbins=4, steps=[1, 2, 2.5, 5, 10])
        ax.xaxis.set_major_formatter(PercentFormatter(1, 0))
    label_panels(figure, "Risk at which one would act", "Net benefit")
    legend_above(figure)
    return figure


def _squares(count: int, taller: float = 1.0) -> tuple[Sheet, list[Axes]]:
    figure, axes = panels(count, 2 if count in (2, 4) else 3, sharey=True)
    figure.plot_width = {1: 250.0, 2: 220.0, 4: 190.0}.get(count, 160.0)
    figure.plot_heights = [taller * figure.plot_width] * len(figure.rows)
    return figure, axes


def _lines(curves: pd.DataFrame, *columns: str) -> dict[str, np.ndarray]:
    points = curves[list(columns)].to_numpy(float)
    return {site: points[rows].T for site, rows in curves.groupby("site").indices.items()}


def _in_grey(axes: Axes, lines: list[np.ndarray], label: str = "") -> None:
    if lines:
        joined = np.hstack([np.c_[line, [np.nan, np.nan]] for line in lines])
        axes.plot(*joined, color="#aab2bb", linewidth=0.7, zorder=1.5, label=label)


def _band(axes: Axes, limits: pd.DataFrame, colour: str) -> None:
    x, lower, upper = limits.to_numpy(float).T
    if len(x):
        shade(axes, np.r_[x, x[::-1]], np.r_[lower, upper[::-1]], colour, 0.16)
