"""The law of quantities that were simulated together, from joint draws of all the unknowns."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from priorly.distributions.bernoulli import Bernoulli
from priorly.errors import QuestionError
from priorly.numerics.arrays import Booleans, Floats
from priorly.questions.drawn_moments import DOMINANT, judged, simulated_growth
from priorly.questions.far_terms import FarTerms, far_terms
from priorly.questions.integrals.existence import Growth
from priorly.questions.moments import Moments
from priorly.questions.query import Query
from priorly.questions.sampled import Sampled
from priorly.questions.solution import SIMULATION, UNDEFINED, Solution, Spread

_latest = threading.local()
"""Of many solutions, only the one in use holds its draws."""


class _Resampled(Sampled):
    """The scatter of draws from a sampler's points leaves out the error of the points, whose variance adds to it."""

    def __init__(self, draws: Floats, effective: float) -> None:
        super().__init__(draws, effective=1 / (1 / draws.shape[1] + 1 / effective))
        self._inflation = math.sqrt(1 + draws.shape[1] / effective)

    def _error(self, terms: Floats | Booleans) -> Floats:
        return self._inflation * super()._error(terms)


class Beyond(NamedTuple):
    """By group, what draws cannot show."""

    growth: Growth
    terms: FarTerms

    @staticmethod
    def fields(query: Query) -> Floats:
        return np.array([*simulated_growth(query), *far_terms(query)])

    @classmethod
    def of(cls, fields: Floats) -> Beyond:
        """From the fields of both, by field and group. The largest of each holds for a sum of quantities."""
        return cls(Growth(*fields[:2]), FarTerms(*fields[2:]))


class SimulatedSolution(Solution):
    is_independent = True

    def __init__(self, draws: Callable[[], Floats], effective: float, beyond: Beyond) -> None:
        """`draws` gives the same each time, by group and draw. `effective` is the ESS of any sampler behind them."""
        self._draws, self._effective, self._beyond = draws, effective, beyond

    @property
    def _law_of_draws(self) -> Sampled:
        if getattr(_latest, "owner", None) is not self._draws:
            law = _Resampled(self._draws(), self._effective)
            if not np.isfinite([law.lower, law.upper]).all():
                raise QuestionError(UNDEFINED)
            _latest.owner, _latest.law = self._draws, law
        kept: Sampled = _latest.law
        return kept

    @property
    def spread(self) -> Spread:
        law = self._law_of_draws
        return Spread(law, law.cdf_error, SIMULATION)

    def moments(self, with_sd: bool) -> Moments:
        law = self._law_of_draws
        growth, terms = self._beyond
        farthest = np.maximum(law.upper - law.mean, law.mean - law.lower)
        suspect = farthest > law.sd * np.sqrt(DOMINANT * law.count)
        return terms.settle(growth.settle(judged(law.moments(SIMULATION), law, growth.rate, suspect)), True)


class SimulatedEvent(SimulatedSolution):
    """From draws of its probability, which scatter far less than its own would (Rao-Blackwellisation)."""

    @property
    def spread(self) -> Spread:
        found = self.moments(True)
        return Spread(Bernoulli(found.mean), lambda x: found.mean_error + 0 * x, SIMULATION)

    def moments(self, with_sd: bool) -> Moments:
        if not hasattr(self, "_found"):
            p, _, error, *_ = self._law_of_draws.moments(SIMULATION)
            sd, moved = (np.sqrt(own * (1 - own)) for own in (p, np.clip([p - error, p + error], 0, 1)))
            self._found = Moments(p, sd, error, np.abs(moved - sd).max(axis=0), np.full(len(p), np.inf), SIMULATION)
        return self._found
