"""The columns that are not markers: outcome, site and trial arm."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from labshift.core.arrays import Ints
from labshift.core.errors import InputError, counted
from labshift.core.finding import Finding
from labshift.core.names import RARE, category_key, fold, quoted, split_typed
from labshift.intake.cells.labels import Labels, natural_order
from labshift.intake.cells.missing import BLANKS, EVERY_COLUMN, MissingCodes
from labshift.intake.layout.headers import is_number
from labshift.intake.table import Table
from labshift.metrics.sharing.ledger import FEWEST

_OR = " or "
_YES, _NO = {"1", "yes", "y", "t"}, {"0", "no", "n", "f"}
_POSITIVE = _YES | {"case", "cases", "positive", "pos"}
_NEGATIVE = _NO | {"control", "controls", "negative", "neg"}
_TREATED = _YES - {"t"} | {"treated", "treatment", "active", "intervention"}
_UNTREATED = _NO - {"f"} | {"untreated", "control", "placebo"}
_ABSENCE = re.compile(
    r"\b(no[nt]?|without|free|absent|healthy|well|normal|benign|alive|living|control|placebo)\b"
    r"|cens|surviv",
    re.I,
)
# TCGA puts all its codes for a gap between brackets.
_UNKNOWN = re.compile(
    r"\[[a-z ]+\]|[-'_ ]+|unk(nown)?|missing|no data|blank(\(s\))?"
    r"|not[ _](available|applicable|known|reported|recorded|evaluated|evaluable|assessed)",
    re.I,
)


@dataclass(frozen=True, eq=False)
class Binary:
    """1, 0 or -1 (left out) for each row, and the labels of 0 and of 1."""

    codes: Ints
    labels: tuple[str, str]
    findings: tuple[Finding, ...] = ()


def binary_labels(table: Table, column: int, missing: MissingCodes) -> Labels:
    # A code of 0 for all columns is meant for measurements, not for the healthy.
    general = missing.with_labels(table.names[column], missing.own(EVERY_COLUMN) - {"0", "1"})
    blanks = BLANKS | general | missing.own(table.names[column])
    labels = Labels.read(table.text(column), blanks, category_key)
    if not labels.names:
        raise InputError(f"The column '{table.names[column]}' is empty. Name another column.")
    coded = table.value_labels.get(table.names[column], {})
    return replace(labels, stored={label: code for code, label in coded.items()})


def _values(labels: Labels) -> str:
    return quoted(sorted(labels.names, key=natural_order), most=10)


def _understood(labels: Labels, ones: set[str], zeros: set[str]) -> list[int] | None:
    """Each name's side, if all are known words and no side has two."""
    sides = [1 if key in ones else 0 if key in zeros else -1 for key in _keys(labels.names)]
    stored = [labels.stored.get(name, "") for name in labels.names]
    if -1 in sides and sorted(stored) == ["0", "1"]:  # the codes, unless a label is against them
        coded = [int(code) for code in stored]
        against = _ABSENCE.search(labels.names[coded.index(1)])
        if not against and all(a in (-1, b) for a, b in zip(sides, coded, strict=True)):
            return coded
    return sides if -1 not in sides and len(set(sides)) == len(sides) else None


def outcome_sides(labels: Labels) -> list[int] | None:
    return _understood(labels, _POSITIVE, _NEGATIVE)


def _keys(names: Sequence[str]) -> list[str]:
    return [category_key(name) for name in names]


def _typed_labels(typed: object, names: Sequence[str]) -> list[str]:
    """A comma parts two labels, as in 1,0, unless a label is written with it."""
    whole = _keys([name for name in names if "," in name])
    return split_typed(typed, lambda word: category_key(word) in whole)


def refuse_unknown(labels: Labels, negative: Sequence[int], name: str, meaning: str) -> None:
    """An outcome that was not recorded must not pass for a negative one beside the real one."""
    unknown = [code for code in negative if _UNKNOWN.fullmatch(labels.names[code])]
    if unknown and len(unknown) < len(negative):
        texts = [labels.names[code] for code in unknown]
        codes = shlex.quote(",".join(f"{name}={text}" for text in texts))
        raise InputError(
            f"'{name}' is {quoted(texts)} in {counted(np.isin(labels.codes, unknown).sum(), 'row')}"
            f", which would count as {meaning}. Leave those rows out with --missing {codes}."
        )


def chosen_labels(labels: Labels, typed: object, option: str, name: str) -> list[int]:
    """The positions of the labels that an option names."""
    keys = _keys(labels.names)
    words = _typed_labels(typed, labels.names)
    label_of = {category_key(labels.stored.get(label, label)): label for label in labels.names}
    words = [w if category_key(w) in keys else label_of.get(category_key(w), w) for w in words]
    if absent := [word for word in words if category_key(word) not in keys]:
        raise InputError(
            f"{option} names {quoted(absent)}, but the column '{name}' holds {_values(labels)}. "
            "Choose among those."
        )
    return [keys.index(key) for key in _keys(words)]


def side_name(labels: Labels, sides: list[int], side: int) -> str:
    """What counts as negative was not typed, so a rare label there may be a remark on a patient."""
    sizes = np.bincount(labels.codes[labels.codes >= 0], minlength=len(sides))
    own = {labels.names[code]: sizes[code] for code, its in enumerate(sides) if its == side}
    names = [n for n in own if side or len(own) == 1 or own[n] >= FEWEST or is_number(n)]
    return _OR.join([*sorted(names, key=natural_order), *([RARE] if len(names) < len(own) else [])])


def read_outcome(table: Table, column: int, missing: MissingCodes, positive: object) -> Binary:
    """An outcome with both classes. Which is positive is never guessed."""
    labels, name = binary_labels(table, column, missing), table.names[column]
    if len(labels.names) == 1:
        raise InputError(
            f"The outcome '{name}' is {_values(labels)} in every row. Both classes are needed."
        )
    sides = _sides(table, column, labels, positive)
    if 0 not in sides or 1 not in sides:
        raise InputError(f"--positive must name some, but not all, of {_values(labels)}.")
    findings = []
    if len(sides) > 2:
        findings.append(
            Finding(
                "outcome_merged",
                f"The outcome '{name}' has {len(sides)} values: {side_name(labels, sides, 1)} "
                f"counts as positive, and {side_name(labels, sides, 0)} as negative.",
                f"To leave out the rows with a value, give --missing {name}=VALUE.",
                urgent=bool(np.bincount(labels.codes[labels.codes >= 0]).min() == 1),  # a typo?
            )
        )
    named = (side_name(labels, sides, 0), side_name(labels, sides, 1))
    return Binary(labels.recoded(sides), named, tuple(findings))


def _sides(table: Table, column: int, labels: Labels, positive: object) -> list[int]:
    count, name = len(labels.names), table.names[column]
    if count > 20:
        raise InputError(
            f"The outcome '{name}' has {count:,} values ({_values(labels)}), and must be binary. "
            "Name another column, or make one of two values and name one with --positive."
        )
    if positive is not None:
        chosen = chosen_labels(labels, positive, "--positive", name)
        refuse_unknown(labels, [k for k in range(count) if k not in chosen], name, "negative")
        return [int(code in chosen) for code in range(count)]
    if sides := outcome_sides(labels):
        return sides
    if count > 2:
        sizes = np.bincount(labels.codes[labels.codes >= 0])
        rarest = table.cite(column, int(np.argmax(labels.codes == sizes.argmin())))
        stray = f"{rarest}, and no other row does. " if sizes.min() == 1 else ""
        raise InputError(
            f"The outcome '{name}' must be binary, but has {count} values: {_values(labels)}. "
            f"{stray}Name the positive ones with --positive A,B, and the rest count as negative; "
            f"or leave out the rows with a value by --missing {name}=VALUE."
        )
    raise InputError(
        f"The outcome '{name}' holds {_values(labels)}. Say which is positive with --positive."
    )


def read_known_outcome(
    table: Table, column: int, missing: MissingCodes, positive: object, known: tuple[str, str]
) -> Binary:
    """An outcome read against the labels of another table. One class is enough."""
    labels = binary_labels(table, column, missing)
    side_of = {key: side for side in (0, 1) for key in _keys(known[side].split(_OR))}
    side_of |= {category_key(label): side for side, label in enumerate(known)}
    keys = _keys(labels.names)
    typed = _keys(_typed_labels(positive, [*known, *_OR.join(known).split(_OR)]))
    # --positive may be left over from the first table, and then adds nothing.
    agreed = all(side_of.get(key) == 1 for key in typed)
    if agreed and all(key in side_of for key in keys):
        return Binary(labels.recoded([side_of[key] for key in keys]), known)
    if agreed and not set(typed) & set(keys):
        positive = None
    if positive is None:
        # Yes is positive, unless the known labels say otherwise: 1 of 1/2, or 0 chosen over 1.
        reverse = _NEGATIVE & set(_keys(known[1:])) or _POSITIVE & set(_keys(known[:1]))
        if reverse or not outcome_sides(labels):
            raise InputError(
                f"The outcome '{table.names[column]}' holds {_values(labels)}, where the model "
                f"knows '{known[1]}' as positive and '{known[0]}' as negative. Say which is "
                "positive here with --positive."
            )
    return Binary(labels.recoded(_sides(table, column, labels, positive)), known)


def read_arm(table: Table, column: int, missing: MissingCodes, treated: object) -> Binary:
    """Two arms of a trial. Rows of any other arm get -1."""
    labels, name = binary_labels(table, column, missing), table.names[column]
    count = len(labels.names)
    chosen = chosen_labels(labels, treated, "--treated", name)
    sides = None if chosen else _understood(labels, _TREATED, _UNTREATED)
    if len(set(chosen)) == len(chosen) == 2:
        sides = [{chosen[0]: 1, chosen[1]: 0}.get(code, -1) for code in range(count)]
    elif len(chosen) == 1 and count == 2:
        sides = [int(code in chosen) for code in range(count)]
    if count == 1:
        raise InputError(
            f"The treatment '{name}' is {_values(labels)} in every row. Two arms are needed."
        )
    if sides is None:
        remedy = (
            "Say which is the treated arm with --treated LABEL."
            if count == 2
            else "Choose two arms with --treated TREATED,UNTREATED."
        )
        raise InputError(f"The treatment '{name}' holds {_values(labels)}. {remedy}")
    return Binary(labels.recoded(sides), (side_name(labels, sides, 0), side_name(labels, sides, 1)))


def site_blanks(table: Table, column: int, missing: MissingCodes) -> tuple[set[str], list[Finding]]:
    """What means 'no site' in this column. Among two-letter codes, NA is Namibia."""
    name = table.names[column]
    general = {code for code in missing.own(EVERY_COLUMN) if not code.isdigit()}
    typed = general | missing.own(name)
    spellings = table.text(column).unique().to_pylist()
    others = [site for site in spellings if fold(site) not in BLANKS | typed]
    codes = bool(others) and all(re.fullmatch("[A-Z]{2}", site) for site in others)
    if not codes or "NA" not in spellings or "na" in typed:
        return typed | BLANKS, []
    finding = Finding(
        "site_named_na",
        "'NA' was read as a site, since all the sites are two-letter codes.",
        f"If it means that the site is not known, give --missing {name}=NA.",
    )
    return typed | BLANKS - {"na"}, [finding]
