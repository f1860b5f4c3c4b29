"""Formulas in letters are tested by putting numbers in, and reading them back as priors."""

import json
import pickle
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import integrate, special, stats

import priorly
from priorly.cli.commands import priorly as command

EXACT = (Path(__file__).parents[2] / "docs/reference/exact.md").read_text("utf-8").split("## What is not exact")[0]
ROWS = [re.split(r" \| ", line.strip("| ")) for line in EXACT.split("\n") if re.match(r"\| [^|]+\| `", line)]
CLOSED_FORMS = {case: (model.strip("`"), of.strip("`")) for case, model, of, _ in ROWS}
SEVERAL = ("Regression", "Normal-inverse-Wishart")
"""Their marginals are not derived. Their full conditionals are tested below."""
Y, X, K = [1.2, 2.9, 3.1, 5.2, 4.8], [1.0, 2, 3, 4, 6], [1, 0, 3, 2, 2]


def with_values(statement, values):
    """The statement, after the values that it needs."""
    used = set(re.findall(r"(?<![\w²])[^\W\d][\w²]*(?![\w²]*[(]|=[^=])", statement.split("~", 1)[1]))
    return "; ".join([*(f"{name} = {value}" for name, value in values.items() if name in used), statement])


def read_back(law, **values):
    return priorly.fit(with_values(f"result ~ {law}", values))["result"]


def value_of(expression, **values):
    model = with_values(f"result ~ Normal({expression}, 1)", values)
    return priorly.fit(model)["result"].mean


def in_letters(model):
    """The model with a letter for each number in its distributions and with no data, and what was taken out."""
    values, statements = {}, []

    def letter(number):
        name = "c" + number[0].replace(".", "_")
        values[name] = number[0]
        return name

    for statement in model.split("; "):
        left, tilde, right = statement.partition(" ~ ")
        if not tilde:
            values.update([statement.split(" = ", 1)])
        elif "sqrt" in right:  # The root is the power of that shape alone.
            statements.append(statement)
        else:
            numbers = r"(?<![\w.\]])(?<!\w\[)(?<!== )(?!0[,)\]]|1 [-/])\d+(\.\d+)?"
            statements.append(f"{left} ~ {re.sub(numbers, letter, right)}")
    return "; ".join(statements), values


@pytest.mark.parametrize("case", [case for case in CLOSED_FORMS if case not in SEVERAL])
def test_each_closed_form_in_letters_agrees_with_the_fit(case):
    model, of = CLOSED_FORMS[case]
    letters, values = in_letters(model)
    fit, asked = priorly.fit(model), of
    if case == "Groups":
        values["x"], values["c10"], asked = "[8]", "[10]", "p"
    elif case == "Categorical":
        values["x"], asked = "[1, 2, 3, 1]", "p[1]"
    elif case == "Reference prior":
        values = {"x": (5 + 2 * stats.zscore(np.arange(16.0), ddof=1)).tolist()}
    elif case == "Hypergeometric":
        asked = "k + 2"
    name = re.match(r"\w+", of)[0]
    posterior = priorly.derive(letters).posterior
    law = posterior[next(key for key in posterior if re.match(r"\w+", key)[0] == name)]
    assert not set(re.findall(r"\d+\.?\d*", re.sub(r"\[[\d,]+\]|\bc[\d_]+", "", law))) - {"0", "1", "2", "3", "0.5"}
    expected, found = fit.ask(f"E({of})"), priorly.fit(with_values(f"{name} ~ {law}", values))
    if case in ("Spike and slab", "Bayes' theorem"):
        assert found.ask(f"E({asked})").value == pytest.approx(expected.value, rel=1e-9)
        return
    for q in (0.2, 0.7):
        quantile = found.ask(f"quantile({asked}, {q})").value
        assert quantile == pytest.approx(fit.ask(f"quantile({of}, {q})").value, rel=1e-8)


@pytest.mark.parametrize(
    ("model", "posterior"),
    [
        ("p ~ Beta(a, b); x | p ~ Bin(n, p)", {"p": "Beta(a=a + x, b=b + n - x)"}),
        ("p ~ Beta(2, b); x ~ Bin(20, p); x = 7", {"p": "Beta(a=9, b=b + 13)"}),
        ("p ~ Beta(a, b); x_i ~ Bin(m, p)", {"p": "Beta(a=a + sum(x), b=b + n(x) * m - sum(x))"}),
        ("λ ~ Gamma(α, β); x ~ Poisson(λ)", {"λ": "Gamma(shape=α + sum(x), rate=β + n(x))"}),
        ("λ ~ Gamma(α, β); x ~ Poisson(λ)^1", {"λ": "Gamma(shape=α + x, rate=β + 1)"}),
        ("λ ~ Gamma(index, ind); X ~ Poisson(λ)  # no sample", {"λ": "Gamma(shape=index + X, rate=ind + 1)"}),
        ("λ ~ Gamma(α, β); X ~ Poisson(λ) i.i.d.", {"λ": "Gamma(shape=α + sum(X), rate=β + n(X))"}),
        ("λ ~ Gamma(α, β); x ~ Poisson(λ * t)", {"λ": "Gamma(shape=α + sum(x), rate=β + sum(t))"}),
        ("λ ~ Gamma(α, β); x_i ~ Poisson(λ * t)", {"λ": "Gamma(shape=α + sum(x), rate=β + n(x) * t)"}),
        ("λ ~ Gamma(α, β); X ~ Exp(λ)^{⊗n}", {"λ": "Gamma(shape=α + n, rate=β + sum(X))"}),
        ("λ ~ Gamma(α, β); x ~ Exp(λ); n(x) = 50; sum(x) = 9", {"λ": "Gamma(shape=α + 50, rate=β + 9)"}),
        (
            r"\lambda \sim \text{Gamma}(\alpha, \beta); X_i \mid \lambda \sim \text{Exp}(\lambda)",
            {"λ": "Gamma(shape=α + n(X), rate=β + sum(X))"},
        ),
        ("r ~ Gamma(a, b); x ~ Censored(Exp(r), right=c)", {"r": "Gamma(shape=a + sum(c == 0), rate=b + sum(x))"}),
        (
            "θ ~ N(μ, τ²); X_1, ..., X_n | θ ~ N(θ, σ²)",
            {"θ": "Normal(mean=(μ / τ² + n(X) * mean(X) / σ²) / (1 / τ² + n(X) / σ²), precision=1 / τ² + n(X) / σ²)"},
        ),
        (
            "θ ~ N(μ, τ^2); z ~ N(θ, σ^2 / n)",
            {"θ": "Normal(mean=(μ / τ^2 + n * z / σ^2) / (1 / τ^2 + n / σ^2), precision=1 / τ^2 + n / σ^2)"},
        ),
        ("θ ~ Pareto(shape=a, scale=m); x ~ U(0, θ)", {"θ": "Pareto(shape=a + n(x), scale=max(m, max(x)))"}),
        ("p ~ Dirichlet(α); x ~ Multinomial(n, p)", {"p": "Dirichlet(concentration=α + x)"}),
        ("N ~ Poisson(λ); x ~ Bin(N, p)", {"N - x": "Poisson(rate=λ * (1 - p))"}),
        ("θ ~ Gamma(a, b); y_i ~ Po(θ); n = 10; Σy = 25", {"θ": "Gamma(shape=a + 25, rate=b + 10)"}),
        ("θ ~ Gamma(a, b); X_i ~ Po(θ); x_1 = 3, x_2 = 4", {"θ": "Gamma(shape=a + 7, rate=b + 2)"}),
        ("p(θ) ∝ 1/θ; x_i ~ Exp(θ)", {"θ": "Gamma(shape=n(x), rate=sum(x))"}),
        ("p(θ) ∝ θ^(a - 1) * (1 - θ)^(b - 1); x ~ Bin(n, θ)", {"θ": "Beta(a=a + x, b=b + n - x)"}),
        ("θ ~ Gamma(a, b); f(x | θ) = θ * x^(θ - 1), 0 < x < 1", {"θ": "Gamma(shape=a + n(x), rate=b - sum(log(x)))"}),
        ("m ~ Cauchy(0, s); x ~ Normal(m, 1)", {"m": None}),
        (
            "m ~ HalfFlat(); x ~ Pareto(shape=a, scale=m)",
            {"m": "PowerLaw(exponent=1 + n(x) * a, lower=0, upper=min(x))"},
        ),
    ],
)
def test_the_forms_are_those_of_the_books(model, posterior):
    assert priorly.derive(model).posterior == posterior


@pytest.mark.parametrize(
    ("model", "values"),
    [
        ("t ~ Beta(a, b); y ~ Bin(n, t)", {"a": 2, "b": 3, "n": 9, "y": 4}),
        ("t ~ Beta(a, b); y ~ Bernoulli(t)", {"a": 2, "b": 3, "y": [1, 0, 1]}),
        ("t ~ Beta(a, b); y ~ Geometric(t)", {"a": 2, "b": 3, "y": K}),
        ("t ~ Beta(a, b); y ~ NegativeBinomial(r, t)", {"a": 2, "b": 3, "r": 4, "y": K}),
        ("t ~ Gamma(a, b); y_i ~ Poisson(c * t)", {"a": 2, "b": 3, "c": 1.5, "y": K}),
        ("t ~ Gamma(a, b); y ~ Exp(t)", {"a": 2, "b": 3, "y": Y}),
        ("t ~ InvGamma(a, b); y ~ Gamma(k, scale=t)", {"a": 2, "b": 3, "k": 4, "y": Y}),
        ("t ~ Gamma(a, b); y ~ InvGamma(k, t)", {"a": 2, "b": 3, "k": 4, "y": Y}),
        ("t ~ InvGamma(a, b); y_i ~ Normal(m, var=c * t)", {"a": 2, "b": 3, "c": 1.5, "m": 1, "y": Y}),
        ("t ~ LogFlat(); y ~ Normal(m, t)", {"m": 1, "y": Y}),
        ("t ~ Normal(m, s); y_i ~ Normal(a + b * t, c)", {"m": 1, "s": 3, "a": 2, "b": -3, "c": 1.5, "y": Y}),
        ("t ~ Normal(m, s); y ~ LogNormal(t, c)", {"m": 1, "s": 3, "c": 1.5, "y": Y}),
        (
            "t ~ w * Point(q) + (1 - w) * Beta(a, b); y ~ Bin(n, t)",
            {"w": 0.3, "q": 0.5, "a": 2, "b": 3, "n": 9, "y": 7},
        ),
        ("t ~ w * N(0, s^2) + (1 - w) * N(m, 1); y ~ N(t, 1)", {"w": 0.3, "s": 2, "m": 3, "y": Y}),
        ("v ~ IG(a, b); t ~ N(m, var=v / k); y ~ N(t, var=v)", {"a": 2, "b": 3, "m": 1, "k": 4, "y": Y}),
        ("t ~ Flat(); s ~ LogFlat(); y ~ Normal(t, s)", {"y": Y}),
    ],
)
def test_the_predictive_agrees_with_the_fit(model, values):
    fit = priorly.fit("; ".join([model, *(f"{name} = {value}" for name, value in values.items())]))
    predictive = priorly.fit(with_values(f"result ~ {priorly.derive(model).predictive['y']}", values))
    for at in (0.5, 3):
        assert predictive.ask(f"P(result < {at})").value == pytest.approx(fit.ask(f"P(next(y) < {at})").value, rel=1e-6)


@pytest.mark.parametrize(
    ("model", "density"),
    [
        ("t ~ Gamma(2, 3); y ~ Weibull(2, rate=t)", lambda y, t: stats.weibull_min.pdf(y, 2, scale=t**-0.5)),
        ("t ~ InvGamma(2, 3); y ~ Laplace(1, t)", lambda y, t: stats.laplace.pdf(y, 1, t)),
        ("t ~ Pareto(shape=2, scale=3); y ~ Uniform(0, t)", lambda y, t: stats.uniform.pdf(y, 0, t)),
        ("t ~ Gamma(2, 3); y ~ Pareto(shape=t, scale=0.5)", lambda y, t: stats.pareto.pdf(y, t, scale=0.5)),
    ],
)
def test_a_predictive_with_no_name_is_given_as_a_density(model, density):
    model += f"; y = {Y}"
    text = " ".join(priorly.derive(model).summary().split("The predictive")[1].split("As the data")[0].split())
    code = re.sub(r"(?<=[\w)]) (?=[\w(])", " * ", text.split("| data) = ")[1]).replace("^", "**").replace("×", "*")
    posterior = priorly.fit(model)["t"]
    for y in (2.0, 6.0):
        ends = posterior.interval(1 - 1e-10)
        expected = integrate.quad(lambda t, y=y: density(y, t) * posterior.pdf(t), *ends, points=[6, 20], limit=200)[0]
        assert eval(code, {"Γ": special.gamma, "log": np.log, "y_new": y}) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("model", "rows"),
    [
        ("t ~ Beta(a, b); y ~ Bernoulli(t)", [1, 0, 0]),
        ("t ~ Gamma(a, b); y ~ Poisson(t)", K),
        ("t ~ Gamma(a, b); y ~ Exp(t)", Y),
        ("t ~ InvGamma(a, b); y ~ Normal(0, var=t)", Y),
        ("t ~ Normal(a, b); y ~ Normal(t, 2)", Y),
    ],
)
def test_the_limit_is_that_of_many_rows(model, rows):
    limit = read_back(priorly.derive(model).to_dict()["limit"]["t"], y=rows)
    fit = priorly.fit(f"{model}; a = 2; b = 3", {"y": rows, "times": [10**6] * len(rows)}, weights="times")["t"]
    assert (limit.mean, limit.sd) == pytest.approx((fit.mean, 1000 * fit.sd), rel=1e-5)


def assert_proportional(log_density, log_joint, points):
    assert np.diff([log_density(t) for t in points]) == pytest.approx(np.diff([log_joint(t) for t in points]), rel=1e-8)


def assert_conditionals(model, values, log_joint, names):
    """Each is proportional to the joint density, as a function of its own unknown."""
    derivation = priorly.derive(model)
    for name, key in names.items():
        if law := derivation.conditionals[key]:
            log_density = read_back(law, **values).to_scipy().logpdf
        else:
            kernel = derivation.to_dict()["log_kernels"][key]

            def log_density(t, name=name, kernel=kernel):
                return value_of(kernel, **{**values, name: t})

        assert_proportional(log_density, lambda t, name=name: log_joint(**{**values, name: t}), [0.4, 1.1, 2.3])
    return derivation.conditionals


def test_the_semi_conjugate_normal():
    def log_joint(μ, v, y, m, t, a, b):
        return stats.norm.logpdf(μ, m, t) + stats.invgamma.logpdf(v, a, 0, b) + stats.norm.logpdf(y, μ, v**0.5).sum()

    values = {"μ": 0.7, "v": 1.3, "y": Y, "m": 1, "t": 3, "a": 2, "b": 5}
    assert_conditionals("μ ~ N(m, t^2); v ~ IG(a, b); y_i ~ N(μ, var=v)", values, log_joint, {"μ": "μ", "v": "v"})
    found = priorly.derive("μ ~ N(m, t^2); σ^2 ~ IG(a, b); y_i ~ N(μ, σ^2)")
    assert found.conditionals["σ²"] == "InverseGamma(shape=a + n(y) / 2, scale=b + sum((y - μ)^2) / 2)"
    assert found.posterior == {}


def test_a_regression():
    def log_joint(a, b, v, x, y, c):
        priors = stats.invgamma.logpdf(v, c, 0, c) + stats.norm.logpdf([a, b], 0, v**0.5).sum()
        return priors + stats.norm.logpdf(y, a + b * np.array(x), v**0.5).sum()

    model = "v ~ InverseGamma(c, c); a, b ~ Normal(0, var=v); y ~ Normal(a + b * x, var=v)"
    values = {"a": 0.7, "b": -0.2, "v": 1.3, "x": X, "y": Y, "c": 2}
    assert_conditionals(model, values, log_joint, {name: name for name in "abv"})


def test_a_hierarchy_has_conditionals_with_and_without_names():
    def log_joint(α, β, λ, c, d):
        return stats.expon.logpdf(α) + stats.gamma.logpdf(β, c, 0, 1 / d) + stats.gamma.logpdf(λ, α, 0, 1 / β).sum()

    model = "α ~ Exp(1); β ~ Gamma(c, d); λ_i ~ Gamma(α, β); x_i ~ Poisson(λ_i * t_i)"
    found = assert_conditionals(model, {"α": 0.7, "β": 1.3, "λ": Y, "c": 2, "d": 3}, log_joint, {"α": "α", "β": "β"})
    assert (found["α"], found["λ[row]"]) == (None, "Gamma(shape=α + x, rate=β + t)")
    assert "Metropolis" in priorly.derive(model).summary()


def test_groups_of_rows():
    found = priorly.derive("μ ~ Flat(); τ^2 ~ IG(c, d); θ_j ~ N(μ, τ^2); y_ij ~ N(θ_j, s^2)").conditionals
    assert found["μ"] == "Normal(mean=mean(θ), precision=n(θ) / τ²)"
    assert found["τ²"] == "InverseGamma(shape=c + n(θ) / 2, scale=d + sum((θ - μ)^2) / 2)"
    assert_proportional(
        read_back(found["θ[j]"].replace("τ²", "v"), μ=1, v=4, s=3, y=Y).to_scipy().logpdf,
        lambda t: stats.norm.logpdf(t, 1, 2) + stats.norm.logpdf(Y, t, 3).sum(),
        [0, 1, 3],
    )


def test_the_class_of_a_row_in_a_mixture():
    found = priorly.derive("w ~ Beta(1, 1); a, b ~ Flat(); z_i ~ Bern(w); y_i ~ N(where(z_i == 1, a, b), s^2)")
    joint = np.array([0.7, 0.3]) * stats.norm.pdf(1.5, [4, 1], 2)
    assert read_back(found.conditionals["z[row]"], w=0.3, a=1, b=4, s=2, y=1.5).mean == pytest.approx(
        joint[1] / joint.sum()
    )


def test_a_normal_vector_and_its_covariance():
    found = priorly.derive(CLOSED_FORMS["Normal-inverse-Wishart"][0]).conditionals
    m, x = np.array([0.3, -1]), np.array([1, 2])
    scale = np.eye(2) + np.outer(m, m) + np.outer(x - m, x - m)
    covariance = priorly.fit(with_values(f"S ~ {found['S']}", {"m": m.tolist()}))
    assert covariance["S[1,2]"].mean == pytest.approx(stats.invwishart(6, scale).mean()[0, 1])
    mean = priorly.fit(with_values(f"m ~ {found['m']}", {"S": [[2, 1], [1, 3]]}))["m[2]"]
    assert (mean.mean, mean.sd) == pytest.approx((1, 1.5**0.5))
    in_matrices = " ".join(priorly.derive("m ~ MVN(u, precision=L); x ~ MVN(m, precision=Q)").summary().split())
    assert "mean=(L + n Q)^(-1) (L u + n Q mean(x)), precision=L + n Q" in in_matrices


@pytest.mark.parametrize(
    ("prior", "law"), [("NegativeBinomial(r, q)", stats.nbinom(3, 0.2)), ("Binomial(m, q)", stats.binom(40, 0.2))]
)
def test_a_count_that_is_seen_in_part(prior, law):
    rest = read_back(priorly.derive(f"N ~ {prior}; x ~ Bin(N, p)").posterior["N - x"], r=3, m=40, q=0.2, p=0.3, x=4)
    joint = law.pmf(n := np.arange(400)) * stats.binom.pmf(4, n, 0.3)
    assert rest.mean + 4 == pytest.approx(joint @ n / joint.sum())


@pytest.mark.parametrize(
    "model",
    [
        "p ~ 0.5 * Point(0) + 0.5 * Beta(1, 1); x ~ Bin(3, p); x = 0",
        "P(p = 0.2) = 0.3; P(p = 0.7) = 0.7; y ~ Bin(10, p); y = 4",
        "p ~ 0.2 * Point(0) + 0.3 * Point(0.5) + 0.5 * Point(1); y ~ Bernoulli(p); y = [1, 1]",
        "p ~ Bernoulli(0.1); x ~ Bernoulli(where(p == 1, 1, 0.2)); x = 1",
        "p ~ Normal(0, 1); y ~ Normal(p * x, sqrt(x^2)); x = [-2, 1]; y = [1, 3]",
        "p ~ Gamma(2, 1); y ~ Exp(p * sqrt(x^2)); x = [-2, 1]; y = [1, 3]",
        "p ~ Uniform(0, 4); y ~ Normal(3, p); y = [1, 2, 6]",
        "p ~ HalfNormal(2); y ~ Normal(p, 1); y = [-1, 0.5]",
        "p ~ Exp(1); y ~ Censored(Exp(p), right=y < 0); y = [-1, 2]",
    ],
)
def test_zeros_signs_and_bounds(model):
    assert read_back(priorly.derive(model).posterior["p"]).mean == pytest.approx(priorly.fit(model)["p"].mean)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("p ~ Beta(a, b)", "nothing to derive"),
        ("p ~ Beta(-1, b); x ~ Bin(n, p)", "must be"),
        ("p ~ Beta(a, b); x ~ Bin(3, p); x = 7", "at most 3"),
        ("p ~ Beta(a, b); x ~ Flat(); y ~ Bin(n, p)", "proper distribution"),
        ("p[g] ~ Beta(a, b); x ~ Bin(n, p[1])", "an index must be a name"),
        ("p ~ Betta(a, b); x ~ Bin(n, p)", "Did you mean Beta"),
    ],
)
def test_refusals(model, message):
    with pytest.raises(priorly.PriorlyError, match=message):
        priorly.derive(model)


def test_a_few_values_with_letters():
    law = priorly.derive("P(θ = 0.2) = w; P(θ = 0.7) = 1 - w; y ~ Bin(n, θ)").posterior["θ"]
    joint = np.array([0.3, 0.7]) * stats.binom.pmf(4, 10, [0.2, 0.7])
    assert read_back(law, w=0.3, n=10, y=4).mean == pytest.approx(joint @ [0.2, 0.7] / joint.sum())


def test_a_joint_prior_by_its_formula():
    law = priorly.derive("p(μ, σ^2) ∝ 1/σ^2; y_i ~ N(μ, σ^2)").posterior["μ"]
    interval = stats.t.interval(0.95, 4, np.mean(Y), stats.sem(Y))
    assert read_back(law, y=Y).interval(0.95) == pytest.approx(interval)


def test_a_kernel_with_no_name_states_the_bound_that_the_data_set():
    assert "It is zero unless N >= max(x)" in " ".join(
        priorly.derive("p(N) ∝ 1/N; x ~ DiscreteUniform(1, N)").summary().split()
    )
    fit = priorly.fit("t ~ LogNormal(0, 1); x ~ Uniform(0, t); x = [1, 3, 2]")
    assert "It is zero unless t >= 3" in " ".join(fit.explain().split())


def test_a_kernel_that_cannot_be_integrated_is_given_no_name():
    assert priorly.derive("p ~ Beta(0, 0); x ~ Bin(5, p); x = 0").posterior == {"p": None}


def test_the_command_in_each_form():
    def run(*options):
        return CliRunner().invoke(command, ["derive", "p ~ Beta(a, b); x | p ~ Bin(n, p)", *options]).stdout

    assert "p | data ~ Beta(a=a + x, b=b + n - x)" in run()
    assert r"{p}^{a + x - 1}" in run("--latex")
    assert json.loads(run("--json"))["posterior"] == {"p": "Beta(a=a + x, b=b + n - x)"}
    assert json.loads(run("--json", "--latex"))["latex"] == run("--latex").rstrip("\n")


def test_a_notebook_gets_mathml_and_names_stay_text():
    derivation = priorly.derive("θ_0 ~ N(`<b>`, τ²); x_i ~ N(θ_0, σ²)")
    page = ElementTree.fromstring(re.sub(r"<style>.*</style>", "", derivation._repr_html_(), flags=re.DOTALL))
    assert list(page.iter("mover"))
    assert not list(page.iter("b"))
    assert page.find("pre").text == derivation.summary()
    assert pickle.loads(pickle.dumps(derivation)).summary() == derivation.summary()


@pytest.mark.parametrize(
    ("formula", "named"),
    [
        ("p(t) ∝ t * (1 - t); y ~ Bin(n, t)", "t ~ Beta(2, 2); y ~ Bin(n, t)"),
        ("p(t) ∝ t^(a - 1) * exp(-b * t); y ~ Poisson(t)", "t ~ Gamma(a, b); y ~ Poisson(t)"),
        ("p(m, v) ∝ 1 / v; y ~ Normal(m, var=v)", "m ~ Flat(); v ~ LogFlat(); y ~ Normal(m, var=v)"),
        ("t ~ Gamma(a, b); y ~ Density(t * exp(-t * y), lower=0)", "t ~ Gamma(a, b); y ~ Exponential(t)"),
    ],
)
def test_a_formula_derives_as_its_family_does(formula, named):
    found, expected = priorly.derive(formula), priorly.derive(named)
    assert found.posterior
    assert (found.posterior, found.conditionals) == (expected.posterior, expected.conditionals)


def test_a_count_stays_whole_under_a_formula_with_letters():
    assert "on the integers from 1 to ∞" in priorly.derive("p(N) ∝ N^(-a); y ~ DiscreteUniform(1, N)").summary()
