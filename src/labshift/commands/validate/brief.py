"""The top of a validation's report: the verdict's decisions, in the fewest words."""

from collections.abc import Mapping, Sequence

from labshift.commands.next_step import Words
from labshift.commands.validate.next_step import to_forecast, to_use
from labshift.commands.validate.view import View
from labshift.core.claim import Claim, sites_named, with_clauses
from labshift.core.errors import counted, listed
from labshift.reporting.claims import sentence
from labshift.reporting.document import Brief
from labshift.reporting.metrics import worded

_NEEDS_UPDATE = {"refit", "move_intercept"}
_ANSWERED = {"auc_unknown", "nothing_selected", "internal_only", "not_shown", "separates"}
_ADVISED = {"do_not_use", "test_locally"}
# The table on the screen has their numbers, or the advice their gist.
_ASIDE = {"site_mixing", "auc_rises", "auc_falls", "optimism", "refit"}
_ASIDE |= {"choose_threshold", "check_locally", "refit_no_gain"}


def brief(view: View, verdict: Sequence[Claim], data: object) -> Brief:
    claims = {claim.code: claim for claim in with_clauses(verdict)}
    advice, words = _step(view, claims, data)
    said = _ANSWERED | _ADVISED | ({"failed", "miscalibrated"} if "separates" in claims else set())
    aside = _ASIDE | (set() if "predictive_values" in claims else {"at_threshold"})
    return Brief(_answer(view, claims), advice, words, "forest", said, aside)


def _answer(view: View, claims: Mapping[str, Claim]) -> str:
    if "auc_unknown" in claims:
        return f"Not known: no site at which {view.subject} could be tested has both outcomes."
    if "nothing_selected" in claims:
        return f"No: {view.subject} found no marker worth using, in any fit."
    return f"{_judgement(view, claims)}. {_ranking(view, claims)}."


def _judgement(view: View, claims: Mapping[str, Claim]) -> str:
    subject, several = view.subject, len(view.sites("auc")) > 1
    if untested := claims.get("internal_only"):
        doubt = ", and it may do no better than chance" * (not untested["beats_chance"])
        return f"Not known: no other site has tested {subject}{doubt}"
    if unshown := claims.get("not_shown"):
        clear = unshown["clear_sites"]
        though = f", though it beat chance at {counted(clear, 'site')}" * bool(clear)
        if view.overall("auc")["upper"] < 0.5:
            return f"No: {subject} did worse than chance{though}"
        return f"Not shown: {subject} may do no better than chance{though}"
    if failed := claims.get("failed"):
        opening = "Not at every site" if failed["blamed"] else "Not as it stands"
        return f"{opening}: {subject} {listed(map(sentence, failed['faults']))}"
    off = claims.get("miscalibrated")
    if claims["separates"]["weakly"]:
        also = f", and its risks were {sentence(off['fault'])}" if off else ""
        return f"Only weakly: {subject} beats chance, but not by much{also}"
    ranks = f"{subject} tells higher risk from lower"
    if off:
        opening = "Not at every site" if several and sites_named([off]) else "Not as it stands"
        return f"{opening}: {ranks}, but its risks were {sentence(off['fault'])}"
    if "move_intercept" in claims:
        return f"Not as it stands: {ranks}, but its risks are for another prevalence"
    doubt = ""
    if view.overall("auc")["pi_lower"] <= 0.5:
        doubt = ", though at some sites it may not"
    elif "risks_off" in claims:
        doubt = ", though its risks are slightly off"
    return f"{'Probably' if several else 'It did here'}: {ranks}{doubt}"


def _ranking(view: View, claims: Mapping[str, Claim]) -> str:
    area = view.overall("auc")
    if view.scheme == "internal":
        tested = "Cross-validated, its"
    elif len(view.sites("auc")) == 1:
        tested = "At the one site tested, its"
    else:
        sites = counted(int(area["sites"]), "unseen site" if view.trained else "site")
        tested = f"Over {sites}, its mean"
    weak = "separates" in claims and claims["separates"]["weakly"]
    only = "only " * (weak and "failed" in claims)
    return (
        f"{tested} AUC{f' at time {view.horizon}' * view.timed} was {only}"
        f"{worded(area).replace('(', '(95% CI ')}, where 0.5 is chance and 1 is perfect"
    )


def _step(view: View, claims: Mapping[str, Claim], data: object) -> tuple[str, Words]:
    if claims.keys() & {"auc_unknown", "nothing_selected", "not_shown"}:
        return "Do not use it yet. It needs more patients, more sites or better markers.", []
    if "internal_only" in claims:
        advice, words = "Test it on patients from another lab.", to_forecast(view, data)
        lead_in = "Until then, see how much a lab's shift could cost."
    elif "test_locally" in claims:
        advice = "Test it on a site's own patients first, as recalibration cannot mend a ranking."
        words = [] if view.validation.separate else to_forecast(view, data)
        lead_in = "To see what the next site can expect, and what would help:"
    else:
        return to_use(view, data, bool(_NEEDS_UPDATE & claims.keys()), "slope_off" in claims)
    return f"{advice} {lead_in}" if words else advice, words
