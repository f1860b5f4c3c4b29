"""The log density that a sampler explores, in the coordinates of a `Space`."""

from __future__ import annotations

import numpy as np

from priorly.elimination.collapse import Collapsed
from priorly.elimination.discrete.enumeration import enumerate_values
from priorly.inference.arithmetic import QUICK
from priorly.inference.coordinates import Centring, Coordinates
from priorly.inference.groups import USUAL_CARE, Care, GroupIntegral
from priorly.model.cells import Values, take_points
from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import quiet
from priorly.numerics.logarithms import log_sum
from priorly.numerics.threads import in_threads
from priorly.numerics.transforms import Transform

_CELLS_AT_ONCE = 400_000
_PRIOR_LEFT_OUT = 1e-16
_NO_DENSITY = -1e250
"""Differences of log densities below this would overflow."""


class LogDensity:
    """Discrete unknowns are summed over, and the groups of one unknown may be integrated over."""

    def __init__(self, collapsed: Collapsed, integrated: str | None = None) -> None:
        self.whole, parameters = collapsed, collapsed.parameters
        self.groups = GroupIntegral(collapsed, integrated) if integrated else None
        self.collapsed = collapsed.without(integrated) if integrated else collapsed
        self.counts = [name for name in collapsed.free if parameters[name].discrete]
        self.others = enumerate_values(self.counts, collapsed, _PRIOR_LEFT_OUT)
        self.combinations = max(map(len, self.others.values()), default=1)
        self.space = space = Coordinates(
            self.collapsed, [name for name in self.collapsed.free if name not in self.counts]
        )
        self._cells = collapsed.cells * self.combinations
        self.cost = self._cells * (USUAL_CARE.nodes + 6 if integrated else 1)
        # What the search for peaks needs, by coordinate.
        self.names, self.logarithmic, self.guesses = space.names, space.logarithmic, space.guess()
        self.transforms = [Transform(*parameters[name].range) for name in self.names]
        self.highest = np.where(self.logarithmic, 200.0, 1e100)
        self.lowest = -self.highest
        self._best = -np.inf
        self.has_walls = bool(collapsed.violations) or any(len(parameters[name].start) for name in self.names)
        """Whether the density may drop to zero within the space, as a restriction or a user's function can make it."""

    def __call__(self, z: Floats) -> Floats:
        """In non-centred coordinates, and smooth enough to climb."""
        heights = self.evaluate(z, self.space.non_centred)[0]
        if self.groups and heights.max() > self._best + 1:
            self._best = heights.max()
            self.groups.start_from(self.space.values(z[np.argmax(heights, keepdims=True)], self.space.non_centred)[0])
        return heights

    def evaluate(
        self, z: Floats, centring: Centring, rng: np.random.Generator | None = None, care: Care = USUAL_CARE
    ) -> tuple[Floats, dict[str, Floats]]:
        """The log density, and all the unknowns that stay: drawn given z or, without `rng`, at their likeliest."""
        size = max(_CELLS_AT_ONCE // self._cells, 1)
        blocks = [z[start : start + size] for start in range(0, len(z), size)]
        jobs = list(zip(blocks, rng.spawn(len(blocks)) if rng else [None] * len(blocks), strict=True))
        heights, values = zip(
            *in_threads(lambda job: self._evaluate(job[0], centring, job[1], care), jobs), strict=True
        )
        drawn = {name: np.concatenate([own[name] for own in values]) for name in self.whole.free}
        return np.concatenate(heights), drawn

    @quiet
    def _evaluate(
        self, z: Floats, centring: Centring, rng: np.random.Generator | None, care: Care
    ) -> tuple[Floats, Values]:
        values, heights = self.space.values(z, centring)
        if self.counts:
            spread = {name: np.repeat(value, self.combinations, axis=0) for name, value in values.items()}
            spread |= {name: np.tile(self.others[name], (len(z), 1)) for name in self.counts}
            joint = self.collapsed.log_density(spread, QUICK).reshape(len(z), -1)
            which = np.argmax(joint + (rng.gumbel(size=joint.shape) if rng else 0), axis=1)
            values |= {name: self.others[name][which] for name in self.counts}
            heights = heights + log_sum(joint, axis=1)
        else:
            heights = heights + self.collapsed.log_density(values, QUICK)
        if self.groups:
            possible, values[self.groups.name] = np.flatnonzero(heights > -np.inf), np.zeros((len(z), self.groups.size))
            if possible.size:
                inner, drawn = self.groups(take_points(values, possible), len(possible), care, rng)
                heights[possible] += inner
                values[self.groups.name][possible] = drawn
        return np.where(heights > _NO_DENSITY, heights, -np.inf), values
