"""A statement for one label, beside the one for all."""

import numpy as np
import pandas as pd
import pytest

import priorly
from priorly.errors import ModelError

TABLE = pd.DataFrame({"g": [*"BACABC"], "y": [4, 1, 7, 2, 5, 9], "z": [1, 0, 1, 1, 0, 0]})
DUMMIES = 'B * (g == "B") + C * (g == "C")'


def moments(fit, *names):
    return [moment for name in names for moment in (fit[name].mean, fit[name].sd)]


@pytest.mark.parametrize("prior", ["Normal(0, 3)", "Flat()"])
@pytest.mark.parametrize("law", ["Normal({}, 1)", "Poisson(exp({}))"])
@pytest.mark.parametrize("pin", ["b[A] = 0; {}", '{}; b["A"] = 0'])
def test_a_reference_level_is_dummy_coding(prior, law, pin):
    fit = priorly.fit(f"a ~ {prior}; {pin.format(f'b[g] ~ {prior}')}; y ~ {law.format('a + b[g]')}", TABLE)
    coded = priorly.fit(f"a, B, C ~ {prior}; y ~ {law.format(f'a + {DUMMIES}')}", TABLE)
    assert fit.method == coded.method
    assert moments(fit, "a", "b[A]", "b[C]") == pytest.approx(
        [*moments(coded, "a"), 0, 0, *moments(coded, "C")], abs=1e-5
    )
    if prior != "Flat()":
        assert fit.log_evidence.value == pytest.approx(coded.log_evidence.value, abs=1e-5)


def test_a_flat_logistic_model_with_many_levels_is_proper():
    table = {"g": np.repeat(range(8), 2), "z": [0, 1] * 8, "n": [300, 100] + [200, 200] * 7}
    fit = priorly.fit("a, b[g] ~ Flat(); b[0] = 0; z ~ Bernoulli(logistic(a + b[g]))", table, weights="n")
    assert (fit["b[0]"].sd, fit["b[5]"].mean) == pytest.approx((0, np.log(3)), abs=0.02)


def test_a_prior_of_its_own_keeps_its_conjugacy():
    fit = priorly.fit("r[g] ~ Gamma(1, 1); r[A] ~ Gamma(9, 1); y ~ Poisson(r[g])", TABLE)
    assert fit.method == "exact"
    assert {name: own["mean"] for name, own in fit.to_dict()["parameters"].items()} == pytest.approx(
        {"r[A]": 12 / 3, "r[B]": 10 / 3, "r[C]": 17 / 3}
    )


def test_the_overridden_group_says_nothing_of_the_hierarchy():
    fit = priorly.fit("s ~ HalfNormal(3); b[A] = 1.5; b[g] ~ Normal(0, s); y ~ Normal(b[g], 1)", TABLE)
    others = priorly.fit("s ~ HalfNormal(3); b[g] ~ Normal(0, s); y ~ Normal(b[g], 1)", TABLE[TABLE.g != "A"])
    assert moments(fit, "s", "b[B]") == pytest.approx(moments(others, "s", "b[B]"), abs=1e-7)
    assert fit.ask('SD(next(y, g="new"))').value == pytest.approx(others.ask('SD(next(y, g="new"))').value)
    predicted = fit.predict({"g": ["A", "B", "Z"]})
    assert [predicted[at].mean for at in (1, 2, 3)] == pytest.approx([1.5, fit["b[B]"].mean, 0])
    assert (fit.draws(5)["b"][:, 0] == 1.5).all()


def test_an_overridden_group_is_not_shrunk():
    fit = priorly.fit("s ~ Estimated(); b[A] = 0; b[g] ~ Normal(0, s); y ~ Normal(b[g], 1)", TABLE)
    assert list(fit.posterior.shrinkage()) == ["b[B]", "b[C]"]


def test_vectors_and_definitions():
    fit = priorly.fit("u[A] = [1, 2]; u[g] ~ MVN(0, sd=1, cor=[[1, 0], [0, 1]]); y ~ Normal(u[g][2], 1)", TABLE)
    assert [fit[name].mean for name in ("u[A,1]", "u[A,2]", "u[B,2]")] == pytest.approx([1, 2, 3])
    fit = priorly.fit("e[g] ~ Normal(0, 1); t[g] = 2 * e[g]; t[A] = 0; y ~ Normal(t[g], 2)", TABLE)
    assert [fit[name].mean for name in ("t[A]", "t[B]", "e[A]")] == pytest.approx([0, 3, 0])


def test_a_saved_fit_takes_a_label_that_sorts_before_the_reference(tmp_path):
    model = "a ~ Normal(0, 9); b[B] = 0; b[g] ~ Normal(0, 3); y ~ Normal(a + b[g] * z, 1)"
    priorly.fit(model, TABLE[TABLE.g != "A"]).save(tmp_path / "fit.json")
    updated = priorly.load(tmp_path / "fit.json").update(TABLE[TABLE.g == "A"])
    names = "a", "b[A]", "b[B]", "b[C]"
    assert moments(updated, *names) == pytest.approx(moments(priorly.fit(model, TABLE), *names))


@pytest.mark.parametrize(
    ("statements", "words"),
    [
        ("b[D] = 0; b[g] ~ Normal(0, 1)", "b has no D"),
        ('b[A] = 0; b["A"] = 1; b[g] ~ Normal(0, 1)', "twice"),
        ("b[A] = [0, 1]; b[g] ~ Normal(0, 1)", "as many parts"),
        ("b[A] = z; b[g] ~ Normal(0, 1)", "cannot vary with z"),
        ("b[A] = 0; b[g] ~ Jeffreys()", "proper prior"),
        ("b[A] = 0; b ~ Normal(0, 1)", "not repeated"),
    ],
)
def test_refusals(statements, words):
    with pytest.raises(ModelError, match=words):
        priorly.fit(f"{statements}; y ~ Normal(b[g], 1)", TABLE)
