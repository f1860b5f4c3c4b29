"""The posterior of a hidden chain, which is a Markov chain too, from its last step back to its first."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from priorly.algebra.expression import Expr, call, substitute
from priorly.distributions.base import Distribution
from priorly.distributions.finite import Finite
from priorly.elimination.step import Conditional
from priorly.model.chain import Chain
from priorly.model.graph import Pick, Unknown, picked, unknowns_in
from priorly.model.laws import Categorical
from priorly.model.vectors import choose, flatten
from priorly.numerics import markov
from priorly.numerics.arrays import Floats, Integers


class Paths(Conditional):
    """A state is the values of as many steps as are remembered, as the digits of a number. The latest is last."""

    def __init__(self, name: str, values: Floats, last: Floats, back: Floats) -> None:
        """`last` is the law of the last state, as a row. Each step of `back` is the law of the one before."""
        self.names, self._values, self._last, self._back = [name], values, last, back
        self._end = back.shape[-1] - 1

    @cached_property
    def _smoothed(self) -> Floats:
        """By state, point and step."""
        earlier = markov.running(self._last, self._back, markov.product)[..., :-1]
        return np.concatenate([self._last, earlier], axis=-1)[0, ..., ::-1]

    def marginal(self, name: str, groups: Integers) -> Distribution:
        shares = self._smoothed[..., groups]
        by_value = shares.reshape(-1, len(self._values), *shares.shape[1:]).sum(axis=0)
        return Finite(self._values, np.moveaxis(by_value, 0, -1))

    def parts(self, names: Sequence[str], groups: Integers, chain: Chain) -> list[Expr]:
        return self.represent([Unknown(self.names[0], Pick(groups))], chain)

    def represent(self, expressions: Sequence[Expr], chain: Chain) -> list[Expr]:
        """The latest step that is asked about has its smoothed law, and each other its law given the next."""
        unknowns = [unknown for unknown in unknowns_in(expressions) if unknown.name in self.names]
        found: list[Expr] = []
        if len(unknowns) == 1:
            found = [chain.variable(self.marginal(self.names[0], picked(unknowns[0].index)))]
        elif unknowns:
            steps = np.array(np.broadcast_arrays(*(picked(unknown.index) for unknown in unknowns)))
            order = np.argsort(-steps, axis=0, kind="stable")
            values = list(map(self._value, self._states(np.take_along_axis(steps, order, axis=0), chain)))
            found = [
                flatten(choose(chain.constant(rank[None]), values))[0] if np.ptp(rank) else values[rank[0]]
                for rank in np.argsort(order, axis=0)
            ]
        replacements: dict[Expr, Expr] = dict(zip(unknowns, found, strict=True))
        return [substitute(expr, replacements) for expr in expressions]

    def _states(self, descending: Integers, chain: Chain) -> list[Expr]:
        """Numbered from 1."""
        shares = np.moveaxis(self._smoothed[..., descending[0]], 0, -1)
        states: list[Expr] = [chain.variable(Finite(np.arange(1.0, shares.shape[-1] + 1), shares))]
        for later, earlier in pairwise(descending):
            kernel = markov.between(self._back, self._end - later, self._end - earlier)
            rows = [tuple(map(chain.constant, row)) for row in kernel]
            states.append(chain.variable(Categorical(flatten(choose(states[-1] - 1, rows)))))
        return states

    def _value(self, state: Expr) -> Expr:
        count, least = len(self._values), float(self._values[0])
        return state + (least - 1) - (count * call("floor", (state - 1) / count) if len(self._back) > count else 0)

    def draw(self, shape: tuple[int, int], rng: np.random.Generator) -> dict[str, Floats]:
        """Backward sampling. Each step draws a predecessor for every state, and these maps are composed."""

        def chosen(laws: Floats) -> Integers:
            below, places = np.cumsum(laws, axis=1), 1 - rng.random((shape[0], laws.shape[-1]))
            return np.asarray((below[:, :-1] < places * below[:, -1:]).sum(axis=1, keepdims=True))

        earlier = markov.running(last := chosen(self._last), chosen(self._back), markov.composition)[..., :-1]
        states = np.concatenate([last, earlier], axis=-1)[0, 0, :, ::-1]
        return {self.names[0]: self._values[states % len(self._values)]}
