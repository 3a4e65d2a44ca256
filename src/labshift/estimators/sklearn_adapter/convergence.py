"""Whether a fit converged, from its own attributes or from the warning that it gave."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from sklearn.exceptions import ConvergenceWarning

from labshift.estimators.sklearn_adapter.nested import estimators_in

_heard: ContextVar[list[str]] = ContextVar("convergence warnings")


@contextmanager
def convergence_warnings() -> Iterator[list[str]]:
    """Collect those that this thread gives, whether or not a filter hides them."""
    token = _heard.set([])
    try:
        yield _heard.get()
    finally:
        _heard.reset(token)


def all_converged(estimator: Any) -> bool:
    """With the copies that fitting made, such as a search's best."""
    inner = estimators_in(vars(estimator))
    return bool(getattr(estimator, "converged_", True)) and all(map(all_converged, inner))


def _noting(warning: ConvergenceWarning, *arguments: object) -> None:
    UserWarning.__init__(warning, *arguments)
    _heard.get([]).append(str(warning))


# Threads share Python's warning filters, so `catch_warnings` would blame one fold for another's
# warning, or miss it. A warning is always made in its own thread, before any filter sees it.
ConvergenceWarning.__init__ = _noting
