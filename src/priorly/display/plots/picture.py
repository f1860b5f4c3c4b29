"""One picture: its words, its axes and its marks."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator, ScalarFormatter

from priorly.analyses.curves.shapes import Window
from priorly.display.plots.marks import SIZE, Mark, font, legible

_LEGEND_WIDTH, _LEGEND_ROW = 58, 14.0
"""In characters, and in points."""
_LEGEND_PLACE: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "frameon": False, "borderaxespad": 0.4}
_LEGEND_GAPS: dict[str, Any] = {"borderpad": 0, "labelspacing": 0.3, "columnspacing": 1.2, "handletextpad": 0.5}
_TICK_LABEL = 26


class Scale(NamedTuple):
    label: str
    window: Window
    whole: bool = False
    ticks: Mapping[float, str] | None = None

    @property
    def tick_labels(self) -> list[str]:
        return [legible(label, _TICK_LABEL) for label in (self.ticks or {}).values()]


class Picture(NamedTuple):
    kind: str
    title: str
    alt: str
    """What it shows, with its numbers, for someone who cannot see it."""
    x: Scale
    y: Scale
    marks: Sequence[Mark]

    def draw(self, ax: Axes) -> None:
        if self.x.window.log:
            ax.set_xscale("log")
        if self.y.window.log:
            ax.set_yscale("log")
        ax.set_xlim(*self.x.window[:2])
        ax.set_ylim(*self.y.window[:2])
        drawn = [(mark.draw(ax), legible(mark.label, 40)) for mark in self.marks]
        _rule(ax.xaxis, self.x, 52)
        _rule(ax.yaxis, self.y, 28)
        ax.yaxis.get_offset_text().set_horizontalalignment("right")
        ax.spines[["top", "right"]].set_visible(False)
        if entries := [entry for entry in drawn if entry[1]]:
            handles, labels = zip(*entries, strict=True)
            legend = ax.legend(
                handles,
                labels,
                ncols=self._columns,
                fontsize=SIZE - 1,
                handlelength=1.8,
                **_LEGEND_PLACE,
                **_LEGEND_GAPS,
            )
            for text in legend.get_texts():
                text.update(font(text.get_text(), size=SIZE - 1))
        title = legible(self.title, 44)
        ax.set_title(title, loc="left", y=1, pad=self.legend_height + 8, **font(title, size=SIZE + 2))

    @property
    def _labels(self) -> list[str]:
        return [legible(mark.label, 40) for mark in self.marks if mark.label]

    @property
    def _columns(self) -> int:
        """As many as fit."""
        lengths = [len(label) + 6 for label in self._labels]
        fitting = [n for n in range(1, len(lengths) + 1) if sum(sorted(lengths)[-n:]) <= _LEGEND_WIDTH]
        return max(fitting, default=1)

    @property
    def legend_height(self) -> float:
        """In points. The legend stands between the title and the axes, where it hides nothing."""
        return _LEGEND_ROW * math.ceil(len(self._labels) / self._columns)


def _rule(axis: Axis, scale: Scale, room: int) -> None:
    label = legible(scale.label, room)
    axis.set_label_text(label, **font(label))
    axis.set_tick_params(labelsize=SIZE - 1)
    if scale.ticks is not None:
        labels = scale.tick_labels
        axis.set_ticks(list(scale.ticks), labels, **font(*labels, size=SIZE - (1 if len(labels) < 14 else 3)))
    elif scale.window.log:
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axis.set_major_locator(LogLocator(numticks=7))
        axis.set_minor_locator(NullLocator())
    else:
        formatter = ScalarFormatter(useMathText=False)
        formatter.set_powerlimits((-4, 6))
        axis.set_major_formatter(formatter)
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=scale.whole))
