"""Draws for many new rows at once, from the same draws of the unknowns and of any new groups."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from priorly.algebra.expression import Expr, evaluate
from priorly.model.chain import Chain
from priorly.model.graph import Unknown
from priorly.numerics.arrays import Floats, Integers, Value
from priorly.posterior.posterior import Posterior
from priorly.questions.new_draws import ByRow, Draw


class Kind(NamedTuple):
    """Rows whose groups are new in the same way, and what is predicted in them."""

    rows: Integers
    values: Sequence[Expr]
    """One, or the indicator of each outcome."""
    new_groups: dict[Hashable, Floats]


class JointDraws:
    def __init__(self, posterior: Posterior, count: int, rng: np.random.Generator, in_order: bool) -> None:
        self._values, self._count, self._rng = posterior.draw(count, rng, in_order), count, rng
        self._factors = {factor.name: factor for factor in posterior.model.factors}
        self._effects: dict[tuple[str, float], Floats] = {}
        """Of each new group so far, by part and draw."""

    def at(self, expressions: Sequence[Expr], kind: Kind, rows: Integers) -> list[Floats]:
        """By draw and row."""
        drawn: dict[Hashable, Sequence[Floats]] = {}

        def value(node: Expr) -> Value:
            if isinstance(node, Draw):
                if node.key not in drawn:
                    drawn[node.key] = (self._effect if node.key in kind.new_groups else self._draw)(node, kind, rows)
                return drawn[node.key][node.part]
            if isinstance(node, Unknown):
                groups = np.zeros(1) if node.index is None else np.atleast_1d(evaluate(node.index, value))
                return self._values[node.name][:, groups.astype(np.intp)]
            return node.values[rows] if isinstance(node, ByRow) else None

        return [np.broadcast_to(evaluate(expr, value), (self._count, len(rows))) for expr in expressions]

    def _draw(self, draw: Draw, kind: Kind, rows: Integers) -> Sequence[Floats]:
        chain, inputs = Chain(), [own for own in dict.fromkeys(draw.law.expressions) if own.symbols]
        constants = dict(zip(inputs, map(chain.constant, self.at(inputs, kind, rows)), strict=True))
        parts = draw.law.map(lambda e: constants.get(e, e)).represent(
            range(len(self._factors[draw.name].targets)), chain
        )
        return chain.draw(parts, (self._count, len(rows)), self._rng)

    def _effect(self, draw: Draw, kind: Kind, rows: Integers) -> Sequence[Floats]:
        groups, first, which = np.unique(kind.new_groups[draw.key][rows], return_index=True, return_inverse=True)
        fresh = np.array(self._draw(draw, kind, rows[first])).transpose(2, 0, 1)
        kept = [self._effects.setdefault((draw.name, k), own) for k, own in zip(groups.tolist(), fresh, strict=True)]
        return list(np.array(kept)[which].transpose(1, 2, 0))
