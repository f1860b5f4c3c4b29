"""What a model is once its names are bound."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from priorly.algebra.expression import ZERO, Expr, Symbol, head
from priorly.algebra.ranges import Range, Ranges
from priorly.errors import Place, QuestionError
from priorly.model.laws import Condition, Law
from priorly.numerics.arrays import Integers
from priorly.tables.rows import Rows
from priorly.tables.symbols import Datum, Level, Plate
from priorly.wording import listing, nearest


class Unknown(Symbol):
    """An unknown number. One that is repeated has an index: a row's `Level`, a constant position, or a `Pick`."""

    __slots__ = ("index",)

    def __init__(self, name: str, index: Expr | None = None) -> None:
        super().__init__(name, index)
        self.index = index


class Pick(Symbol):
    """An index that lists groups by position: one, or one for each group of a quantity."""

    __slots__ = ("groups",)

    def __init__(self, groups: Integers) -> None:
        super().__init__("groups", groups.tobytes())
        self.groups = groups


def picked(index: Expr | None) -> Integers:
    return index.groups if isinstance(index, Pick) else np.zeros(1, dtype=np.intp)


class Parameter(NamedTuple):
    """What is known of an unknown before any data."""

    plate: Plate | None
    range: Range
    discrete: bool
    start: Sequence[float] = ()
    """By group, a value at which the density is known to be positive."""

    @property
    def size(self) -> int:
        return 1 if self.plate is None else len(self.plate)


class Restriction(NamedTuple):
    """The density is zero unless `margin` is positive or, if not `strict`, zero."""

    margin: Expr
    strict: bool


class Factor(NamedTuple):
    """One `~`: in each of the rows, the targets follow the law. A prior has one row for each group."""

    name: str
    targets: tuple[Expr, ...]
    law: Law
    rows: Rows
    observed: bool
    place: Place
    requirements: tuple[Condition, ...] = ()
    """What the arguments of the law must satisfy."""
    restrictions: tuple[Restriction, ...] = ()
    summarised: bool = False
    """Whether its rows only stand in for values that are known by summaries."""
    left_open: Expr = ZERO
    """The terms of the log density that those summaries do not determine. They hold no unknown."""
    long_count: bool = False
    """Whether it holds a count that has too many values to list."""

    @property
    def log_density(self) -> Expr:
        return self.law.traced(self.targets)

    @property
    def symbols(self) -> list[Unknown]:
        return unknowns_in([*self.targets, *self.law.expressions])

    @property
    def unknowns(self) -> list[str]:
        return names_in(self.symbols)

    @property
    def data(self) -> list[Datum]:
        return data_in([*self.targets, *self.law.expressions])

    @property
    def defines(self) -> list[str]:
        """The unknowns of which this is the prior."""
        return [] if self.observed else names_in(self.targets)


class Quantity(NamedTuple):
    """Something that the answer reports: an unknown, or a definition in terms of unknowns."""

    name: str
    expr: Expr
    part: str = ""
    """Its position within a vector or a matrix."""
    level: Level | None = None
    """With `rows`, which has one for each group, what a repeated quantity ranges over."""
    rows: Rows | None = None

    @property
    def size(self) -> int:
        return 1 if self.level is None else len(self.level.plate)

    def labels(self, most: int | None = None) -> list[str]:
        if self.level is None:
            return [f"{self.name}[{self.part}]" if self.part else self.name]
        part = f",{self.part}" if self.part else ""
        return [f"{self.name}[{label}{part}]" for label in self.level.plate.levels[:most]]


class Model(NamedTuple):
    factors: tuple[Factor, ...]
    """Each after the priors of the unknowns that its law holds."""
    parameters: Mapping[str, Parameter]
    quantities: tuple[Quantity, ...]
    echo: tuple[str, ...]
    """The statements, with every keyword written out."""
    notes: tuple[str, ...]
    incomplete: tuple[str, ...]
    """Observed names whose summaries determine the posterior, but not the evidence."""
    typed: frozenset[str]
    """The columns that were typed into the model."""
    labels: Mapping[str, Sequence[str]]
    """Of each column that an observed statement compares with a label."""

    def reporting(self, names: Sequence[str]) -> Model:
        """With only these among its quantities, if any are named."""
        known = list(dict.fromkeys(own.name.partition("[")[0] for own in self.quantities))
        for name in (name for name in names if name not in known):
            raise QuestionError(
                f"There is no unknown {name} to monitor.{nearest(name, known)} Name one of {listing(known)}, without "
                "an index."
            )
        kept = (own for own in self.quantities if own.name.partition("[")[0] in names)
        return self._replace(quantities=tuple(kept)) if names else self

    def unknown_names(self) -> list[str]:
        declared = {factor.name for factor in self.factors if not factor.observed} | set(self.parameters)
        declared |= {name.partition("[")[0] for name in declared}
        return list(dict.fromkeys(quantity.name for quantity in self.quantities if quantity.name in declared))

    def row_counts(self) -> tuple[int, int]:
        """The rows used and skipped. A row of the table counts once, and is used if any statement uses it."""
        observed = [factor for factor in self.factors if factor.observed and factor.data]
        tabled = [f.rows for f in observed if not all(self.typed.issuperset(d.columns) for d in data_in(f.targets))]
        typed = [factor.rows for factor in observed if factor.rows not in tabled]
        used, skipped = tabled[0].together(tabled) if tabled else (0, 0)
        return used + sum(int(rows.count) for rows in typed), skipped + sum(rows.skipped for rows in typed)


def unknowns_in(expressions: Iterable[Expr]) -> list[Unknown]:
    return list(dict.fromkeys(s for expr in expressions for s in expr.symbols if isinstance(s, Unknown)))


def names_in(expressions: Iterable[Expr]) -> list[str]:
    return list(dict.fromkeys(unknown.name for unknown in unknowns_in(expressions)))


def data_in(expressions: Iterable[Expr]) -> list[Datum]:
    """The data that the expressions need, the indices of their unknowns included."""
    symbols = [s.index if isinstance(s, Unknown) else s for expr in expressions for s in expr.symbols]
    return list(dict.fromkeys(symbol for symbol in symbols if isinstance(symbol, Datum)))


def is_known(expr: Expr) -> bool:
    return all(isinstance(symbol, Datum) for symbol in expr.symbols)


def is_group_test(expr: Expr) -> bool:
    """Whether it tests that a row's group is not one that has a statement of its own."""
    return head(expr) == "!=" and isinstance(expr.args[0], Level)


def ranges_in(parameters: Mapping[str, Parameter], rows: Rows) -> Ranges:
    """The ranges of unknowns, from their priors, and of data, from these rows."""

    def known(expr: Expr) -> Range | None:
        if isinstance(expr, Unknown):
            return parameters[expr.name].range
        return rows.range(expr) if is_known(expr) else None

    return known
