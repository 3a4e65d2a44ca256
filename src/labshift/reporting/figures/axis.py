"""Axes that make no tick objects until one is asked for: ticks are half the cost of a figure."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis, YAxis
from matplotlib.path import Path
from matplotlib.ticker import FixedLocator
from matplotlib.transforms import IdentityTransform
from numpy.typing import ArrayLike

from labshift.reporting.figures.lettering import SIZE, write_texts

LABEL_GAP = 5.0
"""Between a plot and its ticks' labels, in points."""


class LazyAxis(Axis):
    """Until it has ticks, it draws its grid and labels itself, as the house style would."""

    axis_name: str
    _bold: Collection[str] = ()

    @property
    def has_ticks(self) -> bool:
        return "majorTicks" in vars(self)

    def name_ticks(
        self, places: ArrayLike, names: Sequence[str], bold: Collection[str] = ()
    ) -> None:
        by_place = dict(zip(np.asarray(places).tolist(), names, strict=True))
        self.set_major_locator(FixedLocator(list(by_place)))
        self.set_major_formatter(lambda place, _: by_place.get(place, ""))
        self._bold = set(bold)

    def make_ticks(self) -> None:
        for label in self.get_majorticklabels():
            if label.get_text() in self._bold:
                label.set_fontweight("bold")

    def shown(self) -> dict[float, str]:
        """The ticks within view, by place. A hidden label is empty."""
        places, look = list(self.get_majorticklocs()), self.get_tick_params()
        hidden = not look.get("labelleft" if self.axis_name == "y" else "labelbottom", True)
        labels = [""] * len(places) if hidden else self.get_major_formatter().format_ticks(places)
        low, high = sorted(self.get_view_interval())
        slack = 1e-9 * (high - low)
        pairs = zip(places, labels, strict=True)
        return {at: label for at, label in pairs if low - slack <= at <= high + slack}

    def is_bold(self, label: str) -> bool:
        if self.has_ticks and not self._bold:
            return self.majorTicks[0].label1.get_fontweight() == "bold"
        return label in self._bold

    def set_clip_path(self, *args: Any, **keywords: Any) -> None:
        with self._making_no_ticks():
            super().set_clip_path(*args, **keywords)

    def set_tick_params(self, *args: Any, **keywords: Any) -> None:
        with self._making_no_ticks():
            super().set_tick_params(*args, **keywords)

    @contextmanager
    def _making_no_ticks(self) -> Iterator[None]:
        lacking = {"majorTicks", "minorTicks"} - vars(self).keys()
        vars(self).update({name: [] for name in lacking})
        yield
        for name in lacking:
            vars(self).pop(name, None)

    def draw(self, renderer: Any) -> None:
        if self.has_ticks:
            super().draw(renderer)
            return
        if ticks := self.shown():
            self._draw_ticks(renderer, ticks)
        self.label.draw(renderer)

    def _draw_ticks(self, renderer: Any, ticks: dict[float, str]) -> None:
        axes, look, across = self.axes, self.get_tick_params(), self.axis_name == "x"
        ends = np.array([(at, end) for at in ticks for end in (0, 1)], np.float64)
        to_page = axes.get_xaxis_transform() if across else axes.get_yaxis_transform()
        ends = to_page.transform(ends if across else ends[:, ::-1])
        if look.get("gridOn"):
            pen = renderer.new_gc()
            pen.set_foreground(rcParams["grid.color"])
            pen.set_linewidth(rcParams["grid.linewidth"])
            strokes = Path(ends, [Path.MOVETO, Path.LINETO] * len(ticks))
            renderer.draw_path(pen, strokes, IdentityTransform())
            pen.restore()
        size = look.get("labelsize", SIZE)
        gap = (0, LABEL_GAP + size / 2) if across else (LABEL_GAP, 0)
        places = ends[::2] - renderer.points_to_pixels(np.array(gap))
        for bold in (False, True):
            pairs = zip(places, ticks.values(), strict=True)
            texts = [(x, y, text) for (x, y), text in pairs if text and self.is_bold(text) == bold]
            write_texts(renderer, texts, size, "center" if across else "right", bold)


class _LazyX(LazyAxis, XAxis):
    pass


class _LazyY(LazyAxis, YAxis):
    pass


class Plot(Axes):
    """The axes of every panel."""

    xaxis: _LazyX
    yaxis: _LazyY

    def __init__(self, *args: Any, **keywords: Any) -> None:
        super().__init__(*args, **keywords)
        for spine in self.spines.values():
            spine.set_position(("outward", 0))  # Making the first tick would do this.

    def _init_axis(self) -> None:
        """The hook of matplotlib's custom projections."""
        self.xaxis, self.yaxis = _LazyX(self, clear=False), _LazyY(self, clear=False)
        for side, spine in self.spines.items():
            spine.register_axis(self.xaxis if side in ("top", "bottom") else self.yaxis)
