"""A likelihood that is known only up to a constant, and says nothing of what else might have been observed."""

from __future__ import annotations

from typing import NoReturn

from priorly.algebra.expression import ONE, Expr
from priorly.errors import ModelError
from priorly.model.laws import Evaluator, Law, Rewriter


class Likelihood(Law):
    """Its observed name only labels it, and has the value 1."""

    name = "Likelihood"
    discrete = True
    has_evidence = False

    def __init__(self, log: Expr) -> None:
        self.log, self.expressions = log, (log,)

    def log_density(self, *x: Expr) -> Expr:
        return self.log

    def map(self, rewrite: Rewriter) -> Law:
        return Likelihood(rewrite(self.log))

    def bounds(self) -> tuple[Expr, Expr]:
        return ONE, ONE

    def realise(self, value: Evaluator) -> NoReturn:
        raise ModelError(
            "A likelihood up to a constant cannot predict or check data. Give their distribution, as in "
            "y ~ Binomial(20, θ); y = 7."
        )
