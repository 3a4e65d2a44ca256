"""How a model was adapted from controls."""

from collections.abc import Iterator, Sequence

import pandas as pd
from scipy.special import ndtr, ndtri

from labshift.commands.recalibrate.controls import Matching
from labshift.commands.recalibrate.lines import MOST_SHOWN, equation, lines_table
from labshift.commands.saved import rule
from labshift.core.claim import Claim, plain
from labshift.metrics.sample import called_positive
from labshift.reporting.document import Bullets, Document, Section, ShownTable
from labshift.stats.estimate import Z

_METHOD = (
    "Each continuous marker of the new lab's controls was matched in mean and SD to the training "
    "controls, in logs where the model takes them or the marker is skewed. Offsets and log slopes "
    "were shrunk across markers. The score was then matched in mean, and in a shrunken SD, to "
    "what new controls would score at the training labs, allowing for overfitting. This assumes "
    "that the two labs' controls are alike."
)


def document(done: Matching, account: Sequence[str]) -> Document:
    model = done.model
    lines = {
        m.name: getattr(m, "line", None) for m in model.markers if m.name in done.known.markers
    }
    shown = [marker.name for marker in model.weighted if marker.name in lines][:MOST_SHOWN]
    frame = pd.DataFrame({"Marker": shown, "Training's value": [equation(lines[n]) for n in shown]})
    note = "map.csv has every marker."
    if model.shares:
        note += f" Values are those after the {model.transform} transform."
    table = ShownTable("map", "From the new lab's scale to that of training", frame, note)
    return Document(
        title="A model adapted to a new lab from its controls",
        subtitle=f"{model.model}, predicting {model.outcome.column}",
        verdict=list(_verdict(done, sum(line is not None for line in lines.values()))),
        headline=table if shown else None,
        sections=[Section("Data", [Bullets(account)])],
        findings=done.findings,
        appendix=[Section("Methods", [_METHOD, model.description])],
        tables={"map": lines_table(list(lines), list(lines.values()))} if lines else {},
    )


def _verdict(done: Matching, mapped: int) -> Iterator[Claim]:
    model, size = done.model, len(done.controls)
    yield Claim(
        "controls_matched",
        "Adapted {model} from {controls:counted control}, by mapping {mapped:counted marker} and "
        "then the score. It labels {right:,} of them rightly.",
        model=model.model,
        controls=size,
        mapped=mapped,
        right=int((~called_positive(model.risk(done.controls), model.threshold)).sum()),
    )
    yield Claim(
        "controls_assumed_alike",
        "This assumes that the two labs' controls are alike, and nothing here can test that. If "
        "these are younger or healthier, as blood donors are, every risk will be too high. Nor do "
        "controls show that the lab finds cases. Samples measured at both labs (--bridge) need no "
        "such assumption.",
    )
    yield from plain([rule(model)])
    if done.target:
        lower, upper = _reach(done.target.value, size)
        yield Claim(
            "specificity_set",
            "That is set for a specificity of {target:percent}. With this many controls, expect "
            "the lab's own to lie from {lower:percent} to {upper:percent}.",
            target=done.target.value,
            lower=lower,
            upper=upper,
        )


def _reach(specificity: float, controls: int) -> tuple[float, float]:
    """The 95% range that errors in a normal score's mean and SD leave."""
    cut = float(ndtri(specificity))
    error = Z * ((1 + cut**2 / 2) / controls) ** 0.5
    return float(ndtr(cut - error)), float(ndtr(cut + error))
