"""The log density of the continuous unknowns that stay, in coordinates u that range over the whole line."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from priorly.algebra.expression import Expr, head, walk
from priorly.algebra.ranges import Range, range_of
from priorly.algebra.separation import affine_form
from priorly.elimination.collapse import Collapsed
from priorly.model.cells import CellValues, Values, keys_of
from priorly.model.graph import Unknown, names_in, ranges_in
from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import clip, floats, quiet, spread
from priorly.numerics.logarithms import log_sum
from priorly.numerics.transforms import Transform

_LARGEST_SHAPE = 1e8
"""Beyond this, differences of log-gamma functions are noise."""


class _Limit(NamedTuple):
    """intercept + slope × unknown >= 0 in each cell, where both are functions of earlier unknowns."""

    cells: CellValues
    intercept: Expr
    slope: Expr


class Target:
    """The discrete unknowns in `others` are summed over.

    An unknown's bounds may depend on those before it, which turns an edge of the support into an end of its axis.
    Past the reach of doubles, the log density goes on in a straight line, as that of a power law does.
    """

    def __init__(
        self,
        collapsed: Collapsed,
        names: Sequence[str],
        others: Values,
        log_density: Callable[[Values], Floats] | None = None,
    ) -> None:
        """A `log_density` in place of the model's is a function to maximise, and gets no Jacobian."""
        self.collapsed, self.names, self.others = collapsed, list(names), others
        self._objective = log_density
        self.combinations = max(map(len, others.values()), default=1)
        self.cost = collapsed.cells * self.combinations
        self.transforms = [Transform(*collapsed.parameters[name].range) for name in names]
        self._moving = [self._limits_on(at) for at in range(len(names))]
        self.coupled = any(self._moving)
        placed = self.place(np.zeros((1, len(names))))[2]
        self.logarithmic = np.array([transform.logarithmic for transform in placed])
        ends = [self._reach(name, transform) for name, transform in zip(names, placed, strict=True)]
        self.lowest, self.highest = np.array(ends).T
        starts = [np.array(collapsed.parameters[name].start) for name in names]
        self.guesses = np.zeros((0, len(names)))
        if all(map(len, starts)):
            self.guesses = np.column_stack(
                [own.unconstrain(start) for own, start in zip(self.transforms, starts, strict=True)]
            )

    def _limits_on(self, at: int) -> list[_Limit]:
        t, earlier, found = Unknown(self.names[at]), {*self.names[: at + 1], *self.collapsed.fixed}, []
        for factor in self.collapsed.factors:
            ranges = ranges_in(self.collapsed.parameters, factor.rows)
            for margin, _ in factor.restrictions:
                form = (
                    affine_form(margin, {t}, ranges)
                    if t in margin.symbols and earlier >= set(names_in([margin]))
                    else None
                )
                if form and t in form[1] and not names_in([form[1][t]]):
                    keys = keys_of([form[0], form[1][t]])
                    found.append(
                        _Limit(CellValues(dict(zip(keys, factor.rows.keys(keys), strict=True))), form[0], form[1][t])
                    )
        return found

    def _reach(self, name: str, transform: Transform) -> Range:
        lowest, highest = (float(np.ravel(limit)[0]) for limit in transform.limits())
        if self._moving[self.names.index(name)] and transform.logarithmic:
            return (-20.0 if transform.below else lowest), (20.0 if transform.above else highest)
        shapes = [
            (node.args[0], piece.factor.rows)
            for piece in [
                *self.collapsed.formulas,
                *(piece for step in self.collapsed.steps for piece in step.delicate),
            ]
            for node in walk(piece.expr)
            if head(node) == "gammaln" and name in names_in([node])
        ]

        def too_far(u: float) -> bool:
            trial = {
                other: float(own.constrain(np.zeros(())))
                for other, own in zip(self.names, self.transforms, strict=True)
            }
            trial[name] = float(transform.constrain(np.asarray(u)))
            parameters = {
                n: p._replace(range=(trial[n], trial[n])) if n in trial else p
                for n, p in self.collapsed.parameters.items()
            }
            return any(
                math.inf > range_of(shape, ranges_in(parameters, rows))[1] > _LARGEST_SHAPE for shape, rows in shapes
            )

        if shapes and transform.logarithmic and not too_far(0.0):
            steps = np.arange(6.0, 60.0, 2.0)
            lowest = max(lowest, next((-u + 2 for u in steps if too_far(-u)), lowest))
            highest = min(highest, next((u - 2 for u in steps if too_far(u)), highest))
        return lowest, highest

    @quiet
    def place(self, u: Floats) -> tuple[dict[str, Floats], Floats, list[Transform]]:
        """The values by name, the log Jacobian, and each unknown's bounds at these points."""
        values: dict[str, Floats] = dict(self.collapsed.fixed)
        log_jacobian, transforms = np.zeros(len(u)), []
        for name, transform, limits, own in zip(self.names, self.transforms, self._moving, u.T, strict=True):
            lower, upper = transform.lower, transform.upper
            for cells, intercept, slope in limits:
                a, b = np.broadcast_arrays(cells.evaluate(intercept, values), cells.evaluate(slope, values))
                edge = clip(np.nan_to_num(-a / b), -1e300, 1e300)
                lower = np.maximum(lower, np.where(b > 0, edge, -np.inf).max(axis=1))
                upper = np.minimum(upper, np.where(b < 0, edge, np.inf).min(axis=1))
            transforms.append(Transform(lower, np.maximum(upper, lower)) if limits else transform)
            values[name] = transforms[-1].constrain(own)[:, None]
            log_jacobian += transforms[-1].log_slope(own)
        return values, log_jacobian, transforms

    def values(self, u: Floats) -> dict[str, Floats]:
        return self.place(clip(u, self.lowest, self.highest))[0]

    def _within_reach(self, u: Floats) -> Floats:
        values, log_jacobian, _ = self.place(u)
        if self._objective:
            return np.broadcast_to(self._objective(values), len(u))[:, None]
        if self.combinations > 1:
            values = {
                name: np.repeat(value, self.combinations, axis=0) if name in self.names else value
                for name, value in values.items()
            }
            values |= {name: np.tile(value, (len(u), 1)) for name, value in self.others.items() if len(value) > 1}
        logs = spread(self.collapsed.log_density({**self.others, **values}), (len(u) * self.combinations,))
        return floats(logs.reshape(len(u), -1) + log_jacobian[:, None])

    @quiet
    def joint(self, u: Floats) -> Floats:
        """By point and combination of the discrete unknowns."""
        inside = clip(u, self.lowest, self.highest)
        rows, axes = (inside != u).nonzero()
        if not rows.size:
            return np.fmax(self._within_reach(u), -np.inf)
        nearer = inside[rows]
        nearer[np.arange(len(rows)), axes] -= np.sign((u - inside)[rows, axes])
        logs = self._within_reach(np.vstack([inside, nearer]))
        result = logs[: len(u)].copy()
        slopes = np.where(self.logarithmic[axes, None], logs[rows] - logs[len(u) :], -np.inf)
        np.add.at(result, rows, slopes * np.abs(u - inside)[rows, axes, None])
        return np.fmax(result, -np.inf)

    def __call__(self, u: Floats) -> Floats:
        logs = self.joint(u)
        return logs[:, 0] if self.combinations == 1 else log_sum(logs, axis=1)
