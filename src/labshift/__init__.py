"""Will this biomarker classifier still work in another lab?"""

from importlib import import_module
from typing import Any

from labshift.commands import COMMANDS
from labshift.core.errors import InputError
from labshift.core.version import __version__
from labshift.engine.startup import quick_imports

# Loaded on first use, so that `labshift --help` does not wait for NumPy.
_HOMES = {
    "Result": "labshift.commands.result",
    "Scenario": "labshift.populations.scenario",
    "Study": "labshift.simulation.study",
    **{name: f"labshift.commands.{folder}.command" for name, folder in COMMANDS.items()},
    "load": "labshift.commands.simulate.command",
}

__all__ = ["InputError", "__version__", *_HOMES]


def __getattr__(name: str) -> Any:
    if name == "models":
        return import_module("labshift.models")
    if name in _HOMES:
        with quick_imports():
            return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'labshift' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "models"]
