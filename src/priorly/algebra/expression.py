"""Immutable expression trees, equal when their structure is."""

from __future__ import annotations

import math
import operator
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping
from fractions import Fraction
from functools import partial, reduce

import numpy as np

from priorly.algebra.operations import OPERATIONS, Operation
from priorly.errors import ModelError
from priorly.numerics.arrays import Value

MAX_SIZE = 1_000_000
MAX_DEPTH = 150
_LARGE = 200


class Expr:
    """An expression. Python's arithmetic operators build larger ones; `==` compares structure."""

    __slots__ = ("_hash", "_identity", "args", "depth", "size", "symbols")
    __array_ufunc__ = None

    def __init__(self, identity: Hashable, args: tuple[Expr, ...] = (), shared: bool = False) -> None:
        """An array is `shared` by all its entries, so that of its arguments only the largest counts in their size."""
        self._identity = (type(self), identity, args)
        self._hash = hash(self._identity)
        self.args = args
        size, depth = 1, 0
        self.symbols: dict[Symbol, None] = {}
        """The symbols within, in order of appearance, so that no result depends on hashing."""
        for arg in args:
            self.symbols |= arg.symbols
            size = max(size, 1 + arg.size) if shared else size + arg.size
            depth = arg.depth if arg.depth > depth else depth
        self.size: int = size
        self.depth: int = depth + 1
        if self.size > MAX_SIZE or self.depth > MAX_DEPTH:
            raise ModelError(
                f"With its definitions written out, an expression exceeds the limit of {MAX_SIZE:,} terms "
                f"or {MAX_DEPTH} levels of nesting. Simplify it, or compute part of it as a column of the table."
            )

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, Expr) and self._hash == other._hash and self._identity == other._identity
        )

    def __add__(self, other: Operand) -> Expr:
        return add(self, lift(other))

    def __radd__(self, other: Operand) -> Expr:
        return add(lift(other), self)

    def __sub__(self, other: Operand) -> Expr:
        return add(self, -lift(other))

    def __rsub__(self, other: Operand) -> Expr:
        return add(lift(other), -self)

    def __mul__(self, other: Operand) -> Expr:
        return call("*", self, other)

    def __rmul__(self, other: Operand) -> Expr:
        return call("*", other, self)

    def __truediv__(self, other: Operand) -> Expr:
        return call("/", self, other)

    def __rtruediv__(self, other: Operand) -> Expr:
        return call("/", other, self)

    def __pow__(self, other: Operand) -> Expr:
        return call("^", self, other)

    def __rpow__(self, other: Operand) -> Expr:
        return call("^", other, self)

    def __neg__(self) -> Expr:
        return call("neg", self)


Operand = Expr | float | Fraction
Replacements = Mapping[Expr, Expr] | Callable[[Expr], Expr | None]


class Number(Expr):
    """A constant. Its arithmetic is exact, so that (a - 1) + 1 keeps a tiny a."""

    __slots__ = ("_ratio", "value")

    def __init__(self, value: float | Fraction) -> None:
        try:
            self.value = float(value)
        except OverflowError:
            self.value = math.inf if value > 0 else -math.inf
        self._ratio: tuple[int, int] | None = None
        if math.isfinite(self.value):
            short = type(value) is Fraction and value.denominator.bit_length() < 4000
            self._ratio = (value if short else self.value).as_integer_ratio()
        super().__init__(self._ratio or repr(self.value))

    @property
    def exact(self) -> Fraction | None:
        return self._ratio and Fraction(*self._ratio)


class Symbol(Expr):
    """A leaf whose value comes from outside."""

    __slots__ = ("name",)
    known = False
    """Whether it stands for data."""

    def __init__(self, name: str, *identity: Hashable) -> None:
        super().__init__((name, *identity))
        self.name = name
        self.symbols = {self: None}


class Call(Expr):
    """An operation on arguments. Build it with `call`, which simplifies."""

    __slots__ = ("operation",)

    def __init__(self, operation: Operation, args: tuple[Expr, ...]) -> None:
        super().__init__(operation, args, shared=operation.work > 0)
        self.operation = operation


ZERO: Expr = Number(0)
ONE: Expr = Number(1)
INFINITY: Expr = Number(math.inf)


_SMALL: dict[Operand, Expr] = {value: Number(value) for value in (-1, -0.5, 0, 0.5, 1, 2)}


def lift(operand: Operand) -> Expr:
    return operand if isinstance(operand, Expr) else _SMALL.get(operand) or Number(operand)


def head(expr: Expr) -> str:
    """The name of the outermost operation; empty for a leaf."""
    return expr.operation.name if isinstance(expr, Call) else ""


def add(*terms: Expr) -> Expr:
    """A flat sum, evaluated from left to right, with neighbouring constants merged."""
    kept: list[Expr] = []
    for term in (*terms[0].args, *terms[1:]) if terms and head(terms[0]) == "+" else terms:
        if kept and isinstance(term, Number) and isinstance(kept[-1], Number):
            term = _fold(OPERATIONS["+"], (kept.pop(), term))
        if term != ZERO:
            kept.append(term)
    return Call(OPERATIONS["+"], tuple(kept)) if len(kept) > 1 else kept[0] if kept else ZERO


def product(*factors: Expr) -> Expr:
    return reduce(Expr.__mul__, factors, ONE)


def call(operation: str | Operation, *operands: Operand) -> Expr:
    operation = OPERATIONS[operation] if isinstance(operation, str) else operation
    args = tuple(map(lift, operands))
    if operation.name == "+":
        return add(*args)
    if operation.work:
        return Call(operation, args)
    if isinstance(args[0], Call) and args[0].operation.work and not args[0].symbols:
        return Number(float(evaluate(Call(operation, args), {})))
    for arg in args:
        if not isinstance(arg, Number):
            return _simplify(operation.name, args) or Call(operation, args)
    return _fold(operation, args)


def _is_short(number: Number) -> bool:
    """Whether it is a small multiple of a half, whose sums and products doubles hold exactly."""
    return abs(number.value) < 2**24 and number._ratio is not None and number._ratio[1] <= 2


def _fold(operation: Operation, args: tuple[Expr, ...]) -> Number:
    numbers = [arg for arg in args if isinstance(arg, Number)]
    if operation.rational and operation.name != "/" and all(_is_short(number) for number in numbers):
        return Number(operation.rational(*(number.value for number in numbers)) + 0.0)
    exact = [fraction for number in numbers if (fraction := number.exact) is not None] if operation.rational else []
    if operation.rational and len(exact) == len(args) and not (operation.name == "/" and exact[1] == 0):
        return Number(operation.rational(*exact))
    with np.errstate(all="ignore"):
        return Number(float(operation.compute(*(np.float64(number.value) for number in numbers))))


def _simplify(name: str, args: tuple[Expr, ...]) -> Expr | None:
    """Identities that drop neutral constants, or that keep a logarithm accurate."""
    first, last = args[0], args[-1]
    inner = head(first)
    if name in ("*", "weigh"):
        if ZERO in args:
            return ZERO
        if ONE in args:
            return last if first == ONE else first
    elif name in ("/", "^") and last == ONE:
        return first
    elif name == "^" and last == ZERO:
        return ONE
    elif (name, inner) == ("^", "sqrt") and last == Number(2):
        return first.args[0]
    elif name == "where" and isinstance(first, Number):
        return args[1] if first.value else args[2]
    elif (name, inner) in (("neg", "neg"), ("log", "exp"), ("logit", "logistic")):
        return first.args[0]
    elif name == "log" and inner == "logistic":
        return -call("softplus", -first.args[0])
    elif name == "log" and inner == "Phi":
        return call("log_Phi", first.args[0])
    elif name == "log1p" and inner == "neg" and head(first.args[0]) in ("logistic", "Phi"):
        return call("log", call(head(first.args[0]), -first.args[0].args[0]))
    return None


def substitute(expr: Expr, replacements: Replacements) -> Expr:
    """Replace subexpressions, outermost first. A function returns None for those it leaves."""
    replace = replacements.get if isinstance(replacements, Mapping) else replacements
    done: dict[Expr, Expr] = {}

    def visit(node: Expr) -> Expr:
        if node not in done:
            new = replace(node)
            if new is None and isinstance(node, Call):
                args = tuple(map(visit, node.args))
                # By identity, since a symbol may carry more than its equality looks at.
                new = node if all(map(operator.is_, args, node.args)) else call(node.operation, *args)
            done[node] = node if new is None else new
        return done[node]

    return visit(expr)


def walk(expr: Expr, is_leaf: Callable[[Expr], bool] = lambda _: False) -> Iterator[Expr]:
    """Each distinct subexpression, inner ones first."""
    seen: dict[Expr, None] = {}

    def visit(node: Expr) -> None:
        for arg in () if is_leaf(node) else node.args:
            if arg not in seen:
                visit(arg)
        seen[node] = None

    visit(expr)
    return iter(seen)


def evaluate(expr: Expr, values: Mapping[Expr, Value] | Callable[[Expr], Value], under_jax: bool = False) -> Value:
    """The value, broadcast as NumPy does. `values` may give None for any subexpression that is not a symbol."""
    look_up = values.get if isinstance(values, Mapping) else values
    done: dict[Expr, Value] = {}
    # A large expression keeps only the arrays that it uses twice.
    uses = Counter(arg for node in walk(expr) for arg in node.args) if expr.size > _LARGE else None

    def visit(node: Expr) -> Value:
        if isinstance(node, Number):
            return np.float64(node.value)
        if node not in done:
            value = look_up(node)
            if value is None:
                if not isinstance(node, Call):
                    raise KeyError(getattr(node, "name", node))
                args = map(visit, node.args)
                compute = node.operation.under_jax() if under_jax else node.operation.compute
                value = reduce(operator.add, args) if head(node) == "+" else compute(*args)
            if uses is not None and uses[node] < 2:
                return value
            done[node] = value
        return done[node]

    with np.errstate(all="ignore"):
        try:
            return visit(expr)
        finally:
            done.clear()  # `visit` refers to itself, so its arrays would otherwise wait for the cycle collector


class _Symbolic:
    """The namespace under which a family's formula builds an expression in place of a number."""

    log = staticmethod(partial(call, "log"))
    log1p = staticmethod(partial(call, "log1p"))
    exp = staticmethod(partial(call, "exp"))
    expm1 = staticmethod(partial(call, "expm1"))
    sqrt = staticmethod(partial(call, "sqrt"))
    abs = staticmethod(partial(call, "abs"))
    square = staticmethod(partial(call, "square"))
    gammaln = staticmethod(partial(call, "gammaln"))
    softplus = staticmethod(partial(call, "softplus"))
    log_ndtr = staticmethod(partial(call, "log_Phi"))

    @staticmethod
    def xlogy(a: Operand, b: Operand, /) -> Expr:
        return call("weigh", a, call("log", b))

    @staticmethod
    def xlog1py(a: Operand, b: Operand, /) -> Expr:
        return call("weigh", a, call("log1p", b))


SYMBOLIC = _Symbolic()
