"""expected(...) and average(...), against algebra, SciPy and plain averages of draws."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import priorly
from priorly import QuestionError


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(5)
    x, arm, g = rng.normal(size=80), rng.choice(["A", "B"], 80), rng.integers(0, 6, 80)
    eta = 0.3 + 0.8 * x + 0.5 * (arm == "B") + rng.normal(0, 0.5, 6)[g]
    columns = {"y": eta + rng.normal(size=80), "hit": rng.binomial(1, special.expit(eta)), "w": rng.integers(0, 9, 80)}
    return pd.DataFrame({"x": x, "arm": arm, "g": np.array(list("pqrstu"))[g], **columns})


LINEAR = """a ~ Normal(0, 2); b ~ Normal(0, 2); c ~ Normal(0, 2); d ~ Normal(0, 2); u[g] ~ Normal(0, 2)
y ~ Normal(a + b * x + (c + d * x) * (arm == "B") + u[g], 1)"""


def design(rows):
    b = rows.arm == "B"
    return np.column_stack([np.ones(len(rows)), rows.x, b, rows.x * b, *(rows.g == g for g in "pqrstu")]).astype(float)


def law_of(contrast, table):
    covariance = np.linalg.inv(design(table).T @ design(table) + np.eye(10) / 4)
    return contrast @ covariance @ design(table).T @ table.y.to_numpy(), np.sqrt(contrast @ covariance @ contrast)


@pytest.mark.parametrize(
    ("question", "contrast"),
    [
        ('expected(y, x=2, arm="B", g="q")', lambda t: design(pd.DataFrame({"x": [2], "arm": "B", "g": "q"}))[0]),
        ("average(expected(y))", lambda t: design(t).mean(axis=0)),
        (
            'average(expected(y, arm="B") - expected(y, arm="A"))',
            lambda t: (design(t.assign(arm="B")) - design(t.assign(arm="A"))).mean(axis=0),
        ),
        (
            "average(expected(y, x=x + 1) - expected(y))",
            lambda t: (design(t.assign(x=t.x + 1)) - design(t)).mean(axis=0),
        ),
        ("average(expected(y, x=0), weights=w)", lambda t: np.average(design(t.assign(x=0)), axis=0, weights=t.w)),
        ('average(expected(y), weights=(g == "p"))', lambda t: design(t[t.g == "p"]).mean(axis=0)),
    ],
)
def test_contrasts_of_a_linear_model_are_exact(table, question, contrast):
    answer = priorly.fit(LINEAR, table).ask(question)
    assert answer.method == "exact"
    assert (answer.value, answer.marginal.sd) == pytest.approx(law_of(contrast(table), table), rel=1e-9)


def test_a_new_group_adds_the_spread_of_groups_and_not_that_of_rows(table):
    found = priorly.fit(LINEAR, table).ask('expected(y, x=0, arm="A", g="new")').marginal
    mean, sd = law_of(np.eye(10)[0], table)
    assert (found.mean, found.sd) == pytest.approx((mean, np.hypot(sd, 2)), rel=1e-9)


def test_a_nonlinear_average_is_that_of_the_draws(table):
    fit = priorly.fit("hit ~ x + arm + (1 | g)", table, family="bernoulli")
    draws = fit.draws(40_000)
    base = draws["b_Intercept"][:, None] + draws["b_x"][:, None] * table.x.to_numpy()
    base += draws["r_g_Intercept"][:, pd.Categorical(table.g).codes]
    effect = (special.expit(base + draws["b_armB"][:, None]) - special.expit(base)).mean(axis=1)
    found = fit.ask('average(expected(hit, arm="B") - expected(hit, arm="A"))').marginal
    assert 0 < found.error < found.sd / 20
    assert (found.mean, found.sd) == pytest.approx((effect.mean(), effect.std()), abs=4 * found.error)


def test_a_nonlinear_average_under_quadrature_keeps_its_digits(table):
    fit = priorly.fit("a ~ Normal(0, 2); b ~ Normal(0, 2); hit ~ Bernoulli(logistic(a + b * x))", table)
    a, b = (own[..., None] for own in np.meshgrid(np.linspace(-3, 4, 141), np.linspace(-3, 5, 161)))
    p = special.expit(a + b * table.x.to_numpy())
    density = stats.bernoulli.pmf(table.hit.to_numpy(), p).prod(axis=2) * np.exp(-(a**2 + b**2)[..., 0] / 8)
    answer = fit.ask("E(average(expected(hit)))")
    assert answer.error < 1e-5
    assert answer.value == pytest.approx(np.average(p.mean(axis=2), weights=density), abs=answer.error + 1e-9)


def test_an_index_of_two_columns_of_which_one_is_set(table):
    fit = priorly.fit("p[g, arm] ~ Beta(1, 1); hit ~ Bernoulli(p[g, arm])", table)
    cells = table[table.arm == "B"].groupby("g").hit.agg(["sum", "count"])
    means = (1 + cells["sum"]) / (2 + cells["count"])
    answer = fit.ask('E(average(expected(hit, arm="B")))')
    assert answer.value == pytest.approx(means[table.g].mean(), abs=4 * answer.error + 1e-12)


def test_an_engine_gives_the_same_average(table):
    import duckdb
    import pyarrow

    question = 'average(expected(y, arm="B") - expected(y, arm="A"))'
    relation = duckdb.from_arrow(pyarrow.Table.from_pandas(table))
    held, summed = (priorly.fit(LINEAR, own).ask(question).marginal for own in (table, relation))
    assert (summed.mean, summed.sd) == pytest.approx((held.mean, held.sd), rel=1e-9)


LAWS = {
    "Normal(m, 2)": lambda m: stats.norm(m, 2),
    "LogNormal(m, 0.5)": lambda m: stats.lognorm(0.5, scale=np.exp(m)),
    "Gamma(3, rate=m)": lambda m: stats.gamma(3, scale=1 / m),
    "Exponential(rate=m)": lambda m: stats.expon(scale=1 / m),
    "Weibull(1.7, m)": lambda m: stats.weibull_min(1.7, scale=m),
    "Poisson(m)": stats.poisson,
    "Binomial(7, m / 5)": lambda m: stats.binom(7, m / 5),
    "NegativeBinomial(r=2, mean=exp(m))": lambda m: stats.nbinom(2, 2 / (2 + np.exp(m))),
    "NegativeBinomial(r=2, p=m / 5)": lambda m: stats.nbinom(2, m / 5),
    "Geometric(m / 5)": lambda m: stats.geom(m / 5, loc=-1),
    "Uniform(0, 1 + m)": lambda m: stats.uniform(0, 1 + m),
    "StudentT(5, m, 2)": lambda m: stats.t(5, m, 2),
    "Gumbel(m, 2)": lambda m: stats.gumbel_r(m, 2),
    "Truncated(Normal(m, 1), lower=0.5, upper=4)": lambda m: stats.truncnorm(0.5 - m, 4 - m, m),
    "Truncated(Poisson(m), lower=1)": lambda m: stats.rv_discrete(
        values=(range(1, 40), stats.poisson.pmf(range(1, 40), m) / stats.poisson.sf(0, m))
    ),
    "Truncated(Normal(m, 1), lower=0.5)": lambda m: stats.truncnorm(0.5 - m, np.inf, m),
}


@pytest.mark.parametrize("law", LAWS)
@settings(max_examples=2, deadline=None, derandomize=True)
@given(m=st.floats(0.5, 3))
def test_means_and_tails_agree_with_scipy(law, m):
    fit, reference = priorly.fit(f"m ~ Point({m!r}); y ~ {law}; y = 1"), LAWS[law](m)
    assert fit.ask("E(expected(y))").value == pytest.approx(reference.mean(), rel=1e-9)
    assert fit.ask("E(expected(y > 1))").value == pytest.approx(reference.sf(1), rel=1e-9)
    assert fit.ask("E(expected(2 > y))").value == pytest.approx(reference.cdf(2 - 1e-12), rel=1e-9)


@pytest.mark.parametrize(
    ("left", "inverse"),
    [
        ("log(y)", np.exp),
        ("log10(y)", lambda z: 10**z),
        ("logit(y)", special.expit),
        ("2 * y + 1", lambda z: z / 2 - 0.5),
    ],
)
def test_a_transformed_response_has_the_mean_of_its_inverse(left, inverse):
    fit = priorly.fit(f"m ~ Point(0.4); {left} ~ Normal(m, 0.7); y = [0.5, 0.6]")
    reference = stats.norm(0.4, 0.7).expect(inverse, lb=-12, ub=12)
    assert fit.ask("E(expected(y))").value == pytest.approx(reference, rel=1e-8)
    assert fit.ask(f"E(expected({left}))").value == pytest.approx(0.4)


def test_zeros_lower_the_mean():
    fit = priorly.fit("z ~ Beta(2, 6); y ~ z * Point(0) + (1 - z) * Poisson(4); y = [3, 5]")
    assert fit.ask("E(expected(y))").value == pytest.approx(4 * 8 / 10)


def test_labels_have_probabilities_and_no_mean():
    fit = priorly.fit("p ~ Dirichlet([1, 1, 1]); y ~ Categorical(p)", {"y": list("aabbbc")})
    assert fit.ask('expected(y == "b")').marginal.distribution == "Beta(a=4, b=5)"
    with pytest.raises(QuestionError, match='expected\\(y == "a"'):
        fit.ask("expected(y)")


def test_a_mean_that_is_infinite_is_not_given_as_a_number():
    with pytest.raises(QuestionError, match="infinite"):
        priorly.fit("m ~ Point(0); log(y) ~ StudentT(4, m, 1); y = [2, 3]").ask("E(expected(y))")


@pytest.mark.parametrize(
    ("question", "words"),
    [
        ("expected(y, x=1)", "Write expected\\(y, .*average"),
        ('expected(y, x=1, arm="b", g="p")', "A, B|A and B"),
        ("expected(a + b)", "something observed"),
        ("average(next(y))", "not next"),
        ("average(a)", "same in every row"),
        ("average(expected(y), weights=x)", "at least 0"),
        ("average(expected(y), weights=a)", "not from unknowns"),
        ("average(expected(y, w=w + 1))", "does not depend on"),
        ("average(expected(y, x=log(x)))", "undefined in some rows"),
    ],
)
def test_refusals(table, question, words):
    with pytest.raises(priorly.PriorlyError, match=words):
        priorly.fit(LINEAR, table).ask(question)


def known(law, observed):
    """A fit whose observation has this law, whatever the unknown."""
    return priorly.fit(f"m ~ Normal(0, 1); z ~ Normal(m, 1); y ~ {law}", {"y": [observed], "z": [0.0]})


@pytest.mark.parametrize(
    ("subject", "function"),
    [
        ("log(y) >= log(3)", lambda y: y >= 3),
        ("log(y) == log(3)", lambda y: y == 3),
        ("log(y) > log(5)", lambda y: y > 5),
        ("sqrt(y) > -1", lambda y: y >= 0),
        ("exp(y) <= -1", lambda y: y < 0),
        ("sqrt(y) > 0", lambda y: y > 0),
        ("y / 10 >= 0.3", lambda y: y >= 3),
        ("1 - 2 * y < -5", lambda y: y > 3),
        ("1 < y <= 4", lambda y: (y > 1) & (y <= 4)),
        ("3 <= y <= 3", lambda y: y == 3),
        ("4 < y < 2", lambda y: y < 0),
        ("y < 2 or y > 4", lambda y: (y < 2) | (y > 4)),
        ("y < 4 or y > 2", lambda y: y >= 0),
        ("y > 2 and y > 4", lambda y: y > 4),
        ("y^2", np.square),
    ],
)
def test_a_function_of_a_count_has_the_mean_of_its_sum(subject, function):
    counts = np.arange(60)
    answer = known("Poisson(3.5)", 2).ask(f"expected({subject})")
    assert answer.value == pytest.approx(stats.poisson(3.5).pmf(counts) @ function(counts), abs=1e-12)


@pytest.mark.parametrize(
    ("subject", "function"),
    [("abs(y)", abs), ("max(y, 0.5)", lambda y: max(y, 0.5)), ("min(0.5, y)", lambda y: min(y, 0.5))],
)
def test_a_bent_function_of_a_normal_has_the_mean_of_its_integral(subject, function):
    wanted = stats.norm(1, 2).expect(function, lb=-30, ub=30, points=[0, 0.5])
    assert known("Normal(1, 2)", 2).ask(f"expected({subject})").value == pytest.approx(wanted, rel=1e-8)


@pytest.mark.parametrize(
    ("law", "reference"),
    [
        ("Normal(1, 2)", stats.norm(1, 2)),
        ("Normal(-20, 2)", stats.norm(-20, 2)),
        ("Poisson(3.5)", stats.poisson(3.5)),
        ("Binomial(9, 0.3)", stats.binom(9, 0.3)),
        ("NegativeBinomial(r=2, mean=3)", stats.nbinom(2, 0.4)),
        ("Gamma(2, 0.5)", stats.gamma(2, scale=2)),
        ("LogNormal(1, 0.7)", stats.lognorm(0.7, scale=np.e)),
    ],
)
def test_the_mean_of_a_truncated_law(law, reference):
    x, weights = special.roots_legendre(60)
    counts = np.arange(2, 7)
    x, mass = (counts, reference.pmf(counts)) if hasattr(reference, "pmf") else (4 + 2 * x, reference.pdf(4 + 2 * x))
    wanted = np.average(x, weights=mass * (weights if len(x) == 60 else 1))
    answer = known(f"Truncated({law}, lower=2, upper=6)", 3).ask("expected(y)")
    assert answer.value == pytest.approx(wanted, rel=1e-9)


@pytest.mark.parametrize("family", ["negbinomial", "gamma", "weibull", "beta"])
def test_a_mean_does_not_depend_on_the_dispersion(table, family):
    from priorly.model.graph import unknowns_in

    response = table.w if family == "negbinomial" else special.expit(table.y)
    fit = priorly.fit("z ~ 1", {"z": response}, family=family)
    (law,) = [factor.law for factor in fit.posterior.model.factors if factor.observed]
    assert [own.name for own in unknowns_in([law.expectation()])] == ["b_Intercept"]
    link = "logistic" if family == "beta" else "exp"
    assert fit.ask("E(expected(z))").value == pytest.approx(fit.ask(f"E({link}(b_Intercept))").value, rel=1e-6)


def test_a_column_that_is_set_has_that_value_throughout(table):
    fit = priorly.fit("y ~ x", table)
    wanted = fit.ask("E(expected(y, x=2) / 2)").value
    for question in ("expected(y / x, x=2)", "average(expected(y / x, x=2))"):
        assert fit.ask(f"E({question})").value == pytest.approx(wanted)


def test_failures_written_as_a_difference_need_only_the_total():
    fit = priorly.fit("cbind(k, n - k) ~ 1", {"k": [3, 5], "n": [9, 8]}, family="binomial")
    assert fit.ask("E(expected(k, n=10))").value == pytest.approx(fit.ask("E(10 * logistic(b_Intercept))").value)


@pytest.mark.parametrize(("lower", "upper"), [(-1, np.inf), (3.9, np.inf), (4.1, np.inf), (-np.inf, -50), (1, 1.001)])
def test_the_moments_of_a_truncated_normal(lower, upper):
    import mpmath

    from priorly.distributions.normal import Normal
    from priorly.distributions.truncated import Truncated

    end = lower if np.isfinite(lower) else upper
    mass, first, second = (
        mpmath.quad(lambda z, k=k: (z - end) ** k * mpmath.exp((end**2 - z**2) / 2), [lower, upper]) for k in range(3)
    )
    law = Truncated(Normal(3.0, 2.0), 3 + 2 * lower, 3 + 2 * upper)
    assert law.mean == pytest.approx(float(3 + 2 * (end + first / mass)), rel=1e-10)
    assert law.sd == pytest.approx(float(2 * mpmath.sqrt(second / mass - (first / mass) ** 2)), rel=1e-8)


def test_rounding_makes_no_peak_far_beyond_a_truncation():
    rng = np.random.default_rng(1)
    x = rng.normal(size=60)
    counts = rng.poisson(np.exp(0.5 + 0.5 * x))
    cut, whole = (
        priorly.fit(f"c {own} ~ x", {"x": x, "c": counts}, family="poisson") for own in ("| trunc(ub=25)", "")
    )
    assert cut["b_x"].mean == pytest.approx(whole["b_x"].mean, rel=1e-5)


def test_before_the_observations_a_mean_has_its_prior(table):
    before = priorly.fit("a ~ Normal(1, 2); b ~ Normal(3, 1); y ~ Normal(a + b * x, 1)", table, prior=True)
    for question, x in (("expected(y, x=2)", 2), ("average(expected(y))", table.x.mean())):
        law = before.ask(question).marginal
        assert (law.mean, law.sd) == pytest.approx((1 + 3 * x, np.hypot(2, x)))
    with pytest.raises(QuestionError, match="no values to average"):
        before.ask("average(y - expected(y))")


def test_an_average_that_is_not_linear_has_a_prior_median(table):
    before = priorly.fit("b ~ Normal(1, 1); hit ~ Bernoulli(logistic(b + x))", table[:8], prior=True)
    median = before.ask("average(expected(hit))").marginal.median
    assert median == pytest.approx(special.expit(1 + table.x[:8]).mean(), abs=0.005)
