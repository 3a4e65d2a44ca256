"""The plan in a few sentences."""

import math
from collections.abc import Iterator
from functools import partial

from labshift.commands.plan.analysis import CLOSE, Plan
from labshift.commands.plan.view import (
    Basis,
    FromStudy,
    cell,
    designs_by_cost,
    money,
    on_default,
    size,
)
from labshift.core.claim import Claim
from labshift.populations.population import Size
from labshift.reporting.metrics import metric_value, worded


def verdict(plan: Plan, basis: Basis) -> list[Claim]:
    answer = _answer(plan) if plan.options.target else _range(plan)
    return [*answer, _riley(plan), *_basis(basis)]


def _answer(plan: Plan) -> Iterator[Claim]:
    options, chosen = plan.options, plan.chosen
    claim = partial(Claim, model=plan.recipe.name, targets=options.target, size=size, money=money)
    close = designs_by_cost(plan, CLOSE)
    if chosen is not None:
        text = "The cheapest design that clearly gives {model} an expected {targets:goal} is "
        text += "{design:size} ({total:,} in all), "
        by_patients = (options.cost_per_lab, options.cost_per_patient) == (0, 1)
        text += "counting only patients as a cost." if by_patients else "at a cost of {cost:money}."
        total, cost = chosen.labs * chosen.patients, options.cost(chosen)
        yield claim("design_chosen", text, design=chosen, total=total, cost=cost)
        yield _expectation(plan, chosen, "With it")
        close = [design for design in close if options.cost(design) < cost]
    else:
        text = "No design in this grid clearly gives {model} an expected {targets:goal}"
        text += ", at the default threshold." if on_default(plan) else "."
        yield claim("no_design", text)
        yield _expectation(plan, max(options.designs), "With the largest, {design:size}")
    if close:
        which = "a cheaper design, {design:size}," if chosen else "{design:size}"
        text = "Monte Carlo error leaves " + which + " too close to call; more --replications would"
        yield claim("too_close", text + " help.", design=close[0])


def _range(plan: Plan) -> Iterator[Claim]:
    designs = plan.options.designs
    for design in dict.fromkeys([min(designs), max(designs)]):
        yield _expectation(plan, design, "For {model} with {design:size}")
    text = "Give a --target, such as 'auc_width<=0.1', to have the cheapest design named."
    yield Claim("no_target", text)


def _expectation(plan: Plan, design: Size, opening: str) -> Claim:
    performance, widths = [], []
    wanted = [target.metric for target in plan.options.target]
    usual = ["auc", "accuracy"] + ["auc_width"] * all(not m.endswith("_width") for m in wanted)
    for metric in dict.fromkeys(wanted + usual):
        value, of = cell(plan, design, metric)["estimate"], metric.removesuffix("_width")
        claim = partial(Claim, metric=of, value=value, amount=partial(metric_value, metric))
        if of == metric:
            performance.append(claim("performance", "{metric:metric} {value:amount 3}"))
        elif not math.isnan(value):
            widths.append(claim("width", "{value:number 3} wide for {metric:metric}"))
    text = opening + ", expect {performance} at a new lab, "
    if widths:
        text += "and a validation whose 95% interval is {widths}."
    else:
        text += "with no way to validate it at another lab."
    claim = partial(Claim, model=plan.recipe.name, design=design, size=size)
    return claim("expectation", text, performance=performance, widths=widths)


def _riley(plan: Plan) -> Claim:
    if plan.riley is None:
        text = "Riley's minimum size is not given, since the model hardly beats chance."
        return Claim("no_riley", text)
    needed, enough = max(plan.riley.sizes), None
    text = "Riley's minimum for an unpenalised model of {parameters:counted parameter} is "
    text += "{needed:,} patients"
    if plan.chosen is not None:
        enough = plan.chosen.labs * plan.chosen.patients >= needed
        text += ", which that design reaches" if enough else ", more than that design has"
    text += "; it makes no allowance for differences between labs."
    return Claim("riley", text, parameters=plan.world.parameters, needed=needed, enough=enough)


def _basis(basis: Basis) -> Iterator[Claim]:
    if isinstance(basis, FromStudy):
        text = "All of this is simulated from {study}, and holds as far as its scenario does."
        yield Claim("from_study", text, study=basis.name)
        return
    pilot, left_out = basis.pilot, basis.intake.dropped
    auc = {"estimate": pilot.auc.estimate, "lower": pilot.auc.lower, "upper": pilot.auc.upper}
    code, shifts = "shift_estimated", "labs that differ as its {sites:,} sites do"
    if pilot.assumed_tau2 is not None:
        code, shifts = "shift_assumed", "an assumed τ² of {tau2:g} between labs (--tau2)"
    text = "The plan takes as true the pilot's validated AUC of {auc:interval} and " + shifts
    text += "; expected performance is no surer than that."
    yield Claim(code, text, auc=auc, sites=pilot.sites, tau2=pilot.assumed_tau2, interval=worded)
    text = "The positive outcome is '{positive}', at a typical prevalence of {prevalence:share}; "
    text += "{left_out:counted row} of the pilot" if left_out else "no row"
    text += " were left out." if left_out > 1 else " was left out."
    positive, prevalence = basis.intake.cohort.labels[1], pilot.world.prevalence
    yield Claim("basis", text, positive=positive, prevalence=prevalence, left_out=left_out)
