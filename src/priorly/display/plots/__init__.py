"""Pictures of a posterior. Their numbers come from `analyses.curves`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from priorly.display.plots.choice import pictures
from priorly.display.plots.picture import Picture
from priorly.display.plots.sheet import drawn_on, format_of, laid_out, svg, write
from priorly.errors import QuestionError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from priorly.analyses.comparison import Contender
    from priorly.analyses.lindley import Lindley
    from priorly.posterior.posterior import Posterior

__all__ = ["pictures", "plot_comparison", "plot_fit", "svg"]

Target = str | os.PathLike[str] | None


def plot_fit(
    posterior: Posterior,
    kind: str | None,
    names: Sequence[str],
    level: float,
    ax: Axes | Sequence[Axes] | None,
    path: Target,
) -> Figure:
    if path is not None:
        format_of(path)
    if not (found := pictures(posterior, level, kind, names)):
        raise QuestionError("There is nothing to draw: an improper prior has no density. Give data, or a proper prior.")
    return _shown(found, ax, path)


def plot_comparison(contenders: Sequence[Contender], lindley: Lindley | None, ax: Axes | None, path: Target) -> Figure:
    """On one axes, the Lindley curve if there is one."""
    from priorly.display.plots.comparison import lindley_picture, models_picture

    curves = [lindley_picture(lindley)] if lindley and lindley.widths else []
    return _shown([*curves, models_picture(contenders)], ax, path)


def _shown(found: Sequence[Picture], ax: Axes | Sequence[Axes] | None, path: Target) -> Figure:
    figure = laid_out(found) if ax is None else drawn_on(found, ax)
    if path is not None:
        write(figure, path)
    return figure
