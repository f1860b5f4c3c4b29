"""An observed statement read again with other values for its constants, as in next(y, n=10)."""

from __future__ import annotations

from collections.abc import Mapping

from priorly.algebra.expression import Number
from priorly.binding.outline import Declaration
from priorly.binding.scope import Scope
from priorly.binding.spelling import LawReader
from priorly.errors import QuestionError
from priorly.model.graph import Factor
from priorly.notation.syntax import Node

_WITH_TRIALS = ("Binomial", "BetaBinomial", "Multinomial")


def constants_of(factor: Factor, scope: Scope) -> set[str]:
    """The typed numbers that its law uses, directly or through definitions; and n, for a fixed number of trials."""
    statement = _statement(factor, scope)
    if not statement:
        return set()
    names = _behind(statement, scope) & scope.definitions.keys()
    numbers = {name for name in names if scope.is_number(name)}
    fixed = factor.law.name in _WITH_TRIALS and isinstance(factor.law.expressions[0], Number)
    return numbers | {"n"} if fixed else numbers


def with_constants(factor: Factor, constants: Mapping[str, Node], scope: Scope) -> Factor:
    statement = _statement(factor, scope)
    assert statement
    law, used = statement.law, _behind(statement, scope)
    scope, changed = scope.copied(), set[str]()
    for declaration in scope.outline.order:
        name = declaration.title
        if not declaration.random and name in used and (name in constants or changed.intersection(declaration.needs)):
            if name not in scope.definitions or declaration.value.kind == "list":
                raise QuestionError(
                    f"{name} has several values that rest on this constant. Make the constant a column."
                )
            scope.define(name, constants.get(name, declaration.value))
            changed.add(name)
    if "n" in constants.keys() - changed:
        callee, *arguments = law.children
        at = next((at for at, own in enumerate(arguments) if own.kind == "keyword" and own.children[0].word == "n"), 0)
        keyword = arguments[at].kind == "keyword"
        trials = arguments[at]._replace(children=(arguments[at].children[0], constants["n"])) if keyword else None
        law = law._replace(children=(callee, *arguments[:at], trials or constants["n"], *arguments[at + 1 :]))
    reader = LawReader(scope)
    return factor._replace(law=reader.read(law)[0], requirements=tuple(reader.required.conditions))


def _statement(factor: Factor, scope: Scope) -> Declaration | None:
    return next((own for own in scope.outline.order if own.random and own.title == factor.name), None)


def _behind(statement: Declaration, scope: Scope) -> set[str]:
    names = {name.word for name in statement.law.names()}
    for declaration in reversed(scope.outline.order):
        if not declaration.random and declaration.title in names:
            names.update(declaration.needs)
    return names
