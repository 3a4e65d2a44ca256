"""What the remedies did, with any harm to the AUC first."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from labshift.commands.forecast.bridging import MOST_PAIRS
from labshift.commands.forecast.remedies import HARMS, HELPS, MAY_HARM, MIXED, UNCLEAR
from labshift.commands.forecast.stress import MOST_LABS
from labshift.commands.forecast.view import REMEDIES, View
from labshift.core.claim import Claim
from labshift.core.errors import listed
from labshift.reporting.metrics import worded

PAIRS_TO_AGREE = 16

_PROMISING = 0.01
_STEADY = "did better at every site, but too unevenly for a clear effect"
_UNEVEN = "did better on average, but with no clear effect"
_EFFECTS = {
    HARMS: ("remedy_harms", "does harm", "do harm"),
    HELPS: ("remedy_helps", "helps", "help"),
    _STEADY: ("remedy_steady", _STEADY, _STEADY),
    _UNEVEN: ("remedy_uneven", _UNEVEN, _UNEVEN),
    UNCLEAR: ("remedy_unclear", "has no clear effect", "have no clear effect"),
}


def remedy_claims(view: View) -> Iterator[Claim]:
    if not view.has("remedies"):
        return
    model = view.models[0]
    ranking = view.rows("remedies", model=model, metric="auc")
    costly = ranking[ranking["costly"]].sort_values("estimate")
    yield from (_cost(row) for _, row in costly.iterrows())
    rows = view.rows("remedies", model=model, metric="log_loss")
    rows = rows[~rows["remedy"].isin(costly["remedy"])]
    effect = rows["effect"]
    # A remedy gains most where the shift is largest, so steady gains can still be unclear.
    steady = (rows["sites_better"] == rows["sites"]) & (rows["sites"] > 2)
    promising = (effect == UNCLEAR) & (rows["estimate"] < -_PROMISING)
    effect = effect.mask(promising, _UNEVEN).mask(promising & steady, _STEADY)
    parts = [
        Claim(code, "{remedies} " + (several if len(names) > 1 else one), remedies=names)
        for kind, (code, one, several) in _EFFECTS.items()
        if (names := _named(rows[effect == kind]))
    ]
    if parts:
        later = [f"{{each[{place}]:capitalised}}." for place in range(1, len(parts))]
        text = " ".join(["By log loss at the held-out sites, {each[0]}.", *later])
        yield Claim("remedies", text, each=parts)
    elif costly.empty:
        yield Claim("no_remedies", "The sites are too few or too small to measure any remedy.")


def bridge_claims(view: View) -> Iterator[Claim]:
    """For all the targets together, where a lab is not already nearly sure to meet them."""
    if not view.targets_stressed or view.result.harmonised:
        return
    if not (view.trained or view.result.existing[view.models[0]].kind == "saved"):
        return  # A formula or a column cannot take a bridge.
    row = view.rows("targets", model=view.models[0]).iloc[-1]
    if not row["probability"] < MOST_LABS or not view.result.markers.continuous.any():
        return
    if row["bridge_samples"] <= MOST_PAIRS:
        # The count is of the offsets that a bridge leaves, and those hardly move a ranking.
        if all(target.metric == "auc" for target in view.options.target):
            return
        text = (
            "If labs differ only in how they measure, and cross-validation has the model right, "
            "{samples:,} bridging samples would bring 9 in 10 to the target."
        )
        if row["bridge_samples"] < PAIRS_TO_AGREE:
            text += f" It takes about {PAIRS_TO_AGREE} to show that two labs agree."
        yield Claim("bridge_samples", text, samples=int(row["bridge_samples"]))
    else:
        text = "No bridge of up to {most:,} samples would bring 9 labs in 10 to the target, which "
        yield Claim("no_bridge_is_enough", text + "has no room for a shift.", most=MOST_PAIRS)


def _cost(auc: pd.Series) -> Claim:
    name = Claim("remedy", "{name}", name=REMEDIES[auc["remedy"]])
    claim = partial(Claim, remedy=auc["remedy"], name=name, auc=auc, change=worded)
    change = "changed the AUC by {auc:change}"
    if auc["verdict"] == MAY_HARM:
        text = "{name:capitalised} may do harm: it " + change + " on average, and by "
        return claim("remedy_may_harm", text + "{auc[worst]:number} at {auc[worst_site]:site}.")
    if auc["verdict"] == MIXED:
        text = "{name:capitalised} lowered the log loss, but at a cost: it " + change
        if auc["effect"] != HARMS:
            text += " on average, and by {auc[worst]:number} at {auc[worst_site]:site}"
        return claim("remedy_mixed", text + ".")
    if auc["effect"] == HARMS:
        return claim("remedy_lowers_auc", "{name:capitalised} does harm: it " + change + ".")
    text = "{name:capitalised} does harm: it raised the log loss, and changed the AUC by "
    return claim("remedy_lowers_auc", text + "{auc[worst]:number} at {auc[worst_site]:site}.")


def _named(rows: pd.DataFrame) -> list[str]:
    local = rows["remedy"].str.startswith("recalibrate_")
    names = [REMEDIES[remedy] for remedy in rows["remedy"][~local]]
    if local.any():
        counts = listed(rows["remedy"][local].str.removeprefix("recalibrate_"))
        names.insert(0, f"recalibrating on {counts.replace(' and ', ' or ')} local samples")
    return names
