"""1 - logistic(x) as logistic(-x), and its like, so that a small difference from 1 keeps its digits."""

from collections.abc import Callable

from priorly.algebra.expression import ONE, Expr, call, head, substitute


def complements(expr: Expr, is_kept: Callable[[Expr], bool] = lambda _: False) -> Expr:
    """The parts that are kept stay as they are written."""

    def replace(node: Expr) -> Expr | None:
        if is_kept(node):
            return node
        if head(node) == "log1p":
            less = complements(node.args[0], is_kept)
            return less.args[0] if head(less) == "expm1" else call("log1p", less)
        if head(node) != "+" or len(node.args) != 2 or ONE not in node.args:
            return None
        other = complements(node.args[node.args[0] == ONE], is_kept)
        if head(other) == "expm1":
            return call("exp", other.args[0])
        if head(-other) == "exp":
            return -call("expm1", (-other).args[0])
        return call(head(-other), -(-other).args[0]) if head(-other) in ("logistic", "Phi") else None

    return substitute(expr, replace)
