"""The table of prior, likelihood and posterior, against sums and integrals by SciPy."""

import json
import math

import numpy as np
import pytest
from scipy import integrate, special, stats

import priorly

COIN = "P(θ = 0.2) = 0.3; P(θ = 0.7) = 0.7; y ~ Bin(10, θ); y = 4"
Y = np.array([1.5, 3])


def box(fit):
    return next(iter(json.loads(json.dumps(fit.to_dict(), allow_nan=False))["bayes_boxes"].values()))


def logs(table, column):
    return np.array([float(row[column]["log"]) for row in table["rows"]])


def over_a_scale(mean, prior, lower, upper):
    def log_joint(s):
        return prior.logpdf(s) + stats.norm(mean, s).logpdf(Y).sum()

    top = max(map(log_joint, np.linspace(lower, upper, 9)[1:]))
    return top + math.log(integrate.quad(lambda s: math.exp(log_joint(s) - top), lower, upper, epsabs=0)[0])


# Each has the values, their prior, and the log likelihood of a value.
CASES = {
    COIN: ([0.2, 0.7], [0.3, 0.7], lambda t: stats.binom(10, t).logpmf(4)),
    "t ~ 0.7 * Point(0.7) + 0.3 * Point(0.2); y ~ Binomial(100000, t); y = 69000": (
        [0.2, 0.7],
        [0.3, 0.7],
        lambda t: stats.binom(100000, t).logpmf(69000),
    ),
    'u ~ Categorical([0.2, 0.8], labels=["b", "a"]); y ~ Poisson(where(u == "a", 1, 900)); y = [2, 4]': (
        ["b", "a"],
        [0.2, 0.8],
        lambda u: stats.poisson({"a": 1, "b": 900}[u]).logpmf([2, 4]).sum(),
    ),
    "u ~ Categorical([0.2, 0, 0.8], labels=[9, 4, 1]); y ~ Poisson(u); y = 3": (
        [9, 1],
        [0.2, 0.8],
        lambda u: stats.poisson(u).logpmf(3),
    ),
    "n ~ DiscreteUniform(1, 5); p ~ Beta(2, 2); z ~ Binomial(n, p); z = 3": (
        [1, 2, 3, 4, 5],
        [0.2] * 5,
        lambda n: stats.betabinom(n, 2, 2).logpmf(3),
    ),
    "w ~ Beta(2, 3); k ~ Bernoulli(w); y ~ Normal(60 * k, 1); y = 1.5": (
        [0, 1],
        [0.6, 0.4],
        lambda k: stats.norm(60 * k).logpdf(1.5),
    ),
    "t ~ 0.5 * Point(0) + 0.5 * Point(0.5); y ~ Bernoulli(t); y = 1": (
        [0, 0.5],
        [0.5, 0.5],
        lambda t: stats.bernoulli(t).logpmf(1),
    ),
    "t ~ 0.5 * Point(0.1) + 0.5 * Point(80.5); m ~ Normal(t, 1); y ~ Normal(m, 1); y = 3": (
        [0.1, 80.5],
        [0.5, 0.5],
        lambda t: stats.norm(t, 2**0.5).logpdf(3),
    ),
    "k ~ Bernoulli(0.3); y ~ Poisson(1 + k); y = 2; m ~ Normal(0, 1); x ~ Normal(m, 1); x = 2": (
        [0, 1],
        [0.7, 0.3],
        lambda k: stats.poisson(1 + k).logpmf(2) + stats.norm(0, 2**0.5).logpdf(2),
    ),
    "k ~ Bernoulli(0.3); s ~ Truncated(Exponential(1), 0.5, 1); y ~ Normal(40 * k, s); y = [1.5, 3]": (
        [0, 1],
        [0.7, 0.3],
        lambda k: over_a_scale(40 * k, stats.truncexpon(0.5, 0.5), 0.5, 1),
    ),
}


@pytest.mark.parametrize("model", CASES)
def test_every_cell_is_right_however_small(model):
    values, prior, log_likelihood = CASES[model]
    table, likelihood = box(priorly.fit(model)), np.array([log_likelihood(value) for value in values])
    product = np.log(prior) + likelihood
    assert [row["value"] for row in table["rows"]] == values
    assert not table["relative"]
    total = special.logsumexp(product)
    assert table["total"]["log"] == pytest.approx(total, abs=1e-6)
    expected = {"prior": np.log(prior), "likelihood": likelihood, "product": product, "posterior": product - total}
    for column, own in expected.items():
        assert logs(table, column) == pytest.approx(own, abs=1e-6), column


def test_without_an_evidence_the_likelihoods_are_relative():
    fit = priorly.fit("k ~ Bernoulli(0.3); m ~ Flat(); y ~ Normal(m, 1 + k); y = [0, 200]")
    gaps = stats.norm(0, 2**0.5 * np.array([1, 2])).logpdf(200)
    assert logs(box(fit), "likelihood") == pytest.approx(gaps - gaps.max(), abs=1e-8)
    assert "scaled to a largest of 1" in fit.summary()


def test_a_sampler_states_its_error_and_what_it_cannot_tell():
    fit = priorly.fit(
        "k ~ DiscreteUniform(0, 2); s ~ Truncated(Exponential(1), 0.5, 1); y ~ Normal(k^7, s); y = [1.5, 3]",
        method="importance",
    )
    *near, far = box(fit)["rows"]
    for row in near:
        expected = over_a_scale(row["value"], stats.truncexpon(0.5, 0.5), 0.5, 1)
        assert row["likelihood"]["log"] == pytest.approx(expected, abs=4 * row["likelihood"]["relative_error"])
    assert far["likelihood"] == {"value": None, "log": None, "relative_error": None}
    assert "unsettled" in fit.summary()
    assert "Relative errors are up to" in fit.summary()


@pytest.mark.parametrize("prior", ["P(t = 0.2) = 0.3; P(t = 0.7) = 0.7", "k ~ Bernoulli(0.7); t = where(k, 0.7, 0.2)"])
def test_a_saved_fit_has_the_same_table(tmp_path, prior):
    model = f"{prior}; y ~ Bernoulli(t)"
    priorly.fit(model, {"y": [1] * 2000}).save(tmp_path / "fit.json")
    table = box(priorly.load(tmp_path / "fit.json").update({"y": [0]}))
    assert logs(table, "likelihood") == pytest.approx([2000 * math.log(t) + math.log(1 - t) for t in (0.2, 0.7)])


def test_the_text_keeps_what_a_double_cannot():
    text = priorly.fit("P(t = 0.2) = 0.3; P(t = 0.7) = 0.7; y ~ Binomial(2000, t); y = 2000").summary()
    assert "0.2 0.3 1.148e-1398 3.444e-1399" in " ".join(text.split())  # 2^2000 is 1.148e602.
    assert "errors below" not in text


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (COIN, {"prior": True}),
        ("k ~ Bernoulli(0.3)", {}),
        ("k ~ Bernoulli(0.3); d = k + p; p ~ Beta(1, 1); y ~ Bernoulli(p); y = 1", {}),
        ("n ~ DiscreteUniform(1, 13); y ~ Binomial(n, 0.5); y = 1", {}),
        ("p ~ 0.5 * Point(0.5) + 0.5 * Beta(1, 1); y ~ Bernoulli(p); y = 1", {}),
        ("z[row] ~ Bernoulli(0.5); y ~ Normal(z[row], 1); y = [1, 2]", {}),
        ("w ~ Flat(); x ~ Normal(w, 1); x = 1; k ~ Bernoulli(logistic(w)); y ~ Normal(k, 1); y = 1", {}),
        ("a, b, c, d, e ~ Bernoulli(0.5); y ~ Normal(a + b + c + d + e, 1); y = 1", {}),
    ],
)
def test_where_there_is_no_table(model, options):
    assert priorly.fit(model, **options).to_dict()["bayes_boxes"] == {}
