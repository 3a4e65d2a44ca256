"""What it takes to train anyone's scikit-learn classifier: risks, one seed and one core."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from inspect import isfunction, signature
from typing import Any

import sklearn
from sklearn import config_context
from sklearn.utils.metadata_routing import get_routing_for_object

from labshift.core.errors import InputError
from labshift.estimators.sklearn_adapter.nested import parts


def with_probabilities(estimator: Any) -> Any:
    """A classifier that gives only scores gets Platt scaling, learned by cross-validation."""
    for part in parts(estimator):
        if is_stacked(part) and part.final_estimator is None:
            # Its default, unknown until it is fitted.
            part.final_estimator = sklearn.linear_model.LogisticRegression()
    if hasattr(estimator, "predict_proba"):
        return estimator
    if not hasattr(estimator, "decision_function"):
        raise InputError(
            f"{type(estimator).__name__} gives only labels, and labshift needs risks or scores. "
            "Choose a classifier with predict_proba or decision_function, such as soft voting."
        )
    # Only an ensemble passes on groups.
    return sklearn.calibration.CalibratedClassifierCV(estimator, ensemble=True)


def is_stacked(part: Any) -> bool:
    return hasattr(part, "final_estimator")


def requested(estimator: Any, method: str, metadata: dict[str, Any]) -> dict[str, Any]:
    """The metadata that the estimator asks for, by scikit-learn's routing."""
    try:
        with config_context(enable_metadata_routing=True):
            wanted = get_routing_for_object(estimator).consumes(method, set(metadata))
    except NotImplementedError:  # AdaBoost has no routing, and nor has what holds it.
        return {}
    return {name: value for name, value in metadata.items() if name in wanted}


@contextmanager
def routed(estimator: Any, method: str, metadata: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Give the requested metadata, with routing on only if there is some: not all can take it."""
    asked = requested(estimator, method, metadata)
    with config_context(enable_metadata_routing=bool(asked)):
        yield asked


def make_repeatable(estimator: Any, seed: int) -> None:
    """Seed whatever was left unseeded, and leave the use of cores to `--jobs`."""
    for part in parts(estimator):
        settings = part.get_params(deep=False)
        library = type(part).__module__.partition(".")[0]
        for seeded in (part, settings.get("cv")):
            if seeded is not None and getattr(seeded, "random_state", 0) is None:
                seeded.random_state = seed
        if isfunction(score := settings.get("score_func")) and _takes_seed(score):
            part.score_func = partial(score, random_state=seed)
        if "n_jobs" in settings:  # None means one core in scikit-learn, and every core elsewhere.
            part.set_params(n_jobs=None if library == "sklearn" else 1)
        if library == "lightgbm" and not settings.keys() & {"verbose", "verbosity"}:
            part.set_params(verbose=-1)  # It would print a page for every fold.


def _takes_seed(function: Any) -> bool:
    option = signature(function).parameters.get("random_state")
    return option is not None and option.default is None
