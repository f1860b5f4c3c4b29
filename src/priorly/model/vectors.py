"""Vectors and matrices, as nested tuples of expressions."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from priorly.algebra.expression import ZERO, Expr, add, call, head
from priorly.errors import ModelError

Nested: TypeAlias = "Expr | tuple[Nested, ...]"
"""A number, a vector or a matrix."""

MAX_VECTOR = 2_000


def apply(function: Callable[..., Expr], *operands: Nested) -> Nested:
    """Apply a function entry by entry. A number stands for every entry."""
    lengths = {len(operand) for operand in operands if isinstance(operand, tuple)}
    if not lengths:
        return function(*operands)
    if len(lengths) > 1:
        raise ModelError(f"Vectors of {' and '.join(map(str, sorted(lengths)))} entries cannot be combined.")
    return tuple(apply(function, *(o[i] if isinstance(o, tuple) else o for o in operands)) for i in range(min(lengths)))


def flatten(value: Nested) -> list[Expr]:
    return [value] if isinstance(value, Expr) else [entry for part in value for entry in flatten(part)]


def rank(value: Nested) -> int:
    return 0 if isinstance(value, Expr) else 1 + max(map(rank, value))


def part_names(value: Nested) -> list[str]:
    """The position of each entry, from 1, as in 2,1."""
    if isinstance(value, Expr):
        return [""]
    return [f"{k},{rest}".rstrip(",") for k, entry in enumerate(value, 1) for rest in part_names(entry)]


def fold(operation: str, values: Sequence[Expr]) -> Expr:
    """An associative operation on many values, as a shallow tree."""
    half = len(values) // 2
    return call(operation, fold(operation, values[:half]), fold(operation, values[half:])) if half else values[0]


def softmax(logits: Sequence[Expr]) -> tuple[Expr, ...]:
    total = fold("logaddexp", logits)
    return tuple(call("exp", logit - total) for logit in logits)


def logits_of(shares: Sequence[Expr]) -> list[Expr] | None:
    """Those of which these are the softmax, if they are spelt as it spells them."""
    if any(head(share) != "exp" for share in shares):
        return None
    logits = [add(*log.args[:-1]) if head(log := share.args[0]) == "+" else ZERO for share in shares]
    return logits if softmax(logits) == tuple(shares) else None


def choose(position: Expr, options: Sequence[Nested]) -> Nested:
    """The option at a position that varies, from 0, by halving."""

    def pick(start: int, *entries: Expr) -> Expr:
        half = len(entries) // 2
        if not half:
            return entries[0]
        below = call("<", position, start + half)
        return call("where", below, pick(start, *entries[:half]), pick(start + half, *entries[half:]))

    return apply(lambda *entries: pick(0, *entries), *options)
