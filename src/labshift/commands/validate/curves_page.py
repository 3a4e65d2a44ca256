"""The report's ROC and calibration curves, and its net benefit."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from labshift.commands.validate import curve_figures, figures
from labshift.commands.validate.curve_figures import MOST_COLOURED_SITES, MOST_PANELS
from labshift.commands.validate.figures import BENEFITS, MOST_FOREST_SITES, only
from labshift.commands.validate.tables import largest, which
from labshift.commands.validate.view import ValidationView
from labshift.core.errors import listed
from labshift.evaluation.results.curves import FEWEST_FOR_CURVE
from labshift.metrics.risk_groups import FEWEST_IN_GROUP
from labshift.metrics.sharing.ledger import FEWEST
from labshift.reporting.document import MOST_SITES, Block, Figure, ShownTable
from labshift.reporting.metrics import worded
from labshift.reporting.words import (
    UNDEFINED,
    given_percent,
    largest_sites,
    shortened,
    site_name,
    span,
)


def curves(view: ValidationView) -> Iterator[Block]:
    if "roc" not in view.tables:
        return
    drawn, note = view.tables["roc"]["site"].nunique(), only(view, view.drawn)
    if drawn < len(view.sites("auc")):
        note += f" Sites with under {FEWEST_FOR_CURVE} cases or controls have no curve."
    chosen = largest_sites(view.named_sites)
    caption = "ROC curves of held-out rows. The nearer the top left corner, the better the ranking."
    caption += view.say("roc")
    if banded := view.validation.from_summaries:
        caption += " Each joins the few points that its site could share, so it cuts the corners."
    if drawn > MOST_COLOURED_SITES:
        caption += f" {chosen} are in colour."
    yield Figure("roc", caption + note, partial(curve_figures.roc, view))
    if not {"calibration", "calibration_groups"} & view.tables.keys():
        return
    caption = (
        "Calibration. Each point is a wide band of a site's risks, placed roughly at their mean, "
        "with its 95% interval. The bars below show how the risks are spread."
        if banded
        else "Smooth calibration curves with pointwise 95% bands, over the central 95% of each "
        f"site's risks. Points are groups of about {FEWEST_IN_GROUP} patients or more, with 95% "
        f"intervals. The bars below show how the risks are spread, without any bar of under "
        f"{FEWEST} patients."
    )
    caption += " Above the diagonal, the model's risks are too low." + view.say("judged_at")
    if drawn > MOST_PANELS:
        caption += f" {chosen} have a panel each."
    yield Figure("calibration", caption + note, partial(curve_figures.calibration, view))


def decisions(view: ValidationView) -> Iterator[Block]:
    if "decision_curves" in view.tables:
        yield Figure("decisions", _decisions_caption(view), partial(curve_figures.decisions, view))
    if "net_benefit" not in view.tables:
        return
    if view.several:
        some = which(view.sites("auc"), MOST_FOREST_SITES)
        caption = (
            f"Net benefit at each site{some} {_acting(view)}, with 95% "
            "confidence intervals. The model helps where both measures are above 0. 'Next site' "
            f"is the 95% prediction interval.{figures.named_rows(view)}"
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
    table, sites = view.rows("net_benefit", model=model), view.sites("auc", model)
    shown = largest(sites, MOST_SITES).index
    summaries = ["Pooled", "Next site"] if table["site"].nunique() > 2 else []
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
