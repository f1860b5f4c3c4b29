"""Draws for many new rows at once, from the same draws of the unknowns and of any new groups."""

from __future__ import annotations

import copy
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from priorly.algebra.expression import ZERO, Expr, evaluate, walk
from priorly.distributions.location_scale import LocationScale
from priorly.model.chain import Chain
from priorly.model.graph import Unknown, data_in
from priorly.model.laws import Named
from priorly.model.process import Between, Knots
from priorly.numerics.arrays import Floats, Integers, Value
from priorly.posterior.posterior import Posterior
from priorly.questions import work
from priorly.questions.new_draws import ByRow, Draw, processes_in


class Kind(NamedTuple):
    """Rows whose groups are new in the same way, and what is predicted in them."""

    rows: Integers
    values: Sequence[Expr]
    """One, or the indicator of each outcome."""
    new_groups: dict[Hashable, Floats]


class JointDraws:
    """Arrays are by row and draw."""

    _is_marginal = False

    def __init__(
        self,
        posterior: Posterior,
        count: int,
        rng: np.random.Generator,
        in_order: bool = False,
        may_repeat: bool = False,
    ) -> None:
        self._values = {name: own.T.copy() for name, own in posterior.draw(count, rng, in_order, may_repeat).items()}
        self.count, self.rng = count, rng
        self._factors = {factor.name: factor for factor in posterior.model.factors}
        self._effects: dict[tuple[str, float], Floats] = {}
        """Of each new group so far, by part and draw."""
        self._processes: dict[Knots, tuple[Floats, Integers]] = {}
        """By distinct input and draw; and the input of each row."""

    @classmethod
    def for_summaries(cls, posterior: Posterior, each: float) -> JointDraws:
        """As many as are afforded, with this further work for each."""
        return cls(posterior, posterior.afforded_draws(each), np.random.default_rng(posterior.seed), may_repeat=True)

    def apart(self, seed: Sequence[int]) -> JointDraws:
        """With the same unknowns, for some rows' own laws. These rows may share their noise, which is then cheap."""
        other = copy.copy(self)
        other.rng, other._effects, other._is_marginal = np.random.default_rng(seed), {}, True
        return other

    def unknown(self, node: Expr) -> Value:
        """By draw, for one group. None for anything but an unknown."""
        if not isinstance(node, Unknown):
            return None
        return self._values[node.name][int(evaluate(node.index or ZERO, {}))]

    def at(self, expressions: Sequence[Expr], kind: Kind, rows: Integers) -> list[Floats]:
        return [np.broadcast_to(own, (len(rows), self.count)) for own in self._evaluate(expressions, kind, rows)]

    def _evaluate(self, expressions: Sequence[Expr], kind: Kind, rows: Integers) -> list[Value]:
        drawn: dict[Hashable, Sequence[Floats]] = {}

        def value(node: Expr) -> Value:
            if isinstance(node, Draw) and isinstance(node.law, Between):
                if node.key not in drawn:
                    drawn[node.key] = [self._between(node.law, rows)]
                return drawn[node.key][0]
            if isinstance(node, Draw):
                if node.key not in drawn:
                    drawn[node.key] = (self._effect if node.key in kind.new_groups else self._draw)(node, kind, rows)
                return drawn[node.key][node.part]
            if isinstance(node, Unknown):
                groups = np.zeros(1) if node.index is None else np.ravel(evaluate(node.index, value))
                return self._values[node.name][groups.astype(np.intp)]
            return node.values[rows, None] if isinstance(node, ByRow) else None

        return [evaluate(expr, value) for expr in expressions]

    def _draw(self, draw: Draw, kind: Kind, rows: Integers) -> Sequence[Floats]:
        law, factor, shift = draw.law, self._factors[draw.name], None
        if self._is_marginal and factor.observed and isinstance(law, Named) and issubclass(law.family, LocationScale):
            *shapes, shift, scale = law.expressions
            law = Named(law.family, *shapes, ZERO, scale)
        chain, inputs = Chain(), [own for own in dict.fromkeys(law.expressions) if own.symbols]
        constants = dict(zip(inputs, map(chain.constant, self._evaluate(inputs, kind, rows)), strict=True))
        parts = law.map(lambda own: constants.get(own, own)).represent(range(len(factor.targets)), chain)
        shape = np.broadcast_shapes((1 if shift else len(rows), self.count), *map(np.shape, chain.constants.values()))
        drawn = chain.draw(parts, shape, self.rng)
        return [drawn[0] + self._evaluate([shift], kind, rows)[0]] if shift else drawn

    def processes(self, expressions: Sequence[Expr]) -> dict[Expr, Floats]:
        """By draw, the values of Gaussian processes that they hold, each at inputs that are plain numbers."""
        laws, found = processes_in(expressions), dict[Expr, Floats]()
        for knots in dict.fromkeys(law.knots for law in laws.values()):
            points = {draw: [evaluate(x, {}) for x in law.inputs] for draw, law in laws.items() if law.knots is knots}
            found |= zip(points, self._process(knots, np.array(list(points.values())), True), strict=True)
        return found

    def _process(self, knots: Knots, points: Floats, jointly: bool) -> Floats:
        arguments = np.column_stack(np.broadcast_arrays(*(evaluate(own, self.unknown) for own in knots.arguments)))
        noise = self.rng.standard_normal((self.count, len(points)))
        return knots.draw(arguments, self._values[knots.name].T, points, noise, jointly).T

    def _between(self, law: Between, rows: Integers) -> Floats:
        """A Gaussian process. For joint draws, it is drawn at all the new rows when the first of them needs it."""
        if self._is_marginal or law.knots not in self._processes:
            columns: dict[Expr, Floats] = {own: own.values for own in data_in(law.inputs) if isinstance(own, ByRow)}
            inputs = np.transpose([evaluate(own, columns) for own in law.inputs])
            points, which = np.unique(inputs[rows] if self._is_marginal else inputs, axis=0, return_inverse=True)
            found = self._process(law.knots, points, not self._is_marginal)
            if self._is_marginal:
                return found[which.ravel()]
            self._processes[law.knots] = found, which.ravel()
        found, which = self._processes[law.knots]
        return found[which[rows]]

    def _effect(self, draw: Draw, kind: Kind, rows: Integers) -> Sequence[Floats]:
        groups, first, which = np.unique(kind.new_groups[draw.key][rows], return_index=True, return_inverse=True)
        fresh = np.stack(self._draw(draw, kind, rows[first]), axis=1)
        kept = [self._effects.setdefault((draw.name, k), own) for k, own in zip(groups.tolist(), fresh, strict=True)]
        return list(np.stack(kept, axis=1)[:, which])


def draws_in(expr: Expr) -> list[Draw]:
    return [symbol for symbol in expr.symbols if isinstance(symbol, Draw)]


def work_of(expr: Expr) -> float:
    """Of one draw in one row."""
    drawing = sum(work.DRAW + sum(map(work_of, draw.law.expressions)) for draw in draws_in(expr))
    return work.ELEMENT * len(list(walk(expr))) + drawing
