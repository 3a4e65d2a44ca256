"""A command's options are one frozen, checked class, built from the groups here.

The command line, the Python keywords, `run.json` and the manual's tables all come from it. It
imports nothing heavy, so that `--help` is quick.
"""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import Field, dataclass, fields, replace
from numbers import Integral
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

from labshift.core.errors import InputError, listed, unknown
from labshift.core.options.settings import YES_OR_NO, Allowed, Checked, between, setting, whole
from labshift.core.target import Target, threshold_target

DEFAULT_SEED = 2017
ASSUMED_TAU2 = 0.5
"""How much labs are taken to differ, when the data hold one site and the user does not say."""

Names = str | Sequence[str]
Function = TypeVar("Function", bound=Callable[..., Any])


OTHER_MIX = "the model centres each table on its own rows, so it suits only their mix of patients"
"""Why a model that harmonises cannot be restated for another population."""


def split_names(names: Names | None) -> tuple[str, ...]:
    """Names given as a sequence, or as one text with commas between them."""
    if names is None:
        return ()
    parts = names.split(",") if isinstance(names, str) else names
    return tuple(str(part).strip() for part in parts if str(part).strip())


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def choice(option: str, *words: str, also: Mapping[str, str] | None = None) -> Allowed:
    """One of a few words, whatever its case and with any of - _ or a space inside it."""

    def accept(value: Any) -> str:
        spelt = "-".join(str(value).lower().replace("_", " ").split())
        spelt = (also or {}).get(spelt, spelt)
        if spelt not in words:
            raise unknown(option, str(value), words)
        return spelt

    return Allowed(listed(words), accept)


def _share(value: Any) -> float | None:
    text = str(value).strip().replace(",", ".")
    try:
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        share = math.nan
    return share if 0 < share < 1 else None


def _threshold(value: Any) -> Any:
    return threshold_target(value) if str(value).strip()[:1].isalpha() else _share(value)


def _table(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_table(item) for item in value]
    return Path(value) if isinstance(value, str) else value


# Names of columns and of models can be judged only beside the data.
ANY = Allowed("anything", lambda value: value)
LABELS, CODES, MODEL, MODELS, CLIENT = (
    replace(ANY, typed=name) for name in ("Labels", "Codes", "Model", "Models", "Client")
)
TABLE = Allowed("a file or a DataFrame", _table, typed="Source")
PATH = Allowed(
    "a path",
    lambda value: Path(value) if isinstance(value, str | Path) else None,
    typed="str | Path",
)
SHARE = Allowed("between 0 and 1, such as 0.2 or 20%", _share, typed="float | str")
THRESHOLD = replace(SHARE, accept=_threshold)
REPLICATIONS = whole(1, 10_000_000)
TARGET_MCSE = between(1e-6, 100)
TAU2 = between(0, 100)
FOLDS = whole(2, 1_000)
_SEED = Allowed(
    "a whole number",
    lambda value: int(value) if isinstance(value, Integral) else None,
    numeric=True,
)


@dataclass(frozen=True, kw_only=True)
class Options(Checked):
    """A command's docstring is its help.

    Attributes:
        ARGUMENTS: What comes before the options, each with its help.
        LAST_ARGUMENT: Whether the last of them is `needed`, `optional` or `repeated`.
        UNUSED: Options of a shared group that this command refuses, each with the reason.
    """

    ARGUMENTS: ClassVar[Mapping[str, str]] = {}
    LAST_ARGUMENT: ClassVar[str] = "needed"
    UNUSED: ClassVar[Mapping[str, str]] = {}

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        for name in keywords.keys() - {item.name for item in fields(cls)}:
            raise unknown("option", name, (item.name for item in cls.offered()))
        options = cls(**{name: value for name, value in keywords.items() if value is not None})
        for name, reason in cls.UNUSED.items():
            options.refuse([name], reason)
        options.check_together()
        return options

    @classmethod
    def offered(cls) -> list[Field]:
        """The command's own options first, and then those of each shared group."""
        order = [name for group in cls.__mro__ for name in inspect.get_annotations(group)]
        kept = (item for item in fields(cls) if item.name not in cls.UNUSED)
        return sorted(kept, key=lambda item: order.index(item.name))

    @classmethod
    def of_function(cls, function: Function) -> Function:
        """Show these options as a function's keywords, to `help` and to editors."""
        signature = inspect.signature(function)
        *arguments, _ = signature.parameters.values()
        kind = inspect.Parameter.KEYWORD_ONLY
        keywords = [inspect.Parameter(o.name, kind, default=o.default) for o in cls.offered()]
        function.__signature__ = signature.replace(parameters=arguments + keywords)  # type: ignore[attr-defined]
        lines = (f"    {item.name}: {described(item)}" for item in cls.offered())
        function.__doc__ = "\n".join([inspect.getdoc(function) or "", "", "Keywords:", *lines])
        return function

    def check_together(self) -> None:
        """Refuse options that contradict each other."""

    def refuse(self, names: Iterable[str], reason: str) -> None:
        """Refuse whichever of these options were given, since they cannot apply."""
        if given := [flag(name) for name in names if name in self.changed()]:
            raise InputError(
                f"{listed(given)} cannot apply, as {reason}. "
                f"Leave {'it' if len(given) == 1 else 'them'} out."
            )

    def recorded(self) -> dict[str, Any]:
        """The options that shape the result."""
        running = names_of(Clustered)
        return {o.name: getattr(self, o.name) for o in self.offered() if o.name not in running}

    def tables(self) -> list[Any]:
        """The further tables that the options name."""
        return [getattr(self, o.name) for o in fields(self) if o.metadata["allowed"] is TABLE]

    def _checked(self, name: str, allowed: Allowed, value: Any) -> Any:
        if allowed.numeric and isinstance(value, str):  # As the command line gives it.
            with suppress(ValueError):
                value = int(value) if value.lstrip("+-").isdecimal() else float(value)
        return allowed.check(flag(name), value)


def names_of(*groups: type[Options]) -> list[str]:
    return [item.name for group in groups for item in fields(group)]


def is_switch(item: Field) -> bool:
    """Whether the option takes no value on the command line."""
    return item.metadata["allowed"] is YES_OR_NO


def default_of(item: Field) -> str:
    """An option's default, as the help and the manual show it."""
    if item.default is None or item.default is False:
        return item.metadata["unset"]
    values = item.default if isinstance(item.default, tuple) else [item.default]
    return ",".join(f"{value:g}" if isinstance(value, float) else str(value) for value in values)


def described(item: Field) -> str:
    meaning, default = item.metadata["meaning"], default_of(item)
    return f"{meaning}. Default: {default}." if default else f"{meaning}."


@dataclass(frozen=True, kw_only=True)
class Exporting(Options):
    """Running"""

    export: Names | None = setting(
        None,
        ANY,
        "More formats: docx for a manuscript and the report; svg, pdf or png for figures; csv, md "
        "or tex for tables",
    )


@dataclass(frozen=True, kw_only=True)
class Running(Exporting):
    """Running"""

    out: Path | None = setting(
        None,
        PATH,
        "The folder for the report, the tables and run.json",
        unset="a new folder; from Python, nothing is written",
    )
    overwrite: bool = setting(
        False, YES_OR_NO, "Replace another run's files in that folder. Yours are never touched"
    )
    seed: int = setting(DEFAULT_SEED, _SEED, "The same seed gives the same result, on any cores")
    jobs: int | None = setting(None, whole(1, 100_000), "How many cores to use", unset="all")
    quiet: bool = setting(False, YES_OR_NO, "Print only the result")

    def check_together(self) -> None:
        super().check_together()
        if self.out is None:
            self.refuse(["export", "overwrite"], "nothing is written without out")


@dataclass(frozen=True, kw_only=True)
class Clustered(Running):
    """Running"""

    scheduler: Any = setting(
        None, CLIENT, "Run on the Dask cluster at this address; from Python, a Client will do"
    )

    def check_together(self) -> None:
        super().check_together()
        if self.scheduler is not None:
            self.refuse(["jobs"], "the cluster's workers decide how many cores are used")


@dataclass(frozen=True, kw_only=True)
class Training(Options):
    """Training"""

    transform: str | None = setting(
        None,
        choice("--transform", "auto", "none", "log", "log-relative", "rank"),
        "auto (logs of the skewed markers), none, log, log-relative (for counts such as species) "
        "or rank (within each sample)",
        unset="auto for tuned models, none for others",
    )
    clinical: Names | None = setting(
        None, ANY, "Clinical covariates, as A,B. They are not penalised, transformed or harmonised"
    )
    harmonise: str | None = setting(
        None,
        choice("--harmonise", "centre", "combat", also={"center": "centre"}),
        "centre or combat. Both use the new site's markers, but never its outcomes",
    )
    max_markers: int | None = setting(
        None,
        whole(1, 100),
        "Choose a panel of at most this many markers within each training set. Clinical covariates "
        "do not count",
    )
    rule: str | None = setting(
        None,
        choice("--rule", "min", "1se"),
        "Tune a penalty to the least deviance (min), or to one standard error above it (1se), "
        "which keeps fewer markers",
        unset="min",
    )
    terms: Names | None = setting(
        None,
        ANY,
        "Splines, logs, caps and interactions, such as 'spline(age),log(crp),min(tmb,50),age*sex'. "
        "Other markers stay as they are",
    )
    imputations: int | None = setting(
        None,
        whole(0, 200),
        "Impute each training set this many times, and pool the fits. 0 fills each gap once",
        unset="0; 20 to 50 when fit gives intervals",
    )
    site_intercepts: bool | None = setting(
        None,
        YES_OR_NO,
        "Give each training site its own intercept, in every model",
        unset="logistic and cox estimate their coefficients within sites",
    )
    no_site_intercepts: bool = setting(
        False, YES_OR_NO, "Let no regression or test adjust for the site"
    )
    tune_by_site: bool = setting(
        False, YES_OR_NO, "Tune each model by leaving out whole training sites"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.site_intercepts is False:  # As Python says it.
            object.__setattr__(self, "site_intercepts", None)
            object.__setattr__(self, "no_site_intercepts", True)

    def check_together(self) -> None:
        super().check_together()
        if self.no_site_intercepts:
            self.refuse(["site_intercepts"], "--no-site-intercepts says the opposite")


@dataclass(frozen=True, kw_only=True)
class Deciding(Options):
    """Where a risk becomes a decision, and in which population."""

    threshold: float | Target | None = setting(
        None,
        THRESHOLD,
        "The risk above which a row is positive, or a sensitivity or specificity to reach in "
        "training, such as 'sensitivity>=0.9'",
        unset="the share of cases in training",
    )
    prevalence: float | None = setting(
        None, SHARE, "The share of cases where the model will be used", unset="that of the data"
    )
