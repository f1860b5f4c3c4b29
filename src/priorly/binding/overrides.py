"""A statement for one label, which overrides the one for all.

The repeated unknown keeps all its groups, and so shares its plate with any others. Nothing depends on its value in an
overridden group, whose prior therefore integrates to 1.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from priorly.algebra.expression import Expr, call, product
from priorly.binding.implied_priors import BY_USE
from priorly.binding.indexing import label_position
from priorly.binding.outline import Declaration
from priorly.binding.scope import Scope
from priorly.errors import ModelError
from priorly.model.graph import data_in
from priorly.model.laws import Improper, Law, X
from priorly.model.vectors import Nested, apply, flatten, part_names
from priorly.numerics.arrays import Booleans
from priorly.tables.neighbours import Neighbour, Timeline
from priorly.tables.symbols import Level


def steps_of(own: Declaration, plate: Timeline) -> Booleans:
    """The groups of a statement for one time. It holds for every series, unless it names one."""
    index, groups = own.target.children[1:], np.ones(len(plate), dtype=bool)
    if len(index) != len(plate.columns):
        raise ModelError(f"{own.title} needs an index for each of {', '.join(plate.columns)}.", own.target.place)
    for node, (column, (codes, levels)) in zip(index, plate.cells.items(), strict=True):
        if column == plate.clock.column:
            groups &= codes == plate.clock.step(node.word) - plate.steps.start
        elif node.kind != "name" or node.word.casefold() != column.strip().casefold():
            groups &= codes == label_position(node, levels, column)
    return groups


class Overrides:
    def __init__(self, general: Declaration, level: Level | None, scope: Scope, only_fixed: bool = False) -> None:
        self._name = general.title
        self.groups = np.zeros(len(level.plate) if level else 1, dtype=bool)
        self._values: dict[Expr, tuple[Nested, Declaration]] = {}
        """By the test that a row is in another group."""
        for own in (own for own in scope.outline.overrides(general) if not (only_fixed and own.random)):
            place = own.target.place
            if level is None:
                raise ModelError(
                    f"{own.title} overrides one group, but {self._name} is not repeated. Write {self._name}[group] "
                    "for all of them, or give each part a statement of its own.",
                    place,
                )
            if isinstance(level.plate, Timeline):
                groups = steps_of(own, level.plate)
            else:
                label = own.title[len(self._name) + 1 : -1]
                groups = np.arange(len(level.plate)) == label_position(label, level.plate, self._name, place)
            if (self.groups & groups).any():
                raise ModelError(f"{own.title} has two statements of its own. Remove one.", place)
            self.groups |= groups
            first = int(np.argmax(groups))
            index = level
            if groups.sum() > 1:
                index = Neighbour(level, level.plate, np.where(groups, first, np.arange(len(groups))) * 1.0, level)
            test = call("!=", index, first)
            value = scope.bindings[own.title].value if own.random else scope.entries(own.value)
            self._values[test] = value, own

    @property
    def declarations(self) -> Sequence[Declaration]:
        return [own for _, own in self._values.values()]

    @property
    def tests(self) -> list[Expr]:
        return list(self._values)

    def applied(self, general: Nested, linear: bool) -> Nested:
        """Indicators keep a `linear` predictor one sum, and cases keep the kernel of a rate or a probability."""

        def either(test: Expr, usual: Expr, own: Expr) -> Expr:
            return test * usual + call("not", test) * own if linear else call("where", test, usual, own)

        for test, (value, own) in self._values.items():
            if not isinstance(value, Expr) and part_names(value) != part_names(general):
                raise ModelError(f"{own.title} must have as many parts as each other {self._name}.", own.place)
            if columns := data_in(flatten(value)):
                raise ModelError(f"{own.title} is one value, so it cannot vary with {columns[0].name}.", own.place)
            general = apply(partial(either, test), general, value)
        return general

    def made_proper(self, law: Law) -> Law:
        """In the overridden groups."""
        if not self._values or law.proper:
            return law
        if not isinstance(law, Improper) or law.name in BY_USE:
            raise ModelError(f"No group can be overridden under this {law.name}. Give {self._name} a proper prior.")
        usual = product(*self._values)
        kernel = call("weigh", usual, law.kernel) - (1 - usual) * call("square", X) / 2
        return Improper(f"{law.name} in its other groups", kernel, law.lower, law.upper)
