"""The thesis study's report: its tables and figures, beside what the thesis printed."""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from labshift.commands.simulate import tables
from labshift.commands.simulate.figures import Plotted, contrast_figure, plotted_metric, rows_of
from labshift.commands.simulate.outline import Results
from labshift.commands.simulate.tables import SHARE, gap, level, scenario_name
from labshift.commands.simulate.verdict import about, precision
from labshift.core.claim import Claim
from labshift.reporting.document import Block, Figure, Section, ShownTable
from labshift.reporting.figures.sheet import Sheet
from labshift.reporting.figures.style import (
    GREY,
    INK,
    MARKERS,
    SERIES,
    label_panels,
    legend_above,
    model_colours,
    panels,
)
from labshift.reporting.words import number
from labshift.simulation.thesis import ROUNDING
from labshift.stats.estimate import Z

CREDIT = (
    'Printed values are from W. A. Lindblad III (2017), "A comparison of the predictive accuracy '
    "of lasso regression and neural network models, internally and externally validated using "
    'simulated data", M.S. thesis, University of Georgia.'
)
_LIMIT = (
    "The Bayes limit is Φ(μ/√(1 + τ²)): no rule that is fixed before seeing the lab can average "
    "more."
)
_one_place = partial(number, digits=1)
_SHIFTS = {"shared": "shared by the classes", "by_class": "one for each class"}
_PROTOCOLS = {"described": "as described", "single": "a single run"}

_POSITIVE, _NEGATIVE = SERIES[:2]


def verdict(results: Results) -> list[Claim]:
    claims = [_winner(results), _losses(results), _against_print(results), _recovery(results)]
    if "protocol" in results.tables:
        claims.append(_landing(results.tables["protocol"]))
    return [*claims, precision(results)]


def headline(results: Results) -> ShownTable:
    accuracy, grid = 100 * results.wide("accuracy"), results.grid
    pairs = accuracy["lasso"].map(_one_place) + "/" + accuracy["network"].map(_one_place)
    frame = grid.assign(pair=pairs).pivot(index="mu", columns="tau2", values="pair")
    frame = frame.rename(columns=lambda tau2: f"τ² = {level(tau2)}")
    frame.insert(0, "μ", [level(mu) for mu in frame.index])
    note = "μ is half the gap between the classes, and τ² the variance between labs."
    return ShownTable("headline", "Accuracy at a new lab (%): lasso/network", frame, note)


def sections(results: Results) -> list[Section]:
    printed = printed_wide(results)
    curves: list[Block] = [f"{CREDIT} {_LIMIT}", _network_figure(results)]
    for place, tau2 in enumerate(results.outline.factors["tau2"], start=1):
        rows = results.grid.index[results.grid["tau2"] == tau2]
        curves += [
            _accuracy_table(results, printed, rows, place),
            _accuracy_curves(results, printed, rows, place + 1),
        ]
    found = [
        Section("Performance", curves),
        Section(
            "The paired difference", [contrast_figure(results), tables.contrast_table(results)]
        ),
        Section("Errors and spread", _errors(results)),
        Section("Finding the one real marker", [_recovery_table(results)]),
    ]
    if "protocol" in results.tables:
        found.append(Section("The thesis's own protocol", _protocol(results)))
    return found


def printed_wide(results: Results) -> pd.DataFrame:
    """The printed accuracies, shaped as `Results.wide` shapes ours."""
    joined = results.tables["scenarios"].merge(results.tables["printed"], on=["mu", "tau2"])
    return joined.pivot(index="scenario", columns="model", values="printed")


def _winner(results: Results) -> Claim:
    difference, lower, upper = (
        results.wide("accuracy", column, "contrasts")["network"]
        for column in ("estimate", "lower", "upper")
    )
    clear, shifted = {"lasso": upper < 0, "network": lower > 0}, results.grid["tau2"] > 0
    wins = {model: int(cells[shifted].sum()) for model, cells in clear.items()}
    winner, loser = sorted(wins, key=wins.__getitem__, reverse=True)
    if 2 * wins[winner] <= shifted.sum():
        return Claim("simulate.unsettled", cells=shifted.sum(), **wins)
    lead = difference if winner == "network" else -difference
    facts = {"ahead": (lead > 0).sum(), "cells": len(lead), "clear": clear[winner].sum()}
    facts |= {"winner": winner, "loser": loser, "by": lead.max(), "at": lead.idxmax()}
    where = scenario_name(results, lead.idxmax())
    return about(results, "more_robust", gap=gap(SHARE, lead.max()), where=where, **facts)


def _losses(results: Results) -> Claim:
    by_shift = results.wide("accuracy").groupby(results.grid["tau2"]).mean()
    falls = [
        Claim("simulate.fall", model=model, first=means.iloc[0], last=means.iloc[-1])
        for model, means in by_shift.items()
    ]
    return Claim("simulate.losses", tau2=by_shift.index[-1], falls=falls)


def _against_print(results: Results) -> Claim:
    printed = printed_wide(results)
    above, ahead = _above_limit(results, printed).to_numpy(), printed["network"] > printed["lasso"]
    return Claim("simulate.printed", ahead=ahead.sum(), above=above.sum(), values=above.size)


def _above_limit(results: Results, printed: pd.DataFrame) -> pd.DataFrame:
    """Rounding alone lifts a printed 100.0% over any limit, so it does not count."""
    return printed.gt(results.grid["bayes_limit"] + ROUNDING, axis=0)


def _recovery(results: Results) -> Claim:
    found, alone = (
        results.wide(metric)["lasso"].groupby(results.grid["mu"]).first()
        for metric in ("recovery", "exact_recovery")
    )
    mu = found.index[0]
    return Claim("simulate.recovery", mu=mu, weak=found[mu], found=found[1.0], alone=alone[1.0])


def _landing(protocol: pd.DataFrame) -> Claim:
    inside = protocol.groupby(["protocol", "shift"])["inside"].sum()
    described, single = inside["described", "shared"], inside["single", "by_class"]
    return Claim("simulate.protocol", described=described, single=single)


def _accuracy_table(
    results: Results, printed: pd.DataFrame, rows: pd.Index, place: int
) -> ShownTable:
    grid = results.grid.loc[rows]
    ours = tables.worded(results, "accuracy", SHARE).loc[rows]
    above = _above_limit(results, printed).loc[rows]
    theirs = (100 * printed.loc[rows]).map(_one_place) + above.map(lambda over: "*" if over else "")
    columns = {
        "μ": grid["mu"].map(level),
        "Difference": (2 * grid["mu"]).map(level),
        "Lasso": ours["lasso"],
        "Network": ours["network"],
        "Bayes limit": (100 * grid["bayes_limit"]).map(number),
        "Lasso, printed": theirs["lasso"],
        "Network, printed": theirs["network"],
    }
    caption = f"Table {place}. Accuracy (%) in {_setting(grid)}"
    note = tables.ERROR_NOTE
    if above.any(axis=None):
        note += " * exceeds the Bayes limit by more than rounding."
    return ShownTable(f"table-{place}", caption, pd.DataFrame(columns), note)


def _errors(results: Results) -> list[Block]:
    hits, passes = 500 * results.wide("sensitivity"), 500 * results.wide("specificity")
    cells = {"true +": hits, "false −": 500 - hits, "false +": 500 - passes, "true −": passes}
    columns = {
        f"{model.capitalize()}, {name}": counts[model].map(_one_place)
        for model in results.outline.models
        for name, counts in cells.items()
    }
    every = tables.beside_factors(results, pd.DataFrame(columns))
    shown = results.grid.query("mu == 1 and tau2 in (0, 2)")
    rows = []
    for (scenario, tau2), model in product(shown["tau2"].items(), results.outline.models):
        hit, passed = hits[model][scenario], passes[model][scenario]
        name = f"{model.capitalize()}, τ² = {level(tau2)}"
        rows.append((name, "Cases", _one_place(hit), _one_place(500 - hit)))
        rows.append(("", "Controls", _one_place(500 - passed), _one_place(passed)))
    frame = pd.DataFrame(rows, columns=["Model", "Truth", "Called positive", "Called negative"])
    caption = "Expected 2×2 tables for 500 cases and 500 controls"
    return [
        ShownTable("two-by-two", f"{caption}, at μ = 1", frame),
        ShownTable("two-by-two-all", f"{caption}, in every cell", every, folded=True),
        "A lab's shift moves every score alike, so AUC within a lab does not change with τ². It "
        "moves the threshold, and so accuracy falls and varies from lab to lab.",
        tables.metric_table(results, "auc"),
        tables.metric_table(results, "accuracy_sd"),
    ]


def _recovery_table(results: Results) -> ShownTable:
    rows, metrics = results.grid["tau2"] == 0, results.outline.metrics
    titles = {
        "recovery": "Real marker selected (%)",
        "exact_recovery": "It alone selected (%)",
        "selected": "Markers selected, of 10",
    }
    columns = {"μ": results.grid["mu"].map(level)} | {
        title: tables.worded(results, name, metrics[name])["lasso"]
        for name, title in titles.items()
    }
    note = f"{tables.ERROR_NOTE} The network keeps all ten markers."
    return ShownTable("recovery", "What the lasso selects", pd.DataFrame(columns)[rows], note)


def _protocol(results: Results) -> list[Block]:
    protocol = results.tables["protocol"]
    counts = protocol.groupby(["protocol", "shift"], as_index=False)["inside"].agg(["sum", "size"])
    inside = {
        "Procedure": counts["protocol"].map(_PROTOCOLS),
        "A lab's shift": counts["shift"].map(_SHIFTS),
        "Printed values in range": [f"{a} of {b}" for a, b in counts[["sum", "size"]].to_numpy()],
    }
    shown = protocol.query("protocol == 'described' and shift == 'shared'")
    shown = shown.sort_values(["tau2", "mu", "model"])
    shares = (100 * shown[["value", "lower", "upper", "printed"]]).map(_one_place)
    run = {
        "τ²": shown["tau2"].map(level),
        "μ": shown["mu"].map(level),
        "Model": shown["model"],
        "This run": shares["value"],
        "Central 95%": shares["lower"] + " to " + shares["upper"],
        "Printed": shares["printed"],
    }
    explained = "How many printed values each protocol explains"
    described = "Accuracy (%) under the protocol as described"
    return [
        "The thesis describes one set of 1,000 patients for internal validation, and the mean of "
        "10 runs, each with 5 labs of 200, for external validation. The ranges here hold the "
        f"central 95% of such results, from {protocol['runs'].iloc[0]:,} simulated runs. If the "
        "printed values came from a protocol, about 80 of the 84 would lie in its range.",
        ShownTable("protocol-ranges", explained, pd.DataFrame(inside)),
        _protocol_ranges(results),
        ShownTable("protocol", described, pd.DataFrame(run), folded=True),
    ]


def _setting(grid: pd.DataFrame) -> str:
    tau2 = grid["tau2"].iloc[0]
    return f"external validation, τ² = {level(tau2)}" if tau2 else "internal validation, τ² = 0"


def _network_figure(results: Results) -> Figure:
    caption = (
        "Figure 1. The network fitted in the first replication at μ = 1. Each line is a weight, "
        "thicker when larger, and dashed when negative. Only x1 carries a signal, so the weights "
        "on the other nine markers are fitted noise."
    )
    return Figure("figure-1", caption, partial(_network, results.tables["network_weights"]))


def _accuracy_curves(results: Results, printed: pd.DataFrame, rows: pd.Index, place: int) -> Figure:
    grid = results.grid.loc[rows]
    caption = (
        f"Figure {place}. Accuracy in {_setting(grid)}. The dark band is the 95% Monte Carlo "
        "interval of the mean, and the light band one SD between training sets. Open marks are "
        "the printed values."
    )
    plotted = rows_of(plotted_metric(results, "accuracy"), rows)
    spread = 100 * results.wide("accuracy", "sd").loc[rows]
    draw = partial(_curves, 2 * grid["mu"], plotted, spread, 100 * printed.loc[rows])
    return Figure(f"figure-{place}", caption, draw)


def _protocol_ranges(results: Results) -> Figure:
    caption = (
        "Where a small run lands. Thick bars hold 95% of runs of the protocol as described, and "
        "thin bars 95% of single runs with a shift for each lab and class. Open marks are the "
        "printed values."
    )
    return Figure("protocol", caption, partial(_ranges, results.tables["protocol"]))


def _curves(
    gaps: pd.Series, plotted: Plotted, spread: pd.DataFrame, printed: pd.DataFrame
) -> Sheet:
    figure, (axes,) = panels(height=2.9)
    for marker, (model, colour) in zip(MARKERS, model_colours(spread).items(), strict=False):
        mean = plotted.estimates[model]
        for half, alpha in ((spread[model], 0.13), (Z * plotted.errors[model], 0.4)):
            axes.fill_between(
                gaps, mean - half, mean + half, color=colour, alpha=alpha, linewidth=0
            )
        axes.plot(gaps, mean, color=colour, marker=marker, markersize=3, label=model)
        axes.plot(
            gaps, printed[model], marker, color=colour, mfc="none", ms=6, label=f"{model}, printed"
        )
    axes.plot(gaps, np.asarray(plotted.limit), "--", color=INK, linewidth=0.9, label="Bayes limit")
    axes.set(xlabel="Difference between the class means, 2μ", ylabel=plotted.label, ylim=(44, 102))
    axes.set_xticks(gaps, [level(value) for value in gaps])
    legend_above(figure)
    return figure


def _ranges(protocol: pd.DataFrame) -> Sheet:
    figure, axes = panels(protocol["tau2"].nunique(), 2, 2.3, sharex=True, sharey=True)
    colours = model_colours(protocol["model"])
    for ax, (tau2, panel) in zip(axes, protocol.groupby("tau2"), strict=True):
        for side, (model, colour) in enumerate(colours.items()):
            ranges = panel[panel["model"] == model].groupby(["protocol", "shift"])
            described = ranges.get_group(("described", "shared"))
            single = ranges.get_group(("single", "by_class"))
            places = np.arange(len(single)) + 0.36 * (side - 0.5)
            thin, thick = ((100 * run["lower"], 100 * run["upper"]) for run in (single, described))
            ax.vlines(places, *thin, colors=colour, lw=0.9)
            ax.vlines(places, *thick, colors=colour, lw=5, alpha=0.6, label=model)
            printed = 100 * single["printed"]
            ax.plot(places, printed, "o", color=INK, mfc="white", ms=3.5, label="printed")
        ax.set_xticks(range(len(single)), [level(mu) for mu in single["mu"]])
        ax.set_title(f"τ² = {level(tau2)}")
    label_panels(figure, "μ", "Accuracy (%)")
    legend_above(figure)
    return figure


def _network(weights: pd.DataFrame) -> Sheet:
    figure, (axes,) = panels(height=3.8)
    inputs = [name for name in weights["source"] if name.startswith("x")]
    middle = -(len(inputs) - 1) / 2
    places = {name: (0.0, -float(row)) for row, name in enumerate(inputs)}
    places |= {"hidden": (2.0, middle), "output": (3.2, middle)}
    largest = weights["weight"].abs().max()
    for source, target, weight in weights.itertuples(index=False):
        end = np.array(places[target])
        start = np.array(places.get(source, (end[0], -0.6)))
        colour, dashes = (_NEGATIVE, "--") if weight < 0 else (_POSITIVE, "-")
        axes.plot(*np.c_[start, end], dashes, color=colour, lw=0.6 + 3.4 * abs(weight) / largest)
        at = start + (0.2 if source in inputs else 0.45) * (end - start)
        backing = {"facecolor": "white", "edgecolor": "none", "pad": 1.5}
        axes.text(at[0], at[1], number(weight), ha="center", va="center", bbox=backing)
        if source == "bias":
            _node(axes, start, "bias")
    for name, place in places.items():
        _node(axes, np.array(place), name)
    axes.set(xlim=(-0.2, 3.5), ylim=(2 * middle - 0.6, 0.6))
    axes.set_axis_off()
    return figure


def _node(axes: Axes, place: np.ndarray, name: str) -> None:
    box = {"boxstyle": "round,pad=0.4", "facecolor": "white", "edgecolor": GREY}
    axes.text(place[0], place[1], name, ha="center", va="center", bbox=box)
