"""Priors under which a group depends on others of its plate: series in time, and fields on a map."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from priorly.algebra.expression import ONE, Expr, add, call
from priorly.distributions.base import Distribution
from priorly.errors import QuestionError
from priorly.model.laws import Condition, Evaluator, Law, Rewriter
from priorly.numerics.logarithms import LOG_ROOT_TWO_PI


class Linked(Law):
    """Its rows are the terms of one joint density. No group can be drawn alone, so an engine always takes it."""

    drawn = False

    def realise(self, value: Evaluator) -> Distribution:
        raise QuestionError(f"Under {self.name}, no group has a distribution apart from its neighbours.")


class Series(Linked):
    """Each step follows the `usual` law, given earlier ones, unless the test of one of the `starts` holds."""

    name = "a series"

    def __init__(self, usual: Law, starts: Sequence[tuple[Expr, Law]]) -> None:
        self.usual, self.starts = usual, tuple(starts)
        self.expressions = (*usual.expressions, *(expr for test, law in starts for expr in (test, *law.expressions)))
        self.proper, self.discrete = usual.proper and all(law.proper for _, law in starts), usual.discrete

    def _by_case(self, values: Sequence[Expr]) -> Expr:
        """From one for the usual law, and one for each start."""
        cases = zip(self.starts, values[1:], strict=True)
        chosen = ((test, own) for (test, _), own in cases if own != values[0])
        return reduce(lambda others, case: call("where", *case, others), chosen, values[0])

    @property
    def laws(self) -> list[Law]:
        return [self.usual, *(law for _, law in self.starts)]

    @property
    def tests(self) -> list[Expr]:
        """For each of the laws, that a step follows it."""
        tests = [test for test, _ in self.starts]
        return [ONE - add(*tests), *tests]

    def log_density(self, *x: Expr) -> Expr:
        return self._by_case([law.traced(x) for law in self.laws])

    def map(self, rewrite: Rewriter) -> Law:
        return Series(self.usual.map(rewrite), [(rewrite(test), law.map(rewrite)) for test, law in self.starts])

    def value_of(self, target: Expr) -> Expr:
        return self.usual.value_of(target)

    def bounds(self) -> tuple[Expr, Expr]:
        lowers, uppers = zip(*(law.bounds() for law in self.laws), strict=True)
        return self._by_case(lowers), self._by_case(uppers)

    def support(self, *x: Expr) -> list[Condition]:
        cases = zip(self.tests, self.laws, strict=True)
        return [own._replace(when=call("and", test, own.when)) for test, law in cases for own in law.support(*x)]


class Differences(Linked):
    """A Normal whose log density is a constant, less log(scale) and Σ (difference / scale)² / 2, in each group."""

    name = "ICAR"

    def __init__(self, scale: Expr, differences: Sequence[Expr], constant: float) -> None:
        self.scale, self.differences, self.constant = scale, tuple(differences), constant
        self.expressions = (scale, *differences)

    def log_density(self, *x: Expr) -> Expr:
        squares = add(*(call("square", own / self.scale) for own in self.differences))
        return self.constant - LOG_ROOT_TWO_PI - call("log", self.scale) - squares / 2

    def map(self, rewrite: Rewriter) -> Law:
        return Differences(rewrite(self.scale), [rewrite(own) for own in self.differences], self.constant)
