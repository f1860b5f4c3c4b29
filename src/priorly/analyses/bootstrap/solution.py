"""The posterior of an expression in statistics: exact where that is known, else from the draws."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from priorly.algebra.expression import Expr, Number, evaluate, head, walk
from priorly.algebra.operations import TESTS
from priorly.analyses.bootstrap.exact import linear_form, quantile_law
from priorly.analyses.bootstrap.folding import in_group
from priorly.analyses.bootstrap.sample import Drawn, Sample
from priorly.analyses.bootstrap.statistics import statistics_in
from priorly.distributions.base import Distribution
from priorly.distributions.finite import Point
from priorly.errors import QuestionError
from priorly.numerics.arrays import EPSILON, Booleans, Floats
from priorly.posterior.marginal import Block
from priorly.questions.moments import Moments
from priorly.questions.sampled import Sampled
from priorly.questions.solution import SIMULATION, Solution, Spread

EXACT = "exact"
_ROUNDING = 1e-13
_HEAVY = 0.45
"""One over a tail index. From 1/2 on there is no variance, and the estimate is given a margin."""
_CELLS = 500_000
"""Groups × draws, or groups × rows, in one block of summaries."""


class Quantity:
    """An expression in the statistics of a sample."""

    def __init__(self, name: str, expr: Expr, sample: Sample) -> None:
        self.name, self.expr, self.sample, self.statistics = name, expr, sample, statistics_in([expr])
        self.grouped = bool(sample.levels[0]) and any(statistic.group is None for statistic in self.statistics)
        self.size = len(sample.levels) if self.grouped else 1
        self.linear = linear_form(expr, sample.selections)
        self.mean: Floats | None = self.linear.mean if self.linear else None
        self.sd: Floats | None = self.linear.sd() if self.linear else None

    def blocks(self, most: int | None = None) -> Iterator[Block]:
        """Of the first `most` groups, or of all."""
        own = [self.sample.selections[s] for s in self.statistics if s in self.sample.selections]
        width = max([self.sample.replicates, *(int((rows.ends - rows.starts).max()) for rows in own)])
        size, step = min(most or self.size, self.size), max(_CELLS // width, 1)
        return (self._block(slice(start, min(start + step, size))) for start in range(0, size, step))

    def _block(self, groups: slice) -> Block:
        labels = [f"{self.name}[{level}]" for level in self.sample.levels[groups]] if self.grouped else [self.name]
        return Block(lambda: labels, BootstrapSolution(self, groups), len(labels))

    def draws(self, drawn: Drawn, groups: slice) -> Floats:
        """By group and draw."""
        values = self.evaluate(self.expr, drawn, groups)
        if not (finite := np.isfinite(values)).all():
            worst = int(np.argmin(finite.mean(axis=1)))
            group = in_group(self.sample.levels[groups][worst]) if self.grouped else ""
            raise QuestionError(
                f"{self.name} is undefined or infinite{group} in {np.sum(~finite[worst]):,} of {values.shape[1]:,} "
                "draws, as the log of a negative number or a division by zero is. Guard it with where(...)."
            )
        return values

    def evaluate(self, expr: Expr, drawn: Drawn, groups: slice) -> Floats:
        values: Drawn = {}
        for statistic in statistics_in([expr]):
            if statistic.group is None:
                values[statistic] = drawn[statistic][groups]
            elif (of_each := statistic.within(None)) in drawn:
                values[statistic] = drawn[of_each][self.sample.levels.index(statistic.group)]
            else:
                values[statistic] = drawn[statistic]
        return np.atleast_2d(evaluate(expr, values)).astype(float)


class BootstrapSolution(Solution):
    """For a run of groups."""

    def __init__(self, quantity: Quantity, groups: slice) -> None:
        self._quantity, self._groups = quantity, groups

    @cached_property
    def exact_law(self) -> Distribution | None:
        quantity, groups = self._quantity, self._groups
        if isinstance(quantity.expr, Number):
            return Point([quantity.expr.value])
        if quantity.mean is not None and quantity.sd is not None and not quantity.sd[groups].any():
            return Point(quantity.mean[groups]) if np.isfinite(quantity.mean[groups]).all() else None
        first, *others = quantity.statistics
        if first.kind == "quantile" and not others:
            return quantile_law(quantity.expr, first, quantity.sample.selections[first], groups)
        return quantity.linear.share(groups) if quantity.linear else None

    @cached_property
    def _sampled(self) -> Sampled:
        return Sampled(self._quantity.draws(self._quantity.sample.drawn, self._groups))

    @cached_property
    def spread(self) -> Spread:
        if (law := self.exact_law) is None:
            return Spread(self._sampled, self._sampled.cdf_error, SIMULATION)
        return Spread(law, lambda x: 2 * _ROUNDING * np.minimum(law.cdf(x), law.sf(x)), EXACT)

    def moments(self, with_sd: bool) -> Moments:
        quantity, groups = self._quantity, self._groups
        if quantity.mean is not None and (quantity.sd is not None or not with_sd):
            mean = quantity.mean[groups]
            sd = np.full(len(mean), np.nan) if quantity.sd is None else quantity.sd[groups]
        elif law := self.exact_law:
            mean, sd = law.mean, law.sd
        else:
            drawn, unsettled = self._sampled.moments(SIMULATION), self._unsettled()
            drawn = drawn if quantity.mean is None else drawn._replace(mean=quantity.mean[groups])
            return drawn.unsettled(unsettled, unsettled)
        scale = np.nan_to_num(sd) if with_sd else np.minimum(np.nan_to_num(sd), np.abs(mean))
        return Moments.of(mean, sd, _ROUNDING * scale + EPSILON * np.abs(mean), EXACT)

    def _unsettled(self) -> Booleans:
        """Where the draws come so near a pole that their mean and sd would say nothing.

        Every statistic is bounded, so only a division can make a tail heavy. It does where the divisor takes both
        signs, or where Hill's estimate of the tail index of its reciprocal is too low for a variance.
        """
        quantity = self._quantity
        unsettled = np.zeros(self._sampled.batch, dtype=bool)
        for divisor, power in _poles(quantity.expr):
            values = quantity.evaluate(divisor, quantity.sample.drawn, self._groups)
            nearest = np.sort(np.abs(values), axis=1)[:, : 2 * int(np.sqrt(values.shape[1]))]
            with np.errstate(all="ignore"):
                heavy = power * np.log(nearest[:, -1:] / nearest).mean(axis=1) > _HEAVY
            unsettled |= heavy | ((values.min(axis=1) < 0) & (values.max(axis=1) > 0))
        return unsettled

    def rough_scale(self) -> float:
        sd = self._quantity.sd
        return float((self.spread.law.sd if sd is None else sd)[0])


def _poles(expr: Expr) -> Iterator[tuple[Expr, float]]:
    """The divisors through which an expression may be unbounded, each with its power."""
    bounded = {*TESTS, "logistic", "Phi", "log", "log10", "logit", "probit"}
    for node in walk(expr, lambda inner: head(inner) in bounded):
        if head(node) == "/" and node.args[1].symbols:
            yield node.args[1], 1.0
        elif head(node) == "^" and isinstance(power := node.args[1], Number) and power.value < 0:
            yield node.args[0], -power.value
