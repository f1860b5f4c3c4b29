"""The nodes of a lattice as weighted values of the unknowns, and the refinement that makes them accurate."""

from __future__ import annotations

from itertools import permutations
from typing import NamedTuple

import numpy as np

from priorly.elimination.step import Declined
from priorly.inference.log_density import LogDensity
from priorly.inference.modes import find_modes
from priorly.inference.newton import Modes
from priorly.inference.quadrature.layout import Cuts, Layout
from priorly.inference.tails import Tails
from priorly.inference.work import SECOND, Deferred, work_per_point
from priorly.model.cells import Values, take_points
from priorly.model.linked import Linked
from priorly.numerics.arrays import Booleans, Floats, Integers
from priorly.numerics.lattice import Exhausted, Lattice
from priorly.numerics.logarithms import log_sum
from priorly.wording import listing

MAX_NODES = 3_000_000
MAX_WORK = 4e9
"""Nodes times the numbers computed at each."""
_BUDGET = 2 * SECOND
"""For a grid and its marginals, if there is a sampler to fall back on. Most stop well short of it."""
_TO_CHECK_A_NODE = 1_000
"""Operations, beside those of its density."""
_AS_QUICK_AS_SAMPLING = 40_000
"""Nodes. With its search for modes and its pilot runs, a sampler evaluates the density nearly as often."""
_GAUSS_NODES = 200 * 10
"""Times the work of a cell."""
_SWEEPS_IN_BUDGET, _MOST_SWEEPS = 1.5e8, 2e9
"""Cells of a lattice's box, over all its waves. Each takes about 15 operations."""
_WORST_ERROR = 1e-3
"""In sds. A grid that cannot reach this is declined, since its own checks may then mislead."""
_FREQUENCY = 0.85 * np.pi
"""Radians in a step. At pi itself, a wave's phase decides how much of it the nodes see."""
_HIDDEN = 20
"""A spike that gets thinner than the step may go on, unseen, for so many times the mass at which it was lost."""
_FRINGE_OF_COUNTS, _RARE_COUNT = 1e-12, 1e-4
"""Of the heaviest point, and of its own node: a usual count at a far node is no fringe, which no depth would cure."""
_DEEPEST = 200.0
_LONGEST_AXIS = 200_000
"""Nodes. The table of a marginal takes a kilobyte for each."""


class _Design(NamedTuple):
    """Of the grids in one number of dimensions."""

    step: float
    depth: float
    """How far below the top a node still matters."""
    goal: float
    """The error, in sds."""
    usual_nodes: int
    beats_sampling: float = _WORST_ERROR
    """A grid that its budget stops short of the goal is kept if its error is below this."""


_DESIGNS = {
    1: _Design(0.22, 22.0, 5e-7, 200),
    2: _Design(0.44, 20.0, 5e-7, 2_000),
    3: _Design(0.44, 20.5, 5e-7, 30_000),
    4: _Design(0.55, 17.0, 5e-5, 150_000, 1e-4),
}


def integrate(target: LogDensity, budgeted: bool, modes: Modes | None = None, cuts: Cuts | None = None) -> Grid:
    """`cuts` are values of the unknowns at which a question jumps, to be treated like jumps of the density."""
    size, names = len(target.names), listing(target.names)
    step, depth, _, usual_nodes, beats_sampling = _DESIGNS[size]
    too_slow = Deferred(f"a grid over {names} would take longer than sampling")
    if budgeted and (_affordable_nodes(target, size) < usual_nodes or _summaries_cost_more(target)):
        raise too_slow
    tails = Tails(target, modes or find_modes(target))
    layout = Layout(target, tails, step, cuts or {}, budgeted)
    # Where only the first unknown has an axis to itself, the marginal of each other one may take a grid of its own.
    allowed = _affordable_nodes(target, size if layout.sheared or target.coupled else 1) if budgeted else MAX_NODES
    most = min(allowed, _most_nodes(target))
    reach = max(min((40, 4, 1, 1)[size - 1], 8_000 // size**2 // (target.collapsed.cells * target.combinations)), 1)
    sweeps = _SWEEPS_IN_BUDGET if budgeted else _MOST_SWEEPS
    try:
        lattice = Lattice(layout.integrand, np.full(size, step), layout.seeds, depth, most, reach, sweeps)
        grid = Grid(layout, lattice)
    except Exhausted:
        fault = f"the mass of {names} spreads too far for a grid, and may be improper; narrow the priors"
    else:
        while grid.error > grid.goal and (finer := grid.halved(grid.rough_axes, most=most)):
            grid = finer
        # Where bounds move, each marginal takes a grid of its own with no budget, so a rough one is only a start.
        beats_sampling = 2 * grid.goal if target.coupled else beats_sampling
        if grid.error < (beats_sampling if most < _most_nodes(target) else _WORST_ERROR):
            return grid
        fault = f"quadrature over {names} does not converge; try narrower priors or a simpler spelling"
    raise too_slow if budgeted else Declined(fault)


def _summaries_cost_more(target: LogDensity) -> bool:
    """Than a sampler's whole answer: by the conditionals at a Gauss rule, which for groups is refined to many nodes."""
    collapsed, size = target.collapsed, len(target.names)
    steps = [step for step in collapsed.steps if step.given]
    grouped = any(collapsed.parameters[name].size > 1 for step in steps for name in step.names)
    # The steps of a series compete with its noise, which gives the posterior long, curved arms.
    is_hard = size > 3 or any(isinstance(factor.law, Linked) for factor in collapsed.factors)
    # For a grid, differential equations are solved to three more digits than for a sampler.
    if size > 2 and (collapsed.solving or any(step.is_dense for step in steps)):
        return True
    return size > 2 and ((grouped and is_hard) or _GAUSS_NODES * sum(own.conditional_cells for own in steps) > _BUDGET)


def _most_nodes(target: LogDensity) -> int:
    return max(int(min(MAX_NODES / target.combinations**0.5, MAX_WORK / target.cost)), 2_000)


def _affordable_nodes(target: LogDensity, grids: int) -> int:
    work = _TO_CHECK_A_NODE + grids * work_per_point(target.collapsed, target.combinations)
    return max(int(_BUDGET / work), _AS_QUICK_AS_SAMPLING)


class Grid:
    """Points are the nodes of a lattice, each with every combination of the discrete unknowns that has weight there."""

    def __init__(self, layout: Layout, lattice: Lattice) -> None:
        self.layout, self.lattice, self.target, self.modes = layout, lattice, layout.target, layout.tails.modes
        self.size = len(self.target.names)
        self.goal = _DESIGNS[self.size].goal
        kept = (lattice.scores > lattice.scores.max() - lattice.depth - 12) & (lattice.logs > -np.inf)
        if not kept.any():
            raise Declined(f"the posterior of {listing(self.target.names)} has a ridge too thin for a grid")
        self.nodes: Integers = np.array(np.nonzero(kept))
        logs = lattice.logs[kept]
        self.log_evidence = float(log_sum(logs) + np.log(lattice.steps).sum())
        self.masses = np.exp(logs - log_sum(logs))
        self.u = layout.nodes(lattice.axes, self.nodes)[0]
        self.values, self.owner, self.weights = self._with_discrete()
        fringe = ~lattice.matters[kept][self.owner]
        if self.target.combinations > 1:
            rare = self.weights < _RARE_COUNT * self.masses[self.owner]
            fringe |= rare & (self.weights < _FRINGE_OF_COUNTS * self.weights.max())
        checks = np.vstack([lattice.parities(self.nodes)[:, self.owner], 2.0 * fringe]) * self.weights
        tested, leverage = self._tested()
        self._errors, along = np.abs(checks @ tested.T).max(axis=1), 2 ** np.arange(self.size) - 1
        self.aliasing = self._aliasing(self.weights * leverage)
        self._errors[along] = np.maximum(self._errors[along], self.aliasing.max(axis=0))
        self.error = float(self._errors.max())
        """In the evidence, and in each mean and sd that exists, in sds."""
        self.checks: Floats = checks - checks.sum(axis=1, keepdims=True) * self.weights
        """One for each set of axes along which nodes can be dropped, and a last for the nodes on the fringe."""

    def _with_discrete(self) -> tuple[Values, Integers, Floats]:
        target = self.target
        if target.combinations == 1:
            return {**target.others, **target.values(self.u)}, np.arange(len(self.u)), self.masses
        joint = target.joint(self.u)
        shares = np.exp(joint - log_sum(joint, axis=1)[:, None])
        owner, which = np.nonzero((shares > 1e-6) | (shares * self.masses[:, None] > 1e-16))
        weights = shares[owner, which] * self.masses[owner]
        return {**take_points(target.others, which), **target.values(self.u[owner])}, owner, weights / weights.sum()

    def _aliasing(self, sizes: Floats) -> Floats:
        """By axis, the errors of the sums along each other axis, added over its slices; and that of its own jumps.

        A ridge or a spike that is thinner than the step can cancel in the totals, and in every parity if it lies midway
        between nodes. But it leaves a wave just longer than two steps, whose square is about a slice's relative error.
        """
        found, nodes = np.zeros((self.size, self.size)), self.nodes[:, self.owner]
        for across, along in permutations(range(self.size), 2):
            wave = sizes * np.exp(1j * _FREQUENCY * np.arange(nodes[along].max() + 1))[nodes[along]]
            masses, *parts = (np.bincount(nodes[across], own) for own in (sizes, wave.real, wave.imag))
            relative = np.hypot(*parts) / np.maximum(masses, 1e-300)
            found[across, along] = masses @ (relative**2 + _HIDDEN * relative**3)
        for axis in np.flatnonzero(self.layout.unlisted):
            # A jump of J between two nodes costs up to J / 2, and adds 8 J to the sizes of the fourth differences.
            found[axis, axis] = np.abs(np.diff(np.pad(np.bincount(nodes[axis], sizes), 4), 4)).sum() / 16
        return found

    def _tested(self) -> tuple[Floats, Floats]:
        """By point, the functions whose integrals must be accurate, and their size together."""
        functions, weights, leverage = [np.ones(len(self.weights))], self.weights, np.ones(len(self.weights))
        with np.errstate(all="ignore"):
            for name, order in zip(self.target.names, self.layout.orders, strict=True):
                z = self.values[name][:, 0] - self.values[name][np.argmax(weights), 0]
                z -= weights @ z
                z /= (weights @ np.abs(z) ** order) ** (1 / max(order, 1))
                functions += [z, (z * z - 1) / 2][: int(order)]
                leverage += np.nan_to_num(np.hypot(2, z) ** order - 2**order) / max(order, 1)  # Smooth, unlike |z|.
        return np.nan_to_num(np.array(functions)), leverage

    @property
    def rough_axes(self) -> Booleans:
        """Those whose own check fails, or else those of the worst joint check."""
        bits, errors = 1 << np.arange(self.size), self._errors[:-1]
        own = errors[bits - 1] > max(self.goal, errors.max() / 30)
        return np.asarray((own if own.any() else (np.argmax(errors) + 1) & bits > 0) & (errors.max() > self.goal))

    def halved(self, axes: Booleans, deeper: float = 0.0, most: int = MAX_NODES) -> Grid | None:
        """With half the step on some axes, and reaching further if the fringe holds too much; None if too large."""
        if (axes & (np.array(self.lattice.logs.shape) > _LONGEST_AXIS)).any() or self.lattice.depth > _DEEPEST:
            return None
        deeper = max(deeper, 6.0 * (self._errors[-1] > self.goal / 4 or not axes.any()))
        worth = int((MAX_WORK if self.error > _WORST_ERROR / 10 else MAX_WORK / 10) / self.target.cost)
        most = min(most, _most_nodes(self.target))
        if np.count_nonzero(self.lattice.matters) * 2 ** axes.sum() > min(worth, most):
            return None
        try:
            return Grid(self.layout, self.lattice.refined(axes, self.lattice.depth + deeper, most))
        except Exhausted:
            return None

    def rotated(self, first: int, cuts: Cuts | None = None) -> Grid:
        """The same posterior, with its axes in a cycle that starts at this one.

        It has this grid's budget, unless bounds move, which leaves no other way to a marginal.
        """
        order, old = np.roll(np.arange(self.size), -first), self.target
        target = LogDensity(old.collapsed, order=[old.names[k] for k in order], others=old.others)
        (u, logs, basis, settled), moved = self.modes, target.coupled or old.coupled
        modes = None if moved else Modes(u[:, order], logs, basis[:, order], settled)
        return integrate(target, self.layout.budgeted and not moved, modes, {**self.layout.cuts, **(cuts or {})})
