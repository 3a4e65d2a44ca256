"""A time to an event, from a column of times and one of statuses."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile

from labshift.core.arrays import Floats, Ints
from labshift.core.cohort import Cohort
from labshift.core.errors import InputError, listed
from labshift.core.finding import Finding
from labshift.core.names import quoted, split_typed
from labshift.core.reading import Reading
from labshift.intake.cells.labels import natural_order
from labshift.intake.checks.follow_up import FollowUpScreen
from labshift.intake.checks.screening import is_usual_code, sentinel_finding
from labshift.intake.checks.tracking import giving_status
from labshift.intake.layout.visits import require_outcome
from labshift.intake.outcome import OutcomeReader
from labshift.intake.roles import columns
from labshift.intake.roles.rows import Recorded, Rows
from labshift.outcomes.survival import times
from labshift.outcomes.survival.outcome import TimeToEvent, times_of
from labshift.stats.follow_up import CENSORED, COMPETING, EVENT

_FOR_CENSORING = re.compile(r"cens|cnsr|alive|living|surviv(ed|or)|free$", re.I)
_PAST_FOLLOW_UP = 1.5  # times the longest of the other times


class OwnTimesScreen(FollowUpScreen):
    def bare_times(self) -> dict[str, str]:
        return {}  # The real times tell which others are follow-up.

    def clock(self) -> tuple[str, Floats]:
        return str(self.reading.time), times_of(self.cohort).time

    def statuses(self, time: Floats, status: Ints | None = None) -> Iterator[tuple[str, str]]:
        """A marker may well agree with a binary outcome, but to agree with a status is evidence."""
        outcome = times_of(self.cohort)
        for column in giving_status(self.cohort.markers, outcome.follow_up):
            yield self.cohort.names[column], "tells who had the event"
        yield from super().statuses(time, outcome.codes)

    def advice(self, late: Mapping[str, str]) -> Iterator[str]:
        if any(late.get(name) and name in self.times for name in self.tracks):
            yield (
                "A time of late entry tracks the time too. If it is one, subtract it from the "
                "times, so that each row's follow-up starts at 0."
            )


class SurvivalReader(OutcomeReader):
    SCREEN = OwnTimesScreen

    def read(self, rows: Rows, known: tuple[str, str] | None = None) -> Recorded:
        status = read_status(rows)
        require_outcome(rows, status.codes >= 0)
        event, competing = (status.codes == EVENT) * 1, status.codes == COMPETING
        # The lack of a horizon is refused once the rows are known, from which to suggest one.
        outcome = TimeToEvent(event, times.read_times(rows), competing, rows.reading.horizon or 0)
        return Recorded(outcome, status.labels, status.findings)

    def refuse_unusable(self, cohort: Cohort, rows: Rows) -> None:
        times.refuse_horizon(cohort, rows.reading.horizon)

    refuse_repeats = staticmethod(times.refuse_several_times)

    def account(self, cohort: Cohort, column: str) -> str:
        outcome = times_of(cohort)
        count = int(outcome.competing.sum())
        competing = f"{count:,} have a competing event; " if count else ""
        return (
            f"Status {column}: '{cohort.labels[1]}' is the event, in {outcome.event.sum():,} rows, "
            f"of which {outcome.cases().sum():,} by the horizon of {outcome.horizon:g}; "
            f"{competing}{(outcome.codes == CENSORED).sum():,} are censored."
        )

    def sentinel_values(self, cohort: Cohort, rows: Rows) -> Iterable[Finding]:
        """Many rows may share the time at which a study ended, so only the usual codes count."""
        outcome, name = times_of(cohort), rows.table.names[rows.role["time"]]
        distinct = outcome.follow_up.times
        codes = list(takewhile(is_usual_code, distinct[:0:-1]))
        while codes and codes[-1] < _PAST_FOLLOW_UP * distinct[-len(codes) - 1]:
            codes.pop()
        return [sentinel_finding(cohort, name, outcome.time, code) for code in codes]

    def findings(self, cohort: Cohort, reading: Reading) -> Iterable[Finding]:
        return times.follow_up_findings(cohort, reading.same_time_unit)

    def differences(self, first: Cohort, second: Cohort, reading: Reading) -> Iterable[Finding]:
        """One --positive serves both, yet 1 is the event in 0/1 and the censoring in 1/2."""
        known, new = (set(cohort.labels[0].split(" or ")) for cohort in (first, second))
        if all(code.isdigit() for code in known | new) and not known & new:
            raise InputError(
                f"The censored rows have the status '{first.labels[0]}' in the first table, and "
                f"would have '{second.labels[0]}' in the second. Code the status alike in both."
            )
        return () if reading.same_time_unit else times.mixed_units(first, second)


def read_status(rows: Rows) -> columns.Coded:
    """The event's code is never guessed: R reads 1/2 one way, and a censoring column the other."""
    reading, column = rows.reading, rows.role["outcome"]
    labels, name = columns.role_labels(rows.table, column, rows.missing), rows.table.names[column]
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
    sizes = dict(zip(labels.names, labels.sizes, strict=True))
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
    return columns.Coded(labels.recoded(sides), (named[0] or "censored", named[1]), tuple(findings))
