"""Whether a bridged lab can use the model."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial

import numpy as np
import pandas as pd

from labshift.commands.recalibrate import bridge_figures as figures
from labshift.commands.recalibrate.bridge import (
    ENOUGH,
    MOST_FOLDS,
    SURELY,
    UNUSABLE,
    USABLE,
    Bridging,
)
from labshift.commands.recalibrate.bridge_notes import findings
from labshift.commands.recalibrate.lines import MOST_SHOWN, equation, lines_table
from labshift.commands.saved import subtitle
from labshift.core.claim import Claim
from labshift.core.names import quoted
from labshift.metrics.sample import called_positive
from labshift.predictors.bridging.bridging import MAPPED, SAME
from labshift.reporting.document import Block, Bullets, Document, Figure, Section, ShownTable
from labshift.reporting.words import number, percent, with_interval


def document(done: Bridging, account: Sequence[str]) -> Document:
    model, pairs, markers = done.model, _pairs(done), _markers(done)
    agreement = _agreement(done, pairs)
    caption = "The model's score for each sample, at both labs. On the dotted line they agree."
    return Document(
        title="Can the new lab use the model?",
        subtitle=f"{subtitle(model)}, bridged",
        verdict=list(_verdict(done, agreement)),
        headline=_headline(agreement),
        sections=[
            Section("The risks", [Figure("scores", caption, partial(figures.scores, done))]),
            Section("The markers", list(_marker_blocks(done, markers))),
            Section("Data", [Bullets(account)]),
        ],
        findings=tuple(findings(done)),
        appendix=[Section("Methods", [_method(done), model.description])],
        tables={"bridge": markers, "agreement": agreement, "pairs": pairs},
    )


def _pairs(done: Bridging) -> pd.DataFrame:
    screening, risk = done.bridge.screening, done.original.risk_of
    notes = np.where(screening.outlying, "outlying", np.where(screening.good, "", "swapped"))
    return pd.DataFrame(
        {
            "row": done.pairs.new.rows,
            "id": done.pairs.ids,
            "home_risk": risk(done.at_home),
            "as_read_risk": risk(done.as_read),
            "mapped_risk": risk(done.left_out),
            "note": notes,
        }
    )


def _agreement(done: Bridging, pairs: pd.DataFrame) -> pd.DataFrame:
    good, threshold, rows = pairs[pairs["note"] == ""], done.original.threshold, []
    for values, scores in ("as_read", done.as_read), ("mapped", done.left_out):
        if np.isnan(scores).any():
            continue
        here, home = good[f"{values}_risk"].to_numpy(), good["home_risk"].to_numpy()
        same = called_positive(here, threshold) == called_positive(home, threshold)
        rows.append(
            {"values": values, **asdict(done.agreement(scores)), "pairs": len(good)}
            | {"risk_difference": np.abs(here - home).mean(), "same_label": same.sum()}
        )
    return pd.DataFrame(rows)


def _headline(agreement: pd.DataFrame) -> ShownTable:
    rows = [
        {
            "The new lab's values": {"as_read": "As read", "mapped": "Mapped"}[row["values"]],
            "Agreement (95% CI)": with_interval(row["estimate"], row["lower"], row["upper"]),
            "Mean gap in risk": percent(row["risk_difference"], 1),
            "Same label": f"{row['same_label']:,} of {row['pairs']:,}",
        }
        for row in agreement.to_dict("records")
    ]
    note = (
        "An agreement of 1 means the home lab's very risks, and 0 no better than another "
        "patient's. Each pair was mapped without its own help."
    )
    return ShownTable("agreement", "The two labs' risks", pd.DataFrame(rows), note)


def _verdict(done: Bridging, agreement: pd.DataFrame) -> Iterator[Claim]:
    claim = partial(Claim, agreement=agreement.iloc[-1], enough=ENOUGH)
    agree = (
        "once mapped, its risks agree with the home lab's by {agreement[estimate]:number} (95% CI "
        "{agreement:span}) on {agreement[pairs]:counted left-out pair}, where {enough} is needed."
    )
    if done.verdict == USABLE:
        yield claim("lab_usable", "Yes, the new lab can use the adapted model: " + agree)
    elif done.verdict == UNUSABLE:
        yield claim("lab_unusable", "No, the new lab cannot use the model: " + agree)
        yield Claim("refused_there", "predict refuses the adapted model, but for --extrapolate.")
    else:
        yield claim(
            "lab_unsure", "It is not yet clear that the new lab can use the model: " + agree
        )
        if faulty := [*done.miscoded, *done.lost]:
            text = "First find out why the labs disagree on {markers}."
            yield Claim("markers_disagree", text, markers=quoted(faulty, 4))
        elif done.unchecked:
            text = "The pairs say too little of {markers}, on which the model leans."
            yield Claim("markers_unchecked", text, markers=quoted(done.unchecked, 4))
        elif done.many_bad:
            yield Claim("many_bad_tubes", "Too many tubes had to be set aside to trust the rest.")
        else:
            yield Claim("more_pairs", "Measure more samples at both labs before using it.")
    weighted = np.array(done.bridge.status)[done.weights > 0]
    yield Claim(
        "markers_mapped",
        "{mapped:,} of the model's {markers:counted continuous marker} could be bridged."
        + " Give predict the new lab's values as that lab reports them."
        * (done.verdict != UNUSABLE),
        mapped=int(np.isin(weighted, (MAPPED, SAME)).sum()),
        markers=len(weighted),
    )
    if not np.isin(weighted, (MAPPED, SAME)).any() and len(done.lost) > 1:
        yield Claim("check_ids", "Check that each ID names the same sample in both tables.")
    if done.verdict != UNUSABLE:
        yield Claim(
            "measurement_only",
            "A bridge corrects the measurements. If the lab sees other patients, recalibrate the "
            "adapted model on labelled samples too.",
        )


def _markers(done: Bridging) -> pd.DataFrame:
    bridge, fit = done.bridge, done.bridge.deming
    table = lines_table(done.names, [bridge.lines.get(column) for column in bridge.columns])
    mapped = np.array(bridge.status) == MAPPED
    table = table.assign(
        status=bridge.status,
        pairs=fit.pairs,
        correlation=fit.correlation,
        deming_intercept=np.where(mapped, fit.intercept, np.nan),
        deming_slope=np.where(mapped, fit.slope, np.nan),
        weight=done.weights,
    )
    return table.sort_values("weight", ascending=False, kind="stable", ignore_index=True)


def _marker_blocks(done: Bridging, markers: pd.DataFrame) -> Iterator[Block]:
    lines = {marker.name: getattr(marker, "line", None) for marker in done.model.markers}
    shown = markers[markers["weight"] > 0].head(MOST_SHOWN)
    frame = {
        "Marker": shown["marker"],
        "Home lab's value": [equation(lines[name]) for name in shown["marker"]],
        "Correlation": shown["correlation"].map(number),
        "Pairs": shown["pairs"],
        "Status": shown["status"],
    }
    note = "The markers that move the score most come first; bridge.csv has them all."
    if done.original.shares:
        note += f" Values are those after the {done.original.transform} transform."
    yield ShownTable("map", "From the new lab's scale to the home lab's", pd.DataFrame(frame), note)
    if figures.drawn(done):
        caption = "Method comparison: each lab's value of the markers that matter most."
        yield Figure("comparison", caption, partial(figures.comparison, done))
        caption = (
            "Bland–Altman plots of what differences remain after the map. A slope or a funnel "
            "means that they depend on the level."
        )
        yield Figure("bland_altman", caption, partial(figures.bland_altman, done))


def _method(done: Bridging) -> str:
    folds = "each pair" if len(done.pairs.ids) <= MOST_FOLDS else f"each of {MOST_FOLDS} folds"
    return (
        f"{len(done.pairs.ids):,} samples measured at both labs were paired by ID. Swapped and "
        "outlying tubes were sought with a robust line; swaps were put right and the others set "
        "aside. Each continuous marker was "
        "mapped by Deming regression, in logs where those fitted better, taking each lab's error "
        "to be the same share of its spread. Offsets and log slopes were shrunk across markers. "
        f"All of this was repeated without {folds} in turn. Agreement is 1 less the mean squared "
        "difference between the labs' scores over twice the score's variance in training, with a "
        f"chi-squared interval. A lab needs {ENOUGH:g}, with an interval above {SURELY:g}."
    )
