"""What travels to a cluster's workers and back. Large arrays go apart, so that each goes once."""

import pickle
import platform
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from importlib.metadata import version
from typing import Any

from threadpoolctl import threadpool_limits

from labshift.core.errors import InputError, listed
from labshift.core.version import __version__
from labshift.engine.workers import without_noise

Parcel = tuple[bytes, Sequence[Any]]
"""An object without its large arrays, and those arrays' bytes or the futures that hold them."""

_PACKAGES = ("numpy", "scipy", "scikit-learn", "numba", "pandas")
_LARGE = 32_768


@cache
def versions() -> dict[str, str]:
    """Of all the code that shapes a result."""
    ours = {"labshift": __version__, "python": platform.python_version()}
    return ours | {package: version(package) for package in _PACKAGES}


def packed(value: object, send: Callable[[memoryview], Any]) -> Parcel:
    from cloudpickle import dumps

    apart = []

    def stays(buffer: pickle.PickleBuffer) -> bool:
        if not (small := buffer.raw().nbytes < _LARGE):
            apart.append(buffer.raw())
        return small

    try:
        rest = dumps(value, protocol=5, buffer_callback=stays)
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(
            f"A model or function of yours cannot be sent to the cluster ({error}). Take that "
            "part out of it, or run without --scheduler."
        ) from error
    return rest, [*map(send, apart)]


def on_worker(wanted: Mapping[str, str], work: Parcel, task: Parcel) -> bytes:
    from cloudpickle import dumps

    _check(wanted)
    threadpool_limits(limits=1)  # Not restored: the worker's other threads are mid-task.
    opened = (pickle.loads(rest, buffers=apart) for rest, apart in (work, task))
    return dumps(without_noise(*opened))


def _check(wanted: Mapping[str, str]) -> None:
    def release(name: str, of: Mapping[str, str]) -> str:
        return f"{name} {of[name].rpartition('.')[0] if name == 'python' else of[name]}"

    if other := [name for name in wanted if release(name, wanted) != release(name, versions())]:
        theirs, ours = (listed(release(name, of) for name in other) for of in (versions(), wanted))
        raise InputError(
            f"A Dask worker has {theirs}, which could change the results. Install {ours} there, "
            "as on this machine."
        )
