"""A time-to-event outcome: its status codes, its times, and the horizon."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from labshift.core.arrays import Floats, Ints
from labshift.core.cohort import Cohort
from labshift.core.errors import InputError, listed
from labshift.core.finding import Finding
from labshift.core.names import quoted, site_label, split_typed
from labshift.intake.cells.labels import natural_order
from labshift.intake.cells.numbers import NumberReader
from labshift.intake.roles import columns
from labshift.intake.roles.rows import Rows
from labshift.outcomes.survival.outcome import TimeToEvent
from labshift.predictors.time_unit import OTHER_UNIT
from labshift.stats.follow_up import CENSORED, COMPETING, EVENT, FollowUp, before

FEW_FOLLOWED = 0.2
"""Once the chance of being uncensored is under this, a few rows carry large weights."""

_FOR_CENSORING = re.compile(r"cens|cnsr|alive|living|surviv(ed|or)|free$", re.I)
_ROUNDING = 1e-9
_FEWEST_TO_JUDGE = 20


def read_status(rows: Rows) -> columns.Binary:
    """The event's code is never guessed: R reads 1/2 one way, and a censoring column the other."""
    reading, column = rows.reading, rows.role["outcome"]
    labels, name = columns.binary_labels(rows.table, column, rows.missing), rows.table.names[column]
    try:
        competing = columns.chosen_labels(labels, reading.competing, "--competing", name)
    except InputError:
        if not (rows.second or reading.ONE_OF_SEVERAL):
            raise
        competing = []  # A second table need not have seen each of them.
        for word in split_typed(reading.competing, lambda _: False):
            with suppress(InputError):
                competing += columns.chosen_labels(labels, [word], "--competing", name)
    events = columns.chosen_labels(labels, reading.positive, "--positive", name)
    others = [code for code in range(len(labels.names)) if code not in competing]
    plain = columns.outcome_sides(replace(labels, names=[labels.names[code] for code in others]))
    if not events and plain and not _FOR_CENSORING.search(name):
        events = [code for code, side in zip(others, plain, strict=True) if side]
    sizes = dict(zip(labels.names, np.bincount(labels.codes[labels.codes >= 0]), strict=True))
    held = listed(f"{quoted([k])} in {sizes[k]:,}" for k in sorted(sizes, key=natural_order))
    if not events and plain == [0] and not _FOR_CENSORING.search(name):
        raise InputError(
            f"The status '{name}' is {held} rows, so nobody has the event, and no risk of it can "
            "be measured. Add rows, or follow them for longer."
        )
    if not events or set(events) & set(competing):
        raise InputError(
            f"The status '{name}' is {held} rows. Say which value is the event with --positive"
            + (", and which is a competing event with --competing." if len(sizes) > 2 else ".")
        )
    sides = [EVENT * (k in events) + COMPETING * (k in competing) for k in range(len(sizes))]
    censored = [code for code, side in enumerate(sides) if side == CENSORED]
    columns.refuse_unknown(labels, censored, name, "censored")
    named = [columns.side_name(labels, sides, side) for side in (CENSORED, EVENT)]
    findings = []
    if len(censored) > 1:
        explanation = f"In the status '{name}', {named[0]} all count as censored."
        remedy = (
            "If one is an event that rules this one out, name it with --competing. If one means "
            f"that the status is not known, give --missing {name}=VALUE."
        )
        findings.append(Finding("outcome_merged", explanation, remedy, urgent=True))
    return columns.Binary(
        labels.recoded(sides), (named[0] or "censored", named[1]), tuple(findings)
    )


def read_times(rows: Rows) -> Floats:
    """Every row's time. Those that differ only by rounding error are made equal."""
    table, column = rows.table, rows.role["time"]
    # Detection limits, and a code of 0 for all columns, are meant for measurements.
    reading = replace(rows.reading, detection_limits=None)
    numbers = NumberReader(table, reading, rows.missing.but_for_all("0")).read(column)
    time = numbers.values
    if len(words := np.flatnonzero(numbers.words)):
        raise InputError(
            f"{table.cite(column, words[0])}, but --time takes plain numbers: how long each row "
            "was followed, to its event or its last contact. Subtract the start from any dates, "
            "and give a code for missing with --missing."
        )
    if len(negative := np.flatnonzero(rows.kept & (time < 0))):
        raise InputError(
            f"{table.cite(column, negative[0])}, but a time cannot be negative. Correct it, or "
            "give a code for missing with --missing."
        )
    rows.require(~np.isnan(time), "no time")
    horizon = rows.reading.horizon or 0.0
    distinct, place = np.unique(np.nan_to_num(time), return_inverse=True)
    starts = np.diff(distinct, prepend=-np.inf) > _ROUNDING * distinct
    time = distinct[starts][starts.cumsum() - 1][place]
    return np.where(np.isclose(time, horizon, rtol=_ROUNDING, atol=0), horizon, time)


def with_follow_up(cohort: Cohort, time: Floats, horizon: float | None) -> Cohort:
    """The cohort, whose outcome holds the status codes so far, with a time-to-event outcome."""
    codes = cohort.events.event
    sites = [FollowUp(time[cohort.site == k], codes[cohort.site == k]) for k in cohort.sites]
    if horizon is None:
        raise InputError(
            "Give the time by which to predict the event with --horizon, in the unit of --time. "
            f"The follow-up would suit --horizon {suggested_horizon(sites):g}."
        )
    outcome = TimeToEvent((codes == EVENT) * 1, time, codes == COMPETING, horizon)
    reached = any(site.reaches(horizon) for site in sites)
    if not reached or not outcome.cases().any():
        lack = "Nobody has the event by" if reached else "Nobody is followed to"
        raise InputError(
            f"{lack} {horizon:g}. Check the unit of --time; "
            f"--horizon {suggested_horizon(sites):g} would suit it."
        )
    return replace(cohort, outcome=outcome)


def suggested_horizon(sites: list[FollowUp]) -> float:
    """A round time that most rows' sites reach well, and by which most events have happened."""
    ends = np.repeat([_well_followed(site) for site in sites], [len(site.time) for site in sites])
    events = np.concatenate([site.time[site.event == EVENT] for site in sites])
    longest = min(np.quantile(ends, 0.2), np.quantile(events, 0.8) if len(events) else np.inf)
    size = 10 ** np.floor(np.log10(max(longest, 1e-9)))
    rounds = [*(size * np.arange(1, 10)), *(365 * np.arange(1, 11) if longest >= 365 else ())]
    return float(max((time for time in rounds if time <= longest), default=size))


def _well_followed(site: FollowUp) -> float:
    return float(site.times[before(site.uncensored) >= FEW_FOLLOWED].max(initial=0))


def _at(cohort: Cohort, places: list[int] | Ints) -> str:
    names = (site_label(cohort.site_names[code]) for code in cohort.sites[places])
    return f" at {listed(names, most=5)}" if len(cohort.sites) > 1 else ""


def follow_up_findings(cohort: Cohort, same_unit: bool) -> Iterator[Finding]:
    if not isinstance(outcome := cohort.outcome, TimeToEvent):
        return
    horizon = outcome.horizon
    sites = [outcome.take(cohort.site == code).follow_up for code in cohort.sites]
    short = [k for k, site in enumerate(sites) if not site.reaches(horizon)]
    if short:
        yield Finding(
            "short_follow_up",
            f"Nobody is followed to {horizon:g}{_at(cohort, short)}. Only the C and the "
            "hazard slope can be measured there.",
            f"A horizon under {min(sites[k].times[-1] for k in short):g} would suit every site.",
        )
    large = np.array([k for k, site in enumerate(sites) if len(site.time) >= _FEWEST_TO_JUDGE], int)
    followed = np.array(
        [sites[k].at(sites[k].uncensored, np.nextafter(horizon, 0), 1) for k in large]
    )
    if len(thin := large[(followed > 0) & (followed < FEW_FOLLOWED)]):
        yield Finding(
            "few_followed",
            f"Most rows are censored before {horizon:g}{_at(cohort, thin)}, so the few that are "
            "not carry large weights.",
            "An earlier --horizon gives steadier figures.",
        )
    if not same_unit:
        yield from mixed_units(cohort)
    uncensored = [k for k in large if sites[k].event.all()]
    if uncensored and (outcome.codes == CENSORED).any():
        explanation = f"Every row has an event{_at(cohort, uncensored)}."
        remedy = "Check that the censored rows are not missing, or left without a time."
        yield Finding("no_censoring", explanation, remedy, urgent=True)


def mixed_units(*cohorts: Cohort) -> Iterator[Finding]:
    """Between the sites of one cohort, or between two cohorts."""
    medians = []
    for place, cohort in enumerate(cohorts):
        assert isinstance(cohort.outcome, TimeToEvent)
        for k, code in enumerate(cohort.sites):
            if len(time := cohort.outcome.time[cohort.site == code]) >= _FEWEST_TO_JUDGE:
                table = f" in the {('first', 'second')[place]} table" * (len(cohorts) > 1)
                medians.append((float(np.median(time)), place, _at(cohort, [k]) + table))
    if not medians:
        return
    ends = short, long = min(medians), max(medians)
    if long[0] > OTHER_UNIT * short[0] and (len(cohorts) == 1 or short[1] != long[1]):
        said = [f"{float(f'{median:.3g}'):g}{where}" for median, _, where in ends]
        explanation = f"The median time is {said[0]} but {said[1]}."
        remedy = "Check that all sites give time in the same unit, and if so give --same-time-unit."
        yield Finding("mixed_time_units", explanation, remedy, urgent=True)


def refuse_other_codes(first: Cohort, second: Cohort) -> None:
    """One --positive serves both tables, yet 1 is the event in 0/1 and the censoring in 1/2."""
    known, new = (set(cohort.labels[0].split(" or ")) for cohort in (first, second))
    if all(code.isdigit() for code in known | new) and not known & new:
        raise InputError(
            f"The censored rows have the status '{first.labels[0]}' in the first table, and would "
            f"have '{second.labels[0]}' in the second. Code the status alike in both."
        )
