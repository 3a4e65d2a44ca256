"""Find the models that a command's options name, and read a table for them all."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, TypeVar

from labshift.commands.next_step import SameTable
from labshift.commands.saved import doubts_about
from labshift.core.errors import InputError, counted
from labshift.core.finding import Finding
from labshift.core.nouns import Nouns
from labshift.core.options.base import Training
from labshift.core.options.comparing import Comparing
from labshift.intake.align import read_beside
from labshift.intake.cells.conditions import parse_condition
from labshift.intake.checks.overlap import refuse_overlap
from labshift.intake.read import Intake, Wanted, read_cohort
from labshift.intake.sources import Source
from labshift.predictors.about import About
from labshift.predictors.applicability.applying import applied, judge
from labshift.predictors.compared import Compared, Model
from labshift.predictors.predictor import Given, Saved, Scored, refuse_twice, threshold_of
from labshift.predictors.saved_model import SavedModel
from labshift.preprocessing.terms.asked import named_markers
from labshift.storage.envelope import checksum
from labshift.storage.model_file import FILE_NAME, opened
from labshift.training.choosing import recipes
from labshift.training.registry import MODEL_NAMES, by_name

Options = TypeVar("Options", bound=Comparing)


@dataclass(frozen=True, eq=False)
class ChosenModels(Generic[Options]):
    """The models that the options name, before any table is read.

    Attributes:
        options: With what the models fill in, such as a horizon that was not given.
        order: The names of both kinds, as they were given.
        to_train: As `recipes` takes them. Empty if nothing is trained.
    """

    options: Options
    order: tuple[str, ...]
    to_train: dict[str, Any]
    saved: dict[About, Saved]


def chosen_models(options: Options) -> ChosenModels[Options]:
    items = [(name, item, opened(item)) for name, item in options.named_models()]
    trained = [(name, item) for name, item, model in items if model is None]
    taken = [name or next(iter(by_name([item]))) for name, item in trained]
    names = [*taken, *(model.name for *_, model in items if model is not None)]
    order, saved, plain = [], {}, iter(taken)
    for name, item, model in items:
        if model is None:
            order.append(next(plain))
            continue
        if not name and names.count(model.name) > 1:
            name = _told_apart(model, item)
        order.append(name or model.name)
        model.saving.refuse_other_kinds(model, options)
        model, options = model.saving.to_test(model, options)
        threshold = options.threshold or threshold_of(model)
        saved[model.about(order[-1], threshold, checksum(model))] = model
    refuse_twice(order)
    to_train = {name: item for name, (_, item) in zip(taken, trained, strict=True)}
    if not (order or options.risk or options.score):
        raise InputError(f"No model was named. The choices are {', '.join(MODEL_NAMES)}.")
    return ChosenModels(options, tuple(order), to_train, saved)


def _told_apart(model: Saved, item: object) -> str:
    if not isinstance(item, str | Path):
        return f"{model.name} (saved)"
    path = Path(item).expanduser().absolute()
    return f"{model.name} ({path.parent.name if path.name == FILE_NAME else path.stem})"


@dataclass(frozen=True, eq=False)
class ModelsAndData(ChosenModels[Options]):
    """What is to be tested, and on which rows.

    Attributes:
        table: For the command that the report suggests.
        intakes: The table, and then any separate one. The last holds the existing predictors'
            values and the subgroups.
    """

    table: SameTable
    intakes: tuple[Intake, ...]

    def models(self, resampled: bool = False) -> list[Model]:
        """The models in the order given, and then the columns of risks and of scores."""
        found: dict[str, Model] = {one.name: one for one in self.intakes[-1].scored}
        if to_train := self.to_train:
            assert isinstance(self.options, Training)
            cohort, *external = (intake.cohort for intake in self.intakes)
            made = recipes(to_train, self.options, cohort, resampled, *external)
            found |= {recipe.name: recipe for recipe in made}
        return [found[name] for name in dict.fromkeys([*self.order, *found])]

    def compared(self, resampled: bool = False) -> Compared:
        return Compared.of(self.models(resampled), self.options.threshold)


def read_for_models(data: Source, options: Options) -> ModelsAndData[Options]:
    """Options that a command lacks, such as `by` or `external`, count as not given."""
    named = chosen_models(options)
    options, given = named.options, [Given(*pair) for pair in named.saved.items()]
    if not named.to_train:
        options.refuse_training()
    by, external = (getattr(options, key, None) for key in ("by", "external"))
    theirs, condition = options, getattr(options, "external_where", None)
    splitting = parse_condition(condition, "--external-where").markers if condition else ()
    if condition:
        external, theirs = data, _within(options, condition)
        options = _within(options, f"not ({condition})")
    kept = named_markers(options) if isinstance(options, Training) else None
    wanted = Wanted(options, given, by, markers=bool(named.to_train), splitting=splitting)
    here = wanted if external is None else replace(wanted, elsewhere=True)
    intakes = [read_cohort(data, options, wanted=here, keep=kept)]
    if external is not None:
        intakes.append(_read_external(external, theirs, intakes[0], wanted))
    tested = intakes[-1]
    if tested.subgroups and tested.subgroups.by == tested.patient_column:
        raise InputError(f"The column '{by}' identifies patients. Give another to --by.")
    columns = (one.name for one in tested.scored if not one.about.has_markers)
    refuse_twice([*named.order, *columns])
    saved = list(zip(named.saved.values(), tested.scored, strict=False))  # Columns come last.
    of_models = [finding for model, one in saved for finding in _saved_findings(model, one)]
    doubts = (doubt for model, one in saved for doubt in doubts_about(model, tested, options, one))
    intakes[-1] = replace(tested, findings=(*doubts, *tested.findings, *of_models))
    if condition:
        intakes = _one_table(intakes[0], intakes[1], named.options.where is not None)
    table = SameTable.of(data, options, intakes[0], splitting)
    named = replace(named, options=options)
    return ModelsAndData(**vars(named), table=table, intakes=tuple(intakes))


def _within(options: Options, condition: str) -> Options:
    both = condition if options.where is None else f"({options.where}) and ({condition})"
    return replace(options, where=both)


def _one_table(development: Intake, external: Intake, chosen: bool) -> list[Intake]:
    """The rows that went to one part were not lost to the other. The unread count only once."""
    *unmatched, (_, elsewhere) = development.unread
    neither = elsewhere - len(external.cohort) - external.dropped
    reason = "the condition for inclusion not met, or with " if chosen else ""
    lost = [(f"{reason}an unknown place in the split", neither)] if neither else []
    first, second = (one.losses[len(one.unread) :] for one in (development, external))
    return [
        replace(development, losses=(*unmatched, *lost, *first)),
        replace(external, losses=second),
    ]


def _read_external(source: Source, options: Any, development: Intake, wanted: Wanted) -> Intake:
    reading = replace(options, missing=development.missing, patient=development.patient_column)
    as_given, known = development.resolve(named_markers(options)), development.cohort
    wanted = replace(wanted, inferred=known.inferred)
    intake = read_beside(source, reading, known, options.transform, as_given, wanted)
    if options.external is not None and intake.checksum == development.checksum:
        raise InputError("--external is the same table as the training data. Give another cohort.")
    refuse_overlap(development, intake)
    return intake


def _saved_findings(model: Saved, scored: Scored) -> Iterator[Finding]:
    """What `predict` would say. Every row is still scored, since that is the test."""
    for finding in model.adaptation.findings if model.adaptation else ():
        yield replace(finding, explanation=f"For {scored.name}: {finding.explanation}")
    if not isinstance(model, SavedModel):
        return
    cohort = scored.cohort
    model.saving.refuse_other_labels(model, scored.name, cohort.labels)
    judgement = judge(model, cohort)
    for finding in (*judgement.objections, *applied(model, cohort).findings):
        yield replace(finding, explanation=f"For {scored.name}: {finding.explanation}")
    if odd := int((judgement.odd | judgement.sparse).sum()):
        yield Finding(
            "rows_extrapolated",
            f"For {scored.name}, labshift predict would withhold the {Nouns.of(model).prediction} "
            f"of {counted(odd, 'row')} as too incomplete or too unlike the training data. Here "
            "they were scored.",
        )
