"""How the mass falls off at each end of each unknown, which decides whether the posterior and its moments exist."""

import math
from collections.abc import Sequence

import numpy as np

from priorly.elimination.step import Declined
from priorly.errors import ImproperError
from priorly.inference.target import Target
from priorly.model.graph import Factor
from priorly.numerics.arrays import Booleans, Floats
from priorly.numerics.newton import Modes, newton

_LOG_DISTANCES = np.array([2.0, 5, 10, 18, 28, 40, 52])
_LINEAR_DISTANCES = np.exp([1.0, 3, 6, 9, 12, 15])
_LEVEL, _LEVEL_ON_A_RIDGE = 5e-4, 0.03
"""An index this small cannot be told from 0."""
_THINNEST_RIDGE = 1e-12


class Tails:
    """The mass beyond a distance d falls like d^-index; towards a finite end, d is one over the gap."""

    def __init__(self, target: Target, modes: Modes) -> None:
        self.target, self.modes = target, modes
        self._indices: dict[tuple[int, int], float] = {}

    def path(self, axis: int, side: int) -> tuple[Floats, Floats]:
        """Values of one coordinate from the peak to far past its mass, and their log distances."""
        target, sign = self.target, 2 * side - 1
        start = sign * float((sign * self.modes.u[:, axis]).max())
        room = sign * ((target.highest if side else target.lowest)[axis] - start)
        if target.logarithmic[axis]:
            distances = _LOG_DISTANCES * min(room / _LOG_DISTANCES[-1], 1) if room > 8 else room - _LOG_DISTANCES[3::-1]
            return start + sign * distances, distances
        unit = min(max(float(np.abs(self.modes.basis[0, axis]).sum()), abs(start)), room / 2 / _LINEAR_DISTANCES[-1])
        return start + sign * unit * _LINEAR_DISTANCES, np.log(_LINEAR_DISTANCES)

    def index(self, axis: int, side: int) -> float:
        if (axis, side) not in self._indices:
            self._indices[axis, side] = math.inf if self._declared_light(axis, side) else self._follow(axis, side)
        return self._indices[axis, side]

    def _declared_light(self, axis: int, side: int) -> bool:
        """A prior that falls faster than any power keeps the posterior so, if nothing else is improper."""
        collapsed = self.target.collapsed
        prior = collapsed.known_prior(self.target.names[axis])
        if prior is None or self.target.coupled or not all(factor.law.proper for factor in collapsed.factors):
            return False
        end = collapsed.parameters[self.target.names[axis]].range[side]
        return bool(end == (prior.lower, prior.upper)[side] and np.isinf(prior.tail_indices[side]))

    def _follow(self, axis: int, side: int) -> float:
        """Walk out along the ridge, with the other unknowns integrated by Laplace's approximation at each stop."""
        target, (stops, distances) = self.target, self.path(axis, side)
        if len(target.names) == 1:
            masses, distances = target(stops[-2:, None]), distances[-2:]
        else:
            masses, settled = self._along_ridge(axis, stops, distances)
            if len(masses) < len(stops):
                return math.inf
            # The farthest neighbours at which the ridge was truly found; on a plateau there are none.
            last = max(np.flatnonzero(settled[2:] & settled[1:-1]).tolist(), default=len(stops) - 3) + 1
            masses, distances = masses[last : last + 2], distances[last : last + 2]
        with np.errstate(invalid="ignore"):
            index = float((masses[0] - masses[1]) / (distances[1] - distances[0])) - (not target.logarithmic[axis])
        return index if index < 1e4 else math.inf

    def _along_ridge(self, axis: int, stops: Floats, distances: Floats) -> tuple[Floats, Booleans]:
        """The log mass at each stop, and whether its search settled. It ends early where the density has vanished."""
        target, top, others = self.target, self.modes.height[0], np.arange(len(self.target.names)) != axis
        covariance = self.modes.basis[0] @ self.modes.basis[0].T
        basis = np.eye(len(others))[:, others] * np.sqrt(np.diag(covariance))[others]
        here, trend, drift, found = self.modes.u[0], covariance[axis] / covariance[axis, axis], 0.0 * others, []
        for stop, run in zip(stops, np.diff(distances, prepend=0), strict=True):
            # A ridge may run straight, or stay put, or be a cone in which scales follow the log of the distance.
            straight = here + trend * (stop - here[axis])
            cone = np.where(target.logarithmic & others, here + drift * run, straight)
            guesses = np.array([straight, cone, np.where(others, here, stop)])
            start = guesses[np.argmax(target(guesses))]
            widening = np.exp(np.abs((start - here)[target.logarithmic & others]).max(initial=0).clip(0, 4))
            basis = basis * np.where(target.logarithmic, 1.0, widening)[:, None]
            ridge = newton(target, start[None], basis[None], target.logarithmic, 40, floor=top - 1e5)
            if not ridge.height[0] > -1e9 * (1 + abs(top)):
                break
            trend, drift = (ridge.u[0] - here) / (stop - here[axis]), (ridge.u[0] - here) / run
            here, basis = ridge.u[0], ridge.basis[0]
            found.append((ridge.log_mass[0], ridge.settled[0]))
        return np.array([mass for mass, _ in found]), np.array([done for _, done in found], dtype=bool)

    def refuse_improper(self) -> None:
        """Under proper priors there is nothing to check, unless the search has run off."""
        target = self.target
        improper = [factor for factor in target.collapsed.factors if not factor.law.proper and not factor.law.estimated]
        beyond = ((self.modes.u <= target.lowest) | (self.modes.u >= target.highest)).any(axis=0)
        vague = [any(name in factor.defines for factor in improper) for name in target.names]
        tied = (self.modes.u <= target.lowest).any(axis=0) & (not any(vague))
        suspects = sorted(range(len(target.names)), key=lambda at: not (vague[at] or tied[at]))
        if improper and (level_axes := along_a_level_ridge(self.modes.basis[0])).any():
            name = target.names[next(axis for axis in suspects if level_axes[axis])]
            raise improper_refusal(name, target.collapsed.parameters[name].range[1], improper)
        for axis in suspects if improper else np.flatnonzero(beyond).tolist():
            for side in (0, 1):
                name = target.names[axis]
                end = target.collapsed.parameters[name].range[side]
                own = [factor for factor in improper if name in factor.defines]
                level = _LEVEL_ON_A_RIDGE if own and len(target.names) > 1 else _LEVEL
                if self.index(axis, side) < level and (improper or end == 0):
                    rows = sum(f.rows.count for f in target.collapsed.factors if f.observed and name in f.unknowns)
                    if not improper and rows <= (~target.logarithmic).sum():
                        # With a location for each row there are no ties, only a funnel that doubles cannot follow.
                        raise Declined(f"the posterior has a funnel in {name} that is too thin for a grid")
                    raise improper_refusal(name, end, [] if tied[axis] and end == 0 else own or improper)


def along_a_level_ridge(basis: Floats) -> Booleans:
    """The axes of a ridge so much longer than it is wide that doubles cannot follow it."""
    directions, lengths, _ = np.linalg.svd(basis / np.abs(basis).max(axis=1, keepdims=True))
    return np.asarray((np.abs(directions[:, lengths < _THINNEST_RIDGE]) > 1e-3).any(axis=1))


def improper_refusal(name: str, end: float, priors: Sequence[Factor]) -> ImproperError:
    advice = f"The likelihood has no bound there, as when values are tied. Keep {name} away from it with Truncated."
    if priors:
        names = ", ".join(dict.fromkeys(prior.name for prior in priors))
        advice = f"Give {names} a proper prior, such as a Normal or a HalfNormal on a scale that suits it."
    return ImproperError(
        f"The posterior is improper: its mass does not fall off as {name} goes to {end:g}. {advice}",
        priors[0].place if priors else None,
    )
