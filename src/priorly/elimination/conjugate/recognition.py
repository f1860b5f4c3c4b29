"""The family whose statistics and support match a kernel.

The coefficient of each logarithm is held plus one, which is the form that the families' shapes take.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from priorly.algebra.expression import Expr, Symbol, call
from priorly.algebra.operations import Operation
from priorly.algebra.printing import spell
from priorly.distributions.affine import affine
from priorly.distributions.base import Distribution
from priorly.elimination.conjugate.kernel import LINEAR, LOG, QUADRATIC, Logarithm, Power, Source, Statistic
from priorly.elimination.step import Declined
from priorly.model.cells import Arithmetic
from priorly.model.sums import RowSum
from priorly.numerics.arrays import EPSILON, Booleans, Floats, Value

Coefficients = Mapping[Statistic, Floats]

_LEAST_LOG_ORDINATE = -1e4
"""No law of doubles is so low in its bulk. The anchor was lost to overflow, and Bayes' rule there is noise."""


class Shape(ABC):
    """A kind of kernel, cut to the bounds `lower` and `upper` of each group."""

    statistics: tuple[Statistic, ...]
    support: tuple[Floats | float, Floats | float]
    formula: Callable[..., Expr] | None = None
    """The log density of the whole family, from t and the coefficients."""

    def __init__(self, lower: Floats, upper: Floats) -> None:
        self.lower, self.upper = lower, upper

    @abstractmethod
    def whole(self, c: Coefficients) -> Distribution:
        """The family, before any cut."""

    @abstractmethod
    def anchor(self, c: Coefficients, xp: Value) -> Value:
        """A point where its density is not small."""

    @abstractmethod
    def diverges(self, c: Coefficients) -> tuple[Booleans, Booleans]:
        """Whether the kernel fails to be integrable at each end of the family's support."""

    def worth(self, c: Coefficients) -> Floats:
        """The denominator of the mean, where its numerator and this both add up over prior and data. Else NaN."""
        return np.nan * c[self.statistics[0]]

    def is_cut(self) -> tuple[Booleans, Booleans]:
        return self.lower > self.support[0], self.upper < self.support[1]

    @cached_property
    def _cut(self) -> bool:
        return any(cut.any() for cut in self.is_cut())

    @property
    def is_plain(self) -> bool:
        """Whether no bound comes into its normalising constant."""
        return self.formula is not None and not self._cut

    def law(self, c: Coefficients) -> Distribution:
        """The normalised kernel."""
        if not self._cut:
            return self.whole(c)
        from priorly.distributions.truncated import Truncated

        return Truncated(self.whole(c), self.lower, self.upper)

    def ordinate(self, c: Coefficients, on: Arithmetic) -> tuple[Value, Value]:
        """A point within the law, and its log density there: -inf if the kernel diverges, inf if it cannot be had."""

        def compute(t: Floats, *coefficients: Floats) -> Floats:
            return self.law(dict(zip(self.statistics, coefficients, strict=True))).log_density(t)

        xp, density = on.xp, Operation("log_density", compute, formula=self.formula if self.is_plain else None)
        anchor = xp.clip(self.anchor(c, xp), self.lower, self.upper) if self._cut else self.anchor(c, xp)
        found = on.function(density)(anchor, *(c[statistic] for statistic in self.statistics))
        is_usable = xp.isfinite(found) & (found > _LEAST_LOG_ORDINATE)
        return anchor, xp.where(xp.logical_or(*self.diverges(c)), -np.inf, xp.where(is_usable, found, np.inf))


class NormalKernel(Shape):
    """t and t²: a Normal."""

    statistics = (LINEAR, QUADRATIC)
    support = (-np.inf, np.inf)

    def whole(self, c: Coefficients) -> Distribution:
        from priorly.distributions.normal import Normal

        return Normal(self.anchor(c, np), (-2 * c[QUADRATIC]) ** -0.5)

    def anchor(self, c: Coefficients, xp: Value) -> Value:
        return c[LINEAR] / (-2 * c[QUADRATIC])

    def formula(self, t: Expr, linear: Expr, quadratic: Expr) -> Expr:
        return call("log", -quadratic / math.pi) / 2 + quadratic * call("square", t - linear / (-2 * quadratic))

    def diverges(self, c: Coefficients) -> tuple[Booleans, Booleans]:
        return c[QUADRATIC] >= 0, c[QUADRATIC] >= 0

    def worth(self, c: Coefficients) -> Floats:
        return -c[QUADRATIC]


class GammaPower(Shape):
    """log t and one power t^k, which then has a Gamma law."""

    support = (0.0, np.inf)

    def __init__(self, power: Power, lower: Floats, upper: Floats) -> None:
        super().__init__(lower, upper)
        self.power, self.k, self.statistics = power, float(power.exponent), (LOG, power)

    def whole(self, c: Coefficients) -> Distribution:
        from priorly.distributions.gamma import Gamma
        from priorly.distributions.generalised_gamma import power_of_gamma

        shape, rate = c[LOG] / self.k, -c[self.power]
        # A rate of 0 or infinity at one point must not cost the other points their law.
        scale = np.clip(rate ** (-1 / self.k), 1e-307, 1e307)
        law = Gamma(shape, rate) if self.k == 1 else power_of_gamma(shape, scale, self.k)
        assert law is not None
        return law

    def anchor(self, c: Coefficients, xp: Value) -> Value:
        return xp.clip((xp.maximum(c[LOG] / self.k, 1) / -c[self.power]) ** (1 / self.k), 1e-307, 1e307)

    def formula(self, t: Expr, of_log: Expr, of_power: Expr) -> Expr:
        log_constant = of_log / self.k * call("log", -of_power) - call("gammaln", of_log / self.k)
        return (of_log - 1) * LOG.of(t) + of_power * self.power.of(t) + log_constant + math.log(abs(self.k))

    def diverges(self, c: Coefficients) -> tuple[Booleans, Booleans]:
        by_shape, by_rate = c[LOG] / self.k <= 0, c[self.power] >= 0
        return (by_shape, by_rate) if self.k > 0 else (by_rate, by_shape)

    def worth(self, c: Coefficients) -> Floats:
        return -c[self.power] if self.k == 1 else -c[LOG] - 1 if self.k == -1 else super().worth(c)


class TwoEnds(Shape):
    """log(t - start) and log(end - t): a Beta between those."""

    def __init__(self, start: float, end: float, lower: Floats, upper: Floats) -> None:
        super().__init__(lower, upper)
        self.support, self.statistics = (start, end), (Logarithm(start, True), Logarithm(end, False))

    def whole(self, c: Coefficients) -> Distribution:
        from priorly.distributions.beta import Beta

        (start, end), (a, b) = self.support, (c[statistic] for statistic in self.statistics)
        return Beta(a, b) if self.support == (0, 1) else affine(Beta(a, b), start, end - start)

    def anchor(self, c: Coefficients, xp: Value) -> Value:
        (start, end), (a, b) = self.support, (c[statistic] for statistic in self.statistics)
        return start + (end - start) * xp.clip((a + 0.5) / (a + b + 1), 1e-300, 1 - 4 * EPSILON)

    def formula(self, t: Expr, a: Expr, b: Expr) -> Expr:
        log_length, (above, below) = math.log(self.support[1] - self.support[0]), self.statistics
        log_beta = call("gammaln", a) + call("gammaln", b) - call("gammaln", a + b)
        return (a - 1) * above.of(t) + (b - 1) * below.of(t) - log_beta - (a + b - 1) * log_length

    def diverges(self, c: Coefficients) -> tuple[Booleans, Booleans]:
        return c[self.statistics[0]] <= 0, c[self.statistics[1]] <= 0

    def worth(self, c: Coefficients) -> Floats:
        return c[self.statistics[0]] + c[self.statistics[1]]


class PowerTail(Shape):
    """log t alone, between bounds: a power law, which is a Pareto if it has no upper bound."""

    statistics = (LOG,)

    def __init__(self, lower: Floats, upper: Floats) -> None:
        super().__init__(lower, upper)
        self.support = (lower, upper)

    def whole(self, c: Coefficients) -> Distribution:
        from priorly.distributions.pareto import Pareto
        from priorly.distributions.power_law import PowerLaw

        return Pareto(-c[LOG], self.lower) if np.isinf(self.upper).all() else PowerLaw(c[LOG], self.lower, self.upper)

    def anchor(self, c: Coefficients, xp: Value) -> Value:
        return xp.where((c[LOG] > 0) | (self.lower == 0), self.upper, self.lower)

    def diverges(self, c: Coefficients) -> tuple[Booleans, Booleans]:
        return (c[LOG] <= 0) & (self.lower == 0), (c[LOG] >= 0) & np.isinf(self.upper)


class Component(NamedTuple):
    """One component of the prior; a prior that is no mixture has one. A point mass has no shape."""

    log_weight: RowSum
    prior: Source
    shape: Shape | None
    value: RowSum | None = None


def recognise(statistics: Collection[Statistic], lower: Floats, upper: Floats, name: str) -> Shape:
    """The shape is decided by structure alone: which statistics occur, and where the bounds lie."""
    powers = [statistic for statistic in statistics if isinstance(statistic, Power)]
    logs = [statistic for statistic in statistics if isinstance(statistic, Logarithm)]
    least, most = float(lower.min()), float(upper.max())
    if len(powers) == 1 and set(logs) <= {LOG} and least >= 0:
        return GammaPower(powers[0], lower, upper)
    if not logs and set(powers) <= {LINEAR, QUADRATIC} and (QUADRATIC in powers or (not powers and np.isinf(least))):
        return NormalKernel(lower, upper)
    starts, ends = ([log.root for log in logs if log.above == side] for side in (True, False))
    on_unit = not ends and (lower == 0).all() and (upper == 1).all()
    if not powers and set(logs) <= {LOG} and least >= 0 and not on_unit and (logs or np.isinf(most)):
        return PowerTail(lower, upper)
    if not powers and len(starts) <= 1 and len(ends) <= 1:
        start, end = (starts or [least])[0], (ends or [most])[0]
        if np.isfinite(end - start) and start <= least and most <= end:
            return TwoEnds(start, end, lower, upper)
    terms = " and ".join(spell(statistic.of(Symbol(name))) for statistic in statistics) or "a constant"
    raise Declined(f"no family from {least:g} to {most:g} has a log density made of {terms}")
