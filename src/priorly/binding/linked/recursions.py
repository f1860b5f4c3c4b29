"""A recursion: definitions for each step that look back at each other, and those for their first steps."""

import graphlib
from collections.abc import Sequence
from functools import partial

import numpy as np

from priorly.algebra.expression import Expr, Number, Symbol, add, call, substitute
from priorly.algebra.operations import Operation
from priorly.algebra.ranges import EVERYTHING
from priorly.binding.attributes import as_attributes, before_the_start, lacking_in, replacing_data
from priorly.binding.declared import Binding
from priorly.binding.outline import Declaration
from priorly.binding.overrides import steps_of
from priorly.binding.plates import Plates
from priorly.binding.scope import Scope
from priorly.errors import DataError, ModelError, placed
from priorly.model.graph import Parameter, Unknown, data_in, unknowns_in
from priorly.model.recursion import Past, Recursion, Rule, Written
from priorly.numerics.arrays import Booleans, Floats
from priorly.tables.neighbours import Attribute, Lag, Neighbour, Timeline, by_group, moved_to
from priorly.tables.symbols import Datum, Level

_MOST_SEASONS = 60
"""Groups of an unknown that changes from step to step."""


def recursive(block: Sequence[Declaration]) -> list[Declaration]:
    """The repeated definitions of a block, if its definitions are circular among themselves."""
    defined = {own.title: own for own in block if not own.random}
    try:
        graphlib.TopologicalSorter({name: defined.keys() & own.needs for name, own in defined.items()}).prepare()
    except graphlib.CycleError:
        if found := [own for own in defined.values() if own.groups]:
            return found
        name, place = next((own.title, own.place) for own in defined.values())
        raise ModelError(
            f"{name} looks back at itself, so it needs an index, as in {name}[row] = ....", place
        ) from None
    return []


def bind_recursion(block: Sequence[Declaration], plates: Plates, scope: Scope) -> dict[str, Binding]:
    first, *others = members = recursive(block)
    with placed(first.place):
        level = plates.level(first, scope)
        for own in block:
            if own.random and own.groups:
                raise _unknown_at_each_step(first.title, own.title)
            if not own.groups and not own.random and any(own.title in other.lags for other in block):
                index = first.spelling[first.spelling.index("[") :]
                raise ModelError(f"{own.title} is part of a recursion, so define it as {own.title}{index}.", own.place)
        if level is None or not isinstance(level.plate, Timeline):
            raise ModelError(f"{first.title} takes no step in its own index, so this is circular.")
        for own in (own for own in others if plates.level(own, scope) != level):
            raise ModelError(f"{own.title} and {first.title} look back at each other, so they need one index.")
        return _RecursionBinder(block, members, level, scope).bind()


def _unknown_at_each_step(name: str, unknown: str) -> ModelError:
    return ModelError(
        f"{name} is a recursion, and cannot take {unknown}, which has an unknown for each step. Make {name} a latent "
        f"series instead, by giving it the noise itself, as in {name}[row] ~ Normal(b * {name}[row - 1], s)."
    )


def _value(operation: Operation, arguments: Sequence[Expr], index: Expr) -> Expr:
    """The arguments are the same at all steps of a series, so they need to move only to a fixed position."""
    given = map(replacing_data(lambda own: moved_to(own, index)), arguments) if isinstance(index, Number) else arguments
    return call(operation, index, *given)


class _RecursionBinder:
    """While their right sides are read, the definitions stand in a scope of their own as if they were unknowns."""

    def __init__(self, block: Sequence[Declaration], members: Sequence[Declaration], level: Level, scope: Scope):
        assert isinstance(level.plate, Timeline)
        self._level, self._plate, self._size = level, level.plate, len(level.plate)
        self._members = _in_order(block, members)
        self._names = [own.title for own in self._members]
        self._scope = scope = scope.copied()
        scope.parameters = scope.parameters | dict.fromkeys(self._names, Parameter(level.plate, EVERYTHING, False))
        scope.bindings |= {name: Binding(Unknown(name, level), level) for name in self._names}
        for own in (own for own in block if not own.random and not own.groups):
            scope.define(own.title, own.value)
        self._starts = {own.title: self._read_starts(own) for own in self._members}
        self._arguments: dict[Expr, Symbol] = {}
        self._columns: dict[Expr, Floats] = {}
        self._uses: list[list[tuple[Booleans, Expr]]] = []
        """For each definition, its statements and the groups in which they hold."""

    def _read_starts(self, member: Declaration) -> list[tuple[Booleans, Expr]]:
        scope, found = self._scope, []
        for own in scope.outline.overrides(member):
            if own.random and own.title not in scope.bindings:
                raise ModelError(f"The model is circular: {own.title} depends on the recursion it starts.", own.place)
            value = scope.bindings[own.title].value if own.random else scope.scalar(own.value)
            if not isinstance(value, Expr):
                raise ModelError(f"{own.title} must be one number.", own.place)
            found.append((steps_of(own, self._plate), value))
        if (np.sum([groups for groups, _ in found], axis=0) > 1).any():
            raise ModelError(f"A step of {member.title} has two statements of its own. Remove one.", member.place)
        return found

    def _by_step(self, values: Floats | Booleans) -> Floats:
        return np.ascontiguousarray(values.reshape(-1, len(self._plate.steps)).T)

    def bind(self) -> dict[str, Binding]:
        rules = []
        for member in self._members:
            with placed(member.place):
                rules.append(self._rule(member))
        shape = len(self._plate.steps), self._size // len(self._plate.steps)
        recursion = Recursion(rules, list(self._arguments.values()), self._columns, shape)
        bindings, operations = {}, dict(zip(self._names, recursion.operations, strict=True))
        arguments = list(self._arguments)

        def scanned(node: Expr) -> Expr | None:
            if not isinstance(node, Unknown) or node.name not in operations:
                return None
            return _value(operations[node.name], arguments, node.index or self._level)

        for (name, operation), uses, defined in zip(operations.items(), self._uses, self._defined(), strict=True):
            recursion.written.append(
                Written(
                    [(own, substitute(x, scanned)) for own, x in uses], defined, partial(_value, operation, arguments)
                )
            )
            positions = np.where(defined, np.arange(self._size), np.nan)
            index = self._level if defined.all() else Neighbour(self._level, self._plate, positions, self._level)
            bindings[name] = Binding(_value(operation, arguments, index), self._level)
        return bindings

    def _rule(self, member: Declaration) -> Rule:
        name, own = member.title, as_attributes(self._level, self._scope.data, member.title)
        starts = [(groups, own(self._resolved(value, name))) for groups, value in self._starts[name]]
        rest = ~np.any([np.zeros(self._size, dtype=bool), *(groups for groups, _ in starts)], axis=0)
        usual = own(self._scope.scalar(member.value))
        self._uses.append([(rest, usual), *starts])
        first = [(self._by_step(groups) > 0, self._abstracted(value, name)) for groups, value in starts]
        return Rule(name, self._abstracted(usual, name), first)

    def _resolved(self, expr: Expr, name: str, within: Sequence[Expr] = ()) -> Expr:
        """A start, with the other starts that it names written out."""

        def replace(node: Expr) -> Expr | None:
            if not isinstance(node, Unknown) or node.name not in self._names:
                return None
            for groups, value in self._starts[node.name] if node not in within else ():
                if isinstance(node.index, Number) and groups[int(node.index.value)] and not data_in([value]):
                    return self._resolved(value, name, [*within, node])
            raise ModelError(
                f"{name} can take {node.name} at a fixed step only if that has a value of its own, and a first value "
                "can take no other."
            )

        return substitute(expr, replace)

    def _abstracted(self, expr: Expr, name: str) -> Expr:
        """In the symbols of a `Recursion`."""

        def replace(node: Expr) -> Expr | None:
            if isinstance(node, Datum):
                values = by_group(node, self._size)
                stand_in = np.nan_to_num(values[np.argmin(np.isnan(values))])
                self._columns[node] = self._by_step(np.where(np.isnan(values), stand_in, values))
            if not isinstance(node, Unknown):
                return None
            if node.name in self._names and isinstance(node.index, Number):
                return substitute(self._resolved(node, name), replace)
            if node.name in self._names:
                return Past(self._names.index(node.name), self._lag(node, name))
            if (own := self._of_series(node, name)) is not None:
                return self._arguments.setdefault(own, Symbol("argument", len(self._arguments)))
            return substitute(self._by_season(node), replace)

        return substitute(expr, replace)

    def _lag(self, node: Unknown, name: str) -> int:
        lags = np.arange(self._size) - by_group(node.index or self._level, self._size)
        lags = np.unique(lags[~np.isnan(lags)])
        if not len(lags):
            raise DataError(f"{name} looks further back than the {len(self._plate.steps):,} steps that there are.")
        if len(lags) > 1 or lags[0] < (self._names.index(node.name) >= self._names.index(name)):
            raise ModelError(
                f"{name} can look only a fixed number of steps back at {node.name}, as in "
                f"{node.name}[{self._plate.clock.column} - 1]."
            )
        return int(lags[0])

    def _of_series(self, unknown: Unknown, name: str) -> Unknown | None:
        """With an index that has a value at every step, if each series has just one of them."""
        if not isinstance(index := unknown.index, Datum):
            return unknown
        plate = self._scope.parameters[unknown.name].plate
        assert plate is not None
        groups = self._by_step(by_group(index, self._size))
        least, most = np.fmin.reduce(groups), np.fmax.reduce(groups)
        if not (least < most).any():
            source = index.source if isinstance(index, Neighbour) and index.group == self._level else index
            return Unknown(unknown.name, Neighbour(self._level, plate, np.repeat(least, len(groups)), source))
        if isinstance(plate, Timeline) or len(plate) > _MOST_SEASONS:
            raise _unknown_at_each_step(name, unknown.name)
        return None

    def _by_season(self, unknown: Unknown) -> Expr:
        index, size = unknown.index or self._level, self._scope.parameters[unknown.name].size
        return add(*(call("==", index, at) * Unknown(unknown.name, Number(at)) for at in range(size)))

    def _defined(self) -> list[Booleans]:
        """By definition and group. A series may start late and end early, but cannot pass a value that is lacking."""
        size, complete = self._size, []
        for statements in self._uses:
            lacks = (own & np.isnan(by_group(d, size)) for own, expr in statements for d in data_in([expr]))
            complete.append(~np.any([np.zeros(size, dtype=bool), *lacks], axis=0))
        defined = [own.copy() for own in complete]
        links = [
            (at, self._names.index(u.name), np.flatnonzero(rest & complete[at]), self._lag(u, self._names[at]))
            for at, ((rest, usual), *_) in enumerate(self._uses)
            for u in unknowns_in([usual])
            if u.name in self._names and not isinstance(u.index, Number)
        ]
        rows = self._scope.data.rows([self._level]).keys([self._level])[0].astype(np.intp)
        has_data = np.zeros(size, dtype=bool)
        has_data[rows] = True
        for datum in data_in(expr for statements in self._uses for _, expr in statements):
            if isinstance(datum, Attribute):
                has_data &= ~np.isnan(by_group(datum, size))
        while broken := [
            (at, part, own, lag)
            for at, part, groups, lag in links
            if len(own := groups[defined[at][groups] & ~defined[part][groups - lag]])
        ]:
            for at, part, groups, lag in broken:
                if has_data[groups].any():
                    raise self._gap(part, int(groups[np.argmax(has_data[groups])]) - lag, complete)
                defined[at][groups] = False
        for at in (at for at, own in enumerate(defined) if not own.any()):
            raise self._gap(at, 0, complete)
        return defined

    def _gap(self, part: int, group: int, complete: Sequence[Booleans]) -> DataError:
        """For the last step up to this one that lacks something itself."""
        while complete[part][group]:
            part, group = (part - 1, group) if part else (len(complete) - 1, group - 1)
        plate, name = self._plate, self._names[part]
        used = data_in(expr for groups, expr in self._uses[part] if groups[group])
        causes = [lacking_in(d, group, self._size) for d in used if np.isnan(by_group(d, self._size)[group])]
        subject = f"{name}[{plate.levels[group]}]"
        if any(isinstance(own, Lag | Neighbour) and abs(own.steps) > plate.moment[group] for own in causes):
            return before_the_start(name, plate, group, "= 0", self._members[part].place)
        return DataError(
            f"{subject} needs {causes[0].name}, which the table lacks, and all later steps rest on it. Fill that in, "
            f"or start afresh there with a statement for {subject}.",
            self._members[part].place,
        )


def _in_order(block: Sequence[Declaration], members: Sequence[Declaration]) -> list[Declaration]:
    """Each after those that it takes at the same step."""
    defined = {own.title: own for own in block if not own.random}
    now = {name: [n for n in own.needs if n in defined and n not in own.lags] for name, own in defined.items()}
    return [defined[name] for name in graphlib.TopologicalSorter(now).static_order() if defined[name] in members]
