"""Pictures laid out on a figure, and the figure as a file."""

import io
import os
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from priorly.display.plots.picture import Picture
from priorly.errors import QuestionError
from priorly.output import format_of, write_file

_WIDTH, _HEIGHT, _LINE = 5.5, 3.6, 0.14
"""In inches. Pictures grow taller where their labelled rows would be closer than a line."""
_DPI = 130
_UNDATED: dict[str, dict[str, Any]] = {
    "png": {"Software": None},
    "svg": {"Date": None, "Creator": None, "Format": None, "Type": None},
    "pdf": {"CreationDate": None},
}


class Sheet(Figure):
    """A figure that a notebook shows although pyplot does not know of it."""

    def _repr_png_(self) -> bytes:
        return _rendered(self, "png")


def figure_of(
    pictures: Sequence[Picture], ax: Axes | Sequence[Axes] | None, path: str | os.PathLike[str] | None
) -> Figure:
    """On the axes, or else on a new figure; and in a file, if there is a path."""
    if not pictures:
        raise QuestionError("There is nothing to draw: an improper prior has no density. Give data, or a proper prior.")
    figure = _laid_out(pictures) if ax is None else _drawn_on(pictures, ax)
    if path is not None:
        write_file("plot", path, _rendered(figure, format_of("plot", path)))
    return figure


def _laid_out(pictures: Sequence[Picture]) -> Figure:
    """Margins are reckoned from the texts, since a layout engine would draw everything twice."""
    columns = 1 if len(pictures) == 1 else 2 if len(pictures) in (2, 4) else 3
    rows = -(-len(pictures) // columns)
    gaps = [np.diff(sorted(picture.y.ticks or ())).min(initial=np.inf) for picture in pictures]
    tall = max(_HEIGHT, *(1.4 + _LINE * own.y.window.width / gap for own, gap in zip(pictures, gaps, strict=True)))
    width, height = columns * _WIDTH, rows * tall
    figure = Sheet((width, height), facecolor="white")
    figure.set_layout_engine("none")
    for at, picture in enumerate(pictures):
        row, column = divmod(at, columns)
        left = max(0.88, 0.25 + 0.2 * bool(picture.y.label) + 0.085 * max(map(len, picture.y.tick_labels), default=0))
        top, bottom = 0.42 + picture.legend_height / 72, 0.58
        corner = (column * _WIDTH + left) / width, ((rows - 1 - row) * tall + bottom) / height
        picture.draw(figure.add_axes((*corner, (_WIDTH - left - 0.25) / width, (tall - top - bottom) / height)))
    return figure


def _drawn_on(pictures: Sequence[Picture], ax: Axes | Sequence[Axes]) -> Figure:
    """One picture on each of the axes, for as long as both last."""
    axes = np.ravel(np.array(ax, dtype=object)).tolist()
    if not axes or not all(isinstance(own, Axes) for own in axes):
        raise QuestionError("ax must be Matplotlib axes, or a list of them.")
    for picture, own in zip(pictures, axes, strict=False):
        picture.draw(own)
    figure: Figure = axes[0].figure.figure
    return figure


def _rendered(figure: Figure, extension: str, salt: str = "priorly") -> bytes:
    """The same bytes in every run."""
    file = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": salt, "svg.fonttype": "none", "savefig.bbox": None}):
        figure.savefig(file, format=extension, dpi=_DPI, metadata=_UNDATED[extension])
    return file.getvalue()


def svg(picture: Picture) -> str:
    """One picture as a standalone SVG, with its text as text."""
    text = _rendered(_laid_out([picture]), "svg", ascii(picture.title)).decode()
    return text[text.index("<svg") :]
