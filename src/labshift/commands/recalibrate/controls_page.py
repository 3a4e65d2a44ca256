"""How a model was adapted from controls."""

from collections.abc import Iterator, Sequence

import pandas as pd

from labshift.commands.recalibrate.lines import MOST_SHOWN, equation, lines_table
from labshift.commands.saved import rule, subtitle
from labshift.core.claim import Claim, plain
from labshift.metrics.sample import called_positive
from labshift.predictors.bridging.matching import Matching, specificity_range
from labshift.reporting.document import Bullets, Document, Section, ShownTable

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
        subtitle=subtitle(model),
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
        "recalibrate.controls_matched",
        model=model.model,
        controls=size,
        mapped=mapped,
        right=int((~called_positive(model.risk(done.controls), model.threshold)).sum()),
    )
    yield Claim("recalibrate.controls_assumed_alike")
    yield from plain([rule(model)])
    if done.target:
        lower, upper = specificity_range(target := done.target.value, size)
        yield Claim("recalibrate.specificity_set", target=target, lower=lower, upper=upper)
