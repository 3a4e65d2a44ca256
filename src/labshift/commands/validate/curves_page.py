"""The report's ROC and calibration curves, and its net benefit."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from labshift.commands.validate import curve_figures, figures
from labshift.commands.validate.curve_figures import MOST_COLOURED_SITES, MOST_PANELS
from labshift.commands.validate.figures import BENEFITS, MOST_FOREST_SITES, judged_at, only
from labshift.commands.validate.tables import MOST_SITES, largest, which
from labshift.commands.validate.view import View
from labshift.core.errors import listed
from labshift.evaluation.results.curves import FEWEST_FOR_CURVE
from labshift.metrics.risk_groups import FEWEST_IN_GROUP
from labshift.metrics.sharing.ledger import FEWEST
from labshift.reporting.document import Block, Figure, ShownTable
from labshift.reporting.metrics import worded
from labshift.reporting.words import UNDEFINED, shortened, site_name, span


def curves(view: View) -> Iterator[Block]:
    if "roc" not in view.tables:
        return
    drawn, note = view.tables["roc"]["site"].nunique(), only(view, view.drawn)
    if drawn < len(view.sites("auc")):
        note += f" Sites with under {FEWEST_FOR_CURVE} cases or controls have no curve."
    chosen = "The largest sites" + ", and any that the verdict names," * bool(view.named_sites)
    caption = "ROC curves of held-out rows. The nearer the top left corner, the better the ranking."
    caption += f" The outcome is the event by {view.horizon}, allowing for censoring." * view.timed
    if banded := view.validation.from_summaries:
        caption += " Each joins the few points that its site could share, so it cuts the corners."
    caption += f" {chosen} are in colour." * (drawn > MOST_COLOURED_SITES)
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
    caption += " Above the diagonal, the model's risks are too low." + judged_at(view)
    caption += f" {chosen} have a panel each." * (drawn > MOST_PANELS)
    yield Figure("calibration", caption + note, partial(curve_figures.calibration, view))


def decisions(view: View) -> Iterator[Block]:
    if "decision_curves" in view.tables:
        yield Figure("decisions", _decisions_caption(view), partial(curve_figures.decisions, view))
    if "net_benefit" not in view.tables:
        return
    sites = view.sites("auc")
    if len(sites) > 1:
        caption = (
            f"Net benefit at each site{which(sites, MOST_FOREST_SITES)} {_acting(view)}, with 95% "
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


def _acting(view: View, model: str | None = None) -> str:
    rows = view.rows("net_benefit", model=model) if model else view.tables["net_benefit"]
    if rows["threshold"].nunique() > 1:
        return "at each model's own threshold"
    words = f"when acting above a risk of {100 * rows['threshold'].iloc[0]:g}%"
    prevalence = view.options.prevalence
    return words + (f" and at a prevalence of {100 * prevalence:g}%" if prevalence else "")


def _decisions_caption(view: View) -> str:
    given = view.options.prevalence
    prevalence = view.tables["decision_curves"]["prevalence"].iloc[0]
    caption = (
        "Decision curves over all held-out rows, with pointwise 95% bands"
        + " for these sites together" * (len(view.sites("auc")) > 1)
        + ". Net benefit is true positives a patient, less false positives weighted by the odds "
        "of the risk at which one would act. A model helps where its gain over the better of "
        "'treat all' and 'treat none' is above 0. "
    )
    if view.validation.from_summaries:
        caption += (
            "They are approximate, as rows are spread out within each site's bands of risk. The "
            f"{'risk by the horizon' if view.timed else 'prevalence'} is {100 * prevalence:.3g}%."
        )
    elif view.timed:
        caption += (
            f"The risk by {view.horizon} is {100 * prevalence:.3g}% at the sites that reach it. "
            "Where none of those called positive is followed so long, their last risk is used."
        )
    else:
        caption += f"The prevalence is {100 * prevalence:.3g}%, " + (
            "as given." if given else "as in these data; for a case-control study set --prevalence."
        )
    steps = ["gives each site its local offset"] * (view.scheme == "external")
    steps += ["moves the risks to that prevalence"] * bool(given)
    return caption + f" Recalibration {listed(steps)}." * bool(steps) + only(view, view.drawn)


def _by_site(view: View, model: str, name: str) -> ShownTable:
    table, sites = view.rows("net_benefit", model=model), view.sites("auc", model)
    shown = largest(sites, MOST_SITES).index
    summaries = ["Pooled", "Next site"] * (table["site"].nunique() > 2)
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
