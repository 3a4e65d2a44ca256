"""Read the sites' summaries, and refuse any that do not belong together."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from labshift.commands.validate.consortium.result import SummaryResult
from labshift.core.errors import InputError, counted, listed
from labshift.core.names import fold
from labshift.evaluation.sharing.summary import SiteFile
from labshift.evaluation.splits import MOST_SITES
from labshift.storage.site_summary import FILE_NAME, read_summary

_AGAIN = "Have every site run labshift summarise with the same"
_KINDS = {"formula": "formula", "saved": "saved model", "risk": "risk column", "score": "score"}


def sources(given: Iterable[Any]) -> list[Path | SummaryResult]:
    """A folder stands for the summary that was written to it, or else for its JSON files."""
    found: list[Path | SummaryResult] = []
    for item in given:
        if isinstance(item, list | tuple):
            found += sources(item)
        elif isinstance(item, SummaryResult):
            found.append(item)
        elif not isinstance(item, str | Path):
            raise InputError(
                f"pool takes summaries, as files or as results of summarise, and no "
                f"{type(item).__name__}. For a table of patients, use labshift validate."
            )
        elif not (path := Path(item).expanduser()).is_dir():
            found.append(path)
        elif (path / FILE_NAME).exists() and (path / "run.json").exists():
            found.append(path / FILE_NAME)
        elif inside := sorted([*path.glob("[!.]*.json"), *path.glob(f"*/{FILE_NAME}")]):
            found += inside
        else:
            raise InputError(f"The folder {path} holds no summary.")
    return found


def gathered(given: Sequence[Path | SummaryResult]) -> list[SiteFile]:
    if not given:
        raise InputError(f"Name the sites' summaries: each {FILE_NAME} that summarise wrote.")
    if len(given) > MOST_SITES:
        raise InputError(f"There are {len(given):,} summaries, and the limit is {MOST_SITES:,}.")
    sites = [read_summary(one) if isinstance(one, Path) else one.site_summary for one in given]
    labels = [
        str(one) if isinstance(one, Path) else f"summary {place}"
        for place, one in enumerate(given, start=1)
    ]
    _refuse_twice(sites, labels)
    for site in sites[1:]:
        _refuse_unlike(sites[0], site)
    return sites


def _refuse_twice(sites: Sequence[SiteFile], labels: Sequence[str]) -> None:
    names: dict[str, int] = {}
    numbers: dict[tuple, int] = {}
    for place, site in enumerate(sites):
        if (earlier := names.setdefault(site.site.strip().casefold(), place)) != place:
            raise InputError(
                f"The site '{site.site}' is there twice, in {labels[earlier]} and {labels[place]}. "
                "Leave one out. If they are two sites, have each summarise with its own --name."
            )
        # A small site's AUC takes few values, so two such sites can agree in it by chance.
        measured = [one for model in site.models for one in model.results.metrics.values()]
        telling = site.models[0].gives_risks or site.rows >= 100
        same = tuple(f"{m.found.estimate:.6f} {m.found.se:.6f}" for m in measured)
        bands = site.models[0].bands  # A rounded AUC alone would agree too often.
        if telling and (earlier := numbers.setdefault((site.rows, *same, *bands), place)) != place:
            raise InputError(
                f"'{sites[earlier].site}' and '{site.site}' have the very same results, so they "
                f"are the same site twice. Leave out {labels[earlier]} or {labels[place]}."
            )


def _refuse_unlike(first: SiteFile, other: SiteFile) -> None:
    def refuse(what: str, words: Callable[[SiteFile], str], option: str) -> None:
        raise InputError(
            f"The summaries are of different {what}: '{first.site}' has {words(first)}, and "
            f"'{other.site}' has {words(other)}. {_AGAIN} {option}."
        )

    def models(site: SiteFile) -> str:
        return listed(f"the {_KINDS[model.kind]} '{model.name}'" for model in site.models)

    if first.horizon != other.horizon:
        refuse("horizons", lambda site: _value(site.horizon), "--time and --horizon")
    names = ([(fold(model.name), model.kind) for model in site.models] for site in (first, other))
    if next(names) != next(names):
        refuse("models", models, f"{counted(len(first.models), 'model')}, in the same order")
    for place, (one, two) in enumerate(zip(first.models, other.models, strict=True)):
        if one.digest != two.digest:
            raise InputError(
                f"The summaries are of different models: the file of '{one.name}' at "
                f"'{first.site}' is not the same as at '{other.site}'. {_AGAIN} file."
            )
        if one.threshold != two.threshold:
            refuse(
                f"thresholds for '{one.name}'",
                lambda site, place=place: _value(site.models[place].threshold),  # type: ignore[misc]
                "--threshold" if one.gives_risks else "--cutoff",
            )
    if first.judged_at != other.judged_at:
        refuse("prevalences", lambda site: _value(site.judged_at), "--prevalence")
    if len({fold(site.subgroups_by or "") for site in (first, other)}) > 1:
        refuse("subgroups", lambda site: site.subgroups_by or "none", "--by")
    ours, theirs = ((fold(site.positive), fold(site.negative)) for site in (first, other))
    if first.negative != other.negative and ours == theirs[::-1]:
        refuse("outcomes", lambda site: f"'{site.positive}' as positive", "--positive")


def _value(number: float | None) -> str:
    return "none" if number is None else f"{number:.15g}"
