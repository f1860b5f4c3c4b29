"""How well each observation is predicted from all the others.

What was integrated out of the posterior is integrated out here too, by taking the row out of the sums. Over discrete
unknowns the result is then an exact sum, and over continuous ones a Pareto-smoothed average.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from priorly.analyses.rows import AT_ONCE, by_draw, cells_at, rows_of, some_of
from priorly.elimination.step import Predictor
from priorly.errors import ImproperError
from priorly.inference.points import SAMPLERS, Part
from priorly.model.cells import Values
from priorly.model.graph import Factor
from priorly.model.rewrites import Aliases
from priorly.numerics.arrays import Booleans, Floats, Integers
from priorly.numerics.elementwise import quiet
from priorly.numerics.logarithms import log_sum
from priorly.numerics.pareto import MAX_K, smoothed_weights
from priorly.posterior.posterior import Posterior, solve
from priorly.tables.rows import HeldRows

_SOME_VARIANCE, _MOST_VARIANCE = 0.1, 0.4
"""Of a row's log density over the draws. A row that alone informs an unknown has 0.5, and its k can look fine."""
MOST_ROWS = 20_000
_MOST_REFITS, _MOST_INTEGRATED, _MOST_REFITTED_CELLS = 300, 30, 2_000_000
_CELLS = 500_000
_LEAST_DRAWS, _MOST_DRAWS = 400, 4_000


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
    positions, times, logs = np.hstack([(own.positions, own.times, own.logs) for own in scores])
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
    """By the most exact way that is affordable."""
    predictor, exact = part.collapsed.leave_one_out(factor), part.method == "exact"
    chosen, times = np.arange(len(rows.positions)), rows.times().astype(float)
    if len(chosen) > MOST_ROWS and not (predictor and len(part.points) == 1):
        chosen, counts = np.unique(some_of(rows, MOST_ROWS), return_counts=True)
        times = counts * rows.count / MOST_ROWS
    left_out, shapes = _LeftOut(posterior, part, factor, rows), np.full(len(chosen), -np.inf)
    if exact and predictor:
        logs = left_out.summed(predictor, chosen)
    elif exact and len(np.unique(rows.cells(factor.data).cell[chosen])) <= _MOST_REFITS:
        logs = left_out.refitted(chosen)
    else:
        logs, shapes, variances = left_out.smoothed(predictor, chosen)
        if (again := _worth_refitting(part, shapes, variances)).any():
            logs[again], shapes[again] = left_out.refitted(chosen[again]), 0
    return Scores(factor.name, rows.positions[chosen], times, logs, shapes)


def _worth_refitting(part: Part, shapes: Floats, variances: Floats) -> Booleans:
    """The rows with some influence; if those are too many, the ones with too much; or else none."""
    affordable = min(_MOST_REFITTED_CELLS / len(part.points) / part.collapsed.cells, _MOST_INTEGRATED)
    for again in ((shapes > MAX_K) | (variances > _SOME_VARIANCE), shapes > MAX_K):
        if again.sum() <= affordable and part.method not in SAMPLERS:
            return again
    return np.zeros(len(shapes), dtype=bool)


class _LeftOut(NamedTuple):
    """Three ways to the log predictive density of some chosen rows."""

    posterior: Posterior
    part: Part
    factor: Factor
    rows: HeldRows

    def summed(self, predictor: Predictor, chosen: Integers) -> Floats:
        """As a harmonic mean over all the points."""
        points = self.part.points
        blocks = self._densities(predictor, chosen, points.values, len(points))
        return np.concatenate([-log_sum(np.log(points.weights) - given, axis=1) for given in blocks])

    def smoothed(self, predictor: Predictor | None, chosen: Integers) -> Floats:
        """The same over draws, with Pareto-smoothed weights; then their shapes, and the variances of the logs."""
        count = int(np.clip(_CELLS / len(chosen), _LEAST_DRAWS, _MOST_DRAWS))
        alone = Posterior(self.posterior.model, [self.part], [], Aliases(), 0, False)
        values = (self.part.points if predictor else alone).draw(count, np.random.default_rng(self.posterior.seed))
        found = []
        for given in self._densities(
            predictor or (lambda cells, at: cells.evaluate(self.factor.log_density, at)), chosen, values, count
        ):
            (weights, shapes), variances = smoothed_weights(-given), given.var(axis=1)
            shapes = np.where(variances < _MOST_VARIANCE, shapes, np.inf)
            found.append([log_sum(np.log(weights) + given, axis=1), shapes, variances])
        return np.hstack(found)

    def _densities(self, predictor: Predictor, chosen: Integers, values: Values, count: int) -> Iterator[Floats]:
        """By row and point, a block of rows at a time."""
        width = max(AT_ONCE // count, 1)
        for some in np.split(chosen, range(width, len(chosen), width)):
            density = partial(predictor, cells_at(self.factor, some))
            yield by_draw(
                density,
                values,
                (count, len(some)),
                sum(step.conditional_cells for step in self.part.collapsed.steps) + width,
            ).T

    def refitted(self, chosen: Integers) -> Floats:
        """As ratios of evidences, with one fit for each distinct row."""
        kinds = self.rows.cells(self.factor.data).cell[chosen]
        _, firsts, which = np.unique(kinds, return_index=True, return_inverse=True)
        evidences = np.array([self._log_evidence(self.rows.without_one(at)) for at in chosen[firsts]])
        return np.asarray(self.part.log_evidence - evidences[which])

    def _log_evidence(self, rows: HeldRows) -> float:
        """With these rows in place of the factor's; NaN if the posterior is then improper."""
        factors, parameters = self.part.collapsed.source
        own = next(own for own in factors if own.rows is self.rows and own.targets == self.factor.targets)
        changed = (other._replace(rows=rows) if other is own else other for other in factors)
        kept = tuple(other for other in changed if other.rows is not rows or rows.count)
        try:
            rest = solve(self.posterior.model._replace(factors=kept, parameters=parameters))
        except ImproperError:
            return math.nan
        return sum(part.log_evidence for part in rest.parts) if all(f.law.proper for f in rest.unseen) else math.nan
