"""Priors that follow from how the unknown is used: `Jeffreys()`, `Estimated()`, formulas, and flat ones on counts."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from priorly.algebra.calculus import derivative
from priorly.algebra.expression import INFINITY, SYMBOLIC, Expr, Number, call, evaluate, head, lift, substitute, walk
from priorly.algebra.logarithms import log_of
from priorly.algebra.ranges import EVERYTHING, Range, range_of
from priorly.algebra.separation import CONSTANT, Terms, affine_form, assemble, separate
from priorly.binding.written import Written
from priorly.errors import ModelError, placed
from priorly.model.graph import Factor, Parameter, Unknown, ranges_in, unknowns_in
from priorly.model.laws import Condition, Improper, Law, Named, X
from priorly.model.likelihood import Likelihood

BY_USE = ("Jeffreys", "Estimated")
"""These take their domain, and the first its density, from how the unknown is used."""
_ON_COUNTS = ("Flat", "HalfFlat", "LogFlat", "Density")
_MOST_LISTED = 100_000


def implied(
    factors: Sequence[Factor], conditions: Sequence[Condition], parameters: dict[str, Parameter]
) -> list[Factor]:
    """The factors with such priors worked out. Their unknowns get their ranges in `parameters`."""
    done, open_ = list(factors), [at for at, f in enumerate(factors) if f.law.name in BY_USE]
    for name in (factors[at].defines[0] for at in open_):
        parameters[name] = parameters[name]._replace(range=range_of_use(name, conditions))
    by_formula = [factor for factor in factors if factor.law.name in _ON_COUNTS]
    for prior in (factor for factor in by_formula if not factor.observed):
        with placed(prior.place):
            parameters[prior.defines[0]] = _domain(prior, conditions, parameters[prior.defines[0]])
    position = {factor.name: at for at, factor in enumerate(factors)}
    for factor in by_formula:
        if isinstance(factor.law, Written):
            from priorly.binding.densities import laws_of

            with placed(factor.place):
                laws = laws_of(_within_use(factor, parameters), parameters)
        else:
            assert isinstance(factor.law, Improper)
            own = parameters[factor.defines[0]]
            laws = {factor.name: Improper(factor.law.name, factor.law.kernel, *own.range, own.discrete)}
        for name, found in laws.items():
            done[position[name]] = done[position[name]]._replace(law=found)
    counts = [name for factor in by_formula for name in factor.defines if parameters[name].discrete]
    if long := {name for name in counts if parameters[name].range[1] - parameters[name].range[0] > _MOST_LISTED}:
        done = [factor._replace(long_count=not long.isdisjoint(factor.unknowns)) for factor in done]
    for at, factor in enumerate(done):
        if isinstance(factor.law, Likelihood):
            if not factor.observed:
                raise ModelError("A Likelihood is no prior. Write L(θ) ∝ formula, or θ ~ Density(...).", factor.place)
            if head(log := factor.law.log) == "log":  # As a sum, which does not underflow.
                done[at] = factor._replace(law=Likelihood(log_of(log.args[0], ranges_in(parameters, factor.rows))))
    for at in open_:
        prior = done[at]
        law: Law = Improper("Estimated", Number(0), *parameters[prior.defines[0]].range)
        done[at] = prior._replace(law=_jeffreys(prior, factors, parameters) if prior.law.name == "Jeffreys" else law)
    return done


def _domain(prior: Factor, conditions: Sequence[Condition], own: Parameter) -> Parameter:
    """An unknown that stands where a whole number must is one. A side with no bound gets that of its use."""
    law, (name,) = prior.law, prior.defines
    assert isinstance(law, Written | Improper)
    whole = any(domain.integer and _counts(name, value) for value, domain, *_ in conditions)
    if not whole and not isinstance(law, Written):
        return own
    used = range_of_use(name, conditions)
    lower, upper = (use if end == widest else end for end, use, widest in zip(own.range, used, EVERYTHING, strict=True))
    if whole:
        if lower == -math.inf:
            raise ModelError(f"{name} is a whole number, so its prior needs a lower bound, as in {name} >= 1.")
        above, below = (strict and math.isfinite(end) for strict, end in zip(law.strict, own.range, strict=True))
        above |= law.name == "HalfFlat" and lower == 0
        lower, upper = (
            float(np.floor(lower) + 1 if above else np.ceil(lower)),
            float(np.ceil(upper) - 1 if below else np.floor(upper)),
        )
        formula = law.formula if isinstance(law, Written) else call("exp", law.log_density(X))
        if set(formula.symbols) == {X} and not evaluate(formula, {X: np.float64(lower)}) < math.inf:
            lower += 1  # As 1 / N starts at 1.
    if not lower < upper + whole:
        raise ModelError(f"The bounds of {name}, and its use, leave it no values.")
    return own._replace(range=(lower, upper), discrete=whole)


def _counts(name: str, value: Expr) -> bool:
    """Whether the value is the unknown, plus or minus other terms."""
    if head(value) in ("+", "neg"):
        return any(_counts(name, term) for term in value.args)
    return isinstance(value, Unknown) and value.name == name


def _within_use(factor: Factor, parameters: Mapping[str, Parameter]) -> Factor:
    law = factor.law
    assert isinstance(law, Written)
    used = parameters[factor.defines[0]].range if factor.defines else EVERYTHING
    ends = [Number(own) if end in (INFINITY, -INFINITY) else end for end, own in zip(law.bounds(), used, strict=True)]
    return factor._replace(law=Written(law.formula, ends[0], ends[1], law.strict, law.others))


def range_of_use(name: str, conditions: Sequence[Condition]) -> Range:
    """The values for which the arguments that hold the unknown can lie in their domains."""
    lower, upper = EVERYTHING
    for value, domain, *_ in conditions:
        signed = domain.lower == 0 and not isinstance(value, Unknown)
        for factor in _factors(value) if signed else [value]:
            own = [unknown for unknown in unknowns_in([factor]) if unknown.name == name]
            form = affine_form(factor, own, lambda _: None) if len(own) == 1 else None
            if form and isinstance(intercept := form[0], Number) and isinstance(slope := form[1].get(own[0]), Number):
                limits = (domain.lower, domain.upper if factor == value else math.inf)
                least, most = sorted((limit - intercept.value) / slope.value + 0.0 for limit in limits)
                lower, upper = max(lower, least), min(upper, most)
    return lower, upper


def _factors(value: Expr) -> list[Expr]:
    """The factors of a product, each of which is taken to be positive if the product must be."""
    if head(value) in ("*", "/", "sqrt", "^"):
        return [factor for arg in value.args[: 1 if head(value) == "^" else 2] for factor in _factors(arg)]
    return [value]


def _jeffreys(prior: Factor, factors: Sequence[Factor], parameters: Mapping[str, Parameter]) -> Law:
    """The root of the Fisher information about this unknown, with any others held fixed."""
    name = prior.defines[0]
    lower, upper = parameters[name].range
    kernels = [_log_information(name, f, parameters) for f in factors if f is not prior and name in f.unknowns]
    if not kernels or any(kernel is None or kernel != kernels[0] for kernel in kernels):
        raise ModelError(
            f"Jeffreys' prior for {name} has no simple form here: it must enter one argument of a distribution, "
            "in the same way in every row. Write the prior out, as Flat(), LogFlat() or Beta(0.5, 0.5).",
            prior.place,
        )
    return Improper("Jeffreys", assemble({m: c / 2 for m, c in (kernels[0] or {}).items()}), lower, upper)


def _log_information(name: str, factor: Factor, parameters: Mapping[str, Parameter]) -> Terms | None:
    own = [unknown for unknown in unknowns_in(factor.law.expressions) if unknown.name == name]
    if not isinstance(factor.law, Named) or len(own) != 1:
        return None
    family, arguments = factor.law.family, [substitute(argument, {own[0]: X}) for argument in factor.law.expressions]
    inside = [
        (key, argument) for key, argument in zip(family.parameters, arguments, strict=True) if X in argument.symbols
    ]
    if len(inside) != 1 or inside[0][0] not in family.log_information:
        return None
    key, argument = inside[0]
    known = ranges_in(parameters, factor.rows)

    def ranges(expr: Expr) -> Range | None:
        return parameters[name].range if expr == X else known(expr)

    slope = derivative(argument, X)
    size = -slope if range_of(slope, ranges)[1] <= 0 else slope
    total = lift(family.log_information[key](SYMBOLIC, *arguments)) + 2 * call("log", size)
    terms = separate(total, {X}, ranges)
    terms.pop(CONSTANT, None)
    plain = all(node == X or node.args or isinstance(node, Number) for node in walk(assemble(terms)))
    return terms if plain else None
