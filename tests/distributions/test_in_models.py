"""Every family of the table serves as a prior and as a likelihood, with no code but its own."""

import numpy as np
import pytest
from distributions.references import TABLE

import priorly
from priorly.distributions.catalogue import families
from priorly.numerics.gauss import unit_rule


def spelt(family, arguments):
    return f"{family.name}({', '.join(map('{}={}'.format, family.parameters, arguments))})"


@pytest.mark.parametrize("family", families())
def test_as_a_prior(family):
    """One trial succeeds with the chance 0.8 up to a cut, and 0.2 beyond it."""
    case = TABLE[family.name].cases[0]
    law = family(*case).to_scipy()
    cut = law.ppf(0.3)
    model = f"t ~ {spelt(family, case)}; x ~ Bernoulli(where(t <= {cut}, 0.8, 0.2)); x = 1"
    expected = 0.8 * law.cdf(cut) / (0.8 * law.cdf(cut) + 0.2 * law.sf(cut))
    assert priorly.fit(model).ask(f"P(t <= {cut})").value == pytest.approx(expected, abs=1e-6)
    assert priorly.export(model, to="jags").names == {"t": "t"}


@pytest.mark.parametrize("family", [f for f in families() if not list(f.parameters.values())[-1].integer])
def test_as_a_likelihood(family):
    """Its last parameter is known to within a tenth."""
    *known, last = case = TABLE[family.name].cases[0]
    x = family(*case).to_scipy().ppf([0.45, 0.8])
    nodes, weights = unit_rule(20)
    t = last * (0.9 + 0.2 * nodes)
    weights = weights * [np.prod(likelihood(family(*known, own).to_scipy(), x)) for own in t]
    model = f"t ~ Uniform({0.9 * last}, {1.1 * last}); x ~ {spelt(family, [*known, 't'])}; x = {x.tolist()}"
    fit = priorly.fit(model)
    assert fit.log_evidence.value == pytest.approx(np.log(weights.sum()), abs=1e-6)
    assert fit["t"].mean == pytest.approx(weights @ t / weights.sum(), abs=1e-6 * fit["t"].sd)
    assert all(priorly.export(model, to=to).names == {"t": "t"} for to in ("stan", "jags"))


def likelihood(law, x):
    return law.pmf(x) if hasattr(law.dist, "pmf") else law.pdf(x)


@pytest.mark.parametrize(
    "observed",
    [
        "x ~ Bernoulli(1 - logistic(a)); x = 1",
        "x ~ Bernoulli(1 - exp(-a)); x = 0",
        "x ~ Binomial(3, 1 - exp(-a / 3)); x = 0",
        "x ~ (1 - logistic(a)) * Poisson(1) + logistic(a) * Point(0); x = 1",
        "x ~ (1 - exp(-a)) * Point(0) + exp(-a) * Poisson(1); x = 1",
    ],
)
def test_one_minus_a_probability_keeps_its_digits(observed):
    """The likelihood is e^-a to 19 digits, which moves a Normal by its variance."""
    a = priorly.fit(f"a ~ Normal(45, 1); {observed}")["a"]
    assert (a.mean, a.sd) == pytest.approx((44, 1), abs=1e-6)


def test_the_weights_of_several_points_beside_a_density_are_conjugate():
    model = "w ~ Dirichlet([1, 1, 1]); y ~ w[1] * Point(0) + w[2] * Point(1) + w[3] * Beta(2, 2)"
    fit = priorly.fit(model, {"y": [0, 0, 0, 1, 0.3, 0.6]})
    assert (fit.method, fit["w"].mean) == ("exact", pytest.approx([4 / 9, 2 / 9, 3 / 9]))
