"""Stan's names and parameterisations."""

import re

from priorly.algebra.expression import Expr, head
from priorly.analyses.export.language import Language, Native, Whole

_RESERVED = """
    array auto break cholesky_factor_corr cholesky_factor_cov column_stochastic_matrix complex complex_matrix
    complex_row_vector complex_vector continue corr_matrix cov_matrix data else export extern false fatal_error for
    functions generated get_lp if in increment_log_prob int jacobian lower matrix model multiplier offset ordered
    parameters positive_ordered print profile quantities real reject repeat return row_stochastic_matrix row_vector
    simplex static struct sum_to_zero_matrix sum_to_zero_vector target then transformed true tuple typedef unit_vector
    until upper var vector void while
    errno stdin stdout stderr linux unix assert math stan std NULL NAN EOF INFINITY Eigen
    model_model
"""
"""The language's words, those of the C++ that it becomes, and the name that stanc gives to model.stan."""


def _chance(name: str, p: Expr, *others: Expr) -> Native:
    """On the scale of the logit where the model has one, since a probability rounds to 1."""
    return (f"{name}_logit", [*others, p.args[0]]) if head(p) == "logistic" else (name, [*others, p])


STAN = Language(
    name="Stan",
    reserved=re.compile("|".join([*_RESERVED.split(), r"\w*_lup[dm]f"])),
    infinity="positive_infinity()",
    operations={
        **{name: f"{name}({{0}})" for name in ("square", "sqrt", "abs", "floor", "exp", "expm1", "log", "log1p")},
        "sin": "sin({0})",
        "cos": "cos({0})",
        "tanh": "tanh({0})",
        "arctan": "atan({0})",
        "log10": "log10({0})",
        "logaddexp": "log_sum_exp({0}, {1})",
        "softplus": "log1p_exp({0})",
        "logistic": "inv_logit({0})",
        "logit": "logit({0})",
        "Phi": "Phi({0})",
        "log_Phi": "std_normal_lcdf({0})",
        "probit": "inv_Phi({0})",
        "gammaln": "lgamma({0})",
        "min": "fmin({0}, {1})",
        "max": "fmax({0}, {1})",
        "not": "!{0}",
        "where": "({0} ? {1} : {2})",
    },
    families={
        "Bernoulli": lambda p: _chance("bernoulli", p),
        "Beta": lambda a, b: ("beta", [a, b]),
        "BetaBinomial": lambda n, a, b: ("beta_binomial", [Whole(n), a, b]),
        "Binomial": lambda n, p: _chance("binomial", p, Whole(n)),
        "Cauchy": lambda location, scale: ("cauchy", [location, scale]),
        "ChiSquared": lambda df: ("chi_square", [df]),
        "Exponential": lambda rate: ("exponential", [rate]),
        "Gamma": lambda shape, rate: ("gamma", [shape, rate]),
        "Geometric": lambda p: ("neg_binomial", [1, p / (1 - p)]),
        "InverseGamma": lambda shape, scale: ("inv_gamma", [shape, scale]),
        "ScaledInverseChiSquared": lambda df, squared: ("inv_gamma", [df / 2, df / 2 * squared]),
        "Laplace": lambda location, scale: ("double_exponential", [location, scale]),
        "LogNormal": lambda mean, sd: ("lognormal", [mean, sd]),
        "Logistic": lambda location, scale: ("logistic", [location, scale]),
        "Lomax": lambda shape, scale: ("pareto_type_2", [0, scale, shape]),
        "NegativeBinomial": lambda r, p: ("neg_binomial", [r, p / (1 - p)]),
        "Normal": lambda mean, sd: ("normal", [mean, sd]),
        "Pareto": lambda shape, scale: ("pareto", [scale, shape]),
        "Poisson": lambda rate: ("poisson", [rate]),
        "StudentT": lambda df, location, scale: ("student_t", [df, location, scale]),
        "Uniform": lambda lower, upper: ("uniform", [lower, upper]),
        "Weibull": lambda shape, scale: ("weibull", [shape, scale]),
    },
    tailless=(),
    methods={
        "log_density": "NAME_lpdf({0} | ARGUMENTS)",
        "log_mass": "NAME_lpmf({0} | ARGUMENTS)",
        "log_cdf": "NAME_lcdf({0} | ARGUMENTS)",
        "log_sf": "NAME_lccdf({0} | ARGUMENTS)",
    },
)
