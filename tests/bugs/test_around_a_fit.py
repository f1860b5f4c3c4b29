"""Questions, comparisons, checks, pictures and draws of a BUGS model, and what is refused."""

import json
from pathlib import Path

import numpy as np
import pytest
from analyses.export_models import CASES
from click.testing import CliRunner

import priorly
from priorly.cli import commands

EXAMPLES = Path(__file__).parents[2] / "examples"
SCHOOLS = """model {
  for (j in 1:J) { effect[j] ~ dnorm(theta[j], pow(se[j], -2)); theta[j] ~ dnorm(mu, 1 / tau^2) }
  mu ~ dnorm(0, 0.04); tau ~ dt(0, 0.04, 1) T(0, )
}"""
OURS = "mu ~ Normal(0, 5); tau ~ HalfCauchy(5); theta[school] ~ Normal(mu, tau); effect ~ Normal(theta[school], se)"
TABLE = str(EXAMPLES / "eight-schools.csv")


@pytest.fixture(scope="module")
def fits():
    return priorly.fit(SCHOOLS, TABLE), priorly.fit(OURS, TABLE)


@pytest.mark.parametrize(
    ("question", "ours"),
    [
        ("P(theta[1] > theta[2])", "P(theta[A] > theta[B])"),
        ("E(max(theta))", None),
        ("P(next(effect, j=3, se=10) > mean(effect))", "P(next(effect, school=C, se=10) > mean(effect))"),
        ("SD(next(theta))", None),
    ],
)
def test_questions(fits, question, ours):
    found, wanted = fits[0].ask(question), fits[1].ask(ours or question)
    assert found.value == pytest.approx(wanted.value, abs=4 * (found.error + wanted.error))


def test_checks_pictures_and_the_report(fits, tmp_path):
    found, wanted = (own.check().to_dict() for own in fits)
    assert found["loo"]["value"] == pytest.approx(wanted["loo"]["value"], abs=0.1)
    assert len(fits[0].plot().axes) == len(fits[1].plot().axes)
    fits[0].report(tmp_path / "report.html")
    assert "eight-schools.csv" in (tmp_path / "report.html").read_text()


def test_a_comparison_with_a_model_in_the_notation():
    assert [own.probability for own in priorly.compare(SCHOOLS, OURS, data=TABLE).models] == pytest.approx([0.5, 0.5])


def test_the_echo_is_in_the_notation():
    fit = priorly.fit(
        "model { for (i in 1:2) { logit(p[i]) <- -pow(a - 1, 2) * step(a); r[i] ~ dbin(p[i], 9) } a ~ "
        "dt(0, 4, 3) T(, 5) }"
    )
    assert fit.posterior.model.echo == (
        "p[i] = logistic(-((a - 1)^2) * (a >= 0))  # i in 1..2",
        "r[i] ~ Binomial(p=p[i], n=9)  # i in 1..2",
        "a ~ Truncated(StudentT(location=0, scale=1 / sqrt(4), df=3), upper=5)",
    )


def test_monitors_and_coda(tmp_path):
    words = ["fit", SCHOOLS, TABLE, "--monitor", "tau,mu", "--json", "--draws", str(tmp_path / "CODAindex.txt")]
    for _ in range(2):
        answer = json.loads(CliRunner().invoke(commands.priorly, [*words, "--ask", "E(theta[1])"]).output)
    assert list(answer["parameters"]) == ["mu", "tau"]
    assert (tmp_path / "CODAindex.txt").read_text() == "mu 1 1000\ntau 1001 2000\n"
    chains = np.array([np.loadtxt(tmp_path / f"CODAchain{k}.txt") for k in range(1, 5)])
    assert chains[2, 1000, 0] == 1
    assert chains[:, :1000, 1].mean() == pytest.approx(answer["parameters"]["mu"]["mean"], abs=0.2)
    with pytest.raises(priorly.PriorlyError, match="no unknown taus to monitor"):
        priorly.fit(SCHOOLS, TABLE, monitor=["taus"])


def test_coda_overwrites_no_other_file(fits, tmp_path):
    (other := tmp_path / "chain3.txt").write_text("my notes\n")
    with pytest.raises(priorly.PriorlyError, match="holds no CODA"):
        fits[0].write_draws(tmp_path / "index.txt")
    assert list(tmp_path.iterdir()) == [other]


def test_what_needs_rows_is_refused_by_name(fits, tmp_path):
    jobs = [
        lambda: fits[0].save(tmp_path / "fit.json"),
        lambda: fits[0].update(TABLE),
        lambda: priorly.export(SCHOOLS, TABLE, to="stan"),
        lambda: priorly.derive(SCHOOLS),
        lambda: priorly.fit(SCHOOLS, TABLE, weights="se"),
        lambda: priorly.fit(SCHOOLS, TABLE, family="poisson"),
    ]
    for job in jobs:
        with pytest.raises(priorly.PriorlyError, match="BUGS"):
            job()


@pytest.mark.parametrize(
    ("relation", "cause"),
    [
        ("b <- cut(a)", "cut has no meaning"),
        ("b ~ dnorm(d, 1); d ~ dnorm(b, 1)", "directed cycle"),
        ("b <- d + a; d <- 2 * b", "directed cycle"),
        ("for (i in 1:3) { b[i] ~ dnorm(b[4 - i], 1) }", r"b\[1\] depends on itself"),
        ("b[1] <- 0 for (i in 2:900) { e[i] ~ dnorm(0, 1); b[i] <- b[i - 1] + e[i] }", "noise itself"),
        ("for (i in 1:3) { b ~ dnorm(0, 1) }", "b is defined twice"),
        ("b <- a; b ~ dnorm(0, 1)", "b is defined twice"),
        ("x[1] <- 4", "in the data, and a relation"),
        ("b ~ dnorm(x[2], 1)", r"x\[2\] is needed here"),
        ("b ~ dnorm(x[4], 1)", "reaches 4"),
        ("b ~ dnorm(x[1.5], 1)", "has the value 1.5"),
        ("b ~ dnorm(x[1, 1], 1)", "has 1 index"),
        ("b ~ dnorm(x, 1)", "one number is needed"),
        ("b ~ dnorm(U[a, 1], 1)", "whole number"),
        ("b ~ dnorm(M, 1)", "M is not in the data"),
        ("b ~ dnorm(0, -1)", "precision of Normal must be"),
        ("b ~ dnorm(0, 1, 2)", "takes 2 arguments"),
        ("b ~ dnormal(0, 1)", "Did you mean dnorm"),
        ("b <- log(-x[1])", "b is undefined"),
        ("for (i in 1:a) { b[i] <- 1 }", "the data must give"),
        ("for (i in 1:1e9) { b[i] <- 1 }", "over 20,000,000"),
        ("b[1e9] <- 1", "over 20,000,000"),
        ("sqrt(b) <- a", "Left of <-"),
        ("x[1:3] ~ ddirch(c(1, 1, 1))", "Give all or none"),
        ("b[1:3] ~ dmnorm(c(0, 0), U)", "has 3 entries"),
        ("b ~ dnorm(0, 1) C(2, 1)", "no room"),
        ("x[1] ~ dsum(a, a)", "dsum"),
        ("X ~ dnorm(a, 1)", "give x, but not X"),
        ("b <- a $ 2", r"character \$"),
    ],
)
def test_refusals_name_their_cause_and_line(relation, cause):
    with pytest.raises(priorly.PriorlyError, match=cause) as refusal:
        priorly.fit(f"model {{\n  a ~ dnorm(0, 1)\n  {relation}\n}}", {"x": [1, None, 3], "U": np.eye(2)})
    assert "line 3" in str(refusal.value)


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if "jags" in case.targets])
@pytest.mark.slow
def test_an_export_reads_back(name, tmp_path):
    export, wanted = CASES[name].export("jags"), CASES[name].fit()
    export.write(tmp_path)
    found = priorly.fit(tmp_path / "model.bug", tmp_path / "data.R" if export.data else None)
    compared = [
        (wanted[ours], found[theirs])
        for ours, theirs in export.names.items()
        if theirs.partition("[")[0] in found.names and wanted[ours].sd
    ]
    assert compared
    for ours, theirs in compared:
        assert (theirs.mean, theirs.sd) == pytest.approx(
            (ours.mean, ours.sd), abs=5 * (ours.error + theirs.error) + 1e-9 * ours.sd
        )


def test_a_predictive_check_that_is_written_into_the_model():
    """Under a flat prior, the two sums of squares are chi-squared: one about the data's own, and one afresh."""
    body = "for (i in 1:60) { y[i] ~ dnorm(a + b * x[i], 1); new[i] ~ dnorm(a + b * x[i], 1)"
    body += " e[i] <- pow(y[i] - a - b * x[i], 2); f[i] <- pow(new[i] - a - b * x[i], 2) }"
    x, y = np.random.default_rng(0).normal(size=(2, 60))
    text = f"model {{ {body} a ~ dflat() b ~ dflat() seen <- sum(e[]) fresh <- sum(f[]) }}"
    fit, least = priorly.fit(text, {"x": x, "y": y}), np.polyfit(x, y, 1, full=True)[1][0]
    assert fit["seen"].median == pytest.approx(least + 2 * np.log(2), abs=0.05)
    assert fit["fresh"].mean == pytest.approx(60, abs=0.5)
