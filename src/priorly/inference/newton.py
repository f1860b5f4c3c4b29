"""Newton's method from many starts at once, with a line search (Nocedal and Wright 2006, section 3.4).

Each start keeps a basis in which its Hessian is about minus the identity, so that neither the units of the unknowns nor
their correlations cost any digits. Where the curvature has the wrong sign, its size is used.
"""

from typing import NamedTuple

import numpy as np

from priorly.inference.log_density import LogDensity
from priorly.numerics.arrays import Booleans, Floats, Integers
from priorly.numerics.elementwise import clip, quiet

_STEP_LENGTHS = np.array([16, 4, 1, 0.3, 0.05, 0.003])
"""All are tried at once. The long ones cross the straight flank of an exponential, where Newton's step is too short."""
_LONGEST_LOG_STEP, _WIDEST_LOG_BASIS = 10.0, 4.0
"""In a logarithmic coordinate, in which a plateau would otherwise lead straight to an overflow."""
_RESCALING = 1e-3, 100.0
"""The least and the most by which a round may multiply a direction, since one Hessian may be mostly rounding."""
_LARGEST_CURVATURE = 1e100
"""An eigensolver squares the entries."""
_RETREAT = 30.0
"""The factor by which a basis shrinks where its differences meet a density of 0."""
_STEADY, _DECREMENT, _LEAST_RISE = 0.6, 1e-2, 1e-4
"""A start has converged if the log of no width changes by the first, and Newton's decrement or the rise is small."""
_SAME_MODE = 1.5
"""In widths."""
_HOPELESS, _PACE_ROUNDS, _MOST_CATCHING_UP = 60.0, 5, 140.0
"""A start that lies so far below the best is given up, unless 25 rounds at its recent pace would close the gap."""


class Modes(NamedTuple):
    """By start."""

    u: Floats
    log_density: Floats
    basis: Floats
    """By coordinate and direction. Along each direction the mode has unit width."""
    settled: Booleans

    @property
    def log_mass(self) -> Floats:
        """Laplace's approximation, up to a constant."""
        volume = np.log(np.abs(np.einsum("sii->si", np.linalg.qr(self.basis, mode="r"))) + 1e-300).sum(axis=1)
        return np.asarray(self.log_density + volume)

    def take(self, chosen: Booleans | Integers | slice) -> "Modes":
        return Modes(self.u[chosen], self.log_density[chosen], self.basis[chosen], self.settled[chosen])

    def rivals(self, depth: float) -> Floats:
        """The first mode, and those whose log mass is at most `depth` below its."""
        return np.vstack([self.u[:1], self.u[1:][self.log_mass[1:] > self.log_mass[0] - depth]])

    @quiet
    def distances(self, points: Floats) -> Floats:
        """By mode and point, in the mode's widths."""
        inverse = np.linalg.pinv(np.nan_to_num(self.basis))
        return np.asarray(np.linalg.norm((points - self.u[:, None]) @ inverse.transpose(0, 2, 1), axis=2))


@quiet
def newton(
    density: LogDensity, u: Floats, basis: Floats, rounds: int, rivals: bool = False, floor: float = -np.inf
) -> Modes:
    """Maximise within the span of each basis. A start that makes no headway towards the `floor` stops.

    If the starts are `rivals`, one that meets a higher one, or cannot hope to, is dropped.
    """
    modes = Modes(u.copy(), density(u).copy(), basis.copy(), np.zeros(len(u), dtype=bool))
    dropped, stopped, earlier = ~np.isfinite(modes.log_density), np.zeros(len(u), dtype=bool), []
    for done in range(rounds):
        if not (which := np.flatnonzero(~(modes.settled | dropped | stopped))).size:
            break
        earlier.append(modes.log_density.copy())
        _advance(density, modes, which)
        rise = modes.log_density - earlier[-1]
        stopped |= modes.log_density + 10 * rise < floor
        if rivals and np.count_nonzero(~dropped) > 1:
            pace = np.minimum(_PACE_ROUNDS * (modes.log_density - earlier[-_PACE_ROUNDS:][0]), _MOST_CATCHING_UP)
            hopeless = modes.log_density + pace < modes.log_density.max() - _HOPELESS
            dropped[~dropped] = _meets_a_higher(modes.take(~dropped))
            dropped |= hopeless & modes.settled.any() & (done > 2 * _PACE_ROUNDS)
    return modes.take(~dropped) if rivals else modes


def _advance(density: LogDensity, modes: Modes, which: Integers) -> None:
    """One round, in place."""
    (u, logs, basis, settled), logarithmic = modes, density.logarithmic
    gradient, hessian = density.derivatives(u[which], logs[which], basis[which])
    usable = (np.abs(hessian) < _LARGEST_CURVATURE).all(axis=(1, 2))
    basis[which[~usable]] /= _RETREAT
    if not (which := which[usable]).size:
        return
    curvature, turn = np.linalg.eigh(-hessian[usable])
    noise, turned = 1e-12 * (1 + np.abs(logs[which, None])), basis[which] @ turn
    gain = clip(np.maximum(np.abs(curvature), noise) ** -0.5, *_RESCALING)
    gain = np.minimum(gain, _WIDEST_LOG_BASIS / np.abs(turned[:, logarithmic]).max(axis=1, initial=0))
    basis[which], slope = turned * gain[:, None], np.einsum("sij,si->sj", turn, gradient[usable]) * gain
    step = np.einsum("sij,sj->si", basis[which], slope)
    step /= np.maximum(np.abs(step[:, logarithmic]).max(axis=1, initial=0) / _LONGEST_LOG_STEP, 1)[:, None]
    steady = (np.abs(np.log(gain)) < _STEADY).all(axis=1)
    settled[which] = steady & ((slope**2).sum(axis=1) < _DECREMENT)
    which, step, steady = (array[~settled[which]] for array in (which, step, steady))
    if which.size:
        moves = _STEP_LENGTHS[:, None] * step[:, None]
        tried = density((u[which, None] + moves).reshape(-1, u.shape[1])).reshape(len(which), -1)
        tried[np.abs(moves[:, :, logarithmic]).max(axis=2, initial=0) > 1.01 * _LONGEST_LOG_STEP] = -np.inf
        best = np.arange(len(which)), np.argmax(tried, axis=1)
        settled[which], rose = steady & ~(tried[best] - logs[which] > _LEAST_RISE), tried[best] > logs[which]
        u[which[rose]] += moves[best][rose]
        logs[which[rose]] = tried[best][rose]


def _meets_a_higher(modes: Modes) -> Booleans:
    """By the widths of both."""
    distance, rank = modes.distances(modes.u), np.argsort(np.argsort(modes.log_density))
    return np.asarray(((np.maximum(distance, distance.T) < _SAME_MODE) & (rank > rank[:, None])).any(axis=1))
