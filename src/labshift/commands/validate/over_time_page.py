"""The parts of the report that only a time-to-event outcome has."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from labshift.commands.validate.tables import MOST_SITES
from labshift.commands.validate.view import View
from labshift.outcomes.survival import follow_up_page
from labshift.outcomes.survival.follow_up_page import estimator, risk_words
from labshift.reporting.document import Block, Figure, ShownTable
from labshift.reporting.metrics import worded
from labshift.reporting.words import number, percent, shortened

_GROUP_COLOURS = ("#0072b2", "#009e73", "#e69f00", "#882255")


def by_site(view: View) -> Iterator[Block]:
    if followed := view.validation.follow_up:
        yield follow_up_page.site_table(followed, "follow_up", MOST_SITES, len(followed.sites) > 12)
        yield from follow_up_page.site_figure(followed, view.named_sites)


def risk_groups(view: View) -> Iterator[Block]:
    followed = view.validation.follow_up
    if followed is None or "risk_groups" not in view.tables:
        return
    for position, model in enumerate(view.drawn):
        groups = view.rows("risk_groups", model=model)
        if groups.empty:
            continue
        names = ["Lowest risk", *["Second", "Third"][: len(groups) - 2], "Highest risk"]
        by_group = view.rows("group_curves", model=model).groupby("group")
        curves = {names[group - 1]: curve for group, curve in by_group}
        caption = (
            f"The {estimator(followed.competing)} risk that was seen in {len(groups)} groups of "
            f"held-out rows, by the value that {model} gave them. Curves that lie apart show "
            "discrimination."
        )
        if len(view.sites("auc")) > 1:
            caption += (
                " The groups mix the sites that reach the horizon, so they also part where those "
                "differ in risk. Each row is weighted against its own site's censoring."
            )
        suffix = f"_{position + 1}" * bool(position)
        if any(len(curve) > 1 for curve in curves.values()):
            draw = partial(follow_up_page.risk_curves, curves, followed.horizon, _GROUP_COLOURS)
            yield Figure("group_curves" + suffix, caption, draw)
        seen = map(risk_words, groups["observed"], groups["lower"], groups["upper"])
        columns = {
            "Group": names,
            "Rows": list(groups["n"].map("{:,}".format)),
            "Events": list(groups["events"].map("{:,}".format)),
            "Predicted": list(groups["predicted"].map(percent)),
            "Observed (95% CI)": list(seen),
        }
        if view.is_score(model):
            del columns["Predicted"]
        caption = f"The risk by {view.horizon} in each group of {model}"
        yield ShownTable("risk_groups" + suffix, caption, pd.DataFrame(columns))


def proportional_hazards(view: View) -> Iterator[Block]:
    if "proportional_hazards" not in view.tables:
        return
    drifts = view.tables["proportional_hazards"]
    rows = [
        {
            "Model": shortened(row["model"]),
            "Change in slope (95% CI)": worded(row),
            "p": "<0.001" if row["p_value"] < 0.001 else number(row["p_value"], 3),
            "Its hold on the hazard": "fades"
            if row["upper"] < 0
            else "grows"
            if row["lower"] > 0
            else "shows no clear change",
        }
        for _, row in drifts.iterrows()
    ]
    yield ShownTable(
        "proportional_hazards",
        f"How the hazard slope of the held-out risks changes from time 0 to {view.horizon}",
        pd.DataFrame(rows),
        "With proportional hazards it is 0. Otherwise the hazard slope is an average over time, "
        "and the model should be tested again before use at another horizon. No other measure "
        "assumes proportional hazards.",
    )
