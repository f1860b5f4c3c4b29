"""The law of an expression in one or two variables that has no closed form."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from priorly.algebra.calculus import is_stepwise, kinks
from priorly.algebra.expression import ONE, ZERO, Expr, Number, Symbol, call, head, walk
from priorly.algebra.operations import TESTS
from priorly.algebra.ranges import range_of
from priorly.algebra.separation import affine_form
from priorly.distributions.base import Indexed
from priorly.distributions.regions import packed
from priorly.distributions.turning_points import scan_turning_points
from priorly.model.chain import Chain, Fixed
from priorly.numerics.arrays import Booleans, Floats, Integers
from priorly.numerics.elementwise import floats, quiet
from priorly.questions import work
from priorly.questions.integrals.cases import Cases
from priorly.questions.integrals.existence import Growth, growth
from priorly.questions.integrals.expectation import Task, expect
from priorly.questions.integrals.stretching import stretched
from priorly.questions.moments import Moments, Numerical, unit_near

_AT, _UNIT = Symbol("at"), Symbol("unit")
_PILOT_DRAWS, _FEWEST_DRAWS = 2_000, 16
_CENTRING_DRAWS = 3
"""Their median is near enough to the mean for a variance about it to keep its digits."""
_UNSETTLED = 1e-3
"""An integral with this relative error may well diverge, so its moment is left unsettled."""


class Integrated(Numerical, Indexed):
    """Each probability, density and moment is an integral of its own."""

    def __init__(self, expr: Expr, chain: Chain, shape: tuple[int, ...], tolerance: float) -> None:
        self._as_asked, self._found = (expr, chain), dict[int, Moments]()
        self._whole = self
        """Rearranged copies share what this one has computed."""
        lower, upper = range_of(expr, chain.ranges)
        self._ends = floats(lower), floats(upper)
        expr, chain = stretched(expr, chain)
        self.expr, self.chain, self._shape, self.cdf_tolerance = expr, chain, shape, tolerance
        self.variables = chain.ancestry([expr])
        if all(isinstance(chain.variables[variable], Fixed) for variable in self.variables):
            # The innermost variable is the one that is solved for, so it should be continuous, and enter linearly.
            linear = {v: affine_form(expr, {v}, chain.ranges) is not None for v in self.variables}
            self.variables.sort(key=lambda variable: (not chain.variables[variable].discrete, linear[variable]))
        self.discrete = is_whole(expr, chain)
        outer, inner = (chain.variables[variable] for variable in (self.variables[0], self.variables[-1]))
        jumps = inner.discrete and not outer.discrete and self.variables[0] in expr.symbols
        last, nodes = self.variables[-1], work.NODES ** (len(self.variables) - 1)
        self.cost = nodes * work.integral(expr, last, chain.ranges, True, True) * (work.JUMPS if jumps else 1)
        # Tail areas and moments stand in for the inner integral of a step function or a linear one.
        has_formula = is_stepwise(expr, last) or affine_form(expr, {last}, chain.ranges) is not None
        self.moment_cost = nodes * work.integral(expr, last, chain.ranges, False, has_formula)
        self._point_at(np.arange(int(np.prod(shape))).reshape(shape))

    def _cases(self, origin: Integers) -> Cases:
        return Cases(self.chain, self._shape, origin.ravel(), {})

    def integral(self, task: Task, x: ArrayLike = 0.0) -> tuple[Floats, Floats]:
        """The first result of a task, and its error, with the symbol `at` set to x."""
        origin, at = np.broadcast_arrays(self._rows, np.asarray(x, dtype=float))
        values, errors = np.full(at.shape, np.nan), np.full(at.shape, np.nan)
        if (known := ~np.isnan(at)).any():
            cases = self._cases(origin[known]).given(_AT, at[known])
            values[known], errors[known] = (a[:, 0] for a in expect(task, self.variables, cases, self.cdf_tolerance))
        return values, errors

    def _log_probability(self, test: str, x: ArrayLike) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(np.clip(self.integral(Task(call(test, self.expr, _AT)), x)[0], 0, 1))

    def log_tail(self, x: Floats, upper: bool) -> Floats:
        return self._log_probability(">" if upper else "<=", x)

    def log_density(self, x: ArrayLike) -> Floats:
        if self.discrete:
            return self._log_probability("==", x)
        inner = self.variables[-1]
        solvable = not self.chain.variables[inner].discrete and (
            len(self.variables) == 1 or self._moves_with(inner, self.expr)
        )
        x = np.asarray(x, dtype=float)
        with np.errstate(all="ignore"):
            if solvable and inner in self.expr.symbols:
                return self._solved_log_density(x)
            step = np.minimum(1e-3 * self._whole._spread[self._rows], np.minimum(x - self.lower, self.upper - x) / 4)
            near, far = (self.cdf(x + k * step) - self.cdf(x - k * step) for k in (1, 2))
            return np.log(np.where(step > 0, np.maximum(8 * near - far, 0) / (12 * step), 0.0))

    def _moves_with(self, variable: Symbol, expr: Expr) -> bool:
        """Whether the expression is flat in the variable only where it is constant altogether."""
        if not kinks(expr, variable):
            return variable in expr.symbols or self.chain.is_constant(expr)
        if head(expr) in ("min", "max", "where"):
            return all(self._moves_with(variable, branch) for branch in expr.args[-2:])
        inside = [arg for arg in expr.args if variable in arg.symbols]
        others_vary = any(variable not in arg.symbols and not self.chain.is_constant(arg) for arg in expr.args)
        flat = any(head(node) in ("min", "max", "where", *TESTS) for node in walk(expr))
        return len(inside) == 1 and not (flat and others_vary) and self._moves_with(variable, inside[0])

    def _solved_log_density(self, x: Floats) -> Floats:
        """At an end of the range it is the limit from within, which is infinite if two points near the end differ."""
        task, inward = Task(self.expr - _AT, 0), 1.0 * (x == self.lower) - (x == self.upper)
        x, inward = np.where(np.isinf(x), np.nan, x), np.where(np.isinf(x), np.nan, inward)
        nudge = inward * np.maximum(
            1e-12 * np.nan_to_num(self._whole._spread[self._rows], posinf=1.0), 1e-14 * np.abs(x)
        )
        nudge = np.where(inward == 0, 0.0, nudge)
        near, far = np.log(self.integral(task, np.stack([x + nudge, np.where(nudge, x + 100 * nudge, np.nan)]))[0])
        return np.where(np.isnan(inward), -np.inf, np.where(np.abs(near - far) > 0.01, (near - far) * np.inf, near))

    def atoms(self) -> tuple[Floats, Floats]:
        values, probabilities = self._whole._atoms
        return values[self._rows], probabilities[self._rows]

    @cached_property
    def _atoms(self) -> tuple[Floats, Floats]:
        """The values that recur among pilot draws or are spelt in a branch, with their probabilities."""
        everything = self.map(lambda _: np.arange(int(np.prod(self._shape))))
        flat = any(kinks(self.expr, variable) for variable in self.variables) or any(
            law.discrete or everything._cases(everything._rows[:1]).law(variable).atoms()[0].size
            for variable, law in ((v, self.chain.variables[v]) for v in self.variables)
            if isinstance(law, Fixed)
        )
        if self.discrete or not flat:
            return np.empty((*everything.batch, 0)), np.empty((*everything.batch, 0))
        recurring = np.where(self._whole._pilot[:, 1:] == self._whole._pilot[:, :-1], self._whole._pilot[:, 1:], np.nan)
        spelt = [
            a.value
            for n in walk(self.expr)
            if head(n) in ("min", "max", "where")
            for a in n.args
            if isinstance(a, Number)
        ]
        values = packed(np.hstack([recurring, np.broadcast_to(spelt, (len(recurring), len(spelt)))]))
        return np.nan_to_num(values), np.nan_to_num(np.exp(everything._log_probability("==", values.T))).T

    @cached_property
    def _pilot(self) -> Floats:
        """A few sorted draws of each law. They only say where to look, so the answers do not depend on them."""
        return self._sorted_draws(max(min(_PILOT_DRAWS, 200_000 // int(np.prod(self._shape))), _FEWEST_DRAWS))

    def _sorted_draws(self, count: int) -> Floats:
        (draws,) = self.chain.draw([self.expr], (count, *self._shape), np.random.default_rng(0))
        return np.sort(draws.reshape(count, -1).T, axis=1)

    @cached_property
    def _spread(self) -> Floats:
        count = self._whole._pilot.shape[1]
        return self._whole._pilot[:, -1 - count // 10] - self._whole._pilot[:, count // 10]

    def bulk(self) -> Floats:
        ranks = (np.array([0.16, 0.5, 0.84]) * self._whole._pilot.shape[1]).astype(int)
        return np.moveaxis(self._whole._pilot[self._rows][..., ranks], -1, 0)

    def _quantile_bracket(self, tail: Floats, upper: Booleans) -> tuple[Floats, Floats]:
        count = self._whole._pilot.shape[1]
        rank, margin = np.where(upper, 1 - tail, tail) * count, 4 * np.sqrt(tail * count) + 2
        ends = [np.nan_to_num(rank + sign * margin, nan=-1).astype(int) for sign in (-1, 1)]
        lower, higher = (
            np.where((at >= 0) & (at < count), self._whole._pilot[self._rows, at % count], np.nan) for at in ends
        )
        return lower, higher

    def turning_points(self) -> Floats:
        ranks = np.linspace(0, self._whole._pilot.shape[1] - 1, 41).astype(int)
        grid = np.moveaxis(self._whole._pilot[self._rows][..., ranks], -1, 0)
        # The draws avoid a hole in the support, and the points between them find it.
        between = grid[1:] / 2 + grid[:-1] / 2
        between = np.floor(between) if self.discrete else between
        return scan_turning_points(self, np.concatenate([self.lower[None], grid, between, self.upper[None]]))

    def adopt_moments(self, mean: Floats, sd: Floats, tail_index: Floats) -> None:
        """From a formula, in place of integrals. Both tails have this index, which says whether they exist."""
        mean, sd, rate = (np.broadcast_to(own, self._shape).ravel() for own in (mean, sd, 1 / tail_index))
        self._found[2], self.moment_cost = Growth(rate, rate).settle(Moments.of(mean, sd)), work.FORMULA

    def moments(self, order: int) -> Moments:
        found = self._found.get(2) or self._found.get(order) or self._found.setdefault(order, self._moments(order))
        return found.map(lambda column: column[self._rows])

    @quiet
    def _moments(self, wanted: int) -> Moments:
        """Of every law."""
        cases = self._cases(np.arange(int(np.prod(self._shape))))
        mean, sd, mean_error, sd_error = np.zeros((4, len(cases)))
        doubtful = np.zeros((len(cases), 2), dtype=bool)
        bounded, (expr, chain) = np.isfinite(self._ends).all(), self._as_asked
        tails = Growth.none(len(cases))
        if not bounded:
            tails = growth(expr, chain.ancestry([expr]), Cases(chain, self._shape, cases.origin, {}))
        orders = np.minimum(1 * tails.exists(1) + tails.exists(2), wanted)
        for order in set(orders.tolist()) - {0}:
            which = np.flatnonzero(orders == order)
            pilot = self._sorted_draws(_CENTRING_DRAWS) if order == 2 else np.zeros((len(cases), 1))
            centre, unit = np.nan_to_num(pilot[which, pilot.shape[1] // 2]), unit_near(np.ptp(pilot[which], axis=1))
            task = Task((self.expr - _AT) / _UNIT if order == 2 else self.expr, order)
            own = cases.take(which).given(_AT, centre).given(_UNIT, unit)
            values, errors = expect(task, self.variables, own, self.cdf_tolerance)
            if (wide := (errors > _UNSETTLED * np.abs(values)) & ~bounded).any():
                wide &= errors > _UNSETTLED * (self._whole._spread[which] / unit)[:, None] ** np.arange(1, order + 1)
            defined = np.isfinite(values[:, 0])
            doubtful[which, :order] = (wide | ~np.isfinite(values)) & defined[:, None]
            mean[which], mean_error[which] = (
                centre + unit * values[:, 0],
                np.where(defined, unit * errors[:, 0], np.inf),
            )
            if order == 2:
                root = np.sqrt(np.maximum(values[:, 1] - values[:, 0] ** 2, 0))
                sd[which] = unit * root
                sd_error[which] = unit * np.fmax(errors[:, 0], errors[:, 1] / (2 * root + np.sqrt(errors[:, 1])))
        found = Moments.of(mean, sd)._replace(mean_error=mean_error, sd_error=sd_error)
        return tails.settle(found.unsettled(*doubtful.T))


def is_whole(expr: Expr, chain: Chain) -> bool:
    """Whether the expression takes only whole values."""
    if head(expr) in TESTS or expr in (ZERO, ONE):
        return True
    if isinstance(expr, Number):
        return expr.value.is_integer()
    if expr in chain.constants:
        return bool((chain.constants[expr] % 1 == 0).all())
    if isinstance(expr, Symbol):
        return chain.variables[expr].discrete
    if head(expr) == "^":
        return is_whole(expr.args[0], chain) and isinstance(k := expr.args[1], Number) and k.value in range(100)
    arithmetic = head(expr) in ("+", "neg", "*", "weigh", "min", "max", "abs", "where")
    return arithmetic and all(is_whole(arg, chain) for arg in expr.args[head(expr) == "where" :])
