"""What the distributions and functions of BUGS are in the notation. Reading and export both go by these tables."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from priorly.algebra.expression import Expr, head


class Argument(NamedTuple):
    """One of a BUGS distribution, and the parameter that it gives."""

    parameter: str
    read: str
    """The keyword argument, with a hole for it."""
    write: Callable[[Expr], Expr] = lambda parameter: parameter


def _as_precision(sd: Expr) -> Expr:
    """Without a root that is squared again, so that JAGS can see what is conjugate."""
    if head(sd) == "/":
        return sd.args[1] ** 2 / sd.args[0] ** 2
    variance = sd**2
    return variance.args[1] / variance.args[0] if head(variance) == "/" else 1 / variance


_PRECISION = Argument("sd", "precision={}", _as_precision)


def _own(*parameters: str) -> list[Argument]:
    return [Argument(name, f"{name}={{}}") for name in parameters]


FAMILIES: dict[str, tuple[str, Sequence[Argument]]] = {
    "bern": ("Bernoulli", _own("p")),
    "beta": ("Beta", _own("a", "b")),
    "bin": ("Binomial", _own("p", "n")),
    "chisqr": ("ChiSquared", _own("df")),
    "dexp": ("Laplace", [*_own("location"), Argument("scale", "rate={}", lambda scale: 1 / scale)]),
    "exp": ("Exponential", _own("rate")),
    "gamma": ("Gamma", _own("shape", "rate")),
    "lnorm": ("LogNormal", [*_own("mean"), _PRECISION]),
    "logis": ("Logistic", [*_own("location"), Argument("scale", "scale=1 / {}", lambda scale: 1 / scale)]),
    "negbin": ("NegativeBinomial", _own("p", "r")),
    "norm": ("Normal", [*_own("mean"), _PRECISION]),
    "par": ("Pareto", _own("shape", "scale")),
    "pois": ("Poisson", _own("rate")),
    "t": ("StudentT", [*_own("location"), Argument("scale", "scale=1 / sqrt({})", _as_precision), *_own("df")]),
    "unif": ("Uniform", _own("lower", "upper")),
}
"""Those that match a family argument by argument, by their names without the d."""

DISTRIBUTIONS = {
    **{
        name: f"{family}({', '.join(own.read.format(f'{{{at}}}') for at, own in enumerate(arguments))})"
        for name, (family, arguments) in FAMILIES.items()
    },
    "weib": "Weibull(shape={0}, rate={1})",
    "gen.gamma": "GeneralisedGamma(shape={0}, scale=1 / {1}, power={2})",
    "f": "BetaPrime(a={0} / 2, b={1} / 2, scale={1} / {0})",
    "scaled.gamma": "BetaPrime(a={1} / 2, b=0.5, scale=1 / ({1} * {0}^2))",
    "betabin": "BetaBinomial(n={2}, a={0}, b={1})",
    "hyper": "Hypergeometric(population={0} + {1}, successes={0}, draws={2})",
    "flat": "Flat()",
    "cat": "Categorical(p={0})",
    "multi": "Multinomial(n={1}, p={0})",
    "dirch": "Dirichlet(concentration={0})",
    "mnorm": "MultivariateNormal(mean={0}, precision={1})",
    "mnorm.vcov": "MultivariateNormal(mean={0}, cov={1})",
    "wish": "Wishart(df={1}, scale=inverse({0}))",
    "interval": "Point(value=sum({0} > {1}))",
}
VECTOR_LAWS = ("multi", "dirch", "mnorm", "mnorm.vcov", "wish")
ALIASES = {
    "binom": "bin",
    "chisq": "chisqr",
    "dirich": "dirch",
    "ggamma": "gen.gamma",
    "nbinom": "negbin",
    "weibull": "weib",
}
RANKS = {"cat": (1,), "multi": (1, 0), "dirch": (1,), "mnorm": (1, 2), "mnorm.vcov": (1, 2), "wish": (2, 0)}
RANKS |= {"interval": (0, 1), "hyper": (0, 0, 0, 0)}
"""Of the arguments, where they are not one number for each hole."""

LINKS = {"log": "exp", "logit": "ilogit", "probit": "phi", "cloglog": "icloglog"}
"""With their inverses."""

SHARED_FUNCTIONS = {
    **{name: name for name in ("abs", "arctan", "cos", "exp", "log", "logit", "probit", "sin", "sqrt", "tanh")},
    "ilogit": "logistic",
    "loggam": "gammaln",
    "phi": "Phi",
}
"""Those of one number that only have another name."""

_ARCSIN = "2 * arctan({0} / (1 + sqrt(1 - {0}^2)))"
FUNCTIONS = {
    **{sign: f"{{0}} {sign} {{1}}" for sign in ("+", "-", "*", "/", "<", "<=", ">", ">=", "==", "!=")},
    **dict.fromkeys(["^", "pow"], "{0}^{1}"),
    "&&": "{0} and {1}",
    "||": "{0} or {1}",
    "!": "not {0}",
    "neg": "-{0}",
    "%/%": "floor({0} / {1})",
    "%%": "{0} - {1} * floor({0} / {1})",
    **{name: f"{ours}({{0}})" for name, ours in SHARED_FUNCTIONS.items()},
    "expit": "logistic({0})",
    "cloglog": "log(-log(1 - {0}))",
    "icloglog": "1 - exp(-exp({0}))",
    "logfact": "gammaln({0} + 1)",
    "equals": "{0} == {1}",
    "step": "{0} >= 0",
    "ifelse": "where({0}, {1}, {2})",
    "round": "where({0} < 0, -floor(0.5 - {0}), floor({0} + 0.5))",
    "trunc": "where({0} < 0, -floor(-{0}), floor({0}))",
    "tan": "sin({0}) / cos({0})",
    "sinh": "tanh({0}) * (exp({0}) + exp(-{0})) / 2",
    "cosh": "(exp({0}) + exp(-{0})) / 2",
    "atan": "arctan({0})",
    **dict.fromkeys(["arcsin", "asin"], _ARCSIN),
    **dict.fromkeys(["arccos", "acos"], f"pi / 2 - {_ARCSIN}"),
    **dict.fromkeys(["arcsinh", "asinh"], "where({0} < 0, -1, 1) * log(abs({0}) + sqrt({0}^2 + 1))"),
    **dict.fromkeys(["arccosh", "acosh"], "log({0} + sqrt({0}^2 - 1))"),
    **dict.fromkeys(["arctanh", "atanh"], "logit(({0} + 1) / 2) / 2"),
}
"""Those that work entry by entry."""

_USE_ICAR = "Write the model in priorly's own notation, where it is u[area] ~ ICAR(s, borders)."
_WRITE_OUT = "Write out the formula, or use a function such as pnorm(x, mu, tau) or logdensity.norm(x, mu, tau)."
WITHOUT_MEANING = {
    "cut": "cut has no meaning here: with it, the nodes have no joint posterior. Remove it, or fit in two stages.",
    "car.normal": f"car.normal is not read. {_USE_ICAR}",
    "dcauchy": "BUGS has no dcauchy. Write dt(location, pow(scale, -2), 1).",
    "dinvgamma": "BUGS has no dinvgamma. Write tau ~ dgamma(a, b); v <- 1 / tau.",
    **{name: f"BUGS has no {name}. Give that number in the data." for name in ("nrow", "ncol")},
    "var": "BUGS has no function var. Write pow(sd(x), 2).",
    "dsum": "dsum only steers JAGS's samplers. Define the last of its terms as the total less the others.",
    **{name: f"{name} speaks of a sampler's node. {_WRITE_OUT}" for name in ("cumulative", "density", "deviance")},
    **{
        name: f"{name} speaks of a sampler's draws. Ask instead, as in P(next(y) > 3), or use --check."
        for name in ("post.p.value", "prior.p.value", "replicate.post", "replicate.prior")
    },
}


def distribution_named(name: str) -> str | None:
    """Its key in the tables, from its name without the d."""
    name = ALIASES.get(name, name)
    return name if name in DISTRIBUTIONS else None


def holes_in(template: str) -> int:
    return sum(f"{{{at}}}" in template for at in range(4))
