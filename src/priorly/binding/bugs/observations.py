"""What a stochastic relation adds to the likelihood: by its values, by its bounds, or by a trick."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from priorly.algebra.expression import ONE, Expr, call, head
from priorly.algebra.ranges import range_of
from priorly.binding.bugs.censoring import Censoring, Limits, censored
from priorly.binding.bugs.frame import Frame
from priorly.binding.bugs.laws import Given, given_in, law_of, number, refuse_misfit
from priorly.binding.bugs.layout import Layout, Statement
from priorly.binding.bugs.nodes import Unknowns, index_names
from priorly.binding.bugs.terms import Terms, Turns
from priorly.binding.requirements import Requirements
from priorly.binding.scope import Scope
from priorly.distributions.domain import NON_NEGATIVE, PROBABILITY
from priorly.errors import ModelError
from priorly.model.graph import Factor, Restriction, ranges_in, unknowns_in
from priorly.model.laws import PointMass
from priorly.model.likelihood import Likelihood
from priorly.model.vector_laws import MatrixLaw
from priorly.model.vectors import flatten
from priorly.numerics.arrays import Booleans, Floats

_TRICKS = ("zero", "one")


@dataclass
class Observer:
    layout: Layout
    censoring: Censoring
    unknowns: Unknowns
    scope: Scope
    notes: list[str]
    terms: Callable[[Frame], Terms]
    add: Callable[[Factor, Requirements, Frame], None]
    _observed: set[str] = field(default_factory=set)

    def observe(self, statement: Statement) -> None:
        if statement in self.censoring.spent or statement.relation.name in self.unknowns.orders:
            return
        relation, array = statement.relation, self.layout.arrays[statement.relation.name]
        seen, limits = array.values[statement.cells], self.censoring.limits(statement)
        is_whole, is_empty = ~np.isnan(seen).any(axis=1), np.isnan(seen).all(axis=1)
        is_fixed = not any(np.isnan(statement.values(own).numbers).any() for own in relation.value.children[1:])
        is_fixed &= not any(
            np.isnan(statement.values(end).numbers).any()
            for letter, *ends in relation.bounds
            for end in ends
            if end and letter == "T"
        )
        if (rows := is_whole | ((limits.kinds > 0) & (not is_fixed))).any():
            self._observation(statement, rows, Limits(limits.lower[rows], limits.upper[rows]))
            if is_fixed and statement.count == len(array.statements) == 1:
                self.notes.append(f"{array.label(statement.cells[0, 0])} is in the data, so it is held at that value.")
        if (rows := ~is_whole & ~is_empty).any():
            terms, turns = self._in_rows(statement, rows)
            law, required = law_of(given_in(terms, turns), self.scope, terms.frame)
            refuse_misfit(law, statement)
            self._weigh(statement, law.log_density(*self._nodes(terms, turns)), terms.frame, required)
        if is_empty.any() and self.censoring.moves(statement):
            terms, turns = self._in_rows(statement, is_empty)
            (x,) = self._nodes(terms, turns)
            _, lower, upper = next(own for own in relation.bounds if own.letter != "T")
            tests = [call(sign, x, number(end, terms, turns)) for sign, end in ((">=", lower), ("<=", upper)) if end]
            self._weigh(statement, call("log", reduce(Expr.__mul__, tests)), terms.frame, Requirements(self.scope))

    def _in_rows(self, statement: Statement, rows: Booleans) -> tuple[Terms, Turns]:
        count = int(rows.sum())
        return self.terms(Frame(count)), Turns(statement, np.flatnonzero(rows), np.ones(count, dtype=bool))

    def _nodes(self, terms: Terms, turns: Turns) -> list[Expr]:
        array = self.layout.arrays[turns.statement.relation.name]
        names, cells = index_names(array, turns.statement), turns.statement.cells[turns.rows].T
        return [terms.cells(array, own, turns.active, f"{array.name}[,{at}]", names) for at, own in enumerate(cells, 1)]

    def _observation(self, statement: Statement, rows: Booleans, limits: Limits) -> None:
        (terms, turns), relation = self._in_rows(statement, rows), statement.relation
        frame, seen = terms.frame, self.layout.arrays[relation.name].values[statement.cells[rows]]
        titles = [f"{relation.name}[,{at + 1}]" for at in range(seen.shape[1])] if statement.shape else [relation.name]
        is_censored = limits.kinds.any()
        targets: list[Expr] = [] if is_censored else list(map(frame.column, titles, seen.T))
        given = given_in(terms, turns)
        if (log := self._trick(given, relation.name, seen, frame)) is not None:
            required, (argument,) = Requirements(self.scope), flatten(given.arguments[0])
            if not relation.name.lower().startswith(_TRICKS):  # It may be data, which BUGS would hold to the domain.
                domain = NON_NEGATIVE if given.name == "pois" else PROBABILITY
                required.within(argument, domain, f"the argument of {given.node.callee}", given.node)
            elif given.name == "bern":
                required.within(argument, NON_NEGATIVE, "the likelihood", given.node)
            self._weigh(statement, log, frame, required)
            return
        law, required = law_of(given, self.scope, frame)
        refuse_misfit(law, statement)
        if not law.proper or isinstance(law, MatrixLaw):
            raise ModelError(f"{relation.name} is in the data, but nothing can be observed under {given.node.callee}.")
        if isinstance(law, PointMass):
            self._weigh(statement, law.log_density(*targets), frame, required)
            return
        if is_censored:
            recorded, law = censored(law, relation.name, seen[:, 0], limits, frame)
            targets = [recorded]
        self.add(
            Factor(self._title(statement), tuple(targets), law, frame.rows(), True, relation.place), required, frame
        )

    def _trick(self, given: Given, name: str, seen: Floats, frame: Frame) -> Expr | None:
        """The log likelihood that Poisson zeros or Bernoulli ones stand for, if their argument is no rate or chance."""
        value, most = (0, np.inf) if given.name == "pois" else (1, 1)
        if given.name not in ("pois", "bern") or (seen != value).any() or given.lower or given.upper:
            return None
        (argument,) = flatten(given.arguments[0])
        lower, upper = range_of(argument, ranges_in(self.scope.parameters, frame.rows()))
        may_leave = argument.args and (lower < 0 or upper > most)
        is_trick = name.lower().startswith(_TRICKS[value]) or any(_walls(argument)) or may_leave
        return (call("log", argument) if value else -argument) if is_trick and unknowns_in([argument]) else None

    def _weigh(self, statement: Statement, log: Expr, frame: Frame, required: Requirements) -> None:
        """A term of the log density that is the distribution of no data."""
        walls = tuple(_walls(log.args[0])) if head(log) == "log" else ()
        factor = Factor(self._title(statement), (ONE,), Likelihood(log), frame.rows(), True, statement.relation.place)
        self.add(factor._replace(restrictions=walls), required, frame)

    def _title(self, statement: Statement) -> str:
        """The relation that observes most of an array bears its bare name."""
        array = self.layout.arrays[statement.relation.name]
        main = max((own for own in array.statements if own.relation.is_stochastic), key=lambda own: own.cells.size)
        if statement is main and array.name not in self._observed:
            self._observed.add(array.name)
            return array.name
        return self.unknowns.fresh(statement.relation.target.compact + "'" * (not array.shape))


def _walls(weight: Expr) -> Iterator[Restriction]:
    """Where a factor of it is a comparison, the density ends."""
    if head(weight) in ("*", "and"):
        yield from (wall for own in weight.args for wall in _walls(own))
    elif head(weight) in (">", ">=", "<", "<=") and unknowns_in([weight]):
        larger, smaller = weight.args if head(weight)[0] == ">" else weight.args[::-1]
        yield Restriction(larger - smaller, len(head(weight)) == 1)
