"""What `x[...]` picks: a group of a repeated name, a part that was declared alone, or an entry of a vector."""

import math
from collections.abc import Sequence

from priorly.algebra.expression import Expr, Number, call
from priorly.algebra.ranges import range_of
from priorly.binding.attributes import replacing_data
from priorly.binding.declared import Declared
from priorly.binding.row_order import refuse_disorder
from priorly.errors import DataError, ModelError, Place
from priorly.model.conditions import is_whole
from priorly.model.graph import Unknown, data_in, is_known, ranges_in
from priorly.model.vectors import Nested, apply, choose, flatten, rank
from priorly.notation.syntax import Node
from priorly.tables.labels import Levels
from priorly.tables.neighbours import Lag, Timeline, moved_to, owner
from priorly.tables.symbols import POSITION, ROW, Column, Datum, Level, Plate
from priorly.wording import listing, nearest


def indexed(scope: Declared, base: Node, *index: Node) -> Nested:
    name = base.word if base.kind == "name" else ""
    name = f"missing {name}" if f"missing {name}" in scope.bindings and not scope.has_rows else name
    bound = scope.bindings.get(name)
    is_vector = bound and _is_unknown(scope, index[0]) and (bound.copies or _is_copied(scope, name))
    if bound and bound.level is not None and not is_vector:
        width = len(bound.level.plate.columns)
        value, index = at_group(scope, name, _group(scope, name, bound.level.plate, index[:width])), index[width:]
    elif parts := scope.declared_parts(name):
        if len(index) == 1 and (column := _grouping(scope, index[0])):
            return choose(Level((column,), Plate((), list(parts))), list(parts.values()))
        labelled = Levels(list(parts), scope.data.case)
        return list(parts.values())[label_position(",".join(map(_word, index)), labelled, name)]
    else:
        value = scope.vector(base)
        if name and (found := in_other_row(scope, base, value, index)):
            return found
    whole = base.base if base.kind == "index" else name
    for label in index:
        if isinstance(value, Expr):
            raise ModelError(f"{base.source} has no parts to pick from.", label.place)
        numbers = [str(k) for k in range(1, len(value) + 1)]
        labels = scope.part_labels.get(whole, numbers) if _word(label) not in numbers else numbers
        if column := _grouping(scope, label):
            value = choose(Level((column,), Plate((), labels)), value)
        elif _word(label) not in labels and label.kind not in ("text", "number") and scope.is_bound(label):
            value = choose(_computed(scope, label, len(value)) - 1, value)
        else:
            value = value[label_position(label, Levels.of(labels, scope.data.case), base.source)]
    return value


def in_other_row(scope: Declared, base: Node, value: Nested, index: Sequence[Node]) -> Expr | None:
    """For what has a value in each row: that in an earlier row, in the row itself, or in one given by number."""
    steps = [at for at, node in enumerate(index) if scope.outline.is_step(node)]
    words = [(node.children[0] if at in steps else node) for at, node in enumerate(index)]
    is_typed = (
        scope.spelt_out(base).kind == "list" and rank(value) == 1 and not any(own.symbols for own in flatten(value))
    )
    if is_typed and steps and words[steps[0]].word == ROW and _steps(scope, index[steps[0]]) < 0:
        value = scope.scalar(base)
    if not isinstance(value, Expr) or not data_in([value]):
        return None
    if len(index) == 1 and index[0].kind == "number":
        return _in_row(scope, value, base, index[0])
    columns = tuple(column for node in words if (column := _grouping(scope, node)))
    if len(columns) < len(index) or len(steps) > 1:
        return None
    if not steps or not (back := -_steps(scope, index[steps[0]])):
        return value
    if back < 0:
        raise ModelError(f"{base.source} can be taken only from earlier rows, as in {base.source}[row - 1].")
    scope.data.require_rows("a lag")
    if scope.data.weights:
        raise ModelError("With weights, a row stands for several, so it has no lag. Write each row out.")
    time = columns[steps[0]]
    if columns == (time,) and scope.data.is_row_number(time):
        refuse_disorder(scope.data)

    def lagged(datum: Expr) -> Expr:
        assert isinstance(datum, Datum)
        return Lag(datum, columns, time, back)

    return replacing_data(lagged)(value)


def _in_row(scope: Declared, value: Expr, base: Node, number: Node) -> Expr:
    rows = scope.data.to_reduce([row := Column(ROW if scope.data.is_row_number(ROW) else POSITION), *data_in([value])])
    if (found := rows.first(call("==", row, float(number.word)))) is None:
        raise DataError(f"{base.source} has no value in row {number.word}.", number.place)
    return replacing_data(lambda datum: Number(found.values[datum]))(value)


def _steps(scope: Declared, node: Node) -> int:
    """Those of an index such as year - 1."""
    signed = (getattr(scope.scalar(own), "value", 0.5) for own in node.children[1:])
    steps = sum(-own if sign == "-" else own for sign, own in zip(node.words, signed, strict=True))
    if not float(steps).is_integer() or abs(steps) > 1e9:
        raise ModelError(f"A step must be a whole number, which {node.source} is not.", node.place)
    return int(steps)


def label_position(label: Node | str, levels: Sequence[str] | Plate, whose: str, place: Place | None = None) -> int:
    word, place = (label, place) if isinstance(label, str) else (_word(label), label.place)
    known = levels.labels if isinstance(levels, Plate) else Levels.of(levels)
    if (position := known.find(word)) < 0:
        offer = f" For a new group, write next({whose})." if word == "new" else nearest(word, known[:5000])
        offer = f" Did you mean {alike}?" if (alike := known.look_alike(word)) else offer
        raise ModelError(f"{whose} has no {word}.{offer} It has {listing(known)}.", place)
    return position


def at_group(scope: Declared, name: str, index: Expr) -> Nested:
    """A repeated name under another index: one position, or the labels of another column."""
    value, level, _ = scope.bindings[name]
    if index == level or level is None:
        return value
    others = [datum for datum in data_in(flatten(value)) if owner(datum) != level]
    known: dict[Expr, float] = {}
    if others and isinstance(index, Number):
        row = scope.data.rows([level, *others]).one_for_each(level).first(call("==", level, index))
        if row is None:
            raise DataError(f"{name}[{level.plate.levels[int(index.value)]}] needs a cell that is empty.")
        known = row.values
    elif others:
        raise ModelError(f"{name} is defined from {others[0].name}, so only {level.name} or a label can index it.")

    def replace(datum: Expr) -> Expr:
        found = Number(known[datum]) if datum in others else moved_to(datum, index)
        if isinstance(found, Number) and isinstance(index, Number) and math.isnan(found.value):
            raise DataError(f"{name}[{level.plate.levels[int(index.value)]}] needs a value that there is not.")
        return found

    return apply(replacing_data(replace), value)


def _group(scope: Declared, name: str, plate: Plate, index: Sequence[Node]) -> Expr:
    """One label, or each row's. A computed index is a column like any other, whose values are looked up as labels."""
    if len(columns := [column for node in index if (column := _grouping(scope, node))]) == len(plate.columns):
        return Level(tuple(columns), plate)
    if (
        isinstance(plate, Timeline)
        and len(index) == len(plate.columns)
        and scope.outline.is_step(time := index[plate.axis])
    ):
        now = _group(scope, name, plate, [time.children[0] if node is time else node for node in index])
        if isinstance(now, Level):
            return plate.moved(now, _steps(scope, time))
    if (position := plate.labels.find(",".join(map(_word, index)))) >= 0:
        return Number(position)
    labels, columns, formulas = [], [], {}
    for node in index:
        column = _grouping(scope, node)
        value = scope.scalar(node) if not column and node.kind != "text" and scope.is_bound(node) else None
        if value and value.symbols and scope.has_rows and is_known(value):
            column = node.source + "'" * scope.header.has(node.source)
            scope.data.derive(column, value, data_in([value]))
            formulas[column] = value
        labels.append(f"{value.value:.15g}" if isinstance(value, Number) and node.kind != "number" else _word(node))
        columns += [column] if column else []
    if len(columns) == len(plate.columns):
        return Level(tuple(columns), plate, formulas)
    return Number(label_position(",".join(labels), plate, name))


def _grouping(scope: Declared, node: Node) -> str | None:
    """The column that an index ranges over, if it is not one label."""
    return scope.label_column(node) if scope.has_rows else None


def _computed(scope: Declared, node: Node, count: int) -> Expr:
    index = scope.scalar(node)
    if all(isinstance(symbol, Datum | Unknown) for symbol in index.symbols):
        rows = scope.data.rows(data_in([index]))
        lower, upper = range_of(index, ranges_in(scope.parameters, rows))
        if lower < 1 or upper > count or not is_whole(index, rows, scope.parameters):
            raise ModelError(
                f"The index must be a whole number from 1 to {count}, but {node.source} has values "
                f"from {lower:g} to {upper:g}.",
                node.place,
            )
    return index


def _is_copied(scope: Declared, name: str) -> bool:
    """As the rows of T ~ Dirichlet([1, 1])^2 are."""
    return any(own.title == name and own.random and own.law is not own.value for own in scope.outline.declarations)


def _is_unknown(scope: Declared, node: Node) -> bool:
    """As the class of a row is."""
    return any(name.word in scope.parameters for name in node.names())


def _word(node: Node) -> str:
    return node.word if node.kind in ("name", "text", "number") else node.source
