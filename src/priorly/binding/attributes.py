"""The data in a statement for each group, as that group's own."""

from collections.abc import Sequence

import numpy as np

from priorly.algebra.expression import Expr, substitute
from priorly.errors import DataError, Place
from priorly.model.graph import Unknown, data_in
from priorly.model.laws import Rewriter
from priorly.numerics.arrays import Booleans, Floats
from priorly.tables.data import Data
from priorly.tables.labels import Levels
from priorly.tables.neighbours import Attribute, FullPlate, Lag, Neighbour, OfGroup, Timeline, by_group, owner
from priorly.tables.rows import HeldRows, Rows
from priorly.tables.symbols import Datum, Level, Plate


def replacing_data(replace: Rewriter) -> Rewriter:
    """In the indices of unknowns too."""

    def visit(node: Expr) -> Expr | None:
        if isinstance(node, Unknown) and isinstance(node.index, Datum):
            return Unknown(node.name, replace(node.index))
        return replace(node) if isinstance(node, Datum) else None

    return lambda expr: substitute(expr, visit)


def as_attributes(level: Level, data: Data, name: str, unused: Booleans | None = None) -> Rewriter:
    """For a plate whose groups may have no row. A value that is lacking in an `unused` group gets a stand-in."""
    found: dict[Expr, Expr] = {level: level}

    def attribute(datum: Expr) -> Expr:
        assert isinstance(datum, Datum)
        if datum not in found:
            is_own = owner(datum) == level
            if is_own and isinstance(datum, OfGroup) and (group := attribute(datum.group)) != datum.group:
                assert isinstance(group, Level)
                return attribute(datum.of(group))
            values = by_group(datum, len(level.plate)) if is_own else _gathered(datum, level, data, name)
            if unused is not None and (filled := unused & np.isnan(values)).any():
                is_lag = isinstance(datum, Level) and datum.plate is level.plate
                stand_ins = np.arange(len(values)) if is_lag else np.nan_to_num(values[np.argmin(np.isnan(values))])
                values, is_own = np.where(filled, stand_ins, values), False
            if is_own:
                return datum
            index = isinstance(datum, Level) and Neighbour(level, datum.plate, values, datum)
            found[datum] = index or Attribute(level, values, datum)
        return found[datum]

    return replacing_data(attribute) if isinstance(level.plate, FullPlate) else lambda expr: expr


def _gathered(datum: Datum, level: Level, data: Data, name: str) -> Floats:
    plate = level.plate
    assert isinstance(plate, FullPlate)
    if set(datum.columns) <= set(plate.columns) and not isinstance(datum, Lag):
        own = Data(None, case=data.case or "keep")
        for column, labels in plate.cells.items():
            times = Levels.of(labels.levels).values
            counted = isinstance(times, np.ndarray) and times.dtype.kind in "iuf"
            own.add(column, np.asarray(times, dtype=float)[labels.codes] if counted else None, labels)
        if isinstance(datum, Level | OfGroup) or isinstance(plate, Timeline):
            return own.values(datum, len(plate))
    rows, values = data.rows([level, datum]), np.full(len(plate), np.nan)
    _refuse_varying(rows, level, datum, name)
    values[rows.keys([level])[0].astype(np.intp)] = rows.maxima([level], datum)
    return values


def _refuse_varying(rows: Rows, level: Level, datum: Datum, name: str) -> None:
    if (varies := rows.maxima([level], datum) != -rows.maxima([level], -datum)).any():
        label = level.plate.levels[int(rows.keys([level])[0][np.argmax(varies)])]
        raise DataError(
            f"There is one {name} for each {level.name}, but {datum.name} varies within {level.name} {label}."
        )


def group_rows(level: Level, expressions: Sequence[Expr], data: Data, name: str) -> Rows:
    """One row for each group that has all the data that the expressions need."""
    symbols = list(dict.fromkeys([level, *data_in(expressions)]))
    if isinstance(level.plate, FullPlate):
        values: dict[Expr, Floats] = {datum: by_group(datum, len(level.plate)) for datum in symbols}
        return HeldRows(values, len(level.plate), numbered=False).having(symbols)
    rows = data.rows(symbols)
    for datum in symbols[1:]:
        _refuse_varying(rows, level, datum, name)
    return rows.one_for_each(level)


def among_complete(level: Level, expressions: Sequence[Expr], rows: Rows) -> tuple[Level, Rows]:
    """The groups in which a definition has a value, as a plate of their own. A difference has none at the start."""
    if not isinstance(level.plate, FullPlate) or rows.count == len(level.plate):
        return level, rows
    kept, size = rows.keys([level])[0].astype(np.intp), len(level.plate)
    own = Level(level.columns, Plate(level.columns, Levels([level.plate.levels[at] for at in kept.tolist()])))
    values: dict[Expr, Floats] = {datum: by_group(datum, size)[kept] for datum in [level, *data_in(expressions)]}
    return own, HeldRows({**values, own: np.arange(len(kept), dtype=float)}, len(kept), numbered=False)


def refuse_lacking(level: Level, expressions: Sequence[Expr], name: str) -> None:
    """The prior of a group that links others cannot be left out."""
    plate = level.plate
    for datum in data_in(expressions) if isinstance(plate, FullPlate) else ():
        if (lacking := np.isnan(by_group(datum, len(plate)))).any():
            at = int(np.argmax(lacking))
            subject, cause = f"{name}[{plate.levels[at]}]", lacking_in(datum, at, len(plate))
            if isinstance(plate, Timeline) and isinstance(cause, Lag | Neighbour) and cause.steps:
                raise before_the_start(name, plate, at, "~ Normal(0, 10)")
            raise DataError(
                f"{subject} needs {cause.name}, which no row gives for it. Add such a row; its observations may be "
                "empty."
            )


def before_the_start(name: str, plate: Timeline, group: int, example: str, place: Place | None = None) -> DataError:
    """For a group that looks back further than its series goes."""
    clock = plate.clock
    time = clock.label(plate.steps[plate.moment[group]])
    index = [(f'"{time}"' if clock.unit else time) if own == clock.column else own for own in plate.columns]
    return DataError(
        f"{name}[{plate.levels[group]}] needs a value from a {clock.column} that there is not. Give it a statement of "
        f"its own, as in {name}[{', '.join(index)}] {example}.",
        place,
    )


def lacking_in(datum: Datum, at: int, size: int) -> Datum:
    """The first on the way to it that has no value in this group."""
    if isinstance(datum, OfGroup) and np.isnan(by_group(datum.group, size)[at]):
        return lacking_in(datum.group, at, size)
    source = getattr(datum, "source", None)
    if isinstance(source, OfGroup):
        return lacking_in(source, at, size)
    return source if isinstance(source, Datum) else datum
