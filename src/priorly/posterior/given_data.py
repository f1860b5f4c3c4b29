"""Conditions on the data, as in P(θ < 0.5 | y). A posterior has taken them in already, so they only have to be true."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence, Set
from contextlib import suppress

from priorly.algebra.expression import ONE, Expr, Number
from priorly.binding.reductions import of_column
from priorly.errors import PriorlyError, QuestionError
from priorly.inference.parts import independent
from priorly.model.graph import Factor, data_in, is_known, names_in
from priorly.model.likelihood import Likelihood
from priorly.model.vectors import flatten
from priorly.notation.blackboard.draft import split_subscript
from priorly.notation.syntax import Node
from priorly.posterior.forms import Asked
from priorly.posterior.names import knows
from priorly.posterior.posterior import Posterior
from priorly.posterior.predictions import QuestionScope
from priorly.questions.new_draws import Draw
from priorly.questions.paths import ancestry
from priorly.tables.symbols import ROW, Column
from priorly.wording import listing

_ALL = ("data", "Data", "D", "𝒟")
_LAST_ROW = re.compile(r"(?:\.\.|…|⋯|dots)[ ,]*\\?[^\W\d_]+?[_{]*([0-9₀-₉]{1,9})")


def real_conditions(question: str, asked: Asked, posterior: Posterior, scope: QuestionScope) -> tuple[Node, ...]:
    """Those that say more than the data do. Before the observations, that is all of them."""
    observed = [factor.name for factor in posterior.observations]
    real, named, rows = [], set[str](), dict[str, set[str]]()
    for node in (_as_observed(own, observed, scope) for own in asked.conditions):
        word = node.word if node.kind == "name" else ""
        everything = word in _ALL and not knows(word, scope)
        if everything and posterior.is_prior:
            raise QuestionError("This answer leaves out the data. Omit --prior, or the condition.", node.place)
        stated = [own.name for own in posterior.observations if _is_stated_in(own, node, scope)]
        if stated and not posterior.is_prior:
            named.update(stated)
        elif everything:
            named.update(observed)
        elif not posterior.is_prior and (word in scope.summaries or _is_in_the_data(node, scope)):
            for side in node.children if node.kind == "comparison" else [node]:
                if side.kind == "index":
                    rows.setdefault(side.children[0].word, set()).add(side.children[-1].word)
                else:
                    named.update(name.word for name in side.names())
        else:
            real.append(node)
    if not named.union(rows).isdisjoint(observed):
        ends = {int(unicodedata.normalize("NFKC", last)) for last in _LAST_ROW.findall(question.partition("|")[2])}
        _refuse_a_part(_bearing_on([*asked.arguments, *real], posterior, scope), named, rows, ends)
    return tuple(real)


def _is_stated_in(factor: Factor, node: Node, scope: QuestionScope) -> bool:
    """As y is in the name of the likelihood p(y | θ), and y = 3 in L(θ | y = 3)."""
    if not isinstance(factor.law, Likelihood) or any(own.word in scope.parameters for own in node.names()):
        return False
    parts = {own.lower() for part in re.split("[(|,)]", factor.name.replace(" ", ""))[1:] for own in _forms(part)}
    return node.source.replace(" ", "").lower() in parts


def _forms(part: str) -> tuple[str, str]:
    return part, split_subscript(part.partition("=")[0])[0]


def _refuse_a_part(
    observations: Sequence[Factor], named: Set[str], rows: Mapping[str, Set[str]], ends: Set[int]
) -> None:
    """`rows` were named one by one, and `ends` are the last of runs such as y_1, ..., y_5."""
    sizes = {own.name: round(own.rows.count) * len(own.targets) for own in observations}
    named = {*named, *(name for name, size in sizes.items() if len(rows.get(name, ())) >= size)}
    for factor in observations:
        columns = {column for datum in data_in(factor.targets) for column in datum.columns}
        if named.isdisjoint([factor.name, *columns]) or not ends <= {*sizes.values()}:
            raise QuestionError(
                f"The condition names only a part of the data, but the posterior rests on all of {listing([*sizes])}. "
                "Write | data; or for that part alone, fit the model without the rest."
            )


def _bearing_on(subjects: Sequence[Node], posterior: Posterior, scope: QuestionScope) -> list[Factor]:
    """The observations that a chain of shared unknowns joins to these."""
    expressions = [scope.scalar(node) for node in subjects]
    for expr in expressions:  # The list grows by what each new draw rests on.
        expressions += [own for symbol in expr.symbols if isinstance(symbol, Draw) for own in symbol.law.expressions]
    expressions += [own for step in ancestry(expressions) for own in step.law.expressions]
    names, observed = set(names_in(expressions)), {own.name for own in posterior.observations}
    parts = [part for part in independent(posterior.model.factors) if any(names & {*own.unknowns} for own in part)]
    return [own for part in parts for own in part if own.name in observed]


def _as_observed(node: Node, observed: Sequence[str], scope: QuestionScope) -> Node:
    """Books write x for the values of X, as in | x and | X = x."""
    last = node.children[-1] if node.words == ("==",) else node
    if last.kind != "name" or knows(last.word, scope) or not (own := _other_case(last.word, observed)):
        return node
    last = last._replace(words=(own,))
    return node._replace(children=(node.children[0], last)) if node.children else last


def _other_case(name: str, observed: Sequence[str]) -> str:
    return own if (own := split_subscript(name)[0].swapcase()) in observed else ""


def _is_in_the_data(node: Node, scope: QuestionScope) -> bool:
    """A claim about the data that is false is refused."""
    if node.words == ("==",) and node.kind == "comparison" and node.children[1].kind != "text":
        subject, value = node.children
        actual, claimed = _values(subject, scope), _values(value, scope)
        if actual is not None and claimed is not None:
            if len(actual) == len(claimed) and all(map(math.isclose, actual, claimed)):
                return True
            raise _contradiction(node, f", in which {subject.source} is {listing([f'{x:.12g}' for x in actual], 6)}")
    if not is_known(expr := scope.scalar(node)):
        return False
    if node.kind in ("comparison", "either", "not") and _least(expr, scope) != ONE:
        raise _contradiction(node, "")
    return True


def _least(expr: Expr, scope: QuestionScope) -> Expr:
    return of_column("min", expr, scope.data) if expr.symbols else expr


def _values(node: Node, scope: QuestionScope) -> list[float] | None:
    """Those of a number, a list or a column, in order."""
    with suppress(PriorlyError):
        entries = list(map(scope.scalar, node.children[1:])) if node.callee == "c" else flatten(scope.vector(node))
        if all(isinstance(entry, Number) for entry in entries):
            return [entry.value for entry in entries if isinstance(entry, Number)]
        if len(entries) == 1 and isinstance(entries[0], Column):
            keys = [Column(ROW), *data_in(entries)]
            return list(scope.data.rows(keys).keys(keys)[1].tolist())
    return None


def _contradiction(node: Node, detail: str) -> QuestionError:
    return QuestionError(
        f"{node.source} contradicts the data{detail}. For other data, change the model or the table; for a new "
        "observation, write next(y), or next(y, x=2) with its predictors.",
        node.place,
    )
