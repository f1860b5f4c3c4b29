"""Judgements as equations in the free parameters of a family, with errors that do not depend on the units."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from priorly.analyses.elicit.judgements import Judgement, Tails, log_tails
from priorly.analyses.elicit.least_squares import cost
from priorly.distributions.family import Family
from priorly.errors import Place
from priorly.numerics.arrays import Booleans, Floats
from priorly.numerics.namespace import NUMPY
from priorly.numerics.transforms import Transform

_FARTHEST = 200.0
"""In the logarithm of a parameter."""


class Candidate(NamedTuple):
    """A family with some of its parameters fixed."""

    family: type[Family]
    fixed: Mapping[str, float]
    """By keyword, which may be an alternative such as `var`."""
    place: Place | None = None

    @property
    def name(self) -> str:
        fixed = ", ".join(f"{keyword}={value:.14g}" for keyword, value in self.fixed.items())
        return f"{self.family.name}({fixed})" if fixed else self.family.name

    @property
    def free(self) -> list[str]:
        others = self.family.alternatives
        taken = {others[keyword].replaces if keyword in others else keyword for keyword in self.fixed}
        return [name for name in self.family.parameters if name not in taken]

    @property
    def range(self) -> tuple[float, float]:
        """The ends of the support, which are infinite where they depend on a free parameter."""
        lower, upper = self.family.bounds(*(self.fixed.get(name, math.nan) for name in self.family.parameters))
        return float(np.fmax(lower, -math.inf)), float(np.fmin(upper, math.inf))

    def arguments(self, free: Floats) -> Floats:
        """All the parameters, from the free ones. Each has them along its first axis."""
        values = {**dict(zip(self.free, free, strict=True)), **self.fixed}
        for keyword, other in self.family.alternatives.items():
            if keyword in self.fixed:
                values[other.replaces] = other.convert(NUMPY, values.pop(keyword), values)
        return np.array(np.broadcast_arrays(*(values[name] for name in self.family.parameters)), dtype=float)

    def allows(self, arguments: Floats) -> Booleans:
        inside = [domain.contains(x) for domain, x in zip(self.family.parameters.values(), arguments, strict=True)]
        ordered = [smaller < larger for smaller, larger in self.family.ordered(*arguments)]
        return np.asarray(np.all([*inside, *ordered], axis=0))


class Equations:
    """A point has a coordinate on the whole line for each free parameter."""

    def __init__(self, candidate: Candidate, judgements: Sequence[Judgement]) -> None:
        self.candidate, self.judgements = candidate, judgements
        self._transforms = [Transform(*candidate.family.parameters[name][:2]) for name in candidate.free]
        self._scale = Transform(*candidate.range)
        lower, upper = candidate.range
        self._points = np.unique([x for j in judgements for x in j.points if lower < x < upper])
        self._centre = (
            float(np.median(self._points)) if self._points.size else float(self._scale.constrain(np.zeros(())))
        )
        sd = next((judgement.value for judgement in judgements if judgement.kind == "sd"), None)
        transformed = self._scale.unconstrain(self._points)
        sizes = [self._centre, *(() if self._scale.logarithmic else candidate.fixed.values())]
        self._spread = sd or (float(np.ptp(self._points)) / 2 if transformed.size > 1 else max(map(abs, sizes)) or 1.0)
        if transformed.size > 1 and not sd:
            self._transformed_spread = float(np.ptp(transformed)) / 2
        else:
            slope = float(np.exp(self._scale.log_slope(self._scale.unconstrain(np.asarray(self._centre)))))
            self._transformed_spread = min(self._spread / slope, 1.0 if self._scale.logarithmic else np.inf)

    @property
    def units(self) -> Floats:
        """A large change in each coordinate. An unbounded parameter may be a location, or an exponent."""
        location = 1.0 if self._scale.logarithmic else self._spread
        return np.array([1.0 if transform.logarithmic else location for transform in self._transforms])

    @property
    def limits(self) -> Floats:
        """The longest move at one step. Wild parameters are slow to evaluate."""
        return np.array([3.0 if transform.logarithmic else np.inf for transform in self._transforms])

    def arguments(self, points: Floats) -> Floats:
        free = [
            np.where(transform.logarithmic & (np.abs(u) > _FARTHEST), np.nan, transform.constrain(u))
            for transform, u in zip(self._transforms, np.moveaxis(points, -1, 0), strict=True)
        ]
        return self.candidate.arguments(np.array(free))

    def residuals(self, points: Floats) -> Floats:
        arguments = self.arguments(points)
        allowed = self.candidate.allows(arguments)
        errors = np.full((*allowed.shape, len(self.judgements)), np.nan)
        if allowed.any():
            errors[allowed] = self.misfits(self.candidate.family(*arguments[:, allowed]))
        return errors

    def misfits(self, law: Family) -> Floats:
        """Along a last axis. Each is positive where the law's number is the larger."""
        tails = log_tails(law, self.judgements)
        return np.stack([self._misfit(judgement, law, tails) for judgement in self.judgements], axis=-1)

    def _misfit(self, judgement: Judgement, law: Family, tails: Tails) -> Floats:
        if judgement.probability is not None:
            return judgement.normal_score_error(law, tails) * (-1 if judgement.kind == "quantile" else 1)
        if judgement.kind in ("sd", "worth"):
            return np.log(judgement.implied(law) / judgement.value)
        if judgement.kind == "mode" and law.discrete:
            return law.log_density(judgement.value + 1) - law.log_density(judgement.value - 1)
        judged = self._scale.unconstrain(np.asarray(judgement.value))
        return np.asarray((self._scale.unconstrain(judgement.implied(law)) - judged) / self._transformed_spread)

    def starts(self) -> Floats:
        """From a grid of what a location, scale, rate or shape might be, the best point for each value of each."""
        centre, spread = np.float64(self._centre), np.float64(self._spread)
        size, ends = abs(centre) or spread, [*self._points[:1], *self._points[-1:], centre]
        with_units = np.array(
            [spread, spread / 10, 10 * spread, size, min(ends) / 2, 2 * max(ends), spread * spread / size]
        )
        # Plain shapes, then scales and rates, then the shapes that would match such a mean and sd.
        positive = [0.02, 0.2, 0.7, 1.5, 3, 10, 100, *with_units, *1 / with_units, (size / spread) ** 2]
        positive += [size * (size / spread) ** 2, size / spread * (1 - size) / spread * max(1 - size, size)]
        real = [centre, min(ends) - spread, max(ends) + spread, centre - 30 * spread, centre + 30 * spread]
        real += [np.log(size), -3, -0.5, 0.5, 2] * self._scale.logarithmic
        axes = [
            transform.unconstrain(np.array(positive if transform.logarithmic else real))
            for transform in self._transforms
        ]
        axes = [np.unique(axis[np.isfinite(axis)]) for axis in axes]
        grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(axes))
        costs = cost(self.residuals(grid))
        grid = grid[np.argsort(costs)[: np.isfinite(costs).sum()]]
        return np.asarray(grid[np.unique(np.concatenate([np.unique(own, return_index=True)[1] for own in grid.T]))])
