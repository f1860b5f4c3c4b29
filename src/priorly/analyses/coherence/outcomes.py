"""The possible outcomes, and what an expression is worth in each."""

import itertools
import operator
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import cache, reduce

import numpy as np

from priorly.algebra.operations import COMPARISONS
from priorly.analyses.coherence.simplex import Exact, Mask, exact
from priorly.errors import ModelError
from priorly.notation.syntax import Node
from priorly.wording import listing, nearest

Values = Sequence[bool | Fraction | str]
EVENT: Values = (True, False)
_MOST_DIGITS, _MOST_POWER = 100, 1_000
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "^": operator.pow}
_LISTING = 'List the values first, as in colour = ["red", "black"], and compare as in colour == "red".'


class Outcomes:
    """Every combination of the values of the `variables`, less those that facts rule out."""

    def __init__(self, variables: Mapping[str, Values]) -> None:
        self.variables = variables
        self.rows = list(itertools.product(*variables.values()))
        self.named: dict[str, Exact] = {
            name: np.array([int(v) if isinstance(v, bool) else v for v in column], dtype=object)
            for name, column in zip(variables, zip(*self.rows, strict=True), strict=True)
        }

    def keep(self, possible: Mask) -> None:
        self.rows = list(itertools.compress(self.rows, possible))
        self.named = {name: values[possible] if values.size > 1 else values for name, values in self.named.items()}

    def describe(self, outcome: int) -> str:
        parts = [
            ("" if value else "not ") + name if isinstance(value, bool) else f"{name} = {value}"
            for name, value in zip(self.variables, self.rows[outcome], strict=True)
        ]
        return ", ".join(parts) or "always"

    def event(self, node: Node) -> Mask:
        values = self.evaluate(node)
        if not set(values) <= {0, 1}:
            raise ModelError(
                f"{node.source} is not an event, which is true or false. Compare it with ==, < or >.", node.place
            )
        return np.broadcast_to(values == 1, len(self.rows))

    def numbers(self, node: Node) -> Exact:
        values = self.evaluate(node)
        if isinstance(values[0], str):
            raise ModelError(f"{node.source} is text, where a number is needed. {_LISTING}", node.place)
        return values

    def constant(self, node: Node) -> Fraction:
        values = self.numbers(node)
        if len(set(values)) > 1:
            raise ModelError(
                f"{node.source} is not a number. For its price, write P({node.source}) or E({node.source}).", node.place
            )
        return Fraction(values[0])

    def evaluate(self, node: Node) -> Exact:
        """A value for each outcome, or one for all."""
        parts = node.children
        match node.kind:
            case "name" | "call" if node.callee in ("", "next"):
                name = f"next({', '.join(part.source for part in parts[1:])})" if node.callee else node.word
                if name not in self.named:
                    advice = nearest(name, self.named) or f" There are: {listing([*self.named]) or 'none'}."
                    raise ModelError(f"{name} is not among the events that were stated.{advice}", node.place)
                return self.named[name]
            case "number":
                digits, _, exponent = node.word.lower().partition("e")
                if len(digits) > _MOST_DIGITS or abs(float(exponent or 0)) > _MOST_DIGITS:
                    raise _too_long(node)
                return exact([_bounded(Fraction(node.word), node)])
            case "text":
                return exact([node.word])
            case "not":
                return exact(~self.event(parts[0]))
            case "both" | "either":
                return exact(reduce(operator.and_ if node.kind == "both" else operator.or_, map(self.event, parts)))
            case "call" if node.callee == "exclusive" and len(parts) > 2:
                return exact(np.sum([self.event(part) for part in parts[1:]], axis=0) <= 1)
            case "comparison" | "keyword":
                pairs = zip(node.words if node.kind == "comparison" else ["=="], parts, parts[1:], strict=False)
                return exact(reduce(operator.and_, (self._compare(*pair) for pair in pairs)))
            case "signed":
                return self.numbers(parts[0]) * (-1 if node.word == "-" else 1)
            case "sum" | "product" | "power":
                total = self.numbers(parts[0])
                for word, part in zip(node.words or "^", parts[1:], strict=True):
                    total = combine(total, word, self.numbers(part), node)
                return total
        raise ModelError(
            f"{node.source} cannot stand here. Events are made of names, and, or, not, comparisons and "
            "exclusive(a, b); a price reads P(a) = 0.6 or P(a | b) = 1/3.",
            node.place,
        )

    def _compare(self, word: str, left: Node, right: Node) -> Mask:
        for side, other in ((left, right), (right, left)):
            if side.kind in ("both", "either") and not side.source.startswith("("):
                raise ModelError("Beside and and or, compare with ==, or add brackets.", side.place)
            if side.kind == "text" and other.kind == "name":
                listed = [value for value in self.variables.get(other.word, ()) if isinstance(value, str)]
                if listed and side.word not in listed:
                    raise ModelError(f"{other.word} is one of {listing(listed)}; not {side.word}.", side.place)
        first, second = self.evaluate(left), self.evaluate(right)
        texts = isinstance(first[0], str) + isinstance(second[0], str)
        if texts == 1 or (texts and word not in ("==", "!=")):
            raise ModelError(f"Text compares only with text, by == or !=. {_LISTING}", right.place)
        return np.asarray(COMPARISONS[word](first, second), dtype=bool)


def combine(left: Exact, word: str, right: Exact, node: Node) -> Exact:
    """Exact arithmetic, within numbers of a bounded length. Many outcomes have the same operands."""

    @cache
    def result(a: Fraction, b: Fraction) -> Fraction:
        if word == "^" and (b.denominator != 1 or abs(b) > _MOST_POWER):
            raise ModelError(f"A power must be a whole number, of at most {_MOST_POWER:,}.", node.place)
        return _bounded(_ARITHMETIC[word](Fraction(a) if word in "/^" else a, b), node)

    try:
        return np.asarray(np.frompyfunc(result, 2, 1)(left, right))
    except ZeroDivisionError:
        raise ModelError(f"{node.source} divides by zero. Check its arithmetic.", node.place) from None


def _bounded(value: Fraction, node: Node) -> Fraction:
    if max(abs(value.numerator), value.denominator) > 10**_MOST_DIGITS:
        raise _too_long(node)
    return value


def _too_long(node: Node) -> ModelError:
    return ModelError(f"As a fraction, this needs more than {_MOST_DIGITS} digits. Round it.", node.place)
