"""Each action's chance of being best, and the value of perfect information."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce
from statistics import mode

import numpy as np

from priorly.algebra.expression import ONE, ZERO, Expr, call
from priorly.algebra.operations import Operation
from priorly.algebra.separation import Terms, assemble, separate
from priorly.posterior.asking import Question
from priorly.posterior.marginal import Estimate
from priorly.questions.contest import contest

_SIDE_BY_SIDE = Operation("side by side", lambda *values: np.nan)
"""Holds several quantities, so that one query puts them in the same variables."""


def chances_and_regret(question: Question, utilities: Sequence[Expr], best: Expr) -> tuple[list[Estimate], Estimate]:
    """The regret is that of the `best` action. One contest gives all, if it can; else each is a question."""
    solution = question.solve(call(_SIDE_BY_SIDE, *_without_common_terms(utilities)))
    if not solution.query.parts:
        together, chain = solution.query.represent({}, {})
        if len(chain.ancestry([together])) > 2 and (found := contest(together.args, chain, solution.query.tolerance)):
            chances, errors, regrets, regret_errors = (array.tolist() for array in found)
            estimate, at = partial(Estimate, method=solution.method), utilities.index(best)
            return list(map(estimate, chances, errors)), estimate(regrets[at], regret_errors[at])
    unbeaten = [
        reduce(partial(call, "and"), [call(">=", own, other) for other in utilities if other != own] or [ONE])
        for own in utilities
    ]
    shortfall = reduce(partial(call, "max"), [other - best for other in utilities if other != best], ZERO)
    return list(map(question.expectation, unbeaten)), question.expectation(shortfall)


def _without_common_terms(utilities: Sequence[Expr]) -> list[Expr]:
    """Taking the same from all changes no comparison: B - A, C - A and 0 become B, C and A."""
    terms: list[Terms] = [separate(expr, set(expr.symbols), lambda _: None) for expr in utilities]
    monomials = dict.fromkeys(monomial for own in terms for monomial in own if monomial)
    common = {m: mode(sorted((own.get(m, ZERO) for own in terms), key=lambda c: c != ZERO)) for m in monomials}
    shifted = [{m: own.get(m, ZERO) - common.get(m, ZERO) for m in {**own, **common}} for own in terms]
    return [assemble({m: c for m, c in own.items() if c != ZERO}) for own in shifted]
