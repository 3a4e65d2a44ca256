"""A panel in a report: its members, and its performance against its size."""

from collections.abc import Iterator, Mapping
from functools import partial

import matplotlib.figure
import numpy as np
import pandas as pd

from labshift.core.claim import Claim
from labshift.reporting.claims import say
from labshift.reporting.document import Block, Figure, ShownTable, numbered
from labshift.reporting.figures.style import GREY, broken, legend_above, model_colours, panels
from labshift.reporting.metrics import matching, metric_name, worded
from labshift.reporting.words import UNDEFINED, number, percent, shortened
from labshift.training.panels.selection import CLOSE

Tables = Mapping[str, pd.DataFrame]


def claim(tables: Tables, model: str) -> Claim | None:
    """It is about the size that was asked for, and never the one that looks best."""
    members, gaps = _rows(tables, "panel_markers", model), _rows(tables, "panel_contrasts", model)
    if gaps.empty or gaps["size"].max() < len(members) or np.isnan(gaps["lower"].iloc[-1]):
        return None
    gap, offered = gaps.iloc[-1], _rows(tables, "panels", model)["size"].max()
    markers = members["marker"].tolist()
    return Claim("panels.panel", markers=markers, gap=gap, offered=f"{offered:,}")


def section(tables: Tables, external: str) -> Iterator[Block]:
    """`external` says where that test was made."""
    if "panels" not in tables:
        return
    models = tables["panels"]["model"].unique()
    for position, model in enumerate(models):
        yield members(tables, model, position)
    if "panel_contrasts" not in tables:
        return
    scheme, metric = tables["panel_contrasts"][["scheme", "metric"]].iloc[0]
    curve = matching(tables["panels"], scheme=scheme, metric=metric)
    where = external if scheme == "external" else "in cross-validation"
    caption = say("panels.curve", metric=metric, where=where)
    yield Figure("panel_sizes", caption, partial(_draw_sizes, curve))
    for position, model in enumerate(models):
        yield _sizes(tables, model, position, where)


def methods(tables: Tables) -> Iterator[str]:
    if "panel_contrasts" in tables:
        pairs = tables["panel_contrasts"][["model", "reference"]].drop_duplicates().to_numpy()
        yield say("panels.methods", replaced=[repr(one) for one, other in pairs if one != other])


def members(tables: Tables, model: str, position: int = 0) -> ShownTable:
    found, close = _rows(tables, "panel_markers", model), _rows(tables, "stand_ins", model)
    named = dict.fromkeys(found["marker"], "")
    for marker, rows in close.groupby("marker") if len(close) else ():
        pairs = zip(rows["stand_in"], rows["correlation"], strict=True)
        named[marker] = ", ".join(f"{shortened(name)} ({number(r)})" for name, r in pairs)
    frame = pd.DataFrame(
        {
            "Marker": found["marker"],
            "Order": found["order"],
            "Chosen in refits": found["selected"].map(percent),
            "Stand-ins (correlation)": [text or "none" for text in named.values()],
        }
    )
    caption = f"The panel for {model}, chosen on all the training rows"
    note = say("panels.members", close=CLOSE)
    return ShownTable(numbered("panel", position), caption, frame, note, folded=position > 0)


def _rows(tables: Tables, name: str, model: str) -> pd.DataFrame:
    return matching(tables[name], model=model) if name in tables else pd.DataFrame()


def _sizes(tables: Tables, model: str, position: int, where: str) -> ShownTable:
    gaps = _rows(tables, "panel_contrasts", model).set_index("size")
    scheme, leading, reference = gaps[["scheme", "metric", "reference"]].iloc[0]
    levels = matching(tables["panels"], model=model, scheme=scheme)
    *sizes, offered = levels["size"].unique()
    whole = f"All {offered:,}" if reference == model else f"All {offered:,} ({reference})"
    columns = {"Markers": [*map(str, sizes), whole]}
    for metric, rows in levels.groupby("metric", sort=False):
        columns[metric_name(str(metric), True)] = [worded(row) for _, row in rows.iterrows()]
    changes = [worded(gaps.loc[size], 3) for size in sizes]
    columns[f"Change in {metric_name(leading)} from all"] = [*changes, UNDEFINED]
    caption = f"Each size of panel for {model}, {where}"
    name = numbered("panel_by_size", position)
    return ShownTable(name, caption, pd.DataFrame(columns), say("panels.sizes"))


def _draw_sizes(curve: pd.DataFrame) -> matplotlib.figure.Figure:
    figure, (axes,) = panels(height=3)
    colours, sizes = model_colours(curve["model"]), curve["size"].unique()
    for position, (model, colour) in enumerate(colours.items()):
        rows = matching(curve, model=model)
        place = np.arange(len(rows)) + 0.08 * (position - (len(colours) - 1) / 2)
        estimate = rows["estimate"].to_numpy()
        axes.plot(broken(place, place), broken(rows["lower"], rows["upper"]), color=colour, lw=1)
        axes.plot(place[:-1], estimate[:-1], "o-", color=colour, label=f" {shortened(model)}")
        axes.plot(place[-1], estimate[-1], "s", color=colour)
        axes.axhline(estimate[-1], color=colour, linewidth=0.8, linestyle="--")
    axes.axvline(len(sizes) - 1.5, color=GREY, linewidth=0.8)
    axes.set_xticks(range(len(sizes)), [*map(str, sizes[:-1]), f"All {sizes[-1]:,}"])
    axes.set(xlabel="Markers in the panel", ylabel=metric_name(curve["metric"].iloc[0], True))
    axes.grid(axis="x", visible=False)
    legend_above(figure)
    return figure
