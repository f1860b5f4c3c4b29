"""Hypergeometric(population, successes, draws): P(x) = C(K, x) C(N - K, n - x) / C(N, n).

It counts the successes among n draws, without replacement, from a population of N that holds K successes.
"""

from typing import Any, ClassVar

import numpy as np

from priorly.distributions.counts import log_tail_by_summing
from priorly.distributions.domain import COUNT
from priorly.distributions.family import Family
from priorly.numerics.arrays import Floats, Value
from priorly.numerics.namespace import Namespace
from priorly.numerics.saddle_point import Split, log_binomial_term


class Hypergeometric(Family):
    name = "Hypergeometric"
    aliases = ("HyperGeometric", "Hypergeom")
    parameters: ClassVar = {"population": COUNT, "successes": COUNT, "draws": COUNT}
    support = COUNT

    population: Floats
    successes: Floats
    draws: Floats

    @staticmethod
    def formula(xp: Namespace, x: Value, population: Value, successes: Value, draws: Value) -> Value:
        def log_choose(n: Value, k: Value) -> Value:
            return xp.gammaln(n + 1) - xp.gammaln(k + 1) - xp.gammaln(n - k + 1)

        return log_choose(successes, x) + log_choose(population - successes, draws - x) - log_choose(population, draws)

    @staticmethod
    def bounds(population: Value, successes: Value, draws: Value) -> tuple[Value, Value]:
        """The support may be narrower than this; between the two, the formula is -inf."""
        return 0.0, draws

    @staticmethod
    def ordered(population: Value, successes: Value, draws: Value) -> tuple[tuple[Value, Value], ...]:
        return (successes, population), (draws, population)

    def _support(self) -> tuple[Value, Value]:
        return np.maximum(self.draws - (self.population - self.successes), 0.0), np.minimum(self.draws, self.successes)

    def _log_density(self, x: Floats) -> Value:
        # Binomial terms with any common chance have this ratio; the share drawn keeps all three near their modes.
        left = self.population - self.draws
        split = Split.between(self.draws + 0.5, left + 0.5)
        failures = log_binomial_term(self.draws - x, left - (self.successes - x), split)
        return log_binomial_term(x, self.successes - x, split) + failures - log_binomial_term(self.draws, left, split)

    def _log_tail(self, x: Floats, upper: bool) -> Value:
        return log_tail_by_summing(self, x, upper)

    def _moments(self) -> tuple[Value, Value]:
        size = np.maximum(self.population, 1.0)
        mean = self.draws * self.successes / size
        finite_population_correction = (size - self.draws) / np.maximum(size - 1, 1.0)
        return mean, np.sqrt(mean * ((size - self.successes) / size) * finite_population_correction)

    def _turning_point(self) -> Value:
        return np.floor((self.draws + 1) * (self.successes + 1) / (self.population + 2))

    def _scipy(self, stats: Any) -> Any:
        return stats.hypergeom(*(argument.astype(np.int64) for argument in self.arguments))
