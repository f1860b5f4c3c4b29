"""The law of a query at the draws of a sampler, with the Monte Carlo error of each summary."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property

import numpy as np

from priorly.algebra.expression import Expr, head
from priorly.algebra.operations import TESTS
from priorly.errors import QuestionError
from priorly.inference.draws import Draws
from priorly.model.cells import take_points
from priorly.model.chain import Chain
from priorly.model.graph import Unknown, picked
from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import quiet
from priorly.questions.integrals.cases import NoIntegral
from priorly.questions.integrals.existence import Growth, simulated_growth
from priorly.questions.mixture import PosteriorMixture
from priorly.questions.reduction import closed_form, simplify
from priorly.questions.sampled import Sampled
from priorly.questions.solution import UNDEFINED, Moments, Solution, Spread

_MOST_DRAWN = 4_000_000
_MOST_REPEATS = 10
_MARGIN = 1.03
"""An index that was measured this near to the order of a moment is taken to be equal to it."""
_MOST_WIDENING = 0.1
"""An sd to which the regions beyond the draws would add more than this share is not given."""
_ENDLESS = 0.01
"""If the farthest slice of those regions holds this share of a variance, there is no telling where it ends."""


class DrawnSolution(Solution):
    @cached_property
    def _draws(self) -> Draws:
        """Those of the first sampled part, with values of any other parts beside them."""
        first = next(part.points for part in self.query.parts if isinstance(part.points, Draws))
        if len(self.query.parts) == 1:
            return first
        values, rng = dict(first.values), np.random.default_rng([self._seed, 1])
        for part in (part for part in self.query.parts if part.points is not first):
            values |= part.points.beside(len(first), rng)
        return Draws(values, first.weights, first.parameters, first.tails, first.diagnostics)

    @cached_property
    def _sampled(self) -> Sampled:
        """What was integrated out is drawn from its exact conditional, several times for each point."""
        query, draws = self.query, self._draws
        cost = 8 * query.groups if self._named else query.cells
        repeats = int(np.clip(_MOST_DRAWN / len(draws) / cost, 1, _MOST_REPEATS)) if query.variables else 1
        chosen, rng = np.repeat(np.arange(len(draws)), repeats), np.random.default_rng(self._seed)
        if self._named and self._exact:
            laws = (law[np.repeat(np.arange(law.batch[0]), repeats)] for _, law in self._exact.blocks())
            values = np.concatenate([law.draw(rng) for law in laws])
        else:
            values = query.draw_at(take_points(draws.values, chosen), len(chosen), rng)
        weights = draws.weights[chosen]
        if np.isnan(values[weights > 0]).any():
            raise QuestionError(UNDEFINED)
        return Sampled(values.T, weights, draws.diagnostics["ess"])

    @cached_property
    def spread(self) -> Spread:
        sampled = self._sampled.map(lambda array: array[self._kinds])
        return Spread(sampled, sampled.cdf_error, self.method)

    @quiet
    def _find_moments(self, with_sd: bool) -> Moments:
        mean, sd = self._exact.moments[:2] if self._exact else (self._sampled.mean, self._sampled.sd)
        growth, unsettled = self._growth()
        shift, variance, endless = self._beyond_the_draws(mean)
        widening = np.hypot(sd, np.sqrt(variance)) - sd
        # A quantity that is the same at every draw has no scale to judge by, and gets only an error.
        unsettled = unsettled | ((endless > _ENDLESS * sd**2) | (shift > sd)) & (sd > 0)
        too_narrow = widening > _MOST_WIDENING * sd
        error = self._error(False) + shift
        if with_sd:
            error = np.where(too_narrow, error, self._error(True) + np.fmax(shift, widening))
        mean, sd = growth.settle(mean, sd)
        # Without a variance, an average of draws has no standard error, and so is no answer.
        mean = np.where(np.isfinite(mean) & (unsettled | np.isinf(sd)), np.nan, mean)
        sd = np.where((unsettled | too_narrow) & np.isfinite(sd), np.nan, sd)
        return Moments(mean, sd, np.where(np.isfinite(mean) | np.isinf(error), error, 0.0), self.method)

    def _error(self, with_sd: bool) -> Floats:
        if self._exact:
            return self._exact.moments[2] if with_sd else self._exact.first_moment[1]
        return self._sampled.moment_error(with_sd)

    def _beyond_the_draws(self, mean: Floats) -> Floats:
        """By group, what the outskirts add to the mean and to the variance; and what their far ends add to that."""
        query, rng, found = self.query, np.random.default_rng([self._seed, 2]), np.zeros((3, self.query.groups))
        for points in (part.points for part in query.parts if head(query.expr) not in TESTS):
            if isinstance(points, Draws) and (far := points.tails.tail_sample):
                values = {**self._draws.heaviest, **far.values}
                gaps = np.nan_to_num(query.draw_at(values, len(far.last), rng) - mean).clip(-1e100, 1e100)
                by_walk = far.weights @ gaps, far.weights @ gaps**2, far.weights * far.last @ gaps**2
                found += np.abs(by_walk).max(axis=1)
        return found

    @cached_property
    def _typical(self) -> tuple[Expr, Chain]:
        return simplify(*self.query.represent(self._draws.heaviest, {}))

    @cached_property
    def _named(self) -> bool:
        return closed_form(*self._typical) is not None

    @cached_property
    def _exact(self) -> PosteriorMixture | None:
        """The exact law at each point, if anything is left to chance there and it is quick to get."""
        query, (expr, chain) = self.query, self._typical
        variables = len(chain.ancestry([expr]))
        if variables and (self._named or (query.groups == 1 and variables <= 1 + (head(expr) in TESTS))):
            with suppress(NoIntegral):
                return PosteriorMixture(
                    lambda some, block: query.law_at(some, block, {}), self._draws, query.groups, query.cells
                )
        return None

    def _growth(self) -> tuple[Growth, Floats]:
        """How the quantity grows in the tails, and where the draws show a tail that following it did not."""
        query, expr = self.query, self.query.expr
        if isinstance(expr, Unknown) and expr.name in self._draws.continuous:
            indices, shapes = (array[picked(expr.index)] for array in self._draws.tails.of(expr.name))
            return Growth(*(_MARGIN / np.maximum(indices[:, ::-1].T, 1e-9))), shapes.max(axis=1) > 0.5
        return simulated_growth(query), np.zeros(query.groups, dtype=bool)
