"""What the remedies did, with any harm to the AUC first."""

from collections.abc import Iterator

import pandas as pd

from labshift.commands.forecast.view import REMEDIES, ForecastView
from labshift.core.claim import Claim
from labshift.core.errors import listed
from labshift.evaluation.stress.curve import MOST_LABS, MOST_PAIRS
from labshift.evaluation.stress.remedies import HARMS, HELPS, MAY_HARM, MIXED, UNCLEAR

PAIRS_TO_AGREE = 16

_PROMISING = 0.01
_EFFECTS = {
    HARMS: "harms",
    HELPS: "helps",
    "steady": "steady",
    "uneven": "uneven",
    UNCLEAR: "unclear",
}


def remedy_claims(view: ForecastView) -> Iterator[Claim]:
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
    effect = effect.mask(promising, "uneven").mask(promising & steady, "steady")
    parts = [
        Claim(f"forecast.remedy_{code}", remedies=names)
        for kind, code in _EFFECTS.items()
        if (names := _named(rows[effect == kind]))
    ]
    if parts:
        yield Claim("forecast.remedies", each=parts)
    elif costly.empty:
        yield Claim("forecast.no_remedies")


def bridge_claims(view: ForecastView) -> Iterator[Claim]:
    """For all the targets together, where a lab is not already nearly sure to meet them."""
    if not (view.targets_stressed and view.compared.lead.can_bridge) or view.lead.harmonised:
        return
    row = view.rows("targets", model=view.models[0]).iloc[-1]
    if not row["probability"] < MOST_LABS or not view.lead.can_shift:
        return
    if not (pairs := row["bridge_samples"]) <= MOST_PAIRS:
        yield Claim("forecast.no_bridge_is_enough", most=MOST_PAIRS)
    # The count is of the offsets that a bridge leaves, and those hardly move a ranking.
    elif any(target.metric != "auc" for target in view.options.target):
        yield Claim("forecast.bridge_samples", samples=int(pairs), to_agree=PAIRS_TO_AGREE)


def _cost(auc: pd.Series) -> Claim:
    """The worst site is named unless the mean shows the harm by itself."""
    code = {MAY_HARM: "may_harm", MIXED: "mixed"}.get(auc["verdict"], "lowers_auc")
    site = auc["worst_site"] if auc["verdict"] == MAY_HARM or auc["effect"] != HARMS else None
    name = Claim("forecast.remedy", name=REMEDIES[auc["remedy"]])
    return Claim(f"forecast.remedy_{code}", remedy=auc["remedy"], name=name, auc=auc, site=site)


def _named(rows: pd.DataFrame) -> list[str]:
    local = rows["remedy"].str.startswith("recalibrate_")
    names = [REMEDIES[remedy] for remedy in rows["remedy"][~local]]
    if local.any():
        counts = listed(rows["remedy"][local].str.removeprefix("recalibrate_"))
        names.insert(0, f"recalibrating on {counts.replace(' and ', ' or ')} local samples")
    return names
