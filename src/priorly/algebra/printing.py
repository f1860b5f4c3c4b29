"""Expressions as a reader would write them, in plain text or LaTeX."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from enum import IntEnum
from types import MappingProxyType

from priorly.algebra.expression import Expr, Number, Symbol, head
from priorly.algebra.operations import COMPARISONS


class Strength(IntEnum):
    """How tightly a piece of a formula holds together."""

    TEST, SUM, PRODUCT, POWER, ATOM = range(5)


_TEST, _SUM, _PRODUCT, _POWER, _ATOM = Strength


class Numeral(Symbol):
    """A number that arithmetic leaves alone, so that a formula can show its working."""

    __slots__ = ("value",)

    def __init__(self, value: float, *identity: Hashable) -> None:
        """Equal numerals are like terms, unless they are given something to tell them apart."""
        super().__init__(repr(value), *identity)
        self.value = value


class Aggregate(Symbol):
    """The n, sum, mean, min or max of `body` over some rows. With no `function`, it is its value in the one row."""

    __slots__ = ("body", "function", "owner", "positive", "value")

    def __init__(self, function: str, body: Expr, owner: Hashable, value: Expr | None = None) -> None:
        super().__init__(function, body, owner)
        self.function, self.body, self.owner, self.value = function, body, owner, value
        self.positive = function == "n"

    def of(self, body: Expr) -> "Aggregate":
        return Aggregate(self.function, body, self.owner)


class Style:
    """Plain text. A subclass changes how each construction is spelt."""

    times = " "
    after_quotient: int = _POWER
    """A quotient that is followed by a factor needs brackets, unless it is stacked."""
    renamed: Mapping[str, str] = MappingProxyType({"gammaln": "logΓ"})

    def __init__(self, name: Callable[[Symbol], str] = lambda symbol: symbol.name) -> None:
        self.name = name

    def word(self, text: str) -> str:
        return text

    def number(self, value: float) -> str:
        return f"{value + 0.0:.10g}".replace("inf", "∞")

    def brackets(self, text: str) -> str:
        return f"({text})"

    def function(self, name: str, arguments: Sequence[str]) -> str:
        return f"{name}({', '.join(arguments)})"

    def keyword(self, name: str, value: str) -> str:
        return f"{name}={value}"

    def vector(self, entries: Sequence[str]) -> str:
        return f"[{', '.join(entries)}]"

    def factor(self, expr: Expr) -> str:
        """In brackets if it is a sum."""
        return self.within(expr, _PRODUCT)

    def relation(self, sign: str) -> str:
        return sign

    def aggregate(self, aggregate: Aggregate) -> tuple[str, bool]:
        """Its text, and whether that is closed on the right."""
        return self.function(aggregate.function, [self(aggregate.body)]), True

    def quotient(self, upper: Expr, lower: Expr) -> str:
        return f"{self.within(upper, _PRODUCT)} / {self.within(lower, _POWER)}"

    def power(self, base: Expr, exponent: Expr) -> str:
        return f"{self.within(base, _ATOM)}^{self.within(exponent, _ATOM)}"

    def __call__(self, expr: Expr) -> str:
        return self._spell(expr)[0]

    def within(self, expr: Expr, least: int) -> str:
        text, strength = self._spell(expr)
        return text if strength >= least else self.brackets(text)

    def _spell(self, expr: Expr) -> tuple[str, int]:
        if isinstance(expr, Number | Numeral):
            text = self.number(expr.value)
            return text, _SUM if expr.value < 0 else _PRODUCT if "e" in text else _ATOM
        if isinstance(expr, Aggregate):
            if not expr.function:
                return self._spell(expr.body)
            text, closed = self.aggregate(expr)
            return text, _ATOM if closed else _PRODUCT
        if isinstance(expr, Symbol):
            return self.word(self.name(expr)), _ATOM
        name, first, last = head(expr), expr.args[0], expr.args[-1]
        match name:
            case "+":
                terms = [self.within(term, _SUM) for term in expr.args]
                return terms[0] + "".join(f" - {t[1:]}" if t[0] == "-" else f" + {t}" for t in terms[1:]), _SUM
            case "neg":
                return f"-{self.within(first, _PRODUCT)}", _SUM
            case "*" | "weigh":
                first, last = (last, first) if isinstance(last, Number) else (first, last)
                negative = isinstance(first, Number) and first.value < 0
                least = self.after_quotient if head(first) == "/" else _PRODUCT
                left = self(first) if negative else self.within(first, least)
                right = self.within(last, _PRODUCT)
                sign = self.relation("×") if right.lstrip("{")[0].isdigit() or isinstance(last, Numeral) else ""
                text = (
                    f"-{right}" if left == "-1" else f"{left} {sign} {right}" if sign else f"{left}{self.times}{right}"
                )
                return text, _SUM if negative else _PRODUCT
            case "/":
                return self.quotient(first, last), _PRODUCT
            case "^" | "square":
                return self.power(first, last if name == "^" else Number(2)), _POWER
            case "!":
                return f"{self.within(first, _ATOM)}!", _POWER
            case "not":
                return self.function("not", [self(first)]), _TEST
            case "log1p":
                return self.function("log", [self(1 + first)]), _ATOM
            case _ if name in (*COMPARISONS, "and", "or"):
                return f"{self.within(first, _SUM)} {self.relation(name)} {self.within(last, _SUM)}", _TEST
        return self.function(self.renamed.get(name, name), [self(arg) for arg in expr.args]), _ATOM


def spell(expr: Expr, most: int = 200) -> str:
    """Plain text for a message, or a stand-in if it would be long."""
    return Style()(expr) if expr.size <= most else "a long expression"
