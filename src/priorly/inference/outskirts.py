"""The regions beyond the reach of a sampler's draws, which hold next to no mass but can hold most of a variance.

From the last draw on either side, a coordinate is walked outwards, and at each stop the others climb to the crest of
whatever ridge leads on. A few draws from Laplace's fit there, weighted by importance, give the mass of that slice.
Those weights are unbiased, so a poor fit seldom raises a false alarm.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from priorly.inference.draws import TailSample
from priorly.inference.log_density import LogDensity
from priorly.inference.sampler_modes import falls
from priorly.model.cells import Values
from priorly.numerics.arrays import Floats, Integers
from priorly.numerics.elementwise import quiet
from priorly.numerics.newton import Modes, newton

_STRIDES = np.array([0.3, 0.5, 0.8, 1, 1, 1.5, 1.5, 2, 2, 2, 3, 3, 3, 5])
"""Each is a share of the distance so far. They end a million times as far out as the draws."""
_LOG_STRIDE = 0.75
"""The unit that caps them in a logarithmic coordinate, where they end 20 further out."""
_PACES = np.array([0, 0.5, 1, 2, 4])
"""Guesses at the next crest, as multiples of the step that a straight ridge would take."""
_DEPTH = 60.0
"""A walk ends where the log of the mass has fallen by this."""
_PROBES, _NEARLY_NORMAL = np.array([5.0, 10.0, 15.0]), 1.5
_ROUNDS, _USUAL_ROUNDS = 12, 20
"""Of Newton's method: at most at one stop, and usually in one walk."""
_PAIRS = 8
_FREE_EVALUATIONS, _FREE_WORK = 40_000, 2e7
"""What may be spent however quick the sampler was: evaluations of the density, and the numbers computed for them."""


@quiet
def explore(density: LogDensity, draws: Values, log_evidence: float, evaluations: int) -> TailSample | None:
    """`draws` have equal weights. Ends that are far from Normal may take half the sampler's `evaluations` to walk."""
    space, rng = density.space, np.random.default_rng(0)
    budgets = min(_FREE_EVALUATIONS, _FREE_WORK / density.cost), evaluations / 2
    free, affordable = (int(budget / _USUAL_ROUNDS / space.size**2) for budget in budgets)
    if not (free + affordable and np.isfinite(log_evidence)):
        return None
    z = space.coordinates(draws, space.non_centred)
    z = z[np.isfinite(z).all(axis=1)]
    centre = z.mean(axis=0)
    root = np.asarray(np.linalg.qr((z - centre) / len(z) ** 0.5, mode="r")).T
    misfits = np.repeat(_misfits(density, centre, root), 2)
    count = max(free, min(affordable, int((misfits > _NEARLY_NORMAL).sum())))
    axes, sides = np.divmod(np.argsort(-misfits, kind="stable")[:count], 2)
    if not len(axes):
        return None
    starts = z[np.argmax((2 * sides - 1) * z[:, axes], axis=0)]
    walks, points, log_weights = [], [], []
    for going, crests, widths in _walk(density, centre, root, axes, starts, log_evidence - _DEPTH):
        noise = rng.standard_normal((len(going), _PAIRS, space.size - 1))
        noise = np.hstack([noise, -noise])
        points.append((crests.u[:, None] + noise @ crests.basis.transpose(0, 2, 1)).reshape(-1, space.size))
        volumes = crests.log_mass - crests.height + np.log(widths / 2 / _PAIRS)
        log_weights.append((volumes[:, None] + (noise**2 + np.log(2 * np.pi)).sum(axis=2) / 2).ravel())
        walks.append(np.repeat(going, 2 * _PAIRS))
    if not walks:
        return None
    heights, values = density.evaluate(np.vstack(points), space.non_centred, rng)
    logs = heights + np.concatenate(log_weights) - log_evidence
    last = np.repeat(np.arange(len(walks)), list(map(len, walks))) == len(_STRIDES) - 1
    kept = np.flatnonzero(np.isfinite(logs) & (logs > -_DEPTH))
    weights = (np.concatenate(walks)[kept] == np.arange(len(axes))[:, None]) * np.exp(np.minimum(logs[kept], 0))
    return TailSample({name: own[kept] for name, own in values.items()}, weights, last[kept]) if kept.size else None


def _misfits(density: LogDensity, centre: Floats, root: Floats) -> Floats:
    """By coordinate, the factor by which the density's fall differs from a Normal's.

    Along a straight line it falls too slowly in a heavy tail, and too fast where a ridge curves away.
    """
    ratios = falls(density, centre, root, _PROBES)
    return np.asarray(np.where(ratios > 0, np.maximum(ratios, 1 / ratios), np.inf).max(axis=(0, 1)))


def _walk(
    density: LogDensity, centre: Floats, root: Floats, axes: Integers, starts: Floats, floor: float
) -> Iterator[tuple[Integers, Modes, Floats]]:
    """At each stop: the walks that are still going, their crests, and the widths of the slices that they stand for."""
    going, own = np.arange(len(axes)), np.eye(len(centre), dtype=bool)[axes]
    here, offsets = starts.copy(), (starts - centre)[own]
    edges, trends = np.abs(offsets), (starts - centre) / offsets[:, None]
    bases = root @ np.linalg.svd(root[axes, None])[2][:, 1:].transpose(0, 2, 1) * ~own[:, :, None]
    for stride in _STRIDES:
        ratios = 1 + stride * np.where(density.logarithmic[axes], np.minimum(_LOG_STRIDE / edges, 1), 1)
        stops, widths = centre[axes] + np.sign(offsets) * edges * ratios**0.5, edges * ratios**0.5 * np.log(ratios)
        runs, edges = (stops - here[own])[:, None], edges * ratios
        guesses = np.where(own, stops[:, None], here + _PACES[:, None, None] * runs * trends)[:, going]
        heights = density(guesses.reshape(-1, len(centre))).reshape(len(_PACES), -1)
        best = np.argmax(heights, axis=0), np.arange(len(going))
        crests = Modes(guesses[best], heights[best], bases[going], np.ones(len(going), dtype=bool))
        if len(centre) > 1:
            crests = newton(density, crests.u, crests.basis, density.logarithmic, _ROUNDS, floor=floor - 1e3)
        trends[going], here[going], bases[going] = (crests.u - here[going]) / runs[going], crests.u, crests.basis
        alive = crests.log_mass + np.log(widths[going]) + (len(centre) - 1) * np.log(2 * np.pi) / 2 > floor
        if not (going := going[alive]).size:
            return
        yield going, Modes(*(field[alive] for field in crests)), widths[going]
