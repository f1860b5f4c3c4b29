"""New rows of a model that steps through time: forecasts and interpolation, through any steps between.

One rule serves every kind of series. A value at some time is taken from the fit or the table if it is there. Otherwise
it is a step of the `Path`, whose law is that of its statement, read at that time by this same rule. Then:

- A hidden Markov chain needs nothing of its own. It is a discrete `Series`, and its forecast starts from
  `Unknown(name, Number(position))` for its last fitted state, which the fit must be able to represent and to draw.
- A recursion is a step whose law is a `PointMass` of its right side.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from typing import Self, TypeVar

import numpy as np

from priorly.algebra.calculus import zeros
from priorly.algebra.expression import ONE, ZERO, Expr, Number, Symbol, call, evaluate, substitute
from priorly.errors import QuestionError
from priorly.model.graph import Factor, Model, Unknown, data_in, is_group_test, names_in
from priorly.model.laws import Law, PointMass
from priorly.model.linked import Series
from priorly.model.process import knots_of
from priorly.model.recursion import Scanned, scanned, written_in
from priorly.numerics.arrays import Booleans
from priorly.posterior.history import History, Index, Row
from priorly.posterior.predictor import Predictor, Setting, datum_of, label_in, spelling, uncensored, with_datum
from priorly.questions.paths import Path, PathStep
from priorly.tables.data import Data
from priorly.tables.neighbours import Attribute, Lag, Neighbour, OfGroup, Timeline, owner
from priorly.tables.symbols import ROW, Column, Datum, Level, Match, marks_gaps

Filled = TypeVar("Filled", bound=dict[str, float | str])
_DRAWN = Symbol("drawn")


def behind(symbols: Iterable[Datum]) -> list[Datum]:
    """These data, and all that they are taken from."""
    found = list(symbols)
    for datum in found:
        if isinstance(datum, Lag):
            found.append(datum.datum)
        elif knots := knots_of(datum):
            found += data_in(knots.inputs)
        elif isinstance(datum, OfGroup):
            found += data_in([datum.group, datum.source or ONE])
        elif isinstance(datum, Level):
            found += data_in(datum.formulas.values())
    return list(dict.fromkeys(found))


def index_of(datum: Expr) -> Index | None:
    if isinstance(datum, Lag):
        return Index(datum.index, datum.time)
    plate = getattr(datum, "plate", None)
    return Index(plate.columns, plate.clock.column) if isinstance(plate, Timeline) else None


def _data_of(model: Model) -> list[Datum]:
    laws = [expr for factor in model.factors for expr in factor.law.expressions]
    scans = written_in([*laws, *(quantity.expr for quantity in model.quantities)])
    return behind([*(datum for factor in model.factors for datum in factor.data), *data_in(scans)])


def indices_of(model: Model) -> list[Index]:
    found = map(index_of, _data_of(model))
    return list(dict.fromkeys(filter(None, found)))


class Forecaster(Predictor):
    def __init__(self, model: Model, data: Data) -> None:
        super().__init__(model, data.case)
        self.path, self.indices, self._data = Path(), indices_of(model), data
        self._symbols = _data_of(model)
        self._priors = {name: factor for factor in model.factors for name in factor.defines}
        self._observers = {name: f for f in model.factors if f.observed for name in _own_columns(f.targets)}
        self._whole = self
        """What reads the rows of the steps."""
        self._inverses: dict[Expr, Expr | None] = {}
        self._read: dict[str, list[str]] = {}

    @cached_property
    def history(self) -> History:
        plates = [own.plate for own in self._symbols if isinstance(own, Level) and isinstance(own.plate, Timeline)]
        lagged = [own for own in self._symbols if isinstance(own, Lag)]
        names = [*(own for datum in lagged for own in datum.columns), *(own for p in plates for own in p.columns)]
        sizes = (self._data.length(name) for name in [*names, *self._observers] if not self._data.is_row_number(name))
        clocks = {plate.clock.column: plate.clock for plate in plates}
        keys = [Match(key, "") for key in self._data.keys_to(self._columns)]
        return History(self._data, [*self.plain, *keys], clocks, next(sizes, plates[0].steps[-1] if plates else 0))

    @cached_property
    def plain(self) -> list[Datum]:
        """The data that are read straight from columns."""
        computed = behind(data_in(self._data.derived.values()))
        found = (own for own in [*self._symbols, *computed] if not isinstance(own, Lag | OfGroup))
        return [datum for datum in found if not marks_gaps(datum)]

    @cached_property
    def _columns(self) -> list[str]:
        own = dict.fromkeys([*(name for index in self.indices for name in index.columns), *_own_columns(self.plain)])
        return [*own, *(key for key in self._data.keys_to(own) if key not in own)]

    @cached_property
    def _formulas(self) -> dict[str, Expr]:
        return {**self._data.derived, **self.formulas()}

    def inputs(self, expressions: Iterable[Expr]) -> list[Datum]:
        """A lag needs only the place of the row."""
        return [
            own
            for datum in super().inputs(expressions)
            for own in (list(map(Column, datum.index)) if isinstance(datum, Lag) else [datum])
        ]

    def settable(self, factor: Factor) -> list[str]:
        return [name for name in self._columns if not (factor.observed and self._observers.get(name) is factor)]

    def all_known(self, factor: Factor, settings: Iterable[Setting], data: Data) -> list[Setting]:
        times, given = {index.time for index in self.indices}, list(settings)
        others = super().all_known(factor, ({k: v for k, v in own.items() if k not in times} for own in given), data)
        rows = (self._completed({**self._next_row(), **own, **known}) for own, known in zip(given, others, strict=True))
        return [self._completed({**self._tabled(factor, row), **row}) for row in rows]

    def _tabled(self, factor: Factor, setting: Setting) -> Setting:
        """Under lags, a time has one row. If the table has it, that gives the columns which are not set."""
        index = next((index_of(own) for own in self._symbols if isinstance(own, Lag)), None)
        if not index or not set(index.columns) <= setting.keys():
            return {}
        return {
            name: cell for name, cell in self.history.cells(index, setting).items() if name in self.settable(factor)
        }

    def _next_row(self) -> Setting:
        """What is meant if no `row` is given."""
        is_stepped = self._data.is_row_number(ROW) and any(index.time == ROW for index in self.indices)
        return {ROW: self.history.size + 1.0} if is_stepped else {}

    def known(self, factor: Factor, setting: Setting, data: Data) -> Setting:
        return self.all_known(factor, [setting], data)[0]

    def _completed(self, row: Filled) -> Filled:
        """With the columns that follow from the others, and each time in one spelling."""
        row.update(self._data.looked_up(row, self._columns))
        for name, formula in self._formulas.items():
            symbols = data_in([formula])
            if name not in row and all(own in self.plain and set(own.columns) <= row.keys() for own in symbols):
                row[name] = float(evaluate(formula, {datum: self.number(datum, row) for datum in symbols}))
        for time in row.keys() & {index.time for index in self.indices}:
            row[time] = self.history.time(time, self.history.step(time, row[time]))
        return row

    def row(self, index: Index, setting: Setting) -> Row:
        """All that is known at its time."""
        return self._completed(self.history.row(index, setting))

    def within(self, other: Forecaster) -> Self:
        """On the same path as another, and with the same new rows."""
        self.path, self.history, self._whole = other.path, other.history, other
        return self

    def law(self, factor: Factor, setting: Setting) -> Law:
        self.path.complete((law := super().law(factor, setting)).expressions)
        return law

    def value(self, expr: Expr, factor: Factor, setting: Setting, kept: Sequence[Expr] = ()) -> Expr:
        """As `at`, with all its steps worked out."""
        left = {*kept, *(own - 1 for own in kept)}  # A label's position, from 0.
        found = substitute(expr, lambda node: node if node in left else self._replace(node, factor, setting))
        self.path.complete([found])
        return found

    def at(self, expr: Expr, factor: Factor, row: Setting) -> Expr:
        """An expression in the data of a row, as one in unknowns and steps."""
        return substitute(expr, partial(self._replace, factor=factor, setting=row))

    def step(
        self, name: str, row: Setting, columns: Iterable[str], rule: Callable[[], Law], width: int = 1
    ) -> list[PathStep]:
        """It is the same step for all rows that agree in these columns."""
        return self.path.step(name, self.history.spelt(row, columns), rule, width)

    def shared(self, factor: Factor, setting: Setting) -> Sequence[Expr] | None:
        if factor.observed:
            index = self._lagged_by(factor)
            if not index or not set(index.columns) <= setting.keys():
                return None
            row = self.row(index, setting)
            found: Sequence[Expr] = self._drawn(factor, row, index.columns)
        elif index := index_of(getattr(factor.targets[0], "index", None) or ZERO):
            if not isinstance(factor.law, Series) and index.time not in setting:
                return None
            found = [self.at(target, factor, setting) for target in factor.targets]
        else:
            return None
        self.path.complete(found)
        return found

    # The value of each kind of datum

    def _replace(self, node: Expr, factor: Factor, setting: Setting) -> Expr | None:
        if (own := scanned(node)) and isinstance(place := node.args[0], Datum):
            return self._recursive(own, place, factor, setting)
        if (datum := datum_of(node)) is None or marks_gaps(datum) or knots_of(datum):
            return super()._replace(node, factor, setting)
        if isinstance(datum, Lag):
            index = Index(datum.index, datum.time)
            self._require(index.columns, factor, setting)
            row = self._completed(self.history.moved(index, setting, -datum.steps))
            return self.at(with_datum(node, datum.datum), factor, row)
        if index_of(owner(datum)):
            return self._on_timeline(node, datum, factor, setting)
        if (name := datum.columns[0]) not in setting and (found := self._unobserved(node, name, factor, setting)):
            return found
        if isinstance(setting, Row) and not (isinstance(node, Unknown) and datum.columns == (ROW,)):
            self._require(datum.columns, factor, setting)
        return super()._replace(node, factor, setting)

    def _require(self, columns: Iterable[str], factor: Factor, setting: Setting) -> None:
        for name in (name for name in columns if name not in setting):
            if not isinstance(setting, Row):
                raise self.lacking(name, factor)
            self._refuse_early(name, setting)
            raise QuestionError(
                f"This needs {name} at {setting.place}, and has no one value for it there. Set it at that step, as in "
                f"{self.function}(..., {name}=...), or give predict a new row for each step, with its {name}."
            )

    def _refuse_early(self, name: str, row: Row) -> None:
        for index in (own for own in self.indices if set(own.columns) <= row.keys()):
            series, step = self.history.key(index, row)
            if not (steps := self.history.order(index, series)) or step < steps[0]:
                start = f"starts at {index.time} {spelling(self.history.time(index.time, steps[0]))}" if steps else ""
                whose = ", ".join(f"{column} {spelling(row[column])}" for column in index.others)
                raise QuestionError(
                    f"This needs an earlier {name}, but {f'the series of {whose}' if whose else 'the table'} "
                    f"{start or 'has no rows'}. Ask for a later time, or add the earlier rows to the table."
                )

    def group_row(self, level: Level, factor: Factor, setting: Setting) -> Row:
        """The row of the step that an index of a timeline points to."""
        index = index_of(level)
        assert index is not None
        if isinstance(level, Neighbour):
            row = self.group_row(level.group, factor, setting)
            if isinstance(level.source, Level):
                return self.group_row(level.source, factor, row)
            return self._completed(self.history.moved(index, row, level.steps))
        self._require(level.columns, factor, setting)
        own = {name: setting[column] for name, column in zip(index.columns, level.columns, strict=True)}
        return self.row(index, setting if level.columns == index.columns else own)

    def position(self, plate: Timeline, row: Setting) -> int:
        """Negative if the fit has no such step."""
        series, moment = self._place(plate, row)
        return series * len(plate.steps) + moment if series >= 0 and 0 <= moment < len(plate.steps) else -1

    def _place(self, plate: Timeline, row: Setting) -> tuple[int, int]:
        others = [spelling(row[column]) for column in plate.columns if column != plate.clock.column]
        step = self.history.step(plate.clock.column, row[plate.clock.column])
        return plate.series.find(",".join(others)) if others else 0, step - plate.steps.start

    def _in_every_series(self, plate: Timeline, holds: Booleans, row: Setting) -> bool:
        """Whether something that is known by group holds at a row. For a new series, it must hold in all others."""
        (series, moment), table = self._place(plate, row), holds.reshape(-1, len(plate.steps))
        return 0 <= moment < len(plate.steps) and bool(table[series if series >= 0 else slice(None), moment].all())

    def _on_timeline(self, node: Expr, datum: Datum, factor: Factor, setting: Setting) -> Expr:
        if isinstance(datum, Attribute) or (isinstance(datum, Neighbour) and datum.source):
            return self._of_step(node, datum, factor, setting)
        assert isinstance(datum, Level)
        plate, row = datum.plate, self.group_row(datum, factor, setting)
        assert isinstance(plate, Timeline)
        if (position := self.position(plate, row)) >= 0 or not isinstance(node, Unknown):
            return with_datum(node, Number(position))
        prior = self._priors[node.name]
        return self._drawn(prior, row, plate.columns)[prior.defines.index(node.name)]

    def _of_step(self, node: Expr, datum: OfGroup, factor: Factor, setting: Setting) -> Expr:
        plate, row, source = datum.group.plate, self.group_row(datum.group, factor, setting), datum.source
        assert isinstance(plate, Timeline)
        if is_group_test(node) and source == Level(plate.columns, plate):
            return ZERO if self._in_every_series(plate, datum.values == evaluate(node.args[1], {}), row) else ONE
        is_given = source in self.plain and set(_own_columns([source or ONE])) <= setting.keys()
        if (position := self.position(plate, row)) >= 0 and not is_given and np.isfinite(datum.values[position]):
            return with_datum(node, Number(float(datum.values[position])))
        return self.at(with_datum(node, source or ZERO), factor, row)

    # Steps

    def _recursive(self, own: Scanned, index: Datum, factor: Factor, setting: Setting) -> Expr:
        while isinstance(index, Lag):
            setting = self._completed(self.history.moved(Index(index.index, index.time), setting, -index.steps))
            index = index.datum
        assert isinstance(index, Level)
        plate = index.plate
        assert isinstance(plate, Timeline)
        row, (((_, usual), *starts), is_defined, at) = self.group_row(index, factor, setting), own.written
        sources = (x.source for x in data_in([usual, *(x for _, x in starts)]) if isinstance(x, Attribute))
        read = set(_own_columns([x for x in sources if x and x in self.plain])).difference(plate.columns)
        is_set = not isinstance(setting, Row) and not setting.keys().isdisjoint(read)
        if (position := self.position(plate, row)) >= 0 and is_defined[position] and not is_set:
            return at(Number(position))
        if self._place(plate, row)[1] < 0:
            first = plate.clock.label(plate.steps[0])
            raise QuestionError(f"This needs {own.name} before its first step, {first}. Ask for a later time.")
        value = next((start for holds, start in starts if self._in_every_series(plate, holds, row)), usual)
        return self.step(
            own.name, row, [*plate.columns, *sorted(read)], lambda: PointMass(self._whole.at(value, factor, row))
        )[0]

    def _drawn(self, factor: Factor, row: Setting, place: Iterable[str]) -> list[PathStep]:
        columns = [*place, *self._columns_read(factor)]
        return self.step(factor.name, row, columns, partial(self._rule, factor, row), len(factor.targets))

    def _columns_read(self, factor: Factor) -> list[str]:
        """In the same row, by its law or by that of anything that may be drawn for it."""
        if factor.name not in self._read:
            factors = [factor]
            for own in factors:
                parents = [self._priors.get(name) for name in names_in(own.law.expressions)]
                factors += [parent for parent in parents if parent and all(parent is not f for f in factors)]
            self._read[factor.name] = [column for own in factors for column in self.needs(own)]
        return self._read[factor.name]

    def _rule(self, factor: Factor, row: Setting) -> Law:
        law, plate = uncensored(factor.law), getattr(getattr(factor.targets[0], "index", None), "plate", None)
        if isinstance(plate, Timeline) and self._place(plate, row)[1] < 0:
            time, start = plate.clock.column, plate.clock.label(plate.steps[0])
            raise QuestionError(
                f"This needs {factor.name} at {time} {spelling(row[time])}, but that series starts at {start}. Ask for "
                "a later time, or start the series earlier."
            )
        if isinstance(law, Series):
            assert isinstance(plate, Timeline)
            starts = ((test.values > 0, own) for test, own in law.starts if isinstance(test, Attribute))
            law = next((own for holds, own in starts if self._in_every_series(plate, holds, row)), law.usual)
        return law.map(lambda expr: self._whole.at(expr, factor, row))

    def _new_group(self, unknown: Unknown, datum: Datum, setting: Setting) -> Expr:
        label, prior = label_in(datum, setting), self._priors[unknown.name]
        if label != "new" and not any(index.time in datum.columns for index in self.indices):
            self.notes.append(f"{label} is not among the groups of {datum.name}, so it is a new one.")
        own = data_in(prior.targets)[0].columns
        labels = {name: setting.get(column, "new") for name, column in zip(own, datum.columns, strict=False)}
        return self._drawn(prior, {**setting, **labels}, own)[prior.defines.index(unknown.name)]

    def _lagged_by(self, factor: Factor) -> Index | None:
        """The index by which the model looks back at an observation, or else at any other."""
        lags = [own for own in self._symbols if isinstance(own, Lag)]
        own = (lag for lag in lags if self._observers.get(lag.columns[0]) is factor)
        others = (lag for lag in lags if lag.columns[0] in self._observers)
        return index_of(next(own, next(others, ZERO)))

    def _unobserved(self, node: Expr, name: str, factor: Factor, setting: Setting) -> Expr | None:
        """A value that the table lacks, of a column that has a statement."""
        if not (observer := self._observers.get(name)) or not (index := self._lagged_by(observer)):
            return None
        self._require(index.columns, factor, setting)
        row = self.row(index, setting)
        self._refuse_early(name, row)
        series, step = self.history.key(index, row)
        if step < self.history.last_known(index, series, name):
            self.notes.append(f"Where the table lacks {name}, it is drawn given the earlier rows alone.")
        return self.in_terms_of(node, observer, self._drawn(observer, row, index.columns), row)

    def in_terms_of(self, node: Expr, factor: Factor, drawn: Sequence[Expr], row: Setting) -> Expr:
        """A datum, from the values of the targets that hold it."""
        for target, value in zip(factor.targets, drawn, strict=True):
            own = [datum for datum in data_in([target]) if not isinstance(datum, Lag)]
            if target == node or (isinstance(node, Column) and isinstance(target, Match) and target.name == node.name):
                return value
            if isinstance(level := own[0], Level) and isinstance(node, Column | Match) and level.name == node.name:
                if isinstance(node, Column):
                    return factor.law.value_of(value)
                return call("==", value, self.levels(level).find(node.label) + 1)
            if isinstance(node, Column) and node in own and (inverse := self._inverse(node, factor, target)):
                return substitute(self.at(inverse, factor, row), {_DRAWN: value})
        name = getattr(datum_of(node), "name", "")
        raise QuestionError(
            f"A draw of {factor.name} does not give the {name} that a later step needs. Look back at {factor.name} "
            "itself, or ask only for the next step."
        )

    def _inverse(self, column: Column, factor: Factor, target: Expr) -> Expr | None:
        if column not in self._inverses:
            self._inverses[column] = _inverse(column, factor, target)
        return self._inverses[column]


def inverse_for(column: Column, factor: Factor, target: Expr) -> Expr | None:
    """A column in terms of a target that holds it, as y - y[row - 1] holds y."""
    return (found := _inverse(column, factor, target)) and substitute(found, {_DRAWN: target})


def _inverse(column: Column, factor: Factor, target: Expr) -> Expr | None:
    """The one that gives the column back in every row."""
    for inverse in zeros(target, column, lambda _: None, _DRAWN) or []:
        gap = call("abs", substitute(inverse, {_DRAWN: target}) - column) - 1e-9 * (1 + call("abs", column))
        if factor.rows.range(gap)[1] <= 0:
            return inverse
    return None


def _own_columns(expressions: Iterable[Expr]) -> list[str]:
    """Those that are read in the row itself."""
    return [name for datum in data_in(expressions) if not isinstance(datum, Lag) for name in datum.columns]
