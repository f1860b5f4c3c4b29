"""Models that are valid, though it takes a proof or a second look to see it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats

import priorly


@pytest.mark.parametrize(
    "p",
    ["[p^2, 2 * p * (1 - p), (1 - p)^2]", "[p * p, 2 * p * (1 - p), (1 - p) * (1 - p)]", "[p^2, 2*p*q, q^2]; q = 1 - p",
     "g; g = [p^2, 2 * (1 - p) * p, (1 - p)**2]"],
)  # fmt: skip
def test_hardy_weinberg_is_a_beta(p):
    vector, _, rest = p.partition(";")
    fit = priorly.fit(f"p ~ Beta(1, 1); y ~ Multinomial(100, {vector}); y = [30, 50, 20];{rest}")
    assert fit["p"].distribution == "Beta(a=111, b=91)"
    chance = integrate.quad(lambda p: stats.multinomial.pmf([30, 50, 20], 100, stats.binom.pmf([2, 1, 0], 2, p)), 0, 1)
    assert fit.log_evidence.value == pytest.approx(np.log(chance[0]))


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.integers(2, 9), st.data())
def test_the_terms_of_a_binomial_sum_to_one_and_no_others(n, data):
    k, coefficients = data.draw(st.integers(0, n)), [special.comb(n, k, exact=True) for k in range(n + 1)]

    def model():
        terms = ", ".join(f"{c} * p^{j} * (1 - p)^{n - j}" for j, c in enumerate(coefficients))
        return f"p ~ Beta(1, 1); z ~ Categorical([{terms}]); z = {k + 1}"

    assert priorly.fit(model())["p"].mean == pytest.approx(stats.beta(k + 1, n - k + 1).mean())
    coefficients[data.draw(st.integers(0, n))] += 0.001
    with pytest.raises(priorly.ModelError, match="sum to 1"):
        priorly.fit(model())


X, Z = np.array([-1.0, 0.5, 2]), np.array([1, 2, 2])


@pytest.mark.parametrize("typed", [False, True])
@pytest.mark.parametrize(
    ("law", "first"),
    [
        ("Cat(q); q = [p, 1 - p]; p = logistic(a * x)", lambda a: special.expit(a * X)),
        ("Cat([logistic(a * x), logistic(-a * x)])", lambda a: special.expit(a * X)),
        ("Cat([Phi(a - x), Phi(x - a)])", lambda a: special.ndtr(a - X)),
        ("Cat([1 / (1 + exp(-a * x)), 1 / (1 + exp(a * x))])", lambda a: special.expit(a * X)),
        ("Cat([exp(a) / (exp(a) + x^2), x^2 / (x^2 + exp(a))])", lambda a: np.exp(a) / (np.exp(a) + X**2)),
        ("Cat([Phi(a) * x^2 / 4, 1 - x^2 / 4 * Phi(a)])", lambda a: special.ndtr(a) * X**2 / 4),
        ("Cat([where(a > x, 0.2, 0.7), where(a > x, 0.8, 0.3)])", lambda a: np.where(a > X, 0.2, 0.7)),
        (
            "Cat(M[k]); k = 1 + (x > 0); M = [[Phi(a)^2, 1 - Phi(a)^2], [Phi(-a), Phi(a)]]",
            lambda a: np.where(X > 0, special.ndtr(-a), special.ndtr(a) ** 2),
        ),
    ],
)
def test_probabilities_that_sum_to_one_in_every_row(law, first, typed):
    data = {"x": X.tolist(), "z": Z.tolist()}
    values = "".join(f"; {name} = {column}" for name, column in data.items()) * typed
    fit = priorly.fit(f"a ~ Normal(0, 1); z ~ {law}{values}", None if typed else data)

    def moment(order):
        def density(a):
            return a**order * stats.norm.pdf(a) * np.where(Z == 1, first(a), 1 - first(a)).prod()

        return integrate.quad(density, -9, 9, points=X)[0]

    assert fit["a"].mean == pytest.approx(moment(1) / moment(0), abs=1e-6)


@pytest.mark.parametrize(
    ("law", "chance"),
    [
        ("Cat(M[car]); M = [[0, 0.5, 0.5], [0, 0, 1], [0, 1, 0]]", 2 / 3),
        ("Cat(where(car == 2, [0, 0, 1], [0.5, 0.25, 0.25]))", 2 / 3),
        ("Cat([car == 1, car == 3, car == 2])", 1),
        ("Cat([car / 6, 1 / 2 - car / 6, 1 / 2])", 1 / 3),
        ("M[car][1] * Point(3) + M[car][2] * Poisson(0); M = [[0.1, 0.9], [0.3, 0.7], [0.6, 0.4]]", 0.3),
    ],
)
def test_probabilities_that_an_unknown_picks(law, chance):
    fit = priorly.fit(f"car ~ Cat([1/3, 1/3, 1/3]); opened = 3; opened ~ {law}")
    assert fit.ask("P(car == 2)").value == pytest.approx(chance)


def test_parts_of_a_dirichlet_may_be_combined():
    """The blood groups A, B, AB and O."""
    model = "[a, b, o] ~ Dir([1, 1, 1]); y ~ Multinomial(10, [a^2 + 2*a*o, b^2 + 2*b*o, 2*a*b, o^2]); y = [4, 1, 1, 4]"

    def moment(order):
        def density(b, a):
            o = 1 - a - b
            return a**order * (a * a + 2 * a * o) ** 4 * (b * b + 2 * b * o) * a * b * o**8

        return integrate.dblquad(density, 0, 1, 0, lambda a: 1 - a, epsabs=1e-16)[0]

    assert priorly.fit(model)["a"].mean == pytest.approx(moment(1) / moment(0), abs=1e-6)


def test_rows_of_a_matrix_may_be_dirichlet_unknowns():
    model = "u ~ Dir([1, 3]); v ~ Dir([2, 1]); M = [u, v]; z ~ Cat(M[g]); g = [1, 1, 2]; z = [1, 2, 2]"
    assert priorly.fit(model)["u"].mean == pytest.approx([2 / 6, 4 / 6])


@pytest.mark.parametrize(
    "law",
    [
        "Cat([p^2, p * (1 - p), (1 - p)^2])",
        "Cat([p, 1 - p, p * (1 - p)])",
        "Cat([p / (1 + p), 1 / (2 + p)])",
        "Cat([logistic(p), logistic(p)])",
        "Cat([logistic(p), Phi(-p)])",
        "Cat([p * x / 2, 1 - p]); x = [2, 1]",
        "Cat([where(p > 0.5, 0.2, 0.7), where(p > 0.6, 0.8, 0.3)])",
        "Cat(M[k]); k ~ DUnif(1, 2); M = [[p, 1 - p], [0.5, 0.6]]",
        "Cat(M[k]); k = [1, 2]; M = [[p, 1 - p], [0.5, 0.6]]",
        "Cat(M[k]); k = [1, 2]; M = [[p, 1 - p], [p, p]]",
        "Cat([u[1] * p, v[2] * p, 1 - p]); u, v ~ Dir([1, 1])",
        "p^2 * Poisson(1) + (1 - p)^2 * Poisson(2)",
        "p * (0.5 * Poisson(1) + 0.4 * Poisson(3)) + (1 - p) * Poisson(2)",
    ],
)
def test_probabilities_that_miss_one_are_refused(law):
    with pytest.raises(priorly.PriorlyError, match="sum to 1"):
        priorly.fit(f"p ~ Beta(1, 1); z = [1, 2]; z ~ {law}")


def test_a_refusal_gives_the_sum():
    with pytest.raises(priorly.ModelError, match=r"sum to 1, not 0\.9\."):
        priorly.fit("z ~ Cat([0.5, 0.4])")


def test_a_mixture_within_a_mixture():
    inner = "0.3 * (0.25 * Normal(-4, 1) + 0.75 * Normal(0, 2)) + 0.7 * Normal(5, 1)"
    fit = priorly.fit(f"m ~ {inner}")
    assert fit.ask("P(m < 1)").value == pytest.approx(stats.norm.cdf(1, [-4, 0, 5], [1, 2, 1]) @ [0.075, 0.225, 0.7])
    assert "0.3 * (0.25 * Normal(mean=-4, sd=1) + 0.75 * Normal(mean=0, sd=2)) + 0.7" in fit.summary()


def test_a_zero_one_inflated_beta():
    model = "z, c ~ Beta(1, 1); y ~ z * ((1 - c) * Point(0) + c * Point(1)) + (1 - z) * Beta(2, 3)"
    fit = priorly.fit(model, {"y": [0, 0, 0, 1, 0.2, 0.7]})
    assert [fit["z"].mean, fit["c"].mean] == pytest.approx([5 / 8, 2 / 6])


BOWLS = "bowl ~ Cat([0.5, 0.5], labels=['two', 'one']); plain ~ Bern(where(bowl == 'one', 0.75, 0.5)); plain = 1"


@pytest.mark.parametrize(
    ("question", "chance"),
    [("bowl == 'one'", 0.6), ("'two' == bowl", 0.4), ("bowl != 'one'", 0.4), ("same = 'one'", 0.6), ("bowl == 2", 0.6)],
)
def test_an_unknown_label(question, chance):
    assert priorly.fit(f"{BOWLS}; same = bowl").ask(f"P({question})").value == pytest.approx(chance)


def test_an_unknown_label_in_each_row():
    model = "z[row] ~ Cat([0.2, 0.8], labels=['ill', 'well']); t ~ Bern(where(z[row] == 'ill', 0.9, 0.1)); t = [1, 0]"
    assert priorly.fit(model).ask("P(z[1] == 'ill')").value == pytest.approx(0.18 / 0.26)


@pytest.mark.parametrize(("question", "words"), [("bowl == 'three'", "has no three"), ("bowl + 1 == 'one'", "neither")])
def test_what_is_none_of_its_labels_is_refused(question, words):
    with pytest.raises(priorly.PriorlyError, match=words):
        priorly.fit(BOWLS).ask(f"P({question})")


def test_labels_that_are_numbers_are_the_values():
    fit = priorly.fit("die ~ Cat([1/3, 1/3, 1/3], labels=[4, 6, 12]); roll ~ DiscreteUniform(1, die); roll = 5")
    for question in ("P(die == 6)", "P(die == '6')", "P(die < 12)"):
        assert fit.ask(question).value == pytest.approx(2 / 3)
    assert fit["die"].mean == pytest.approx(8)
    assert set(fit.draws(200)["die"]) == {6, 12}


@pytest.mark.parametrize("rows", [1, 2, 3])
@pytest.mark.parametrize("left", ["[x, y]", "(x, y)", "[x / 2 + x / 2, y]"])
def test_typed_lists_are_columns_of_a_vector(rows, left):
    x, y = [1, 4, 3][:rows], [20, 50, 30][:rows]
    fit = priorly.fit(f"m ~ Flat()^2; {left} ~ MVN(m, cov=[[1, 0.5], [0.5, 1]]); x = {x}; y = {y}")
    assert fit["m"].mean == pytest.approx([np.mean(x), np.mean(y)])


@pytest.mark.parametrize("left", ["Y", "[Y[1], Y[2]]"])
def test_the_rows_of_a_matrix_are_observations(left):
    fit = priorly.fit(f"m ~ Flat()^2; {left} ~ MVN(m, cov=[[1, 0], [0, 1]]); Y = [[1, 20], [3, 40]]")
    assert fit["m"].mean == pytest.approx([2, 30])


UNKNOWN = "t ~ Uniform(0.2, 2)"


@pytest.mark.parametrize(
    ("steps", "scale"), [(12, "t = 0.7"), (13, "t = 0.7"), (250, "t = 0.7"), (13, UNKNOWN), (100, UNKNOWN)]
)
def test_a_chain_of_named_parts(steps, scale):
    y = np.round(np.cumsum(np.random.default_rng(steps).normal(size=steps)), 2)
    links = "".join(f"m[{k + 1}] ~ Normal(m[{k}], t); " for k in range(1, steps))
    fit = priorly.fit(f"{scale}; m[1] ~ Normal(0, 10); {links}y ~ Normal(m[row], 1)", {"y": y})
    nodes, weights = special.roots_legendre(80)
    scales, weights = (1.1 + 0.9 * nodes, weights / 2) if "~" in scale else ([0.7], [1])
    priors = [100 + t**2 * np.minimum.outer(np.arange(steps), np.arange(steps)) for t in scales]
    masses = np.multiply(weights, [stats.multivariate_normal.pdf(y, cov=own + np.eye(steps)) for own in priors])
    means = [own @ np.linalg.solve(own + np.eye(steps), y) for own in priors]
    assert fit.log_evidence.value == pytest.approx(np.log(masses.sum()), abs=1e-6)
    for k in (1, steps // 2, steps):
        assert fit[f"m[{k}]"].mean == pytest.approx((masses @ means / masses.sum())[k - 1], abs=1e-6)
