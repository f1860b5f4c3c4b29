"""The factors of a BUGS model, in order."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from priorly.algebra.expression import INFINITY, ZERO
from priorly.algebra.ranges import EVERYTHING
from priorly.binding.bugs.censoring import Censoring
from priorly.binding.bugs.frame import Frame, Plates
from priorly.binding.bugs.laws import Given, distribution_of, given_in, is_discrete, law_of, refuse_arrow, refuse_misfit
from priorly.binding.bugs.layout import Layout
from priorly.binding.bugs.nodes import Nodes, Unknowns
from priorly.binding.bugs.observations import Observer
from priorly.binding.bugs.reporting import Reporter
from priorly.binding.bugs.scans import Scans
from priorly.binding.bugs.terms import Terms, Turns, directed_cycle, too_deep
from priorly.binding.priors import declare_parameters
from priorly.binding.requirements import Requirements
from priorly.binding.roles import Header
from priorly.binding.scope import Scope
from priorly.binding.spelling.ordered import ordered
from priorly.errors import DataError, ModelError, PriorlyError, placed
from priorly.model.graph import Factor, Model, Parameter, Unknown
from priorly.model.laws import Improper, extreme
from priorly.model.linked import Series
from priorly.notation.bugs.echo import echo, spelt_law
from priorly.notation.bugs.parser import Program, Relation
from priorly.notation.dependence import components
from priorly.numerics.arrays import Floats
from priorly.tables.arrays import Arrays
from priorly.tables.data import Data
from priorly.tables.symbols import Level
from priorly.wording import listing


def bind_bugs(program: Program, arrays: Arrays) -> tuple[Model, Scope]:
    for relation in program.relations:
        if not relation.is_stochastic:
            refuse_arrow(relation)
            continue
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
        layout = Layout(program, arrays.values | counts, arrays.others)
        model, scope = _Binder(layout, [*program.notes, *arrays.notes, *notes]).bind(program.relations)
    except RecursionError:
        raise too_deep() from None
    return model._replace(notes=(*model.notes, *_left_out(model, layout, sorted(arrays.others)))), scope


def _left_out(model: Model, layout: Layout, unused: Sequence[str]) -> Iterator[str]:
    """BUGS passes in silence over data that a misspelt name, or too short a loop, keeps from being observed."""
    if unused and not any(factor.observed for factor in model.factors):
        yield f"Nothing is observed, so this is the prior. The model does not use {listing(unused)}."
    for array in layout.arrays.values():
        if len(array.shape) == 1 and any(own.relation.is_stochastic for own in array.statements):
            last = max(int(own.cells.max()) for own in array.statements)
            if not np.isnan(array.values[last + 1 :]).all():
                yield f"{array.name} has {len(array.values):,} values, but the relations end at {array.label(last)}."


def _counts_of_rows(program: Program, arrays: Arrays) -> Iterator[tuple[str, Floats]]:
    """A table cannot hold N. So if nothing else gives it, in `for (i in 1:N)` with a column x[i] it is its length."""
    given = {*arrays.values, *(own.name for own in program.relations)}
    for relation in program.relations if arrays.columns else ():
        nodes = [*relation.target.within(), *relation.value.within()]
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

    def terms(self, frame: Frame) -> Terms:
        return Terms(self.layout, self.unknowns.of_array, frame, self.scans)

    def bind(self, relations: Sequence[Relation]) -> tuple[Model, Scope]:
        self._priors()
        observer = Observer(self.layout, self.censoring, self.unknowns, self.scope, self.notes, self.terms, self._add)
        arrays = [self.layout.arrays[name] for name in self.layout.relations]
        for statement in (own for array in arrays for own in array.statements if own.relation.is_stochastic):
            with placed(statement.relation.place):
                observer.observe(statement)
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
                for column, own in zip(datum.columns, self.plates.indices[datum.plate].T, strict=True):
                    if column not in self.scope.data.typed:
                        self.scope.data.add(column, own[values.astype(np.intp)].astype(float))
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
        for block in components(needs):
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
                refuse_misfit(law, turns.statement)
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
        try:
            enforced, notes = required.enforce(factor._replace(rows=frame.rows()), support=True)
        except PriorlyError as error:  # The arguments may be in R's order, as in dbin(n, p).
            laws = (own.value for every in self.layout.relations.values() for own in every if own.is_stochastic)
            for law in (own for own in laws if error.place in [node.place for node in own.operands]):
                error.message += f" BUGS reads {law.source} as {spelt_law(law)}."
            raise
        self.factors.append(enforced._replace(restrictions=(*enforced.restrictions, *factor.restrictions)))
        self.frames.append(frame)
        self.notes += notes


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
    labels = connected_components(graph, connection="strong")[1]
    for child in children[labels[children] == labels[parents]][:1].tolist():
        nodes = next(own for own in reversed(list(frames)) if starts[own] <= child)
        turns = next(own for own in nodes.turns if own.active[child - starts[nodes]])
        raise directed_cycle(nodes.array.label(nodes.cells[child - starts[nodes], 0]), turns.statement)
