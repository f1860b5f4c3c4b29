"""What a question asks for, however a book spells it: its kind, its subjects, and what stands after its bar."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from priorly.binding.scope import Scope
from priorly.errors import PriorlyError, QuestionError
from priorly.model.graph import data_in
from priorly.notation.syntax import Node
from priorly.posterior.marginal import check_level


class Form(NamedTuple):
    usage: str
    words: str
    """For a report, with a place for each argument."""
    spellings: str
    """The others that mean the same."""


FORMS = {
    "P": Form("P(event)", "The probability that {}", "Pr pr Prob prob ℙ"),
    "E": Form("E(x)", "The expected value of {}", "mean Mean 𝔼"),
    "SD": Form("SD(x)", "The standard deviation of {}", "sd Sd std"),
    "Var": Form("Var(x)", "The variance of {}", "var V VAR variance 𝕍"),
    "median": Form("median(x)", "The median of {}", "Median med Med"),
    "mode": Form("mode(x)", "The most probable value of {}", "Mode"),
    "Cov": Form("Cov(x, y)", "The covariance of {} and {}", "cov"),
    "Cor": Form("Cor(x, y)", "The correlation of {} and {}", "cor Corr corr"),
    "quantile": Form("quantile(x, q)", "The value that {} stays at or below with probability {}", "Quantile"),
    "pdf": Form("pdf(x, at)", "The probability density of {} at {}", "pmf density"),
}
KINDS = {word: kind for kind, form in FORMS.items() for word in (kind, *form.spellings.split())}
_INTERVALS = {"interval": 0.0, "CI": 0.0, "HPD": 0.0, "HDI": 0.0, "hdi": 0.0, "PI": 0.89, "HPDI": 0.89}
"""Each gives the whole summary. Those of R's rethinking package have a level of their own."""
_LEVELS = re.compile(r"(quantile *\(.{1,999}?), *(?:\w+ *= *)?(?:c\(|[(\[])([\d., ]{1,200})[)\]] *\) *")
DENSITIES = ("p", "π", "f", "g", "ξ")


class Asked(NamedTuple):
    kind: str
    """A key of `FORMS`; empty for the whole posterior of an expression."""
    arguments: tuple[Node, ...]
    conditions: tuple[Node, ...] = ()
    level: float = 0.0
    """That of the intervals, if the question sets one."""

    @property
    def condition(self) -> Node | None:
        return joined(self.conditions) if self.conditions else None


def read(node: Node, scope: Scope, functions: Collection[str]) -> Asked:
    """What the scope can take for an expression is one: a group of an unknown E, or one of its `functions` of data."""
    if node.kind == "given":
        asked = read(node.children[0], scope, functions)
        return asked._replace(conditions=(*asked.conditions, *_conjuncts(node.children[1:])))
    word = node.children[0].word if node.kind in ("call", "index") and node.children[0].kind == "name" else ""
    if node.callee in _INTERVALS and word not in scope.bindings:
        arguments, conditions = _split(node.children[1:], len(node.children) > 2)
        if len(arguments) not in (1, 2):
            raise QuestionError(f"Write {word}(x, 0.9), with the probability of the interval.", node.place)
        level = _INTERVALS[word]
        if arguments[1:]:
            check_level(level := scope.constant(arguments[1]))
        return Asked("", arguments[:1], conditions, level)
    if word not in KINDS and not (word in DENSITIES and node.callee):
        return Asked("", (node,))
    kind = KINDS.get(word, "")
    arguments, conditions = _split(node.children[1:], kind in ("quantile", "pdf"))
    if word in functions or node.kind == "index":
        refusal = _refusal(node, scope)
        if not refusal:
            return Asked("", (node,))
        if conditions and not _refusal(bare := node._replace(children=(node.children[0], *arguments)), scope):
            if any(_has_rows(own, scope) for own in arguments):
                raise refusal
            return Asked("", (bare,), conditions)
        meant = word in functions or scope.outline.declares(word)
        if meant and any(_refusal(own, scope) or _has_rows(own, scope) for own in arguments):
            raise refusal
    if not kind and len(arguments) == 1:
        if arguments[0].kind == "number" and len(scope.parameters) == 1:  # As in ξ(0.5 | x).
            only = Node("name", tuple(scope.parameters), (), node.place)
            return Asked("pdf", (only, *arguments), conditions)
        if arguments[0].words == ("==",):
            return Asked("pdf", arguments[0].children, conditions)
        return Asked("P" if arguments[0].kind in ("comparison", "both", "either", "not") else "", arguments, conditions)
    if kind == "P" and arguments:
        arguments = (joined(arguments),)
    usage = FORMS[kind].usage if kind else f"{word}(x) for one quantity at a time"
    if not kind or len(arguments) != 1 + ("," in usage):
        raise QuestionError(f"Write {usage}.", node.place)
    if kind == "quantile" and (arguments[1].kind in ("list", "tuple") or arguments[1].callee == "c"):
        raise QuestionError("This has several answers. Ask for each quantile, or put it in `asks`.", node.place)
    return Asked(kind, arguments, conditions)


def separate(question: str) -> list[str]:
    """One question for each level of quantile(x, c(0.1, 0.9))."""
    found = _LEVELS.fullmatch(question) if isinstance(question, str) else None
    return [f"{found[1]}, {level.strip()})" for level in found[2].split(",")] if found else [question]


def _split(children: Sequence[Node], ends_in_number: bool) -> tuple[tuple[Node, ...], tuple[Node, ...]]:
    """What stands before the bar, and after it. The q of quantile(x | y, q) belongs before."""
    bar = next((at for at, child in enumerate(children) if child.kind == "given"), len(children))
    before = [*children[:bar], *(child.children[0] for child in children[bar : bar + 1])]
    after = [*(child.children[1] for child in children[bar : bar + 1]), *children[bar + 1 :]]
    if ends_in_number and len(before) == 1 and len(after) > 1:
        before.append(after.pop())
    if ends_in_number and len(before) == 2 and before[1].kind == "keyword":
        before[1] = before[1].children[1]
    return tuple(map(as_equality, before)), _conjuncts(after)


def _conjuncts(nodes: Iterable[Node]) -> tuple[Node, ...]:
    return tuple(as_equality(own) for node in nodes for own in (node.children if node.kind == "both" else [node]))


def _refusal(node: Node, scope: Scope) -> PriorlyError | None:
    try:
        scope.scalar(node)
    except PriorlyError as error:
        return error
    return None


def _has_rows(node: Node, scope: Scope) -> bool:
    return not _refusal(node, scope) and bool(data_in([scope.scalar(node)]))


def joined(events: Sequence[Node]) -> Node:
    place = events[0].place._replace(end=events[-1].place.end)
    return events[0] if len(events) == 1 else Node("both", (), tuple(events), place)


def as_equality(node: Node) -> Node:
    """In P(x = 3), the = compares."""
    return node._replace(kind="comparison", words=("==",)) if node.kind == "keyword" else node
