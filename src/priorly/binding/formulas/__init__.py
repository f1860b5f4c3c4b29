"""A formula as plain statements: default priors, and the law of the response. The rest of the model stays."""

from __future__ import annotations

import math
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from priorly.binding.formulas import writing
from priorly.binding.formulas.design import INTERCEPT, Design
from priorly.binding.formulas.groups import Effects, Line
from priorly.binding.formulas.response import Response
from priorly.binding.formulas.smooths import Smooth, input_of
from priorly.binding.formulas.survey import Opener, Survey
from priorly.binding.formulas.terms import Terms
from priorly.binding.formulas.variables import labelled, operands, text_of
from priorly.binding.formulas.writing import linear, name, number
from priorly.binding.roles import Header
from priorly.binding.script import Origin
from priorly.errors import ModelError, placed
from priorly.notation.blackboard import lowered
from priorly.notation.blackboard.draft import Draft, words
from priorly.notation.editing import Edit, edited
from priorly.notation.formulas import is_formula
from priorly.notation.parser import parse_model
from priorly.notation.syntax import Node, Statement
from priorly.tables.table import Table
from priorly.wording import listing, nearest

_WIDTH = 2.5
"""Of a coefficient's prior, in usual changes of the predictor for a usual change of its column, as in rstanarm."""


def expand(
    statements: Sequence[Statement], family: str | None, table: Table | None, opener: Opener, weights: str | None
) -> tuple[Sequence[Statement], Origin]:
    formula, *more = (own for own in statements if is_formula(own, Header(table.names if table else ()).has))
    if more:
        raise ModelError("A model may have one formula. Write the others as plain statements.", more[0].place)
    edits: list[Edit] = []
    for statement in statements:
        if statement.relation == "=" and statement.targets[0].source == "family":
            if family is not None:
                raise ModelError("The model names its family, so leave out --family.", statement.place)
            family, edits = statement.value.source, [(statement.place, "")]
    others = [own for own in statements if own is not formula and (own.place, "") not in edits]
    with placed(formula.place):
        expander = _Expander(formula, others, family, _survey(formula, others, table, opener), weights)
    text = edited(formula.place.text, [*edits, (formula.place, "\n".join(expander.lines))])
    return parse_model(text, blackboard=True), Origin(expander.notes, expander.levels)


class _Expander:
    def __init__(
        self, formula: Statement, others: Sequence[Statement], family: str | None, survey: Survey, weights: str | None
    ) -> None:
        self._stated = {word for own in others for target in own.targets for word in words(target)}
        self._survey = survey
        self._response = response = Response(formula, family, survey)
        left = {survey.header.find(word) for node in (*formula.targets, *formula.given) for word in words(node)}
        left.add(survey.header.find(weights or ""))
        fixed = Terms(
            formula.value, survey.header.names, [own for own in survey.header.names if own and own not in left]
        )
        bars = [(node, Terms(node.children[0], survey.header.names), self._groupings(node)) for node in fixed.groups]
        numbers, labels = self._wanted([fixed, *(terms for _, terms, _ in bars)])
        labels += [column for *_, groupings in bars for columns in groupings for column in columns]
        survey.open()
        offset = " + ".join(text_of(node.children[-1], survey) for node in fixed.offsets)
        survey.select([*response.numbers, *numbers], [*response.labels, *(own for own in labels if own != "row")])
        response.measure(offset)
        fixed.intercept |= response.name == "cumulative"
        self._design = Design(fixed, survey)
        varying = [(node, Design(terms, survey), groupings) for node, terms, groupings in bars]
        factors = [own for design in (self._design, *(d for _, d, _ in varying)) for own in design.factors.values()]
        self.levels = {own.column: survey.levels(own.column) for own in factors if own.column}
        self.levels |= {column: response.levels for column in response.labels[:1] if response.levels}
        self.notes = [*self._aliased(), *_look_alikes(self.levels)]
        prefixes = (
            [f"mu{writing.short(level)}_" for level in response.levels[1:]] if response.name == "categorical" else [""]
        )
        lines: list[Line] = []
        effects = {prefix: list(self._effects(varying, prefix)) for prefix in prefixes}
        self._smooths = {prefix: [Smooth(node, survey, prefix) for node in fixed.smooths] for prefix in prefixes}
        for prefix in prefixes:
            lines += [*self._coefficients(prefix), *self._curves(prefix)]
        lines += [(self._own(key), f"{self._own(key)} ~ {prior}") for key, prior in response.parameters().items()]
        grouped = [line for own in effects.values() for each in own for line in each.lines]
        lines += sorted(grouped, key=lambda line: line[0].startswith("r_"))
        self._refuse_strays([key for key, _ in lines], others)
        self.lines = [line for key, line in lines if key not in self._stated]
        predictors = [self._predictor(prefix, effects[prefix], offset) for prefix in prefixes]
        self.lines.append(response.statement(predictors, f"b_{INTERCEPT}" * (response.name == "cumulative"), self._own))

    def _groupings(self, bar: Node) -> list[list[str]]:
        terms, found = Terms(bar.children[1], self._survey.header.names), {}
        for key, node in terms.variables.items():
            if (own := node if node.kind == "name" else labelled(node, self._survey)) is None:
                raise ModelError("Groups are given by columns, as in (1 | school) or (1 | school/class).", node.place)
            self._survey.want(own, True)
            found[key] = self._survey.column(own)
        if not terms.terms or terms.groups or terms.offsets or terms.smooths:
            raise ModelError("After the bar stand the groups, as in (1 | school).", bar.place)
        return [[found[key] for key in term] for term in terms.terms]

    def _wanted(self, sides: Sequence[Terms]) -> tuple[list[str], list[str]]:
        """The numbers and the labels that a row must have."""
        survey, numbers, labels = self._survey, [], []
        for terms in sides[1:]:
            for node in (*terms.groups, *terms.offsets, *terms.smooths):
                raise ModelError(f"{node.source} cannot stand before a bar.", node.place)
        used = [terms.variables[key] for terms in sides for key in dict.fromkeys(k for t in terms.terms for k in t)]
        for node in [*used, *sides[0].offsets, *(input_of(own, survey) for own in sides[0].smooths)]:
            if own := labelled(node, survey):
                survey.want(own, True)
                labels.append(survey.column(own))
            else:
                for operand in operands(node):
                    survey.want(operand)
                    numbers.append(text_of(operand, survey))
        return numbers, labels

    def _aliased(self) -> Iterator[str]:
        excused = {column.name for column in self._design.columns if f"b_{column.name}" in self._stated}
        if found := [f"b_{own}" for own in self._design.aliased(excused) if own not in excused]:
            yield (
                f"{listing(found)} {'is' if len(found) == 1 else 'are'} aliased with earlier terms, as where a "
                "combination of labels has no rows. Only the priors tell those coefficients apart."
            )

    def _coefficients(self, prefix: str) -> Iterator[Line]:
        design, response = self._design, self._response
        names = [f"b_{prefix}{column.name}" for column in design.columns]
        scale = response.scale if design.has_level else math.hypot(response.scale, response.centre)
        cells = [column.levels.keys() for column in design.columns if not column.powers][:1]
        for own, column, weights in zip(names, design.columns, design.centring().tolist(), strict=True):
            is_level = not column.powers and not column.is_contrast and column.levels.keys() in cells
            terms = [(-weight, name(other)) for weight, other in zip(weights, names, strict=True) if other != own]
            sd = number(_WIDTH * scale / design.unit(column))
            if response.name == "cumulative" and not column.text:
                cutpoint = f"Normal({linear((-weight, other) for weight, other in terms)}, {sd})"
                yield own, f"{own} ~ Ordered({cutpoint}^{len(response.levels) - 1})"
            else:
                terms = [term for term in terms if response.name != "cumulative" or term[1] != f"b_{INTERCEPT}"]
                mean = linear([(writing.rounded(response.centre, scale) * is_level, ""), *terms])
                yield own, f"{name(own)} ~ Normal({mean}, {sd})"

    def _curves(self, prefix: str) -> Iterator[Line]:
        for smooth in self._smooths[prefix]:
            if any(column.text == smooth.text for column in self._design.columns):
                raise ModelError(f"The smooth of {smooth.text} holds its line already. Leave out the plain term.")
            yield from smooth.lines(self._response.scale, _WIDTH)

    def _effects(self, varying: Sequence[tuple[Node, Design, list[list[str]]]], prefix: str) -> Iterator[Effects]:
        for node, design, groupings in varying:
            if not design.columns:
                raise ModelError("Nothing varies in this term. For an intercept, write (1 | group).", node.place)
            for columns in groupings:
                yield (effects := Effects(design, columns, prefix, self._response.scale))
                if node.word == "||" or len(design.columns) == 1:
                    effects.independent()
                else:
                    effects.correlated(self._stated)

    def _predictor(self, prefix: str, effects: Sequence[Effects], offset: str) -> str:
        columns = [own for own in self._design.columns if own.text or self._response.name != "cumulative"]
        terms = [writing.product([name(f"b_{prefix}{column.name}"), column.text]) for column in columns]
        terms += [term for smooth in self._smooths[prefix] for term in smooth.terms]
        return " + ".join([*terms, *(term for own in effects for term in own.terms), *[offset] * bool(offset)]) or "0"

    def _own(self, parameter: str) -> str:
        """Its name, which a column may have taken."""
        while self._survey.header.has(parameter) or parameter in self._survey.used:
            parameter += "_"
        return parameter

    def _refuse_strays(self, names: Sequence[str], others: Sequence[Statement]) -> None:
        for twice, count in Counter(names).most_common(1):
            if count > 1:
                raise ModelError(f"Two terms of the formula both give {twice}. Keep one.")
        used = {word for own in others for word in words(own.value)}
        for target in (target for own in others if own.random for target in own.targets):
            if (word := target.base) and word not in (*names, *used) and not self._survey.header.has(word):
                raise ModelError(
                    f"The formula has no {word}.{nearest(word, names)} It has {listing(names, 30)}.", target.place
                )


def _survey(formula: Statement, others: Sequence[Statement], table: Table | None, opener: Opener) -> Survey:
    """With the definitions that the formula uses, as long as they hold no unknown."""
    header = Header(table.names if table else ())
    draft = Draft([formula, *others], header.has)
    named = draft.behind(word for node in (*formula.targets, *formula.given, formula.value) for word in words(node))
    unknowns = {word for own in others if own.random for target in own.targets for word in words(target)}
    unknowns |= {word for word in named if not unknowns.isdisjoint(draft.behind([word]))}
    kept = [draft.definitions[word] for word in named if word in draft.definitions and word not in unknowns]
    text = "\n".join(dict.fromkeys(own.place.quote for own in kept))
    return Survey(
        table, opener, lowered(parse_model(text, blackboard=True), header.has) if text else [], unknowns, named
    )


def _look_alikes(levels: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """A slip of typing would otherwise pass for one more level."""
    for column, labels in levels.items():
        firsts: dict[str, str] = {}
        for label in labels:
            plain = "".join(unicodedata.normalize("NFKC", label).split()).rstrip(".,;:")
            if (first := firsts.setdefault(plain, label)) != label:
                yield f'{column} has the levels "{first}" and "{label}". If they are one, spell them alike.'
