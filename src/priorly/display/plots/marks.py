"""What a picture is made of. Each mark holds its numbers, and draws itself.

Users' text is made safe to draw: never mathematics, and never a glyph that no font has.
"""

import os
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.lines import Line2D

from priorly.errors import printable
from priorly.numerics.arrays import Floats

SIZE = 11.0
_FAMILY = "DejaVu Sans"


class Pen(NamedTuple):
    """Colours are Okabe and Ito's, and no two pens in a picture differ by colour alone."""

    colour: str
    dashes: Any = "-"
    width: float = 1.7
    marker: str = "o"
    hollow: bool = False

    @property
    def dots(self) -> dict[str, Any]:
        return {"color": self.colour, "marker": self.marker, "markerfacecolor": "white" if self.hollow else self.colour}


POSTERIOR = Pen("#0072B2", "-", 2.2)
PRIOR = Pen("#D55E00", (0, (4, 2)), 1.7, "s", True)
LIKELIHOOD = Pen("#000000", (0, (1, 1.6)), 1.5, "x")
DATA = Pen("#555555", "-", 0.8)
SERIES = (
    Pen("#0072B2"),
    Pen("#D55E00", (0, (4, 2)), marker="s"),
    Pen("#009E73", (0, (5, 1.5, 1, 1.5)), marker="^"),
    Pen("#CC79A7", (0, (1, 1.2)), marker="D"),
    Pen("#000000", (0, (8, 2)), marker="x"),
    Pen("#E69F00", (0, (3, 1, 1, 1, 1, 1)), marker="v"),
)


class Curve(NamedTuple):
    label: str
    x: Floats
    y: Floats
    pen: Pen

    def draw(self, ax: Axes) -> Artist:
        return ax.plot(self.x, self.y, color=self.pen.colour, linestyle=self.pen.dashes, linewidth=self.pen.width)[0]


class Dots(NamedTuple):
    label: str
    x: Floats
    y: Floats
    pen: Pen
    size: float = 5.5
    opacity: float = 1.0
    joined: bool = False

    def draw(self, ax: Axes) -> Artist:
        pen = self.pen
        line: dict[str, Any] = {"linestyle": pen.dashes if self.joined else "", "linewidth": 0.7}
        return ax.plot(self.x, self.y, markersize=self.size, alpha=self.opacity, **line, **pen.dots)[0]


class Band(NamedTuple):
    """It has gaps where an edge is NaN."""

    label: str
    x: Floats
    lower: Floats
    upper: Floats
    pen: Pen
    opacity: float = 0.22

    def draw(self, ax: Axes) -> Artist:
        return ax.fill_between(self.x, self.lower, self.upper, color=self.pen.colour, alpha=self.opacity, linewidth=0)


class Bars(NamedTuple):
    label: str
    left: Floats
    right: Floats
    heights: Floats
    pen: Pen
    opacity: float = 0.25
    floor: float = 0.0

    def draw(self, ax: Axes) -> Artist:
        x, y = np.array([self.left, self.left, self.right, self.right]), np.outer([0, 1, 1, 0], self.heights)
        corners = list(np.stack([x.T, self.floor + y.T], axis=-1))
        bars = PolyCollection(corners, facecolors=[(self.pen.colour, self.opacity)], edgecolors="white", linewidths=0.6)
        return ax.add_collection(bars)


class Diamond(NamedTuple):
    """An interval, which is tallest at its estimate."""

    label: str
    x: Floats
    """The lower end, the estimate and the upper end."""
    at: float
    height: float
    pen: Pen

    def draw(self, ax: Axes) -> Artist:
        y = self.at + self.height * np.array([0, 0.5, 0, -0.5])
        return ax.fill(self.x[[0, 1, 2, 1]], y, color=self.pen.colour, linewidth=1.2, zorder=3)[0]


class Caption(NamedTuple):
    """Numbers above a point. They turn inwards, so as to stay within the axes."""

    label: str
    text: str
    at: tuple[float, float]

    def draw(self, ax: Axes) -> Artist:
        side = ("left", "center", "right")[int(np.interp(self.at[0], ax.get_xlim(), [0.75, 2.25]))]
        box = {"facecolor": "white", "linewidth": 0, "pad": 0}
        return ax.text(*self.at, self.text, ha=side, va="bottom", bbox=box, **font(size=8))


class Segments(NamedTuple):
    label: str
    start: tuple[Floats, Floats]
    end: tuple[Floats, Floats]
    pen: Pen

    def draw(self, ax: Axes) -> Artist:
        x, y = (np.column_stack([a, b, np.nan * a]).ravel() for a, b in zip(self.start, self.end, strict=True))
        line = Curve(self.label, x, y, self.pen).draw(ax)
        line.set(solid_capstyle="butt")
        return line


class Spikes(NamedTuple):
    """Point masses beside a density. A probability of 1 ends a little below the top of the axes."""

    label: str
    values: Floats
    masses: Floats
    pen: Pen
    side: int = 1

    def draw(self, ax: Axes) -> Artist:
        pen, heights, frame = self.pen, self.masses / 1.12, ax.get_xaxis_transform()
        ax.vlines(self.values, 0, heights, linestyle=pen.dashes, linewidth=pen.width, color=pen.colour, transform=frame)
        lower, upper = ax.get_xlim()
        box = {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 1}
        style = {"xycoords": frame, "textcoords": "offset points", "color": pen.colour, "bbox": box, **font(size=10)}
        for at in np.argsort(-self.masses)[:3]:
            # Near an edge the label turns inwards, and drops below that of the other stem.
            share = (self.values[at] - lower) / (upper - lower)
            side = 1 if share < 0.2 else -1 if share > 0.8 else self.side
            place, offset = (self.values[at], heights[at]), (6 * side, 2 if side == self.side else -16)
            ax.annotate(f"P = {self.masses[at]:.2g}", place, offset, ha="left" if side > 0 else "right", **style)
        return ax.plot(self.values, heights, linestyle="", transform=frame, **pen.dots)[0]


class Contour(NamedTuple):
    """The region in which the heights reach a threshold."""

    label: str
    grid: Sequence[Floats]
    heights: Floats
    threshold: float
    pen: Pen

    def draw(self, ax: Axes) -> Artist:
        pen = self.pen
        ax.contourf(*self.grid, self.heights, [self.threshold, np.inf], colors=[pen.colour], alpha=0.14)
        style: dict[str, Any] = {"colors": [pen.colour], "linestyles": [pen.dashes], "linewidths": pen.width}
        ax.contour(*self.grid, self.heights, [self.threshold], **style)
        return Line2D([], [], color=pen.colour, linestyle=pen.dashes, linewidth=pen.width)


Mark = Curve | Dots | Band | Bars | Diamond | Caption | Segments | Spikes | Contour
"""Each has a `label` for the legend, empty to stay out of it, and `draw` returns what stands for it there."""


def legible(text: str, most: int) -> str:
    """A character that no installed font has is spelt by its code. A long text loses its middle."""
    text = "".join(c if _family_with(c) else ascii(c)[1:-1] for c in printable(text[:1000]))
    return text if len(text) <= most else f"{text[: most - 1 - most // 3]}…{text[-(most // 3) :]}"


def font(*texts: str, size: float = SIZE) -> dict[str, Any]:
    """The properties with which to draw texts that are `legible`."""
    families = dict.fromkeys([_FAMILY, *filter(None, map(_family_with, "".join(texts))), "sans-serif"])
    return {"family": list(families), "size": size, "parse_math": False, "usetex": False}


@cache
def _family_with(character: str) -> str | None:
    if character.isascii():
        return _FAMILY
    # Matplotlib's own fonts, beside DejaVu, hold only mathematical signs and placeholders.
    files = {
        entry.name: entry.fname
        for entry in font_manager.fontManager.ttflist
        if (entry.weight, entry.style, entry.stretch) == (400, "normal", "normal")
        and (entry.name == _FAMILY or "mpl-data" not in entry.fname)
        and os.path.isfile(entry.fname)
    }
    names = sorted(files, key=lambda name: (name != _FAMILY, name))
    return next((name for name in names if font_manager.get_font(files[name]).get_char_index(ord(character))), None)
