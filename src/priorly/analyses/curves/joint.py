"""The joint density of two numbers, and the heights above which it holds given probabilities."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter

from priorly.analyses.curves.shapes import Window, window_of
from priorly.analyses.curves.source import NoPicture, Scalar, Source
from priorly.elimination.collapse import Collapsed
from priorly.errors import PriorlyError
from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import quiet

_MOST_CELLS, _SIDES = 1_500_000, (30, 90)
"""The work of an exact density, and the fewest and most points along a side of its grid."""
_FEWEST_DRAWS, _DRAWN_SIDE = 1_000, 32
_RIDGE, _REACH = 0.85, 4.5
"""The correlation from which the grid leans, and the sds that it then spans on each side of the ridge."""
_BANDWIDTH = 1.2
"""In bins of the histogram of draws."""


class Joint(NamedTuple):
    windows: tuple[Window, Window]
    grid: tuple[Floats, Floats]
    density: Floats
    thresholds: list[float]
    correlation: float
    exact: bool
    """Otherwise it is a blurred histogram of draws."""


@quiet
def joint(source: Source, pair: Sequence[Scalar], levels: Sequence[float]) -> Joint:
    laws = [source.law(scalar) for scalar in pair]
    for scalar in pair:
        if not source.is_continuous(scalar):
            raise NoPicture(f"{scalar.label} has point masses, so there is no joint density")
    across, up = windows = window_of(laws[0]), window_of(laws[1])
    x, y = (scalar.among(source.draws) for scalar in pair)
    u, v, inside = across.place(x), up.place(y), across.holds(x) & up.holds(y)
    correlation = float(np.corrcoef(u[inside], v[inside])[0, 1])
    if not abs(correlation) < 1 - 1e-12:
        raise NoPicture(f"{pair[0].label} fixes {pair[1].label}, so there is no joint density")
    collapsed = _of_just(source, [scalar.unknown or "" for scalar in pair])
    if collapsed is None and len(u) < _FEWEST_DRAWS:
        raise NoPicture("the model is too large for a joint density")
    side = _DRAWN_SIDE if collapsed is None else int(np.clip((_MOST_CELLS / collapsed.cells) ** 0.5, *_SIDES))
    # A thin ridge would slip between the points of an upright grid, so the grid leans with it.
    slope = correlation * float(v[inside].std() / u[inside].std()) * (abs(correlation) > _RIDGE)
    rest = (v - slope * u)[inside]
    edges = across.place(across.grid(side + 1)), up.place(up.grid(side + 1))
    if slope:
        edges = edges[0], rest.mean() + _REACH * rest.std() * np.linspace(-1, 1, side + 1)
    first, second = np.meshgrid(*((own[1:] + own[:-1]) / 2 for own in edges), indexing="ij")
    x, y = across.value(first), up.value(second + slope * first)
    if collapsed is None:
        heights = gaussian_filter(np.histogram2d(u, v - slope * u, edges)[0], _BANDWIDTH)
    else:
        logs = _log_density(collapsed, {str(pair[0].unknown): x, str(pair[1].unknown): y})
        heights = np.exp(logs - logs.max()) * (x if across.log else 1) * (y if up.log else 1)
    cell, share = float(np.diff(edges[0])[0] * np.diff(edges[1])[0]), float(inside.mean())
    density = heights * share / heights.sum() / cell
    ordered = np.sort(density.ravel())[::-1]
    thresholds = np.interp(levels, np.cumsum(ordered) * cell, ordered).tolist()
    return Joint(windows, (x, y), density, thresholds, correlation, collapsed is not None)


def _of_just(source: Source, names: Sequence[str]) -> Collapsed | None:
    """The density of these two unknowns, if all the others can be integrated out in closed form."""
    for part in source.posterior.parts:
        whole = part.collapsed
        if set(whole.free) <= set(names) <= set(whole.parameters) and _is_affordable(whole):
            if set(whole.free) == set(names):
                return whole
            with suppress(PriorlyError):  # A saved fit may lack the sums for this.
                kept = Collapsed(whole.factors, whole.parameters, [*names, *whole.fixed]).at(whole.fixed)
                return kept if set(kept.free) == set(names) and _is_affordable(kept) else None
    return None


def _is_affordable(collapsed: Collapsed) -> bool:
    """The coarsest grid may take a few times the usual work."""
    return collapsed.cells * _SIDES[0] ** 2 < 4 * _MOST_CELLS


def _log_density(collapsed: Collapsed, grids: dict[str, Floats]) -> Floats:
    logs = collapsed.log_density({**collapsed.fixed, **{name: x.reshape(-1, 1) for name, x in grids.items()}})
    for name, x in grids.items():
        lower, upper = collapsed.parameters[name].range
        logs = np.where((lower < x) & (x < upper), logs.reshape(x.shape), -np.inf)
    return logs
