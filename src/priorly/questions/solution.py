"""The law of a query, by the most exact means that serves: one law, a blend over points, or simulation."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, reduce
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from priorly.distributions.base import Distribution
from priorly.errors import QuestionError
from priorly.inference.points import CERTAIN, METHODS, Points, product
from priorly.numerics.arrays import EPSILON, Floats, Integers
from priorly.numerics.elementwise import finite_or
from priorly.questions.integrals.cases import NoIntegral
from priorly.questions.mixture import PosteriorMixture
from priorly.questions.query import Query

if TYPE_CHECKING:
    from priorly.questions.sampled import Sampled

SIMULATION = "simulation"
UNDEFINED = "This is undefined for some values of the unknowns. Guard it with where(...)."
DRAWS = 400_000
_MOST_DRAWN = 40_000_000
_MOST_POINTS = 2_000_000
_WORTH_THINNING = 200_000
_DEAR_TABLE = 60_000
_EXACT, _ACCURACY = 1e-10, 1e-6
_WORSE_THAN_DRAWS = 1e-3

T = TypeVar("T")


class Moments(NamedTuple):
    """By group."""

    mean: Floats
    sd: Floats
    error: Floats
    method: str


class Spread(NamedTuple):
    """A law by group, and the error of its cdf at given values."""

    law: Distribution
    cdf_error: Callable[[Floats], Floats]
    method: str


def _within_reach(cuts: Mapping[str, list[float]], points: Points) -> dict[str, list[float]]:
    """The cuts that have mass on both sides."""
    inside = {
        name: [x for x in values if 1e-9 < points.weights @ (points.values[name][:, 0] < x) < 1 - 1e-9]
        for name, values in cuts.items()
    }
    return {name: values for name, values in inside.items() if values}


class Solution:
    def __init__(self, query: Query, seed: int, kinds: Integers | None = None) -> None:
        """If the query is for one group of each kind, `kinds` says which stands for each of all the groups."""
        self.query, self._seed, self._kinds = query, seed, slice(None) if kinds is None else kinds
        self.method = max((part.method for part in query.touched), key=METHODS.index, default=METHODS[0])
        self._laws: dict[tuple[object, ...], tuple[Distribution, float]] = {}
        self._noise = 1e-14 + sum(part.noise for part in query.touched if not part.points.continuous)

    def moments(self, with_sd: bool) -> Moments:
        found = self._moments if with_sd or "_moments" in vars(self) else self._find_moments(False)
        if np.isinf(found.error).any():
            raise QuestionError(
                "This is undefined, or beyond the range of numbers, with a probability that is not negligible "
                "(as the log of a negative number is). Guard it with where(...)."
            )
        return Moments(found.mean[self._kinds], found.sd[self._kinds], found.error[self._kinds], found.method)

    def error_of_mean(self) -> Floats:
        """Without that of the sd, which may be far larger."""
        return self._find_moments(False).error[self._kinds]

    @cached_property
    def _moments(self) -> Moments:
        return self._find_moments(True)

    def _find_moments(self, with_sd: bool) -> Moments:
        def attempt(law: Distribution, floor: float) -> tuple[Moments, float]:
            if isinstance(mixture := law, PosteriorMixture):
                mean, sd, error = (
                    mixture.moments
                    if with_sd
                    else (mixture.first_moment[0], np.nan * law.lower, mixture.first_moment[1])
                )
            else:
                sd = law.sd if with_sd else np.nan * law.lower
                mean, error = law.mean, law.error
            with np.errstate(invalid="ignore"):
                size = finite_or(sd, finite_or(np.abs(mean), 0.0))
                size = np.where(law.discrete & (law.upper - law.lower == 1) & (not with_sd), 1.0, size)
                relative = np.where(np.isfinite(mean) & (size > 0), error / np.where(size > 0, size, 1), 0.0)
                rounding = self._noise * (size if with_sd else self._sensitivity(law, mean)) + floor * size
                error = np.where(
                    np.isfinite(mean),
                    error + rounding + 4 * EPSILON * np.abs(mean),
                    np.where(np.isinf(error), error, 0.0),
                )
            return Moments(mean, sd, error, self.method), float(relative.max()) + floor

        return self._settle(False, attempt) or self._simulated_moments()

    @cached_property
    def spread(self) -> Spread:
        def attempt(law: Distribution, floor: float) -> tuple[Spread, float]:
            if law.expensive:
                raise NoIntegral
            error = floor + self._noise + law.cdf_tolerance
            if isinstance(law, PosteriorMixture):
                from priorly.questions.tabulation import condense

                law, gap = condense(law)
                error += gap
            law, exact = law[self._kinds], not self.query.parts or self.method == METHODS[0]

            def cdf_error(x: Floats) -> Floats:
                return error * (np.minimum(law.cdf(x), law.sf(x)) * 2 if exact else np.ones(np.shape(x)))

            return Spread(law, cdf_error, self.method), error / 2

        if integrated := self._settle(True, attempt):
            return integrated
        sampled = self._sampled.map(lambda array: array[self._kinds])
        return Spread(sampled, sampled.cdf_error, SIMULATION)

    def _sensitivity(self, law: Distribution, mean: Floats) -> Floats:
        """How far a mean moves if the posterior does by one sd."""
        if law.discrete or self._noise < 1e-12:
            return np.abs(mean)
        return np.full(mean.shape, np.nan_to_num(self.rough_scale()))

    def rough_scale(self) -> float:
        """The spread of a few draws, which is enough to choose how many digits to show."""
        draws = np.sort(self.query.draw(32, np.random.default_rng(0))[:, 0])
        with np.errstate(invalid="ignore"):
            return float(draws[-4] - draws[3]) / 2

    def _settle(self, whole_law: bool, attempt: Callable[[Distribution, float], tuple[T, float]]) -> T | None:
        """Refine the points until a result is accurate, or give up for simulation."""
        query, (rough, awkward) = self.query, self.query.slicing(whole_law)
        rules = [part.points for part in query.parts]
        # An unknown that a step depends on cannot be given a law of its own, so the rule is cut where it is rough.
        tied = set(rough) & set(query.given) and set(rough) == set(query.rough_in(False)) and len(rules) == 1
        if tied and (cuts := query.cuts()) and (cut := rules[0].cut(cuts)):
            rules, rough = [cut], []
        elif len(rules) == 1 and (cuts := _within_reach(awkward, rules[0])):
            rules = [rules[0].cut(cuts) or rules[0]]
        if query.variables > 1 and len(rules) == 1 and rules[0].continuous:
            from priorly.questions.pairs import paired

            if (pair := paired(query, rules[0], whole_law)) and (found := attempt(*pair))[1] < 30 * self._goal:
                return found[0]
        work = query.cells + 30 * query.groups * whole_law + 5_000 * (query.variables > 1)
        rules = [points.thinned() if not rough and len(points) * work > _WORTH_THINNING else points for points in rules]
        results: list[tuple[T, float]] = []
        try:
            while True:
                key = (*rules, *rough)
                if key not in self._laws:
                    self._laws[key] = self._law(rules, rough)
                results.append(attempt(*self._laws[key]))
                result, error = min(results[::-1], key=lambda found: found[1])
                # A table of many groups over many points is dear, so it is refined only as far as it must be.
                expensive = whole_law and query.groups * math.prod(map(len, rules)) > _DEAR_TABLE
                stuck = expensive and len(results) > 1 and results[-1][1] > results[-2][1]
                rough_still = error > self._goal * (30 if expensive else 1) and not stuck
                finer = [points.refined() for points in rules] if rough_still else []
                if not any(finer):
                    break
                rules = [new or old for new, old in zip(finer, rules, strict=True)]
        except NoIntegral:
            return None
        return result if error < _WORSE_THAN_DRAWS or np.isinf(error) or not rules else None

    @property
    def _goal(self) -> float:
        return max([_EXACT if self.method == METHODS[0] else _ACCURACY, *(2 * part.error for part in self.query.parts)])

    def _law(self, rules: Sequence[Points], rough: Sequence[str]) -> tuple[Distribution, float]:
        """The law by group, and the error of the marginals that went into it."""
        query = self.query
        spread: dict[str, Distribution] = {}
        remaining, error = [], 0.0
        sliced: tuple[str, Distribution] | None = None
        for part, points in zip(query.parts, rules, strict=True):
            own = [name for name in part.collapsed.free if name in (*query.staying, *query.given)]
            free = [name for name in rough if name in own and name not in query.given]
            alone = len(own) == 1 and own[0] in query.continuous and own[0] not in query.given
            if alone and (free or len(rules) > 1):
                law, gap = points.marginal(own[0])
                spread[own[0]], error = law[None], error + gap
                remaining.append(Points(part.collapsed.fixed, np.ones(1)))
            elif free and len(rules) == 1:
                points, law = points.sliced(free[-1])
                sliced, remaining = (free[-1], law), [points]
            elif set(rough) & set(own):
                raise NoIntegral
            else:
                remaining.append(points)
        if np.prod([float(len(points)) for points in remaining]) > _MOST_POINTS:
            raise NoIntegral
        return self._mixture(reduce(product, remaining, CERTAIN), spread, sliced), error

    def _mixture(
        self, points: Points, spread: Mapping[str, Distribution], sliced: tuple[str, Distribution] | None
    ) -> Distribution:
        query = self.query
        if len(points) == 1 and not sliced:
            return query.law_at(points, slice(0, 1), spread)[0]

        def law_at(some: Points, block: slice) -> Distribution:
            own = {sliced[0]: sliced[1][block, None]} if sliced else {}
            return query.law_at(some, block, {**spread, **own})

        return PosteriorMixture(law_at, points, query.groups, query.cells)

    @cached_property
    def _sampled(self) -> Sampled:
        from priorly.questions.sampled import Sampled

        query = self.query
        cost = (
            query.groups
            + len(query.chain.variables) / 4
            + sum(p.collapsed.cells / 4 for p in query.parts if len(p.points) > 1)
        )
        draws = query.draw(
            int(
                np.clip(_MOST_DRAWN / cost, 2_000, DRAWS // (4 if any(p.points.continuous for p in query.parts) else 1))
            ),
            np.random.default_rng(self._seed),
        )
        if np.isnan(draws).any():
            raise QuestionError(UNDEFINED)
        return Sampled(draws.T)

    def _simulated_moments(self) -> Moments:
        from priorly.numerics.pareto import MAX_K, tail_shape
        from priorly.questions.integrals.existence import simulated_growth

        law = self._sampled
        mean, sd = simulated_growth(self.query).settle(law.mean, law.sd)
        # An average of draws is no answer if it has no variance, or rests on its few largest terms.
        shapes = np.array([max(tail_shape(draws), tail_shape(-draws)) for draws in law.values])
        mean = np.where(np.isfinite(mean) & (np.isinf(sd) | (shapes > MAX_K)), np.nan, mean)
        sd = np.where(np.isfinite(sd) & (shapes > MAX_K), np.nan, sd)
        return Moments(mean, sd, np.where(np.isfinite(mean), law.moment_error(), 0.0), SIMULATION)
