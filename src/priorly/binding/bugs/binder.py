"""The factors of a BUGS model, in order."""

import graphlib
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce

import numpy as np

from priorly.algebra.expression import INFINITY, ONE, ZERO, Expr, call, head
from priorly.algebra.ranges import EVERYTHING, range_of
from priorly.binding.bugs.censoring import Censoring, Limits, censored
from priorly.binding.bugs.frame import Frame, Plates
from priorly.binding.bugs.laws import Given, distribution_of, given_in, is_discrete, law_of, number
from priorly.binding.bugs.layout import Layout, Statement
from priorly.binding.bugs.nodes import Nodes, Unknowns, index_names
from priorly.binding.bugs.orders import ordered
from priorly.binding.bugs.reporting import Reporter
from priorly.binding.bugs.scans import Scans
from priorly.binding.bugs.terms import Terms, Turns, directed_cycle, too_deep
from priorly.binding.priors import declare_parameters
from priorly.binding.requirements import Requirements
from priorly.binding.roles import Header
from priorly.binding.scope import Scope
from priorly.distributions.domain import NON_NEGATIVE, PROBABILITY
from priorly.errors import DataError, ModelError, placed
from priorly.model.graph import Factor, Model, Parameter, Restriction, Unknown, ranges_in, unknowns_in
from priorly.model.laws import Improper, Law, PointMass, extreme
from priorly.model.likelihood import Likelihood
from priorly.model.linked import Series
from priorly.model.vector_laws import MatrixLaw, VectorLaw
from priorly.model.vectors import flatten
from priorly.notation.bugs.echo import echo
from priorly.notation.bugs.parser import Program, Relation
from priorly.numerics.arrays import Booleans, Floats
from priorly.tables.arrays import Arrays
from priorly.tables.data import Data
from priorly.tables.symbols import Level
from priorly.wording import listing

_TRICKS = ("zero", "one")


def bind_bugs(program: Program, arrays: Arrays) -> tuple[Model, Scope]:
    for relation in (own for own in program.relations if own.is_stochastic):
        distribution_of(relation)
        alike = [name for name in arrays.others if name.strip().casefold() == relation.name.casefold()]
        users = (own for own in program.relations if own.name != relation.name and relation.name in own.inputs)
        if alike and relation.name not in arrays.values and not any(users):
            raise DataError(
                f"The data give {alike[0]}, but not {relation.name}, which would be left unobserved. BUGS tells letter "
                "cases apart, so rename one.",
                relation.target.place,
            )
    try:
        counts = dict(_counts_of_rows(program, arrays))
        notes = [f"{name} is not in the data, so it is the table's {own:,.0f} rows." for name, own in counts.items()]
        return _Binder(Layout(program, arrays.values | counts), [*program.notes, *arrays.notes, *notes]).bind(
            program.relations
        )
    except RecursionError:
        raise too_deep() from None


def _counts_of_rows(program: Program, arrays: Arrays) -> Iterator[tuple[str, Floats]]:
    """A table cannot hold N. So if nothing else gives it, in `for (i in 1:N)` with a column x[i] it is its length."""
    given = {*arrays.values, *(own.name for own in program.relations)}
    for relation in program.relations if arrays.columns else ():
        nodes = [relation.target, relation.value]
        for node in nodes:
            nodes += node.children
        for counter, span in relation.loops:
            last = span.children[-1] if span.kind == "range" else span
            if last.kind == "name" and last.word not in {*given, *(own.counter.word for own in relation.loops)}:
                spelt = ([own.source for own in node.children] for node in nodes if node.kind == "index")
                columns = (name for name, *index in spelt if name in arrays.columns and index == [counter.word])
                yield from ((last.word, np.array(float(len(arrays.values[name])))) for name in columns)


class _Binder:
    def __init__(self, layout: Layout, notes: list[str]) -> None:
        self.layout, self.notes, self.plates, self.censoring = layout, notes, Plates(), Censoring(layout)
        self.unknowns = Unknowns(layout, self.censoring, self.plates)
        self.scans, self.scope = Scans(layout, self.unknowns.of_array), Scope(Data(None), Header(()))
        self.factors: list[Factor] = []
        self.frames: list[Frame] = []
        self._observed: set[str] = set()

    def terms(self, frame: Frame) -> Terms:
        return Terms(self.layout, self.unknowns.of_array, frame, self.scans)

    def bind(self, relations: Sequence[Relation]) -> tuple[Model, Scope]:
        self._priors()
        arrays = [self.layout.arrays[name] for name in self.layout.relations]
        for statement in (own for array in arrays for own in array.statements if own.relation.is_stochastic):
            with placed(statement.relation.place):
                self._observe(statement)
        if hidden := [name for name, order in self.unknowns.orders.items() if order.is_sorted]:
            self.notes.append(
                f"Only the sorted values of {listing(hidden)} are reported, since any order is as likely."
            )
            arrays = [array for array in arrays if array.name not in hidden]
        reporter, stochastic = Reporter(self.terms, self.plates), self.unknowns.of_array
        reported = {array.name: reporter.quantities(array, stochastic.get(array.name)) for array in arrays}
        if not self.factors:
            raise ModelError("The model gives nothing a distribution. Add a relation with ~, as in p ~ dbeta(1, 1).")
        for array in [own for own in self.layout.arrays.values() if own.name not in hidden]:
            reporter.declare(array, self.scope)
        for datum, values in (item for frame in self.frames for item in frame.values.items()):
            if isinstance(datum, Level):  # A new row names its groups by these.
                labels = np.array([own.split(",") for own in datum.plate.levels[:]], dtype=float).T
                for column, own in zip(datum.columns, labels, strict=True):
                    if column not in self.scope.data.typed:
                        self.scope.data.add(column, own[values.astype(np.intp)])
        names = sorted(reported, key=lambda name: (sum(own.size for own in reported[name]), name not in stochastic))
        quantities = tuple(own for name in names for own in reported[name])
        typed = frozenset(column for factor in self.factors for datum in factor.data for column in datum.columns)
        notes, parameters = tuple(dict.fromkeys(self.notes)), self.scope.parameters
        return Model(
            tuple(self.factors), parameters, quantities, tuple(map(echo, relations)), notes, (), typed, {}
        ), self.scope

    def _priors(self) -> None:
        """Their arguments tell which rests on which, and their laws are then read in that order."""
        frames = {nodes: Frame(len(nodes.cells), nodes.level) for nodes in self.unknowns.nodes}
        given = {nodes: [self._given(self.terms(frame), own) for own in nodes.turns] for nodes, frame in frames.items()}
        by_key = {key: nodes for nodes in frames for key in nodes.keys}
        needs = {nodes: dict.fromkeys(by_key[link.key] for link in frame.links) for nodes, frame in frames.items()}
        for block in _blocks(needs):
            if is_linked := len(block) > 1 or block[0] in needs[block[0]]:
                _refuse_cycles({nodes: frames[nodes] for nodes in block})
                for nodes in block:
                    discrete = any(is_discrete(own.statement.relation) for own in nodes.turns)
                    widest = Parameter(nodes.level.plate if nodes.level else None, EVERYTHING, discrete)
                    self.scope.parameters |= dict.fromkeys(nodes.keys, widest)
                for nodes in block:
                    self._prior(nodes, given[nodes], frames[nodes], True)
            found = [self._prior(nodes, given[nodes], frames[nodes], is_linked) for nodes in block]
            for nodes, (factor, required) in zip(block, found, strict=True):
                self._add(factor, required, frames[nodes])

    def _given(self, terms: Terms, turns: Turns) -> Given:
        """A censored node that is not observed lies within its bounds."""
        with placed(turns.statement.relation.place):
            given, limits = given_in(terms, turns), self.censoring.limits(turns.statement)
        name, ends = turns.statement.relation.name, []
        for side, own, sign, operation, old in zip(
            ("lower", "upper"), limits, (-1, 1), ("max", "min"), given[3:], strict=True
        ):
            end = terms.frame.known(f"{side} end of {name}", own[turns.rows], turns.active)
            ends.append(old if end == sign * INFINITY else extreme(operation, old or end, end))
        return given._replace(lower=ends[0], upper=ends[1])

    def _prior(
        self, nodes: Nodes, given: Sequence[Given], frame: Frame, is_linked: bool
    ) -> tuple[Factor, Requirements]:
        place = (nodes.turns[0].statement if nodes.turns else nodes.array.statements[0]).relation.place
        required, laws = Requirements(self.scope), []
        for turns, own in zip(nodes.turns, given, strict=True):
            with placed(turns.statement.relation.place):
                law, demands = law_of(own, self.scope, frame)
                _refuse_misfit(law, turns.statement)
            test = frame.known(f"relation of {nodes.name}", turns.active, np.ones(frame.count, dtype=bool))
            required.take(demands, test)
            laws.append((test, law))
        if nodes.order:
            law = ordered([own for _, own in laws], len({own[1:] for own in given}) == 1)
        elif not laws:
            law = Improper("the rest of its vector", ZERO)
            law.drawn = False
        else:
            law = Series(laws[0][1], laws[1:]) if is_linked or len(laws) > 1 else laws[0][1]
        with placed(place):
            declare_parameters(nodes.keys, laws[0][1] if len(laws) == 1 else law, nodes.level, frame.rows(), self.scope)
        return Factor(
            nodes.name, tuple(Unknown(key, nodes.level) for key in nodes.keys), law, frame.rows(), False, place
        ), required

    def _add(self, factor: Factor, required: Requirements, frame: Frame) -> None:
        for condition, node in dict(frame.conditions).items():
            required.add(condition, node)
        enforced, notes = required.enforce(factor._replace(rows=frame.rows()), support=True)
        self.factors.append(enforced._replace(restrictions=(*enforced.restrictions, *factor.restrictions)))
        self.frames.append(frame)
        self.notes += notes

    def _observe(self, statement: Statement) -> None:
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
            _refuse_misfit(law, statement)
            self._weigh(statement, law.log_density(*self._nodes(terms, turns)), terms.frame, required)
        if is_empty.any() and self.censoring.moves(statement):
            terms, turns = self._in_rows(statement, is_empty)
            (x,), (_, lower, upper) = (
                self._nodes(terms, turns),
                next(own for own in relation.bounds if own.letter != "T"),
            )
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
        _refuse_misfit(law, statement)
        if not law.proper or isinstance(law, MatrixLaw):
            raise ModelError(f"{relation.name} is in the data, but nothing can be observed under {given.node.callee}.")
        if isinstance(law, PointMass):
            self._weigh(statement, law.log_density(*targets), frame, required)
            return
        if is_censored:
            recorded, law = censored(law, relation.name, seen[:, 0], limits, frame)
            targets = [recorded]
        self._add(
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
        self._add(factor._replace(restrictions=walls), required, frame)

    def _title(self, statement: Statement) -> str:
        """The relation that observes most of an array bears its bare name."""
        array = self.layout.arrays[statement.relation.name]
        main = max((own for own in array.statements if own.relation.is_stochastic), key=lambda own: own.cells.size)
        if statement is main and array.name not in self._observed:
            self._observed.add(array.name)
            return array.name
        return self.unknowns.fresh("".join(statement.relation.target.source.split()) + "'" * (not array.shape))


def _walls(weight: Expr) -> Iterator[Restriction]:
    """Where a factor of it is a comparison, the density ends."""
    if head(weight) in ("*", "and"):
        yield from (wall for own in weight.args for wall in _walls(own))
    elif head(weight) in (">", ">=", "<", "<=") and unknowns_in([weight]):
        larger, smaller = weight.args if head(weight)[0] == ">" else weight.args[::-1]
        yield Restriction(larger - smaller, len(head(weight)) == 1)


def _refuse_misfit(law: Law, statement: Statement) -> None:
    size = law.order**2 if isinstance(law, MatrixLaw) else law.size if isinstance(law, VectorLaw) else 1
    if size != statement.cells.shape[1]:
        relation = statement.relation
        raise ModelError(
            f"{relation.target.source} has {statement.cells.shape[1]} entries, but {relation.value.source} has {size}.",
            relation.place,
        )


def _blocks(needs: Mapping[Nodes, Mapping[Nodes, None]]) -> list[list[Nodes]]:
    """Those that rest on each other together, each block after those that it needs."""
    blocks = {nodes: [nodes] for nodes in needs}
    while True:
        leader = {nodes: first for first, block in blocks.items() for nodes in block}
        graph = {
            first: [leader[n] for own in block for n in needs[own] if leader[n] is not first]
            for first, block in blocks.items()
        }
        try:
            return [blocks[first] for first in graphlib.TopologicalSorter(graph).static_order()]
        except graphlib.CycleError as error:
            first, *others, _ = error.args[1]
            blocks[first] += [nodes for own in others for nodes in blocks.pop(own)]


def _refuse_cycles(frames: Mapping[Nodes, Frame]) -> None:
    """Node by node. Where all look only back, in the order of their groups, there is none."""
    sizes = [frame.count for frame in frames.values()]
    starts = dict(zip(frames, np.cumsum([0, *sizes]).tolist(), strict=False))
    by_key = {key: starts[nodes] for nodes in frames for key in nodes.keys}
    children, parents = np.hstack(
        [
            [starts[nodes] + np.flatnonzero(link.active), by_key[link.key] + link.groups[link.active]]
            for nodes, frame in frames.items()
            for link in frame.links
            if link.key in by_key
        ]
    )
    if (parents < children).all():
        return
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(children)), (children, parents)), shape=(sum(sizes),) * 2)
    components = connected_components(graph, connection="strong")[1]
    for child in children[components[children] == components[parents]][:1].tolist():
        nodes = next(own for own in reversed(list(frames)) if starts[own] <= child)
        turns = next(own for own in nodes.turns if own.active[child - starts[nodes]])
        raise directed_cycle(nodes.array.label(nodes.cells[child - starts[nodes], 0]), turns.statement)
