"""The solution of differential equations at some time, as a function of the unknowns and the data that they name."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from priorly.algebra.calculus import kinks, landmarks, zeros
from priorly.algebra.expression import Call, Expr, Symbol, call, evaluate, head, substitute, walk
from priorly.algebra.operations import COMPARISONS
from priorly.algebra.ranges import range_of
from priorly.binding.declared import Declared
from priorly.errors import DataError, ModelError
from priorly.model.equations import FINE, TIME, State, System
from priorly.model.graph import data_in, is_known, ranges_in, unknowns_in
from priorly.notation import equations
from priorly.notation.dependence import reached
from priorly.notation.syntax import Node
from priorly.numerics.arrays import Floats
from priorly.tables.symbols import Column, Datum

MAX_STATES = 50
_AGREEMENT = 1e-6


def solution(scope: Declared, state: str, when: Node) -> Expr:
    rates = _coupled(scope, state)
    firsts = [scope.definitions[equations.start_of(own.name)].children for own in rates]
    initial, (start, *others) = ([scope.scalar(own[at]) for own in firsts] for at in (0, 1))
    for own, (_, node) in zip(others, firsts[1:], strict=True):
        if own != start:
            raise ModelError("Equations that are solved together need their first values at one time.", node.place)
    time = scope.scalar(when)
    expressions = [*rates.values(), *initial, start]
    given = list(dict.fromkeys(s for x in expressions for s in x.symbols if s != TIME and not isinstance(s, State)))
    _refuse_early(scope, state, time, start, when)
    if scope.has_rows:
        _refuse_forcing(scope, time, given)
    if (key := tuple(expressions)) not in scope.systems:
        named: dict[Expr, Expr] = {own: Symbol("argument", at) for at, own in enumerate(given)}
        plain, size = [substitute(own, named) for own in expressions], len(rates)
        arguments = [own for own in named.values() if isinstance(own, Symbol)]
        stops = _stops(plain[:size], list(rates))
        is_grouped = any(own.index and own.index.symbols for own in unknowns_in(given))
        scope.systems[key] = System(list(rates), plain[:size], plain[size:-1], plain[-1], stops, arguments, is_grouped)
    operation = scope.systems[key].operations[list(rates).index(State(state))]
    if all(map(is_known, [time, *given])):
        _vouch_for_known(scope, scope.systems[key], Call(operation, (time, *given)), f"{state}({when.source})")
    return call(operation, time, *given)


def _vouch_for_known(scope: Declared, system: System, value: Expr, subject: str) -> None:
    """What holds no unknown counts as data, whose error no fit measures."""
    symbols, found, usual = data_in([value]), [], system.tolerance
    cells: dict[Expr, Floats] = dict(zip(symbols, scope.data.rows(symbols).keys(symbols), strict=True))
    for tolerance in (10 * FINE, FINE):
        system.reset(tolerance)
        found.append(evaluate(value, cells))
    system.reset(usual)
    if not (np.abs(found[0] - found[1]) <= _AGREEMENT * np.abs(found[1]).max()).all():
        raise ModelError(
            f"{subject} cannot be computed: the solution blows up before then, takes too many steps, or is too "
            "sensitive, as that of a chaotic system is. Shorten the span of times."
        )


def _coupled(scope: Declared, state: str) -> dict[Symbol, Expr]:
    """The rates of the states that are linked to this one, as written."""
    names = [name[1:-3] for name in scope.definitions if name == equations.rate_of(name[1:-3])]
    if len(names) > MAX_STATES:
        raise ModelError(f"A model may have at most {MAX_STATES} differential equations.")
    running = scope.running_with({equations.TIME: TIME, **{name: State(name) for name in names}})
    rates: dict[Symbol, Expr] = {
        State(name): running.scalar(scope.definitions[equations.rate_of(name)]) for name in names
    }
    first: Symbol = State(state)
    linked = reached([first], lambda x: (y for y in rates if y in rates[x].symbols or x in rates[y].symbols))
    return {own: rate for own, rate in rates.items() if own in linked}


def _stops(rates: Sequence[Expr], states: Sequence[Symbol]) -> list[Expr]:
    """The times at which a rate may jump, bend or peak. Between them a step cannot miss a pulse."""
    for rate, state in zip(rates, states, strict=True):
        for test in (
            node for node in walk(rate) if head(node) in COMPARISONS and node.symbols.keys().isdisjoint(states)
        ):
            if any(zeros(own, TIME, lambda _: None) is None for own in kinks(test, TIME)):
                raise ModelError(
                    f"The times at which {equations.rate_of(state.name)} jumps cannot be found. Compare t itself, as "
                    "in where(2 < t < 3, a, 0)."
                )
    found = (root for rate in rates for root in landmarks(rate, TIME, lambda _: None))
    return list(dict.fromkeys(root for root in found if root.symbols.keys().isdisjoint(states)))


def _refuse_early(scope: Declared, state: str, time: Expr, start: Expr, when: Node) -> None:
    rows, subject = scope.data.rows(data_in([time, start])), f"{state}({when.source})"
    ranges = ranges_in(scope.parameters, rows)
    if is_known(time - start):
        if row := rows.first(call("<", time, start)):
            where = f" in row {row.number}" if row.number and time.symbols else ""
            raise (DataError if where else ModelError)(
                f"{subject} is asked for before its first value{where}. Start the equations earlier; or, if it is "
                f"constant until then, write {state}(max({when.source}, the first time))."
            )
    elif start not in time.args * (head(time) == "max") and range_of(time - start, ranges)[0] < 0:
        raise ModelError(
            f"{subject} may be asked for before its first value. If it is constant until then, write "
            f"{state}(max({when.source}, the first time))."
        )


def _refuse_forcing(scope: Declared, time: Expr, given: Sequence[Symbol]) -> None:
    """A row's data are held constant from the start, which is right for a dose and wrong for the weather."""
    for datum in data_in(given) if (clock := data_in([time])) else ():
        rows = scope.data.rows([*clock, datum])
        values, times, pairs = (len(rows.keys(keys)[0]) for keys in ([datum], clock, [*clock, datum]))
        if pairs == times and (values > times / 2 > 1 or _switches(rows.keys([*clock, datum])[-1], datum)):
            raise ModelError(
                f"{datum.name} changes with {clock[0].name}, but an equation can take only what is constant for a "
                "subject, such as a dose. Write it as a function of t, as in where(t < 10, a, b) or sin(t)."
            )


def _switches(values: Floats, datum: Datum) -> bool:
    """Whether a number keeps each of its values for one run of times, as a treatment that is switched on does."""
    runs = 1 + int(np.count_nonzero(np.diff(values)))
    return isinstance(datum, Column) and 1 < runs == len(np.unique(values))
