"""Coordinates z, over the whole of a Euclidean space, for the continuous unknowns that stay.

A value is opened to u as in quadrature. If its prior has an unknown location m or scale s, then
u = origin + c (m - origin) + s^c z, which is the centred form at c = 0 and the non-centred one at c = 1
(Papaspiliopoulos, Roberts and Sköld 2007).
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from priorly.algebra.expression import INFINITY, ONE, ZERO, Expr, call
from priorly.elimination.collapse import Collapsed
from priorly.model.cells import NUMPY, Arithmetic, CellValues, Values
from priorly.model.graph import Factor, Unknown, data_in, names_in, unknowns_in
from priorly.model.laws import Named
from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import quiet
from priorly.tables.symbols import Column

_Z, _C, _ORIGIN = " z", " c", " origin"
"""Names that no model can have."""
_SHARES = np.linspace(0, 1, 11)


class Centring(NamedTuple):
    """By coordinate."""

    share: Floats
    origin: Floats


class _Block(NamedTuple):
    """One unknown. Its expressions hold earlier ones."""

    name: str
    columns: slice
    cells: CellValues
    value: Expr
    log_jacobian: Expr
    opened: Expr
    location: Expr
    scale: Expr
    open_ends: tuple[bool, bool]


class Coordinates:
    def __init__(self, collapsed: Collapsed, names: Sequence[str]) -> None:
        self.collapsed, self.size = collapsed, 0
        self.blocks: list[_Block] = []
        for name in names:
            self.blocks.append(self._block(name))
            self.size = self.blocks[-1].columns.stop
        self.names = [block.name for block in self.blocks for _ in range(block.columns.stop - block.columns.start)]
        bounded = {block.name for block in self.blocks if not all(block.open_ends)}
        self.logarithmic = np.array([name in bounded for name in self.names])
        """By coordinate, whether it is the logarithm of a distance, far out."""
        self.non_centred = Centring(np.ones(self.size), np.zeros(self.size))
        moving = {block.name for block in self.blocks if names_in([block.location, block.scale])}
        self.moves = np.array([name in moving for name in self.names])
        """By coordinate, whether centring makes a difference."""

    def _block(self, name: str) -> _Block:
        prior, placed = self.collapsed.prior(name), {*(block.name for block in self.blocks), *self.collapsed.fixed}
        t = next(unknown for unknown in unknowns_in(prior.targets) if unknown.name == name)
        z, c, origin = (Unknown(own, t.index) for own in (_Z, _C, _ORIGIN))
        keys: dict[Expr, Floats] = {}
        ends, walls = [], ZERO
        for side, (fixed, moving) in enumerate(zip(self.collapsed.bounds[name], prior.law.bounds(), strict=True)):
            keys[end := Column(f" bound {side}")] = fixed
            everywhere = bool(np.isfinite(fixed).all())
            if np.isfinite(fixed).any() and not everywhere:
                walls = walls + call("log", call("<=" if side else ">=", t, end))
            if names_in([moving]) and placed.issuperset(names_in([moving])):
                ends.append(call("min" if side else "max", end, moving) if everywhere else moving)
            else:
                ends.append(end if everywhere else INFINITY)
        location, scale = (
            expr if placed.issuperset(names_in([expr])) else plain
            for expr, plain in zip(_location_and_scale(prior, ends), (ZERO, ONE), strict=True)
        )
        moves = bool(names_in([location, scale]))
        value, log_slope, opened = _transform(origin + c * (location - origin) + scale**c * z if moves else z, t, *ends)
        log_jacobian = log_slope + (c * call("log", scale) if moves else ZERO) + walls
        by = [t.index] if t.index else []
        keys = {key: prior.rows.totals(by, key) for key in data_in([t, location, scale, *prior.law.bounds()])} | keys
        open_ends = ends[0] == INFINITY, ends[1] == INFINITY
        columns = slice(self.size, self.size + self.collapsed.parameters[name].size)
        return _Block(name, columns, CellValues(keys), value, log_jacobian, opened, location, scale, open_ends)

    def values(self, z: Floats, centring: Centring, on: Arithmetic = NUMPY) -> tuple[dict[str, Floats], Floats]:
        """From coordinates by point, the unknowns and the log Jacobian."""
        values, log_jacobian = dict(self.collapsed.fixed), np.zeros(len(z))
        for name, columns, cells, value, jacobian, *_ in self.blocks:
            given = values | {_Z: z[:, columns], _C: centring.share[None, columns]}
            given[_ORIGIN] = centring.origin[None, columns]
            values[name] = given[name] = cells.evaluate(value, given, on)
            with np.errstate(invalid="ignore"):
                log_jacobian = log_jacobian + cells.evaluate(jacobian, given, on).sum(axis=1)
        return values, log_jacobian

    def _standard(self, values: Values) -> tuple[Floats, Floats, Floats]:
        """The opened values, and their locations and scales, each by point and coordinate."""
        found = np.zeros((3, max(map(len, values.values())), self.size))
        for block in self.blocks:
            for array, expr in zip(found, (block.opened, block.location, block.scale), strict=True):
                array[:, block.columns] = block.cells.evaluate(expr, values)
        return found[0], found[1], found[2]

    @quiet
    def coordinates(self, values: Values, centring: Centring) -> Floats:
        (u, location, scale), (share, origin) = self._standard(values), centring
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
        for name, columns, cells, _, _, opened, location, scale, _ in self.blocks:
            prior, start = self.collapsed.known_prior(name), self.collapsed.parameters[name].start
            if len(start) or prior is not None:
                values = self.values(z, self.non_centred)[0]
                values[name] = np.atleast_2d(start if len(start) or prior is None else prior.median)
                u, m, s = (cells.evaluate(expr, values) for expr in (opened, location, scale))
                # The median of a vague prior on a scale can be 1e-300.
                usable = np.isfinite(u) & ((np.abs(u) < 25) | ~self.logarithmic[columns] | bool(len(start)))
                z[:, columns] = np.where(usable, np.where(self.moves[columns], (u - m) / s, u), 0.0)
        return z


def _location_and_scale(prior: Factor, ends: Sequence[Expr]) -> tuple[Expr, Expr]:
    """Of the opened value, roughly: any choice gives valid coordinates."""
    law = prior.law
    if not isinstance(law, Named):
        return ZERO, ONE
    named = dict(zip(law.family.attributes or law.family.parameters, law.expressions, strict=True))
    bounded = [end != INFINITY for end in ends]
    if "location" in named and bounded == [law.bounds()[0] == ZERO, False]:
        return named["location"], named.get("scale", ONE)
    if bounded == [True, False] and len(named) == 1:
        ((key, expr),) = named.items()
        return (-call("log", expr) if key == "rate" else call("log", expr)), ONE
    return ZERO, ONE


def _transform(u: Expr, t: Expr, lower: Expr, upper: Expr) -> tuple[Expr, Expr, Expr]:
    """The value and its log slope in terms of u, and u in terms of the value t. An open end is `INFINITY`."""
    if lower != INFINITY and upper != INFINITY:
        log_slope = call("log", upper - lower) - call("softplus", u) - call("softplus", -u)
        return lower + (upper - lower) * call("logistic", u), log_slope, call("log", (t - lower) / (upper - t))
    if lower != INFINITY:
        return lower + call("exp", u), u, call("log", t - lower)
    if upper != INFINITY:
        return upper - call("exp", -u), -u, -call("log", upper - t)
    return u, ZERO, t
