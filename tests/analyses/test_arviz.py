"""With ArviZ itself, which is 0.x under Python 3.11 and 1.x from 3.12 on."""

import warnings

import numpy as np
import pytest
from scipy import stats

import priorly

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    import arviz

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning", "ignore:.*look discrete")
OLD = arviz.__version__.startswith("0.")
RATES = "r[g] ~ Gamma(2, 1); k ~ Poisson(r[g])"
TABLE = {"k": [1, 0, 2, 1, 3, 1, 9, 7, 8, 11, 6, 9], "g": list("AAAAAABBBBBB")}
SCHOOLS = "mu ~ Normal(0, 5); tau ~ HalfCauchy(5); theta[school] ~ Normal(mu, tau); effect ~ Normal(theta[school], se)"
EFFECTS = {"school": list("ABCD"), "effect": [28, 8, None, 7], "se": [15, 10, 16, 11]}


def elpd(draws):
    return arviz.loo(draws).elpd_loo if OLD else arviz.loo(draws).elpd


@pytest.fixture(scope="module")
def draws():
    return priorly.fit(RATES, TABLE).to_arviz()


def test_the_summary_and_leave_one_out_match_the_closed_form(draws):
    assert arviz.summary(draws, round_to="none")["mean"].to_dict() == pytest.approx(
        {"r[A]": 10 / 7, "r[B]": 52 / 7}, rel=0.03
    )
    counts = np.reshape(TABLE["k"], (2, 6))
    left_out = stats.nbinom.logpmf(counts, 2 + counts.sum(axis=1, keepdims=True) - counts, 6 / 7).sum()
    assert elpd(draws) == pytest.approx(left_out, abs=0.15)


@pytest.mark.parametrize(
    ("model", "table", "weights"),
    [(RATES, TABLE, None), ("m ~ Normal(0, 9); y ~ Normal(m, 1)", {"y": [0.3, 1.2, 2], "n": [3, 1, 2]}, "n")],
)
def test_the_predictive_check_is_drawn(model, table, weights):
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    draws = priorly.fit(model, table, weights=weights).to_arviz()
    arviz.plot_ppc(draws, num_pp_samples=20) if OLD else arviz.plot_ppc_dist(
        draws, num_samples=20, backend="matplotlib"
    )
    assert len(pyplot.gcf().axes[0].lines) > 20
    pyplot.close("all")


def test_replicates_follow_the_predictive_of_their_row(draws):
    new = draws["posterior_predictive"]["k"]
    assert new.dtype.kind == draws["observed_data"]["k"].dtype.kind == "i"
    for row, shape in ((1, 10), (12, 52)):
        law, own = stats.nbinom(shape, 7 / 8), new.sel(k_row=row)
        assert float(own.mean()) == pytest.approx(law.mean(), abs=4.5 * law.std() / np.sqrt(4000))
        assert float(own.std()) == pytest.approx(law.std(), rel=0.08)
    assert (
        np.corrcoef(new.sel(k_row=12).to_numpy().ravel(), draws["posterior/r"].sel(g="B").values.ravel())[0, 1] > 0.25
    )


@pytest.mark.parametrize(
    ("model", "means"),
    [
        ("p ~ Dirichlet([1, 1]); [a, b] ~ Multinomial(n, p)", [[4 * 4 / 12, 4 * 8 / 12], [6 * 4 / 12, 6 * 8 / 12]]),
        ("[a, b] ~ MVN([n, -n], cov=[[1, 0.5], [0.5, 1]])", [[4, -4], [6, -6]]),
        ("r ~ Gamma(9, 9); a ~ Censored(Exponential(r), right=b > 3)", [12 / 9, 12 / 9]),
    ],
)
def test_replicates_of_vectors_and_of_censored_rows(model, means):
    draws = priorly.fit(model, {"a": [1, 2], "b": [3, 4], "n": [4, 6]}).to_arviz()
    (new,) = draws["posterior_predictive"].data_vars.values()
    assert new.mean(["chain", "draw"]).to_numpy() == pytest.approx(np.array(means), abs=0.12)


def test_it_serves_as_a_tree_under_every_arviz(draws):
    assert set(draws.children) == {"posterior", "log_likelihood", "observed_data", "posterior_predictive"}
    assert arviz.ess(arviz.from_datatree(draws) if OLD else draws)["r"].min() > 2000


@pytest.mark.parametrize("method", [None, "importance", "nuts"])
def test_arviz_reads_labels_and_log_likelihoods(method):
    fit = priorly.fit(SCHOOLS, EFFECTS, method=method)
    tree = fit.to_arviz()
    summary = arviz.summary(tree, round_to="none")
    assert list(summary.index) == ["mu", "tau", *(f"theta[{school}]" for school in "ABCD")]
    assert summary["mean"]["theta[A]"] == pytest.approx(fit["theta[A]"].mean, abs=0.5)
    assert summary["r_hat"].max() < 1.02
    expected = stats.norm.logpdf(7, tree["posterior"]["theta"].sel(school="D"), 11)
    assert tree["log_likelihood"]["effect"].sel(effect_row=4).to_numpy() == pytest.approx(expected)
    assert tree["observed_data"]["effect"].to_numpy().tolist() == [28, 8, 7]
    assert ("sample_stats" in tree.children) == (method == "nuts")


def test_weighted_rows_are_left_out_one_at_a_time():
    counts, times = np.array([0, 1, 2, 3]), np.array([30, 20, 6, 2])
    fit = priorly.fit("r ~ Gamma(2, 1); k ~ Poisson(r)", {"k": counts, "n": times}, weights="n")
    left_out = stats.nbinom.logpmf(counts, 2 + counts @ times - counts, times.sum() / (times.sum() + 1))
    assert elpd(fit.to_arviz()) == pytest.approx(left_out @ times, abs=0.1)


def test_vectors_and_summaries():
    tree = priorly.fit('p ~ Dirichlet([1, 1]); c ~ Categorical(p); c = ["x", "y", "x"]').to_arviz()
    assert float(tree["posterior"]["p"].sel(p_part="x").mean()) == pytest.approx(0.6, abs=0.02)
    fit = priorly.fit("r ~ Gamma(1, 1); t ~ Exponential(r); n(t) = 5; sum(t) = 9")
    with pytest.raises(priorly.QuestionError, match="log_likelihood=False"):
        fit.to_arviz()
    assert list(fit.to_arviz(log_likelihood=False).children) == ["posterior"]


def test_mcse_reads_every_form_of_arviz(draws, tmp_path):
    values = draws["posterior"]["r"]
    expected = priorly.mcse(values.to_numpy())
    draws.to_netcdf(str(tmp_path / "draws.nc"))
    forms = [draws, draws["posterior"], values, values.transpose("g", "draw", "chain"), tmp_path / "draws.nc"]
    for form in [*forms, arviz.extract(draws), [values.sel(chain=k) for k in range(4)]]:
        found = priorly.mcse(form)
        assert list(found.names) == ["r[A]", "r[B]"]
        assert (found.mean, found.error) == (pytest.approx(expected.mean), pytest.approx(expected.error))


def test_mcse_names_entries_as_arviz_does_and_reads_only_the_posterior():
    rng = np.random.default_rng(0)
    groups = {"posterior": {"s": rng.normal(size=(2, 50)), "b": rng.normal(size=(2, 50, 2, 3))}}
    groups["sample_stats"] = {"lp": rng.normal(size=(2, 50))}
    draws = arviz.from_dict(**groups) if OLD else arviz.from_dict(groups)
    found = priorly.mcse(draws)
    assert sorted(found.names) == sorted(name.replace(" ", "") for name in arviz.summary(draws).index)
    assert priorly.mcse(draws, parameters="b[1,2]").mean == pytest.approx([groups["posterior"]["b"][..., 1, 2].mean()])


def test_mcse_refuses_what_holds_no_chains(draws, tmp_path):
    stats_only = {"sample_stats": {"lp": np.zeros((2, 50))}}
    with pytest.raises(priorly.DataError, match="no posterior, only sample_stats"):
        priorly.mcse(arviz.from_dict(**stats_only) if OLD else arviz.from_dict(stats_only))
    (tmp_path / "text.nc").write_text("x\n1\n")
    with pytest.raises(priorly.DataError, match="cannot be read as netCDF"):
        priorly.mcse(tmp_path / "text.nc")
