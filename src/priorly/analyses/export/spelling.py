"""Expressions in a target's syntax, and the data that they refer to."""

import math
from typing import NamedTuple

import numpy as np

from priorly.algebra.expression import ONE, ZERO, Expr, Number, call, head, substitute
from priorly.algebra.operations import COMPARISONS, OPERATIONS, TESTS
from priorly.algebra.printing import Strength, spell
from priorly.analyses.export.language import Form, Language, Names, Whole
from priorly.errors import ModelError
from priorly.model.graph import Unknown, is_known
from priorly.numerics.arrays import Floats
from priorly.tables.rows import HeldRows
from priorly.tables.symbols import Datum, Level, Match, Missing, Plate

_TEST, _SUM, _PRODUCT, _POWER, _ATOM = Strength
_SIGNS = {"and": "&&", "or": "||"}
_LARGEST_INTEGER = 2**31 - 1


class Array(NamedTuple):
    """One variable of the data."""

    values: Floats
    whole: bool
    length: str
    """The variable that holds the number of its rows; empty if it has no rows."""


class Variable(NamedTuple):
    """Where the program keeps an unknown or a definition."""

    name: str
    part: str = ""

    def at(self, group: str = "") -> str:
        index = ",".join(filter(None, [group, self.part]))
        return f"{self.name}[{index}]" if index else self.name


class Symbols:
    """The variables of one program."""

    def __init__(self, language: Language) -> None:
        self.language, self.names = language, Names(language.reserved)
        self.counter = ""
        self.unknowns: dict[str, Variable] = {}
        self.definitions: dict[Expr, tuple[Variable, Level | None]] = {}
        self.data: dict[str, Array] = {}
        self._stored: dict[tuple[object, ...], str] = {}

    def store(self, title: str, array: Array, own: bool = False) -> str:
        """The name of these data. Equal data share one, unless they are to have their `own`."""
        key = title, array.values.tobytes(), array.whole, array.length, own and len(self.data) + 1
        if key not in self._stored:
            self._stored[key] = self.names.new(title)
            self.data[self._stored[key]] = array
        return self._stored[key]

    def count(self, over: Plate | int) -> str:
        title, size = ("N", over) if isinstance(over, int) else (f"N {' '.join(over.columns)}", len(over))
        return self.store(title, Array(np.array(float(size)), True, ""))


class Loop:
    """Statements that are repeated for some rows, or for the groups of a level."""

    def __init__(self, symbols: Symbols, rows: HeldRows, level: Level | None = None) -> None:
        self.symbols, self.rows, self.language = symbols, rows, symbols.language
        self.size = len(rows.positions)
        self.length = symbols.count(level.plate) if level else symbols.count(self.size) if self.size > 1 else ""
        self.counter = symbols.counter if self.length else ""
        self.lines: list[str] = []

    def text(self) -> list[str]:
        if not self.length or not self.lines:
            return self.lines
        return [f"for ({self.counter} in 1:{self.length}) {{", *(f"  {line}" for line in self.lines), "}"]

    def array(self, title: str, values: Floats, whole: bool = False, own: bool = False) -> str:
        """The name of new data, with a value or a vector in each row."""
        whole = whole and bool(np.abs(values).max() <= _LARGEST_INTEGER)
        return self.symbols.store(title, Array(np.array(values if self.length else values[0]), whole, self.length), own)

    def column(self, title: str, values: Floats, whole: bool = False) -> str:
        return Variable(self.array(title, values, whole)).at(self.counter)

    def known(self, expr: Expr, whole: bool = False, title: str = "") -> str:
        """An expression in the data alone, as data."""
        label = expr.label if isinstance(expr, Match) else "empty" if isinstance(expr, Missing) else None
        title = title or spell(expr, 20) + f" is {label}" * (label is not None)
        return self.column(title, self.rows.evaluate(expr), whole)

    def group(self, index: Expr | None) -> str:
        """An index from 0 as one from 1."""
        if index is None:
            return ""
        if isinstance(index, Number):
            return self(index + 1)
        positions = self.rows.evaluate(index)
        if self.length and np.array_equal(positions, np.arange(self.size)):
            return self.counter
        return self.column(spell(index), positions + 1, True)

    def __call__(self, expr: Expr) -> str:
        return self._spell(substitute(expr, self._settled))[0]

    def _settled(self, expr: Expr) -> Expr | None:
        """The value of a test that is the same in every row."""
        is_test = head(expr) in TESTS or isinstance(expr, Missing)
        if is_test and is_known(expr) and np.ptp(values := self.rows.evaluate(expr)) == 0:
            return Number(float(values[0]))
        return None

    def _within(self, expr: Expr, least: int) -> str:
        text, strength = self._spell(expr)
        return text if strength >= least else f"({text})"

    def _truth(self, expr: Expr, least: int = _SUM) -> str:
        return self._within(expr if head(expr) in TESTS else call("!=", expr, ZERO), least)

    def _spell(self, expr: Expr) -> tuple[str, int]:
        if isinstance(expr, Number):
            text = self.language.infinity if math.isinf(expr.value) else numeral(abs(expr.value))
            return (f"-{text}", _SUM) if expr.value < 0 else (text, _ATOM)
        if isinstance(expr, Unknown):
            return self.symbols.unknowns[expr.name].at(self.group(expr.index)), _ATOM
        if isinstance(expr, Level):
            return f"{self.group(expr)} - 1", _SUM
        if isinstance(expr, Form):
            return expr.template.format(*map(self, expr.args)), _ATOM
        if isinstance(expr, Whole):
            return self.whole(expr.args[0]), _ATOM
        if expr in self.symbols.definitions:
            variable, level = self.symbols.definitions[expr]
            return variable.at(self.group(level)), _ATOM
        if isinstance(expr, Datum) or (head(expr) not in OPERATIONS and is_known(expr)):
            return self.known(expr), _ATOM
        return self._operation(head(expr), expr.args)

    def whole(self, expr: Expr) -> str:
        return self.known(expr, True) if expr.symbols and is_known(expr) else self(expr)

    def _operation(self, name: str, args: tuple[Expr, ...]) -> tuple[str, int]:
        first, last = args[0], args[-1]
        match name:
            case "+":
                terms = [self._within(term, _SUM) for term in args]
                return terms[0] + "".join(f" - {t[1:]}" if t[0] == "-" else f" + {t}" for t in terms[1:]), _SUM
            case "neg":
                return f"-{self._within(first, _PRODUCT)}", _SUM
            case "weigh" if not isinstance(first, Number):
                return self._spell(call("where", call("==", first, ZERO), ZERO, first * last))
            case "*" | "weigh":
                return f"{self._within(first, _PRODUCT)} * {self._within(last, _POWER)}", _PRODUCT
            case "/":
                real = "" if _is_real(first) or _is_real(last) else "1.0 * "
                return f"{real}{self._within(first, _PRODUCT)} / {self._within(last, _POWER)}", _PRODUCT
            case "^":
                return f"{self._within(first, _ATOM)}^{self._within(last, _ATOM)}", _POWER
            case "not":
                return self.language.operations[name].format(self._truth(first)), _TEST
            case "and" if ONE in args:
                return self._truth(last if first == ONE else first, _TEST), _TEST
            case "and" | "or":
                return f"{self._truth(first)} {_SIGNS[name]} {self._truth(last)}", _TEST
            case _ if name in COMPARISONS:
                return f"{self._within(first, _SUM)} {name} {self._within(last, _SUM)}", _TEST
        if name not in self.language.operations:
            raise ModelError(f"{self.language.name} has no function for {name}.")
        template = self.language.operations[name]
        if name == "where":
            return template.format(self._truth(first, _TEST), *map(self, args[1:])), _ATOM
        return template.format(*(self.operand(arg, template.count("{0}")) for arg in args)), _ATOM

    def operand(self, expr: Expr, repeats: int) -> str:
        """An argument of a function, whose template holds it so many times."""
        return self._within(expr, _SUM)


def numeral(value: float) -> str:
    return f"{value:.0f}" if value.is_integer() and abs(value) <= _LARGEST_INTEGER else repr(value)


def _is_real(expr: Expr) -> bool:
    """Whether a language with types would surely not take it for an integer, and divide without remainder."""
    if isinstance(expr, Number):
        return not expr.value.is_integer()
    if head(expr) in ("+", "*", "weigh", "neg", "abs"):
        return any(map(_is_real, expr.args))
    return not isinstance(expr, Level) and head(expr) not in (*TESTS, "where")
