"""The command that a report suggests next, with the options of this run that it shares."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath
from typing import Any, Self

from labshift.commands import options_of
from labshift.core.errors import InputError
from labshift.core.names import NameIndex, split_typed
from labshift.core.options.base import Deciding, Options, Training, flag, is_switch, names_of
from labshift.core.options.reading import CHOOSING_MARKERS, FAMILY_OF, Arms, Batching, Reading
from labshift.estimators.sklearn_adapter.nested import parts
from labshift.intake.cells.conditions import parse_condition
from labshift.intake.read import Intake
from labshift.reporting.document import Brief, Document
from labshift.storage.model_file import FILE_NAME
from labshift.training.recipe import Recipe
from labshift.training.registry import by_name

Words = list[str | PurePath]

LOCAL, NEW = "LOCAL_SAMPLES.csv", "NEW_PATIENTS.csv"
"""Stand for tables that the reader has yet to collect."""

_DEFINING = tuple(dict.fromkeys(names_of(Reading, Arms, Batching, Training)))
"""Without any one of these, a command would be about other rows, markers or models."""
_SHARED = (*_DEFINING, *names_of(Deciding), "folds", "tau2", "seed")
_CODES = ("missing", "below_limit", "above_limit", "detection_limits")
_REMEMBERED = ("outcome", "positive", *FAMILY_OF, "competing", "site", *_CODES)
_OF_OUTCOMES = ("outcome", "positive", *FAMILY_OF, "competing", "same_time_unit", "clustered")


@dataclass(frozen=True, eq=False)
class SameTable:
    """A table, with the options that give its rows and markers when one model is read alone."""

    source: object
    changes: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(
        cls, source: object, reading: Reading, intake: Intake, splitting: Sequence[str] = ()
    ) -> Self:
        """Columns of risks or of a split were no markers, and rows without a risk were not used."""
        changes: dict[str, Any] = {}
        left_out = NameIndex(intake.left_out)
        risks, excluded = (
            split_typed(typed, left_out.__contains__)
            for typed in (getattr(reading, "risk", None), reading.exclude)
        )
        if unfit := [name for name in (*risks, *splitting) if name in left_out]:
            changes["exclude"] = list(dict.fromkeys([*excluded, *unfit]))
        if any(reason.startswith(("no risk", "no score")) for reason, _ in intake.losses):
            typed = [] if reading.where is None else [f"({reading.where})"]
            changes["where"] = " and ".join(dict.fromkeys([*typed, *_having_values(intake)]))
        return cls(source, changes)


def _having_values(intake: Intake) -> Iterator[str]:
    """A comparison with a missing value is unknown, and so leaves its row out."""
    for scored in intake.scored:
        if scored.predictor.imputes:
            continue
        for name in scored.cohort.names:
            column = name if name.isidentifier() else f"`{name}`"
            if labels := scored.cohort.levels.get(name):
                texts = (f'"{label}"' if "'" in label else f"'{label}'" for label in labels)
                yield f"{column} in ({', '.join(texts)})"
            else:
                yield f"{column} == {column}"


def file_or(source: object, stand_in: str = "DATA.csv") -> str | PurePath:
    """A DataFrame or a fitted model has no name that a shell could use."""
    return Path(source) if isinstance(source, str | Path) else stand_in


def again(command: str, data: object, options: Options, **more: Any) -> Words:
    """Another command on the same table, read in the same way, or no words if it cannot be.

    An option that is None in `more` is left out.
    """
    table = data if isinstance(data, SameTable) else SameTable(data)
    offered = {item.name for item in options_of(command).offered()}
    changed = options.changed()
    given = {name: changed[name] for name in _SHARED if name in changed} | {**table.changes} | more
    given = {name: value for name, value in given.items() if value is not None}
    if any(given.get(name) for name in _DEFINING if name not in offered):
        return []
    given = {name: value for name, value in given.items() if name in offered}
    return _command(command, [file_or(table.source)], given)


def as_tested(recipe: Recipe, options: Any) -> dict[str, Any] | None:
    """The options by which another command makes this model alone. None if no name stands for it.

    A risk that was given as the threshold was tested on the risks of the data's own prevalence.
    """
    typed = {
        name or spelt: spelt
        for name, item in options.named_models()
        if isinstance(item, str) and "." not in item
        for spelt in by_name([item])
    }
    if recipe.name not in typed:
        return None
    changes: dict[str, Any] = {"model": typed[recipe.name]}
    if not any(hasattr(part, "cv") for part in parts(recipe.estimator)):
        changes["tune_by_site"] = None
    if not any(hasattr(part, "rule") for part in parts(recipe.estimator)):
        changes["rule"] = None
    if not recipe.imputations:
        changes["imputations"] = None
    if isinstance(options.threshold, float):
        changes["prevalence"] = None
    return changes


def at_new_lab(
    command: str, model: str | PurePath, options: Reading, fitted: bool = False, **more: Any
) -> Words:
    """`recalibrate` or `predict`, for another table that is laid out and coded as this one was.

    A model that was `fitted` with these options remembers some of them.
    """
    labelled = command == "recalibrate"
    unread = {*CHOOSING_MARKERS, "sheet", "horizon", *(() if labelled else _OF_OUTCOMES)}
    unread.update(_REMEMBERED if fitted else ())
    unread.update(() if labelled else ["weights"])
    if not labelled and options.landmark is not None:
        unread.update(("entry", "landmark"))
    changed = options.changed()
    given = {name: changed[name] for name in names_of(Reading) if name in changed.keys() - unread}
    if "sample_sheet" in given:
        given["sample_sheet"] = "LOCAL_SHEET.csv" if labelled else "NEW_SHEET.csv"
    elif "long" not in given:
        given.pop("sample_id", None)
    if options.where is not None:
        # A condition that picks a long table's visit holds there too, but not one that cut a study.
        own = [options.site, options.outcome, options.time]
        named = NameIndex(parse_condition(options.where, "--where").markers)
        if options.long is None or any(column in named for column in own if column):
            del given["where"]
    given |= {name: value for name, value in more.items() if value}
    return _command(command, [model, LOCAL if labelled else NEW], given)


def saved_model(out: Path | None) -> str | PurePath:
    return "MODEL.json" if out is None else out / FILE_NAME


def led_by_verdict(
    document: Document, advice: str = "", words: Words | None = None, sentences: int = 1
) -> Document:
    """For a verdict whose first sentences are its answer, and a first figure that shows it."""
    answer = " ".join(document.sentences[:sentences])
    figure = next(iter(document.figures), "")
    return replace(document, brief=Brief(answer, advice, words or (), figure))


def _command(command: str, arguments: Words, given: dict[str, Any]) -> Words:
    """No words, if the command would refuse these options."""
    kind = options_of(command)
    try:
        kind.of(given)
        if "where" in given:
            parse_condition(given["where"], "--where")
    except InputError:
        return []
    if "sample_sheet" in given:
        given["sample_sheet"] = file_or(given["sample_sheet"], "SAMPLES.csv")
    switches = {item.name for item in kind.offered() if is_switch(item)}
    return ["labshift", command, *arguments, *_options(given, switches)]


def _options(given: Mapping[str, Any], switches: Set[str]) -> Iterator[str | PurePath]:
    for name, value in given.items():
        if name in switches:
            yield from [flag(name)] if value else []
        elif isinstance(value, PurePath):
            yield from (flag(name), value)
        elif (text := _typed(value)).startswith("-"):
            yield f"{flag(name)}={text}"
        else:
            yield from (flag(name), text)


def _typed(value: Any) -> str:
    if isinstance(value, Mapping):
        pairs = ((name, item) for name, items in value.items() for item in _items(items))
        return ",".join(f"{name}={_typed(item)}" for name, item in pairs)
    return ",".join(
        f"{item:.15g}" if isinstance(item, float) else str(item) for item in _items(value)
    )


def _items(value: Any) -> list[Any]:
    return [value] if isinstance(value, str) or not hasattr(value, "__iter__") else list(value)
