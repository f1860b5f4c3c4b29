"""The rule that collapses a hierarchy: groups whose Beta or Gamma prior depends on other unknowns.

Each group's marginal likelihood is the ratio of two normalising constants, written with rising factorials so that it
stays accurate as the prior grows infinitely tight. If the groups share their prior, equal counts are computed once.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from priorly.algebra.expression import call
from priorly.algebra.operations import Operation
from priorly.distributions.base import Distribution
from priorly.elimination.conjugate.kernel import LOG, Logarithm, Statistic
from priorly.elimination.conjugate.recognition import Coefficients, GammaPower, TwoEnds
from priorly.elimination.conjugate.update import Independent, Update
from priorly.elimination.step import Conditional, trial_point
from priorly.model.cells import NUMPY, Arithmetic, Values
from priorly.model.graph import is_known, names_in
from priorly.model.laws import Named
from priorly.model.sums import total_of
from priorly.numerics.arrays import Floats, Integers, Value
from priorly.numerics.elementwise import floats, quiet
from priorly.numerics.saddle_point import log_beta, log_rising

_HUGE_COUNT = 1e5
"""From here log Γ(count) is left out of the rising factorial, whose digits it would swamp."""
_LOGS_PER_GAMMA = 10
"""Logarithms that cost as much as one log Γ."""
_LOG_RISING = Operation("log_rising", log_rising, formula=lambda a, k: call("gammaln", a + k) - call("gammaln", a))
_LOG_RISING_SCALED = Operation(
    "log_rising_scaled",
    lambda a, k: np.where(k > 0, -log_beta(a, k), 0.0),
    formula=lambda a, k: call(_LOG_RISING, a, k) - call("gammaln", call("where", k, k, 1)),
)


class SufficientStatistics:
    """The distinct values in a row, each with its total weight."""

    def __init__(self, values: Floats, weights: Floats) -> None:
        self.values, position = np.unique(values, return_inverse=True)
        self.weights = np.bincount(position.ravel(), np.broadcast_to(weights, values.shape).ravel())

    @cached_property
    def exceeding(self) -> Floats | None:
        """The weight above each of 0, 1, 2 and so on, if the values are whole and not far apart.

        Γ(a + k) / Γ(a) is a (a + 1) ... (a + k - 1), so this is how often each factor occurs in all the groups.
        """
        if self.values[-1] > _LOGS_PER_GAMMA * len(self.values) or (self.values % 1).any():
            return None
        return floats(np.cumsum(np.bincount(self.values.astype(np.intp), self.weights)[:0:-1])[::-1])

    def total(self, function: Callable[[Floats], Floats]) -> Floats:
        """The weighted sum of a function whose values lie along the last axis."""
        return function(self.values) @ self.weights


class Hierarchy(Update):
    @classmethod
    def of(cls, step: Update) -> Update:
        """The same step in its faster form, if that applies."""
        (_, _, shape, _), *others = step.components
        law = step.prior.law
        if (
            others
            or not isinstance(law, Named)
            or not names_in(law.expressions)
            or not isinstance(shape, GammaPower | TwoEnds)
        ):
            return step
        whole = tuple(getattr(end, "value", None) for end in law.bounds()) == shape.support
        counts = [c for child in step.children for s, c in child.coefficients.items() if isinstance(s, Logarithm)]
        if not whole or any(cut.any() for cut in shape.is_cut()) or not all(map(is_known, counts)):
            return step
        faster = cls.__new__(cls)
        vars(faster).update(vars(step))
        return faster if faster._prepare(shape) else step

    def _prepare(self, shape: GammaPower | TwoEnds) -> bool:
        self._shape, self.delicate, trial = shape, (), trial_point(self.given, self.parameters)
        self._steady = all(is_known(c) for child in self.children for c in child.coefficients.values())
        self._trial_added = added = self._sum_children(trial)
        self._exposures: list[SufficientStatistics] = []
        if isinstance(shape, GammaPower):
            self._counts = [added[LOG] / shape.k]
            self._exposures = [
                SufficientStatistics(-added[shape.power], weights) for weights in (np.ones(1), self._counts[0])
            ]
        else:
            successes, failures = (added[statistic] for statistic in shape.statistics)
            self._counts = [successes, failures, successes + failures]
        if min(counts.min() for counts in self._counts) < 0:
            return False
        self._distinct = [SufficientStatistics(counts, np.ones(1)) for counts in self._counts]
        self._shared = all(total.alike for total in self.components[0].prior.sums.values())
        if self._shared and self._steady:
            self.cells = 2 * sum(len(statistics.values) for statistics in [*self._distinct, *self._exposures])
        # The terms that hold no unknown come from the general rule, once.
        self._offset = 0.0
        self._offset = float((super().log_marginal(trial) - self.log_marginal(trial))[0])
        return bool(np.isfinite(self._offset))

    def _sum_children(self, values: Values, on: Arithmetic = NUMPY) -> dict[Statistic, Floats]:
        empty = np.zeros((1, self.size))
        return {
            s: empty + total_of((c.sums[s] for c in self.children if s in c.sums), values, on)
            for s in self._shape.statistics
        }

    def _added(self, values: Values, on: Arithmetic = NUMPY) -> Coefficients:
        return self._trial_added if self._steady else self._sum_children(values, on)

    def _prior(self, values: Values, on: Arithmetic = NUMPY) -> Coefficients:
        sums = self.components[0].prior.sums
        return {s: total(values, on)[:, : 1 if total.alike else None] for s, total in sums.items()}

    def _rising(self, a: Floats, which: int, on: Arithmetic) -> Value:
        """The sum over groups of log Γ(a + count) - log Γ(a), up to a constant."""
        distinct = self._distinct[which]
        if self._shared and (exceeding := distinct.exceeding) is not None:
            return on.xp.log(a + np.arange(len(exceeding))) @ exceeding
        each = partial(on.function(_LOG_RISING if distinct.values[-1] < _HUGE_COUNT else _LOG_RISING_SCALED), a)
        return distinct.total(each) if self._shared else each(self._counts[which]).sum(axis=1)

    @quiet
    def log_marginal(self, values: Values, on: Arithmetic = NUMPY, extra: Coefficients | None = None) -> Value:
        shape, prior, xp = self._shape, self._prior(values, on), on.xp
        if isinstance(shape, TwoEnds):
            a, b = (prior[statistic] for statistic in shape.statistics)
            return self._offset + self._rising(a, 0, on) + self._rising(b, 1, on) - self._rising(a + b, 2, on)
        a, rate = prior[LOG] / shape.k, -prior[shape.power]
        if self._shared and self._steady:
            lost = self._exposures[0].total(lambda e: a * xp.log1p(e / rate))
            lost = lost + self._exposures[1].total(lambda e: xp.log(rate + e))
        else:
            exposure = -self._added(values, on)[shape.power]
            lost = (a * xp.log1p(exposure / rate) + self._counts[0] * xp.log(rate + exposure)).sum(axis=1)
        return self._offset + self._rising(a, 0, on) - lost

    def condition(self, values: Values) -> Conditional:
        prior, added = self._prior(values), self._added(values)

        @quiet
        def law(groups: Integers) -> Distribution:
            own = {s: (c if c.shape[1] == 1 else c[:, groups]) + added[s][:, groups] for s, c in prior.items()}
            return self._shape.whole(own)

        return Independent(self.name, law)

    def twins(self) -> tuple[Integers, Integers] | None:
        if not (self._shared and self._steady):
            return None
        first, second = (np.unique(added[0], return_inverse=True)[1] for added in self._trial_added.values())
        return np.unique(first * (second.max() + 1) + second, return_index=True, return_inverse=True)[1:]
