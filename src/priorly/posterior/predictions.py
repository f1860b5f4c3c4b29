"""The names of a model as a question sees them, with `next(...)` for what has not been observed yet."""

from __future__ import annotations

import copy
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from priorly.algebra.calculus import zeros
from priorly.algebra.expression import ZERO, Expr, Number, call, evaluate, product, substitute
from priorly.binding.indexing import label_position
from priorly.binding.reductions import REDUCTIONS
from priorly.binding.scope import Scope
from priorly.distributions.binomial import Binomial
from priorly.distributions.gamma import Gamma
from priorly.distributions.negative_binomial import NegativeBinomial
from priorly.errors import PriorlyError, QuestionError
from priorly.model.graph import Factor, Model, data_in
from priorly.model.laws import Law, Named
from priorly.model.linked import Linked
from priorly.model.vector_laws import VectorLaw
from priorly.model.vectors import MAX_VECTOR, Nested, apply
from priorly.notation.syntax import Node
from priorly.posterior.constants import constants_of, with_constants
from priorly.posterior.forecaster import Forecaster, index_of, indices_of, inverse_for
from priorly.posterior.forms import KINDS
from priorly.posterior.predictor import Numeral, Predictor, Setting, spelling
from priorly.questions.new_draws import Draw, Extremum
from priorly.tables.labels import Levels, meaning
from priorly.tables.neighbours import Lag
from priorly.tables.symbols import Column, Level, Match
from priorly.wording import listing, nearest


class Upcoming(NamedTuple):
    """A call of `next`."""

    factor: Factor
    law: Law
    key: Hashable
    copies: int | None
    value: Nested
    """What is asked for, in terms of the factor's targets."""
    shared: Sequence[Expr] | None = None
    """The targets as steps of a path, which other calls may pass through."""

    def draw(self, copy: int) -> Nested:
        draws: dict[Expr, Expr] = {
            t: Draw(self.factor.name, (self.key, copy), self.law, part) for part, t in enumerate(self.factor.targets)
        }
        draws |= dict(zip(self.factor.targets, self.shared, strict=True)) if self.shared else {}
        draws |= {t - 1: draw - 1 for t, draw in draws.items()}  # A label's position, from 0.
        return apply(lambda entry: substitute(entry, draws), self.value)


class QuestionScope(Scope):
    has_rows = False

    def __init__(self, model: Model, scope: Scope, question: Node) -> None:
        vars(self).update(vars(scope))
        self._model_scope, self.predictor = copy.copy(scope), Predictor(model, scope.data.case)
        self._question = question
        self.times: list[Setting] = []
        """The rows of a series that the question speaks of."""
        if indices_of(model):
            self.predictor = forecaster = Forecaster(model, scope.data)
            self.times += self._rows_in(question, forecaster)
            forecaster.history.give(self.times)

    def _rows_in(self, node: Node, forecaster: Forecaster) -> Iterator[Setting]:
        """What each call says of its row, which another may pass through. A faulty one is refused when it is bound."""
        for own in (own for own in node.within() if own.callee in ("next", "expected")):
            with suppress(PriorlyError):
                named = {self.header.find(key.word) or key.word: given for key, given in own.arguments()[1]}
                setting = {name: self._given(given) for name, given in named.items()}
                yield forecaster.known(forecaster.model.factors[-1], setting, self.data)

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
        return self._beyond_the_fit(*node.children) or super()._index(node, vector)

    def _beyond_the_fit(self, base: Node, *labels: Node) -> Nested | None:
        """A series at a time, or for a label, that the fit does not have."""
        bound, forecaster = self.bindings.get(base.word if base.kind == "name" else ""), self.predictor
        if not (bound and bound.level and (index := index_of(bound.level)) and isinstance(forecaster, Forecaster)):
            return None
        if len(labels) != len(index.columns) or (self.has_rows and any(map(self._is_of_rows, labels))):
            return None
        setting, factor = dict(zip(index.columns, map(self._given, labels), strict=True)), forecaster.model.factors[-1]
        for name in index.others:
            if (label := spelling(setting[name])) != "new":
                label_position(label, self.data.labels((name,)).levels, name, labels[0].place)
        self.times.append(known := forecaster.known(factor, setting, self.data))
        return apply(lambda entry: forecaster.value(entry, factor, known), bound.value)

    def _is_of_rows(self, node: Node) -> bool:
        return any(map(self.label_column, node.names()))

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
            calls = ((out, own) for out in self._question.within() for own in out.children if own.callee == "next")
            uses = {len(out.children) == 2 and out.callee for out, own in calls if self.upcoming(own).key == new.key}
            kinds = {"sum" if use == "mean" else use for use in uses}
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
        factor, value = self.target(positional[0])
        needed, count = self.predictor.needs(factor), None
        setting: dict[str, float | str] = {}
        constants, settable = dict[str, Node](), constants_of(factor, self._model_scope)
        allowed = [*(allowed := self.predictor.settable(factor)), *self.data.keys_to(allowed)]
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
        labels = {column: meaning(spelling(own), self.data.case) for column, own in known.items()}
        key = tuple(sorted([*labels.items(), *((name, own.word) for name, own in constants.items())])), count
        is_alone = not (count or constants or (factor.observed and self.predictor.function == "expected"))
        law = factor.law if isinstance(factor.law, Linked) else self.predictor.law(factor, known)
        shared = self.predictor.shared(factor, known) if is_alone else None
        if isinstance(law, Linked) and not shared:
            raise QuestionError(
                f"Under {law.name}, {factor.name} has one value for each label. Ask {factor.name}[...]."
            )
        if isinstance(forecaster := self.predictor, Forecaster):
            is_series = shared and isinstance(law, Linked)  # Its first step may be fixed.
            whole = self.bindings[factor.name].value if is_series else value
            value = apply(lambda entry: forecaster.value(entry, factor, known, factor.targets), whole)
        return Upcoming(factor, law, (factor.name, key), int(count) if count else None, value, shared)

    def _given(self, node: Node) -> float | str:
        if node.kind == "text" or (node.kind == "name" and not self.is_bound(node)):
            return node.word
        signed = node.kind == "signed" and node.word == "-"
        digits = node.children[0] if signed else node
        value = self.constant(node)
        return Numeral.spelt(value, "-" * signed + digits.word) if digits.kind == "number" else value

    def target(self, node: Node) -> tuple[Factor, Nested]:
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
            is_lagged = any(isinstance(own, Lag) for own in data_in(factor.targets))
            if is_lagged and isinstance(wanted, Column) and (found := inverse_for(wanted, factor, factor.targets[0])):
                return factor, found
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
