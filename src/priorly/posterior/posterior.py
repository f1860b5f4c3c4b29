"""A posterior: independent parts, each a weighted mixture of exact conditionals, and what follows from their priors."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import cached_property, partial, reduce
from itertools import combinations
from typing import NamedTuple

import numpy as np

from priorly.algebra.expression import Expr, Number, call, evaluate, head, substitute, walk
from priorly.algebra.separation import affine_form
from priorly.distributions.base import Distribution
from priorly.errors import ImproperError, MethodError
from priorly.inference.parts import collapse
from priorly.inference.planner import solve_part
from priorly.inference.points import METHODS, SAMPLERS, Part, Scale
from priorly.inference.work import work_per_point
from priorly.model.cells import CellValues, Values, take_points
from priorly.model.chain import Chain
from priorly.model.graph import Factor, Model, Quantity, Unknown, data_in, is_group_test, names_in, picked, unknowns_in
from priorly.model.laws import Law, PointMass
from priorly.model.process import Knots, Process
from priorly.model.rewrites import Aliases
from priorly.numerics.arrays import Booleans, Floats, Integers
from priorly.numerics.tape import distinct
from priorly.numerics.threads import sharing_the_cores
from priorly.posterior.marginal import Block, Estimate
from priorly.posterior.normalising import log_evidence_of, normalised
from priorly.progress import stage
from priorly.questions import work
from priorly.questions.new_draws import at_groups, expand_draws, expand_processes, expand_unseen
from priorly.questions.paths import FEW_STEPS, ancestry, as_one_variable, as_variables, last_steps, steps_in
from priorly.questions.query import Query
from priorly.questions.solution import KnownSolution, Solution
from priorly.tables.aggregates import Cells
from priorly.tables.rows import HeldRows, Rows
from priorly.tables.symbols import Datum
from priorly.wording import listing

_LINEAR_BUDGETS = 16
"""Enough for the deviations of 300 groups from their mean."""
_FULL_BUDGETS = 3
"""What all the quantities of a summary share. Together they may also cost as much as the fit did."""
_MOST_JOINT_DRAWS = 20_000
_MOST_DRAWN = 8_000
"""Groups in one block under a sampler, where each takes memory for every batch of the draws."""


class NoEvidence(NamedTuple):
    reason: str
    remedy: str

    def __str__(self) -> str:
        return self.reason


NOT_BRIDGED = NoEvidence(
    "the posterior is too far from Normal, in too many unknowns, for bridge sampling to settle it",
    "Give it fewer unknowns, or conjugate priors.",
)


class Posterior:
    """`unseen` are the priors of unknowns that no observation depends on. `aliases` undo the planner's rewrites."""

    def __init__(
        self, model: Model, parts: Sequence[Part], unseen: Sequence[Factor], aliases: Aliases, seed: int, is_prior: bool
    ) -> None:
        self.is_prior = is_prior
        self.model, self.parts, self.unseen, self.aliases, self.seed = model, parts, unseen, aliases, seed

    @property
    def method(self) -> str:
        return max((part.method for part in self.parts), key=METHODS.index, default=METHODS[0])

    @property
    def observations(self) -> list[Factor]:
        """The statements whose values it is conditioned on."""
        return [factor for factor in self.model.factors if factor.observed and factor.data and not self.is_prior]

    @property
    def diagnostics(self) -> dict[str, float]:
        """Of the samplers: the worst over the independent parts."""
        worst: dict[str, float] = {}
        for name, value in (item for part in self.parts for item in part.points.diagnostics.items()):
            worst[name] = (max if name in ("pareto_k", "r_hat", "divergences") else min)(value, worst.get(name, value))
        return worst

    @property
    def quantities(self) -> list[Quantity]:
        """What has a posterior, which fitted unknowns do not."""
        fitted = {name for part in self.parts for name, _, _ in part.estimates}
        return [quantity for quantity in self.model.quantities if quantity.name not in fitted]

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys([*self.model.notes, *(note for part in self.parts for note in part.notes)]))

    @cached_property
    def prior(self) -> Posterior:
        """Before the observations. What was `Estimated()` keeps its fitted value."""
        fitted = {name: PointMass(Number(value)) for part in self.parts for name, value, _ in part.estimates}
        factors = tuple(factor._replace(law=fitted.get(factor.name, factor.law)) for factor in self.model.factors)
        return solve(self.model._replace(factors=factors), prior=True, seed=self.seed)

    def shrinkage(self) -> dict[str, float]:
        """Under a fitted prior, the weight of that prior's mean in each group's."""
        shares: dict[str, Floats] = {}
        for part in (part for part in self.parts if part.estimates):
            for step in part.collapsed.steps:
                shares |= step.shrinkage(part.points.heaviest)
        return {
            label: share
            for quantity in self.quantities
            if quantity.level is not None and quantity.name in shares
            for apart in [_overridden(quantity)]
            for label, share in zip(quantity.labels(), shares[quantity.name].tolist(), strict=True)
            if math.isfinite(share) and label not in apart
        }

    @property
    def no_evidence(self) -> NoEvidence | None:
        """Why the evidence is undefined, if it is."""
        for factor in self.model.factors:
            if factor.law.estimated:
                reason = f"the prior was fitted to the same data ({factor.name} is Estimated)"
                return NoEvidence(reason, "Give every unknown a proper prior.")
            if factor.observed and not factor.law.has_evidence:
                return NoEvidence("the likelihood is known only up to a constant", "Give the distribution of the data.")
            if not factor.law.has_evidence:
                remedy = "Give every unknown a proper prior, or compare predictions with --loo."
                return NoEvidence(f"the prior of {factor.name} is improper", remedy)
        if any(math.isnan(part.log_evidence) for part in self.parts):
            return NOT_BRIDGED
        if self.model.incomplete and self.parts:
            return NoEvidence(f"{self.model.incomplete[0]} is known only by summaries", "Give all its values.")
        return None

    @property
    def log_evidence(self) -> Estimate | None:
        return None if self.no_evidence else self.log_integral

    @property
    def log_integral(self) -> Estimate:
        """Of prior times likelihood, with whatever constants improper priors and summaries have been given."""
        value, error = log_evidence_of(self.parts)
        return Estimate(value, error + sum(factor.law.error for factor in self.model.factors), self.method)

    def _restate(self, law: Law) -> Law:
        return reduce(
            lambda so_far, step: step.restate(so_far), (s for p in self.parts for s in p.collapsed.steps), law
        )

    def _expanded(self, quantity: Quantity, groups: Integers, for_tails: bool = False) -> tuple[Expr, Chain]:
        chain = Chain()
        expr = at_groups(quantity.expr, quantity.level, quantity.rows, groups, chain)
        expr = self._along_path(expand_draws(expr, self._restate, chain), chain, for_tails)
        return expand_unseen(expand_processes(expr, chain), self.unseen, chain), chain

    def _along_path(self, expr: Expr, chain: Chain, for_tails: bool) -> Expr:
        """With variables of the chain for the steps of a forecast."""
        if not (steps := ancestry(chain.inputs([expr]))):
            return expr
        from priorly.questions.normal_paths import as_joint_normal, linear_steps

        rewrite = partial(at_groups, level=None, rows=None, groups=picked(None), chain=chain)
        staying = {name for part in self.parts for name in part.collapsed.staying}

        def restate(law: Law) -> Law:
            return self._restate(law.map(rewrite))

        linear = linear_steps(steps, lambda own: set(names_in([substitute(own, self.aliases.resolve)])) <= staying)
        if len(others := [step for step in steps if step not in linear]) <= FEW_STEPS:
            expr = as_variables(expr, others, restate, chain)
            if not steps_in(chain.inputs([expr])):
                return expr
            if found := as_joint_normal(expr, linear, rewrite, chain):
                return found
        return last_steps(expr, restate, chain) if for_tails else as_one_variable(expr, rewrite, chain)

    def _query(self, quantity: Quantity, groups: Integers, for_tails: bool = False) -> Query:
        expr, chain = self._expanded(quantity, groups, for_tails)
        # An alias may hold a part of a vector, as the sd s[2] of a slope, whose constant index must become a Pick too.
        (expr,) = chain.substitute([expr], self.aliases.resolve)
        (expr,) = chain.rewrite([expr], lambda inputs: [at_groups(own, None, None, groups, chain) for own in inputs])
        if (query := Query(expr, chain, len(groups), self.parts)).simulated:
            query.for_tails = self._query(quantity, groups, for_tails=True)
        return query

    def solve(self, quantity: Quantity, groups: Integers | None = None, share: float = 1.0) -> Solution:
        """With a share of the budget, which grows with the work of the fit."""
        groups = picked(None) if groups is None else groups
        groups, kinds = (len(groups) > 1 and self._twins(quantity, groups)) or (groups, None)
        query = self._query(quantity, groups)
        fitting = sum(len(part.points) * work_per_point(part.collapsed) for part in query.parts) / work.UNIT
        budget = share * max(work.BUDGET, fitting / _FULL_BUDGETS)
        if any(part.method in SAMPLERS for part in query.parts):
            from priorly.questions.drawn_solution import DrawnSolution

            return DrawnSolution(query, self.seed, kinds, budget)
        return Solution(query, self.seed, kinds, budget)

    def _twins(self, quantity: Quantity, groups: Integers) -> tuple[Integers, Integers] | None:
        """One group for each set that has the same law, and the set of each group."""
        expr, rows = quantity.expr, quantity.rows
        level: Expr | None = quantity.level
        inputs: Sequence[Expr] = [expr]
        if isinstance(expr, Unknown) and expr.index == level:
            if not (prior := next((own for own in self.unseen if expr.name in own.defines), None)):
                steps = [step for part in self.parts for step in part.collapsed.steps if step.names == [expr.name]]
                return steps[0].twins() if steps and len(groups) == quantity.size else None
            inputs, level, rows = prior.law.expressions, unknowns_in(prior.targets)[0].index, prior.rows
        data, is_plain = data_in(inputs), all(isinstance(s, Unknown | Datum) for own in inputs for s in own.symbols)
        if (
            not is_plain
            or level is None
            or level in data
            or not isinstance(rows, HeldRows)
            or rows.count != quantity.size
        ):
            return None
        cells = Cells([rows.totals([level], datum)[groups] for datum in data] or [np.zeros(len(groups))], len(groups))
        return (groups[cells.first], cells.cell) if len(cells.first) < len(groups) else None

    def blocks(self, quantity: Quantity, most: int | None = None) -> list[Block]:
        """The quantity for all its groups, or the first `most`, in order: each run of groups that are alike at once."""
        chosen = np.arange(quantity.size)[:most]
        # Each group that is named is unlike all others, which need not be found out.
        named = sum(isinstance(unknown.index, Number) for unknown in unknowns_in([quantity.expr]))
        if self._is_dear(quantity, min(named, len(chosen))):
            return [self._together(quantity, chosen)]
        runs = [
            run
            for groups in self.alike(quantity, chosen)
            for whole in np.split(groups, np.flatnonzero(np.diff(groups) > 1) + 1)
            for run in np.array_split(whole, 1 + len(whole) // _MOST_DRAWN * (self.method in SAMPLERS))
        ]
        if self._is_dear(quantity, len(runs)):
            return [self._together(quantity, chosen)]
        share = min(_FULL_BUDGETS / max(len(self.model.quantities), 1), 1) / (
            quantity.size if len(runs) > 1 else len(runs[0])
        )
        return [self.block(quantity, run, share * len(run)) for run in sorted(runs, key=lambda run: int(run[0]))]

    def _is_dear(self, quantity: Quantity, blocks: int) -> bool:
        """Whether the algebra of so many blocks passes the budget, and joint draws can serve them all."""
        algebra = blocks * (work.QUERY + work.SYMBOL * len(quantity.expr.symbols))
        is_drawable = all(factor.law.proper for factor in self.unseen) and not isinstance(quantity.expr, Unknown)
        budget = _FULL_BUDGETS * work.FIRST_ATTEMPT * work.BUDGET
        if not (blocks > 1 and algebra > budget and is_drawable):
            return False
        # A linear form in Normals needs no integral, and so may spend on its algebra what that would take.
        unknowns = unknowns_in([quantity.expr])
        normal = all(self.model.parameters[name].range == (-np.inf, np.inf) for name in names_in(unknowns))
        is_linear = (
            normal and self.method not in SAMPLERS and affine_form(quantity.expr, unknowns, lambda _: None) is not None
        )
        return not is_linear or algebra > _LINEAR_BUDGETS * budget

    def _together(self, quantity: Quantity, groups: Integers) -> Block:
        """For groups that each rest on many others, as ranks do: by one contest, or else from the same joint draws."""
        from priorly.questions.simulated import Beyond, SimulatedSolution

        def labels() -> list[str]:
            return quantity.labels(len(groups))

        if exact := self._contest(quantity):
            return Block(labels, KnownSolution(exact[groups], self.method), len(groups))
        count = self.afforded_draws(quantity.size * (work.DRAW + work.ELEMENT * quantity.expr.size))
        values = self.draw(count, np.random.default_rng(self.seed), may_repeat=True)
        draws = evaluate_by_group(quantity.expr, quantity.level, quantity.rows, values)
        draws = np.broadcast_to(draws, (count, quantity.size))[:, groups].T
        # All the groups hold the same unknowns, so the heaviest tail of the first and the last stands for theirs.
        ends = np.hstack([Beyond.fields(self._query(quantity, groups[[at]])) for at in (0, -1)])
        beyond = Beyond.of(np.repeat(ends.max(axis=1, keepdims=True), len(groups), axis=1))
        return Block(labels, SimulatedSolution(draws.view, self.diagnostics.get("ess", np.inf), beyond), len(groups))

    def _contest(self, quantity: Quantity) -> Distribution | None:
        """By group, if the quantity says whether an unknown is the largest, or the least, of independent groups."""
        from priorly.questions.contest import SIDE_BY_SIDE, entrants, laws_of_winning

        expr = quantity.expr
        own = next((own for own in expr.args if isinstance(own, Unknown) and own.index == quantity.level), None)
        if own is None or head(expr) not in ("==", ">=", "<="):
            return None
        rivals: list[Expr] = [Unknown(own.name, Number(at)) for at in range(quantity.size)]
        found, sign = entrants(substitute(expr, {own: rivals[0]})) or ([], 0)
        if found != rivals or rivals[0] not in expr.symbols:
            return None
        side_by_side = call(SIDE_BY_SIDE, *rivals)
        if (query := self._query(Quantity("", side_by_side), picked(None))).parts:
            return None
        together, chain = query.represent({}, {})
        return laws_of_winning(together.args, sign, chain, query.tolerance)

    def block(self, quantity: Quantity, groups: Integers, share: float) -> Block:
        """For ascending groups that are alike."""

        def labels() -> list[str]:
            every = quantity.labels(int(groups[-1]) + 1)
            return every if len(every) == len(groups) else [every[at] for at in groups.tolist()]

        try:
            return Block(labels, self.solve(quantity, groups, share), len(groups))
        except ImproperError:
            return Block(labels, None, len(groups))

    def alike(self, quantity: Quantity, groups: Integers) -> list[Integers]:
        """Sets of groups that have one chain. In p[g] - p[A], the group in which the two indices meet is apart."""
        if len(groups) == 1:
            return [groups]
        for at in _overridden(quantity).values():
            if (own := groups == at).any():
                return [groups[own], *self.alike(quantity, groups[~own])]
        try:
            expr, chain = self._expanded(quantity, groups)
        except ImproperError:
            return [groups]
        named = unknowns_in([at_groups(quantity.expr, quantity.level, quantity.rows, groups, Chain())])
        unknowns = [u for u in [*named, *unknowns_in(chain.inputs([expr]))] if u.index is not None]
        parameters = self.model.parameters
        # Knots have one joint law, in which it is all the same whether two indices meet.
        unknowns = [u for u in unknowns if not isinstance(parameters[u.name].plate, Knots)]
        picks = list(dict.fromkeys((parameters[u.name].plate, u.index) for u in unknowns))
        indices = [picked(index) for _, index in picks]
        fixed = any(isinstance(u.index, Number) for u in unknowns_in([quantity.expr]))
        if not any(self.aliases.is_unrolled(unknown.name) for unknown in unknowns):
            has_one_plate = len({parameter.plate for parameter in parameters.values()} - {None}) == 1
            if has_one_plate or all(parameters[factor.defines[0]].plate is None for factor in self.unseen):
                pairs = combinations(zip((plate for plate, _ in picks), indices, strict=True), 2)
                return equal_columns([a == b for (one, a), (other, b) in pairs if one == other], groups)
            if len(picks) == len({plate for plate, _ in picks}) and not (fixed and len(picks) > 1):
                return [groups]
        # Unseen groups of several plates may meet in a common parent, so only equal indices are known to be alike.
        return equal_columns(indices, groups)

    def afforded_draws(self, each: float) -> int:
        """How many joint draws a summary may take, with this further work for each."""
        each += work.DRAW * sum(parameter.size for parameter in self.model.parameters.values())
        for part in (part for part in self.parts if len(part.points) > 1):
            each += part.points.work_of_a_draw / work.UNIT + sum(own.conditional_cells for own in part.collapsed.steps)
        return int(np.clip(work.FIRST_ATTEMPT * work.BUDGET / each, work.FEWEST_DRAWS, _MOST_JOINT_DRAWS))

    @sharing_the_cores()
    def draw(
        self, count: int, rng: np.random.Generator, in_order: bool = False, may_repeat: bool = False
    ) -> dict[str, Floats]:
        """Joint draws of every unknown, by draw and group. `in_order` keeps Markov chains one after another.

        Draws for a summary `may_repeat` their neighbours' points, which is quicker, and shows in the stated errors.
        """
        values: dict[str, Floats] = {}
        for part in self.parts:
            choose = part.points.in_order if in_order else part.points.resample if may_repeat else part.points.draw
            values |= (points := choose(count, rng))
            for step in part.collapsed.steps:
                size, block = part.collapsed.parameters[step.names[0]].size, max(2_000_000 // step.conditional_cells, 1)
                block = count if len(part.points) == 1 else block
                drawn = [
                    step.condition(take_points(points, slice(start, start + block))).draw(
                        (min(block, count - start), size), rng
                    )
                    for start in range(0, count, block)
                ]
                values |= {name: np.concatenate([some[name] for some in drawn]) for name in drawn[0]}
        values = self.aliases.restore(values)
        for factor in self.unseen:
            chain, size = Chain(), self.model.parameters[factor.defines[0]].size
            if not factor.law.proper:
                raise ImproperError(f"The prior of {factor.name} is improper, so nothing can be drawn from it.")
            level = unknowns_in(factor.targets)[0].index
            law = factor.law.map(lambda e: chain.constant(evaluate_by_group(e, level, factor.rows, values)))  # noqa: B023
            parts = chain.draw(law.represent(range(len(factor.targets)), chain), (count, size), rng)
            values |= dict(zip(factor.defines, parts, strict=True))
        return {name: np.broadcast_to(np.ascontiguousarray(own), (count, own.shape[1])) for name, own in values.items()}


def _overridden(quantity: Quantity) -> dict[str, int]:
    """The label and the position of each group that has a statement of its own."""
    tests = [test for test in walk(quantity.expr) if is_group_test(test) and test.args[0] == quantity.level]
    return {quantity.labels(at + 1)[at]: at for at in (int(evaluate(test.args[1], {})) for test in tests)}


def equal_columns(rows: Sequence[Booleans | Integers], names: Integers) -> list[Integers]:
    """The names of the columns, in sets of those that are equal."""
    if not rows:
        return [names]
    _, kinds = distinct([own.astype(np.intp) for own in rows])
    return np.split(names[np.argsort(kinds, kind="stable")], np.cumsum(np.bincount(kinds))[:-1])


def solve(
    model: Model, *, prior: bool = False, method: str | None = None, seed: int = 0, scale: Scale | None = None
) -> Posterior:
    """The posterior or, with `prior`, what the model says before any observation."""
    if method not in (None, *METHODS):
        raise MethodError(f"There is no method {method}. Choose one of {', '.join(METHODS)}.")
    unknowns = {name.partition("[")[0] for name in model.parameters}
    if isinstance(scale, Mapping) and (others := sorted(scale.keys() - unknowns)):
        raise MethodError(f"The scale names {listing(others)}, but the unknowns are {listing(sorted(unknowns))}.")
    with stage("solving the model"):
        plan = collapse(model := normalised(model), prior, method)
        parts = [solve_part(own, method, np.random.default_rng([seed, k]), scale) for k, own in enumerate(plan.parts)]
    posterior = Posterior(model, parts, plan.unseen, plan.aliases, seed, prior)
    if any(isinstance(factor.law, Process) for factor in model.factors):
        from priorly.posterior.approximations import with_errors_of_processes

        posterior.parts = with_errors_of_processes(parts, model, posterior.draw, seed)
    return posterior


def evaluate_by_group(expr: Expr, level: Expr | None, rows: Rows | None, values: Values) -> Floats:
    """An expression in the unknowns and in the data of each group, by draw and group."""
    keys = {datum: rows.totals([level], datum) for datum in data_in([expr])} if rows and level else {}
    return CellValues(keys).evaluate(expr, values)  # type: ignore[arg-type]
