"""A latent series: a statement for each step that looks back at earlier ones, and those for its first steps."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from priorly.algebra.expression import ONE, Expr, Number
from priorly.algebra.ranges import EVERYTHING, range_of
from priorly.binding.attributes import as_attributes, group_rows, refuse_lacking
from priorly.binding.declared import Binding
from priorly.binding.implied_priors import BY_USE
from priorly.binding.outline import Declaration
from priorly.binding.overrides import Overrides, steps_of
from priorly.binding.requirements import Requirements
from priorly.binding.scope import Scope
from priorly.binding.spelling import LawReader
from priorly.errors import ModelError
from priorly.model.built_laws import Bounded, Mixed
from priorly.model.graph import Factor, Parameter, Quantity, Unknown, ranges_in, unknowns_in
from priorly.model.laws import Categorical, Improper, Law, Named
from priorly.model.linked import Series
from priorly.model.vectors import flatten
from priorly.numerics.arrays import Booleans
from priorly.tables.neighbours import Attribute, Timeline, by_group
from priorly.tables.symbols import Level


class BoundPrior(NamedTuple):
    factor: Factor
    required: Requirements
    quantity: Quantity
    echo: Mapping[int, str]
    """By the identity of each declaration."""
    notes: Sequence[str] = ()


class SeriesBinder:
    """Its name is bound at once, so that its own law, and any others in a circle with it, can look back at it."""

    def __init__(self, declaration: Declaration, level: Level, scope: Scope) -> None:
        assert isinstance(level.plate, Timeline)
        self._declaration, self._name, self._scope, self._level = declaration, declaration.title, scope, level
        self._plate, self._target = level.plate, Unknown(self._name, level)
        self._starts = [(own, steps_of(own, level.plate)) for own in scope.outline.overrides(declaration) if own.random]
        scope.parameters[self._name] = Parameter(level.plate, (1, 1), True)
        scope.bindings[self._name] = Binding(self._target, level)
        self.fixed = Overrides(declaration, level, scope, only_fixed=True)
        self.required = Requirements(scope)
        self.echo: dict[int, str] = {}
        self._own: Booleans = np.any([self.fixed.groups, *(groups for _, groups in self._starts)], axis=0)
        if (np.sum([self.fixed.groups, *(groups for _, groups in self._starts)], axis=0) > 1).any():
            raise ModelError(f"A step of {self._name} has two statements of its own. Remove one.", declaration.place)

    def prepare(self) -> None:
        """Until its own law is read, it has the values of its first step."""
        if self._starts:
            self._adopt(self._read(*self._starts[0]))
        self._scope.bindings[self._name] = Binding(self._value(self._scope.bindings[self._name].value), self._level)

    def _value(self, usual: object) -> Expr:
        assert isinstance(usual, Expr)
        parameter = self._scope.parameters[self._name]
        is_linear = not parameter.discrete and (parameter.range == EVERYTHING or not self._starts)
        return flatten(self.fixed.applied(usual, is_linear))[0]

    def _read(self, declaration: Declaration, groups: Booleans, test: Expr = ONE) -> Law:
        """The law of these groups."""
        reader = LawReader(self._scope)
        law, text = reader.read(declaration.value)
        is_plain = isinstance(law, Named | Bounded | Mixed | Categorical | Improper) and not law.atomic
        if not is_plain or law.name in BY_USE:
            raise ModelError(
                f"A step of a series cannot follow {law.name}. It is one number, with a density; for several, write "
                "a series for each.",
                declaration.place,
            )
        self.echo[id(declaration)] = f"{declaration.spelling} ~ {text}{reader.comment}"
        own = as_attributes(self._level, self._scope.data, self._name, ~groups)
        reader.required.rewrite(own)
        self.required.take(reader.required, test)
        refuse_lacking(self._level, (law := law.map(own)).expressions, self._name)
        return law

    def _adopt(self, law: Law) -> bool:
        """Give the unknown the values of the law, and say whether it had others. Bounds that move on have no end."""
        scope, name = self._scope, self._name
        ranges = ranges_in(scope.parameters, group_rows(self._level, law.expressions, scope.data, name))
        ends = [
            end if name in (u.name for u in unknowns_in([bound])) else range_of(bound, ranges)[side]
            for side, (bound, end) in enumerate(zip(law.bounds(), EVERYTHING, strict=True))
        ]
        before = scope.parameters[name], scope.bindings[name]
        scope.parameters[name] = Parameter(self._plate, (ends[0], ends[1]), law.discrete)
        usual = law.usual if isinstance(law, Series) else law
        value = usual.value_of(self._target)
        scope.bindings[name] = Binding(self._value(value) if isinstance(law, Series) else value, self._level)
        if isinstance(usual, Categorical) and usual.labels:
            scope.value_labels[name] = dict(zip(usual.labels, usual.values, strict=True))
        return before != (scope.parameters[name], scope.bindings[name])

    def _law(self) -> Series:
        self.required = Requirements(self._scope)
        tests = [Attribute(self._level, groups.astype(float)) for _, groups in self._starts]
        starts = [(test, self._read(*start, test)) for test, start in zip(tests, self._starts, strict=True)]
        is_usual = Attribute(self._level, (~self._own).astype(float), ONE)
        usual = self._read(self._declaration, ~self._own, is_usual)
        for (declaration, _), (_, law) in zip(self._starts, starts, strict=True):
            if (law.discrete, getattr(law, "labels", None)) != (usual.discrete, getattr(usual, "labels", None)):
                raise ModelError(
                    f"{declaration.spelling} must take the same kind of values as each other {self._name}, with the "
                    "same labels if it has any.",
                    declaration.place,
                )
        return Series(usual, starts)

    def bind(self, later: Sequence[str]) -> BoundPrior:
        """`later` are the series that may depend on this one at the same step."""
        if self._adopt(law := self._law()):
            law = self._law()
        self._refuse_circle(law, [self._name, *later])
        value = self._scope.bindings[self._name].value
        assert isinstance(value, Expr)
        rows = group_rows(
            self._level, [*law.expressions, value, *self.required.expressions], self._scope.data, self._name
        )
        factor = Factor(self._name, (self._target,), law, rows, False, self._declaration.place)
        clock, steps = self._plate.clock, self._plate.steps
        paced = f"A step of {clock.column} is {clock.interval}, from {clock.label(steps[0])}." if clock.unit else ""
        quantity = Quantity(self._name, value, "", self._level, rows)
        return BoundPrior(factor, self.required, quantity, self.echo, [paced] * bool(paced))

    def _refuse_circle(self, law: Series, names: Sequence[str]) -> None:
        moment = self._plate.moment
        for own, groups in zip(law.laws, [~self._own, *(groups for _, groups in self._starts)], strict=True):
            for unknown in unknowns_in(own.expressions):
                index = unknown.index or self._level
                if unknown.name in names and self._scope.parameters[unknown.name].plate is self._plate:
                    at = index.value if isinstance(index, Number) else by_group(index, len(moment))
                    if (ahead := groups & (moment[np.asarray(at, dtype=np.intp)] >= moment)).any():
                        label = self._plate.levels[int(np.argmax(ahead))]
                        raise ModelError(
                            f"The model is circular: {self._name}[{label}] depends on {unknown.name} at that step or "
                            f"a later one. Look only back, as in {unknown.name}[{self._plate.clock.column} - 1].",
                            self._declaration.place,
                        )
