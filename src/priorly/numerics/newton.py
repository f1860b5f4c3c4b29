"""Newton's method from many starts at once, with derivatives by differences in a basis that it learns as it goes."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from priorly.numerics.arrays import Booleans, Floats, Integers
from priorly.numerics.elementwise import clip, quiet

PROBE = 0.1
"""The step of the differences, in widths of the peak."""
_STRIDES = np.array([16, 4, 1, 0.3, 0.05, 0.003])
_LONGEST_LOG_STEP = 10.0


class Modes(NamedTuple):
    """By start."""

    u: Floats
    height: Floats
    basis: Floats
    """By coordinate and direction. Along each direction the peak has unit width."""
    settled: Booleans

    @property
    def log_mass(self) -> Floats:
        """Laplace's approximation, up to a constant."""
        volume = np.linalg.slogdet(self.basis.transpose(0, 2, 1) @ self.basis)[1] / 2
        return np.asarray(self.height + volume)

    def rivals(self, depth: float) -> Floats:
        """The first peak, and those whose log mass is at most `depth` below its."""
        return np.vstack([self.u[:1], self.u[1:][self.log_mass[1:] > self.log_mass[0] - depth]])


@cache
def _pairs(count: int) -> tuple[Integers, ...]:
    return np.triu_indices(count, 1)


def differences(
    function: Callable[[Floats], Floats], u: Floats, height: Floats, steps: Floats
) -> tuple[Floats, Floats]:
    """The gradient and Hessian along the columns of `steps`, in units of those steps."""
    count, size, free = steps.shape
    first, second = _pairs(free)
    moves = np.concatenate([steps, steps[:, :, first] + steps[:, :, second]], axis=2).transpose(0, 2, 1)
    ahead, behind = function((u[:, None] + np.stack([moves, -moves])).reshape(-1, size)).reshape(2, count, -1)
    bends = ahead + behind - 2 * height[:, None]
    hessian = np.zeros((count, free, free))
    hessian[:, np.arange(free), np.arange(free)] = bends[:, :free]
    hessian[:, first, second] = hessian[:, second, first] = (bends[:, free:] - bends[:, first] - bends[:, second]) / 2
    return (ahead - behind)[:, :free] / 2, hessian


@quiet
def newton(
    function: Callable[[Floats], Floats],
    u: Floats,
    basis: Floats,
    logarithmic: Booleans,
    rounds: int,
    rivals: bool = False,
    floor: float = -np.inf,
) -> Modes:
    """Climb within the span of each basis. If the starts are `rivals`, one that meets a higher one is dropped.
    One that makes no headway towards the `floor` stops.

    In a `logarithmic` coordinate no width exceeds a few units, and no step `_LONGEST_LOG_STEP`.
    """
    u, basis, height = u.copy(), basis.copy(), function(u).copy()
    settled, dropped = np.zeros(len(u), dtype=bool), ~np.isfinite(height)
    earlier = [height.copy()]
    for done in range(rounds):
        which = np.flatnonzero(~settled & ~dropped)
        if not which.size:
            break
        gradient, hessian = differences(function, u[which], height[which], PROBE * basis[which])
        gradient, hessian = gradient / PROBE, hessian / PROBE**2
        usable = np.isfinite(hessian).all(axis=(1, 2))
        basis[which[~usable]] /= 30
        which, gradient, hessian = which[usable], gradient[usable], hessian[usable]
        if not which.size:
            continue
        # LAPACK may not converge on entries of vastly different sizes. Those far below its rounding count for nothing.
        hessian[np.abs(hessian) < 1e-20 * np.abs(hessian).max(axis=(1, 2), keepdims=True)] = 0
        curvature, turn = np.linalg.eigh(-hessian)
        noise = 1e-12 * (1 + np.abs(height[which, None]))
        gain = clip(np.maximum(np.abs(curvature), noise) ** -0.5, 1e-3, 100)
        turned = basis[which] @ turn
        gain = np.minimum(gain, 4 / np.abs(turned[:, logarithmic]).max(axis=1, initial=0))
        basis[which], slope = turned * gain[:, None], np.einsum("sij,si->sj", turn, gradient) * gain
        step = np.einsum("sij,sj->si", basis[which], slope)
        step /= np.maximum(np.abs(step[:, logarithmic]).max(axis=1, initial=0) / _LONGEST_LOG_STEP, 1)[:, None]
        steady = (np.abs(np.log(gain)) < 0.6).all(axis=1)
        settled[which] = steady & ((slope**2).sum(axis=1) < 1e-2)
        which, step, steady = (array[~settled[which]] for array in (which, step, steady))
        if which.size:
            trials = u[which, None] + _STRIDES[:, None] * step[:, None]
            heights = function(trials.reshape(-1, u.shape[1])).reshape(len(which), -1)
            heights[
                np.abs(trials - u[which, None])[:, :, logarithmic].max(axis=2, initial=0) > 1.01 * _LONGEST_LOG_STEP
            ] = -np.inf
            best = np.arange(len(which)), np.argmax(heights, axis=1)
            rise = heights[best] - height[which]
            u[which[rise > 0]], height[which[rise > 0]] = trials[best][rise > 0], heights[best][rise > 0]
            settled[which] = (steady & ~(rise > 1e-4)) | (height[which] + 10 * np.fmax(rise, 0) < floor)
        if rivals and np.count_nonzero(~dropped) > 1:
            # A start far below the best is given up, unless its recent pace would soon close the gap.
            hopeless = height + np.minimum(5 * (height - earlier[-5:][0]), 140) < height.max() - 60
            dropped |= _outdone(u, height, basis, dropped) | (settled.any() & (done > 10) & hopeless)
            earlier.append(height.copy())
    kept = ~dropped if rivals else np.ones(len(u), dtype=bool)
    return Modes(u[kept], height[kept], basis[kept], settled[kept])


def _outdone(u: Floats, height: Floats, basis: Floats, dropped: Booleans) -> Booleans:
    """Whether each start lies within about a width of a higher one, by the measure of both."""
    inverse = np.linalg.pinv(np.nan_to_num(basis))
    distance = np.linalg.norm(np.einsum("aij,abj->abi", inverse, u[None] - u[:, None]), axis=2)
    rank = np.argsort(np.argsort(height))
    return np.asarray(((np.maximum(distance, distance.T) < 1.5) & (rank > rank[:, None]) & ~dropped).any(axis=1))
