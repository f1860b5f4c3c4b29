"""The meaning of names and expressions."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import partial, reduce
from itertools import accumulate, pairwise

import numpy as np

from priorly.algebra.expression import INFINITY, ZERO, Expr, Number, Symbol, add, call, walk
from priorly.algebra.operations import OPERATIONS
from priorly.binding.declared import Declared
from priorly.binding.indexing import at_group, in_other_row, indexed, label_position
from priorly.binding.outline import Outline
from priorly.binding.reductions import REDUCTIONS, down_the_rows, of_column, of_summaries, of_vector
from priorly.binding.roles import Header
from priorly.distributions.catalogue import find_family
from priorly.errors import ModelError, PriorlyError
from priorly.model.graph import is_known
from priorly.model.vectors import MAX_VECTOR, Nested, apply, choose, flatten, fold, rank, softmax
from priorly.notation.equations import rate_of
from priorly.notation.syntax import Node
from priorly.tables.data import Data
from priorly.tables.labels import Levels, to_labels
from priorly.tables.symbols import Column, Match
from priorly.wording import listing, nearest

FUNCTIONS = {**{name: 1 for name, operation in OPERATIONS.items() if operation.spoken}, "where": 3}
_ARGUMENTS = {**FUNCTIONS, **dict.fromkeys([*REDUCTIONS, "center", "cumsum", "softmax"], 1), "dot": 2}


class Scope(Declared):
    """A list means a column where a number is wanted (`scalar`), and a vector where one is (`vector`)."""

    def __init__(self, data: Data, header: Header, outline: Outline | None = None) -> None:
        super().__init__(data, header, outline)
        self._scalars: dict[str, Expr | PriorlyError] = {}
        self._vectors: dict[str, Nested] = {}

    def define(self, name: str, node: Node) -> None:
        try:
            self._scalars[name] = self._column(node, name) if node.kind in ("list", "text") else self.scalar(node)
        except PriorlyError as error:
            self._scalars[name] = error  # It may yet make sense as a vector.
        self.definitions[name] = node

    def is_number(self, name: str) -> bool:
        return isinstance(self._scalars.get(name), Number)

    def copied(self) -> Scope:
        """One in which names can be defined anew."""
        scope = copy.copy(self)
        scope.bindings, scope.definitions = dict(self.bindings), dict(self.definitions)
        scope._scalars, scope._vectors = dict(self._scalars), {}
        return scope

    def running_with(self, running: Mapping[str, Expr]) -> Scope:
        scope = self.copied()
        scope.running = running
        for name in (name for name in self.outline.running if name in self.definitions):
            scope.define(name, self.definitions[name])
        return scope

    def scalar(self, node: Node) -> Expr:
        value = self._bind(node, False)
        if not isinstance(value, Expr):
            raise ModelError(f"{node.source} has several parts, but one number is needed here. Pick one.", node.place)
        return value

    def vector(self, node: Node) -> Nested:
        return self._bind(node, True)

    def entries(self, node: Node) -> Nested:
        """As `vector`, but each item of a flat list is one number, so that it may hold a typed-in column."""
        listed = self.spelt_out(node)
        flat = listed.kind == "list" and all(child.kind != "list" for child in listed.children)
        return tuple(map(self.scalar, listed.children)) if flat else self.vector(node)

    def constant(self, node: Node) -> float:
        if node.kind == "number":
            return _number(node)
        value = self.scalar(node)
        if not isinstance(value, Number) or not math.isfinite(value.value):
            raise ModelError(f"{node.source} must be a plain, finite number.", node.place)
        return value.value

    def _entrywise(self, function: Callable[[Sequence[Expr]], Expr], operands: Sequence[Nested]) -> Nested:
        self._spend(len(operands) * (max(len(flatten(operand)) for operand in operands) - 1))
        return apply(lambda *values: function(values), *operands)

    def _bind(self, node: Node, vector: bool) -> Nested:
        self._depth += 1
        try:
            self._spend(0)
            value = self._dispatch(node, vector)
            self._spend(0 if node.kind in ("number", "list") else len(flatten(value)))
            return value
        except PriorlyError as error:  # As `placed` does, without its cost at every node.
            error.place = error.place or node.place
            raise
        finally:
            self._depth -= 1

    def _dispatch(self, node: Node, vector: bool) -> Nested:
        match node.kind:
            case "number":
                return Number(Fraction(repr(_number(node))))
            case "name":
                return self._name(node, vector)
            case "index":
                return self._index(node, vector)
            case "call":
                return self._call(node, vector)
            case "running":
                return self._bind(node.children[0], vector)
            case "state":
                return self.running.get(node.word) or self._name(node, vector)
            case "solution":
                return self._solution(node.word, node.children[0])
            case "list" | "tuple":
                return self._list(node) if vector else self._column(node, node.source)
            case "comparison":
                tests = [
                    self._compare(word, *pair) for word, pair in zip(node.words, pairwise(node.children), strict=True)
                ]
                return reduce(lambda a, b: call("and", a, b), tests)
            case "text":
                raise ModelError('A text can only be compared with a column, as in group == "A", or pick a group.')
            case "interaction" | "others":
                raise ModelError("A colon or a lone dot has a meaning only in a formula, as in y ~ a:b.")
            case "copies" | "tensor" | "keyword" | "given":
                sign = {"keyword": "A keyword", "given": "A condition with |"}.get(node.kind, "The sign ⊗")
                raise ModelError(
                    f"{sign} cannot stand here.{' Put it last, as in E(x | y > 0).' * (node.kind == 'given')}"
                )
        operands = [self.vector(child) if vector else self.scalar(child) for child in node.children]
        if node.kind != "signed":
            refuse_infinite(operands, node)
        return self._entrywise(partial(_operate, node), operands)

    def _name(self, node: Node, vector: bool) -> Nested:
        name = node.word
        if name in self.definitions:
            scalar = self._scalars[name]
            if vector and (isinstance(scalar, PriorlyError) or not isinstance(scalar, Number)):
                if name not in self._vectors:
                    self._vectors[name] = self.vector(self.definitions[name])
                return self._vectors[name]
            if isinstance(scalar, PriorlyError):
                raise scalar
            return scalar
        if name in self.bindings:
            value, level, copies = self.bindings[name]
            if level is not None and vector:
                if len(level.plate) > MAX_VECTOR:
                    raise ModelError(f"{name} has {len(level.plate):,} parts; a vector may have {MAX_VECTOR:,}.")
                return tuple(at_group(self, name, Number(at)) for at in range(len(level.plate)))
            if level is not None and not copies:
                label = level.plate.levels[0]
                example = level.name if self.has_rows else label if label.isalnum() else f'"{label}"'
                raise ModelError(f"There is one {name} for each {level.name}: write {name}[{example}].")
            return value
        if parts := self.declared_parts(name):
            return tuple(parts.values())
        if self.outline.declares(rate_of(name)) and (node.kind == "state" or not self.header.has(name)):
            raise ModelError(f"{name} changes with time. Outside its equations, give the time, as in {name}(t).")
        if column := self.header.find(name, node.place) or (name if name == "row" else None):
            return Column(column)
        if name in ("pi", "π", "Inf"):
            return Number(math.inf if name == "Inf" else math.pi)
        offer = self.header.offer(name, [*self.bindings, *self.definitions])
        raise ModelError(f"{name} has no distribution, value or column.{offer or ' Give it one, or give a table.'}")

    def _index(self, node: Node, vector: bool) -> Nested:
        return indexed(self, *node.children)

    def _solution(self, state: str, when: Node) -> Expr:
        from priorly.binding.equations import solution

        return solution(self, state, when)

    def _list(self, node: Node) -> Nested:
        entries = tuple(map(self.vector, node.children))
        if not entries:
            raise ModelError("This list has no values.")
        if rank(entries) > 3:
            raise ModelError("Lists go three deep at most, as in a list of matrices.")
        return entries

    def _column(self, node: Node, name: str) -> Expr:
        """A typed-in list of numbers or of labels, as a column of that name."""
        items = node.children if node.kind != "text" else (node,)
        given = [item for item in items if not _is_missing(item)]
        if not given:
            raise ModelError("This list has no values.", node.place)
        if all(item.kind == "text" for item in given):
            self.data.add(name, None, to_labels([item.word if item.kind == "text" else None for item in items]))
            return Column(name)
        named = [item for item in given if item.kind != "number"]
        if any(item.kind in ("list", "tuple") or not isinstance(self.scalar(item), Number) for item in named):
            raise ModelError("A vector or a matrix cannot stand here. Pick one part, as in x[1].", node.place)
        numbers = [math.nan if _is_missing(item) else self.constant(item) for item in items]
        self.data.add(name, np.array(numbers))
        return Column(name)

    def _compare(self, operator: str, left: Node, right: Node) -> Expr:
        if left.kind == "text":
            left, right = right, left
        if right.kind != "text":
            a, b = self.scalar(left), self.scalar(right)
            ours, theirs = (self.value_labels.get(x.name) if isinstance(x, Symbol) else None for x in (a, b))
            if not ours or not theirs or list(ours) == list(theirs):
                return call(operator, a, b)
            if operator not in ("==", "!="):
                raise ModelError("These have different labels, or another order, so only == and != can compare them.")
            places = map(Levels(list(theirs), self.data.case).find, ours)
            return call(operator, flatten(choose(a - 1, [Number(place + 1) for place in places]))[0], b)
        if operator not in ("==", "!="):
            raise ModelError("A text can be compared only with == or !=.")
        match = self._match(left, right)
        return match if operator == "==" else call("not", match)

    def _match(self, node: Node, text: Node) -> Expr:
        if node.kind == "index" and self.label_column(base := node.children[0]) not in (None, "row"):
            return in_other_row(self, base, self._match(base, text), node.children[1:]) or self._match_unknown(
                node, text
            )
        column = self.label_column(node)
        if column is None or column == "row":
            return self._match_unknown(node, text)
        label_position(text, self.data.labels((column,)).levels, column)
        return Match(column, text.word)

    def _match_unknown(self, node: Node, text: Node) -> Expr:
        value = self.scalar(node)
        symbol = next(iter(value.symbols), None)
        labels = self.value_labels.get(symbol.name) if symbol else None
        if not symbol or not labels or value not in (symbol, choose(symbol - 1, list(labels.values()))):
            raise ModelError(
                f"{node.source} is neither a column of labels nor a Categorical with labels=, "
                "so it cannot be compared with a text."
            )
        return call("==", symbol, 1 + label_position(text, Levels(list(labels), self.data.case), node.source))

    def _call(self, node: Node, vector: bool) -> Nested:
        name, arguments = node.callee, node.children[1:]
        bind = self.vector if vector else self.scalar
        if name in ("min", "max") and len(arguments) > 1:
            return self._entrywise(partial(fold, name), list(map(bind, arguments)))
        if rate_of(name) in self.definitions:
            if len(arguments) != 1:
                raise ModelError(f"{name} takes one time, as in {name}(2.5).")
            return self._solution(name, arguments[0])
        if name not in _ARGUMENTS:
            if find_family(name):
                raise ModelError(f"{name} is a distribution, not a value. Give it to a name, as in x ~ {name}(...).")
            hint = " Ask mode(x), for one unknown at a time." if name == "MAP" else nearest(name, _ARGUMENTS)
            offer = f"{hint} There are {listing([*_ARGUMENTS], 30)}."
            raise ModelError(f"There is no function {name}.{offer}")
        if len(arguments) != (count := _ARGUMENTS[name]):
            raise ModelError(f"{name} takes {count} argument{'s' * (count > 1)}, not {len(arguments)}.")
        if name in FUNCTIONS:
            return apply(lambda *values: call(name, *values), *map(bind, arguments))
        if name == "dot":
            a, b = map(self.vector, arguments)
            if isinstance(a, Expr) or isinstance(b, Expr):
                raise ModelError("dot takes two vectors, as in dot(b, x1..x3) with b ~ Normal(0, 1)^3.")
            return apply(add, *apply(Expr.__mul__, a, b))  # type: ignore[misc]
        if name == "softmax":
            if rank(logits := self.entries(arguments[0])) != 1:
                raise ModelError("softmax takes one vector, as in softmax([0, a, b]).")
            self._spend(len(flatten(logits)) ** 2)
            return softmax(flatten(logits))
        if name == "cumsum":
            return self._running_sums(node, vector)
        if name == "center":
            return apply(lambda column: column - of_column("mean", column, self.data), bind(arguments[0]))
        return self._reduce(name, arguments[0])

    def _running_sums(self, node: Node, vector: bool) -> Nested:
        """Along a vector, or down the rows."""
        value = (self.vector if vector else self.scalar)(node.children[1])
        if isinstance(value, Expr):
            return down_the_rows(value, node.source, self.data)
        if rank(value) != 1:
            raise ModelError("cumsum takes a column or one vector.")
        self._spend(len(value) ** 2 // 2)
        return tuple(accumulate(flatten(value), add))

    def _reduce(self, name: str, argument: Node) -> Expr:
        if argument.kind == "name" and argument.word in self.summaries:
            return of_summaries(name, self.summaries[argument.word], argument.word)
        try:
            column = self.scalar(argument)
        except PriorlyError:
            column = None
        if column is not None and is_known(column):
            return of_column(name, column, self.data)
        vector = self.vector(argument)
        if isinstance(vector, Expr):
            raise ModelError(f"{name} needs a column of data, or a vector.")
        return of_vector(name, flatten(vector))


def _operate(node: Node, values: Sequence[Expr]) -> Expr:
    match node.kind:
        case "sum":
            return add(values[0], *(v if sign == "+" else -v for sign, v in zip(node.words, values[1:], strict=True)))
        case "product":
            return reduce(lambda a, b: call(b[0], a, b[1]), zip(node.words, values[1:], strict=True), values[0])
        case "signed":
            return ZERO - values[0] if node.word == "-" else values[0]
        case "power":
            return values[0] ** values[1]
        case "not":
            return call("not", values[0])
    return fold("and" if node.kind == "both" else "or", values)


def refuse_infinite(values: Sequence[Nested], node: Node) -> None:
    infinite = any(own in (INFINITY, -INFINITY) for value in values for own in flatten(value))
    if infinite and any(name.word == "Inf" for name in node.names()):
        raise ModelError(
            "Inf can only be a bound, as in upper=Inf, or be compared with. Give a finite number.", node.place
        )


def refuse_undefined(values: Sequence[Expr], node: Node) -> None:
    """For a whole quantity, since a part may be undefined in a case that `where` leaves out."""
    if any(isinstance(own, Number) and math.isnan(own.value) for value in values for own in walk(value)):
        raise ModelError(f"{node.source} holds a number that is undefined, as log(-1) and 0 / 0 are.", node.place)


def _number(node: Node) -> float:
    if math.isinf(value := float(node.word)):
        raise ModelError(f"{node.word} is too large: numbers end near 1e308. Rescale the units.", node.place)
    return value


def _is_missing(node: Node) -> bool:
    return node.kind == "name" and node.word == "NA"
