"""The density of each row given all the others, where it can be taken out of the sums of an exact step."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from priorly.algebra.expression import ZERO, Expr, evaluate, head, substitute
from priorly.elimination.collapse import Collapsed
from priorly.elimination.conjugate.kernel import Power
from priorly.elimination.conjugate.recognition import Coefficients
from priorly.elimination.conjugate.update import Update
from priorly.elimination.gaussian.block import GaussianBlock
from priorly.elimination.gaussian.conditional import GaussianLaw
from priorly.model.cells import CellValues, Values
from priorly.model.graph import Factor, Unknown, names_in
from priorly.model.laws import X
from priorly.numerics.arrays import Floats
from priorly.tables.symbols import Column

Predictor = Callable[[CellValues, Values], Floats]
"""The log density of each row given the others, by point and row."""


def likelihood(factor: Factor, cells: CellValues, values: Values) -> Floats:
    return cells.evaluate(factor.log_density, values)


def predictor_of(collapsed: Collapsed, factor: Factor) -> Predictor | None:
    """If at most one step holds the factor's unknowns, and a row can be taken out of it."""
    steps = [step for step in collapsed.steps if set(step.names) & set(factor.unknowns)]
    if names_in(factor.law.bounds()):
        return None  # A row may set a bound on the unknowns, which would go with it.
    if not steps:
        return partial(likelihood, factor)
    step, *others = steps
    update = step.scale if isinstance(step, GaussianBlock) else step
    if others or not (update is None or (isinstance(update, Update) and update.is_plain)):
        return None
    if isinstance(step, Update):
        return partial(_from_kernel, step, factor)
    squares = [square for square in getattr(step, "squares", ()) if square.factor is factor]
    return partial(_from_block, step, factor) if isinstance(step, GaussianBlock) and len(squares) == 1 else None


def _from_kernel(
    step: Update,
    factor: Factor,
    cells: CellValues,
    values: Values,
    log_density: Expr | None = None,
    extra: Coefficients | None = None,
    own_extra: Coefficients | None = None,
) -> Floats:
    """By Bayes' rule at one value t: the row's density, times the posterior without it over that with it.

    `extra` is what another step adds to the kernel, and `own_extra` each row's part in that.
    """
    source, shape = next(child for child in step.children if child.factor is factor), step.components[0].shape
    assert shape is not None
    groups = cells.positions(source.t.index) if source.t.index else np.zeros(1, dtype=np.intp)
    whole = {s: c[:, groups if c.shape[1] > 1 else [0]] for s, c in step.coefficients(values, extra or {}).items()}
    own = {s: cells.evaluate(source.coefficients.get(s, ZERO), values) for s in whole}
    without = {s: c - own[s] - (own_extra or {}).get(s, 0.0) for s, c in whole.items()}
    (law, t), by_row = shape.whole(whole), Unknown(" t", place := Column(" place"))
    expr = substitute(factor.log_density if log_density is None else log_density, {source.t: by_row})
    size = len(next(iter(cells.keys.values())))
    at = CellValues({**cells.keys, place: np.arange(size, dtype=float)})
    logs = at.evaluate(expr, {**values, by_row.name: np.broadcast_to(t, (len(t), size))})
    logs = logs + sum(c * evaluate(s.of(X), {X: t}) for s, c in (own_extra or {}).items())
    improper = np.logical_or(
        *shape.diverges({s: c * (np.abs(c) > 1e-12 * np.abs(whole[s])) for s, c in without.items()})
    )
    return np.where(improper, np.nan, logs + shape.whole(without)[0].log_density(t) - law.log_density(t))


def _from_block(step: GaussianBlock, factor: Factor, cells: CellValues, values: Values) -> Floats:
    """From each row's residual and leverage."""
    square = next(square for square in step.squares if square.factor is factor)
    solution, kernel = step.solve_given(values)
    at = {**values, **({step.scale.name: np.ones((1, 1))} if step.scale else {})}
    form = [
        (u.name, cells.positions(u.index) if u.index else np.zeros(1, dtype=np.intp), cells.evaluate(slope, at))
        for u, slope in square.slopes.items()
    ]
    mean, loadings = GaussianLaw(step.linear, step.design, step.parameters, solution.heads, None).moments(form)
    precision = cells.evaluate(square.precision, at)
    spare = 1 - precision * sum(np.square(array).sum(axis=1).T for array in loadings.values())
    spare = np.where(spare > 1e-10, spare, np.nan)
    misfit = -precision * np.square(mean + cells.evaluate(square.intercept, at)) / spare / 2
    rest = substitute(factor.log_density, lambda node: ZERO if head(node) == "square" else None)
    if step.scale is None:
        return np.asarray(cells.evaluate(rest, values) + misfit + np.log(spare) / 2)
    return (
        _from_kernel(step.scale, factor, cells, values, rest, kernel, {Power(step.power): misfit}) + np.log(spare) / 2
    )
