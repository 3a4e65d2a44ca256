"""From `--models`, `--risk` and `--score` to the predictors that exist and the models to train."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from labshift.core.comparing import Comparing
from labshift.core.errors import InputError
from labshift.core.names import quoted
from labshift.predictors.formula import Formula
from labshift.predictors.horizons import at_horizon, horizon_of
from labshift.predictors.predictor import GIVEN_RISK_THRESHOLD, Existing, Predictor, refuse_twice
from labshift.predictors.saved_model import AT_PREVALENCE, CARRIED, SavedModel
from labshift.storage.envelope import checksum
from labshift.storage.model_file import FILE_NAME, open_model
from labshift.training.registry import MODEL_NAMES, by_name


@dataclass(frozen=True, eq=False)
class Lineup:
    """The models that the options name, before any table is read.

    Attributes:
        order: The names of both kinds, as they were given.
        to_train: As `recipes` takes them. Empty if nothing is trained.
        horizon: That of the options, or else of the models.
    """

    order: tuple[str, ...]
    to_train: dict[str, Any]
    existing: tuple[Predictor, ...]
    horizon: float | None


def lineup(options: Comparing) -> Lineup:
    items = [(name, item, opened(item)) for name, item in options.named_models()]
    trained = [(name, item) for name, item, model in items if model is None]
    taken = [name or next(iter(by_name([item]))) for name, item in trained]
    files = [model for *_, model in items if model is not None]
    horizon = options.horizon or next(filter(None, map(horizon_of, files)), None)
    names = [*taken, *(model.name for model in files)]
    order, existing, plain = [], [], iter(taken)
    for name, item, model in items:
        if model is None:
            order.append(next(plain))
            continue
        if not name and names.count(model.name) > 1:
            name = _told_apart(model, item)
        order.append(name or model.name)
        existing.append(_predictor(order[-1], _suited(model, options, horizon), options))
    refuse_twice(order)
    to_train = {name: item for name, (_, item) in zip(taken, trained, strict=True)}
    if not (order or options.risk or options.score):
        raise InputError(f"No model was named. The choices are {', '.join(MODEL_NAMES)}.")
    return Lineup(tuple(order), to_train, tuple(existing), horizon if options.time else None)


def is_file(item: object) -> bool:
    """Whether an item of `--models` is a path. A model's name wins over a folder of that name."""
    if not isinstance(item, str) or item.strip().removeprefix("robust_") in MODEL_NAMES:
        return isinstance(item, Path)
    path = Path(item).expanduser()
    named = path.suffix.lower() in (".toml", ".json", ".txt") or path.name != item
    return named or (len(item) < 200 and (path / FILE_NAME).is_file())


def opened(item: Any) -> Formula | SavedModel | None:
    if is_file(item):
        return open_model(Path(item).expanduser())
    held = item, getattr(item, "model", None)  # The result of fit or recalibrate holds one.
    return next((model for model in held if isinstance(model, Formula | SavedModel)), None)


def _told_apart(model: Formula | SavedModel, item: object) -> str:
    if not isinstance(item, str | Path):
        return f"{model.name} (saved)"
    path = Path(item).expanduser().absolute()
    return f"{model.name} ({path.parent.name if path.name == FILE_NAME else path.stem})"


def _suited(
    model: Formula | SavedModel, options: Comparing, horizon: float | None
) -> Formula | SavedModel:
    if (own := horizon_of(model)) is None:
        return model
    if options.time is None:
        raise InputError(
            f"{quoted([model.name])} gives the risk of an event by time {own:g}. Name the column "
            "of times with --time, and that of the status with --outcome."
        )
    return at_horizon(model, horizon)


def _predictor(name: str, model: Formula | SavedModel, options: Comparing) -> Predictor:
    own = GIVEN_RISK_THRESHOLD if model.threshold is None else model.threshold
    about = Existing(name, "formula", options.threshold or own, model.description, checksum(model))
    chosen = model.threshold is not None
    if isinstance(model, SavedModel):
        about = Existing(
            name, "saved", about.threshold, f"'{name}' is a saved model.", about.digest
        )
        chosen = model.threshold_target not in (AT_PREVALENCE, CARRIED)
    return Predictor(replace(about, threshold_chosen=chosen), model)
