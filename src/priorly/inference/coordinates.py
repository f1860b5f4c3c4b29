"""Coordinates z, over the whole of a Euclidean space, for the continuous unknowns that stay.

A `Transform` takes each value to an unconstrained u. Its bounds may depend on the unknowns before it, which turns an
edge of the support into an end of its axis. If its prior has an unknown location m or scale s, then
u = origin + c (m - origin) + s^c z, which is the centred form at c = 0 and the non-centred one at c = 1
(Papaspiliopoulos, Roberts and Sköld 2007).
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from priorly.algebra.expression import ONE, ZERO, Expr, call, head, walk
from priorly.algebra.operations import OPERATIONS
from priorly.algebra.ranges import Range, range_of
from priorly.algebra.separation import affine_form
from priorly.elimination.collapse import Collapsed
from priorly.model.cells import NUMPY, Arithmetic, CellValues, Values, keys_of
from priorly.model.graph import Factor, Unknown, data_in, names_in, ranges_in, unknowns_in
from priorly.model.laws import Named
from priorly.numerics.arrays import Floats, Value
from priorly.numerics.elementwise import quiet
from priorly.numerics.transforms import FUNCTIONS, Functions, Transform

_SHARES = np.linspace(0, 1, 11)
_LARGEST_SHAPE = 1e8
"""Beyond this, differences of log-gamma functions are noise."""
_NEAR_A_MOVING_END = 20.0
"""In u. A bound that is itself computed has no more digits than this resolves."""
_SANE_START = 25.0
"""In u. The median of a vague prior on a scale can be 1e-300."""


class Centring(NamedTuple):
    """By coordinate."""

    share: Floats
    origin: Floats


class _Bound(NamedTuple):
    """An expression in earlier unknowns: by group or, for a single unknown, in cells of which the tightest counts."""

    side: int
    cells: CellValues
    edge: Expr


class _Block(NamedTuple):
    """One unknown. Its expressions hold earlier ones."""

    name: str
    columns: slice
    cells: CellValues
    transform: Transform
    """Between its fixed bounds. Those that move are not included, but count in which ends it has."""
    moving: Sequence[_Bound]
    location: Expr
    scale: Expr
    moves: bool
    walled: bool
    """Whether some groups have a bound that others lack, and that the transform therefore leaves out."""

    def transform_at(self, values: Values, on: Arithmetic = NUMPY) -> Transform:
        if not self.moving:
            return self.transform
        ends: list[Value] = [self.transform.lower, self.transform.upper]
        for side, cells, edge in self.moving:
            found = cells.evaluate(edge, values, on)
            if cells is not self.cells:
                found = found.min(axis=1, keepdims=True) if side else found.max(axis=1, keepdims=True)
            ends[side] = on.function(OPERATIONS["min" if side else "max"])(ends[side], found)
        ends[1] = on.function(OPERATIONS["max"])(*ends) if self.transform.below and self.transform.above else ends[1]
        return self.transform.between(*ends)


class Coordinates:
    def __init__(self, collapsed: Collapsed, names: Sequence[str], centred: bool = False) -> None:
        """If they are `centred`, each is the u of its unknown, whatever the centring."""
        self.collapsed, self.size = collapsed, 0
        self.blocks: list[_Block] = []
        for name in names:
            self.blocks.append(self._block(name, centred))
            self.size = self.blocks[-1].columns.stop
        owners = [block for block in self.blocks for _ in range(block.columns.stop - block.columns.start)]
        self.names = [block.name for block in owners]
        self.logarithmic = np.array([block.transform.logarithmic for block in owners], dtype=bool)
        """By coordinate, whether it is the logarithm of a distance, far out."""
        self.moves = np.array([block.moves for block in owners], dtype=bool)
        """By coordinate, whether centring makes a difference."""
        self.coupled = any(block.moving for block in self.blocks)
        self.non_centred = Centring(np.ones(self.size), np.zeros(self.size))

    def _block(self, name: str, centred: bool) -> _Block:
        prior, placed = self.collapsed.prior(name), {*(block.name for block in self.blocks), *self.collapsed.fixed}
        t = next(unknown for unknown in unknowns_in(prior.targets) if unknown.name == name)
        cells, fixed = CellValues(keys := dict[Expr, Floats]()), self.collapsed.bounds[name]
        if t.index is None:
            moving = self._restrictions_on(t, placed)
        else:
            ends = enumerate(prior.law.bounds())
            moving = [_Bound(side, cells, end) for side, end in ends if placed >= set(names_in([end])) > set()]
        finite = [bool(np.isfinite(end).all()) for end in fixed]
        below, above = (finite[side] or any(bound.side == side for bound in moving) for side in (0, 1))
        ends_of_groups = (end if finite[side] else (2 * side - 1) * np.inf for side, end in enumerate(fixed))
        transform = Transform(*ends_of_groups).with_ends(below, above)
        location, scale = (
            expr if not centred and placed.issuperset(names_in([expr])) else plain
            for expr, plain in zip(_location_and_scale(prior, below, above), (ZERO, ONE), strict=True)
        )
        needed = data_in([t, location, scale, *(bound.edge for bound in moving if bound.cells is cells)])
        keys |= {key: prior.rows.totals([t.index] if t.index else [], key) for key in needed}
        columns = slice(self.size, self.size + self.collapsed.parameters[name].size)
        walled = any(np.isfinite(end).any() and not finite[side] for side, end in enumerate(fixed))
        moves = bool(names_in([location, scale]))
        return _Block(name, columns, cells, transform, moving, location, scale, moves, walled)

    def _restrictions_on(self, t: Unknown, placed: set[str]) -> list[_Bound]:
        """Those of the form a + b t >= 0, with b known and a in earlier unknowns."""
        found = []
        for factor, (margin, _) in ((f, restriction) for f in self.collapsed.factors for restriction in f.restrictions):
            if t not in margin.symbols or not {*placed, t.name} >= set(names_in([margin])):
                continue
            form = affine_form(margin, {t}, ranges := ranges_in(self.collapsed.parameters, factor.rows))
            if form and (slope := form[1].get(t)) and not names_in([slope]):
                keys = keys_of([form[0], slope])
                cells = CellValues(dict(zip(keys, factor.rows.keys(keys), strict=True)))
                for side, sign in ((0, 1), (1, -1)):
                    if range_of(sign * slope, ranges)[1] > 0:
                        edge = call("where", call(">", sign * slope, 0), -form[0] / slope, -sign * math.inf)
                        found.append(_Bound(side, cells, edge))
        return found

    def values(self, z: Floats, centring: Centring) -> tuple[dict[str, Floats], Floats]:
        """From coordinates by point, the unknowns and the log Jacobian."""
        values, log_jacobian = self.values_on(z, centring, NUMPY)
        return values, log_jacobian[:, 0]

    @quiet
    def values_on(self, z: Floats, centring: Centring, on: Arithmetic) -> tuple[dict[str, Floats], Floats]:
        """The same in any arithmetic, with the log Jacobian as a column."""
        values, log_jacobian, xp = dict(self.collapsed.fixed), np.zeros((len(z), 1)), _functions(on)
        for block in self.blocks:
            u, transform, terms = z[:, block.columns], block.transform_at(values, on), []
            if block.moves:
                share, origin = (own[block.columns] for own in centring)
                terms.append(share * xp.log(block.cells.evaluate(block.scale, values, on)))
                u = origin + share * (block.cells.evaluate(block.location, values, on) - origin) + xp.exp(terms[0]) * u
            values[block.name] = x = transform.constrain(u, xp)
            terms += [transform.log_slope(u, xp)] if transform.logarithmic else []
            if block.walled:
                lower, upper = self.collapsed.bounds[block.name]
                terms += [xp.by_sign(margin, -np.inf, 0.0) for margin in (x - lower, upper - x)]
            log_jacobian = reduce(lambda total, term: total + term.sum(axis=1, keepdims=True), terms, log_jacobian)
        return values, log_jacobian

    def _standard(self, values: Values) -> tuple[Floats, Floats, Floats]:
        """The unconstrained values, and their locations and scales, each by point and coordinate."""
        u, location, scale = np.zeros((3, max(map(len, values.values())), self.size))
        for block in self.blocks:
            u[:, block.columns] = block.transform_at(values).unconstrain(values[block.name])
            location[:, block.columns] = block.cells.evaluate(block.location, values)
            scale[:, block.columns] = block.cells.evaluate(block.scale, values)
        return u, location, scale

    @quiet
    def coordinates(self, values: Values, centring: Centring) -> Floats:
        (u, location, scale), (share, origin) = self._standard({**self.collapsed.fixed, **values}), centring
        return np.where(self.moves, (u - origin - share * (location - origin)) / scale**share, u)

    @quiet
    def best_centring(self, values: Values) -> Centring:
        """That under which each coordinate of these draws is nearest to a Normal, by Kullback-Leibler divergence."""
        u, location, scale = self._standard(values)
        origin, logs = location.mean(axis=0), np.log(scale)
        logs -= logs.mean(axis=0)
        spreads = [
            ((u - origin - share * (location - origin)) * np.exp(-share * logs)).std(axis=0) for share in _SHARES
        ]
        return Centring(_SHARES[np.argmin(np.nan_to_num(spreads, nan=np.inf), axis=0)], origin)

    @quiet
    def guess(self) -> Floats:
        """Non-centred coordinates of a place to start: the one given, or else the middle of each prior."""
        z = np.zeros((1, self.size))
        for block in self.blocks:
            prior, start = self.collapsed.known_prior(block.name), self.collapsed.parameters[block.name].start
            if len(start) or prior is not None:
                transform = block.transform_at(self.values(z, self.non_centred)[0] if block.moving else {})
                u = transform.unconstrain(np.atleast_2d(start if len(start) or prior is None else prior.median))
                usable = np.isfinite(u) & ((np.abs(u) < _SANE_START) | (not transform.logarithmic or bool(len(start))))
                z[:, block.columns] = np.where(usable, u, 0.0)
        return z

    def reach(self) -> tuple[Floats, Floats]:
        """By coordinate, the ends within which doubles can evaluate the density."""
        lowest, highest = np.zeros((2, self.size))
        pieces = [*self.collapsed.formulas, *(piece for step in self.collapsed.steps for piece in step.delicate)]
        shapes = [(node.args[0], p.factor) for p in pieces for node in walk(p.expr) if head(node) == "gammaln"]
        for block in self.blocks:
            own = block.transform
            ends: tuple[Value, Value] = own.limits()
            if block.moving:
                ends = (-_NEAR_A_MOVING_END if own.below else ends[0]), (_NEAR_A_MOVING_END if own.above else ends[1])
            elif block.moves and own.logarithmic:
                ends = Transform(0, math.inf).limits()
            elif own.logarithmic and (held := [pair for pair in shapes if block.name in names_in(pair[:1])]):
                least, most = self._within_precision(block.name, held)
                ends = np.maximum(ends[0], least), np.minimum(ends[1], most)
            lowest[block.columns], highest[block.columns] = ends
        return lowest, highest

    def _within_precision(self, name: str, shapes: Sequence[tuple[Expr, Factor]]) -> Range:
        """The range of u in which no argument of a log-gamma is too large, with the other unknowns at u = 0."""
        parameters = self.collapsed.parameters

        def too_far(u: float) -> bool:
            trial = dict(parameters)
            for own in (block.name for block in self.blocks):
                x = float(Transform(*parameters[own].range).constrain(np.asarray(u * (own == name))))
                trial[own] = parameters[own]._replace(range=(x, x))
            return any(math.inf > range_of(x, ranges_in(trial, f.rows))[1] > _LARGEST_SHAPE for x, f in shapes)

        steps = [] if too_far(0.0) else np.arange(6.0, 60.0, 2.0).tolist()
        least, most = (next((u - 2 for u in steps if too_far(sign * u)), math.inf) for sign in (-1, 1))
        return -least, most


def _functions(on: Arithmetic) -> Functions:
    if on is NUMPY:
        return FUNCTIONS
    exp, log, logistic, softplus, where, less = (
        on.function(OPERATIONS[name]) for name in ("exp", "log", "logistic", "softplus", "where", "<")
    )
    return Functions(exp, log, logistic, softplus, lambda x, a, b: where(less(on.plain(x), 0.0), a, b))


def _location_and_scale(prior: Factor, below: bool, above: bool) -> tuple[Expr, Expr]:
    """Of the unconstrained value, roughly: any choice gives valid coordinates."""
    law = prior.law
    if not isinstance(law, Named) or above:
        return ZERO, ONE
    named = dict(zip(law.family.attributes or law.family.parameters, law.expressions, strict=True))
    if "location" in named and below == (law.bounds()[0] == ZERO):
        return named["location"], named.get("scale", ONE)
    if below and len(named) == 1:
        ((key, expr),) = named.items()
        return (-call("log", expr) if key == "rate" else call("log", expr)), ONE
    return ZERO, ONE
