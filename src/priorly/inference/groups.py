"""An unknown for each group that has no closed form, integrated out of each group numerically.

Given the other unknowns, a group's conditional f is covered by components q_k. If f is provably log-concave there is
one, a Normal with longer tails. Else each mode, the prior and the likelihood get a Cauchy, whose tails leave no gap
between a narrow component and a wide one. With n stratified nodes u from each, under one random shift,

    ∫ f ≈ Σ_k Σ_u  f(u) / (n q_k(u))  ×  q_k(u)² / Σ_j q_j(u)²

which is multiple importance sampling with the power heuristic (Veach and Guibas 1995). It is unbiased, and so leaves
the importance sampling of the other unknowns exact. One node, chosen by its weight, is the group's draw.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import special

from priorly.algebra.expression import Expr, call, substitute
from priorly.algebra.ranges import EVERYTHING
from priorly.elimination.collapse import Collapsed
from priorly.errors import DataError
from priorly.inference.arithmetic import QUICK
from priorly.inference.coordinates import Coordinates
from priorly.inference.structure import is_concave, is_concave_factor, ranges_of, residual_roots
from priorly.model.cells import CellValues, Values, keys_of, take_points
from priorly.model.graph import Factor, Unknown, names_in, unknowns_in
from priorly.model.laws import Named
from priorly.model.sums import RowSum
from priorly.numerics.arrays import Booleans, Floats
from priorly.numerics.elementwise import quiet
from priorly.numerics.logarithms import log_sum
from priorly.numerics.transforms import Transform

_WIDENING = 3**0.5
"""Under a Normal this much wider, a Normal's weights are nearly sin² of the stratum, which two nodes sum exactly."""
_BEND, _BEND_OF_FEW = 3.0, 6.0
"""Beyond this many widths the nodes spread out exponentially. Three nodes are only for what is all but Normal."""
_CAUCHY_SCALE = 2.0
"""In widths."""
_SHIFTS = 256
_SETTLED = 0.3
"""A fit ends with a step of less than this many widths, and as small a change in the width's logarithm."""
_SMOOTH_NODES, _SMOOTH_ERROR = (3, 5, 9, 17, 33, 65), 2e-3
"""Without a random shift, the first rule is taken whose error in a group is too small to mislead Newton's method."""
_MOST_HERMITE = 5
"""Up to here they are Gauss-Hermite rules, which suit only one component."""
_MOMENT_NODES = np.arange(-4.5, 4.6, 0.5)[:, None, None]
"""Their sinh reaches 45 widths, so that a width which is far too small is mended in a round or two."""
_SCANNED_TERMS, _FEWEST_SCANNED, _MOST_SCANNED = 4_000, 7, 40
"""The places of a group that are tried for a mode are as many as cost this, within limits."""
_NEGLIGIBLE = 20.0
"""A place whose log density is this far below that of another is not followed to its mode."""
_RESOLUTION = 1e-13
"""Relative: some hundreds of the gaps between doubles."""
_FAR = 3.0
"""Widths, within which a Normal has nearly all its mass."""
_NARROW_START = 1 / 30
"""Of the prior's scale. From a wide start, Newton's method can step off a narrow mode."""
_TERMS_AT_ONCE = 60_000
"""So few that the arrays of one pass stay in the processor's cache."""


class GroupRule(NamedTuple):
    """What is spent on each group at each point."""

    nodes: int = 5
    """From each component."""
    iterations: int = 10
    """Of Newton's method, at most. With none, the likelihood is taken to be as it is at the posterior's mode."""


USUAL_RULE = GroupRule()


class _Normal(NamedTuple):
    """By point and group, in the transformed unknown."""

    centre: Floats
    width: Floats


class _Roots:
    """The values of the unknown at which the residuals of a factor's rows vanish."""

    def __init__(self, factor: Factor, index: Expr, places: Sequence[Expr], size: int) -> None:
        keys = keys_of([index, *places])
        self._cells, self._places = CellValues(dict(zip(keys, factor.rows.keys(keys), strict=True))), places
        groups = self._cells.positions(index)
        counts = np.bincount(groups, minlength=size)
        slots = min(counts.max(), _MOST_SCANNED)
        within = np.arange(slots)[:, None] * counts // slots
        self._chosen, self._length = np.minimum(np.cumsum(counts) - counts + within, len(groups) - 1), len(groups)

    def at(self, values: Values, count: int) -> Floats:
        """By root, point and group."""
        found = [np.broadcast_to(self._cells.evaluate(own, values), (count, self._length)) for own in self._places]
        return np.concatenate([own[:, self._chosen].swapaxes(0, 1) for own in found])


def integrable_groups(collapsed: Collapsed) -> str | None:
    """The largest repeated unknown whose groups are independent given the others, if there are others."""
    parameters = collapsed.parameters
    if collapsed.solving:  # Each node of each group would take a solution of its own.
        return None
    if len(collapsed.free) < 2 or any(parameters[name].discrete for name in collapsed.free):
        return None
    name = max(collapsed.free, key=lambda name: parameters[name].size)
    margins = [restriction.margin for factor in collapsed.factors for restriction in factor.restrictions]
    tied = name in names_in(margins) or any(name in step.given for step in collapsed.steps)
    once = all(sum(u.name == name for u in unknowns_in([piece.expr])) <= 1 for piece in collapsed.formulas)
    rivals = sum(parameters[other].plate is parameters[name].plate for other in collapsed.free)
    alike = all(np.ptp(np.isfinite(end) * 1) == 0 for end in collapsed.bounds[name])
    return name if parameters[name].size > 1 and once and alike and rivals == 1 and not tied else None


def _not_concave(collapsed: Collapsed, uses: Sequence[tuple[Factor, Unknown]]) -> list[tuple[Factor, Unknown]]:
    """The factors that may not be log-concave in the unknown. There are none if all are so in its logarithm."""

    def in_logarithm(factor: Factor, t: Unknown) -> bool:
        ranges, expr = ranges_of(collapsed, factor), substitute(factor.log_density, {t: call("exp", t)})
        return is_concave(expr, [t.name], lambda node: EVERYTHING if node == t else ranges(node))

    found = [(f, t) for f, t in uses if not is_concave_factor(collapsed, f, [t.name])]
    positive = found and collapsed.parameters[uses[0][1].name].range[0] >= 0
    return [] if positive and all(in_logarithm(*use) for use in uses) else found


class GroupIntegral:
    def __init__(self, collapsed: Collapsed, name: str) -> None:
        self.name, self.size, prior = name, collapsed.parameters[name].size, collapsed.prior(name)
        self._transform = Transform(*collapsed.bounds[name])
        terms = [(f, expr, t) for f, expr in collapsed.formulas for t in unknowns_in([expr]) if t.name == name]
        self._sums = [RowSum(expr, f.rows, collapsed.parameters, t.index, self.size) for f, expr, t in terms]
        self._likelihood = [own for own, (f, _, _) in zip(self._sums, terms, strict=True) if f is not prior]
        self._cells = self.size + sum(row_sum.cells for row_sum in self._sums)
        self._prior = Coordinates(collapsed, [*(other for other in collapsed.free if other != name), name]).blocks[-1]
        self._precision, self._pull = np.zeros((2, 1, self.size))
        """Each group's likelihood as a Normal, in natural parameters, from which a log-concave fit starts."""
        doubtful = _not_concave(collapsed, [(f, t) for f, _, t in terms])
        self.concave, self._heavy_prior = not doubtful, any(f is prior for f, _ in doubtful)
        searched = [(f, t) for f, t in doubtful if not (f is prior and isinstance(f.law, Named))]
        self._roots: list[_Roots] = []
        for factor, t in searched:
            with suppress(DataError):  # A saved fit may lack these cells.
                if t.index and (places := residual_roots(factor.log_density, t, ranges_of(collapsed, factor))):
                    self._roots.append(_Roots(factor, t.index, places, self.size))
        self._rootless = len(self._roots) < len(searched)
        self._scanned = int(np.clip(_SCANNED_TERMS / self._cells, _FEWEST_SCANNED, _MOST_SCANNED))
        self._smooth_rules = [GroupRule(n) for n in _SMOOTH_NODES if self.concave or n > _MOST_HERMITE]
        self._smooth_rule = self._smooth_rules[0]
        self.evaluations = 11 if self.concave else 44
        """Of the density, at a usual point."""

    def _prior_at(self, values: Values, count: int) -> _Normal:
        rough = (self._prior.cells.evaluate(expr, values) for expr in (self._prior.location, self._prior.scale))
        return _Normal(*(np.broadcast_to(own, (count, self.size)) for own in rough))

    def _unresolved(self, fit: _Normal) -> Booleans:
        """The points at which a group is narrower than doubles can follow. They lie far beyond any mass."""
        return np.asarray(~(fit.width > _RESOLUTION * (np.abs(fit.centre) + self._transform.logarithmic)).all(axis=1))

    def _log_density(self, values: Values, u: Floats, sums: Sequence[RowSum] | None = None) -> Floats:
        """By node, point and group."""
        x, logs = self._transform.constrain(u).reshape(-1, self.size), np.zeros((u.size // self.size, self.size))
        given = {**take_points(values, np.arange(len(x)) % u.shape[1]), self.name: x}
        for row_sum in sums or self._sums:
            size = max(_TERMS_AT_ONCE // max(row_sum.cells, self.size), 1)
            for block in (slice(start, start + size) for start in range(0, len(x), size)):
                logs[block] += row_sum(take_points(given, block), QUICK)
        return np.fmax(logs.reshape(u.shape) + self._transform.log_slope(u), -np.inf)

    def _newton(
        self, values: Values, start: _Normal, iterations: int, sums: Sequence[RowSum] | None = None
    ) -> tuple[_Normal, Booleans]:
        """By parabolas through points one width apart. Also whether each group is still moving."""
        centre, width = start.centre.copy(), start.width.copy()
        active, moving = np.arange(len(centre)), np.zeros(centre.shape, dtype=bool)
        reach = 5 if self.concave else 1  # Without concavity, a step past the three points may leave the mode behind.
        for _ in range(iterations):
            m, s = here = _Normal(centre[active], width[active])
            below, middle, above = self._log_density(take_points(values, active), np.array([m - s, m, m + s]), sums)
            bend, slope = 2 * middle - below - above, (above - below) / 2
            # Beside a wall, such as that of exp(u), the parabola is far too narrow.
            gain = np.clip(np.where(bend > 0, bend, np.where(np.isnan(bend), 16, 0)) ** -0.5, 0.1, 4)
            step = np.nan_to_num(np.clip(slope / np.maximum(bend, 1e-3), -reach, reach))
            step = np.where(np.isinf(bend) | (middle >= np.maximum(below, above)) & (bend > 4), 0.0, step)
            centre[active], width[active] = m + s * step, s * np.maximum(gain, 2 * (np.abs(step) == reach))
            moving[active] = (np.maximum(np.abs(step), np.abs(np.log(gain))) > _SETTLED) & np.isfinite(middle)
            if not (active := active[moving[active].any(axis=1) & ~self._unresolved(here)]).size:
                break
        return _Normal(centre, width), moving

    def _match_moments(self, values: Values, start: _Normal, moving: Booleans, iterations: int) -> _Normal:
        """For the groups that no parabola fits, as one of all 0 under a wide prior (Naylor and Smith 1982)."""
        centre, width = start
        for _ in range(iterations):
            if not (active := np.flatnonzero(moving.any(axis=1))).size:
                break
            m, s, own = centre[active], width[active], moving[active]
            offsets = np.sinh(_MOMENT_NODES)
            logs = self._log_density(take_points(values, active), m + s * offsets) + np.log(np.cosh(_MOMENT_NODES))
            weights = special.softmax(logs, axis=0)
            step = (weights * offsets).sum(axis=0)
            gain = np.sqrt((weights * (offsets - step) ** 2).sum(axis=0) + (1 + step**2) / 50)
            own &= np.isfinite(gain)
            centre[active], width[active] = np.where(own, m + s * step, m), np.where(own, s * gain, s)
            moving[active] = own & (np.maximum(np.abs(step), np.abs(np.log(gain))) > 2 * _SETTLED)
        return _Normal(centre, width)

    def _components(self, values: Values, count: int, iterations: int) -> list[_Normal]:
        prior = self._prior_at(values, count)
        precision = prior.width**-2.0
        joint = np.where(precision + self._precision > 0, precision + self._precision, precision)
        start = _Normal(prior.centre + (self._pull - self._precision * prior.centre) / joint, joint**-0.5)
        first, moving = self._newton(values, start, iterations)
        if self.concave:
            return [self._match_moments(values, first, moving, iterations)]
        factors, starts = [prior], self._starts(values, prior, first) if self._roots or self._rootless else []
        if self._heavy_prior and self._likelihood:
            factors.append(self._newton(values, first, 2 * iterations, self._likelihood)[0])
            starts.append(factors[-1])
        return [first, *factors, *(self._newton(values, own, iterations)[0] for own in starts)]

    def _places(self, values: Values, prior: _Normal, first: _Normal) -> Floats:
        """Ascending roots and their midpoints, then NaN. For want of roots: the prior's range, and a mirror image."""
        places = [self._transform.unconstrain(roots.at(values, len(prior.centre))) for roots in self._roots]
        if self._rootless:
            across = np.linspace(-_FAR, _FAR, self._scanned - 1)[:, None, None]
            places += [prior.centre + prior.width * across, -first.centre[None]]
        u = np.sort(np.concatenate(places), axis=0)
        u = np.sort(np.where(np.isfinite(u) & (np.diff(u, axis=0, prepend=np.nan) != 0), u, np.nan), axis=0)
        distinct = np.isfinite(u).sum(axis=0)
        slots = int(np.clip(distinct.max(), 1, self._scanned))
        evenly = (2 * np.arange(slots)[:, None, None] + 1) * np.maximum(distinct, slots) // (2 * slots)
        twice = np.repeat(np.take_along_axis(u, evenly, 0), 2, axis=0)
        return np.asarray((twice[1:] + twice[:-1]) / 2)

    def _starts(self, values: Values, prior: _Normal, first: _Normal) -> list[_Normal]:
        """The local maxima among the places that the first component does not account for."""
        u = self._places(values, prior, first)
        at_first, logs = np.split(self._log_density(values, np.concatenate([first.centre[None], u])), [1])
        rises, distances = np.diff(logs, axis=0, prepend=-np.inf, append=-np.inf), (u - first.centre) / first.width
        maxima = (rises[:-1] > 0) & (rises[1:] <= 0) & (logs > np.maximum(logs.max(axis=0), at_first) - _NEGLIGIBLE)
        maxima &= (np.abs(distances) > _FAR) | (logs > at_first - distances**2 / 2 + 1)
        gaps = np.diff(u, axis=0, prepend=np.nan, append=np.nan)
        widths = np.fmin(np.fmin(gaps[:-1], gaps[1:]), _NARROW_START * prior.width)
        # A group with fewer maxima than another repeats its first component.
        chosen = np.argsort(~maxima, axis=0, kind="stable")[: maxima.sum(axis=0).max()]
        starts = np.where(maxima, u, first.centre), np.where(maxima, widths, first.width)
        return list(map(_Normal, *(np.take_along_axis(own, chosen, 0) for own in starts)))

    def _weigh(
        self, values: Values, components: Sequence[_Normal], nodes: int, rng: np.random.Generator | None
    ) -> tuple[Floats, Floats]:
        """The nodes and the logs of their terms in the integral, by node, point and group."""
        (centre, width), count = components[0], len(components)
        strata, shift = np.arange(nodes)[:, None, None], rng.random(centre.shape) if rng else 0.5 / count
        if count > 1:
            cauchys = [(own.centre, _CAUCHY_SCALE * own.width) for own in components]
            # Components that coincide interleave their nodes.
            angles = (np.pi * ((strata + (shift + at / count) % 1) / nodes - 0.5) for at in range(count))
            by_component = np.array([c + s * np.tan(angle) for (c, s), angle in zip(cauchys, angles, strict=True)])
            q = np.array([np.fmax(s / np.pi / (s**2 + (by_component - c) ** 2), 0) for c, s in cauchys])
            weights = np.einsum("kk...->k...", q) / np.square(q).sum(axis=0) / nodes
            u, log_weights = np.concatenate(by_component), np.log(np.concatenate(weights))
        elif rng is None and nodes <= _MOST_HERMITE:
            roots, weights = (own[:, None, None] for own in np.polynomial.hermite_e.hermegauss(nodes))
            u, log_weights = centre + width * roots, np.log(weights * width) + roots**2 / 2
        else:
            # The groups pick their shifts from a short list, for which the nodes are worked out.
            shifts, picks = np.array([0.5]), np.zeros((1, 1), dtype=np.intp)
            if rng:
                shifts, picks = (
                    (np.arange(_SHIFTS) + rng.random()) / _SHIFTS,
                    np.asarray(shift * _SHIFTS).astype(np.intp),
                )
            z, bend = special.ndtri((strata[:, 0] + shifts) / nodes), _BEND if nodes > 3 else _BEND_OF_FEW
            bent = np.sinh(_WIDENING / bend * z)
            logs = (np.log((1 + bent**2) * 2 * np.pi) + z**2) / 2 + np.log(_WIDENING / nodes)
            u, log_weights = centre + bend * width * bent.take(picks, axis=1), logs.take(picks, axis=1) + np.log(width)
        return u, np.fmax(self._log_density(values, u) + log_weights, -np.inf)

    @quiet
    def start_from(self, values: Values) -> None:
        """Learn from this one point where later fits should begin, and how many nodes a smooth integral takes."""
        components, prior = self._components(values, 1, 2 * USUAL_RULE.iterations), self._prior_at(values, 1)
        finest = log_sum(self._weigh(values, components, 2 * _SMOOTH_NODES[-1], None)[1], axis=0)
        for rule in self._smooth_rules:
            gaps = log_sum(self._weigh(values, components, rule.nodes, None)[1], axis=0) - finest
            if not (np.abs(gaps) > _SMOOTH_ERROR).any():
                break
        self._smooth_rule = rule
        (centre, width), precision = components[0], prior.width**-2.0
        own, pull = width**-2 - precision, centre / width**2 - prior.centre * precision
        telling = (np.abs(own) > 0.01 * precision) & np.isfinite(own + pull) & (not self._heavy_prior)
        self._precision, self._pull = np.where(telling, own, 0.0), np.where(telling, pull, 0.0)

    @quiet
    def by_group(self, values: Values, count: int) -> Floats:
        """The log integrals by point and group, by the smooth rule."""
        components = self._components(values, count, self._smooth_rule.iterations)
        return log_sum(self._weigh(values, components, self._smooth_rule.nodes, None)[1], axis=0)

    @quiet
    def __call__(
        self, values: Values, count: int, rule: GroupRule, rng: np.random.Generator | None = None
    ) -> tuple[Floats, Floats]:
        """The log integral at each point, and a value for each group. Without `rng`: a smooth rule, and the mode."""
        nodes, iterations = rule if rng else self._smooth_rule
        components = self._components(values, count, iterations)
        u, logs = self._weigh(values, components, nodes, rng)
        top = logs.max(axis=0)
        masses = np.exp(logs - np.where(np.isfinite(top), top, 0.0))
        for before, own in pairwise(masses):  # NumPy's running sum is slow along a first axis.
            own += before
        chosen = (masses < masses[-1] * rng.random(top.shape)).sum(axis=0) if rng else np.argmax(logs, axis=0)
        total = np.where(self._unresolved(components[0]), -np.inf, (top + np.log(masses[-1])).sum(axis=1))
        return total, self._transform.constrain(np.take_along_axis(u, chosen[None], 0)[0])
