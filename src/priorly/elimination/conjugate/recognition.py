"""The family whose statistics and support match a kernel.

The coefficient of each logarithm is held plus one, which is the form that the families' shapes take.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping

import numpy as np

from priorly.algebra.expression import Symbol
from priorly.algebra.printing import spell
from priorly.distributions.base import Distribution
from priorly.elimination.conjugate.kernel import LINEAR, LOG, QUADRATIC, Logarithm, Power, Statistic
from priorly.elimination.step import Declined
from priorly.numerics.arrays import EPSILON, Booleans, Floats

Coefficients = Mapping[Statistic, Floats]


class Shape(ABC):
    """A kind of kernel, cut to the bounds `lower` and `upper` of each group."""

    statistics: tuple[Statistic, ...]
    support: tuple[Floats | float, Floats | float]

    def __init__(self, lower: Floats, upper: Floats) -> None:
        self.lower, self.upper = lower, upper

    @abstractmethod
    def whole(self, c: Coefficients) -> tuple[Distribution, Floats]:
        """The family, before any cut, and a point where its density is not small."""

    @abstractmethod
    def diverges(self, c: Coefficients) -> tuple[Booleans, Booleans]:
        """Whether the kernel fails to be integrable at each end of the family's support."""

    def worth(self, c: Coefficients) -> Floats:
        """The denominator of the mean, where its numerator and this both add up over prior and data. Else NaN."""
        return np.nan * c[self.statistics[0]]

    def is_cut(self) -> tuple[Booleans, Booleans]:
        return self.lower > self.support[0], self.upper < self.support[1]

    def law(self, c: Coefficients) -> tuple[Distribution, Floats]:
        """The normalised kernel, and a point within it."""
        law, anchor = self.whole(c)
        if any(cut.any() for cut in self.is_cut()):
            from priorly.distributions.truncated import Truncated

            law, anchor = Truncated(law, self.lower, self.upper), np.clip(anchor, self.lower, self.upper)
        return law, anchor


class NormalKernel(Shape):
    """t and t²: a Normal."""

    statistics = (LINEAR, QUADRATIC)
    support = (-np.inf, np.inf)

    def whole(self, c: Coefficients) -> tuple[Distribution, Floats]:
        from priorly.distributions.normal import Normal

        precision = -2 * c[QUADRATIC]
        mean = c[LINEAR] / precision
        return Normal(mean, precision**-0.5), mean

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

    def whole(self, c: Coefficients) -> tuple[Distribution, Floats]:
        from priorly.distributions.gamma import Gamma
        from priorly.distributions.generalised_gamma import power_of_gamma

        shape, rate = c[LOG] / self.k, -c[self.power]
        # A rate of 0 or infinity at one point must not cost the other points their law.
        scale = np.clip(rate ** (-1 / self.k), 1e-307, 1e307)
        law = Gamma(shape, rate) if self.k == 1 else power_of_gamma(shape, scale, self.k)
        assert law is not None
        return law, np.clip((np.maximum(shape, 1) / rate) ** (1 / self.k), 1e-300, 1e300)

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

    def whole(self, c: Coefficients) -> tuple[Distribution, Floats]:
        from priorly.distributions.beta import Beta

        (start, end), (a, b) = self.support, (c[statistic] for statistic in self.statistics)
        share = np.clip((a + 0.5) / (a + b + 1), 1e-300, 1 - 4 * EPSILON)
        if self.support == (0, 1):
            return Beta(a, b), share
        return Beta(a, b).affine(start, end - start), start + (end - start) * share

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

    def whole(self, c: Coefficients) -> tuple[Distribution, Floats]:
        from priorly.distributions.pareto import Pareto
        from priorly.distributions.power_law import PowerLaw

        law = Pareto(-c[LOG], self.lower) if np.isinf(self.upper).all() else PowerLaw(c[LOG], self.lower, self.upper)
        return law, np.where((c[LOG] > 0) | (self.lower == 0), self.upper, self.lower)

    def diverges(self, c: Coefficients) -> tuple[Booleans, Booleans]:
        return (c[LOG] <= 0) & (self.lower == 0), (c[LOG] >= 0) & np.isinf(self.upper)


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
