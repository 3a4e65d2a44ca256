"""From `--models`, `--risk` and `--score` to the predictors that exist and the models to train."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from labshift.core.comparing import Comparing
from labshift.core.errors import InputError
from labshift.predictors.about import About
from labshift.predictors.predictor import Saved, refuse_twice, threshold_of
from labshift.storage.envelope import checksum
from labshift.storage.model_file import FILE_NAME, open_model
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
        model, options = model.saving.to_test(model, options)
        threshold = options.threshold or threshold_of(model)
        saved[model.about(order[-1], threshold, checksum(model))] = model
    refuse_twice(order)
    to_train = {name: item for name, (_, item) in zip(taken, trained, strict=True)}
    if not (order or options.risk or options.score):
        raise InputError(f"No model was named. The choices are {', '.join(MODEL_NAMES)}.")
    return ChosenModels(options, tuple(order), to_train, saved)


def is_file(item: object) -> bool:
    """Whether an item of `--models` is a path. A model's name wins over a folder of that name."""
    if not isinstance(item, str) or item.strip().removeprefix("robust_") in MODEL_NAMES:
        return isinstance(item, Path)
    path = Path(item).expanduser()
    named = path.suffix.lower() in (".toml", ".json", ".txt") or path.name != item
    return named or (len(item) < 200 and (path / FILE_NAME).is_file())


def opened(item: Any) -> Saved | None:
    if is_file(item):
        return open_model(Path(item).expanduser())
    held = item, getattr(item, "model", None)  # The result of fit or recalibrate holds one.
    return next((model for model in held if isinstance(model, Saved)), None)


def _told_apart(model: Saved, item: object) -> str:
    if not isinstance(item, str | Path):
        return f"{model.name} (saved)"
    path = Path(item).expanduser().absolute()
    return f"{model.name} ({path.parent.name if path.name == FILE_NAME else path.stem})"
