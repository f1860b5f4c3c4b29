"""The law that a formula stands for: a family, a density that is normalised here, or an improper prior."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from priorly.algebra.calculus import kinks
from priorly.algebra.expression import ZERO, Expr, Number, call, evaluate, head, substitute, walk
from priorly.algebra.logarithms import log_of
from priorly.algebra.ranges import range_of
from priorly.algebra.separation import CONSTANT, as_expression, assemble, separate
from priorly.binding.densities.curves import Curve, refuse_negative, spread_over
from priorly.binding.written import Written
from priorly.distributions.base import Distribution
from priorly.distributions.family import Family
from priorly.distributions.profiled import Profiled
from priorly.distributions.truncated import Truncated
from priorly.distributions.uniform import Uniform
from priorly.errors import ModelError
from priorly.model.built_laws import Bounded
from priorly.model.conditions import is_whole
from priorly.model.formula import Formula, parameter
from priorly.model.graph import Factor, Parameter, Unknown, ranges_in
from priorly.model.laws import Improper, Law, Named, X
from priorly.numerics.arrays import Floats
from priorly.wording import listing

_TOLERANCE = 1e-8
"""Of an integral."""
_TRIALS = 16
"""Values of the unknowns at which a formula must integrate to 1: so many moderate ones, and as many extreme ones."""


def laws_of(factor: Factor, parameters: Mapping[str, Parameter]) -> dict[str, Law]:
    """By name. The range of each unknown, and whether it is whole, have been settled."""
    law = factor.law
    assert isinstance(law, Written)
    if law.others:
        return _joint(factor, law, parameters)
    if factor.observed or any(expr.symbols for expr in law.expressions):
        return {factor.name: _conditional(factor, law, parameters)}
    return {factor.name: _alone(factor.name, law.formula, parameters[factor.defines[0]])}


def _alone(name: str, formula: Expr, own: Parameter) -> Law:
    lower, upper = own.range
    ends, curve = (Number(lower), Number(upper)), Curve(name, formula, [(lower,) * 2, (upper,) * 2], own.discrete)
    if not formula.symbols and not own.discrete and math.isfinite(upper - lower):
        return Named(Uniform, *ends)
    profile, found = curve.profile(own.range, checked=True), curve.family(lower, upper)
    if found is not None and (named := _named(found)):
        return named
    if found is not None:
        log_total = float(curve.log_at(found.median, own.range) - found.log_density(found.median))
    elif (log_total := profile.log_total) == math.inf:
        return Improper("Density", _kernel(curve.log, curve), lower, upper, own.discrete)
    elif log_total == -math.inf or not profile.error < _TOLERANCE:
        fault = "is 0 everywhere" if log_total == -math.inf else "is too rough, or falls too slowly, to be integrated"
        raise ModelError(f"The density of {name} {fault}. Check its formula and its bounds.")
    distribution = found or Profiled([profile], np.zeros((), dtype=np.intp))
    return Formula(curve.log - log_total, ends, lambda *_: distribution, own.discrete, (True, True))


def _kernel(log: Expr, curve: Curve) -> Expr:
    """Without its constant, which is arbitrary."""
    terms = separate(log, log.symbols, curve.ranges)
    terms.pop(CONSTANT, None)
    return assemble(terms)


def _named(found: Distribution) -> Law | None:
    if isinstance(found, Truncated) and (base := _named(found.base)):
        return Bounded(base, Number(float(found.lower)), Number(float(found.upper)))
    return Named(type(found), *(Number(float(own)) for own in found.arguments)) if isinstance(found, Family) else None


def _trials(count: int, dimensions: int) -> Floats:
    """A Latin hypercube, by dimension and trial."""
    rng = np.random.default_rng(0)
    return np.array([(rng.permutation(count) + rng.uniform(0.3, 0.7, count)) / count for _ in range(dimensions)])


def _conditional(factor: Factor, law: Written, parameters: Mapping[str, Parameter]) -> Law:
    """A formula that is analytic in the unknowns and integrates to 1 at scattered values of them does so at all.

    That of observed whole numbers may sum to 1 instead.
    """
    symbols = list(dict.fromkeys(symbol for expr in law.expressions for symbol in expr.symbols))
    formula = substitute(law.formula, {symbol: parameter(at) for at, symbol in enumerate(symbols, 2)})
    subject, ranges = factor.name, ranges_in(parameters, factor.rows)
    if sharp := [s for s in symbols if isinstance(s, Unknown) for k in kinks(law.formula, s) if X not in k.symbols]:
        raise ModelError(
            f"The density of {subject} jumps or bends as {sharp[0].name} changes, so it cannot be shown to integrate "
            "to 1. Write it as a mixture of named distributions, with the conditions as weights."
        )
    count, values = 2 * _TRIALS if symbols else 1, dict[Expr, Floats]()
    for symbol, own in zip(symbols, _trials(_TRIALS, len(symbols)), strict=True):
        shares = np.append(0.25 + own / 2, 0.5 - np.cos(np.pi * (0.03 + 0.94 * own)) / 2)
        ends, whole = range_of(symbol, ranges), is_whole(symbol, factor.rows, parameters)
        values[symbol] = np.round(spread_over(ends, shares)) if whole else spread_over(ends, shares)
    faults = []
    for discrete in _measures(factor, law, parameters):
        lower, upper = law.bounds()
        if discrete:
            lower = ZERO if lower == Number(-math.inf) and not law.strict[0] else lower
            lower = call("floor", lower) + 1 if law.strict[0] else -call("floor", -lower)
            upper = -call("floor", -upper) - 1 if law.strict[1] else call("floor", upper)
        expressions = [lower, upper, *symbols]
        table = np.array([np.broadcast_to(evaluate(expr, values), count) for expr in expressions]).T
        table = table[possible := np.flatnonzero(table[:, 0] < table[:, 1] + discrete)]
        if not len(table) or (discrete and np.isinf(table[:, 0]).any()):
            continue
        curve = Curve(subject, formula, [range_of(expr, ranges) for expr in expressions], discrete)
        try:
            for trial, row in zip(possible.tolist(), table.tolist(), strict=True):
                _refuse_other_total(curve, row, [symbol.name for symbol in symbols], trial >= _TRIALS > possible[0])
        except ModelError as fault:
            faults.append(fault)
            continue
        closed = [bool(np.isfinite(curve.log_at(table[:, side], list(table.T))).all()) for side in (0, 1)]
        return Formula(curve.log, expressions, curve.distribution, discrete, (closed[0], closed[1]))
    raise faults[0] if faults else ModelError(f"The bounds of {subject} leave it no values.")


def _measures(factor: Factor, law: Written, parameters: Mapping[str, Parameter]) -> list[bool]:
    """Whether it is on the whole numbers: the likelier first, since the poles of a factorial are slow to integrate."""
    if not factor.observed:
        return [parameters[factor.defines[0]].discrete]
    if not factor.summarised and not is_whole(factor.targets[0], factor.rows, parameters):
        return [False]
    has_factorial = any(head(node) == "gammaln" and X in node.symbols for node in walk(law.formula))
    return [has_factorial, not has_factorial]


def _refuse_other_total(curve: Curve, values: Sequence[float], names: Sequence[str], extreme: bool) -> None:
    """At extreme values, an integral that is beyond the doubles shows nothing."""
    point = ", ".join(f"{name} = {value:.3g}" for name, value in zip(names, values[2:], strict=True))
    profile = curve.profile(values, checked=True, given=point)
    unsettled = math.isinf(profile.log_total) or not profile.error < _TOLERANCE
    if extreme if unsettled else abs(profile.log_total) < 10 * _TOLERANCE:
        return
    total = f"{math.exp(min(profile.log_total, 700)):.9g}" if profile.log_total < math.inf else "infinity"
    found = "cannot be integrated" if unsettled and math.isfinite(profile.log_total) else f"comes to {total}"
    raise ModelError(
        f"The density of {curve.name} must integrate to 1{' whatever the unknowns are' * bool(point)}, but from "
        f"{values[0]:.3g} to {values[1]:.3g} it {found}{f' where {point}' * bool(point)}. Write it with its whole "
        "normalising constant and its bounds, as in f(x | θ) = θ * x^(θ - 1), 0 < x < 1, or name its distribution."
    )


def _joint(factor: Factor, law: Written, parameters: Mapping[str, Parameter]) -> dict[str, Law]:
    """A product of functions of one name each gives independent priors. Any other is for an engine to normalise."""
    names = [*law.others, factor.name]
    unknowns: dict[Expr, str] = {Unknown(name): name for name in names}
    formula, ranges = substitute(law.formula, {X: Unknown(factor.name)}), ranges_in(parameters, factor.rows)
    if extra := [symbol.name for symbol in formula.symbols if symbol not in unknowns]:
        raise ModelError(
            f"A joint density of {listing(names)} cannot hold {extra[0]}. List {extra[0]} among them, if it is an "
            "unknown; or give each name a density of its own, given the earlier ones."
        )
    shares = zip(unknowns.items(), _trials(4096, len(names)), strict=True)
    refuse_negative(formula, {own: spread_over(parameters[name].range, at) for (own, name), at in shares}, unknowns)
    terms = separate(log_of(formula, ranges), {*map(Unknown, names)}, ranges)
    terms.pop(CONSTANT, None)
    if all(len(as_expression(monomial).symbols) == 1 for monomial in terms):
        parts = [assemble({m: c for m, c in terms.items() if own in as_expression(m).symbols}) for own in unknowns]
        formulas = [call("exp", substitute(part, {own: X})) for own, part in zip(unknowns, parts, strict=True)]
        return {name: _alone(name, own, parameters[name]) for name, own in zip(names, formulas, strict=True)}
    kernels = [*[ZERO] * len(law.others), substitute(assemble(terms), {Unknown(factor.name): X})]
    laws = [
        Improper("Density", k, *parameters[n].range, parameters[n].discrete)
        for n, k in zip(names, kernels, strict=True)
    ]
    laws[-1].joint = tuple(names)
    return dict(zip(names, laws, strict=True))
