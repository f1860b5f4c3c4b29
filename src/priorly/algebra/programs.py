"""Expressions as a flat list of operations, for a loop that evaluates them at every step."""

import operator
from collections.abc import Sequence
from functools import reduce

from priorly.algebra.expression import Call, Expr, Number, Symbol, add, call, head, substitute, walk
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
    """It takes a value for each of the `inputs`, and gives one for each of the expressions."""

    def __init__(self, expressions: Sequence[Expr], inputs: Sequence[Expr]) -> None:
        nodes = list(dict.fromkeys(node for expr in expressions for node in walk(expr)))
        numbers = [node for node in nodes if isinstance(node, Number)]
        calls = [node for node in nodes if isinstance(node, Call)]
        slot = {node: at for at, node in enumerate([*inputs, *numbers, *calls])}
        self._numbers, self._results = [node.value for node in numbers], [slot[expr] for expr in expressions]
        self._steps = [(node.operation, [slot[arg] for arg in node.args]) for node in calls]

    def __len__(self) -> int:
        return len(self._steps)

    def __call__(self, inputs: Sequence[Value], under_jax: bool = False) -> list[Value]:
        slots = [*inputs, *self._numbers]
        for operation, arguments in self._steps:
            values = [slots[at] for at in arguments]
            if operation.name == "+":
                slots.append(reduce(operator.add, values))
            else:
                slots.append((operation.under_jax() if under_jax else operation.compute)(*values))
        return [slots[at] for at in self._results]
