"""The top of a forecast's report."""

from collections.abc import Sequence
from functools import partial

from labshift.commands.forecast.options import ForecastOptions
from labshift.commands.forecast.view import ForecastView
from labshift.commands.next_step import again, as_tested
from labshift.core.claim import Claim, with_clauses
from labshift.metrics.target import Target
from labshift.reporting.claims import sentence
from labshift.reporting.document import Brief

ANSWERS = ("may_be_chance", "threshold_fragile", "beats_chance", "target")
_ASIDE = (
    *("weakest_site", "over_time", "sites_suffice", "from_sites"),
    *("nothing_to_shift", "offsets_removed"),
)


def brief(
    view: ForecastView, verdict: Sequence[Claim], data: object, options: ForecastOptions
) -> Brief:
    """`options` are as the user gave them, without what the forecast filled in."""
    claims = {claim.code: claim for claim in with_clauses(verdict)}
    answer = " ".join(sentence(claim) for claim in verdict if claim.code in ANSWERS)
    aside = _ASIDE if options.target else (*_ASIDE, "stressed")
    told = partial(Brief, answer, figure="forecast", aside=aside)
    if helps := claims.get("remedy_helps"):
        return told(f"Before use at a new lab, plan on {helps['remedies'][0]}.")
    advice = "Test it on the new lab's own patients before use."
    # With times, plan gives a sample size by formula, and simulates no labs.
    recipe = view.lead.recipe if options.time is None else None
    if recipe is None or (tested := as_tested(recipe, options)) is None:
        return told(advice)
    if isinstance(options.threshold, Target):  # Plan takes only a risk as its threshold.
        tested["threshold"] = None
    if words := again("plan", data, options, **tested):
        advice += " To see how many labs and patients would narrow these ranges:"
    return told(advice, words)
