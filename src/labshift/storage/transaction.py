"""One run at a time changes a folder, and its changes all happen, or none."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Self

from filelock import BaseFileLock, FileLock, SoftFileLock, Timeout

from labshift.core.errors import InputError

LOCK, MARKER = ".labshift-lock", ".labshift-busy"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    try:
        lock = _acquired(folder)
    except Timeout as busy:
        raise InputError(
            f"Another run is writing to {folder}. Wait for it, or choose another --out. "
            f"If that run was killed, delete {busy.lock_file}."
        ) from None
    try:
        yield
    finally:
        lock.release()
        with suppress(OSError):
            (folder / LOCK).unlink(missing_ok=True)


def _acquired(folder: Path) -> BaseFileLock:
    lock: BaseFileLock = FileLock(folder / LOCK)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise
    except (OSError, NotImplementedError):  # Many clusters' network disks have no locks.
        lock = SoftFileLock(folder / MARKER)
        lock.acquire(blocking=False)
    return lock


class Swap:
    """Leaving by an error or Ctrl-C undoes every change, from the files kept in `spare`."""

    def __init__(self, spare: Path) -> None:
        self._spare = spare
        self._undo: list[Callable[[], object]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, trouble: object, *_: object) -> None:
        for step in reversed(self._undo if trouble else []):
            with suppress(OSError):  # The last step may be of a change that never happened.
                step()

    def put(self, new: Path, path: Path) -> None:
        """Move a new file into place, over any that is there."""
        with _naming(path):
            if not path.parent.exists():
                self._undo.append(path.parent.rmdir)
                path.parent.mkdir()
            if path.exists():
                kept = self._next_spare()
                shutil.copy2(path, kept, follow_symlinks=False)
                self._undo.append(partial(kept.replace, path))
            else:
                self._undo.append(path.unlink)
            new.replace(path)

    def remove(self, path: Path) -> None:
        with _naming(path):
            kept = self._next_spare()
            self._undo.append(partial(kept.replace, path))
            path.replace(kept)

    def _next_spare(self) -> Path:
        return self._spare / f"earlier-{id(self)}-{len(self._undo)}"


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{path} cannot be replaced ({error.strerror or error}), so the folder was left as it "
            "was. If the file is open in another program, close it. Or choose another --out."
        ) from None
