"""Unknown functions of columns of numbers: f[x] ~ GP(mean, covariance), and f[x] ~ Spline(sd, k)."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import product

import numpy as np

from priorly.algebra.arrays import Latest, entry
from priorly.algebra.expression import ONE, ZERO, Call, Expr, Number, add, evaluate
from priorly.algebra.operations import Operation
from priorly.algebra.ranges import EVERYTHING
from priorly.binding.arguments import arguments_of
from priorly.binding.attributes import group_rows
from priorly.binding.declared import Binding
from priorly.binding.linked.series import BoundPrior
from priorly.binding.outline import Declaration
from priorly.binding.requirements import Requirements
from priorly.binding.scope import Scope
from priorly.distributions.domain import POSITIVE
from priorly.distributions.normal import Normal
from priorly.errors import DataError, ModelError
from priorly.model.covariances import ARGUMENTS, Covariance, Kernel
from priorly.model.graph import Factor, Parameter, Quantity, Unknown, data_in, unknowns_in
from priorly.model.laws import Law, Named
from priorly.model.process import Knots, Process, Weight, grid_error
from priorly.model.vector_laws import VectorLaw
from priorly.model.vectors import flatten
from priorly.notation.syntax import Node
from priorly.numerics.arrays import Floats, Integers
from priorly.numerics.stencils import ORDER, spacing, stencils
from priorly.numerics.thin_plate import ThinPlate
from priorly.tables.neighbours import FullPlate, Neighbour
from priorly.tables.rows import HeldRows
from priorly.tables.symbols import ROW, Level, Plate, RowNumbers
from priorly.wording import listing, nearest

MAX_KNOTS, MAX_BASIS, MAX_TERMS = 400, 100, 16
USUAL_BASIS = 10
_GRIDS = (24, 32, 48, 64, 96, 128, 192, 256)
_WORTH_A_GRID = 0.8
"""Its nodes, as a share of the points."""
_NEGLIGIBLE, _AT_WORST = 1e-7, 1e-4
"""The error of a grid in sds of the process: for known lengths, and at the far end of the prior of unknown ones."""
_PRIOR_DRAWS = 2_000


def bind_smooth(declaration: Declaration, level: Level, scope: Scope, priors: Sequence[Factor]) -> BoundPrior:
    smooth = _Smooth(declaration, level, scope)
    return smooth.spline() if declaration.value.callee == "Spline" else smooth.process(priors)


class _Smooth:
    def __init__(self, declaration: Declaration, level: Level, scope: Scope) -> None:
        self._declaration, self._name, self._scope, data = declaration, declaration.title, scope, scope.data
        self._law, self._required = declaration.value.callee, Requirements(scope)
        data.require_rows(f"a {'spline' if self._law == 'Spline' else 'Gaussian process'}")
        if scope.outline.overrides(declaration):
            raise ModelError(f"Under {self._law}, no value of {self._name} can have a statement of its own.")
        if isinstance(level.plate, FullPlate):  # Its gaps are no part of the function.
            size = int(data.rows([level]).count) if data.is_row_number(level.name) else 0
            labels = RowNumbers(np.arange(size), size) if size else data.labels(level.columns).levels
            level = Level(level.columns, Plate(level.columns, labels))
        self._level, self._inputs = level, [scope.scalar(node) for node in declaration.groups]
        rows = data.rows([level, *data_in(self._inputs)])
        self._used = rows.keys([level])[0].astype(np.intp)
        if not len(self._used):
            raise DataError(f"No row has a value of {level.name}.")
        self._points = np.transpose([rows.maxima([level], own) for own in self._inputs])
        """By group that has a row, and input."""
        self._counts = rows.totals([level], ONE)
        if not (np.abs(self._points) < 1e150).all():
            raise DataError(f"{self._law} needs finite values of {level.name}. Leave the other rows out.")

    def _argument(self, node: Node, subject: str, value: Expr | None = None) -> Expr:
        value = value or self._scope.scalar(node)
        if data_in([value]):
            raise ModelError(f"The {subject} is one number for all of {self._name}, and no column.", node.place)
        self._required.within(value, POSITIVE, f"the {subject}", node)
        return value

    def _bound(self, key: str, plate: Plate, law: Law, value: Expr, text: str) -> BoundPrior:
        scope, name, level, own = self._scope, self._name, self._level, Level((ROW,), plate)
        scope.parameters[key], scope.bindings[name] = Parameter(plate, EVERYTHING, False), Binding(value, level)
        scope.inputs[level.name] = self._inputs
        rows = HeldRows({own: np.arange(len(plate), dtype=float)}, len(plate), numbered=False)
        factor = Factor(name, (Unknown(key, own),), law, rows, False, self._declaration.place)
        quantity = Quantity(name, value, "", level, group_rows(level, [value], scope.data, name))
        echo = {id(self._declaration): f"{self._declaration.spelling} ~ {text}"}
        return BoundPrior(factor, self._required, quantity, echo)

    def spline(self) -> BoundPrior:
        given = arguments_of(self._declaration.value, ("sd", "k"), needed=["sd"], example="Spline(s, k=10)")
        if len(self._inputs) > 1:
            raise ModelError("A Spline has one input. For a surface, use a GP, as in f[x, z] ~ GP(0, Matern52(s, l)).")
        sd, (x, which) = self._argument(given["sd"], "sd of Spline"), np.unique(self._points, return_inverse=True)
        k = self._scope.constant(given["k"]) if "k" in given else float(min(USUAL_BASIS, max(len(x), 3)))
        if not k.is_integer() or not 3 <= k <= MAX_BASIS:
            raise ModelError(f"k, the size of the basis, must be a whole number from 3 to {MAX_BASIS}.")
        counts = np.bincount(which.ravel(), self._counts).astype(float)
        if len(x) < k or not (basis := ThinPlate(x, counts, int(k))).is_sound:
            raise DataError(
                f"A spline with k={k:g} needs so many values of {self._level.name} that lie well apart, and there are "
                f"{len(x):,} in all. {'Lower k' if len(x) > 2 else 'Use a line'}."
            )
        size, key = int(k) - 2, f"the coefficients of {self._name}"
        curves = Call(Operation("Spline", partial(Latest().of, basis), work=size), (self._inputs[0],))
        value = add(*(entry(curves, at) * Unknown(key, Number(at)) for at in range(size)))
        plate, text = Plate((ROW,), RowNumbers(np.arange(size), size)), f"Spline(sd={given['sd'].source}, k={k:g})"
        return self._bound(key, plate, Named(Normal, ZERO, sd), value, text)

    def process(self, priors: Sequence[Factor]) -> BoundPrior:
        names, example = ("mean", "covariance"), "GP(0, SquaredExponential(sd, length))"
        given = arguments_of(self._declaration.value, names, needed=names, example=example)
        mean, key, level = self._scope.scalar(given["mean"]), f"the knots of {self._name}", self._level
        arguments: list[Expr] = []
        terms, text = self._covariance(given["covariance"], arguments)
        covariance = Covariance(terms)
        points, which = np.unique(self._points, axis=0, return_inverse=True)
        if len(points) < 2:
            raise DataError(f"{level.name} has one value, which makes no function. Give {self._name} a Normal prior.")
        first, weights = which.ravel(), None
        if count := self._grid(points, covariance, _drawn(arguments, priors)):
            grid, first, weights = stencils(self._points[:, 0], count)
            points = grid[:, None]
        knots = Knots(key, points, self._inputs, covariance, arguments, bool(count))
        value = mean
        for at in range(ORDER if count else 1):
            knot = Unknown(key, Neighbour(level, knots, self._by_group(first + at)))
            weight = ONE if weights is None else Weight(level, self._by_group(weights[:, at]), Number(at == 0), knots)
            value += weight * knot
        law = Process(knots, arguments, knots.values)
        return self._bound(key, knots, law, value, f"GP(mean={given['mean'].source}, covariance={text})")

    def _by_group(self, values: Floats | Integers) -> Floats:
        found = np.full(len(self._level.plate), np.nan)
        found[self._used] = values
        return found

    def _grid(self, points: Floats, covariance: Covariance, draws: Floats | None) -> int:
        """The fewest nodes that serve under all the prior, or else the most; or 0, for a knot at each point."""
        if points.shape[1] == 1 and draws is not None:
            lengths = [kernel.lengths[0] for term in covariance.terms for kernel in term]
            tolerance = _AT_WORST if np.ptp(draws[:, lengths], axis=0).any() else _NEGLIGIBLE
            for count in (count for count in _GRIDS if count < _WORTH_A_GRID * len(points)):
                if grid_error(covariance, draws, spacing(points, count)).max() < tolerance:
                    return count
        if len(points) > MAX_KNOTS and points.shape[1] > 1:
            raise DataError(
                f"A GP of several inputs may have {MAX_KNOTS} distinct points, and {self._name} has {len(points):,}. "
                "Round the inputs, or add up a GP of each."
            )
        return _GRIDS[-1] if len(points) > MAX_KNOTS else 0

    def _covariance(self, node: Node, arguments: list[Expr]) -> tuple[list[list[Kernel]], str]:
        """As a sum of products, and as the echo has it. Its arguments are added to those given."""
        if node.kind in ("sum", "product") and set(node.words) <= {"+", "*"}:
            parts, texts = zip(*(self._covariance(child, arguments) for child in node.children), strict=True)
            if (sum if node.kind == "sum" else np.prod)([float(len(own)) for own in parts]) > MAX_TERMS:
                raise ModelError(f"Multiplied out, a covariance may have {MAX_TERMS} terms.", node.place)
            if node.kind == "sum":
                return [term for own in parts for term in own], " + ".join(texts)
            factors = (f"({text})" if len(own) > 1 else text for own, text in zip(parts, texts, strict=True))
            return [[kernel for term in terms for kernel in term] for terms in product(*parts)], " * ".join(factors)
        if (name := node.callee) not in ARGUMENTS:
            raise ModelError(
                f"{node.source} is no covariance.{nearest(name, ARGUMENTS)} Write {listing(list(ARGUMENTS))}, or their "
                "sums and products, as in GP(0, Matern52(sd, length)).",
                node.place,
            )
        names = ARGUMENTS[name]
        given, places = arguments_of(node, names, needed=names), []
        for role, own in given.items():
            count = 1 if role == "sd" else len(self._inputs)
            values = flatten(self._scope.entries(own)) if count > 1 else [self._scope.scalar(own)]
            if len(values) not in (1, count):
                raise ModelError(f"Give one {role}, or one for each of the {count} inputs.", own.place)
            places.append([len(arguments) + at % len(values) for at in range(count)])
            arguments += [self._argument(own, f"{role} of {name}", value) for value in values]
        text = f"{name}({', '.join(f'{role}={given[role].source}' for role in names)})"
        return [[Kernel(name, places[0][0], *places[1:])]], text


def _drawn(arguments: Sequence[Expr], priors: Sequence[Factor]) -> Floats | None:
    """By draw and argument, across their priors, if those are proper and depend on nothing."""
    values: dict[Expr, Floats] = {}
    rng, shares = np.random.default_rng(0), (np.arange(_PRIOR_DRAWS) + 0.5) / _PRIOR_DRAWS
    for unknown in unknowns_in(arguments):
        law = next((factor.law for factor in priors if unknown.name in factor.defines), None)
        if law is None or not (law.proper and law.drawn) or isinstance(law, VectorLaw):
            return None
        if any(expr.symbols for expr in law.expressions):
            return None
        values[unknown] = np.ravel(law.realise(partial(evaluate, values={})).quantile(rng.permutation(shares)))
    return np.transpose([np.broadcast_to(evaluate(own, values), _PRIOR_DRAWS) for own in arguments])
