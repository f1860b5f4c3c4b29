"""Each construction of the notation means what the textbook means by it."""

import math

import numpy as np
import pytest
from scipy import special, stats

import priorly

COIN = "p ~ Beta(2, 3); x ~ Binomial(20, p); x = 7"
TABLE = {
    "y": [1, 0, 4, 2],
    "g": ["A", "B", "A", "B"],
    "At-Bats": [1.0, 2.0, 3.0, 4.0],
    "x1": [1, 1, 0, 0],
    "x2": [0, 0, 2, 2],
}


def laws(model, data=None, **options):
    parameters = priorly.fit(model, data, **options).to_dict()["parameters"]
    return {name: record["distribution"] for name, record in parameters.items()}


@pytest.mark.parametrize(
    "model",
    [
        "x = 7\nx ~ Binomial(20, p)\np ~ Beta(2, 3)",
        "\n\n# a coin; really\np ~ Beta(2, 3)  # prior\r\nx ~ Bin(20, p);; x = 7;\r\n",
        "p ~ Beta(b=3, a=2); x ~ Binomial(p=p, n=20); x = [7]",
        "p ∼ Beta(2,\n  3,\n); x ~\n Binomial(2 × 10, p); x = 8 − 1",
        "p ~ Beta(a, b); a = 2; b = a + 1; x ~ Binomial(n, p); n = 20; x = 7",
        "p ~ Beta(2, 3); x ~ Bernoulli(p); n(x) = 20; sum(x) = 7",
        "p ~ Beta(2, 3); x ~ Bernoulli(p)^⊗20; mean(x) = 0.35",
        "p ~ Beta(2, 3); x ~ Binomial(n, p)^2; x = [3, 4]; n = [5, 15]",
        "p ~ Beta(2, 3); x ~ Binomial(10, p); x = [3, NA, 4]",
        "p ~ Beta(2, 3); x ~ Binomial(10, p); z ~ Binomial(5, p); x = 4; z = [1, 2]",
        "p ~ Beta(2, 3); x ~ Binomial(20, 1 - p); x = 13",
        "p ~ Beta(2, 3); x = hits - 1; hits = 8; x ~ Binomial(20, p)",
        "p ~ Beta(2, 3); hits - 1 ~ Binomial(20, p); hits = 8",
        "p ~ Beta(2, 3); x, z ~ Binomial(10, p); x = 3; z = 4",
        "p ~ Beta(2, 3); (x, z) ~ Binomial(15, p) ⊗ Binomial(5, p); x = 3; z = 4",
    ],
)
def test_spellings_of_one_model(model):
    assert laws(model) == {"p": "Beta(a=9, b=16)"}


@pytest.mark.parametrize(
    "name", ["λ", "lambda", "class", "rate.1", "ставка", "σ²", "order", "note", "`a rate`", "Gamma", "e"]
)
def test_any_name(name):
    model = f"{name} ~ Gamma(2, 60); x ~ Exp({name})^⊗50; sum(x) = 6638"
    assert laws(model)[name.strip("`")] == "Gamma(shape=52, rate=6698)"


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1 + 2 * 3", 7),
        ("8 - 3 - 2", 3),
        ("8 / 4 / 2", 1),
        ("-2^2", -4),
        ("2^3^2", 512),
        ("2**-1", 0.5),
        ("1e-2 + .5 + 2.", 2.51),
        ("(1 < 2) + (2 <= 2) + (2 ≥ 3) + (1 != 1) + (1 == 1)", 3),
        ("1 < 3 < 2", 0),
        ("1 or 0 and 0", 1),
        ("not 1 > 2", 1),
        ("log(exp(2)) + log10(1000) + sqrt(16) + abs(-1)", 10),
        ("logistic(1)", 1 / (1 + math.exp(-1))),
        ("logit(0.2)", math.log(0.25)),
        ("Phi(1) + probit(0.975)", special.ndtr(1) + special.ndtri(0.975)),
        ("min(3, 1, 2) + max(3, 5)", 6),
        ("where(2 > 1, 10, 20)", 10),
        ("mean([1, 2, 6]) + sd([1, 3, 5])", 5),
        ("dot([1, 2], [3, 4])", 11),
        ("[5, 6, 7][2]", 6),
        ("[[1, 2], [3, 4]][2, 1]", 3),
        ("pi", math.pi),
    ],
)
def test_expressions(text, value):
    assert priorly.fit(f"m ~ Normal({text}, 1)")["m"].mean == pytest.approx(value, rel=1e-14)


@pytest.mark.parametrize(
    ("spelling", "law"),
    [
        ("Normal(1, 2)", stats.norm(1, 2)),
        ("N(1, var=4)", stats.norm(1, 2)),
        ("Normal(1, precision=4)", stats.norm(1, 0.5)),
        ("LogNormal(1, 0.5)", stats.lognorm(0.5, scale=math.e)),
        ("HalfNormal(2)", stats.halfnorm(0, 2)),
        ("StudentT(5, 1, 2)", stats.t(5, 1, 2)),
        ("Cauchy(1, 2)", stats.cauchy(1, 2)),
        ("HalfCauchy(2)", stats.halfcauchy(0, 2)),
        ("Gam(3, 2)", stats.gamma(3, scale=0.5)),
        ("Gamma(3, scale=2)", stats.gamma(3, scale=2)),
        ("InverseGamma(3, 2)", stats.invgamma(3, scale=2)),
        ("Exp(4)", stats.expon(scale=0.25)),
        ("Weibull(3, 2)", stats.weibull_min(3, scale=2)),
        ("Pareto(shape=2, scale=10)", stats.pareto(2, scale=10)),
        ("Uniform(1, 3)", stats.uniform(1, 2)),
        ("DiscreteUniform(1, 7)", stats.randint(1, 8)),
        ("Geometric(0.1)", stats.geom(0.1, loc=-1)),
        ("NegativeBinomial(3, 0.2)", stats.nbinom(3, 0.2)),
        ("Truncated(Normal(1, 2), lower=0, upper=2)", stats.truncnorm(-0.5, 0.5, 1, 2)),
    ],
)
def test_arguments_follow_the_books(spelling, law):
    marginal = priorly.fit(f"x ~ {spelling}")["x"]
    assert marginal.interval(0.9) == pytest.approx(law.interval(0.9), rel=1e-10)


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("a, b ~ Normal(0, 10)", dict.fromkeys("ab", "Normal(mean=0, sd=10)")),
        ("(p, r) ~ Beta(2, 2) ⊗ Gamma(3, 1)", {"p": "Beta(a=2, b=2)", "r": "Gamma(shape=3, rate=1)"}),
        ("x ~ Beta(2, 2) ⊗ Gamma(3, 1)", {"x[1]": "Beta(a=2, b=2)", "x[2]": "Gamma(shape=3, rate=1)"}),
        ("x ~ Beta(2, 2)^⊗3", dict.fromkeys(["x[1]", "x[2]", "x[3]"], "Beta(a=2, b=2)")),
        ("(a, b) ~ Beta(2, 2)^2", dict.fromkeys("ab", "Beta(a=2, b=2)")),
        ("r ~ Gamma(3, 4); k = 1 / r", {"r": "Gamma(shape=3, rate=4)", "k": "InverseGamma(shape=3, scale=4)"}),
        ("p ~ Beta(2, 3); x ~ Binomial(9, p)", {"p": "Beta(a=2, b=3)", "x": "BetaBinomial(n=9, a=2, b=3)"}),
        (
            "p[A], p[B] ~ Beta(1, 1); x ~ Binomial(9, p[B]); x = 2; z ~ Bernoulli(p[A]); z = 1",
            {"p[A]": "Beta(a=2, b=1)", "p[B]": "Beta(a=3, b=8)"},
        ),
        (
            'p[g] ~ Beta(1, 1); x ~ Binomial(9, p[g]); x = [2, 3, 4]; g = ["u", "v", "u"]',
            {"p[u]": "Beta(a=7, b=13)", "p[v]": "Beta(a=4, b=7)"},
        ),
    ],
)
def test_models_without_a_table(model, expected):
    assert laws(model) == expected


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("r ~ Exp(1); y ~ Poisson(r * `At-Bats`)", {"r": (8, 11)}),
        ("r ~ Exp(1); Y ~ Poisson(r)", {"r": (8, 5)}),
        ("r[g] ~ Exp(1); y ~ Poisson(r[g])", {"r[A]": (6, 3), "r[B]": (3, 3)}),
        ("r[row] ~ Exp(1); y ~ Poisson(r[row])", {"r[1]": (2, 2), "r[2]": (1, 2), "r[3]": (5, 2), "r[4]": (3, 2)}),
        ('a, b ~ Exp(1); y ~ Poisson(where(g == "A", a, b))', {"a": (6, 3), "b": (3, 3)}),
        ('r ~ Exp(1); y ~ Poisson(r * (1 + (g != "A")))', {"r": (8, 7)}),
        ("r ~ Exp(1); y ~ Poisson(r * (center(x1) + 1))", {"r": (8, 5)}),
        ("r ~ Exp(1); y ~ Poisson(r * dot([1, 2], x1..x2))", {"r": (8, 11)}),
        ("r ~ Exp(1); total = y + x2; total ~ Poisson(r)", {"r": (12, 5)}),
        ("r ~ Exp(1); `At-Bats` ~ Censored(Exp(r), right=`At-Bats` >= 4)", {"r": (4, 11)}),
        ("r ~ Exp(1); log(`At-Bats`) ~ Exp(r)", {"r": (5, 1 + math.log(24))}),
        (
            "r[g] ~ Exp(1); k[g] = 2 * r[g]; y ~ Poisson(k[g])",
            {"r[A]": (6, 5), "r[B]": (3, 5), "k[A]": (6, 2.5), "k[B]": (3, 2.5)},
        ),
    ],
)
def test_models_of_a_table(model, expected):
    assert laws(model, TABLE) == {name: f"Gamma(shape={a}, rate={b:.14g})" for name, (a, b) in expected.items()}


def test_a_parameter_may_stand_beside_a_column_in_another_case():
    assert laws("k ~ Exp(1); y ~ Poisson(k * K)", {"y": [1, 2], "K": [3, 4]}) == {"k": "Gamma(shape=4, rate=8)"}


def test_rows_are_skipped_by_statement_and_keep_their_numbers():
    data = {"a": [1, None, 3], "b": [2, 2, None]}
    record = priorly.fit("r[row] ~ Exp(1); s ~ Exp(1); a ~ Poisson(r[row]); b ~ Poisson(s)", data).to_dict()
    assert record["observed"] == {name: {"used": 2, "skipped": 1} for name in "ab"}
    assert record["parameters"]["r[3]"]["distribution"] == "Gamma(shape=4, rate=2)"
    assert record["parameters"]["s"]["distribution"] == "Gamma(shape=5, rate=3)"
    assert record["unknown"] == ["r", "s"]
    assert priorly.fit("r ~ Exp(1); a ~ Poisson(r * b)", data).to_dict()["rows"] == {"used": 1, "skipped": 2}


@pytest.mark.parametrize(
    "model",
    [
        COIN,
        "r ~ Gam(2, scale=3); x ~ Exp(r)^⊗5; sum(x) = 12",
        "p ~ 0.8 * Beta(20, 70) + 0.2 * Point(0.5); x ~ Geometric(p); x = [1, 2]",
        "m ~ Truncated(N(0, var=4), lower=0); x ~ Normal(m, 1); n(x) = 4; mean(x) = 1; sd(x) = 2",
        "(p, r) ~ Beta(2, 2) ⊗ Gamma(3, 1)",
        "x ~ Beta(2, 2) ⊗ Gamma(3, 1)",
        "`a b` ~ Exp(1); `c d` ~ Poisson(`a b`); n(`c d`) = 3; sum(`c d`) = 4",
        "r ~ LogFlat(); t ~ Censored(Exp(r), right=t > 2); t = [1, 3]",
        "p ~ Dir([1, 2]); x ~ Multinomial(5, p); x = [2, 3]",
    ],
)
def test_the_echo_is_the_same_model(model):
    record = priorly.fit(model).to_dict()
    assert priorly.fit(record["model"]).to_dict()["parameters"] == record["parameters"]


def test_the_echo_spells_out_keywords_and_conventions():
    echo = priorly.fit("p ~ Be(2, 3); x ~ Geom(p); x = 7").to_dict()["model"]
    assert "Beta(a=2, b=3)" in echo
    assert "Geometric(p=p)" in echo
    assert "failures" in echo


def test_reductions_are_frozen_at_the_fit():
    fit = priorly.fit("b ~ Normal(0, 1); y ~ Normal(b * center(x) / sd(x), 1)", {"x": [1, 3, 5], "y": [0, 1, 3]})
    assert fit.predict({"x": [7, 9]}).mean == pytest.approx(fit["b"].mean * np.array([2, 3]), rel=1e-12)


def test_an_expression_that_leaves_the_domain_restricts_the_unknowns():
    fit = priorly.fit("a ~ Normal(0, 1); y ~ Poisson(a + x); y = [0, 0]; x = [1, 2]")
    assert fit["a"].mean == pytest.approx(stats.truncnorm(1, np.inf, -2).mean(), abs=1e-10)
    assert any("rate of Poisson" in note for note in fit.to_dict()["notes"])


def test_a_model_file(tmp_path):
    path = tmp_path / "coin=1.txt"
    path.write_text(COIN.replace("p", "π"), encoding="utf-8-sig")
    assert laws(path) == laws(str(path)) == {"π": "Beta(a=9, b=16)"}


@pytest.mark.parametrize("other", ["0.5", "c"])
def test_counts_keep_their_mass_beside_any_point(other):
    table = {"x": [0, 2, 2, 3], "c": [2, 2, 1, 1]}
    fit = priorly.fit(
        f"w ~ Beta(1, 1); x ~ w * Point(0) + (0.5 - w / 2) * Point({other}) + (0.5 - w / 2) * Poisson(2)", table
    )
    x, (w, weights) = np.array(table["x"])[:, None], special.roots_sh_legendre(5)
    on_other = x == np.array(table["c"])[:, None] if other == "c" else 0
    likelihood = (w * (x == 0) + (1 - w) / 2 * (on_other + stats.poisson.pmf(x, 2))).prod(axis=0)
    assert fit.log_evidence.value == pytest.approx(math.log(weights @ likelihood), abs=1e-6)
    assert fit["w"].mean == pytest.approx(weights @ (w * likelihood) / (weights @ likelihood), abs=1e-6)
