"""Values that are known within an interval, and cells that are imputed."""

import duckdb
import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import priorly
from priorly.errors import PriorlyError
from priorly.inference.coordinates import Centring
from priorly.inference.log_density import LogDensity
from priorly.inference.mcmc.chains import log_density
from priorly.inference.parts import collapse
from priorly.study import Reading, Study

ENDS = {"lo": [0, 1, 2, 3, None, None], "hi": [2, 4, 2, None, 3, None]}


@pytest.mark.parametrize(
    ("text", "law"),
    [
        ("Weibull(0.8, s)", lambda s: stats.weibull_min(0.8, scale=s)),
        ("LogNormal(log(s), 1)", lambda s: stats.lognorm(1, scale=s)),
        ("Gamma(2, scale=s)", lambda s: stats.gamma(2, scale=s)),
        ("Poisson(s)", stats.poisson),
    ],
)
def test_each_kind_of_interval(text, law):
    def joint(s):
        own = law(s)
        exact = own.pmf(2) if text.startswith("Poisson") else own.pdf(2)
        spans = (own.cdf(2) - own.cdf(0)) * (own.cdf(4) - own.cdf(1))
        return stats.gamma.pdf(s, 3) * spans * exact * own.sf(3) * own.cdf(3)

    total, first = integrate.tanhsinh(lambda s, k: s**k * joint(s), 0, 40, args=([0, 1],)).integral
    model = f"s ~ Gamma(3, 1); lo ~ Censored({text}, upper=hi)"
    fit = priorly.fit(model, ENDS)
    assert fit.log_evidence.value == pytest.approx(np.log(total), abs=1e-7)
    assert fit["s"].mean == pytest.approx(first / total, abs=1e-7)
    assert fit.to_dict()["rows"] == {"used": 5, "skipped": 1}
    assert fit.check().to_dict()["checks"]
    sampled = priorly.fit(model, ENDS, method="importance")["s"]
    assert sampled.mean == pytest.approx(first / total, abs=0.05)


def test_an_interval_from_the_start_of_the_support_has_a_gradient():
    """That which NUTS follows, against the slope of the density."""
    import jax

    model = "m ~ Normal(0, 2); s ~ LogNormal(0, 0.3); lo ~ Censored(LogNormal(m, s), upper=hi)"
    (study,) = Study.several([model], ENDS, Reading())
    density = LogDensity(*collapse(study.bound()[0], method="nuts").parts)
    z, centring = np.array([0.3, -0.2]), Centring(*np.ones((2, 2)))
    with jax.enable_x64():
        gradient = jax.jit(jax.grad(lambda own: log_density(density, own, centring)))(z)
    ahead, behind = (density.evaluate(z + step * np.eye(2), centring)[0] for step in (1e-5, -1e-5))
    assert np.asarray(gradient) == pytest.approx((ahead - behind) / 2e-5, rel=1e-6)


@pytest.mark.parametrize("lo", [-100, 100])
def test_a_narrow_interval_far_in_a_tail_is_a_density(lo):
    fit = priorly.fit(f"m ~ Normal(0, 1); lo ~ Censored(Normal(m, 1), upper=lo + 2^-30); lo = [{lo}]")
    assert fit["m"].mean == pytest.approx(lo / 2, abs=1e-6)
    assert fit.log_evidence.value == pytest.approx(stats.norm.logpdf(lo, 0, 2**0.5) - 30 * np.log(2), abs=1e-6)


def test_other_upper_ends_are_other_data():
    models = [f"r ~ Gamma(2, 1); lo ~ Censored(Exponential(r), upper={end})" for end in ("hi", "hi + 1")]
    with pytest.raises(PriorlyError):
        priorly.compare(models, {"lo": [0, 1], "hi": [2, 4]})


MODEL = "m ~ Normal(0, 2); a ~ Normal(0, 3); x ~ Normal(m, 1); y ~ Normal(a + 2 * x, 0.5)"
TABLE = pd.DataFrame({"x": [1, None, 0.5, 2, None, 1], "y": [2, 3, 0, 5, -1, None]})


def test_imputation_is_conditioning_a_joint_normal():
    of_x = 4 + np.eye(6)
    covariance = np.block([[of_x, 2 * of_x], [2 * of_x, 4 * of_x + 9 + np.eye(6) / 4]])
    values = np.concatenate([TABLE.x, TABLE.y])
    seen = ~np.isnan(values)
    slopes = np.linalg.solve(covariance[seen][:, seen], covariance[seen, 4])
    fit = priorly.fit(MODEL, TABLE)
    assert fit.method == "exact"
    assert fit["x[5]"].mean == pytest.approx(slopes @ values[seen])
    assert fit.ask("SD(x[5])").value == pytest.approx((5 - slopes @ covariance[seen, 4]) ** 0.5)
    assert fit.log_evidence.value == pytest.approx(
        stats.multivariate_normal(cov=covariance[seen][:, seen]).logpdf(values[seen])
    )
    assert list(fit.to_dict()["parameters"]) == ["m", "a", "x[2]", "x[5]"]
    assert "x has 2 empty cells, imputed" in fit.to_dict()["notes"][0]
    assert fit.ask("E(next(y, x=3))").value == pytest.approx(fit["a"].mean + 6)
    assert fit.predict({"x": [3]}, name="y")[1].mean == pytest.approx(fit["a"].mean + 6)


def test_every_source_of_rows_imputes_alike(tmp_path):
    priorly.fit(MODEL, TABLE[:3]).save(tmp_path / "fit.json")
    others = [
        priorly.fit(MODEL, TABLE[:3]).update(TABLE[3:]),
        priorly.load(tmp_path / "fit.json").update(TABLE[3:]),
        priorly.fit(MODEL, duckdb.from_df(TABLE)),
        priorly.fit(MODEL, TABLE.assign(row=7)),
        priorly.fit(MODEL.replace("Normal(a + 2 * x,", "Normal(t[row],") + "; t[row] = a + 2 * x", TABLE),
        priorly.fit(MODEL.replace("a + 2 * x, 0.5", "t[row], 0.3") + "; t[row] ~ Normal(a + 2 * x, 0.4)", TABLE),
        priorly.fit(f"{MODEL}; x = [1, NA, 0.5, 2, NA, 1]; y = [2, 3, 0, 5, -1, NA]"),
    ]
    assert [fit["x[5]"].mean for fit in others] == pytest.approx([priorly.fit(MODEL, TABLE)["x[5]"].mean] * 7)


def test_a_saved_fit_keeps_only_the_sums_of_the_complete_rows(tmp_path):
    complete = pd.DataFrame(np.random.default_rng(0).normal(size=(5000, 2)), columns=["x", "y"])
    fit = priorly.fit(MODEL, pd.concat([complete, TABLE]))
    fit.save(path := tmp_path / "fit.json")
    assert path.stat().st_size < 20_000
    assert priorly.load(path)["x[5002]"].mean == pytest.approx(fit["x[5002]"].mean)


def test_a_saved_fit_that_imputed_nothing_skips_new_rows_and_says_so(tmp_path):
    priorly.fit(MODEL, TABLE.dropna()).save(path := tmp_path / "fit.json")
    updated = priorly.load(path).update(TABLE[TABLE.x.isna()])
    assert "skipped, not imputed" in updated.to_dict()["notes"][0]
    assert updated["a"].mean == pytest.approx(priorly.load(path)["a"].mean)


def test_a_chain_of_empty_cells():
    model = "m ~ Normal(0, 1); x ~ Normal(m, 1); w ~ Normal(x + 0 * m, 1); y ~ Normal(w, 1)"
    fit = priorly.fit(model, {"x": [None, 0], "w": [None, 0], "y": [7, 0]})
    assert (fit["x[1]"].mean, fit["w[1]"].mean) == pytest.approx((3, 5))


def test_a_binary_predictor_is_summed_out():
    fit = priorly.fit("p ~ Beta(1, 1); z ~ Bernoulli(p); y ~ Normal(2 * z, 1)", {"z": [1, 1, None], "y": [2, 2, 0]})
    odds = 3 * stats.norm.pdf(2) / stats.norm.pdf(0)
    assert fit["z[3]"].mean == pytest.approx(odds / (1 + odds), abs=1e-7)


def test_a_predictor_without_a_distribution_is_still_skipped():
    assert priorly.fit("a ~ Normal(0, 3); y ~ Normal(a + 2 * x, 0.5)", TABLE).to_dict()["rows"]["skipped"] == 3


@pytest.mark.parametrize(
    ("law", "words"),
    [
        ("Exponential(r), upper=hi", "at most its upper end.*hi is 1 and lo is 3 in row 2"),
        ("Exponential(r), upper=hi, right=lo > 1", "upper= alone"),
        ("Exponential(r), upper=r", "on the data alone"),
    ],
)
def test_refusals(law, words):
    with pytest.raises(PriorlyError, match=words):
        priorly.fit(f"r ~ Gamma(2, 1); lo ~ Censored({law})", {"lo": [1, 3], "hi": [2, 1]})


def test_a_weighted_row_is_not_imputed():
    with pytest.raises(PriorlyError, match="Write each row out"):
        priorly.fit(MODEL, TABLE.assign(n=2), weights="n")
