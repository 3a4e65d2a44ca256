"""What a study would do, and how long it would take."""

import pandas as pd

from labshift.commands.simulate.outline import Outline
from labshift.commands.simulate.tables import factor_columns
from labshift.commands.simulate.wording import factor_name, level
from labshift.core.claim import Claim
from labshift.reporting.document import Document, ShownTable
from labshift.reporting.words import duration
from labshift.simulation.runner import Extent

_MOST_ROWS = 60


def dry_run_document(
    outline: Outline, grid: pd.DataFrame, extent: Extent, seconds: float, jobs: int
) -> Document:
    """`seconds` is the time of one replication of every scenario, on one core."""
    count, models = extent.replications, list(outline.models)
    fits, total = count * outline.training_sets * len(models), seconds * count
    most = "at most " if extent.target_mcse else ""
    times = {"seconds": total, "shared": total / jobs, "jobs": jobs}
    worded = {"alone": duration(total), "together": duration(total / jobs)}
    verdict = [
        Claim("simulate.size", scenarios=outline.scenarios, count=len(models), models=models),
        Claim("simulate.work", most=most, replications=count, fits=fits),
        Claim("simulate.time", most=most, **times, **worded),
        Claim("simulate.dry_run"),
    ]
    if len(grid) <= _MOST_ROWS:
        frame = factor_columns(outline, grid.set_index("scenario"))
        table = ShownTable("grid", "The scenarios", frame)
    else:
        rows = [
            (factor_name(name), ", ".join(map(level, v))) for name, v in outline.factors.items()
        ]
        frame = pd.DataFrame(rows, columns=["Factor", "Levels"])
        table = ShownTable("grid", "The scenarios are every combination of these", frame)
    return Document(outline.title, "A dry run", verdict, table, tables={"scenarios": grid})
