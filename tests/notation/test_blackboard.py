"""Models as books print them. Each must give what a plain model gives that was written apart, or a known number."""

import random
import re
from functools import cache

import pytest
from scipy import integrate, stats

import priorly
from priorly.notation.blackboard import lowered
from priorly.notation.parser import parse_model

COIN = "θ ~ Beta(2, 3); y ~ Binomial(10, θ); y = 3"
COUNTS = "θ ~ Gamma(2, 1); X ~ Poisson(θ); X = [3, 1, 0]"
MEAN = "μ ~ Normal(180, 40); y ~ Normal(μ, 20); n(y) = 10; mean(y) = 150"
SPREAD = "v ~ InverseGamma(3, 2); σ = sqrt(v); y ~ Normal(0, var=v); y = [1, 2, -0.5]"
DOSES = "α, β ~ Normal(0, 3); y ~ Binomial(5, logistic(α + β * x)); x = [-1, 0, 2]; y = [0, 1, 4]"
SCHOOLS = "μ ~ Normal(0, 5); θ[row] ~ Normal(μ, 2); y ~ Normal(θ[row], s); y = [28, 8, -3]; s = [15, 10, 16]"
LINE = "a ~ Normal(0, 100); b ~ Normal(0, 1); h ~ Normal(a + b * w, 5); h = [151, 139, 165]; w = [1, -3, 4]"
THREE = "θ ~ Categorical([1/6, 1/3, 1/2], labels=[0.2, 0.4, 0.6]); y ~ Binomial(10, θ); y = 3"
SHARES = "θ ~ Dirichlet([1, 2, 3]); y ~ Multinomial(9, θ); y = [4, 3, 2]"
PEAK = "θ ~ Laplace(0, 1); y ~ Normal(θ, 1); y = 2"
TRAMS = "N ~ LogFlat(); y ~ DiscreteUniform(1, N); y = [3, 9, 20, 4]"
SEXES = "α[g] ~ Normal(0, 5); h ~ Normal(α[g], 2); h = [1, 4, 2]; g = [1, 2, 1]"
SAME = [
    (COIN, "θ ~ Beta(2, 3); y ~ Bin(N, θ); N = y + L; y = 3; L = 7"),
    (COIN, "θ ~ Beta(2, 3); Pr(Y = y | θ) = choose(10, y) θ^y (1 - θ)^(10 - y); Y = 3"),
    (COIN, "θ ~ Beta(2, 3); X_1, ..., X_10 ~ Ber(θ); y = ∑_{i=1}^10 x_i = 3"),
    (COIN, "θ ~ Beta(2, 3); X_1, ..., X_n ~ Ber(θ); Y = ΣX_i; n = 10, Y = 3"),
    (COIN, "θ ~ Beta(2, 3); y ~ NegBinomial(m = 3, θ); y = 7"),
    (COUNTS, "θ ~ Gamma(2, 1); X1, ..., Xn iid Poisson(θ); n = 3, Σxi = 4"),
    (COUNTS, "ξ(θ) = θ e^(-θ) for θ > 0, 0 otherwise; f(x | θ) = e^(-θ) θ^x / x!, x ≥ 0, θ > 0; x1=3, x2=1, x3=0"),
    (MEAN, "μ ~ N(180, 40^2); Y_1, ..., Y_n ~ N(μ, 20^2); n = 10, ybar_n = 150"),
    (THREE, "θ ∈ {0.2, 0.4, 0.6}; f(θ) = (1/6, 1/3, 1/2); y ~ Bin(10, θ); y = 3"),
    (THREE, "ξ(0.2) = 1/6, ξ(0.4) = 1/3, ξ(0.6) = 1/2; y ~ Bin(10, θ); y = 3"),
    (THREE, "θ = 0.2, 0.4, 0.6; g(θ) ∝ θ; y ~ Bin(10, θ); y = 3"),
    (TRAMS, "p(N) ∝ 1/N, N = 1, 2, ...; p(y | N) = 1/N, y = 1, ..., N; y = (3, 9, 20, 4)"),
    (COIN, "H_1: θ ~ B(2, 3); y ~ B(n, θ); n = 10; y = 3"),
    (COIN, "θ ~ beta(θ | 2, 3), θ ∈ [0, 1]; y ~ binomial(n = 10, θ); y = 3"),
    (COIN, "p(θ) = beta(θ | 2, 3); y ~ dbin(θ, 10); y = 3"),
    (COIN, "θ ~ Be(4 * ½, 3); y ~ binary(θ); y = c(rep(1, 3), rep(0, 7))"),
    (COIN, "Let Y_1, . . . , Y_n be IID Ber(θ); θ ~ Be(a, b + 1); a = b = 2; N = 10; Σy = 3"),
    (COIN, "m <- quap(alist(\n W ~ dbinom(W + L, θ), # (globe\n θ ~ dbeta(2, 3)\n), data=list(W=3, L=7))"),
    (COIN, r"f(y|θ) = \binom{n}{y} θ^y (1-θ)^{n-y}, y = 0, 1, \ldots, n; (n, y) = (10, 3); "
     r"π(θ) = Γ(5)/(Γ(2)Γ(3)) θ [1 - θ]^2 I_{(0,1)}(θ)"),
    (COUNTS, r"θ ~ Ga(2, 1); f(x|θ) = \frac{e^{-θ} θ^x}{x!}, x = 0, 1, 2, \ldots; \vec{x} = (3, 1, 0)"),
    (COUNTS, "p(θ) ∝ exp(-θ) * θ (θ > 0); {X_1, ..., X_n | θ} ~ P(θ); (X_1, X_2, X_3) = (3, 1, 0)"),
    (THREE, "θ ∈ {0.2, 0.4, ..., 0.6}; p(θ) ∝ θ; y ~ Bin(10, θ); y = 3"),
    (THREE, "p(θ) = θ / 1.2, θ = 0.2, 0.4, 0.6; y ~ Bin(10, θ); y = 3"),
    (THREE, r"θ \in \{0.2, 0.4, 0.6\}; f(0.2) = 1/6, f(0.4) = 1/3, f(0.6) = 1/2; y ~ Bin(10, θ); y = 3"),
    (COUNTS, "θ ~ Ga(2, 1); X_i ~ Po(θ), i ∈ {1, ..., 3}; X = (3, 1, 0)"),
    (COUNTS, "θ ~ S^{-1} χ²_4; S = 2; P(X = x | θ) = θ^x e^{-θ} / x!, x = 0, 1, ...; x = (3, 1, 0)"),
    (COIN.replace("2, 3", "4, 1"), "p(θ) = 4θ³, 0 < θ < 1; y ~ Neg(3, θ); y = 7"),
    (SHARES, "θ ~ D(1, 2, 3); (y_1, y_2, y_3) ~ Multin(9; θ_1, θ_2, θ_3); y_1 = 4, y_2 = 3, y_3 = 2"),
    (PEAK, "π(θ) = ½ e^{-|θ|}; y ~ n(θ, 1); y = 2"),
    (PEAK.replace("Laplace", "Cauchy"), "θ ~ C(0, 1); y ~ N(θ, 1); y = 2"),
    (TRAMS, "p(N) ∝ 1/N, N = 1, 2, ...; y ~ U{1, ..., N}; y = (3, 9, 20, 4)"),
    (SEXES, "h_i ~ Normal(μ_i, 2); μ_i = α_{g[i]}; α_j ~ Normal(0, 5) for j = 1..2; h = c(1, 4, 2); g = c(1, 2, 1)"),
    (SPREAD, "σ² ~ 4 χ_6^{-2}; y ~ N(0, σ²); y = (1, 2, -0.5)"),
    (LINE, "a ~ Normal(0, 100); b ~ N(0, 1); h ~ Normal(a + b(w - w̄ + 2/3), 5); h = (151, 139, 165); w = (3, -1, 6)"),
    (COIN, "θ ~ Beta(2, 3); y | θ ~ Bin(10, θ); y = 3"),
    (COIN, "θ ~ beta(2,3), y|θ ~ binomial(n,θ), n = 10, y = 3."),
    (COIN, "θ ~ Beta(α, β) with α = 2 and β = 3; y ~ Bin(10, θ); y == 3"),
    (COIN, "θ ~ Beta(α = 2, β = 3); y ~ Binomial(size = 10, prob = θ); y <- 3"),
    (COIN, "θ ~ dbeta(shape2 = 3, 2); y ~ dbinom(10, θ); y = 3"),
    (COIN, "p(θ) = Beta(2, 3); p(y | θ) = Bin(y | 10, θ); y = 3"),
    (COIN, "θ ~ Be(2, 3), 0 < θ < 1; Y ~ Bin(10, θ); y = 3"),
    (COIN, r"\theta \sim \mathrm{Beta}(2, 3) \\ X_1, \ldots, X_n \mid \theta \overset{iid}{\sim} "
     r"\text{Bernoulli}(\theta)\\ n = 10, \quad \sum_{i=1}^{n} x_i = 3"),
    (COUNTS, "θ ~ Γ(2, 1); X_i ~ Pois(θ) for i in 1..3; X = c(3, 1, 0)"),
    (COUNTS, "θ ~ Ga(2, 1); X_i | θ ~ iid Po(θ), i = 1, ..., 3; X = {3, 1, 0}"),
    (COUNTS, "θ ~ Ga(2, 1); X1, …, X3 ~ Po(θ) i.i.d.; x_1 = 3, x_2 = 1, x_3 = 0"),
    (COUNTS, "θ ~ Ga(2, 1); Xᵢ ~ Po(θ), independently; X = 3, 1, 0"),
    (COUNTS, "θ ~ Ga(2, 1); X[i] ~ Po(θ); X = (3, 1, 0)"),
    (COUNTS, "θ ~ Ga(2, 1); X ~ Po(θ)^{⊗3}; Σx = 4"),
    (COUNTS, "θ ~ Ga(2, 1); X_i ~ Po(θ); X_i = [3, 1, 0]"),
    (COUNTS, "θ ~ Ga(2, 1); X ~ Po(2θ t); t = 0.5; X = [3, 1, 0]"),
    (COUNTS, "2θ ~ χ^2_4; X ~ Po(θ); X = [3, 1, 0]"),
    (MEAN, "μ ~ N(180, 40²); y_i | μ ~ N(μ, 20^2), i = 1, ..., n; n = 10; ȳ = 150"),
    (MEAN, "μ ~ N(μ₀, τ₀²); x̄ ~ N(μ, σ^2/n); μ₀ = 180; τ₀² = 1600; σ^2 = 400; n = 10; x̄ = 150"),
    (MEAN, r"$\mu \sim \mathcal{N}(180, 40^{2})$; $\bar{x} \sim N\left(\mu, \frac{20^2}{10}\right)$; \bar{x} = 150"),
    (MEAN, "μ ~ Normal(μ = 180, σ² = 1600); y ~ dnorm(μ, 2^2 * 5); n = 10; ybar = 150"),
    (SPREAD, "σ² ~ IG(3, 2); y ~ N(0, σ²); y = (1, 2, -0.5)"),
    (SPREAD, "σ^2 ~ Inv-Gamma(3, 2); y | σ^2 ~ N(0, σ^2); y = (1, 2, -0.5)"),
    (SPREAD, "1/σ^2 ~ Gamma(3, 2); y | σ ~ N(0, σ²); y = (1, 2, -0.5)"),
    (SPREAD, "σ^-2 ~ Gamma(3, 2); y ~ Normal(0, σ); y = (1, 2, -0.5)"),
    (SPREAD, "4/σ^2 ~ χ²(6); y ~ Normal(0, σ); y = (1, 2, -0.5)"),
    (SPREAD, "τ ~ Gamma(3, 2); 1/σ² = τ; y ~ Normal(0, sd=σ); y = (1, 2, -0.5)"),
    (DOSES, "α, β ~ N(0, 3^2); logit(p_i) = α + β x_i; y_i ~ Bin(5, p_i); x = (-1, 0, 2); y = (0, 1, 4)"),
    (DOSES, "α, β ~ N(0, 3^2); log(p/(1 - p)) = α + βx; y ~ Bin(5, p); x = (-1, 0, 2); y = (0, 1, 4)"),
    (DOSES, "α, β ~ N(0, 3^2); y ~ Bin(5, 1/(1 + e^{-(α + βx)})); x = (-1, 0, 2); y = (0, 1, 4)"),
    (DOSES, "α, β ~ N(0, 3^2); y ~ Bin(5, logit^{-1}(α + β*x)); x = (-1, 0, 2); y = (0, 1, 4)"),
    (SCHOOLS, "μ ~ N(0, 5^2); θ_j ~ N(μ, 2^2); y_j ~ N(θ_j, σ_j^2); y = [28, 8, -3]; σ = [15, 10, 16]"),
    (SCHOOLS, "μ ~ N(0, 5^2); θ_j ~ N(μ, 2^2); y_j ~ N(θ_j, σ_j²); y_j = [28, 8, -3]; σ_j^2 = [225, 100, 256]"),
    (SCHOOLS, "μ ~ N(0, 5^2); η_j ~ N(0, 1); θ_j = μ + 2η_j; y_j ~ N(θ_j, s_j^2); y = [28, 8, -3]; s = [15, 10, 16]"),
    (SCHOOLS, "μ ~ N(0, 5²); θ_j ~ N(μ, 2²); y_{ij} ~ N(θ_j, s²); y = [8, -3, 28]; s = [10, 16, 15]; j = [2, 3, 1]"),
    (LINE, "h[i] ~ dnorm(mu[i], 5); mu[i] <- a + b*w[i]; a ~ dnorm(0, 10^2); b ~ dnorm(); h = c(151, 139, 165)\n"
     "w = c(1, -3, 4)"),
]  # fmt: skip


@cache
def answered(model):
    return priorly.fit(model).to_dict()


@pytest.mark.parametrize(("plain", "printed"), SAME)
def test_a_printed_model_is_the_plain_one_and_so_is_its_echo(plain, printed):
    ours, theirs = answered(printed), answered(plain)
    assert ours["method"] == theirs["method"]
    for name in set(theirs["parameters"]) - {"v"}:
        for summary in ("mean", "sd"):
            assert ours["parameters"][name][summary] == pytest.approx(theirs["parameters"][name][summary], rel=1e-6)
    echo = ours["model"]
    assert lowered(statements := parse_model(echo), lambda _: False) is statements
    assert answered(echo)["parameters"] == ours["parameters"]


def mean_under(prior, likelihood, lower, upper):
    total, first = (integrate.quad(lambda t, k=k: t**k * prior.pdf(t) * likelihood(t), lower, upper)[0] for k in (0, 1))
    return first / total


@pytest.mark.parametrize(
    ("event", "chance"),
    [
        ("y < 3", lambda t: stats.poisson.cdf(2, t)),
        ("y <= 2.5", lambda t: stats.poisson.cdf(2, t)),
        ("3 < y", lambda t: stats.poisson.sf(3, t)),
        ("y > 0", lambda t: stats.poisson.sf(0, t)),
        ("2 ≤ y < 5", lambda t: stats.poisson.pmf([2, 3, 4], t).sum()),
        ("y > k; y <= 4; k = 1", lambda t: stats.poisson.pmf([2, 3, 4], t).sum()),
        ("y = 2; θ > 3", lambda t: stats.poisson.pmf(2, t) * (t > 3)),
    ],
)
def test_data_known_by_an_event(event, chance):
    expected = mean_under(stats.gamma(2), chance, 3 if "θ" in event else 0, 60)
    assert priorly.fit(f"θ ~ Gamma(2, 1); y ~ Poisson(θ); {event}")["θ"].mean == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(("prior", "mean"), [("exp(-θ) (θ > 0)", 2), ("θ e^(-θ) * (0 < θ < ∞)", 2.5), ("1 (θ > 0)", 4)])
def test_a_range_in_brackets_bounds_a_prior(prior, mean):
    fit = priorly.fit(f"p(θ) ∝ {prior}; x ~ Poisson(θ); x = 3")
    assert fit.method == "exact"
    assert fit["θ"].mean == pytest.approx(mean)
    assert not fit.to_dict()["notes"]


def test_any_other_event():
    expected = mean_under(stats.beta(2, 3), lambda t: stats.binom.pmf([1, 4], 9, t).sum(), 0, 1)
    assert priorly.fit("θ ~ Beta(2, 3); y ~ Bin(9, θ); y == 1 or y == 4")["θ"].mean == pytest.approx(expected)


def test_a_continuous_value_within_an_interval():
    expected = mean_under(stats.norm(), lambda t: stats.norm.cdf(2, t) - stats.norm.cdf(1, t), -9, 9)
    assert priorly.fit("θ ~ N(0, 1); y ~ N(θ, 1); 1 < y < 2")["θ"].mean == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    "cases",
    [
        "t | d = 1 ~ Bern(0.95); t | d = 0 ~ Bern(0.1)",
        "P(t = 1 | d = 1) = 0.95; P(t = 0 | d = 0) = 0.9",
        "P(t = 1 | d = 1) = 0.95; P(t = 2 | d = 1) = 0.05; P(t = 1 | d = 0) = 0.1; P(t = 3 | d = 0) = 0.9",
    ],
)
def test_a_distribution_for_each_case(cases):
    fit = priorly.fit(f"P(d = 1) = 0.01; P(d = 0) = 0.99; {cases}; t = 1")
    assert fit["d"].mean == pytest.approx(0.0095 / (0.0095 + 0.099))


def test_subscripts_find_the_columns_of_a_table_and_an_update_keeps_them(tmp_path):
    model, table = "λ ~ Gamma(2, 1); y_i | λ ~ Poisson(λ t_i)", {"y": [3, 1], "t": [2, 0.5]}
    priorly.fit(model, table).save(tmp_path / "fit")
    assert priorly.load(tmp_path / "fit").update({"y": [4], "t": [1]})["λ"].mean == pytest.approx(10 / 4.5)
    assert priorly.fit("λ ~ Gamma(2, 1); y_i ~ Poisson(λ)").update(table)["λ"].mean == pytest.approx(2)
    (tmp_path / "bare.txt").write_text("3\n1\n")
    assert priorly.fit("λ ~ Gamma(2, 1); y_i | λ ~ Poisson(λ)", tmp_path / "bare.txt")["λ"].mean == pytest.approx(2)


@pytest.mark.parametrize(
    "plain",
    [
        "s_i ~ HalfNormal(1); y ~ Normal(0, s_i); y = [1, 2]",
        "p_i ~ Beta(1, 1); y_i ~ Binomial(9, p_i); y_i = 2",
        "ind, iid ~ Normal(0, 1); with ~ Normal(ind + iid, 1); with = 2",
        "c ~ Normal(0, 1); e = 2; y ~ Normal(e^c, 1); y = 1",
        "m ~ Normal(0, 1); x_i ~ Normal(m, 1); y ~ Normal(x_i * x, 1); x = [1, 2]; y = [2, 3]",
        "p[i] ~ Beta(1, 1); p[j] ~ Beta(2, 1)",
        "m ~ Normal(0, 1); log(x) ~ Normal(m, 1); x = [1, 2]  # \\theta, x_i | y",
    ],
)
def test_a_plain_model_keeps_its_text(plain):
    assert lowered(statements := parse_model(plain), lambda _: False) is statements


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ("a, b ~ Exp(1); y | b ~ Poisson(a * b); y = 3", "depends on a, b, but the bar leaves out a"),
        ("a, b ~ Exp(1); m = a + b; y | a ~ Poisson(m); y = 3", "leaves out b"),
        ("θ | y ~ Beta(3, 4); y ~ Bin(5, θ); y = 2", "this is a posterior"),
        ("θ ~ Exp(1); X_i ~ Po(θ) for i in 1..4; X = [1, 2]", "has 4 values, but it has 2"),
        ("θ_j ~ N(0, 1); y_ij ~ N(θ_j, 1); y = [1, 2]", "Nothing says which j"),
        ("θ_j ~ N(0, 1); y_i ~ N(θ_j, 1); y = [1, 2]", "Nothing says which j"),
        ("λ ~ Exp(1); y ~ Po(1/2λ); y = 1", r"1 / \(2 \* a\)"),
        ("λ ~ U(0, 1); y ~ Po(1/λ(1 - λ)); y = 1", r"1 / \(a \* b\)"),
        ("λ ~ Exp(1); t = 2; y ~ Bern(e^-λt); y = 1", r"Write \* and brackets"),
        ("λ ~ Exp(1); y ~ Po(λ); y = [1 2 3]", "a comma"),
        ("λ ~ Exp(1) y ~ Po(λ); y = 1", "semicolon"),
        ("θ ~ B(1, 0.5); y ~ Bin(10, θ); y = 1", "a Beta or a Binomial"),
        ("My model\nmodel { y ~ dnorm(m, 4) }", "begin with model {"),
        ("θ ~ U(0, 1); l(θ) = 3 * log(θ)", "or its log"),
        ("θ ~ U(0, 1); p(y | θ) ∝ (1 - θ)^y; y = 1", "left out may depend on θ"),
        ("m ~ N(0, 1); s ~ Exp(1); p(y | m, s) ∝ exp(-(y - m)^2 / s); y = 1", "left out may depend"),
        ("θ ∈ {1, 2, 3}; f(θ) = (0.5, 0.5); y ~ Po(θ); y = 1", "each of the 3 values"),
        ("θ ∈ {0, 0.3, ..., 1}; p(θ) ∝ 1; y ~ Bern(θ); y = 1", "evenly spaced"),
        ("θ ∈ {1, ..., 999999999}; p(θ) ∝ 1; y ~ Po(θ); y = 1", "at most 200"),
        ("p(θ) ∝ 2^-θ, θ = 1, 2, ...; y ~ Po(θ); y = 1", "give another distribution"),
        ("θ ∈ {1, 2, 3}; p(θ) = 1/2; y ~ Po(θ); y = 1", "sum to 1"),
        ("θ ~ U(0, 1); y ~ Bern(θ); y = rep(1, 999999999)", "in a table"),
        ("θ ~ U(0, 1); y ~ dbinom(y, 10, θ); y = 1", "and no x"),
        ("m ~ N(0, 1); y ~ N(m, 1), y > 0; y = [1, 2]", r"y ~ Truncated\(N\(m, 1\), lower=0\)"),
        ("m ~ N(0, 1); θ ~ N(m, 1), θ > 0; y ~ N(θ, 1); y = 1", "Truncated"),
        ("m ~ N(0, 1); y ~ N(m, 1); y<-1", "Write = for a value"),
        ("d ~ Bern(0.1); t | d = 1 ~ Bern(0.9); t = 1", "in one case only"),
        ("d ~ Cat(0.2, 0.3, 0.5); t | d = 1 ~ Bern(0.9); t | d = 2 ~ Bern(0.2); t = 1", "sum to 1"),
        ("θ ~ Exp(1); p(y | θ) ∝ exp(-θ * y); y = 1", "left out may depend on θ"),
        (r"\theta \sim \Bernoulli(0.5)", r"command \\Bernoulli"),
        ("θ ∈ (0, 1); y ~ Bern(θ)", "Uniform"),
    ],
)
def test_what_is_refused_says_what_to_type(model, words):
    with pytest.raises(priorly.PriorlyError, match=words) as refusal:
        priorly.fit(model)
    assert "backticks" not in str(refusal.value)


def test_scrambled_models_are_made_plain_or_refused():
    rng = random.Random(1)
    pieces = [re.findall(r"\\\w+|\w+|\s+|.", printed) for _, printed in SAME]
    read = 0
    for _ in range(1500):
        tokens = list(rng.choice(pieces))
        for _ in range(rng.randint(1, 2)):
            at, other = rng.randrange(len(tokens)), rng.choice(pieces)
            start = rng.randrange(len(other))
            tokens[at : at + rng.randint(0, 2)] = other[start : start + rng.randint(0, 3)]
        try:
            statements = lowered(parse_model("".join(tokens), blackboard=True), lambda _: False)
        except priorly.PriorlyError:
            continue
        read += 1
        assert all(own.relation in ("~", "=") and not own.given for own in statements), "".join(tokens)
    assert read > 200
