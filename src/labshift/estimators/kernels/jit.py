"""The decorators that compile kernels.

Compiled code allocates nothing: its caller passes in every array. That spares it numba's
reference counting, which is slow to compile and to run.

No sum may be reordered (`fastmath`). LLVM would order it one way in freshly compiled code and
another in the cached copy, and a first run would differ from later ones.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import event
from numba.core.caching import FunctionCache
from numpy.typing import NDArray

from labshift.core.arrays import Floats, read_only
from labshift.engine import compiling

_njit: Any = numba.njit  # Its stubs leave out most options.
_compile = partial(_njit, nogil=True, error_model="numpy", _nrt=False, no_cfunc_wrapper=True)


class _Relay(event.Listener):
    def __init__(self, start: Callable[[], None], end: Callable[[], None] = lambda: None) -> None:
        self._start, self._end = start, end

    def on_start(self, _: event.Event) -> None:
        self._start()

    def on_end(self, _: event.Event) -> None:
        self._end()


event.register("numba:compiler_lock", _Relay(compiling.CLOCK.start, compiling.CLOCK.stop))
event.register("numba:compile", _Relay(compiling.announce))


class _DispensableCache(FunctionCache):
    """A cache that is damaged or cannot be written costs a compilation, and never a fit."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            # numba's own would first load all that compiling needs, which takes a quarter second.
            return self._load_overload(sig, target_context)
        except Exception:  # Unpickling damaged bytes can raise anything.
            self._discard()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except Exception:
            self._discard()  # The index may now name a file that holds other code.

    def _discard(self) -> None:
        with suppress(OSError):
            for file in Path(self.cache_path).iterdir():
                if file.name.startswith(f"{self._impl.filename_base}."):
                    file.unlink()


@cache
def _digest(folder: Path) -> str:
    """Of the files that a kernel in this folder may use: its neighbours and the shared ones."""
    files = sorted({*Path(__file__).parent.glob("*.py"), *folder.glob("*.py")})
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]


def kernel(function: Callable[..., Any]) -> Any:
    """A function that Python calls: compiled on first use, and kept on disk where possible."""
    # numba names the cache after the function and watches only its file, not its helpers'.
    function.__qualname__ += f"_{_digest(Path(function.__code__.co_filename).parent)}"
    compiled = _compile(function)
    with suppress(RuntimeError, OSError):  # No folder is writable.
        compiled._cache = _DispensableCache(function)
    return compiled


def helper(function: Callable[..., Any]) -> Any:
    """A function that only compiled code calls."""
    return _compile(function, no_cpython_wrapper=True)


def inlined(function: Callable[..., Any]) -> Any:
    """A helper so small that a call would cost more than its work."""
    return _compile(function, no_cpython_wrapper=True, forceinline=True)


def one_type(array: NDArray) -> Floats:
    """One type for every input, since numba compiles anew for each order and write flag."""
    return read_only(np.ascontiguousarray(array, np.float64))
