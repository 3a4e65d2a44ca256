"""The models of a study, from names, tables of options or estimators."""

import re
from collections.abc import Mapping
from importlib import import_module
from typing import Any

import sklearn
from sklearn.base import ClassifierMixin

from labshift.core.errors import InputError, unknown
from labshift.core.settings import YES_OR_NO, one_of
from labshift.estimators.robust import made_robust
from labshift.preprocessing.harmonise import HARMONISERS
from labshift.simulation.kind import Kind
from labshift.training.recipe import Recipe
from labshift.training.registry import as_estimator, by_name

MOST_MODELS = 20

_NAME = re.compile(r"\w[\w .,()+=-]{0,59}")
_TRAINING = {
    "harmonise": one_of(*HARMONISERS),
    "site_intercepts": YES_OR_NO,
    "tune_by_site": YES_OR_NO,
}
# These modules hold no classifier, and importing some of them changes scikit-learn's behaviour.
_NOT_FOR_MODELS = ("experimental", "externals", "datasets")


def study_recipes(models: Any, kind: Kind) -> tuple[Recipe, ...]:
    named = by_name(models)
    if len(named) > MOST_MODELS:
        raise InputError(f"models must name from 1 to {MOST_MODELS} models, not {len(named)}.")
    for name in named:
        if not _NAME.fullmatch(name):
            raise InputError(
                f"The model name {name[:70]!r} must start with a letter or digit and have at most "
                "60 letters, digits, spaces and _ . , ( ) + = -"
            )
    return tuple(_recipe(name, spec).suited_to(kind) for name, spec in named.items())


def _recipe(name: str, spec: Any) -> Recipe:
    options = dict(spec) if isinstance(spec, Mapping) else {"use": spec}
    try:
        training = {
            key: _TRAINING[key].check(key, options.pop(key)) for key in _TRAINING & options.keys()
        }
        robust = YES_OR_NO.check("robust", options.pop("robust", False))
        estimator = _estimator(options.pop("use", name), options)
    except InputError as error:
        raise InputError(f"models.{name}: {error}") from None
    return Recipe(name, made_robust(estimator) if robust else estimator, **training)


def _estimator(use: Any, options: dict[str, Any]) -> Any:
    if isinstance(use, str) and "." in use:
        try:
            use = _classifier_class(use)()
        except TypeError:
            raise InputError(f"{use} wraps another model, so build it in Python.") from None
    return sklearn.clone(as_estimator(use, **options))


def _classifier_class(path: str) -> type:
    """Importing a module runs it, so only scikit-learn's public modules are ever imported."""
    parts = path.split(".")
    public = len(parts) == 3 and parts[0] == "sklearn" and parts[1] in sklearn.__all__
    if not public or parts[1] in _NOT_FOR_MODELS or callable(vars(sklearn).get(parts[1])):
        raise InputError(
            f"'{path}' is not a public scikit-learn classifier such as sklearn.svm.SVC. "
            "For any other, pass the estimator to labshift.Study in Python."
        )
    classifiers = {
        name: member
        for name, member in vars(import_module(f"sklearn.{parts[1]}")).items()
        if isinstance(member, type) and issubclass(member, ClassifierMixin) and name[0] != "_"
    }
    if not classifiers:
        raise InputError(f"sklearn.{parts[1]} holds no classifier.")
    if parts[2] not in classifiers:
        raise unknown(f"classifier in sklearn.{parts[1]} named", parts[2], classifiers)
    return classifiers[parts[2]]
