"""The tails of a sampler's draws: as the draws show them, along each axis, and in their outskirts."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from priorly.inference.draws import Tail, TailSample, resampled
from priorly.inference.far_tails import FarTails
from priorly.inference.log_density import LogDensity
from priorly.inference.outskirts import explore
from priorly.inference.points import Ray
from priorly.model.cells import Values, take_points
from priorly.numerics.arrays import Floats
from priorly.numerics.pareto import tail_shape
from priorly.numerics.threads import sharing_the_cores

_MOST_FOLLOWED = 100
"""Groups of one unknown."""
_HEAVY = 50


class DrawnTails:
    """The tails of each unknown of a sample, found when they are first asked for."""

    def __init__(
        self, density: LogDensity, values: Values, weights: Floats, log_evidence: float, evaluations: int
    ) -> None:
        """The sampler evaluated the density so many times."""
        self._density, self._collapsed, self._values = density, density.whole, values
        self._log_evidence, self._evaluations = log_evidence, evaluations
        self._equal = resampled(weights, min(len(weights), round(1 / float(weights @ weights))))
        self._found: dict[str, Tail] = {}

    @cached_property
    def _far(self) -> FarTails:
        return FarTails(self._collapsed, take_points(self._values, self._equal[:1]))

    @cached_property
    @sharing_the_cores()
    def tail_sample(self) -> TailSample | None:
        return explore(self._density, take_points(self._values, self._equal), self._log_evidence, self._evaluations)

    def of(self, name: str) -> Tail:
        if name not in self._found:
            own, ends = self._values[name], np.isinf(self._collapsed.parameters[name].range)
            indices, shapes = np.full((own.shape[1], 2), np.inf), np.zeros((own.shape[1], 2))
            if ends.any() and not self._is_light(name):
                for side in np.flatnonzero(ends):
                    shapes[:, side] = [tail_shape((2 * side - 1) * column[self._equal]) for column in own.T]
                followed = np.argsort(-shapes.max(axis=1))[:_MOST_FOLLOWED]
                # At an end that another unknown sets, the tail is that one's, and only the draws show it.
                indices[followed] = np.where(
                    self._far.blocks[name].open_ends, self._far.indices(name, followed), np.inf
                )
            self._found[name] = Tail(indices, shapes)
        return self._found[name]

    def _is_light(self, name: str) -> bool:
        """A prior that falls faster than any power keeps the posterior so, if nothing else is improper."""
        prior, ends = self._collapsed.known_prior(name), np.isinf(self._collapsed.parameters[name].range)
        proper = all(factor.law.proper for factor in self._collapsed.factors)
        return prior is not None and proper and bool(np.isinf(prior.tail_indices)[ends].all())

    def rays(self) -> list[Ray]:
        collapsed = self._collapsed
        given = {name for step in collapsed.steps for name in step.given if not collapsed.parameters[name].discrete}
        return [
            self._far.ray(name, int(np.argmin(own)), side, own.min())
            for name in collapsed.free
            for side, own in enumerate(self.of(name).indices.T if name in given else ())
            if own.min() < _HEAVY
        ]
