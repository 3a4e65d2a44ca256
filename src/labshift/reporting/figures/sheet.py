"""A figure whose panels have set sizes, and whose pieces a narrow screen can show one by one."""

import math
from io import BytesIO
from typing import NamedTuple

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.transforms import ScaledTranslation, Transform

from labshift.reporting.figures.lettering import SIZE, text_width

PAGE, PHONE = 576.0, 360.0
"""Widths in points, as all lengths here are."""

_LINE, _TICK, _EDGE, _TITLE = 12.0, 6.0, 4.0, 9.5
_LEGEND_LINE, _LEGEND_KEY = 14.0, 38.0


class Box(NamedTuple):
    """A part of the figure, from its top left corner."""

    x: float
    y: float
    width: float
    height: float


class Sheet(Figure):
    """Rows of panels. Draw on them, and then `arrange`.

    Attributes:
        plot_heights: Of each row's plots, without their titles and labels.
        plot_width: Of each plot. Without it, one column fits a phone and several fill a page.
        beside: Room to keep on the right of a plot.
        key: The legend's entries.
        pieces: For a narrow screen: the legend, and each panel after any labels that it shares.
    """

    rows: list[list[Axes]]
    plot_heights: list[float]
    plot_width: float | None = None
    shares_labels: bool = False
    beside: dict[Axes, float]
    key: dict[str, Artist]
    pieces: list[list[Box]]

    def arrange(self) -> None:
        columns = [
            [row[place] for row in self.rows if place < len(row)]
            for place in range(len(self.rows[0]))
        ]
        lefts = [max(map(_left, column)) for column in columns]
        rights = [max(self.beside.get(ax) or _overhang(ax) for ax in each) for each in columns]
        spare = (PAGE if columns[1:] else PHONE) - sum(lefts) - sum(rights)
        plot = self.plot_width or max(spare / len(columns), 90)
        bands = [
            (max(map(_above, row)), height, max(map(_below, row)))
            for row, height in zip(self.rows, self.plot_heights, strict=True)
        ]
        legend = self._legend()
        width = max(sum(lefts) + sum(rights) + plot * len(columns), legend.width)
        height, y = legend.height + sum(map(sum, bands)), legend.height
        self.set_size_inches(width / 72, height / 72)
        pieces = [[legend]] if self.key else []
        for row, (above, tall, below) in zip(self.rows, bands, strict=True):
            x, whole = 0.0, above + tall + below
            for axes, left, right in zip(row, lefts, rights, strict=False):
                bottom = 1 - (y + above + tall) / height
                axes.set_position(((x + left) / width, bottom, plot / width, tall / height))
                self._place_labels(axes, plot, right)
                # The cut leaves out the first plot's frame, and the labels under it.
                shared = [Box(0, y, lefts[0] - 4, above + tall + 5)] * bool(
                    x and self.shares_labels
                )
                pieces.append([*shared, Box(x, y, left + plot + right, whole)])
                x += left + plot + right
            y += whole
        self.pieces = pieces if columns[1:] else []

    def _legend(self) -> Box:
        """In as many columns as fit a phone."""
        if not self.key:
            return Box(0, 0, 0, 0)
        widths = [text_width(label) + _LEGEND_KEY for label in self.key]
        for lines in range(1, len(widths) + 1):
            count = math.ceil(len(widths) / lines)
            each, longer = divmod(len(widths), count)
            starts = [place * each + min(place, longer) for place in range(count + 1)]
            width = sum(max(widths[starts[i] : starts[i + 1]]) for i in range(count))
            if width <= PHONE:
                break
        self.legend(self.key.values(), self.key, loc="upper left", ncols=count)
        return Box(0, 0, width, lines * _LEGEND_LINE + 8)

    def _place_labels(self, axes: Axes, plot: float, right: float) -> None:
        def moved(x: float, y: float) -> Transform:
            return axes.transAxes + ScaledTranslation(x / 72, y / 72, self.dpi_scale_trans)

        if axes.get_xlabel():
            axes.xaxis.set_label_coords(0.5, 0, moved(0, -_tick_depth(axes.xaxis) - 3))
        if axes.get_ylabel():
            axes.yaxis.set_label_coords(0, 0.5, moved(-_tick_width(axes.yaxis) - 4, 0))
        if (wide := text_width(title := axes.get_title("left"), _TITLE, True)) > plot + right - 2:
            axes.set_title(title, fontsize=_TITLE * (plot + right - 2) / wide)
        if (wide := text_width(axes.get_xlabel())) > plot + 20:
            axes.xaxis.label.set_fontsize(SIZE * (plot + 20) / wide)

    def _repr_png_(self) -> bytes:
        """Jupyter shows a plain figure only once pyplot has been used."""
        image = BytesIO()
        self.savefig(image, format="png", dpi=110)
        return image.getvalue()


def _tick_labels(axis: Axis) -> list[Text]:
    """Those within view."""
    low, high = sorted(axis.get_view_interval())
    slack, labels = 1e-9 * (high - low), axis.get_majorticklabels() if axis.axes.axison else []
    ticks = zip(axis.get_majorticklocs(), labels, strict=False)
    return [label for at, label in ticks if label.get_text() and low - slack <= at <= high + slack]


def _width(label: Text) -> float:
    return text_width(label.get_text(), bold=label.get_fontweight() == "bold")


def _tick_width(axis: Axis) -> float:
    return max((_TICK + _width(label) for label in _tick_labels(axis)), default=0.0)


def _tick_depth(axis: Axis) -> float:
    if not (labels := _tick_labels(axis)):
        return 0.0
    angle = math.radians(labels[0].get_rotation())
    lines = max(label.get_text().count("\n") + 1 for label in labels)
    return _TICK + max(map(_width, labels)) * math.sin(angle) + 11 * lines * math.cos(angle)


def _left(axes: Axes) -> float:
    return max(_EDGE + _tick_width(axes.yaxis) + (_LINE + 4) * bool(axes.get_ylabel()), 15)


def _overhang(axes: Axes) -> float:
    """The last tick's label may stand at the very end of the axis."""
    return min(max([8, *(_width(last) / 2 + 2 for last in _tick_labels(axes.xaxis)[-1:])]), 20)


def _above(axes: Axes) -> float:
    return 10 + _LINE * len(axes.get_title("left").splitlines())


def _below(axes: Axes) -> float:
    return _EDGE + _tick_depth(axes.xaxis) + (_LINE + 3) * bool(axes.get_xlabel())
