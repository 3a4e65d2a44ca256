"""The models that have names, and how a methods paragraph describes each."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import sklearn
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor

from labshift.core.capability import FAMILIES, implementation
from labshift.core.errors import InputError, listed, unknown
from labshift.core.options.base import split_names
from labshift.estimators.base import OwnEstimator
from labshift.estimators.cox import Cox
from labshift.estimators.glm.plain import Linear
from labshift.estimators.lasso import AdaptiveLasso, Blend, ElasticNet, Lasso, Ridge, RobustLasso
from labshift.estimators.logistic import Logistic, Stepwise
from labshift.estimators.network import WIDE_COLUMNS, WIDE_ROWS, Network
from labshift.estimators.penalised import Adaptive, Blended, Robust
from labshift.estimators.robust import LabRobust, made_robust
from labshift.preprocessing.facts import Facts
from labshift.training.learning import Learning

_UNSEEN_PATH = {"stop_early": True}  # No command shows a path past its best lambda.
_LASSO = "logistic regression with a lasso penalty"
_WITHSTANDING = "trained to withstand the shifts seen between the training sites"
_PURE = {1: "lasso", 0: "ridge"}
_ADAPTIVE = ", weighted by a ridge fit that was repeated in each tuning fold"
# Name: class, its settings, and its description. Those of `sklearn.ensemble` are only named,
# since it is slow to import.
_MODELS: dict[str, tuple[Any, dict[str, Any], str]] = {
    "lasso": (Lasso, _UNSEEN_PATH, _LASSO),
    "network": (Network, {}, "a feed-forward neural network"),
    "elastic_net": (ElasticNet, _UNSEEN_PATH, "logistic regression with an elastic-net penalty"),
    "adaptive_lasso": (AdaptiveLasso, {}, f"an adaptive lasso{_ADAPTIVE}"),
    "ridge": (Ridge, _UNSEEN_PATH, "logistic regression with a ridge penalty"),
    "logistic": (Logistic, {}, "logistic regression by maximum likelihood"),
    "linear": (Linear, {}, "linear regression by least squares"),
    "cox": (Cox, {}, "Cox regression by maximum partial likelihood"),
    "stepwise": (
        Stepwise,
        {},
        "logistic regression with stepwise selection by AIC, which began without any marker and "
        "added or dropped one column at a time, of the four best by score and by Wald tests",
    ),
    "forest": (
        "RandomForestClassifier",
        {"n_estimators": 300, "min_samples_leaf": 3},
        "scikit-learn's random forest",
    ),
    "boosting": (
        "HistGradientBoostingClassifier",
        # Shallow, slow trees suit cohorts of hundreds. Early stopping would split a patient's rows.
        {"max_depth": 3, "learning_rate": 0.05, "max_iter": 150, "early_stopping": False},
        "scikit-learn's histogram gradient boosting",
    ),
    "robust_lasso": (RobustLasso, _UNSEEN_PATH, _LASSO),
    "blend": (
        Blend,
        {},
        "the mean of three linear scores (a lasso, a ridge regression and a sum of single-marker "
        "effects)",
    ),
}
MODEL_NAMES = tuple(_MODELS)
_ROBUST = "robust_"

_NAME_OF_CLASS = {getattr(kind, "__name__", kind): name for name, (kind, *_) in _MODELS.items()}
REGRESSORS = {
    "RandomForestClassifier": "RandomForestRegressor",
    "HistGradientBoostingClassifier": "HistGradientBoostingRegressor",
}
_NAME_OF_CLASS |= {REGRESSORS[kind]: _NAME_OF_CLASS[kind] for kind in REGRESSORS}
_RULES = {"min": "the least deviance", "1se": "one standard error above the least deviance"}


def make_model(name: str, **options: Any) -> Any:
    """A named model, unfitted, with any of its options changed. `robust_` may precede a name."""
    if name not in _MODELS and name.removeprefix(_ROBUST) in _MODELS:
        return made_robust(make_model(name.removeprefix(_ROBUST), **options))
    if name not in _MODELS:
        raise unknown("model", name, MODEL_NAMES)
    kind, settings, _ = _MODELS[name]
    kind = getattr(sklearn.ensemble, kind) if isinstance(kind, str) else kind
    return with_options(kind(**settings), name, options)


def with_options(estimator: Any, name: str, options: Mapping[str, Any]) -> Any:
    for option in options:
        if option not in estimator.get_params(deep=False):
            raise unknown(f"{name} option", option, estimator.get_params(deep=False))
    return estimator.set_params(**options)


def by_name(models: Any) -> dict[str, Any]:
    """What was given for each model, from "a,b", an estimator, a list of either, or a dict."""
    if isinstance(models, Mapping):
        pairs = [(str(name), model) for name, model in models.items()]
    else:
        given = split_names(models) if isinstance(models, str) else models
        pairs = [(_name_for(m), m) for m in (given if isinstance(given, list | tuple) else [given])]
    named = {}
    for name, model in pairs:
        if name in named:
            raise InputError(f"The model '{name}' is given twice. A dict can name each variant.")
        named[name] = model
    if not named:
        raise InputError(f"No model was named. The choices are {', '.join(MODEL_NAMES)}.")
    return named


def named_models(models: Any) -> dict[str, Any]:
    return {name: as_estimator(model) for name, model in by_name(models).items()}


def is_ours(estimator: Any) -> bool:
    return isinstance(estimator, OwnEstimator)


def is_tuned(estimator: Any) -> bool:
    """Whether this is one of labshift's own models, and chooses its penalty or size itself."""
    if isinstance(estimator, LabRobust):
        return is_tuned(estimator.estimator)
    if isinstance(estimator, Network):
        return estimator.hidden is None or estimator.decay is None or np.size(estimator.decay) > 1
    return is_ours(estimator) and hasattr(estimator, "cv")


def phrase(name: str) -> str:
    return _MODELS[name][2]


def penalised_name(estimator: Any) -> str:
    """That of a penalised regression of any family."""
    if isinstance(estimator, Blended):
        return "blend"
    form = "adaptive_" if isinstance(estimator, Adaptive) else ""
    form = _ROBUST if isinstance(estimator, Robust) else form
    return form + _PURE.get(estimator.l1_ratio, "elastic_net")


def penalty_phrase(estimator: Any) -> str:
    mixed = f"an elastic-net penalty (mixing weight {estimator.l1_ratio:g})"
    text = f"a {_PURE[estimator.l1_ratio]} penalty" if estimator.l1_ratio in _PURE else mixed
    return text + _ADAPTIVE if isinstance(estimator, Adaptive) else text


def describe_classifier(estimator: Any, facts: Facts, by_site: bool) -> str:
    if isinstance(estimator, LabRobust):
        text = describe_classifier(estimator.estimator, facts, by_site)
        shifted = (
            f"{text}, trained on {estimator.copies} copies of each row with fresh lab offsets of "
            "the size seen between the training sites"
        )
        return shifted if facts.sited else text
    if (name := _NAME_OF_CLASS.get(type(estimator).__name__)) is None:
        kind = "regressor" if is_regressor(estimator) else "classifier"
        return f"the {kind} {' '.join(repr(estimator).split())}"
    text = phrase(name)
    if name == "network":
        return f"{text} {_describe_network(estimator, facts, _folds(estimator, by_site))}"
    if name in ("forest", "boosting"):
        defaults = type(estimator)().get_params()
        changed = (f"{k} = {v}" for k, v in estimator.get_params().items() if v != defaults.get(k))
        return f"{text} ({', '.join(changed) or 'default settings'})"
    if name == "elastic_net":
        text += f" (mixing weight {estimator.l1_ratio:g})"
    return with_tuning(text, estimator, facts, by_site)


def with_tuning(text: str, estimator: Any, facts: Facts, by_site: bool, *details: str) -> str:
    """A regression's phrase, followed by how it was made robust and how its penalty was chosen."""
    if facts.sited and isinstance(estimator, Blended):
        text += (
            f", whose lasso was {_WITHSTANDING}, and which was flattened for the offsets "
            "expected at a new site"
        )
    elif facts.sited and isinstance(estimator, Robust):
        text += f", {_WITHSTANDING}"
    if hasattr(estimator, "rule"):
        details += (f"the penalty at {_RULES[estimator.rule]} in {_folds(estimator, by_site)}",)
    return f"{text}, with {' and '.join(details)}" if details else text


def _describe_network(network: Any, facts: Facts, folds: str) -> str:
    fixed, tuned = [], []
    if network.hidden is None:
        fixed, tuned = ["one hidden layer"], ["its size"]
    else:
        sizes = np.ravel(network.hidden).tolist()
        layers = "one hidden layer" if len(sizes) == 1 else "hidden layers"
        fixed = [f"{layers} of {listed(sizes)} unit{'' if sizes == [1] else 's'}"]
    if isinstance(network.decay, int | float):
        fixed.append(f"weight decay {network.decay}" if network.decay else "no weight decay")
    else:
        tuned.append("the weight decay")
    parts = [
        f"{'standardised' if network.standardise else 'unscaled'} inputs",
        f"a {network.output} output",
        f"{network.loss.replace('_', '-')} loss",
        *fixed,
        *([f"{' and '.join(tuned)} chosen by {folds}"] if tuned else []),
    ]
    text = f"with {', '.join(parts[:-1])}, and {parts[-1]}"
    if network.screens and (facts.markers > WIDE_COLUMNS or facts.categories):
        text += (
            " (as was how many inputs to keep, of those that a stagewise regression took first, if "
            f"there were over {WIDE_COLUMNS} inputs and under {WIDE_ROWS} training rows to each)"
        )
    return text


def _folds(estimator: Any, by_site: bool) -> str:
    if by_site:
        return "inner cross-validation that left out whole training sites"
    count = f"{estimator.cv}-fold " if isinstance(estimator.cv, int) else ""
    return f"inner {count}cross-validation"


def _spelt(name: str) -> str:
    return name.strip().lower().replace("-", "_")


def as_estimator(model: Any, **options: Any) -> Any:
    if isinstance(model, str):
        return make_model(_spelt(model), **options)
    try:
        usable = is_ours(model) or (
            isinstance(model, BaseEstimator) and (is_classifier(model) or is_regressor(model))
        )
    except AttributeError:  # A wrapper asks what it wraps, which may be None.
        raise InputError(f"{model!r} needs a scikit-learn classifier inside it.") from None
    if not usable:
        raise InputError(
            f"A model is a name or a scikit-learn classifier such as SVC(), or with --continuous a "
            f"regressor, not {model!r}."
        )
    return with_options(clone(model), _name_for(model), options) if options else model


def _name_for(model: Any) -> str:
    if isinstance(model, str):
        return model.rpartition(".")[2] if "." in model else _spelt(model)
    estimator = as_estimator(model)
    if isinstance(estimator, LabRobust):
        return _ROBUST + _name_for(estimator.estimator)
    for family in FAMILIES:
        learning = implementation(Learning, family)
        if learning and (name := learning().name_of(estimator)):
            return name
    last = estimator[-1] if isinstance(estimator, sklearn.pipeline.Pipeline) else estimator
    class_name = type(last).__name__
    ours = type(last).__module__.startswith("labshift.")
    return _NAME_OF_CLASS.get(class_name, class_name) if ours else class_name
