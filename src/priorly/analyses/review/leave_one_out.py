"""How well each observation is predicted from all the others.

What was integrated out of the posterior is integrated out here too, by taking the row out of the sums. Over discrete
unknowns the result is then an exact sum, and over continuous ones a Pareto-smoothed average.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from priorly.algebra.expression import ZERO, Expr, evaluate, head, substitute
from priorly.analyses.rows import cells_at, rows_of, some_of
from priorly.conjugacy.collapse import Collapsed
from priorly.conjugacy.gaussian import GaussianBlock
from priorly.conjugacy.gaussian_law import GaussianLaw
from priorly.conjugacy.kernel import Power
from priorly.conjugacy.recognition import Coefficients
from priorly.conjugacy.update import Update
from priorly.engines.planner import solve
from priorly.errors import ImproperError
from priorly.model.cells import CellValues, Values, take_points
from priorly.model.graph import Factor, Unknown, names_in
from priorly.model.laws import X
from priorly.model.rewrites import Aliases
from priorly.numerics.arrays import Floats, Integers
from priorly.numerics.elementwise import quiet
from priorly.numerics.logarithms import log_sum
from priorly.numerics.pareto import MAX_K, smoothed_weights
from priorly.posterior.points import SAMPLERS, Part
from priorly.posterior.posterior import Posterior
from priorly.tables.rows import HeldRows
from priorly.tables.symbols import Column

_SOME_VARIANCE, _MOST_VARIANCE = 0.1, 0.4
"""Of a row's log density over the draws. A row that alone informs an unknown has 0.5, and its k can look fine."""
MOST_ROWS = 20_000
_MOST_REFITS, _MOST_INTEGRATED, _MOST_REFITTED_CELLS = 300, 30, 2_000_000
_CELLS, _AT_ONCE = 500_000, 2_000_000
_LEAST_DRAWS, _MOST_DRAWS = 400, 4_000

Predictor = Callable[[CellValues, Values], Floats]
"""The log density of each row given the others, by point and row."""


class Scores(NamedTuple):
    """Of some rows of one statement."""

    name: str
    positions: Integers
    times: Floats
    """How many rows each stands for."""
    logs: Floats
    shapes: Floats
    """The Pareto k of each; -inf where nothing was simulated, and inf where the row has too much influence."""


class Loo(NamedTuple):
    value: float
    """The sum of the log predictive densities."""
    standard_error: float
    """From which rows happened to be observed."""
    method: str
    doubtful: int
    """How many rows have so much influence that their scores may be too high."""
    scores: Sequence[Scores]

    def minus(self, other: Loo) -> tuple[float, float]:
        """The difference from another model of the same rows, and its standard error."""
        (ours, times), (theirs, _) = _in_order(self.scores), _in_order(other.scores)
        return _total(ours - theirs, times) if len(ours) == len(theirs) else (self.value - other.value, math.nan)


def _in_order(scores: Sequence[Scores]) -> tuple[Floats, Floats]:
    names = np.concatenate([[own.name.casefold()] * len(own.logs) for own in scores])
    positions, times, logs = (np.concatenate([own[field] for own in scores]) for field in (1, 2, 3))
    order = np.lexsort([positions, names])
    return logs[order], times[order]


@quiet
def _total(logs: Floats, times: Floats) -> tuple[float, float]:
    total, count = float(logs @ times), times.sum()
    return total, float(np.sqrt(np.square(logs - total / count) @ times * count / (count - 1)))


def leave_one_out(posterior: Posterior) -> Loo | str:
    """The scores, or why there are none."""
    if fitted := [name for part in posterior.parts for name, _, _ in part.estimates]:
        return f"The prior has seen every row, through {fitted[0]}. Give that a prior in place of Estimated()."
    scores: list[Scores] = []
    for part in posterior.parts:
        for factor in (factor for factor in part.collapsed.factors if factor.observed):
            if isinstance(rows := rows_of(factor), str):
                return rows
            scores.append(_score(posterior, part, factor, rows))
    logs, times = _in_order(scores)
    if np.isnan(logs).any():
        return "Without one of the rows the posterior would be improper, so that row has no prediction."
    shapes = np.concatenate([own.shapes for own in scores])
    method = "exact" if np.isneginf(shapes).all() and posterior.method == "exact" else "Pareto-smoothed"
    sampled = any((own.times % 1).any() for own in scores)
    return Loo(*_total(logs, times), method + ", from a sample of rows" * sampled, int((shapes > MAX_K).sum()), scores)


@quiet
def _score(posterior: Posterior, part: Part, factor: Factor, rows: HeldRows) -> Scores:
    chosen, times = np.arange(len(rows.positions)), rows.times().astype(float)
    predictor, exact = _predictor(part.collapsed, factor), part.method == "exact"
    if len(chosen) > MOST_ROWS and not (predictor and len(part.points) == 1):
        chosen, counts = np.unique(some_of(rows, MOST_ROWS), return_counts=True)
        times = counts * rows.count / MOST_ROWS
    result = partial(Scores, factor.name, rows.positions[chosen], times)
    if exact and not predictor and (logs := _refitted(posterior, part, factor, rows, chosen)) is not None:
        return result(logs, np.full(len(chosen), -np.inf))
    summed = exact and predictor is not None
    count = len(part.points) if summed else int(np.clip(_CELLS / len(chosen), _LEAST_DRAWS, _MOST_DRAWS))
    rng = np.random.default_rng(posterior.seed)
    if predictor:
        values = part.points.values if summed else part.points.draw(count, rng)
    else:
        values = Posterior(posterior.model, [part], [], Aliases(), 0, False).draw(count, rng)
        predictor = partial(_likelihood, factor)
    logs, shapes, width = np.zeros(len(chosen)), np.full(len(chosen), -np.inf), max(_AT_ONCE // count, 1)
    variances = np.zeros(len(chosen))
    for own in (slice(start, start + width) for start in range(0, len(chosen), width)):
        cells, step = cells_at(factor, chosen[own]), max(_AT_ONCE // (part.collapsed.cells + width), 1)
        parts = [
            np.broadcast_to(
                predictor(cells, take_points(values, slice(at, at + step))), (min(step, count - at), len(logs[own]))
            )
            for at in range(0, count, step)
        ]
        given = np.concatenate(parts).T
        if summed:
            logs[own] = -log_sum(np.log(part.points.weights) - given, axis=1)
        else:
            weights, shapes[own] = smoothed_weights(-given)
            logs[own] = log_sum(np.log(weights) + given, axis=1)
            variances[own] = given.var(axis=1)
    shapes[~(variances < _MOST_VARIANCE)] = np.inf
    affordable = min(_MOST_REFITTED_CELLS / len(part.points) / part.collapsed.cells, _MOST_INTEGRATED)
    for again in ((shapes > MAX_K) | (variances > _SOME_VARIANCE), shapes > MAX_K):
        if 0 < again.sum() <= affordable and part.method not in SAMPLERS:
            logs[again], shapes[again] = _refitted(posterior, part, factor, rows, chosen[again]), 0
            break
    return result(logs, shapes)


def _likelihood(factor: Factor, cells: CellValues, values: Values) -> Floats:
    return cells.evaluate(factor.log_density, values)


def _predictor(collapsed: Collapsed, factor: Factor) -> Predictor | None:
    """If at most one step holds the factor's unknowns, and a row can be taken out of it."""
    steps = [step for step in collapsed.steps if set(step.names) & set(factor.unknowns)]
    if names_in(factor.law.bounds()):
        return None  # A row may set a bound on the unknowns, which would go with it.
    if not steps:
        return partial(_likelihood, factor)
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


def _refitted(posterior: Posterior, part: Part, factor: Factor, rows: HeldRows, chosen: Integers) -> Floats | None:
    """As ratios of evidences, with one fit for each distinct row; None if those are too many."""
    kinds = rows.cells(factor.data)
    _, firsts, which = np.unique(kinds.cell[chosen], return_index=True, return_inverse=True)
    if len(firsts) > _MOST_REFITS:
        return None
    factors, parameters = part.collapsed.source
    own = next(own for own in factors if own.rows is factor.rows and own.targets == factor.targets)

    def evidence(rows: HeldRows) -> float:
        changed = (other._replace(rows=rows) if other is own else other for other in factors)
        kept = tuple(other for other in changed if other.rows is not rows or rows.count)
        try:
            rest = solve(posterior.model._replace(factors=kept, parameters=parameters))
        except ImproperError:
            return math.nan
        return sum(part.log_evidence for part in rest.parts) if all(f.law.proper for f in rest.unseen) else math.nan

    return np.array([part.log_evidence - evidence(rows.without_one(at)) for at in chosen[firsts]])[which]
