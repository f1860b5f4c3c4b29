"""Many initial value problems at once, each with its own steps. A library's solver would give all those of the worst.

They start with the explicit pair of Dormand and Prince, of order 5, and those that prove stiff go on with RODAS, a
Rosenbrock method of order 4. The first gives values between its steps (Hairer, Nørsett and Wanner 1993, section II.6).
The second steps to each time, as its error is small only at the ends of a step (Hairer and Wanner 1996, section IV.7).
States are by component and lane.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from priorly.numerics.arrays import EPSILON, Booleans, Floats, Integers, Value
from priorly.numerics.elementwise import quiet
from priorly.numerics.lanes import some

Rates = Callable[[Value, Value, Sequence[Value]], Sequence[Value]]
"""From the time, the states and the constants."""
Slope = Callable[[Value, Value], Value]

MAX_STEPS = 5_000
_REVIEW = 40
"""Steps, after which a lane is given up if neither its mean pace nor geometric growth would bring it in in time."""
_SMALL, _NEGLIGIBLE, _LEAST = 1e-4, 1e-10, 1e-30
"""The error is relative down to these shares of a state's own peak and of the highest peak, and to this size."""
_GLANCE, _STABLE, _WORTH_SWITCHING = 8, 1.5, 300
"""At every so many steps, a lane is stiff if its fastest decay times its step, and times what is left, exceed these."""

_NODES = (1 / 5, 3 / 10, 4 / 5, 8 / 9, 1.0, 1.0)
_STAGES = [
    np.array(row)
    for row in (
        [1 / 5],
        [3 / 40, 9 / 40],
        [44 / 45, -56 / 15, 32 / 9],
        [19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729],
        [9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656],
        [35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84],
    )
]
_ERROR = np.array([71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40])
_BETWEEN = np.divide(
    [-12715105075, 0, 87487479700, -10690763975, 701980252875, -1453857185, 69997945],
    [11282082432, 1, 32700410799, 1880347072, 199316789632, 822651844, 29380423],
)

_GAMMA, _ROW_NODES, _ROW_DRIFTS = 0.25, (0.386, 0.21, 0.63, 1.0, 1.0), (-0.1043, 0.1035, -0.0362, 0.0, 0.0)
_FIFTH = [1.221224509226641, 6.019134481288629, 12.53708332932087, -0.6878860361058950]
_ROW_STAGES = (
    [1.544],
    [0.9466785280815826, 0.2557011698983284],
    [3.314825187068521, 2.896124015972201, 0.9986419139977817],
    _FIFTH,
    [*_FIFTH, 1.0],
)
_ROW_COUPLINGS = (
    [-5.6688],
    [-2.430093356833875, -0.2063599157091915],
    [-0.1073529058151375, -9.594562251023355, -20.47028614809616],
    [7.496443313967647, -10.24680431464352, -33.99990352819905, 11.70890893206160],
    [8.083246795921522, -7.981132988064893, -31.52159432874371, 16.31930543123136, -6.058818238834054],
)


class Problem(NamedTuple):
    rates: Rates
    partials: Rates
    """Of each rate, in each state and in time."""
    constants: Sequence[Floats]
    least: Floats
    """By state, a bound that its true solution keeps. Past it a rate may have a pole, as that of an enzyme has."""


class Trial(NamedTuple):
    """A step that may yet be rejected."""

    state: Value
    slope: Value
    error: Value
    bends: Callable[[], Sequence[Value]]
    """Three coefficients for `between`."""


def explicit_step(slope: Slope, t: Value, y: Value, first: Value, h: Value, xp: Any = np) -> Trial:
    k: Value = np.empty((7, *y.shape)) if xp is np else [0.0] * 7

    def combined(weights: Floats) -> Value:
        """One product is quickest for NumPy, and separate terms for a compiler, which fuses them."""
        if xp is np:
            return (weights @ k.reshape(7, -1)[: len(weights)]).reshape(y.shape)
        return sum(weight * own for weight, own in zip(weights, k, strict=False) if weight)

    k[0] = h * first
    for at, (node, weights) in enumerate(zip(_NODES, _STAGES, strict=True), 1):
        k[at] = h * (last := slope(t + node * h, state := y + combined(weights)))

    def bends() -> list[Value]:
        lead = k[0] - (change := state - y)
        return [lead, change - k[6] - lead, combined(_BETWEEN)]

    return Trial(state, last, combined(_ERROR), bends)


def between(share: Value, start: Value, end: Value, bends: Sequence[Value]) -> Value:
    rest = 1 - share
    return start + share * (end - start + rest * (bends[0] + share * (bends[1] + rest * bends[2])))


def _implicit_step(slope: Slope, partials: Floats, t: Floats, y: Floats, first: Floats, h: Floats) -> Trial:
    """`partials` are by rate, by state or else time, and by lane."""
    matrix = np.eye(len(y))[..., None] / (_GAMMA * h) - partials[:, :-1]
    inverse, drift = _inverses(matrix), h * partials[:, -1]
    k = np.empty((6, *y.shape))
    flat = k.reshape(6, -1)
    k[0] = (inverse * (first + _GAMMA * drift)).sum(axis=1)
    for at, (node, weight) in enumerate(zip(_ROW_NODES, _ROW_DRIFTS, strict=True)):
        move, coupling = (np.array([_ROW_STAGES[at], _ROW_COUPLINGS[at]]) @ flat[: at + 1]).reshape(2, *y.shape)
        k[at + 1] = (inverse * (slope(t + node * h, state := y + move) + coupling / h + weight * drift)).sum(axis=1)
    state = state + k[5]

    return Trial(state, slope(t + h, state), k[5], lambda: [np.zeros(y.shape)] * 3)


def _inverses(matrices: Floats) -> Floats:
    """The lane is the last axis. One that is singular gives NaN, and so a shorter step."""
    if len(matrices) == 1:
        return 1 / matrices
    if len(matrices) == 2:
        (a, b), (c, d) = matrices
        return np.asarray(np.array([[d, -b], [-c, a]]) / (a * d - b * c))
    stacked = np.moveaxis(matrices, 2, 0)
    usable = np.isfinite(np.linalg.slogdet(stacked)[1])[:, None, None]
    return np.moveaxis(np.where(usable, np.linalg.inv(np.where(usable, stacked, np.eye(len(matrices)))), np.nan), 0, 2)


def error_ratio(trial: Trial, y: Value, peak: Value, tolerance: float, xp: Any = np) -> Value:
    """A step is accepted if this is at most 1. It may be NaN."""
    size = xp.maximum(xp.abs(y), xp.abs(trial.state))
    floor = _SMALL * peak + (_NEGLIGIBLE * peak.max(axis=0) + _LEAST)
    return (xp.abs(trial.error) / (size + floor)).max(axis=0) / tolerance


def next_step(h: Value, ratio: Value, order: int, xp: Any = np) -> Value:
    return h * xp.fmin(xp.fmax(0.85 * ratio ** (-1 / order), 0.1), 6.0)


def first_step(y: Value, slope: Value, span: Value, xp: Any = np) -> Value:
    pace = xp.where(y != 0, xp.abs(slope / y), 0.0).max(axis=0)
    return xp.fmin(0.1 / pace, 0.02 * span)


def inner(start: Value, end: Value, xp: Any = np) -> tuple[Value, Value]:
    """Just within a stretch, at whose ends the rates may jump."""
    nudge = 8 * EPSILON * xp.maximum(xp.abs(start), xp.abs(end))
    return start + nudge, end - nudge


@dataclass
class _Front:
    """The lanes that are under way."""

    lane: Integers
    t: Floats
    y: Floats
    h: Floats
    peak: Floats
    start: Floats
    end: Floats
    reviewed: Floats
    """The time at the last review."""

    def only(self, chosen: Booleans) -> _Front:
        return _Front(*(getattr(self, field.name)[..., chosen] for field in fields(self)))


class Solver:
    """After `solve`, `values` are by component, lane and time, with NaN where a solution ends or was given up."""

    def __init__(self, problem: Problem, times: Floats, tolerance: float, most_steps: int = MAX_STEPS) -> None:
        """`times` are by lane, and ascending."""
        self._rates, self._partials, self._constants, least = problem
        self._tolerance, self._most, self._least = tolerance, most_steps, least[:, None]
        self._times = np.hstack([times, np.full((len(times), 1), np.inf)])
        self._due = np.zeros(len(times), dtype=np.intp)
        self.steps = np.zeros(len(times), dtype=np.intp)

    @quiet
    def solve(self, start: Floats, initial: Floats, stops: Sequence[Floats]) -> Floats:
        """No step passes over one of the `stops`."""
        times, self._state = self._times[:, :-1], initial.copy()
        self._values = np.where(times == start[:, None], initial[..., None], np.nan)
        self._due = (times <= start[:, None]).sum(axis=1)
        last = np.maximum(np.where(np.isfinite(times), times, -np.inf).max(axis=1), start)
        ends = np.sort([start, last, *(np.fmin(np.fmax(own, start), last) for own in stops)], axis=0)
        self._has_stops = bool(stops)
        for begin, end in pairwise(ends):
            lane = np.flatnonzero((end > begin) & np.isfinite(self._state).all(axis=0))
            t, y, none = begin[lane], self._state[:, lane], np.zeros(len(lane))
            self._state[:, lane] = np.nan
            for stiff in self._advance(_Front(lane, t, y, none, np.abs(y), t, end[lane], t), False):
                self._advance(stiff, True)
        return np.maximum(self._values, self._least[..., None])

    def _evaluator(self, function: Rates, count: int, front: _Front) -> Slope:
        constants, (least, most) = some(self._constants, front.lane), inner(front.start, front.end)

        def evaluated(t: Floats, y: Floats) -> Floats:
            found = np.empty((count, len(t)))
            t = t.clip(least, most) if self._has_stops else t
            for at, own in enumerate(function(t, np.maximum(y, self._least), constants)):
                found[at] = own
            return found

        return evaluated

    def _jacobian(self, front: _Front) -> Floats:
        size = len(front.y)
        partials = self._evaluator(self._partials, size * (size + 1), front)(front.t, front.y)
        return np.where(np.isfinite(partials), partials, 0.0).reshape(size, size + 1, -1)

    def _advance(self, front: _Front, is_stiff: bool) -> list[_Front]:
        """To the end of a stretch. It gives the lanes that it leaves to the other method, if there are any."""
        size, left = len(front.y), list[_Front]()
        slope = self._evaluator(self._rates, size, front)
        first: Value = slope(front.t, front.y)
        front.h = front.h if is_stiff else first_step(front.y, first, front.end - front.t)
        for count in range(1, self._most + 1):
            if not len(front.lane):
                break
            t, y, rest = front.t, front.y, front.end - front.t
            goal = np.minimum(front.end, self._times[front.lane, self._due[front.lane]]) if is_stiff else front.end
            h = np.minimum(front.h, goal - t)
            if is_stiff:
                trial = _implicit_step(slope, self._jacobian(front), t, y, first, h)
            else:
                trial = explicit_step(slope, t, y, first, h)
            accepted = (ratio := error_ratio(trial, y, front.peak, self._tolerance)) <= 1
            front.t = np.where(accepted, np.where(h < goal - t, t + h, goal), t)
            self._record(front, t, h, trial)
            front.y = np.where(accepted, np.maximum(trial.state, self._least), y)
            first = np.where(accepted, trial.slope, first)
            front.h = np.where(accepted & (h < front.h), front.h, next_step(h, ratio, 5 - is_stiff))
            front.peak = np.maximum(front.peak, np.abs(front.y))
            ended = arrived = front.t >= front.end
            if count % _GLANCE == 0:
                if not is_stiff:
                    fastest = -np.einsum("iil->il", self._jacobian(front)[:, :-1]).min(axis=0)
                    stiff = ~arrived & (front.h * fastest > _STABLE) & (rest * fastest > _WORTH_SWITCHING)
                    left, ended = [*left, *[front.only(stiff)] * bool(stiff.any())], ended | stiff
                ended = ended | (self.steps[front.lane] + count >= self._most)
                ended = ended | ~(front.t + front.h > front.t) | ~np.isfinite(first).all(axis=0)
            if count % _REVIEW == 0:
                done, before = front.t - front.start, front.reviewed - front.start
                reach = done * (done / before) ** ((self._most - count) / _REVIEW)
                ended = ended | (~(reach >= done + rest) & (count * rest > self._most * done) & (count > _REVIEW))
                front.reviewed = front.t
            if ended.any():
                self._state[:, front.lane[arrived]] = front.y[:, arrived]
                self.steps[front.lane[ended]] += count
                front, first = front.only(~ended), first[:, ~ended]
                slope = self._evaluator(self._rates, size, front)
        self.steps[front.lane] += self._most
        joined = (np.concatenate([getattr(own, field.name) for own in left], axis=-1) for field in fields(_Front))
        return [_Front(*joined)] if left else []

    def _record(self, front: _Front, t: Floats, h: Floats, trial: Trial) -> None:
        """The values at the times that this step has passed."""
        times, due = self._times, self._due
        if not len(own := np.flatnonzero(times[front.lane, due[front.lane]] <= front.t)):
            return
        parts = np.array([front.y, trial.state, *trial.bends()])
        while len(own):
            lane = front.lane[own]
            at, (start, end, *bends) = due[lane], parts.take(own, axis=2)
            self._values[:, lane, at] = between((times[lane, at] - t[own]) / h[own], start, end, bends)
            due[lane] = at + 1
            own = own[times[lane, at + 1] <= front.t[own]]
