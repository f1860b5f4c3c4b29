"""The law of quantities that were simulated together, from joint draws of all the unknowns."""

from __future__ import annotations

import math

import numpy as np

from priorly.errors import QuestionError
from priorly.numerics.arrays import Booleans, Floats
from priorly.questions.drawn_moments import judged
from priorly.questions.moments import Moments
from priorly.questions.sampled import Sampled
from priorly.questions.solution import SIMULATION, UNDEFINED, Solution, Spread


class _Resampled(Sampled):
    """The scatter of draws from a sampler's points leaves out the error of the points, whose variance adds to it."""

    def __init__(self, draws: Floats, effective: float) -> None:
        super().__init__(draws, effective=1 / (1 / draws.shape[1] + 1 / effective))
        self._inflation = math.sqrt(1 + draws.shape[1] / effective)

    def _error(self, terms: Floats | Booleans) -> Floats:
        return self._inflation * super()._error(terms)


class SimulatedSolution(Solution):
    def __init__(self, draws: Floats, effective: float) -> None:
        """The draws are by group and draw. `effective` is the ESS of the sampler that they come from, or infinite."""
        if not np.isfinite(draws).all():
            raise QuestionError(UNDEFINED)
        self._law_of_draws = law = _Resampled(draws, effective)
        self.spread = Spread(law, law.cdf_error, SIMULATION)

    def moments(self, with_sd: bool) -> Moments:
        law = self._law_of_draws
        return judged(law.moments(SIMULATION), law, np.zeros(law.batch))
