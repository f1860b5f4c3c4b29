"""The law of one unknown on a grid: its marginal, or its conditional at each value of some others.

The coordinates are u = S v, with S lower triangular and a lattice in v. Along a line of nodes parallel to axis j,
u_k is linear in v_j. So its marginal is a mixture over such lines:

    p(u_k) = Σ w p(v_j = (u_k - offset) / S_kj | line) / |S_kj|
"""

from collections.abc import Sequence

import numpy as np

from priorly.distributions.tabulated import STENCIL, Table, Tabulated
from priorly.inference.quadrature.grid import Grid
from priorly.inference.quadrature.layout import ROW
from priorly.numerics.arrays import Booleans, Floats, Integers
from priorly.numerics.elementwise import floats, quiet
from priorly.numerics.logarithms import log_sum
from priorly.numerics.transforms import Stretch, Transform

_UNMOVED = 1e-9
"""An axis that moves an unknown by less than this share of its width does not move it."""
_PLAIN = Transform(-np.inf, np.inf)
_LIGHTEST_LINE = 1e-13
_STEPS = (0.3, 0.15)
"""Of the table of a mixture over lines, in its own widths."""
_SPIKY = 4
"""Undoes what a table expects to gain from its last two degrees. A sum over spikes of every width gains nothing."""
_BELOW_THE_GRID = 25
"""How far under the depth of a grid a log density is put where none was evaluated."""


def _moves(grid: Grid) -> Floats:
    """By unknown and axis, how far the one moves over a width of the other."""
    return floats(np.abs(grid.layout.shear) * [stretch.widths.min() for stretch in grid.layout.stretches])


def moved_by(grid: Grid) -> Booleans:
    """By unknown and axis. A bound that depends on earlier unknowns moves with all their axes."""
    moves = _moves(grid)
    by_bounds = np.tri(grid.size, dtype=bool) & grid.target.coupled
    return np.asarray((moves > _UNMOVED * moves.max(axis=1, keepdims=True)) | by_bounds)


def marginal(grid: Grid, axis: int) -> tuple[Tabulated, float]:
    """The law, and the error of its cdf. The unknown's bounds must not depend on others."""
    if moved_by(grid)[axis].sum() > 1:
        return _over_lines(grid, axis)
    lattice, tails = grid.lattice, grid.layout.tails
    logs = np.moveaxis(np.where(np.isnan(lattice.logs), -np.inf, lattice.logs), axis, 0)
    kept = np.flatnonzero(np.moveaxis(lattice.matters, axis, 0).reshape(len(logs), -1).any(axis=1))
    span = slice(kept[0], max(kept[-1] + 1, kept[0] + STENCIL))
    along = log_sum(logs.reshape(len(logs), -1)[span], axis=1)[None]
    table = _table(grid, axis, span, along, grid.layout.stretches[axis], grid.target.transforms[axis])
    law = Tabulated(table, tails=lambda: (tails.index(axis, 0), tails.index(axis, 1)))
    errors = np.where(np.arange(grid.size) == axis, _SPIKY * law.interpolation_error(), grid.aliasing[axis])
    rough = errors > 3 * max(grid.goal, grid.error)
    if rough.any() and (finer := grid.halved(rough)):
        return marginal(finer, axis)
    return law, float(errors.sum()) + grid.error


@quiet
def _over_lines(grid: Grid, unknown: int) -> tuple[Tabulated, float]:
    """The lines run along the axis that moves the unknown most, so that neighbours overlap."""
    layout, moves = grid.layout, _moves(grid)[unknown]
    axis, tails = int(np.argmax(moves)), layout.tails
    logs, first, line = _lines(grid, axis, moved_by(grid)[unknown], [])
    rules = np.array([np.bincount(line, grid.weights), *checks_across(grid, axis, line)])
    kept = np.flatnonzero(rules[0] > _LIGHTEST_LINE)
    lines = Tabulated(_table(grid, axis, slice(None), logs[kept], layout.stretches[axis], _PLAIN))
    u, slope = grid.u[grid.owner, unknown], layout.shear[unknown, axis]
    offsets = u[first[kept]] - slope * _along(grid, axis, first[kept])
    stretch = Stretch(grid.modes.u[:1, unknown, None], np.full((1, 1), np.linalg.norm(moves)))
    reached = u[grid.weights > _LIGHTEST_LINE * grid.weights.max()]
    start, end = stretch.inverse(np.array([reached.min(), reached.max()]), ROW)
    for step in _STEPS:
        at, log_slope, _ = stretch.forward(np.arange(start, max(end, start + STENCIL * step), step), ROW)
        found = rules[:, kept] @ np.exp(lines.log_density((at[:, None] - offsets) / slope)).T / abs(slope)
        densities = np.log(np.maximum(found[0], found[0].max() * np.exp(-grid.lattice.depth - _BELOW_THE_GRID)))
        table = Table(grid.target.transforms[unknown], stretch, float(start), step, densities[None])
        law = Tabulated(table, tails=lambda: (tails.index(unknown, 0), tails.index(unknown, 1)))
        if (error := law.interpolation_error()) < grid.goal:
            break
    masses = found * np.exp(log_slope) * step
    # A check is the error of a rule with twice the step, which is about the root of this one's.
    gaps = np.nansum(masses[1:] ** 2 / masses[0], axis=1).sum() + abs(masses[0].sum() - 1)
    return law, error + float(gaps) + error_of_lines(lines, rules[0, kept]) + grid.error


def error_of_lines(lines: Tabulated, weights: Floats) -> float:
    """The heaviest line stands for all in how well they are interpolated."""
    table, row = lines.table, np.argmax(weights, keepdims=True)
    stretch = table.stretch
    stretch = stretch if len(stretch.centres) == 1 else Stretch(stretch.centres[row], stretch.widths[row])
    return Tabulated(Table(_PLAIN, stretch, table.start, table.step, table.log_density[row])).interpolation_error()


def _along(grid: Grid, axis: int, points: Integers) -> Floats:
    """The v of some points on an axis."""
    v = grid.layout.stretches[axis].forward(grid.lattice.axes[axis], ROW)[0]
    return floats(v[grid.nodes[axis, grid.owner[points]]])


@quiet
def _lines(grid: Grid, axis: int, apart: Booleans, counts: Sequence[str]) -> tuple[Floats, Integers, Integers]:
    """Log masses by line and node, one point of each line, and the line of each point.

    Lines are told apart by some axes and some discrete unknowns. The others are summed over.
    """
    nodes, size = grid.nodes[:, grid.owner], grid.lattice.logs.shape[axis]
    others = [own for at, own in enumerate(nodes) if apart[at] and at != axis]
    others += [
        np.unique(np.broadcast_to(grid.values[name][:, 0], len(grid.weights)), return_inverse=True)[1]
        for name in counts
    ]
    key = np.ravel_multi_index(others, [own.max() + 1 for own in others]) if others else 0 * nodes[0]
    _, first, line = np.unique(key, return_index=True, return_inverse=True)
    masses = np.bincount(line * size + nodes[axis], np.maximum(grid.weights, 1e-300), len(first) * size)
    return np.log(masses).reshape(-1, size), first, line


def checks_across(grid: Grid, axis: int, line: Integers) -> Floats:
    """The grid's checks that leave this axis alone, by line."""
    across = [grid.checks[axes - 1] for axes in range(1, 2**grid.size) if not axes >> axis & 1]
    return np.array([np.bincount(line, check) for check in across], dtype=float).reshape(-1, line.max() + 1)


@quiet
def conditionals(grid: Grid, axis: int, given: Sequence[str]) -> tuple[Tabulated, Integers, Integers]:
    """A law for each line of points along the axis, one point of each line, and the line of each point.

    The `given` unknowns are constant along each line, so none of them may move along the axis.
    """
    target, stretch = grid.target, grid.layout.stretches[axis]
    used = [at for at, name in enumerate(target.names) if name in given or at == axis]
    logs, first, line = _lines(
        grid, axis, moved_by(grid)[used].sum(axis=0) > 0, [n for n in target.others if n in given]
    )
    u = grid.u[grid.owner[first]]
    if grid.layout.shear[axis, :axis].any():
        stretch = stretch.shifted(u[:, axis] - _along(grid, axis, first))
    transform = target.space.blocks[axis].transform_at(target.values(u))
    transform = transform.between(*(np.ravel(end) for end in (transform.lower, transform.upper)))
    return Tabulated(_table(grid, axis, slice(None), logs, stretch, transform)), first, line


@quiet
def _table(grid: Grid, axis: int, span: slice, logs: Floats, stretch: Stretch, transform: Transform) -> Table:
    """From log masses by row and node. Where none was evaluated the density is made negligible."""
    t = grid.lattice.axes[axis][span]
    log_slope = grid.layout.stretches[axis].forward(t, ROW)[1]
    logs = np.maximum(logs, logs.max(axis=1, keepdims=True) - grid.lattice.depth - _BELOW_THE_GRID) - log_slope
    on_jump = np.flatnonzero(np.isinf(log_slope))
    logs[:, on_jump] = np.fmax(logs[:, np.maximum(on_jump - 1, 0)], logs[:, np.minimum(on_jump + 1, len(t) - 1)])
    return Table(transform, stretch, float(t[0]), float(grid.lattice.steps[axis]), logs)
