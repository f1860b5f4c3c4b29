"""`Density(formula)` as it is written, before the rest of the model has shown what the formula ranges over."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from priorly.algebra.expression import INFINITY, ONE, Expr, Number
from priorly.binding.declared import Binding
from priorly.binding.outline import Declaration
from priorly.binding.scope import Scope
from priorly.errors import ModelError
from priorly.model.graph import Unknown
from priorly.model.laws import Law, Rewriter, X
from priorly.model.vectors import flatten
from priorly.notation.syntax import Node

KEYWORDS = ("formula", "lower", "upper", "above", "below")
_SUBJECT = " subject"


class Written(Law):
    """The formula is in `X`. A joint one stands with the last of its names, and holds the `others` as unknowns."""

    name = "Density"
    proper = False

    def __init__(
        self, formula: Expr, lower: Expr, upper: Expr, strict: Sequence[bool], others: Sequence[str] = ()
    ) -> None:
        self.formula, self.lower, self.upper, self.strict, self.others = formula, lower, upper, strict, others
        self.expressions = (lower, upper, *(symbol for symbol in formula.symbols if symbol != X))

    def log_density(self, *x: Expr) -> Expr:
        raise AssertionError("binding replaces it")

    def map(self, rewrite: Rewriter) -> Law:
        return Written(rewrite(self.formula), rewrite(self.lower), rewrite(self.upper), self.strict, self.others)

    def bounds(self) -> tuple[Expr, Expr]:
        return self.lower, self.upper


def read_density(declaration: Declaration, given: Mapping[str, Node], scope: Scope) -> list[Written]:
    """One for each name."""
    target, place = declaration.target, declaration.law.place
    if "formula" not in given or not declaration.names:
        raise ModelError("Density takes a formula in the names left of ~, as in p ~ Density(p^2, upper=1).", place)
    *others, last = names = declaration.names
    spellings = {target.compact, last}
    earlier = dict(scope.bindings)
    scope.bindings |= {_SUBJECT: Binding(X), **{name: Binding(Unknown(name)) for name in others}}
    try:
        formula = scope.scalar(_marked(given["formula"], spellings))
    finally:
        scope.bindings = earlier
    if not formula.symbols and not (isinstance(formula, Number) and 0 < formula.value < math.inf):
        raise ModelError("A density that is constant must be positive and finite, as in Density(1).", place)
    ends = [_ends(given, *side, len(names), scope) for side in (("lower", "above"), ("upper", "below"))]
    laws = [Written(ONE, lower, upper, (above, below)) for (lower, above), (upper, below) in zip(*ends, strict=True)]
    return [*laws[:-1], Written(formula, *laws[-1].bounds(), laws[-1].strict, others)]


def _marked(node: Node, spellings: set[str]) -> Node:
    if node.kind in ("name", "index") and (node.word if node.words else node.compact) in spellings:
        return Node("name", (_SUBJECT,), (), node.place)
    return node.rewritten(lambda child: _marked(child, spellings))


def _ends(given: Mapping[str, Node], closed: str, strict: str, count: int, scope: Scope) -> list[tuple[Expr, bool]]:
    """For each name, its bound on one side, and whether that is left out."""
    widest = -INFINITY if closed == "lower" else INFINITY
    ends = [(widest, False)] * count
    for keyword in (keyword for keyword in (closed, strict) if keyword in given):
        node = given[keyword]
        values = flatten(scope.entries(node)) if count > 1 else [scope.scalar(node)]
        if len(values) not in (1, count):
            raise ModelError(f"Density needs one {keyword}= for all its {count} names, or one for each.", node.place)
        for at, value in enumerate([*values] * (count // len(values))):
            if widest not in (value, ends[at][0]):
                raise ModelError(f"Density takes only one of {closed}= and {strict}=.", node.place)
            ends[at] = ends[at] if value == widest else (value, keyword == strict)
    return ends
