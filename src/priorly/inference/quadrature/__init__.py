"""The engine for a few continuous unknowns: the trapezoid rule, refined until half its nodes do as well."""

import numpy as np

from priorly.elimination.collapse import Collapsed
from priorly.elimination.step import Declined
from priorly.inference.log_density import LogDensity
from priorly.inference.modes import modes_note
from priorly.inference.points import MAX_DIMENSIONS, Part
from priorly.inference.propriety import refuse_exact_fit
from priorly.inference.quadrature.grid import integrate
from priorly.inference.quadrature.points import GridPoints
from priorly.numerics.arrays import EPSILON
from priorly.wording import listing


def solve(collapsed: Collapsed, rng: np.random.Generator, budgeted: bool = False) -> Part:
    """If it is `budgeted`, a grid that would take more than about a second is deferred."""
    names = [name for name in collapsed.free if not collapsed.parameters[name].discrete]
    count = sum(collapsed.parameters[name].size for name in names)
    if count > MAX_DIMENSIONS:
        raise Declined(
            f"quadrature takes at most {MAX_DIMENSIONS} continuous unknowns, and {count:,} stay ({listing(names, 6)})"
        )
    if any(collapsed.parameters[name].plate is not None for name in names):
        raise Declined(f"a grid is slow in the funnel of {listing(names)}, and is tried only with --method quadrature")
    counts = [name for name in collapsed.free if name not in names]
    grid = integrate(LogDensity(collapsed, order=names), budgeted)
    for name in counts:
        values, last = grid.values[name][:, 0], grid.target.others[name].max()
        if last < collapsed.parameters[name].range[1] and grid.weights @ (values == last) > 1e-10:
            raise Declined(f"the data push {name} far beyond its prior; give it a prior that allows larger values")
    refuse_exact_fit(collapsed, grid.values, grid.weights)
    grid.target.refuse_missed_mass(grid.log_evidence)
    notes = []
    if grid.error > 2 * grid.goal:
        notes.append(
            f"The density is rough: quadrature reached an error of {grid.error:.1g} sd, not {2 * grid.goal:g}."
        )
    notes += modes_note(grid.target, grid.modes)
    points, (u, _, basis, _) = GridPoints(grid), grid.modes
    # Each coordinate is rounded to its own size, which may be many times the width that the others leave it.
    digits_lost = float(np.abs(np.linalg.solve(basis[0], np.diag(u[0]))).sum())
    error = grid.error + collapsed.rounding(points.heaviest) + EPSILON * digits_lost
    return Part(collapsed, points, "quadrature", grid.log_evidence, error, notes)
