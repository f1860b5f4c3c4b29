"""1 - p, spelt so that it keeps its digits where p rounds to 1: 1 - logistic(x) as logistic(-x), and its like.

Functions of the data alone keep their spelling, by which a saved fit knows their sums.
"""

from collections.abc import Callable

from priorly.algebra.expression import ONE, Expr, add, call, head, substitute, walk
from priorly.algebra.separation import CONSTANT, assemble, separate

_LINKS = ("logistic", "Phi")
"""Those for which 1 - f(x) is f(-x)."""


def is_of_data(expr: Expr) -> bool:
    return bool(expr.symbols) and all(symbol.known for symbol in expr.symbols)


def complements(expr: Expr, is_kept: Callable[[Expr], bool] = lambda _: False) -> Expr:
    """With each 1 - p and log(1 - p) in its accurate form. The parts that are kept stay as they are written."""

    def replace(node: Expr) -> Expr | None:
        if is_kept(node):
            return node
        if head(node) == "log":
            return logarithm(complements(node.args[0], is_kept))
        if head(node) == "log1p":
            p = -complements(node.args[0], is_kept)
            if head(-p) == "expm1":
                return (-p).args[0]
            odds = log_odds(p) if head(p) not in _LINKS and has_link(p) and not is_kept(p) else None
            return -call("softplus", odds) if odds else call("log1p", -p)
        if (share := _subtracted(node)) and has_link(share) and not is_kept(share):
            return _complement(complements(share, is_kept))
        return None

    return substitute(expr, replace)


def has_link(expr: Expr) -> bool:
    """Whether it holds a function that takes an ordinary number to within rounding of 0 or 1."""
    return any(head(node) in (*_LINKS, "exp", "expm1") for node in walk(expr))


def log_odds(p: Expr) -> Expr | None:
    """log(p / (1 - p)), if that can be had without p's rounding."""
    if head(p) == "logistic":
        return p.args[0]
    if (q := _complement(p)) is None:
        return None
    if head(p) == head(q) == "/":
        return logarithm(p.args[0] / q.args[0])
    return logarithm(p) - logarithm(q)


def logarithm(expr: Expr) -> Expr:
    """log(expr), which outlasts the underflow of a factor that is a link."""
    name = head(expr)
    if name == "^" and head(expr.args[0]) in _LINKS:
        return expr.args[1] * logarithm(expr.args[0])
    if (
        name in ("*", "/")
        and any(head(x) in (*_LINKS, "exp") for x in expr.args)
        and not any(map(is_of_data, expr.args))
    ):
        first, second = map(logarithm, expr.args)
        return first + second if name == "*" else first - second
    return call("log", expr)


def _subtracted(expr: Expr) -> Expr | None:
    """The p of 1 - p."""
    return -expr.args[expr.args[0] == ONE] if head(expr) == "+" and len(expr.args) == 2 and ONE in expr.args else None


def _complement(p: Expr) -> Expr | None:
    name = head(p)
    if name in _LINKS:
        return call(name, -p.args[0])
    if name == "exp" or (name == "^" and head(p.args[0]) in _LINKS):
        return -call("expm1", logarithm(p))
    if head(-p) == "expm1":
        return call("exp", (-p).args[0])
    if name == "/" and head(total := p.args[1]) == "+" and total.args.count(p.args[0]) == 1:
        return add(*(term for term in total.args if term != p.args[0])) / total
    return _subtracted(p) or _polynomial_complement(p)


def _polynomial_complement(p: Expr) -> Expr | None:
    """For a p that is 1 where its links are, as c + (1 - c) logistic(x): with 1 - f(-x) for f(x), the ones cancel."""

    def is_link(node: Expr) -> bool:
        return head(node) in _LINKS

    nodes = list(walk(p, is_link))
    mirrors = {node: call(head(node), -node.args[0]) for node in nodes if is_link(node)}
    if not mirrors or any(map(is_of_data, nodes)):
        return None
    terms = separate(1 - substitute(p, {f: 1 - g for f, g in mirrors.items()}), p.symbols, lambda _: None, is_link)
    vanishes = CONSTANT not in terms and all(any(is_link(atom) for atom, _ in monomial) for monomial in terms)
    return assemble(terms) if vanishes else None
