"""The law of a query, by the most exact means within a budget: one law, a mixture over points, or simulation.

The points of a quadrature come as a sequence of rules, from a few Gauss nodes to a finer grid than the fit's own. The
first that is accurate is taken. If the budget ends before, the best so far is, unless draws would be better.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, reduce
from typing import NamedTuple, TypeVar

import numpy as np

from priorly.algebra.calculus import NoDerivative
from priorly.distributions.base import Distribution
from priorly.elimination.step import Declined
from priorly.errors import QuestionError
from priorly.inference.draws import BATCHES, Batched
from priorly.inference.points import METHODS, SAMPLERS, Points, product
from priorly.numerics.arrays import EPSILON, Floats, Integers
from priorly.numerics.elementwise import finite_or, quiet
from priorly.numerics.threads import sharing_the_cores
from priorly.questions import work
from priorly.questions.divergence import LawAt
from priorly.questions.far_terms import far_terms
from priorly.questions.mixture import PosteriorMixture
from priorly.questions.moments import Moments, Numerical, moments_of
from priorly.questions.query import Query
from priorly.questions.sampled import Sampled
from priorly.questions.work import NoIntegral

SIMULATION = "simulation"
UNDEFINED = "This is undefined for some values of the unknowns. Guard it with where(...)."
_EXACT, _ACCURACY = 1e-10, 1e-6
"""The errors aimed at, in sds: with sums alone, and with quadrature."""
_TRIFLE = 1 / 30
"""Work below this share of a budget is not worth saving."""
_NEAR_ENOUGH = 30
"""Times the goal. A table that costs more than a trifle is not made again for an error below this."""
PLENTY = 4_000
"""Draws, about as many as a sampler makes."""
_TABLE_OF_DRAWS = 1e-4
"""The error aimed at in the table of a mixture over draws, well below their own."""
_LEAST_SD = 1e-3
"""An event rarer than one in a million is integrated only to the absolute error that such a one would be."""

T = TypeVar("T")
Attempt = Callable[[Distribution, float], tuple[T, float]]
"""From a law and the error of what went into it: a result, and its error in sds."""


class Spread(NamedTuple):
    """A law by group, and the error of its cdf at given values."""

    law: Distribution
    cdf_error: Callable[[Floats], Floats]
    method: str


class Need(NamedTuple):
    """What is wanted of the law at each point."""

    densities: int
    """How many; none for moments."""
    alone: bool
    """Whether the result is one number, on which two rules may agree by chance."""


_MEAN, _MOMENTS, _DENSITY, _LAW = Need(0, True), Need(0, False), Need(1, True), Need(work.TABLE, False)


class Solution:
    is_independent = False
    """Whether it may be summarised while others are, in another thread."""

    def __init__(self, query: Query, seed: int, kinds: Integers | None = None, budget: float = work.BUDGET) -> None:
        """If the query is for one group of each kind, `kinds` says which stands for each of all the groups."""
        self.query, self._seed, self._kinds = query, seed, slice(None) if kinds is None else kinds
        self.method = max((part.method for part in query.touched), key=METHODS.index, default=METHODS[0])
        self._budget = max(budget, work.FEWEST_DRAWS * work.DRAW * query.groups)
        """The fewest draws must be paid for in any case."""
        self._laws: dict[tuple[object, ...], tuple[Distribution, float]] = {}
        self._rotated: set[Points] = set()
        self._moments: dict[bool, Moments] = {}
        self._noise = 1e-14 + sum(part.noise for part in query.touched if not part.points.continuous)

    @sharing_the_cores()
    def moments(self, with_sd: bool) -> Moments:
        if not self._moments.keys() & {with_sd, True}:
            self._moments[with_sd] = self._with_far_terms(self._find_moments(with_sd), with_sd)
        found = self._moments[True in self._moments]
        if np.isinf(found.mean_error).any():
            raise QuestionError(
                "This is undefined, or beyond the range of numbers, with a probability that is not negligible "
                "(as the log of a negative number is). Guard it with where(...)."
            )
        return found.map(lambda column: column[self._kinds])

    @quiet
    def _with_far_terms(self, found: Moments, with_sd: bool) -> Moments:
        """One exact law knows its own tails, and nothing is left to find where no mean exists."""
        is_drawn, (up, down, _) = found.method in (SIMULATION, *SAMPLERS), found.divergences()
        if not (is_drawn or self.query.parts) or (up | down).all():
            return found
        terms = far_terms(self.query)
        if is_drawn or with_sd:
            return terms.settle(found, is_drawn)
        terms = terms._replace(square=np.full(self.query.groups, -np.inf))
        # A mean may be 0 by cancellation, and is then no measure of the terms.
        is_small = (np.maximum(terms.up, terms.down) > np.log(np.abs(found.mean))).any()
        return terms.settle(found, False, float(np.nan_to_num(self.rough_scale())) if is_small else 0.0)

    @quiet
    def _find_moments(self, with_sd: bool) -> Moments:
        def attempt(law: Distribution, floor: float) -> tuple[Moments, float]:
            if law.cdf_tolerance and work.moment_cost_of(law) * self.query.groups > work.FIRST_ATTEMPT * self._budget:
                raise NoIntegral
            found = moments_of(law, 1 + with_sd)
            mean, size = found.mean, finite_or(np.abs(found.mean), 0.0)
            if with_sd:
                size = moved = finite_or(found.sd, size)
            else:
                moved = self._sensitivity(law, size)
                event = law.discrete & (law.lower == 0) & (law.upper == 1)
                size = np.where(event, np.fmax(np.sqrt(mean * (1 - mean)), _LEAST_SD), size)
                if (~event & (found.mean_error > self._goal * size)).any() and self.query.parts:
                    size = np.fmax(size, self.rough_scale())
                floor = floor / np.where(event, size, 1.0).min()
            errors = np.array([found.mean_error, found.sd_error][: 1 + with_sd])
            relative = np.where(size > 0, np.nan_to_num(errors, posinf=0.0) / size, 0.0)
            blur, rounding = self._noise * moved + floor * size, 4 * EPSILON * np.abs(mean)
            # However large the sd, the mean deviation is at most twice the distance to an end.
            deviation = 2 * np.minimum(mean - law.lower, law.upper - mean) if with_sd else np.inf
            of_mean = blur * np.fmin(np.abs(deviation) / size, 1) + rounding
            found = found._replace(
                mean_error=found.mean_error + np.where(np.isfinite(mean), of_mean, 0.0),
                sd_error=found.sd_error + np.where(np.isfinite(found.sd), blur + rounding, 0.0),
                method=self.method,
            )
            return found, float(np.where(np.isnan(errors), 1.0, relative).max()) + floor

        return self._integrate(_MOMENTS if with_sd else _MEAN, attempt) or self.simulated_moments()

    @cached_property
    def spread(self) -> Spread:
        return self._integrate(_LAW, self._condensed) or self._simulated_spread(SIMULATION)

    def _condensed(self, whole: Distribution, floor: float, goal: float = 0.7 * _ACCURACY) -> tuple[Spread, float]:
        error, law = floor + self._noise + whole.cdf_tolerance, whole
        # The estimate came from one point, where the law may be simpler than at the others.
        evaluations = work.TABLE if isinstance(law, PosteriorMixture) else work.SEARCH
        if law.cdf_tolerance and evaluations * work.cost_of(law) * self.query.groups > self._first_budget:
            raise NoIntegral
        if isinstance(law, Numerical) and not isinstance(law, PosteriorMixture) and self._budget < work.LEAST_SEARCH:
            raise NoIntegral
        if isinstance(whole, Numerical) and self.query.arithmetic:  # A function of a whole array has no derivative.
            raise NoIntegral
        if isinstance(whole, PosteriorMixture):
            from priorly.questions.tabulation import condense

            law, gap = condense(whole, self._budget, goal)
            error += gap
        law, relative = law[self._kinds], not self.query.parts or (self.method == METHODS[0] and error < _EXACT)

        def cdf_error(x: Floats) -> Floats:
            own = law.cdf_error(x) if isinstance(law, PosteriorMixture) and not law.points.is_exact else 0.0
            return np.fmax(own, error * (np.minimum(law.cdf(x), law.sf(x)) * 2 if relative else np.ones(np.shape(x))))

        return Spread(law, cdf_error, self.method), error / 2

    def density(self, x: float) -> tuple[float, float] | None:
        """The density as a sum over the points, and its error, if the law is a mixture that gives it well."""

        def attempt(law: Distribution, floor: float) -> tuple[tuple[float, float], float]:
            if not isinstance(law, PosteriorMixture) or law.cost > self._first_budget:
                raise NoIntegral
            value, error = (float(own[0]) for own in law.checked(lambda each, at: np.exp(each.log_density(at)), x))
            relative = (error / value if 0 < value < math.inf else 1.0) + 10 * (
                floor + self._noise + self.query.tolerance
            )
            return (value, relative * value), relative

        return self._integrate(_DENSITY, attempt)

    def _sensitivity(self, law: Distribution, size: Floats) -> Floats:
        """How far a mean of this size moves if the posterior does by one sd."""
        if law.discrete or self._noise < 1e-12:
            return size
        return np.full(size.shape, np.nan_to_num(self.rough_scale()))

    @quiet
    def rough_scale(self) -> float:
        """The spread of a few draws, which is enough to choose how many digits to show."""
        draws = np.sort(self.query.draw(32, np.random.default_rng(0))[:, 0])
        return float(draws[-4] - draws[3]) / 2

    # Integration

    def least_work(self) -> float:
        """Of a table of the whole law; infinite if it has no closed form at each point."""
        query = self.query
        with suppress(NoIntegral, Declined):
            if query.variables and not isinstance(query.typical, Numerical):
                sampled = any(part.method in SAMPLERS for part in query.parts)
                rules = () if sampled else (part.points.thinned(False) for part in query.parts)
                return max(math.prod(map(len, rules)), work.FEWEST_POINTS * sampled) * query.work(work.TABLE, [])
        return math.inf

    @property
    def _goal(self) -> float:
        return max([_EXACT if self.method == METHODS[0] else _ACCURACY, *(2 * part.error for part in self.query.parts)])

    @property
    def _first_budget(self) -> float:
        if self.query.chain.variables and self.query.groups > 1:
            return self._budget
        return max(self._budget, work.FIRST_ATTEMPT * min(self._budget, work.BUDGET))

    def _integrate(self, need: Need, attempt: Attempt[T]) -> T | None:
        """None if draws are the better way."""
        found: list[tuple[T, float]] = []
        with suppress(NoIntegral, NoDerivative, Declined):
            self._try_rules(need, attempt, found)
        if not found:
            return None
        result, error = min(found[::-1], key=lambda own: own[1])
        # Draws reach less far into a tail than any rule does.
        far = not need.densities and any(
            isinstance(law, PosteriorMixture) and law.far for law, _ in self._laws.values()
        )
        if far or not self.query.parts or error <= self._goal:
            return result
        return result if error < work.error_of_draws(self._draw_count, need == _LAW) else None

    def _try_rules(self, need: Need, attempt: Attempt[T], found: list[tuple[T, float]]) -> None:
        query, budget = self.query, self._first_budget
        if query.simulated:
            raise NoIntegral
        rough, awkward, may_hide = query.slicing(need.densities > 0)
        rules = [part.points for part in query.parts]
        if query.variables > 1 and len(rules) == 1 and rules[0].continuous and need != _DENSITY:
            from priorly.questions.pairs import paired

            if pair := paired(query, rules[0], need == _LAW, budget):
                found.append(attempt(*pair))
                if found[0][1] < _NEAR_ENOUGH * self._goal:
                    return
        # An unknown that a step depends on cannot be given a law of its own, so the rule is cut where it is rough.
        tied = set(rough) & set(query.given) and set(rough) == set(query.rough_in(False)) and len(rules) == 1
        cuts = (query.cuts() if tied else _within_reach(awkward, rules[0])) if len(rules) == 1 else None
        each = query.work(need.densities, [] if tied else rough) if rules else 0.0
        # Slicing may need another grid, so its lines are counted first.
        lines = len(rules[0]) ** ((len(rough) - 1) / len(rules[0].continuous)) if rough and len(rules) == 1 else 0
        if lines * each > budget or (may_hide and lines and not (tied and cuts)):
            raise NoIntegral
        if cuts and (cut := rules[0].cut(cuts)):
            rules, rough = [cut], [] if tied else rough
        elif cuts and need == _MEAN:
            raise NoIntegral
        if not rough and not cuts:
            worth = self._budget * (1 if need.alone else _TRIFLE)
            rules = [points.thinned(need.alone) if len(points) * each > worth else points for points in rules]
        integrals = bool(rough) or (bool(rules and query.variables) and isinstance(query.typical, Numerical))
        lumped = query.lumped(need.densities > 0)
        # A long count is listed around the question's numbers, where the answer at a point is apt to jump or bend.
        rules = [(points.lumped and points.cut({points.lumped: query.numbers})) or points for points in rules]
        while True:
            most = max(budget / max(each, 1), 1 if integrals or found else work.FEWEST_POINTS)
            if (key := (*rules, *rough, *lumped, pruned := integrals and need == _LAW)) not in self._laws:
                self._laws[key] = self._law(rules, [*rough, *lumped], most, pruned)
            law, floor = self._laws[key]
            if (count := len(law.points) if isinstance(law, PosteriorMixture) else 1) > most:
                raise NoIntegral
            if lumped and need.densities and isinstance(law, Numerical):
                raise NoIntegral
            found.append(attempt(law, floor))
            refining = sum(points.work_to_refine for points in rules) / work.UNIT
            costly = need == _LAW and (count * each > _TRIFLE * self._budget or refining > self._budget)
            # The fit's own points may be far better than their checks say, so fewer must do as well as was aimed at.
            goal = _ACCURACY if any(points.is_thinned for points in rules) else self._goal
            if not rules or found[-1][1] <= goal * (_NEAR_ENOUGH if costly else 1) or self._rotated & {*rules}:
                return
            budget, far = self._budget, isinstance(law, PosteriorMixture) and law.far and not need.densities
            finer = [points.refined(budget / (count * each), far) for points in rules]
            if not any(finer):
                return
            rules = [new or old for new, old in zip(finer, rules, strict=True)]

    def _law(
        self, rules: Sequence[Points], rough: Sequence[str], most: float, pruned: bool
    ) -> tuple[Distribution, float]:
        """The law by group, from at most so many points, and the error of the marginals and rules that went into it."""
        query = self.query
        laws: dict[str, Distribution] = {}
        remaining, error = [], sum(points.error for points in rules)
        sliced: dict[str, Distribution] = {}
        for part, points in zip(query.parts, rules, strict=True):
            own = [name for name in part.collapsed.free if name in (*query.staying, *query.given)]
            free = [name for name in rough if name in own and name not in query.given]
            alone = (
                len(own) == 1
                and own[0] in (*query.continuous, *[points.lumped] * bool(free))
                and own[0] not in query.given
            )
            if alone and (free or len(rules) > 1):
                law, gap = points.marginal(own[0])
                laws[own[0]], error = law[None], error + gap
                remaining.append(Points(part.collapsed.fixed, np.ones(1)))
            elif free and len(rules) == 1:
                lines, sliced[free[-1]] = points.sliced(free[-1], own)
                self._rotated.update([points] * lines.is_rotated)
                remaining = [lines]
            elif set(rough) & set(own):
                raise NoIntegral
            else:
                remaining.append(points)
        if len(remaining) > 1 and math.prod(map(len, remaining)) > most:
            raise NoIntegral
        points = reduce(product, remaining) if remaining else Points({}, np.ones(1))
        if pruned:
            points, kept = points.pruned(self._goal / 100)
            sliced, error = {name: law[kept] for name, law in sliced.items()}, error + points.error
        if len(points) > most:
            raise NoIntegral
        if len(points) == 1 and not sliced:
            return query.law_at(points, slice(0, 1), laws)[0], error

        def law_at(some: Points, block: slice) -> Distribution:
            return query.law_at(some, block, {**laws, **{name: law[block, None] for name, law in sliced.items()}})

        # Lines through a grid have no rays of their own.
        return self._mixture(law_at, points, (query.law_at, query.parts[0].points) if sliced else None), error

    def _mixture(self, law_at: LawAt, points: Points, tails: tuple[LawAt, Points] | None = None) -> PosteriorMixture:
        tails = None if np.isfinite(self.query.range).all() else tails or (law_at, points)
        return PosteriorMixture(law_at, points, self.query.groups, self.query.cells, tails)

    # Simulation

    @cached_property
    def _draw_count(self) -> int:
        most = self._budget / self.query.work_of_a_draw()
        return int(np.clip(most, work.FEWEST_DRAWS, work.MOST_DRAWS))

    @cached_property
    def _sampled(self) -> Sampled:
        draws = self.query.draw(self._draw_count, np.random.default_rng(self._seed))
        if np.isnan(draws).any():
            raise QuestionError(UNDEFINED)
        return Sampled(draws.T)

    @property
    def _scarce(self) -> bool:
        """Whether so few draws can be afforded that a mixture of the exact laws at them is worth making."""
        return self._budget < PLENTY * work.DRAW * self.query.groups

    @cached_property
    def _at_draws(self) -> PosteriorMixture | None:
        """The exact law at each of some draws of the points (Rao-Blackwellisation), if it has a closed form."""
        query = self.query
        with suppress(NoIntegral):
            if self._scarce and query.parts and query.variables and not isinstance(query.typical, Numerical):
                count = max(int(self._budget / query.work(work.TABLE, [])), work.FEWEST_POINTS) // BATCHES * BATCHES
                values = query.draw_points(count, np.random.default_rng(self._seed))
                return self._mixture(query.law_at, Batched(values, np.full(count, 1 / count)))
        return None

    def _simulated_spread(self, method: str) -> Spread:
        if self._scarce and self._at_draws:
            with suppress(NoIntegral):
                found, error = self._condensed(self._at_draws, 0.0, _TABLE_OF_DRAWS)
                # Where each point costs a large factorisation, the rival is as few draws as can be afforded.
                afforded = work.FIRST_ATTEMPT * self._budget / self.query.cells
                count = int(np.clip(afforded, min(len(self._at_draws.points), work.FEWEST_DRAWS), work.FEWEST_DRAWS))
                if error < 2 * work.error_of_draws(count, True):
                    return found._replace(method=method)
        sampled = self._sampled.map(lambda array: array[self._kinds])
        return Spread(sampled, sampled.cdf_error, method)

    def simulated_moments(self) -> Moments:
        from priorly.questions.drawn_moments import judged, judged_mixture, simulated_growth

        growth = simulated_growth(self.query)
        if self._at_draws:
            return growth.settle(judged_mixture(self._at_draws, True)._replace(method=SIMULATION))
        return growth.settle(judged(self._sampled.moments(SIMULATION), self._sampled, growth.rate))


class KnownSolution(Solution):
    """Laws that are at hand, whose `error` is that of their probabilities too."""

    def __init__(self, law: Distribution, method: str) -> None:
        self._known, self.method = law, method

    def moments(self, with_sd: bool) -> Moments:
        return moments_of(self._known, 2)._replace(method=self.method)

    @property
    def spread(self) -> Spread:
        return Spread(self._known, lambda x: self._known.error + 0 * x, self.method)


def _within_reach(cuts: Mapping[str, list[float]], points: Points) -> dict[str, list[float]]:
    """The cuts that have mass on both sides."""
    inside = {
        name: [x for x in values if 1e-9 < points.weights @ (points.values[name][:, 0] < x) < 1 - 1e-9]
        for name, values in cuts.items()
    }
    return {name: values for name, values in inside.items() if values}
