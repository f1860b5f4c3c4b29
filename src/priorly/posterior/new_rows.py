"""Predictive distributions for a table of new rows."""

from itertools import combinations

import numpy as np

from priorly.algebra.expression import ONE, Expr, substitute
from priorly.binding.roles import Header
from priorly.errors import DataError, QuestionError
from priorly.model.conditions import check
from priorly.model.graph import Factor, Model, Quantity, data_in, is_group_test
from priorly.model.laws import Condition
from priorly.model.vector_laws import VectorLaw
from priorly.numerics.arrays import Floats, Integers
from priorly.posterior.marginal import Marginals
from priorly.posterior.posterior import Posterior, equal_columns
from priorly.posterior.predictions import Predictor, Setting, label_in, uncensored
from priorly.questions.new_draws import ByRow, Draw
from priorly.tables.data import Data
from priorly.tables.labels import meaning
from priorly.tables.reading import Reading
from priorly.tables.symbols import ROW, Column, Datum, Level, Plate, RowNumbers
from priorly.wording import listing


def predict(posterior: Posterior, fitted: Data, new_rows: object, name: str | None, reading: Reading) -> Marginals:
    """All rows whose groups are new in the same way are solved at once."""
    factor = _observed(posterior, name)
    data, size = _read(new_rows, factor, Predictor(posterior.model), reading._replace(case=fitted.case))
    predictor, blocks, positions = _Rows(posterior.model, factor, fitted, data, size), [], []
    for rows in predictor.kinds():
        quantity = Quantity(factor.name, factor.law.value_of(predictor.draw(rows)), "", predictor.level)
        for own in posterior.alike(quantity, rows):
            blocks.append(posterior.block(quantity, own, len(own) / size))
            positions.append(own)
    return Marginals(factor.name, blocks, order=np.argsort(np.concatenate(positions)))


class _Rows(Predictor):
    """New draws in many rows. The first of them gives the form of the law, whose numbers become arrays."""

    def __init__(self, model: Model, factor: Factor, fitted: Data, data: Data, size: int) -> None:
        super().__init__(model, fitted.case)
        self._factor, self._fitted, self._data, self._rows = factor, fitted, data, np.arange(size)
        self.level = Level((ROW,), Plate((ROW,), RowNumbers(np.arange(size), size)))
        self._new: dict[str, int] = {}
        self._columns: dict[Datum, Floats] = {}
        self._settings: dict[Datum, tuple[list[Setting], Integers]] = {}

    def _column(self, datum: Datum) -> Floats:
        """By row; NaN for an empty cell. Each new group has a negative position of its own."""
        if datum in self._columns:
            return self._columns[datum]
        if isinstance(datum, Column):
            return self._data.numbers(datum.name)
        labels = {column: self._data.labels((column,)) for column in datum.columns if column in self._data.typed}
        codes = np.array([own.codes for own in labels.values()] or [np.zeros(len(self.level.plate), dtype=np.intp)])
        filled = codes.min(axis=0) >= 0
        distinct, which = np.unique(codes[:, filled], axis=1, return_inverse=True)
        spelt = [{c: labels[c].levels[k] for c, k in zip(labels, own, strict=False)} for own in distinct.T.tolist()]
        settings, numbers = self.all_known(self._factor, spelt, self._fitted), []
        for setting in settings:
            if (number := self.number(datum, setting)) < 0:
                number = -self._new.setdefault(meaning(label_in(datum, setting), self._case), len(self._new) + 1)
            numbers.append(number)
        self._columns[datum], at = np.full(len(filled), np.nan), np.zeros(len(filled), dtype=np.intp)
        self._columns[datum][filled], at[filled] = np.array(numbers, dtype=float)[which], which
        self._settings[datum] = settings, at
        return self._columns[datum]

    def kinds(self) -> list[Integers]:
        """Sets of rows that agree in which of their groups are new, and in which of those are the same."""
        laws = [uncensored(f.law) for f in self.model.factors if f is self._factor or not f.observed]
        indices = [datum for datum in data_in(e for law in laws for e in law.expressions) if isinstance(datum, Level)]
        marks = [self._column(index) < 0 for index in indices]
        for a, b in combinations(indices, 2):
            marks += [(self._column(a) == self._column(b)) & (self._column(a) < 0)] * (a.plate is b.plate)
        return equal_columns(marks, np.arange(len(self.level.plate)))

    def draw(self, rows: Integers) -> Draw:
        self._rows = rows
        return Draw(self._factor.name, "new rows", self.law(self._factor, dict.fromkeys(self._data.typed, 0.0)))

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


def _observed(posterior: Posterior, name: str | None) -> Factor:
    factors = [f for f in posterior.model.factors if f.observed and not isinstance(f.law, VectorLaw)]
    chosen = [factor for factor in factors if name in (None, factor.name)]
    if len(chosen) != 1:
        raise QuestionError(
            f"Say which observed name to predict: {listing([f.name for f in factors]) or 'there is none'}."
        )
    return chosen[0]


def _read(new_rows: object, factor: Factor, predictor: Predictor, reading: Reading) -> tuple[Data, int]:
    """The new columns, under the names that the model knows them by."""
    needed = [column for column in predictor.needs(factor) if column != ROW]
    if not predictor.needs(factor):
        raise QuestionError(f"{factor.name} depends on no column, so all rows are alike. Ask next({factor.name}).")
    factors = [other for other in predictor.model.factors if other is factor or not other.observed]
    known = predictor.inputs(datum for other in factors for datum in other.data)
    if (table := reading.open(new_rows, [column for datum in known for column in datum.columns])) is None:
        raise DataError("A prediction needs a table of new rows.")
    header, source, data = Header(table.names), Data(table, case="keep"), Data(None, case=reading.case or "keep")
    if missing := [column for column in needed if not header.has(column)]:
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
    return data, data.length(next(iter(data.typed))) if data.typed else len(source.labels((table.names[0],)).codes)
