"""Expressions as a flat list of operations, for a loop that evaluates them at every step."""

from collections.abc import Callable, Sequence
from operator import attrgetter

from priorly.algebra.expression import Call, Expr, Number, Symbol, add, call, head, substitute, walk
from priorly.algebra.operations import Operation
from priorly.numerics.arrays import Value


def hoisted(expressions: Sequence[Expr], moving: Sequence[Expr]) -> tuple[list[Expr], dict[Expr, Symbol]]:
    """With a symbol for each largest part that is free of the `moving` ones, and so is computed before the loop."""
    parts: dict[Expr, Symbol] = {}

    def is_fixed(node: Expr) -> bool:
        return node.symbols.keys().isdisjoint(moving)

    def replace(node: Expr) -> Expr | None:
        if is_fixed(node):
            return parts.setdefault(node, Symbol("fixed", len(parts))) if node.symbols else node
        if head(node) == "+" and len(fixed := list(filter(is_fixed, node.args))) > 1:
            return add(*(substitute(own, replace) for own in [add(*fixed), *(a for a in node.args if a not in fixed)]))
        if head(node) == "neg" and head(node.args[0]) == "*" and is_fixed(factor := node.args[0].args[0]):
            return substitute(call("*", -factor, node.args[0].args[1]), replace)
        return None

    return [substitute(expr, replace) for expr in expressions], parts


class Program:
    """It takes a value for each of the `inputs`, which may be any subexpressions, and gives one for each expression."""

    def __init__(
        self,
        expressions: Sequence[Expr],
        inputs: Sequence[Expr],
        operation_of: Callable[[Call], Operation] = attrgetter("operation"),
    ) -> None:
        given = set(inputs)
        nodes = dict.fromkeys(own for expr in expressions for own in walk(expr, given.__contains__) if own not in given)
        numbers = [node for node in nodes if isinstance(node, Number)]
        calls = [node for node in nodes if isinstance(node, Call)]
        slot = {node: at for at, node in enumerate([*inputs, *numbers, *calls])}
        last_use = {arg: node for node in calls for arg in node.args} | dict.fromkeys(expressions)
        self._numbers, self._results = [node.value for node in numbers], [slot[expr] for expr in expressions]
        self._steps = [
            (operation_of(node), [slot[a] for a in node.args], [slot[a] for a in node.args if last_use[a] is node])
            for node in calls
        ]
        """With its arguments, and those that nothing later needs, whose memory is used again while in the cache."""

    def __len__(self) -> int:
        return len(self._steps)

    def __call__(
        self, inputs: Sequence[Value], function: Callable[[Operation], Callable[..., Value]] = attrgetter("compute")
    ) -> list[Value]:
        slots = [*inputs, *self._numbers]
        for operation, arguments, spent in self._steps:
            slots.append(function(operation)(*[slots[at] for at in arguments]))
            for at in spent:
                slots[at] = None
        return [slots[at] for at in self._results]
