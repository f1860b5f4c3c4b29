"""What a formula promises beyond its design: priors, echoes, sources, updates and refusals."""

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy import optimize, special, stats

import priorly
from priorly.tables.summed.data import SummedData

RNG = np.random.default_rng(1)
X, Z, G = RNG.normal(size=40), RNG.normal(size=40), np.arange(40) % 8
F = np.array(["low", "high", "mid", "high"] * 10)[RNG.permutation(40)]
Y = 1 + X + (F == "mid") * (2 + X) + RNG.normal(size=8)[G] * (1 + X / 2) + RNG.normal(size=40)
TABLE = {"y": Y, "x": X, "z": Z, "f": F, "g": G}


def summaries(fit, names=None):
    found = fit.to_dict()["parameters"]
    return {f"{name} {key}": found[name][key] for name in names or found for key in ("mean", "sd")}


@settings(max_examples=8, deadline=None, derandomize=True, database=None, phases=[Phase.generate])
@given(st.floats(-3, 6), st.floats(-3e3, 3e3), st.floats(-4, 4), st.floats(-1e4, 1e4))
def test_units_and_origins_change_nothing(log_unit, origin, log_unit_of_y, origin_of_y):
    formula, unit, unit_of_y = "y ~ f * x + I(x^2) + x:z + z", 10**log_unit, 10**log_unit_of_y
    plain = priorly.fit(formula, TABLE)
    moved = priorly.fit(formula, {**TABLE, "x": unit * (X + origin), "y": unit_of_y * (Y + origin_of_y)})
    for name, factor in {"b_fmid:x": unit, "b_IxE2": unit**2, "b_x:z": unit, "sigma": 1}.items():
        ours = np.array([moved[name].mean, moved[name].sd]) * factor / unit_of_y
        assert ours == pytest.approx([plain[name].mean, plain[name].sd], abs=1e-4 * plain[name].sd)
    assert moved.log_evidence.value + 40 * np.log(unit_of_y) == pytest.approx(plain.log_evidence.value, abs=1e-3)


def test_the_origin_of_a_varying_slope_changes_nothing():
    plain, moved = (priorly.fit("y ~ x + (x | g)", {**TABLE, "x": X + origin}) for origin in (0, 2000))
    for name in ("b_x", "sigma", "sd_g_x"):
        assert moved[name].mean == pytest.approx(plain[name].mean, abs=0.05 * plain[name].sd)
    assert moved["sd_g_Intercept"].median == pytest.approx(2000 * moved["sd_g_x"].median, rel=0.02)
    assert moved["cor_g_Intercept_x"].median < -0.999


@pytest.mark.parametrize(
    ("formula", "family"),
    [("y ~ f * x + poly(z, 2)", None), ("y ~ x + (x | g)", None), ("y > 1 ~ x + f + (1 | g)", "bernoulli")],
)
def test_the_echo_fits_again_to_the_same_digits(formula, family):
    fit = priorly.fit(formula, TABLE, family=family)
    echo = fit.summary().partition("\nModel\n")[2].partition("\n\n")[0]
    assert summaries(priorly.fit(echo, TABLE)) == summaries(fit)


def test_stated_priors_replace_the_defaults():
    """Under flat ones, the posterior is that of least squares."""
    fit = priorly.fit("y ~ x * z; b_Intercept, b_x, b_z ~ Flat(); b_x:z ~ Flat(); sigma ~ LogFlat()", TABLE)
    expected = np.linalg.lstsq(np.column_stack([X**0, X, Z, X * Z]), Y)[0]
    assert [fit[name].mean for name in fit.names if name != "sigma"] == pytest.approx(expected[[0, 1, 2, 3]])
    assert fit.ask("P(b_x:z > 0)").value == pytest.approx(1 - fit["b_x:z"].cdf(0))
    stated = priorly.fit("y ~ x + (x | g); cor_g_Intercept_x ~ Uniform(0.2, 0.3); b_x = 1", TABLE)
    assert 0.2 < stated["cor_g_Intercept_x"].mean < 0.3
    assert "b_x" not in stated.names


def likeliest(log_likelihood, start):
    return optimize.minimize(lambda at: -log_likelihood(*at).sum(), start, method="Nelder-Mead").x


@pytest.mark.parametrize("family", ["student", "beta", "zero_inflated_poisson", "weibull", "categorical"])
def test_families_that_r_lacks_here_are_near_their_maximum_likelihood(family):
    rng = np.random.default_rng(2)
    eta = 0.3 + 0.6 * (x := rng.normal(size=800))
    laws = {
        "student": lambda eta, k: stats.t(4, eta, k),
        "beta": lambda eta, k: stats.beta(special.expit(eta) * k, special.expit(-eta) * k),
        "weibull": lambda eta, k: stats.weibull_min(k, scale=np.exp(eta) / special.gamma(1 + 1 / k)),
    }
    if family in laws:
        y = laws[family](eta, 3).rvs(random_state=rng)
        best = likeliest(lambda a, b, k: laws[family](a + b * x, k).logpdf(y), [0, 0, 2])
        names = ["b_Intercept", "b_x", {"student": "sigma", "beta": "phi", "weibull": "shape"}[family]]
    elif family == "categorical":
        y, names = np.argmax(np.outer(eta, [0, 1, -1]) + rng.gumbel(size=(800, 3)), axis=1), []
        logs = lambda a, b, c, d: special.log_softmax([0 * x, a + b * x, c + d * x], axis=0)[y, np.arange(800)]  # noqa: E731
        best, names = likeliest(logs, [0.1] * 4), ["b_mu1_Intercept", "b_mu1_x", "b_mu2_Intercept", "b_mu2_x"]
    else:
        y, names = rng.poisson(np.exp(eta)) * (rng.random(800) > 0.3), ["b_Intercept", "b_x", "zi"]
        best = likeliest(
            lambda a, b, w: np.log(w * (y == 0) + (1 - w) * stats.poisson.pmf(y, np.exp(a + b * x))), [0.3, 0.6, 0.3]
        )
    fit = priorly.fit("y ~ x" + "; nu = 4" * (family == "student"), {"y": y, "x": x}, family=family)
    for name, value in zip(names, best, strict=True):
        assert fit[name].mean == pytest.approx(value, abs=0.2 * fit[name].sd)


@pytest.mark.slow
def test_every_source_gives_one_answer_and_an_engine_keeps_its_rows(tmp_path):
    frame, formula = pd.DataFrame(TABLE), "y ~ f * x + (1 | g)"
    frame.to_csv(tmp_path / "t.csv", index=False, sep=";", decimal=",")
    frame.to_parquet(tmp_path / "t.parquet")
    expected = summaries(priorly.fit(formula, TABLE))
    lazy = [pl.from_pandas(frame).lazy(), duckdb.read_parquet(str(tmp_path / "t.parquet"))]
    for source in [frame, pl.from_pandas(frame), tmp_path / "t.csv", tmp_path / "t.parquet", *lazy]:
        fit = priorly.fit(formula, source)
        assert summaries(fit) == pytest.approx(expected, rel=1e-6)
        assert isinstance(fit.study.data, SummedData) == any(source is own for own in lazy)


def test_typed_values_definitions_weights_and_the_dot():
    expected = summaries(priorly.fit("y ~ x + f", {"y": [1, 2, 2, 4, 6], "x": [0, 1, 1, 3, 2], "f": list("abbab")}))
    typed = priorly.fit("y ~ x + f; y = c(1, 2, 2, 4, 6); x = [0, 1, 1, 3, 2]; f = ['a', 'b', 'b', 'a', 'b']")
    table = {"y": [1, 2, 4, 6], "x": [0, 1, 3, 2], "f": list("abab"), "times": [1, 2, 1, 1]}
    defined = priorly.fit("y ~ x + f; x = X2 / 2", {**table, "X2": [0, 2, 6, 4], "x": [9] * 4}, weights="times")
    for fit in (typed, defined, priorly.fit("y ~ .", table, weights="times")):
        assert summaries(fit) == pytest.approx(expected)


def test_the_reference_is_a_frames_first_category_and_only_complete_rows_have_levels():
    frame = pd.DataFrame(TABLE).assign(f=pd.Categorical(F, ["none", "mid", "low", "high"]), g=pd.Categorical(G // 4))
    assert priorly.fit("y ~ f + g", frame).names == ["b_Intercept", "b_flow", "b_fhigh", "b_g1", "sigma"]
    assert priorly.fit("y ~ f", {"y": np.where(F == "high", np.nan, Y), "f": F}).names[1:-1] == ["b_fmid"]
    ranked = frame.assign(f=pd.Categorical(F, ["low", "mid", "high"], ordered=True))
    stated = priorly.fit('ordered(f, levels=["low", "mid", "high"]) ~ x', TABLE, family="cumulative")
    assert summaries(priorly.fit("f ~ x; family = cumulative", ranked)) == summaries(stated)


def test_awkward_names_and_labels_stay_text():
    labels = np.array(['a"); x ~ N(0', "it's", "#1 `b`"])[np.arange(40) % 3]
    fit = priorly.fit("`my y` ~ `a b` + x_i + sigma", {"my y": Y, "a b": labels, "x_i": X, "x": Z, "sigma": Z})
    assert list(summaries(fit).values()) == pytest.approx(
        list(summaries(priorly.fit("y ~ f + x + z", {**TABLE, "f": labels})).values())
    )


def test_an_update_refuses_a_label_that_would_pass_for_the_reference(tmp_path):
    priorly.fit("y ~ f + x", TABLE).save(tmp_path / "fit")
    fit, more = priorly.load(tmp_path / "fit"), {"y": [1.0], "x": [0.0], "f": ["high"]}
    assert fit.update(more)["b_Intercept"].sd < fit["b_Intercept"].sd
    with pytest.raises(priorly.DataError, match="has the label top, but the formula was fitted with only high, low"):
        fit.update({**more, "f": ["top"]})


def test_an_empty_cell_of_an_interaction_is_named_and_left_to_the_prior():
    fit = priorly.fit("y ~ f * k", {**TABLE, "k": np.where((X > 0) & (F != "mid"), "u", "t")})
    assert "b_fmid:ku is aliased" in fit.summary()
    assert fit["b_fmid:ku"].sd > 5 * fit["b_flow:ku"].sd


@pytest.mark.parametrize(
    ("formula", "family", "words"),
    [
        ("y ~ x + z + both", None, "both is aliased: in these rows it is made up of Intercept, x, z"),
        ("y ~ one", None, "one is aliased"),
        ("y ~ x + x^2", None, r"write I\(x\^2\)"),
        ("f ~ x", None, "holds labels"),
        ("won ~ x", None, "0 or 1 in every row"),
        ("f ~ x", "bernoulli", "has two labels"),
        ("f ~ x", "cumulative", "in which order"),
        ("y ~ x", "poison", "Did you mean poisson"),
        ("y ~ x", "poisson(logit)", "no link logit"),
        ("g ~ x", "binomial", r"g \| trials\(n\) ~"),
        ("g | trials(one) ~ x", None, "--family binomial"),
        ("y | weights(g) ~ x", None, "--weights"),
        ("y | cens(g) ~ x", None, "cens takes 1 or right"),
        ("y ~ xx", None, "no column xx. Did you mean x"),
        ("y ~ x; b_X ~ Normal(0, 1)", None, "has no b_X. Did you mean b_x"),
        ("a, b ~ Flat(); y ~ a + b * x", None, "a is an unknown"),
        ("y ~ log(x)", None, "not a finite number"),
        ("y ~ slip", None, r'"1O" is not a number.*factor'),
        ("y ~ (1 | g) + (1 | g)", None, "both give"),
        ("y ~ x * (1 | g)", None, "can only be added"),
        ("y ~ x; z ~ x", None, "one formula"),
        ("m ~ Flat(); y ~ Normal(m, 1)", "gaussian", "A family is for a formula"),
        ("m ~ Flat(); y ~ Nromal(m, 1)", None, "Did you mean Normal"),
        ("m ~ Flat(); y ~ Normal(m:x, 1)", None, "only in a formula"),
        ("y ~ (" + " + ".join(f"I(x + {k})" for k in range(12)) + ")^12", None, "500 terms"),
    ],
)
def test_refusals(formula, family, words):
    table = {**TABLE, "both": 2 * X - Z + 5, "one": X**0, "won": X > 0, "slip": [*map(str, range(39)), "1O"]}
    with pytest.raises(priorly.PriorlyError, match=words):
        priorly.fit(formula, {**table, "won": table["won"] * 1}, family=family)


@pytest.mark.parametrize("slip", ["low.", "\uff4cow"])
def test_a_slip_in_a_level_is_named(slip):
    (note,) = priorly.fit("y ~ f", TABLE | {"f": [slip, *F[1:]]}).to_dict()["notes"]
    assert f'"{slip}"' in note
