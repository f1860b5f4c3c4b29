"""What a formula needs to know of its table. It asks only for aggregates, so a large table stays in its engine."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache

import numpy as np

from priorly.algebra.expression import ONE, Expr
from priorly.binding.outline import Outline
from priorly.binding.roles import Header
from priorly.binding.scope import Scope
from priorly.errors import DataError, ModelError, PriorlyError
from priorly.model.graph import data_in
from priorly.notation.parser import parse_question
from priorly.notation.syntax import BUILT_IN, Node, Statement
from priorly.numerics.arrays import Floats
from priorly.tables.data import Data
from priorly.tables.labels import Levels
from priorly.tables.rows import Rows
from priorly.tables.symbols import Level, Plate
from priorly.tables.table import TRUTHS, Categories, Table

_NUMERIC = re.compile(r"[-+−–$€£¥ ]*[.,]?[0-9][0-9.,\s'’]*([eE][-+]?[0-9]+)?[%$€£¥ ]*|-?inf", re.IGNORECASE)
Opener = Callable[[Sequence[str], Sequence[str]], Data]
"""The data, given the columns that are wanted as numbers and as labels."""


class Survey:
    def __init__(
        self,
        table: Table | None,
        opener: Opener,
        definitions: Sequence[Statement],
        unknowns: Iterable[str],
        used: Iterable[str],
    ) -> None:
        """The `definitions` are the model's own, of names that a formula may use as it does columns."""
        self.header, self._table, self._unknowns = Header(table.names if table else ()), table, set(unknowns)
        self._outline = Outline(definitions, self.header.has)
        self._defined = {declaration.title: declaration for declaration in self._outline.declarations}
        self.categories, self._level = cache(self._categories), cache(self._new_level)
        self.used, self._opener = set(used), opener
        self._numbers: list[str] = []
        self._labels: list[str] = []

    def column(self, node: Node) -> str:
        """As the table or the model spells it."""
        if node.word in self._defined or (node.word == "row" and not self.header.has("row")):
            return node.word
        if node.word in self._unknowns and node.word not in self.header.names:
            raise ModelError(
                f"With no distribution after ~ this is a formula, whose names are columns, but {node.word} is an "
                "unknown. Write a distribution, as in y ~ Normal(a + b * x, s), or = for a definition.",
                node.place,
            )
        if (column := self.header.find(node.word, node.place)) is None:
            raise ModelError(
                f"With no distribution after ~ this is a formula, but there is no column {node.word}."
                f"{self.header.offer(node.word, self._defined) or ' Give a table, or write a distribution.'}",
                node.place,
            )
        return column

    def _categories(self, column: str) -> Categories | None:
        """None for numbers."""
        if column in self._defined:
            value = self._defined[column].value
            return (
                Categories(()) if value.kind == "list" and any(item.kind == "text" for item in value.children) else None
            )
        if not self._table or column not in self.header.names:
            return None
        if declared := self._table.categories(column):
            return declared
        cells = self._table.sample(column) or self._table.read([], [column]).labels[column].levels
        if cells and all(cell.upper() in TRUTHS.order for cell in cells):
            return TRUTHS
        # A few cells of text among numbers are slips, which reading them will name. So are signs such as %.
        return Categories(()) if 2 * sum(not _NUMERIC.fullmatch(cell) for cell in cells) >= len(cells) > 0 else None

    def want(self, node: Node, as_labels: bool = False) -> None:
        """Before `open`, so that one pass reads all the columns."""
        if node.kind == "name" and node.word not in (*BUILT_IN, "TRUE", "FALSE"):
            if (column := self.column(node)) in self._defined:
                self.want(self._defined[column].value, as_labels)
            elif column in self.header.names:
                (self._labels if as_labels else self._numbers).append(column)
        with_text = node.kind == "comparison" and any(child.kind == "text" for child in node.children)
        for child in node.operands:
            self.want(child, with_text)

    def open(self) -> None:
        numbers, labels = (list(dict.fromkeys(columns)) for columns in (self._numbers, self._labels))
        self.data = self._opener(numbers, labels)
        try:
            self.data.fetch(numbers, labels)
        except DataError as error:
            if "is not a number. Correct" in error.message:
                error.message = (
                    f"{error.message.partition(' In a model')[0]} For a column of labels, write factor(...)."
                )
            raise
        self._scope = Scope(self.data, self.header, self._outline)
        for declaration in self._outline.order:
            self._scope.define(declaration.title, declaration.value)

    def _read(self, text: str) -> Expr:
        self._scope.terms = 0
        try:
            return self._scope.scalar(parse_question(text))
        except PriorlyError as error:
            error.place = None
            raise

    def _new_level(self, column: str) -> Level:
        return Level((column,), Plate((column,), self.data.labels((column,)).levels))

    def select(self, numbers: Iterable[str], labels: Iterable[str]) -> None:
        """The rows that have all of these. What follows is of those rows."""
        self._needed = [*data_in(map(self._read, numbers)), *map(self._level, labels)]
        self._rows = self.data.rows(self._needed)
        if not (count := self._rows.count):
            raise DataError("No row has all the values that the formula needs: each has an empty cell.")
        self.count = count

    def _having(self, expressions: Sequence[Expr]) -> Rows:
        more = [datum for datum in data_in(expressions) if datum not in self._needed]
        return self.data.rows([*self._needed, *more]) if more else self._rows

    def levels(self, column: str) -> list[str]:
        """Those that occur: in the order of a frame's categories, or else in that of labels."""
        level = self._level(column)
        found = [level.plate.levels[int(at)] for at in self._rows.keys([level])[0]]
        return sorted(found, key=Levels((self.categories(column) or Categories(())).order, self.data.case).find)

    def distinct(self, text: str) -> list[float]:
        return list(self._rows.keys([self._read(text)])[0].tolist())

    def range(self, text: str) -> tuple[float, float]:
        return self._having([expr := self._read(text)]).range(expr)

    def moments(self, texts: Sequence[str], in_every_row: bool = False) -> tuple[Floats, Floats, float]:
        """The means, a triangular root of the covariance, and the count. R standardises before it drops any row."""
        expressions = list(map(self._read, texts))
        rows = self.data.rows(data_in(expressions)) if in_every_row else self._having(expressions)
        with np.errstate(all="ignore"):
            _, mean, root = rows.moments([], ONE, expressions)
        for text in (text for text, own in zip(texts, mean[0], strict=True) if not math.isfinite(own)):
            raise DataError(f"{text} is not a finite number in every row. Change the formula, or leave those rows out.")
        full = np.zeros((len(texts), len(texts)))
        full[: root.shape[1]] = root[0, : len(texts)]
        return mean[0], full / math.sqrt(max(rows.count - 1, 1)), rows.count

    def mean_and_sd(self, text: str, in_every_row: bool = False) -> tuple[float, float]:
        mean, root, _ = self.moments([text], in_every_row)
        return float(mean[0]), abs(float(root[0, 0]))
