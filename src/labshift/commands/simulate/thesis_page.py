"""The thesis study's report: its tables and figures, beside what the thesis printed."""

import pandas as pd

from labshift.commands.simulate import tables, thesis_figures
from labshift.commands.simulate.figures import contrast_figure
from labshift.commands.simulate.outline import Results
from labshift.commands.simulate.verdict import about, precision
from labshift.commands.simulate.wording import SHARE, level
from labshift.core.claim import Claim
from labshift.reporting.document import Block, Section, ShownTable
from labshift.reporting.words import number

CREDIT = (
    'Printed values are from W. A. Lindblad III (2017), "A comparison of the predictive accuracy '
    "of lasso regression and neural network models, internally and externally validated using "
    'simulated data", M.S. thesis, University of Georgia.'
)
_LIMIT = (
    "The Bayes limit is Φ(μ/√(1 + τ²)): no rule that is fixed before seeing the lab can average "
    "more."
)
_ROUNDING = 0.0005
_SHIFTS = {"shared": "shared by the classes", "by_class": "one for each class"}
_PROTOCOLS = {"described": "as described", "single": "a single run"}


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
    curves: list[Block] = [f"{CREDIT} {_LIMIT}", thesis_figures.network(results)]
    for place, tau2 in enumerate(results.outline.factors["tau2"], start=1):
        rows = results.grid.index[results.grid["tau2"] == tau2]
        curves += [
            _accuracy_table(results, printed, rows, place),
            thesis_figures.accuracy_curves(results, printed, rows, place + 1),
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
        text = "This run does not settle which model is more robust: of the {cells} cells with a "
        text += "lab shift, the lasso is clearly ahead in {lasso} and the network in {network}."
        return Claim("unsettled", text, cells=shifted.sum(), **wins)
    lead = difference if winner == "network" else -difference
    text = "The {winner} is the more robust model: it is more accurate than the {loser} in "
    text += "all" if (lead > 0).all() else "{ahead} of the"
    text += (
        " {cells} cells ({clear} beyond Monte Carlo error), by up to {by:gap}, at {at:scenario}."
    )
    facts = {"ahead": (lead > 0).sum(), "cells": len(lead), "clear": clear[winner].sum()}
    facts |= {"winner": winner, "loser": loser, "by": lead.max(), "at": lead.idxmax()}
    return about(results, "more_robust", text, **facts)


def _losses(results: Results) -> Claim:
    by_shift = results.wide("accuracy").groupby(results.grid["tau2"]).mean()
    text = "from {first:percent 1} to {last:percent 1} for the {model}"
    falls = [
        Claim("fall", text, model=model, first=means.iloc[0], last=means.iloc[-1])
        for model, means in by_shift.items()
    ]
    text = "As the variance between labs goes from 0 to {tau2:g}, accuracy averaged over μ goes"
    return Claim("losses", text + " {falls}.", tau2=by_shift.index[-1], falls=falls)


def _against_print(results: Results) -> Claim:
    printed = printed_wide(results)
    above, ahead = _above_limit(results, printed).to_numpy(), printed["network"] > printed["lasso"]
    text = "The printed tables put the network ahead in {ahead} cells, but {above} of their "
    text += "{values} values exceed the Bayes limit, which only sampling noise can do."
    return Claim("printed", text, ahead=ahead.sum(), above=above.sum(), values=above.size)


def _above_limit(results: Results, printed: pd.DataFrame) -> pd.DataFrame:
    """Rounding alone lifts a printed 100.0% over any limit, so it does not count."""
    return printed.gt(results.grid["bayes_limit"] + _ROUNDING, axis=0)


def _recovery(results: Results) -> Claim:
    found, alone = (
        results.wide(metric)["lasso"].groupby(results.grid["mu"]).first()
        for metric in ("recovery", "exact_recovery")
    )
    text = "The lasso finds the one real marker in {weak:percent} of training sets at μ = {mu:g} "
    text += "and {found:percent} at μ = 1, where it keeps that marker alone in {alone:percent}."
    mu = found.index[0]
    return Claim("recovery", text, mu=mu, weak=found[mu], found=found[1.0], alone=alone[1.0])


def _landing(protocol: pd.DataFrame) -> Claim:
    inside = protocol.groupby(["protocol", "shift"])["inside"].sum()
    described, single = inside["described", "shared"], inside["single", "by_class"]
    text = "Of the printed values, {described} lie in the central 95% of the thesis's protocol as "
    text += "described, and {single} in that of a single run with a shift for each lab and class."
    return Claim("protocol", text, described=described, single=single)


def _accuracy_table(
    results: Results, printed: pd.DataFrame, rows: pd.Index, place: int
) -> ShownTable:
    grid = results.grid.loc[rows]
    ours = tables.worded(results, "accuracy", SHARE).loc[rows]
    above = _above_limit(results, printed).loc[rows]
    theirs = (100 * printed.loc[rows]).map(_one_place) + above.map(lambda over: "*" * over)
    columns = {
        "μ": grid["mu"].map(level),
        "Difference": (2 * grid["mu"]).map(level),
        "Lasso": ours["lasso"],
        "Network": ours["network"],
        "Bayes limit": (100 * grid["bayes_limit"]).map(number),
        "Lasso, printed": theirs["lasso"],
        "Network, printed": theirs["network"],
    }
    caption = f"Table {place}. Accuracy (%) in {thesis_figures.setting(grid)}"
    note = tables.ERROR_NOTE + " * exceeds the Bayes limit by more than rounding." * bool(
        above.any(axis=None)
    )
    return ShownTable(f"table-{place}", caption, pd.DataFrame(columns), note)


def _errors(results: Results) -> list[Block]:
    hits, passes = 500 * results.wide("sensitivity"), 500 * results.wide("specificity")
    cells = {
        "true +": hits,
        "false −": 500 - hits,
        "false +": 500 - passes,
        "true −": passes,
    }
    columns = {
        f"{model.capitalize()}, {name}": counts[model].map(_one_place)
        for model in results.outline.models
        for name, counts in cells.items()
    }
    every = tables.beside_factors(results, pd.DataFrame(columns))
    shown = results.grid.query("mu == 1 and tau2 in (0, 2)")
    rows = [
        (
            f"{model.capitalize()}, τ² = {level(tau2)}" * (truth == "Cases"),
            truth,
            *map(_one_place, counts),
        )
        for scenario, tau2 in shown["tau2"].items()
        for model in results.outline.models
        for truth, counts in (
            ("Cases", (hits[model][scenario], 500 - hits[model][scenario])),
            ("Controls", (500 - passes[model][scenario], passes[model][scenario])),
        )
    ]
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
    return [
        "The thesis describes one set of 1,000 patients for internal validation, and the mean of "
        "10 runs, each with 5 labs of 200, for external validation. The ranges here hold the "
        f"central 95% of such results, from {protocol['runs'].iloc[0]:,} simulated runs. If the "
        "printed values came from a protocol, about 80 of the 84 would lie in its range.",
        ShownTable(
            "protocol-ranges",
            "How many printed values each protocol explains",
            pd.DataFrame(inside),
        ),
        thesis_figures.protocol_ranges(results),
        ShownTable(
            "protocol",
            "Accuracy (%) under the protocol as described",
            pd.DataFrame(run),
            folded=True,
        ),
    ]


def _one_place(value: float) -> str:
    return number(value, 1)
