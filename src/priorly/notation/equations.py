"""Differential equations, told from divisions and products by their left sides.

`du/dt = ...` and `u(0) = ...` become definitions of the names `du/dt` and `u(0)`. A rate, and a definition that
moves with it, is a node of the kind `running`, within which `u` and `t` are each a `state`. A first value is an
`initial`, of the value and the time. Elsewhere `u(t)` is a `solution`, of the time and the names that it rests on.
"""

from collections.abc import Sequence

from priorly.errors import NotationError
from priorly.notation.dependence import reached
from priorly.notation.syntax import Node, Statement

TIME = "t"


def rate_of(state: str) -> str:
    return f"d{state}/d{TIME}"


def start_of(state: str) -> str:
    return f"{state}(start)"


def _state(statement: Statement) -> str:
    """The one whose rate it gives, if it does."""
    target = statement.targets[0]
    if statement.relation != "=" or len(statement.targets) > 1 or (target.kind, target.words) != ("product", ("/",)):
        return ""
    upper, lower = (own.word if own.kind == "name" else "" for own in target.children)
    return upper[1:] if upper.startswith("d") and lower == f"d{TIME}" else ""


def with_equations(statements: list[Statement]) -> list[Statement]:
    rates = {state: own for own in statements if (state := _state(own))}
    if not rates:
        return statements
    defined = {t.word: s for s in statements if s.relation == "=" for t in s.targets if t.kind == "name"}
    uses = {name: {x.word for x in own.value.names()} for name, own in defined.items() if name not in (*rates, TIME)}
    users = {word: [name for name in uses if word in uses[name]] for word in (*uses, *rates, TIME)}
    behind = reached((x.word for own in rates.values() for x in own.value.names()), lambda name: uses.get(name, ()))
    moving = uses.keys() & behind & set(reached((*rates, TIME), users.__getitem__))
    started = {target.callee for own in statements if own.relation == "=" for target in own.targets}
    for state, own in rates.items():
        if state not in started:
            raise NotationError(f"{state} needs a first value, as in {state}(0) = 1.", own.place)

    def running(value: Node) -> Node:
        return Node("running", (), (_read(value, list(rates), True),), value.place)

    def read(statement: Statement) -> Statement:
        target, value, state = statement.targets[0], statement.value, _state(statement)
        if state:
            return statement._replace(targets=(_name(rate_of(state), target),), value=running(value))
        if statement.relation in ("=", "~") and any(own.callee in rates for own in statement.targets):
            if statement.random or len(statement.targets) > 1 or len(target.children) != 2:
                state = next(own.callee for own in statement.targets if own.callee in rates)
                raise NotationError(
                    f"Give a first value as in {state}(0) = {state}0, and a distribution to {state}0.", statement.place
                )
            first = Node("initial", (), (_read(value, list(rates), False), target.children[1]), value.place)
            return statement._replace(targets=(_name(start_of(target.callee), target),), value=first)
        is_helper = statement.relation == "=" and target.kind == "name" and target.word in moving
        return statement._replace(value=running(value) if is_helper else _read(value, list(rates), False))

    return list(map(read, statements))


def _name(word: str, at: Node) -> Node:
    return Node("name", (word,), (), at.place)


def _read(node: Node, states: Sequence[str], is_running: bool) -> Node:
    if is_running and node.kind == "name" and node.word in (*states, TIME):
        return node._replace(kind="state")
    if (state := node.callee) in states and len(node.children) == 2:
        if not is_running:
            needs = [_name(name(own), node) for own in states for name in (rate_of, start_of)]
            return Node("solution", (state,), (_read(node.children[1], states, False), *needs), node.place)
        if node.children[1].words != (TIME,):
            raise NotationError(f"A rate can take {state} only at the running time. Write {state}.", node.place)
        return Node("state", (state,), (), node.place)
    return node.rewritten(lambda child: _read(child, states, is_running))
