"""A change of variables for laws whose mass lies closer to an end than doubles can tell.

Half of Gamma(0.001, 0.001) lies below 1e-300. Such a variable is written as exp(u), or logistic(u) for a Beta, and the
expression is rearranged so that logarithms, ratios and comparisons reach u without passing through the rounded value.
"""

import numpy as np
from scipy.special import betaln

from priorly.algebra.calculus import divisors
from priorly.algebra.expression import ONE, Call, Expr, Number, Symbol, add, call, head, walk
from priorly.algebra.operations import COMPARISONS
from priorly.algebra.ranges import range_of
from priorly.distributions.affine import affine
from priorly.distributions.base import Distribution
from priorly.distributions.beta import Beta
from priorly.distributions.gamma import Gamma
from priorly.distributions.generalised_gamma import GeneralisedGamma
from priorly.distributions.special_case import SpecialCase
from priorly.distributions.stretched import LogitOfBeta, LogOfGamma
from priorly.model.chain import Chain, Fixed

_TINY_SHAPE = 0.1
"""Below this, more than 1e-30 of the mass underflows."""
_SMALL_SHAPE = 0.4
"""Below this, about 1e-6 of a Beta's mass rounds to 1."""


def stretched(expr: Expr, chain: Chain) -> tuple[Expr, Chain]:
    """The same quantity, with a rising function of a new variable in place of each that needs it."""
    new, nodes = chain.copy(), list(walk(expr))
    near_one = {*map(_complemented, nodes), *(node.args[0] for node in nodes if head(node) == "logit")}
    replacements: dict[Expr, Expr] = {
        variable: replacement
        for variable in chain.ancestry([expr])
        if isinstance(law := chain.variables[variable], Fixed)
        and (is_crowded(own := law.distribution) or (variable in near_one and _is_near_one(own, variable, expr)))
        and (replacement := _replacement(_general(own), new))
    }
    if not replacements:
        return expr, chain
    return new.rewrite([expr], lambda inputs: [_rearranged(e, replacements, new) for e in inputs])[0], new


def _general(law: Distribution | None) -> Distribution | None:
    return law.general if isinstance(law, SpecialCase) else law


def is_crowded(law: Distribution | None) -> bool:
    """Whether some of its mass lies closer to an end than doubles can tell."""
    match _general(law):
        case Gamma(shape=shape):
            return bool(np.any(shape < _TINY_SHAPE))
        case GeneralisedGamma(shape=shape, exponent=k):
            return bool(np.any(shape * np.abs(k) < _TINY_SHAPE))
        case Beta(a=a, b=b):
            return bool(np.any(a < _TINY_SHAPE) or np.any(b < _SMALL_SHAPE))
    return False


def _is_near_one(law: Distribution, variable: Symbol, expr: Expr) -> bool:
    """Whether 1 - x would lose digits that matter."""
    if not isinstance(beta := _general(law), Beta):
        return False
    # The mass within d of 1 is at most about d^b / (b B(a, b)).
    log_mass = beta.b * np.log(1e-4) - np.log(beta.b) - betaln(beta.a, beta.b)
    return bool(np.any(log_mass > np.log(1e-40)) and (np.any(log_mass > np.log(0.1)) or divisors(expr, variable)))


def _replacement(law: Distribution | None, chain: Chain) -> Expr | None:
    match law:
        case Gamma(shape=shape, rate=rate):
            return call("exp", chain.variable(affine(LogOfGamma(shape), -np.log(rate), 1.0)))
        case GeneralisedGamma(shape=shape, scale=scale, exponent=k):
            return call("exp", chain.variable(affine(LogOfGamma(shape), np.log(scale), 1 / k)))
        case Beta(a=a, b=b):
            return call("logistic", chain.variable(LogitOfBeta(a, b)))
    return None


def _complemented(node: Expr) -> Expr | None:
    """The x of 1 - x, or of x - 1."""
    if head(node) != "+" or len(node.args) != 2:
        return None
    first, second = node.args
    return -second if first == ONE else first if second == -ONE else None


def _rearranged(expr: Expr, replacements: dict[Expr, Expr], chain: Chain) -> Expr:
    done = dict(replacements)
    for node in walk(expr):
        if isinstance(node, Call) and not node.symbols.keys().isdisjoint(replacements):
            done[node] = _steadier(call(node.operation, *(done.get(arg, arg) for arg in node.args)), chain)
    return done.get(expr, expr)


def _steadier(node: Expr, chain: Chain) -> Expr:
    """An equal expression that neither underflows nor cancels, given that its arguments do not."""
    if (share := _complemented(node)) and head(share) == "logistic":
        rest = call("logistic", -share.args[0])
        return rest if node.args[0] == ONE else -rest
    name = head(node)
    if name not in ("log", "log10", "/", *COMPARISONS):
        return node
    a, b = node.args[0], node.args[-1]
    if head(a) == head(b) == "logistic":
        if name in COMPARISONS:
            return call(name, a.args[0], b.args[0])
        if name == "/" and a.args[0] == -b.args[0]:
            return call("exp", a.args[0])
    if any(range_of(arg, chain.ranges)[0] < 0 for arg in node.args):
        return node
    if name in ("log", "log10"):
        return _log(a, chain) / (1 if name == "log" else call("log", 10))
    if (chain.is_constant(a) or chain.is_constant(b)) and not {head(a), head(b)} & {"exp", "logistic"}:
        return node
    logs = _log(a, chain), _log(b, chain)
    return call("exp", logs[0] - logs[1]) if name == "/" else call(name, *logs)


def _log(expr: Expr, chain: Chain) -> Expr:
    """The logarithm of an expression that is never negative."""
    if all(range_of(arg, chain.ranges)[0] >= 0 for arg in expr.args[: 1 if head(expr) == "^" else None]):
        match head(expr):
            case "*":
                return add(*(_log(arg, chain) for arg in expr.args))
            case "/":
                return _log(expr.args[0], chain) - _log(expr.args[1], chain)
            case "^" if isinstance(expr.args[1], Number):
                return expr.args[1] * _log(expr.args[0], chain)
            case "sqrt":
                return _log(expr.args[0], chain) / 2
            case "+":
                return call("logaddexp", _log(add(*expr.args[:-1]), chain), _log(expr.args[-1], chain))
            case "min" | "max":
                return call(head(expr), *(_log(arg, chain) for arg in expr.args))
    return call("log", expr)
