"""Which statements are formulas, as in y ~ x * f + (x | g). `binding/formulas/` expands them."""

from collections.abc import Callable, Iterator

from priorly.notation.blackboard.laws import is_law
from priorly.notation.syntax import Node, Statement

FACTORS = ("factor", "as.factor", "C", "ordered", "relevel")
_FUNCTIONS = ("log", "log10", "exp", "sqrt", "abs", "logit", "logistic")
_CALLS = (*FACTORS, *_FUNCTIONS, "I", "offset", "poly", "s", "scale", "center")
_OPERATORS = ("sum", "product", "interaction", "signed", "power", "given")


def is_formula(statement: Statement, is_column: Callable[[str], bool] = lambda _: False) -> bool:
    """A call of anything else may be a distribution that is misspelt, and is refused as one."""
    if not statement.random or (is_law(statement.value.source) and not is_column(statement.value.source)):
        return False
    if statement.value.callee == "C" and len(statement.value.children) == 3:  # A Cauchy, or a factor with a contrast.
        return is_column(statement.value.children[1].source)
    return all(
        node.kind in ("name", "comparison", "others") or node.callee in _CALLS or node.words in (("0",), ("1",))
        for node in _operands(statement.value)
    )


def _operands(node: Node) -> Iterator[Node]:
    if node.kind in _OPERATORS:
        for child in node.children[:1] if node.kind == "power" else node.children:
            yield from _operands(child)
    else:
        yield node
