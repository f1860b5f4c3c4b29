"""The numbers in a derivation are right, and its LaTeX is well formed whatever the names are."""

import math
import re

import numpy as np
import pytest
from scipy import integrate, special, stats

import priorly

Y, X = np.array([1.2, 2.9, 3.1, 5.2, 4.8]), np.arange(1.0, 6)
DATA = {"y": Y, "x": X, "g": list("ABABA"), "k": [1, 0, 3, 2, 2]}
NUMBER = r"-?\d+\.?\d*(?:e[-+]?\d+)?"
AVERAGE = rf"({NUMBER}) × ({NUMBER}) \+ ({NUMBER}) × ({NUMBER}) = ({NUMBER})"


def explain(model, data=DATA):
    return " ".join(priorly.fit(model, data).explain().split())


def numbers_after(text, opening, count=1):
    return [float(number) for number in re.findall(NUMBER, text.split(opening, 1)[1])[:count]]


def test_the_time_use_example_reads_as_on_the_blackboard():
    text = explain("rate ~ Gamma(2, 60); minutes ~ Exponential(rate); n(minutes) = 50; sum(minutes) = 6638", None)
    steps = [
        "p(rate) = 60^2 / Γ(2) × rate^(2 - 1) exp(-60 rate)",
        "n = 50, sum(minutes) = 6638",
        "∏ rate exp(-rate minutes) ∝ rate^50 exp(-6638 rate)",
        "∝ rate^50 exp(-6638 rate) × rate exp(-60 rate) = rate^51 exp(-6698 rate)",
        "Gamma(shape=2 + n, rate=60 + sum(minutes)) = Gamma(shape=2 + 50, rate=60 + 6638)",
        "Gamma(shape=52, rate=6698)",
        "= Γ(52) / 6698^52",
        "60 / (60 + 6638) = 0.008957898",
    ]
    assert re.search(".*".join(map(re.escape, steps)), text)
    log_constant = special.gammaln(52) - 52 * math.log(6698)
    assert numbers_after(text, "6698^52 = exp(") == pytest.approx([log_constant], rel=1e-6)
    assert numbers_after(text, "log(p(data)) =") == pytest.approx([log_constant + math.log(3600)], rel=1e-6)


def as_function(formula):
    """A printed kernel in t, read back by Python."""
    spelt = re.sub(r"√(\w+)", r"√(\1)", formula).replace("√", "sqrt").replace("2π", "2 π").replace("×", "*")
    code = re.sub(r"(?<=[\w)]) (?=[\w(])", " * ", spelt).replace("^", "**")
    return lambda t: eval(code, {"exp": math.exp, "sqrt": math.sqrt, "Γ": math.gamma, "π": math.pi, "t": t})


@pytest.mark.parametrize(
    ("model", "likelihood", "prior"),
    [
        ("t ~ Beta(2, 3); k ~ Binomial(4, t)", lambda t: stats.binom.pmf(DATA["k"], 4, t), stats.beta(2, 3)),
        (
            "t ~ Gamma(2, 3); k ~ Poisson(t * x)",
            lambda t: stats.poisson.pmf(DATA["k"], t * X),
            stats.gamma(2, 0, 1 / 3),
        ),
        ("t ~ Normal(1, 3); y ~ Normal(t * x, 2)", lambda t: stats.norm.pdf(Y, t * X, 2), stats.norm(1, 3)),
        ("t ~ InvGamma(3, 2); y ~ Normal(x, var=t)", lambda t: stats.norm.pdf(Y, X, t**0.5), stats.invgamma(3, 0, 2)),
        (
            "t ~ Pareto(shape=2, scale=3); y ~ Uniform(0, t)",
            lambda t: stats.uniform.pdf(Y, 0, t),
            stats.pareto(2, 0, 3),
        ),
        ("t ~ Uniform(0, 4); y ~ Normal(3, t)", lambda t: stats.norm.pdf(Y, 3, t), stats.uniform(0, 4)),
        ("t ~ HalfNormal(2); k ~ Poisson(t^2)", lambda t: stats.poisson.pmf(DATA["k"], t * t), stats.halfnorm(0, 2)),
        (
            "t ~ Uniform(0, 9); k ~ Binomial(4, t / 9)",
            lambda t: stats.binom.pmf(DATA["k"], 4, t / 9),
            stats.uniform(0, 9),
        ),
    ],
)
def test_the_printed_formulas_are_true(model, likelihood, prior):
    text, posterior = explain(model), priorly.fit(model, DATA)["t"]
    points = posterior.interval(0.5)
    density = as_function(re.search(r"p\(t\) = (.*?) The observed", text)[1])
    assert [density(t) for t in points] == pytest.approx(prior.pdf(points), rel=1e-5)
    kernels = map(
        as_function, re.search(r"p\(t \| data\) ∝ (.*?) × (.*?) [=∝] (.*?) (?:This|Comp|With)", text).groups()
    )
    truths = [lambda t: likelihood(t).prod(), prior.pdf, lambda t: likelihood(t).prod() * prior.pdf(t)]
    for kernel, truth in zip(kernels, truths, strict=True):
        assert kernel(points[0]) / kernel(points[1]) == pytest.approx(truth(points[0]) / truth(points[1]), rel=1e-5)
    if "Normal(mean" not in text.split("The predictive")[0].split("As the")[0] and "Truncated" not in text:
        integrand, constant = re.search(rf"∫ (.*?) dt .*?= ({NUMBER}) The", text).groups()
        area = integrate.quad(as_function(integrand), *posterior.interval(1 - 1e-9), points=points)[0]
        assert float(constant) == pytest.approx(area, rel=1e-4)
    if "Pareto" not in text and "Truncated" not in text:
        subject, *numbers = re.search(rf"E\((.*?) \| data\) .*? = {AVERAGE} w =", text).groups()
        share, before, rest, own, after = map(float, numbers)
        assert (share + rest, share * before + rest * own) == pytest.approx((1, after), rel=1e-6)
        means = prior.expect(as_function(subject)), priorly.fit(model, DATA).ask(f"E({subject})").value
        assert (before, after) == pytest.approx(means, rel=1e-6)


def test_a_normal_mean_reads_as_on_the_blackboard():
    text = explain("m ~ Normal(180, sd=40); y ~ Normal(m, sd=20); n(y) = 10; mean(y) = 150", None)
    assert "p(m) = 1 / (40 √(2π)) × exp(-(m - 180)^2 / (2 × 40^2))" in text
    assert "precision=1 / 40^2 + 10 / 20^2" in text
    assert "Integrating out" not in text
    assert "[" not in text


def test_a_regression_shows_its_normal_equations():
    text = explain("a, b ~ Flat(); s ~ LogFlat(); y ~ Normal(a + b * x, s)")
    design = np.column_stack([np.ones(5), X])
    coefficients, squares, *_ = np.linalg.lstsq(design, Y)
    assert "InverseGamma(shape=n / 2, scale=sum((y - a - b x)^2) / 2)" in text
    assert numbers_after(text, "sum(x (y - a)) =", 2) == pytest.approx([X @ Y, X.sum()])
    assert numbers_after(text, "M =", 2) == pytest.approx(coefficients, rel=1e-6)
    assert numbers_after(text, "Q =", 4) == pytest.approx((design.T @ design).ravel())
    assert numbers_after(text, "S =") == pytest.approx(squares, rel=1e-6)
    assert "Student t with 3 degrees of freedom" in text


def test_a_mixture_shows_its_new_weights():
    text = explain("p ~ 0.3 * Point(0.5) + 0.7 * Beta(1, 1); x ~ Binomial(20, p); x = 15", None)
    joint = np.array([0.3 * stats.binom.pmf(15, 20, 0.5), 0.7 / 21])
    weights, results = zip(*re.findall(rf"w\[\d\] ∝ (.*?) → ({NUMBER})", text), strict=True)
    assert list(map(float, results)) == pytest.approx(joint / joint.sum(), rel=1e-6)
    assert [as_function(weight)(0) * math.comb(20, 15) for weight in weights] == pytest.approx(joint, rel=1e-6)
    assert "0.3 δ(p - 0.5) + 0.7" in text


MODELS = {
    "r[g] ~ Gamma(2, 1); k ~ Poisson(r[g] * x)": "sum(k) = 6, sum(x) = 9",
    "s ~ Dirichlet([2, 2]); g ~ Categorical(s)": "s[A]^3 s[B]^2 × s[A] s[B] = s[A]^4 s[B]^3",
    "s ~ Dirichlet([1, 1]); g ~ Categorical(s)": "E(s[A] | data) = 0.5714286",
    "r ~ Exp(1); y ~ Censored(Exp(r), right=k == 0)": "∝ r^4 exp(-17.2 r)",
    "t ~ Pareto(shape=2, scale=3); y ~ Uniform(0, t)": "scale=max(3, 5.2)",
    "p ~ Jeffreys(); k ~ Geometric(p)": "undefined: the prior of p is improper",
    "z ~ Bernoulli(0.5); k > 2 ~ Bernoulli(where(z, 0.2, 0.5))": "P(z = 1 | data) ∝ 0.5 × 0.2 (1 - 0.2)^4 → 0.7238667",
    "z[row] ~ Bernoulli(0.5); y ~ Normal(3 * z[row], 1)": "z[row] | data ~ Bernoulli(p=0.2890505)",
    "m ~ Cauchy(0, 1); y ~ Normal(m, 1)": "the term log(1 + m^2) is not",
    "m ~ Normal(0, 1); y ~ Truncated(Normal(m, 1), lower=0)": "/ Phi(m)",
    "m ~ Normal(0, 1); y ~ Truncated(Normal(m, 1), upper=9)": "/ mass of Truncated(Normal)",
    "S ~ InvWishart(4, [[1, 0], [0, 1]]); [x, y] ~ MVN([3, 3], cov=S)": "(df=9, scale=[[11, 9.5], [9.5, 12.34]])",
    "v[g] ~ InvGamma(2, 2); m[g] ~ Normal(0, var=v[g]); y ~ Normal(m[g], var=v[g])": "t with 7 degrees of freedom",
    "a ~ Flat(); t ~ HalfNormal(1); u[g] ~ Normal(a, t); y ~ Normal(u[g], 1)": "exact for any t",
    "a ~ Estimated(); r[row] ~ Exp(a); k ~ Poisson(r[row])": "Fitting a",
}


def assert_well_formed(latex):
    bare = re.sub(r"\\[{}$%#&_\\]", "", latex)
    depths = np.cumsum([(c == "{") - (c == "}") for c in bare])
    assert (depths.min(), depths[-1]) == (0, 0)
    assert not set(bare) & set("$%#")
    assert latex.isascii()
    for opening, closing in (("\\[", "\\]"), ("\\left", "\\right"), ("\\begin", "\\end")):
        assert bare.count(opening) == bare.count(closing)
    assert not set(re.sub(r"\\\[.*?\\\]", "", bare, flags=re.DOTALL)) & set("&_^")


@pytest.mark.parametrize("model", MODELS)
def test_each_kind_of_step_is_explained(model):
    fit = priorly.fit(model, DATA)
    text = " ".join(fit.explain().split())
    assert MODELS[model] in text
    assert not re.search(r"\b(nan|inf|weigh|None)\b", text)
    assert_well_formed(fit.explain(latex=True))


@pytest.mark.parametrize("name", ["\\input{x}", "50% $ & #", "a_b^c~", "}{", "1.2.3", "7", "x[\\relax]", "Ω", "-"])
def test_odd_names_stay_text(name):
    data = {f"{name} y": [1, 2], "g": [name, name]}
    fit = priorly.fit(f"`{name}`, r[g] ~ Exp(1); `{name} y` ~ Poisson(`{name}`); k = [1, 2]; k ~ Poisson(r[g])", data)
    latex = fit.explain(latex=True)
    assert_well_formed(latex)
    assert not re.search(r"\\(input|relax)", latex)
    assert "Gamma(shape=4, rate=3)" in fit.explain()


def test_a_name_with_a_sign_in_it_is_quoted():
    assert "exp(-r `At-Bats`)" in explain("r ~ Exp(1); `At-Bats` ~ Exp(r)", {"At-Bats": [1, 2]})


def test_a_large_model_has_a_short_derivation():
    model = "r ~ Exp(1); " + "; ".join(f"x{k} ~ Poisson(r); x{k} = {k}" for k in range(100))
    text = priorly.fit(model).explain()
    assert "Gamma(shape=4951, rate=101)" in text
    assert len(text.split("\n")) < 120
