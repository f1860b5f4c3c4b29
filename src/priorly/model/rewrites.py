"""Other spellings of the same factors, which an engine may accept when it declines the first."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from priorly.algebra.expression import ONE, Expr, Number, call, substitute
from priorly.algebra.ranges import range_of
from priorly.model.built_laws import Mixed
from priorly.model.cells import CellValues, Values
from priorly.model.chain import Chain
from priorly.model.graph import (
    Factor,
    Parameter,
    Unknown,
    data_in,
    is_group_test,
    names_in,
    picked,
    ranges_in,
    unknowns_in,
)
from priorly.model.laws import Categorical, Law, PointMass
from priorly.model.vector_laws import VectorLaw
from priorly.numerics.arrays import Floats
from priorly.tables.symbols import Level

MAX_UNROLLED = 2_000

Alias = Callable[[Expr | None], Expr]
"""What an unknown has become, given its index."""


class Aliases:
    """The unknowns that were replaced, so that questions and draws can still name them."""

    def __init__(self) -> None:
        self._aliases: dict[str, tuple[Alias, int, bool]] = {}

    def add(self, name: str, alias: Alias, size: int, unrolled: bool = False) -> None:
        self._aliases[name] = alias, size, unrolled

    def update(self, other: Aliases) -> None:
        self._aliases |= other._aliases

    def is_unrolled(self, name: str) -> bool:
        if name not in self._aliases:
            return False
        alias, _, unrolled = self._aliases[name]
        return unrolled or any(self.is_unrolled(unknown.name) for unknown in unknowns_in([alias(None)]))

    def resolve(self, node: Expr) -> Expr | None:
        if isinstance(node, Unknown) and node.name in self._aliases:
            return substitute(self._aliases[node.name][0](node.index), self.resolve)
        return None

    def restore(self, values: Values) -> dict[str, Floats]:
        """Add the values of the replaced unknowns, by point and group."""
        restored, cells = dict(values), CellValues({})
        for name, (alias, size, unrolled) in reversed(self._aliases.items()):
            columns = [
                cells.evaluate(alias(index), restored) for index in (map(Number, range(size)) if unrolled else [None])
            ]
            restored[name] = np.hstack(np.broadcast_arrays(*columns))
        return restored


class Rewriter:
    """The factors of one part, and the rewrites made to them so far."""

    def __init__(self, factors: Sequence[Factor], parameters: Mapping[str, Parameter]) -> None:
        self.factors, self.parameters, self.aliases = list(factors), dict(parameters), Aliases()

    def _prior(self, name: str) -> Factor:
        return next(factor for factor in self.factors if name in factor.defines)

    def _replace(self, prior: Factor, laws: Mapping[str, Law], aliases: Mapping[str, Alias]) -> None:
        """Put new unknowns in the place of a prior, and write the old ones in terms of them."""
        index, old = unknowns_in(prior.targets)[0].index, self.parameters[prior.defines[0]]
        ranges, new = ranges_in(self.parameters, prior.rows), []
        for name, law in laws.items():
            lower, upper = law.bounds()
            self.parameters[name] = Parameter(
                old.plate, (range_of(lower, ranges)[0], range_of(upper, ranges)[1]), law.discrete
            )
            new.append(prior._replace(name=name, targets=(Unknown(name, index),), law=law, restrictions=()))
        new[0] = new[0]._replace(restrictions=prior.restrictions)
        for name, alias in aliases.items():
            self.aliases.add(name, alias, old.size)
        at = self.factors.index(prior)
        self.factors[at : at + 1] = new
        self.factors = [_rewritten(factor, self.aliases.resolve) for factor in self.factors]

    def expand_mixture(self, name: str) -> bool:
        """An unknown with a mixture prior becomes a choice among unknowns, one for each component."""
        prior = self._prior(name)
        law = Mixed([ONE], [prior.law]) if isinstance(prior.law, PointMass) else prior.law
        if not isinstance(law, Mixed) or data_in(point.value for point in law.points):
            return False
        choice, own = f"the component of {name}", [f"{name} in component {k + 1}" for k in range(len(law.components))]

        def alias(index: Expr | None) -> Expr:
            options = [
                c.value if isinstance(c, PointMass) else Unknown(n, index)
                for c, n in zip(law.components, own, strict=True)
            ]
            chosen = options[-1]
            for k in range(len(options) - 1, 0, -1):
                chosen = call("where", call("==", Unknown(choice, index), k), options[k - 1], chosen)
            return chosen

        laws = {n: c for n, c in zip(own, law.components, strict=True) if not isinstance(c, PointMass)}
        self._replace(prior, {choice: Categorical(law.weights), **laws}, {name: alias})
        return True

    def expand_vector(self, name: str) -> bool:
        """A vector or matrix becomes single unknowns, each within a range of its own.

        A Dirichlet or an LKJ gives Betas, a Wishart its Bartlett factors, an Ordered its steps, and a multivariate
        Normal standard ones.
        """
        prior, chain = self._prior(name), Chain()
        law, inputs = prior.law, prior.law.expressions
        if (
            not isinstance(law, VectorLaw)
            or (law.name == "Dirichlet" and not law.proper)
            or (law.name == "MultivariateNormal" and not names_in(inputs))
        ):
            return False
        parts = law.non_centred(chain)
        if data_in(parts):
            return False
        names = {variable: f"factor {at} of {prior.name}" for at, variable in enumerate(chain.variables, 1)}

        def alias(part: Expr, index: Expr | None) -> Expr:
            return substitute(part, {variable: Unknown(own, index) for variable, own in names.items()})

        level = unknowns_in(prior.targets)[0].index
        laws = {own: chain.variables[variable].map(partial(alias, index=level)) for variable, own in names.items()}
        self._replace(prior, laws, {own: partial(alias, part) for own, part in zip(prior.defines, parts, strict=True)})
        return True

    def unroll(self, name: str) -> bool:
        """Every unknown that shares this one's groups becomes one scalar for each group."""
        plate = self.parameters[name].plate
        if plate is None or len(plate) > MAX_UNROLLED:
            return False
        for own in [
            other for factor in self.factors for other in factor.defines if self.parameters[other].plate is plate
        ]:
            scalars = [Unknown(f"{own}[{label}]") for label in plate.levels[:]]
            self.parameters |= dict.fromkeys((s.name for s in scalars), self.parameters[own]._replace(plate=None))
            self.aliases.add(own, partial(_scalar, scalars), len(plate), unrolled=True)
        pending, self.factors = self.factors[::-1], []
        while pending:
            factor = pending.pop()
            unknowns = factor.symbols
            level = next((u.index for u in unknowns if isinstance(u.index, Level) and u.index.plate is plate), None)
            if level is None:
                self.factors.append(_rewritten(factor, self.aliases.resolve))
                continue
            for group in factor.rows.keys([level])[0][::-1]:
                rows = factor.rows.where(call("==", level, group))
                pending.append(_rewritten(factor, partial(_at_level, level, Number(group)))._replace(rows=rows))
        return True


def _scalar(scalars: Sequence[Expr], index: Expr | None) -> Expr:
    return scalars[int(index.value if isinstance(index, Number) else picked(index)[0])]


def _at_level(level: Expr, group: Expr, node: Expr) -> Expr | None:
    if is_group_test(node) and node.args[0] == level:
        return call("!=", group, node.args[1])
    return Unknown(node.name, group) if isinstance(node, Unknown) and node.index == level else None


def _rewritten(factor: Factor, replace: Callable[[Expr], Expr | None]) -> Factor:
    return factor._replace(
        targets=tuple(substitute(target, replace) for target in factor.targets),
        law=factor.law.map(lambda expr: substitute(expr, replace)),
        restrictions=tuple(r._replace(margin=substitute(r.margin, replace)) for r in factor.restrictions),
    )
