"""The law of a quantity given an event: its own law cut off, or else the draws in which the event holds."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from priorly.algebra.expression import Expr, Number, call, head
from priorly.algebra.ranges import Range
from priorly.distributions.truncated import Truncated
from priorly.errors import QuestionError
from priorly.inference.points import SAMPLERS
from priorly.questions.moments import Moments
from priorly.questions.sampled import Sampled
from priorly.questions.solution import SIMULATION, Solution, Spread

_OTHERWISE = -1.2345e150
"""The value in a draw where the event fails."""
_FEWEST_KEPT = 100


class Conditioned(Solution):
    def __init__(
        self, solve: Callable[[Expr], Solution], expr: Expr, event: Expr, moments: Callable[[], Moments]
    ) -> None:
        self._solve, self._expr, self._event, self._find = solve, expr, event, moments
        self.whole, self.ends = solve(expr), _interval(event, expr)
        """`ends` are those that the event sets, if it says no more than that."""

    @cached_property
    def _found(self) -> Moments:
        return self._find()

    def moments(self, with_sd: bool) -> Moments:
        return self._found

    def rough_scale(self) -> float:
        low, _, high = self.spread.law.bulk()[:, 0]
        return float(high - low) / 2

    def density(self, x: float) -> None:
        return None

    @cached_property
    def spread(self) -> Spread:
        if self.ends:
            law, cdf_error, method = self.whole.spread
            if not (isinstance(law, Sampled) or law.discrete or law.atoms()[0].size):
                lower, upper = np.array(self.ends)[:, None]
                mass = max(law.cdf(upper) - law.cdf(lower), law.sf(lower) - law.sf(upper))
                slack = sum(cdf_error(end) for end in (lower, upper) if np.isfinite(end))
                return Spread(Truncated(law, lower, upper), lambda x: (cdf_error(x) + slack) / mass, method)
        marked = self._solve(call("where", self._event, self._expr, _OTHERWISE))
        kept = marked._sampled.without(_OTHERWISE, _FEWEST_KEPT)
        if kept is None:
            raise QuestionError("The condition holds in too few draws for this. Widen it, or ask P or E given it.")
        return Spread(
            kept, kept.cdf_error, method if (method := getattr(marked, "method", "")) in SAMPLERS else SIMULATION
        )


def _interval(event: Expr, expr: Expr) -> Range | None:
    if head(event) == "and":
        first, second = (_interval(own, expr) for own in event.args)
        return first and second and (max(first[0], second[0]), min(first[1], second[1]))
    if head(event) in ("<", "<=", ">", ">=") and expr in event.args:
        at = event.args.index(expr)
        if isinstance(bound := event.args[1 - at], Number):
            return (-math.inf, bound.value) if (head(event)[0] == "<") != at else (bound.value, math.inf)
    return None
