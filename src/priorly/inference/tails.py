"""How the mass falls off at each end of each unknown, which decides whether the posterior and its moments exist.

The mass beyond a distance d falls like d^-index; towards a finite end, d is one over the gap. What the model's form
does not prove is measured on the profile: one coordinate is held at ever farther stops, the others are maximised, and
Laplace's approximation gives the mass of that slice (Tierney and Kadane 1986).
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from functools import cache, cached_property, partial

import numpy as np

from priorly.inference.coordinates import Centring
from priorly.inference.log_density import LogDensity
from priorly.inference.newton import Modes, newton
from priorly.inference.points import FAR_STOPS, RUNG, Points, Ray, Walk
from priorly.inference.separation import design_of
from priorly.inference.structure import has_bounded_likelihood, has_light_prior
from priorly.model.cells import Values, take_points
from priorly.model.graph import names_in
from priorly.numerics.arrays import Booleans, Floats, Integers
from priorly.numerics.elementwise import quiet

_LOG_DISTANCES, _DISTANCES = np.array([2.0, 5, 10, 18, 28, 40, 52]), np.array([1.0, 3, 6, 9, 12, 15])
"""Logarithms of the stops' distances: in a logarithmic coordinate, and in units of a plain one's width or size."""
_PACES = np.array([0, 0.5, 1, 2, 4])
"""Guesses at the next maximum, as multiples of the step that a straight ridge would take."""
_ROUNDS = 40
_VANISHED = 1e9
"""A fall of the log density that no power of the distance explains. Beyond it there is mostly overflow."""
_PLATEAU = 700.0
"""Within this of the mode a slice counts even if Newton's method has not converged, as on a plateau it cannot."""
_LIGHT = 1e3
"""An index above this is as good as infinite."""
_WHOLE = 0.005
"""The noise of a measured index. Within it a whole number is meant, at which a moment just fails to exist."""
_RUNGS = 150
_MOST_TOLD_APART = 32
_MOST_WALKED = 32
"""Groups of one unknown."""
_WORK_TO_FOLLOW = 2e6
"""The numbers for one Hessian on each axis, up to which a sampler's density is maximised at each stop."""


@quiet
def profile(
    density: LogDensity, starts: Floats, root: Floats, axes: Integers, stops: Floats, rounds: int, floor: float
) -> Iterator[tuple[Integers, Modes]]:
    """At each stop: the walks that are still above the `floor`, and their maxima with the axis held there.

    `stops` is by stop and walk. The ridge is first sought where it would be under the covariance root rootᵀ.
    """
    size, logarithmic, here = len(root), density.logarithmic, starts.copy()
    going, own = np.arange(len(axes)), np.eye(size, dtype=bool)[axes]
    trends = (root[axes] @ root.T) / np.square(root[axes]).sum(axis=1, keepdims=True)
    bases = root @ np.linalg.svd(root[axes, None])[2][:, 1:].transpose(0, 2, 1) * ~own[:, :, None]
    drifts, scaling = np.zeros(here.shape), logarithmic & ~own
    for stop in stops:
        # A ridge may run straight, or stay put, or be a cone in which scales follow the log of the distance.
        runs = (stop - here[own])[:, None]
        straight = here + _PACES[:, None, None] * runs * trends
        guesses = np.where(own, stop[:, None], [*straight, np.where(scaling, here + drifts, straight[2])])[:, going]
        logs = density(guesses.reshape(-1, size)).reshape(len(guesses), -1)
        best = np.argmax(logs, axis=0), np.arange(len(going))
        widening = np.exp(np.abs((guesses[best] - here[going]) * scaling[going]).max(axis=1).clip(0, 4))
        bases[going] *= np.where(logarithmic, 1.0, widening[:, None])[:, :, None]
        found = Modes(guesses[best], logs[best], bases[going], np.ones(len(going), dtype=bool))
        if size > 1:
            found = newton(density, found.u, found.basis, rounds, floor=floor)
        drifts[going] = found.u - here[going]
        trends[going], here[going], bases[going] = drifts[going] / runs[going], found.u, found.basis
        alive = found.log_density > floor
        if not (going := going[alive]).size:
            return
        yield going, found.take(alive)


class Tails:
    def __init__(self, density: LogDensity, modes: Modes) -> None:
        """The modes may be just a point with mass, with a basis of no columns. Then the other unknowns stay put."""
        self.density, self.modes, self._collapsed = density, modes, density.whole
        self._indices = np.full((density.space.size, 2), np.nan)
        self._ridges: dict[tuple[int, int], Floats] = {}
        self._walks: dict[str, Walk] = {}
        self.has_widths = modes.basis.shape[2] > 0
        affordable = not density.groups and density.space.size * density.hessian_cost < _WORK_TO_FOLLOW
        self.follows = self.has_widths and (density.is_for_quadrature or affordable)
        """Whether the other unknowns follow the ridge."""

    @classmethod
    def at(cls, density: LogDensity, values: Values) -> Tails:
        """From one point with mass. Groups that the density integrates over get coordinates of their own."""
        density = LogDensity(density.whole) if density.groups else density
        z = density.space.coordinates(values, density.space.non_centred)
        return cls(density, Modes(z, density(z), np.zeros((1, z.shape[1], 0)), np.ones(1, dtype=bool)))

    def path(self, axis: int, side: int) -> tuple[Floats, Floats]:
        """Values of one coordinate from the modes to far past their mass, and their log distances."""
        density, sign = self.density, 2 * side - 1
        start = sign * float((sign * self.modes.u[:, axis]).max())
        room = sign * ((density.highest if side else density.lowest)[axis] - start)
        if density.logarithmic[axis]:
            # With next to no room, the last stops before the end show the slope that goes on beyond it.
            distances = _LOG_DISTANCES * min(room / _LOG_DISTANCES[-1], 1) if room > 8 else room - _LOG_DISTANCES[3::-1]
            return start + sign * distances, distances
        width = float(np.abs(self.modes.basis[0, axis]).sum()) or 1.0
        unit = min(max(width, abs(start)), room / 2 / np.exp(_DISTANCES[-1]))
        return start + sign * unit * np.exp(_DISTANCES), _DISTANCES

    def index(self, axis: int, side: int) -> float:
        return float(self.indices(np.array([axis]), side)[0])

    @quiet
    def indices(self, axes: Integers, side: int) -> Floats:
        """Of some coordinates of one unknown."""
        if (new := axes[np.isnan(self._indices[axes, side])]).size:
            found, follows = np.full(len(new), self.proved(int(new[0]), side)), self.follows
            if np.isfinite(found).all():
                measured = np.array([self._on_profile(k, side) for k in new] if follows else self._on_axes(new, side))
                measured = np.where(np.abs(measured - np.round(measured)) < _WHOLE, np.round(measured), measured)
                found = np.maximum(found, np.where(measured < _LIGHT, measured, np.inf))
            self._indices[new, side] = found
        return np.asarray(self._indices[axes, side])

    def proved(self, axis: int, side: int) -> float:
        """A lower bound on the index, from the form of the model."""
        collapsed, name = self._collapsed, self.density.names[axis]
        prior = collapsed.known_prior(name)
        own_end = prior is not None and collapsed.parameters[name].range[side] == (prior.lower, prior.upper)[side]
        proper = all(factor.law.proper for factor in collapsed.factors) and not self.density.coupled
        of_prior = float(prior.tail_indices[side]) if prior is not None and own_end and proper else -np.inf
        light_prior = of_prior == np.inf or (proper and prior is None and has_light_prior(collapsed, name))
        if light_prior or self._falls_exponentially:
            return np.inf
        return of_prior if np.isfinite(of_prior) and has_bounded_likelihood(collapsed) else -1e300

    @cached_property
    def _falls_exponentially(self) -> bool:
        if (design := design_of(self._collapsed)) is None:
            return False
        priors = map(self._collapsed.known_prior, design.names)
        heavy = [prior is None or bool(np.isfinite(prior.tail_indices).any()) for prior in priors]
        return design.direction(np.array(heavy)) is None

    def _on_profile(self, axis: int, side: int) -> float:
        """From the farthest two neighbouring slices whose mass is known. An overflow is no evidence of any."""
        (stops, distances), top = self.path(axis, side), self.modes.log_density[0]
        skipped = len(stops) - 2 if self.density.space.size == 1 else 0
        start, root, stops = self.modes.u[:1], self.modes.basis[0], stops[skipped:, None]
        walk = profile(self.density, start, root, np.array([axis]), stops, _ROUNDS, top - _VANISHED)
        if len(slices := [found for _, found in walk]) < len(stops):
            return np.inf
        masses, settled = (np.concatenate([getattr(own, field) for own in slices]) for field in ("log_mass", "settled"))
        if len(slices) > 3 and settled[-4:].all():
            self._ridges[axis, side] = np.vstack([slices[k].u for k in (-4, -3, -1)])
        pairs = np.flatnonzero(settled[1:] & settled[:-1])
        pairs = pairs[pairs > 0] if len(slices) > 2 else pairs
        if not pairs.size and slices[-1].log_density[0] < top - _PLATEAU:
            return np.inf
        at = pairs[-1] if pairs.size else len(slices) - 2
        fall = (masses[at] - masses[at + 1]) / np.diff(distances[skipped:])[at]
        return float(fall) - (not self.density.logarithmic[axis])

    @quiet
    def _on_axes(self, axes: Integers, side: int) -> Floats:
        """With the others held, both as they are and in non-centred coordinates."""
        density, space, name = self.density, self.density.space, self.density.names[axes[0]]
        spreads = [block for block in space.blocks if name in names_in([block.scale])]
        # As a scale grows, the location that it surrounds is free to roam as far, if its prior is flat.
        roaming = {n for b in spreads for n in names_in([b.location]) if not self._collapsed.prior(n).law.proper}
        stops, distances = np.array([self.path(axis, side) for axis in axes.tolist()])[:, :, -2:].transpose(1, 0, 2)
        found = np.full(len(axes), np.inf)
        moved = np.arange(space.size) == np.repeat(axes, 2)[:, None]
        far = np.where(moved, stops.reshape(-1, 1), self.modes.u[0])
        for centring in [space.non_centred, *[Centring(*np.zeros((2, space.size)))] * bool(space.moves.any())]:
            start, ends = (space.coordinates(density.values(own), centring) for own in (self.modes.u[:1], far))
            mixed = np.where(moved, np.where(space.moves, ends, far), start)
            z = far if centring is space.non_centred else mixed
            logs = density.evaluate(z, centring)[0].reshape(-1, 2)
            slopes = (logs[:, 0] - logs[:, 1]) / np.diff(distances)[:, 0]
            found = np.fmin(found, np.where(logs[:, 1] > self.modes.log_density[0] - _VANISHED, slopes, np.inf))
        return np.asarray(found - (not density.logarithmic[axes[0]]) - side * len(roaming))

    def ray(self, axis: int, side: int, heaviest: Values, depth: float = 0.0) -> Ray:
        """Along one axis: on its ridge if that was followed, or with the others as at the mode or the `heaviest` point.

        `depth` is the fall of the log density to which the points of the posterior reach.
        """
        (stops, distances), on_axis = self.path(axis, side), np.arange(self.density.space.size) == axis
        held = np.where(on_axis, stops[[-4, -3, -1], None], self.modes.u[0])
        far = self.density.values(self._ridges.get((axis, side), held))
        own = far if self.has_widths else {self.density.names[axis]: far[self.density.names[axis]]}
        ladder = partial(self._ladder, axis, side, depth) if self.has_widths else None
        runs = distances[[-3, -1]] - distances[[-4, -3]]
        return Ray({**heaviest, **own}, runs, partial(self.index, axis, side), ladder)

    def walks(self, names: Collection[str]) -> list[Walk]:
        blocks = [block for block in self.density.space.blocks if block.name in names]
        for block in (block for block in blocks if block.name not in self._walks):
            self._walks[block.name] = self._walk(np.arange(block.columns.start, block.columns.stop)[:_MOST_WALKED])
        return [self._walks[block.name] for block in blocks]

    @quiet
    def _walk(self, axes: Integers) -> Walk:
        """In centred coordinates, so that groups stay with their data as their scale grows."""
        density, centred = self.density, Centring(*np.zeros((2, self.density.space.size)))
        start = density.space.coordinates(density.values(self.modes.u[:1]), centred)
        widths = np.abs(self.modes.basis[0]).sum(axis=1) if self.has_widths else 1.0
        units = np.maximum(widths, np.abs(start[0]))
        steps = np.where(density.logarithmic, FAR_STOPS[:, None], units * np.exp(FAR_STOPS[:, None]))
        moves = np.vstack([steps * (np.arange(len(units)) == axis) for axis in axes.tolist()])
        z = np.clip(np.vstack([start, start - moves, start + moves]), density.lowest, density.highest)
        logs, values = density.evaluate(z, centred)
        return Walk(values, logs - logs[0])

    def _ladder(self, axis: int, side: int, depth: float) -> tuple[Values, Floats, int]:
        density, (u, top, basis, _) = self.density, self.modes
        covariance, logs = basis[0] @ basis[0, axis], RUNG * np.arange(_RUNGS + 1)
        width, own = np.sqrt(covariance[axis]), np.arange(len(covariance)) == axis
        # Other locations follow a location along their regression on it.
        along = np.where(density.logarithmic | density.logarithmic[axis], own, covariance / covariance[axis])
        distances = logs if density.logarithmic[axis] else width * np.exp(logs)
        rungs = u[0] + (2 * side - 1) * distances[1:, None] * along
        drops = density(rungs) - top[0]
        unreached = int(np.argmax(np.append(drops, -np.inf) < -depth))
        return density.values(rungs), drops + np.log(np.diff(distances) / width), unreached


def rays_of(tails: Tails, points: Points, depth: float) -> list[Ray]:
    """Towards every end. Each of a few combinations of discrete unknowns has its own: where an unknown is switched off,
    it keeps the tail of its prior, but nothing grows with it."""
    density, ends = tails.density, list(np.ndindex(tails.density.space.size, 2))
    if not 1 < density.combinations <= _MOST_TOLD_APART:
        return [tails.ray(axis, side, points.heaviest, depth) for axis, side in ends]

    @cache
    def given(combination: int) -> Tails:
        own = density.given(combination)
        return Tails(own, newton(own, tails.modes.u[:1], tails.modes.basis[:1], _ROUNDS))

    def index(combination: int, axis: int, side: int) -> float:
        whole = tails.index(axis, side)
        return whole if np.isinf(whole) else max(whole, given(combination).index(axis, side))

    return [
        tails.ray(axis, side, {**points.heaviest, **take_points(density.others, np.array([at]))}, depth)._replace(
            tail_index=partial(index, at, axis, side)
        )
        for at in np.flatnonzero(np.isfinite(density.joint(tails.modes.u)).any(axis=0)).tolist()
        for axis, side in ends
    ]


def along_a_level_ridge(basis: Floats) -> Booleans:
    """The axes of a ridge so much longer than it is wide that doubles cannot follow it."""
    directions, lengths, _ = np.linalg.svd(basis / np.abs(basis).max(axis=1, keepdims=True))
    return np.asarray((np.abs(directions[:, lengths < 1e-12]) > 1e-3).any(axis=1))


def lines(root: Floats) -> Floats:
    """By coordinate, the step of one sd along it, in which the others follow as under the covariance root rootᵀ."""
    return np.asarray(root @ root.T / np.linalg.norm(root, axis=1)[:, None])


@quiet
def falls(density: LogDensity, centre: Floats, root: Floats, distances: Floats) -> Floats:
    """How far the log density falls along the `lines`, over what a Normal's does. By distance, side and coordinate."""
    probes = centre + np.multiply.outer(np.outer(distances, [-1, 1]), lines(root))
    logs = density(np.vstack([centre, probes.reshape(-1, len(centre))]))
    return np.asarray((logs[0] - logs[1:]).reshape(len(distances), 2, -1) / (distances[:, None, None] ** 2 / 2))
