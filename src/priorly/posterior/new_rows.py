"""A table of new rows, and the law of an observation in each."""

from collections.abc import Hashable, Mapping
from itertools import combinations

import numpy as np

from priorly.algebra.expression import ONE, Expr, substitute
from priorly.binding.roles import Header
from priorly.errors import DataError, QuestionError
from priorly.model.conditions import check
from priorly.model.graph import Factor, Model, Unknown, data_in, is_group_test
from priorly.model.laws import Condition
from priorly.model.process import knots_of
from priorly.numerics.arrays import Floats, Integers
from priorly.numerics.elementwise import floats
from priorly.numerics.tape import distinct
from priorly.posterior.posterior import equal_columns
from priorly.posterior.predictor import Predictor, Setting, label_in, uncensored
from priorly.questions.new_draws import ByRow, Draw
from priorly.tables.data import Data
from priorly.tables.labels import Labels, meaning
from priorly.tables.reading import Reading
from priorly.tables.symbols import ROW, Column, Datum, Level, Plate, RowNumbers
from priorly.tables.table import Table


class NewRows(Predictor):
    """New draws in many rows. The first of them gives the form of the law, whose numbers become arrays."""

    def __init__(self, model: Model, factor: Factor, fitted: Data, source: object, reading: Reading) -> None:
        super().__init__(model, fitted.case)
        self.table, self._data, size = _read(source, factor, self, fitted, reading._replace(case=fitted.case))
        self._factor, self._fitted, self._rows = factor, fitted, np.arange(size)
        self.new_groups: dict[Hashable, Floats] = {}
        """For the key of each draw of a new group's effect: which new group each row has, from -1 down."""
        self.level = Level((ROW,), Plate((ROW,), RowNumbers(np.arange(size), size)))
        self._new: dict[str, int] = {}
        self._columns: dict[Datum, Floats] = {}
        self._settings: dict[Datum, tuple[list[Setting], Integers]] = {}

    def _column(self, datum: Datum) -> Floats:
        """By row; NaN for an empty cell. Each new group has a negative position of its own."""
        if datum in self._columns:
            return self._columns[datum]
        if isinstance(datum, Column):
            return self._columns.setdefault(datum, self._data.numbers(datum.name))
        labels = {column: self._data.labels((column,)) for column in datum.columns if column in self._data.typed}
        codes = np.array([own.codes for own in labels.values()] or [np.zeros(len(self.level.plate), dtype=np.intp)])
        filled = codes.min(axis=0) >= 0
        first, which = distinct(list(codes[:, filled]))
        cells = codes[:, filled][:, first].T.tolist()
        spelt = [{c: labels[c].levels[k] for c, k in zip(labels, own, strict=False)} for own in cells]
        settings, numbers = self.all_known(self._factor, spelt, self._fitted), []
        for setting in settings:
            if (number := self.number(datum, setting)) < 0 and isinstance(datum, Level):
                number = -self._new.setdefault(meaning(label_in(datum, setting), self._case), len(self._new) + 1)
            numbers.append(number)
        self._columns[datum], at = np.full(len(filled), np.nan), np.zeros(len(filled), dtype=np.intp)
        self._columns[datum][filled], at[filled] = np.array(numbers, dtype=float)[which], which
        self._settings[datum] = settings, at
        return self._columns[datum]

    def kinds(self) -> list[Integers]:
        """Sets of rows that agree in which of their groups are new, and in which of those are the same."""
        laws = [uncensored(f.law) for f in self.model.factors if f is self._factor or not f.observed]
        data = data_in(expr for law in laws for expr in law.expressions)
        indices = [datum for datum in data if isinstance(datum, Level) and not knots_of(datum)]
        marks = [self._column(index) < 0 for index in indices]
        for a, b in combinations(indices, 2):
            marks += [(self._column(a) == self._column(b)) & (self._column(a) < 0)] * (a.plate is b.plate)
        return equal_columns(marks, np.arange(len(self.level.plate)))

    def draw(self, rows: Integers) -> Draw:
        self._rows = rows
        self.new_groups = {}
        return Draw(self._factor.name, "new rows", self.law(self._factor, dict.fromkeys(self._data.typed, 0.0)))

    def first_alike(self) -> Integers:
        """For each row, the first that has the same law."""
        columns = [np.unique(own, return_inverse=True)[1] for own in self._columns.values()]
        first, which = distinct(columns)
        return first[which]

    def at_the_ends(self, rows: Integers) -> Integers:
        """Among these rows, one with the least value of each column, and one with the greatest."""
        return rows[[end(own[rows]) for own in self._columns.values() for end in (np.argmin, np.argmax)]]

    @property
    def unseen_labels(self) -> list[str]:
        return [label for label in self._new if label != "new"]

    def _new_group(self, unknown: Unknown, datum: Datum, setting: Setting) -> Expr:
        """Two indices that differ in the first row differ in all of its kind, so its key serves them all."""
        draw = super()._new_group(unknown, datum, setting)
        assert isinstance(draw, Draw)
        is_per_row = self._data.typed.isdisjoint(datum.columns)
        self.new_groups[draw.key] = floats(-1 - np.arange(len(self.level.plate))) if is_per_row else self._column(datum)
        return draw

    def _label(self, datum: Datum, setting: Setting) -> str:
        settings, at = self._settings[datum]
        return label_in(datum, settings[at[self._rows[0]]])

    def _value(self, datum: Datum, setting: Setting) -> Expr | None:
        values = self._column(datum)
        if (empty := self._rows[np.isnan(values[self._rows])]).size:
            raise DataError(
                f"{datum.name} is empty in new row {empty[0] + 1}, so that row has no prediction. Fill it or remove it."
            )
        return None if isinstance(datum, Level) and values[self._rows[0]] < 0 else ByRow(datum, values)

    def _can_hold(self, condition: Condition, factor: Factor, setting: Setting) -> bool:
        """A refusal names the row and its values."""
        symbols = [datum for datum in data_in([condition.value, condition.when]) if not isinstance(datum, Level)]
        if all(column in self._data.typed for datum in symbols for column in datum.columns):
            for datum in symbols:
                self._value(datum, setting)
            usual = substitute(condition.value, lambda node: ONE if is_group_test(node) else None)
            check(
                condition._replace(value=usual),
                self._data.rows([self.level, *symbols]),
                self.model.parameters,
                factor.place,
            )
        return True


def _read(
    new_rows: object, factor: Factor, predictor: Predictor, fitted: Data, reading: Reading
) -> tuple[Table, Data, int]:
    """With the new columns, under the names that the model knows them by."""
    needed = [column for column in predictor.needs(factor) if column != ROW]
    if not predictor.needs(factor):
        raise QuestionError(f"{factor.name} depends on no column, so all rows are alike. Ask next({factor.name}).")
    factors = [other for other in predictor.model.factors if other is factor or not other.observed]
    known = predictor.inputs(datum for other in factors for datum in other.data)
    columns = [column for datum in known for column in datum.columns]
    if (table := reading.open(new_rows, [*columns, *fitted.keys_to(columns)])) is None:
        raise DataError("A prediction needs a table of new rows.")
    header, source, data = Header(table.names), Data(table, case="keep"), Data(None, case=reading.case or "keep")
    for name in (name for name in dict.fromkeys(columns) if not header.has(name)):
        if (keys := fitted.keys_to([name])) and all(map(header.has, keys)):
            _look_up(name, {key: source.labels((header.find(key) or key,)) for key in keys}, fitted, data)
    if missing := [column for column in needed if not header.has(column) and column not in data.typed]:
        raise DataError(f"The new rows have no column {missing[0]}.{header.offer(missing[0])}")
    for datum in known:
        for column in datum.columns:
            if (found := header.find(column)) and (column in needed or not set(factor.targets) & {datum}):
                numeric = isinstance(datum, Column)
                data.add(
                    column, source.numbers(found) if numeric else None, None if numeric else source.labels((found,))
                )
    for name, formula in predictor.formulas().items():
        if all(column in data.typed for datum in data_in([formula]) for column in datum.columns):
            data.derive(name, formula, data_in([formula]))
    size = data.length(next(iter(data.typed))) if data.typed else len(source.labels((table.names[0],)).codes)
    return table, data, size


def _look_up(name: str, keys: Mapping[str, Labels], fitted: Data, data: Data) -> None:
    """Give the new rows a column of a second table."""
    first, which = distinct([own.codes + 1 for own in keys.values()])
    rows = [{key: levels[codes[at]] for key, (codes, levels) in keys.items() if codes[at] >= 0} for at in first]
    cells = [fitted.looked_up(row, [name]).get(name) for row in rows]
    if None in cells:
        raise DataError(
            f"The second table has no {name} for new row {first[cells.index(None)] + 1}. Add it there, or give the "
            f"new rows a column {name}."
        )
    levels, codes = np.unique(np.array(cells), return_inverse=True)
    is_text = levels.dtype.kind == "U"
    data.add(
        name, None if is_text else levels[codes][which], Labels(codes[which], levels.tolist()) if is_text else None
    )
