"""What shortens a run's first second, and what a process of our own may do for speed."""

import atexit
import ctypes
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any

_SELDOM_USED = ("scipy.stats",)  # scikit-learn names it, and it takes a quarter of a second.
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # The numbers of glibc's settings.
_KEPT_BYTES = 256 * 2**20


class _Awaited(ModuleType):
    """Satisfies an import statement, and gives way to the real module as soon as it is used."""

    def __getattr__(self, name: str) -> Any:
        self.withdraw()
        return getattr(import_module(self.__name__), name)

    def withdraw(self) -> None:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]


@contextmanager
def quick_imports() -> Iterator[None]:
    """Libraries make many lasting objects as they load, and no garbage worth looking for."""
    awaited = [_Awaited(name) for name in _SELDOM_USED if name not in sys.modules]
    collecting = gc.isenabled()
    sys.modules.update({module.__name__: module for module in awaited})
    gc.disable()
    try:
        yield
    finally:
        for module in awaited:
            module.withdraw()
        if collecting:
            gc.enable()


def own_the_process() -> None:
    """For the command line, whose memory goes back whole when it ends."""
    atexit.register(gc.freeze)
    gc.set_threshold(100_000)
    # Each fit frees copies of the table, and the next would get its pages from the system anew.
    if sys.platform == "linux" and (tune := getattr(ctypes.CDLL(None), "mallopt", None)):
        tune(_MMAP_THRESHOLD, _KEPT_BYTES)
        tune(_TRIM_THRESHOLD, 2 * _KEPT_BYTES)
        tune(_ARENA_MAX, 1)  # Threads would have heaps of their own, which keep little.
