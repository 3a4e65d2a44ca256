"""Markers that cannot be bridged, and tubes that cannot be trusted."""

from collections.abc import Iterator

import numpy as np

from labshift.commands.recalibrate.bridge import MATTERS, Bridging
from labshift.core.errors import counted, listed
from labshift.core.finding import Finding
from labshift.core.names import quoted
from labshift.predictors.applicability.judging import judge
from labshift.predictors.bridging.bridging import CONSTANT, LEAST_CORRELATION, TOO_FEW, UNRELATED
from labshift.predictors.bridging.paired_outliers import FEWEST_PAIRS

_NARROW = 0.5
_IDS = "pairs.csv has their IDs."


def findings(done: Bridging) -> Iterator[Finding]:
    yield from done.pairs.findings
    yield from _tubes(done)
    yield from _markers(done)
    # Codes are not mapped, so the lab may still be refused for them.
    remaining = judge(done.model, done.pairs.new.take(done.bridge.screening.good)).objections
    yield from (finding for finding in remaining if finding.code == "miscoded_marker")
    if done.miscoded:
        yield Finding(
            "codes_differ",
            f"The labs give most samples different values of {quoted(done.miscoded, 4)}. "
            "A bridge does not map categories or codes.",
            "Code them as in training, in the bridge and in every later table.",
            urgent=True,
        )
    if done.at_home.std(ddof=1) < _NARROW * done.spread:
        yield Finding(
            "narrow_bridge",
            "These samples' risks vary less than half as much as patients' do, so the map is "
            "untested for high and low values.",
            "Add samples from both ends of the range.",
            urgent=True,
        )
    if done.original.recalibrations:
        yield Finding(
            "recalibrated_at_home",
            "The model had been recalibrated, and that update is taken to be the home lab's.",
            "If it was made for the new lab, bridge the original model instead.",
            urgent=True,
        )


def _tubes(done: Bridging) -> Iterator[Finding]:
    screening, rows = done.bridge.screening, done.pairs.new.rows
    if screening.swaps:
        couples = listed((f"rows {rows[a]} and {rows[b]}" for a, b in screening.swaps), most=4)
        yield Finding(
            "swapped_tubes",
            f"Tubes look swapped at one of the labs: {couples} of the new lab's table match each "
            "other's home values better than their own. The map pairs them that way, and the "
            "agreement leaves them out.",
            f"Check their labels; {_IDS}",
            urgent=True,
        )
    if len(odd := rows[screening.outlying]):
        yield Finding(
            "outlying_tubes",
            f"Left out, as the labs differ far more than for the others: "
            f"{counted(len(odd), 'sample')} (row {listed(odd)} of the new lab's table).",
            f"Check the tubes, or measure them again; {_IDS}",
            urgent=True,
        )
    pair, place = np.nonzero(screening.wild & (done.weights > 0))
    if len(pair):
        names, order = done.names, np.argsort(-done.weights[place], kind="stable")
        cells = (f"{quoted([names[place[i]]])} in row {rows[pair[i]]}" for i in order)
        yield Finding(
            "outlying_values",
            f"Far off the marker's line, and not used to fit it: {listed(cells, most=4)} of the "
            "new lab's table. The agreement of risks still counts them.",
            "Check for a slip in either table.",
        )


def _markers(done: Bridging) -> Iterator[Finding]:
    bridge, names = done.bridge, done.names
    status = np.array(bridge.status)
    ignored = np.array([j in bridge.lines and not bridge.lines[j].slope for j in bridge.columns])
    filled = "The adapted model treats that as missing."
    as_read = "That is used as the lab reads it."
    for code, which, why, remedy in (
        (
            "unrelated_markers",
            status == UNRELATED,
            f"the labs' values correlate by less than {LEAST_CORRELATION:g}. {filled}",
            "Check that both labs measure the same thing.",
        ),
        (
            "constant_markers",
            (status == CONSTANT) & ignored,
            f"the new lab gave every sample one value. {filled}",
            "Check the assay's range, and the table.",
        ),
        (
            "constant_markers",
            (status == CONSTANT) & ~ignored,
            f"the values are constant in the bridge, or nearly. {as_read}",
            "Add samples that differ in it.",
        ),
        (
            "unpaired_markers",
            status == TOO_FEW,
            f"under {FEWEST_PAIRS} samples have a value from both labs. {as_read}",
            "Measure it in more of them.",
        ),
    ):
        places = np.flatnonzero(which & (done.weights > 0))
        if len(places):
            named = quoted((names[j] for j in places[np.argsort(-done.weights[places])]), 5)
            share = (done.weights[places] ** 2).sum() / (done.weights**2).sum()
            yield Finding(code, f"{named} cannot be bridged: {why}", remedy, bool(share > MATTERS))
