"""Likelihoods, and priors in pieces or mixed, that are given by their formulas."""

import pytest
from scipy import integrate, stats

import priorly


@pytest.mark.parametrize(
    ("model", "given", "truth"),
    [
        ("θ ~ Beta(2, 2); L(θ) ∝ θ^3000 (1 - θ)^5000", "data", stats.beta(3002, 5002)),
        ("p(θ) ∝ 1; p(y | θ) ∝ θ^4 (1 - θ)^2", "y", stats.beta(5, 3)),
        ("θ ~ U(0, 1); p(y | θ) ∝ θ^y (1 - θ)^(n - y); y = 4; n = 6", "y", stats.beta(5, 3)),
        ("θ ~ U(0, 1); L(θ | y = 4) = 15 θ^4 (1 - θ)^2", "Y = 4", stats.beta(5, 3)),
        ("θ ~ Gamma(2, 1); p(y_i | θ) ∝ θ^y_i e^(-θ); y = (1, 2, 4)", "y", stats.gamma(9, scale=1 / 4)),
        ("θ ~ Gamma(2, 1); L(θ) ∝ θ^(Σy_i) e^(-3θ); y = (1, 2, 4)", "data", stats.gamma(9, scale=1 / 4)),
        ("θ ~ Flat(); p(y | θ) ∝ exp(-(y - θ)^2 / 2); y = (1, 2, 4, 5)", "y", stats.norm(3, 0.5)),
    ],
)
def test_a_likelihood_gives_a_posterior_and_no_evidence(model, given, truth):
    fit = priorly.fit(model)
    assert (fit["θ"].mean, fit["θ"].sd) == pytest.approx((truth.mean(), truth.std()), rel=1e-6)
    assert fit.ask(f"E(θ | {given})").value == pytest.approx(truth.mean(), rel=1e-6)
    assert fit.log_evidence is None


def test_what_needs_the_distribution_of_the_data_is_refused():
    model = "θ ~ U(0, 1); L(θ | y = 4) ∝ θ^4"
    with pytest.raises(priorly.PriorlyError, match="up to a constant"):
        priorly.compare(model, model.replace("U(0, 1)", "Beta(2, 2)"))
    with pytest.raises(priorly.PriorlyError, match="up to a constant"):
        priorly.fit(model).ask("next(`L(θ | y = 4)`)")
    with pytest.raises(priorly.PriorlyError, match="y has no"):
        priorly.fit(model).ask("E(θ | y = 5)")


@pytest.mark.parametrize(
    ("prior", "density"),
    [
        ("g(p) = 4p for 0 < p < 0.5; g(p) = 4 - 4p for 0.5 ≤ p < 1, 0 otherwise", stats.triang(0.5).pdf),
        ("g(p) = 0.5 beta(6, 14) + 0.5 beta(14, 6)", lambda p: stats.beta.pdf(p, 6, 14) + stats.beta.pdf(p, 14, 6)),
    ],
)
def test_a_prior_in_parts(prior, density):
    def moment(k):
        return integrate.quad(lambda p: p ** (2 + k) * (1 - p) ** 7 * density(p), 0, 1, points=[0.5])[0]

    assert priorly.fit(f"{prior}; y ~ Bin(9, p); y = 2")["p"].mean == pytest.approx(moment(1) / moment(0), rel=1e-6)


def test_a_capital_letter_is_derived_as_one_value():
    assert "n(X)" not in priorly.derive("X ~ N(θ, σ²); θ ~ N(μ, τ²)").posterior["θ"]
    assert "n(X)" in priorly.derive("X ~ iid N(θ, σ²); θ ~ N(μ, τ²)").posterior["θ"]
    assert priorly.derive("p ~ Beta(a, b); L(p) ∝ p^s (1 - p)^f").posterior["p"] == "Beta(a=a + s, b=b + f)"
