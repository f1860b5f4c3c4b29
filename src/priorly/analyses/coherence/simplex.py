"""Linear programs solved exactly, since prices that miss coherence by 1e-30 are incoherent, and SciPy's are in doubles.

HiGHS proposes the columns of the optimum. The revised simplex method then pivots on integers, on those columns first,
until no column at all improves. So a tolerance can cost time, but cannot change the answer.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Exact = NDArray[Any]
"""An array of Python's integers and fractions."""
Mask = NDArray[np.bool_]
_SMALL = 500
"""Entries of a program that is solved exactly in less time than it takes to call HiGHS."""


class Optimum(NamedTuple):
    value: Fraction
    point: Exact
    duals: Exact


def exact(values: object) -> Exact:
    array = np.asarray(values, dtype=object if isinstance(values, list) else None)
    return (array.astype(int) if array.dtype == bool else array).astype(object)


def integers(values: Exact) -> tuple[Exact, int]:
    """The numerators over one denominator, on which arithmetic is far quicker than on fractions."""
    scale = math.lcm(*{value.denominator for value in values})
    return np.array([value.numerator * (scale // value.denominator) for value in values], dtype=object), scale


def minimise(cost: Exact, rows: Exact, right: Sequence[int]) -> Optimum | None:
    """The least `cost @ x` with `rows @ x == right` and `x >= 0`, if any x fits.

    The cost must be bounded below, `rows` hold integers, and `right` must not be negative.
    """
    whole, scale = integers(cost)
    height, width = rows.shape
    basis = _Basis(rows, exact(list(right)), _proposal(cost, rows, right) if rows.size > _SMALL else [])
    distance = np.concatenate([exact([0] * width), exact([1] * height)])
    barrier, barred = basis.improve(distance, np.ones(width, dtype=bool))
    if basis.point()[width:].any():
        return None
    duals, reduced = basis.improve(np.concatenate([whole, exact([0] * height)]), barred == 0)
    # Columns that would undo the first phase were kept out. Enough of its duals makes them unprofitable too.
    enough = max([Fraction(0), *(Fraction(-r, b) for r, b in zip(reduced, barred, strict=True) if r < 0)])
    duals = (duals + enough * barrier) / (scale * basis.denominator)
    point = basis.point()[:width]
    return Optimum(Fraction(cost[point != 0] @ point[point != 0]), point, duals)


def _proposal(cost: Exact, rows: Exact, right: Sequence[int]) -> list[int]:
    from scipy.optimize import linprog

    system = np.column_stack([rows, exact(list(right))])
    system = (system / np.maximum(abs(system).max(axis=1, keepdims=True), 1)).astype(float)
    found = linprog(cost.astype(float), A_eq=system[:, :-1], b_eq=system[:, -1], options={"presolve": False})
    return [] if found.x is None else np.flatnonzero(found.x > 0).tolist()


class _Basis:
    """Starts on artificial columns. `table` is the basic values and the inverse, both times the `denominator`."""

    def __init__(self, rows: Exact, right: Exact, pool: list[int]) -> None:
        height, width = rows.shape
        self.rows, self.pool, self.denominator = rows, pool, 1
        self.columns = list(range(width, width + height))
        self.table = np.column_stack([right, exact(np.eye(height, dtype=int))])

    def point(self) -> Exact:
        point = exact([0] * sum(self.rows.shape))
        point[self.columns] = self.table[:, 0] * Fraction(1, self.denominator)
        return point

    def improve(self, cost: Exact, allowed: Mask) -> tuple[Exact, Exact]:
        """Pivots to the optimum. Returns its duals and reduced costs, times the denominator."""
        pool = [column for column in self.pool if allowed[column]]
        while True:
            duals = cost[self.columns] @ self.table[:, 1:]
            reduced = cost[pool] * self.denominator - duals @ self.rows[:, pool]
            if pool and reduced.min() < 0:
                self._enter(pool[reduced.argmin()])
                continue
            reduced = cost[: len(allowed)] * self.denominator - duals[duals != 0] @ self.rows[duals != 0]
            better = np.flatnonzero(allowed & (reduced < 0))
            if not better.size:
                return duals, reduced
            pool += better[np.argsort(reduced[better], kind="stable")[: len(self.columns)]].tolist()

    def _enter(self, column: int) -> None:
        """The row that leaves is the lexicographically least, which rules out cycling."""
        step = self.table[:, 1:] @ self.rows[:, column]
        tied = np.flatnonzero(step > 0).tolist()
        for entries in self.table.T:
            ratios = [Fraction(entries[row], step[row]) for row in tied]
            least = min(ratios)
            tied = [row for row, ratio in zip(tied, ratios, strict=True) if ratio == least]
            if len(tied) == 1:
                break
        (row,) = tied
        table = self.table * step[row] - np.outer(step, self.table[row])
        table[row] = self.table[row] * self.denominator
        common = math.gcd(self.denominator * step[row], *table.flat)
        self.table, self.denominator = table // common, self.denominator * step[row] // common
        self.columns[row] = column
