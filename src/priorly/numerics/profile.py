"""A positive function on an interval of reals or of integers, cut into panels on each of which it is a polynomial.

The panels start as octaves of the distance from each break, and are halved until their last Chebyshev coefficients
vanish. Beside a break, and beyond 1e100, the function is taken to follow a power, which decides whether its integral is
finite. On the integers, sums of the polynomials come from the Euler-Maclaurin formula.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from priorly.numerics.arrays import Booleans, Floats, Integers
from priorly.numerics.elementwise import floats, quiet
from priorly.numerics.logarithms import log_sum
from priorly.numerics.roots import find_root

_DEGREE = 20
_NODES = -np.cos(np.pi * np.arange(_DEGREE + 1) / _DEGREE)
_OCTAVES = 332
SHORTEST_RUN = 512
"""Of integers that one polynomial stands for. Fewer are listed one by one."""
_NEGLIGIBLE = 750
"""Below the heaviest panel, in logs."""
_TOLERANCE, _NOISE = 1e-13, 1e-8
"""A panel that is within the second is left alone once halving does not help."""
_MOST_HALVINGS, _MOST_PANELS = 60, 60_000
_STEEP = 50
"""A change in the logarithm, or a tail index, beyond which a function is followed no better than by its top."""


class Tail(NamedTuple):
    """The stretch between `inner` and `outer`, whose mass is like the distance from `outer` to a `power`."""

    outer: float
    inner: float
    power: float
    """Not positive if the mass is infinite. Towards an infinite end, the power is of 1 / |x|."""
    log_mass: float
    error: float
    """Relative."""

    def share_beyond(self, x: Floats) -> Floats:
        ratio = self.inner / x if math.isinf(self.outer) else (x - self.outer) / (self.inner - self.outer)
        return floats(np.clip(ratio, 0, 1) ** self.power)

    def place(self, share_beyond: Floats) -> Floats:
        ratio = share_beyond ** (1 / self.power)
        return floats(self.inner / ratio if math.isinf(self.outer) else self.outer + ratio * (self.inner - self.outer))


class Profile:
    """`breaks` ascend. They are the ends, which on the integers are included and start at a finite one, and any places
    between where the function is not smooth. `log_total` is infinite if a tail is, and then nothing else is known.
    """

    @quiet
    def __init__(self, log_function: Callable[[Floats], Floats], breaks: Sequence[float], discrete: bool) -> None:
        self._log_function, self.discrete, self.lower, self.upper = log_function, discrete, breaks[0], breaks[-1]
        if discrete:
            pieces = [_whole_edges(breaks)]
            self.tails = [self._tail(math.inf, pieces[0][-1])] if math.isinf(self.upper) else []
        else:
            ends = list(pairwise(sorted({*breaks, *[0.0] * (self.lower < 0 < self.upper)})))
            pieces = [_edges(*pair) for pair in ends]
            self.tails = [self._tail(pair[k], own[k]) for pair, own in zip(ends, pieces, strict=True) for k in (0, -1)]
        self.log_total, self.error = math.inf, 0.0
        if all(tail.power > 0 for tail in self.tails):
            self._refine(np.concatenate([own[:-1] for own in pieces]), np.concatenate([own[1:] for own in pieces]))

    def log_function(self, x: Floats) -> Floats:
        return floats(np.fmax(np.broadcast_to(self._log_function(x), x.shape), -np.inf))

    def _tail(self, outer: float, inner: float) -> Tail:
        """From two slopes, whose difference shows how well a power describes it."""
        origin, ratio = (0.0, 1 / 16) if math.isinf(outer) else (outer, 16.0)
        x = origin + (inner - origin) * ratio ** np.arange(3.0)
        distances = np.log(np.abs(x - origin))
        logs = self.log_function(x) + distances
        index, earlier = np.diff(logs) / np.abs(np.diff(distances))
        if logs[0] == -np.inf or index > max(_STEEP, earlier + 0.1):
            return Tail(outer, inner, math.inf, float(logs[0]) - math.log(_STEEP), 1.0)
        if not index > (1e-5 if origin else 1e-9):
            return Tail(outer, inner, 0.0, math.inf, 0.0)
        return Tail(outer, inner, index, logs[0] - math.log(index), min(abs(index - earlier) / index, 1.0))

    def _refine(self, starts: Floats, ends: Floats) -> None:
        """A panel of integers leaves out its start."""
        done: list[tuple[Floats, ...]] = []
        top, before, count = -np.inf, np.full(len(starts), np.inf), 0
        for halving in range(_MOST_HALVINGS + 1):
            widths = ends - starts
            x, inverses = self._nodes(starts, ends)
            distinct, where = np.unique(x, return_inverse=True)
            logs = self.log_function(distinct)[where].reshape(x.shape)
            heights = np.maximum(logs.max(axis=1), -1e308)
            values = np.exp(logs - heights[:, None])
            coefficients = np.einsum("pkn,pn->pk", inverses, values)
            sizes, doubts = heights + np.log(widths), np.abs(coefficients[:, -2:]).sum(axis=1)
            top, count = max(top, sizes.max()), count + len(starts)
            rough = (doubts > _NOISE) | ((doubts > _TOLERANCE * (1 + np.abs(heights) / 10)) & (doubts < before / 4))
            peaked = (logs.max(axis=1) > logs[:, [0, -1]].max(axis=1) + 1) & (np.ptp(logs, axis=1) > _STEEP)
            split = ((rough & (sizes >= top - _NEGLIGIBLE)) | peaked) & (widths > 2.0**-42 * np.abs(ends))
            split &= (halving < _MOST_HALVINGS) & (count < _MOST_PANELS)
            done.append(tuple(own[~split] for own in (starts, ends, x, inverses, values, heights, doubts)))
            if not split.any():
                break
            middles = (np.floor if self.discrete else floats)(starts[split] / 2 + ends[split] / 2)
            starts, ends = np.append(starts[split], middles), np.append(middles, ends[split])
            before = np.tile(doubts[split], 2)
            if self.discrete:
                starts, ends, origins = _listed(starts, ends)
                before = before[origins]
        self._assemble(*map(np.concatenate, zip(*done, strict=True)))

    def _nodes(self, starts: Floats, ends: Floats) -> tuple[Floats, Floats]:
        """The nodes as they are rounded, and the matrices from values there to Chebyshev coefficients."""
        first, widths = (starts + self.discrete)[:, None], (ends - starts)[:, None]
        x = first + (ends[:, None] - first) * (_NODES + 1) / 2
        x = np.round(x) if self.discrete else x
        t = (2 * (x - starts[:, None]) - self.discrete) / widths - 1
        moved = (np.abs(t - _NODES).max(axis=1) > 1e-14) & (x[:, 0] < x[:, -1])
        inverses = np.tile(_inverse(), (len(x), 1, 1))
        inverses[moved] = np.linalg.inv(chebyshev.chebvander(t[moved], _DEGREE))
        return x, inverses

    def _assemble(
        self, starts: Floats, ends: Floats, x: Floats, inverses: Floats, values: Floats, heights: Floats, doubts: Floats
    ) -> None:
        widths = ends - starts
        values = np.where((doubts > 1e-3)[:, None], values.mean(axis=1, keepdims=True), values)
        # From coefficients to those of the integral from the start, in widths, or of the sum.
        steps = (2 / widths * (self.discrete & (widths > 1)))[:, None] ** np.array([0, 2, 4, 6])
        coefficients = np.einsum("pkn,pn->pk", inverses, values)
        integrals = np.einsum("pm,mpj->pj", steps, coefficients @ _integrators().swapaxes(1, 2))
        means = np.maximum(integrals.sum(axis=1), 1e-300)
        log_masses = np.append(heights + np.log(widths * means), [tail.log_mass for tail in self.tails])
        self.log_total = float(log_sum(np.where(log_masses < -1e307, -np.inf, log_masses)))
        log_masses -= self.log_total
        self.error = float(np.exp(log_masses) @ np.append(doubts / means, [tail.error for tail in self.tails])) + 1e-14
        self._x, self._rules = x, (steps @ _integrators().sum(axis=1), inverses, values)
        self._log_scales = heights + np.log(widths) - self.log_total
        self._cumulative = (integrals / means[:, None]).T
        starts = np.append(starts, [min(tail[:2]) for tail in self.tails])
        self._order = np.argsort(starts)
        self._edges, self._log_masses = np.append(starts[self._order], self.upper), log_masses[self._order]
        self._below = np.append(-np.inf, np.logaddexp.accumulate(self._log_masses))
        self._above = np.append(np.logaddexp.accumulate(self._log_masses[::-1])[::-1], -np.inf)

    @cached_property
    @quiet
    def rule(self) -> tuple[Floats, Floats, Floats]:
        """Distinct nodes, their shares of the total, and their shares by a rule of half the degree."""
        functional, inverses, values = self._rules
        scaled = values * np.exp(self._log_scales)[:, None]
        fine, crude = np.einsum("pk,pkn->pn", functional, inverses) * scaled, np.zeros(values.shape)
        half = slice(_DEGREE // 2 + 1)
        at_nodes = np.linalg.inv(inverses)[:, ::2, half]
        crude[:, ::2] = np.linalg.solve(at_nodes.swapaxes(1, 2), functional[:, half, None])[..., 0]
        x, where = np.unique(self._x, return_inverse=True)
        by_node = [floats(np.bincount(where.ravel(), shares.ravel())) for shares in (fine, crude * scaled)]
        return x, by_node[0], by_node[1]

    @cached_property
    def indices(self) -> tuple[float, float]:
        """Of the two outermost tails."""
        found = {tail.outer: tail.power for tail in self.tails}
        return found.get(self.lower, math.inf), found.get(self.upper, math.inf)

    @cached_property
    @quiet
    def moments(self) -> tuple[float, float]:
        """The mean and the sd."""
        x, weights, _ = self.rule
        centre, sums = x[np.argmax(np.cumsum(weights) > weights.sum() / 2)], np.zeros(2)
        for order in (1, 2):
            sums[order - 1] = weights @ (x - centre) ** order
            for tail in self.tails:
                part = np.exp(tail.log_mass - self.log_total) * (tail.inner - centre) ** order
                if math.isinf(tail.outer):
                    part = part / (1 - order / tail.power) if tail.power > order + 1e-9 else tail.outer**order
                sums[order - 1] += part
        return centre + sums[0], abs(sums[0]) if math.isinf(sums[0]) else np.sqrt(sums[1] - sums[0] ** 2)

    def _share(self, x: Floats, at: Integers, upper: Booleans) -> Floats:
        """Of the mass of some stretches, that below x or, where `upper`, above it."""
        panels, first = self._order[at], len(self._x)
        t = np.clip(2 * (x - self._edges[at]) / (self._edges[at + 1] - self._edges[at]) - 1, -1, 1)
        below = chebyshev.chebval(t, self._cumulative[:, np.minimum(panels, first - 1)], tensor=False)
        share = np.where(upper, 1 - below, below)
        for panel, tail in enumerate(self.tails, first):
            if (own := panels == panel).any():
                beyond = tail.share_beyond(x[own])
                share[own] = np.where(upper[own] == (tail.outer > tail.inner), beyond, 1 - beyond)
        return floats(np.clip(share, 0, 1))

    @quiet
    def log_tail(self, x: Floats, upper: Booleans) -> Floats:
        """The log share of the total that is at most x or, where `upper`, above it. The arrays are 1-D."""
        x = np.floor(x) if self.discrete else x
        at = np.clip(np.searchsorted(self._edges, x, side="right") - 1, 0, len(self._order) - 1)
        within = self._log_masses[at] + np.log(self._share(x, at, upper))
        found = np.minimum(np.logaddexp(np.where(upper, self._above[at + 1], self._below[at]), within), 0.0)
        outside = (x <= self._edges[0]) | (x >= self.upper)
        return np.where(outside, np.where((x >= self.upper) == upper, -np.inf, 0.0), found)

    @quiet
    def quantile(self, tail: Floats, upper: Booleans) -> Floats:
        """The inverse of that share, which is not logged."""
        goal = np.log(tail) + np.where(upper, 1e-12, -1e-12) * self.discrete
        at = np.where(upper, np.searchsorted(-self._above, -goal), np.searchsorted(self._below, goal)) - 1
        at = np.clip(at, 0, len(self._order) - 1)
        before = np.where(upper, self._above[at + 1], self._below[at])
        share, x = np.exp(goal - self._log_masses[at]) * -np.expm1(before - goal), self._edges[at + 1]
        panels = self._order[at]
        inner = np.flatnonzero((panels < len(self._x)) & (x - self._edges[at] > self.discrete))
        x[inner] = find_root(
            lambda place, which: self._share(place, at[own := inner[which]], upper[own]) - share[own],
            self._edges[at[inner]],
            x[inner],
        )
        for panel, end in enumerate(self.tails, len(self._x)):
            own = panels == panel
            x[own] = end.place(np.where(upper[own] == (end.outer > end.inner), share[own], 1 - share[own]))
        return np.where(np.isnan(tail), np.nan, np.ceil(x) if self.discrete else x)


@cache
def _inverse() -> Floats:
    return floats(np.linalg.inv(chebyshev.chebvander(_NODES, _DEGREE)))


@cache
def _integrators() -> Floats:
    """The terms of the midpoint Euler-Maclaurin formula, from -1, as matrices that act on Chebyshev coefficients."""
    integral, terms = chebyshev.chebint(np.eye(_DEGREE + 1)) / 2, np.zeros((4, _DEGREE + 2, _DEGREE + 1))
    for k, factor in enumerate((1, -1 / 24, 7 / 5760, -31 / 967680)):
        terms[k, : _DEGREE + 2 - 2 * k] = factor * chebyshev.chebder(integral, 2 * k)
        terms[k, 0] -= chebyshev.chebval(-1.0, terms[k])
    return terms


def _edges(lower: float, upper: float) -> Floats:
    """Octaves from each finite end, which stop short of it where doubles still tell the distance."""
    edges, reach = [], min((upper - lower) / 2, 2.0**_OCTAVES)
    for end, sign in ((lower, 1), (upper, -1)):
        if math.isfinite(end):
            nearest = max(min(abs(end) * 2.0**-30, reach * 2.0**-20), abs(end) * 2.0**-40, min(reach, 1) / 2**_OCTAVES)
            edges.append(end + sign * reach / 2.0 ** np.arange(max(math.log2(reach / nearest), 10)))
    found = np.unique(np.concatenate(edges))
    return floats(found[np.append(True, np.diff(found) > 2.0**-45 * np.abs(found[1:]))])


def _whole_edges(breaks: Sequence[float]) -> Floats:
    start = breaks[0] - 1
    near = np.add.outer(np.floor(breaks[1:-1]), [-1, 0, 1]).ravel()
    edges = np.unique([start, *(start + 2.0 ** np.arange(_OCTAVES + 1)), *near, breaks[-1]])
    edges = edges[np.isfinite(edges) & (edges >= start) & (edges <= breaks[-1])]
    return floats(np.unique(_listed(edges[:-1], edges[1:])[:2]))


def _listed(starts: Floats, ends: Floats) -> tuple[Floats, Floats, Integers]:
    """The panels, with one for each integer of those that are short; and which each came from."""
    short = (ends - starts < SHORTEST_RUN) & (np.abs(ends) < 2.0**53)
    origins = np.repeat(np.arange(len(starts)), np.where(short, ends - starts, 1).astype(np.intp))
    first = starts[origins] + (np.arange(len(origins)) - np.searchsorted(origins, origins))
    return first, np.where(short[origins], first + 1, ends[origins]), origins
