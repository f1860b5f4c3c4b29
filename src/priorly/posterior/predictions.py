"""The names of a model as a question sees them, with `next(...)` for what has not been observed yet."""

from __future__ import annotations

import copy
from collections.abc import Hashable, Iterable, Mapping
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from priorly.algebra.calculus import zeros
from priorly.algebra.expression import ONE, ZERO, Expr, Number, call, evaluate, product, substitute
from priorly.algebra.ranges import range_of
from priorly.binding.indexing import label_position
from priorly.binding.reductions import REDUCTIONS
from priorly.binding.scope import Scope
from priorly.distributions.binomial import Binomial
from priorly.distributions.gamma import Gamma
from priorly.distributions.negative_binomial import NegativeBinomial
from priorly.errors import PriorlyError, QuestionError
from priorly.model.built_laws import Censored
from priorly.model.graph import Factor, Model, Unknown, data_in, is_group_test, ranges_in, unknowns_in
from priorly.model.laws import Condition, Law, Named, holds
from priorly.model.vector_laws import VectorLaw
from priorly.model.vectors import MAX_VECTOR, Nested, apply
from priorly.notation.syntax import Node
from priorly.posterior.constants import constants_of, with_constants
from priorly.posterior.forms import KINDS
from priorly.questions.new_draws import Draw, Extremum
from priorly.tables.cells import spell
from priorly.tables.data import Data
from priorly.tables.labels import Levels, meaning
from priorly.tables.symbols import Column, Datum, Level, Match, marks_gaps
from priorly.wording import listing, nearest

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
        self.model, self._case = model, case
        self.notes: list[str] = []

    def needs(self, factor: Factor) -> list[str]:
        return list(
            dict.fromkeys(c for datum in self.inputs(uncensored(factor.law).expressions) for c in datum.columns)
        )

    def inputs(self, expressions: Iterable[Expr]) -> list[Datum]:
        """The data in them, with a computed index replaced by what it is computed from."""
        found: list[Datum] = []
        for datum in data_in(expressions):
            if isinstance(datum, Level) and datum.formulas:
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
        (found,) = self.all_known(factor, [setting], data)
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
            label = _label(value)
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
        datum = node.index if isinstance(node, Unknown) else node.args[0] if is_group_test(node) else node
        if not isinstance(datum, Datum):
            return None
        if marks_gaps(datum):  # A new row has none.
            return ZERO
        missing = [column for column in datum.columns if column not in setting]
        if missing and not (isinstance(node, Unknown) and missing == ["row"]):
            wanted = ", ".join(f"{column}=..." for column in self.needs(factor) if column != "row" or column in missing)
            raise QuestionError(f"A new {factor.name} depends on {missing[0]}. Write next({factor.name}, {wanted}).")
        value = self._value(datum, setting)
        if is_group_test(node):
            return ONE if value is None else None
        if value is not None:
            return Unknown(node.name, value) if isinstance(node, Unknown) else value
        if isinstance(node, Unknown):
            return self._new_group(node, datum, setting)
        return Number(label_position(self._label(datum, setting), self.levels(datum), datum.name))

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
        if isinstance(datum, Level):
            return self.levels(datum).find(label_in(datum, setting))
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


class Upcoming(NamedTuple):
    """A call of `next`."""

    factor: Factor
    law: Law
    key: Hashable
    copies: int | None
    value: Nested
    """What is asked for, in terms of the factor's targets."""

    def draw(self, copy: int) -> Nested:
        draws: dict[Expr, Expr] = {
            t: Draw(self.factor.name, (self.key, copy), self.law, part) for part, t in enumerate(self.factor.targets)
        }
        draws |= {t - 1: draw - 1 for t, draw in draws.items()}  # A label's position, from 0.
        return apply(lambda entry: substitute(entry, draws), self.value)


class QuestionScope(Scope):
    has_rows = False

    def __init__(self, model: Model, scope: Scope, question: Node) -> None:
        vars(self).update(vars(scope))
        self._model_scope, self.predictor = copy.copy(scope), Predictor(model, scope.data.case)
        self._calls = list(_calls_of_next(question, ""))

    _picked_from: Node | None = None
    """What the latest index stands after. In next(y, n=3)[1], a vector y is one draw."""

    def _match(self, node: Node, text: Node) -> Expr:
        case = self.data.case
        if node.callee == "next" and (factor := self.upcoming(node, False).factor).observed:
            for level in data_in(factor.targets):
                if isinstance(level, Level):
                    at = label_position(text, Levels(level.plate.levels, case), level.name)
                    return call("==", self.scalar(node), factor.law.value_of(Number(at + 1)))
                if isinstance(level, Match) and meaning(level.label, case) == meaning(text.word, case):
                    return self.scalar(node)
                if isinstance(level, Match):
                    raise QuestionError(
                        f'The model tells only whether {level.name} is "{level.label}". '
                        f'For any other value, write {node.source} != "{level.label}".'
                    )
        return super()._match(node, text)

    def _index(self, node: Node, vector: bool) -> Nested:
        if (word := node.children[0].source) in KINDS and not self.outline.declares(word):
            raise QuestionError(f"{word}[...] must be the whole question. Ask for each part separately.")
        self._picked_from = node.children[0]
        return super()._index(node, vector)

    def _call(self, node: Node, vector: bool) -> Nested:
        if node.callee in KINDS and node.callee not in REDUCTIONS:
            raise QuestionError(f"{node.callee}(...) must be the whole question. Ask for each part separately.")
        if node.callee != "next":
            return super()._call(node, vector)
        new = self.upcoming(node, False) if node is self._picked_from else None
        if new is None or not isinstance(new.law, VectorLaw):
            new = self.upcoming(node, vector)
        if new.copies is None:
            return new.draw(0)
        if not vector:
            raise QuestionError(
                f"With n=, next gives {new.copies} draws. Put it in sum(...), mean(...), min(...) or max(...)."
            )
        if new.copies > MAX_VECTOR:
            raise QuestionError(f"This needs each draw to be simulated, which is limited to n={MAX_VECTOR}.")
        return tuple(new.draw(copy + 1) for copy in range(new.copies))

    def _reduce(self, name: str, argument: Node) -> Expr:
        """The sum or an extreme of many draws is one variable, if nothing else is asked of those draws."""
        kind = "sum" if name == "mean" else name
        if argument.callee == "next" and kind in ("sum", "min", "max"):
            new = self.upcoming(argument)
            others = [(outer, self.upcoming(inner)) for outer, inner in self._calls]
            kinds = {"sum" if outer == "mean" else outer for outer, other in others if other.key == new.key}
            if (
                new.copies
                and kinds == {kind}
                and new.value == new.factor.targets[0]
                and (law := repeated(new.law, new.copies, kind))
            ):
                return Draw(new.factor.name, (new.key, kind), law) / (new.copies if name == "mean" else 1)
        return super()._reduce(name, argument)

    def upcoming(self, node: Node, several: bool = True) -> Upcoming:
        """Where `several` draws may stand, n is their number. Elsewhere it is the model's own n, if it has one."""
        positional, named = node.arguments()
        if len(positional) != 1:
            raise QuestionError("next takes one observed name, then keywords, as in next(y, dose=2).", node.place)
        factor, value = self._target(positional[0])
        needed, count = self.predictor.needs(factor), None
        setting: dict[str, float | str] = {}
        constants, settable = dict[str, Node](), constants_of(factor, self._model_scope)
        priors = [f for f in self.predictor.model.factors if not f.observed]
        allowed = [*needed, *(column for prior in priors for column in self.predictor.needs(prior))]
        for keyword, given in named:
            column = keyword.word if keyword.word in allowed else self.header.find(keyword.word, keyword.place)
            if column in setting or keyword.word in constants or (keyword.word == "n" and count):
                raise QuestionError(f"{keyword.word} is given twice. Keep one.", keyword.place)
            if column in allowed:
                setting[column or ""] = self._given(given)
            elif keyword.word in settable and not (several and keyword.word == "n"):
                constants[keyword.word] = given._replace(
                    kind="number", words=(repr(self.constant(given)),), children=()
                )
            elif keyword.word == "n":
                if (count := self.constant(given)) < 1 or not count.is_integer():
                    raise QuestionError("n, the number of new draws, must be a whole number from 1.", given.place)
            else:
                raise QuestionError(
                    f"A new {factor.name} does not depend on a column {keyword.word}.{nearest(keyword.word, allowed)} "
                    f"It depends on {listing(needed) or 'no column'}.",
                    keyword.place,
                )
        factor = with_constants(factor, constants, self._model_scope) if constants else factor
        known = self.predictor.known(factor, setting, self.data)
        labels = {column: meaning(_label(own), self.data.case) for column, own in known.items()}
        key = tuple(sorted([*labels.items(), *((name, own.word) for name, own in constants.items())])), count
        return Upcoming(
            factor, self.predictor.law(factor, known), (factor.name, key), int(count) if count else None, value
        )

    def _given(self, node: Node) -> float | str:
        if node.kind == "text" or (node.kind == "name" and not self.is_bound(node)):
            return node.word
        signed = node.kind == "signed" and node.word == "-"
        digits = node.children[0] if signed else node
        value = self.constant(node)
        return Numeral.spelt(value, "-" * signed + digits.word) if digits.kind == "number" else value

    def _target(self, node: Node) -> tuple[Factor, Nested]:
        """The factor that draws this, and the way from its targets to what is asked for."""
        factors = self.predictor.model.factors
        for factor in factors:
            if factor.name == node.source or (node.kind == "name" and factor.name == node.word):
                law, targets = factor.law, factor.targets
                return factor, targets if isinstance(law, VectorLaw) else law.value_of(targets[0])
        try:
            wanted = self._model_scope.scalar(node)
        except PriorlyError:
            wanted = ZERO
        for factor in factors:
            if wanted in factor.targets:
                return factor, wanted
            if isinstance(wanted, Column) and factor.observed and list(factor.targets[0].symbols) == [wanted]:
                inverse = zeros(factor.targets[0], wanted, lambda _: None, factor.targets[0]) or []
                if inverse := [x for x in inverse if _undoes(x, wanted, factor)]:
                    return factor, inverse[0]
            if (
                isinstance(wanted, Column)
                and factor.observed
                and isinstance(match := factor.targets[0], Match)
                and match.name == wanted.name
            ):
                return factor, match
        names = [factor.name for factor in factors if factor.observed] or [factor.name for factor in factors]
        raise QuestionError(
            f"next needs something that has a distribution: {listing(names)}.{nearest(node.source, names)}", node.place
        )


def _undoes(inverse: Expr, column: Column, factor: Factor) -> bool:
    """Whether an inverse of the observed transformation gives the column back, at both ends of its range."""
    ends = np.array(factor.rows.range(column))
    return bool(np.allclose(evaluate(inverse, {column: ends}), ends, atol=0))


def repeated(law: Law, count: int, kind: str) -> Law | None:
    """The law of the sum, min or max of draws that share their arguments, if it is known."""
    if isinstance(law, VectorLaw) or law.atomic:
        return None
    if kind != "sum":
        return Extremum(law, count, kind == "max")
    if not isinstance(law, Named):
        return None
    n = Number(count)
    match law.name, law.expressions:
        case "Normal", (mean, sd):
            return Named(law.family, n * mean, n**0.5 * sd)
        case (("Poisson" | "ChiSquared" | "Cauchy"), arguments):
            return Named(law.family, *(n * argument for argument in arguments))
        case (("Exponential" | "Gamma"), (*shape, rate)):
            return Named(Gamma, product(n, *shape), rate)
        case (("Bernoulli" | "Binomial"), (*trials, p)):
            return Named(Binomial, product(n, *trials), p)
        case (("Geometric" | "NegativeBinomial"), (*successes, p)):
            return Named(NegativeBinomial, product(n, *successes), p)
    return None


def _calls_of_next(node: Node, outer: str) -> list[tuple[str, Node]]:
    """Each call of `next`, with the name of the function that is applied straight to it."""
    own = [(outer, node)] if node.callee == "next" else []
    inner = node.callee if len(node.children) == 2 else ""
    return own + [found for child in node.children for found in _calls_of_next(child, inner)]


def uncensored(law: Law) -> Law:
    return law.base if isinstance(law, Censored) else law


def label_in(datum: Datum, setting: Setting) -> str:
    return ",".join(_label(setting.get(column, "new")) for column in datum.columns)


def _label(value: float | str) -> str:
    return value.label if isinstance(value, Numeral) else spell(value)
