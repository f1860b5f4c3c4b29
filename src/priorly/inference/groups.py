"""An unknown for each group that has no closed form, integrated out of each group numerically.

Given the other unknowns, each group's conditional is fitted by a Normal. Its integral is then estimated from a few
evenly stratified nodes with one random shift, which is unbiased, and so leaves importance sampling exact. One node,
chosen by its weight, is the group's draw.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import special

from priorly.elimination.collapse import Collapsed
from priorly.inference.arithmetic import QUICK
from priorly.inference.coordinates import Coordinates
from priorly.model.cells import Values, take_points
from priorly.model.graph import names_in, unknowns_in
from priorly.model.sums import RowSum, total_of
from priorly.numerics.arrays import Booleans, Floats
from priorly.numerics.elementwise import quiet
from priorly.numerics.transforms import Transform

_WIDENING = 3**0.5
"""Under a Normal this much wider, a Normal's weights are nearly sin² of the stratum, which two nodes sum exactly."""
_BEND = 6.0
"""Beyond this many widths the nodes spread out exponentially."""


class Care(NamedTuple):
    """What is spent on each group at each point."""

    nodes: int = 5
    rounds: int = 25
    """Of fitting, at most. With none, the group's likelihood is taken to be as it is at the posterior's mode."""


USUAL_CARE = Care()


def integrable_groups(collapsed: Collapsed) -> str | None:
    """The largest repeated unknown whose groups are independent given the others, if there are others."""
    parameters = collapsed.parameters
    if len(collapsed.free) < 2 or any(parameters[name].discrete for name in collapsed.free):
        return None
    name = max(collapsed.free, key=lambda name: parameters[name].size)
    margins = [restriction.margin for factor in collapsed.factors for restriction in factor.restrictions]
    tied = name in names_in(margins) or any(name in step.given for step in collapsed.steps)
    once = all(sum(u.name == name for u in unknowns_in([piece.expr])) <= 1 for piece in collapsed.formulas)
    rivals = sum(parameters[other].plate is parameters[name].plate for other in collapsed.free)
    alike = all(np.ptp(np.isfinite(end) * 1) == 0 for end in collapsed.bounds[name])
    return name if parameters[name].size > 1 and once and alike and rivals == 1 and not tied else None


def _unresolved(centre: Floats, width: Floats) -> Booleans:
    """The points at which a group is narrower than doubles can follow. They lie far beyond any mass."""
    return np.asarray(~(width > 1e-13 * np.abs(centre)).all(axis=1))


class GroupIntegral:
    def __init__(self, collapsed: Collapsed, name: str) -> None:
        self.name, self.size, self._transform = (
            name,
            collapsed.parameters[name].size,
            Transform(*collapsed.bounds[name]),
        )
        self._sums = [
            RowSum(expr, factor.rows, collapsed.parameters, t.index, self.size)
            for factor, expr in collapsed.formulas
            for t in unknowns_in([expr])
            if t.name == name
        ]
        self.cells = sum(row_sum.cells for row_sum in self._sums)
        self._prior = Coordinates(collapsed, [*(other for other in collapsed.free if other != name), name]).blocks[-1]
        self._precision, self._pull = np.zeros((2, 1, self.size))
        """Each group's likelihood as a Normal, in natural parameters, from which a fit starts."""

    def _prior_at(self, values: Values, count: int) -> tuple[Floats, Floats]:
        """The prior's rough location and precision."""
        prior, shape = self._prior, (count, self.size)
        location, scale = (prior.cells.evaluate(expr, values) for expr in (prior.location, prior.scale))
        return np.broadcast_to(location, shape), np.broadcast_to(scale, shape) ** -2.0

    def _height(self, values: Values, u: Floats) -> Floats:
        heights = total_of(self._sums, {**values, self.name: self._transform.constrain(u)}, QUICK)
        heights = heights + self._transform.log_slope(u)
        return np.where(np.isnan(heights), -np.inf, heights)

    @quiet
    def _fit(self, values: Values, count: int, tolerance: float, rounds: int) -> tuple[Floats, Floats]:
        """Centres and widths by point and group: Newton's method, with a parabola through points one width apart."""
        location, precision = self._prior_at(values, count)
        joint = np.where(precision + self._precision > 0, precision + self._precision, precision)
        centre, width = location + (self._pull - self._precision * location) / joint, joint**-0.5
        active = np.arange(count)
        for _ in range(rounds):
            own, m, s = take_points(values, active), centre[active], width[active]
            below, middle, above = (self._height(own, m + side * s) for side in (-1, 0, 1))
            bend, slope = 2 * middle - below - above, (above - below) / 2
            # Beside a wall, such as that of exp(u), the parabola is far too narrow.
            gain = np.clip(np.where(bend > 0, bend, np.where(np.isnan(bend), 16, 0)) ** -0.5, 0.1, 4)
            step = np.nan_to_num(np.clip(slope / np.maximum(bend, 1e-3), -5, 5))
            step = np.where(np.isinf(bend) | (middle >= np.maximum(below, above)) & (bend > 30), 0.0, step)
            centre[active], width[active] = m + s * step, s * np.where(np.abs(step) == 5, np.maximum(gain, 2), gain)
            moving = (np.abs(step) > 2 * tolerance) | (np.abs(np.log(gain)) > tolerance)
            active = active[(moving & np.isfinite(middle)).any(axis=1) & ~_unresolved(m, s)]
            if not active.size:
                break
        return centre, width

    @quiet
    def start_from(self, values: Values) -> None:
        """Let later fits begin from what the likelihood is like at this one point."""
        (centre, width), (location, precision) = (
            self._fit(values, 1, 0.05, USUAL_CARE.rounds),
            self._prior_at(values, 1),
        )
        own, pull = width**-2 - precision, centre / width**2 - location * precision
        telling = (np.abs(own) > 0.01 * precision) & np.isfinite(own + pull)
        self._precision, self._pull = np.where(telling, own, 0.0), np.where(telling, pull, 0.0)

    @quiet
    def __call__(
        self, values: Values, count: int, care: Care, rng: np.random.Generator | None = None
    ) -> tuple[Floats, Floats]:
        """The log integral at each point, and a value for each group. Without `rng`, by Gauss-Hermite and its mode."""
        nodes, (centre, width) = care.nodes, self._fit(values, count, 0.2 if rng is None else 0.7, care.rounds)
        if rng is None:
            roots, weights = np.polynomial.hermite_e.hermegauss(nodes)
            places, log_weights = roots[:, None, None], (np.log(weights) + roots**2 / 2)[:, None, None]
        else:
            z = special.ndtri((np.arange(nodes)[:, None, None] + rng.random(centre.shape)) / nodes)
            bent = np.sinh(_WIDENING / _BEND * z)
            places, log_weights = (
                _BEND * bent,
                (np.log((1 + bent**2) * (2 * np.pi * _WIDENING**2 / nodes**2)) + z**2) / 2,
            )
        u = centre + width * places
        logs = np.array([self._height(values, own) for own in u]) + log_weights
        top = logs.max(axis=0)
        masses = np.cumsum(np.exp(logs - np.where(np.isfinite(top), top, 0.0)), axis=0)
        chosen = np.argmax(logs, axis=0) if rng is None else (masses < masses[-1] * rng.random(top.shape)).sum(axis=0)
        total = np.where(_unresolved(centre, width), -np.inf, (top + np.log(masses[-1] * width)).sum(axis=1))
        return total, self._transform.constrain(np.take_along_axis(u, chosen[None], 0)[0])
