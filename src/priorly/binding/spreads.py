"""Whether a spread that is given by position is written as a variance, or could be meant as one."""

from __future__ import annotations

from collections.abc import Container, Iterator
from fractions import Fraction

from priorly.binding.outline import Outline
from priorly.distributions.catalogue import find_family
from priorly.distributions.family import Family
from priorly.notation.syntax import Node

_CONJUGATE_PRIORS = {
    "InverseGamma": 1,
    "ScaledInverseChiSquared": 1,
    "InverseWishart": 1,
    "InvWishart": 1,
    "Gamma": -1,
    "ChiSquared": -1,
    "Wishart": -1,
}
"""The power of an unknown with this prior that the books use as a variance."""
_PASSING = ("min", "max", "abs", "sum", "mean")
"""Functions whose value is in the units of their arguments."""
_HIGHEST_POWER = 8


def positional_spread(family: type[Family], node: Node) -> Node | None:
    """The last argument of a call, if it is given by position and some books put a variance or a square there."""
    positional, _ = node.arguments()
    has_spread = "var" in family.alternatives or "location" in family.parameters or family.name == "HalfCauchy"
    return positional[-1] if has_spread and len(positional) == len(family.parameters) else None


def is_variance(node: Node) -> bool:
    """Whether it is a square, a square divided by something, or a sum of those, as in s^2 / n + t^2."""
    if node.kind == "sum":
        return "-" not in node.words and all(map(is_variance, node.children))
    if node.kind == "product":
        first, *divisors = node.children
        has_square = any(_is_square(own) for divisor in divisors for own in divisor.within())
        return "*" not in node.words and is_variance(first) and not has_square
    return _is_square(node)


def doubt(family: type[Family], spread: Node, outline: Outline, unknowns: Container[str] | None = None) -> str | None:
    """Why a spread could be meant as a variance or a precision. Without `unknowns`, any name may be one."""
    for node, power in _factors(spread, outline):
        if abs(power) == 1 and (_is_square(node) or _is_inverse_square(node)):
            return "is written as a square" if node is spread else f"holds the square {node.source}"
        name = node.base
        if ("var" in family.alternatives or family.name == "StudentT") and (unknowns is None or name in unknowns):
            priors = [prior for d in outline.declaring(node) if d.random for prior in _families(d.value)]
            if prior := next((prior for prior in priors if _CONJUGATE_PRIORS.get(prior) == power), None):
                role = "variance" if power > 0 else "precision"
                return f"holds {name}, whose {prior} prior is the usual one for a {role}"
    return None


def _factors(spread: Node, outline: Outline) -> Iterator[tuple[Node, Fraction]]:
    """Each part of a spread, with its definitions written out, and the power to which the spread raises it."""
    pending, seen = [(spread, Fraction(1))], set()
    while pending:
        node, power = pending.pop()
        if (id(node), power) in seen or max(abs(power.numerator), power.denominator) > _HIGHEST_POWER:
            continue
        seen.add((id(node), power))
        yield node, power
        if node.kind == "product":
            signs = [-1 if word == "/" else 1 for word in ("*", *node.words)]
            pending += [(child, power * sign) for child, sign in zip(node.children, signs, strict=True)]
        elif node.kind == "power" and (exponent := _number(node.children[1])):
            pending.append((node.children[0], power * exponent))
        elif node.callee == "sqrt":
            pending += [(child, power / 2) for child in node.children[1:]]
        elif node.callee == "where" or node.callee in _PASSING:
            pending += [(child, power) for child in node.children[1 + (node.callee == "where") :]]
        elif node.kind in ("sum", "signed", "list", "tuple"):
            pending += [(child, power) for child in node.children]
        elif node.kind == "index" and not node.base:
            pending.append((node.children[0], power))
        else:
            pending += [(d.value, power) for d in outline.declaring(node) if not d.random]


def _families(law: Node) -> Iterator[str]:
    """Those of a prior, which may be truncated, mixed or repeated."""
    if law.kind == "call" and law.callee != "Truncated":
        yield family.name if (family := find_family(law.callee)) else law.callee
    else:
        for child in law.children:
            yield from _families(child)


def _number(node: Node) -> Fraction | None:
    """An exponent such as 2, -0.5 or (1 / 2)."""
    if node.kind == "number":
        return Fraction(value) if (value := float(node.word)) <= _HIGHEST_POWER else None
    if node.kind == "signed" and (inner := _number(node.children[0])):
        return -inner if node.word == "-" else inner
    if node.kind == "product" and node.words == ("/",):
        above, below = map(_number, node.children)
        return above / below if above and below else None
    return None


def _is_square(node: Node) -> bool:
    if node.kind == "product":
        first, *others = node.children
        return node.words == ("*",) and bool(first.base) and first.source == others[0].source
    return _number(node.children[1]) == 2 if node.kind == "power" else node.base.endswith("²")


def _is_inverse_square(node: Node) -> bool:
    """As in s^-2, a precision. But 10^-2 is only a small number."""
    return node.kind == "power" and _number(node.children[1]) == -2 and node.children[0].kind != "number"
