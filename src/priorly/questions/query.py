"""A random quantity, ready to be given its law at any points of the posterior."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial

import numpy as np

from priorly.algebra.calculus import NoDerivative, divisors, kinks
from priorly.algebra.expression import Call, Expr, Number, Symbol, head, walk
from priorly.algebra.operations import TESTS
from priorly.algebra.ranges import Range, range_of
from priorly.distributions.base import Distribution
from priorly.distributions.finite import Point
from priorly.elimination.step import Conditional, Step
from priorly.inference.points import Part, Points
from priorly.model.cells import Values, take_points
from priorly.model.chain import Chain, Simulated
from priorly.model.graph import Unknown, names_in, picked, unknowns_in
from priorly.numerics.arrays import Floats, Integers
from priorly.numerics.elementwise import floats, quiet
from priorly.questions import work
from priorly.questions.moments import Numerical
from priorly.questions.reduction import law_of, simplify
from priorly.questions.slicing import Cuts, Slicing, best_slicing, cuts_at
from priorly.questions.work import NoIntegral

_DRAWN_AT_ONCE = 4_000_000
_MANY = 32
"""Unknowns, or functions of them, beyond which algebra on each costs more than it could save."""
_STEPS_A_DRAW = 3
"""Steps of a path that cost as much as one variable, whose draws are also sorted."""


class _Drawn(Conditional):
    """One joint draw of all a step's unknowns at each point, which stand in a chain as constants."""

    def __init__(self, draws: Values) -> None:
        self.names, self._draws = list(draws), draws

    def parts(self, names: Sequence[str], groups: Integers, chain: Chain) -> list[Expr]:
        return [chain.constant(self._draws[name][:, groups]) for name in names]

    def represent(self, expressions: Sequence[Expr], chain: Chain) -> list[Expr]:
        own = (unknown for unknown in unknowns_in(expressions) if unknown.name in self._draws)
        chain.constants |= {unknown: self._draws[unknown.name][:, picked(unknown.index)] for unknown in own}
        return list(expressions)


class _Apart(Conditional):
    """A step's unknowns as if they were independent. By name, `laws` are by point and group."""

    def __init__(self, laws: Mapping[str, Distribution]) -> None:
        self.names, self._laws = list(laws), laws

    def parts(self, names: Sequence[str], groups: Integers, chain: Chain) -> list[Expr]:
        return [chain.variable(self._laws[name][:, groups]) for name in names]


class Query:
    """`expr` and the laws of `chain` hold only constants, variables, and unknowns of the parts."""

    def __init__(self, expr: Expr, chain: Chain, groups: int, parts: Sequence[Part]) -> None:
        self.expr, self.chain, self.groups = expr, chain, groups
        names = names_in(chain.inputs([expr]))
        self.steps = [step for part in parts for step in part.collapsed.steps if any(map(step.provides, names))]
        self.staying = [name for part in parts for name in part.collapsed.staying if name in names]
        self.given = [name for step in self.steps for name in step.given]
        self.touched = [
            p for p in parts if set(p.collapsed.staying) & set(names) or set(p.collapsed.steps) & set(self.steps)
        ]
        self.parts = [part for part in self.touched if set(part.collapsed.staying) & {*self.staying, *self.given}]
        """The parts whose points matter."""
        self.continuous = [name for part in self.parts for name in part.points.continuous if name in names]
        self._parameters = {name: p for part in self.touched for name, p in part.collapsed.parameters.items()}
        self.variables = len(chain.variables) + len([u for u in unknowns_in([expr]) if u.name not in self.staying])
        self.simulated = sum(law.steps for law in chain.variables.values() if isinstance(law, Simulated))
        """The steps of a path that can only be simulated."""
        self.variables += self.simulated // _STEPS_A_DRAW
        self.for_tails = self
        """One whose tails can be worked out, and are no heavier."""
        self.cells = sum(step.conditional_cells for step in self.steps) + groups * (3 + len(chain.inputs([expr])))
        nodes = {node for own in chain.inputs([expr]) for node in walk(own) if isinstance(node, Call)}
        self.arithmetic = groups * sum(node.operation.terms + node.operation.cost for node in nodes) * work.ELEMENT
        """What sums over rows and solvers add to each value of the quantity."""
        self.tolerance = 1e-8 if any(part.points.continuous for part in self.parts) else 1e-11

    def _random(self, expr: Expr) -> bool:
        """Whether a continuous variable within smooths the expression's dependence on the points."""
        drawn = any(not self.chain.variables[s].discrete for s in expr.symbols if s in self.chain.variables)
        collapsed = [name for name in names_in([expr]) if name not in self.staying]
        return drawn or any(name not in self._parameters or not self._parameters[name].discrete for name in collapsed)

    @cached_property
    def _switches(self) -> list[Expr]:
        """Expressions at whose zeros the mean at a point jumps, bends or has a pole."""
        found = []
        for expr in self.chain.inputs([self.expr]):
            for unknown in (unknown for unknown in unknowns_in([expr]) if unknown.name in self.continuous):
                poles = [d for d in divisors(expr, unknown) if math.prod(range_of(d, self._ranges)) < 0]
                found += [switch for switch in [*kinks(expr, unknown), *poles] if not self._random(switch)]
        return list(dict.fromkeys(found))

    def _ranges(self, expr: Expr) -> Range | None:
        own = isinstance(expr, Unknown) and expr.name in self._parameters
        return self._parameters[getattr(expr, "name", "")].range if own else None

    @cached_property
    def range(self) -> Range:
        return range_of(self.expr, lambda node: self._ranges(node) or self.chain.ranges(node))

    @property
    def is_event(self) -> bool:
        law = self.chain.variables.get(self.expr) if isinstance(self.expr, Symbol) else None
        return head(self.expr) in TESTS or bool(law and law.discrete and self.range == (0, 1))

    def rough_in(self, whole_law: bool) -> list[str]:
        """The continuous unknowns in which the mean, or else the cdf, is too rough for nodes to follow."""
        return [name for name in names_in(self._sharp(whole_law)) if name in self.continuous]

    def lumped(self, whole_law: bool) -> list[str]:
        """The long counts that need their own law, since nodes that stand for many values would not do."""
        names = [part.points.lumped for part in self.parts if part.points.lumped not in ("", *self.given)]
        return names if not self.variables and (whole_law or self.is_event or isinstance(self.expr, Unknown)) else []

    @property
    def numbers(self) -> list[float]:
        return [node.value for node in walk(self.expr) if isinstance(node, Number)]

    def _sharp(self, whole_law: bool) -> list[Expr]:
        return [*self._switches, *([self.expr] if whole_law and not self._random(self.expr) else [])]

    def slicing(self, whole_law: bool) -> Slicing:
        """Which rough unknown to give a law at each value of the others."""
        rough = self.rough_in(whole_law)
        return best_slicing(rough, self._sharp(whole_law), self._jumps, self.given, self._ranges)

    @property
    def _jumps(self) -> list[Expr]:
        """The switches, if the mean may jump at them and not only bend."""
        tested = any(head(node) in TESTS for expr in self.chain.inputs([self.expr]) for node in walk(expr))
        return self._switches if tested else []

    def cuts(self) -> Cuts | None:
        """The values at which the mean is rough, if they are all plain numbers."""
        return cuts_at(self._switches, self._ranges)

    def represent(
        self, values: Values, spread: Mapping[str, Distribution], condition: Callable[[Step], Conditional] | None = None
    ) -> tuple[Expr, Chain]:
        """The quantity in constants and variables. Unknowns in `spread` have a law at each point, not a value."""
        chain = self.chain.copy()
        replacements: dict[Expr, Expr] = {}
        for unknown in unknowns_in(chain.inputs([self.expr])):
            if unknown.name in spread:
                replacements[unknown] = chain.variable(spread[unknown.name])
            elif unknown.name in self.staying:
                replacements[unknown] = chain.constant(values[unknown.name][:, picked(unknown.index)])
        expressions = chain.substitute([self.expr], replacements)
        for step in self.steps:
            conditional = condition(step) if condition else step.condition(values)
            expressions = chain.rewrite(expressions, partial(conditional.represent, chain=chain))
        return expressions[0], chain

    def represent_tails(
        self, values: Values, spread: Mapping[str, Distribution], share: float | None = None
    ) -> tuple[Expr, Chain]:
        """As `represent`, for probing its growth. Where a joint law would be long, its marginals stand in for it.

        With a `share`, those are put at that quantile, from below and from above in turn.
        """

        def condition(step: Step) -> Conditional:
            conditional = step.condition(values)
            groups = {name: np.arange(self._parameters[name].size) for name in step.names}
            is_long = self.is_irreducible and step in self._drawn_whole
            laws = {name: law for name in groups if is_long and (law := conditional.marginal(name, groups[name]))}
            if len(laws) < len(groups):
                return conditional
            if share is None:
                return _Apart(laws)
            return _Drawn({name: laws[name].either_quantile(floats(share), groups[name] % 2 > 0) for name in laws})

        return self.represent(values, spread, condition)

    @cached_property
    def is_irreducible(self) -> bool:
        """Whether it holds many nonlinear functions of several unknowns, as max(p) does. Algebra merges only sums."""
        random = {own for own in self.expr.symbols if own not in self.chain.constants and own.name not in self.staying}
        nonlinear = (node for node in walk(self.expr) if head(node) not in ("", "+", "neg", "*", "/", "where"))
        return len(random) > 1 and sum(not random.isdisjoint(node.symbols) for node in nonlinear) > _MANY

    @quiet
    def law_at(self, points: Points, block: slice, spread: Mapping[str, Distribution] = {}) -> Distribution:
        """By point and group."""
        is_one_point = self.groups == 1 and all(len(part.points) == 1 for part in self.parts)
        if self.simulated or (self.is_irreducible and not (is_one_point and self.is_event)):
            raise NoIntegral
        shape = block.stop - block.start, self.groups
        if isinstance(self.expr, Unknown) and (law := self._law_of_unknown(self.expr, points, block, spread)):
            return law.broadcast(shape)
        expr, chain = simplify(*self.represent(points.take(block), spread, partial(points.condition, block=block)))
        if self.arithmetic > work.ROOT * self.groups and chain.ancestry([expr]):
            raise NoIntegral
        try:
            law = law_of(expr, chain, shape, self.tolerance)
        except NoDerivative:
            raise NoIntegral from None
        if law is None and is_one_point:
            from priorly.questions.contest import entrants, laws_of_winning

            winning = (found := entrants(expr)) and laws_of_winning(*found, chain, self.tolerance)
            law = winning[None, :1] if winning else None
        if law is None:
            raise NoIntegral
        if isinstance(self.expr, Unknown) and self.steps and isinstance(law, Numerical):
            from priorly.questions.integrals.integrated import Integrated

            known = points.condition(self.steps[0], block).closed_moments(self.expr.name)
            if known and isinstance(law, Integrated):
                law.adopt_moments(*(own[:, None] for own in known))
        return law

    @property
    def heaviest(self) -> Values:
        return {name: value for part in self.parts for name, value in part.points.heaviest.items()}

    @cached_property
    def typical(self) -> Distribution:
        """The law by group where the posterior is highest, from which the work at other points is estimated."""
        if len(self.parts) == 1:
            return self.law_at(self.parts[0].points.mode, slice(0, 1))
        return self.law_at(Points(self.heaviest, np.ones(1)), slice(0, 1))

    def work(self, densities: int, rough: Sequence[str]) -> float:
        """At one point: of so many densities or, if none, of the moments. A rough unknown is one more variable."""
        if rough:
            t = next((own for own in unknowns_in([self.expr]) if own.name == rough[-1]), Unknown(rough[-1]))
            has_formula = (densities > 0 or head(self.expr) in TESTS) and not self.variables
            each = work.integral(self.expr, t, self._ranges, densities > 0 and not self.variables, has_formula)
        elif not self.variables:
            each = work.DRAW
        else:
            each = (work.cost_of if densities else work.moment_cost_of)(self.typical)
        each *= 1 + self.arithmetic / self.groups / work.DRAW
        return self.cells + self.groups * (
            work.ALGEBRA * (self.variables > 1) * self.variables + max(densities, 1) * each
        )

    def work_of_a_draw(self) -> float:
        points = sum(part.points.work_of_a_draw for part in self.parts) / work.UNIT
        drawing = work.DRAW * self.groups * max(self.variables, 1)
        return points + self.arithmetic + self.cells * bool(self.parts) + drawing

    def _law_of_unknown(
        self, unknown: Unknown, points: Points, block: slice, spread: Mapping[str, Distribution]
    ) -> Distribution | None:
        """Most questions are about an unknown itself, which needs no algebra."""
        name, groups = unknown.name, picked(unknown.index)
        if name in self.staying and name not in spread:
            return Point(points.take(block)[name][:, groups])
        return spread.get(name) or points.condition(self.steps[0], block).marginal(name, groups)

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """By draw and group."""
        return self.draw_at(self.draw_points(count, rng), count, rng)

    def draw_points(self, count: int, rng: np.random.Generator) -> Values:
        return {name: own for part in self.parts for name, own in part.points.shared_resample(count, rng).items()}

    def draw_at(self, values: Values, count: int, rng: np.random.Generator) -> Floats:
        """One draw at each of some points."""
        from priorly.questions.integrals.stretching import is_crowded, stretched

        def condition(step: Step, at: Values, count: int) -> Conditional:
            conditional = step.condition(at)
            if step not in self._drawn_whole:
                return conditional
            own = {name: self._parameters[name] for name in step.names}
            bounded = (name for name in own if not own[name].discrete and np.isfinite(own[name].range).any())
            if any(is_crowded(conditional.marginal(name, np.arange(own[name].size))) for name in bounded):
                return conditional
            return _Drawn(conditional.draw((count, own[step.names[0]].size), rng))

        fixed = all(len(part.points) == 1 for part in self.parts) and not (
            self.simulated or self._drawn_whole or self.is_irreducible
        )
        once = stretched(*simplify(*self.represent(values, {}))) if fixed else None
        width = self.groups * (1 + len(once[1].variables)) if once else self.cells + len(self.chain.variables)
        # Each block reads the whole expression again, so a long one gets more memory.
        size, draws = max(_DRAWN_AT_ONCE // width, min(10 * _DRAWN_AT_ONCE // width, self.variables // 10), 1), []
        for start in range(0, count, size):
            at, own = take_points(values, slice(start, start + size)), min(size, count - start)
            expr, chain = once or stretched(*self.represent(at, {}, partial(condition, at=at, count=own)))
            draws += chain.draw([expr], (own, self.groups), rng)
        return np.concatenate(draws)

    @cached_property
    def _drawn_whole(self) -> list[Step]:
        """Those of which it takes all the groups, or a good part of many. One draw of them all is then quicker."""
        used, found = Counter(own.name for own in unknowns_in(self.chain.inputs([self.expr]))), list[Step]()
        for step in self.steps:
            count, size = sum(used[name] for name in step.names), self._parameters[step.names[0]].size
            is_much = count >= size > 2 or count > max(1 if self.is_irreducible else _MANY, size / 10)
            found += [step] * (is_much and set(filter(step.provides, used)) <= set(step.names))
        return found
