"""Predictives that have a name: a family whose one unknown parameter is integrated over its law."""

from collections.abc import Mapping

import numpy as np

from priorly.distributions.base import Distribution
from priorly.distributions.bernoulli import Bernoulli
from priorly.distributions.beta import Beta
from priorly.distributions.beta_binomial import BetaBinomial
from priorly.distributions.beta_negative_binomial import BetaNegativeBinomial
from priorly.distributions.beta_prime import BetaPrime
from priorly.distributions.family import Family
from priorly.distributions.finite import Point
from priorly.distributions.gamma import Gamma
from priorly.distributions.generalised_gamma import GeneralisedGamma
from priorly.distributions.log_normal import LogNormal
from priorly.distributions.lomax import Lomax
from priorly.distributions.mixture import Mixture
from priorly.distributions.negative_binomial import NegativeBinomial
from priorly.distributions.normal import Normal
from priorly.distributions.special_case import SpecialCase
from priorly.distributions.student_t import StudentT
from priorly.distributions.uniform import Uniform
from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import quiet
from priorly.numerics.saddle_point import Split


@quiet
def compound(
    child: type[Family], known: Mapping[str, Floats], parameter: str, law: Distribution
) -> Distribution | None:
    """The law of `child` when `parameter` has `law` and the others are `known`, or None if that has no name."""
    match child.name, parameter, _in_general_form(law):
        case _, _, Point():
            return child(*({**known, parameter: law.lower}[key] for key in child.parameters))
        case _, _, Mixture(components=components, log_weights=log_weights):
            parts = [part for own in components if (part := compound(child, known, parameter, own)) is not None]
            return Mixture(parts, log_weights) if len(parts) == len(components) else None
        case "Exponential", "rate", Gamma(shape=shape, rate=rate):
            return Lomax(shape, rate)
        case "Gamma", "rate", Gamma(shape=shape, rate=rate):
            return BetaPrime(known["shape"], shape, rate)
        case "InverseGamma", "scale", Gamma(shape=shape, rate=rate):
            return BetaPrime(shape, known["shape"], 1 / rate)
        case "Poisson", "rate", Gamma(shape=shape, rate=rate):
            return NegativeBinomial.from_split(Split.between(rate, 1.0), shape)
        case "Bernoulli", "p", Beta(a=a, b=b):
            return Bernoulli.from_split(Split.between(a, b))
        case "Binomial", "p", Beta(a=a, b=b):
            return BetaBinomial(known["n"], a, b)
        case "Geometric", "p", Beta(a=a, b=b):
            return BetaNegativeBinomial(1.0, a, b)
        case "NegativeBinomial", "p", Beta(a=a, b=b):
            return BetaNegativeBinomial(known["r"], a, b)
        case "Normal", "mean", Normal(location=location, scale=scale):
            return Normal(location, np.hypot(scale, known["sd"]))
        case "LogNormal", "mean", Normal(location=location, scale=scale):
            return LogNormal(location, np.hypot(scale, known["sd"]))
        case "Normal", "sd", GeneralisedGamma(shape=shape, scale=scale, exponent=power) if np.all(power == -2):
            return StudentT(2 * shape, known["mean"], scale / np.sqrt(shape))
    return None


def _in_general_form(law: Distribution) -> Distribution:
    if isinstance(law, Uniform) and np.all(law.lower == 0) and np.all(law.upper == 1):
        return Beta(np.ones(law.batch), 1.0)
    return law.general if isinstance(law, SpecialCase) else law
