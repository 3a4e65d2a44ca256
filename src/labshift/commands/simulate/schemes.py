"""The report's section on how well each validation scheme tells the truth."""

import pandas as pd

from labshift.commands.simulate.figures import Plotted, figure_of
from labshift.commands.simulate.outline import Results
from labshift.commands.simulate.tables import ERROR_NOTE, beside_factors, worded
from labshift.commands.simulate.wording import SHARE, scale, title_of, unit
from labshift.metrics.catalogue import METRICS
from labshift.reporting.document import Block, Bullets, Section, ShownTable
from labshift.reporting.words import scheme_name
from labshift.simulation.schemes import MEASURES, SCHEMES, measures_of, scheme_metric

_MOST_PICTURED = 2


def scheme_section(results: Results) -> Section:
    outline = results.outline
    judged = [name for name in outline.metrics if name in METRICS]
    blocks: list[Block] = [
        "Each scheme ran on the training data alone, with the code of labshift validate. Its "
        "estimate is judged against the truth: the mean, over new labs, of the model that was "
        "fitted to all the training data.",
        Bullets([f"{scheme_name(scheme)}: {SCHEMES[scheme]}." for scheme in outline.schemes]),
    ]
    for place, model in enumerate(list(outline.models)[:_MOST_PICTURED], start=1):
        blocks += [
            _figure(results, f"scheme-{measure}-{place}", (model, judged[0], measure))
            for measure in ("bias", "coverage")
        ]
    blocks += [
        _table(results, name, measure)
        for name in judged
        for measure in MEASURES
        if any(measure in measures_of(scheme) for scheme in outline.schemes)
    ]
    return Section("Validation schemes", blocks)


def _figure(results: Results, slug: str, subject: tuple[str, str, str]) -> Block:
    model, name, measure = subject
    metric = results.outline.metrics[name] if measure == "bias" else SHARE
    judging = {scheme_name(s): scheme_metric(s, name, measure) for s in results.outline.schemes}
    estimates, errors = (
        pd.DataFrame({title: results.wide(key, column)[model] for title, key in judging.items()})
        * scale(metric)
        for column in ("estimate", "mcse")
    )
    if measure == "bias":
        label, line = f"Bias in {title_of(name)}{unit(metric, 'points')}", 0
        reading = "Above zero, the scheme overstates it."
    else:
        label, line, reading = "Coverage (%)", 95, "A sound interval reaches the line at 95%."
    caption = f"For the {title_of(name)} of {model}: {MEASURES[measure]}. {reading}"
    return figure_of(results, slug, caption, Plotted(label, estimates, errors, level_line=line))


def _table(results: Results, name: str, measure: str) -> ShownTable:
    outline = results.outline
    metric = SHARE if measure.endswith("coverage") else outline.metrics[name]
    columns = [
        worded(results, scheme_metric(scheme, name, measure), metric).add_suffix(
            f", {scheme_name(scheme).lower()}"
        )
        for scheme in outline.schemes
        if measure in measures_of(scheme)
    ]
    caption = f"{title_of(name, capital=True)}: {MEASURES[measure]}{unit(metric)}"
    frame = beside_factors(results, *columns)
    return ShownTable(f"schemes-{name}-{measure}", caption, frame, ERROR_NOTE, folded=True)
