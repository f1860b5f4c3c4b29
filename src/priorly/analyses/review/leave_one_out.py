"""How well each observation is predicted from all the others: 1 / p(y_i | y_-i) = E[1 / p(y_i | y_-i, θ)].

θ is what stays of the unknowns. What was integrated out of the posterior is integrated out here too, by taking the row
out of the sums. Over discrete θ the mean is then an exact sum, and over continuous θ a Pareto-smoothed average
(Vehtari, Gelman and Gabry 2017). A row that weighs too much for that has its group integrated out, gets draws of its
own, or is fitted again.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special

from priorly.analyses.draws import work_of_conditionals
from priorly.analyses.rows import AT_ONCE, by_draw, cells_at, rows_of, some_of
from priorly.elimination.step import Declined, Predictor
from priorly.errors import ImproperError, MethodError
from priorly.inference.groups import GroupIntegral, integrable_groups
from priorly.inference.log_density import LogDensity
from priorly.inference.points import SAMPLERS, Part
from priorly.inference.proposal import Proposal
from priorly.model.cells import Values
from priorly.model.equations import systems_in
from priorly.model.graph import Factor, names_in
from priorly.model.rewrites import Aliases
from priorly.numerics.arrays import Booleans, Floats, Integers
from priorly.numerics.elementwise import quiet
from priorly.numerics.logarithms import log_sum
from priorly.numerics.pareto import MAX_K, smoothed_weights
from priorly.posterior.posterior import Posterior, solve
from priorly.progress import stage
from priorly.tables.rows import HeldRows

MOST_ROWS = 20_000
_SOME_VARIANCE, _MUCH_VARIANCE = 0.1, 0.4
"""Of a row's log density over the draws. A row that alone informs an unknown has 0.5, and its k can look fine."""
_SAFE_K = 0.5
"""Below this the weights have a variance. From `_MOST_DRAWS`, such a row's k of about 1 is seldom mistaken for it."""
_LEAST_DRAWS, _MOST_DRAWS = 400, 4_000
_DENSITIES, _DOUBTFUL_DENSITIES = 500_000, 10_000_000
"""Rows times draws: at first, and for a second look at the doubtful rows."""
_MOST_EXACT_REFITS, _MOST_REFITS, _MOST_SLOW_REFITS = 300, 30, 4
_MOST_REDRAWN, _REDRAWS, _ROUNDS, _LEAST_ESS = 100, 2_000, 5, 400
"""Rows that get draws of their own; the draws of a round; and the ESS that gives a row's score to about 0.04."""
_QUICK_WORK, _USUAL_WORK, _MOST_WORK = 2e6, 1e8, 1e9
"""Numbers to compute: for rows that would only gain digits, for a first look, and for rows that would have no score."""


class Scores(NamedTuple):
    """Of some rows of one statement."""

    name: str
    positions: Integers
    times: Floats
    """How many rows each stands for."""
    logs: Floats
    doubtful: int
    exact: bool


class Loo(NamedTuple):
    value: float
    """The sum of the log predictive densities."""
    standard_error: float
    """From which rows happened to be observed."""
    method: str
    doubtful: int
    """How many rows had too much influence to be left out by reweighting alone."""
    scores: Sequence[Scores]
    ahead_in: str = ""
    """The column of times, if only earlier rows predict. Each of the scores is then a mean over a stretch of time."""

    @classmethod
    def of(cls, scores: Sequence[Scores], method: str, ahead_in: str = "") -> Loo:
        total = _total(*_in_order(scores), bool(ahead_in))
        return cls(*total, method, sum(own.doubtful for own in scores), scores, ahead_in)

    def minus(self, other: Loo) -> tuple[float, float]:
        """The difference from another model of the same rows, and its standard error."""
        (ours, times), (theirs, _) = _in_order(self.scores), _in_order(other.scores)
        if len(ours) != len(theirs):
            return self.value - other.value, math.nan
        return _total(ours - theirs, times, bool(self.ahead_in))


def _in_order(scores: Sequence[Scores]) -> tuple[Floats, Floats]:
    names = np.concatenate([[own.name.casefold()] * len(own.logs) for own in scores])
    positions, times, logs = np.hstack([(own.positions, own.times, own.logs) for own in scores])
    order = np.lexsort([positions, names])
    return logs[order], times[order]


@quiet
def _total(logs: Floats, times: Floats, in_stretches: bool) -> tuple[float, float]:
    total, count = float(logs @ times), times.sum()
    if in_stretches:  # By batch means, which allow for neighbours that are alike.
        squares = np.square((logs - total / count) * times).sum()
        return total, float(np.sqrt(squares * len(logs) / (len(logs) - 1))) if len(logs) > 1 else math.nan
    return total, float(np.sqrt(np.square(logs - total / count) @ times * count / (count - 1)))


def seen_by_prior(posterior: Posterior) -> str | None:
    if fitted := [name for part in posterior.parts for name, _, _ in part.estimates]:
        return f"The prior has seen every row, through {fitted[0]}. Give that a prior in place of Estimated()."
    return None


def leave_one_out(posterior: Posterior) -> Loo | str:
    """The scores, or why there are none."""
    if reason := seen_by_prior(posterior):
        return reason
    scores: list[Scores] = []
    for part in posterior.parts:
        for factor in (factor for factor in part.collapsed.factors if factor.observed):
            if isinstance(rows := rows_of(factor), str):
                return rows
            try:
                scores.append(_score(_LeftOut(posterior, part, factor, rows)))
            except Declined as refusal:
                return str(refusal)
    if any(np.isnan(own.logs).any() for own in scores):
        return "Without one of the rows the posterior would be improper, so that row has no prediction."
    method = "exact" if all(own.exact for own in scores) and posterior.method == "exact" else "Pareto-smoothed"
    method += ", from a sample of rows" * any((own.times % 1).any() for own in scores)
    return Loo.of(scores, method)


@quiet
def _score(left_out: _LeftOut) -> Scores:
    """By the most exact way that is affordable."""
    _, part, factor, rows = left_out
    predictor = part.collapsed.leave_one_out(factor)
    chosen, times = np.arange(len(rows.positions)), rows.times().astype(float)
    if len(chosen) > MOST_ROWS and not (predictor and len(part.points) == 1):
        chosen, counts = np.unique(some_of(rows, MOST_ROWS), return_counts=True)
        times = counts * rows.count / MOST_ROWS
    scores = partial(Scores, factor.name, rows.positions[chosen], times)
    if part.method == "exact" and predictor:
        return scores(left_out.summed(predictor, chosen), 0, True)
    if part.method == "exact" and left_out.distinct(chosen) <= _MOST_EXACT_REFITS:
        return scores(left_out.refitted(chosen), 0, True)
    count = _draws(min(_DENSITIES / len(chosen), _USUAL_WORK / work_of_conditionals(part)))
    found = left_out.smoothed(predictor, chosen, count)
    if (doubtful := found.doubtful).any():
        # Over hundreds of rows even the slight flattery of the influential ones adds up.
        is_integrated = found.amend(found.influential, left_out.integrated(chosen[found.influential], _USUAL_WORK))
        if (again := found.doubtful).any():
            is_integrated |= found.amend(again, left_out.integrated(chosen[again], _MOST_WORK))
        if not is_integrated and (more := _draws(_DOUBTFUL_DENSITIES / again.sum())) > count:
            found.amend(again, left_out.smoothed(predictor, chosen[again], more))
    if predictor and _MOST_SLOW_REFITS < left_out.distinct(chosen[unsafe := found.unsafe]) <= _MOST_REDRAWN:
        logs = left_out.redrawn(predictor, chosen[unsafe])
        settled = np.flatnonzero(unsafe)[~np.isnan(logs)]
        found.logs[settled], found.variances[settled], found.unsafe[settled] = logs[~np.isnan(logs)], 0, False
    if (refit := _to_refit(left_out, chosen, found)).any():
        found.logs[refit] = left_out.refitted(chosen[refit])
    return scores(found.logs, int(doubtful.sum()), False)


def _draws(affordable: float) -> int:
    return int(np.clip(affordable, _LEAST_DRAWS, _MOST_DRAWS))


def _to_refit(left_out: _LeftOut, chosen: Integers, found: _Smoothed) -> Booleans:
    """The rows that cannot be reweighted and, if that is quick, those that can but with fewer digits."""
    part = left_out.part
    work = len(part.points) * part.collapsed.cells
    slow = part.method in SAMPLERS[1:] or bool(systems_in(left_out.factor.law.expressions))
    for rows, most in (
        (found.influential, 0 if part.method in SAMPLERS else min(_QUICK_WORK / work, _MOST_REFITS)),
        (found.doubtful, 0 if slow else _MOST_SLOW_REFITS),
        (found.unsafe, _MOST_SLOW_REFITS if slow else np.clip(_MOST_WORK / work, _MOST_SLOW_REFITS, _MOST_REFITS)),
    ):
        if not rows.any() or left_out.distinct(chosen[rows]) <= most:
            return rows
    raise Declined(
        f"{found.unsafe.sum():,} rows of {left_out.factor.name} weigh too much to be left out by reweighting, and are "
        "too many to fit again. Compare the evidences, or hold out some rows and predict them."
    )


class _Smoothed(NamedTuple):
    """By row."""

    logs: Floats
    variances: Floats
    unsafe: Booleans

    @property
    def doubtful(self) -> Booleans:
        return self.unsafe | (self.variances > _MUCH_VARIANCE)

    @property
    def influential(self) -> Booleans:
        return self.unsafe | (self.variances > _SOME_VARIANCE)

    def amend(self, rows: Booleans, better: _Smoothed | None) -> bool:
        """Take any better results for these rows, and say whether there were."""
        for field, own in zip(self, better or (), strict=False):
            field[rows] = own
        return better is not None

    @classmethod
    def of(cls, blocks: Iterable[Floats]) -> _Smoothed:
        """From log densities by row and draw."""
        found = []
        for given in blocks:
            (weights, shapes), variances, count = smoothed_weights(-given), given.var(axis=1), given.shape[1]
            safe = (variances < _MUCH_VARIANCE) & (shapes < min(1 - 1 / math.log10(count), MAX_K))
            safe |= np.isfinite(shapes) & (shapes < _SAFE_K) & (count == _MOST_DRAWS)
            found.append((log_sum(np.log(weights) + given, axis=1), variances, ~safe))
        return cls(*map(np.concatenate, zip(*found, strict=True)))


class _LeftOut(NamedTuple):
    """Five ways to the log predictive density of some chosen rows."""

    posterior: Posterior
    part: Part
    factor: Factor
    rows: HeldRows

    def distinct(self, chosen: Integers) -> int:
        return len(np.unique(self.rows.cells(self.factor.data).cell[chosen]))

    def summed(self, predictor: Predictor, chosen: Integers) -> Floats:
        """As a harmonic mean over all the points."""
        points = self.part.points
        blocks = self._densities(predictor, chosen, points.values, len(points))
        return np.concatenate([-log_sum(np.log(points.weights) - given, axis=1) for given in blocks])

    def smoothed(self, predictor: Predictor | None, chosen: Integers, count: int) -> _Smoothed:
        """The same over draws: of what stays or, without a predictor, of all the unknowns."""
        alone = Posterior(self.posterior.model, [self.part], [], Aliases(), 0, False)
        values = (self.part.points if predictor else alone).draw(count, np.random.default_rng(self.posterior.seed))
        predictor = predictor or (lambda cells, at: cells.evaluate(self.factor.log_density, at))
        return _Smoothed.of(self._densities(predictor, chosen, values, count))

    def integrated(self, chosen: Integers, budget: float) -> _Smoothed | None:
        """Given the other unknowns, as the integral over the row's group with the row, divided by that without it.

        The groups are independent, so one row of each is left out at a time.
        """
        collapsed, factor, name = self.part.collapsed, self.factor, integrable_groups(self.part.collapsed)
        index = next((unknown.index for unknown in factor.symbols if unknown.name == name), None)
        if not (name and index and set(factor.unknowns) <= set(collapsed.staying)) or names_in(factor.law.bounds()):
            return None
        of_rows = np.broadcast_to(cells_at(factor).positions(index), self.rows.positions.shape)
        groups = of_rows[chosen]
        order, turns = np.argsort(groups, kind="stable"), np.empty_like(chosen)
        turns[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
        work = (whole := GroupIntegral(collapsed, name)).evaluations * collapsed.cells
        if _LEAST_DRAWS * (each := work * (turns.max() + 2)) > _MOST_WORK:
            return None
        count = _draws(budget / each)
        values = self.part.points.draw(count, np.random.default_rng(self.posterior.seed))

        def log_integrals(integral: GroupIntegral, wanted: Integers) -> Floats:
            integral.start_from(self.part.points.heaviest)
            return by_draw(
                lambda own: integral.by_group(own, len(own[name]))[:, wanted], values, (count, len(wanted)), work
            ).T

        given = log_integrals(whole, groups)
        for turn in range(turns.max() + 1):
            now = turns == turn
            idle = np.flatnonzero(~np.isin(of_rows, groups[now]))  # The rows of other groups would only take time.
            fewer = collapsed.with_rows(factor, self.rows.without_one(np.union1d(chosen[now], idle)))
            given[now] -= log_integrals(GroupIntegral(fewer, name), groups[now])
        return _Smoothed.of([given])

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

    def _by_evidence(self, chosen: Integers, without: Callable[[Integers], float]) -> Floats:
        """As ratios of evidences, from the logarithm of that without each distinct row."""
        kinds = self.rows.cells(self.factor.data).cell[chosen]
        _, firsts, which = np.unique(kinds, return_index=True, return_inverse=True)
        evidences = np.empty(len(firsts))
        with stage("leaving out each influential row") as progress:
            for at, row in enumerate(chosen[firsts]):
                progress.done, evidences[at] = at / len(firsts), without(row[None])
        return np.asarray(self.part.log_evidence - evidences[which])

    def redrawn(self, predictor: Predictor, chosen: Integers) -> Floats:
        """By importance sampling from a proposal that is moved towards the posterior without the row; or else NaN."""
        collapsed, rng = self.part.collapsed, np.random.default_rng(self.posterior.seed)
        if (
            self.part.method != "importance"
            or integrable_groups(collapsed)
            or (density := LogDensity(collapsed)).counts
        ):
            return np.full(len(chosen), np.nan)
        space, drawn = density.space, self.part.points.draw(_MOST_DRAWS, rng)
        first = space.coordinates(drawn, space.non_centred)
        if not np.isfinite(first).all():  # A draw that is rounded to its bound has no coordinates.
            return np.full(len(chosen), np.nan)
        root = np.asarray(np.linalg.qr((first - first.mean(axis=0)) / _MOST_DRAWS**0.5, mode="r")).T
        start = Proposal(first.mean(axis=0)[None], root[None], np.empty(0, np.intp), np.eye(1, 2))

        def log_evidence(row: Integers) -> float:
            (given,) = next(self._densities(predictor, row, drawn, _MOST_DRAWS))
            proposal, z, logs = start, first, -given
            for _ in range(_ROUNDS):
                proposal = proposal.adapted(z, logs, grow=False)
                z = proposal.transform(rng.random((_REDRAWS, space.size + 2)))
                joint, values = density.evaluate(z, space.non_centred)
                (given,) = next(self._densities(predictor, row, values, _REDRAWS))
                logs = np.where(joint > -np.inf, joint - given - proposal.log_density(z), -np.inf)
                if not np.isfinite(logs.max()):
                    break
                if smoothed_weights(logs)[1] < _SAFE_K and 1 / np.square(special.softmax(logs)).sum() > _LEAST_ESS:
                    return float(log_sum(logs)) - math.log(_REDRAWS)
            return math.nan

        return self._by_evidence(chosen, log_evidence)

    def refitted(self, chosen: Integers) -> Floats:
        return self._by_evidence(chosen, lambda row: self._log_evidence(self.rows.without_one(row)))

    def _log_evidence(self, rows: HeldRows) -> float:
        """With these rows in place of the factor's; NaN if the posterior is then improper."""
        factors, parameters = self.part.collapsed.source
        own = next(own for own in factors if own.rows is self.rows and own.targets == self.factor.targets)
        changed = (other._replace(rows=rows) if other is own else other for other in factors)
        kept = tuple(other for other in changed if other.rows is not rows or rows.count)
        try:
            rest = solve(self.posterior.model._replace(factors=kept, parameters=parameters), seed=self.posterior.seed)
            if math.isnan(self.part.log_evidence - (total := sum(part.log_evidence for part in rest.parts))):
                raise MethodError("Its evidence could not be estimated.")
        except ImproperError:
            return math.nan
        except MethodError as refusal:
            raise Declined(f"A row of {own.name} has to be left out by fitting again. {refusal.message}") from None
        return total if all(factor.law.proper for factor in rest.unseen) else math.nan
