"""The names and parameterisations of JAGS."""

import re
from collections.abc import Sequence
from functools import partial

from priorly.algebra.expression import ONE, Expr
from priorly.analyses.export.language import Language, Native
from priorly.distributions.catalogue import find_family
from priorly.notation.bugs.names import FAMILIES, SHARED_FUNCTIONS, Argument

_RESERVED = """
    var model data for in T I D
    adapt autoadapt by cd chain clear coda compile dir exit factories factory forceadapt initialize inits list load
    modules monitor monitors nchains nthreads off on parameters pwd rng run sampler samplers seed set stat stem
    structure summary system thin to type unload update
    NA NULL Inf NaN TRUE FALSE deviance
"""
_MILLS = "-pow({0}, 2) / 2 - log(2.5066282746310002 * (abs({0}) + 1 / (abs({0}) + 2 / max(abs({0}), 1))))"
"""The logarithm of a Normal tail that is too small for a double, by Laplace's continued fraction for Mills's ratio."""


def _matching(name: str, arguments: Sequence[Argument], parameters: Sequence[str], *values: Expr) -> Native:
    return name, [own.write(values[parameters.index(own.parameter)]) for own in arguments]


_MATCHING = {
    family.name: partial(_matching, name, arguments, list(family.parameters))
    for name, (spelt, arguments) in FAMILIES.items()
    if (family := find_family(spelt))
}


def _weibull(shape: Expr, scale: Expr) -> Native:
    """The rate of dweib underflows at a large shape, which an unknown may reach."""
    return ("gen.gamma", [1, 1 / scale, shape]) if shape.symbols else ("weib", [shape, scale**-shape])


JAGS = Language(
    name="JAGS",
    reserved=re.compile("|".join(_RESERVED.split())),
    infinity="1.0E300",
    # JAGS has no expm1 or log1p, so these are spelt to keep the digits of a small tail.
    operations={
        **{ours: f"{name}({{0}})" for name, ours in SHARED_FUNCTIONS.items()},
        "square": "pow({0}, 2)",
        "floor": "(round({0}) - (round({0}) > ({0})))",
        "expm1": "(tanh(({0}) / 2) * (exp({0}) + 1))",
        "log1p": "ifelse(abs({0}) < 1.0E-8, {0}, log(1 + ({0})))",
        "log10": "(log({0}) / log(10))",
        "logaddexp": "(max({0}, {1}) + log(1 + exp(-abs({0} - ({1})))))",
        "softplus": "ifelse({0} < -20, exp({0}), max({0}, 0) + log(1 + exp(-abs({0}))))",
        "log_Phi": f"ifelse({{0}} > 6, -phi(-({{0}})), ifelse({{0}} > -37, log(phi({{0}})), {_MILLS}))",
        "min": "min({0}, {1})",
        "max": "max({0}, {1})",
        "not": "{0} == 0",
        "where": "ifelse({0}, {1}, {2})",
    },
    families={
        **_MATCHING,
        "Cauchy": lambda location, scale: _MATCHING["StudentT"](ONE, location, scale),
        "Geometric": lambda p: ("negbin", [p, 1]),
        "Hypergeometric": lambda population, successes, draws: ("hyper", [successes, population - successes, draws, 1]),
        "Weibull": _weibull,
    },
    tailless=("bern", "unif"),
    methods={
        "log_density": "logdensity.NAME({0}, ARGUMENTS)",
        "log_mass": "logdensity.NAME({0}, ARGUMENTS)",
        "log_cdf": "log(LOWER)",
        "log_sf": "ifelse(LOWER < 1.0E-8, -LOWER, log(UPPER))",
    },
    lower_tails={"bin": "ifelse({0} < {2}, ({0} >= 0) * pbeta({3}, max({2} - ({0}), 1), max({0}, 0) + 1), 1)"},
    # JAGS has only lower tails, and 1 - p loses a small upper one. So each is the lower tail of a related law. The
    # reciprocal of a Gamma is an F whose numerator has no end of degrees of freedom.
    upper_tails={
        "beta": "pf(({1}) / ({2}) * (1 - ({0})) / max({0}, 1.0E-300), 2 * ({2}), 2 * ({1}))",
        "bin": "({0} < {2}) * pbeta({1}, max({0}, 0) + 1, max({2} - ({0}), 1))",
        "chisqr": "pf(({1}) / max({0}, 1.0E-280), 1.0E20, {1})",
        "dexp": "pdexp(-({0}), -({1}), {2})",
        "gamma": "pf(({1}) / max(({2}) * ({0}), 1.0E-280), 1.0E20, 2 * ({1}))",
        "hyper": "phyper({3} - ({0}) - 1, {2}, {1}, {3}, 1)",
        "negbin": "pbeta({3}, max({0}, 0) + 1, {2})",
        "pois": "pgamma({1}, max({0}, 0) + 1, 1)",
        "t": "pt(-({0}), -({1}), {2}, {3})",
    },
)
