"""The law of one unknown on a grid: its marginal, or its conditional at each value of the others."""

import numpy as np

from priorly.distributions.tabulated import STENCIL, Table, Tabulated
from priorly.inference.quadrature.grid import Grid
from priorly.inference.quadrature.layout import ROW
from priorly.numerics.arrays import Floats, Integers
from priorly.numerics.elementwise import quiet
from priorly.numerics.logarithms import log_sum
from priorly.numerics.transforms import Stretch, Transform


def marginal(grid: Grid, axis: int) -> tuple[Tabulated, float]:
    """The law, and the error of its cdf. The unknown must have the axis to itself."""
    lattice, tails = grid.lattice, grid.layout.tails
    logs = np.moveaxis(np.where(np.isnan(lattice.logs), -np.inf, lattice.logs), axis, 0)
    kept = np.flatnonzero(np.moveaxis(lattice.matters, axis, 0).reshape(len(logs), -1).any(axis=1))
    span = slice(kept[0], max(kept[-1] + 1, kept[0] + STENCIL))
    along = log_sum(logs.reshape(len(logs), -1)[span], axis=1)[None]
    table = _table(grid, axis, span, along, grid.layout.stretches[axis], grid.target.transforms[axis])
    law = Tabulated(table, tails=lambda: (tails.index(axis, 0), tails.index(axis, 1)))
    errors = _aliasing(grid, axis)
    errors[axis] = law.interpolation_error()
    rough = errors > 2 * max(grid.goal, grid.error)
    if rough.any() and (finer := grid.halved(rough)):
        return marginal(finer, axis)
    return law, float(errors.sum()) + grid.error


@quiet
def _aliasing(grid: Grid, axis: int) -> Floats:
    """By axis, the error of the sums along it, added over the slices of another. In the grid's totals these cancel.

    A check is the error of a rule with twice the step, and halving a step about squares a relative error.
    """
    slices = grid.nodes[axis, grid.owner]
    masses = np.bincount(slices, grid.weights)
    return np.array([np.nansum(np.bincount(slices, grid.checks[2**own - 1]) ** 2 / masses) for own in range(grid.size)])


@quiet
def conditionals(grid: Grid, axis: int) -> tuple[Tabulated, Integers, Integers]:
    """A law for each line of points along the axis, one point of each line, and the line of each point.

    No other unknown may move along the axis.
    """
    target, stretch, nodes = grid.target, grid.layout.stretches[axis], grid.nodes[:, grid.owner]
    discrete = [np.broadcast_to(grid.values[name][:, 0], len(grid.weights)) for name in target.others]
    keys = np.vstack([np.delete(nodes, axis, axis=0), *discrete, np.zeros(len(grid.weights))])
    _, first, line = np.unique(keys, axis=1, return_index=True, return_inverse=True)
    logs = np.full((len(first), grid.lattice.logs.shape[axis]), -np.inf)
    logs[line, nodes[axis]] = np.log(np.maximum(grid.weights, 1e-300))
    u = grid.u[grid.owner[first]]
    if grid.layout.shear[axis, :axis].any():
        stretch = stretch.shifted(u[:, axis] - stretch.forward(grid.lattice.axes[axis][nodes[axis, first]], ROW)[0])
    transform = target.space.blocks[axis].transform_at(target.values(u))
    transform = transform.between(*(np.ravel(end) for end in (transform.lower, transform.upper)))
    return Tabulated(_table(grid, axis, slice(None), logs, stretch, transform)), first, line


@quiet
def _table(grid: Grid, axis: int, span: slice, logs: Floats, stretch: Stretch, transform: Transform) -> Table:
    """From log masses by row and node. Where none was evaluated the density is made negligible."""
    t = grid.lattice.axes[axis][span]
    log_slope = grid.layout.stretches[axis].forward(t, ROW)[1]
    logs = np.maximum(logs, logs.max(axis=1, keepdims=True) - grid.lattice.depth - 25) - log_slope
    on_jump = np.flatnonzero(np.isinf(log_slope))
    logs[:, on_jump] = np.fmax(logs[:, np.maximum(on_jump - 1, 0)], logs[:, np.minimum(on_jump + 1, len(t) - 1)])
    return Table(transform, stretch, float(t[0]), float(grid.lattice.steps[axis]), logs)
