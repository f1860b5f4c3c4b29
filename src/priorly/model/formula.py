"""A proper law that is given by the formula of its density, and belongs to no family."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from priorly.algebra.expression import Expr, Symbol, substitute
from priorly.distributions.base import Distribution
from priorly.model.laws import Evaluator, Law, Rewriter, X


def parameter(position: int) -> Symbol:
    return Symbol("parameter", position)


class Formula(Law):
    """`template` is the log density, in `X` and a `parameter` for each expression. The first two are the bounds.

    `distribution` takes the values of the expressions.
    """

    name = "Density"

    def __init__(
        self,
        template: Expr,
        expressions: Sequence[Expr],
        distribution: Callable[..., Distribution],
        discrete: bool,
        closed: tuple[bool, bool],
    ) -> None:
        self.template, self.expressions, self.distribution = template, tuple(expressions), distribution
        self.discrete, self.closed = discrete, closed

    def log_density(self, *x: Expr) -> Expr:
        return substitute(self.template, {X: x[0], **{parameter(k): own for k, own in enumerate(self.expressions)}})

    def method(self, name: str, x: Expr) -> Expr:
        return self.log_density(x) if name == "log_density" else super().method(name, x)

    def map(self, rewrite: Rewriter) -> Law:
        return Formula(self.template, [*map(rewrite, self.expressions)], self.distribution, self.discrete, self.closed)

    def realise(self, value: Evaluator) -> Distribution:
        return self.distribution(*map(value, self.expressions))

    def bounds(self) -> tuple[Expr, Expr]:
        return self.expressions[0], self.expressions[1]

    def includes_ends(self) -> tuple[bool, bool]:
        return self.closed
