"""The report's tables, worded and rounded."""

from typing import Any

import pandas as pd

from labshift.commands.benefit.view import POLICIES, TrialView, gain_over
from labshift.reporting.document import ShownTable
from labshift.reporting.words import UNDEFINED, number, p_value, percent, shortened, with_interval

MOST_RULES = 60

_MEANINGS = {
    "theta": "the gain over the default policy",
    "p_neg": "the share advised against treatment",
    "b_neg": "the benefit of not treating them",
    "b_pos": "the benefit of treating the rest",
    "net_gain": "theta net of the cost of treating",
    "variance": "the variance of the benefit",
    "total_gain": "its mean distance from the average benefit",
}


def leading_rules(view: TrialView, most: int) -> pd.DataFrame:
    """The best rules, and every rule from many markers."""
    return view.judged[(view.judged.index < most) | (view.judged["kind"] == "model")]


def gains(view: TrialView, name: str, most: int) -> ShownTable:
    def cells(rule: Any) -> dict[str, str]:
        over = {
            f"Over treating {policy}": view.per_thousand(*gain_over(rule, policy))
            for policy in POLICIES
        }
        test = "Adjusted p" if len(view.judged) > 1 else "p"
        first = {"Rule": view.label(rule), "Treats": percent(rule.treats)}
        return first | over | {test: p_value(rule.p_adjusted)}

    shown = leading_rules(view, most)
    note = "A rule beats both policies when p is under 0.05. Below zero, the policy does better."
    if len(shown) < len(view.judged):
        note += f" These are {len(shown)} of {len(view.judged):,} rules; gains.csv has all."
    caption = f"{view.unit.capitalize()} the rule was not fitted to, with 95% intervals"
    frame = pd.DataFrame(map(cells, shown.itertuples()))
    return ShownTable(name, caption, frame, note, folded=name != "gains")


def markers(view: TrialView) -> ShownTable:
    def cells(marker: str) -> dict[str, str]:
        about = view.table("markers", marker=marker).iloc[0]
        doubt = [
            f"{view.value(marker, row.lower)} to {view.value(marker, row.upper)}"
            for row in view.table("cutoffs", marker=marker).itertuples()
        ]
        fits = view.table("calibration", marker=marker).groupby("arm")["p_value"].first()
        return {
            "Marker": shortened(marker),
            "Rows": f"{about['n']:,}",
            "Treat": view.who_is_treated(marker),
            "Decision in doubt": "; ".join(dict.fromkeys(doubt)) or UNDEFINED,
            "Interaction p": p_value(about["interaction_p"]),
            "Fit p, untreated": p_value(fits.get("untreated", float("nan"))),
            "Fit p, treated": p_value(fits.get("treated", float("nan"))),
        }

    frame = pd.DataFrame(map(cells, view.described))
    return ShownTable(
        "markers",
        "Each marker's rule, fitted to all patients",
        frame.loc[:, (frame != UNDEFINED).any()],
        "The decision is in doubt where the 95% band of the benefit holds the least benefit; ∞ "
        "means as far as the marker was seen. An interaction on the log-odds scale need not "
        "change any decision. That test and the fit p (Hosmer and Lemeshow) are of the logistic "
        "model behind the measures, not of the rule. These p-values are not adjusted.",
        folded=len(view.described) > 20,
    )


def _by_estimator(rows: pd.DataFrame) -> pd.DataFrame:
    table: dict[str, dict[str, str]] = {}
    for row in rows.itertuples():
        cells = table.setdefault(row.measure, {"Measure": row.measure})
        digits, title = 4 if row.measure == "variance" else 3, row.estimator.capitalize()
        cells[f"{title}, apparent"] = _defined(number(row.apparent, digits))
        corrected = with_interval(row.estimate, row.lower, row.upper, digits)
        cells[f"{title}, corrected"] = _defined(corrected)
    return pd.DataFrame(table.values()).fillna("")


def _defined(cell: str) -> str:
    return "undefined" if cell == UNDEFINED else cell


def measures(view: TrialView, marker: str) -> ShownTable:
    frame = _by_estimator(view.table("summary", marker=marker))
    meanings = "; ".join(f"{name} is {_MEANINGS[name]}" for name in frame["Measure"])
    return ShownTable(
        "measures",
        f"The measures of '{shortened(marker)}', with {POLICIES[view.default]} as the default",
        frame,
        f"Here {meanings}. "
        "They describe Janes's logistic model of the marker as given, which can advise other "
        "patients than the rule above does. "
        "Benefits are differences in risk: 0.010 is 10 per 1,000. Model values come from that "
        "model's risks, and empirical ones from the observed rates. Corrected values have the "
        "bootstrap's optimism taken off, with 95% intervals. Theta credits even a useless marker "
        "when the default is the worse policy, so the verdict does not rest on it.",
    )


def all_measures(view: TrialView) -> ShownTable:
    rows = []
    for marker in view.described:
        for estimator, measures in view.table("summary", marker=marker).groupby(
            "estimator", sort=False
        ):
            cells = {
                row.measure: _defined(with_interval(row.estimate, row.lower, row.upper, 3))
                for row in measures.itertuples()
                if row.measure in ("theta", "p_neg", "b_neg", "b_pos")
            }
            rows.append({"Marker": shortened(marker, 24), "Estimator": estimator} | cells)
    caption = "Every marker's main measures, corrected for optimism, with 95% intervals"
    note = "summary.csv has the other measures, and the apparent values."
    return ShownTable("all_measures", caption, pd.DataFrame(rows), note, folded=True)


def comparison(view: TrialView) -> ShownTable:
    rows = view.table("comparison")
    first = rows.iloc[0]
    return ShownTable(
        "comparison",
        f"'{shortened(first['marker'])}' less '{shortened(first['reference'])}', in the "
        f"{first['n']:,} rows that have both",
        _by_estimator(rows),
        "Both markers were refitted to the same bootstrap samples. A theta above zero favours "
        "the first.",
    )


def modifiers(view: TrialView) -> ShownTable:
    rows = view.table("modifiers").groupby("rule", sort=False).head(10)
    ratios = rows.filter(like="_ratio").dropna(axis=1, how="all")
    kinds = {column.split("_")[1]: ratios[column] for column in ratios.columns}
    frame = pd.DataFrame(
        {
            "Model": rows["rule"].map(shortened),
            "Term": rows["term"].map(shortened),
            "Folds that kept it": rows["folds"],
        }
        | {
            f"Log {kind} ratio per SD": [number(ratio, 3, signed=True) for ratio in ratios]
            for kind, ratios in kinds.items()
        }
    )
    event = "bad outcome" if view.options.event_is_bad else "good event, sign reversed"
    note = (
        f"The mean over folds of the change in the treatment's log {' or '.join(kinds)} ratio for "
        f"the {event}. "
        "Below zero, treatment helps more as the term rises. A kept term is not a tested one."
    )
    return ShownTable("modifiers", "The terms that most change each model's advice", frame, note)


def pooled(view: TrialView) -> ShownTable:
    rows = []
    for rule in leading_rules(view, 6).itertuples():
        for row in view.table("pooled", rule=rule.rule).itertuples():
            ends = view.per_thousand(row.pi_lower), view.per_thousand(row.pi_upper)
            rows.append(
                {
                    "Rule": view.label(rule),
                    "Against": POLICIES[row.over],
                    "Pooled": view.per_thousand(row.estimate, row.lower, row.upper),
                    "At a new site": UNDEFINED if UNDEFINED in ends else " to ".join(ends),
                    "Between-site SD": view.per_thousand(row.tau2**0.5),
                    "Sites": row.sites,
                }
            )
    note = (
        "The pooled gain is the mean over sites, with its 95% confidence interval. The range "
        "at a new site is the 95% prediction interval. pooled.csv has the other rules."
    )
    return ShownTable(
        "pooled", f"{view.unit.capitalize()} at sites left out", pd.DataFrame(rows), note
    )
