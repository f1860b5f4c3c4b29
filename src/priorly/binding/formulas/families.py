"""The families of a formula, with the parameters and default links that brms gives them."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping
from statistics import NormalDist
from typing import NamedTuple

from priorly.errors import ModelError
from priorly.wording import listing, nearest


class Link(NamedTuple):
    inverse: str
    """As text, around the linear predictor."""
    function: Callable[[float], float]


LINKS = {
    "identity": Link("{}", float),
    "log": Link("exp({})", math.log),
    "logit": Link("logistic({})", lambda p: math.log(p / (1 - p))),
    "probit": Link("Phi({})", NormalDist().inv_cdf),
    "cloglog": Link("1 - exp(-exp({}))", lambda p: math.log(-math.log1p(-p))),
    "inverse": Link("1 / ({})", lambda mean: 1 / mean),
    "sqrt": Link("({})^2", math.sqrt),
}


class Family(NamedTuple):
    law: str
    """With places for the mean, as it is and in brackets, and for the other parameters."""
    links: str
    """From the default on."""
    response: str
    """What it holds: real, positive, shares, binary, counts, trials, ordered or nominal."""
    priors: Mapping[str, str] = {}
    """With places for the response's sd, and for the log of the shape that its mean and sd suggest."""


_OF_CHANCES, _OF_COUNTS, _OF_SIZES = "logit probit cloglog identity log", "log identity sqrt", "log identity inverse"
_SIGMA, _ZI = {"sigma": "Exponential(mean={sd})"}, {"zi": "Beta(1, 1)"}
_DISPERSION = {"shape": "LogNormal(1, 2)"}
FAMILIES = {
    "gaussian": Family("Normal({mean}, {sigma})", "identity log inverse", "real", _SIGMA),
    "student": Family(
        "StudentT({nu}, {mean}, {sigma})",
        "identity log inverse",
        "real",
        _SIGMA | {"nu": "Truncated(Gamma(2, 0.1), lower=1)"},
    ),
    "bernoulli": Family("Bernoulli({mean})", _OF_CHANCES, "binary"),
    "binomial": Family("Binomial({trials}, {mean})", _OF_CHANCES, "trials"),
    "poisson": Family("Poisson({mean})", _OF_COUNTS, "counts"),
    "negbinomial": Family("NegativeBinomial(r={shape}, mean={mean})", _OF_COUNTS, "counts", _DISPERSION),
    "exponential": Family("Exponential(mean={mean})", _OF_SIZES, "positive"),
    "gamma": Family("Gamma({shape}, {shape} / {mu})", _OF_SIZES, "positive", {"shape": "LogNormal({log_shape}, 2.5)"}),
    "lognormal": Family("LogNormal({mean}, {sigma})", "identity", "positive", _SIGMA),
    "weibull": Family(
        "Weibull({shape}, {mu} / exp(lgamma(1 + 1 / {shape})))", _OF_SIZES, "positive", {"shape": "LogNormal(0, 1.5)"}
    ),
    "beta": Family(
        "Beta({mu} * {phi}, (1 - {mu}) * {phi})",
        "logit probit cloglog",
        "shares",
        {"phi": "LogNormal({log_shape}, 2.5)"},
    ),
    "cumulative": Family("", "logit probit", "ordered"),
    "categorical": Family("", "logit", "nominal"),
}
FAMILIES |= {
    f"zero_inflated_{name}": own._replace(
        law=f"{{zi}} * Point(0) + (1 - {{zi}}) * {own.law}", priors={**own.priors, **_ZI}
    )
    for name, own in FAMILIES.items()
    if own.response in ("counts", "trials")
}
_OTHER_NAMES = {
    "normal": "gaussian",
    "t": "student",
    "studentt": "student",
    "logistic": "bernoulli",
    "negativebinomial": "negbinomial",
    "negbin": "negbinomial",
    "zip": "zero_inflated_poisson",
    "zinb": "zero_inflated_negbinomial",
    "zeroinflatednegativebinomial": "zero_inflated_negbinomial",
    "ordinal": "cumulative",
    "multinomial": "categorical",
}


def find(text: str) -> tuple[str, str]:
    """The family and the link, from text such as poisson or binomial(link="probit")."""
    found = re.fullmatch(r"([\w-]+)(?:\((?:link=)?(\w*)\))?", re.sub("[\\s\"']", "", str(text).lower()))
    known = {name.replace("_", ""): name for name in FAMILIES} | _OTHER_NAMES
    if not found or (name := known.get(re.sub("[-_]", "", found[1]))) is None:
        raise ModelError(
            f"There is no family {text}.{nearest(str(text), FAMILIES)} There are {listing([*FAMILIES], 20)}."
        )
    links = FAMILIES[name].links.split()
    if found[2] and found[2] not in links:
        raise ModelError(f"The family {name} has no link {found[2]}. It has {listing(links)}.")
    return name, found[2] or links[0]
