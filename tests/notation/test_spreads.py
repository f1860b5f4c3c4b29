"""A spread that is given by position is read as it was meant, or refused."""

import math

import pytest
from scipy import stats

import priorly

GIVEN = "s = 1.5; n = 4; u = s + n; "


@pytest.mark.parametrize("family", ["Normal", "N", "Gaussian"])
@pytest.mark.parametrize(
    ("spread", "sd"),
    [("2^2", 2), ("s^2", 1.5), ("s**2", 1.5), ("s^2.0", 1.5), ("(2*s)^2", 3), ("(s^2)", 1.5), ("(-s)^2", 1.5),
     ("s^2 / n", 0.75), ("s^2 + 2^2", 2.5), ("2^2 / n + s^2 / 9 / (1 / 32)", 3)],
)  # fmt: skip
def test_a_square_is_the_variance(family, spread, sd):
    fit = priorly.fit(f"{GIVEN}m ~ {family}(u, {spread})")
    assert fit["m"].sd == pytest.approx(sd)
    assert f"m ~ Normal(mean=u, var={spread})" in fit.summary()


@pytest.mark.parametrize(
    ("law", "reference"),
    [
        ("LogNormal(0, 0.5^2)", stats.lognorm(0.5)),
        ("HalfNormal(3^2)", stats.halfnorm(0, 3)),
        ("Truncated(Normal(0, 3^2), lower=0)", stats.halfnorm(0, 3)),
        ("Normal(0, σ²); σ² = 9", stats.norm(0, 3)),
        ("Normal(0, sd=3^2)", stats.norm(0, 9)),
        ("Normal(0, sqrt(3^2 + 4^2))", stats.norm(0, 5)),
        ("Normal(0, (3^2 + 4^2)^(1/2))", stats.norm(0, 5)),
        ("Normal(0, v^0.5); v = 3^2", stats.norm(0, 3)),
        ("Normal(0, 10^-2)", stats.norm(0, 0.01)),
        ("Normal(0, 3 * 3)", stats.norm(0, 9)),
        ("Normal(0, 10^3)", stats.norm(0, 1000)),
        ("Normal(2^2, exp(1^2))", stats.norm(4, math.e)),
        ("StudentT(5, 0, scale=2^2)", stats.t(5, 0, 4)),
        ("InverseGamma(5, 2^2)", stats.invgamma(5, scale=4)),
    ],
)
def test_other_laws_and_spellings(law, reference):
    assert priorly.fit(f"m ~ {law}")["m"].sd == pytest.approx(reference.std())


@pytest.mark.parametrize("spelling", ["s ~ LogFlat(); v = s^2; y ~ N(0, s^2)", "σ² ~ LogFlat(); v = σ²; y ~ N(0, σ²)"])
def test_the_square_of_an_unknown(spelling):
    v = priorly.fit(f"{spelling}; y = [1, -2, 3, 1, 2]")["v"]
    assert v.mean == pytest.approx(stats.invgamma(2.5, scale=9.5).mean())
    assert v.method == "exact"


def test_the_square_of_a_column():
    fit = priorly.fit("m ~ Flat(); y ~ N(m, se^2)", {"y": [1, 6], "se": [1, 2]})
    assert [fit["m"].mean, fit["m"].sd] == pytest.approx([2, math.sqrt(0.8)])


@pytest.mark.parametrize(
    "model",
    [
        "s ~ HalfNormal(1); y ~ Normal(0, 2 * s^2)",
        "s ~ HalfNormal(1); y ~ Normal(0, 1 + s^2)",
        "s ~ HalfNormal(1); y ~ Normal(0, s * s)",
        "s ~ HalfNormal(1); y ~ Normal(0, 1 / s^2)",
        "s ~ HalfNormal(1); y ~ Normal(0, s^-2)",
        "s ~ HalfNormal(1); y ~ Normal(0, 2^2 / s^2)",
        "s ~ HalfNormal(1); v = s^2; w = v; y ~ Normal(0, w)",
        "s[g] ~ HalfNormal(1); v[g] = s[g]^2; y ~ Normal(0, v[g]); g = [1, 2]",
        "m ~ Flat(); v = [2^2, 3^2]; y ~ Normal(m, v)",
        "v ~ InverseGamma(2, 2); y ~ Normal(0, v)",
        "v ~ IG(2, 2); y ~ LogNormal(0, v / 4)",
        "v ~ IG(2, 2); y ~ HalfNormal(v + 1)",
        "v ~ Truncated(IG(2, 2), upper=9); y ~ Normal(0, v)",
        "v ~ 0.5 * IG(2, 2) + 0.5 * IG(3, 2); y ~ Normal(0, v)",
        "v ~ IG(2, 2)^2; y ~ Normal(0, v[1] + v[2])",
        "(m, v) ~ Normal(0, 1) ⊗ IG(2, 2); y ~ Normal(m, v)",
        "v[g] ~ IG(2, 2); y ~ Normal(0, v[g]); g = [1, 2]",
        "v[A] ~ IG(2, 2); v[B] ~ IG(3, 2); y ~ Normal(0, v[g]); g = ['A', 'B']",
        "V ~ InvWishart(4, [[1, 0], [0, 1]]); y ~ Normal(0, V[1, 1])",
        "tau ~ Gamma(2, 2); y ~ Normal(0, 1 / tau)",
        "tau ~ Gamma(2, 2); y ~ Normal(0, tau^-1)",
        "tau ~ Gamma(2, 2); y ~ Normal(0, 1 / (3 * tau))",
        "tau[g] ~ Gamma(2, 2); v[g] = 1 / tau[g]; y ~ Normal(0, v[g]); g = [1, 2]",
    ],
)
def test_what_may_be_a_variance_needs_a_keyword(model):
    with pytest.raises(priorly.ModelError, match=r"Write var=.* or sd="):
        priorly.fit(f"{model}; y = [1, 2]")


@pytest.mark.parametrize("law", ["t(4, 0, 2^2)", "Cauchy(0, 5^2)", "HalfCauchy(5^2)", "t(4, 0, v); v ~ IG(2, 2)"])
def test_a_family_without_a_variance_keyword_asks_for_its_scale(law):
    with pytest.raises(priorly.ModelError, match=r"scale=sqrt\("):
        priorly.fit(f"m ~ {law}")


@pytest.mark.parametrize(
    "model",
    [
        "v ~ IG(2, 2); y ~ Normal(0, sqrt(v))",
        "v ~ IG(2, 2); s = v^0.5; y ~ Normal(0, s)",
        "tau ~ Gamma(2, 2); v = 1 / tau; y ~ Normal(0, 1 / sqrt(tau))",
        "tau ~ Gamma(2, 2); v = 1 / tau; y ~ Normal(0, sqrt(v))",
    ],
)
def test_a_root_is_an_sd(model):
    assert priorly.fit(f"{model}; y = [1, 2]")["v"].mean == pytest.approx(stats.invgamma(3, scale=4.5).mean())


@pytest.mark.parametrize(
    "model",
    [
        "s ~ Gamma(2, 2); y ~ Normal(0, s)",
        "s ~ IG(2, 2); y ~ Laplace(0, s)",
        "a ~ Gamma(2, 2); s ~ IG(a, 2); s = [1, 3]; y ~ Normal(a, s)",
        "s[A] ~ IG(2, 2); s[B] ~ HalfNormal(1); y ~ Normal(s[A], s[B])",
    ],
)
def test_other_scales_need_none(model):
    assert "var=" not in priorly.fit(f"{model}; y = [1, 2]").summary()
