"""The subgroups of `--by`."""

from dataclasses import dataclass

import numpy as np

from labshift.core.arrays import Ints
from labshift.core.errors import InputError, counted, listed, unknown
from labshift.intake.cells.conditions import is_condition, parse_condition, truth
from labshift.intake.cells.numbers import NumberReader
from labshift.intake.roles.markers import Markers
from labshift.intake.roles.privacy import Privacy
from labshift.intake.roles.rare import merged

MOST_GROUPS = 40


@dataclass(frozen=True, eq=False)
class Subgroups:
    """Each row's position in `names`, or -1 where its subgroup is not known."""

    by: str
    names: tuple[str, ...]
    codes: Ints

    @property
    def account(self) -> str:
        sizes = np.bincount(self.codes + 1, minlength=len(self.names) + 1)
        rest = f" It is missing in {counted(sizes[0], 'row')}." if sizes[0] else ""
        names = listed((name for name, size in zip(self.names, sizes[1:], strict=True) if size), 6)
        return f"Subgroups by {self.by}: {names}.{rest}"


def read_subgroups(
    by: str, reader: NumberReader, privacy: Privacy | None = None, patient: Ints | None = None
) -> Subgroups:
    """From a column's values, or from whether a condition holds."""
    table, privacy = reader.table, privacy or Privacy(reader.table, {})
    if by not in table.index:
        if not is_condition(by):
            raise unknown("column for --by named", by, filter(None, table.names))
        term = parse_condition(by, "--by")
        holds = np.nan_to_num(truth(term, reader, "--by"), nan=-1).astype(np.int64)
        shown = privacy.condition(term)
        return Subgroups(shown, (f"not {shown}", shown), holds)
    column, markers = table.index.find(by), Markers(reader)
    name, count = table.names[column], markers.count(column)
    if not count:
        raise InputError(f"The column '{name}' is empty. Give another to --by.")
    if count > min(MOST_GROUPS, max(len(table) / 4, 2)):
        raise InputError(
            f"The column '{name}' has {count:,} values, too many for subgroups. Give --by a column "
            "of a few categories, or a condition such as 'age >= 65'."
        )
    if privacy.is_named_as_identifier(column):
        raise InputError(f"The column '{name}' identifies patients. Give another to --by.")
    markers.add_known([name], {name: ()})
    values, labels = merged(markers.columns[0], markers.levels[name], patient)
    return Subgroups(name, labels, np.nan_to_num(values, nan=-1).astype(np.int64))
