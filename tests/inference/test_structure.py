"""What is proved from a model's form, and the derivatives of its density, against numbers."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import priorly
from priorly.binding.binder import bind
from priorly.inference.derivatives import differences
from priorly.inference.log_density import LogDensity
from priorly.inference.parts import collapse
from priorly.inference.separation import design_of
from priorly.inference.structure import has_light_prior, is_log_concave, scales_for_concavity
from priorly.study import Study
from priorly.tables.reading import Reading

RNG = np.random.default_rng(0)
TABLE = {f"x{k}": RNG.normal(size=400) for k in range(1, 25)}
TABLE |= {"y": RNG.integers(0, 2, 400), "t": RNG.gamma(2, size=400), "g": RNG.integers(0, 20, 400)}


def collapsed(model, table=TABLE):
    (study,) = Study.several([model], table, Reading())
    return collapse(bind(study.script, study.data)[0], method="importance").parts[0]


@pytest.mark.parametrize(
    ("observed", "concave"),
    [
        ("y ~ Bernoulli(logistic(a + b * x1))", True),
        ("y ~ Binomial(3, Phi(a + b * x1))", True),
        ("y ~ Poisson(t * exp(a + b * x1))", True),
        ("t ~ Gamma(2, exp(-a - b * x1))", True),
        ("t ~ Laplace(a + b * x1, 1)", True),
        ("t ~ Cauchy(a + b * x1, 1)", False),
        ("t ~ Normal(a^2 + b * x1, 1)", False),
        ("y ~ Poisson(exp(a * b * x1))", False),
        ("y ~ Poisson(exp(a) + exp(b))", False),
        ("y ~ Bernoulli(0.1 + 0.8 * logistic(a + b * x1))", False),
    ],
)
def test_concavity_is_proved_only_where_no_chord_denies_it(observed, concave):
    own = collapsed(f"a, b ~ Normal(0, 30); {observed}")
    ends = np.random.default_rng(1).normal(0, 3, (2, 300, 2))
    first, last, middle = map(LogDensity(own, order=["a", "b"]), [*ends, ends.mean(axis=0)])
    assert is_log_concave(own) == concave == bool((middle >= (first + last) / 2 - 1e-6).all())


@pytest.mark.parametrize(
    "model",
    [
        "b ~ Cauchy(0, 2)^24; y ~ Bernoulli(logistic(dot(b, x1..x24)))",
        "b ~ Normal(0, 1)^24; s ~ Uniform(1, 9); n ~ Gamma(2, 1); t ~ StudentT(n, dot(b, x1..x24), s)",
        "m ~ Normal(0, 1); s ~ HalfNormal(1); a[g] ~ Normal(m, s); b ~ Normal(0, 1)^9\n"
        "t ~ Weibull(2, exp(a[g] + dot(b, x1..x9)))",
        "s ~ HalfNormal(1); a[g] ~ Normal(0, s); b ~ Logistic(0, 1)^24; t ~ Normal(a[g] + dot(b, x1..x24), 1)",
    ],
)
def test_the_chain_rule_agrees_with_differences(model):
    own, rng = collapsed(model), np.random.default_rng(2)
    density = LogDensity(own, order=None if "Weibull" in model else own.free)
    size = density.space.size
    z, basis = rng.normal(0, 0.2, (2, size)), rng.normal(0, 0.02, (2, size, 5))
    assert density.hessian_cost < size**2 * density.cost or own.steps
    gradient, hessian = density.derivatives(z, density(z), basis)
    expected = differences(density, z, density(z), basis, 0.01)
    np.testing.assert_allclose(gradient, expected[0], atol=1e-4 * np.abs(gradient).max())
    np.testing.assert_allclose(hessian, expected[1], atol=1e-4 * np.abs(hessian).max())


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(1990, 1996), st.integers(0, 1)), min_size=2, max_size=7))
def test_separation_in_one_predictor_is_a_lack_of_overlap(rows):
    x, y = np.array(rows).T
    overlap = 0 < y.mean() < 1 and x[y == 0].max() > x[y == 1].min() and x[y == 1].max() > x[y == 0].min()
    design = design_of(collapsed("a, b ~ Flat(); y ~ Bernoulli(logistic(a + b * x))", {"x": x, "y": y}))
    assert (design.direction(np.ones(2, dtype=bool)) is None) == overlap


def test_separation_among_many_predictors_is_refused():
    table = TABLE | {"y": TABLE["x1"] + TABLE["x2"] - TABLE["x7"] > 0}
    with pytest.raises(priorly.ImproperError, match="separate the data"):
        priorly.fit("b ~ Flat()^24; y ~ Bernoulli(logistic(dot(b, x1..x24)))", table)


@pytest.mark.parametrize(
    ("mean", "light"),
    [
        ("a * b + a^3 / 2", True),
        ("b * logistic(a)", True),
        ("exp(a)", False),
        ("b / a", False),
        ("a^-2", False),
        ("abs(a)^b", False),
        ("a * h", False),
    ],
)
def test_a_polynomial_in_light_unknowns_is_light(mean, light):
    priors = f"a, b ~ Normal(0, 1); h ~ Cauchy(0, 1); c ~ Normal({mean}, 1)"
    assert has_light_prior(collapsed(f"{priors}; y ~ Bernoulli(logistic(a + b + c + h))"), "c") == light


@pytest.mark.parametrize(
    ("rest", "scales"),
    [
        ("c ~ Ordered(Normal(0, 5)^2); u[g] ~ Normal(0, s); k ~ OrderedLogistic(u[g], c)", ["s"]),
        ("u[g] ~ Normal(0, 1); y ~ Bernoulli(logistic(s * u[g]))", ["s"]),
        ("u[g] ~ StudentT(3, 0, s); y ~ Bernoulli(logistic(u[g]))", None),
    ],
)
def test_the_scales_given_which_a_density_is_log_concave(rest, scales):
    assert scales_for_concavity(collapsed(f"s ~ HalfNormal(1); {rest}", TABLE | {"k": TABLE["g"] % 3 + 1})) == scales
