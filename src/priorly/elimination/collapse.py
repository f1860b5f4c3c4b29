"""Integrate out all that can be, largest first, and leave the log density of the rest."""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial, wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np

from priorly.algebra.expression import Call, Expr, add, call, evaluate, walk
from priorly.algebra.printing import spell
from priorly.distributions.base import Distribution
from priorly.distributions.domain import REAL
from priorly.elimination.bounds import tighten
from priorly.elimination.conjugate.update import Update
from priorly.elimination.gaussian.squares import common_scale, linear_unknowns
from priorly.elimination.step import Declined, Piece, Predictor, Step
from priorly.errors import DataError, ImpossibleError, ImproperError
from priorly.model import accuracy
from priorly.model.built_laws import Mixed
from priorly.model.cells import NUMPY, Arithmetic, Values, in_blocks, keys_of
from priorly.model.conditions import check
from priorly.model.graph import Factor, Parameter, names_in
from priorly.model.laws import Condition
from priorly.model.sums import RowSum, total_of
from priorly.model.vector_laws import Dirichlet, MultivariateNormal, VectorLaw, Wishart
from priorly.numerics.arrays import Booleans, Floats, Value
from priorly.numerics.elementwise import quiet
from priorly.tables.rows import Rows

P = ParamSpec("P")
T = TypeVar("T")

_LOG_UNDERFLOW = -700
"""The logarithm of about the smallest double."""


class Collapsed:
    """The factors of one connected part of a model. Unknowns in `kept` are never integrated out."""

    def __init__(
        self, factors: Sequence[Factor], parameters: Mapping[str, Parameter], kept: Sequence[str] = ()
    ) -> None:
        self.source = factors, parameters
        self.bounds, self.factors = tighten(factors, parameters)
        self.parameters = {
            name: parameters[name]._replace(range=(float(lower.min()), float(upper.max())))
            for name, (lower, upper) in self.bounds.items()
        }
        self.steps: list[Step] = []
        self.obstacles: dict[str, str] = dict.fromkeys(kept, "it was kept for the method that follows")
        """For each unknown that stays, why."""
        for factor in self.factors:
            for name in names_in(restriction.margin for restriction in factor.restrictions):
                self.obstacles.setdefault(name, f"{factor.name} restricts it in a way that is no simple bound")
        self.pieces: Sequence[Piece] = [Piece(factor, factor.log_density) for factor in self.factors]
        self.staying = [name for factor in self.factors for name in factor.defines]
        self.fixed: Values = {}
        """The values at which some of the unknowns that stay are held."""
        self.likelihood: Callable[[Values], Floats] | None = None
        """What stands in for the marginals of the steps, if anything does."""
        self.memo: dict[Hashable, Any] = {}
        """What `remembered` functions have found. A copy starts without."""
        self._collapse()
        self.formulas = [Piece(piece.factor, self._steadied(piece)) for piece in self.pieces]
        self.sums = [RowSum(expr, factor.rows, self.parameters) for factor, expr in self.formulas]
        self.violations = [
            RowSum(
                add(*(call("<=" if r.strict else "<", r.margin, 0) for r in f.restrictions)), f.rows, self.parameters
            )
            for f in self.factors
            if f.restrictions
        ]
        cells = sum(step.cells for step in self.steps) + sum(row_sum.cells for row_sum in self.sums + self.violations)
        self.cells = max(cells, 1)
        """The work of the log density at one point."""
        nodes = (
            node for own in self.factors for x in own.law.expressions for node in walk(x) if isinstance(node, Call)
        )
        self.solving = max((node.operation.cost for node in nodes), default=0)
        """What solving differential equations adds to that, in operations."""

    @property
    def free(self) -> list[str]:
        """The unknowns that an engine has to integrate."""
        return [name for name in self.staying if name not in self.fixed]

    def __copy__(self) -> Collapsed:
        other = object.__new__(Collapsed)
        vars(other).update(vars(self), memo={})
        return other

    def at(self, fixed: Values) -> Collapsed:
        held = copy.copy(self)
        held.fixed = fixed
        return held

    def without(self, name: str) -> Collapsed:
        """The density without the terms that hold this unknown."""
        rest = self.keeping(lambda piece: not piece.holds([name]))
        rest.staying = [other for other in self.staying if other != name]
        return rest

    def keeping(self, wanted: Callable[[Piece], bool]) -> Collapsed:
        """The density with its steps, and only some of its other terms."""
        rest, kept = copy.copy(self), [at for at, piece in enumerate(self.formulas) if wanted(piece)]
        rest.formulas, rest.sums = [self.formulas[at] for at in kept], [self.sums[at] for at in kept]
        return rest

    def replaced_by(self, step: Step, counted: bool = True) -> Collapsed:
        """With a step in place of all that holds its unknowns, restrictions included. It may be left uncounted."""
        rest = copy.copy(self)
        rest.steps, rest.formulas = [*self.steps, *[step] * counted], list(step.left)
        rest.sums = [RowSum(expr, factor.rows, self.parameters) for factor, expr in step.left]
        rest.staying, rest.violations = [name for name in self.staying if name not in step.names], []
        rest.cells = 1 + sum(own.cells for own in rest.steps) + sum(own.cells for own in rest.sums)
        return rest

    def given_likelihood(self, likelihood: Callable[[Values], Floats], cells: int) -> Collapsed:
        """With a function in place of all but the priors of the unknowns that stay."""
        rest = self.keeping(lambda piece: not set(self.free).isdisjoint(piece.factor.defines))
        rest.likelihood, rest.cells = likelihood, cells
        return rest

    def with_rows(self, factor: Factor, rows: Rows) -> Collapsed:
        """The density with other rows for a factor, which no step may hold."""
        rest = self.keeping(lambda piece: piece.factor is not factor)
        pieces = [Piece(own._replace(rows=rows), expr) for own, expr in self.formulas if own is factor and rows.count]
        rest.formulas = [*rest.formulas, *pieces]
        rest.sums = [*rest.sums, *(RowSum(piece.expr, rows, self.parameters) for piece in pieces)]
        return rest

    def prior(self, name: str) -> Factor:
        return next(factor for factor in self.factors if name in factor.defines)

    def _collapse(self) -> None:
        priors = {name: factor for factor in self.factors for name in factor.defines}
        by_size = sorted(self.staying, key=lambda name: -self.parameters[name].size)
        grouped = [name for name in by_size if self.parameters[name].size > 1]
        matrices = [name for name in by_size if isinstance(priors[name].law, Wishart)]
        for name in matrices:
            self._attempt(name, priors[name])
        # The block comes before the other groups, so that a scale for each group can follow it.
        self._gaussian(by_size, only_with_groups=True)
        for name in grouped:
            self._attempt(name, priors[name])
        self._gaussian(by_size, only_with_groups=False)
        for name in by_size[::-1]:
            self._attempt(name, priors[name])

    def _is_free(self, name: str) -> bool:
        return name in self.staying and name not in self.obstacles

    def _attempt(self, name: str, prior: Factor) -> None:
        if self._is_free(name):
            try:
                self._accept(self._step(name, prior))
            except (Declined, DataError) as reason:  # A saved fit may lack the sums for a step that it never took.
                for part in [name] if isinstance(prior.law, MultivariateNormal) else prior.defines:
                    self.obstacles.setdefault(part, str(reason))

    def _step(self, name: str, prior: Factor) -> Step:
        if not all(map(self._is_free, prior.defines)):
            raise Declined(f"another part of {prior.name} stays")
        if isinstance(prior.law, Dirichlet):
            from priorly.elimination.conjugate.dirichlet import DirichletUpdate

            return DirichletUpdate(prior, self.pieces, self.parameters)
        if isinstance(prior.law, Wishart):
            from priorly.elimination.conjugate.wishart import WishartUpdate

            return WishartUpdate(prior, self.pieces, self.parameters)
        if self.parameters[name].discrete and self.parameters[name].plate is not None:
            from priorly.elimination.discrete.finite import FiniteSum

            return FiniteSum(name, self.pieces, self.parameters, self.bounds[name])
        update = Update(name, self.pieces, self.parameters, self.bounds[name])
        if not update.given:
            return update
        from priorly.elimination.conjugate.hierarchy import Hierarchy

        return Hierarchy.of(update)

    def _gaussian(self, names: Sequence[str], only_with_groups: bool) -> None:
        unbounded = [name for name in names if self._is_free(name) and self.parameters[name].range == (-np.inf, np.inf)]
        candidates = [name for name in unbounded if not self.parameters[name].discrete]
        if only_with_groups and all(self.parameters[name].size == 1 for name in candidates):
            return
        linear, squares, left = linear_unknowns(candidates, self.pieces, self.parameters)
        if not linear or (only_with_groups and self.parameters[linear[0]].size == 1):
            return
        from priorly.elimination.gaussian.block import GaussianBlock

        inputs = [name for name in (squares[0].inputs if squares else []) if self._is_free(name)]
        scales = {name: power for name in inputs if (power := common_scale(squares, name, self.parameters))}
        if len(linear) == 1 and all(len(square.slopes) == 1 and not square.inputs for square in squares):
            # One unknown that waits on no other has a kernel of its own.
            self._attempt(linear[0], self.prior(linear[0]))
            return
        try:
            block = GaussianBlock(linear, squares, left, self.parameters)
        except Declined as reason:
            self.obstacles |= dict.fromkeys(linear, str(reason))
            return
        for name, power in scales.items():
            try:
                if block.scale is None and (self.parameters[name].size == 1 or not len(block.design.problem.dense)):
                    block.absorb_scale(name, power, self.bounds[name])
            except Declined as reason:
                self.obstacles[name] = str(reason)
        self._accept(block)

    def _accept(self, step: Step) -> None:
        if taken := [name for name in step.given if name not in self.staying]:
            raise Declined(f"it depends on {taken[0]}, which is already integrated out")
        self.steps.append(step)
        self.pieces = step.left
        self.staying = [name for name in self.staying if name not in step.names]
        for name in step.given:
            self.obstacles.setdefault(
                name, f"integrating out {', '.join(step.names[:4])} leaves terms in it that are no kernel"
            )

    def _steadied(self, piece: Piece) -> Expr:
        factor = piece.factor
        steady = set(factor.unknowns) <= set(self.staying) and accuracy.prefers_steady(factor, bool(self.staying))
        expr = accuracy.steady_log_density(factor) if steady else piece.expr
        return expr + accuracy.unless_rounded(factor, self.staying)

    def log_density(self, values: Values, on: Arithmetic = NUMPY) -> Floats:
        """The log of prior × likelihood at each point, with the steps' unknowns integrated out."""
        if on.xp is not np:
            traced: Floats = self._log_density(values, on)
            return traced
        total = in_blocks(partial(self._log_density, on=on), values, self.cells)
        return np.where(self._underflown(values), -np.inf, total) if total.max() == np.inf else total

    @quiet
    def _log_density(self, values: Values, on: Arithmetic) -> Value:
        total = total_of(self.sums, values, on)[:, 0]
        if self.violations:
            total = on.xp.where(total_of(self.violations, values, on)[:, 0] == 0, total, -np.inf)
        for step in () if self.likelihood else self.steps:
            total = total + step.log_marginal(values, on if step.given else NUMPY)
        if self.likelihood:
            total = total + self.likelihood(values)
        # NaN, as where a step is infinite at an impossible point, becomes -inf.
        return on.xp.fmax(total, -np.inf)

    def leave_one_out(self, factor: Factor) -> Predictor | None:
        """If at most one step holds the factor's unknowns, and a row can be taken out of it."""
        steps = [step for step in self.steps if set(step.names) & set(factor.unknowns)]
        if len(steps) > 1 or names_in(factor.law.bounds()):  # A row may set a bound, which would go with it.
            return None
        return steps[0].leave_one_out(factor) if steps else lambda cells, at: cells.evaluate(factor.log_density, at)

    @quiet
    def _underflown(self, values: Values) -> Booleans:
        """The points so far out in a proper prior that an infinite density there comes from rounding."""
        far = np.zeros(1, dtype=bool)
        for name in (name for name in self.free if name in values and not self.parameters[name].discrete):
            if (prior := self.known_prior(name)) is not None:
                far = far | (np.minimum(prior.log_cdf(values[name]), prior.log_sf(values[name])) < _LOG_UNDERFLOW).any(
                    axis=1
                )
        return far

    def known_prior(self, name: str) -> Distribution | None:
        """The prior, if it is proper and depends on nothing."""
        law = self.prior(name).law
        plain = law.proper and not isinstance(law, VectorLaw) and not any(expr.symbols for expr in law.expressions)
        return law.realise(lambda expr: evaluate(expr, {})) if plain else None

    def refuse_infinite(self, log_densities: Floats) -> None:
        if (log_densities == np.inf).any():
            raise ImproperError(f"The posterior of {', '.join(self.parameters)} is improper. Give them proper priors.")

    def refuse_impossible(self, log_densities: Floats) -> None:
        self.refuse_infinite(log_densities)
        observed = [factor for factor in self.factors if factor.observed]
        if (log_densities == -np.inf).all():
            for factor in observed:
                for part in keys_of(factor.law.expressions):
                    check(Condition(part, REAL, "must be a finite number"), factor.rows, {}, factor.place, spell(part))
            raise ImpossibleError(
                f"Under this model the values of {', '.join(dict.fromkeys(f.name for f in observed))} are impossible, "
                "whatever the unknowns are. Look for a count where the rate is 0, or a prior that is too narrow.",
                observed[0].place,
            )

    def rounding(self, values: Values, of_constants: bool = True) -> float:
        """A bound on the rounding error of the log density at one point. Its constants matter only to weights."""
        of_constants |= any(isinstance(factor.law, Mixed) for factor in self.factors)
        by_factor = sum(accuracy.rounding(factor, bool(self.staying), of_constants) for factor in self.factors)
        return by_factor + sum(step.rounding(values) for step in self.steps)


def remembered(function: Callable[Concatenate[Collapsed, P], T]) -> Callable[Concatenate[Collapsed, P], T]:
    """For a proof or a search that several methods ask for. The other arguments must be hashable."""

    @wraps(function)
    def recalled(collapsed: Collapsed, /, *arguments: P.args, **named: P.kwargs) -> T:
        if (key := (function.__name__, *arguments, *named.items())) not in collapsed.memo:
            collapsed.memo[key] = function(collapsed, *arguments, **named)
        found: T = collapsed.memo[key]
        return found

    return recalled
