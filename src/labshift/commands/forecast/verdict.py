"""The forecast in a few sentences, about the first model."""

import math
from collections.abc import Iterator, Mapping
from functools import partial

import pandas as pd

from labshift.commands.forecast.result import REMEDIES, Forecast, chance
from labshift.core.claim import Claim
from labshift.core.errors import listed
from labshift.evaluation.results.markers import leading_markers
from labshift.evaluation.stress.curve import MOST_LABS, MOST_PAIRS
from labshift.evaluation.stress.remedies import HARMS, HELPS, MAY_HARM, MIXED, UNCLEAR
from labshift.metrics.catalogue import METRICS, PROPORTIONS
from labshift.metrics.grading import Grade, graded
from labshift.reporting.metrics import worded_metric
from labshift.reporting.pooling import LEADING, MOSTLY, range_claims, tells_nothing
from labshift.reporting.thresholds import reached_claim

_WIDE = 0.4
_PROMISING = 0.01
_PAIRS_TO_AGREE = 16
_FAILURES = dict(zip(LEADING, ("ranked_backwards", "missed_cases", "false_alarms"), strict=True))


def verdict(run: Forecast, left_out: int) -> list[Claim]:
    answer = [*_worst(run), _answer(run), *_over_time(run), *_target(run), *_reached(run)]
    answer += [*_basis(run), *_compared(run), _stress(run)]
    answer += [*remedy_claims(run), *_bridge(run)]
    if run.lead.held_out.fits and (markers := leading_markers(run.lead.held_out)):
        answer.append(Claim("common.leading_markers", markers=list(markers)))
    return [*answer, _terms(run, left_out)]


def _worst(run: Forecast) -> Iterator[Claim]:
    """The worst site is that with the lowest upper limit, so that no small site wins by luck."""
    if not run.has("sites"):
        return
    model = run.models[0]
    rows = run.rows("sites", model=model).dropna(subset="upper")
    rows = rows.sort_values("upper", kind="stable")
    tested = run.testing.opening
    failures = [claim for metric in LEADING for claim in _failure(run, rows, metric)]
    ranked = rows[rows["metric"].isin(LEADING if run.threshold_chosen else ["auc"])]
    if failures:
        yield Claim("forecast.failed_at_a_site", tested=tested, model=model, failures=failures)
    elif len(ranked):
        yield _at_site("forecast.weakest_site", ranked.iloc[0], tested=tested)


def _failure(run: Forecast, rows: pd.DataFrame, metric: str) -> Iterator[Claim]:
    """Calls at a threshold that nobody chose only illustrate risks that are clearly off."""
    sites = [row for _, row in rows[rows["metric"] == metric].iterrows()]
    misses = (graded(row, 0.5, looks=len(sites)) for row in sites)
    failed = [
        row for row, miss in zip(sites, misses, strict=True) if miss.certain and not miss.above
    ]
    key = f"forecast.{_FAILURES[metric]}"
    where = "at every site, and most clearly at" if len(failed) == run.sites else "at"
    if metric != "auc" and not run.threshold_chosen:
        too_low, off = metric == "sensitivity", _miscalibrated(run)
        failed = [row for row in failed if off.get(row["site"]) == too_low]
        key += ".miscalibrated"
    if failed:
        yield _at_site(key, failed[0], where=where)


def _miscalibrated(run: Forecast) -> dict[str, bool]:
    """The sites whose risks are clearly off, and whether they are too low."""
    metric = "calibration_intercept"
    tolerance = METRICS[metric].tolerance
    rows = run.rows("sites", model=run.models[0], metric=metric).set_index("site")
    misses = {site: graded(row, 0, len(rows), tolerance) for site, row in rows.iterrows()}
    return {str(site): m.above for site, m in misses.items() if m.grade is Grade.CLEARLY_OFF}


def _at_site(key: str, row: pd.Series, **facts: str) -> Claim:
    return Claim(key, model=row["model"], site=row["site"], metric=row["metric"], at=row, **facts)


def _answer(run: Forecast) -> Claim:
    rows = {metric: run.forecast(run.models[0], metric) for metric in LEADING}
    facts = {"model": run.models[0], "tau2": run.options.tau2, "sites": run.sites}
    claim = partial(Claim, **facts, **rows, ranges=_worded(rows), at=run.nouns.at)
    if not rows["auc"]["lower"] > 0.5:
        return claim("forecast.may_be_chance")
    ranking, *calls = (row["upper"] - row["lower"] for row in rows.values())
    if max(calls) > max(_WIDE, 3 * ranking) and _calls_differ(run):
        return claim("forecast.threshold_fragile")
    return claim("forecast.beats_chance")


def _over_time(run: Forecast) -> Iterator[Claim]:
    told: Iterator[str] = (metric for metric in run.metrics if metric in ("uno_c", "oe_ratio"))
    if rows := {metric: run.forecast(run.models[0], metric) for metric in told}:
        yield Claim("forecast.over_time", ranges=_worded(rows), **rows)


def _compared(run: Forecast) -> Iterator[Claim]:
    if not run.has("contrasts"):
        return
    gaps = run.rows("contrasts", metric="auc").dropna(subset="lower").iterrows()
    if each := [Claim("forecast.difference", gap=gap) for _, gap in gaps]:
        yield Claim("forecast.comparisons", reference=run.models[0], each=each)


def _calls_differ(run: Forecast) -> bool:
    """Whether two sites' intervals lie apart, so that a wide range is more than the prior's.

    Case mix alone moves the calls, so at a threshold that nobody chose the risks must be off too.
    """
    if not run.has("sites") or not (run.threshold_chosen or _miscalibrated(run)):
        return False
    rates = (run.rows("sites", model=run.models[0], metric=name) for name in LEADING[1:])
    return any(rate["lower"].max() > rate["upper"].min() for rate in rates)


def _worded(rows: Mapping[str, pd.Series]) -> dict[str, str]:
    return {
        metric: "unknown size" if math.isnan(row["estimate"]) else worded_metric(metric, row)
        for metric, row in rows.items()
    }


def _target(run: Forecast) -> Iterator[Claim]:
    if not (targets := run.options.target):
        return
    claim, option = partial(Claim, "forecast.chance", among=len(run.models)), None
    last = {name: run.rows("targets", model=name)["probability"].iloc[-1] for name in run.models}
    chances = [claim(model=name, probability=p, worded=chance(p)) for name, p in last.items()]
    if not run.threshold_chosen and any(one.metric in PROPORTIONS for one in targets):
        option = "--threshold" if run.compared.lead.gives_risks else "--cutoff"
    yield Claim("forecast.target", targets=targets, chances=chances, option=option)


def _reached(run: Forecast) -> Iterator[Claim]:
    if run.has("thresholds"):
        rows = run.rows("thresholds", model=run.models[0]).dropna()
        yield from (reached_claim(row) for _, row in rows.iterrows())


def _basis(run: Forecast) -> Iterator[Claim]:
    rows = run.rows("forecast", model=run.models[0])
    if run.sites == 1:
        yield from _assumptions(run, rows[rows["metric"].isin(LEADING)])
        return
    ranges = rows.assign(pi_lower=rows["lower"], pi_upper=rows["upper"], sites=run.sites)
    doubts = list(range_claims(ranges))
    yield from doubts
    key = "forecast.from_sites" if doubts else "forecast.sites_suffice"
    yield Claim(key, sites=run.sites, source=run.testing.sites)


def _assumptions(run: Forecast, rows: pd.DataFrame) -> Iterator[Claim]:
    yield Claim("forecast.shift_assumed", tau2=run.options.tau2, auc_sd=run.options.auc_sd)
    assumed = rows.loc[rows["prior_share"] > MOSTLY, "metric"]
    ranges = rows[["metric", "lower", "upper"]].to_numpy()
    if empty := [metric for metric, *ends in ranges if tells_nothing(metric, *ends)]:
        yield Claim("forecast.range_tells_nothing", metrics=empty, assumed={*empty} <= {*assumed})
    if len(assumed):
        yield Claim("forecast.mostly_prior", metrics=list(assumed), sites=1)


def _stress(run: Forecast) -> Claim:
    model, key, tau2 = run.models[0], "forecast.stressed", run.lead.tau2
    if not run.lead.can_shift:
        return Claim("forecast.nothing_to_shift")
    if run.lead.harmonised:
        return Claim("forecast.offsets_removed")
    if math.isnan(tau2):
        key, tau2 = key + (".assumed" if run.sites == 1 else ".unknown"), run.assumed_shift
    effect = _limits(run, model) if run.targets_stressed else _falls(run, model, tau2)
    whole = run.lead.markers.cohort.names == (model,)
    return Claim(key, model=model, tau2=tau2, effect=effect, whole=whole)


def _falls(run: Forecast, model: str, tau2: float) -> Claim:
    points = dict.fromkeys([0, tau2 if tau2 > 0 else 0, run.curve_end(model)])
    start, *rows = (run.stressed(model, "accuracy", point) for point in points)
    falls = [Claim("forecast.shifted_accuracy", at=row) for row in rows]
    return Claim("forecast.accuracy_curve", start=start["estimate"], falls=falls)


def _limits(run: Forecast, model: str) -> Claim:
    average, most = run.rows("targets", model=model).iloc[-1][["tau2_average", "tau2_most_labs"]]
    claim = partial(Claim, average=average, most=most, end=run.curve_end(model))
    if math.isnan(average):
        return claim("forecast.target_missed")
    if math.isinf(most):
        return claim("forecast.target_holds")
    return claim("forecast.target_limited", to_the_end=math.isinf(average))


def remedy_claims(run: Forecast) -> Iterator[Claim]:
    if not run.has("remedies"):
        return
    model = run.models[0]
    ranking = run.rows("remedies", model=model, metric="auc")
    costly = ranking[ranking["costly"]].sort_values("estimate")
    yield from (_cost(row) for _, row in costly.iterrows())
    rows = run.rows("remedies", model=model, metric="log_loss")
    rows = rows[~rows["remedy"].isin(costly["remedy"])]
    effect = rows["effect"].replace(UNCLEAR, "unclear")
    # A remedy gains most where the shift is largest, so steady gains can still be unclear.
    steady = (rows["sites_better"] == rows["sites"]) & (rows["sites"] > 2)
    promising = (effect == "unclear") & (rows["estimate"] < -_PROMISING)
    effect = effect.mask(promising, "uneven").mask(promising & steady, "steady")
    parts = [
        Claim(f"forecast.remedy_{kind}", remedies=names)
        for kind in (HARMS, HELPS, "steady", "uneven", "unclear")
        if (names := _named(rows[effect == kind]))
    ]
    if parts:
        yield Claim("forecast.remedies", each=parts)
    elif costly.empty:
        yield Claim("forecast.no_remedies")


def _bridge(run: Forecast) -> Iterator[Claim]:
    """For all the targets together, where a lab is not already nearly sure to meet them."""
    if not (run.targets_stressed and run.compared.lead.can_bridge) or run.lead.harmonised:
        return
    row = run.rows("targets", model=run.models[0]).iloc[-1]
    if not row["probability"] < MOST_LABS or not run.lead.can_shift:
        return
    if not (pairs := row["bridge_samples"]) <= MOST_PAIRS:
        yield Claim("forecast.no_bridge_is_enough", most=MOST_PAIRS)
    # The count is of the offsets that a bridge leaves, and those hardly move a ranking.
    elif any(target.metric != "auc" for target in run.options.target):
        yield Claim("forecast.bridge_samples", samples=int(pairs), to_agree=_PAIRS_TO_AGREE)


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


def _terms(run: Forecast, left_out: int) -> Claim:
    positive, given = run.lead.markers.cohort.labels[1], run.prevalence_given
    outcome = run.forecasting.basis(run.nouns, positive, run.prevalence, given)
    facts = {"positive": positive, "prevalence": run.options.prevalence, "left_out": left_out}
    return Claim("forecast.basis", outcome=outcome, **facts)
