"""Observed rows one by one, which checks, pictures and exports need and a fit does not."""

from collections.abc import Callable

import numpy as np

from priorly.algebra.expression import ONE, Expr
from priorly.model.built_laws import Bounded, Censored, Mixed
from priorly.model.cells import CellValues, Values, take_points
from priorly.model.graph import Factor, is_known
from priorly.model.laws import Law
from priorly.model.likelihood import Likelihood
from priorly.numerics.arrays import Floats, Integers
from priorly.tables.rows import HeldRows

AT_ONCE = 2_000_000


def held(factor: Factor) -> HeldRows | None:
    is_listed = not factor.summarised and not isinstance(factor.law, Likelihood)
    return factor.rows if isinstance(factor.rows, HeldRows) and is_listed else None


def rows_of(factor: Factor) -> HeldRows | str:
    """The rows, or why they cannot be had."""
    if isinstance(factor.law, Likelihood):
        return f"{factor.name} is known only up to a constant, and this needs the distribution of the data."
    if factor.summarised:
        return f"{factor.name} is known only by summaries, and this needs its rows."
    return held(factor) or (
        f"{factor.name} is known only by its sums, and this needs its rows. Fit a sample of them in memory."
    )


def trials(law: Law) -> Expr:
    """Their number in a row, if the law is a Binomial or is built from such, and the number is known; otherwise 1."""
    if isinstance(law, Mixed):
        counts = {trials(own) for own in law.components if own not in law.points}
        return counts.pop() if len(counts) == 1 else ONE
    if isinstance(law, Bounded | Censored):
        return trials(law.base)
    return law.expressions[0] if law.name == "Binomial" and is_known(law.expressions[0]) else ONE


def cells_at(factor: Factor, chosen: Integers | slice = slice(None)) -> CellValues:
    """For expressions in some of the rows, which must be held."""
    assert isinstance(factor.rows, HeldRows)
    return CellValues({datum: factor.rows.evaluate(datum)[chosen] for datum in factor.data})


def by_draw(function: Callable[[Values], Floats], values: Values, shape: tuple[int, int], cost: int) -> Floats:
    """By draw and row, a few draws at a time. Each takes `cost` numbers."""
    result, step = np.empty(shape), max(AT_ONCE // cost, 1)
    for some in (slice(start, start + step) for start in range(0, len(result), step)):
        result[some] = function(take_points(values, some))
    return result


def some_of(rows: HeldRows, most: int) -> Integers:
    """The rows in order, each as often as it occurs; if they are too many, a sample, the same for every model."""
    ends = np.cumsum(rows.times())
    total = int(ends[-1])
    chosen = np.arange(total) if total <= most else np.sort(np.random.default_rng(0).choice(total, most, replace=False))
    return np.searchsorted(ends, chosen, side="right")
