"""Data given by a variance or a sum of squares, laws given by their moments, and Inf."""

import numpy as np
import pytest
from scipy import stats

import priorly
from priorly.errors import PriorlyError

Y = np.array([1.3, 0.4, 2.2, 0.9, 3.1, 1.7, 0.6, 1.1])
NORMAL = "v ~ InverseGamma(2, 1); m ~ Normal(0, var=4 * v); y ~ Normal(m, var=v)"


@pytest.mark.parametrize(
    ("model", "summaries"),
    [
        (NORMAL, f"mean(y) = {Y.mean()}; var(y) = {Y.var(ddof=1)}"),
        (NORMAL, f"sum(y) = {Y.sum()}; sum(y^2) = {Y @ Y}"),
        (NORMAL, f"mean(y) = {Y.mean()}; sum(y²) = {Y @ Y}"),
        ("v ~ InverseGamma(2, 1); y ~ Normal(0, var=v)", f"sum(y^2) = {Y @ Y}"),
    ],
)
def test_summaries_stand_for_the_rows(model, summaries):
    whole, summarised = priorly.fit(model, data={"y": Y}), priorly.fit(f"{model}; n(y) = 8; {summaries}")
    assert summarised["v"].mean == pytest.approx(whole["v"].mean, rel=1e-12)
    assert summarised.log_evidence.value == pytest.approx(whole.log_evidence.value, rel=1e-12)


def test_var_reduces_a_column():
    fit = priorly.fit("m ~ Flat(); y ~ Normal(m, var=var(z))", data={"y": Y, "z": Y})
    assert fit["m"].sd == pytest.approx(stats.sem(Y))


@pytest.mark.parametrize("law", ["Beta(mean=0.3, sd=0.1)", "Beta(var=0.01, mean=0.3)", "Gamma(mean=0.3, sd=0.1)"])
def test_a_law_by_its_moments_has_them(law):
    p = priorly.fit(f"p ~ {law}")["p"]
    assert (p.mean, p.sd) == pytest.approx((0.3, 0.1))


@pytest.mark.parametrize(
    ("law", "df", "squared"),
    [("Inv-χ²(5, 2^2)", 5, 4), ("ScaledInverseChiSquared(5, scale=2)", 5, 4), ("Inv-χ²(5)", 5, 0.2)],
)
def test_the_scaled_inverse_chi_squared_is_conjugate(law, df, squared):
    fit = priorly.fit(f"v ~ {law}; y ~ Normal(0, var=v)", data={"y": Y})
    assert fit.method == "exact"
    assert fit["v"].mean == pytest.approx((df * squared + Y @ Y) / (df + 8 - 2))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (NORMAL + "; n(y) = 4; sum(y) = 8; sum(y^2) = 15", "at least 16"),
        (NORMAL + "; n(y) = 4; sum(y) = 8; sd(y) = 2; var(y) = 2", "disagree"),
        (NORMAL + "; n(y) = 4; sum(y) = 8; var(y) = -2", "negative"),
        (NORMAL + "; n(y) = 4; sum(y^2) = 15", "do not determine"),
        (NORMAL + "; n(y) = 4; sum(y^3) = 15", "can be summarised"),
        ("p ~ Beta(mean=0.3, sd=0.5)", r"below mean \* \(1 - mean\)"),
        ("p ~ Beta(mean=3, sd=0.5)", "between 0 and 1"),
        ("p ~ Beta(2, sd=0.1)", "needs either"),
        ("m ~ Normal(0, Inf)", "must be positive"),
        ("m ~ Point(Inf)", "only be a bound"),
        ("m ~ Normal(0, 1); k = m + Inf", "only be a bound"),
        ("m ~ Normal(0, 1); y ~ Normal(m * Inf, 1); y = 1", "only be a bound"),
        ("m ~ Normal(0, 1); y ~ Normal(m, 1); y = Inf", "finite"),
        ("m ~ Normal(0, 1); y ~ Normal(m, 1); y = [1, Inf]", "finite"),
        ("m ~ Normal(0, 1); y ~ Normal(m, 1); n(y) = Inf; mean(y) = 0", "finite"),
        ("m ~ Truncated(Normal(0, 1), lower=Inf)", "room"),
    ],
)
def test_refusals(model, message):
    with pytest.raises(PriorlyError, match=message):
        priorly.fit(model)
