"""The law of an observation in a new row, whose columns are given."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, partial

from priorly.algebra.expression import ONE, ZERO, Expr, Number, call, evaluate, substitute
from priorly.algebra.ranges import range_of
from priorly.binding.indexing import label_position
from priorly.errors import QuestionError
from priorly.model.built_laws import Censored
from priorly.model.graph import Factor, Model, Unknown, data_in, is_group_test, ranges_in, unknowns_in
from priorly.model.laws import Categorical, Condition, Law, holds
from priorly.model.process import Knots, Weight, knots_of
from priorly.questions.new_draws import Draw, process_at
from priorly.tables.cells import spell
from priorly.tables.data import Data
from priorly.tables.labels import Levels, is_number, meaning
from priorly.tables.neighbours import FullPlate, OfGroup
from priorly.tables.symbols import Datum, Level, Match, marks_gaps
from priorly.wording import listing

Setting = Mapping[str, float | str]
"""The value of each column in a new row."""


class Numeral(float):
    """A number that keeps its spelling, for a column that is also one of labels."""

    label: str

    @classmethod
    def spelt(cls, value: float, label: str) -> Numeral:
        numeral = cls(value)
        numeral.label = label
        return numeral


class Predictor:
    """New draws under a model."""

    def __init__(self, model: Model, case: str | None = None) -> None:
        self.model, self._case, self.function = model, case, "next"
        """What the user wrote, for the refusals."""
        self.notes: list[str] = []

    def needs(self, factor: Factor) -> list[str]:
        return list(
            dict.fromkeys(c for datum in self.inputs(uncensored(factor.law).expressions) for c in datum.columns)
        )

    def settable(self, factor: Factor) -> list[str]:
        """The columns that a new row may be given."""
        factors = [factor, *(other for other in self.model.factors if not other.observed)]
        return [column for own in factors for column in self.needs(own)]

    def shared(self, factor: Factor, setting: Setting) -> Sequence[Expr] | None:
        """The targets in a new row, if other rows may depend on them."""
        return None

    def inputs(self, expressions: Iterable[Expr]) -> list[Datum]:
        """The data in them, with a computed index replaced by what it is computed from."""
        found: list[Datum] = []
        for datum in data_in(expressions):
            if knots := knots_of(datum):
                found += self.inputs(knots.inputs)
            elif isinstance(datum, OfGroup):
                found += self.inputs([datum.group, datum.source or ZERO])
            elif isinstance(datum, Level) and datum.formulas:
                found += [Level((column,), datum.plate) for column in datum.columns if column not in datum.formulas]
                found += self.inputs(datum.formulas.values())
            elif not marks_gaps(datum):
                found.append(datum)
        return found

    def formulas(self) -> dict[str, Expr]:
        """Those of the computed indices, each after any that it uses."""
        found: dict[str, Expr] = {}
        pending = [datum for factor in self.model.factors for datum in factor.data]
        for level in pending:
            if isinstance(level, Level):
                found = {**level.formulas, **found}
                pending += data_in(level.formulas.values())
        return found

    def known(self, factor: Factor, setting: Setting, data: Data) -> Setting:
        """With each label as the fit spells it. One that the fit never saw can only be that of a new group."""
        (found,) = self.all_known(factor, [{**data.looked_up(setting, self.settable(factor)), **setting}], data)
        for name, formula in self.formulas().items():
            if all(column in found for datum in data_in([formula]) for column in datum.columns):
                index = substitute(formula, partial(self._replace, factor=factor, setting=found))
                found = {**found, name: float(evaluate(index, {}))}
        return found

    def all_known(self, factor: Factor, settings: Iterable[Setting], data: Data) -> list[Setting]:
        priors = [other for other in self.model.factors if not other.observed]
        symbols = [symbol for other in (factor, *priors) for symbol in self.inputs(other.law.expressions)]
        grouping = {column for symbol in symbols if isinstance(symbol, Level) for column in symbol.columns}
        compared = {symbol.name for symbol in symbols if isinstance(symbol, Match)}
        own = {symbol.name for symbol in self.inputs(uncensored(factor.law).expressions) if isinstance(symbol, Match)}
        fitted = cache(lambda column: Levels.of(data.labels((column,)).levels))

        def spelt(column: str, value: float | str) -> float | str:
            label = spelling(value)
            if column not in grouping | compared or data.is_row_number(column):
                return value if isinstance(value, str) else float(value)
            if label == "new" and column in grouping:
                return value
            levels = fitted(column)
            if label == "new" and levels.find(label) < 0:
                raise QuestionError(f"{column} has no new label: it is compared with a text. It has {listing(levels)}.")
            if levels.find(label) >= 0 or column in own or column not in grouping:
                label = levels[label_position(label, levels, column)]
            elif alike := levels.look_alike(label):
                raise QuestionError(f'There is no group {label}. Did you mean {alike}? For a new group, write "new".')
            elif levels.is_of_other_kind(label):
                raise QuestionError(f'There is no group {label} among {listing(levels)}. For a new one, write "new".')
            return label if isinstance(value, str) else Numeral.spelt(value, label)

        return [{column: spelt(column, value) for column, value in setting.items()} for setting in settings]

    def law(self, factor: Factor, setting: Setting) -> Law:
        """The law of the factor's targets in a new row."""
        for condition in factor.requirements:
            if not self._can_hold(condition, factor, setting):
                raise QuestionError(f"With these values for a new {factor.name}, {condition.demand}.")
        return uncensored(factor.law).map(
            lambda expr: substitute(expr, lambda node: self._replace(node, factor, setting))
        )

    def vouch_for_mean(self, factor: Factor, is_plain: bool) -> None:
        """Refuse the mean of labels that have no order, and say what stands in for one that does not exist."""
        law, name = uncensored(factor.law), factor.name
        if (labels := outcomes(factor)) and is_plain:
            advice = f'For the probability of one, ask expected({name} == "{labels[0]}", ...).'
            if law.name == "Categorical":
                raise QuestionError(f"{name} has labels, which have no mean. {advice}")
            self.notes.append(f"The mean of {name} is that of its rank, from 1 for {labels[0]}. {advice}")
        elif law.name in ("Cauchy", "StudentT") and is_plain:
            least, most = range_of(law.expressions[0], ranges_in(self.model.parameters, factor.rows))
            if law.name == "Cauchy" or least < 1 or most == 1:
                self.notes.append(f"With a df of 1 or less a new {name} has no mean, so its centre stands in for that.")

    def _can_hold(self, condition: Condition, factor: Factor, setting: Setting) -> bool:
        def known(node: Expr) -> Expr | None:
            return node if isinstance(node, Unknown) else self._replace(node, factor, setting)

        value = substitute(condition.value, known)
        if not unknowns_in([value]):
            return substitute(holds(condition), known) != ZERO
        lower, upper = range_of(value, ranges_in(self.model.parameters, factor.rows))
        outside = upper <= condition.domain.lower or lower >= condition.domain.upper
        return not outside or substitute(condition.when, known) != ONE

    def _replace(self, node: Expr, factor: Factor, setting: Setting) -> Expr | None:
        if (datum := datum_of(node)) is None:
            return None
        if marks_gaps(datum):  # A new row has none.
            return ZERO
        if knots := knots_of(datum):
            inputs = [substitute(own, partial(self._replace, factor=factor, setting=setting)) for own in knots.inputs]
            return self._of_process(node, knots, inputs)
        missing = [column for column in datum.columns if column not in setting]
        if missing and not (isinstance(node, Unknown) and missing == ["row"]):
            raise self.lacking(missing[0], factor)
        value = self._value(datum, setting)
        if is_group_test(node):
            return ONE if value is None else None
        if value is not None:
            return Unknown(node.name, value) if isinstance(node, Unknown) else value
        if isinstance(node, Unknown):
            return self._new_group(node, datum, setting)
        return Number(label_position(self._label(datum, setting), self.levels(datum), datum.name))

    def _of_process(self, node: Expr, knots: Knots, inputs: Sequence[Expr]) -> Expr | None:
        if any(isinstance(own, Number) and not math.isfinite(own.value) for own in inputs):
            raise QuestionError("With these values, the input of a GP is no finite number.")
        return node.source if isinstance(node, Weight) else process_at(knots, inputs)

    def lacking(self, missing: str, factor: Factor) -> QuestionError:
        columns = dict.fromkeys([*self.needs(factor), missing])
        wanted = ", ".join(f"{column}=..." for column in columns if column != "row" or column == missing)
        others = ", or put it in average(...)" * (self.function == "expected")
        example = f"{self.function}({factor.name}, {wanted})"
        return QuestionError(f"A new {factor.name} depends on {missing}. Write {example}{others}.")

    def _label(self, datum: Datum, setting: Setting) -> str:
        return label_in(datum, setting)

    def _value(self, datum: Datum, setting: Setting) -> Expr | None:
        """None for a new group."""
        value = self.number(datum, setting)
        return None if isinstance(datum, Level) and value < 0 else Number(value)

    def number(self, datum: Datum, setting: Setting) -> float:
        """The position of a group is negative if it is a new one."""
        if isinstance(datum, Match):
            return meaning(label_in(datum, setting), self._case) == meaning(datum.label, self._case)
        if isinstance(datum, OfGroup):
            return float(datum.values[int(self.number(datum.group, setting))])
        if isinstance(datum, Level):
            position = self.levels(datum).find(label := label_in(datum, setting))
            if position < 0 and isinstance(datum.plate, FullPlate):
                raise QuestionError(
                    f"Under ICAR an area needs its neighbours, and the map has no {datum.name} {label}. Add it to the "
                    "table of neighbours, and fit again."
                )
            return position
        if isinstance(value := setting[datum.name], str):
            raise QuestionError(f"{datum.name} must be a number, not the text {value}.")
        return value

    def levels(self, datum: Datum) -> Levels:
        assert isinstance(datum, Level)
        return datum.plate.labels if datum.plate.columns else Levels(datum.plate.levels, self._case)

    def _new_group(self, unknown: Unknown, datum: Datum, setting: Setting) -> Expr:
        if (label := self._label(datum, setting)) != "new":
            self.notes.append(f"{label} is not among the groups of {datum.name}, so it is a new one.")
        prior = next(factor for factor in self.model.factors if unknown.name in factor.defines)
        return Draw(prior.name, meaning(label, self._case), self.law(prior, setting), prior.defines.index(unknown.name))


def datum_of(node: Expr) -> Datum | None:
    """The index of an unknown, that of a test for an overridden group, or the node itself."""
    datum = node.index if isinstance(node, Unknown) else node.args[0] if is_group_test(node) else node
    return datum if isinstance(datum, Datum) else None


def with_datum(node: Expr, datum: Expr) -> Expr:
    """With another in place of its `datum_of`."""
    if isinstance(node, Unknown):
        return Unknown(node.name, datum)
    return call("!=", datum, node.args[1]) if is_group_test(node) else datum


def uncensored(law: Law) -> Law:
    return law.base if isinstance(law, Censored) else law


def outcomes(factor: Factor) -> Sequence[str]:
    """The labels that an observation may have, unless they are numbers."""
    levels = [datum.plate.levels for datum in data_in(factor.targets) if isinstance(datum, Level)]
    return levels[0] if levels and isinstance(factor.law, Categorical) and not all(map(is_number, levels[0])) else ()


def label_in(datum: Datum, setting: Setting) -> str:
    return ",".join(spelling(setting.get(column, "new")) for column in datum.columns)


def spelling(value: float | str) -> str:
    return value.label if isinstance(value, Numeral) else spell(value)
