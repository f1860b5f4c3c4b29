"""Predictions for tables of new rows, their files and their frames."""

import csv
import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats

import priorly
from priorly import DataError
from priorly.cli.commands import priorly as command

MODEL = "a ~ Normal(0, 2); b ~ Normal(0, 2); u[g] ~ Normal(0, 3); y ~ Normal(a + b * x + u[g], 1)"
OLD = pd.DataFrame({"x": [0, 1, 2, 3, 4, 5.0], "g": list("pqpqpq"), "y": [1.2, 0.4, 2.8, 2.1, 4.9, 3.3]})
NEW = pd.DataFrame({"x": [1, -2, 3, 0.5, 2], "g": list("prqrs"), "area": list("nnsss"), "w": [1, 3, 2, 2, 4]})


def joint(noise):
    """The mean and covariance of the new rows, by conditioning one Normal vector."""
    rows = pd.concat([OLD, NEW])
    design = np.column_stack([np.full(11, 2), 2 * rows.x, *(3.0 * (rows.g == g) for g in "pqrs")])
    prior = design @ design.T + np.diag([1] * 6 + [noise] * 5)
    gain = np.linalg.solve(prior[:6, :6], prior[:6, 6:]).T
    return gain @ OLD.y.to_numpy(), prior[6:, 6:] - gain @ prior[:6, 6:]


@pytest.fixture(scope="module")
def fit():
    return priorly.fit(MODEL, OLD)


@pytest.mark.parametrize("expected", [False, True])
def test_rows_of_known_and_new_groups(fit, expected):
    found, (mean, covariance) = fit.predict(NEW, expected=expected), joint(not expected)
    assert found.mean == pytest.approx(mean, rel=1e-9)
    assert found.sd == pytest.approx(np.sqrt(np.diag(covariance)), rel=1e-9)
    assert "r, s" in found.notes[0]


@pytest.mark.parametrize("expected", [False, True])
def test_draws_share_the_unknowns_and_each_new_group(fit, expected):
    draws, (mean, covariance) = fit.predict(NEW, expected=expected).draws(40_000)["y"], joint(not expected)
    sds = np.sqrt(np.diag(covariance))
    assert (draws.mean(axis=0) - mean) / sds == pytest.approx(0, abs=4 / 200)
    assert (np.cov(draws.T) - covariance) / np.outer(sds, sds) == pytest.approx(0, abs=6 / 200)


@pytest.mark.parametrize("expected", [False, True])
def test_weighted_means_by_label(fit, expected):
    found, (mean, covariance) = fit.predict(NEW, expected=expected, by="area", weights="w"), joint(not expected)
    for label in "ns":
        shares = (NEW.w * (NEW.area == label)).to_numpy() / NEW.w[NEW.area == label].sum()
        reference = shares @ mean, np.sqrt(shares @ covariance @ shares)
        assert (found[label].mean, found[label].sd) == pytest.approx(reference, abs=4 * found[label].error)
        assert found[label].error < reference[1] / 50


def test_a_mean_of_known_groups_is_exact(fit):
    found, (mean, covariance) = fit.predict(NEW.iloc[[0, 2]], expected=True, weights="w")["all"], joint(0)
    shares = np.array([1, 0, 2, 0, 0]) / 3
    assert found.method == "exact"
    assert (found.mean, found.sd) == pytest.approx((shares @ mean, np.sqrt(shares @ covariance @ shares)), rel=1e-9)


def test_each_outcome_has_its_probability():
    fit = priorly.fit("p[g] ~ Dirichlet([1, 1, 1]); y ~ Categorical(p[g])", {"g": list("ppppq"), "y": list("aabcc")})
    found = fit.predict({"g": ["q", "p"]}, expected=True)
    assert list(found) == ["1,a", "1,b", "1,c", "2,a", "2,b", "2,c"]
    assert found.mean == pytest.approx([1 / 4, 1 / 4, 2 / 4, 3 / 7, 2 / 7, 2 / 7])
    assert found.to_dict()["predictions"][1]["a"]["sd"] == pytest.approx(stats.beta(3, 4).std())
    assert found.to_frame().outcome.tolist() == list("abcabc")
    assert fit.predict({"g": ["q"]}).draws(50)["y"].sum(axis=1) == pytest.approx(1)


def test_a_transformed_response_may_be_named():
    fit = priorly.fit("b ~ Normal(0, 1); log(y) ~ Normal(b * x, 0.5)", {"x": [1, 2], "y": [2, 5]})
    logs, plain = fit.predict({"x": [3]})["1"], fit.predict({"x": [3]}, "y", expected=True)["1"]
    assert plain.mean == pytest.approx(np.exp(logs.mean + logs.sd**2 / 2))


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_frames_are_numeric(fit, library):
    summaries, draws = fit.to_frame(0.9, library), fit.draws(7).to_frame(library)
    assert type(summaries).__module__.startswith(library)
    assert list(summaries["name"]) == list(draws.columns) == ["a", "b", "u[p]", "u[q]"]
    assert summaries["upper"].to_numpy()[2] == fit["u[p]"].interval(0.9)[1]
    assert draws["u[q]"].to_numpy().tolist() == fit.draws(7)["u"][:, 1].tolist()
    predicted = fit.predict(NEW).to_frame(library=library)
    assert predicted["row"].to_numpy().tolist() == [1, 2, 3, 4, 5]
    assert predicted["mean"].to_numpy() == pytest.approx(joint(1)[0])


def run(folder, *flags):
    OLD.to_csv(folder / "old.csv", index=False)
    words = ["predict", MODEL, folder / "old.csv", "--new", folder / "new.csv", *flags]
    return CliRunner().invoke(command, list(map(str, words)))


def test_the_file_keeps_the_rows_and_their_text(tmp_path):
    notes = ["=1+1", "007", "@x", "-2", 'a, "b"']
    NEW.assign(**{"+note": notes, "mean": 1}).to_csv(tmp_path / "new.csv", index=False)
    for _ in range(2):
        assert run(tmp_path, "--out", tmp_path / "out.csv", "--draws", tmp_path / "draws.csv").exit_code == 0
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert [row["'+note"] for row in rows] == ["'=1+1", "007", "'@x", "-2", 'a, "b"']
    assert [float(row["mean"]) for row in rows] == pytest.approx(joint(1)[0])
    assert (rows[1]["x"], rows[1]["mean_"]) in (("-2", "1"), ("-2.0", "1"))
    assert pd.read_csv(tmp_path / "draws.csv").shape == (4_000, 7)


def test_a_table_is_never_overwritten(tmp_path):
    NEW.to_csv(path := tmp_path / "new.csv", index=False)
    before, result = path.read_text(), run(tmp_path, "--out", path)
    assert (result.exit_code, path.read_text()) == (2, before)


def test_json_by_label(tmp_path):
    NEW.iloc[[0, 2]].to_csv(tmp_path / "new.csv", index=False)
    record = json.loads(run(tmp_path, "--by", "area", "--expected", "--json").stdout)
    assert [record["predictions"][label]["mean"] for label in "ns"] == pytest.approx(joint(0)[0][[0, 2]])
    assert "b" in record["parameters"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"w": [1, -1, 1, 1, 1]}, "row 2"),
        ({"w": [1, 1, None, 1, 1]}, "row 3"),
        ({"w": [0, 0, 1, 1, 1]}, "of n are all 0"),
        ({"area": ["n", "n", "s", None, "s"]}, "row 4"),
    ],
)
def test_refusals_name_the_row(fit, change, words):
    with pytest.raises(DataError, match=words):
        fit.predict(NEW.assign(**change), by="area", weights="w")


@pytest.fixture(scope="module")
def sampled():
    rng = np.random.default_rng(2)
    rows = pd.DataFrame({"x": rng.normal(size=60), "g": rng.choice(list("pqrs"), 60)})
    return rows.assign(y=rng.binomial(1, 0.4, 60), z=rng.normal(size=60))


@pytest.mark.parametrize("expected", [False, True])
@pytest.mark.parametrize(
    "law",
    ["y ~ Bernoulli(logistic(b * x + u[g]))", "z ~ StudentT(6, b * x + u[g], 1)", "y ~ Poisson(exp(b * x + u[g]))"],
)
def test_many_rows_agree_with_few_within_their_errors(sampled, law, expected):
    fit = priorly.fit(f"b ~ Normal(0, 1); u[g] ~ Normal(0, 0.5); {law}", sampled)
    rows = pd.DataFrame({"x": np.linspace(-1, 1, 2_400), "g": list("pt") * 1_200})
    many, few = (fit.predict(own, expected=expected).to_frame() for own in (rows, rows[::599]))
    many = many[::599].reset_index()
    assert set(many.method) == {"simulation"}
    for column, error in [("mean", "error"), ("sd", "error"), ("upper", "quantile_error")]:
        slack = 4 * np.hypot(many[error], few[error]) + ("Poisson" in law and column == "upper" and not expected)
        assert (np.abs(many[column] - few[column]) <= slack).all()


def test_many_rows_do_not_hide_an_infinite_sd(sampled):
    fit = priorly.fit("a ~ Normal(0, 1); b ~ Normal(0, 1); z ~ StudentT(2, a + b * x, 1)", sampled)
    assert np.isinf(fit.predict({"x": np.linspace(0, 1, 1_100)}).sd).all()


def test_rows_that_are_alike_keep_their_own_names(fit):
    found = fit.predict(NEW.iloc[[0, 1, 0, 2, 1]])
    assert found.mean == pytest.approx(joint(1)[0][[0, 1, 0, 2, 1]])
    assert [own.name for own in found.values()] == [f"y[{k}]" for k in range(1, 6)]
