"""The trapezoid rule on a lattice that spreads from a few seeds to wherever the integrand matters."""

import copy
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from priorly.numerics.arrays import Booleans, Floats, Integers

Integrand: TypeAlias = Callable[[Sequence[Floats], Integers], tuple[Floats, Floats]]
"""Given the axes and some nodes' positions on them: the log integrand, and the log of how much each node matters."""

_MOST_CELLS, _USUAL_WAVES = 60_000_000, 12


class Exhausted(Exception):
    """The lattice would need more nodes than it may have."""


class Lattice:
    """Nodes at whole multiples of `steps`, within a box. Only those beside a node that matters are evaluated."""

    def __init__(
        self, integrand: Integrand, steps: Floats, seeds: Floats, depth: float, most: int, reach: int, sweeps: float
    ) -> None:
        """Nodes matter down to `depth` below the top. Each wave of evaluation reaches `reach` nodes further.

        A wave sweeps the whole box, however few nodes a thin ridge gains. With refinements, `sweeps` cells in all.
        """
        self._sweeps = sweeps
        self._integrand, self.steps, self.depth, self._most, self._reach = integrand, steps, depth, most, reach
        centres = np.round(seeds / steps).astype(np.intp)
        radius = np.sqrt(depth) + 1 + (reach - 1) * float(steps.min())
        half = np.ceil((radius + 2) / steps).astype(np.intp)
        self.first: Integers = centres.min(axis=0) - half
        self._allocate(tuple(centres.max(axis=0) + half + 1 - self.first))
        near = np.zeros(self.logs.shape, dtype=bool)
        for seed in seeds:
            near |= sum(np.square(t - centre) for t, centre in zip(np.ix_(*self.axes), seed, strict=True)) <= radius**2
        self._evaluate(near)
        self._spread()

    def _allocate(self, shape: tuple[int, ...]) -> None:
        if np.prod(shape, dtype=float) > _MOST_CELLS:
            raise Exhausted
        self.logs: Floats = np.full(shape, np.nan)
        """NaN where not evaluated."""
        self.scores: Floats = np.full(shape, -np.inf)

    @property
    def axes(self) -> list[Floats]:
        return [
            step * (first + np.arange(size))
            for step, first, size in zip(self.steps, self.first, self.logs.shape, strict=True)
        ]

    @property
    def matters(self) -> Booleans:
        return np.asarray(self.scores > self.scores.max() - self.depth)

    def _evaluate(self, chosen: Booleans) -> None:
        nodes = np.nonzero(chosen)
        if len(nodes[0]) + np.count_nonzero(~np.isnan(self.logs)) > self._most:
            raise Exhausted
        self.logs[nodes], self.scores[nodes] = self._integrand(self.axes, np.array(nodes))

    def _move_to(self, first: Integers, shape: Integers, strides: Integers) -> None:
        logs, scores = self.logs, self.scores
        self._allocate(tuple(shape))
        starts = self.first * strides - first
        within = tuple(slice(a, a + (n - 1) * k + 1, k) for a, n, k in zip(starts, logs.shape, strides, strict=True))
        self.logs[within], self.scores[within], self.first = logs, scores, first

    def _spread(self) -> None:
        size = self.logs.ndim
        for wave in range(10_000):
            self._sweeps -= self.logs.size
            if self._sweeps < 0:
                break
            shape, touches = np.array(self.logs.shape), _touches(matters := self.matters)
            if not touches.any() and not (_widened(matters, 1) & np.isnan(self.logs)).any():
                return
            if touches.any():
                margins = touches * np.maximum(shape // 4, 4)
                self._move_to(self.first - margins[0], shape + margins.sum(axis=0), np.ones(size, dtype=np.intp))
            self._evaluate(
                _widened(self.matters, self._reach + wave // (1 if size == 1 else 3 * size)) & np.isnan(self.logs)
            )
        raise Exhausted

    def refined(self, axes: Booleans, depth: float, most: int) -> "Lattice":
        """With half the step on some axes, and reaching down to a new depth, unless that needs over `most` nodes."""
        if _USUAL_WAVES * self.logs.size * 2 ** axes.sum() > self._sweeps:
            raise Exhausted
        finer, strides = copy.copy(self), 1 + axes.astype(np.intp)
        finer.steps, finer.depth, finer._most = self.steps / strides, depth, most
        finer._move_to(self.first * strides, (np.array(self.logs.shape) - 1) * strides + 1, strides)
        finer._spread()
        return finer

    def parities(self, nodes: Integers) -> Floats:
        """By non-empty set of axes (as bits) and node, 1 or -1.

        Keeping the nodes of one sign gives a rule with half as many, so a sum weighted by the signs is its error.
        """
        odd = (nodes + self.first[:, None]) % 2
        sets = np.arange(1, 2 ** len(odd))[:, None] >> np.arange(len(odd)) & 1
        return np.asarray(1.0 - 2 * (sets @ odd % 2))


def _touches(mask: Booleans) -> Booleans:
    """By side and axis, whether the mask reaches the wall of its box."""
    return np.array([[mask.take(side, axis).any() for axis in range(mask.ndim)] for side in (0, -1)])


def _widened(mask: Booleans, reach: int) -> Booleans:
    wide = mask.copy()
    for axis in range(mask.ndim):
        view, done = np.moveaxis(wide, axis, 0), 0
        while step := min(done + 1, reach - done):
            view[step:] |= view[:-step].copy("K")
            view[:-step] |= view[step:].copy("K")
            done += step
    return wide
