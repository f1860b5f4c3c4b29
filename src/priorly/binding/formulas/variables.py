"""The variables of a formula: factors, and numbers with their transformations."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from priorly.binding.arguments import arguments_of
from priorly.binding.formulas import writing
from priorly.binding.formulas.survey import Survey
from priorly.binding.indexing import label_position
from priorly.errors import DataError, ModelError
from priorly.notation.blackboard.draft import bracketed
from priorly.notation.formulas import FACTORS
from priorly.notation.syntax import Node
from priorly.tables.labels import meaning
from priorly.tables.table import TRUTHS
from priorly.wording import listing

_HIGHEST_DEGREE = 10
Powers = Mapping[str, int]
"""A product of powers of numbers that vary by row, each given by its text."""


class Factor(NamedTuple):
    tests: Mapping[str, str]
    """For each level, from the reference on, the text of its indicator."""
    column: str | None


Numbers = Mapping[str, Powers]
"""The columns of a numeric variable, by what each adds to its name."""


def labelled(node: Node, survey: Survey) -> Node | None:
    """The name whose labels are the levels, if the variable is such a factor."""
    if node.kind == "name":
        return node if survey.categories(survey.column(node)) is not None else None
    if node.callee not in FACTORS:
        return None
    if len(node.children) < 2 or ((inner := node.children[1]).kind != "name" and inner.callee not in FACTORS):
        raise ModelError(f"{node.callee} takes the name of a column, as in factor(dose).", node.place)
    return inner if inner.kind == "name" else labelled(inner, survey)


def levels_of(node: Node, survey: Survey) -> list[str]:
    if node.kind == "name":
        return survey.levels(survey.column(node))
    levels, (positional, named) = levels_of(node.children[1], survey), node.arguments()
    keyword = "ref" if node.callee == "relevel" else "levels"
    given = [*positional[1:], *(value for own, value in named if own.word == keyword)]
    if len(given) > 1 or len(named) + len(positional) > 1 + len(given):
        raise ModelError(f"{node.callee} takes a column, and then only {keyword}=.", node.place)
    if not given:
        return levels
    items = given[0].operands or given
    first = [levels[label_position(item, levels, node.children[1].source)] for item in items]
    if len(set(first)) < len(first) or (keyword == "levels" and len(first) < len(levels)):
        raise ModelError(f"List each label once: {listing(levels)}.", given[0].place)
    return first + [level for level in levels if level not in first]


def variable(node: Node, survey: Survey) -> Factor | Numbers:
    if own := labelled(node, survey):
        column, levels = survey.column(own), levels_of(node, survey)
        if len(levels) < 2:
            raise DataError(f"{column} is {levels[0]} in every row that is used, so it has no effect. Leave it out.")
        truths = {level: TRUTHS.order[int(meaning(level))] for level in levels if survey.categories(column) is TRUTHS}
        tests = {truths.get(level, level): f"({writing.name(column)} == {writing.label(level)})" for level in levels}
        return Factor(tests, column)
    inner = node.children[1] if node.callee == "I" and len(node.children) == 2 else node
    if inner.kind in ("comparison", "both", "either", "not"):
        return Factor({"FALSE": f"(not {bracketed(inner.source)})", "TRUE": bracketed(inner.source)}, None)
    if node.callee == "poly":
        return _polynomials(node, survey)
    if node.callee in ("scale", "center") and len(node.children) == 2:
        text = text_of(node.children[1], survey)
        mean, sd = survey.mean_and_sd(text, True)
        centred = f"({writing.linear([(1, text), (-mean, '')])})"
        return {"": {f"({centred} / {sd:.14g})" if node.callee == "scale" and sd else centred: 1}}
    return {"": _powers(inner, survey)}


def text_of(node: Node, survey: Survey) -> str:
    return writing.name(survey.column(node)) if node.kind == "name" else bracketed(node.source)


def operands(node: Node) -> Sequence[Node]:
    """The parts of a numeric variable that hold columns."""
    return node.children[1:2] if node.callee in ("poly", "I", "offset", "scale", "center") else [node]


def is_true(node: Node | None) -> bool:
    """As R spells it."""
    return node is not None and node.source.upper() in ("TRUE", "T", "1")


def _powers(node: Node, survey: Survey) -> Powers:
    if node.kind == "product" and set(node.words) == {"*"} and all(any(child.names()) for child in node.children):
        return sum((Counter(_powers(child, survey)) for child in node.children), Counter())
    if node.kind == "power" and (degree := _degree(node.children[1])):
        return {text: power * degree for text, power in _powers(node.children[0], survey).items()}
    return {text_of(node, survey): 1}


def _degree(node: Node) -> int:
    return int(node.word) if node.kind == "number" and node.word in map(str, range(1, _HIGHEST_DEGREE + 1)) else 0


def _polynomials(node: Node, survey: Survey) -> Numbers:
    """Unless they are raw, they are orthonormal over the rows, and orthogonal to a constant."""
    example = "poly(x, 2) or poly(x, 2, raw=TRUE)"
    given = arguments_of(node, ["x", "degree", "raw"], 2, ["x", "degree"], example)
    if not (degree := _degree(given["degree"])):
        raise ModelError(f"Write {example}, with a degree up to {_HIGHEST_DEGREE}.", node.place)
    text, orders = text_of(given["x"], survey), range(1, degree + 1)
    if is_true(given.get("raw")):
        return {str(order): {text: order} for order in orders}
    mean, sd = survey.mean_and_sd(text, True)
    standard = f"(({writing.linear([(1, text), (-writing.rounded(mean, sd), '')])}) / {writing.number(sd or 1)})"
    powers = [standard + f"^{order}" * (order > 1) for order in orders]
    means, root, count = survey.moments(powers, True)
    if (np.abs(np.diag(root)) <= 1e-9 * np.linalg.norm(root, axis=0)).any():
        raise DataError(f"{node.source} needs more than {degree} distinct values. Lower the degree.", node.place)
    weights = np.triu(np.linalg.inv(root)) * np.sign(np.diag(root)) / np.sqrt(count - 1)
    return {
        str(order): {f"({writing.linear([*zip(own.tolist(), powers, strict=True), (-float(means @ own), '')])})": 1}
        for order, own in zip(orders, weights.T, strict=True)
    }
