"""Heat maps of the designs."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from labshift.reporting.figures.style import INK, NAMED, panels
from labshift.reporting.metrics import matching, metric_name, metric_value
from labshift.simulation.planning.designs import MEETS, PLAN_METRICS, JudgedDesigns

_LEAST_RANGE = 0.02  # So that Monte Carlo noise does not fill the colour scale.


def heat_maps(plan: JudgedDesigns, metrics: Sequence[str]) -> Figure:
    labs, patients = plan.grid.labs, plan.grid.patients
    columns = 2 if len(patients) <= 6 else 1
    height = min(0.9 + 0.36 * len(labs), 9.6 / math.ceil(len(metrics) / columns))
    figure, axes = panels(len(metrics), columns, height)
    if len(patients) > 4:
        figure.plot_width = 46.0 * len(patients)
    for ax, metric in zip(axes, metrics, strict=True):
        ax.set_title(metric_name(metric, capital=True))
        _cells(ax, plan, metric)
        ax.set_xticks(np.arange(len(patients)) + 0.5, [f"{count:,}" for count in patients])
        ax.set_yticks(np.arange(len(labs)) + 0.5, [str(count) for count in labs])
        ax.set(xlabel="Patients in each lab", ylabel="Labs")
        ax.grid(visible=False)
        ax.tick_params(length=0)
        ax.spines[:].set_visible(False)
        if plan.chosen is not None:
            corner = patients.index(plan.chosen.patients), labs.index(plan.chosen.labs)
            ax.add_patch(Rectangle(corner, 1, 1, fill=False, ec=NAMED, lw=3, clip_on=False))
    return figure


def _cells(axes: Axes, plan: JudgedDesigns, metric: str) -> None:
    rows = matching(plan.estimates, metric=metric)
    table = rows.pivot(index="labs", columns="patients", values="estimate")
    values = table.to_numpy()
    measure = PLAN_METRICS[metric]
    merit = measure.better * values if measure.ideal is None else -np.abs(values - measure.ideal)
    known = merit[np.isfinite(merit)] if np.isfinite(merit).any() else np.zeros(1)
    shade = 1 - (known.max() - merit) / max(np.ptp(known), _LEAST_RANGE)
    axes.pcolormesh(shade, cmap="Blues", vmin=-0.1, vmax=1.15, edgecolors="white", linewidth=1.5)
    targeted = any(target.metric == metric for target in plan.grid.target)
    passing = plan.by_cost(MEETS) if targeted else []
    for (row, column), value in np.ndenumerate(values):
        tick = " ✓" if (table.index[row], table.columns[column]) in passing else ""
        text = metric_value(metric, value, 3) + tick
        colour = "white" if shade[row, column] > 0.65 else INK
        axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=colour)
