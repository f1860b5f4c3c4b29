"""The law of a query at the draws of a sampler, with the Monte Carlo error of each summary."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property

import numpy as np

from priorly.errors import QuestionError
from priorly.inference.draws import Draws, TailSample
from priorly.inference.points import MOST_KEPT
from priorly.model.cells import take_points
from priorly.model.graph import Unknown, picked
from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import finite_or, quiet
from priorly.numerics.pareto import FINITE_VARIANCE_K
from priorly.questions import work
from priorly.questions.drawn_moments import judged, judged_mixture, simulated_growth
from priorly.questions.integrals.existence import SLACK, Growth
from priorly.questions.mixture import PosteriorMixture
from priorly.questions.moments import Moments, Numerical, unit_near
from priorly.questions.sampled import Sampled
from priorly.questions.solution import PLENTY, UNDEFINED, Solution, Spread
from priorly.questions.work import NoIntegral

_MOST_REPEATS = 10
"""Draws at each point. With so many, the error is that of the points."""
_OVER_BUDGET = 2
"""Since the count of draws is then rounded down to a power of two."""
_FEWEST_FAR, _NO_GAIN = 16, 5e-3
"""Points beyond the draws that are always afforded; and the share of a variance that is not worth one."""
_MOST_COMPUTED = 8_000_000
"""Values of a repeated definition, such as a long recursion, that are kept whatever the budget."""
_MARGIN = 1.03
"""A tail index that was measured this little above the order of a moment leaves it unsettled."""
_SOME_WIDENING, _MOST_ERROR = 0.01, 0.1
"""Shares of an sd. If the regions beyond the draws add the first, it is not given with an error above the second."""
_ENDLESS, _ENDLESS_VARIANCE = 0.01, 0.001
"""If the farthest slice of those regions holds this share of a mean or a variance, there is no telling its end."""
_SD_PER_DEVIATION = 1.25
"""For a Normal."""


class DrawnSolution(Solution):
    """What was integrated out has its exact law at each draw, or is drawn from it. Many new rows use fewer draws."""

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

    def _within_budget(self, each: float, fewest: int, most: float = np.inf) -> Draws:
        """The draws that can be afforded, at this work for each. An unknown that was sampled has them all."""
        count = min(max(_OVER_BUDGET * self._budget / each, fewest), most)
        if self.query.variables:
            return self._draws.fewer(int(count))
        count = max(count, _MOST_COMPUTED / self.query.groups)
        is_long = count < len(self._draws) and not isinstance(self.query.expr, Unknown)
        return self._draws.fewer(int(count)) if is_long else self._draws

    @property
    def _cells_of_steps(self) -> int:
        return 1 + sum(step.conditional_cells for step in self.query.steps)

    @cached_property
    def _at_draws(self) -> PosteriorMixture | None:
        """The exact law at each point, if anything is left to chance there and it is quick to get."""
        query = self.query
        with suppress(NoIntegral):
            each = query.work(0, [])
            closed = query.variables and not isinstance(query.typical, Numerical)
            if closed or (query.variables and each * len(self._draws) <= self._first_budget):
                each = query.work(work.TABLE, []) if closed else each
                draws = self._within_budget(each, work.FEWEST_POINTS, MOST_KEPT / self._cells_of_steps)
                return self._mixture(query.law_at, draws)
        return None

    @cached_property
    def _sampled(self) -> Sampled:
        query, rng = self.query, np.random.default_rng(self._seed)
        each = work.DRAW * query.groups * max(query.variables, 1) + query.arithmetic
        draws, exact = self._within_budget(each + query.cells, _OVER_BUDGET * work.FEWEST_DRAWS), self._at_draws
        closed = exact and exact.points is draws and not exact.cdf_tolerance
        repeats = self._budget / len(draws) / (8 * each if closed else each + 15 * query.cells)
        repeats = int(np.clip(repeats, 1, _MOST_REPEATS)) if query.variables else 1
        chosen = np.repeat(np.arange(len(draws)), repeats)
        if exact and closed:
            laws = (law[np.repeat(np.arange(law.batch[0]), repeats)] for _, law in exact.blocks())
            values = np.concatenate([law.draw(rng) for law in laws])
        else:
            values = query.draw_at(take_points(draws.values, chosen), len(chosen), rng)
        weights = draws.weights[chosen]
        if np.isnan(values).any(axis=1)[weights > 0].any():
            raise QuestionError(UNDEFINED)
        return Sampled(values.T, weights, min(draws.diagnostics["ess"], len(chosen)))

    @property
    def _scarce(self) -> bool:
        return bool(self.query.variables) and (super()._scarce or PLENTY * self._cells_of_steps > MOST_KEPT)

    @cached_property
    def spread(self) -> Spread:
        return self._simulated_spread(self.method)

    def density(self, x: float) -> None:
        return None

    @quiet
    def _find_moments(self, with_sd: bool) -> Moments:
        growth, shapes, suspect = self._growth()
        suspect |= bool(self.query.simulated or self.query.arithmetic)  # No rule tells how such a quantity grows.
        if not self._at_draws:
            found = judged(self._sampled.moments(self.method), self._sampled, shapes, suspect)
        else:
            found = judged_mixture(self._at_draws, suspect | (shapes >= FINITE_VARIANCE_K))._replace(method=self.method)
        shift, width, last_shift, last_width = self._beyond_the_draws(found.mean, unit_near(found.sd))
        sd, widening = found.sd, np.nan_to_num(np.hypot(found.sd, width) - found.sd)
        bias = sum(part.points.error for part in self.query.parts) * finite_or(sd, 0.0)
        sd_error = found.sd_error + np.fmax(shift, widening) + bias
        found = found._replace(mean_error=found.mean_error + shift + bias, sd_error=sd_error)
        # A quantity that is the same at every draw has no scale to judge by, and gets only an error.
        scale = np.where(np.isfinite(sd), sd, found.mean_error * np.sqrt(len(self._draws)))
        if shift.any() and not self._at_draws:  # One far draw can make the sd, but not the mean deviation.
            scale = np.fmin(scale, _SD_PER_DEVIATION * np.abs(self._sampled.deviations()).sum(axis=1))
        blurred = (widening > _SOME_WIDENING * sd) & (found.sd_error > _MOST_ERROR * sd)
        blurred &= ~np.isfinite(self.query.range).all()  # Within bounds, nothing can lie far beyond what was seen.
        found = found.unsettled(
            ((shift > scale) | (last_shift > _ENDLESS * scale)) & (scale > 0),
            blurred | ((last_width > _ENDLESS_VARIANCE**0.5 * sd) & (sd > 0)),
        )
        return growth.settle(found)

    def _beyond_the_draws(self, mean: Floats, unit: Floats) -> Floats:
        """By group, what the far tails add to the mean and, in quadrature, to the sd; and what their last slices do."""
        query, rng, found = self.query, np.random.default_rng([self._seed, 2]), np.zeros((4, self.query.groups))
        # Which of a few values it takes is a matter of events, to which those regions add no more than their mass.
        is_class = isinstance(query.expr, Unknown) and bool(query.steps) and query.typical.discrete
        is_class = is_class and bool(np.isfinite(query.range).all())
        for points in (part.points for part in query.parts if not (query.is_event or is_class)):
            if isinstance(points, Draws) and (far := self._affordable(points)):
                values = {**self._draws.heaviest, **far.values}
                gaps = np.nan_to_num((query.draw_at(values, len(far.last), rng) - mean) / unit).clip(-1e100, 1e100)
                by_walk = [weights @ gaps**k for weights in (far.weights, far.weights * far.last) for k in (1, 2)]
                found += np.abs(by_walk).max(axis=1)
        found[1::2] **= 0.5
        return found * unit

    def _affordable(self, draws: Draws) -> TailSample | None:
        """A costly conditional grows no faster than its scales, so it is followed only where those gain most."""
        far, most = draws.tails.tail_sample, int(self._budget / self._cells_of_steps) + _FEWEST_FAR
        if far is None or len(far.last) <= most or not (given := [n for n in self.query.given if n in far.values]):
            return far
        near, beyond = (np.hstack([own[name] for name in given]) for own in (draws.values, far.values))
        mean = draws.weights @ near
        gains = far.weights.sum(axis=0) * (np.square(beyond - mean) / (draws.weights @ np.square(near - mean))).max(
            axis=1
        )
        order = np.argsort(gains)
        kept = order[np.cumsum(gains[order]) > _NO_GAIN][-most:]
        return TailSample(take_points(far.values, kept), far.weights[:, kept], far.last[kept]) if kept.size else None

    def _growth(self) -> tuple[Growth, Floats, bool]:
        """How the quantity grows in the tails; the largest Pareto shape that this or the draws suggest; and whether it
        is a function of unknowns with heavy-tailed draws, whose extremes may cancel, so that its own draws must tell.
        """
        query, expr = self.query, self.query.expr
        if isinstance(expr, Unknown) and expr.name in self._draws.continuous:
            indices, shapes = (array[picked(expr.index)] for array in self._draws.tails.of(expr.name))
            growth = Growth(*((1 + 10 * SLACK) / np.maximum(indices[:, ::-1].T, 1e-9)))
            return growth, np.maximum(shapes.max(axis=1), _MARGIN * growth.rate), False
        if self._at_draws and not query.continuous and not any(part.points.rays for part in query.parts):
            # Only the laws at the draws can then have a heavy tail, and they know their own.
            return Growth.none(query.groups), np.zeros(query.groups), False
        sampled = [part.points for part in query.parts if isinstance(part.points, Draws)]
        tails = (own.tails.of(name) for own in sampled for name in own.continuous if name in query.continuous)
        return (
            (growth := simulated_growth(query)),
            growth.rate,
            any(own.shapes.max() > FINITE_VARIANCE_K for own in tails),
        )
